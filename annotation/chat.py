"""Chat messages as turns, however they are spelled. A system message reveals the condition, and is left out."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from annotation.errors import Refusal
from annotation.tables.cells import Cell, repair_text
from annotation.tables.nested import find_closing, parse_nested

Turns = list[dict[str, str]]

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"
WITHHELD = "[This prompt is not shown. It was stored as chat messages that cannot be read, and has a system message.]"
_SPEAKERS = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human", "patient", "prompter"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatbot", "chatgpt"), ASSISTANT),
}
_SPEAKER_KEYS = ("role", "from", "speaker", "author", "sender", "type")
_CONTENT_KEYS = ("content", "text", "value", "parts", "message")
_LIST_KEYS = ("messages", "conversations", "conversation", "contents")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")

_OPENING = re.compile(r"""\s*+["']?+(?:(?:[\[(]\s*+|array\(|list\()++(?:["'{]|\w{1,40}+[(=]|\w{1,40}+ =)|\{)""")
_IS = r"""[\\"' ]{0,9}[:=](?:[\s\\"'\[(]|array\(|c\(){0,40}"""
_PAIR = r"""[\[(]\s{0,40}\\?["'](?:%s)\\?["']\s{0,40}[,"']"""
_HIDDEN = re.compile(
    rf"\b(?:{'|'.join(_SPEAKER_KEYS)}){_IS}(?:system|developer)\b|SystemMessage\(|{_PAIR % 'system|developer'}", re.I
)
_VISIBLE = re.compile(rf"\brole{_IS}\w|\b(?:from|type){_IS}(?:human|user|gpt)\b|HumanMessage\(", re.I)
_CONTENT = re.compile(rf"\b(?:{'|'.join(_CONTENT_KEYS)}){_IS}", re.I)

# Chat templates, as a harness logs what it sent.
_HEADER = re.compile(
    r"<\|im_start\|>(\w+)\n|<\|start_header_id\|>(\w+)<\|end_header_id\|>|<\|(system|user|assistant)\|>"
    r"|<start_of_turn>(\w+)\n|(\[/?INST\]|<</?SYS>>|\[/?SYSTEM_PROMPT\])"
)
_TEMPLATE = re.compile(r"System:|\s*+(?:<[|sb<]|\[INST|\[SYSTEM_)")
_TRANSCRIPT = re.compile(r"^(System|User|Human|Assistant|AI):", re.MULTILINE)
_MARKS = {"[/INST]": ASSISTANT, "<<SYS>>": SYSTEM, "[SYSTEM_PROMPT]": SYSTEM}
_TOKENS = re.compile(r"</?s>|<bos>|<end_of_turn>|<\|(?:begin_of_text|im_end|eot_id|end|endoftext)\|>")


class Said(NamedTuple):
    speaker: str
    text: str
    reasoning: str = ""


def read_turns(cell: Cell, *, holds_lists: bool = False) -> Turns:
    """`holds_lists` says that text such as `["a", "b"]` is a list. Text that spells chat messages always is."""
    if holds_lists and isinstance(parts := parse_nested(cell), list) and all(isinstance(p, str) for p in parts):
        cell = parts
    return make_turns(list(_read_any(cell)))


def make_turns(messages: list[Said]) -> Turns:
    shown = (said for said in messages if said.speaker != SYSTEM and said.text.strip())
    return [{"role": said.speaker, "text": said.text} for said in shown]


def clean_turns(stored: Turns) -> Turns:
    """Release 1 stored messages that it could not read as one text, with the system's among them."""
    turns = []
    for turn in stored:
        try:
            messages = spell_out(turn["text"]) if turn["role"] == USER else None
        except Refusal:
            messages = [Said(USER, WITHHELD)] if has_system(turn["text"]) else None
        turns += [turn] if messages is None else make_turns(messages)
    return turns


def has_system(text: str) -> bool:
    return _HIDDEN.search(text) is not None


def join_turns(turns: Turns) -> str:
    """A prompt as one text. Speakers are named only where there are two."""
    if all(turn["role"] == USER for turn in turns):
        return "\n\n".join(turn["text"] for turn in turns)
    return "\n\n".join(f"{turn['role'].capitalize()}: {turn['text']}" for turn in turns)


def find_messages(cell: Cell) -> list[Said] | None:
    """The messages that a cell holds or spells, or None if it is anything else."""
    if isinstance(cell, str):
        return spell_out(cell)
    first = next(iter(_unwrap(cell)), None)
    return list(_read_any(cell)) if _is_pair(first) or (isinstance(first, dict) and _find_speaker(first)) else None


def may_spell(text: str) -> bool:
    return bool(_OPENING.match(text) or _TEMPLATE.match(text))


def spell_out(text: str) -> list[Said] | None:
    """The messages that a text spells, or None if it is plain text."""
    if not _OPENING.match(text):
        return _read_template(text) if _TEMPLATE.match(text) else None
    hidden = has_system(text)
    if not hidden and not (_VISIBLE.search(text) and _CONTENT.search(text)):
        return None
    try:
        if not isinstance(value := parse_nested(text), str):
            return list(_read_any(value))
        if (end := find_closing(text)) and text[end:].lstrip(" \t\r\n`.,:;\"'")[:1].isalpha():
            return None  # prose about some messages
        raise Refusal(
            "this looks like chat messages, but is cut off or cannot be read, and raters must not see a system "
            "message. Save the messages as JSON, for example in a JSON Lines file."
        )
    except Refusal:
        if hidden or not text.lstrip().startswith("{"):
            raise
    return None


def _read_template(text: str) -> list[Said] | None:
    headers = list((_TRANSCRIPT if text.startswith("System:") else _HEADER).finditer(text))
    if not headers or _TOKENS.sub("", text[: headers[0].start()]).strip():
        return None
    messages = []
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=True):
        name = header[header.lastindex or 0]
        speaker = _MARKS.get(name) or _SPEAKERS.get(name.casefold(), SYSTEM if name.isalpha() else USER)
        messages.append(Said(speaker, _TOKENS.sub("", text[header.end() : end]).strip()))
    # Without a user's turn it is a user's text that imitates a template.
    return messages if any(said.speaker == USER and said.text for said in messages) else None


