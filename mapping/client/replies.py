"""Reading what a server sent, which can hold almost anything under any status, and making it safe to show."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from annotation.messages import Message
from annotation.reasoning import REASONING_KEYS
from annotation.text import storable
from mapping.client.faults import CHECK_ADDRESS, CHECK_SERVER, Fault, FaultKind, holds_error, read_fault
from mapping.client.requests import Address

# OpenAI echoes a wrong key with only its middle starred out.
_STARRED_KEY = re.compile(r"\bsk-[\w-]{0,40}\*{3,}[\w-]*")
_HIDDEN = "[key]"
_LONGEST_SHOWN = 400

# Finish reasons. Any that is not listed as whole may have left the reply unfinished.
_WHOLE = {"stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed"}
_CUT_OFF = re.compile(r"length|max_(output_)?tokens|context_window", re.IGNORECASE)
_FILTERED = re.compile(r"filter|safety|prohibited|recitation|blocklist|refusal|sensitive|guardrail", re.IGNORECASE)
_BROKEN_OFF = re.compile(r"error|abort|timeout|insufficient_system_resource", re.IGNORECASE)
CUT_OFF = (
    "The reply was cut off at the token limit. Raise max_completion_tokens or max_tokens in a new version, "
    "or the server's context size."
)


@dataclass(frozen=True)
class Completion:
    """What came of one attempt. Its text is as the server sent it: scrub whatever is stored or shown."""

    raw: str = ""
    content: str = ""
    reasoning: str = ""
    """What the server kept apart from the content, which may still open with some."""
    failure: str = ""
    finish_reason: str = ""
    model: str = ""
    fingerprint: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    fault: Fault | None = None
    """None where a model replied, however badly."""
    billed: bool = True
    """False where the endpoint turned the request away, so that no model worked on it."""

    def failed_by(self, fault: Fault, *, billed: bool) -> "Completion":
        return replace(self, failure=fault.message, fault=fault, billed=billed)


class RepeatedKey(ValueError):
    """A JSON object with two values for one key."""


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise RepeatedKey
    return found


def read_completion(raw: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Completion:
    """The one reader of a reply, whether to an ordinary call or in a line of a batch."""
    try:
        found, broken = json.loads(raw, object_pairs_hook=refuse_repeated_keys, strict=False), False
    except (ValueError, RecursionError):
        found, broken = None, True
    body = _as_dict(found)
    choices = body.get("choices")
    choice = _as_dict(choices[0]) if isinstance(choices, list) and len(choices) == 1 else {}
    reply = _read_choice(raw, body, choice)
    billed = bool(choice or reply.prompt_tokens or reply.completion_tokens)
    if not 200 <= status < 300 or holds_error(found):
        return reply.failed_by(read_fault(status, headers or {}, raw), billed=billed)
    if holds_error(choice):
        fault = read_fault(status, headers or {}, json.dumps(choice.get("error") or choice))
        return reply.failed_by(fault, billed=True)
    if _BROKEN_OFF.search(reply.finish_reason):
        words = f"The endpoint broke off the reply, with the finish reason {reply.finish_reason!r}."
        return reply.failed_by(Fault(FaultKind.TRANSIENT, words, CHECK_SERVER), billed=True)
    if "choices" not in body:
        is_page = raw.lstrip().startswith("<")
        what = "a web page; check the base URL" if is_page else "broken JSON" if broken else "no chat completion"
        remedy = "It does not answer like a Chat Completions API. " + CHECK_ADDRESS
        fault = Fault(FaultKind.REJECTED, f"The endpoint answered with {what}.", remedy)
        return reply.failed_by(fault, billed=not is_page)
    return reply


def _read_choice(raw: str, body: dict[str, Any], choice: dict[str, Any]) -> Completion:
    message, finish_reason = _as_dict(choice.get("message")), _as_text(choice.get("finish_reason"))
    # A gateway may say "stop" for a provider's reason that it does not know.
    if (native := _as_text(choice.get("native_finish_reason"))) and not explain_finish(finish_reason):
        finish_reason = (
            native if any(bad.search(native) for bad in (_CUT_OFF, _FILTERED, _BROKEN_OFF)) else finish_reason
        )
    content = _join_parts(message.get("content"))
    prompt_tokens, completion_tokens = _read_usage(_as_dict(body.get("usage")))
    return Completion(
        raw=raw,
        content=content,
        reasoning=_find_reasoning(message),
        failure=explain_finish(finish_reason) or _find_failure(message, content),
        finish_reason=finish_reason,
        model=_as_text(body.get("model")),
        fingerprint=_as_text(body.get("system_fingerprint")),
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
    )


def explain_finish(reason: str) -> str:
    """Why a reply that ended for this reason is no answer. With no reason, only its content can show it whole."""
    if not reason or reason.lower() in _WHOLE:
        return ""
    if _CUT_OFF.search(reason):
        return CUT_OFF
    if _FILTERED.search(reason):
        detail = "" if reason == "content_filter" else f" ({reason})"
        return f"The endpoint's content filter withheld the reply{detail}."
    return f"The reply may be unfinished, as its finish reason is {reason!r}."


def _find_failure(message: dict[str, Any], content: str) -> str:
    if message.get("refusal"):
        return f"The model refused: {message['refusal']}"
    if not message:
        return "The reply does not hold exactly one message."
    return "" if content.strip() else "The reply is empty."


def _read_usage(usage: dict[str, Any]) -> tuple[int | None, int | None]:
    """Reasoning is billed as completion, but some servers count it only in the total, or only in the details."""
    prompt = _as_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    completion = _as_count(usage.get("completion_tokens", usage.get("output_tokens")))
    reasoning = _as_count(_as_dict(usage.get("completion_tokens_details")).get("reasoning_tokens")) or 0
    if reasoning > (completion or 0):
        completion = _as_count(reasoning + (completion or 0))
    if (total := _as_count(usage.get("total_tokens"))) and total >= (prompt or 0):
        completion = max(completion or 0, total - (prompt or 0))
    return prompt, completion


def _find_reasoning(message: dict[str, Any]) -> str:
    """A server that has several keys for it repeats it under each."""
    for key in REASONING_KEYS:
        if text := _join_parts(message.get(key)).strip():
            return text
    parts = map(_as_dict, content) if isinstance(content := message.get("content"), list) else ()
    texts = (
        _join_parts(part.get(part["type"]) or part.get("text") or part.get("summary"))
        for part in parts
        if part.get("type") in ("thinking", "reasoning")
    )
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _join_parts(content: Any) -> str:
    if isinstance(content, list):
        parts = (part for part in map(_as_dict, content) if part.get("type") in ("text", "output_text", "summary_text"))
        return "".join(_as_text(part.get("text")) for part in parts)
    return _as_text(content)


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def explain_stop(address: Address, key: str, fault: Fault) -> Message:
    words = shorten(scrub(fault.message, key)).rstrip(".")
    return Message(f"The run stopped at {address.host}. {words}. ", fault.remedy)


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
