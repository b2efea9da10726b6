"""Sorting an endpoint's error, whatever its status or wrapping, by what it means for a run."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from annotation.messages import Message, Option
from mapping.client.requests import BASE_URL

CONCURRENCY = Option("--concurrency", "the number of calls at once")
CHECK_ADDRESS = Message("Check ", BASE_URL, ".")
CHECK_SERVER = "Check that the server is working."
_MODEL = Option("--model", "the model's name")
_CHECK_NAMES = Message("Check ", _MODEL, " and ", BASE_URL, ".")
_CHECK_KEY = Message(
    Option("Check the key, and name its variable with --api-key-env.", "Ask the server's operator to check the key.")
)
_CHECK_SETTINGS = Message(
    "Check ", _MODEL, Option(", --param and --schema.", ", the parameters and how the endpoint takes a schema.")
)

# These read an error's codes and message in lower case, with spaces for underscores.
_NO_CREDIT = re.compile(
    r"insufficient (quota|credit|balance|funds)|credit balance|balance is (too low|insufficient)|(out of|no) credits"
    r"|billing (not active|hard limit)|(spend|spending|usage|key) limit (exceeded|reached)"
    r"|specified (workspace )?api usage|used all available credits|reached its (monthly )?spending limit"
)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|missing) api key|api key (is )?(not valid|invalid|expired)|authentication error"
    r"|unauthenticated|unsupported country"
)
_TOO_LONG = re.compile(
    r"context (length|size|window)|string above max length|(prompt|input) is too long|request too large"
    r"|input token count|maximum model length"
)
_FLAGGED = re.compile(
    r"content (filter|policy|management)|invalid prompt|(bio|cyber|misalignment) policy|prohibited content"
    r"|requires moderation|(input|prompt|content) was flagged"
)
_STATUS_BY_NAME = {
    429: re.compile(r"rate limit|resource exhausted|too many requests"),
    503: re.compile(r"server error|overloaded|unavailable|timeout|internal"),
    404: re.compile(r"not found"),
    400: re.compile(r"invalid (request|argument)|bad request"),
}


class FaultKind(Enum):
    """One that is "in doubt" fails its response if later calls work, and otherwise stops the run: see `HeldFaults`."""

    RATE_LIMIT = auto()  # pause every call and try again; then in doubt
    TRANSIENT = auto()  # try again; then in doubt
    UNEXPLAINED = auto()  # as TRANSIENT, but it may as well come from a wrong address
    UNREACHABLE = auto()  # try again; then stop the run
    TEXT = auto()  # this response fails
    REJECTED = auto()  # in doubt
    SETTINGS = auto()  # stop the run if no call has ever worked, and otherwise in doubt
    FATAL = auto()  # stop the run

    @property
    def is_retryable(self) -> bool:
        return self in (FaultKind.RATE_LIMIT, FaultKind.TRANSIENT, FaultKind.UNEXPLAINED, FaultKind.UNREACHABLE)


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    remedy: str = ""
    wait: float | None = None
    status: int = 0
    code: str = ""


def holds_error(found: Any) -> bool:
    """Whether a body, or a choice in it, reports an error, whatever the status that it came with."""
    found = found[0] if isinstance(found, list) and found else found
    if not isinstance(found, dict):
        return False
    if error := found.get("error"):
        return not isinstance(error, dict) or any(error.values())
    return "error" in (found.get("object"), found.get("type")) or bool(_find_status(found))


def read_fault(status: int, headers: Mapping[str, str], raw: str) -> Fault:
    """An error's own status counts for more than that of the reply, which may be a gateway's."""
    error = _find_error(raw)
    # A gateway may say only that its provider failed, and pass on the provider's error beside that.
    metadata = error.get("metadata")
    passed_on = metadata.get("raw") if isinstance(metadata, dict) else None
    words = " ".join(str(part) for part in (error["message"], passed_on) if part)
    codes = _fold(" ".join(str(error.get(name) or "") for name in ("type", "code", "status")))
    status = _find_status(error) or (status if status >= 300 else 0)
    implied = next((number for number, names in _STATUS_BY_NAME.items() if names.search(codes)), 0)
    acts_as = 429 if implied == 429 and status in (400, 403) else status or implied
    kind, remedy = _classify(acts_as, codes, _fold(words), error.get("param"))
    message = f"HTTP {status}: {words}".rstrip(": ") if status else words
    return Fault(kind, message, remedy, read_wait(headers), status, str(error.get("code") or ""))


def _classify(status: int, codes: str, words: str, parameter: object) -> tuple[FaultKind, str]:
    said, passing = f"{codes} {words}", status in (408, 409, 429) or status >= 500
    if 300 <= status < 400:
        return FaultKind.SETTINGS, "Redirects are not followed, as they could take the text elsewhere. " + CHECK_ADDRESS
    # Before the account's faults, since an error about a text may quote it. A filter that is down has flagged nothing.
    # An ordinary rate limit may name a quota of input tokens.
    too_long = "request too large" in said if status == 429 else status == 413 or _TOO_LONG.search(said)
    if status not in (401, 402) and (too_long or _FLAGGED.search(codes if passing else said)):
        return FaultKind.TEXT, ""
    if status == 402 or _NO_CREDIT.search(said):
        return FaultKind.FATAL, "Add credit or raise the account's limit."
    if status == 429:
        return FaultKind.RATE_LIMIT, Message("Wait, or lower ", CONCURRENCY, ".")
    if passing:
        return FaultKind.TRANSIENT, CHECK_SERVER
    if status == 401 or _BAD_KEY.search(said):
        return FaultKind.FATAL, _CHECK_KEY
    if status in (404, 405) or "model not found" in codes:
        return FaultKind.SETTINGS, _CHECK_NAMES
    if parameter and not str(parameter).removeprefix("body.").startswith(("messages", "prompt", "input")):
        return FaultKind.SETTINGS, _CHECK_SETTINGS
    remedy = {400: _CHECK_SETTINGS, 403: _CHECK_KEY, 422: _CHECK_SETTINGS}.get(status, _CHECK_NAMES)
    return FaultKind.REJECTED if status else FaultKind.UNEXPLAINED, remedy


def _find_error(raw: str) -> dict[str, Any]:
    """Servers send an object, a bare string, or either inside `error`; Gemini wraps it in an array."""
    try:
        found = json.loads(raw, strict=False)
    except (ValueError, RecursionError):
        return {"message": raw}
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found | {"message": found.get("message") or raw} if isinstance(found, dict) else {"message": found}


def _find_status(error: dict[str, Any]) -> int:
    given = (error.get(name) for name in ("code", "status", "status_code"))
    return next((int(code) for code in given if code and re.fullmatch(r"[45][0-9][0-9]", str(code))), 0)


def _fold(text: str) -> str:
    return text.lower().replace("_", " ")


def read_wait(headers: Mapping[str, str]) -> float | None:
    """Seconds that the server asks for. `retry-after-ms` wins over `Retry-After`, which may be a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(wait := float(headers.get(name, "")) * unit):
                return max(wait, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None
