"""Excel workbooks, read with openpyxl as the text that people see, and written with XlsxWriter.

Both libraries are slow to import, so that waits until there is a workbook.
"""

import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from itertools import chain, islice
from typing import Any, BinaryIO
from zipfile import ZipFile

from annotation.errors import Refusal, suggest
from annotation.tables import limits
from annotation.tables.cells import Remarks, is_number, make_cells, spell_scalar, spell_value
from annotation.tables.formats import Format, OutgoingTable
from annotation.tables.grid import SAMPLE_ROWS, GridFile, GridRow, Header, find_header, is_blank
from annotation.tables.reading import Hints, Row
from annotation.tables.source import CHUNK, Source, check_unpacked_size

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# What XML cannot hold or would alter, and an underscore that would be mistaken for the start of an escape.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_STRICT = b"purl.oclc.org/ooxml/spreadsheetml/main"
_REMEDY = "Export as .csv, .jsonl or .parquet instead."


class SheetFile(GridFile):
    def __init__(self, source: Source, title: str, header: Header) -> None:
        super().__init__(source.name, "row", header)
        self._source, self._title = source, title

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        dated: dict[int, int] = {}
        with _open_workbook(self._source) as reader:
            sheet = _read_sheet(self._source, reader, self._title, remarks, dated)
            for row, cells in self._align(sheet, remarks):
                yield row, make_cells(cells, self.where, row, remarks)
        self.dates = {index for index, position in enumerate(self._kept) if dated.get(position, 0) > self._header_end}


def _read(source: Source, hints: Hints) -> SheetFile | None:
    headers = {}
    with _open_workbook(source) as reader:
        titles = _list_sheets(reader.wb, source.name, hints.sheet)
        for title in titles:
            # A formula with no result matters only in the sheet that is chosen.
            with closing(_read_sheet(source, reader, title, Remarks(), {}, strict=False)) as rows:
                if sample := list(islice((row for row in rows if not is_blank(row[1])), SAMPLE_ROWS)):
                    headers[title] = find_header(sample, hints)
        hidden = [page.title for page in reader.wb.worksheets if page.title not in titles and hints.sheet is None]
    if not headers:
        return None
    title = _choose_sheet(headers, source.name)
    table = SheetFile(source, title, headers[title])
    if others := [repr(other) for other in [*headers, *hidden] if other != title]:
        table.notices.insert(0, f"{source.name}: read the sheet {title!r}, and not {', '.join(others)}.")
    return table


def _list_sheets(book: Any, name: str, wanted: str | None) -> list[str]:
    if wanted is None:
        return [page.title for page in book.worksheets if page.sheet_state == "visible"]
    titles = [page.title for page in book.worksheets]
    if wanted in titles:
        return [wanted]
    if matching := [title for title in titles if title.strip().casefold() == wanted.strip().casefold()]:
        return matching
    raise Refusal(f"{name} has no sheet named {wanted!r}. {suggest(wanted, titles)}")


def _choose_sheet(headers: dict[str, Header], name: str) -> str:
    """The only sheet with rows, or the only one that has a fair share of the expected columns."""
    filled = {title: header.matches for title, header in headers.items() if header.below}
    best = max(filled.values(), default=0)
    likely = [title for title, matches in filled.items() if matches >= min(best, 2)] or list(headers)[:1]
    if len(likely) > 1:
        raise Refusal(f"{name} has several sheets with data ({', '.join(map(repr, likely))}). Name the sheet to read.")
    return likely[0]


@contextmanager
def _open_workbook(source: Source, *, results: bool = False) -> Iterator[Any]:
    """With `results`, a formula's cell holds the value last calculated, instead of the formula."""
    from openpyxl.reader.excel import ExcelReader

    class StringKeepingReader(ExcelReader):
        def read_strings(self) -> None:
            self.shared_strings.extend(_read_shared_strings(self))

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read
    with source.open() as stream:
        try:
            with ZipFile(stream) as archive:
                _check_archive(archive, source.size, source.name)
            reader = StringKeepingReader(stream, read_only=True, data_only=results, keep_links=False)
            with reader.archive:
                reader.read()
                yield reader
        except Refusal:
            raise
        except Exception as error:  # damaged parts raise errors of every kind
            raise Refusal(
                f"{source.name} is a damaged or cut-off workbook or archive. Copy it again, or save it again as .xlsx."
            ) from error


def _read_shared_strings(reader: Any) -> Iterator[str]:
    """As openpyxl does, but that drops every `x005F_` and so makes escaped text ambiguous."""
    from defusedxml.ElementTree import iterparse
    from openpyxl.cell.text import Text
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

    if part := reader.package.find(SHARED_STRINGS):
        with reader.archive.open(part.PartName[1:]) as stream:
            for _, node in iterparse(stream):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    text: Any = Text.from_tree(node)
                    yield text.content
                    node.clear()


def _check_archive(archive: ZipFile, size: int, name: str) -> None:
    check_unpacked_size(sum(part.file_size for part in archive.infolist()), size, name)
    if not (book := next((part for part in archive.namelist() if re.fullmatch(r"xl/workbook\d*\.xml", part)), None)):
        raise Refusal(
            f"{name} is a zip archive or a document, but not an Excel .xlsx workbook. "
            "Unpack it, or save the table as .xlsx or CSV."
        )
    with archive.open(book) as stream:
        if _STRICT in stream.read(4096):
            raise Refusal(
                f"{name} is a Strict Open XML workbook, which cannot be read. "
                "Save it again, with “Excel Workbook (.xlsx)” as its type."
            )


