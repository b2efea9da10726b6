"""Moved."""

from annotation.storage.locks import read_snapshot

__all__ = ["read_snapshot"]
