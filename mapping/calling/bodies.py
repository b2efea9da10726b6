"""Moved."""

from mapping.client.requests import Messages

__all__ = ["Messages"]
