"""Temporary files and folders for users' text, which must not outlive a killed process for long."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from django.conf import settings

from annotation.storage.files import DATABASE_SIGNATURES, SQLITE_PARTS, read_start, remove_abandoned, working_folder
from annotation.storage.outputs import sweep_drafts, sweep_noted_drafts

SCRATCH = "scratch"


def find_scratch() -> Path:
    """In the data folder, because the system's temporary folder may be memory, and no one sweeps it."""
    folder: Path = settings.HOME / SCRATCH
    with suppress(OSError):  # whatever needs it will say so
        folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def scratch_folder(*, spare: Path | None = None) -> Iterator[str]:
    sweep_scratch(spare=spare)
    with working_folder(find_scratch()) as folder:
        yield str(folder)


def scratch_file(buffering: int = -1) -> IO[bytes]:
    """It has no name, and goes when it is closed or its process ends."""
    return tempfile.TemporaryFile(dir=find_scratch(), buffering=buffering)


def sweep_scratch(*, spare: Path | None = None) -> None:
    """Removes what killed processes left, in the data folder and beside outputs. `spare` is about to be read."""
    home = settings.HOME.resolve()
    spared = spare.resolve().parents if spare else ()  # a leftover may be the only copy there is
    for outer in (home / SCRATCH).glob("*"):
        if outer not in spared:
            remove_abandoned(outer)
    sweep_noted_drafts(home / SCRATCH)
    sweep_drafts(home)
    for pattern, is_leftover in ((f"tmp{'[a-z0-9_]' * 8}", _holds_database_copy), ("uploads/[0-9]*", _holds_upload)):
        for folder in home.glob(pattern):  # release 1 worked in these, with no lock
            with suppress(OSError):
                if folder not in spared and is_leftover(folder):
                    shutil.rmtree(folder)


def _holds_database_copy(folder: Path) -> bool:
    """Strict, because someone's own `tmp_backups` has such a name too."""
    if not (files := sorted(folder.iterdir())):
        return False
    copy, is_private = files[0], not folder.stat().st_mode & 0o077
    return (
        (is_private or bool(re.fullmatch(r"backup|before-\w+-[\d-]+\.sqlite3", copy.name)))
        and all(file.is_file() and file.name.removeprefix(copy.name) in SQLITE_PARTS for file in files)
        # SQLite writes the first page of a large copy last.
        and (not (start := read_start(copy, 16)).strip(b"\0") or start.startswith(tuple(DATABASE_SIGNATURES.values())))
    )


def _holds_upload(folder: Path) -> bool:
    return folder.name.isdecimal() and all(file.name.isdecimal() and file.is_file() for file in folder.iterdir())
