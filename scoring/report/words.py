"""What a report calls each kind of field, its answers and its scores."""

from typing import NamedTuple

from django.utils.text import capfirst

from annotation.codebook import NONE, Field, MultipleField, NumberField, RubricScore
from annotation.codebook.number import spell_number
from annotation.codebook.rubric import Untrapped
from scoring.analyses.units import AllCriteria
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic


class Words(NamedTuple):
    one: str
    """A final answer."""
    given: str
    """What a mapper gives."""
    work: str
    """All that people settle about one response."""

    @classmethod
    def of(cls, field: Field) -> "Words":
        if isinstance(field, RubricScore | AllCriteria):
            return cls("grade", "grades", "graded response")
        return cls("value", "ratings", "final value") if field.averages else cls("label", "labels", "label")

    @property
    def final(self) -> str:
        return f"people’s final {self.one}s"

    @property
    def people(self) -> str:
        return f"people’s {self.given}"


def name_field(field: Field) -> str:
    """In a sentence."""
    if isinstance(field, RubricScore):
        title = field.title
        return f"the {_lower(title)}" if title.lower().endswith(" score") else f"the score “{title}”"
    return "the criteria" if isinstance(field, AllCriteria) else field.key


def name_span(field: NumberField) -> str:
    return " to ".join(map(spell_number, field.span))


def name_statistic(field: Field, statistic: Statistic) -> str:
    """In a sentence. A title of the user's is quoted, unless it reads as a rate."""
    title = statistic.title
    if isinstance(field, RubricScore):
        return name_field(field)
    if isinstance(field, NumberField):
        return f"mean {field.key}"
    if isinstance(field, MultipleField):
        return "the share with none of the labels" if title == field.title_of(NONE) else f"the share with “{title}”"
    if (
        statistic.key == "accuracy"
        or (statistic.key == STRENGTH and statistic.linearised)
        or isinstance(field, Untrapped)
    ):
        return _lower(title)
    return f"the {_lower(title)}" if title.lower().endswith(" rate") else f"the rate “{title}”"


def head_statistic(field: Field, statistic: Statistic) -> str:
    """Over a column, or to begin a caption. A mean's and a share's own titles do not say what they are of."""
    plain = field.derived or not isinstance(field, NumberField | MultipleField)
    return statistic.title if plain else capfirst(name_statistic(field, statistic).removeprefix("the "))


def _lower(title: str) -> str:
    """A name such as HealthBench keeps its capital."""
    return title[0].lower() + title[1:] if title.partition(" ")[0][1:].islower() else title