def _read_any(value: Any) -> Iterator[Said]:
    for part in _unwrap(value):
        if isinstance(part, dict):
            yield _read_message(part)
        elif _is_pair(part):
            yield _read_message({"role": part[0], "content": part[1]})
        elif isinstance(part, list) and any(_is_pair(p) or (isinstance(p, dict) and _find_speaker(p)) for p in part):
            yield from _read_any(part)
        else:
            yield from spell_out(text := _read_content(part)[0]) or [Said(USER, text)]


def _unwrap(value: Any) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if not _find_speaker(value) and (key := next((k for k in _LIST_KEYS if isinstance(value.get(k), list)), None)):
        return list(value[key])
    # Hugging Face's datasets turn a list of records into a record of lists.
    if speakers := next((value[key] for key in _SPEAKER_KEYS if isinstance(value.get(key), list)), None):
        lists = {key: inner for key, inner in value.items() if isinstance(inner, list) and len(inner) == len(speakers)}
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [value]


def _is_pair(part: Any) -> bool:
    return isinstance(part, list) and len(part) == 2 and isinstance(part[0], str) and part[0].casefold() in _SPEAKERS


def _find_speaker(message: dict[str, Any]) -> str:
    """As it is written. A `type` also says what else a record is, so it counts only if it is a speaker."""
    named = {key.casefold(): value for key, value in message.items()}
    for key in _SPEAKER_KEYS:
        speaker = named[key].get("role") if isinstance(named.get(key), dict) else named.get(key)
        if isinstance(speaker, str) and (speaker := speaker.strip().casefold().removesuffix("message")):
            return speaker if key != "type" or speaker in _SPEAKERS else ""
    return ""


def _read_message(message: dict[str, Any]) -> Said:
    if _SPEAKERS.get(speaker := _find_speaker(message)) == SYSTEM:
        return Said(SYSTEM, "")
    inner = message["data"] if isinstance(message.get("data"), dict) else message  # as LangChain saves it
    inner = {key.casefold(): value for key, value in inner.items()}
    if speaker not in _SPEAKERS or (key := next((key for key in _CONTENT_KEYS if key in inner), None)) is None:
        raise Refusal('a message needs a "role" of user, assistant or system, and "content".')
    text, reasoning = _read_content(inner[key])
    apart = next((inner[key] for key in _REASONING_KEYS if isinstance(inner.get(key), str)), "")
    return Said(_SPEAKERS[speaker], text, reasoning or apart)


def _read_content(content: Any) -> tuple[str, str]:
    """Its text, and the reasoning among its parts."""
    content = content.get("parts", content) if isinstance(content, dict) else content
    texts, thoughts = [], []
    for part in content if isinstance(content, list) else [content or ""]:
        if not isinstance(part, dict):
            texts.append(part)
        elif part.get("thought") == "true" or str(part.get("type")).endswith(_REASONING_KEYS):
            thoughts += [part[key] for key in (*_REASONING_KEYS, "text") if isinstance(part.get(key), str)]
        else:
            texts.append(part.get("text"))
    if not all(isinstance(text, str) for text in texts):
        raise Refusal("a message holds something other than text, which raters could not see. Describe it in words.")
    return repair_text("\n\n".join(texts)), "\n\n".join(thoughts)
