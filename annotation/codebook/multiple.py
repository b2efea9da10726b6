"""The kind of field whose answer is any number of its labels. A value has a bit for each, and one for no answer."""

import re
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import pydantic
from pydantic import model_validator

from annotation.codebook.choice import ChoiceField
from annotation.codebook.fields import NO_ANSWER, Button, Field, Label, make_buttons
from annotation.errors import suggest
from annotation.matching import fold_words

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from annotation.codebook.votes import Votes

NONE = "[]"
"""The answer that no label applies, which is not the lack of an answer."""
SEPARATOR = ";"
_MOST_LABELS = 52  # values also pass through floats, which hold 53 bits
_NONE_TITLE = "None of these"
_NONE_SPELLINGS = ("none", fold_words(_NONE_TITLE))


class MultipleField(Field):
    multiple: Literal[True]
    scale: Literal["nominal"] = "nominal"
    labels: tuple[Label, ...] = pydantic.Field(min_length=2, max_length=_MOST_LABELS)

    dtype = "int64"

    @classmethod
    def claims(cls, table: dict[str, Any]) -> bool:
        return table.get("multiple") is True

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        if wrong := next((code for code in self.codes if SEPARATOR in code or code == NONE), None):
            raise ValueError(f"the code {wrong!r} cannot be used: {SEPARATOR} parts several labels, and {NONE} is none")
        return self

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(label.code for label in self.labels)

    @cached_property
    def domain(self) -> tuple[str, ...]:
        """With NONE, so that its answers never pool with those that had to be one label."""
        return (*self.codes, NONE)

    def split(self, code: str) -> list[str]:
        """The codes in an answer."""
        return [] if code == NONE else code.split(SEPARATOR)

    def match(self, text: str) -> str | None:
        if code := super().match(text):
            return code
        if fold_words(text) in _NONE_SPELLINGS:
            return NONE
        listed = re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL)
        # A label's name may hold a comma, so commas part labels only where semicolons alone do not.
        for separators in (SEPARATOR, f"[{SEPARATOR},|\n]"):
            parts = [part for each in re.split(separators, listed[1] if listed else text) if (part := each.strip())]
            if (parts or listed) and (code := self._join([part.strip("'\"") if listed else part for part in parts])):
                return code
        return None

    def _join(self, parts: list[str]) -> str | None:
        codes = set(map(super().match, parts))
        if codes == {NO_ANSWER}:
            return NO_ANSWER
        return SEPARATOR.join(c for c in self.codes if c in codes) or NONE if codes <= set(self.codes) else None

    def match_json(self, given: object) -> str | None:
        if not isinstance(given, list):
            return super().match_json(given)
        return self._join(list(map(str, given))) if all(type(part) in (str, int) for part in given) else None

    def spell_json(self, code: str) -> object:
        return self.split(code)

    def suggest(self, text: str) -> str:
        wrong = next((part for part in re.split(f"[{SEPARATOR},]", text) if not self.match(part)), text)
        return f"{suggest(wrong.strip(), self.codes)} Put {SEPARATOR} between labels, and write {NONE} for none."

    def title_of(self, code: str) -> str:
        return f"{SEPARATOR} ".join(map(super().title_of, self.split(code))) or _NONE_TITLE

    @cached_property
    def _bits(self) -> dict[str, int]:
        return {code: 1 << place for place, code in enumerate((*self.codes, NO_ANSWER))}

    def encode(self, code: str) -> int | None:
        bits = [self._bits.get(part, 0) for part in self.split(code)]
        return sum(bits) if all(bits) else None

    def decode(self, value: Any) -> str:
        return SEPARATOR.join(code for code, bit in self._bits.items() if int(value) & bit) or NONE

    @property
    def no_answer(self) -> int:
        return 1 << len(self.labels)

    def distance(self, first: "NDArray[Any]", second: "NDArray[Any]") -> "NDArray[Any]":
        """The share of the labels that only one has."""
        apart = first.astype("int64") ^ second.astype("int64")
        counts = sum((apart >> place & 1 for place in range(len(self.labels))), 0 * apart)
        distance: NDArray[Any] = (counts / len(self.labels) + (apart >= self.no_answer)).clip(max=1)
        return distance

    def settle(self, votes: "Votes") -> tuple["NDArray[Any]", "NDArray[Any]"]:
        """Label by label. As many agree as do on the most contested one."""
        values, agreeing = 0 * votes.counts, votes.counts
        for bit in self._bits.values():
            ayes = votes.keep(votes.values & bit > 0).counts
            values = values + bit * (2 * ayes > votes.counts)
            agreeing = agreeing.clip(max=ayes.clip(min=votes.counts - ayes))
        return values, agreeing

    def binary(self, index: int) -> "LabelGiven":
        label = self.labels[index]
        answers = (Label(code="no", name=f"Not {label.title}"), Label(code="yes", name=label.title))
        key = f"{self.key}:{label.code}"
        return LabelGiven.model_construct(key=key, name=label.title, labels=answers, only=self.only, of=self, bit=index)

    @property
    def buttons(self) -> list[Button]:
        labels = [*self.labels, Label(code=NONE, name=_NONE_TITLE)]
        *own, none, no_answer = make_buttons(labels, range(1, len(labels) + 1))
        return [*(replace(button, toggle=True) for button in own), none, no_answer]

    def build_json_schema(self) -> dict[str, Any]:
        return {"type": "array", "items": {"type": "string", "enum": list(self._bits)}}

    @property
    def reply_format(self) -> str:
        return "a list of all that field's codes that apply, exactly as written above, or [] if none does"


class LabelGiven(ChoiceField):
    """Whether an answer to a multiple field has one of its labels."""

    of: MultipleField
    bit: int

    derived = True

    def convert(self, values: "NDArray[Any]") -> "NDArray[Any]":
        """From the multiple field's values."""
        converted: NDArray[Any] = (values >> self.bit & 1) + 2 * (values == self.of.no_answer)
        converted[values < 0] = values[values < 0]
        return converted.astype(self.dtype)
