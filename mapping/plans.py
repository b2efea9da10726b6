"""Moved."""

from mapping.mappers.results import check_has_text

__all__ = ["check_has_text"]
