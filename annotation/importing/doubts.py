"""What may have been misread in a file, and the option that would mend it. Nothing here changes how it is read."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from annotation.codebook import Codebook
from annotation.codebook.schema import Panel
from annotation.importing.advice import ITEM_ID, SAMPLE_ROWS, Candidate
from annotation.importing.key_parts import KeyFinder
from annotation.importing.layout import Layout
from annotation.importing.options import PANEL_PREFIX, ROLES, wants_gold
from annotation.importing.roles import CellFault, RoleReader
from annotation.importing.sources.tool_file import ToolFile
from annotation.matching import fold_name
from annotation.messages import Message, Option
from annotation.tables import Cell
from annotation.tables.nested import list_paths
from annotation.tables.paths import ColumnPath
from annotation.tables.reshaping import Stacked
from annotation.text import count_of, join_words

# What R, pandas and databases write for a missing value. In an attribute, the others are more likely meant.
_TOOLS_WORDS = frozenset(("NA", "NaN", "nan", "NaT", "<NA>", "NULL", "\\N"))
WORDS_FOR_NOTHING = _TOOLS_WORDS | {"None", "null", "N/A", "n/a", "#N/A", "."}
_LONGEST_WORD = max(map(len, WORDS_FOR_NOTHING))  # so that no response is hashed to be looked up
_MANGLED = re.compile(r"\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d(\.\d+)?E\+\d\d")
_ENDINGS, _ROWS_TO_FIND_ENDING = ("finish_reason", "stop_reason", "done_reason"), 10
_UNFINISHED = re.compile("length|max_tokens|content_filter|safety|error", re.IGNORECASE)


def _offer_labels(codebook: Codebook | None) -> Option:
    gold, swapped = wants_gold(codebook), bool(codebook and codebook.on_pairs)
    return Option(
        f"give --coder NAME=COL, --mapper NAME=COL{', --swapped NAME=COL for its other order' * swapped}"
        f"{', --final COL or --column gold=COL' if gold else ' or --final COL'}"
        "; for one rating a row, --column coder=COL or mapper=COL.",
        "set the column to “One coder’s labels”, “One mapper’s labels”"
        f"{', “Final labels” or “Gold label”' if gold else ' or “Final labels”'}; "
        "for one rating a row, set the raters’ names to “Each row’s coder” or “Each row’s mapper”.",
    )


def offer_missing(word: str) -> Option:
    return Option(f"give --missing {shlex.quote(word)}", f"type {word} under “Words for nothing”")


def offer_panel(panel: Panel, column: str) -> Option:
    flag = shlex.quote(f"{PANEL_PREFIX * (panel.attribute in ROLES)}{panel.attribute}={column}")
    return Option(f"give --column {flag}", f"set the column to “Panel: {panel.title}”")


def offer_attribute(name: str) -> Option:
    return Option(f"give --attribute {shlex.quote(name)}", "set it to “Attribute only”")


class Doubts:
    def __init__(self, layout: Layout, roles: RoleReader) -> None:
        self._layout, self._roles, self._table, self._advisor = layout, roles, layout.table, layout.advisor
        self._sample: list[list[Cell]] = []
        self._words: Counter[tuple[str, int]] = Counter()
        self._ending: ColumnPath | None = None
        """Where a row says why its reply ended."""
        self._unfinished: list[int] = []
        self._first_lines: dict[tuple[str, int], int] = {}
        self._conditions: dict[str, str] | None = {} if "condition" in layout.roles else None
        """Each item's, until one has two."""

    def watch(self, line: int, cells: list[Cell]) -> None:
        if len(self._sample) < SAMPLE_ROWS:
            self._sample.append(cells)
            if not self._ending and len(self._sample) <= _ROWS_TO_FIND_ENDING and "response" in self._layout.roles:
                self._ending = self._find_ending(cells)
        if self._ending and isinstance(ending := self._ending.read(cells), str) and _UNFINISHED.match(ending):
            self._unfinished.append(line)
        for index, cell in enumerate(cells):
            if cell and len(cell) <= _LONGEST_WORD and isinstance(cell, str) and cell in WORDS_FOR_NOTHING:
                self._words[cell, index] += 1
                self._first_lines.setdefault((cell, index), line)
        if self._conditions is not None:
            with suppress(CellFault):
                item, condition = (self._roles.read_key(role, cells) for role in ("item", "condition"))
                if condition and self._conditions.setdefault(item, condition) != condition:
                    self._conditions = None

    def _find_ending(self, cells: list[Cell]) -> ColumnPath | None:
        """In a column of its own, or beside the response."""
        if isinstance(self._table, ToolFile):
            return None
        source = self._layout.roles["response"][0]
        for index, name in enumerate(self._table.columns):
            for path, _ in list_paths(cells[index]) if index == source.index and source.path else [((), None)]:
                if fold_name((name, *path)[-1]) in _ENDINGS:
                    return ColumnPath(self._table, ".".join((name, *path)), index, path)
        return None

    def finish(self) -> None:
        self._advisor.rows = self._sample

    def list_hints(self) -> Iterator[Message]:
        """Doubts that may also be why the file is refused."""
        yield from self._doubt_words()
        yield from self._doubt_item()
        yield from self._doubt_gold()
        layout = self._layout
        unanswered = not (layout.on_prompts or layout.labels or layout.long or "response" in self._roles.given)
        if unanswered and not layout.has_sides and (found := self._advisor.find_text("response", layout.used)):
            cause = f"{self._table.name} has no column of responses, and {found.name!r} is kept as an attribute."
            yield Message(cause, " If it holds them, ", found.offer("response"), ".")

    def list_notices(self) -> Iterator[str]:
        layout, file = self._layout, self._table.name
        attributes = {index for index, _ in layout.attributes}
        others = {*range(len(self._table.columns))} - attributes | {column.index for column in layout.columns}
        if names := ", ".join(repr(found.name) for found in self._advisor.find_labels(others)[:20]):
            cause = f"{file}: kept as attributes, though they look like labels: {names}."
            yield Message(cause, " To import labels, ", _offer_labels(layout.codebook))
        yield from self._doubt_errors()
        yield from self._doubt_roles()
        yield from self._doubt_dates()
        if self._ending and self._unfinished:
            yield (
                f"{self._table.where(self._unfinished[0])}: {self._ending.name!r} says that the reply was cut off or "
                f"withheld, in {count_of(len(self._unfinished), 'row')}. Any text that these have is read as an answer."
            )
        if self._conditions and (count := len(set(self._conditions.values()))) > 1:
            name = layout.roles["condition"][0].name
            yield Message(
                f"{file}: {name!r} was read as the condition that a system ran under, so each system is scored apart "
                f"under each of its {count:,} values. But no item has two. "
                "If it describes the item, as a diagnosis does, ",
                offer_attribute(name),
                ".",
            )

    def _doubt_words(self) -> Iterator[Message]:
        layout, places = self._layout, defaultdict(list)
        texts = {
            column.index for role, group in layout.roles.items() if role not in ("gold", "label") for column in group
        }
        for word, index in self._words:
            is_meant = word in self._table.missing or (index not in texts and layout.is_label(word))
            if not is_meant and (index in layout.used or word in _TOOLS_WORDS):
                places[word].append(index)
        for word, indexes in places.items():
            where = self._table.where(min(self._first_lines[word, index] for index in indexes))
            cells = count_of(sum(self._words[word, index] for index in indexes), "cell")
            names = join_words(
                [repr(self._table.columns[index]) for index in indexes[:5]] + ["others"] * (len(indexes) > 5)
            )
            cause = f"{where}: {word!r} is read as text, in {cells} of {names}."
            yield Message(cause, " If it stands for a missing value, ", offer_missing(word), ".")

    def _doubt_item(self) -> Iterator[Message]:
        """Tools give each result an `id` of its own, beside the id of what was asked."""
        layout = self._layout
        if not layout.named_item and [fold_name(column.name) for column in layout.roles.get("item", [])] == ["id"]:
            found = layout.find_key()
            if found and found.is_named(ITEM_ID) and not found.path:
                cause = f"{self._table.name}: the item is read from 'id'. If {found.name!r} holds your items' ids, "
                yield Message(cause, found.offer("item"), ".")

    def _doubt_gold(self) -> Iterator[Message]:
        """Data sets of questions often call their reference answer so."""
        layout, codebook = self._layout, self._layout.codebook
        if not codebook or wants_gold(codebook) or "gold" not in layout.roles:
            return
        column, filled = layout.roles["gold"][0], {each.attribute for each in layout.inherited}
        panel = next((panel for panel in codebook.panels if panel.attribute not in filled), None)
        if panel and any(
            isinstance(cell := column.read(cells), str) and not layout.is_label(cell) for cells in self._sample
        ):
            cause = f"{self._table.name}: this study needs no gold. If {column.name!r} holds its “{panel.title}”, "
            yield Message(cause, offer_panel(panel, column.name), ".")

    def _doubt_roles(self) -> Iterator[Message]:
        layout, file = self._layout, self._table.name
        whole = {found.index: found for found in self._advisor.candidates if not found.path}
        systems, responses = (
            [whole[c.index] for c in layout.roles.get(role, []) if c.index in whole] for role in ("system", "response")
        )
        for found in (found for found in systems if any(len(text.split()) > 6 for text in found.texts)):
            cause = f"{file}: {found.name!r} is read as the system's name. If it holds system prompts, "
            yield Message(cause, offer_attribute(found.name), ".")
        if isinstance(self._table, Stacked) and any(map(self._advisor.holds_labels, responses)):
            yield Message(
                f"{file}: the wide columns are read as responses, though they look like labels. To import labels, ",
                Option(
                    "add --mapper NAME=response or --coder NAME=response.",
                    "set one of them to “One mapper’s labels” or “One coder’s labels”.",
                ),
            )

    def _doubt_errors(self) -> Iterator[Message]:
        if "response" in self._roles.given and self._roles.given.isdisjoint(("failed", "error")):
            for found in self._advisor.candidates:
                steps = [fold_name(step) in ("error", "error_message") for step in (found.column, *found.path)]
                if found.index not in self._layout.used and any(steps) and found.filled:
                    whole = Candidate(found.column, found.index, found.path[: steps.index(True)], ())
                    cause = f"{self._table.name}: some rows have an error, at {whole.name!r}."
                    yield Message(cause, " To count them as failed generations, ", whole.offer("error"), ".")
                    return

    def _doubt_dates(self) -> Iterator[str]:
        """A spreadsheet turns the id 1-2 into a date, and a long one into 1.2E+15."""
        for column in {column.index: column for column in self._layout.columns}.values():
            is_item = column in self._layout.roles.get("item", ())
            texts = (cell for cells in self._sample if is_item and isinstance(cell := column.read(cells), str))
            if column.index in self._table.dates or any(map(_MANGLED.fullmatch, texts)):
                yield (
                    f"{self._table.name}: the column {column.name!r} has dates or rounded numbers, which is what a "
                    "spreadsheet makes of text such as 1-2. If so, format the column as text and fill it in again."
                )

    def name_prompt(self) -> Message | None:
        if "prompt" not in self._roles.given and (found := self._advisor.find_text("prompt", self._layout.used)):
            return Message(f" If {found.name!r} holds the prompts, ", found.offer("prompt"), ".")
        return None

    def tell_apart(self, items: Collection[str]) -> Message | None:
        return KeyFinder(self._layout, self._roles).tell_apart(items)
