"""Starting generation runs and carrying them out, in whichever process or thread does the work."""

import time
from collections.abc import Callable
from functools import partial

from django.db.models import QuerySet

from annotation.errors import Refusal
from annotation.models import Item, Study
from annotation.storage.bulk import in_batches
from annotation.storage.locks import try_lock
from annotation.studies import changing, log_event, require_open
from mapping.calling.endpoints import Address, pick_key
from mapping.calling.pool import Finished, Line, call_all
from mapping.endpoints import list_endpoints
from mapping.generation.generators import freeze_generator
from mapping.generation.messages import build_jobs
from mapping.generation.mock import answer_mock
from mapping.generation.models import UNDER_WAY, GenerationRun, Generator
from mapping.generation.results import MOCK, find_pending, select_own, store_generations
from mapping.runs import POLL_SECONDS
from mapping.stopping import recording_stop
from mapping.terms import Terms

State = GenerationRun.State
Watcher = Callable[[GenerationRun], None]


def start_generation(draft: Generator, terms: Terms, split: str = "", *, in_server: bool = False) -> GenerationRun:
    """Records a run for `execute_generation` to carry out."""
    with changing(draft.study):
        generator = freeze_generator(draft)
        where = Address(generator.endpoint).host or MOCK
        log_event(generator.study, None, "started generating", f"{generator.title} at {where}")
        return generator.runs.create(
            split=split,
            key_variable=terms.key_variable,
            concurrency=terms.concurrency,
            timeout=terms.timeout,
            in_server=in_server,
        )


def execute_generation(run_id: int, watch: Watcher = lambda run: None) -> None:
    """Answers what is missing or failed. `watch` sees the run if it must wait, as it starts, and after each commit.

    Safe to call again for a run whose worker died. Raises Refusal if it stops early, with the reason also in its row.
    """
    with recording_stop(Study.objects.get(generators__runs=run_id), partial(stop_generation, run_id)):
        while run := _select_live(run_id).select_related("generator__study").first():
            with try_lock(run.generator.lock_name) as held:
                if held:
                    _work(run, watch)
                    return
            run.state = State.WAITING
            watch(run)
            time.sleep(POLL_SECONDS)


def stop_generation(run_id: int, reason: str) -> bool:
    """Calls already sent are still stored."""
    return bool(_select_live(run_id).update(state=State.STOPPED, reason=reason))


def _select_live(run_id: int) -> QuerySet[GenerationRun]:
    return GenerationRun.objects.filter(pk=run_id, state__in=UNDER_WAY)


def _work(run: GenerationRun, watch: Watcher) -> None:
    generator = run.generator
    # This process has the lock, so any other that says it is running has died. Only a server's run is taken up again.
    dead = generator.runs.filter(state=State.RUNNING, in_server=False).exclude(pk=run.pk)
    dead.update(state=State.STOPPED, reason="Its process ended.")
    _check_allowed(run)
    pending = find_pending(generator, run.split, resuming=run).item_ids
    run.state, run.total = State.RUNNING, run.finished + len(pending)
    if not _select_live(run.pk).update(state=run.state, total=run.total):
        return
    watch(run)
    if pending:
        _answer(run, pending, watch)
    _select_live(run.pk).update(state=State.DONE)


def _answer(run: GenerationRun, pending: list[int], watch: Watcher) -> None:
    generator, address, halt = run.generator, Address(run.generator.endpoint), _Halt(run)
    jobs, key = build_jobs(generator, pending), "" if generator.is_mock else pick_key(address, run.key_variable)

    def store(group: Finished[Item]) -> None:
        store_generations(run, group, key)
        watch(run)

    if generator.is_mock:
        field = generator.study.codebook.scored
        for batch in in_batches(jobs, 100):
            if halt.is_asked():
                return
            store([(job, answer_mock(generator, field, job.body["messages"])) for job in batch])
    else:
        proven = select_own(generator).filter(failure="", generation__isnull=False).exists()
        call_all(Line(address, key, run.concurrency, run.timeout, proven), jobs, store, should_halt=halt.is_asked)
    if halt.refusal:
        raise halt.refusal


def _check_allowed(run: GenerationRun) -> None:
    generator = run.generator
    require_open(generator.study)
    offered = {(endpoint.url, endpoint.key_variable) for endpoint in list_endpoints()}
    if run.in_server and not generator.is_mock and (generator.endpoint, run.key_variable) not in offered:
        host = Address(generator.endpoint).host
        raise Refusal(f"This server does not offer the endpoint at {host}. Ask its operator to add it.")


class _Halt:
    """Whether a run was stopped, its study frozen or its endpoint removed. Any process may do those."""

    def __init__(self, run: GenerationRun) -> None:
        self._run, self._next_look = run, 0.0
        self.refusal: Refusal | None = None

    def is_asked(self) -> bool:
        if not self.refusal and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + POLL_SECONDS
            try:
                _check_allowed(self._run)
            except Refusal as refusal:
                self.refusal = refusal
            if not _select_live(self._run.pk).exists():
                self.refusal = Refusal("A lead stopped this run. Run the command again to do the rest.")
        return self.refusal is not None
