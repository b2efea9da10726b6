"""Moved."""

from annotation.workbooks.write import split_cells

__all__ = ["split_cells"]
