"""Moved."""

from scoring.views.studies import export

__all__ = ["export"]
