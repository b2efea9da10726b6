"""Moved."""

from annotation.importing.sources.job_folders import name_criterion

__all__ = ["name_criterion"]
