"""A whole study in one versioned file. docs/exporting.md describes the format."""

from scoring.archive.reading import restore_archive
from scoring.archive.writing import hash_study, pack_archive, write_archive

__all__ = ["hash_study", "pack_archive", "restore_archive", "write_archive"]
