"""Moved."""

from scoring.exports import zip_files

__all__ = ["zip_files"]
