"""A run through the Batch API. It takes over the mapper's earlier batches, and their cost."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile

from annotation.errors import Refusal
from annotation.models import Study
from annotation.names import split_version
from annotation.storage.locks import try_lock
from annotation.studies import log_event
from annotation.text import count_of
from mapping.batches.api import BatchApi, BatchMissing, QueueFull
from mapping.batches.backlog import Backlog
from mapping.batches.collecting import LAST_RESORT, Collector
from mapping.batches.submitting import recover_batch, submit_jobs
from mapping.client.held_faults import REJECTIONS_IN_A_ROW
from mapping.mappers.llm import LlmTask, Requester
from mapping.mappers.results import MapperResult, count_subjects, read_sizes, select_batched
from mapping.mappers.versions import is_same
from mapping.models import Batch, Mapper, Run
from mapping.runs.budget import BATCH_RATE, Budget
from mapping.runs.loop import ShouldHalt, Store

FIRST_POLL, LONGEST_POLL = 2.0, 60.0


class BatchTask(LlmTask):
    in_turns = False
    """Whether the vendor's queue was too small for everything at once."""

    def find_pending(self) -> int:
        self._adopt_batches()
        super().find_pending()
        return count_subjects([*read_sizes(select_batched(self.run.mapper)), *self.pending])

    def ask(self, store: Store[MapperResult], should_halt: ShouldHalt) -> None:
        self._try_settings(store, should_halt)
        run, budget = self.run, Budget(self.run, BATCH_RATE)
        for key, size in read_sizes(select_batched(run.mapper)).items():
            budget.hold(key, size)
        backlog, pause = Backlog(self.pending, budget), FIRST_POLL
        with self._open_api() as api:
            collector = Collector(api, run.mapper, budget, store, backlog, self.last_failures)
            # Collecting comes first: it may show the size that the vendor takes, and must not wait on a refusal.
            while (any_out := collector.collect_ended(should_halt)) or backlog.is_due(any_out=False):
                if should_halt():
                    break
                if backlog.is_due(any_out=any_out) and self._submit(api, backlog, collector, should_halt):
                    pause = FIRST_POLL
                elif any_out and run.wait:
                    time.sleep(pause)
                    pause = min(2 * pause, LONGEST_POLL)
                else:
                    break
        self.in_turns = backlog.room is not None
        if collector.shortfalls:
            raise Refusal(f"{' '.join(collector.shortfalls)} Run the same command again to send what is left.")
        budget.check()

    def _submit(self, api: BatchApi, backlog: Backlog, collector: Collector, should_halt: ShouldHalt) -> bool:
        """Returns whether there was anything that could be sent."""
        mapper = self.run.mapper
        jobs = takewhile(lambda job: not should_halt(), Requester(mapper).build_jobs(mapper.study, [*backlog.waiting]))
        try:
            submit_jobs(api, self.run, backlog.offer(jobs), backlog.room)
        except QueueFull as full:  # some vendors say so at once, and others by failing the batch
            out = read_sizes(select_batched(mapper))
            sizes = {key: size for key, size in backlog.offered.items() if key not in out}
            if not collector.settle_overflow(sizes, full.fault):
                collector.note_shortfall("was declined", len(sizes), full.fault.message)
        return bool(backlog.offered)

    def finish(self, halted_by: Refusal | None) -> str:
        state = super().finish(halted_by)
        return Run.State.BATCHED if state == Run.State.DONE and select_batched(self.run.mapper).exists() else state

    def collect_only(self) -> str:
        """For a run that has ended: stores what is ready, and says how much. The caller holds the mapper's lock."""
        run, before = self.run, self.run.count_calls()
        self._adopt_batches()
        with self._open_api() as api:
            budget = Budget(run, BATCH_RATE)
            Collector(api, run.mapper, budget, self.store, Backlog((), budget), self.last_failures).collect_ended()
        stored, out = count_of(run.count_calls() - before, "result"), select_batched(run.mapper).count()
        return f"{run.mapper.title}, with other settings: {stored} collected, {out:,} still out in a batch."

    def _open_api(self) -> "closing[BatchApi]":
        return closing(BatchApi(self.connect()))

    def _adopt_batches(self) -> None:
        """Settles interrupted submissions, and takes earlier batches' prices if this run has none."""
        run, batches = self.run, Batch.objects.filter(run__mapper=self.run.mapper)
        for batch in batches.filter(vendor_id=""):
            with self._open_api() as api:
                try:
                    recover_batch(api, batch)
                except BatchMissing as missing:
                    raise Refusal(missing.message, LAST_RESORT) from None
        if run.price_in is None and (priced := batches.exclude(run__price_in=None).last()):
            run.price_in, run.price_out = priced.run.price_in, priced.run.price_out
            run.save(update_fields=["price_in", "price_out"])

    def _try_settings(self, store: Store[MapperResult], should_halt: ShouldHalt) -> None:
        """One ordinary call shows a wrong setting now rather than tomorrow. Azure's batch deployments take none."""
        mapper = self.run.mapper
        if not self.pending or mapper.has_labelled or mapper.address.is_azure or select_batched(mapper).exists():
            return
        self.call_model(self.pending[:REJECTIONS_IN_A_ROW], store, should_halt, trial=True)
        tried = self.run.calls.list_keys()
        self.pending = [key for key in self.pending if key not in tried]
        if self.pending and not mapper.has_labelled and not should_halt():
            raise self.explain_failures()


def collect_superseded(study: Study, name: str, draft: Mapper) -> Iterator[str]:
    """Results are paid for even if the codebook has since changed, so they go to the version that asked."""
    for mapper in _list_with_batches(study, split_version(name)[0]):
        with try_lock(mapper.lock_name) as held:
            if held and not is_same(mapper, draft) and (run := mapper.runs.filter(batches__isnull=False).last()):
                try:
                    yield BatchTask(run).collect_only()
                except Refusal as refusal:
                    yield f"A batch of {mapper.title} could not be collected. {refusal}"


def forget_batches(study: Study, name: str) -> None:
    base, version = split_version(name)
    for mapper in _list_with_batches(study, base):
        if version in (None, mapper.rater.version):
            with try_lock(mapper.lock_name) as held:
                if not held:
                    raise Refusal(f"{mapper.title} is running. Stop that run before forgetting its batches.")
                Batch.objects.filter(run__mapper=mapper).delete()
                log_event(study, None, "forgot a mapper's batches", mapper.title)


def _list_with_batches(study: Study, name: str) -> list[Mapper]:
    return list(Mapper.objects.filter(rater__study=study, rater__name=name, runs__batches__isnull=False).distinct())
