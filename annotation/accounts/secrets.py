"""Moved."""

from annotation.accounts.credentials import make_link, make_token

__all__ = ["make_link", "make_token"]
