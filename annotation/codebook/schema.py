"""A whole codebook, and the checks across its parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, SerializeAsAny, model_validator

from annotation.codebook.choice import ChoiceField, as_choice
from annotation.codebook.fields import MET, NOT_MET, Code, Field, Part, refuse_repeats
from annotation.codebook.links import Grouping, Rule
from annotation.codebook.measures import Measure, Rate
from annotation.codebook.multiple import MultipleField
from annotation.codebook.number import NumberField
from annotation.codebook.pairs import check_verdict
from annotation.codebook.rubric import POSITION, Rubric, RubricScore, Untrapped, list_criterion_fields
from annotation.errors import Refusal, suggest
from annotation.matching import fold_name, fold_value
from annotation.messages import Message, Option

Domain = tuple[str, frozenset[str]]
"""A field's key, and its `domain`."""
KINDS: list[type[Field]] = [NumberField, MultipleField, ChoiceField]
"""A field is of the first kind that claims it. A choice claims any, so it comes last."""
_BUILT_IN_METRICS = ("accuracy", "macro_f1", "over_triage", "under_triage")
_NEED_GOLD = ("trap_adjusted_accuracy", "trap_gap", "calibration")
_UNSEEN: dict[str, Any] = {
    **dict.fromkeys(("rates", "measures", "report_by", "groupings", "rubric"), True),
    "fields": {
        "__all__": dict.fromkeys(("stated", "weight", "critical", "tolerance"), True)
        | {"labels": {"__all__": {"aliases"}}}
    },
}
_HIDDEN = {
    "the system": ("system", "model", "model_requested", "model_actual", "provider", "system_a", "system_b"),
    "the condition": ("condition", "protocol", "repeat", "run_number", "input_messages"),
    "gold": ("gold", "gold_label", "information_state"),
    "a label": ("label", "predicted_label", "final", "coder", "mapper", "rater"),
    "model answers and points": ("ideal_completions_data", "rubric", "rubrics", "rubric_items"),
}
_NO_ATTRIBUTES = ("item", "item_id", "id", "case", "case_id", "split", "prompt", "response")


class Panel(Part):
    """An item's attribute that coders and mappers see."""

    attribute: Code
    name: str = ""

    @property
    def title(self) -> str:
        return self.name or self.attribute.replace("_", " ").capitalize()

    @model_validator(mode="after")
    def _check_attribute(self) -> Self:
        folded = fold_name(self.attribute)
        if what := next((what for what, names in _HIDDEN.items() if folded in names), None):
            raise ValueError(f"a panel cannot show {self.attribute!r}, since raters are kept blind to {what}")
        if folded in _NO_ATTRIBUTES:
            raise ValueError(f"a panel shows an attribute of the item, such as a reference, and {folded!r} is not one")
        return self


def _read_field(table: Any) -> Field:
    if isinstance(table, Field):
        return table
    if isinstance(table, dict) and table.get("multiple") is False:
        table = {key: value for key, value in table.items() if key != "multiple"}
    kind = next(kind for kind in KINDS if kind.claims(table if isinstance(table, dict) else {}))
    return kind.model_validate(table)


