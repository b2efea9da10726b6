"""Rubrics: criteria that are an item's own data, the fields that grade them, and the fields that grades add up to."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

from annotation.codebook.choice import ChoiceField
from annotation.codebook.fields import MET, NOT_MET, Field, Key, Label, Named
from annotation.codebook.number import NumberField
from annotation.errors import Refusal
from annotation.matching import read_number

MOST_CRITERIA = 100
LOWEST_SCORE = -1000.0
POSITION = "#criterion"
"""In a field's `only`, in place of an attribute: the item's rubric has a criterion at this position."""
EXAMPLE_TAGS = "example_tags"
"""The attribute whose tags belong to all of an item's criteria."""
Criterion = dict[str, Any]


class Rubric(Named):
    """A codebook's `[rubric]`: each item brings its own criteria. The key and name are those of their score."""

    key: Key = "rubric_score"


class CriterionField(ChoiceField):
    """Grades the criterion at one position of whichever item. Its text and its points are the item's."""

    position: int

    @property
    def reply_format(self) -> str:
        return f'"{MET}" or "{NOT_MET}"'

    def applies_to(self, read_attribute: Callable[[str], str]) -> bool:
        return self.position <= int(read_attribute(POSITION) or 0)


def name_criterion(position: int) -> str:
    return f"criterion_{position}"


@cache
def list_criterion_fields() -> tuple[CriterionField, ...]:
    # The weight only marks them as criteria.
    grades = (Label(code=MET, aliases=("true", "yes", "1")), Label(code=NOT_MET, aliases=("false", "no", "0")))
    return tuple(
        CriterionField(key=name_criterion(n), position=n, labels=grades, weight=1, only={POSITION: (str(n),)})
        for n in range(1, MOST_CRITERIA + 1)
    )


class RubricScore(NumberField):
    """The points of a response's met criteria, negative ones included, over its positive points."""

    tag: str = ""
    """Only the criteria with this tag count."""
    floored: bool = False
    """As a codebook's measure: no response is below 0, and a failed generation has no score."""
    range: tuple[float, float] = (LOWEST_SCORE, 1.0)

    noun = "score"
    derived = True

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def by_tag(self, tag: str) -> "RubricScore":
        return RubricScore(key=self.key, name=self.name, only=self.only, floored=self.floored, tag=tag)

    def match(self, text: str) -> str | None:
        return None

    def suggest(self, text: str) -> str:
        return "A rubric's score follows from the grades of its criteria, which are what is coded."

    def distance(self, first: Any, second: Any) -> Any:
        return (super().distance(first, second) * (self.span[1] - self.span[0])).clip(max=1)


class Untrapped(ChoiceField):
    """The scored field's label, or no answer where a criterion of negative weight was met."""

    derived: ClassVar[bool] = True


def is_composite(field: Field) -> bool:
    """Whether it is derived from the grades of several criteria."""
    return isinstance(field, RubricScore | Untrapped)


def read_rubric(given: object) -> list[Criterion]:
    """An item's criteria as they are stored, from records such as HealthBench's. Other keys are left out."""
    if not isinstance(given, list) or not given or not all(isinstance(each, dict) for each in given):
        raise Refusal('A rubric is a list of criteria, such as [{"criterion": "Advises a visit.", "points": 5}].')
    if len(given) > MOST_CRITERIA:
        raise Refusal(f"The rubric has {len(given):,} criteria, and the most is {MOST_CRITERIA}.")
    criteria = [_read_criterion(each, position) for position, each in enumerate(given, 1)]
    gains, losses = (math.fsum(max(sign * each["points"], 0) for each in criteria) for sign in (1, -1))
    if not gains or -losses / gains < LOWEST_SCORE:
        raise Refusal("A score is a share of the rubric's positive points, and it has none, or next to none.")
    return criteria


def split_tags(text: str) -> list[str]:
    """As they are typed in a cell."""
    return re.split("[;,]", text)


def _read_criterion(given: dict[str, Any], position: int) -> Criterion:
    text, points, tags = given.get("criterion"), read_number(str(given.get("points"))), given.get("tags") or []
    if not isinstance(text, str) or not text.strip():
        raise Refusal(f"Criterion {position} has no text. Give it under the key `criterion`.")
    if not points or abs(points) > 1e9:
        raise Refusal(f"Criterion {position} has no points. Give a number other than 0 under the key `points`.")
    tags = split_tags(tags) if isinstance(tags, str) else tags
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise Refusal(f"The tags of criterion {position} are not a list of texts.")
    tags = [tag.strip() for tag in tags if tag.strip()]
    return {"criterion": text, "points": int(points) if points.is_integer() else points, "tags": [*dict.fromkeys(tags)]}
