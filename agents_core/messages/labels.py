"""What Teams shows around a message: citations, the AI label, a sensitivity label and feedback buttons."""

from agents_core.schema.labels import Citation, Labels

__all__ = ["Citation", "Labels"]
