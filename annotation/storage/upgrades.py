"""Brings the database to this version's layout, and notices when it is newer or gone."""

import re
import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from annotation.errors import Refusal
from annotation.storage.files import copy_sqlite
from annotation.storage.locks import try_lock
from annotation.storage.outputs import write_output
from annotation.storage.scratch import sweep_scratch

_OUR_APPS = ("annotation", "mapping", "scoring")
MARKER = "has-database"
KEPT_COPY = r"(before-upgrade|before-restore|damaged)-\d[\d-]*\.sqlite3"
_last_seen = threading.local()  # as each thread has its own connection


def prepare_database() -> None:
    if connection.vendor != "sqlite":
        if needs_migration():
            raise Refusal("The database is not up to date. Back it up, then run `adjudica migrate`.")
        return
    with try_lock("prepare", wait=True):  # switching a new file to WAL fails if another process does it too
        require_database()
        if needs_migration():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        if not (marker := settings.HOME / MARKER).exists():
            marker.touch()


def require_database() -> None:
    """SQLite would quietly start an empty database, or go on writing to a file that has been deleted."""
    if connection.vendor == "sqlite":
        path, marker = Path(connection.settings_dict["NAME"]), settings.HOME / MARKER
        if not (path.exists() and path.stat().st_size) and marker.exists():
            raise Refusal(
                f"The database {path} is gone. Put it back, or run `adjudica restore BACKUP`. "
                f"To start afresh instead, delete {marker}."
            )
        inode = path.stat().st_ino if path.exists() else None
        if getattr(_last_seen, "inode", None) not in (None, inode):
            connection.close()  # another file has taken its place
        _last_seen.inode = inode


@contextmanager
def upgrading() -> Iterator[None]:
    require_database()
    with try_lock("migrate", wait=True):
        if needs_migration() and connection.vendor == "sqlite" and connection.introspection.table_names():
            sweep_scratch()
            try:
                keep_copy(Path(connection.settings_dict["NAME"]), "before-upgrade")
            except sqlite3.Error as error:
                raise Refusal(
                    f"The database was not upgraded, because it could not be copied first: {error}. "
                    f"Check that {settings.HOME} has room."
                ) from error
        yield


def keep_copy(database: Path, reason: str) -> Path:
    target = database.with_name(f"{reason}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.sqlite3")
    with write_output(target, private=True) as draft:
        copy_sqlite(database, draft)
    return target


def list_kept_copies() -> list[Path]:
    return sorted(path for path in settings.HOME.iterdir() if re.fullmatch(KEPT_COPY, path.name))


def needs_migration() -> bool:
    executor = MigrationExecutor(connection)
    refuse_newer(executor.loader.applied_migrations, executor.loader)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def refuse_newer(applied: Collection[tuple[str, str]], loader: MigrationLoader) -> None:
    if any(app in _OUR_APPS and (app, name) not in loader.graph.nodes for app, name in applied):
        raise Refusal("This database was written by a newer version of Adjudica. Upgrade Adjudica to open it.")
