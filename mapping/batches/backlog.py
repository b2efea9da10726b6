"""The calls that a run has yet to send in a batch, and how many of them the vendor's queue has room for."""

import re
from collections.abc import Iterable, Iterator

from mapping.batches.api import ROOM_KEY, Remote
from mapping.client.faults import Fault
from mapping.client.held_faults import REJECTIONS_IN_A_ROW
from mapping.mappers.llm import MappingJob
from mapping.runs.budget import TOKENS_A_BYTE, Budget, measure_body

GROW_AFTER = 5
_STATED_LIMIT = re.compile(r"limit(?::| of) ([0-9][0-9,]{0,14})([KM]?)\b(?! enqueued requests)", re.IGNORECASE)


def read_room(fault: Fault) -> int | None:
    """The bytes that should keep within the limit that the vendor states, as in "Limit: 90,000" or "limit of 30K"."""
    if not (stated := _STATED_LIMIT.search(fault.message)):
        return None
    return int(int(stated[1].replace(",", "")) * {"": 1, "K": 10**3, "M": 10**6}[stated[2].upper()] / TOKENS_A_BYTE)


class Backlog:
    """Everything goes at once until the vendor's queue overflows. Then `room` is the bytes of one batch at a time.

    Each batch carries the room in its metadata, so the run that collects it goes on at that size.
    """

    def __init__(self, keys: Iterable[int], budget: Budget) -> None:
        self.waiting, self._budget = dict.fromkeys(keys), budget
        self.room: int | None = None
        self.offered: dict[int, int] = {}
        """The sizes of the requests last handed out."""
        self._is_fresh, self._shortfalls, self._ran = True, 0, 0

    def is_due(self, *, any_out: bool) -> bool:
        if not self.waiting or self._shortfalls >= REJECTIONS_IN_A_ROW:
            return False
        return not any_out if self.room else self._is_fresh

    def offer(self, jobs: Iterable[MappingJob]) -> Iterator[MappingJob]:
        """As many as the room and the budget admit. A request that is larger than the room goes alone."""
        self.offered, self._is_fresh, filled = {}, False, 0
        for job in jobs:
            key, size = job.subject[0], measure_body(job.body)
            if (self.room and filled and filled + size > self.room) or not self._budget.reserve(key, job.body):
                return
            del self.waiting[key]
            self.offered[key], filled = size, filled + size
            yield job

    def put_back(self, keys: Iterable[int]) -> None:
        returned = dict.fromkeys(keys)
        for key in returned:
            self._budget.release(key)
        self.waiting, self._is_fresh = returned | self.waiting, True

    def note_overflow(self, sizes: dict[int, int], fault: Fault) -> None:
        """A lone request is not put back, since no batch could be smaller."""
        self._ran = 0
        if len(sizes) > 1:
            self.room = max(min(filter(None, (self.room, read_room(fault), sum(sizes.values()) // 2))), 1)
            self.put_back(sizes)

    def note_shortfall(self) -> None:
        """A few in a row end the sending, as when other work fills the queue or the credit is gone."""
        self._shortfalls += 1

    def note_batch(self, remote: Remote) -> None:
        room = str((remote.get("metadata") or {}).get(ROOM_KEY))
        if self.room is None and re.fullmatch(r"[1-9][0-9]{0,11}", room):
            self.room = int(room)

    def note_run(self) -> None:
        """The room may have been measured while other work filled the queue, and an overflow costs nothing."""
        self._shortfalls, self._ran = 0, self._ran + 1
        if self.room and self._ran % GROW_AFTER == 0:
            self.room *= 2
