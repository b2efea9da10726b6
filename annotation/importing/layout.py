"""Decides what each column of a file is for."""

from dataclasses import dataclass
from itertools import islice

from annotation.codebook import Codebook
from annotation.errors import Refusal, suggest
from annotation.importing.draft import DECISION
from annotation.importing.options import (
    DIRECT,
    LONG_KEY,
    LONG_ROLES,
    PREDICTED,
    RESPONSE_ROLES,
    ROLES,
    SET_THE_LABEL,
    ImportOptions,
)
from annotation.importing.paths import ColumnIndex, ColumnPath, parse_nested
from annotation.importing.sources.tool_file import ToolFile, match_fields, match_lone_control
from annotation.messages import Message, Option, Part
from annotation.tables import TableFile
from annotation.tables.cells import is_own_export

_RATER_NAMES = ("rater", "coder", "annotator", "mapper")
_WHOSE = Message(
    "Say whose labels these are: ",
    Option(
        "--column coder=COL or mapper=COL, or --set coder=NAME or mapper=NAME.",
        "set a column to “Each row’s coder” or “Each row’s mapper”, or type the name under “Same for every row”.",
    ),
)
_PEEKED_ROWS = 100
_NAMED_COLUMNS = 5


@dataclass
class LabelColumns:
    """One rater's labels. `whole` holds the primary field, or an object of labels by field key."""

    kind: str
    name: str | None
    """None where each row names its rater."""
    whole: ColumnPath | None
    fields: dict[str, ColumnPath]
    note: ColumnPath | None = None

    @property
    def role(self) -> str:
        return "final" if self.kind == DECISION else "label" if self.name is None else f"{self.kind} {self.name}"

    @property
    def columns(self) -> list[ColumnPath]:
        return [*filter(None, [self.whole]), *self.fields.values(), *filter(None, [self.note])]


def _name_columns(group: list[ColumnPath]) -> str:
    """A rater of a large codebook has dozens, and every message about a label names them."""
    shown = group if len(group) <= _NAMED_COLUMNS else group[:2]
    more = f" + {len(group) - len(shown)} more" if shown is not group else ""
    return "column " + " + ".join(repr(column.name) for column in shown) + more


