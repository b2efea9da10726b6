"""Text whose cells are separated by commas, tabs, semicolons or bars."""

import csv
from collections.abc import Iterator
from functools import cached_property
from io import StringIO
from itertools import chain, islice, tee
from types import NoneType
from typing import Any, BinaryIO, cast

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import (
    FORMULA_STARTS,
    REPLACED,
    Cell,
    Remarks,
    escape_formula,
    is_number,
    is_own_export,
    refuse_long_field,
    repair_surrogates,
    repair_text,
    simplify_value,
    spell_value,
    unescape_formula,
)
from annotation.tables.dialects import DELIMITERS, END_OF_FILE, Dialect, find_dialect
from annotation.tables.formats import UNENCODABLE, Format, OutgoingTable
from annotation.tables.grid import GridFile, GridRow, Header, is_blank
from annotation.tables.reading import Hints, Row
from annotation.tables.source import Source
from annotation.text import join_words

_PROSE_CHARACTERS = 40
_BATCH, _LONG = 200, 100
_GAP = "\ud800"  # no cell has one once its surrogates are repaired
_SWALLOWED = (
    "a cell in quotes spans lines that each look like a row. If they are rows, its quotes were meant as text: "
    'put each cell that has one in quotes, and write the quote twice ("").'
)
_ESCAPED = "text that a spreadsheet would run as a formula now starts with an apostrophe. JSON Lines keeps it as it is."


def _read(source: Source, hints: Hints) -> "DelimitedFile | None":
    csv.field_size_limit(limits.MAX_FIELD_CHARACTERS)
    found = find_dialect(source.text, hints)
    return DelimitedFile(source, *found, hints) if found else None


class _Quoted(str):
    """A word for nothing that stood in quotes."""


class DelimitedFile(GridFile):
    def __init__(self, source: Source, dialect: Dialect, header: Header, hints: Hints) -> None:
        super().__init__(source.name, "line", header)
        self._text, self._dialect = source.text, dialect
        if not self.columns:
            raise Refusal(f"{self.where(header.line)}: no column has a name. Put the names in the first line.")
        self.notices[:0] = source.text.notices
        if dialect.spaced:
            self.notices.append(f"{self.name}: the spaces that follow each delimiter were left out.")
        if not dialect.quoted:
            self.notices.append(f"{self.name}: its cells are not quoted, so every quote in it was read as text.")
        self._escaped = is_own_export(self.columns)
        if self._escaped:
            self.columns = [unescape_formula(column) for column in self.columns]
        self._widths = {len(header.cells), *self._find_other_width(hints)}

    def _find_other_width(self, hints: Hints) -> set[int]:
        """Another width than the header's passes only if every row has it: in one row, it betrays a stray delimiter."""
        rows = [cells for _, cells in self.header.below if not self._repeats_header(cells)]
        if len(widths := set(map(len, rows))) != 1:
            return set()
        if (width := len(rows[0])) > self._kept[-1]:
            return widths if all(is_blank(row[self._kept[-1] + 1 :]) for row in rows) else set()
        # If a column with a role is among the last, the cell that is lacking may as well be an earlier one.
        lacking, may_be_cut = self._names[width:], len(rows) < 2 and self._text.ends_mid_line
        if width < 2 or hints.count_matches(lacking) or may_be_cut:
            return set()
        self.notices.append(f"{self.name}: the rows stop short of {join_words([*map(repr, lacking)])}, read as empty.")
        return widths

    def is_missing(self, cell: Cell) -> bool:
        """R writes a missing value as NA, and the text NA in quotes."""
        return super().is_missing(cell) and not (isinstance(cell, _Quoted) and cell.strip() in self._bare_words)

    @cached_property
    def _bare_words(self) -> set[str]:
        cells = (cell for _, cells in self._parse(Remarks()) for cell in cells)
        return {cell.strip() for cell in cells if type(cell) is str and cell.strip() in self.missing}

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        line, last = 0, ""
        for line, cells in self._align(self._parse(remarks), remarks):
            last = cells[-1]
            if self._text.needs_repair and cells != (cells := [repair_text(cell) for cell in cells]):
                remarks.add(REPLACED, line)
            if self._escaped:
                cells = [unescape_formula(cell) for cell in cells]
            yield line, cast("list[Cell]", cells) if all(cells) else [cell or None for cell in cells]
        # A cut inside an unquoted last cell leaves a valid row; all that shows is the missing line end.
        if len(last) > _PROSE_CHARACTERS and last[-1] not in '".?!' and self._text.ends_mid_line:
            remarks.add(
                "the file stops in the middle of this text, with no line end. Check that it is not cut off.", line
            )

    def _parse(self, remarks: Remarks) -> Iterator[GridRow]:
        with self._text.open() as stream:
            # Titles are skipped as plain lines, since their quotes follow no rule.
            line = first = self.header.line
            lines = self._dialect.unescape(islice(stream, first - 1, None))
            lines, written = tee(lines) if self.missing else (lines, None)
            reader = self._dialect.read(lines, strict=True)
            try:
                for cells in reader:
                    following = first + reader.line_num
                    if following > line + 1 and self._dialect.list_swallowed(cells):
                        remarks.add(_SWALLOWED, line)
                    if written:
                        self._mark_quoted(cells, "".join(islice(written, following - line)))
                    if cells != END_OF_FILE:
                        yield line, cells
                    line = following
            except csv.Error as error:
                raise self._explain(str(error), line, first + reader.line_num - 1) from error

    def _mark_quoted(self, cells: list[str], record: str) -> None:
        at = 0
        for position, cell in enumerate(cells):
            while self._dialect.spaced and record.startswith(" ", at):
                at += 1
            if self._dialect.quoted and record.startswith('"', at):
                at += 2 + cell.count('"')
                cells[position] = _Quoted(cell) if cell.strip() in self.missing else cell
            at += len(cell) + 1

    def _explain(self, error: str, line: int, reached: int) -> Refusal:
        if "field limit" in error:
            return refuse_long_field(self.where(line))
        if "end of data" in error:
            return Refusal(
                f"{self.where(line)}: a quote is never closed. Close it, or copy the file again if it was cut off."
            )
        with self._text.open() as stream:
            if '\\"' in next(islice(stream, reached - 1, None), ""):
                return Refusal(
                    f'{self.where(line)}: a quote inside a cell is written as \\", and must be written twice (""). '
                    "In R, save the table with write.csv."
                )
        place = "" if reached == line else f" on line {reached}"
        return Refusal(
            f"{self.where(line)}: a quote is never closed, or text follows the closing quote{place}. "
            'Put the whole cell in quotes, and write each quote inside it twice ("").'
        )

    def _check_width(self, line: int, cells: list[str]) -> None:
        if len(cells) in self._widths:
            return
        width = len(self.header.cells)
        mark = DELIMITERS.get(self._dialect.delimiter, repr(self._dialect.delimiter))
        if len(rows := self.header.below) > 1 and all(len(row) == width + 1 for _, row in rows):
            remedy = "Every row has one more. Add that column's name, or in R save with row.names = FALSE."
        elif len(cells) > width:
            remedy = f"Put quotes around text that holds a {mark}, or remove the extra cells."
        else:
            remedy = (
                "Add the missing cells, quote text that holds a line break, or copy the file again if it was cut off."
            )
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        raise Refusal(
            f"{self.where(line)}: the row has {count}, but the header (line {self.header.line}) has {width}. {remedy}"
        )


