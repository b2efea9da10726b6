"""A margin as people give and read it: in points, or for a mean or a strength in its scale's own units."""

import math
from dataclasses import dataclass

from annotation.errors import Refusal
from scoring.stats.statistic import Statistic

USUAL = 0.05
"""Of a figure's range."""
STRENGTHS = 4
"""The range taken for log strengths, which have none. Near even odds, 0.2 is then 5 points of win rate."""
TINY = 0.25
"""A margin under this many points was probably meant as a proportion."""


@dataclass(frozen=True)
class Ruler:
    statistic: Statistic

    @property
    def in_points(self) -> bool:
        return self.statistic.unit != "number"

    @property
    def factor(self) -> int:
        """A margin as it is given, over the same in the figure's own units."""
        return 100 if self.in_points else 1

    @property
    def units(self) -> str:
        if math.isinf(self.statistic.bounds[1]):
            return "in log strength"
        return "points" if self.in_points else "on the scale of {:g} to {:g}".format(*self.statistic.bounds)

    @property
    def usual(self) -> str:
        return f"{USUAL * self._length:g}"

    @property
    def _length(self) -> float:
        length = self.statistic.bounds[1] - self.statistic.bounds[0]
        return STRENGTHS if math.isinf(length) else self.factor * length

    def read(self, text: str) -> float:
        try:
            margin = float(text)
        except ValueError:
            margin = 0
        if not 0 < margin <= self._length / 2:
            what = "of points" if self.in_points else f"{self.units},"
            raise Refusal(
                f"A margin is a number {what} above 0 and at most {self._length / 2:g}, such as {self.usual}. "
                f"{text[:40]!r} is not."
            )
        return margin

    def describe(self, given: float) -> str:
        return f"±{given:g} {'point' if self.in_points and given == 1 else self.units}"

    def question(self, given: float) -> list[str]:
        meant, doubtful = f"{100 * given:g}", self.in_points and given < TINY
        return [f"A margin is in points, so this is ±{given:g}%. For ±{meant}%, give {meant}."] * doubtful

    def write(self, margin: float | None) -> str:
        """From the figure's own units, to about a thousandth of its range."""
        decimals = max(0, 3 - round(math.log10(self._length)))
        return "" if margin is None else f"±{self.factor * margin:,.{decimals}f}" if margin else "exact"
