"""Moved."""

from mapping.mappers.results import MapperResult as Result
from mapping.mappers.results import list_pending

__all__ = ["Result", "list_pending"]
