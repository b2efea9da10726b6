"""Moved."""

from annotation.importing.history import find_importer, identify_file

__all__ = ["find_importer", "identify_file"]
