"""Sentences whose remedies are data, so that a terminal prints flags and a page shows its own labels and links."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """Words that differ by where they are read: a command's flag, and the label of a page's control."""

    terminal: str
    page: str


@dataclass(frozen=True)
class Action:
    """A step to take: the words after `adjudica`, and the link to the page that does the same."""

    command: tuple[str, ...]
    label: str
    url: str
    """It may be lazy: resolving a route loads every view, which a command has no use for."""
    query: str = ""

    @property
    def line(self) -> str:
        return shlex.join(("adjudica", *self.command))


Part = str | Option | Action


class Message(str):
    """As a string it is the terminal's sentence, which JSON and the API give too. A template shows the page's.

    Build one from parts, with `+` or with `join`. An f-string keeps only the terminal's words.
    """

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        flat = tuple(inner for part in parts for inner in (part.parts if isinstance(part, Message) else [part]))
        message = super().__new__(cls, "".join(map(_for_terminal, flat)))
        message.parts = flat
        return message

    def __add__(self, other: Part) -> "Message":
        return Message(self, other)

    def __radd__(self, other: Part) -> "Message":
        return Message(other, self)

    def join(self, sentences: Iterable[str]) -> "Message":
        return Message(*[part for sentence in sentences for part in (self, sentence)][1:])

    def __html__(self) -> str:
        return "".join(map(_for_page, self.parts))

    def dump(self) -> list[Any]:
        """As JSON, for a message that is stored now and read later, on either side."""
        return list(map(_dump_part, self.parts))

    @classmethod
    def load(cls, stored: str | list[Any]) -> Self:
        return cls(stored) if isinstance(stored, str) else cls(*map(_load_part, stored))


def _for_terminal(part: Part) -> str:
    if isinstance(part, Action):
        return f"`{part.line}`"
    return part.terminal if isinstance(part, Option) else part


def _for_page(part: Part) -> str:
    if isinstance(part, Action):
        address = f"{part.url}?{part.query}" if part.query else str(part.url)
        return f'<a href="{escape(address)}" title="Or run: {escape(part.line)}">{escape(part.label)}</a>'
    return escape(part.page if isinstance(part, Option) else part)


def _dump_part(part: Part) -> str | dict[str, Any]:
    if isinstance(part, Action):
        return vars(part) | {"url": str(part.url)}
    return vars(part) if isinstance(part, Option) else part


def _load_part(stored: str | dict[str, Any]) -> Part:
    if isinstance(stored, str):
        return stored
    if "url" not in stored:
        return Option(**stored)
    return Action(tuple(stored["command"]), stored["label"], stored["url"], stored["query"])
