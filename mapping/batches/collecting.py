"""Storing the results of batches that have ended, and deleting the vendor's files."""

import json
from collections.abc import Callable

from django.db import transaction

from annotation.blinding import blind
from annotation.errors import Refusal
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_file
from annotation.studies import changing
from annotation.text import count_of
from mapping.batches.lines import BrokenLine, read_line
from mapping.batches.vendor import Missing, Record, Vendor
from mapping.calling.completions import Completion
from mapping.calling.pool import Job
from mapping.calling.redaction import scrub, shorten
from mapping.costs import Meter
from mapping.llm import Requester
from mapping.models import Batch, BatchRequest, Mapper
from mapping.results import Result

ENDINGS = {"completed": "ended", "failed": "failed", "expired": "expired", "cancelled": "was cancelled"}
LAST_RESORT = "If it is lost for good, --forget-batches makes its responses pending again."
GROUP = 200


class Collector:
    """`shortfalls` says, for each batch that left responses pending, how many and why."""

    def __init__(self, vendor: Vendor, mapper: Mapper, meter: Meter, store: Callable[[list[Result]], None]) -> None:
        self._vendor, self._mapper, self._meter, self._store = vendor, mapper, meter, store
        self._requester, self._reason = Requester(mapper), ""
        self.shortfalls: list[str] = []

    def collect_ended(self, should_halt: Callable[[], bool] = lambda: False) -> bool:
        """Looks once at each of the mapper's batches. Returns whether any is still out."""
        batches = Batch.objects.filter(run__mapper=self._mapper).exclude(vendor_id="").order_by("pk")
        for batch in batches.all():
            try:
                remote = self._vendor.read_batch(batch.vendor_id)
                if remote["status"] in ENDINGS and not should_halt():
                    self._collect(batch, remote)
            except Missing as missing:
                raise Refusal(f"{missing} {LAST_RESORT}") from None
        return batches.exists()

    def _collect(self, batch: Batch, remote: Record) -> None:
        files = [file_id for name in ("output_file_id", "error_file_id") if (file_id := remote.get(name))]
        if not batch.collected:
            errors = (remote.get("errors") or {}).get("data") or [{}]
            self._reason = str(errors[0].get("message") or "")
            counts = [self._read_file(batch, file_id) for file_id in files]
            expected = (remote.get("request_counts") or {}).get("completed") or 0
            if any(broken for _, broken in counts) or sum(read for read, _ in counts) < expected:
                raise Refusal(
                    f"Some results of the batch {batch.vendor_id} are missing or cannot be read, so its files were "
                    f"kept. Run the same command again. {LAST_RESORT}"
                )
            self._release_rest(batch, ENDINGS[remote["status"]])
        for file_id in (batch.input_file_id, *files):
            self._vendor.delete_file(file_id)
        batch.delete()

    def _read_file(self, batch: Batch, file_id: str) -> tuple[int, int]:
        """Returns the numbers of lines read and broken."""
        proven, read, broken = self._mapper.calls.filter(succeeded=True).exists(), 0, 0
        with scratch_file() as file:
            self._vendor.download(file_id, file)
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
                with changing(self._mapper.rater.study):
                    self._store_group(batch, completions)
        return read, broken

    def _store_group(self, batch: Batch, completions: dict[str, Completion]) -> None:
        """A line whose request is gone was stored before, or its import was undone."""
        requests = [r for r in BatchRequest.objects.filter(custom_id__in=completions) if r.batch_id == batch.pk]
        views = blind(self._mapper.rater.study, [request.response_id for request in requests])
        results = []
        for request in requests:
            job = Job((request.response_id, views[request.response_id]), json.loads(request.body))
            results.append(self._requester.read(job, completions[request.custom_id], self._vendor.key))
            self._meter.hold(request.response_id, request.size)
            self._meter.charge(results[-1].call)
        BatchRequest.objects.filter(pk__in=[request.pk for request in requests]).delete()
        if results:
            self._store(results)

    @transaction.atomic
    def _release_rest(self, batch: Batch, ending: str) -> None:
        left, _ = batch.requests.all().delete()
        Batch.objects.filter(pk=batch.pk).update(collected=True)
        if left:
            words = shorten(scrub(self._reason, self._vendor.key)).rstrip(".") or "It gave no reason"
            self.shortfalls.append(f"A batch {ending}, leaving {count_of(left, 'response')} pending. {words}.")
