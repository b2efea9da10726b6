"""Reads messages out of nested values, in the shapes that APIs and data sets give them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from annotation.errors import Refusal
from annotation.reasoning import REASONING_KEYS
from annotation.tables.cells import repair_text

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
SPEAKERS = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human", "patient", "prompter"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatbot", "chatgpt"), ASSISTANT),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), TOOL),
}
SPEAKER_KEYS = ("role", "from", "speaker", "author", "sender", "type")
CONTENT_KEYS = ("content", "text", "value", "parts", "message")
_LIST_KEYS = ("messages", "conversations", "conversation", "contents")
_API_KEYS = {*REASONING_KEYS, "id", "name", "type", "model", "refusal", "stop_reason", "usage"}

Record = dict[str, Any]


class Said(NamedTuple):
    speaker: str
    text: str
    reasoning: str = ""


def is_chat(value: Any) -> bool:
    """Whether these are messages, and not some other records that happen to have a role."""
    parts = _list_parts(value)
    if parts and all(map(_is_pair, parts)):
        return SPEAKERS[parts[0][0].casefold()] == SYSTEM or parts[0][0].casefold() in ("user", "human")
    return any(isinstance(part, dict) and _find_speaker(part) in SPEAKERS and _find_content(part) for part in parts)


def is_more_than_message(value: Any) -> bool:
    """For a lone record, such as a model's own JSON, that would lose something if it were read as a message."""
    if (
        not isinstance(value, dict)
        or _list_parts(value) != [_lower(value)]
        or str(value.get("type")).endswith("Message")
    ):
        return False
    known = {*_API_KEYS, "role", "from", _find_content(record := _lower(value))}
    return not record.keys() & {"role", "from"} or any(inner for key, inner in record.items() if key not in known)


def is_content(value: Any) -> bool:
    """Whether these are the parts of one reply, without the message around them."""
    if not (value and isinstance(value, list) and all(isinstance(part, dict) for part in value)):
        return False
    kinds = (part.get("type", "text" if part.keys() <= {"text", "thought"} else "") for part in value)
    has_text = any(part.keys() & {"text", *REASONING_KEYS} for part in value)
    return has_text and all(str(kind).endswith(("text", *REASONING_KEYS)) for kind in kinds)


def read_messages(value: Any) -> list[Said | str]:
    """A bare text among them is left as it is."""
    return [part if isinstance(part, str) else _read_part(part) for part in _list_parts(value) if part is not None]


def _list_parts(value: Any) -> list[Any]:
    return list(_unwrap(value, outermost=True))


def _unwrap(value: Any, *, outermost: bool = False) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from _unwrap_record(_lower(value))
    elif isinstance(value, list) and (outermost or any(_is_pair(part) or _has_speaker(part) for part in value)):
        for part in value:
            yield from _unwrap(part)
    else:
        yield value


def _unwrap_record(record: Record) -> Iterator[Any]:
    listed = next((key for key in (*_LIST_KEYS, "input") if isinstance(record.get(key), list)), None)
    speakers = next((record[key] for key in SPEAKER_KEYS if isinstance(record.get(key), list)), None)
    if isinstance(inner := record.get("kwargs") or record.get("data"), dict) and "type" in record:
        yield {"type": record["type"]} | _lower(inner)  # as LangChain saves a message
    elif listed and not _has_speaker(record):  # a request
        for part in _unwrap(record[listed], outermost=True):
            yield {"role": USER} | part if isinstance(part, dict) and "parts" in part else part
    elif speakers:  # Hugging Face's datasets and R's jsonlite make a record of lists
        lists = {key: own for key, own in record.items() if isinstance(own, list) and len(own) == len(speakers)}
        yield from (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    elif {SYSTEM, USER} <= record.keys() <= {SYSTEM, USER, ASSISTANT}:
        yield from ({"role": speaker, "content": content} for speaker, content in record.items())
    else:
        yield record


def _lower(record: Record) -> Record:
    return {key.casefold(): value for key, value in record.items()}


def _is_pair(part: Any) -> bool:
    return isinstance(part, list) and len(part) == 2 and isinstance(part[0], str) and part[0].casefold() in SPEAKERS


def _has_speaker(part: Any) -> bool:
    return isinstance(part, dict) and bool(_find_speaker(_lower(part)))


def _find_speaker(record: Record) -> str:
    """As it is written. Records of every kind have a `type`, so that counts only beside `content`."""
    for key in SPEAKER_KEYS:
        speaker = record[key].get("role") if isinstance(record.get(key), dict) else record.get(key)
        if isinstance(speaker, str) and (speaker := speaker.strip().casefold().removesuffix("message")):
            return speaker if key != "type" or (speaker in SPEAKERS and "content" in record) else ""
    return ""


def _find_content(record: Record) -> str | None:
    return next((key for key in CONTENT_KEYS if key in record), None)


def _read_part(part: Any) -> Said:
    if _is_pair(part):
        part = {"role": part[0], "content": part[1]}
    elif isinstance(part, list):
        part = {"role": USER, "content": part}
    if part.get("type") == "reasoning":  # an item of its own, in OpenAI's Responses
        return Said(ASSISTANT, "")
    if (speaker := SPEAKERS.get(written := _find_speaker(part))) == SYSTEM:
        return Said(SYSTEM, "")
    if written and not speaker:
        raise Refusal(f'a message has the "role" {written[:40]!r}. Change that to user, assistant, system or tool.')
    if not speaker or (key := _find_content(part)) is None:
        raise Refusal('a message needs a "role" of user, assistant or system, and "content".')
    text, reasoning = _read_content(part[key] or part.get("refusal"))
    return Said(speaker, text, reasoning or _find_text(part, REASONING_KEYS) or "")


def _read_content(content: Any) -> tuple[str, str]:
    """Its text, and the reasoning among its parts."""
    content = content.get("parts", content) if isinstance(content, dict) else content
    texts, thoughts = [], []
    for part in content if isinstance(content, list) else [content or ""]:
        if not isinstance(part, dict):
            texts.append(part)
        elif part.get("thought") == "true" or str(part.get("type")).endswith(REASONING_KEYS):
            thoughts.append(_find_text(part, (*REASONING_KEYS, "text")))
        else:
            texts.append(_find_text(part, ("text", "refusal")))
    if not all(isinstance(text, str) for text in texts):
        raise Refusal("a message holds something other than text, which raters could not see. Describe it in words.")
    return repair_text("\n\n".join(texts)), "\n\n".join(filter(None, thoughts))


def _find_text(record: Record, keys: tuple[str, ...]) -> str | None:
    return next((record[key] for key in keys if isinstance(record.get(key), str)), None)
