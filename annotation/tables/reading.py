"""What every format's reader is given, and what it returns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from annotation.matching import fold_name, strip_name
from annotation.tables import limits
from annotation.tables.cells import Cell, Remarks, make_cells, repair_text
from annotation.tables.names import check_columns

Row = tuple[int, list[Cell]]
Record = tuple[int, dict[str, Any]]
ROW_NUMBER = "row_number"
_KEYS_CHECKED_BY_LINE = 200


@dataclass(frozen=True)
class Hints:
    """What helps to find the table in a file. A format ignores those that do not apply to it."""

    expected: Collection[str] = frozenset()
    """Folded column names that the caller hopes for."""
    sheet: str | None = None
    records: str | None = None
    """The path of the list that holds the rows."""

    def count_matches(self, names: Iterable[str]) -> int:
        plausible = {fold_name(name) for name in names if len(name) < 200 and "\t" not in name.strip()}
        return len(plausible.intersection(self.expected))


class TableFile:
    """A file's column names and rows. `notices` is complete once `rows()` has run to its end."""

    def __init__(self, name: str, unit: str = "line") -> None:
        self.name = name
        self.unit = unit
        self.columns: list[str] = []
        self.notices: list[str] = []
        self.missing: frozenset[str] = frozenset()
        """Words that are read as an empty cell."""
        self.counters: set[str] = set()
        """Columns that only count the rows. They are left out unless they are given a role."""
        self.index: str | None = None
        """The column of the keys that the file keeps its rows under."""
        self.aliases: dict[str, str] = {}
        """Other names for its columns, folded."""
        self.took_records = False
        """Whether the rows are those of one list in the file. If not, each row may hold a list."""
        self.dates: set[int] = set()
        """The columns, by position, in which a workbook has a date. Complete when `notices` is."""
        self._numbered = False

    def number_rows(self) -> None:
        self.columns.append(ROW_NUMBER)
        self.counters.add(ROW_NUMBER)
        self._numbered = True

    def rows(self) -> Iterator[Row]:
        """Each record's first line and its cells, aligned with `columns`. Every call reads the file afresh."""
        rows = self._read(remarks := Remarks())
        if self.missing:
            rows = self._blank_missing(rows)
        if self._numbered:
            rows = ((line, [*cells, str(number)]) for number, (line, cells) in enumerate(rows, 1))
        yield from rows
        self.notices.extend([notice for notice in remarks.describe(self.where) if notice not in self.notices])

    def where(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def is_missing(self, cell: Cell) -> bool:
        return isinstance(cell, str) and cell.strip() in self.missing

    def _blank_missing(self, rows: Iterator[Row]) -> Iterator[Row]:
        for line, cells in rows:
            if any(cells := [None if self.is_missing(cell) else cell for cell in cells]):
                yield line, cells

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        raise NotImplementedError


class RecordFile(TableFile):
    """For a format whose rows name their own columns. A subclass gives `read_records`."""

    def __init__(self, name: str, unit: str, keys: Iterable[str] | None = None) -> None:
        """Without `keys`, the file is read through to find them."""
        super().__init__(name, unit)
        self._keys: dict[str, None] = {}
        if keys is None:
            self._collect_keys()
        else:
            self._add_keys(keys)
        check_columns(self.columns, name)

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        raise NotImplementedError

    def _collect_keys(self) -> None:
        for line, record in self.read_records(Remarks()):
            if not record.keys() <= self._keys.keys():
                self._add_keys(record)
                # Checked as they grow, to name the line; with very many keys that would take too long.
                if not _KEYS_CHECKED_BY_LINE < len(self._keys) <= limits.MAX_COLUMNS:
                    check_columns(self.columns, self.where(line))

    def _add_keys(self, keys: Iterable[str]) -> None:
        for key in [key for key in keys if key not in self._keys]:
            self._keys[key] = None
            self.columns.append(repair_text(strip_name(key)) or f"column_{len(self.columns) + 1}")

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        for line, record in self.read_records(remarks):
            if record:
                yield line, make_cells([record.get(key) for key in self._keys], self.where, line, remarks)
