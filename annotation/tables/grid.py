"""What sheets and delimited files share: a header to find among the first rows, and cells to line up under it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from annotation.errors import Refusal
from annotation.matching import fold_name, strip_name
from annotation.tables import limits
from annotation.tables.cells import Remarks, repair_text
from annotation.tables.names import check_columns
from annotation.tables.reading import Hints, TableFile
from annotation.text import count_of

GridRow = tuple[int, list[str]]
SAMPLE_ROWS = 60
_TITLE_ROWS = 30
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_MOST_FAULTS = 5
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}
_PROBABLY_CUT = (
    f"a cell has exactly {limits.WORKBOOK_CELL_CHARACTERS:,} characters, the most that Excel holds, "
    "so it was probably cut. Check it against the original."
)


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    matches: int
    above: Sequence[GridRow]
    below: Sequence[GridRow]
    subheaders: Sequence[GridRow] = ()
    """Rows under the names that describe the columns, as a survey tool writes them."""


def count_filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(sample: Sequence[GridRow], hints: Hints) -> Header:
    """The first of these non-blank rows, unless there is evidence that it is a title."""
    matches = [hints.count_matches(cells) for _, cells in sample[:_TITLE_ROWS]]
    filled = [count_filled(cells) for _, cells in sample]
    ids = next((row for row, (_, cells) in enumerate(sample[:_TITLE_ROWS]) if _holds_import_ids(cells)), 0)
    index = max(ids - 2, 0) if ids else _find_by_names(matches, filled)
    if index is None:
        index = _find_by_shape(sample, filled)
    start = (
        ids + 1
        if ids
        else index + 1 + any(_holds_questions(sample[index][1], cells) for _, cells in sample[index + 1 : index + 2])
    )
    return Header(*sample[index], matches[index], sample[:index], sample[start:], sample[index + 1 : start])


def _holds_import_ids(cells: list[str]) -> bool:
    """Qualtrics writes each column's name, then its question, then such an id."""
    return 2 * sum(bool(_IMPORT_ID.match(cell)) for cell in cells) > len(cells)


def _holds_questions(names: list[str], cells: list[str]) -> bool:
    """Its workbooks have no row of ids. The row of questions shows by `Response ID` under `ResponseId`."""
    pairs = zip(names, cells, strict=False)
    titles = {fold_name(cell) for name, cell in pairs if len(cell) < 20 and fold_name(name) == fold_name(cell)}
    return "response_id" in titles or titles >= {"start_date", "end_date"}


def _find_by_names(matches: list[int], filled: list[int]) -> int | None:
    best = max(range(len(matches)), key=lambda row: (matches[row], matches[row] and filled[row]))
    if not matches[best]:
        return None
    # A row of data may hold a word such as "model", so what stands above it must look less like a header.
    if all(filled[row] < filled[best] or (matches[best] > 1 and not matches[row]) for row in range(best)):
        return best
    return None


def _find_by_shape(sample: Sequence[GridRow], filled: list[int]) -> int:
    """Titles are lone cells above rows that mostly have several."""
    index = next((row for row, count in enumerate(filled[:_TITLE_ROWS]) if count > 1), 0)
    below = filled[index + 1 :]
    one_name_after_index = len(sample[0][1]) == filled[index] == 2 and not sample[0][1][0]
    return index if 2 * sum(count > 1 for count in below) > len(below) and not one_name_after_index else 0


class GridFile(TableFile):
    def __init__(self, name: str, unit: str, header: Header) -> None:
        super().__init__(name, unit)
        self.header = header
        self._names = [strip_name(cell) for cell in header.cells]
        self._kept: list[int] = []
        self._header_end = header.subheaders[-1][0] if header.subheaders else header.line
        if header.above:
            title = next(cell for cell in header.above[0][1] if cell.strip())
            self.notices.append(
                f"{self.where(header.line)}: taken as the header. What stands above it was skipped ({title[:60]!r})."
            )
        if header.subheaders:
            count = count_of(len(header.subheaders), "further header row")
            self.notices.append(f"{self.where(header.subheaders[0][0])}: skipped {count}, as survey tools write them.")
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
        column = f"column_{position + 1}"
        if position == 0 and all(value.isdecimal() for value in values):
            self.counters.add(column)
        else:
            self.notices.append(
                f"{self.where(self.header.line)}: column {position + 1} has no name, so it is called {column}."
            )
        return column

    def _repeats_header(self, cells: list[str]) -> bool:
        names = self._names
        if len(names) < 2 or len(cells) < 2 or cells[1].strip() != names[1]:
            return False
        # Joining files leaves a byte-order mark in front of the second header's opening quote.
        return [strip_name(cell).strip('"') for cell in cells[: len(names)]] == names

    def _align(self, records: Iterable[GridRow], remarks: Remarks) -> Iterator[GridRow]:
        """The records below the header, each with one cell for each column."""
        kept, width = self._kept, len(self._names)
        last: GridRow = 0, []
        for line, cells in self._keep_sound(records, remarks):
            if not len(cells) == len(kept) == width:
                cells = [cells[position] if position < len(cells) else "" for position in kept]
            if limits.WORKBOOK_CELL_CHARACTERS in map(len, cells):
                remarks.add(_PROBABLY_CUT, line)
            yield (last := (line, cells))
        if last[1] and last[1][0].strip(" :").casefold() in _TOTALS:
            remarks.add("the last row looks like a total, but was read as data. Remove it if it is one.", last[0])

    def _keep_sound(self, records: Iterable[GridRow], remarks: Remarks) -> Iterator[GridRow]:
        """Reads on past rows that do not fit the header, so as to refuse them together."""
        faults: list[str] = []
        used = set(self._kept)
        try:
            for line, cells in records:
                if line <= self._header_end or is_blank(cells):
                    continue
                if self._repeats_header(cells):
                    remarks.add("a repeat of the header was skipped.", line)
                    continue
                try:
                    if not len(cells) == len(self._kept) == len(self._names):
                        self._check_width(line, cells)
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
