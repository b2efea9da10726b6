"""The kind of field whose answer is one label out of a list, on a nominal or an ordinal scale."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pydantic

from annotation.codebook.fields import NO_ANSWER, Field, Label
from annotation.errors import Refusal, suggest

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ChoiceField(Field):
    scale: Literal["nominal", "ordinal"] = "nominal"
    labels: tuple[Label, ...] = pydantic.Field(min_length=2, max_length=999)

    @classmethod
    def claims(cls, table: dict[str, Any]) -> bool:
        return True

    @property
    def codes(self) -> tuple[str, ...]:
        return self.domain

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """What a rater may answer. A value is a position in this."""
        return (*self.codes, NO_ANSWER)

    @property
    def ordinal(self) -> bool:
        return self.scale == "ordinal"

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        """Each outcome's place on the scale, or -1: no answer has none, nor has a label that is off the scale."""
        placed = {label.code: rank for rank, label in enumerate(x for x in self.labels if not x.off_scale)}
        return tuple(placed.get(code, -1) for code in self.outcomes)

    def match_json(self, given: object) -> str | None:
        """A server that does not enforce the schema lets a model write `true` or `3.0` without quotes."""
        if isinstance(given, bool):
            return self.match(str(given)) or self.match("yes" if given else "no")
        return self.match(str(given)) if isinstance(given, float) else super().match_json(given)

    def suggest(self, text: str) -> str:
        return suggest(text, [*self.codes, *(label.name for label in self.labels if label.name)])

    def _match_gold(self, text: str) -> list[str]:
        """In codebook order: `C/D` accepts either, unless it is itself a label."""
        if code := self.match(text):
            return [code]
        accepted = self._split_gold(text.split("/")) or {self.require(part) for part in text.split("/")}
        return sorted(accepted, key=self._positions.__getitem__)

    def _split_gold(self, parts: list[str]) -> set[str]:
        """Longest match first, because a label may itself hold a slash."""
        longest = min(8, 1 + max(spelling.count("/") for spelling in self._spellings))
        codes, start = set(), 0
        while start < len(parts):
            for end in range(min(len(parts), start + longest), start, -1):
                if code := self.match("/".join(parts[start:end])):
                    break
            else:
                return set()
            codes.add(code)
            start = end
        return codes

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {code: position for position, code in enumerate(self.outcomes)}

    def encode(self, code: str) -> int | None:
        return self._positions.get(code)

    def decode(self, value: Any) -> str:
        return self.outcomes[int(value)]

    @property
    def no_answer(self) -> int:
        return len(self.labels)

    def distance(self, first: "NDArray[Any]", second: "NDArray[Any]") -> "NDArray[Any]":
        """On an ordinal scale, the share of it that lies between them. What is off the scale is far from all."""
        import numpy as np

        a, b = (np.take(self.ranks, each.astype(int), mode="clip") for each in (first, second))
        return np.asarray(np.where((a >= 0) & (b >= 0) & self.ordinal, abs(a - b) / max(self.ranks), first != second))

    def describe_gap(self, lowest: Any, highest: Any) -> str:
        low, high = self.ranks[int(lowest)], self.ranks[int(highest)]
        steps = high - low if self.ordinal and min(low, high) >= 0 else 0
        return f"{steps} step{'s' * (steps > 1)} apart" if steps else ""

    def build_json_schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.outcomes)}


def as_choice(field: Field) -> ChoiceField:
    """For work that needs one label out of a list, such as a confusion table."""
    if not isinstance(field, ChoiceField):
        raise Refusal(f"This needs a field with one label out of a list, and {field.key!r} is not one.")
    return field
