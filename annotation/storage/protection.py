"""Moved."""

from annotation.protection import protecting

__all__ = ["protecting"]
