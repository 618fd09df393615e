"""The training rows."""
