"""Reads each role's value out of a row: a key, the prompt's turns, or the response."""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from annotation.chat import ASSISTANT, SYSTEM, Said, Turns, find_messages, has_system, make_turns, may_spell, read_turns
from annotation.errors import Refusal
from annotation.importing.draft import encode_json
from annotation.importing.layout import Layout
from annotation.importing.options import ImportOptions
from annotation.matching import fold_label, fold_name
from annotation.messages import Message, Option, Part
from annotation.reasoning import REASONING, may_have_reasoning, split_reasoning
from annotation.tables import Cell
from annotation.tables.cells import is_own_export, spell_value
from annotation.tables.paths import ColumnIndex

SHOWS_REASONING = Message(
    "Responses that open with the model's reasoning, which raters will see; ",
    Option("--reasoning-apart", "ticking “Keep reasoning from raters”"),
    " keeps it from them",
)
_NO_ANSWER = "The reply has reasoning and no answer."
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
    shows_reasoning: bool = False
    turns: Turns | None = None
    """Those before it, where its cell held chat messages."""


_NO_REPLY = Reply("")


class RoleReader:
    def __init__(self, layout: Layout, options: ImportOptions) -> None:
        self._layout, self._apart = layout, options.reasoning_apart
        self.given = {*layout.roles, *layout.constants}
        # Most roles are one plain column, and reading those directly is much faster.
        self._plain = {role: c[0].index for role, c in layout.roles.items() if len(c) == 1 and not c[0].path}
        self._empty_fails = options.empty_is_no_answer and "response" in self.given
        self._may_fail = not self.given.isdisjoint(("failed", "error"))
        prompts, responses = ([column.name for column in layout.roles.get(r, [])] for r in ("prompt", "response"))
        self._holds_lists = any(fold_name(name).endswith("turns") for name in prompts)
        self._share_column = prompts == responses
        self._is_export = is_own_export(layout.table.columns)
        self._reasoning = ColumnIndex(layout.table).find(REASONING)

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
            turns = [turn for cell in given for turn in read_turns(cell, holds_lists=self._holds_lists)]
        except Refusal as refusal:
            if isinstance(given[0], dict):
                raise NestedCell("prompt", refusal.message) from None
            raise
        if self._share_column and turns and turns[-1]["role"] == ASSISTANT:
            turns.pop()
        return self._drop_reasoning(turns)

    def _drop_reasoning(self, turns: Turns) -> Turns:
        if not self._apart:
            return turns
        texts = (split_reasoning(t["text"]).answer if t["role"] == ASSISTANT else t["text"] for t in turns)
        return [turn | {"text": text} for turn, text in zip(turns, texts, strict=True) if text]

    def read_reply(self, cells: list[Cell]) -> Reply:
        if not self._may_fail:
            if "response" not in self.given:
                return _NO_REPLY
            text = cells[self._plain["response"]] if "response" in self._plain else None
            if isinstance(text, str) and not (text.isspace() or may_spell(text) or may_have_reasoning(text)):
                return Reply(text)  # most rows
        return self._take_apart(cells)

    def _take_apart(self, cells: list[Cell]) -> Reply:
        given, reasoning, turns = self.read_cells("response", cells), "", None
        if len(given) == 1 and given[0] and (messages := self._read_conversation(given[0], cells)):
            last = messages.pop() if messages[-1].speaker == ASSISTANT else Said(ASSISTANT, "")
            given, reasoning, turns = [last.text], last.reasoning, self._drop_reasoning(make_turns(messages))
        if len(given) == 1 and isinstance(given[0], str):
            text = "" if given[0].isspace() else given[0]
        else:
            text = "\n\n".join(filter(str.strip, self._require_texts("response", given)))
        failure = self._read_failure(cells) if self._may_fail else ""
        leading, answer, _ = split_reasoning(text)
        if self._apart and answer != text:
            text, reasoning = answer, "\n\n".join(filter(None, [reasoning, leading]))
            failure = failure or ("" if text else _NO_ANSWER)
        if not text and not failure and (reasoning or self._empty_fails):
            failure = _NO_ANSWER if reasoning else "The response was empty."
        return Reply(text, failure, reasoning, bool(leading) and not self._apart, turns)

    def add_reasoning(self, reply: Reply, cells: list[Cell]) -> dict[str, Cell]:
        """The attribute that keeps a reply's reasoning, after any that the file has in a column of that name."""
        if not self._reasoning:
            return {REASONING: reply.reasoning}
        own = self._reasoning.read(cells)
        return {self._reasoning.name: "\n\n".join(filter(None, [spell_value(own), reply.reasoning]))}

    def _read_conversation(self, cell: Cell, cells: list[Cell]) -> list[Said] | None:
        """None for a text that only happens to spell messages, because the system was asked to write some."""
        try:
            messages = None if self._is_export else find_messages(cell)
        except Refusal as refusal:
            if isinstance(cell, str) and not has_system(cell):
                return None
            raise CellFault("response", refusal.message) from None
        if not messages or not isinstance(cell, str) or self._share_column or "prompt" not in self.given:
            return messages
        if any(said.speaker == SYSTEM for said in messages):
            return messages
        before = make_turns(messages[:-1])
        is_reply = messages[-1].speaker == ASSISTANT
        return messages if is_reply and before in ([], self.read_prompt(self.read_cells("prompt", cells))) else None

    def _read_failure(self, cells: list[Cell]) -> str:
        """Without a column that says whether it failed, any error does."""
        errors = [
            cell.strip() if isinstance(cell, str) else encode_json(cell)
            for cell in self.read_cells("error", cells)
            if cell
        ]
        error = "+".join(filter(None, errors))
        if "failed" not in self.given:
            return error if _TRUTH.get(fold_label(error[:20]), True) else ""
        flag = self.read_key("failed", cells)
        if (failed := _TRUTH.get(fold_label(flag))) is None:
            raise CellFault("failed", f"{flag[:80]!r} does not say whether the generation failed. Use true or false.")
        return (error or "The generation failed.") if failed else ""
