"""Moved."""

from annotation.lifecycle import delete_study, set_frozen, write_log

__all__ = ["delete_study", "set_frozen", "write_log"]
