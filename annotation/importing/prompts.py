"""Whether a text spells a prompt's turns, and the attributes that hold an item's messages under each condition."""

import re
from typing import TypeVar

from annotation.chat import Turns

T = TypeVar("T")

MESSAGES, PROMPT_VERSION = "input_messages", "prompt_version"
_WORDS = "patient|user|human|assistant|turn|message|round|disclosure|information|update"
_HEADING = rf"({_WORDS})\b([\w ()]{{0,40}}[:\]]|( \d+)?\n)"
_BETWEEN_TURNS = re.compile(rf"""([\s*•|#"',;\[\]]|-+\s|\d+[.):\]]\s|(\w+ )?{_HEADING})*""", re.IGNORECASE)
_LONGEST_HEADING = 100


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