def _write(stream: BinaryIO, table: OutgoingTable) -> None:
    delimiter, rows = "\t" if table.extension == ".tsv" else ",", enumerate(chain([table.columns], table.given), 1)

    def spell(value: object, number: int) -> str:
        plain = value if type(value) is str else spell_value(value := simplify_value(value))
        text = repair_surrogates(plain)
        cell = text if text[:1] not in FORMULA_STARTS or table.exact or is_number(value) else escape_formula(text)
        if text != plain:
            changes.add((number, UNENCODABLE))
        if cell != text:
            changes.add((number, _ESCAPED))
        return cell if len(cell) < _LONG else _abridge(cell, delimiter, held)

    while batch := {number: list(row) for number, row in islice(rows, _BATCH)}:
        changes, held, lines = set[tuple[int, str]](), list[str](), StringIO(newline="")
        columns = zip(table.columns, zip(*batch.values(), strict=True), strict=True)
        places = [place for place, (_, cells) in enumerate(columns) if not _are_plain(cells)]
        for number, row in batch.items():
            for place in places:
                row[place] = spell(row[place], number)
        csv.writer(lines, delimiter=delimiter).writerows(batch.values())
        pieces = zip(lines.getvalue().split(_GAP), [*held, ""], strict=True)
        stream.write("".join(chain.from_iterable(pieces)).encode())
        for number, change in sorted(changes):
            table.remarks.add(change, number)


def _are_plain(cells: tuple[Any, ...]) -> bool:
    """Most columns hold a few short words, and need no look at each cell."""
    return set(map(type, cells)) <= {str, NoneType} and all(
        len(cell) < _LONG and cell.isascii() and cell[0] not in FORMULA_STARTS for cell in set(cells) if cell
    )


def _abridge(text: str, delimiter: str, held: list[str]) -> str:
    """What `csv` must see of a long text to quote it, with the rest in `held`. It reads a character at a time."""
    parts = text.split(mark := '"')
    if len(parts) == 1:
        mark = delimiter if delimiter in text else "\n" if "\n" in text else "\r"
        parts = text.split(mark, 1)
    held += parts
    return mark.join(_GAP * len(parts))


FORMAT = Format((".csv", ".tsv"), _read, _write, opening="")
