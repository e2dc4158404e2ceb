"""Questions that a request puts to one person."""
