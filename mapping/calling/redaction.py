"""Moved."""

from mapping.client.redaction import scrub

__all__ = ["scrub"]
