"""Moved."""

from annotation.access import revealing_page, unblind

__all__ = ["revealing_page", "unblind"]
