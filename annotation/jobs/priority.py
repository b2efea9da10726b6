"""Slow work stands still while a coder is being served.

Python's threads share one lock, and have no priorities. A save gives that lock up at each query, and beside a thread
that computes it took ten times longer. So while people code, slow threads check at each function call.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections

# Checking slows a thread down, so it is done only this long after a coder's request.
CODING_SECONDS = 20
# After the longest wait a thread gets a share anyway: coders may never pause, or it may hold a lock that they need.
LONGEST_WAIT, SHARE = 0.1, 0.02
# While saves queue behind each other, giving way would only starve slow work. So it stops for this long.
FLOOD_SECONDS = 2

_ahead: set[int] = set()
_clear = threading.Condition()
_coding_until = _flooded_until = 0.0


def expect_coders() -> None:
    global _coding_until
    _coding_until = time.monotonic() + CODING_SECONDS


def note_flood() -> None:
    global _flooded_until
    _flooded_until = time.monotonic() + FLOOD_SECONDS


def coders_come_first() -> bool:
    return _flooded_until <= time.monotonic() < _coding_until


def go_ahead(what: object) -> None:
    """Slow threads wait until `finish(what)`."""
    _ahead.add(id(what))


def finish(what: object) -> None:
    _ahead.discard(id(what))
    if not _ahead:
        with _clear:
            _clear.notify_all()


@contextmanager
def giving_way() -> Iterator[None]:
    """For a thread's slow work. It does not wait while its own database connection is what goes ahead."""
    own, free_until = id(connections[DEFAULT_DB_ALIAS]), 0.0

    def yield_to_coders(*call: object) -> None:
        nonlocal free_until
        if _ahead and own not in _ahead and time.monotonic() > max(free_until, _flooded_until):
            with _clear:
                if not _clear.wait_for(lambda: not _ahead, LONGEST_WAIT):
                    free_until = time.monotonic() + SHARE

    def check_for_coders(execute: Callable[..., Any], *query: Any) -> Any:
        if sys.gettrace() in (None, yield_to_coders):  # or a debugger is at work
            sys.settrace(yield_to_coders if coders_come_first() else None)
        return execute(*query)

    try:
        with connection.execute_wrapper(check_for_coders):
            yield
    finally:
        if sys.gettrace() is yield_to_coders:
            sys.settrace(None)
