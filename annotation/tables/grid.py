"""What sheets and delimited files share: a header row, with cells lined up under it."""

from collections.abc import Iterable, Iterator

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import repair_text
from annotation.tables.header import Header, Record, is_blank
from annotation.tables.names import check_columns, strip_name
from annotation.tables.table import Table, Tally

_MOST_FAULTS = 5
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}
_PROBABLY_CUT = (
    f"a cell has exactly {limits.WORKBOOK_CELL_CHARACTERS:,} characters, the most that Excel holds, "
    "so it was probably cut. Check it against the original."
)


class Grid(Table):
    def __init__(self, name: str, unit: str, header: Header) -> None:
        super().__init__(name, unit)
        self.header = header
        self._names = [strip_name(cell) for cell in header.cells]
        self._kept: list[int] = []
        self._row_numbers = False
        if header.above:
            title = next(cell for cell in header.above[0][1] if cell.strip())
            self.notices.append(
                f"{self.where(header.line)}: taken as the header. What stands above it was skipped ({title[:60]!r})."
            )
        rows = [cells for _, cells in header.below if not self._repeats_header(cells)]
        for position, written in enumerate(self._names):
            if column := written or self._name_column(position, rows):
                self._kept.append(position)
                self.columns.append(repair_text(column))
        check_columns(self.columns, self.where(header.line))

    def _name_column(self, position: int, rows: list[list[str]]) -> str | None:
        """A name for a column that has none, or None if it holds nothing worth keeping."""
        values = [cells[position] for cells in rows if position < len(cells)]
        if is_blank(values):
            return None
        where = self.where(self.header.line)
        if position == 0 and all(value.isdecimal() for value in values):
            self._row_numbers = True
            self.notices.append(f"{where}: the unnamed first column of row numbers was left out. Name it to keep it.")
            return None
        column = f"column_{position + 1}"
        self.notices.append(f"{where}: column {position + 1} has no name, so it is called {column}.")
        return column

    def _repeats_header(self, cells: list[str]) -> bool:
        names = self._names
        if len(names) < 2 or len(cells) < 2 or cells[1].strip() != names[1]:
            return False
        # Joining files leaves a byte-order mark in front of the second header's opening quote.
        return [strip_name(cell).strip('"') for cell in cells[: len(names)]] == names

    def _align(self, records: Iterable[Record], tally: Tally) -> Iterator[Record]:
        """The records below the header, each with one cell for each column."""
        kept, width = self._kept, len(self._names)
        used = {*kept, 0} if self._row_numbers else set(kept)
        last: Record = 0, []
        for line, cells in self._keep_sound(records, used, tally):
            if not len(cells) == len(kept) == width:
                cells = [cells[position] if position < len(cells) else "" for position in kept]
            if limits.WORKBOOK_CELL_CHARACTERS in map(len, cells):
                tally.add(_PROBABLY_CUT, line)
            yield (last := (line, cells))
        if last[1] and last[1][0].strip(" :").casefold() in _TOTALS:
            tally.add("the last row looks like a total, but was read as data. Remove it if it is one.", last[0])

    def _keep_sound(self, records: Iterable[Record], used: set[int], tally: Tally) -> Iterator[Record]:
        """Reads on past rows that do not fit the header, so as to refuse them together."""
        faults: list[str] = []
        try:
            for line, cells in records:
                if line <= self.header.line or is_blank(cells):
                    continue
                if self._repeats_header(cells):
                    tally.add("a repeat of the header was skipped.", line)
                    continue
                try:
                    self._check_width(line, cells)
                    if not len(cells) == len(self._kept) == len(self._names):
                        self._check_unnamed(line, cells, used)
                except Refusal as refusal:
                    faults.append(str(refusal))
                    if len(faults) == _MOST_FAULTS:
                        faults.append(f"The rows after {self.unit} {line} were not checked.")
                        break
                else:
                    yield line, cells
        except Refusal as refusal:
            faults.append(str(refusal))
        if faults:
            raise Refusal("\n".join(faults))

    def _check_width(self, line: int, cells: list[str]) -> None:
        """Any width will do where a cell knows its own column, as in a sheet."""

    def _check_unnamed(self, line: int, cells: list[str], used: set[int]) -> None:
        for position, cell in enumerate(cells):
            if position not in used and cell.strip():
                raise Refusal(
                    f"{self.where(line)}: {cell[:40]!r} is in column {position + 1}, which has no name. "
                    f"Name the column in {self.unit} {self.header.line}, or remove the value."
                )
