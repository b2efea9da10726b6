"""What every kind of field shares, and what each must define. `choice.py` is the model to follow."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

from annotation.errors import Refusal
from annotation.matching import LabelIndex, fold_value, fold_words

if TYPE_CHECKING:  # every command reads a codebook, and NumPy is slow to load
    from numpy.typing import NDArray

    from annotation.codebook.votes import Votes

NO_ANSWER = "NO_ANSWER"
MET, NOT_MET = "met", "not met"


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$")]
Code = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), BeforeValidator(_number_as_text)
]
Codes = Annotated[
    tuple[Code, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
    pydantic.Field(min_length=1),
]


def refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise ValueError(f"the {what} {name!r} appears twice")


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Named(Part):
    key: Key
    name: str = ""
    definition: str = ""

    @property
    def title(self) -> str:
        return self.name or self.key.replace("_", " ").capitalize()


class Label(Part):
    code: Code
    name: str = ""
    definition: str = ""
    aliases: tuple[Code, ...] = ()
    off_scale: bool = False
    """A real label with no place on an ordinal scale, such as "Deferred"."""

    @model_validator(mode="before")
    @classmethod
    def _accept_plain_code(cls, value: Any) -> Any:
        return {"code": value} if isinstance(value, str | int | float) else value

    @property
    def title(self) -> str:
        return self.name or self.code


@dataclass(frozen=True)
class Button:
    """One answer that the desk, the room or a sheet's drop-down offers."""

    code: str
    title: str
    definition: str
    keys: str
    toggle: bool = False
    """It may be chosen together with other toggles."""


def make_buttons(labels: Sequence[Label], numbers: Sequence[int]) -> list[Button]:
    """Keys are equally long, so that none is the start of another. No answer has 0, or X if that is not free."""
    width = len(str(max(numbers, default=0)))
    own = [Button(x.code, x.title, x.definition, f"{n:0{width}}") for n, x in zip(numbers, labels, strict=True)]
    keys = "0" * width if min(numbers, default=0) else "X"
    return [*own, Button(NO_ANSWER, "No answer", "Nothing here can be given any of the labels.", keys)]


