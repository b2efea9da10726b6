"""Named locks, and snapshots for readers, who need none.

A lock ends with its holder, even on `kill -9`, so that no one waits for a lease to run out.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import Error, connection, connections, transaction
from filelock import FileLock, Timeout

# PostgreSQL would keep the lock of a machine that lost power for two hours, and may be set to end idle sessions.
_SESSION = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3; "
    "SET idle_session_timeout = 0"
)


@contextmanager
def try_lock(name: str, *, wait: bool = False) -> Iterator[bool]:
    """Yields whether the lock is held. With `wait` it always is."""
    with (_file_lock if connection.vendor == "sqlite" else _advisory_lock)(_digest(name), wait) as held:
        yield held


def lock_until_commit(name: str, *, shared: bool = False) -> None:
    """SQLite's one write lock already does this. Unlike a row's lock, this one is granted in order of asking."""
    if connection.vendor != "sqlite":
        with connection.cursor() as cursor:
            key = int.from_bytes(_digest(name), signed=True)
            cursor.execute(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(%s)", [key])


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:8]


@contextmanager
def _file_lock(digest: bytes, wait: bool) -> Iterator[bool]:
    lock = FileLock(settings.HOME / "locks" / digest.hex(), thread_local=False)
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        held = False
    else:
        held = True
    try:
        yield held
    finally:
        lock.release()


@contextmanager
def _advisory_lock(digest: bytes, wait: bool) -> Iterator[bool]:
    # Its own connection, because Django closes and reopens the shared one as it likes.
    with closing(connections.create_connection("default")) as own, own.cursor() as cursor:

        def guard(execute: Callable[..., Any], sql: Any, *arguments: Any) -> Any:
            """If the lock's connection has dropped, someone else may be doing this work, so the query must fail."""
            if str(sql).startswith(("SELECT", "INSERT", "UPDATE", "DELETE")):  # but a rollback must go through
                cursor.execute("SELECT 1")
            return execute(sql, *arguments)

        cursor.execute(_SESSION)
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        cursor.execute(f"SELECT {function}(%s)", [int.from_bytes(digest, signed=True)])
        if not (wait or cursor.fetchone()[0]):
            yield False
            return
        try:
            with connection.execute_wrapper(guard):
                yield True
        finally:
            with suppress(Error):  # closing frees it too, but only a moment later
                cursor.execute("SELECT pg_advisory_unlock_all()")


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Every query inside sees the database at one moment, and no writer has to wait. Do not write inside."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        connection.ensure_connection()
        mode = connection.transaction_mode  # type: ignore[attr-defined]
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
        try:
            with transaction.atomic():
                yield
        finally:
            connection.transaction_mode = mode  # type: ignore[attr-defined]
    else:
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
