"""Moved."""

from mapping.mappers.status import describe_local

__all__ = ["describe_local"]
