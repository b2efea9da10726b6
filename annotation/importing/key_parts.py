"""Finds the part that a key lacks, such as the system, where many rows repeat an earlier row's key."""

import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, combinations

from annotation.errors import Refusal
from annotation.importing.advice import ID, RATER, Candidate
from annotation.importing.layout import Layout
from annotation.importing.roles import CellFault, RoleReader
from annotation.messages import Message, Option
from annotation.tables import Cell
from annotation.text import join_words

_KEY_ROLES = {
    "system": re.compile(r"model|system|provider|llm|engine"),
    "repeat": re.compile(r"repeat|run|trial|seed|epoch|sample|attempt"),
    "condition": re.compile(r"condition|format|variant|template|arm|temperature|filter"),
}
_MOST_CANDIDATES, _MOST_ROWS = 12, 2000


class KeyFinder:
    def __init__(self, layout: Layout, roles: RoleReader) -> None:
        self._layout, self._roles, self._table, self._advisor = layout, roles, layout.table, layout.advisor

    def tell_apart(self, items: Collection[str]) -> Message | None:
        """The columns that leave the rows of these items with one prompt an item, and one answer a response."""
        rows, layout = self._collect_rows(items), self._layout
        free = [each for each in self._advisor.list_candidates(rows) if self._could_split(each, len(items))]
        free.sort(key=lambda each: (_guess_role(each) != "system", not _guess_role(each), len(set(each.texts))))
        del free[_MOST_CANDIDATES:]

        def read(*roles: str) -> list[str]:
            return [repr([self._roles.read_cells(role, cells) for role in roles]) for cells in rows]

        if found := _find_splitters(read("item"), read("prompt", *["gold"] * (not layout.on_pairs)), free):
            joined = "+".join([*(column.name for column in layout.roles.get("item", [])), *(c.name for c in found)])
            ticks = f"tick {join_words(joined.split('+'))} as parts of the item’s id"
            return Message(_name_splitters(found), Option(f"give --column {shlex.quote(f'item={joined}')}", ticks), ".")
        arms = [each for each in free if _guess_role(each) or not each.is_named(ID)]
        labels = [repr([column.read(cells) for each in layout.labels for column in each.columns]) for cells in rows]
        answers = [text + own for text, own in zip(read("response", "response_a", "response_b"), labels, strict=True)]
        found = _find_splitters(read("item", *_KEY_ROLES, "system_a", "system_b", "coder", "mapper"), answers, arms)
        given = self._roles.given | ({"system"} if layout.has_sides else set())
        open_roles = [role for role in ("system", "condition", "repeat") if role not in given]
        if not found or len(found) > len(open_roles) or layout.on_prompts:
            return None
        offers = []
        for each in found:
            open_roles.remove(role := _guess_role(each) if _guess_role(each) in open_roles else open_roles[0])
            offers.append(Message(each.offer(role)))
        return Message(_name_splitters(found), Message(", and ").join(offers), ".")

    def _collect_rows(self, items: Collection[str]) -> list[list[Cell]]:
        rows: list[list[Cell]] = []
        with suppress(Refusal, CellFault):
            for _, cells in self._table.rows():
                if self._roles.read_key("item", cells) in items:
                    rows.append(cells)
                if len(rows) == _MOST_ROWS:
                    break
        return rows

    def _could_split(self, each: Candidate, items: int) -> bool:
        """A row's own id or time tells any rows apart. A system's name comes again with the next item."""
        if each.index in self._layout.used or each.column in self._table.counters or each.is_named(RATER):
            return False
        recurs = bool(_guess_role(each)) or (items > 1 and not each.is_unique)
        return each.is_key and recurs and not self._advisor.holds_labels(each)


def _guess_role(each: Candidate) -> str:
    return next((role for role, pattern in _KEY_ROLES.items() if pattern.search("_".join(each.words))), "")


def _name_splitters(found: Sequence[Candidate]) -> str:
    return f" {join_words([repr(each.name) for each in found])} tell{'s' * (len(found) == 1)} those rows apart: "


def _find_splitters(keys: list[str], values: list[str], candidates: list[Candidate]) -> tuple[Candidate, ...]:
    """The fewest candidates that, with the key, decide the value. None if the key does so alone."""
    for chosen in chain([()], combinations(candidates, 1), combinations(candidates, 2)):
        full = list(zip(keys, *(each.texts for each in chosen), strict=True))
        if len(set(zip(full, values, strict=True))) == len(set(full)):
            return chosen
    return ()
