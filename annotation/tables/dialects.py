"""Finds how a delimited file is written: its delimiter, its quoting and its header."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice
from typing import Any

from annotation.tables.grid import SAMPLE_ROWS, GridRow, Header, count_filled, find_header, is_blank
from annotation.tables.reading import Hints
from annotation.tables.source import SourceText

DELIMITERS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "bar"}
END_OF_FILE = ["\x1a"]  # left by DOS and by `copy a+b`
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)
# R's write.table quotes every name, and each row's own name. Its delimiter is a space unless another is given.
_WRITE_TABLE = re.compile(r'"[^"\r\n]*+"(?:([ ,;\t|])"[^"\r\n]*+")*+\r?\n("?)')
_ESCAPED_QUOTE = re.compile(r'[ (]\\"\w')  # which a quoted cell cannot hold where quotes are doubled
_SAMPLE_CHARACTERS = 1 << 20
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    spaced: bool = False
    """The file is typed as `a, b, c` throughout, so that the space belongs to the delimiter."""
    quoted: bool = True
    """If not, a quote is text like any other."""
    escaped: bool = False
    """A quote inside a cell has a backslash before it, as write.table gives it."""

    def unescape(self, lines: Iterator[str]) -> Iterator[str]:
        return (line.replace('\\"', '""') for line in lines) if self.escaped else lines

    def read(self, lines: Iterable[str], *, strict: bool) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, quoting=quoting, strict=strict)

    def list_swallowed(self, cells: list[str]) -> list[str]:
        """A record's later lines, if each would be a whole row: a quote that was meant as text may have joined them."""
        if self.delimiter == ",":  # prose has commas, so it takes more evidence
            for cell in reversed(cells):
                if (end := cell.find("\n") + 1) and cell[end : end + 1] != cells[0][:1]:
                    return []
        lines = [line for line in self.delimiter.join(cells).split("\n") if line.strip()]
        if len(cells) < 2 or any(line.count(self.delimiter) != len(cells) - 1 for line in lines):
            return []
        return lines[1:] if self.delimiter != "," or self._start_alike(lines) else []

    def _start_alike(self, lines: list[str]) -> bool:
        """As the ids p1, p2 and p3 do."""
        return len({_DIGITS.sub("0", line.partition(self.delimiter)[0]) for line in lines}) == 1

    def leaves_quotes_bare(self, text: SourceText, header: Header) -> bool:
        """Many programs write tabs between cells and quote nothing. It shows when the quotes make no sense as such."""
        tabs, has_quotes = len(header.cells) - 1, False
        if text.read_start(1) == '"' and not header.above:
            return False
        with text.open() as stream:
            for line in islice(stream, header.line - 1, None):
                if '""' in line or (line.strip() and line.count("\t") != tabs):
                    return False
                has_quotes = has_quotes or '"' in line
        if not has_quotes:
            return False
        with text.open() as stream:
            try:
                for cells in self.read(islice(stream, header.line - 1, None), strict=True):
                    if (swallowed := self.list_swallowed(cells)) and self._start_alike([cells[0], *swallowed]):
                        return True
            except csv.Error as error:
                return not (text.ends_mid_line and "end of data" in str(error))  # which is a file cut off
        return False


def find_dialect(text: SourceText, hints: Hints) -> tuple[Dialect, Header] | None:
    """None if the file has no rows."""
    start = text.read_start(_SAMPLE_CHARACTERS)
    declared, from_r = _SEPARATOR_LINE.match(start), _WRITE_TABLE.match(start)

    def read_header(dialect: Dialect) -> Header | None:
        sample = _take_sample(start, dialect)[1 if declared else 0 :]
        return find_header(sample, hints) if sample else None

    headers, escaped = {}, bool(from_r and _ESCAPED_QUOTE.search(start))
    for delimiter in [declared[1]] if declared else [*DELIMITERS, *(" " if from_r and from_r[1] == " " else "")]:
        if not (header := read_header(Dialect(delimiter, escaped=escaped))):
            return None
        headers[delimiter] = _name_rows(header) if from_r and from_r[1] == delimiter and from_r[2] else header
    dialect = Dialect(max(headers, key=lambda delimiter: _rank(headers[delimiter])), escaped=escaped)
    header = headers[dialect.delimiter]
    if _is_spaced(header):
        header = read_header(dialect := replace(dialect, spaced=True))
    elif dialect.delimiter == "\t" and not escaped and dialect.leaves_quotes_bare(text, header):
        header = read_header(dialect := replace(dialect, quoted=False))
    return (dialect, header) if header else None


def _name_rows(header: Header) -> Header:
    """write.table leaves the column of row names out of the header."""
    rows = [cells for _, cells in header.below]
    longer = all(len(cells) == len(header.cells) + 1 for cells in rows) and not is_blank(cells[-1] for cells in rows)
    distinct = len({cells[0] for cells in rows}) == len(rows)
    return replace(header, cells=["", *header.cells]) if longer and distinct else header


def _is_spaced(header: Header) -> bool:
    following = header.cells[1:] + [cells[1] for _, cells in header.below if len(cells) > 1 and cells[1]]
    return not is_blank(header.cells[1:]) and all(cell.startswith(" ") for cell in following)


def _take_sample(start: str, dialect: Dialect) -> list[GridRow]:
    def parse() -> Iterator[GridRow]:
        reader, line = dialect.read(dialect.unescape(StringIO(start, newline="")), strict=False), 1
        with suppress(csv.Error):  # reported, with its line, when the rows are read
            for cells in reader:
                if not is_blank(cells) and cells != END_OF_FILE:
                    yield line, cells
                line = reader.line_num + 1

    sample = list(islice(parse(), SAMPLE_ROWS))
    return sample[:-1] if len(start) == _SAMPLE_CHARACTERS and len(sample) > 1 else sample


def _rank(header: Header) -> tuple[float, ...]:
    """The right delimiter gives the expected names, and rows as wide as the header."""
    width = len(header.cells)
    even = sum(len(cells) == width for _, cells in header.below) / max(len(header.below), 1)
    return header.matches, width > 1, even >= 0.5, -len(header.above), even, count_filled(header.cells)
