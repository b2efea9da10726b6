"""What a user can say about how files are read, and the roles that a column can have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from annotation.codebook import Codebook
from annotation.codebook.schema import Panel
from annotation.errors import Refusal, suggest
from annotation.messages import Option
from annotation.tables import fold_name
from annotation.tables.nested import split_path

NamedFile = tuple[Path, str]
GRADED, JUDGE = "rubric_items", "judge"
"""HealthBench's name for criteria that carry their grades, and the mapper that those grades become."""
# Where two columns fit one role, the earlier name wins.
ROLES: dict[str, tuple[str, ...]] = {
    "item": ("item", "item_id", "prefix_id", "query_id", "id"),
    "case": ("case", "case_id"),
    "prompt": ("prompt", "question", "query", "input_patient_turns", "patient_information_available_so_far"),
    "gold": ("gold", "gold_label"),
    "rubric": ("rubric", "rubrics", GRADED),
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
SIDES = ("_a", "_b")
_OF_A_SIDE = {
    "system": ("system", "model"),
    "response": ("response", "answer", "conversation"),
    "failed": ROLES["failed"],
    "error": ROLES["error"],
    "item": ("item", "item_id"),
    "prompt": ("prompt", "question"),
}
PAIR_ROLES = {role + side: tuple(name + side for name in names) for side in SIDES for role, names in _OF_A_SIDE.items()}
"""A side's item and prompt must be the other's too."""
ORDER = "order"
"""In a long export of pairs: the order in which the rater was shown the sides."""
RESPONSE_ROLES = ("system", "condition", "repeat", "response", "failed", "error")
LONG_KEY = ("rater", "kind", "field")
LONG_ROLES = (*LONG_KEY, "label", "failure", "note", "round", "coders", "rule")
CRITERION_COLUMNS = ("criterion", "points")
PREDICTED, DIRECT = "predicted_label", "direct"
PANEL_PREFIX = "panel."
"""Before a panel's attribute, where a role or an export's column has that name already."""
ATTRIBUTE, FINAL, TAGS = "attribute", "final", "tags"
CODER_LABELS, MAPPER_LABELS, SWAPPED_LABELS = "coder_labels", "mapper_labels", "swapped_labels"
LABEL_ROLES = (CODER_LABELS, MAPPER_LABELS, SWAPPED_LABELS, FINAL)
PANEL, REFERENCE = "panel", f"{PANEL_PREFIX}reference"
"""While a codebook is proposed: a column that becomes a panel under its own name, and one that is the reference."""
ROLE_TITLES = {
    "item": "Item id",
    "case": "Case",
    "prompt": "Prompt",
    "gold": "Gold label",
    "rubric": "Rubric",
    "split": "Split",
    "system_a": "System A",
    "response_a": "Response A",
    "system_b": "System B",
    "response_b": "Response B",
    "system": "System",
    "condition": "Condition",
    "repeat": "Repeat",
    "response": "Response",
    "failed": "Whether generation failed",
    "error": "Why generation failed",
    CODER_LABELS: "One coder’s labels",
    MAPPER_LABELS: "One mapper’s labels",
    SWAPPED_LABELS: "A mapper’s swapped labels",
    FINAL: "Final labels",
    "coder": "Each row’s coder",
    "mapper": "Each row’s mapper",
    "label": "Each row’s label",
    "failed_a": "Whether A failed",
    "failed_b": "Whether B failed",
    "error_a": "Why A failed",
    "error_b": "Why B failed",
    "item_a": "Item id of A",
    "item_b": "Item id of B",
    "prompt_a": "Prompt of A",
    "prompt_b": "Prompt of B",
    ATTRIBUTE: "Attribute only",
}
ACROSS = {"system": "response", "item": "label"}
"""In a wide file, what the columns' names are, and what their cells then hold."""
SET_THE_LABEL = "Under Columns, set one to “Each row’s label”."
PAIRED_FLAGS = {
    "columns": "column",
    "constants": "set",
    "coders": "coder",
    "mappers": "mapper",
    "swapped": "swapped",
    "spellings": "label",
}
_PLAIN_FLAGS = (
    *("final", "round", "sheet", "encoding", "records", "missing", "reasoning_apart", "verbatim"),
    *("blinding", "empty_is_no_answer", "random_sample", "strata"),
)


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
    records: str | None = None
    """The path of the list that holds the rows."""
    across: Mapping[str, str] = field(default_factory=dict)
    """`COL,COL` by one of ACROSS."""
    missing: Sequence[str] = ()
    """Words that stand for an empty cell."""
    reasoning_apart: bool = False
    verbatim: bool = False
    """No text is read as chat messages."""
    blinding: str = "unknown"
    empty_is_no_answer: bool = False
    random_sample: bool = False
    """The people's labels are of a random sample, drawn elsewhere."""
    strata: Sequence[str] = ()
    """The attributes that it was stratified by, besides system and condition."""
    per_file: Sequence["ImportOptions"] = ()
    """If given, one for each file: the options above that name its columns, sheet, encoding or records."""
    discreet: bool = False
    """Messages name a row by its line alone, so that they tie no item or system to a label."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """A column of reasons for the labels, by the name of a coder or mapper."""
    swapped: Mapping[str, str] = field(default_factory=dict)
    """By mapper's name, a column of its verdicts when shown side B first. `A` still means the row's side A."""

    @property
    def names_pairs(self) -> bool:
        return bool(self.swapped) or not PAIR_ROLES.keys().isdisjoint((*self.columns, *self.constants))

    def for_files(self, count: int) -> list["ImportOptions"]:
        return [replace(own, missing=self.missing) for own in self.per_file] or [self] * count


def read_flags(given: Mapping[str, Any], spelling: str, *, discreet: bool = False) -> ImportOptions:
    """From the command's flags or the API's fields, which have the same names. `spelling` quotes such a name."""
    options = {name: given[name] for name in _PLAIN_FLAGS if given.get(name) is not None}
    for name, flag in PAIRED_FLAGS.items():
        options[name] = {}
        for key, value in given[flag]:
            if options[name].setdefault(key, value) != value:
                raise Refusal(f"{spelling.format(flag)} gives {key!r} twice. Keep one.")
    across = {role: ",".join(names for key, names in given["across"] if key == role) for role, _ in given["across"]}
    return ImportOptions(attributes=given["attribute"], across=across, discreet=discreet, **options)


def split_pairs(given: Mapping[str, Any]) -> dict[str, Any]:
    """For `read_flags`, from options whose pairs are still `NAME=VALUE`."""
    flags = (*PAIRED_FLAGS.values(), "across")
    return {**given, **{flag: [_split_pair(flag, pair) for pair in given[flag]] for flag in flags}}


def _split_pair(option: str, pair: str) -> tuple[str, str]:
    name, equals, value = map(str.strip, pair.partition("="))
    if not (name and equals):
        raise Refusal(f"In `{option}`, {pair[:80]!r} needs a name, then =, then a value.")
    return name, value


def list_roles(codebook: Codebook | None) -> dict[str, tuple[str, ...]]:
    """The names that are recognised for each role. Those of rubrics mean nothing in other studies."""
    if codebook and codebook.rubric:
        return ROLES | {"item": (*ROLES["item"][:-1], "prompt_id", "id")}
    return ROLES | {"rubric": ()}


def name_panel(attribute: str) -> str:
    """As a role is named, in an import's summary."""
    return f"panel {attribute}"


def title_roles(codebook: Codebook) -> dict[str, str]:
    """Those that a column can have in this study."""
    fits = {"gold": codebook.takes_gold, "rubric": bool(codebook.rubric)}
    fits |= dict.fromkeys((*PAIR_ROLES, SWAPPED_LABELS), codebook.on_pairs)
    panels = {PANEL_PREFIX + panel.attribute: f"Panel: {panel.title}" for panel in codebook.panels}
    return {role: title for role, title in ROLE_TITLES.items() if fits.get(role, True)} | panels


def find_panel(role: str, codebook: Codebook | None) -> Panel | None:
    """A panel's attribute is a role too, so that a column of another name can fill it."""
    panels = codebook.panels if codebook and role not in ROLES else ()
    return next(
        (each for each in panels if fold_name(each.attribute) == fold_name(role.removeprefix(PANEL_PREFIX))), None
    )


def wants_gold(codebook: Codebook | None) -> bool:
    """With a rate that needs none, a study has its score without gold."""
    return not codebook or (codebook.takes_gold and all(rate.all_pairs for rate in codebook.rates))


def check_roles(options: ImportOptions, codebook: Codebook | None = None) -> None:
    _check_across(options)
    remedy = Option("Leave that option out.", "Take that choice back.")
    no_pairs = 'This study does not compare pairs, as a codebook with subject = "pair" does, so it has no '
    roles = ROLES | PAIR_ROLES if not codebook or codebook.on_pairs else ROLES
    if options.swapped and codebook and not codebook.on_pairs:
        raise Refusal(no_pairs, "sides to swap. ", Option("Leave --swapped out.", "Take that choice back."))
    for role in (*options.columns, *options.constants, *options.across):
        if role not in roles and not (role in options.columns and find_panel(role, codebook)):
            if role in PAIR_ROLES:
                raise Refusal(no_pairs, f"{role}. ", remedy)
            raise Refusal(f"There is no role {role!r}. {suggest(role, roles, limit=len(roles))}")
        if role in options.columns and role in options.constants:
            raise Refusal(
                Option("Both --column and --set give", "Both a column and a value for every row give the"),
                f" {role}. Keep one.",
            )
        if role in RESPONSE_ROLES and codebook and codebook.subject == "prompt":
            raise Refusal(f"This study codes prompts, so its rows have no {role}. ", remedy)
        if role == "rubric" and codebook and not codebook.rubric:
            raise Refusal("The codebook has no [rubric], so its items have no criteria of their own. ", remedy)
    if "label" in options.constants:
        raise Refusal(
            Option("--set cannot give every row one label. ", "Every row cannot have one label. "),
            Option("Name the labels' column with --column label=COL.", SET_THE_LABEL),
        )
    if {"coder", "mapper"} <= {*options.columns, *options.constants}:
        raise Refusal("A row's rater is a coder or a mapper, not both. Import their files one after the other.")


def _check_across(options: ImportOptions) -> None:
    wide = Option("--across", "A wide file")
    if len(options.across) > 1 or not options.across.keys() <= ACROSS.keys():
        raise Refusal(wide, " has either a column for each system or a column for each item. Choose system or item.")
    for role, names in options.across.items():
        if not names.strip(", "):
            raise Refusal(wide, f" needs the names of its columns, such as {role}=A,B.")
        if role in options.columns or role in options.constants:
            raise Refusal(wide, f" takes each {role} from a column's name, and the {role} is also given. Keep one.")


def expect_names(options: ImportOptions) -> set[str]:
    """The column names that help the reader to find a header."""
    given = [*options.columns.values(), *options.coders.values(), *options.mappers.values(), options.final or ""]
    given += options.swapped.values()
    given += [name for names in options.across.values() for name in names.split(",")]
    named = {fold_name(part) for name in filter(None, given) for part in (name, *name.split("+"))}
    named |= {fold_name(split_path(name)[0]) for name in given if name}
    return {*named, *(name for names in (ROLES | PAIR_ROLES).values() for name in names), *LONG_KEY, "label", PREDICTED}
