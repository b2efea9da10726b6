"""Moved."""

from mapping.client.replies import read_fault

__all__ = ["read_fault"]
