"""Fields and their labels, and the checks that give each spelling one meaning."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

from annotation.errors import Refusal, suggest

NO_ANSWER = "NO_ANSWER"
MET, NOT_MET = "met", "not met"


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$")]
Code = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), BeforeValidator(_whole_number_as_text)
]
Codes = Annotated[
    tuple[Code, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
    pydantic.Field(min_length=1),
]


def fold_label(text: str) -> str:
    """One form for the spellings of a label: any case and spacing, and a spreadsheet's 1.0 for 1."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.replace("_", " ").split()).casefold())


def refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise ValueError(f"the {what} {name!r} appears twice")


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Label(Part):
    code: Code
    name: str = ""
    definition: str = ""
    aliases: tuple[Code, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _accept_plain_code(cls, value: Any) -> Any:
        return {"code": value} if isinstance(value, str | int) else value

    @property
    def title(self) -> str:
        return self.name or self.code


class Field(Part):
    key: Key
    name: str = ""
    definition: str = ""
    scale: Literal["nominal", "ordinal"] = "nominal"
    labels: tuple[Label, ...] = pydantic.Field(min_length=2, max_length=999)
    stated: str = ""
    """What a system writes before its label, such as `## Answer:`, for the rule mapper."""
    only: dict[str, Codes] = {}
    """It applies only where each of these attributes has one of its values."""
    weight: float | None = pydantic.Field(default=None, allow_inf_nan=False)
    """Set on a rubric's criterion, whose labels are MET and NOT_MET."""
    critical: bool = False

    @model_validator(mode="after")
    def _check_spellings(self) -> Self:
        refuse_repeats("label", self.codes)
        _ = self._spellings
        if (self.weight is not None or self.critical) and (not self.weight or set(self.codes) != {MET, NOT_MET}):
            raise ValueError(f"a criterion has a weight other than 0, and the labels {MET!r} and {NOT_MET!r}")
        return self

    @cached_property
    def _spellings(self) -> dict[str, str]:
        spellings = {fold_label(NO_ANSWER): NO_ANSWER}
        for label in self.labels:
            for spelling in filter(None, (label.code, label.name, *label.aliases)):
                if fold_label(spelling) == fold_label(NO_ANSWER):
                    raise ValueError(f"{spelling!r} is reserved: every field already offers {NO_ANSWER}")
                if (other := spellings.setdefault(fold_label(spelling), label.code)) != label.code:
                    raise ValueError(f"{spelling!r} could mean the label {other!r} or {label.code!r}")
        return spellings

    @cached_property
    def codes(self) -> tuple[str, ...]:
        return tuple(label.code for label in self.labels)

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """What a rater may answer. Label arrays hold positions in this."""
        return (*self.codes, NO_ANSWER)

    @property
    def title(self) -> str:
        return self.name or self.key.replace("_", " ").capitalize()

    @property
    def ordinal(self) -> bool:
        return self.scale == "ordinal"

    def applies_to(self, read_attribute: Callable[[str], str]) -> bool:
        return all(read_attribute(name) in values for name, values in self.only.items())

    def title_of(self, code: str) -> str:
        titles = {NO_ANSWER: "No answer"} | {label.code: label.title for label in self.labels}
        return titles.get(code, code)

    def match(self, text: str) -> str | None:
        """The code that a code, name or alias stands for, however it is spelled."""
        return self._spellings.get(fold_label(text))

    def require(self, text: str) -> str:
        if code := self.match(text):
            return code
        known = [*self.codes, *(label.name for label in self.labels if label.name)]
        raise Refusal(f"{text[:80]!r} is not a label of {self.key!r}. {suggest(text[:200], known)}")

    def parse_gold(self, text: str) -> list[str]:
        """The accepted codes in codebook order: `C/D` accepts either, unless it is itself a label."""
        if code := self.match(text):
            accepted = {code}
        else:
            accepted = self._split_gold(text.split("/")) or {self.require(part) for part in text.split("/")}
        if NO_ANSWER in accepted:
            raise Refusal(f"{NO_ANSWER} cannot be a gold label. Leave the cell empty where there is no gold.")
        return [code for code in self.codes if code in accepted]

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