class Field(Named):
    """One question of a codebook. Each kind of field is a subclass, listed in `annotation.codebook.schema.KINDS`.

    An answer has three forms. Its *code* is the one spelling that is stored and exported, and its *title* is what
    people read. Its *value* is how arrays hold it: never negative, because negative numbers mark a missing answer.
    Every kind takes NO_ANSWER, whose value is its greatest.
    """

    scale: str = "nominal"
    labels: tuple[Label, ...] = ()
    stated: str = ""
    """What a system writes before its label, such as `## Answer:`, for the rule mapper."""
    only: dict[str, Codes] = {}
    """It applies only where each of these attributes has one of its values."""
    weight: float | None = pydantic.Field(default=None, allow_inf_nan=False)
    """Set on a rubric's criterion, whose labels are MET and NOT_MET."""
    critical: bool = False

    dtype: ClassVar[str] = "int16"
    """NumPy's name for the type of its values."""
    noun: ClassVar[str] = "label"
    """What one of its answers is called, as in "final label"."""
    averages: ClassVar[bool] = False
    """Its final value is a mean, which none of the coders may have given."""
    derived: ClassVar[bool] = False
    """No one codes it: the ledger makes its values from other fields'."""

    @classmethod
    @abstractmethod
    def claims(cls, table: dict[str, Any]) -> bool:
        """Whether this table of a codebook file is a field of this kind."""

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        codes = [label.code for label in self.labels]
        refuse_repeats("label", codes)
        _ = self._spellings
        placed = [label for label in self.labels if not label.off_scale]
        if len(placed) < len(codes) and (self.scale != "ordinal" or len(placed) < 2):
            raise ValueError("`off_scale` is for a label of an ordinal field, beside two or more that are on the scale")
        if (self.weight is not None or self.critical) and (not self.weight or set(codes) != {MET, NOT_MET}):
            raise ValueError(f"a criterion has a weight other than 0, and the labels {MET!r} and {NOT_MET!r}")
        return self

    @cached_property
    def domain(self) -> tuple[str, ...]:
        """What it can be answered with. Answers pool across versions of a codebook only while this is the same."""
        return tuple(label.code for label in self.labels)

    def applies_to(self, read_attribute: Callable[[str], str]) -> bool:
        return all(fold_value(read_attribute(name)) in map(fold_value, values) for name, values in self.only.items())

    # Reading and spelling.

    @cached_property
    def _spellings(self) -> dict[str, str]:
        spellings = {fold_words(NO_ANSWER): NO_ANSWER}
        for label in self.labels:
            for spelling in filter(None, (label.code, label.name, *label.aliases)):
                if fold_words(spelling) == fold_words(NO_ANSWER):
                    raise ValueError(f"{spelling!r} is reserved: every field already offers {NO_ANSWER}")
                if (other := spellings.setdefault(fold_words(spelling), label.code)) != label.code:
                    raise ValueError(f"{spelling!r} could mean the label {other!r} or {label.code!r}")
        return spellings

    @cached_property
    def _index(self) -> LabelIndex:
        return LabelIndex(self._spellings)

    @cached_property
    def _titles(self) -> dict[str, str]:
        return {NO_ANSWER: "No answer"} | {label.code: label.title for label in self.labels}

    def match(self, text: str) -> str | None:
        """The code that a cell or a form means: here a label's code, name or alias, however it is spelled."""
        return self._index.find(text)

    def match_json(self, given: object) -> str | None:
        """The code that a value in a mapper's reply means."""
        return self.match(str(given)) if type(given) in (str, int) else None

    def spell_json(self, code: str) -> object:
        """A code as a mapper's reply would give it."""
        return code

    @abstractmethod
    def suggest(self, text: str) -> str:
        """What to write in place of a text that does not match."""

    def require(self, text: str) -> str:
        if code := self.match(text):
            return code
        what = "on the scale" if self.averages else "a label"
        raise Refusal(f"{text[:80]!r} is not {what} of {self.key!r}. {self.suggest(text[:200])}")

    @property
    def for_decisions(self) -> "Field":
        """The field as an adjudicator answers it."""
        return self

    def differs(self, code: str, other: str) -> bool:
        return code != other

    def list_nearest(self, code: str) -> list[str]:
        """What a rater can give that comes closest to a final value."""
        return [code]

    def parse_gold(self, text: str) -> list[str]:
        """The codes that a cell of gold accepts."""
        if NO_ANSWER in (accepted := self._match_gold(text)):
            raise Refusal(f"{NO_ANSWER} cannot be a gold label. Leave the cell empty where there is no gold.")
        return accepted

    def _match_gold(self, text: str) -> list[str]:
        raise Refusal(f"Gold is one label out of a list, and the scored field, {self.key!r}, is not one. Leave it out.")

    def title_of(self, code: str) -> str:
        return self._titles.get(code, code)

    def title_rounded(self, code: str) -> str:
        """For reading only: a mean is cut short, so this may not match again."""
        return self.title_of(code)

    # In arrays.

    @abstractmethod
    def encode(self, code: str) -> float | None:
        """The value of a stored code, or None if it is not one of this field's."""

    @abstractmethod
    def decode(self, value: Any) -> str:
        """The code of a value, which may be a NumPy scalar."""

    @property
    @abstractmethod
    def no_answer(self) -> float:
        """The value of NO_ANSWER."""

    @abstractmethod
    def distance(self, first: "NDArray[Any]", second: "NDArray[Any]") -> "NDArray[Any]":
        """Between values, element by element: 0 for the same, and 1 for as far apart as can be."""

    def describe_gap(self, lowest: Any, highest: Any) -> str:
        """How far apart two values are, in words that give neither away. Empty if they only differ."""
        return ""

    def settle(self, votes: "Votes") -> tuple["NDArray[Any]", "NDArray[Any]"]:
        """For each response, the value that its votes come to, and how many of them agree with it."""
        return votes.find_plurality()

    # For raters.

    @property
    def buttons(self) -> list[Button]:
        return make_buttons(self.labels, range(1, len(self.labels) + 1))

    @property
    def typed(self) -> str:
        """What a person may type besides, such as "A number from 0 to 10". Empty if the buttons are all there is."""
        return ""

    @abstractmethod
    def build_json_schema(self) -> dict[str, Any]:
        """Of its answer in a mapper's reply."""

    def list_prompt_lines(self) -> list[str]:
        """The answers that it takes, for a mapper's prompt. The mapper's hash covers these words."""
        named = ((label, f" ({label.name})" if label.name else "") for label in self.labels)
        return [f'- "{label.code}"{name}: {label.definition.strip()}'.removesuffix(": ") for label, name in named]

    @property
    def reply_format(self) -> str:
        """How a mapper must write its answer."""
        return "one of that field's codes, exactly as written above"
