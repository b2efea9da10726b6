"""Moved."""

from annotation.system_names import HARNESSES, WELL_KNOWN

__all__ = ["HARNESSES", "WELL_KNOWN"]
