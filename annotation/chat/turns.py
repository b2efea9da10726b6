"""A prompt as it is stored and shown: the turns of the user and the assistant."""

from annotation.chat.messages import SYSTEM, TOOL, USER, Said
from annotation.chat.spelled import has_system, read_chat, spell_out
from annotation.errors import Refusal
from annotation.tables.cells import Cell
from annotation.tables.nested import parse_nested

Turns = list[dict[str, str]]

WITHHELD = "[This prompt is not shown. It was stored as chat messages that cannot be read, and has a system message.]"
_VERBATIM = "verbatim"
"""Marks a stored turn that only looks like messages."""


def read_turns(cell: Cell, *, holds_lists: bool = False, verbatim: bool = False) -> Turns:
    """`holds_lists` says that text such as `["a", "b"]` is a list. Text that spells chat messages always is."""
    if holds_lists and isinstance(parts := parse_nested(cell), list) and all(isinstance(p, str) for p in parts):
        cell = parts
    return make_turns([Said(USER, cell)] if verbatim and isinstance(cell, str) else read_chat(cell))


def make_turns(messages: list[Said]) -> Turns:
    turns = []
    for speaker, text, _ in messages:
        if speaker != SYSTEM and text.strip():
            turn = (
                {"role": USER, "text": f"Tool result: {text}"} if speaker == TOOL else {"role": speaker, "text": text}
            )
            turns.append(turn if _clean(turn) == [turn] else turn | {_VERBATIM: "true"})
    return turns


def clean_turns(stored: Turns) -> Turns:
    """Release 1 stored messages that it could not read as one text, with the system's among them."""
    return [{"role": turn["role"], "text": turn["text"]} for raw in stored for turn in _clean(raw)]


def _clean(turn: dict[str, str]) -> Turns:
    try:
        messages = spell_out(turn["text"]) if turn["role"] == USER and _VERBATIM not in turn else None
    except Refusal:
        return [{"role": USER, "text": WITHHELD}] if has_system(turn["text"]) else [turn]
    return [turn] if messages is None else make_turns(messages)


def join_turns(turns: Turns) -> str:
    """A prompt as one text. Speakers are named only where there are two."""
    if all(turn["role"] == USER for turn in turns):
        return "\n\n".join(turn["text"] for turn in turns)
    return "\n\n".join(f"{turn['role'].capitalize()}: {turn['text']}" for turn in turns)
