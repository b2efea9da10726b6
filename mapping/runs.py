"""Starting runs and carrying them out, in whichever process or thread does the work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from django.utils import timezone

from annotation.errors import Frozen, Refusal
from annotation.models import User
from annotation.storage.locks import try_lock
from annotation.studies import log_event, require_open
from mapping.batches.labelling import label_in_batches, prepare_batches
from mapping.calling.endpoints import Address
from mapping.costs import estimate_lost_calls
from mapping.llm import label_with_llm
from mapping.mappers.versions import check_current
from mapping.models import UNDER_WAY, Mapper, Run
from mapping.results import Result, list_pending, select_batched, store_results
from mapping.stopping import recording_stop
from mapping.terms import Terms

Watcher = Callable[[Run], None]
POLL_SECONDS = 0.2
_LABELLERS = {Mapper.Kind.LLM.value: label_with_llm}


def start_run(mapper: Mapper, terms: Terms, *, in_server: bool = False, by: User | None = None) -> Run:
    """Records a run for `execute_run` to carry out."""
    scope = f", round {terms.round_name}" if terms.round_name else ""
    log_event(mapper.rater.study, by, "started a mapper", f"{mapper.title} at {Address(mapper.endpoint).host}{scope}")
    return Run.objects.create(mapper=mapper, mapper_hash=mapper.hash, in_server=in_server, **asdict(terms))


def execute_run(run_id: int, watch: Watcher = lambda run: None) -> Run:
    """Labels what is missing or failed. `watch` sees the run if it must wait, as it starts, and after each commit.

    Safe to call again for a run whose worker died. Raises Refusal if it stops early, with the reason also in its row.
    """
    run = Run.objects.select_related("mapper__rater__study").get(pk=run_id)
    with recording_stop(run.mapper.rater.study, partial(stop_run, run_id)), _await_lock(run, watch) as held:
        if held:
            _close_dead_runs(run.mapper)
        run = Run.objects.get(pk=run_id)  # the mapper and study may have changed during the wait
        if run.is_under_way and (run.pause_asked or not held):
            _end(run, Run.State.PAUSED)
        elif run.is_under_way:
            _work(run, watch)
    return run


def stop_run(run_id: int, reason: str) -> None:
    under_way = Run.objects.filter(pk=run_id, state__in=UNDER_WAY)
    under_way.update(state=Run.State.STOPPED, reason=reason, ended_at=timezone.now())


def _close_dead_runs(mapper: Mapper) -> None:
    """Whoever held the lock is gone, so any run that says it is running has died. Only the server's go on."""
    for dead in mapper.runs.filter(state=Run.State.RUNNING):
        Run.objects.filter(pk=dead.pk).update(state=Run.State.WAITING, spent=dead.spent + estimate_lost_calls(dead))
        if not dead.in_server:
            stop_run(dead.pk, "Its process ended.")


def _work(run: Run, watch: Watcher) -> None:
    mapper, study = run.mapper, run.mapper.rater.study
    if mapper.hash != run.mapper_hash:
        raise Refusal(f"{mapper.title} was given other settings before this run began. Start it again.")
    require_open(study)
    check_current(study, mapper)
    adopted = prepare_batches(run) if run.batch else 0
    pending = list_pending(study, mapper, run.round_name, resuming=run)
    run.state, run.total = Run.State.RUNNING, run.finished + len(pending) + adopted
    run.save(update_fields=["state", "total"])
    watch(run)

    def store(results: list[Result]) -> None:
        try:
            store_results(run, results)
        except Frozen:
            if not run.batch:  # these are paid for, like those in flight; a batch's wait at the vendor
                Run.objects.filter(pk=run.pk).update(spent=run.spent + estimate_lost_calls(run))
            raise
        watch(run)

    halt = _Halt(run)
    if run.batch:
        label_in_batches(run, pending, store, halt.is_asked)
    elif pending:
        _LABELLERS[mapper.kind](run, pending, store, halt.is_asked)
    if halt.asked and run.finished < run.total:
        require_open(study)
        _end(run, Run.State.PAUSED)
    else:
        _end(run, Run.State.BATCHED if run.batch and select_batched(mapper).exists() else Run.State.DONE)


def _end(run: Run, state: str) -> None:
    run.state, run.ended_at = state, timezone.now()
    run.save(update_fields=["state", "ended_at"])


class _Halt:
    """Whether a run was paused, or its study frozen. Any process may do either, so it is read from the database."""

    def __init__(self, run: Run) -> None:
        self._free = Run.objects.filter(pk=run.pk, pause_asked=False, mapper__rater__study__frozen_at=None)
        self.asked, self._next_look = False, 0.0

    def is_asked(self) -> bool:
        if not self.asked and time.monotonic() >= self._next_look:
            self.asked, self._next_look = not self._free.exists(), time.monotonic() + POLL_SECONDS
        return self.asked


@contextmanager
def _await_lock(run: Run, watch: Watcher) -> Iterator[bool]:
    """Polls, so that Ctrl-C works during the wait on either database. Gives up if the run is paused."""
    while True:
        with try_lock(run.mapper.lock_name) as held:
            if held or Run.objects.filter(pk=run.pk, pause_asked=True).exists():
                yield held
                return
        watch(run)
        time.sleep(POLL_SECONDS)
