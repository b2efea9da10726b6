"""Moved."""

from annotation.studies import CODEBOOK, MASKS, list_authors, name_authors_since

__all__ = ["CODEBOOK", "MASKS", "list_authors", "name_authors_since"]
