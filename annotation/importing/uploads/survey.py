"""Says how each column of a file is read, even when the file would be refused."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import Any, TypedDict

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.importing.draft import DECISION
from annotation.importing.layout import Layout
from annotation.importing.options import FINAL, ROLE_TITLES, ImportOptions, NamedFile, check_roles
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import FileChoices, make_file_options, make_table_options
from annotation.tables import Cell
from annotation.tables.nested import parse_nested
from annotation.tables.reshaping import Stacked
from annotation.text import hash_json

_ROWS = 1000
# With fewer rows, the samples would line up into a row.
_FEWEST_ROWS = 5
_SAMPLES = 4
_LONGEST = 40


class ColumnSurvey(TypedDict):
    name: str
    read_as: list[str]
    """Empty for an attribute."""
    holds: str
    """nothing, text, nested or short."""
    samples: list[str]
    more: bool
    left_out: bool
    """It only counts the rows, so it is no attribute."""


def survey_file(file: NamedFile, choices: FileChoices, codebook: Codebook) -> list[ColumnSurvey]:
    """No columns if the file is not a table. Problems are left for the importer to report."""
    try:
        options = make_file_options(choices, codebook)
    except Refusal:
        options = make_table_options(choices)
    try:
        table = open_table(file, options)
    except Refusal:
        return []
    try:
        check_roles(options)
        layout = Layout(table, options, codebook)
    except Refusal:
        layout = Layout(open_table(file, options), ImportOptions(), codebook)
    table, rows = layout.unstacked, []
    with suppress(Refusal):
        for _, cells in islice(table.rows(), _ROWS):
            rows.append(cells)
    uses = _list_uses(layout)
    return [
        _survey_column(column, uses[column], [row[index] for row in rows], codebook, column in table.counters)
        for index, column in enumerate(table.columns)
    ]


def list_headers(files: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    return [tuple(column["name"] for column in file["columns"]) for file in files]


def name_shape(files: list[dict[str, Any]]) -> str:
    """A form's fields are named by position, so it must say which columns it showed."""
    return hash_json(list_headers(files))[:16]


def _list_uses(layout: Layout) -> dict[str, list[str]]:
    """By the name of a column in the file."""
    uses: dict[str, list[str]] = defaultdict(list)
    names = layout.table.columns
    for role, columns in layout.roles.items():
        title = ROLE_TITLES.get(role, f"Export’s {role}")
        for part, column in enumerate(columns, 1):
            uses[names[column.index]].append(title if len(columns) == 1 else f"{title}, part {part}")
    for labels in layout.labels:
        title = f"Labels of the {labels.kind} {labels.name}" if labels.name else ROLE_TITLES["label"]
        for column in labels.columns:
            uses[names[column.index]].append(ROLE_TITLES[FINAL] if labels.kind == DECISION else title)
    if isinstance(table := layout.table, Stacked):
        titles = [f"{title}, of one {table.key}" for title in uses.pop(names[1], [])]
        uses |= {layout.unstacked.columns[column.index]: titles for column in table.stacked}
    return uses


def _survey_column(name: str, uses: list[str], cells: list[Cell], codebook: Codebook, counts: bool) -> ColumnSurvey:
    survey = ColumnSurvey(name=name, read_as=uses, holds="short", samples=[], more=False, left_out=counts)
    texts = sorted({cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()})
    is_text = any(use.startswith((ROLE_TITLES["response"], ROLE_TITLES["prompt"])) for use in uses)
    if any(isinstance(parse_nested(cell), dict | list) for cell in cells[:50]):
        survey["holds"] = "nested"
    elif not texts:
        survey["holds"] = "nothing"
    elif is_text or not all(_is_short(text, codebook) for text in texts):
        survey["holds"] = "text"
    elif len(cells) >= _FEWEST_ROWS:
        survey["samples"], survey["more"] = texts[:_SAMPLES], len(texts) > _SAMPLES
    return survey


def _is_short(text: str, codebook: Codebook) -> bool:
    """A name or a code. Anything like a sentence may be a response in a column that has no role yet."""
    return len(text) <= _LONGEST and (len(text.split()) <= 2 or any(field.match(text) for field in codebook.fields))
