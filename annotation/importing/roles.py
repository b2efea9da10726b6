"""Reads each role's value out of a row: a key, the prompt's turns, or the response."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from annotation.chat import (
    ASSISTANT,
    SYSTEM,
    Said,
    Turns,
    find_reply,
    hints_at_system,
    make_turns,
    may_spell,
    read_turns,
    spell_out,
)
from annotation.errors import Refusal
from annotation.importing.draft import Clash, encode_json, merge_turns
from annotation.importing.layout import Layout
from annotation.importing.options import SIDES, ImportOptions
from annotation.matching import fold_label, fold_name
from annotation.messages import Message, Option, Part
from annotation.reasoning import REASONING, hints_at_reasoning, may_have_reasoning, split_reasoning
from annotation.tables import Cell
from annotation.tables.cells import is_own_export, spell_value
from annotation.tables.paths import ColumnIndex, ColumnPath

_SHOWS_REASONING = Message(
    "Replies that open with the model's reasoning, which raters will see; ",
    Option("--reasoning-apart", "ticking “Keep reasoning from raters”"),
    " keeps it from them",
)
_AS_WRITTEN = Option("--verbatim", "ticking “Take texts as they are written”")
_OR_VERBATIM = Message(" If it is meant as text, ", _AS_WRITTEN, " keeps it so.")
_SPELLED = Message(
    "Texts that spell chat messages, read as such and without any system message; ", _AS_WRITTEN, " keeps them as text"
)
_LAST_MESSAGE = "Conversations, of which only the assistant's last message is the response"
_MAY_SHOW_SYSTEM = "Prompts that seem to hold a system message, which raters will see. If so, take it out in the file"
_MAY_SHOW_REASONING = "Replies that seem to hold reasoning that cannot be kept apart. If so, take it out in the file"
_NO_ANSWER = "The reply has reasoning and no answer."
_ONE_ITEM = "A pair compares two responses to one item. Correct the row, or remove it."
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}


class CellFault(Exception):
    def __init__(self, role: str, *parts: Part) -> None:
        self.role, self.message = role, Message(*parts)


class NestedCell(CellFault):
    """The role was given a record or a list, which is the column's fault and not one row's."""


class Reply(NamedTuple):
    text: str
    failure: str = ""
    reasoning: str = ""
    """Kept apart from the text."""
    turns: Turns | None = None
    """Those before it, where its cell held chat messages."""


_NO_REPLY = Reply("")


def _find_message(column: ColumnPath) -> ColumnPath | None:
    """Where `content` is null, the message around it may have a refusal, or reasoning alone."""
    return replace(column, path=column.path[:-1]) if column.path[-1:] == ("content",) else None


class RoleReader:
    def __init__(self, layout: Layout, options: ImportOptions, side: str = "") -> None:
        """With one of SIDES, its replies are that side's."""
        self._layout, self._apart = layout, options.reasoning_apart
        self.response, self._failed, self._error = (role + side for role in ("response", "failed", "error"))
        self.given = {*layout.roles, *layout.constants}
        # Most roles are one plain column, and reading those directly is much faster.
        self._plain = {role: c[0].index for role, c in layout.roles.items() if len(c) == 1 and not c[0].path}
        self._empty_fails = options.empty_is_no_answer and self.response in self.given
        self._may_fail = not self.given.isdisjoint((self._failed, self._error))
        prompts, responses = ([column.name for column in layout.roles.get(r, [])] for r in ("prompt", self.response))
        self._holds_lists = any(fold_name(name).endswith("turns") for name in prompts)
        self._verbatim_prompts = options.verbatim
        self._share_column = prompts == responses
        self._verbatim = options.verbatim or is_own_export(layout.table.columns)
        self._message = next((_find_message(column) for column in layout.roles.get(self.response, [])), None)
        self.remarks: dict[str, None] = {}
        """About the texts read since `take_remarks`."""
        self.failures = 0
        self._reasoning = None if side else ColumnIndex(layout.table).find(REASONING)
        self.sides = [RoleReader(layout, options, each) for each in SIDES if layout.has_sides and not side]
        for reader in self.sides:
            reader.remarks = self.remarks

    def take_remarks(self) -> list[str]:
        taken = list(self.remarks)
        self.remarks.clear()
        return taken

    def read_cells(self, role: str, cells: list[Cell]) -> list[Cell]:
        if role in self._plain:
            return [cells[self._plain[role]]]
        if role in self._layout.constants:
            return [self._layout.constants[role]]
        return [column.read(cells) for column in self._layout.roles.get(role, ())]

    def hash_cells(self, *roles: str) -> Callable[[list[Cell]], int]:
        """A quick way to know a row's cells for these roles again, so that they are read once."""
        columns = [column for role in roles for column in self._layout.roles.get(role, ())]
        if not columns or any(column.path for column in columns):
            return lambda cells: hash(repr([column.read(cells) for column in columns])) if columns else 0
        take = itemgetter(*(column.index for column in columns))

        def hash_plain(cells: list[Cell]) -> int:
            try:
                return hash(take(cells))
            except TypeError:  # a nested value
                return hash(repr(take(cells)))

        return hash_plain

    def _require_texts(self, role: str, given: list[Cell]) -> list[str]:
        if any(cell and not isinstance(cell, str) for cell in given):
            raise NestedCell(role, "this is a nested value, not text.")
        return [str(cell or "") for cell in given]

    def read_key(self, role: str, cells: list[Cell]) -> str:
        if role not in self.given:
            return ""
        if role in self._plain and isinstance(cell := cells[self._plain[role]], str):
            return cell.strip()
        texts = self._require_texts(role, self.read_cells(role, cells))
        if len(texts) == 1:
            return texts[0].strip()
        # Escaped, so that different parts never make one key.
        parts = [text.strip().replace("\\", "\\\\").replace("+", "\\+") for text in texts]
        return "+".join(parts) if any(parts) else ""

    def read_prompt(self, given: list[Cell]) -> Turns:
        try:
            turns = [
                turn
                for cell in given
                for turn in read_turns(cell, holds_lists=self._holds_lists, verbatim=self._verbatim_prompts)
            ]
        except Refusal as refusal:
            if isinstance(given[0], dict):
                raise NestedCell("prompt", refusal.message) from None
            raise Refusal(refusal.message, _OR_VERBATIM if isinstance(given[0], str) else "") from None
        for cell in given if not self._verbatim_prompts else ():
            if isinstance(cell, str) and may_spell(cell) and spell_out(cell):
                self.remarks[_SPELLED] = None
        if not self._verbatim_prompts and any(hints_at_system(turn["text"]) for turn in turns):
            self.remarks[_MAY_SHOW_SYSTEM] = None
        if self._share_column and turns and turns[-1]["role"] == ASSISTANT:
            turns.pop()
        return self._drop_reasoning(turns)

    def _drop_reasoning(self, turns: Turns) -> Turns:
        texts = (self._split(turn["text"])[1] if turn["role"] == ASSISTANT else turn["text"] for turn in turns)
        return [turn | {"text": text} for turn, text in zip(turns, texts, strict=True) if text]

    def _split(self, text: str) -> tuple[str, str]:
        """The reasoning that is kept apart, and what raters see."""
        reasoning, answer, _ = split_reasoning(text)
        if hints_at_reasoning(answer):
            self.remarks[_MAY_SHOW_REASONING] = None
        if reasoning and not self._apart:
            self.remarks[_SHOWS_REASONING] = None
        return (reasoning, answer) if self._apart else ("", text)

    def read_reply(self, cells: list[Cell]) -> Reply:
        if not self._may_fail:
            if self.response not in self.given:
                return _NO_REPLY
            text = cells[self._plain[self.response]] if self.response in self._plain else None
            if isinstance(text, str) and not (text.isspace() or may_spell(text) or may_have_reasoning(text)):
                return Reply(text)  # most rows
        return self._take_apart(cells)

    def read_sides(self, cells: list[Cell], failure: str) -> tuple[list[str], list[Reply]]:
        """A pair's systems and replies, which share their turns. `failure` is the row's, and names no side."""
        systems = [self.read_key(f"system{side}", cells) for side in SIDES]
        for side in (side for side, system in zip(SIDES, systems, strict=True) if not system):
            cause = f"side {side[1].upper()} has no system, and a pair needs both."
            raise CellFault(f"system{side}", cause, " Fill it in, or remove the row.")
        if systems[0] == systems[1]:
            cause = "both sides name the same system, so a response would be compared with itself."
            raise CellFault("system_b", cause, " Give each side its own system's name, or remove the row.")
        items = [self.read_key(role, cells) for role in ("item_a", "item_b", "item") if role in self.given][:2]
        if len(set(items)) > 1:
            raise CellFault("item_b", "the sides are responses to different items. ", _ONE_ITEM)
        replies = [reader.read_reply(cells) for reader in self.sides]
        if failure and bool(replies[0].text) != bool(replies[1].text):
            replies = [each if each.text or each.failure else each._replace(failure=failure) for each in replies]
        turns = self._read_shared_turns(cells, replies)
        return systems, [reply._replace(turns=turns) for reply in replies] if turns else replies

    def _read_shared_turns(self, cells: list[Cell], replies: list[Reply]) -> Turns | None:
        if "prompt" not in self.given:
            role, given = "response_b", [reply.turns for reply in replies]
        elif roles := [role for role in ("prompt_a", "prompt_b") if role in self.given]:
            role = roles[-1]
            try:
                given = [self.read_prompt(self.read_cells(each, cells)) for each in [*roles, "prompt"][:2]]
            except Refusal as refusal:
                raise CellFault(role, refusal.message) from None
        else:
            return None
        if given[0] != given[1]:
            try:
                merge_turns(*(encode_json(turns or []) for turns in given))
            except Clash:
                raise CellFault(role, "the sides answer different prompts or earlier turns. ", _ONE_ITEM) from None
        return (given[0] or given[1]) if role == "response_b" or not given[0] else None

    def _take_apart(self, cells: list[Cell]) -> Reply:
        given, reasoning, turns = self.read_cells(self.response, cells), "", None
        if given == [None] and self._message and isinstance(message := self._message.read(cells), dict):
            given = [message if find_reply(message) else None]
        if len(given) == 1 and given[0] and (messages := self._read_conversation(given[0], cells)):
            last = messages.pop() if messages[-1].speaker == ASSISTANT else Said(ASSISTANT, "")
            self.remarks |= dict.fromkeys([_LAST_MESSAGE] * bool(messages) + [_SPELLED] * isinstance(given[0], str))
            given, reasoning, turns = [last.text], last.reasoning, self._drop_reasoning(make_turns(messages))
        if len(given) == 1 and isinstance(given[0], str):
            text = "" if given[0].isspace() else given[0]
        else:
            text = "\n\n".join(filter(str.strip, self._require_texts(self.response, given)))
        failure = self._read_failure(cells) if self._may_fail else ""
        leading, text = self._split(text)
        reasoning = "\n\n".join(filter(None, [reasoning, leading]))
        if not text and not failure and (reasoning or self._empty_fails):
            failure = _NO_ANSWER if reasoning else "The response was empty."
        self.failures += bool(failure)
        return Reply(text, failure, reasoning, turns)

    def add_reasoning(self, reply: Reply, cells: list[Cell]) -> dict[str, Cell]:
        """The attribute that keeps a reply's reasoning, after any that the file has in a column of that name."""
        if not self._reasoning:
            return {REASONING: reply.reasoning}
        own = self._reasoning.read(cells)
        return {self._reasoning.name: "\n\n".join(filter(None, [spell_value(own), reply.reasoning]))}

    def _read_conversation(self, cell: Cell, cells: list[Cell]) -> list[Said] | None:
        """None for a text that only happens to spell messages, because the system was asked to write some."""
        try:
            messages = None if self._verbatim and isinstance(cell, str) else find_reply(cell)
        except Refusal as refusal:
            raise CellFault(self.response, refusal.message, _OR_VERBATIM if isinstance(cell, str) else "") from None
        if not messages or not isinstance(cell, str) or self._share_column:
            return messages
        is_reply, before = messages[-1].speaker == ASSISTANT, make_turns(messages[:-1])
        has_system = any(said.speaker == SYSTEM for said in messages) and len(messages) > 1
        if "prompt" not in self.given:
            return messages if is_reply or has_system else None
        asked = self.read_prompt(self.read_cells("prompt", cells))
        if is_reply:
            return messages if has_system or before in ([], asked) else None
        return messages if make_turns(messages) == asked else None

    def _read_failure(self, cells: list[Cell]) -> str:
        """Without a column that says whether it failed, any error does."""
        errors = [
            cell.strip() if isinstance(cell, str) else encode_json(cell)
            for cell in self.read_cells(self._error, cells)
            if cell
        ]
        error = "+".join(text for text in errors if text not in ("", "{}", "[]"))
        if self._failed not in self.given:
            return error if _TRUTH.get(fold_label(error[:20]), True) else ""
        flag = self.read_key(self._failed, cells)
        if (failed := _TRUTH.get(fold_label(flag))) is None:
            raise CellFault(
                self._failed, f"{flag[:80]!r} does not say whether the generation failed. Use true or false."
            )
        return (error or "The generation failed.") if failed else ""
