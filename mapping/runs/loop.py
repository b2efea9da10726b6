"""The run loop, in whichever process or thread does the work: take the lock, find what is left, ask, store, end."""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DatabaseError, transaction
from django.db.models import QuerySet

from annotation.errors import Frozen, Refusal
from annotation.storage.locks import try_lock
from annotation.studies import require_open
from mapping.client.pool import Connection
from mapping.client.requests import pick_key
from mapping.endpoints import check_offered
from mapping.models import UNDER_WAY, BaseRun, Run

R = TypeVar("R", bound=BaseRun)
T = TypeVar("T")
Store = Callable[[list[T]], None]
ShouldHalt = Callable[[], bool]
POLL_SECONDS = 0.2
FIRST_FAILURES = 20


class RunTask(ABC, Generic[R, T]):
    """What differs between runs: what is to do, how it is asked, and how a result, of type T, is stored."""

    def __init__(self, run: R) -> None:
        self.run = run

    @abstractmethod
    def check(self) -> None:
        """Refuses if the run may not begin. The lock is held from here on."""

    @abstractmethod
    def find_pending(self) -> int:
        """Finds what is left to do, and gives its number."""

    @abstractmethod
    def ask(self, store: Store[T], should_halt: ShouldHalt) -> None:
        """Gets results and hands them to `store` in groups, until none is left or `should_halt` says so."""

    @abstractmethod
    def store(self, results: list[T]) -> None:
        """Commits results together with the run's counts, so that a crash never parts them."""

    @abstractmethod
    def finish(self, halted_by: Refusal | None) -> str:
        """Gives the state that the run ends in, or refuses."""

    def check_going_on(self) -> None:
        """Any process may pause or stop the run, or freeze its study. A refusal halts it."""
        require_open(self.run.owner.study)
        if not self.run.is_wanted():
            raise Refusal("A lead stopped this run. Run the command again to do the rest.")

    @cached_property
    def last_failures(self) -> dict[int, str]:
        """Why earlier runs failed, by the id of what they were asked."""
        return {}

    def vary_order(self, pending: Sequence[int]) -> Sequence[int]:
        """After a stop, what came first goes last and the rest are shuffled, those that failed before still behind.

        So a text whose error passes for the account's, or a long row of rejected ones, cannot stop every run.
        """
        if len(pending) < 2 or not self.run.follows_a_stop():
            return pending
        rest = random.sample(pending[1:], len(pending) - 1)
        return [*sorted(rest, key=self.last_failures.__contains__), pending[0]]

    def connect(self, *, proven: bool = False) -> Connection:
        run, address = self.run, self.run.owner.address
        return Connection(address, pick_key(address, run.key_variable), run.concurrency, run.timeout, proven)


class FirstCalls:
    """Stops a mapper or generator that has never worked, before a whole study of failures is paid for."""

    def __init__(self, worked: bool) -> None:
        self.worked, self._failures = worked, 0

    def note(self, *, worked: bool, calls: int) -> None:
        """The verdict stands once given, whatever the calls still in flight bring."""
        if not self.worked and not self.all_failed:
            self.worked = worked
            self._failures += calls

    @property
    def all_failed(self) -> bool:
        return not self.worked and self._failures >= FIRST_FAILURES


def explain_first_failures(last: str | None, remedy: str) -> Refusal:
    return Refusal(
        f"The run stopped, as its first calls all failed and the rest would be paid for too. The last: {last} {remedy}"
    )


def execute(task: RunTask[R, Any], watch: Callable[[R], None] = lambda run: None) -> None:
    """Does what is missing or failed. `watch` sees the run while it must wait, as it starts, and after each commit.

    Safe to call again for a run whose worker died. Raises Refusal if it stops early, with the reason also in its row.
    """
    run = task.run
    with _recording_stop(run):
        if run.in_server:
            check_offered(run)
        with _await_lock(run, watch) as held:
            if held:
                _close_dead_runs(run)
            if held and run.is_wanted():
                run.refresh_from_db()  # its owner and study may have changed during the wait
                _work(task, watch)
            else:
                run.end(Run.State.PAUSED)


def select_queued(model: type[R]) -> QuerySet[R]:
    """The runs that a server sees through. Never a terminal's: whoever killed that may have meant to stop paying."""
    return model._default_manager.filter(in_server=True, state__in=UNDER_WAY)


def execute_queued(model: type[R], run_id: int, make_task: Callable[[R], RunTask[R, Any]]) -> None:
    if run := select_queued(model).filter(pk=run_id).first():
        with suppress(Refusal):  # its reason is in the run's row
            execute(make_task(run))


def _work(task: RunTask[R, T], watch: Callable[[R], None]) -> None:
    run, halt = task.run, _Halt(task)

    def store(results: list[T]) -> None:
        task.store(results)
        watch(run)

    task.check()
    left = task.find_pending()
    if run.move_to(Run.State.RUNNING, total=run.finished + left):
        watch(run)
        with suppress(_Cancelled):
            task.ask(store, halt.is_asked)
            if not run.is_cancelled():
                run.end(task.finish(halt.cause))


class _Cancelled(Exception):
    """Unwinds a run whose state is no longer its worker's to set."""


class _Halt:
    """Once asked for, a halt stands. The database is read only every POLL_SECONDS."""

    def __init__(self, task: RunTask[Any, Any]) -> None:
        self._task, self._next_look = task, 0.0
        self.cause: Refusal | None = None

    def is_asked(self) -> bool:
        if time.monotonic() >= self._next_look:
            if self._task.run.is_cancelled():
                raise _Cancelled
            try:
                self._task.check_going_on()
            except Refusal as refusal:
                self.cause = self.cause or refusal
            self._next_look = time.monotonic() + POLL_SECONDS
        return self.cause is not None


@contextmanager
def _await_lock(run: R, watch: Callable[[R], None]) -> Iterator[bool]:
    """Polls, so that Ctrl-C works during the wait on either database. Gives up if the run is paused or stopped."""
    while True:
        with try_lock(run.owner.lock_name) as held:
            if held or not run.is_wanted():
                yield held
                return
        watch(run)
        time.sleep(POLL_SECONDS)


def _close_dead_runs(run: BaseRun) -> None:
    """Whoever held the lock is gone, so any run that says it is running has died. Only a server's go on."""
    for dead in run.owner.runs.filter(state=Run.State.RUNNING):
        with transaction.atomic():
            dead.note_lost_calls()
            if dead.in_server:
                dead.move_to(Run.State.WAITING)
            else:
                dead.end(Run.State.STOPPED, "Its process ended.")


@contextmanager
def _recording_stop(run: BaseRun) -> Iterator[None]:
    study = run.owner.study
    try:
        yield
    except BaseException as error:
        if threading.main_thread().is_alive():  # otherwise the server is closing, and the next one resumes the run
            with suppress(DatabaseError, Frozen):
                run.end(Run.State.STOPPED, _explain(error))
                require_open(study)  # deleting a study takes its rows from under the run, which is no crash
        raise


def _explain(error: BaseException) -> str:
    if isinstance(error, Frozen):  # this is read again after unfreezing
        return "It stopped when the study was frozen. Answers that came after that were not stored."
    # Only a refusal's words are known to be free of keys.
    return error.message if isinstance(error, Refusal) else f"It was interrupted ({type(error).__name__})."
