"""Lays out the workbook. It is handed only the codebook and blinded views, so it has nothing to leak."""

import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any
from unicodedata import east_asian_width

from annotation.blinding import BlindedView
from annotation.codebook import Codebook
from annotation.storage.scratch import scratch_folder
from annotation.tables.formats.openxml import add_sheet
from annotation.workbooks.layout import (
    ID,
    NOTE,
    NUMBER,
    PROMPT,
    RESPONSE,
    SKIP,
    UNSURE,
    head_fields,
    head_texts,
    make_id,
    show_controls,
)

_WIDTHS = {NUMBER: 11, PROMPT: 44, RESPONSE: 76, NOTE: 30, UNSURE: 10, SKIP: 24, ID: 44}
_LABEL_WIDTH, _GUIDE_WIDTHS = 24, (28, 100)
_LINE_POINTS, _MOST_POINTS = 15, 409
# A row cannot pass 409 points (27 lines), and one taller than the window cannot be scrolled through.
_LINES_A_ROW = 20

Style = dict[str, Any]
_BOLD: Style = {"bold": True}
_SHADED: Style = {"bg_color": "#DDE6F0"}
_TO_FILL: Style = {"bg_color": "#FFF9E5"}
_RULED: Style = {"top": 1, "top_color": "#999999"}
_AS_TEXT: Style = {"num_format": "@"}  # or a label such as 1-2 becomes a date
_HOW = (
    "On the Coding sheet, choose a label from the list in each yellow cell. Every list also offers No answer.\n"
    "A long text goes on in the rows below it. Read all its parts, and label the first.\n"
    "Note and Unsure are optional. To pass over a row, leave its labels empty and give a skip reason.\n"
    "Rows that you leave blank stay yours for later. Work alone, and send the file back to the study's lead.\n"
    "You may filter, or sort whole rows. Never sort one column alone, and leave the text and the ID as they are."
)


class _Sheet:
    """Rows go in from the top, each as tall as its wrapped text."""

    def __init__(self, book: Any, name: str, widths: Sequence[int]) -> None:
        self._book, self._widths, self.rows = book, widths, 0
        self._formats: dict[str, Any] = {}
        self.sheet = add_sheet(book, name)
        for column, width in enumerate(widths):
            self.sheet.set_column(column, column, width + 2)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)

    def add_row(self, texts: Sequence[str], styles: Sequence[Style] = ()) -> None:
        lines = max(len(_wrap_lines(text, width)) for text, width in zip(texts, self._widths, strict=True))
        self.sheet.set_row(self.rows, min(_LINE_POINTS * (lines + 1), _MOST_POINTS))
        for column, (text, style) in enumerate(zip_longest(texts, styles)):
            # With the prefix, text is never a formula or an error, even once edited.
            look = self._format({"text_wrap": True, "valign": "top", "quote_prefix": bool(text)} | (style or {}))
            write = self.sheet.write_string if text else self.sheet.write_blank
            write(self.rows, column, show_controls(text), look)
        self.rows += 1

    def add_headings(self, headings: Sequence[str]) -> None:
        self.add_row(headings, [_BOLD | _SHADED] * len(headings))
        self.sheet.freeze_panes(1, 0)

    def offer_list(self, column: int, source: str | list[str]) -> None:
        # A warning only, since a label's code or alias may be typed too.
        warning = "This is not in the list. Keep it only if it is another name for one of the choices."
        rule = {"validate": "list", "source": source, "error_type": "warning", "error_message": warning}
        self.sheet.data_validation(1, column, self.rows - 1, column, rule)

    def _format(self, style: Style) -> Any:
        if (key := repr(style)) not in self._formats:
            self._formats[key] = self._book.add_format(style)
        return self._formats[key]


def write_workbook(codebook: Codebook, version: int, coder: str, views: Mapping[str, BlindedView]) -> bytes:
    """`views` is by assignment key, in the order of the rows."""
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    stream = BytesIO()
    # Sheets pass through files. In the system's temporary folder, a kill would leave their text behind.
    with scratch_folder() as folder, Workbook(stream, {"constant_memory": True, "tmpdir": folder}) as book:
        book.set_properties({"author": "Adjudica"})
        _write_guide(book, codebook, coder)
        _write_coding(book, codebook, version, views)
        _write_lists(book, codebook)
    return stream.getvalue()