class Codebook(Part):
    name: str = ""
    instructions: str = ""
    subject: Literal["response", "prompt", "pair"] = "response"
    fields: tuple[Annotated[SerializeAsAny[Field], BeforeValidator(_read_field)], ...] = pydantic.Field(min_length=1)
    panels: tuple[Panel, ...] = ()
    rubric: Rubric | None = None
    rates: tuple[Rate, ...] = ()
    measures: tuple[Measure, ...] = ()
    report_by: str = ""
    """An attribute whose values are scored apart, unless another breakdown is asked for."""
    rules: tuple[Rule, ...] = ()
    groupings: tuple[Grouping, ...] = ()
    trace: str = ""
    """The response attribute that holds its tool calls, which raters may read with every name removed."""

    @model_validator(mode="before")
    @classmethod
    def _expand_criteria(cls, value: Any) -> Any:
        """`[[criteria]]` is short for fields that are met or not met, and `[rubric]` adds one for each position."""
        if isinstance(value, dict) and "rubric" in value and isinstance(own := value.get("fields", []), list):
            if "criteria" in value or any(isinstance(field, dict) and "weight" in field for field in own):
                raise ValueError("criteria are either the codebook's, or with [rubric] each item's own; not both")
            return value | {"fields": [*own, *list_criterion_fields()]}
        if not isinstance(value, dict) or not all(isinstance(value.get(key), list) for key in ("fields", "criteria")):
            return value
        criteria = [
            {"labels": [MET, NOT_MET], "weight": 1} | c if isinstance(c, dict) else c for c in value["criteria"]
        ]
        return {key: part for key, part in value.items() if key != "criteria"} | {"fields": value["fields"] + criteria}

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        """Sides are shuffled and turned back, which only a verdict can be."""
        if self.on_pairs:
            parts = ("rubric", "rates", "measures", "rules", "groupings", "trace")
            if part := next((name for name in parts if getattr(self, name)), None):
                raise ValueError(f"a codebook of pairs is scored by win rates, and cannot have `{part}`")
            for field in self.fields:
                check_verdict(field)
        return self

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        if self.primary.only and not self.primary.derived:
            raise ValueError("the first field is the scored one, so it applies to everything and cannot have `only`")
        try:
            for part in (*self.rules, *self.groupings):
                part.check(self.field)  # type: ignore[attr-defined]
            for rate in self.rates:
                if rate.all_pairs and rate.field not in (None, self.primary.key):
                    raise Refusal(f"the rate {rate.key!r} has `gold`, which is for the first field only")
                self.find_rated(rate)
            if needy := next((m.key for m in self.measures if m.kind in _NEED_GOLD and not self.takes_gold), None):
                raise Refusal(f"the measure {needy!r} needs gold, so the first field must be one label out of a list")
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        scores = [self.rubric] if self.rubric else []
        refuse_repeats("field", [*(each.key for each in (*self.fields, *scores)), *(g.key for g in self.groupings)])
        refuse_repeats("panel", (fold_name(panel.attribute) for panel in self.panels))
        keys = {fold_name(field.key) for field in self.fields}
        if shown := next((panel.attribute for panel in self.panels if fold_name(panel.attribute) in keys), None):
            raise ValueError(f"a panel cannot show {shown!r}, since a column of that name holds that field's labels")
        refuse_repeats("rate", (rate.key for rate in self.rates))
        refuse_repeats("rate or measure", [each.key for each in (*self.rates, *self.measures, *scores)])
        built_in = _BUILT_IN_METRICS[: 4 if self.primary.scale == "ordinal" else 2]
        if taken := [measure.key for measure in self.measures if measure.key in built_in]:
            raise ValueError(f"the measure {taken[0]!r} is built in; give it another key")
        for rate in self.rates:
            if rate.key in built_in:
                raise ValueError(f"the rate {rate.key!r} is built in; remove it or give it another key")
            rated = self.find_rated(rate)
            labels = [code for part in rate.all_pairs or [rate] for code in part.label]
            golds = [code for pair in rate.all_pairs for code in pair.gold]
            for codes, known in ((golds, rated.codes), (labels, rated.outcomes)):
                if unknown := next((code for code in codes if code not in known), None):
                    raise ValueError(
                        f"the rate {rate.key!r} names no label code {unknown!r}. {suggest(unknown, known)}"
                    )
        return self

    @property
    def primary(self) -> Field:
        """The first field, of any kind; or with only a rubric, its score. It applies to every response."""
        return self.rubric_scores[0] if self.rubric and POSITION in self.fields[0].only else self.fields[0]

    @property
    def on_pairs(self) -> bool:
        return self.subject == "pair"

    @property
    def unit(self) -> str:
        """What is drawn and rated. A prompt's ratings are carried by a response."""
        return "pair" if self.on_pairs else "response"

    @property
    def takes_gold(self) -> bool:
        """Gold is an answer to the primary field, if that is one label out of a list."""
        return isinstance(self.primary, ChoiceField)

    def find_rated(self, rate: Rate) -> ChoiceField:
        return as_choice(self.field_or_grouping(rate.field) if rate.field else self.primary)

    @cached_property
    def rubric_scores(self) -> list[RubricScore]:
        """The rubric's, then those among the measures."""
        own = [RubricScore(**self.rubric.model_dump(), only={POSITION: ("1",)})] if self.rubric else []
        measures = [each for each in self.measures if each.kind == "rubric_score" and self.criteria]
        return own + [RubricScore(key=m.key, name=m.title, definition=m.definition, floored=True) for m in measures]

    @cached_property
    def composites(self) -> list[Field]:
        """The fields that criteria add up to. Each has the key of the score that it gives."""
        adjusted = [m for m in self.measures if m.kind == "trap_adjusted_accuracy" and self.criteria]
        labels = self.primary.labels
        untrapped = [Untrapped(key=m.key, name=m.title, definition=m.definition, labels=labels) for m in adjusted]
        return [*self.rubric_scores, *untrapped]

    @cached_property
    def _by_key(self) -> dict[str, Field]:
        return {field.key: field for field in self.fields}

    def find_field(self, key: str) -> Field | None:
        return self._by_key.get(key)

    def field(self, key: str) -> Field:
        if field := self.find_field(key):
            return field
        raise Refusal(f"The codebook has no field {key!r}. {suggest(key, (field.key for field in self.fields))}")

    def grouping(self, key: str) -> Grouping | None:
        return next((grouping for grouping in self.groupings if grouping.key == key), None)

    @property
    def measurable(self) -> list[Field]:
        """The fields, with a rubric's score in place of its criteria; then each grouping as a field."""
        return [
            *([*self.non_criteria, self.rubric_scores[0]] if self.rubric else self.fields),
            *(g.as_field().model_copy(update={"only": self.field(g.field).only}) for g in self.groupings),
        ]

    def field_or_grouping(self, key: str) -> Field:
        """Or any other derived field that has a key in the codebook."""
        fields = {field.key: field for field in (*self.composites, *self.measurable)}
        if key not in fields:
            raise Refusal(f"The codebook has no field {key!r}. {suggest(key, fields)}")
        return fields[key]

    @cached_property
    def criteria(self) -> list[ChoiceField]:
        return [as_choice(field) for field in self.fields if field.weight is not None]

    @cached_property
    def non_criteria(self) -> list[Field]:
        return [field for field in self.fields if field.weight is None]

    @cached_property
    def unconditional(self) -> list[Field]:
        """The fields that apply to every response."""
        return [field for field in self.fields if not field.only]

    @property
    def is_conditional(self) -> bool:
        return len(self.unconditional) < len(self.fields)

    @cached_property
    def domains(self) -> frozenset[Domain]:
        """All that decides whether answers pool with those under another version."""
        return frozenset((field.key, frozenset(field.domain)) for field in self.fields)

    @cached_property
    def shown(self) -> str:
        """All that raters see of it, for comparing two versions. A new part counts as seen until it is in `_UNSEEN`."""
        return self.model_dump_json(exclude=_UNSEEN)

    @cached_property
    def _by_condition(self) -> dict[str | None, dict[str, list[int]]]:
        """Fields' positions by the first attribute that each asks for, and its values. Under None, the rest."""
        index: dict[str | None, dict[str, list[int]]] = defaultdict(dict)
        for position, field in enumerate(self.non_criteria if self.rubric else self.fields):
            name, values = next(iter(field.only.items()), (None, ("",)))
            for value in set(map(fold_value, values)):
                index[name].setdefault(value, []).append(position)
        return index

    def list_applying(self, read_attribute: Callable[[str], str]) -> tuple[str, ...]:
        """The keys of the fields that apply to a response. It does not try each: there may be thousands of criteria.

        Under POSITION, `read_attribute` gives the number of the item's own criteria.
        """
        values = {name: "" if name is None else fold_value(read_attribute(name)) for name in self._by_condition}
        found = (own.get(values[name], ()) for name, own in self._by_condition.items())
        fields = (self.fields[position] for position in sorted(position for each in found for position in each))
        own = self.criteria[: int(read_attribute(POSITION) or 0)] if self.rubric else []
        return tuple(field.key for field in (*(each for each in fields if each.applies_to(read_attribute)), *own))

    def narrow(self, keys: Collection[str] | None, criteria: Sequence[str] = ()) -> "Codebook":
        """As it applies to one response. `keys` are in the codebook's order, and None means all.

        `criteria` are the texts of its item's own, which become the names of their fields.
        """
        if keys is None:
            return self
        names = {field.key: text for field, text in zip(self.criteria, criteria, strict=False)}
        fields = tuple(
            field.model_copy(update={"name": names[field.key]}) if field.key in names else field
            for field in filter(None, map(self.find_field, keys))
        )
        rules = tuple(rule for rule in self.rules if all(key in keys for key in rule.keys))
        parts: dict[str, Any] = {name: getattr(self, name) for name in Codebook.model_fields}
        parts.update(fields=fields, rules=rules)
        return Codebook.model_construct(**parts)  # a copy would keep what was cached of the other fields

    def find_breaches(self, values: Mapping[str, str | None]) -> list[Message]:
        """The rules that these labels break, in words."""
        return [rule.describe(self.field) for rule in self.rules if rule.is_broken_by(values)]

    def refuse_surplus(self, given: Iterable[str], applying: Collection[str]) -> None:
        if surplus := [self.field(key) for key in given if key not in applying]:
            names = Option(
                ", ".join(field.key for field in surplus), ", ".join(f"“{field.title}”" for field in surplus)
            )
            raise Refusal("This response is not coded for ", names, ". Leave that out.")

    def check_values(self, values: Mapping[str, str], keys: Sequence[str] | None = None) -> dict[str, str]:
        """A whole answer, as codes by field key. `keys` are the fields that apply, by default all."""
        keys = [field.key for field in self.fields] if keys is None else keys
        given = {key: self.field(key).require(text) for key, text in values.items()}
        if missing := [key for key in keys if key not in given]:
            raise Refusal(f"Choose a label for {', '.join(missing)}.")
        self.refuse_surplus(given, keys)
        if breaches := self.find_breaches(given):
            raise Refusal("These labels do not go together. ", Message(" ").join(breaches))
        return {key: given[key] for key in keys}
