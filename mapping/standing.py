"""Moved."""

from mapping.mappers.status import name_state

__all__ = ["name_state"]
