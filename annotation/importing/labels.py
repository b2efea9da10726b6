"""Reads the ratings and decisions in a row: whose they are, and which codes their text means."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from annotation.codebook import NONE, Codebook, Field, MultipleField
from annotation.codebook.multiple import SEPARATOR
from annotation.codebook.pairs import AS_GIVEN, SWAPPED, A, B
from annotation.errors import Refusal, suggest
from annotation.importing.doubts import WORDS_FOR_NOTHING, offer_missing
from annotation.importing.draft import DECISION, DraftAnswer, DraftRater, RoundDemand, encode_json
from annotation.importing.findings import Findings
from annotation.importing.grades import read_grades
from annotation.importing.layout import LabelColumns, Layout
from annotation.importing.options import ORDER
from annotation.matching import LabelIndex, fold_value, may_be_thousands, read_number
from annotation.messages import Message, Option
from annotation.models import Rater, Round, Study
from annotation.names import FINAL, check_rater_name, list_raters
from annotation.tables import Cell, fold_name
from annotation.tables.cells import is_own_export
from annotation.tables.formats.json_records import JsonFile
from annotation.tables.nested import parse_nested

_KINDS = ("coder", "mapper", DECISION)
_DERIVED = (
    f"Rows of the kind `{FINAL}` were left out, because final labels follow from the coders' rows and the decisions. "
    f"To store one as it stands, change its kind to `{DECISION}`."
)
_IF_A_LABEL = Message(
    "If such a reply is a label of its own, add it to the codebook's labels. If it spells one of them, ",
    Option('map its spelling with --label "SPELLING=CODE".', "add a line under “Label spellings”."),
)
_NO_GRADE = "A criterion has no grade."
_MOST_CODERS = 1000
_REMEMBERED = 20_000

KeyReader = Callable[[str, list[Cell]], str]


class Spellings:
    def __init__(self, codebook: Codebook, given: Mapping[str, str]) -> None:
        self.codebook = codebook
        self._fields = {fold_name(field.key): field for field in codebook.fields}
        self._given = LabelIndex(given)
        self._golds: dict[str, str] = {}
        for code in given.values():
            if not any(field.match(code) for field in codebook.fields):
                codes = (button.code for field in codebook.fields for button in field.buttons)
                raise Refusal(
                    Option("--label", "A label spelling"),
                    f" names {code!r}, which is not a label of the codebook. {suggest(code, codes)}",
                )

    def find_field(self, key: str) -> Field | None:
        return self._fields.get(fold_name(key))

    def match(self, field: Field, text: str) -> str | None:
        if code := field.match(self._given.find(text) or "") or field.match(text):
            return code
        only = parse_nested(text)
        if isinstance(field, MultipleField):
            parts = only if isinstance(only, list) else text.split(SEPARATOR)
            return field.match_json([self._given.find(part) or part if type(part) is str else part for part in parts])
        # Labelling tools give a list even where one label was chosen.
        return self.match(field, only[0]) if isinstance(only, list) and [*map(type, only)] == [str] else None

    def is_label(self, text: str) -> bool:
        return bool(self.match(self.codebook.fields[0], text))

    def require(self, field: Field, text: str) -> str:
        if code := self.match(field, text):
            return code
        self._refuse_nothing(field, text)
        several = parse_nested(text)
        if isinstance(several, list) and len(several) > 1 and not isinstance(field, MultipleField):
            raise Refusal(
                f"a list of {len(several)} values is not a label of {field.key!r}. If each is one rater's, ",
                Option("give its path, as in --coder NAME=COL.0.", "type its path, such as 0."),
            )
        if field.averages and may_be_thousands(text):
            raise Refusal(f"the comma in {text!r} may mark thousands or decimals. Leave it out, or write a point.")
        what = "on the scale" if field.averages else "a label"
        raise Refusal(
            f"{text[:80]!r} is not {what} of {field.key!r}. {field.suggest(text[:80])} Correct the cell, or ",
            Option('map its spelling with --label "SPELLING=CODE".', "add a line under “Label spellings”."),
        )

    def _refuse_nothing(self, field: Field, text: str) -> None:
        if text in WORDS_FOR_NOTHING:
            cause = f"{text!r} is not a label of {field.key!r}. If it stands for a missing value, "
            raise Refusal(cause, offer_missing(text), ".")

    def read_gold(self, cell: Cell) -> str:
        """The accepted codes as JSON, or "" for a blank."""
        if isinstance(cell, str) and cell in self._golds:
            return self._golds[cell]
        nested = cell if isinstance(cell, str) and self.is_label(cell) else parse_nested(cell)
        parts = nested if isinstance(nested, list) else [cell]
        if not (text := "/".join(filter(None, map(spell_label, parts)))):
            return ""
        if text not in self._golds:
            field = self.codebook.primary
            if not self.match(field, text):
                self._refuse_nothing(field, text)
            respelled = self.match(field, text) or "/".join(self.match(field, p) or p for p in text.split("/"))
            self._golds[text] = encode_json(field.parse_gold(respelled))
        return self._golds[text]


def refuse_obstacle(text: str) -> Refusal:
    return Refusal(f"{text[:80]!r} is not a list or a record, so the path finds no label in it. Correct the cell.")


def spell_label(cell: Cell, field: Field | None = None) -> str:
    """An empty list is a blank, except where it is an answer: that none of the field's labels applies."""
    text = cell.strip() if isinstance(cell, str) else encode_json(cell) if cell or cell == [] else ""
    return "" if text == NONE and not isinstance(field, MultipleField) else text