def _write_coding(book: Any, codebook: Codebook, version: int, views: Mapping[str, BlindedView]) -> None:
    from xlsxwriter.utility import xl_range_abs  # type: ignore[import-untyped]

    shown, fields = head_texts(codebook), head_fields(codebook)
    # The answers lie between the text and its id, so no block of columns can be sorted with both and without them.
    headings = [NUMBER, *shown, *fields.values(), NOTE, UNSURE, SKIP, ID]
    coding = _Sheet(book, "Coding", [_WIDTHS.get(heading, _LABEL_WIDTH) for heading in headings])
    coding.add_headings(headings)
    start, blanks = 1 + len(shown), [""] * (len(fields) + 3)
    later: list[Style] = [{}] * start + [_AS_TEXT] * len(blanks) + [{}]
    for number, (key, view) in enumerate(views.items(), 1):
        texts = {PROMPT: view.prompt, RESPONSE: view.response + f"\n\nTool calls:\n{view.trace}" * bool(view.trace)}
        parts = list(zip_longest(*(split_cells(texts[name], _WIDTHS[name]) for name in shown), fillvalue=""))
        asked = {fields[field] for field in view.fields or fields}
        first = [
            style | _RULED | (_TO_FILL if name in asked else {}) for name, style in zip(headings, later, strict=True)
        ]
        for index, part in enumerate(parts):
            place = f"{number}, part {index + 1} of {len(parts)}" if len(parts) > 1 else str(number)
            coding.add_row([place, *part, *blanks, str(make_id(key, version, part))], later if index else first)
    coding.sheet.autofilter(0, 0, coding.rows - 1, len(headings) - 1)
    for position, field in enumerate(codebook.fields):
        if not field.typed:
            coding.offer_list(start + position, f"=Labels!{xl_range_abs(1, position, len(field.buttons), position)}")
    coding.offer_list(headings.index(UNSURE), ["yes", "no"])


def _write_lists(book: Any, codebook: Codebook) -> None:
    lists = _Sheet(book, "Labels", [_LABEL_WIDTH] * len(codebook.fields))
    lists.add_headings(list(head_fields(codebook).values()))
    for titles in zip_longest(*([button.title for button in field.buttons] for field in codebook.fields), fillvalue=""):
        lists.add_row(titles)


def _write_guide(book: Any, codebook: Codebook, coder: str) -> None:
    guide = _Sheet(book, "Instructions", _GUIDE_WIDTHS)
    guide.sheet.hide_gridlines(2)
    for title, text, heading in _list_guidance(codebook, coder):
        for part in zip_longest(*map(split_cells, (title, text), _GUIDE_WIDTHS), fillvalue=""):
            guide.add_row(part, [_BOLD | _SHADED, _SHADED] if heading else [_BOLD])


def _list_guidance(codebook: Codebook, coder: str) -> Iterator[tuple[str, str, bool]]:
    yield "Workbook for", coder, True
    yield "How to fill it in", _HOW, False
    if codebook.instructions:
        yield "Instructions", codebook.instructions, False
    for rule in codebook.rules:
        yield "Rule", rule.explain(codebook.field), False
    for field, heading in zip(codebook.fields, head_fields(codebook).values(), strict=True):
        yield heading, "\n".join(filter(None, [field.definition, field.typed])), True
        for label in field.labels:
            yield label.title if label.title == label.code else f"{label.title} ({label.code})", label.definition, False


def _wrap_lines(text: str, width: int) -> list[str]:
    """The lines that a column this wide needs, erring towards more. Joined, they are the text."""
    lines, line, used = [], "", 0.0
    piece = max(width // 4, 1)  # so that even the widest characters fit on a line
    for word in re.findall(rf"\n|[^\s]{{1,{piece}}} ?|\s", text):
        size = sum(map(_measure, word))
        if line and word != "\n" and used + size > width:
            lines.append(line)
            line, used = "", 0
        line, used = line + word, used + size
        if word == "\n":
            lines.append(line)
            line, used = "", 0
    return [*lines, line] if line else lines


def _measure(character: str) -> float:
    if east_asian_width(character) in "WF":
        return 2.2
    return 1.4 if character.isupper() or character in "mw@%—\t" else 1


def split_cells(text: str, width: int) -> list[str]:
    """One piece for each row that the text needs."""
    lines = _wrap_lines(show_controls(text), width)
    return ["".join(lines[start : start + _LINES_A_ROW]) for start in range(0, len(lines), _LINES_A_ROW)]
