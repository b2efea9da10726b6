"""Seeing a call through: backoff, a shared pause on rate limits, and stopping the run on a fault that surely does."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mapping.client.faults import Fault, FaultKind
from mapping.client.replies import Completion

ATTEMPTS = 5
RATE_LIMITED_ATTEMPTS = 10
FIRST_WAIT = 0.5
LONGEST_BACKOFF = 60
LONGEST_WAIT = 600
FAULTS_IN_A_ROW = 10


@dataclass
class Attempts:
    """One call's record so far."""

    faults: int = 0
    limits: int = 0
    limits_in_a_row: int = 0
    replies_seen: int = 0
    wait: float = 0
    unfinished: bool = False
    """The last attempt is not the call's result: another is due, or the run has stopped."""


class Retrier:
    """Shared by all the calls of a run. Once it is halted, no further request is sent."""

    def __init__(self, *, proven: bool) -> None:
        self.stopped_by: Fault | None = None
        self._proven, self._stopped = proven, asyncio.Event()
        self._resume_at, self._replies, self._gave_way = 0.0, 0, False

    async def call(self, send: Callable[[], Awaitable[Completion]], attempts: Attempts) -> Completion | None:
        """None leaves the call pending. An attempt that may be billed always comes back, so that it is paid for."""
        while await self._await_turn(attempts.wait):
            reply, attempts.wait = await send(), 0
            if not reply.fault:
                self._replies, self._proven, self._gave_way = self._replies + 1, True, False
            attempts.unfinished = reply.fault is not None and self._keeps_pending(reply.fault, attempts)
            if reply.billed or not attempts.unfinished:
                return reply
        return None

    def _keeps_pending(self, fault: Fault, attempts: Attempts) -> bool:
        if fault.kind is FaultKind.RATE_LIMIT:
            return self._wait_out(fault, attempts)
        attempts.faults += 1
        if attempts.faults < self._allowed_attempts(fault):
            attempts.wait = min(choose_wait(fault, attempts.faults), LONGEST_WAIT)
            return True
        unproven = fault.kind is FaultKind.SETTINGS and not self._proven
        if stops := unproven or fault.kind in (FaultKind.FATAL, FaultKind.UNREACHABLE):
            self._stop(fault)
        return stops

    def _allowed_attempts(self, fault: Fault) -> int:
        if fault.kind is FaultKind.UNREACHABLE and not self._replies:
            return 2  # a mistyped address should not keep anyone waiting
        return ATTEMPTS if fault.kind.is_retryable else 1

    def _wait_out(self, fault: Fault, attempts: Attempts) -> bool:
        """While other calls get through, a limit is only slowing the run.

        Once none does, the last attempt goes to another call, as the limit may be one that only this text exceeds.
        """
        attempts.limits += 1
        attempts.limits_in_a_row = attempts.limits_in_a_row + 1 if attempts.replies_seen == self._replies else 1
        attempts.replies_seen, wait = self._replies, choose_wait(fault, attempts.limits_in_a_row)
        if self._gave_way or wait > LONGEST_WAIT:
            self._stop(fault)
        elif attempts.limits > RATE_LIMITED_ATTEMPTS:
            attempts.wait = wait  # others get through, and should not go on waiting for this one
        else:
            self._resume_at = max(self._resume_at, time.monotonic() + wait)
        if gives_way := not self.halted and attempts.limits_in_a_row >= RATE_LIMITED_ATTEMPTS - 1:
            self._gave_way = True
        return not gives_way

    def _stop(self, fault: Fault) -> None:
        self.stopped_by = self.stopped_by or fault
        self.halt()

    def halt(self) -> None:
        """Requests already sent are still awaited, since they are paid for."""
        self._stopped.set()

    @property
    def halted(self) -> bool:
        return self._stopped.is_set()

    async def _await_turn(self, wait: float) -> bool:
        if wait:
            await self._sleep(wait)
        while not self.halted and (left := self._resume_at - time.monotonic()) > 0:
            await self._sleep(left)
        return not self.halted

    async def _sleep(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._stopped.wait(), seconds)
        except TimeoutError:
            return


def choose_wait(fault: Fault, attempt: int) -> float:
    if fault.wait is not None:
        return fault.wait
    return min(FIRST_WAIT * 2.0 ** (attempt - 1), LONGEST_BACKOFF) * random.uniform(0.5, 1)
