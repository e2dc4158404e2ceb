"""Requests for actions: the record, its journal, the runner, and the messages that are owed."""
