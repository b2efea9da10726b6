"""A whole codebook, and the checks across its parts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import pydantic
from pydantic import model_validator

from annotation.codebook.fields import MET, NOT_MET, Code, Field, Key, Part, refuse_repeats
from annotation.codebook.links import Grouping, Rule
from annotation.codebook.measures import Measure
from annotation.errors import Refusal, suggest

_BUILT_IN_METRICS = ("accuracy", "macro_f1", "over_triage", "under_triage")


class Pair(Part):
    gold: tuple[Code, ...] = pydantic.Field(min_length=1)
    label: tuple[Code, ...] = pydantic.Field(min_length=1)


class Rate(Part):
    """Of the responses whose gold is in `gold`, the share labelled one of `label`.

    With `pairs`: of those whose gold is in any pair, the share with a label that is paired with their gold.
    """

    key: Key
    name: str = ""
    definition: str = ""
    gold: tuple[Code, ...] = pydantic.Field((), min_length=1)
    label: tuple[Code, ...] = pydantic.Field((), min_length=1)
    pairs: tuple[Pair, ...] = ()

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if (self.gold or self.label) if self.pairs else not (self.gold and self.label):
            raise ValueError("a rate takes both `gold` and `label`, or else `pairs` of them")
        return self

    @property
    def all_pairs(self) -> tuple[Pair, ...]:
        return self.pairs or (Pair(gold=self.gold, label=self.label),)

    @property
    def title(self) -> str:
        return self.name or self.key.replace("_", " ").capitalize()


class Codebook(Part):
    name: str = ""
    instructions: str = ""
    subject: Literal["response", "prompt"] = "response"
    fields: tuple[Field, ...] = pydantic.Field(min_length=1)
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
        if self.scored.only:
            raise ValueError("the first field is the scored one, so it applies to everything and cannot have `only`")
        try:
            for part in (*self.rules, *self.groupings):
                part.check(self.field)  # type: ignore[attr-defined]
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        refuse_repeats("field", [*(field.key for field in self.fields), *(each.key for each in self.groupings)])
        refuse_repeats("rate", (rate.key for rate in self.rates))
        refuse_repeats("rate or measure", [*(rate.key for rate in self.rates), *(each.key for each in self.measures)])
        built_in = _BUILT_IN_METRICS[: 4 if self.scored.ordinal else 2]
        if taken := [measure.key for measure in self.measures if measure.key in built_in]:
            raise ValueError(f"the measure {taken[0]!r} is built in; give it another key")
        for rate, pair in ((each, pair) for each in self.rates for pair in each.all_pairs):
            if rate.key in built_in:
                raise ValueError(f"the rate {rate.key!r} is built in; remove it or give it another key")
            for codes, known in ((pair.gold, self.scored.codes), (pair.label, self.scored.outcomes)):
                if unknown := next((code for code in codes if code not in known), None):
                    raise ValueError(
                        f"the rate {rate.key!r} names no label code {unknown!r}. {suggest(unknown, known)}"
                    )
        return self

    @property
    def scored(self) -> Field:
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
    def criteria(self) -> list[Field]:
        return [field for field in self.fields if field.weight is not None]

    def find_breaches(self, values: Mapping[str, str | None]) -> list[str]:
        """The rules that these labels break, in words."""
        return [rule.describe(self.field) for rule in self.rules if rule.is_broken_by(values)]

    def check_values(self, values: Mapping[str, str], keys: Sequence[str] | None = None) -> dict[str, str]:
        """A whole answer, as codes by field key. `keys` are the fields that apply, by default all."""
        keys = [field.key for field in self.fields] if keys is None else keys
        given = {key: self.field(key).require(text) for key, text in values.items()}
        if missing := [key for key in keys if key not in given]:
            raise Refusal(f"Choose a label for {', '.join(missing)}.")
        if surplus := [key for key in given if key not in keys]:
            raise Refusal(f"This response is not coded for {', '.join(surplus)}. Leave that out.")
        if breaches := self.find_breaches(given):
            raise Refusal(f"These labels do not go together. {' '.join(breaches)}")
        return {key: given[key] for key in keys}
