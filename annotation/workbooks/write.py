"""Lays out the workbook. It is handed only the codebook and blinded views, so it has nothing to leak."""

import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any
from unicodedata import east_asian_width

from annotation.blinding import BlindedView
from annotation.codebook import Codebook, Field
from annotation.codebook.fields import MET, NOT_MET
from annotation.codebook.multiple import NONE, SEPARATOR
from annotation.storage.scratch import scratch_folder
from annotation.tables.formats.openxml import add_sheet
from annotation.workbooks.layout import (
    CRITERION,
    GRADE,
    ID,
    NOTE,
    NUMBER,
    PROMPT,
    RESPONSE,
    SIDES,
    SKIP,
    UNSURE,
    Layout,
    make_id,
    show_controls,
)

_WIDTHS = {NUMBER: 11, PROMPT: 44, RESPONSE: 76, NOTE: 30, UNSURE: 10, SKIP: 24, ID: 44}
_RUBRIC_WIDTHS = {NUMBER: 16, PROMPT: 32, RESPONSE: 60, CRITERION: 52, GRADE: 11}  # so that the grade is on screen
_PAIR_WIDTHS = {PROMPT: 30} | dict.fromkeys(SIDES, 56)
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
    "On the Coding sheet, fill in each yellow cell, from its list if it has one. Every cell also takes No answer.\n"
    "A long text goes on in the rows below it. Read all its parts, and label the first.\n"
    "Note and Unsure are optional. To pass over a row, leave its labels empty and give a skip reason.\n"
    "Rows that you leave blank stay yours for later. Work alone, and send the file back to the study's lead.\n"
    "You may filter, or sort whole rows. Never sort one column alone, and leave the text and the ID as they are."
)
_HOW_TO_COMPARE = (
    f"A is the text under {SIDES[0]}, and B the text under {SIDES[1]}. "
    "Each row's sides are shuffled for you alone, so a column is not one system."
)
_HOW_TO_GRADE = (
    f"Each criterion has a row under its response. Choose {MET} or {NOT_MET} for every one: "
    f"an empty cell is not taken as {NOT_MET}."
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

    def offer_hint(self, column: int, text: str) -> None:
        self.sheet.data_validation(1, column, self.rows - 1, column, {"validate": "any", "input_message": text})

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

    layout = Layout(codebook)
    # The answers lie between the text and its id, so no block of columns can be sorted with both and without them.
    headings = [NUMBER, *layout.hashed, *layout.answers, ID]
    widths = dict.fromkeys(headings, _LABEL_WIDTH) | dict.fromkeys(layout.panels, _WIDTHS[PROMPT]) | _WIDTHS
    widths |= _RUBRIC_WIDTHS if layout.criteria else _PAIR_WIDTHS if codebook.on_pairs else {}
    coding = _Sheet(book, "Coding", [widths[heading] for heading in headings])
    coding.add_headings(headings)
    positions = {field.key: position for position, field in enumerate(layout.criteria, 1)}
    for number, (key, view) in enumerate(views.items(), 1):
        blocks = _list_blocks(layout, view, view.narrow(codebook), positions)
        for block, (place, criterion, texts, asked) in enumerate(blocks):
            cells = (split_cells(texts.get(name, ""), widths[name]) for name in layout.hashed)
            parts = list(zip_longest(*cells, fillvalue="")) or [("",) * len(layout.hashed)]
            for index, part in enumerate(parts):
                where = f"{number}{place}" + f", part {index + 1} of {len(parts)}" * (len(parts) > 1)
                styles = [
                    (_AS_TEXT if name in layout.answers else {})
                    | ({} if index or block else _RULED)
                    | (_TO_FILL if name in asked and not index else {})
                    for name in headings
                ]
                row_id = make_id(key, version, part, criterion)
                coding.add_row([where, *part, *[""] * len(layout.answers), str(row_id)], styles)
    coding.sheet.autofilter(0, 0, coding.rows - 1, len(headings) - 1)
    for position, (heading, field) in enumerate(layout.fields.items()):
        if how := _explain_typing(field):
            coding.offer_hint(headings.index(heading), how)
        else:
            source = f"=Labels!{xl_range_abs(1, position, len(field.buttons), position)}"
            coding.offer_list(headings.index(heading), source)
    if layout.criteria:
        coding.offer_list(headings.index(GRADE), [MET, NOT_MET, "No answer"])
    coding.offer_list(headings.index(UNSURE), ["yes", "no"])


def _list_blocks(
    layout: Layout, view: BlindedView, own: Codebook, positions: dict[str, int]
) -> Iterator[tuple[str, int, dict[str, str], list[str]]]:
    """The response, then each criterion: its place in words, its position, its texts, and the columns to fill."""
    panels = {panel.attribute: panel.text for panel in view.panels}
    texts = {PROMPT: view.prompt, RESPONSE: view.response + f"\n\nTool calls:\n{view.trace}" * bool(view.trace)}
    texts |= zip(SIDES, view.sides, strict=False)
    texts |= {heading: panels.get(panel.attribute, "") for heading, panel in layout.panels.items()}
    yield "", 0, texts, [heading for heading, field in layout.fields.items() if own.find_field(field.key)]
    for place, field in enumerate(own.criteria, 1):
        text = "\n".join(filter(None, [field.title, field.definition]))
        yield f", criterion {place}", positions[field.key], {CRITERION: text}, [GRADE]


def _explain_typing(field: Field) -> str:
    """Empty where an answer is one from a list."""
    if field.buttons[0].toggle:
        return f"Type all the labels that apply, with {SEPARATOR} between them. If none does, type {NONE}."
    return field.typed and f"Type {field.typed.lower()}."


def _write_lists(book: Any, codebook: Codebook) -> None:
    if not (fields := Layout(codebook).fields):
        return
    lists = _Sheet(book, "Labels", [_LABEL_WIDTH] * len(fields))
    lists.add_headings(list(fields))
    for titles in zip_longest(*([button.title for button in field.buttons] for field in fields.values()), fillvalue=""):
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
    if codebook.on_pairs:
        yield "Sides", _HOW_TO_COMPARE, False
    if codebook.instructions:
        yield "Instructions", codebook.instructions, False
    for rule in codebook.rules:
        yield "Rule", rule.explain(codebook.field), False
    for heading, field in Layout(codebook).fields.items():
        yield heading, "\n".join(filter(None, [field.definition, _explain_typing(field)])), True
        for label in field.labels:
            yield label.title if label.title == label.code else f"{label.title} ({label.code})", label.definition, False
    if codebook.criteria:
        yield GRADE, _HOW_TO_GRADE, True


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
