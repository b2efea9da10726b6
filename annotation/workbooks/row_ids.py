"""Moved."""

from annotation.workbooks.layout import make_id

__all__ = ["make_id"]
