"""The lines and columns of a confusion matrix."""

from dataclasses import dataclass

import numpy as np

from annotation.codebook import NO_ANSWER, Field, NumberField, as_choice
from annotation.codebook.number import spell_number
from annotation.labels import Labels
from scoring.stats.arrays import Ints

MOST_POINTS = 11


@dataclass(frozen=True)
class Grid:
    """A field's outcomes; or for a number, a few `points` of its scale, which each value is rounded to."""

    field: Field
    codes: tuple[str, ...]
    """No answer is the last."""
    points: tuple[float, ...] = ()

    @classmethod
    def of(cls, field: Field) -> "Grid":
        if not isinstance(field, NumberField):
            return cls(field, as_choice(field).outcomes)
        points = sorted((field.encode(label.code) or 0) + field.span[0] for label in field.labels)
        if not 0 < len(points) <= MOST_POINTS:
            width = field.bounds[1] - field.bounds[0]
            steps = int(width) if width in range(2, MOST_POINTS) else 5
            points = np.linspace(*field.bounds, steps + 1).tolist()
        return cls(field, (*map(spell_number, points), NO_ANSWER), tuple(points))

    def place(self, values: Labels) -> Ints:
        """Each value's position in `codes`, or a negative one. Halves round up."""
        if not isinstance(self.field, NumberField):
            return values.astype(np.int64)
        edges = np.round(np.add(self.points[:-1], self.points[1:]) / 2, 10)
        nearest = edges.searchsorted(self.field.numbers(values), "right")
        return np.where(values < 0, -1, np.where(values == self.field.no_answer, len(self.points), nearest))
