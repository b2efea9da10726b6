"""Moved."""

from annotation.storage.database import KEPT_COPY, MARKER, prepare_database, require_database

__all__ = ["KEPT_COPY", "MARKER", "prepare_database", "require_database"]