class Layout:
    """Rows can be read by it only if it has no `faults`."""

    def __init__(self, table: TableFile, options: ImportOptions, codebook: Codebook) -> None:
        self.table, self.constants = table, options.constants
        self._header, self._codebook = ColumnIndex(table), codebook
        self.faults: list[str] = []
        self.notices: list[str] = []
        self._set_aside(options)
        self.long = all(map(self._header.recognise, LONG_KEY)) and not self._names_rater(options)
        self.roles: dict[str, list[ColumnPath]] = {}
        self.labels: list[LabelColumns] = []
        self._take_named(options)
        if isinstance(table, ToolFile):
            self._take_tool_raters(table)
        self._recognise_roles()
        self._recognise_labels(options)
        if "item" not in (*self.roles, *self.constants, *options.columns):
            self._lack(
                f"that names each row's item, such as {', '.join(ROLES['item'])}. ",
                Option(
                    f"Name one with --column item=COL. {suggest('item', table.columns)}",
                    "Under Columns, set one to “Item id”, or tick several to combine them.",
                ),
            )
        self.attributes = self._list_attributes()

    def _lack(self, *parts: Part) -> None:
        self.faults.append(Message(f"{self.table.name} has no column ", *parts))

    def _set_aside(self, options: ImportOptions) -> None:
        for name in options.attributes:
            if column := self._header.find(name):
                self._header.set_aside.add(column.index)
            else:
                self._lack(f"{name!r}. {suggest(name, self.table.columns)}")

    @staticmethod
    def _names_rater(options: ImportOptions) -> bool:
        return any(kind in options.columns or kind in options.constants for kind in ("coder", "mapper"))

    @property
    def columns(self) -> list[ColumnPath]:
        groups = [*self.roles.values(), *(labels.columns for labels in self.labels)]
        return [column for group in groups for column in group]

    def describe(self) -> dict[str, str]:
        groups = {**self.roles, **{labels.role: labels.columns for labels in self.labels}}
        described = {role: _name_columns(group) for role, group in groups.items()}
        return described | {role: f"set to {value!r}" for role, value in self.constants.items()}

    def _take_named(self, options: ImportOptions) -> None:
        for role, names in options.columns.items():
            try:
                self.roles[role] = self._header.require_several(names)
            except Refusal as refusal:
                self.faults.append(refusal.message)
        final = {"final": options.final} if options.final else {}
        for kind, named in (("coder", options.coders), ("mapper", options.mappers), (DECISION, final)):
            for name, column in named.items():
                fields = self._find_fields(f"{column}.")
                try:
                    whole = self._header.find(column) if fields else self._header.require(column)
                    note = self._header.require(options.notes[name]) if name in options.notes else None
                    self.labels.append(LabelColumns(kind, name, whole, fields, note))
                except Refusal as refusal:
                    self.faults.append(refusal.message)

    def _take_tool_raters(self, table: ToolFile) -> None:
        """The raters that the file itself names, unless their columns were given another use."""
        owners = {column.index: labels for labels in self.labels for column in labels.columns}
        taken, free = {column.index for column in self.columns} | self._header.set_aside, []
        for rater in table.raters.values():
            indexes = {self._header.require(name).index for name in rater.columns.values()}
            for index in indexes & owners.keys():
                owners[index].note = self._header.recognise(rater.note)
            if not indexes & owners.keys() and indexes - taken:
                free.append(rater)
        try:
            lone = match_lone_control(free, self._codebook, table.name)
        except Refusal as refusal:
            (self.notices if owners else self.faults).append(refusal.message)
            return
        if lone is not None:
            self.notices.append(f"{table.name}: the control {lone[:80]!r} is read as {self._codebook.primary.key!r}.")
        for rater in free:
            if lone is None:
                names = match_fields(rater, self._codebook, table.name, self.notices)
            else:
                names = {self._codebook.primary.key: rater.columns[lone]}
            columns = {key: self._header.require(name) for key, name in names.items()}
            if fields := {key: column for key, column in columns.items() if column.index not in taken}:
                note = self._header.recognise(rater.note)
                self.labels.append(LabelColumns(rater.kind, rater.title, None, fields, note))

    def _find_fields(self, prefix: str) -> dict[str, ColumnPath]:
        found = {field.key: self._header.recognise(prefix + field.key) for field in self._codebook.fields}
        return {key: column for key, column in found.items() if column}

    def _recognise_roles(self) -> None:
        # A column that is one part of a key may have a role too, as case_id has in item=case_id+format.
        taken = {c.index for role, group in self.roles.items() if len(group) == 1 and role != "item" for c in group}
        taken |= {column.index for labels in self.labels for column in labels.columns}
        recognised = ROLES | ({role: (role,) for role in LONG_ROLES} if self.long else {})
        for role, names in recognised.items():
            no_responses = role in RESPONSE_ROLES and self._codebook.subject == "prompt"
            no_failures = role == "error" and "failed" not in self.roles
            if role not in self.roles and role not in self.constants and not no_responses and not no_failures:
                columns = [
                    column for column in map(self._header.recognise, names) if column and column.index not in taken
                ]
                if columns:
                    self.roles[role] = columns[:1]

    def _recognise_labels(self, options: ImportOptions) -> None:
        kind = next((kind for kind in ("coder", "mapper") if kind in (*options.columns, *self.constants)), None)
        if self.long:
            if "label" not in self.roles:
                self._lack("'label'. ", Option("Name one with --column label=COL.", SET_THE_LABEL))
        elif kind:
            self._take_row_labels(kind)
        elif "label" in self.roles or (not self.labels and self._has_unnamed_ratings()):
            self.faults.append(_WHOSE)
        predicted = self._header.recognise(PREDICTED)
        if predicted and DIRECT not in options.mappers and all(c.index != predicted.index for c in self.columns):
            self.labels.append(LabelColumns("mapper", DIRECT, predicted, {}))
        if self._codebook.subject == "prompt" and not (self.long or self.labels or self.faults):
            self._take_unsigned_labels()

    def _take_unsigned_labels(self) -> None:
        """A published file of labelled prompts holds every field, flat or nested, and names no rater."""
        keys, used = {field.key for field in self._codebook.fields}, {column.index for column in self.columns}
        fields = {key: column for key, column in self._find_fields("").items() if column.index not in used}
        whole = None if set(fields) == keys else self._header.recognise("annotation")
        rows = islice(self.table.rows(), _PEEKED_ROWS) if whole else ()
        nested = (parse_nested(whole.read(cells), self.table) for _, cells in rows if whole)
        if set(fields) != keys and not any(isinstance(labels, dict) and keys & set(labels) for labels in nested):
            return
        if any(map(self._header.recognise, _RATER_NAMES)):
            self.faults.append(_WHOSE)
        else:
            self.labels.append(LabelColumns("mapper", DIRECT, whole, {} if whole else fields))
            cause = f"{self.table.name} names no rater, so its labels are those of the mapper {DIRECT!r}."
            remedy = Option("give --set mapper=NAME or --set coder=NAME", "type the name under “Same for every row”")
            self.notices.append(Message(cause, " To name one, ", remedy, "."))

    def _has_unnamed_ratings(self) -> bool:
        """One rating a row. Kept as attributes, all but one label of each item would be lost."""
        used = {column.index for column in self.columns}
        label, *raters = map(self._header.recognise, ("label", *_RATER_NAMES))
        return bool(label and label.index not in used and any(r and r.index not in used for r in raters))

    def _take_row_labels(self, kind: str) -> None:
        named = self.roles.pop("label", [])
        taken = {column.index for column in [*self.columns, *named]}
        fields = {key: column for key, column in self._find_fields("").items() if column.index not in taken}
        if len(self._codebook.fields) == 1 and (named or self._header.recognise("label")):
            fields = {}
        usual = ("label",) if fields else ("label", "annotation", PREDICTED)
        whole = next(filter(None, [*named, *map(self._header.recognise, usual)]), None)
        if len(named) > 1:
            remedy = Option("Give --column label=COL without a +.", "Set only one to “Each row’s label”.")
            self.faults.append(Message("A label comes from one column. ", remedy))
        elif whole or fields:
            self.labels.append(LabelColumns(kind, None, whole, fields))
        else:
            self._lack(
                "'label', nor one named like a field of the codebook. ",
                Option("Name it with --column label=COL.", SET_THE_LABEL),
                f" {suggest('label', self.table.columns)}",
            )

    def _list_attributes(self) -> list[tuple[int, str]]:
        key_parts = {c for role, group in self.roles.items() if len(group) > 1 and role == "item" for c in group}
        used = {column.index for column in self.columns if not column.path and column not in key_parts}
        kept = [(index, name) for index, name in enumerate(self.table.columns) if index not in used]
        if is_own_export(self.table.columns):
            derived = ("final_origin", "generation_failed", *RESPONSE_ROLES)
            return [(index, name) for index, name in kept if name.partition(".")[0] not in derived]
        return kept
