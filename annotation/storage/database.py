"""The database as a whole: upgrading it, noticing when it is newer or gone, backing it up and restoring it.

A backup is one file, in SQLite's own format or pg_dump's.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.backends.postgresql.client import DatabaseClient
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from annotation.errors import Refusal
from annotation.storage.files import DATABASE_SIGNATURES, copy_sqlite, read_start
from annotation.storage.locks import try_lock
from annotation.storage.outputs import write_output
from annotation.storage.scratch import scratch_folder, sweep_scratch

_OUR_APPS = ("annotation", "mapping", "scoring")
MARKER = "has-database"
KEPT_COPY = r"(before-upgrade|before-restore|damaged)-\d[\d-]*\.sqlite3"
_last_seen = threading.local()  # as each thread has its own connection


def _sqlite_path() -> Path:
    return Path(connection.settings_dict["NAME"])


def prepare_database() -> None:
    if connection.vendor != "sqlite":
        if needs_migration():
            raise Refusal("The database is not up to date. Back it up, then run `adjudica migrate`.")
        return
    with try_lock("prepare", wait=True):  # switching a new file to WAL fails if another process does it too
        require_database()
        if needs_migration():
            _migrate()
        if not (marker := settings.HOME / MARKER).exists():
            marker.touch()


def _migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def require_database() -> None:
    """SQLite would quietly start an empty database, or go on writing to a file that has been deleted."""
    if connection.vendor == "sqlite":
        path, marker = _sqlite_path(), settings.HOME / MARKER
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
                keep_copy(_sqlite_path(), "before-upgrade")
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


def write_backup(target: Path) -> None:
    if (connection.vendor == "sqlite" and not _sqlite_path().exists()) or not connection.introspection.table_names():
        raise Refusal("There is no database to back up. Check ADJUDICA_HOME and ADJUDICA_DATABASE_URL.")
    with write_output(target, private=True) as path:
        if connection.vendor != "sqlite":
            _run_postgres("pg_dump", "--format=custom", "--no-owner", "--no-privileges", f"--file={path}", to=target)
            return
        try:
            copy_sqlite(_sqlite_path(), path)
        except sqlite3.Error as error:
            raise Refusal(f"Cannot write {target}: {error}. Choose another place, or make room.") from error


def restore_backup(source: Path, *, replace: bool = False) -> Path | None:
    """Gives the file in which the SQLite database that it replaced is kept."""
    try:
        if not read_start(source, 16).startswith(DATABASE_SIGNATURES[connection.vendor]):
            raise Refusal(
                f"{source.name} is not a backup of a {connection.display_name} database. "
                "To move between databases, use `adjudica archive` and `adjudica unarchive`."
            )
        if connection.vendor == "sqlite":
            return _restore_sqlite(source, replace)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(f"Cannot restore {source}: {error}. Nothing was changed.") from error
    _restore_postgres(source.absolute())
    return None


def _restore_postgres(source: Path) -> None:
    sweep_scratch(spare=source)
    rows = _run_postgres(
        "pg_restore", "--data-only", "--table=django_migrations", "--file=-", str(source), online=False
    )
    _check_history(re.findall(r"^\d+\t(\w+)\t(\w+)\t", rows, re.MULTILINE))
    if connection.introspection.table_names():
        raise Refusal(
            "This database is not empty. Create an empty one, name it in ADJUDICA_DATABASE_URL, and restore there."
        )
    _run_postgres("pg_restore", "--no-owner", "--no-privileges", "--single-transaction", str(source))
    _migrate()


def _check_history(applied: list[tuple[str, str]]) -> None:
    if not any(app == "annotation" for app, _ in applied):
        raise Refusal("This file holds another program's database. Choose one that `adjudica backup` wrote.")
    refuse_newer(applied, MigrationLoader(None))


def _restore_sqlite(source: Path, replace: bool) -> Path | None:
    database = _sqlite_path()
    with scratch_folder(spare=source) as folder:
        checked = Path(shutil.copyfile(source, Path(folder, "backup")))  # SQLite writes beside what it opens
        with closing(sqlite3.connect(checked)) as backup:
            if backup.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("the backup is damaged")
            has_history = backup.execute("SELECT 1 FROM sqlite_master WHERE name = 'django_migrations'").fetchone()
            _check_history(backup.execute("SELECT app, name FROM django_migrations").fetchall() if has_history else [])
        connection.close()
        kept = _set_aside(database, replace)
        copy_sqlite(checked, database)
    prepare_database()
    return kept


def _set_aside(database: Path, replace: bool) -> Path | None:
    if database.exists() and database.stat().st_size:
        if not replace:
            raise Refusal(f"There is a database at {database}. Add --replace; a copy of it will be kept.")
        try:
            return keep_copy(database, "before-restore")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
    # Unreadable or gone. Its log must go too, or it would be played into the restored file.
    kept = database.with_name(f"damaged-{timezone.now():%Y%m%d-%H%M%S}.sqlite3")
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{database}{suffix}")).exists():
            part.rename(f"{kept}{suffix}")
    return kept if kept.exists() else None


def _run_postgres(program: str, *arguments: str, online: bool = True, to: Path | None = None) -> str:
    if not shutil.which(program):
        raise Refusal(f"This needs PostgreSQL's {program} on the PATH. Install its client programs.")
    # Django's own translation of the settings, which keeps the password out of the process list.
    (_, *where, name), secrets = DatabaseClient.settings_to_cmd_args_env(connection.settings_dict, [])
    command = [program, *([*where, "--no-password", f"--dbname={name}"] if online else []), *arguments]
    result = subprocess.run(command, env=os.environ | (secrets or {}), capture_output=True, text=True, errors="replace")
    if result.returncode:
        cause = result.stderr.strip() or "It was stopped. Check that there is room on the disk."
        raise Refusal(f"{program} failed{f' to write {to}' if to else ''}, and nothing was changed. {cause}")
    return result.stdout
