"""Lays out the workbook. It is handed only the codebook and blinded views, so it has nothing to leak."""

import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from annotation.blinding import BlindedView
from annotation.codebook import Codebook
from annotation.workbooks import columns
from annotation.workbooks.columns import ID, NOTE, NUMBER, PROMPT, RESPONSE, SKIP, UNSURE
from annotation.workbooks.row_ids import make_id
from annotation.workbooks.text import show_controls, split_cells, wrap_lines

_WIDTHS = {NUMBER: 11, PROMPT: 44, RESPONSE: 76, NOTE: 30, UNSURE: 10, SKIP: 24, ID: 44}
_LABEL_WIDTH, _GUIDE_WIDTHS = 24, (28, 100)
_LINE_POINTS, _MOST_POINTS = 15, 409
_WRAPPED, _BOLD = Alignment(wrap_text=True, vertical="top"), Font(name="Calibri", size=11, bold=True)
_HEADING, _TO_FILL = PatternFill("solid", fgColor="DDE6F0"), PatternFill("solid", fgColor="FFF9E5")
_RULE = Border(top=Side("thin", color="999999"))
_HOW = (
    "On the Coding sheet, choose a label from the list in each yellow cell. Every list also offers No answer.\n"
    "A long text goes on in the rows below it. Read all its parts, and label the first.\n"
    "Note and Unsure are optional. To pass over a row, leave its labels empty and give a skip reason.\n"
    "Rows that you leave blank stay yours for later. Work alone, and send the file back to the study's lead.\n"
    "You may filter, or sort whole rows. Never sort one column alone, and leave the text and the ID as they are."
)


def write_workbook(codebook: Codebook, version: int, coder: str, views: Mapping[str, BlindedView]) -> bytes:
    """`views` is by assignment key, in the order of the rows."""
    book = Workbook()
    book.properties.creator = "Adjudica"
    guide = book.worksheets[0]
    guide.title = "Instructions"
    _write_guide(guide, codebook, coder)
    coding = book.create_sheet("Coding")
    _write_coding(coding, codebook, version, views)
    _write_lists(book.create_sheet("Labels"), codebook)
    with ZipFile(stream := BytesIO(), "w", ZIP_DEFLATED) as archive:
        _MemoryWriter(book, archive).write_data()
    return stream.getvalue()


class _MemoryWriter(ExcelWriter):
    """`Workbook.save` passes each sheet through the system's temporary folder, where a kill would leave its text."""

    def __init__(self, book: Workbook, archive: ZipFile) -> None:
        super().__init__(book, archive)
        self._zip = archive

    def write_worksheet(self, ws: Any) -> None:
        writer = WorksheetWriter(ws, BytesIO())
        writer.write()
        self._zip.writestr(ws.path.removeprefix("/"), writer.read())
        self.manifest.append(ws)


def _put_row(sheet: Any, row: int, texts: Sequence[str], widths: Sequence[int]) -> list[Any]:
    cells = [sheet.cell(row, column) for column in range(1, len(texts) + 1)]
    for cell, text in zip(cells, texts, strict=True):
        cell.alignment = _WRAPPED
        if text:
            # Excel would read _x0041_ as an escaped A.
            cell.value = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", show_controls(text))
            cell.data_type, cell.quotePrefix = "s", True  # never a formula or an error, even once edited
    lines = max(len(wrap_lines(text, width)) for text, width in zip(texts, widths, strict=True))
    sheet.row_dimensions[row].height = min(_LINE_POINTS * (lines + 1), _MOST_POINTS)
    return cells


def _set_widths(sheet: Any, widths: Sequence[int]) -> None:
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width + 2
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _put_headings(sheet: Any, headings: Sequence[str], widths: Sequence[int]) -> None:
    _set_widths(sheet, widths)
    for cell in _put_row(sheet, 1, headings, widths):
        cell.font, cell.fill = _BOLD, _HEADING
    sheet.freeze_panes = "A2"


