"""Moved."""

from annotation.labels.finals import find_team

__all__ = ["find_team"]
