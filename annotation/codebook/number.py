"""The kind of field whose answer is a number on an interval scale: one of a few labels, or any in a range."""

import json
import math
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic
from pydantic import model_validator

from annotation.codebook.fields import NO_ANSWER, Button, Field, make_buttons
from annotation.matching import read_number

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from annotation.codebook.votes import Votes

Number = Annotated[float, pydantic.Field(allow_inf_nan=False, ge=-1e9, le=1e9)]
_SLACK = 1e-9  # 0.4 - 0.1 is within a tolerance of 0.3


def spell_number(number: float) -> str:
    return f"{round(number, 10) + 0.0:.10f}".rstrip("0").rstrip(".")


class NumberField(Field):
    """Its final value is the coders' mean. Values count from the bottom of the range, so that none is negative."""

    scale: Literal["interval"] = "interval"
    range: tuple[Number, Number] | None = None
    tolerance: Number | None = pydantic.Field(default=None, ge=0)
    """Coders who are further apart are in dispute. Without it, they never are."""

    dtype = "float64"
    noun = "value"
    averages = True

    @classmethod
    def claims(cls, table: dict[str, Any]) -> bool:
        return table.get("scale") == "interval"

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if bool(self.labels) == bool(self.range):
            raise ValueError("an interval field takes either `labels` that are numbers, or a `range` such as [0, 100]")
        if wrong := next((label.code for label in self.labels if read_number(label.code) is None), None):
            raise ValueError(f"the labels of an interval field are numbers, and {wrong!r} is not one")
        if len(self._codes) < len(self.labels):
            raise ValueError("two labels are the same number")
        if self.span[0] >= self.span[1]:
            raise ValueError("an interval field needs two labels, or a `range` with the lower end first")
        return self

    @cached_property
    def _codes(self) -> dict[float, str]:
        return {read_number(label.code) or 0.0: label.code for label in self.labels}

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the most that one response can have."""
        return self.range or (min(self._codes), max(self._codes))

    @property
    def bounds(self) -> tuple[float, float]:
        """Of a system's mean, in which no answer counts as the lower one."""
        return self.span

    @cached_property
    def domain(self) -> tuple[str, ...]:
        return tuple(label.code for label in self.labels) or (self.typed,)

    @property
    def typed(self) -> str:
        return "A number from {} to {}".format(*map(spell_number, self.range)) if self.range else ""

    @cached_property
    def for_decisions(self) -> "NumberField":
        return _Unrounded(**{name: getattr(self, name) for name in NumberField.model_fields})

    def match(self, text: str) -> str | None:
        return super().match(text) or (self._match_number(text) if self.range else self._match_label(text))

    def _match_label(self, text: str) -> str | None:
        return None if (number := read_number(text)) is None else self._codes.get(number)

    def _match_number(self, text: str) -> str | None:
        number = read_number(text)
        if number is None or not self.span[0] <= number <= self.span[1]:
            return None
        return self._codes.get(number) or spell_number(number)

    def match_json(self, given: object) -> str | None:
        return self.match(str(given)) if type(given) in (str, int, float) else None

    def spell_json(self, code: str) -> object:
        return json.loads(code) if self.range and code != NO_ANSWER else code

    def suggest(self, text: str) -> str:
        return f"{self.typed} is needed." if self.range else f"Use one of {', '.join(self.domain)}."

    def title_rounded(self, code: str) -> str:
        return self._titles.get(code) or spell_number(round(float(code), 3))

    def title_of(self, code: str) -> str:
        """With its number, since it stands among means."""
        title = super().title_of(code)
        return title if code in (title, NO_ANSWER) else f"{code} ({title})"

    def differs(self, code: str, other: str) -> bool:
        first, second = read_number(code), read_number(other)
        return code != other if first is None or second is None else abs(first - second) > self._allowed(0)

    def list_nearest(self, code: str) -> list[str]:
        if (number := read_number(code)) is None or not self.labels:
            return [code]
        least = min(abs(own - number) for own in self._codes)
        return [label for own, label in self._codes.items() if abs(own - number) <= least + _SLACK]

    def _allowed(self, otherwise: float) -> float:
        return (otherwise if self.tolerance is None else self.tolerance) + _SLACK

    def encode(self, code: str) -> float | None:
        if code == NO_ANSWER:
            return self.no_answer
        return (read_number(code) or 0) - self.span[0] if self._match_number(code) else None

    def decode(self, value: Any) -> str:
        if value == self.no_answer:
            return NO_ANSWER
        number = round(float(value) + self.span[0], 10)
        return self._codes.get(number) or spell_number(number)

    def numbers(self, values: "NDArray[Any]") -> "NDArray[Any]":
        """On the field's own scale. NaN where a value is missing, or is no answer."""
        numbers: NDArray[Any] = (values + float(self.span[0])).round(10)
        numbers[(values < 0) | (values == self.no_answer)] = math.nan
        return numbers

    def scores(self, values: "NDArray[Any]") -> "NDArray[Any]":
        """What each adds to a system's mean: as `numbers`, but no answer counts as the worst."""
        scores = self.numbers(values)
        scores[values == self.no_answer] = self.bounds[0]
        return scores

    @property
    def no_answer(self) -> float:
        return math.inf

    def distance(self, first: "NDArray[Any]", second: "NDArray[Any]") -> "NDArray[Any]":
        width = self.span[1] - self.span[0]
        distance: NDArray[Any] = (abs(first.clip(max=2 * width) - second.clip(max=2 * width)) / width).clip(max=1)
        return distance

    def describe_gap(self, lowest: Any, highest: Any) -> str:
        return f"{spell_number(highest - lowest)} apart" if lowest < highest < self.no_answer else ""

    def settle(self, votes: "Votes") -> tuple["NDArray[Any]", "NDArray[Any]"]:
        """The mean of the numbers, which all agree if they are within the tolerance; or no answer, if more say so."""
        numbers = votes.keep(votes.values < self.no_answer)
        (lowest, highest), blanks = numbers.find_range(), votes.counts - numbers.counts
        values, agreeing = numbers.find_mean(), numbers.counts * (highest - lowest <= self._allowed(math.inf))
        values[lowest == highest] = lowest[lowest == highest]  # spared the rounding of a sum
        blank = blanks > numbers.counts
        values[blank], agreeing[blank] = self.no_answer, blanks[blank]
        return values, agreeing

    @property
    def buttons(self) -> list[Button]:
        """A small whole number is its own key, so that pressing 3 never gives 2."""
        if all(number.is_integer() and 0 <= number < 1000 for number in self._codes):
            return make_buttons(self.labels, list(map(int, self._codes)))
        return super().buttons

    def build_json_schema(self) -> dict[str, Any]:
        if not self.range:
            return {"type": "string", "enum": [*self.domain, NO_ANSWER]}
        return {"anyOf": [{"type": "number"}, {"type": "string", "enum": [NO_ANSWER]}]}

    def list_prompt_lines(self) -> list[str]:
        return [f"- {self.typed}"] if self.range else super().list_prompt_lines()

    @property
    def reply_format(self) -> str:
        return "a number in that field's range" if self.range else super().reply_format


class _Unrounded(NumberField):
    """A decision stands in for a mean, so it may fall between the labels."""

    @property
    def typed(self) -> str:
        return "A number from {} to {}".format(*map(spell_number, self.span))

    def match(self, text: str) -> str | None:
        return super().match(text) or self._match_number(text)

    def suggest(self, text: str) -> str:
        return f"{self.typed} is needed."
