"""Moved."""

from scoring.views.studies import show_overview as overview

__all__ = ["overview"]
