"""Decides what each column of a file is for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from annotation.codebook import Codebook
from annotation.codebook.pairs import AS_GIVEN, SWAPPED
from annotation.errors import Refusal, suggest
from annotation.importing.advice import Advisor, Candidate
from annotation.importing.criterion_rows import gather_criteria
from annotation.importing.draft import DECISION
from annotation.importing.options import (
    ACROSS,
    CRITERION_COLUMNS,
    LONG_KEY,
    LONG_ROLES,
    ORDER,
    PAIR_ROLES,
    RESPONSE_ROLES,
    ROLE_TITLES,
    ROLES,
    SIDES,
    ImportOptions,
    expect_names,
    list_roles,
)
from annotation.matching import fold_name
from annotation.messages import Message, Option, Part
from annotation.tables import TableFile
from annotation.tables.cells import is_own_export
from annotation.tables.paths import ColumnIndex, ColumnPath, NoColumn
from annotation.tables.reading import ROW_NUMBER
from annotation.tables.reshaping import Stacked, Unnested, name_columns
from annotation.text import count_of

_NAMED_COLUMNS = 5
_SWAPPED = "swapped verdicts of"


@dataclass
class LabelColumns:
    """One rater's labels. `whole` holds the primary field, or an object of labels by field key."""

    kind: str
    name: str | None
    """None where each row names its rater."""
    whole: ColumnPath | None
    fields: dict[str, ColumnPath]
    note: ColumnPath | None = None
    order: str = ""
    """In which a mapper was shown a pair's sides, if that is known."""
    joined: ColumnPath | None = None
    """In a wide export, what both orders come to. Where it is blank, one failed, and the other is no verdict alone."""

    @property
    def role(self) -> str:
        if self.order == SWAPPED:
            return f"swapped {self.name}"
        return "final" if self.kind == DECISION else "label" if self.name is None else f"{self.kind} {self.name}"

    @property
    def columns(self) -> list[ColumnPath]:
        return [*filter(None, [self.whole]), *self.fields.values(), *filter(None, [self.note])]


class Inherited(NamedTuple):
    """An attribute that is the item's, whichever row carries it."""

    role: str
    attribute: str
    column: ColumnPath


def _name_columns(group: list[ColumnPath]) -> str:
    """A rater of a large codebook has dozens, and every message about a label names them."""
    shown = group if len(group) <= _NAMED_COLUMNS else group[:2]
    more = f" + {len(group) - len(shown)} more" if shown is not group else ""
    return "column " + " + ".join(repr(column.name) for column in shown) + more


