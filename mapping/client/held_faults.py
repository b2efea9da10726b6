"""Telling a response's fault from the run's. No list of errors is complete, so later calls decide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from mapping.client import retries
from mapping.client.faults import Fault, FaultKind
from mapping.client.replies import Completion, scrub, shorten

T = TypeVar("T")
REJECTIONS_IN_A_ROW = 3
"""So many responses turned away, with no reply between them, show that the settings are at fault."""
_COMPARED = 40  # the end of an error often holds the request's id


def has_failed_alike(reply: Completion, last_failure: str, key: str) -> bool:
    """Whether the response has failed in this way before, which says nothing new about the endpoint."""
    return bool(last_failure) and shorten(scrub(reply.failure, key))[:_COMPARED] == last_failure[:_COMPARED]


@dataclass(frozen=True)
class _HeldFault(Generic[T]):
    number: int
    job: T
    reply: Completion
    fault: Fault


class HeldFaults(Generic[T]):
    """Holds faults back until a model replies to a call that was sent after them. Only then are they failures."""

    def __init__(self, is_repeat: Callable[[T, Completion], bool], *, proven: bool) -> None:
        self._is_repeat, self._proven = is_repeat, proven
        self._held: list[_HeldFault[T]] = []
        self._last_replied = -1
        self.one_at_a_time = True
        """After a fault is held, and until a reply shows that calls work and what they cost."""

    def sift(self, number: int, job: T, reply: Completion) -> list[tuple[T, Completion]]:
        """Takes the result of the call that was sent in this place, and gives those that may now be stored."""
        if not reply.fault:
            return [*self.clear(number), (job, reply)]
        if reply.fault.kind is FaultKind.TEXT or number < self._last_replied or self._is_repeat(job, reply):
            self.one_at_a_time = self.one_at_a_time and (bool(self._held) or not self._proven)
            return [(job, reply)]
        self._held.append(_HeldFault(number, job, reply, reply.fault))
        self.one_at_a_time = True
        return []

    def clear(self, number: int) -> list[tuple[T, Completion]]:
        """A model replied to the call in this place, so the faults before it were their responses' own."""
        self._proven, self.one_at_a_time, self._last_replied = True, False, max(self._last_replied, number)
        cleared = [(each.job, each.reply) for each in self._held if each.number < number]
        self._held = [each for each in self._held if each.number > number]
        return cleared

    @property
    def _lasting(self) -> list[Fault]:
        return [each.fault for each in self._held if each.fault.kind is not FaultKind.TRANSIENT]

    @property
    def needs_probe(self) -> bool:
        """Whether those held are likelier the run's faults, if no later call is left to decide."""
        is_shared = any(fault.kind in (FaultKind.SETTINGS, FaultKind.RATE_LIMIT) for fault in self._lasting)
        return is_shared or len(self._lasting) > 1

    def blame_endpoint(self, *, at_end: bool = False) -> Fault | None:
        """The fault that stops the run, if any. Ask with no call open, since errors outrun replies."""
        if len(self._held) >= retries.FAULTS_IN_A_ROW:
            return self._held[-1].fault
        lasting = self._lasting
        if at_end and lasting and (self.needs_probe or not self._proven):
            return lasting[-1]
        return lasting[-1] if self._last_replied < 0 and len(lasting) >= REJECTIONS_IN_A_ROW else None

    def release(self) -> list[tuple[T, Completion]]:
        held, self._held = self._held, []
        return [(each.job, each.reply) for each in held]
