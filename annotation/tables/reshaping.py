"""Tables that make several rows of each row of another: one for each record in a list, or for each of some columns."""

import re
from collections import defaultdict
from collections.abc import Iterator

from annotation.errors import Refusal
from annotation.matching import fold_name
from annotation.tables import limits
from annotation.tables.cells import Cell, Remarks
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnIndex, ColumnPath
from annotation.tables.reading import Record, RecordFile, Row, TableFile

_MOST_COMMAS, _MOST_WORDS = 20, 200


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
    """A wide table as a long one. `key` has each of the names in turn, and `value` the cell of that name's column.

    Columns such as `north_label` and `south_label`, beside `north` and `south`, become the one column `label`.
    """

    def __init__(self, table: TableFile, named: dict[str, ColumnPath], key: str, value: str) -> None:
        super().__init__(table.name, table.unit)
        self._table, self._names, self.stacked, self.key = table, list(named), list(named.values()), key
        spread = {column.index for column in self.stacked}
        others = [index for index in range(len(table.columns)) if index not in spread]
        self._paired = self._pair_columns(others, {key, value})
        paired = {index: name for name, indexes in self._paired.items() for index in indexes.values()}
        self._kept = [index for index in others if index not in paired]
        self.columns = [key, value, *(table.columns[index] for index in self._kept), *self._paired]
        self.aliases = {fold_name(table.columns[index]): name for index, name in paired.items()}
        self.aliases |= {fold_name(column.name): value for column in self.stacked}
        self.shared = range(2, 2 + len(self._kept))
        """The columns whose cell is the same for every name."""
        self.notices, self.counters, self.index = table.notices, table.counters, table.index
        for name in self.columns[2:]:
            if fold_name(name) in (key, value):
                raise Refusal(f"{self.name} has a column {name!r}, which the wide columns give as well. Rename it.")

    def _pair_columns(self, indexes: list[int], taken: set[str]) -> dict[str, dict[str, int]]:
        """By the name that they get, and then by the name that each holds."""
        names = {fold_name(name): name for name in self._names}
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for index in indexes:
            words = fold_name(self._table.columns[index]).split("_")[:_MOST_WORDS]
            cuts = ((words[:n], words[n:]) for n in range(len(words) - 1, 0, -1))
            splits = (split for start, end in cuts for split in ((start, end), (end, start)))
            if found := next(((own, rest) for own, rest in splits if "_".join(own) in names), None):
                groups["_".join(found[1])][names["_".join(found[0])]] = index
        groups = {name: own for name, own in groups.items() if len(own) > 1}
        paired = {index for own in groups.values() for index in own.values()}
        taken |= {fold_name(self._table.columns[index]) for index in indexes if index not in paired}
        return {f"own_{name}" if name in taken else name: own for name, own in groups.items()}

    def is_missing(self, cell: Cell) -> bool:
        return self._table.is_missing(cell)

    def where(self, line: int) -> str:
        """By its number, since a column's name would tie a label to its item or system."""
        row, position = divmod(line, limits.MAX_COLUMNS)
        return f"{self._table.where(row)}, column {self.stacked[position].index + 1}"

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        for line, cells in self._table.rows():
            kept = [cells[index] for index in self._kept]
            for position, (name, column) in enumerate(zip(self._names, self.stacked, strict=True)):
                own = (cells[indexes[name]] if name in indexes else None for indexes in self._paired.values())
                yield line * limits.MAX_COLUMNS + position, [name, column.read(cells), *kept, *own]
        for column in self.stacked:
            column.check_found()
        self.dates = {index + 2 for index, outer in enumerate(self._kept) if outer in self._table.dates}


def name_columns(table: TableFile, names: str) -> dict[str, ColumnPath]:
    """The columns `A,B`, by the system or item that each stands for. A name may have commas, as a question does."""
    index, parts = ColumnIndex(table), names.split(",")
    found: dict[str, ColumnPath] = {}
    while parts:
        count = next((n for n in range(min(len(parts), _MOST_COMMAS), 1, -1) if index.find(",".join(parts[:n]))), 1)
        name, parts = ",".join(parts[:count]).strip(), parts[count:]
        if name.count("*") == 1 and not index.find(name):
            matched = _match_columns(table, name) or {name: name}
            found |= {own: index.require(column) for own, column in matched.items()}
        elif name:
            column = index.require(name)
            found[column.name] = column
    # `by.north` and `by.south` are north and south, and so are `north.text` and `south.text`.
    outer = [table.columns[column.index] for column in found.values()]
    if all(column.path for column in found.values()) and len(set(outer)) in (1, len(outer)):
        is_one = len(set(outer)) < len(outer)
        return {".".join(c.path) if is_one else name: c for name, c in zip(outer, found.values(), strict=True)}
    return found


def _match_columns(table: TableFile, pattern: str) -> dict[str, str]:
    """`*_answer` makes north of `north_answer`. `Q*` gives Q1 whole, and not Qualtrics' own `Q_Language`."""
    start, end = pattern.split("*")
    before = f"{re.escape(start)}(" if start.endswith(("_", ".")) else f"({re.escape(start)}(?!_)"
    after = f"){re.escape(end)}" if end.startswith(("_", ".")) else f"{re.escape(end)})"
    fits = re.compile(f"{before}.+{after}", re.IGNORECASE | re.DOTALL)
    return {match[1]: name for name in table.columns if name not in table.counters and (match := fits.fullmatch(name))}