class Layout:
    """Rows can be read by it only if it has no `faults`. Of labels, it has those that the options name."""

    def __init__(
        self,
        table: TableFile,
        options: ImportOptions,
        codebook: Codebook | None = None,
        is_label: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.options, self.constants, self.is_label = options, dict(options.constants), is_label
        self.codebook, self._names = codebook, list_roles(codebook)
        self._keys = [field.key for field in codebook.fields] if codebook else []
        self.on_prompts = bool(codebook and codebook.subject == "prompt")
        self.on_pairs = codebook.on_pairs if codebook else options.names_pairs
        if self.on_pairs:
            self._names = {role: self._names[role] for role in ("item", "case", "prompt")} | PAIR_ROLES | self._names
        self._faults: list[str] = []
        self.side_faults: list[str] = []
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
        self.inherited: list[Inherited] = []
        self._take_named()
        self.named_item = "item" in self.roles
        self._recognise_roles()
        if self.has_sides:
            self._settle_sides()

    @property
    def has_sides(self) -> bool:
        """Each row is a pair. A study of pairs also takes files of items or of single responses."""
        given = (*self.roles, *self.constants)
        return self.on_pairs and any(role + side in given for role in ("system", "response") for side in SIDES)

    @property
    def faults(self) -> list[str]:
        has_item = "item" in (*self.roles, *self.constants) or self._unmet.keys() & {"item", "records", "wide columns"}
        return [*self.option_faults, *self.side_faults, *self._faults, *([] if has_item else [self._lack_item()])]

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
        if self.codebook and self.codebook.rubric:
            table = gather_criteria(table, self.options, self.codebook)
        names = set(map(fold_name, table.columns))
        if ROW_NUMBER not in names and (
            names.isdisjoint(self._names["item"]) or ROW_NUMBER in expect_names(self.options)
        ):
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
        errors = [column for side in ("", *SIDES) for column in self.roles.get(f"error{side}", [])]
        responses = self.roles.get("response", []) * all_failed
        columns = [*self.columns, *(each.column for each in self.inherited)]
        for column in (column for column in columns if column not in (*errors, *responses)):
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
        return {c.index for c in (*self.columns, *(each.column for each in self.inherited)) if not c.path}

    def describe(self, *, with_wide: bool = True) -> dict[str, str]:
        """Where each role comes from. A message needs no wide ones, as a wide table's places name their column."""
        described = {}
        inherited = {each.role: [each.column] for each in self.inherited}
        for role, group in (self.roles | inherited | {labels.role: labels.columns for labels in self.labels}).items():
            if not (isinstance(self.table, Stacked) and len(group) == 1 and group[0].index < 2):
                described[role] = _name_columns(group)
            elif with_wide:
                columns = count_of(len(self.table.stacked), "wide column")
                described[role] = f"the {'cells' if group[0].index else 'names'} of {columns}"
        return described | {role: f"set to {value!r}" for role, value in self.constants.items()}

    def _take_named(self) -> None:
        options = self.options
        for role, names in options.columns.items():
            with self._meeting(role):
                self.roles[role] = self._header.require_several(names)
        final = {"final": options.final} if options.final else {}
        groups = {"coder": options.coders, "mapper": options.mappers, _SWAPPED: options.swapped, DECISION: final}
        for group, named in groups.items():
            kind = "mapper" if group == _SWAPPED else group
            for name, column in named.items():
                with self._meeting("final labels" if kind == DECISION else f"{group} {name}"):
                    for order, source in self._list_orders(group, column).items():
                        joined = self._header.find(column) if source != column else None
                        fields = self._find_fields(f"{source}.")
                        whole = self._header.find(source) if fields else self._header.require(source)
                        note = self._header.require(options.notes[name]) if name in options.notes else None
                        self.labels.append(LabelColumns(kind, name, whole, fields, note, order, joined))

    def _list_orders(self, group: str, column: str) -> dict[str, str]:
        """The column of each order. In a wide export, a mapper's own column is what its two orders come to."""
        order = SWAPPED if group == _SWAPPED else self._order_of(group)
        if order != AS_GIVEN or not is_own_export(self.table.columns) or column.endswith(f":{AS_GIVEN}"):
            return {order: column}
        each = {order: f"{column}:{order}" for order in (AS_GIVEN, SWAPPED)}
        return {order: source for order, source in each.items() if self._header.find(source)} | {"": column}

    def _order_of(self, kind: str) -> str:
        """A mapper is taken to have seen a row's sides in its order. What people saw is not known."""
        return AS_GIVEN if self.on_pairs and kind == "mapper" else ""

    def _find_fields(self, prefix: str) -> dict[str, ColumnPath]:
        found = {key: self._header.recognise(prefix + key) for key in self._keys}
        return {key: column for key, column in found.items() if column}

    def _recognise_roles(self) -> None:
        # A column that is one part of a key may have a role too, as case_id has in item=case_id+format.
        taken = {c.index for role, group in self.roles.items() if len(group) == 1 and role != "item" for c in group}
        labelled = {column.index for labels in self.labels for column in labels.columns}
        long = (*LONG_ROLES, *[ORDER] * self.on_pairs) if self.long else ()
        for role, names in (self._names | {role: (role,) for role in long}).items():
            # Beside two sides, a column `model` or `response` is more likely the judge's.
            no_responses = role in ("system", "response") and self.has_sides
            no_responses |= role in RESPONSE_ROLES and self.on_prompts
            no_failures = role.startswith("error") and role.replace("error", "failed") not in self.roles
            if role not in self.roles and role not in self.constants and not no_responses and not no_failures:
                barred = taken if role == "rubric" else taken | labelled  # criteria may carry their grades
                columns = [
                    column for column in map(self._header.recognise, names) if column and column.index not in barred
                ]
                if columns:
                    self.roles[role] = columns[:1]
        if self.table.index and "item" not in (*self.roles, *self.constants):
            self.roles["item"] = [self._header.require(self.table.index)]

    def _settle_sides(self) -> None:
        # Beside the sides' own item, `id` is the pair's.
        if "item_a" in self.roles and not self.named_item and fold_name(self._name_role("item")) in ("id", "index"):
            del self.roles["item"]
        for role in ("item", "prompt"):
            own = self.roles.get(f"{role}_a") or self.roles.get(f"{role}_b")
            if own and role not in (*self.roles, *self.constants):
                self.roles[role] = own
        given = (*self.roles, *self.constants)
        for role in (role for role in ("system", "response") if role in given):
            self.side_faults.append(
                f"{self.table.name} has a pair in each row, so a row has no one {role}. "
                f"Give {role}_a and {role}_b in its place, and import files of single responses separately."
            )
        for side, role in ((side, f"system{side}") for side in SIDES if f"system{side}" not in given):
            remedy = Option(
                f"Give --column {role}=COL or --set {role}=NAME.",
                f"Set one to “{ROLE_TITLES[role]}”, or type the name under “Same for every row”.",
            )
            cause = self._lack(f"{role!r}, so side {side[1].upper()} of each pair has no system. ")
            self.side_faults.append(Message(cause.message, remedy))
        for name, column in self.options.swapped.items():
            if fold_name(self.options.mappers.get(name, "")) == fold_name(column):
                self.side_faults.append(
                    f"{column!r} is given for both orders of {name!r}. Each order needs its own column."
                )

    def _name_role(self, role: str) -> str:
        return self.roles[role][0].name if role in self.roles else ""

    @cached_property
    def attributes(self) -> list[tuple[int, str]]:
        key_parts = {c for role, group in self.roles.items() if len(group) > 1 and role == "item" for c in group}
        used = {column.index for column in self.columns if not column.path and column not in key_parts}
        used |= {each.column.index for each in self.inherited if not each.column.path}
        free = [(index, name) for index, name in enumerate(self.table.columns) if index not in used]
        kept = [(i, name) for i, name in free if name not in self.table.counters or i in self._header.set_aside]
        if any(name != ROW_NUMBER for index, name in set(free) - set(kept) if index not in self.used):
            self.notices.append(f"{self.table.name}: the unnamed index of row numbers was left out.")
        if is_own_export(self.table.columns):
            derived = ["final_origin", "generation_failed", *RESPONSE_ROLES]
            if self.long and self.codebook and self.codebook.rubric:
                derived += [*CRITERION_COLUMNS, self.codebook.rubric.key]
            scores = tuple(f".{score.key}" for score in (self.codebook.rubric_scores if self.codebook else ()))
            return [
                (i, name) for i, name in kept if name.partition(".")[0] not in derived and not name.endswith(scores)
            ]
        if kept and self._keys and isinstance(self.table, Stacked) and self.table.key == "item":
            names = ", ".join(repr(name) for _, name in kept[:10]) + ", ..." * (len(kept) > 10)
            self.notices.append(f"{self.table.name}: left out, as they describe a rater's row and no item: {names}.")
            return []
        return kept
