"""Moved."""

from annotation.importing.uploads import jobs, start_import, start_upload

__all__ = ["jobs", "start_import", "start_upload"]
