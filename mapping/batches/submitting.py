"""Writing batch files, handing them to the vendor, and finding out what became of an interrupted attempt."""

import secrets
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import IO

from annotation.errors import Refusal
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_file
from mapping.batches.api import ROUTE, BatchApi, BatchDeclined
from mapping.client.requests import write_body
from mapping.mappers.llm import MappingJob
from mapping.models import Batch, BatchRequest, Run
from mapping.runs.budget import measure_body

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


def submit_jobs(api: BatchApi, run: Run, jobs: Iterable[MappingJob], room: int | None) -> None:
    for _, numbered in groupby(_split_into_files(jobs, run.mapper.orders), key=itemgetter(0)):
        batch = Batch.objects.create(run=run, tag=secrets.token_hex(16))
        with scratch_file() as file:
            for group in in_batches((request for _, request in numbered), 200):
                for request in group:
                    request.batch = batch
                    file.write(_write_line(request))
                BatchRequest.objects.bulk_create(group)
            _upload(api, batch, file)
        _create(api, batch, room)


def recover_batch(api: BatchApi, batch: Batch) -> None:
    """For a batch whose creation was never confirmed: finds it at the vendor, or makes its responses pending."""
    if batch.input_file_id:
        if vendor_id := api.find_batch(batch.tag, batch.input_file_id):
            _confirm(batch, vendor_id)
            return
        api.check_file(batch.input_file_id)  # another account's key would not see the batch either
    _withdraw(api, batch)


def _split_into_files(jobs: Iterable[MappingJob], orders: tuple[str, ...]) -> Iterator[tuple[int, BatchRequest]]:
    """Each request, with the number of the file that has room for it."""
    number = count = filled = 0
    for job in jobs:
        request = BatchRequest(
            response_id=abs(key := job.subject[0]),
            order=orders[key < 0],
            custom_id=secrets.token_hex(16),
            body=write_body(job.body),
            size=measure_body(job.body),
        )
        length = len(_write_line(request))
        if count == MOST_REQUESTS or filled + length > MOST_BYTES:
            number, count, filled = number + 1, 0, 0
        count, filled = count + 1, filled + length
        yield number, request


def _write_line(request: BatchRequest) -> bytes:
    return f'{{"custom_id":"{request.custom_id}","method":"POST","url":"{ROUTE}","body":{request.body}}}\n'.encode()


def _upload(api: BatchApi, batch: Batch, file: IO[bytes]) -> None:
    try:
        batch.input_file_id = api.upload(batch.file_name, file)
    except BatchDeclined:
        batch.delete()
        raise
    batch.save(update_fields=["input_file_id"])


def _create(api: BatchApi, batch: Batch, room: int | None) -> None:
    try:
        vendor_id = api.create_batch(batch.input_file_id, batch.tag, room)
    except BatchDeclined:
        _withdraw(api, batch)
        raise
    except Refusal:
        if not (vendor_id := api.find_batch(batch.tag, batch.input_file_id)):
            raise  # it may yet appear, so the record stays and the next run looks again
    _confirm(batch, vendor_id)


def _confirm(batch: Batch, vendor_id: str) -> None:
    batch.vendor_id = vendor_id
    batch.save(update_fields=["vendor_id"])


def _withdraw(api: BatchApi, batch: Batch) -> None:
    """Files are found by name, since a crash can lose an upload's id."""
    Batch.objects.filter(pk=batch.pk).update(input_file_id="")
    for file_id in api.find_files(batch.file_name):
        api.delete_file(file_id)
    batch.delete()
