"""Decides what each column of a file is for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from annotation.codebook import Codebook
from annotation.errors import Refusal, suggest
from annotation.importing.advice import RATER, Advisor, Candidate
from annotation.importing.draft import DECISION
from annotation.importing.options import (
    ACROSS,
    DIRECT,
    LONG_KEY,
    LONG_ROLES,
    PREDICTED,
    RESPONSE_ROLES,
    ROLES,
    SET_THE_LABEL,
    ImportOptions,
    expect_names,
)
from annotation.importing.sources.tool_file import ToolFile, match_fields, match_lone_control
from annotation.matching import fold_name
from annotation.messages import Message, Option, Part
from annotation.tables import TableFile
from annotation.tables.cells import is_own_export
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnIndex, ColumnPath, NoColumn
from annotation.tables.reading import ROW_NUMBER
from annotation.tables.reshaping import Stacked, Unnested, name_columns
from annotation.text import count_of

_RATER_NAMES = ("rater", "coder", "annotator", "mapper")
_WHOSE = Message(
    "Say whose labels these are: ",
    Option(
        "--column coder=COL or mapper=COL, or --set coder=NAME or mapper=NAME.",
        "set a column to “Each row’s coder” or “Each row’s mapper”, or type the name under “Same for every row”.",
    ),
)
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
    """Rows can be read by it only if it has no `faults`. Without a codebook it finds no labels but those named."""

    def __init__(
        self,
        table: TableFile,
        options: ImportOptions,
        codebook: Codebook | None,
        is_label: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.options, self.constants, self.is_label = options, dict(options.constants), is_label
        self._fields = codebook.fields if codebook else ()
        self.on_prompts = bool(codebook and codebook.subject == "prompt")
        self._faults: list[str] = []
        self._unmet: dict[str, Refusal] = {}
        """By what it would have given, each option that names something which this file lacks."""
        self._excused: set[str] = set()
        self.notices: list[str] = []
        self.unstacked = self._unnest(table)
        self.table = self._stack(self.unstacked)
        self._header, self.advisor = ColumnIndex(self.table), Advisor(self.table, is_label)
        self._set_aside()
        self.long = all(map(self._header.recognise, LONG_KEY)) and not self._find_row_rater()
        self.roles: dict[str, list[ColumnPath]] = {}
        self.labels: list[LabelColumns] = []
        self._take_named()
        self.named_item = "item" in self.roles
        if codebook and isinstance(self.table, ToolFile):
            self._take_tool_raters(self.table, codebook)
        self._recognise_roles()
        if codebook:
            self._recognise_labels()
        self._refuse_shared_labels()
        self.attributes = self._list_attributes()

    @property
    def faults(self) -> list[str]:
        has_item = "item" in (*self.roles, *self.constants) or self._unmet.keys() & {"item", "records", "wide columns"}
        return [*self.option_faults, *self._faults, *([] if has_item else [self._lack_item()])]

    @property
    def option_faults(self) -> list[str]:
        return [refusal.message for refusal in self._unmet.values()]

    def excuse(self, layouts: Sequence["Layout"]) -> None:
        """An option that is given for several files applies to those that have what it names."""
        for what in [what for what in self._unmet if any(what not in other.lacks for other in layouts)]:
            self.notices.append(
                f"{self.table.name} has nothing under the name given for the {what}, so is read without."
            )
            self._excused.add(what)
            del self._unmet[what]

    @property
    def lacks(self) -> set[str]:
        return {*self._unmet, *self._excused}

    @contextmanager
    def _meeting(self, what: str) -> Iterator[None]:
        try:
            yield
        except NoColumn as refusal:
            self._unmet[what] = refusal

    def _unnest(self, table: TableFile) -> TableFile:
        if self.options.records is not None and not table.took_records:
            with self._meeting("records"):
                table = Unnested(table, ColumnIndex(table).require(self.options.records))
        names = set(map(fold_name, table.columns))
        if ROW_NUMBER not in names and (names.isdisjoint(ROLES["item"]) or ROW_NUMBER in expect_names(self.options)):
            table.number_rows()
        return table

    def _stack(self, table: TableFile) -> TableFile:
        for key, names in self.options.across.items():
            with self._meeting("wide columns"):
                return Stacked(table, name_columns(table, names), key, ACROSS[key])
        return table

    def _lack(self, *parts: Part) -> NoColumn:
        return NoColumn(f"{self.table.name} has no column ", *parts)

    def _lack_item(self) -> Message:
        cause = self._lack(f"that names each row's item, such as {', '.join(ROLES['item'])}. ").message
        combine = Option("Several make one id, as in --column item=A+B.", "Tick several to make one id of them.")
        if not (found := self.find_key()):
            return Message(cause, Option("Name one with --column item=COL. ", "Set one to “Item id”. "), combine)
        if found.column in self.table.counters:
            source = "each row's place in the file" if found.column == ROW_NUMBER else "the unnamed index"
            caution = ". Other files must then number the items in the same way."
            return Message(cause, f"To use {source}, ", found.offer("item"), caution)
        return Message(cause, f"If {found.name!r} does, ", found.offer("item"), ". ", combine)

    def find_key(self) -> Candidate | None:
        prompts = self.roles.get("prompt")
        given = [[column.read(cells) for column in prompts] for cells in self.advisor.rows] if prompts else []
        return self.advisor.find_key(self.used - {column.index for column in self.roles.get("case", [])}, given)

    def name_path(self, role: str) -> Message:
        """What to do about a role's column of nested values."""
        if found := self.advisor.find_inside(role, self.roles[role][0].index):
            return Message("To take one value from it, ", found.offer(role), ".")
        return Message("Choose another column, or give the path of one value in it, such as choices.0.text.")

    def check_paths(self, *, all_failed: bool) -> None:
        """Once the rows are read. A file may have no error to find, or nothing but errors."""
        errors, responses = self.roles.get("error", []), self.roles.get("response", []) * all_failed
        for column in (column for column in self.columns if column not in (*errors, *responses)):
            column.check_found()
        if errors and all(column.path and not column.found for column in errors):
            self.notices.append(f"{self.table.name}: no row has an error at {errors[0].name!r}, so none has failed.")

    def _set_aside(self) -> None:
        for name in self.options.attributes:
            with self._meeting(f"attribute {name}"):
                if not (column := self._header.find(name)):
                    raise self._lack(f"{name!r}. {suggest(name, self.table.columns)}")
                self._header.set_aside.add(column.index)

    def _find_row_rater(self) -> str | None:
        return next((kind for kind in ("coder", "mapper") if kind in (*self.options.columns, *self.constants)), None)

    @property
    def columns(self) -> list[ColumnPath]:
        groups = [*self.roles.values(), *(labels.columns for labels in self.labels)]
        return [column for group in groups for column in group]

    @property
    def used(self) -> set[int]:
        """The columns that are read whole for some role. One that a path leads into may hold more."""
        return {column.index for column in self.columns if not column.path}

    def describe(self) -> dict[str, str]:
        groups = {**self.roles, **{labels.role: labels.columns for labels in self.labels}}
        described = {role: self._describe_group(group) for role, group in groups.items()}
        return described | {role: f"set to {value!r}" for role, value in self.constants.items()}

    def _describe_group(self, group: list[ColumnPath]) -> str:
        if isinstance(self.table, Stacked) and len(group) == 1 and group[0].index < 2:
            return f"the {'cells' if group[0].index else 'names'} of {count_of(len(self.table.stacked), 'wide column')}"
        return _name_columns(group)

    def _take_named(self) -> None:
        options = self.options
        for role, names in options.columns.items():
            with self._meeting(role):
                self.roles[role] = self._header.require_several(names)
        final = {"final": options.final} if options.final else {}
        for kind, named in (("coder", options.coders), ("mapper", options.mappers), (DECISION, final)):
            for name, column in named.items():
                with self._meeting("final labels" if kind == DECISION else f"{kind} {name}"):
                    fields = self._find_fields(f"{column}.")
                    whole = self._header.find(column) if fields else self._header.require(column)
                    note = self._header.require(options.notes[name]) if name in options.notes else None
                    self.labels.append(LabelColumns(kind, name, whole, fields, note))

    def _take_tool_raters(self, table: ToolFile, codebook: Codebook) -> None:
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
            lone = match_lone_control(free, codebook, table.name)
        except Refusal as refusal:
            (self.notices if owners else self._faults).append(refusal.message)
            return
        if lone is not None:
            self.notices.append(f"{table.name}: the control {lone[:80]!r} is read as {codebook.primary.key!r}.")
        for rater in free:
            if lone is None:
                names = match_fields(rater, codebook, table.name, self.notices)
            else:
                names = {codebook.primary.key: rater.columns[lone]}
            columns = {key: self._header.require(name) for key, name in names.items()}
            if fields := {key: column for key, column in columns.items() if column.index not in taken}:
                note = self._header.recognise(rater.note)
                self.labels.append(LabelColumns(rater.kind, rater.title, None, fields, note))

    def _find_fields(self, prefix: str) -> dict[str, ColumnPath]:
        found = {field.key: self._header.recognise(prefix + field.key) for field in self._fields}
        return {key: column for key, column in found.items() if column}

    def _recognise_roles(self) -> None:
        # A column that is one part of a key may have a role too, as case_id has in item=case_id+format.
        taken = {c.index for role, group in self.roles.items() if len(group) == 1 and role != "item" for c in group}
        taken |= {column.index for labels in self.labels for column in labels.columns}
        recognised = ROLES | ({role: (role,) for role in LONG_ROLES} if self.long else {})
        for role, names in recognised.items():
            no_responses = role in RESPONSE_ROLES and self.on_prompts
            no_failures = role == "error" and "failed" not in self.roles
            if role not in self.roles and role not in self.constants and not no_responses and not no_failures:
                columns = [
                    column for column in map(self._header.recognise, names) if column and column.index not in taken
                ]
                if columns:
                    self.roles[role] = columns[:1]
        if self.table.index and "item" not in (*self.roles, *self.constants):
            self.roles["item"] = [self._header.require(self.table.index)]

    def _recognise_labels(self) -> None:
        kind = self._find_row_rater()
        if self.long:
            if "label" not in self.roles:
                remedy = Option("Name one with --column label=COL.", SET_THE_LABEL)
                self._faults.append(self._lack("'label'. ", remedy).message)
        elif kind:
            self._take_row_labels(kind)
        elif "label" in self.roles or (not self.labels and self._has_unnamed_ratings()):
            self._ask_whose()
        predicted = self._header.recognise(PREDICTED)
        if predicted and DIRECT not in self.options.mappers and all(c.index != predicted.index for c in self.columns):
            self.labels.append(LabelColumns("mapper", DIRECT, predicted, {}))
        if self.on_prompts and not (self.long or self.labels or self._faults or self._unmet):
            self._take_unsigned_labels()

    def _refuse_shared_labels(self) -> None:
        if isinstance(table := self.table, Stacked):
            for column in (c for labels in self.labels for c in labels.columns if c.index in table.shared):
                self._faults.append(
                    f"{table.name}: {column.name!r} would give every {table.key} in a row the same label. Name each "
                    f"one's column after it, as in {table.stacked[0].name}_{column.name}."
                )

    def _ask_whose(self) -> None:
        found = self.advisor.find_rater(self.used)
        if not found and isinstance(self.table, Stacked):  # each row of a form is one person's
            found = self.advisor.find_key(self.used | {1})
        tried = Message(f" If {found.name!r} names people, ", found.offer("coder"), ".") if found else ""
        self._faults.append(Message(_WHOSE, tried))

    def _take_unsigned_labels(self) -> None:
        """A published file of labelled prompts holds every field, flat or nested, and names no rater."""
        keys, used = {field.key for field in self._fields}, {column.index for column in self.columns}
        fields = {key: column for key, column in self._find_fields("").items() if column.index not in used}
        whole = None if set(fields) == keys else self._header.recognise("annotation")
        nested = (parse_nested(whole.read(cells)) for cells in (self.advisor.rows if whole else ()) if whole)
        if set(fields) != keys and not any(isinstance(labels, dict) and keys & set(labels) for labels in nested):
            return
        others = filter(self._header.recognise, self._list_others(fields))
        if any(RATER.search(fold_name(name)) for name in others) or self._repeats_items():
            self._ask_whose()
        else:
            self.labels.append(LabelColumns("mapper", DIRECT, whole, {} if whole else fields))
            cause = f"{self.table.name} names no rater, so its labels are those of the mapper {DIRECT!r}."
            remedy = Option("give --set mapper=NAME or --set coder=NAME", "type the name under “Same for every row”")
            self.notices.append(Message(cause, " To name one, ", remedy, "."))

    def _repeats_items(self) -> bool:
        """As a file does that has a row for each rater."""
        columns = self.roles.get("item", [])
        keys = [repr([column.read(cells) for column in columns]) for _, cells in self.table.rows()]
        return bool(columns) and 3 * len(set(keys)) <= 2 * len(keys)

    def _list_others(self, fields: dict[str, ColumnPath]) -> list[str]:
        taken = self.used | {column.index for column in fields.values()}
        return [name for index, name in enumerate(self.table.columns) if index not in taken]

    def _has_unnamed_ratings(self) -> bool:
        """One rating a row. Kept as attributes, all but one label of each item would be lost."""
        used = {column.index for column in self.columns}
        label, *raters = map(self._header.recognise, ("label", *_RATER_NAMES))
        has_rater = isinstance(self.table, Stacked) and self.table.key == "item"
        return bool(label and label.index not in used and (has_rater or any(r and r.index not in used for r in raters)))

    def _take_row_labels(self, kind: str) -> None:
        named = self.roles.pop("label", [])
        taken = {column.index for column in [*self.columns, *named]}
        fields = {key: column for key, column in self._find_fields("").items() if column.index not in taken}
        if len(self._fields) == 1 and (named or self._header.recognise("label")):
            fields = {}
        usual = ("label",) if fields else ("label", "annotation", PREDICTED)
        whole = next(filter(None, [*named, *map(self._header.recognise, usual)]), None)
        if len(named) > 1:
            remedy = Option("Give --column label=COL without a +.", "Set only one to “Each row’s label”.")
            self._faults.append(Message("A label comes from one column. ", remedy))
        elif (whole or fields) and kind in self._unmet:  # its labels would be lost
            self._faults.append(self._unmet[kind].message)
            self._excused.add(kind)
            del self._unmet[kind]
        elif whole or fields:
            self.labels.append(LabelColumns(kind, None, whole, fields))
        elif kind not in self._unmet:
            self.constants.pop(kind, None)
            self._unmet.setdefault("label", self._lack_labels())

    def _lack_labels(self) -> NoColumn:
        remedy = Message(Option("Name it with --column label=COL.", SET_THE_LABEL))
        if found := self.advisor.find_labels(self.used):
            remedy = Message(f"If {found[0].name!r} holds the labels, ", found[0].offer("label"), ".")
        return self._lack("'label', nor one named like a field of the codebook. ", remedy)

    def _list_attributes(self) -> list[tuple[int, str]]:
        key_parts = {c for role, group in self.roles.items() if len(group) > 1 and role == "item" for c in group}
        used = {column.index for column in self.columns if not column.path and column not in key_parts}
        free = [(index, name) for index, name in enumerate(self.table.columns) if index not in used]
        kept = [(i, name) for i, name in free if name not in self.table.counters or i in self._header.set_aside]
        if any(name != ROW_NUMBER for index, name in set(free) - set(kept) if index not in self.used):
            self.notices.append(f"{self.table.name}: the unnamed index of row numbers was left out.")
        if is_own_export(self.table.columns):
            derived = ("final_origin", "generation_failed", *RESPONSE_ROLES)
            return [(index, name) for index, name in kept if name.partition(".")[0] not in derived]
        if kept and self._fields and isinstance(self.table, Stacked) and self.table.key == "item":
            names = ", ".join(repr(name) for _, name in kept[:10]) + ", ..." * (len(kept) > 10)
            self.notices.append(f"{self.table.name}: left out, as they describe a rater's row and no item: {names}.")
            return []
        return kept