def _read_sheet(
    source: Source, reader: Any, title: str, remarks: Remarks, dated: dict[int, int], *, strict: bool = True
) -> Generator[GridRow, None, None]:
    """Every row, numbered. `dated` gets each column's last row with a date or a time in it.

    Unless `strict`, a formula with no saved result is an empty cell.
    """
    merged = _find_merged(reader, title)
    spans: dict[int, tuple[int, str]] = {}
    for number, cells in _resolve_formulas(source, reader, title, remarks, strict):
        texts = [_spell(cell, number, remarks) for cell in cells]
        dated |= {position: number for position, cell in enumerate(cells) if cell.data_type == "d"}
        for column, last in merged.get(number, ()):
            spans[column] = last, "".join(texts[column : column + 1])
        for column, (last, text) in spans.items():
            if number <= last and any(texts):
                texts += [""] * (column + 1 - len(texts))
                texts[column] = text
        yield number, texts


def _find_merged(reader: Any, title: str) -> dict[int, list[tuple[int, int]]]:
    """Cells merged downwards, as first row: (column, last row). Their value belongs to each of those rows."""
    from openpyxl.utils import range_boundaries

    merged: dict[int, list[tuple[int, int]]] = {}
    part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
    with reader.archive.open(part) as stream:  # openpyxl does not report merges while streaming
        tail = b""
        while chunk := stream.read(CHUNK):
            for reference in _MERGED.findall(tail + chunk):
                left, top, _, bottom = range_boundaries(reference.decode())
                if left and top and bottom and bottom > top:
                    merged.setdefault(top, []).append((left - 1, bottom))
            tail = chunk[-50:]
    return merged


def _iterate(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs declare too few rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > limits.WORKBOOK_ROWS:
            raise ValueError("more rows than a sheet can have")
        yield cells


def _resolve_formulas(
    source: Source, reader: Any, title: str, remarks: Remarks, strict: bool
) -> Iterator[tuple[int, Any]]:
    with ExitStack() as stack:
        results = None
        for number, cells in enumerate(_iterate(reader.wb[title]), 1):
            formulas = [position for position, cell in enumerate(cells) if cell.data_type == "f"]
            if formulas and results is None:
                calculated = stack.enter_context(_open_workbook(source, results=True))
                results = islice(_iterate(calculated.wb[title]), number - 1, None)
            if results is not None:
                cells = next(results)
            for cell in (cells[position] for position in formulas):
                if strict and cell.value is None and cell.data_type != "str":
                    raise Refusal(
                        f"{source.name}, row {number}: cell {cell.coordinate} is a formula with no saved result. "
                        "Open and save the workbook in Excel or, if the cell is meant as text, use CSV."
                    )
                remarks.add("a formula was read as the result last saved with it.", number)
            yield number, cells


def _spell(cell: Any, row: int, remarks: Remarks) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        remarks.add("a cell holds an Excel error, such as #NAME? or #N/A, which was read as text.", row)
    if isinstance(value, str):
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    text = spell_scalar(value)
    if cell.data_type == "n" and abs(value) >= 1e15:
        remarks.add("a number has more than the 15 digits that Excel keeps. If it is an id, store it as text.", row)
    # 7 in the format 000 is the id 007 to whoever typed it.
    if text.isdecimal() and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text


def _write(stream: BinaryIO, table: OutgoingTable) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]
    from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

    try:
        with Workbook(stream, {"constant_memory": True, "tmpdir": table.draft.parent, "use_zip64": True}) as book:
            book.set_properties({"created": datetime(1980, 1, 1)})  # so that two exports have the same bytes
            as_text = book.add_format({"num_format": 49})  # a cell then stays text even after someone edits it
            sheet = add_sheet(book)
            for row, values in enumerate(chain([list(table.columns)], table.flat_rows())):
                _check_row(table, row + 1, values)
                for column, value in enumerate(values):
                    if is_number(value) and (isinstance(value, float) or abs(value) < 10**15):  # Excel keeps 15 digits
                        sheet.write_number(row, column, value)
                    elif text := spell_value(value):
                        sheet.write_string(row, column, text, as_text)
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, which the caller explains


def add_sheet(book: Any, name: str | None = None) -> Any:
    """In an XlsxWriter workbook with `constant_memory`. The library's own escaping alters `_x0041_x0042_`."""
    sheet = book.add_worksheet(name)
    sheet._escape_control_characters = _escape
    return sheet


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _check_row(table: OutgoingTable, number: int, values: list[Any]) -> None:
    """XlsxWriter would cut or drop what does not fit."""
    if number > limits.WORKBOOK_ROWS:
        raise Refusal(f"{table.name}: a sheet holds at most {limits.WORKBOOK_ROWS:,} rows. {_REMEDY}")
    if len(values) > limits.MAX_COLUMNS:
        raise Refusal(f"{table.name}: a sheet holds at most {limits.MAX_COLUMNS:,} columns. {_REMEDY}")
    for column, value in zip(table.columns, values, strict=True):
        # Excel counts an emoji as two characters.
        if isinstance(value, str) and (length := len(value.encode("utf-16-le")) // 2) > limits.WORKBOOK_CELL_CHARACTERS:
            raise Refusal(
                f"{table.name}, row {number}, column {column!r}: the text has {length:,} characters, "
                f"and an Excel cell holds {limits.WORKBOOK_CELL_CHARACTERS:,}. {_REMEDY}"
            )


FORMAT = Format((".xlsx",), _read, _write, signature=rb"PK\x03\x04|PK\x05\x06")
