"""Working folders that say whether their process is alive, and other plain work on files. No Django."""

import hashlib
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

DATABASE_SIGNATURES = {"sqlite": b"SQLite format 3\0", "postgresql": b"PGDMP"}
SQLITE_PARTS = ("", "-wal", "-shm", "-journal")
# Timeout, for a lock that is held, is an OSError. Some network file systems have no locks.
_NO_LOCK = (OSError, NotImplementedError)
_SECONDS_TO_LOCK = 5


@contextmanager
def working_folder(parent: Path, prefix: str = "", suffix: str = "") -> Iterator[Path]:
    """An empty private folder. The one around it is locked for as long as this process needs it."""
    with ExitStack() as stack:
        outer = stack.enter_context(tempfile.TemporaryDirectory(suffix, prefix, parent, ignore_cleanup_errors=True))
        with suppress(*_NO_LOCK):
            stack.enter_context(FileLock(Path(outer, "lock")))
        (inner := Path(outer, "files")).mkdir()
        yield inner


def remove_abandoned(outer: Path) -> None:
    """Removes a working folder whose process has died."""
    with suppress(*_NO_LOCK):
        if outer.is_symlink() or not outer.is_dir():
            return
        # `files` is made under the lock. Without it, the folder may be too new to be locked.
        if (outer / "files").exists() or time.time() - outer.stat().st_mtime > _SECONDS_TO_LOCK:
            with FileLock(outer / "lock", timeout=0):
                pass
            shutil.rmtree(outer)


def read_start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_sqlite(source: Path, target: Path) -> None:
    """One consistent copy, even while others write to either."""
    with closing(sqlite3.connect(source, timeout=60)) as old, closing(sqlite3.connect(target, timeout=60)) as new:
        old.backup(new)
