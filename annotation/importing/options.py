"""What a user can say about how files are read, and the roles that a column can have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from annotation.codebook import Codebook
from annotation.errors import Refusal, suggest
from annotation.messages import Option
from annotation.tables import fold_name

NamedFile = tuple[Path, str]
# Where two columns fit one role, the earlier name wins.
ROLES: dict[str, tuple[str, ...]] = {
    "item": ("item", "item_id", "prefix_id", "query_id", "id"),
    "case": ("case", "case_id"),
    "prompt": ("prompt", "question", "query", "input_patient_turns", "patient_information_available_so_far"),
    "gold": ("gold", "gold_label"),
    "split": ("split",),
    "system": ("system", "model", "model_requested"),
    "condition": ("condition", "protocol"),
    "repeat": ("repeat", "run_number"),
    "response": ("response", "completion", "raw_model_response", "raw_response"),
    "failed": ("generation_failed",),
    "error": ("error_message",),
    "coder": (),
    "mapper": (),
    "label": (),
}
RESPONSE_ROLES = ("system", "condition", "repeat", "response", "failed", "error")
LONG_KEY = ("rater", "kind", "field")
LONG_ROLES = (*LONG_KEY, "label", "failure", "note", "round", "coders", "rule")
PREDICTED, DIRECT = "predicted_label", "direct"
SET_THE_LABEL = "Under Columns, set one to “Each row’s label”."
PAIRED_FLAGS = {"columns": "column", "constants": "set", "coders": "coder", "mappers": "mapper", "spellings": "label"}
_PLAIN_FLAGS = ("final", "round", "sheet", "encoding", "blinding", "empty_is_no_answer", "random_sample", "strata")


@dataclass(frozen=True)
class ImportOptions:
    """How to read the files. A column is a name or a path such as `output.text`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """A column, or `COL+COL`, by role."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """One value for every row, by role."""
    coders: Mapping[str, str] = field(default_factory=dict)
    """A label column by rater's name."""
    mappers: Mapping[str, str] = field(default_factory=dict)
    final: str | None = None
    attributes: Sequence[str] = ()
    """Columns whose names are not to be recognised."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """A label's code by its spelling in the files."""
    round: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    blinding: str = "unknown"
    empty_is_no_answer: bool = False
    random_sample: bool = False
    """The people's labels are of a random sample, drawn elsewhere."""
    strata: Sequence[str] = ()
    """The attributes that it was stratified by, besides system and condition."""
    per_file: Sequence["ImportOptions"] = ()
    """If given, one for each file: its columns, constants, coders, mappers, final, attributes, sheet and encoding."""
    discreet: bool = False
    """Messages name a row by its line alone, so that they tie no item or system to a label."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """A column of reasons for the labels, by the name of a coder or mapper."""

    def for_files(self, count: int) -> list["ImportOptions"]:
        return list(self.per_file or [self] * count)


def read_flags(given: Mapping[str, Any], spelling: str, *, discreet: bool = False) -> ImportOptions:
    """From the command's flags or the API's fields, which have the same names. `spelling` quotes such a name."""
    options = {name: given[name] for name in _PLAIN_FLAGS if given.get(name) is not None}
    for name, flag in PAIRED_FLAGS.items():
        options[name] = {}
        for key, value in given[flag]:
            if options[name].setdefault(key, value) != value:
                raise Refusal(f"{spelling.format(flag)} gives {key!r} twice. Keep one.")
    return ImportOptions(attributes=given["attribute"], discreet=discreet, **options)


def check_roles(options: ImportOptions, codebook: Codebook) -> None:
    for role in (*options.columns, *options.constants):
        if role not in ROLES:
            raise Refusal(f"There is no role {role!r}. {suggest(role, ROLES, limit=len(ROLES))}")
        if role in options.columns and role in options.constants:
            raise Refusal(
                Option("Both --column and --set give", "Both a column and a value for every row give the"),
                f" {role}. Keep one.",
            )
        if role in RESPONSE_ROLES and codebook.subject == "prompt":
            remedy = Option("Leave that option out.", "Take that choice back.")
            raise Refusal(f"This study codes prompts, so its rows have no {role}. ", remedy)
    if "label" in options.constants:
        raise Refusal(
            Option("--set cannot give every row one label. ", "Every row cannot have one label. "),
            Option("Name the labels' column with --column label=COL.", SET_THE_LABEL),
        )
    if {"coder", "mapper"} <= {*options.columns, *options.constants}:
        raise Refusal("A row's rater is a coder or a mapper, not both. Import their files one after the other.")


def expect_names(options: ImportOptions) -> set[str]:
    """The column names that help the reader to find a header."""
    given = [*options.columns.values(), *options.coders.values(), *options.mappers.values(), options.final or ""]
    named = {fold_name(part) for name in filter(None, given) for part in (name, *name.split("+"))}
    return {*named, *(name for names in ROLES.values() for name in names), *LONG_KEY, "label", PREDICTED}
