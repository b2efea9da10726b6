"""Text whose cells are separated by commas, tabs, semicolons or bars."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO, TextIOWrapper
from itertools import chain, islice
from typing import BinaryIO

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import (
    FORMULA_STARTS,
    REPLACED,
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
from annotation.tables.formats import UNENCODABLE, Format, OutgoingTable
from annotation.tables.grid import SAMPLE_ROWS, GridFile, GridRow, Header, count_filled, find_header, is_blank
from annotation.tables.reading import Hints, Row
from annotation.tables.source import Source

_DELIMITERS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "bar"}
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 20
_PROSE_CHARACTERS = 40
_END_OF_FILE = ["\x1a"]  # left by DOS and by `copy a+b`
_ESCAPED = "text that a spreadsheet would run as a formula now starts with an apostrophe. JSON Lines keeps it as it is."


def _read(source: Source, hints: Hints) -> "DelimitedFile | None":
    csv.field_size_limit(limits.MAX_FIELD_CHARACTERS)
    start = source.text.read_start(_SAMPLE_CHARACTERS)
    declared = _SEPARATOR_LINE.match(start)
    headers = {}
    for delimiter in [declared[1]] if declared else _DELIMITERS:
        sample = _take_sample(start, delimiter)[1 if declared else 0 :]
        if not sample:
            return None
        headers[delimiter] = find_header(sample, hints)
    delimiter = max(headers, key=lambda delimiter: _rank(headers[delimiter]))
    if spaced := _is_spaced(headers[delimiter]):
        if not (sample := _take_sample(start, delimiter, spaced)[1 if declared else 0 :]):
            return None
        headers[delimiter] = find_header(sample, hints)
    return DelimitedFile(source, delimiter, headers[delimiter], spaced)


def _is_spaced(header: Header) -> bool:
    """Whether the file is typed as `a, b, c` throughout, so that the space belongs to the delimiter."""
    following = header.cells[1:] + [cells[1] for _, cells in header.below if len(cells) > 1 and cells[1]]
    return not is_blank(header.cells[1:]) and all(cell.startswith(" ") for cell in following)


def _take_sample(start: str, delimiter: str, spaced: bool = False) -> list[GridRow]:
    def parse() -> Iterator[GridRow]:
        reader, line = csv.reader(StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=spaced), 1
        with suppress(csv.Error):  # reported, with its line, when the rows are read
            for cells in reader:
                if not is_blank(cells) and cells != _END_OF_FILE:
                    yield line, cells
                line = reader.line_num + 1

    sample = list(islice(parse(), SAMPLE_ROWS))
    return sample[:-1] if len(start) == _SAMPLE_CHARACTERS and len(sample) > 1 else sample


def _rank(header: Header) -> tuple[float, ...]:
    """The right delimiter gives the expected names, and rows as wide as the header."""
    width = len(header.cells)
    even = sum(len(cells) == width for _, cells in header.below) / max(len(header.below), 1)
    return header.matches, width > 1, even >= 0.5, -len(header.above), even, count_filled(header.cells)


class DelimitedFile(GridFile):
    def __init__(self, source: Source, delimiter: str, header: Header, spaced: bool) -> None:
        super().__init__(source.name, "line", header)
        self._text, self._delimiter, self._spaced = source.text, delimiter, spaced
        if not self.columns:
            raise Refusal(f"{self.where(header.line)}: no column has a name. Put the names in the first line.")
        self.notices[:0] = source.text.notices
        if spaced:
            self.notices.append(f"{self.name}: the spaces that follow each delimiter were left out.")
        self._escaped = is_own_export(self.columns)
        if self._escaped:
            self.columns = [unescape_formula(column) for column in self.columns]
        # Empty cells past the last name pass only when every row has them: in one row, they betray a stray delimiter.
        widths = {len(cells) for _, cells in header.below if not self._repeats_header(cells)}
        named = self._kept[-1] + 1
        padded = len(widths) == 1 and all(len(row) >= named and is_blank(row[named:]) for _, row in header.below)
        self._widths = {len(header.cells), *(widths if padded else ())}

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        line, last = 0, ""
        for line, cells in self._align(self._parse(), remarks):
            last = cells[-1]
            if self._text.needs_repair and cells != (cells := [repair_text(cell) for cell in cells]):
                remarks.add(REPLACED, line)
            if self._escaped:
                cells = [unescape_formula(cell) for cell in cells]
            yield line, [cell or None for cell in cells]
        # A cut inside an unquoted last cell leaves a valid row; all that shows is the missing line end.
        if len(last) > _PROSE_CHARACTERS and last[-1] not in '".?!' and self._text.ends_mid_line:
            remarks.add(
                "the file stops in the middle of this text, with no line end. Check that it is not cut off.", line
            )

    def _parse(self) -> Iterator[GridRow]:
        with self._text.open() as stream:
            # Titles are skipped as plain lines, since their quotes follow no rule.
            line = first = self.header.line
            lines = islice(stream, first - 1, None)
            reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True)
            try:
                for cells in reader:
                    if cells != _END_OF_FILE:
                        yield line, cells
                    line = first + reader.line_num
            except csv.Error as error:
                raise self._explain(str(error), line, first + reader.line_num - 1) from error

    def _explain(self, error: str, line: int, reached: int) -> Refusal:
        if "field limit" in error:
            return refuse_long_field(self.where(line))
        if "end of data" in error:
            return Refusal(
                f"{self.where(line)}: a quote is never closed. Close it, or copy the file again if it was cut off."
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
        mark = _DELIMITERS.get(self._delimiter, repr(self._delimiter))
        if len(cells) > width:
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
    changes: set[str] = set()

    def spell(value: object) -> str:
        value = simplify_value(value)
        text = repair_surrogates(plain := spell_value(value))
        cell = text if table.exact or is_number(value) else escape_formula(text)
        if text != plain:
            changes.add(UNENCODABLE)
        if cell != text:
            changes.add(_ESCAPED)
        return cell

    with TextIOWrapper(stream, "utf-8", newline="") as text:
        writer = csv.writer(text, delimiter="\t" if table.extension == ".tsv" else ",")
        for number, row in enumerate(chain([table.columns], table.given), 1):
            # Most cells are empty or plain words, and sparing them the call saves much of an export's time.
            writer.writerow(
                [
                    cell
                    if cell is None or (type(cell) is str and cell.isascii() and cell[:1] not in FORMULA_STARTS)
                    else spell(cell)
                    for _, cell in zip(table.columns, row, strict=True)
                ]
            )
            for change in sorted(changes):
                table.remarks.add(change, number)
            changes.clear()


FORMAT = Format((".csv", ".tsv"), _read, _write, opening="")
