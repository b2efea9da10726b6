"""Moved."""

from annotation.tables.reading import TableFile as Table

__all__ = ["Table"]
