"""Moved."""

from annotation.jobs.background import SWEEP_SECONDS, announce_work, list_jobs, working_in_background

__all__ = ["SWEEP_SECONDS", "announce_work", "list_jobs", "working_in_background"]
