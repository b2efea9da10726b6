"""Moved."""

from annotation.jobs.batches import BatchWriter as Pacer

__all__ = ["Pacer"]
