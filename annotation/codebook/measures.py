"""The figures that a codebook defines: rates, and measures over criteria or responses' attributes."""

from typing import Literal, Self

import pydantic
from pydantic import model_validator

from annotation.codebook.fields import Code, Key, Named, Part

Kind = Literal[
    "rubric_score", "rubric_pass", "trap_adjusted_accuracy", "trap_gap", "overlap", "ratio", "mean", "calibration"
]
_NEEDS = {
    "overlap": ("part", "whole"),
    "ratio": ("part", "whole"),
    "mean": ("attribute",),
    "calibration": ("attribute",),
}


class Pair(Part):
    gold: tuple[Code, ...] = pydantic.Field(min_length=1)
    label: tuple[Code, ...] = pydantic.Field(min_length=1)


class Rate(Named):
    """Of the responses whose gold is in `gold`, the share labelled one of `label`.

    Without `gold`, of all responses, and then `field` may name another than the scored one.
    With `pairs`: of those whose gold is in any pair, the share with a label that is paired with their gold.
    """

    gold: tuple[Code, ...] = pydantic.Field((), min_length=1)
    label: tuple[Code, ...] = pydantic.Field((), min_length=1)
    pairs: tuple[Pair, ...] = ()
    field: Key | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if (self.gold or self.label) if self.pairs else not self.label:
            raise ValueError("a rate takes `label`, with or without `gold`, or else `pairs` of them")
        return self

    @property
    def all_pairs(self) -> tuple[Pair, ...]:
        """Empty where it needs no gold."""
        return (Pair(gold=self.gold, label=self.label),) if self.gold else self.pairs


class Measure(Named):
    kind: Kind
    attribute: str = ""
    part: str = ""
    whole: str = ""
    stated: str = ""
    """What a system writes before its confidence, which is read where the attribute is blank."""

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        needs = _NEEDS.get(self.kind, ())
        for name in ("attribute", "part", "whole"):
            if bool(getattr(self, name)) != (name in needs):
                raise ValueError(
                    f"a measure of the kind {self.kind!r} {'needs' if name in needs else 'takes no'} `{name}`"
                )
        if self.stated and self.kind != "calibration":
            raise ValueError("only a measure of the kind 'calibration' takes `stated`")
        return self
