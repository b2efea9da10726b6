"""Says how each column of a file is read, even when the file would be refused."""

from collections import defaultdict
from typing import Any, TypedDict

from annotation.codebook import Codebook
from annotation.codebook.pairs import SWAPPED
from annotation.errors import Refusal
from annotation.importing.advice import SAMPLE_ROWS, Advisor, read_first_rows
from annotation.importing.draft import DECISION
from annotation.importing.label_layout import LabelLayout
from annotation.importing.labels import Spellings
from annotation.importing.layout import Layout
from annotation.importing.options import FINAL, ROLE_TITLES, TAGS, ImportOptions, NamedFile, check_roles
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import FileChoices, make_file_options, make_table_options
from annotation.matching import fold_name
from annotation.tables import Cell
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnPath
from annotation.tables.reshaping import Stacked
from annotation.text import hash_json

_ROWS = 1000
# With fewer rows, the samples would line up into a row.
FEWEST_ROWS = 5
_SAMPLES = 4
_LONGEST = 40
_PATHS = 12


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
    is_label = Spellings(codebook, {}).is_label
    try:
        check_roles(options, codebook)
        layout = LabelLayout(table, options, codebook, is_label)
    except Refusal:
        layout = LabelLayout(open_table(file, options), ImportOptions(), codebook, is_label)
    table = layout.unstacked
    rows = read_first_rows(table, _ROWS)
    uses, advisor, surveys = _list_uses(layout), Advisor(table, layout.is_label), []
    advisor.rows = rows[:SAMPLE_ROWS]
    for index, name in enumerate(table.columns):
        survey = _survey_column(name, uses[name], [row[index] for row in rows], codebook)
        surveys.append(survey)
        survey["left_out"] = name in table.counters
        # A row for each likely path, since one column may hold several roles.
        is_open = survey["holds"] == "nested" and ROLE_TITLES["rubric"] not in uses[name]
        paths = advisor.list_likely(index)[:_PATHS] if is_open else []
        chosen = {choice.column for choice in choices.columns} - {name, *(each.name for each in paths)}
        paths += [each for each in advisor.candidates if each.index == index and each.name in chosen] if chosen else []
        for found in paths:
            texts: list[Cell] = ["a chat message"] if found.last_speaker else list(found.texts)
            surveys.append(_survey_column(found.name, uses[found.name], texts, codebook))
    return surveys


def list_headers(files: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    return [tuple(column["name"] for column in file["columns"]) for file in files]


def name_shape(files: list[dict[str, Any]]) -> str:
    """A form's fields are named by position, so it must say which columns it showed."""
    return hash_json(list_headers(files))[:16]


def _list_uses(layout: Layout) -> dict[str, list[str]]:
    """By the name of a column in the file."""
    uses: dict[str, list[str]] = defaultdict(list)
    names = layout.table.columns

    def add(column: ColumnPath, title: str) -> None:
        for name in {names[column.index], column.name}:
            uses[name].append(title)

    for role, columns in layout.roles.items():
        title = ROLE_TITLES.get(role, f"Export’s {role}")
        for part, column in enumerate(columns, 1):
            add(column, title if len(columns) == 1 else f"{title}, part {part}")
    for role, _, column in layout.inherited:
        add(column, "Item’s tags" if role == TAGS else "Panel, shown to raters")
    for labels in layout.labels:
        title = f"Labels of the {labels.kind} {labels.name}" if labels.name else ROLE_TITLES["label"]
        title += ", sides swapped" * (labels.order == SWAPPED)
        for column in labels.columns:
            add(column, ROLE_TITLES[FINAL] if labels.kind == DECISION else title)
    if isinstance(table := layout.table, Stacked):
        wide = {name: table.aliases.get(fold_name(name)) for name in layout.unstacked.columns}
        uses |= {name: [f"{title}, of one {table.key}" for title in uses[own]] for name, own in wide.items() if own}
    return uses


def _survey_column(name: str, uses: list[str], cells: list[Cell], codebook: Codebook) -> ColumnSurvey:
    survey = ColumnSurvey(name=name, read_as=uses, holds="short", samples=[], more=False, left_out=False)
    texts = sorted({cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()})
    is_text = any(use.startswith((ROLE_TITLES["response"], ROLE_TITLES["prompt"])) for use in uses)
    filled = [cell for cell in cells if cell][:50]
    # A few answers in a column of text may be JSON.
    if 2 * sum(isinstance(parse_nested(cell), dict | list) for cell in filled) >= max(len(filled), 1):
        survey["holds"] = "nested"
    elif not texts:
        survey["holds"] = "nothing"
    elif is_text or not all(_is_short(text, codebook) for text in texts):
        survey["holds"] = "text"
    elif len(cells) >= FEWEST_ROWS:
        survey["samples"], survey["more"] = texts[:_SAMPLES], len(texts) > _SAMPLES
    return survey


def _is_short(text: str, codebook: Codebook) -> bool:
    """A name or a code. Anything like a sentence may be a response in a column that has no role yet."""
    return len(text) <= _LONGEST and (len(text.split()) <= 2 or any(field.match(text) for field in codebook.fields))
