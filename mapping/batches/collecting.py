"""Storing the results of batches that have ended, and deleting the vendor's files."""

import json
from dataclasses import replace

from django.db import transaction

from annotation.blinding import blind, find_fields
from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_file
from annotation.studies import changing
from annotation.text import count_of
from mapping.batches.api import BatchApi, BatchMissing, Remote
from mapping.client.pool import Job
from mapping.client.replies import (
    Completion,
    FaultKind,
    read_completion,
    read_fault,
    refuse_repeated_keys,
    scrub,
    shorten,
)
from mapping.mappers.llm import Requester
from mapping.mappers.results import MapperResult
from mapping.models import Batch, BatchRequest, Mapper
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

    def __init__(self, api: BatchApi, mapper: Mapper, budget: Budget, store: Store[MapperResult]) -> None:
        self._api, self._mapper, self._budget, self._store = api, mapper, budget, store
        self._requester, self._reason = Requester(mapper), ""
        self.shortfalls: list[str] = []

    def collect_ended(self, should_halt: ShouldHalt = lambda: False) -> bool:
        """Looks once at each of the mapper's batches. Returns whether any is still out."""
        batches = Batch.objects.filter(run__mapper=self._mapper).exclude(vendor_id="").order_by("pk")
        for batch in batches.all():
            try:
                remote = self._api.read_batch(batch.vendor_id)
                if remote["status"] in ENDINGS and not should_halt():
                    self._collect(batch, remote)
            except BatchMissing as missing:
                raise Refusal(missing.message, LAST_RESORT) from None
        return batches.exists()

    def _collect(self, batch: Batch, remote: Remote) -> None:
        files = [file_id for name in ("output_file_id", "error_file_id") if (file_id := remote.get(name))]
        if not batch.collected:
            errors = (remote.get("errors") or {}).get("data") or [{}]
            self._reason = str(errors[0].get("message") or "")
            counts = [self._read_file(batch, file_id) for file_id in files]
            expected = (remote.get("request_counts") or {}).get("completed") or 0
            if any(broken for _, broken in counts) or sum(read for read, _ in counts) < expected:
                raise Refusal(
                    f"Some results of the batch {batch.vendor_id} are missing or cannot be read, so its files were "
                    "kept. Run the same command again.",
                    LAST_RESORT,
                )
            self._release_rest(batch, ENDINGS[remote["status"]])
        for file_id in (batch.input_file_id, *files):
            self._api.delete_file(file_id)
        batch.delete()

    def _read_file(self, batch: Batch, file_id: str) -> tuple[int, int]:
        """Returns the numbers of lines read and broken."""
        proven, read, broken = self._mapper.has_labelled, 0, 0
        with scratch_file() as file:
            self._api.download(file_id, file)
            # A binary file splits on LF alone. The SDK's own reader also splits on U+2028.
            for lines in in_batches(filter(bytes.strip, file), GROUP):
                completions = {}
                for line in lines:
                    try:
                        custom_id, outcome = read_line(line, proven=proven)
                    except BrokenLine:
                        broken += 1
                        continue
                    read += 1
                    if isinstance(outcome, Completion):
                        completions[scrub(custom_id)] = outcome
                    else:
                        self._reason = self._reason or outcome
                with changing(self._mapper.study):
                    self._store_group(batch, completions)
        return read, broken

    def _store_group(self, batch: Batch, completions: dict[str, Completion]) -> None:
        """A line whose request is gone was stored before, or its import was undone."""
        requests = [r for r in BatchRequest.objects.filter(custom_id__in=completions) if r.batch_id == batch.pk]
        ids = [request.response_id for request in requests]
        # The fields that were asked for are those of the mapper's codebook, which may not be the study's by now.
        views, fields = blind(self._mapper.study, ids), find_fields(self._mapper.codebook_version.codebook, ids)
        results = []
        for request in requests:
            pk = request.response_id
            job = Job((pk, replace(views[pk], fields=fields.get(pk))), json.loads(request.body))
            results.append(self._requester.read(job, completions[request.custom_id], self._api.key))
            self._budget.hold(pk, request.size)
            self._budget.charge(results[-1].call)
        BatchRequest.objects.filter(pk__in=[request.pk for request in requests]).delete()
        if results:
            self._store(results)

    @transaction.atomic
    def _release_rest(self, batch: Batch, ending: str) -> None:
        left, _ = batch.requests.all().delete()
        Batch.objects.filter(pk=batch.pk).update(collected=True)
        if left:
            words = shorten(scrub(self._reason, self._api.key)).rstrip(".") or "It gave no reason"
            self.shortfalls.append(f"A batch {ending}, leaving {count_of(left, 'response')} pending. {words}.")


class BrokenLine(Exception):
    """A line that cannot be tied to a request."""


def read_line(line: bytes, *, proven: bool) -> tuple[str, Completion | str]:
    """The `custom_id`, with its result or the reason why it stays pending."""
    try:
        found = json.loads(line.decode("utf-8-sig", "replace"), object_pairs_hook=refuse_repeated_keys, strict=False)
        custom_id, response = str(found["custom_id"]), found.get("response") or {}
        status = int(response.get("status_code") or 0)
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        raise BrokenLine from None
    raw = json.dumps(response.get("body") or {"error": found.get("error")}, ensure_ascii=False)
    if status == 200:
        return custom_id, read_completion(raw)
    ran = status > 0
    fault = read_fault(status or 400, {}, raw)
    words = fault.message if ran else fault.message.removeprefix("HTTP 400: ")
    if fault.kind is FaultKind.TEXT or (fault.kind is FaultKind.REJECTED and ran and proven):
        return custom_id, Completion(raw, failure=words)
    return custom_id, words