def name_side(layout: Layout, cells: list[Cell], text: str) -> str:
    """A verdict that names one of the row's two systems, and is no label itself, means that system's side."""
    if text and layout.on_pairs and layout.codebook and not layout.codebook.primary.match(text):
        for role, code in (("system_a", A), ("system_b", B)):
            names = [spell_label(column.read(cells)) for column in layout.roles.get(role, ())]
            if text in (*names, layout.constants.get(role)):
                return code
    return text


@lru_cache(maxsize=256)
def _put_in_order(answer: DraftAnswer, order: str) -> DraftAnswer:
    return answer._replace(order=order)


class Roster:
    """Whom the names in an import mean."""

    def __init__(self, study: Study, findings: Findings) -> None:
        self._findings = findings
        self._stored: dict[str, list[Rater]] = {}
        for rater in list_raters(study):
            self._stored.setdefault(rater.name, []).append(rater)
        self._kinds = {name: raters[0].kind for name, raters in self._stored.items()}
        self._spellings = {name.casefold(): name for name in self._stored}
        self._alike = {fold_value(name): name for name in reversed(self._stored)}
        self._by_title: dict[tuple[str, str], DraftRater | None] = {}
        self._by_version: dict[tuple[str, int], DraftRater] = {}
        self.decisions = DraftRater(FINAL, 1, DECISION)

    @property
    def raters(self) -> list[DraftRater]:
        return list(self._by_version.values())

    def find(self, kind: str, title: str, place: int) -> DraftRater | None:
        """None for a name that cannot be used, which is reported once."""
        if kind == DECISION:
            return self.decisions
        if (kind, title) not in self._by_title:
            try:
                self._by_title[kind, title] = self._admit(kind, title)
            except Refusal as refusal:
                self._by_title[kind, title] = None
                self._findings.add_problem(refusal.message, place, kind)
        return self._by_title[kind, title]

    def _admit(self, kind: str, title: str) -> DraftRater:
        name, _, number = title.rpartition("@")
        if not (kind == Rater.Kind.MAPPER and name and number.isdecimal() and len(number) < 7 and int(number)):
            name, number = title, ""
        name = name if name in self._stored else self._alike.setdefault(fold_value(name), name)
        check_rater_name(name)
        stored = self._stored.get(name, [])
        if (other := self._kinds.setdefault(name, kind)) != kind:
            raise Refusal(f"{name!r} is a {other}, and cannot also be a {kind}. Choose another name.")
        if kind == Rater.Kind.MAPPER and any(rater.source_id is None for rater in stored):
            raise Refusal(f"{name!r} is a mapper that Adjudica runs. Import these labels under another name.")
        if (similar := self._spellings.setdefault(name.casefold(), name)) != name and not stored:
            self._findings.add_notice("Names that differ only in case, kept as two raters", f"{similar!r}, {name!r}")
        version = int(number) if number else max((rater.version for rater in stored), default=1)
        pk = next((rater.pk for rater in stored if rater.version == version), 0)
        return self._by_version.setdefault((name, version), DraftRater(name, version, kind, pk))


