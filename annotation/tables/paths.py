"""Finds a column, or a value nested in one, by the name that a user gave."""

from dataclasses import dataclass

from annotation.errors import Refusal, suggest
from annotation.matching import find_spelling, fold_name
from annotation.tables import limits
from annotation.tables.cells import Cell
from annotation.tables.nested import follow_path, split_path
from annotation.tables.reading import TableFile


class NoColumn(Refusal):
    """A file lacks a column that was named. Another file may have it."""


@dataclass(eq=False)
class ColumnPath:
    table: TableFile
    name: str
    index: int
    path: tuple[str, ...] = ()
    found: bool = False
    """Whether any row had the path. If none did, it is misspelled."""
    nearby: tuple[str, ...] = ()
    """The step that led nowhere, then the keys that were there instead."""

    def read(self, cells: list[Cell]) -> Cell:
        if not self.path:
            return cells[self.index]
        value, taken = follow_path(cells[self.index], self.path)
        if taken < len(self.path):
            self.nearby = (self.path[taken], *value) if isinstance(value, dict) else self.nearby
            return None
        self.found = True
        return None if self.table.is_missing(value) else value

    def read_obstacle(self, cells: list[Cell]) -> str:
        """The text at which the path stopped, for want of a list or a record."""
        value, taken = follow_path(cells[self.index], self.path)
        stopped = taken < len(self.path) and isinstance(value, str) and not self.table.is_missing(value)
        return str(value).strip() if stopped else ""

    def overlaps(self, other: "ColumnPath") -> bool:
        """Whether one holds the other."""
        steps = zip(self.path, other.path, strict=False)
        return self.index == other.index and all(fold_name(own) == fold_name(theirs) for own, theirs in steps)

    def check_found(self) -> None:
        if self.path and not self.found:
            hint = suggest(self.nearby[0], self.nearby[1:]) if self.nearby else "Check the path."
            raise Refusal(f"{self.table.name}: no row has a value at {self.name!r}. {hint}")


class ColumnIndex:
    def __init__(self, table: TableFile) -> None:
        self.table = table
        self._indexes = {fold_name(name): index for index, name in enumerate(table.columns)}
        self.set_aside: set[int] = set()

    def recognise(self, name: str) -> ColumnPath | None:
        """As `find`, for a name that the user did not give."""
        column = self.find(name)
        return column if column and column.index not in self.set_aside else None

    def find(self, name: str) -> ColumnPath | None:
        index = self._indexes.get(fold_name(name))
        return None if index is None else ColumnPath(self.table, self.table.columns[index], index)

    def _find_loosely(self, name: str) -> ColumnPath | None:
        """WORKERID does not show where its words part. Only a name that the user gave is worth this."""
        joined = find_spelling(name, self.table.columns, lambda text: fold_name(text).replace("_", ""))
        return self.find(joined or self.table.aliases.get(fold_name(name), ""))

    def require(self, name: str) -> ColumnPath:
        if column := self.find(name) or self._find_loosely(name):
            return column
        steps = split_path(name)
        for end in range(min(len(steps) - 1, limits.MAX_NESTING), 0, -1):
            if outer := self.find(".".join(steps[:end])):
                return ColumnPath(self.table, name, outer.index, tuple(steps[end:]))
        known = [column for column in self.table.columns if column not in self.table.counters]
        raise NoColumn(f"{self.table.name} has no column {name!r}. {suggest(name, known)}")

    def require_several(self, names: str) -> list[ColumnPath]:
        """`COL+COL`, unless that is itself a column's name."""
        return [self.require(name) for name in ([names] if self.find(names) else names.split("+"))]
