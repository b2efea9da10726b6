"""Moved."""

from mapping.mappers.local import PendingResults as Work
from mapping.mappers.local import draft_local, make_checked_result, read_texts, run_local
from mapping.mappers.versions import MapperRequest as Request

__all__ = ["Request", "Work", "draft_local", "make_checked_result", "read_texts", "run_local"]
