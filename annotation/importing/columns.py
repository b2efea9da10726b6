"""Moved."""

from annotation.importing.paths import ColumnIndex as Header

__all__ = ["Header"]
