"""Approval stages: who may vote, what they see, and what their votes come to."""
