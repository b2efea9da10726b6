"""Moved."""

from annotation.rounds.sampling import record_external_sample as declare_sample

__all__ = ["declare_sample"]
