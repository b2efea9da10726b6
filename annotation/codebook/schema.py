"""A whole codebook, and the checks across its parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, SerializeAsAny, model_validator

from annotation.codebook.choice import ChoiceField, as_choice
from annotation.codebook.fields import MET, NOT_MET, Field, Part, refuse_repeats
from annotation.codebook.links import Grouping, Rule
from annotation.codebook.measures import Measure, Rate
from annotation.errors import Refusal, suggest
from annotation.matching import fold_value
from annotation.messages import Message, Option

Domain = tuple[str, frozenset[str]]
"""A field's key, and its `domain`."""
KINDS: list[type[Field]] = [ChoiceField]
"""A field is of the first kind that claims it. A choice claims any, so it comes last."""
_BUILT_IN_METRICS = ("accuracy", "macro_f1", "over_triage", "under_triage")
_UNSEEN: dict[str, Any] = {
    **dict.fromkeys(("rates", "measures", "report_by", "groupings"), True),
    "fields": {"__all__": {"stated": True, "weight": True, "critical": True, "labels": {"__all__": {"aliases"}}}},
}


def _read_field(table: Any) -> Field:
    if isinstance(table, Field):
        return table
    kind = next(kind for kind in KINDS if kind.claims(table if isinstance(table, dict) else {}))
    return kind.model_validate(table)


class Codebook(Part):
    name: str = ""
    instructions: str = ""
    subject: Literal["response", "prompt"] = "response"
    fields: tuple[Annotated[SerializeAsAny[Field], BeforeValidator(_read_field)], ...] = pydantic.Field(min_length=1)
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
        """`[[criteria]]` is short for fields that are met or not met."""
        if not isinstance(value, dict) or not all(isinstance(value.get(key), list) for key in ("fields", "criteria")):
            return value
        criteria = [
            {"labels": [MET, NOT_MET], "weight": 1} | c if isinstance(c, dict) else c for c in value["criteria"]
        ]
        return {key: part for key, part in value.items() if key != "criteria"} | {"fields": value["fields"] + criteria}

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        if self.primary.only:
            raise ValueError("the first field is the scored one, so it applies to everything and cannot have `only`")
        try:
            for part in (*self.rules, *self.groupings):
                part.check(self.field)  # type: ignore[attr-defined]
            if self.rates:
                as_choice(self.primary)
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        refuse_repeats("field", [*(field.key for field in self.fields), *(each.key for each in self.groupings)])
        refuse_repeats("rate", (rate.key for rate in self.rates))
        refuse_repeats("rate or measure", [*(rate.key for rate in self.rates), *(each.key for each in self.measures)])
        built_in = _BUILT_IN_METRICS[: 4 if self.primary.scale == "ordinal" else 2]
        if taken := [measure.key for measure in self.measures if measure.key in built_in]:
            raise ValueError(f"the measure {taken[0]!r} is built in; give it another key")
        for rate, pair in ((each, pair) for each in self.rates for pair in each.all_pairs):
            if rate.key in built_in:
                raise ValueError(f"the rate {rate.key!r} is built in; remove it or give it another key")
            scored = as_choice(self.primary)
            for codes, known in ((pair.gold, scored.codes), (pair.label, scored.outcomes)):
                if unknown := next((code for code in codes if code not in known), None):
                    raise ValueError(
                        f"the rate {rate.key!r} names no label code {unknown!r}. {suggest(unknown, known)}"
                    )
        return self

    @property
    def primary(self) -> Field:
        """The first field, of any kind. It applies to every response, and gold is an answer to it."""
        return self.fields[0]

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
        """The fields, then each grouping as a field."""
        return [
            *self.fields,
            *(g.as_field().model_copy(update={"only": self.field(g.field).only}) for g in self.groupings),
        ]

    def field_or_grouping(self, key: str) -> Field:
        fields = {field.key: field for field in self.measurable}
        if key not in fields:
            raise Refusal(f"The codebook has no field {key!r}. {suggest(key, fields)}")
        return fields[key]

    @property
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
        for position, field in enumerate(self.fields):
            name, values = next(iter(field.only.items()), (None, ("",)))
            for value in set(map(fold_value, values)):
                index[name].setdefault(value, []).append(position)
        return index

    def list_applying(self, read_attribute: Callable[[str], str]) -> tuple[str, ...]:
        """The keys of the fields that apply to a response. It does not try each: a rubric may have thousands."""
        values = {name: "" if name is None else fold_value(read_attribute(name)) for name in self._by_condition}
        found = (own.get(values[name], ()) for name, own in self._by_condition.items())
        fields = (self.fields[position] for position in sorted(position for each in found for position in each))
        return tuple(field.key for field in fields if field.applies_to(read_attribute))

    def narrow(self, keys: Collection[str] | None) -> "Codebook":
        """As it applies to one response, for a mapper. `keys` are in the codebook's order; None means all."""
        if keys is None:
            return self
        fields = tuple(filter(None, map(self.find_field, keys)))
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
