"""Seeing a call through: backoff, a shared pause on rate limits, and knowing when to stop the run."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

from mapping.client.replies import Completion, Fault, FaultKind, blame_address
from mapping.client.requests import Body

ATTEMPTS = 5
RATE_LIMITED_ATTEMPTS = 10
FIRST_WAIT = 0.5
LONGEST_BACKOFF = 60
LONGEST_WAIT = 600
FAULTS_IN_A_ROW = 10


class Retrier:
    """Shared by all the calls of a run. Once it is halted, no further request is sent."""

    def __init__(self, send: Callable[[Body], Awaitable[Completion | Fault]], *, proven: bool) -> None:
        self.stopped_by: Fault | None = None
        self._send, self.proven = send, proven
        self._stopped = asyncio.Event()
        self._resume_at = 0.0
        self._replies = self._faults_in_a_row = 0

    async def call(self, body: Body) -> Completion | None:
        """None leaves the call pending, because the run has stopped."""
        faults = limits = 0
        replies = self._replies
        while await self._await_turn():
            result = await self._send(body)
            if isinstance(result, Completion):
                self._note_reply(result)
                return result
            if result.kind is FaultKind.RATE_LIMIT:
                # While other calls get through, the limit is only slowing the run.
                limits, replies = (limits + 1 if replies == self._replies else 1), self._replies
                self._pause_all(result, limits)
            elif (faults := faults + 1) < self._allowed_attempts(result):
                await self._sleep(min(choose_wait(result, faults), LONGEST_WAIT))
            else:
                return self._give_up(result)
        return None

    def _note_reply(self, reply: Completion) -> None:
        self._replies += 1
        if reply.foreign:
            self._count_fault(blame_address(reply))
        else:
            self.proven, self._faults_in_a_row = True, 0

    def _count_fault(self, fault: Fault) -> None:
        self._faults_in_a_row += 1
        if self._faults_in_a_row >= FAULTS_IN_A_ROW:
            self._stop(fault)

    def _allowed_attempts(self, fault: Fault) -> int:
        if fault.kind is FaultKind.UNREACHABLE:
            return ATTEMPTS if self._replies else 2  # a mistyped address should not keep anyone waiting
        return ATTEMPTS if fault.kind is FaultKind.TRANSIENT else 1

    def _pause_all(self, fault: Fault, attempt: int) -> None:
        wait = choose_wait(fault, attempt)
        if attempt >= RATE_LIMITED_ATTEMPTS or wait > LONGEST_WAIT:
            self._stop(fault)
        self._resume_at = max(self._resume_at, time.monotonic() + wait)

    def _give_up(self, fault: Fault) -> Completion | None:
        if fault.kind in (FaultKind.FATAL, FaultKind.UNREACHABLE) or (
            fault.kind is FaultKind.REJECTED and not self.proven
        ):
            self._stop(fault)
            return None
        if fault.kind is not FaultKind.TEXT:
            self._count_fault(fault)
        return Completion(fault.raw, failure=fault.message)

    def _stop(self, fault: Fault) -> None:
        self.stopped_by = self.stopped_by or fault
        self.halt()

    def halt(self) -> None:
        """Requests already sent are still awaited, since they are paid for."""
        self._stopped.set()

    @property
    def halted(self) -> bool:
        return self._stopped.is_set()

    async def _await_turn(self) -> bool:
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