def _write_coding(sheet: Any, codebook: Codebook, version: int, views: Mapping[str, BlindedView]) -> None:
    shown, fields = columns.head_texts(codebook), list(columns.head_fields(codebook).values())
    # The answers lie between the text and its id, so no block of columns can be sorted with both and without them.
    headings = [NUMBER, *shown, *fields, NOTE, UNSURE, SKIP, ID]
    widths = [_WIDTHS.get(heading, _LABEL_WIDTH) for heading in headings]
    _put_headings(sheet, headings, widths)
    row, start, blanks = 1, 1 + len(shown), [""] * (len(fields) + 3)
    for number, (key, view) in enumerate(views.items(), 1):
        texts = {PROMPT: view.prompt, RESPONSE: view.response + f"\n\nTool calls:\n{view.trace}" * bool(view.trace)}
        parts = list(zip_longest(*(split_cells(texts[name], _WIDTHS[name]) for name in shown), fillvalue=""))
        for index, part in enumerate(parts):
            row += 1
            place = f"{number}, part {index + 1} of {len(parts)}" if len(parts) > 1 else str(number)
            cells = _put_row(sheet, row, [place, *part, *blanks, str(make_id(key, version, part))], widths)
            for cell in cells[start:-1]:
                cell.number_format = "@"  # or a label such as 1-2 becomes a date
            if not index:
                for cell in cells:
                    cell.border = _RULE
                for cell, field in zip(cells[start:], codebook.fields, strict=False):
                    if view.fields is None or field.key in view.fields:
                        cell.fill = _TO_FILL
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(headings))}{row}"
    for position, field in enumerate(codebook.fields, 1):
        letter = get_column_letter(position)
        _offer_list(sheet, start + position, row, f"Labels!${letter}$2:${letter}${len(field.outcomes) + 1}")
    _offer_list(sheet, headings.index(UNSURE) + 1, row, '"yes,no"')


def _offer_list(sheet: Any, column: int, last_row: int, source: str) -> None:
    # A warning only, since a label's code or alias may be typed too.
    choices = DataValidation("list", source, allow_blank=True, showErrorMessage=True, errorStyle="warning")
    choices.error = "This is not in the list. Keep it only if it is another name for one of the choices."
    choices.add(f"{get_column_letter(column)}2:{get_column_letter(column)}{last_row}")
    sheet.add_data_validation(choices)


def _write_lists(sheet: Any, codebook: Codebook) -> None:
    widths = [_LABEL_WIDTH] * len(codebook.fields)
    _put_headings(sheet, list(columns.head_fields(codebook).values()), widths)
    lists = [[field.title_of(code) for code in field.outcomes] for field in codebook.fields]
    for row, titles in enumerate(zip_longest(*lists, fillvalue=""), 2):
        _put_row(sheet, row, titles, widths)


def _write_guide(sheet: Any, codebook: Codebook, coder: str) -> None:
    _set_widths(sheet, _GUIDE_WIDTHS)
    sheet.sheet_view.showGridLines = False
    row = 0
    for title, text, heading in _list_guidance(codebook, coder):
        pieces = map(split_cells, (title, text), _GUIDE_WIDTHS)
        for part in zip_longest(*pieces, fillvalue=""):
            cells = _put_row(sheet, row := row + 1, part, _GUIDE_WIDTHS)
            cells[0].font = _BOLD
            for cell in cells if heading else ():
                cell.fill = _HEADING


def _list_guidance(codebook: Codebook, coder: str) -> Iterator[tuple[str, str, bool]]:
    yield "Workbook for", coder, True
    yield "How to fill it in", _HOW, False
    if codebook.instructions:
        yield "Instructions", codebook.instructions, False
    for rule in codebook.rules:
        yield "Rule", rule.describe(codebook.field), False
    for field, heading in zip(codebook.fields, columns.head_fields(codebook).values(), strict=True):
        yield heading, field.definition, True
        for label in field.labels:
            yield label.title if label.title == label.code else f"{label.title} ({label.code})", label.definition, False