class LabelReader:
    def __init__(
        self, layout: Layout, key: KeyReader, spellings: Spellings, roster: Roster, findings: Findings
    ) -> None:
        self._layout, self._key, self._spellings = layout, key, spellings
        self._roster, self._findings = roster, findings
        self._codebook = spellings.codebook
        # An export may hold the means of a panel of mappers.
        self._averaging = (DECISION, "mapper") if is_own_export(layout.table.columns) else (DECISION,)
        # Most rows repeat a few answers, which then share one object.
        self._answers: dict[object, DraftAnswer] = {}
        self._demands: dict[RoundDemand, RoundDemand] = {}

    def read(self, cells: list[Cell], place: int) -> Iterator[tuple[DraftRater, DraftAnswer]]:
        for labels in [None, *self._layout.labels] if self._layout.long else self._layout.labels:
            try:
                kind, name, answer = self._read_wide(labels, cells) if labels else self._read_long(cells)
                if answer and not name and kind != DECISION:
                    raise Refusal("this label has no rater. Fill in the rater's name.")
                if answer and self._layout.on_pairs and kind != DECISION:
                    answer = _put_in_order(answer, self._read_order(labels, cells))
            except Refusal as refusal:
                self._findings.add_problem(refusal.message, place, labels.role if labels else "label")
                continue
            if answer and (rater := self._roster.find(kind, name, place)):
                if answer.failure and labels:  # a long table names its failures as such
                    remark = f"Replies of the mapper {name!r} that are not labels, recorded as failures"
                    self._findings.add_notice(remark, repr(answer.failure[:40]))
                    self._findings.add_notice(_IF_A_LABEL)
                yield rater, answer

    def _read_order(self, labels: LabelColumns | None, cells: list[Cell]) -> str:
        if labels:
            return labels.order
        if (order := self._key(ORDER, cells).upper()) not in ("", AS_GIVEN, SWAPPED):
            raise Refusal(f"the order is {order[:80]!r}. Give {AS_GIVEN} or {SWAPPED}, or leave it empty.")
        return order

    def _read_wide(self, labels: LabelColumns, cells: list[Cell]) -> tuple[str, str, DraftAnswer | None]:
        name = self._key(labels.kind, cells) if labels.name is None else labels.name
        if labels.joined and not labels.joined.read(cells):
            return labels.kind, name, None
        whole = labels.whole.read(cells) if labels.whole else None
        if whole is None and labels.whole and labels.whole.path and (text := labels.whole.read_obstacle(cells)):
            if labels.kind != "mapper":
                raise refuse_obstacle(text)
            return labels.kind, name, DraftAnswer(((self._codebook.fields[0].key, None),), text)
        if self._codebook.rubric and isinstance(listed := parse_nested(whole), list) and self._lists_grades(listed):
            return labels.kind, name, self._read_grades(labels, listed, cells)
        if self._layout.on_pairs and isinstance(whole, str) and not self._spellings.is_label(whole):
            whole = name_side(self._layout, cells, whole.strip())
        key = (labels.kind, whole) if isinstance(whole, str) and not (labels.fields or labels.note) else None
        if not (answer := self._answers.get(key)):
            texts = self._read_fields(labels, cells) + self._split_fields(whole, labels)
            note = [spell_label(labels.note.read(cells))] if labels.note else []
            answer = self._make_answer(labels.kind, tuple(pair for pair in texts if pair[1]), *note)
            if key and answer and len(self._answers) < _REMEMBERED:
                self._answers[key] = answer
        return labels.kind, name, answer

    def _read_fields(self, labels: LabelColumns, cells: list[Cell]) -> list[tuple[str, str]]:
        field = self._codebook.field
        return [(key, spell_label(column.read(cells), field(key))) for key, column in labels.fields.items()]

    def _lists_grades(self, listed: list[Cell]) -> bool:
        """Where the codebook has fields besides, a list that answers the first one is its answer."""
        primary, criterion = self._codebook.primary, self._codebook.criteria[0]
        if primary.derived or any(isinstance(each, dict) for each in listed):
            return True
        has_grade = any(self._spellings.match(criterion, spell_label(each)) for each in listed)
        return has_grade and not self._spellings.match(primary, spell_label(listed))

    def _read_grades(self, labels: LabelColumns, listed: list[Cell], cells: list[Cell]) -> DraftAnswer | None:
        """A grade that is missing is a mapper's failure, and no rating of a person's. It is never "not met"."""
        texts = [pair for pair in self._read_fields(labels, cells) if pair[1]]
        if not (grades := read_grades(listed)):
            return self._make_answer(labels.kind, tuple(texts))
        blank = _NO_GRADE if labels.kind == "mapper" else ""
        texts += [(key, text) for key, cell in grades.cells.items() if (text := spell_label(cell) or blank)]
        answer = self._make_answer(labels.kind, tuple(texts))
        note = spell_label(labels.note.read(cells)) if labels.note else grades.note
        return answer and answer._replace(note=note, marks=grades.marks)

    def _split_fields(self, cell: Cell, labels: LabelColumns) -> list[tuple[str, str]]:
        primary = self._codebook.primary
        if isinstance(nested := parse_nested(cell), dict):
            found = [(self._spellings.find_field(key), value) for key, value in nested.items()]
            if texts := [(field.key, spell_label(value, field)) for field, value in found if field]:
                return texts
        text = spell_label(cell, primary)
        if primary.derived and text and not labels.fields:
            if labels.kind == "mapper" and read_number(text) is None and not self._spellings.is_label(text):
                return [(self._codebook.fields[0].key, text)]  # a reply with no grades, which is a failure
            raise Refusal(
                f"{text[:80]!r} is not a list of grades. {primary.suggest(text)} Give them in the rubric's order, "
                "as in [true, false], or in columns such as NAME.criterion_1."
            )
        # Beside the grades, an export has the score that follows from them.
        return [] if primary.derived else [(primary.key, text)]

    def _read_long(self, cells: list[Cell]) -> tuple[str, str, DraftAnswer | None]:
        kind, name = self._key("kind", cells).casefold(), self._key("rater", cells)
        cell = self._layout.roles["label"][0].read(cells)
        if not name and not spell_label(cell):
            return kind, name, None
        if kind == FINAL:  # storing it would turn the coders' agreement into a decision
            self._findings.add_notice(_DERIVED)
            return kind, name, None
        if kind not in _KINDS:
            raise Refusal(f"the kind is {kind[:80]!r}. {suggest(kind, _KINDS)}")
        field = self._find_field(self._key("field", cells))
        key, text = field.key, spell_label(cell, field)
        if text:
            answer = self._make_answer(kind, ((key, text),), self._key("note", cells), self._key("round", cells))
            return kind, name, answer
        failure = self._key("failure", cells)
        if kind == "mapper" and (failure or isinstance(self._layout.table, JsonFile)):
            return kind, name, DraftAnswer(((key, None),), failure or "The mapper gave no label.")
        return kind, name, None

    def _find_field(self, key: str) -> Field:
        if not key and len(self._codebook.fields) == 1:
            return self._codebook.primary
        return self._spellings.find_field(key) or self._codebook.field(key)

    def _make_answer(
        self, kind: str, texts: tuple[tuple[str, str], ...], note: str = "", round: str = ""
    ) -> DraftAnswer | None:
        if not texts:
            return None
        if answer := self._answers.get((kind, texts, note, round)):
            return answer
        values: dict[str, str | None] = {}
        match = self._spellings.match if kind == "mapper" else self._spellings.require
        for key, text in texts:
            field = self._codebook.field(key)
            code = match(field.for_decisions if kind in self._averaging else field, text)
            if values.setdefault(key, code) != code:
                raise Refusal(f"two columns give different labels for {key!r}. Remove one of them.")
        failure = "\n".join(dict.fromkeys(text for key, text in texts if values[key] is None))
        answer = DraftAnswer(tuple(values.items()), failure, note, round)
        if len(self._answers) < _REMEMBERED:
            self._answers[kind, texts, note, round] = answer
        return answer

    def read_demand(self, cells: list[Cell]) -> RoundDemand | None:
        coders, rule = self._key("coders", cells).removesuffix(".0"), self._key("rule", cells).casefold()
        if coders in ("", "0"):
            return None
        if not (coders.isdecimal() and len(coders) < 5 and 0 < int(coders) <= _MOST_CODERS):
            raise Refusal(f"coders is {coders[:80]!r}. Give a whole number from 1 to {_MOST_CODERS:,}.")
        if rule and rule not in Round.Rule.values:
            raise Refusal(f"the rule is {rule[:80]!r}. {suggest(rule, Round.Rule.values)}")
        demand = RoundDemand(int(coders), rule or Round.Rule.UNANIMITY.value, self._key("round", cells))
        return self._demands.setdefault(demand, demand)
