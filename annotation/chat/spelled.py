"""Decides whether a text spells chat messages. Ordinary JSON, and prose about messages, stay text."""

import re
from contextlib import suppress
from typing import Any

from annotation.chat import templates
from annotation.chat.messages import (
    ASSISTANT,
    CONTENT_KEYS,
    SPEAKER_KEYS,
    USER,
    Said,
    is_chat,
    is_content,
    is_more_than_message,
    read_messages,
)
from annotation.errors import Refusal
from annotation.tables.cells import Cell
from annotation.tables.nested import find_closing, may_nest, parse_nested

_IS = r"""[\\"' ]{0,9}[:=](?:[\s\\"'\[(]|array\(|c\(|<\w{1,40}\.|\w{1,40}\.){0,40}"""


def _spell_speaker(names: str, kind: str) -> re.Pattern[str]:
    """As a key's value, as a pair's first or second part, or as LangChain's class."""
    keyed = rf"\b(?:{'|'.join(SPEAKER_KEYS)})(?:{_IS}|', ')(?:{names})\b"
    paired = rf"""[\[(]\s{{0,40}}\\?["'](?:{names})\\?["']\s{{0,40}}[,"']|\{{(?:{names}),"""
    return re.compile(rf"{keyed}|{paired}|{kind}Message\b", re.IGNORECASE)


_SYSTEM, _USER = _spell_speaker("system|developer", "System"), _spell_speaker("user|human", "Human")
_PROSE = re.compile("[A-Za-z]++[ ,]")  # most texts, known at once
_CONTENT = re.compile(rf"\b(?:{'|'.join(CONTENT_KEYS)}){_IS}", re.IGNORECASE)
_SYSTEM_MARK = re.compile(
    r"""<\|\w{0,30}\|>system|<\|system|<<SYS>>|["']system(?:_?(?:prompt|instruction))?["']\s{0,9}:""", re.IGNORECASE
)


def may_spell(text: str) -> bool:
    return not _PROSE.match(text) and (may_nest(text) or bool(templates.OPENING.match(text)))


def has_system(text: str) -> bool:
    """A record that only has the role `developer`, say, is no message."""
    return bool(_SYSTEM.search(text) and (_CONTENT.search(text) or _USER.search(text)))


def hints_at_system(text: str) -> bool:
    """For a text that was not read as messages."""
    lowered = text.lower()
    return ("system" in lowered or "<<sys" in lowered) and (has_system(text) or bool(_SYSTEM_MARK.search(text)))


def read_chat(value: Any) -> list[Said]:
    """Of a nested value. A bare text in it is a user's turn, unless it spells messages itself."""
    parts = read_messages(value)
    return [said for p in parts for said in ((spell_out(p) or [Said(USER, p)]) if isinstance(p, str) else [p])]


def spell_out(text: str) -> list[Said] | None:
    """The messages that a text spells, or None if it is plain text."""
    if templates.OPENING.match(text):
        return templates.read_template(text)
    if not may_nest(text) or text.lstrip().startswith("```"):
        return None
    if isinstance(value := parse_nested(text), str):
        rest = text[find_closing(text) or len(text) :].strip()
        is_cut = text.lstrip().startswith("[{") and _USER.search(text) and _CONTENT.search(text)
        if rest[:1] not in "[{(,)}]'\"" or not (is_cut or has_system(text)):
            return None
    elif is_more_than_message(value) and not _has_list(value):
        return None
    elif is_chat(value) or (isinstance(value, list) and any(isinstance(p, str) and spell_out(p) for p in value)):
        return read_chat(value)
    elif not has_system(text):
        return None
    raise Refusal(
        "this looks like chat messages, but is cut off or cannot be read, and raters must not see a system message. "
        "Save the messages as a JSON list, or give the path to them."
    )


def _has_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and any(map(_has_list, value.values())))


def find_reply(cell: Cell) -> list[Said] | None:
    """The messages in a response's cell, which may also hold just the parts of one. None if it is anything else."""
    value = parse_nested(cell)
    if isinstance(value, dict) and value.keys() >= {"content", "additional_kwargs"} and "type" not in value:
        return read_chat({"role": ASSISTANT, "content": value["content"]})  # LangChain's message, printed
    if is_content(value):
        with suppress(Refusal):
            [reply] = read_chat({"role": ASSISTANT, "content": value})
            return [reply] if reply.reasoning or not isinstance(cell, str) or "Block(" in cell else None
    if not isinstance(cell, str):
        return read_chat(cell) if is_chat(cell) else None
    try:
        return spell_out(cell)
    except Refusal:
        if has_system(cell):
            raise
    return None  # a model's own JSON, cut off
