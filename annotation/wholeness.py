"""Moved."""

from annotation.labels.ratings import is_current, is_whole

__all__ = ["is_current", "is_whole"]
