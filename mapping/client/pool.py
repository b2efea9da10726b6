"""Many calls at once. The network has its own thread, so that the caller's thread is free to use the database."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from annotation.errors import Refusal
from mapping.client.faults import Fault
from mapping.client.held_faults import HeldFaults, has_failed_alike
from mapping.client.replies import Completion, explain_stop
from mapping.client.requests import Address, Body
from mapping.client.retries import Attempts, Retrier

T = TypeVar("T")
GROUP_SECONDS = 0.05


@dataclass(frozen=True)
class Connection:
    """How to reach an endpoint. `proven` says that these settings have worked before."""

    address: Address
    key: str = field(repr=False)
    concurrency: int
    timeout: float
    proven: bool = False


@dataclass(frozen=True)
class Job(Generic[T]):
    subject: T
    body: Body


Replies = list[tuple[Job[T], Completion]]


def call_all(
    connection: Connection,
    jobs: Iterable[Job[T]],
    store: Callable[[Replies[T]], None],
    *,
    admit: Callable[[Job[T]], bool] = lambda job: True,
    write_off: Callable[[Job[T], Completion], None] = lambda job, reply: None,
    recall: Callable[[Job[T]], str] = lambda job: "",
    should_halt: Callable[[], bool] = lambda: False,
    one_by_one: bool = False,
) -> None:
    """Reads `jobs` as needed and hands results to `store` in small groups. All callbacks run in the caller's thread.

    A job that `admit` turns down is offered again as results come, and ends the calls if none is left to come.
    `write_off` gets each attempt that may be billed and is not stored; the next attempt has to be admitted afresh.
    `recall` gives the failure that an earlier run stored for a job.
    `should_halt` is asked at least twice a second; once it says so, only calls already sent are seen through.
    If it raises, they are dropped.
    Raises Refusal when the endpoint stops the run. Whatever ends it, finished calls are stored first.
    """
    from mapping.client.sdk import ChatClient

    client = ChatClient(connection.address, connection.key, connection.timeout)
    faults: HeldFaults[Job[T]] = HeldFaults(
        lambda job, reply: has_failed_alike(reply, recall(job), connection.key), proven=connection.proven
    )
    pool = _Pool(client.send, connection, faults, admit, write_off, should_halt)
    try:
        with _event_loop() as loop:
            try:
                fault = pool.work(loop, iter(jobs), store, 1 if one_by_one else 2 * connection.concurrency)
            finally:
                asyncio.run_coroutine_threadsafe(pool.cancel(), loop).result()
                asyncio.run_coroutine_threadsafe(client.close(), loop).result()
    finally:
        pool.close(store)
    if fault:
        raise Refusal(explain_stop(connection.address, connection.key, fault))


@dataclass
class _Call(Generic[T]):
    job: Job[T]
    attempts: Attempts = field(default_factory=Attempts)
    number: int = 0
    """Its latest attempt's place in the order of sending."""
    is_probe: bool = False
    """A call that worked, sent again only to see whether the endpoint still does."""


class _Pool(Generic[T]):
    def __init__(
        self,
        send: Callable[[Body], Awaitable[Completion]],
        connection: Connection,
        faults: HeldFaults[Job[T]],
        admit: Callable[[Job[T]], bool],
        write_off: Callable[[Job[T], Completion], None],
        should_halt: Callable[[], bool],
    ) -> None:
        self._send, self._faults = send, faults
        self._admit, self._write_off, self._should_halt = admit, write_off, should_halt
        self._retrier, self._concurrency = Retrier(proven=connection.proven), connection.concurrency
        self._slots, self._numbers = asyncio.Semaphore(self._concurrency), itertools.count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._due: deque[_Call[T]] = deque()
        self._ended: SimpleQueue[tuple[_Call[T], Completion | Exception | None]] = SimpleQueue()
        self._group: Replies[T] = []
        self._open = 0
        self._probe: _Call[T] | None = None

    def work(
        self, loop: asyncio.AbstractEventLoop, jobs: Iterator[Job[T]], store: Callable[[Replies[T]], None], window: int
    ) -> Fault | None:
        """Gives the fault that stops the run. A `window` above the concurrency spares calls the wait for a commit."""
        while True:
            if halted := self._is_halted(loop):
                if not self._open:
                    return self._retrier.stopped_by
            elif not self._open and (fault := self._faults.blame_endpoint()):
                return fault
            most = 1 if self._faults.one_at_a_time else window
            while not halted and self._open < most and (call := self._admit_next(jobs)):
                self._open += 1
                loop.call_soon_threadsafe(self._start, call)
            if not self._open and self._probe and self._faults.needs_probe:
                self._due.appendleft(self._probe)
                self._probe = None
                continue
            if not self._open:
                if not (fault := self._faults.blame_endpoint(at_end=True)):
                    self._group += self._faults.release()
                return fault
            self._gather(loop)
            self._flush(store)

    def _admit_next(self, jobs: Iterator[Job[T]]) -> _Call[T] | None:
        if not self._due and (job := next(jobs, None)):
            self._due.append(_Call(job))
        return self._due.popleft() if self._due and self._admit(self._due[0].job) else None

    def _is_halted(self, loop: asyncio.AbstractEventLoop) -> bool:
        if self._should_halt():
            loop.call_soon_threadsafe(self._retrier.halt)
            return True
        return self._retrier.halted

    def _gather(self, loop: asyncio.AbstractEventLoop) -> None:
        """Waits for one result, and briefly for more, since a commit costs more than a row."""
        enough = max(self._open - self._concurrency, 0)
        while not self._take(0.5):  # in steps, or Windows would not deliver Ctrl-C
            self._is_halted(loop)
        deadline, taken = time.monotonic() + GROUP_SECONDS, 1
        while taken < enough and self._take(max(deadline - time.monotonic(), 0)):
            taken += 1

    def _take(self, seconds: float) -> bool:
        with suppress(Empty):
            call, result = self._ended.get(timeout=seconds)
            self._open -= 1
            if isinstance(result, Exception):
                raise result
            if result and call.attempts.unfinished:
                self._write_off(call.job, result)
                self._due.appendleft(call)
            elif result and call.is_probe:
                self._write_off(call.job, result)
                self._group += [] if result.fault else self._faults.clear(call.number)
            elif result:
                self._probe = self._probe if result.fault else _Call(call.job, is_probe=True)
                self._group += self._faults.sift(call.number, call.job, result)
            return True
        return False

    def _flush(self, store: Callable[[Replies[T]], None]) -> None:
        while self._take(0):
            continue
        group, self._group = self._group, []
        if group:
            store(group)

    def close(self, store: Callable[[Replies[T]], None]) -> None:
        """What is still in doubt stays pending."""
        try:
            self._flush(store)
        finally:
            for job, reply in self._faults.release():
                if reply.billed:
                    self._write_off(job, reply)

    def _start(self, call: _Call[T]) -> None:
        task = asyncio.create_task(self._call(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _call(self, call: _Call[T]) -> None:
        try:
            async with self._slots:
                self._ended.put((call, await self._retrier.call(lambda: self._attempt(call), call.attempts)))
        except Exception as error:  # raised again in the caller's thread, which would otherwise wait for ever
            self._ended.put((call, error))

    async def _attempt(self, call: _Call[T]) -> Completion:
        call.number = next(self._numbers)
        try:
            return await self._send(call.job.body)
        except asyncio.CancelledError:  # the endpoint may finish it all the same, and bill it
            call.attempts.unfinished = True
            self._ended.put((call, Completion()))
            raise

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="model-calls", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
