"""Many calls at once. The network has its own thread, so that the caller's thread is free to use the database."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from annotation.errors import Refusal
from mapping.client.replies import Completion, blame_address, explain_stop
from mapping.client.requests import Address, Body
from mapping.client.retries import Retrier

T = TypeVar("T")
GROUP_SECONDS = 0.05
FOREIGN_REPLIES = 3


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
    should_halt: Callable[[], bool] = lambda: False,
) -> None:
    """Reads `jobs` as needed and hands results to `store` in small groups, both in the caller's thread.

    A job that `admit` turns down is offered again as results come, and ends the calls if none is left to come.
    `should_halt` is asked at least twice a second; once it says so, only calls already sent are seen through.
    Raises Refusal when the endpoint stops the run. Whatever ends it, finished calls are stored first.
    """
    from mapping.client.sdk import ChatClient

    client = ChatClient(connection.address, connection.key, connection.timeout)
    pool: _Pool[T] = _Pool(Retrier(client.send, proven=connection.proven), connection.concurrency, admit, should_halt)
    try:
        with _event_loop() as loop:
            try:
                pool.work(loop, iter(jobs), store)
            finally:
                asyncio.run_coroutine_threadsafe(pool.cancel(), loop).result()
                asyncio.run_coroutine_threadsafe(client.close(), loop).result()
    finally:
        pool.flush(store)
    if fault := pool.retrier.stopped_by:
        raise Refusal(explain_stop(connection.address, connection.key, fault))
    if pool.doubtful and not should_halt():
        raise Refusal(explain_stop(connection.address, connection.key, blame_address(pool.doubtful[-1][1])))


class _Pool(Generic[T]):
    def __init__(
        self, retrier: Retrier, concurrency: int, admit: Callable[[Job[T]], bool], should_halt: Callable[[], bool]
    ) -> None:
        self._admit, self._should_halt = admit, should_halt
        self.retrier, self._concurrency = retrier, concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended: SimpleQueue[tuple[Job[T], Completion | Exception | None]] = SimpleQueue()
        self._group: Replies[T] = []
        self._open = 0
        # Foreign replies before any real one. They become failures only if the address turns out to be right.
        self.doubtful: Replies[T] = []

    def work(
        self, loop: asyncio.AbstractEventLoop, jobs: Iterator[Job[T]], store: Callable[[Replies[T]], None]
    ) -> None:
        window = 1  # the first call goes alone, so that a wrong setting costs one call
        job: Job[T] | None = None
        while True:
            if not self._is_halted(loop):
                while self._open < window and (job := job or next(jobs, None)) and self._admit(job):
                    self._open += 1
                    loop.call_soon_threadsafe(self._start, job)
                    job = None
            if not self._open:
                return
            self._gather(loop)
            self.flush(store)
            window = 1 if self.doubtful else 2 * self._concurrency  # so that the next calls need not wait for a commit

    def _is_halted(self, loop: asyncio.AbstractEventLoop) -> bool:
        if self._should_halt() or len(self.doubtful) >= FOREIGN_REPLIES:
            loop.call_soon_threadsafe(self.retrier.halt)
            return True
        return self.retrier.halted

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
            job, result = self._ended.get(timeout=seconds)
            self._open -= 1
            if isinstance(result, Exception):
                raise result
            if result:
                (self.doubtful if result.foreign else self._group).append((job, result))
            if self.retrier.proven:
                self._group += self.doubtful
                self.doubtful = []
            return True
        return False

    def flush(self, store: Callable[[Replies[T]], None]) -> None:
        while self._take(0):
            continue
        group, self._group = self._group, []
        if group:
            store(group)

    def _start(self, job: Job[T]) -> None:
        task = asyncio.create_task(self._call(job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _call(self, job: Job[T]) -> None:
        try:
            async with self._slots:
                self._ended.put((job, await self.retrier.call(job.body)))
        except Exception as error:  # raised again in the caller's thread, which would otherwise wait for ever
            self._ended.put((job, error))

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
