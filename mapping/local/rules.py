"""Moved."""

from mapping.mappers.rules import map_rules

__all__ = ["map_rules"]
