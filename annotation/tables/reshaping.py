"""Tables that make several rows of each row of another: one for each record in a list, or for each of some columns."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from annotation.errors import Refusal
from annotation.matching import fold_name
from annotation.tables import limits
from annotation.tables.cells import Cell, Remarks
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnIndex, ColumnPath
from annotation.tables.reading import Record, RecordFile, Row, TableFile

_MOST_COMMAS = 20


class Unnested(RecordFile):
    """A row for each record in a list, with the cells of the row that holds the list."""

    def __init__(self, table: TableFile, column: ColumnPath) -> None:
        self._table, self._column = table, column
        self._outer = [(i, name) for i, name in enumerate(table.columns) if column.path or i != column.index]
        super().__init__(table.name, table.unit)
        column.check_found()
        self.notices, self.counters, self.index = table.notices, table.counters, table.index
        self.missing = table.missing

    def read_records(self, remarks: Remarks) -> Iterator[Record]:
        taken, prefix = {fold_name(name) for _, name in self._outer}, self._column.name
        for line, cells in self._table.rows():
            records = parse_nested(self._column.read(cells)) or [{}]
            if not isinstance(records, list):
                raise Refusal(f"{self._table.where(line)}: {prefix!r} is not a list. Name a list of records.")
            for record in records:
                inner = record.items() if isinstance(record, dict) else [(prefix, record)]
                own = {f"{prefix}.{key}" if fold_name(key) in taken else key: value for key, value in inner}
                yield line, {name: cells[index] for index, name in self._outer} | own


class Stacked(TableFile):
    """A wide table as a long one: `key` has the name of each of `columns` in turn, and `value` has its cell."""

    def __init__(self, table: TableFile, columns: Sequence[ColumnPath], key: str, value: str) -> None:
        super().__init__(table.name, table.unit)
        self._table, self.stacked, self.key = table, columns, key
        spread = {column.index for column in columns}
        self._kept = [index for index in range(len(table.columns)) if index not in spread]
        self.columns = [key, value, *(table.columns[index] for index in self._kept)]
        self.notices, self.counters, self.index = table.notices, table.counters, table.index
        for name in self.columns[2:]:
            if fold_name(name) in (key, value):
                raise Refusal(f"{self.name} has a column {name!r}, which the wide columns give as well. Rename it.")

    def is_missing(self, cell: Cell) -> bool:
        return self._table.is_missing(cell)

    def where(self, line: int) -> str:
        """By its number, since a column's name would tie a label to its item or system."""
        row, position = divmod(line, limits.MAX_COLUMNS)
        return f"{self._table.where(row)}, column {self.stacked[position].index + 1}"

    def _list_names(self) -> list[str]:
        """`by.north` and `by.south` give north and south, and so do `north.text` and `south.text`."""
        outer = [self._table.columns[column.index] for column in self.stacked]
        if len(set(outer)) == len(outer):
            return outer
        return [".".join(c.path) if len(set(outer)) == 1 and c.path else c.name for c in self.stacked]

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        names = self._list_names()
        for line, cells in self._table.rows():
            kept = [cells[index] for index in self._kept]
            for position, column in enumerate(self.stacked):
                yield line * limits.MAX_COLUMNS + position, [names[position], column.read(cells), *kept]
        for column in self.stacked:
            column.check_found()
        self.dates = {index + 2 for index, outer in enumerate(self._kept) if outer in self._table.dates}


def list_columns(table: TableFile, names: str) -> list[ColumnPath]:
    """`A,B`, where a name may itself have commas, as a form's question does. `Q*` is every column that starts so."""
    index, parts = ColumnIndex(table), names.split(",")
    found: dict[str, ColumnPath] = {}
    while parts:
        count = next((n for n in range(min(len(parts), _MOST_COMMAS), 1, -1) if index.find(",".join(parts[:n]))), 1)
        name, parts = ",".join(parts[:count]).strip(), parts[count:]
        if "*" in name and not index.find(name):
            pattern = name.casefold().replace("[", "[[]").replace("?", "[?]")
            fitting = [c for c in table.columns if c not in table.counters and fnmatchcase(c.casefold(), pattern)]
            found |= {column: index.require(column) for column in fitting or [name]}
        elif name:
            column = index.require(name)
            found[column.name] = column
    return list(found.values())
