"""The vendor's routes for files and batches."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any, Final, TypeVar

from annotation.errors import Refusal
from annotation.messages import Message, Option
from mapping.client import retries
from mapping.client.faults import Fault, FaultKind, holds_error, read_fault
from mapping.client.pool import Connection
from mapping.client.replies import explain_stop
from mapping.client.requests import BASE_URL

T = TypeVar("T")
Remote = dict[str, Any]
ROUTE: Final = "/v1/chat/completions"
TAG_KEY, ROOM_KEY = "adjudica_batch", "adjudica_most_bytes"
_NO_BATCH_API = Message("Check ", BASE_URL, Option(", or leave out --batch.", ", or map without batches."))
_IN_DOUBT = (FaultKind.TRANSIENT, FaultKind.UNEXPLAINED)


class BatchDeclined(Refusal):
    """The vendor certainly did not do what was asked. After any other refusal, it may have."""


class BatchMissing(BatchDeclined):
    """The vendor has no such file, batch or route for this key."""


class QueueFull(BatchDeclined):
    """The batch is more than the vendor will queue for this account."""

    def __init__(self, message: Message, fault: Fault) -> None:
        super().__init__(message)
        self.fault = fault


def is_queue_full(fault: Fault) -> bool:
    return fault.code in ("token_limit_exceeded", "request_limit_exceeded") or "enqueued" in fault.message.lower()


class _ErrorInBody(Exception):
    """An error that came with a status of success."""


class BatchApi:
    """The SDK is slow to load, so it is imported only here."""

    def __init__(self, connection: Connection) -> None:
        from mapping.client import sdk

        self._address, self.key = connection.address, connection.key
        self._errors, self._read_error = sdk.ERRORS, sdk.read_error
        client = sdk.open_blocking(connection.address, connection.key, connection.timeout)
        self._files, self._batches = client.files.with_raw_response, client.batches.with_raw_response
        self._downloads, self.close = client.files.with_streaming_response, client.close

    def upload(self, name: str, file: IO[bytes]) -> str:
        """Tried once, as a second try could leave a copy behind."""
        file.seek(0)
        return str(self._fetch(lambda: self._files.create(file=(name, file), purpose="batch"), once=True)["id"])

    def create_batch(self, file_id: str, tag: str, room: int | None) -> str:
        """Tried once, as a second try could be paid for too."""

        def create() -> object:
            tags = {TAG_KEY: tag} | ({ROOM_KEY: str(room)} if room else {})
            return self._batches.create(input_file_id=file_id, endpoint=ROUTE, completion_window="24h", metadata=tags)

        return str(self._fetch(create, once=True)["id"])

    def find_batch(self, tag: str, file_id: str) -> str:
        """By either, as a vendor may not return metadata. Each file is uploaded for one batch."""
        for batch in self._list(partial(self._batches.list, limit=100)):
            if batch.get("input_file_id") == file_id or (batch.get("metadata") or {}).get(TAG_KEY) == tag:
                return str(batch["id"])
        return ""

    def read_batch(self, batch_id: str) -> Remote:
        return self._fetch(lambda: self._batches.retrieve(batch_id), "status")

    def check_file(self, file_id: str) -> None:
        self._fetch(lambda: self._files.retrieve(file_id))

    def find_files(self, name: str) -> list[str]:
        files = self._list(partial(self._files.list, purpose="batch"))
        return [file["id"] for file in files if file.get("filename") == name]

    def download(self, file_id: str, file: IO[bytes]) -> None:
        def copy() -> None:
            file.seek(0)
            file.truncate()
            with self._downloads.content(file_id) as reply:
                file.writelines(reply.iter_bytes())

        self._attempt(copy)
        file.seek(0)

    def delete_file(self, file_id: str) -> None:
        with suppress(BatchMissing):
            self._attempt(lambda: self._files.delete(file_id))

    def _list(self, read_page: Callable[..., object]) -> Iterator[Remote]:
        cursor: dict[str, str] = {}
        while True:
            page = self._fetch(partial(read_page, **cursor), "data")
            yield from page["data"]
            if not page["data"] or page.get("has_more") is False or page["data"][-1]["id"] == cursor.get("after"):
                return
            cursor = {"after": page["data"][-1]["id"]}

    def _fetch(self, send: Callable[[], Any], needed: str = "id", *, once: bool = False) -> Remote:
        def read() -> Any:
            reply = send()
            with suppress(ValueError, RecursionError):
                found = json.loads(reply.content)
                if isinstance(found, dict) and found.get(needed) is not None:
                    return found
                if holds_error(found):
                    raise _ErrorInBody(read_fault(reply.status_code, reply.headers, reply.text))
            return None

        if found := self._attempt(read, once=once):
            return dict(found)
        fault = Fault(FaultKind.FATAL, "It does not answer like a Batch API", _NO_BATCH_API)
        raise Refusal(explain_stop(self._address, self.key, fault))

    def _attempt(self, send: Callable[[], T], *, once: bool = False) -> T:
        attempts = 0
        while True:
            try:
                return send()
            except self._errors as error:
                fault = self._read_error(error).fault
            except _ErrorInBody as error:
                (fault,) = error.args
            assert fault
            attempts += 1
            wait, in_doubt = retries.choose_wait(fault, attempts), fault.kind in _IN_DOUBT
            spent = attempts >= retries.ATTEMPTS or wait > retries.LONGEST_WAIT
            if spent or not fault.kind.is_retryable or (once and in_doubt):
                raise self._explain(fault)
            time.sleep(wait)

    def _explain(self, fault: Fault) -> Refusal:
        if fault.status == 404:
            remedy = "Check that it has a Batch API, and that the key is the one that sent any earlier batch."
            return BatchMissing(explain_stop(self._address, self.key, replace(fault, remedy=remedy)))
        message = explain_stop(self._address, self.key, fault)
        if fault.kind in _IN_DOUBT:
            return Refusal(message)
        return QueueFull(message, fault) if is_queue_full(fault) else BatchDeclined(message)
