"""Moved."""

from annotation.names import name_round, pick_round

__all__ = ["name_round", "pick_round"]
