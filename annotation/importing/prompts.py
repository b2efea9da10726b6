"""Prompts as text, turns or chat messages, and the attributes that hold an item's messages under each condition."""

import json
import re
from typing import Any, TypeVar

from annotation.errors import Refusal
from annotation.messages import Option
from annotation.tables import Cell
from annotation.tables.cells import repair_text

T = TypeVar("T")
Turns = list[dict[str, str]]

MESSAGES, PROMPT_VERSION = "input_messages", "prompt_version"
_SPEAKERS = {
    **dict.fromkeys(("user", "human", "patient"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot"), "assistant"),
}
_HIDDEN = ("system", "developer")  # they reveal the condition
_WORDS = "patient|user|human|assistant|turn|message|round|disclosure|information|update"
_HEADING = rf"({_WORDS})\b([\w ()]{{0,40}}[:\]]|( \d+)?\n)"
_BETWEEN_TURNS = re.compile(rf"""([\s*•|#"',;\[\]]|-+\s|\d+[.):\]]\s|(\w+ )?{_HEADING})*""", re.IGNORECASE)
_LONGEST_HEADING = 100


def read_turns(cell: Cell, *, holds_lists: bool = False) -> Turns:
    """`holds_lists` says that text such as `["a", "b"]` is a list. Chat messages in JSON text always are."""
    if isinstance(cell, str):
        cell = _parse_list(cell, holds_lists) or cell
    turns = map(_read_turn, cell if isinstance(cell, list) else [cell])
    return [turn for turn in turns if turn and turn["text"].strip()]


def _parse_list(text: str, holds_lists: bool) -> list[Any] | None:
    if not (text := text.strip()).startswith("[") or not text.endswith("]"):
        return None
    try:
        parts: list[Any] = json.loads(text)
    except (ValueError, RecursionError):
        parts = _parse_python_list(text)
    if all(isinstance(part, dict) and "role" in part for part in parts):
        return parts
    return parts if holds_lists and all(isinstance(part, str) for part in parts) else None


def _parse_python_list(text: str) -> list[Any]:
    """pandas writes a list into a CSV cell as Python spells it."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            parts = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return []
    return parts if isinstance(parts, list) else []


def _read_turn(part: Any) -> dict[str, str] | None:
    if not isinstance(part, dict):
        return {"role": "user", "text": _read_content(part)}
    speaker = str(part.get("role", part.get("from", ""))).strip().casefold()
    if speaker in _HIDDEN:
        return None
    content = next((key for key in ("content", "text", "value") if key in part), None)
    if speaker not in _SPEAKERS or content is None:
        raise Refusal(
            'a message needs a "role" of user, assistant or system, and "content". To take one value from an object, ',
            Option(
                "give its path, as in --column prompt=input.text.",
                "set the column to “Prompt” and type a path, such as text.",
            ),
        )
    return {"role": _SPEAKERS[speaker], "text": _read_content(part[content])}


def _read_content(content: Any) -> str:
    if content is None or isinstance(content, str):
        return repair_text(content or "")
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise Refusal("a message holds something other than text, which raters could not see. Describe it in words.")
    return repair_text("\n\n".join(map(str, texts)))


def spells_turns(spelled: Turns, turns: Turns) -> bool:
    """Whether `spelled` is one text that holds those turns in order, with only headings or bullets around them."""
    if len(spelled) != 1:
        return False
    text, at = _squeeze(spelled[0]["text"]), 0
    for turn in turns:
        wanted = _squeeze(turn["text"])
        # A short turn such as "1" may also occur inside its own heading.
        starts = (start for start in range(at, at + _LONGEST_HEADING) if text.startswith(wanted, start))
        start = next((start for start in starts if _is_heading(text[at:start])), None)
        if start is None:
            return False
        at = start + len(wanted)
    return not text[at:].strip("\"'] \n")


def _is_heading(text: str) -> bool:
    return _BETWEEN_TURNS.fullmatch(text) is not None


def _squeeze(text: str) -> str:
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", text.strip())


def name_under(name: str, condition: str) -> str:
    return f"{name}@{condition}" if condition else name


def read_condition(attribute: str, name: str) -> str | None:
    """The condition that `name_under` was given, or None for another attribute."""
    stem, _, condition = attribute.partition("@")
    return condition if stem == name else None


def file_under(attributes: dict[str, T], condition: str) -> dict[str, T]:
    """For a row that names a condition but no response, so that the next condition's row does not clash with it."""
    return {
        name_under(name, condition) if name in (MESSAGES, PROMPT_VERSION) else name: value
        for name, value in attributes.items()
    }
