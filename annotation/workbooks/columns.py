"""Moved."""

from annotation.workbooks.layout import SKIP, UNSURE

__all__ = ["SKIP", "UNSURE"]
