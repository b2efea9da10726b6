"""Finds the labels in a file that no option names by rater: a tool's own raters, one rating a row, and the unsigned."""

from collections.abc import Callable
from contextlib import suppress

from annotation.codebook import Codebook
from annotation.codebook.rubric import EXAMPLE_TAGS
from annotation.errors import Refusal
from annotation.importing.advice import RATER
from annotation.importing.grades import has_grades
from annotation.importing.layout import Inherited, LabelColumns, Layout
from annotation.importing.options import (
    DIRECT,
    GRADED,
    JUDGE,
    LONG_ROLES,
    PANEL_PREFIX,
    PREDICTED,
    ROLES,
    SET_THE_LABEL,
    TAGS,
    ImportOptions,
    find_panel,
    name_panel,
    wants_gold,
)
from annotation.importing.sources.tool_file import ToolFile, match_fields, match_lone_control
from annotation.matching import fold_name
from annotation.messages import Message, Option
from annotation.tables import TableFile
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnPath, NoColumn
from annotation.tables.reshaping import Stacked

_OPEN = ("item", "case", "split", "prompt", "item_a", "item_b", "prompt_a", "prompt_b")
_RATER_NAMES = ("rater", "coder", "annotator", "mapper")
_WHOSE = Message(
    "Say whose labels these are: ",
    Option(
        "--column coder=COL or mapper=COL, or --set coder=NAME or mapper=NAME.",
        "set a column to “Each row’s coder” or “Each row’s mapper”, or type the name under “Same for every row”.",
    ),
)


class LabelLayout(Layout):
    def __init__(
        self, table: TableFile, options: ImportOptions, codebook: Codebook, is_label: Callable[[str], bool]
    ) -> None:
        super().__init__(table, options, codebook, is_label)
        if isinstance(self.table, ToolFile):
            self._take_tool_raters(self.table, codebook)
        self._recognise_labels()
        self._refuse_shared_labels()
        self._take_inherited(codebook)

    def _take_inherited(self, codebook: Codebook) -> None:
        given = [role for role in self.options.columns if role in self.roles]
        named = {panel: self.roles.pop(role) for role in given if (panel := find_panel(role, codebook))}
        for panel in codebook.panels:
            found = self._header.find(PANEL_PREFIX + panel.attribute) or self._header.find(panel.attribute)
            if self.long and found and fold_name(found.name) in LONG_ROLES:  # the table's own, such as `note`
                found = None
            column, *more = named.get(panel, [found])
            if more:
                self._faults.append(f"The panel “{panel.title}” comes from one column. Choose one.")
            elif use := self._find_hidden_use(name := column.name if column else panel.attribute, column):
                self._faults.append(
                    f"{self.table.name}: {name!r} is read as {use}, but the panel “{panel.title}” would show it to "
                    "raters. Give one of the two another column, or take the panel out of the codebook."
                )
            elif column and not (isinstance(self.table, Stacked) and self.table.key == "item"):
                self.inherited.append(Inherited(name_panel(panel.attribute), panel.attribute, column))
        if codebook.rubric and (tags := self._header.find(EXAMPLE_TAGS)):
            self.inherited.append(Inherited(TAGS, EXAMPLE_TAGS, tags))

    def _find_hidden_use(self, name: str, column: ColumnPath | None) -> str | None:
        """Raters see a panel, so its column cannot also hold what is kept from them."""
        if isinstance(self.table, Stacked) and fold_name(name) in self.table.aliases:
            return f"one {self.table.key}'s column"
        if not column:
            return None
        uses = [(f"the {role}", group) for role, group in self.roles.items() if role not in _OPEN]
        uses += [("labels", labels.columns) for labels in self.labels]
        # Giving a column to a panel keeps it from being recognised, but not from holding what its name says.
        telling = ("system", "condition", "repeat", "rubric", *["gold"] * wants_gold(self.codebook))
        uses += [(f"the {role}", [column]) for role in telling if fold_name(name) in ROLES[role]]
        return next((use for use, group in uses if any(map(column.overlaps, group))), None)

    def _find_graded(self) -> ColumnPath | None:
        """The criteria that carry their grades, unless an option has said whose those are."""
        taken = {column.index for labels in self.labels for column in labels.columns}
        columns = [self._header.recognise(GRADED), *self.roles["rubric"]] if "rubric" in self.roles else []
        for column in (column for column in columns if column and column.index not in taken):
            with suppress(Refusal):  # which reading the rows will report
                if any(has_grades(column.read(cells)) for _, cells in self.table.rows()):
                    return column
        return None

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
                self.labels.append(
                    LabelColumns(rater.kind, rater.title, None, fields, note, self._order_of(rater.kind))
                )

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
        if JUDGE not in self.options.mappers and (graded := self._find_graded()):
            self.labels.append(LabelColumns("mapper", JUDGE, graded, {}))
        predicted = self._header.recognise(PREDICTED)
        if predicted and DIRECT not in self.options.mappers and all(c.index != predicted.index for c in self.columns):
            self.labels.append(LabelColumns("mapper", DIRECT, predicted, {}, order=self._order_of("mapper")))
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
        keys, used = set(self._keys), {column.index for column in self.columns}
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
        if len(self._keys) == 1 and (named or self._header.recognise("label")):
            fields = {}
        usual = ("label",) if fields else ("label", "annotation", PREDICTED)
        whole = next(filter(None, [*named, *map(self._header.recognise, usual)]), None)
        whole = whole or (None if fields else self._find_graded())
        if len(named) > 1:
            remedy = Option("Give --column label=COL without a +.", "Set only one to “Each row’s label”.")
            self._faults.append(Message("A label comes from one column. ", remedy))
        elif (whole or fields) and kind in self._unmet:  # its labels would be lost
            self._faults.append(self._unmet[kind].message)
            self._excused.add(kind)
            del self._unmet[kind]
        elif whole or fields:
            self.labels.append(LabelColumns(kind, None, whole, fields, order=self._order_of(kind)))
        elif kind not in self._unmet:
            self.constants.pop(kind, None)
            self._unmet.setdefault("label", self._lack_labels())

    def _lack_labels(self) -> NoColumn:
        remedy = Message(Option("Name it with --column label=COL.", SET_THE_LABEL))
        if found := self.advisor.find_labels(self.used):
            remedy = Message(f"If {found[0].name!r} holds the labels, ", found[0].offer("label"), ".")
        return self._lack("'label', nor one named like a field of the codebook. ", remedy)
