"""Finds a column, or a value nested in one, by the name that a user gave."""

import json
from dataclasses import dataclass
from typing import Any

from annotation.errors import Refusal, suggest
from annotation.tables import Cell, TableFile, fold_name, limits
from annotation.tables.cells import Remarks, make_cells


@dataclass(eq=False)
class ColumnPath:
    table: TableFile
    name: str
    index: int
    path: tuple[str, ...] = ()
    found: bool = False
    """Whether any row had the path. If none did, it is misspelled."""
    nearby: tuple[str, ...] = ()

    def read(self, cells: list[Cell]) -> Cell:
        return self._follow(cells[self.index]) if self.path else cells[self.index]

    def _follow(self, value: Any) -> Cell:
        value = parse_nested(value, self.table)
        for step in self.path:
            if isinstance(value, list) and step in map(str, range(-len(value), len(value))):
                value = value[int(step)]
            elif isinstance(value, dict) and step in value:
                value = value[step]
            else:
                self.nearby = tuple(value) if isinstance(value, dict) else self.nearby
                return None
        self.found = True
        found: Cell = value
        return found

    def check_found(self) -> None:
        if self.path and not self.found:
            hint = suggest(self.path[-1], self.nearby) if self.nearby else "Check the path."
            raise Refusal(f"{self.table.name}: no row has a value at {self.name!r}. {hint}")


def parse_nested(cell: Cell, table: TableFile) -> Cell:
    """A CSV cell holds an object or a list as JSON text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        try:
            return make_cells([json.loads(cell)], table.where, 0, Remarks())[0]
        except (ValueError, RecursionError, Refusal):
            pass
    return cell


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

    def require(self, name: str) -> ColumnPath:
        if column := self.find(name):
            return column
        steps = name.split(".")
        for end in range(min(len(steps) - 1, limits.MAX_NESTING), 0, -1):
            if outer := self.find(".".join(steps[:end])):
                return ColumnPath(self.table, name, outer.index, tuple(steps[end:]))
        raise Refusal(f"{self.table.name} has no column {name!r}. {suggest(name, self.table.columns)}")

    def require_several(self, names: str) -> list[ColumnPath]:
        """`COL+COL`, unless that is itself a column's name."""
        return [self.require(name) for name in ([names] if self.find(names) else names.split("+"))]
