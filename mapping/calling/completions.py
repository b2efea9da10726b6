"""Moved."""

from mapping.client.replies import RepeatedKey, read_completion, refuse_repeated_keys

__all__ = ["RepeatedKey", "read_completion", "refuse_repeated_keys"]
