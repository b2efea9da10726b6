"""Moved."""

from mapping.mappers.rules import StatedReader

__all__ = ["StatedReader"]
