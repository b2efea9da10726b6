"""Long writes, as short transactions with gaps between them, so that coders' saves get their turn."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from django.db import connection, transaction

from annotation.jobs.priority import coders_come_first
from annotation.models import Study
from annotation.studies import changing

T = TypeVar("T")
# SQLite's waiting writers only poll for the lock, so it must be free for a fair share of the time.
_GAP = 0.3
MOST_ROWS, _FEWEST_ROWS, _BRIEF_SECONDS = 4000, 50, 0.006


class BatchWriter:
    """`study` is the one that changes. Leave it out to tidy away rows that are no part of one."""

    def __init__(self, study: Study | None = None) -> None:
        self._study, self._free_until = study, 0.0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if connection.vendor == "sqlite":
            time.sleep(max(0, self._free_until - time.monotonic()))
        with changing(self._study) if self._study else transaction.atomic():
            started = time.monotonic()
            yield
        ended = time.monotonic()
        self._free_until = ended + _GAP * (ended - started)

    def write(self, rows: Iterable[T], store: Callable[[list[T]], object]) -> int:
        """Gives the count. A save waits out the batch that holds SQLite's lock, so batches shrink while people code."""
        rows, brief, count = iter(rows), _FEWEST_ROWS, 0
        while batch := list(islice(rows, min(brief, MOST_ROWS) if _holds_up_coders() else MOST_ROWS)):
            with self.transaction():
                started = time.perf_counter()
                store(batch)
            brief = max(_FEWEST_ROWS, int(len(batch) * _BRIEF_SECONDS / (time.perf_counter() - started)))
            count += len(batch)
        return count


def _holds_up_coders() -> bool:
    return connection.vendor == "sqlite" and coders_come_first()
