"""What a lead says about an upload, column by column, and the import options that follow from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.importing.options import (
    ATTRIBUTE,
    CODER_LABELS,
    FINAL,
    LABEL_ROLES,
    MAPPER_LABELS,
    PANEL,
    PANEL_PREFIX,
    ROLE_TITLES,
    SWAPPED_LABELS,
    ImportOptions,
)
from annotation.tables import fold_name


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ColumnChoice(_Strict):
    column: str
    role: str = ""
    """One of `title_roles`, or empty to go by the column's name. Columns with one role are joined, in order."""
    in_key: bool = False
    """Part of the item's id, whatever else it is."""
    rater: str = ""
    """Whose labels it holds; by default the column's name, or with the sides swapped the only mapper's."""
    path: str = ""
    """Where the value is, in a column of nested values."""

    @property
    def source(self) -> str:
        return ".".join(filter(None, [self.column, self.path]))


class FileChoices(_Strict):
    columns: list[ColumnChoice] = []
    constants: dict[str, str] = {}
    sheet: str = ""
    encoding: str = ""
    records: str = ""
    across: dict[str, str] = {}
    """A wide file's columns, by what their names are."""


class StudyChoices(_Strict):
    """For a study that starts from the files. What is left empty is guessed from them."""

    name: str
    kind: str
    question: str = ""
    instructions: str = ""
    labels: list[str] = []
    ordered: bool | None = None
    lowest: str = ""
    highest: str = ""
    meanings: dict[str, str] = {}
    """By a word in the files, the pass, fail or side that it means; empty if it is no verdict."""


class Choices(_Strict):
    files: list[FileChoices] = []
    """In the order of the upload's names."""
    spellings: str = ""
    """One `SPELLING = CODE` a line."""
    round: str = ""
    blinding: str = "unknown"
    empty_is_no_answer: bool = False
    missing: list[str] = []
    reasoning_apart: bool = False
    verbatim: bool = False
    random_sample: bool = False
    strata: list[str] = []
    study: StudyChoices | None = None


def list_settings(choices: Choices, names: list[str]) -> dict[str, str]:
    """Each choice that has been made, in words, by its title."""
    settings = {
        "Label spellings": "; ".join(choices.spellings.splitlines()),
        "Round": choices.round,
        "Blinding": choices.blinding.removeprefix("unknown"),
        "A random sample": "ticked" * choices.random_sample,
        "Strata": ", ".join(choices.strata),
        "A blank response is no answer": "ticked" * choices.empty_is_no_answer,
        "Words for nothing": ", ".join(choices.missing),
        "Keep reasoning from raters": "ticked" * choices.reasoning_apart,
        "Take texts as they are written": "ticked" * choices.verbatim,
    }
    for name, file in zip(names, choices.files, strict=True):
        settings[f"{name}, sheet"] = file.sheet
        settings[f"{name}, encoding"] = file.encoding
        settings[f"{name}, list of records"] = file.records
        settings |= {f"{name}, a column for each {role}": columns for role, columns in file.across.items()}
        settings |= {f"{name}, every row’s {role}": value for role, value in file.constants.items()}
        for choice in file.columns:
            title = ROLE_TITLES.get(choice.role, choice.role)
            parts = title, choice.rater, choice.path, "part of the item id" * choice.in_key
            settings[f"{name}, column {choice.column}"] = ", ".join(filter(None, parts))
    return {title: value for title, value in settings.items() if value}


def make_options(choices: Choices, codebook: Codebook) -> ImportOptions:
    return ImportOptions(
        per_file=[make_file_options(file, codebook) for file in choices.files],
        spellings=read_spellings(choices.spellings),
        round=choices.round or None,
        blinding=choices.blinding,
        empty_is_no_answer=choices.empty_is_no_answer,
        missing=choices.missing,
        reasoning_apart=choices.reasoning_apart,
        verbatim=choices.verbatim,
        random_sample=choices.random_sample,
        strata=choices.strata,
        discreet=True,
    )


def make_file_options(file: FileChoices, codebook: Codebook) -> ImportOptions:
    roles: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, dict[str, str]] = {role: {} for role in LABEL_ROLES}
    for choice in sorted(file.columns, key=lambda choice: choice.role == SWAPPED_LABELS):
        source = choice.source
        if choice.in_key and choice.role != "item":
            roles["item"].append(source)
        if choice.role in labels:
            source = _drop_field(source, codebook)
            name = FINAL if choice.role == FINAL else choice.rater or source
            if choice.role == SWAPPED_LABELS and not choice.rater and len(labels[MAPPER_LABELS]) == 1:
                [name] = labels[MAPPER_LABELS]
            if (other := labels[choice.role].setdefault(name, source)) != source:
                raise Refusal(f"Both {other!r} and {source!r} are given as the labels of {name!r}. Change one.")
        elif choice.role == PANEL:
            roles[PANEL_PREFIX + source].append(source)
        elif choice.role not in ("", ATTRIBUTE):
            roles[choice.role].append(source)
    return replace(
        make_table_options(file),
        columns={role: "+".join(sources) for role, sources in roles.items()},
        constants=file.constants,
        coders=labels[CODER_LABELS],
        mappers=labels[MAPPER_LABELS],
        swapped=labels[SWAPPED_LABELS],
        final=labels[FINAL].get(FINAL),
        attributes=[choice.column for choice in file.columns if choice.role == ATTRIBUTE],
    )


def make_table_options(file: FileChoices, missing: Sequence[str] = ()) -> ImportOptions:
    """Those that decide which columns there are."""
    sheet, encoding, records = (typed or None for typed in (file.sheet, file.encoding, file.records))
    return ImportOptions(sheet=sheet, encoding=encoding, records=records, across=file.across, missing=missing)


def _drop_field(source: str, codebook: Codebook) -> str:
    """`first.urgency` stands for all of the columns `first.FIELD`. With several fields, so does `first_urgency`."""
    keys, marks = {fold_name(field.key) for field in codebook.fields}, "._ -" if codebook.non_criteria[1:] else "."
    splits = (source.rpartition(mark) for mark in marks)
    return next((stem for stem, _, last in splits if stem and fold_name(last) in keys), source)


def read_spellings(text: str) -> dict[str, str]:
    spellings: dict[str, str] = {}
    for line in filter(str.strip, text.splitlines()):
        spelling, _, code = map(str.strip, line.rpartition("="))
        if not spelling or not code:
            raise Refusal(f"The label spelling {line[:80]!r} needs the file’s spelling, then =, then the label’s code.")
        if spellings.setdefault(spelling, code) != code:
            raise Refusal(f"The label spellings give {spelling[:80]!r} twice. Keep one.")
    return spellings
