"""Reading what a server sent, a 200 reply that can hold almost anything or an error, and making it safe to show."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from annotation.messages import Message, Option
from annotation.text import storable
from mapping.client.requests import BASE_URL, Address

CONCURRENCY = Option("--concurrency", "the number of calls at once")
CHECK_ADDRESS = Message("Check ", BASE_URL, ".")
_MODEL = Option("--model", "the model's name")
_CHECK_KEY = Message(
    Option("Check the key, and name its variable with --api-key-env.", "Ask the server's operator to check the key.")
)
_CHECK_SETTINGS = Message(
    "Check ", _MODEL, Option(", --param and --schema.", ", the parameters and how the endpoint takes a schema.")
)
_QUOTA = re.compile(r"insufficient_quota|credit_balance_exhausted|billing_not_active|\w+_(spend|usage)_limit_exceeded")
_ABOUT_THE_TEXT = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|context[_ ](length|size|window)|string_above_max_length"
    r"|(prompt|input) is too long|input token count|maximum model length",
    re.IGNORECASE,
)
# OpenAI echoes a wrong key with only its middle starred out.
_STARRED_KEY = re.compile(r"\bsk-[\w-]{0,40}\*{3,}[\w-]*")
_HIDDEN = "[key]"
_LONGEST_SHOWN = 400
_UNFINISHED = {
    "length": (
        "The reply was cut off at the token limit. Raise max_completion_tokens or max_tokens in a new version, "
        "or the server's context size."
    ),
    "content_filter": "The endpoint's content filter withheld the reply.",
}


@dataclass(frozen=True)
class Completion:
    """What came of one call. Its text is as the server sent it: scrub whatever is stored or shown."""

    raw: str = ""
    content: str = ""
    failure: str = ""
    finish_reason: str = ""
    model: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    foreign: bool = False
    """It is no chat completion at all, so something other than a model may have answered."""


class RepeatedKey(ValueError):
    """A JSON object with two values for one key."""


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise RepeatedKey
    return found


def read_completion(raw: str) -> Completion:
    try:
        body = _as_dict(json.loads(raw, object_pairs_hook=refuse_repeated_keys, strict=False))
    except (ValueError, RecursionError):
        what = "a web page; check the base URL" if raw.lstrip().startswith("<") else "broken JSON"
        return Completion(raw, failure=f"The endpoint answered with {what}.", foreign=True)
    choices, usage = body.get("choices"), _as_dict(body.get("usage"))
    choice = _as_dict(choices[0]) if isinstance(choices, list) and len(choices) == 1 else {}
    message, finish_reason = _as_dict(choice.get("message")), _as_text(choice.get("finish_reason"))
    content = _join_parts(message.get("content"))
    return Completion(
        raw=raw,
        content=content,
        failure=_find_failure(message, content, finish_reason),
        finish_reason=finish_reason,
        model=_as_text(body.get("model")),
        prompt_tokens=_as_count(usage.get("prompt_tokens")),
        completion_tokens=_as_count(usage.get("completion_tokens")),
        foreign="choices" not in body,
    )


def _find_failure(message: dict[str, Any], content: str, finish_reason: str) -> str:
    if finish_reason in _UNFINISHED:
        return _UNFINISHED[finish_reason]
    if message.get("refusal"):
        return f"The model refused: {message['refusal']}"
    if not message:
        return "The reply does not hold exactly one message."
    return "" if content.strip() else "The reply is empty."


def _join_parts(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_as_text(part.get("text")) for part in map(_as_dict, content) if part.get("type") == "text")
    return _as_text(content)


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


class FaultKind(Enum):
    """What an endpoint's error means for a run."""

    TRANSIENT = auto()  # try again
    UNREACHABLE = auto()  # try again, but never blame the text
    RATE_LIMIT = auto()  # pause every call
    TEXT = auto()  # fail this call only
    REJECTED = auto()  # the text's fault if other calls have worked, and otherwise the settings'
    FATAL = auto()  # stop the run


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    remedy: str = ""
    raw: str = ""
    wait: float | None = None
    status: int = 0


def blame_address(reply: Completion) -> Fault:
    return Fault(FaultKind.FATAL, reply.failure, "It does not answer like a Chat Completions API. " + CHECK_ADDRESS)


def explain_stop(address: Address, key: str, fault: Fault) -> Message:
    words = shorten(scrub(fault.message, key)).rstrip(".")
    return Message(f"The run stopped at {address.host}. {words}. ", fault.remedy)


def read_fault(status: int, headers: Mapping[str, str], raw: str) -> Fault:
    error = _find_error(raw)
    kind, remedy = _judge(status, error)
    return Fault(kind, f"HTTP {status}: {error['message']}".rstrip(": "), remedy, raw, read_wait(headers), status)


def _judge(status: int, error: dict[str, Any]) -> tuple[FaultKind, str]:
    codes = [str(error.get(name)) for name in ("type", "code")]
    if status == 402 or any(map(_QUOTA.fullmatch, codes)):
        return FaultKind.FATAL, "Add credit or raise the account's limit."
    if status == 429:
        return FaultKind.RATE_LIMIT, Message("Wait, or lower ", CONCURRENCY, ".")
    if status in (408, 409) or status >= 500:
        return FaultKind.TRANSIENT, "Check that the server is working."
    if status < 400:
        return FaultKind.FATAL, "Redirects are not followed, as they could take the text elsewhere. " + CHECK_ADDRESS
    if status in (401, 403):
        return FaultKind.FATAL, _CHECK_KEY
    if status not in (400, 413, 422):
        return FaultKind.FATAL, Message("Check ", _MODEL, " and ", BASE_URL, ".")
    if status == 413 or _ABOUT_THE_TEXT.search(" ".join([*codes, str(error["message"])])):
        return FaultKind.TEXT, ""
    about_a_parameter = error.get("param") and not str(error["param"]).startswith("messages")
    return FaultKind.FATAL if about_a_parameter else FaultKind.REJECTED, _CHECK_SETTINGS


def _find_error(raw: str) -> dict[str, Any]:
    """Servers send an object, a bare string, or either inside `error`; Gemini wraps it in an array."""
    try:
        found = json.loads(raw)
    except (ValueError, RecursionError):
        return {"message": raw}
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return {"message": raw} | found if isinstance(found, dict) else {"message": found}


def read_wait(headers: Mapping[str, str]) -> float | None:
    """Seconds that the server asks for. `retry-after-ms` wins over `Retry-After`, which may be a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(wait := float(headers.get(name, "")) * unit):
                return max(wait, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None


def scrub(text: str, key: str = "") -> str:
    """Hides the key, and replaces the characters that a database cannot hold."""
    if key:
        text = _STARRED_KEY.sub(_HIDDEN, _spellings(key).sub(_HIDDEN, text))
    return storable(text)


def shorten(text: str) -> str:
    """Scrub first: half a key would no longer be recognised."""
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_SHOWN else line[:_LONGEST_SHOWN] + "…"


@lru_cache(maxsize=8)
def _spellings(key: str) -> re.Pattern[str]:
    """The key as it is, or escaped for JSON, a URL or HTML."""
    pattern = "".join(
        rf"(?:\\{{0,3}}{re.escape(c)}|(?i:\\{{1,2}}u{ord(c):04x}|%{ord(c):02x}|&#x{ord(c):x};)|&#{ord(c)};)"
        for c in key
    )
    # Local servers take placeholders such as `x`, which must not be cut out of ordinary words.
    return re.compile(pattern if len(key) >= 8 else rf"(?<!\w){pattern}(?!\w)")
