"""Storing the results of batches that have ended, and deleting the vendor's files."""

import json
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace

from django.db import transaction

from annotation.blinding import blind, find_fields
from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_file
from annotation.studies import changing
from annotation.text import count_of
from mapping.batches.api import BatchApi, BatchDeclined, BatchMissing, Remote, is_queue_full
from mapping.batches.backlog import Backlog, read_room
from mapping.client.faults import Fault, FaultKind, read_fault
from mapping.client.held_faults import REJECTIONS_IN_A_ROW, has_failed_alike
from mapping.client.pool import Job
from mapping.client.replies import Completion, read_completion, refuse_repeated_keys, scrub, shorten
from mapping.mappers.llm import Requester
from mapping.mappers.results import MapperResult, read_sizes
from mapping.models import Batch, BatchRequest, Mapper, make_key
from mapping.runs.budget import Budget
from mapping.runs.loop import ShouldHalt, Store

ENDINGS = {"completed": "ended", "failed": "failed", "expired": "expired", "cancelled": "was cancelled"}
LAST_RESORT = Message(
    " If it is lost for good, ",
    Option("--forget-batches", "forgetting it with the map command"),
    " makes its responses pending again.",
)
GROUP = 200


class Collector:
    """`shortfalls` says, for each batch that left responses pending, how many and why."""

    def __init__(
        self,
        api: BatchApi,
        mapper: Mapper,
        budget: Budget,
        store: Store[MapperResult],
        backlog: Backlog,
        last_failures: Mapping[int, str],
    ) -> None:
        self._api, self._mapper, self._budget, self._store = api, mapper, budget, store
        self._backlog, self._last_failures = backlog, last_failures
        self._requester, self._reason = Requester(mapper), ""
        self.shortfalls: list[str] = []
        self._rejections = 0  # batches failed for a line, since one last ran

    def collect_ended(self, should_halt: ShouldHalt = lambda: False) -> bool:
        """Looks once at each of the mapper's batches. Returns whether any is still out."""
        batches = Batch.objects.filter(run__mapper=self._mapper).exclude(vendor_id="").order_by("pk")
        for batch in batches.all():
            try:
                remote = self._api.read_batch(batch.vendor_id)
                self._backlog.note_batch(remote)
                if remote["status"] in ENDINGS and not should_halt():
                    self._collect(batch, remote)
            except BatchMissing as missing:
                raise Refusal(missing.message, LAST_RESORT) from None
        return batches.exists()

    def _collect(self, batch: Batch, remote: Remote) -> None:
        files = [file_id for name in ("output_file_id", "error_file_id") if (file_id := remote.get(name))]
        if not batch.collected:
            errors = [error for error in (remote.get("errors") or {}).get("data") or [] if isinstance(error, dict)]
            self._reason = str(errors[0].get("message") or "") if errors else ""
            if remote["status"] == "failed" and errors and not files:
                self._take_back(batch, errors)
            counts = [self._read_file(batch, file_id, remote) for file_id in files]
            expected = (remote.get("request_counts") or {}).get("completed") or 0
            if any(broken for _, broken in counts) or sum(read for read, _ in counts) < expected:
                raise Refusal(
                    f"Some results of the batch {batch.vendor_id} are missing or cannot be read, so its files were "
                    "kept. Run the same command again.",
                    LAST_RESORT,
                )
            self._release_rest(batch, ENDINGS[remote["status"]])
            if remote.get("output_file_id"):
                self._rejections = 0
                self._backlog.note_run()
        for file_id in (batch.input_file_id, *files):
            self._api.delete_file(file_id)
        batch.delete()

    def _take_back(self, batch: Batch, errors: list[Remote]) -> None:
        """Nothing ran. Where the cause is the batch's size or a few of its lines, the rest can be sent again."""
        faults = [read_fault(0, {}, json.dumps(error)) for error in errors]
        requests = batch.requests.all()
        if full := next(filter(is_queue_full, faults), None):
            sizes = read_sizes(requests)
            if not self.settle_overflow(sizes, full):
                return
        elif blamed := self._blame_lines(batch, errors, faults):
            with changing(self._mapper.study):
                self._store_group(batch, blamed)
            self._backlog.put_back(read_sizes(requests))
        else:
            return
        requests.delete()

    def settle_overflow(self, sizes: dict[int, int], fault: Fault) -> bool:
        """False leaves a lone response pending. It fails only if it is surely more than an empty queue would take."""
        if len(sizes) == 1 and (room := read_room(fault)) and sum(sizes.values()) > room:
            failure = Completion().failed_by(fault, billed=False)
            jobs = self._requester.build_jobs(self._mapper.study, sizes)
            self._store([self._requester.read(job, failure, self._api.key) for job in jobs])
            self._budget.release(*sizes)
            return True
        self._backlog.note_overflow(sizes, fault)
        return len(sizes) > 1

    def _blame_lines(self, batch: Batch, errors: list[Remote], faults: list[Fault]) -> dict[str, Completion]:
        """By `custom_id`, read from the vendor's file, as undoing an import may have removed some of our rows."""
        self._rejections += 1
        few = max(len(errors), self._rejections) < REJECTIONS_IN_A_ROW and self._mapper.has_labelled
        named = {
            error["line"]: Completion(json.dumps(error)).failed_by(fault, billed=False)
            for error, fault in zip(errors, faults, strict=True)
            if isinstance(error.get("line"), int)
            and (fault.kind is FaultKind.TEXT or (few and fault.kind not in (FaultKind.FATAL, FaultKind.SETTINGS)))
        }
        if not named:
            return {}
        with scratch_file() as file, suppress(BatchDeclined, BrokenLine):
            self._api.download(batch.input_file_id, file)
            return {read_line(line)[0]: named[number] for number, line in enumerate(file, 1) if number in named}
        return {}

    def _read_file(self, batch: Batch, file_id: str, remote: Remote) -> tuple[int, int]:
        """Returns the numbers of lines read and broken."""
        read = broken = 0
        with scratch_file() as file:
            self._api.download(file_id, file)
            # A binary file splits on LF alone. The SDK's own reader also splits on U+2028.
            for lines in in_batches(filter(bytes.strip, file), GROUP):
                completions = {}
                for line in lines:
                    try:
                        custom_id, completion = read_line(line)
                    except BrokenLine:
                        broken += 1
                        continue
                    read += 1
                    completions[scrub(custom_id)] = completion
                with changing(self._mapper.study):
                    self._store_group(batch, completions, self._list_failing_kinds(remote))
        return read, broken

    def _list_failing_kinds(self, remote: Remote) -> set[FaultKind]:
        """The faults that are the response's own. As among ordinary calls, the others in the batch decide."""
        counts, kinds = remote.get("request_counts") or {}, {FaultKind.TEXT}
        if (counts.get("completed") or remote.get("output_file_id")) and self._mapper.has_labelled:
            kinds |= {FaultKind.REJECTED, FaultKind.SETTINGS}
        is_small = 0 < (counts.get("total") or 0) < REJECTIONS_IN_A_ROW
        if is_small and remote["status"] == "completed" and self._mapper.has_labelled:
            kinds |= set(FaultKind) - {FaultKind.FATAL}  # or what a rerun is left with would stay pending for good
        return kinds

    def _store_group(
        self, batch: Batch, completions: dict[str, Completion], failing: Container[FaultKind] = tuple(FaultKind)
    ) -> None:
        """A line whose request is gone was stored before, or its import was undone."""
        requests = [r for r in BatchRequest.objects.filter(custom_id__in=completions) if r.batch_id == batch.pk]
        ids = [request.response_id for request in requests]
        # The fields that were asked for are those of the mapper's codebook, which may not be the study's by now.
        views, fields = blind(self._mapper.study, ids), find_fields(self._mapper.codebook_version.codebook, ids)
        results, stored = [], []
        for request in requests:
            pk, completion, key = request.response_id, completions[request.custom_id], self._api.key
            call_key = make_key(pk, request.order)
            self._budget.hold(call_key, request.size)
            fault, last_failure = completion.fault, self._last_failures.get(call_key, "")
            if not fault or fault.kind in failing or has_failed_alike(completion, last_failure, key):
                view = replace(views[pk], fields=fields.get(pk)).swap(call_key < 0)
                results.append(self._requester.read(Job((call_key, view), json.loads(request.body)), completion, key))
                stored.append(request.pk)
                self._budget.charge(call_key, completion)
            else:
                self._reason = self._reason or completion.failure
                if completion.billed:
                    self._budget.write_off(call_key, completion)
        BatchRequest.objects.filter(pk__in=stored).delete()
        if results:
            self._store(results)

    @transaction.atomic
    def _release_rest(self, batch: Batch, ending: str) -> None:
        for key in read_sizes(batch.requests.all()):
            self._budget.release(key)
        left, _ = batch.requests.all().delete()
        Batch.objects.filter(pk=batch.pk).update(collected=True)
        self.note_shortfall(ending, left, self._reason)

    def note_shortfall(self, ending: str, left: int, reason: str) -> None:
        if left:
            self._backlog.note_shortfall()
            words = shorten(scrub(reason, self._api.key)).rstrip(".") or "It gave no reason"
            noun = "call" if self._mapper.study.codebook.on_pairs else "response"
            self.shortfalls.append(f"A batch {ending}, leaving {count_of(left, noun)} pending. {words}.")


class BrokenLine(Exception):
    """A line that cannot be tied to a request."""


def read_line(line: bytes) -> tuple[str, Completion]:
    """The `custom_id`, and what came of its request."""
    try:
        found = json.loads(line.decode("utf-8-sig", "replace"), object_pairs_hook=refuse_repeated_keys, strict=False)
        custom_id, response = str(found["custom_id"]), found.get("response") or {}
        status = int(response.get("status_code") or 0)
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        raise BrokenLine from None
    body = response.get("body") or {}
    if found.get("error") and isinstance(body, dict) and not body.get("error"):
        body |= {"error": found["error"]}
    raw = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    return custom_id, read_completion(raw, status)
