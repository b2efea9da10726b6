"""What each column of some files holds, and the roles that have been found for them so far."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotation.codebook import Codebook
from annotation.importing.doubts import WORDS_FOR_NOTHING
from annotation.importing.label_layout import LabelLayout
from annotation.importing.options import ATTRIBUTE
from annotation.importing.uploads.choices import ColumnChoice, FileChoices, make_file_options
from annotation.matching import fold_name
from annotation.tables import Cell, TableFile
from annotation.tables.paths import ColumnPath
from annotation.tables.reshaping import Stacked

_MOST_VALUES, _LONGEST_VALUE, _ROWS_COMPARED = 500, 200, 20_000


def naming(words: str) -> re.Pattern[str]:
    """Finds any of these as whole words of a folded name. A number may follow, as in `gpt4`."""
    return re.compile(rf"(?:^|_)(?:{'|'.join(words.split())})(?![a-z])")


@dataclass(eq=False)
class Column:
    source: ColumnPath
    counts: Counter[str] = field(default_factory=Counter)
    """Of its first few hundred different texts. Long ones and nested values are counted as ""."""
    marks: list[int] = field(default_factory=list)
    """A hash for each of the first rows of each file; 0 for a blank."""
    longest: int = 0
    first: Cell = None

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def words(self) -> str:
        return fold_name(self.name)

    @property
    def is_short(self) -> bool:
        return bool(self.counts) and "" not in self.counts

    def share(self, test: Callable[[str], object]) -> float:
        """Of its values, leaving out those such as NA."""
        counts = {text: count for text, count in self.counts.items() if text not in WORDS_FOR_NOTHING or test(text)}
        return sum(count for text, count in counts.items() if text and test(text)) / (sum(counts.values()) or 1)

    def add(self, cell: Cell, *, compared: bool) -> None:
        text = cell.strip() if isinstance(cell, str) else repr(cell) if cell else ""
        if compared:
            self.marks.append(hash(text))
        if text:
            self.longest, self.first = max(self.longest, len(text)), self.first or cell
            value = text if isinstance(cell, str) and len(text) <= _LONGEST_VALUE else ""
            if value in self.counts or len(self.counts) < _MOST_VALUES:
                self.counts[value] += 1


def count_keys(columns: Iterable[Column]) -> int:
    return len(set(zip(*(column.marks for column in columns), strict=True)))


def decides(keys: Sequence[Column], values: Iterable[Column]) -> bool:
    """Whether rows with the same keys have the same values, blanks apart."""
    rows = list(zip(*(column.marks for column in keys), strict=True))
    for column in values:
        seen: dict[tuple[int, ...], int] = {}
        if any(mark and seen.setdefault(row, mark) != mark for row, mark in zip(rows, column.marks, strict=True)):
            return False
    return True


class Profile:
    """Of files that have the same columns. What a person has chosen already stands."""

    def __init__(self, tables: list[TableFile], choices: list[FileChoices], codebook: Codebook) -> None:
        self.tables, self.choices, self._codebook = tables, choices, codebook
        self.chosen = list(choices[0].columns)
        self.notes: list[str] = []
        self.columns: dict[str, Column] = {}
        self.roles: dict[str, list[Column]] = {}
        self.layout = self._lay_out(0)
        self.origin = Column(ColumnPath(tables[0], "", -1))
        """Which file each row is from."""

    def _lay_out(self, position: int) -> LabelLayout:
        choices = self.choices[position].model_copy(update={"columns": self.chosen})
        return LabelLayout(self.tables[position], make_file_options(choices, self._codebook), self._codebook, _never)

    def read(self, wanted: Callable[[str], object]) -> None:
        """Every plain column, and the paths that have a role or whose folded names are `wanted`."""
        layout = self.layout = self._lay_out(0)
        table = layout.table
        plain = [ColumnPath(table, name, index) for index, name in enumerate(table.columns)]
        paths = (each for each in layout.advisor.candidates if each.path and wanted(fold_name(each.name)))
        inside = [ColumnPath(table, each.name, each.index, each.path) for each in paths][:_MOST_VALUES]
        self.columns = {source.name: Column(source) for source in (*plain, *inside, *layout.columns)}
        for position in range(len(self.tables)):
            for number, (_, cells) in enumerate((self._lay_out(position) if position else layout).table.rows()):
                self.origin.add(str(position), compared=number < _ROWS_COMPARED)
                for column in self.columns.values():
                    column.add(column.source.read(cells), compared=number < _ROWS_COMPARED)
        self.roles = {role: [self.columns[each.name] for each in group] for role, group in layout.roles.items()}
        if "gold" not in layout.options.columns:  # whose name alone says too little
            self.roles.pop("gold", None)

    @property
    def labelled(self) -> list[Column]:
        """The columns of labels that were chosen, or that the importer knows by itself."""
        return [
            self.columns[each.name] for labels in self.layout.labels for each in labels.columns if each != labels.note
        ]

    @property
    def free(self) -> list[Column]:
        taken = {fold_name(choice.column) for choice in self.chosen} | {*map(fold_name, self.layout.table.counters)}
        used = {*self.labelled, *(column for group in self.roles.values() for column in group)}
        return [each for each in self.columns.values() if each not in used and each.words not in taken and each.counts]

    def has(self, role: str) -> bool:
        return role in (self.roles if self.columns else self.layout.roles) or role in self.layout.constants

    def list_roles(self, *roles: str) -> list[Column]:
        return [column for role in roles for column in self.roles.get(role, ())]

    def choose(self, name: str, role: str, rater: str = "") -> None:
        self.chosen.append(ColumnChoice(column=name, role=role, rater=rater))
        if name in self.columns and role != ATTRIBUTE:
            self.roles.setdefault(role, []).append(self.columns[name])

    def choose_key(self, columns: list[Column]) -> None:
        """One column may be a part of the item's id and have a role besides."""
        busy = {column for role, group in self.roles.items() if role != "item" for column in group}
        self.chosen = [choice for choice in self.chosen if choice.role != "item"]
        for column in columns:
            if own := next((choice for choice in self.chosen if choice.column == column.name), None):
                own.in_key = True
            elif column in busy or len(columns) > 1:
                self.chosen.append(ColumnChoice(column=column.name, in_key=True))
            else:
                self.chosen.append(ColumnChoice(column=column.name, role="item"))
        self.roles["item"] = columns

    def finish(self) -> list[FileChoices]:
        """In the files' order, as the page's form will send them back."""
        places = {name: column.source.index for name, column in self.columns.items()}
        columns = sorted(self.chosen, key=lambda choice: places.get(choice.column, -1))
        if isinstance(wide := self.layout.table, Stacked):  # the page lists the file's own columns
            for name in self.layout.unstacked.columns:
                for choice in (each for each in columns if each.column == wide.aliases.get(fold_name(name))):
                    choice.column = name
            columns.sort(key=lambda choice: (*self.layout.unstacked.columns, choice.column).index(choice.column))
        return [choices.model_copy(update={"columns": columns}) for choices in self.choices]


def _never(text: str) -> bool:
    return False
