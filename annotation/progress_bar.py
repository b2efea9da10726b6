"""Moved."""

from annotation.jobs.progress import Progress, ignore_progress, show_progress, track

__all__ = ["Progress", "ignore_progress", "show_progress", "track"]
