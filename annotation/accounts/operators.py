"""Moved."""

from annotation.accounts.members import make_operator

__all__ = ["make_operator"]
