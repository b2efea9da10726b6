"""Corrected scores as rows, and the same rows arranged for tables and plots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from scoring.figures.rows import Group, Results, Row, name_place
from scoring.stats.correction import Correction

Verdict = Literal["confirmed", "reversed", "undecided"]
FEW_LABELS = 30


@dataclass(frozen=True, kw_only=True)
class CorrectedRow(Row):
    """`low` and `high` are for these items. While disputes are open there is no value, and they span every outcome."""

    new_cases_low: float | None = None
    new_cases_high: float | None = None
    versus_system: str | None = None
    versus_condition: str | None = None
    mapper_difference: float | None = None
    verdict: Verdict | None = None

    @property
    def name(self) -> str:
        return name_place((self.system, self.condition, None))


@dataclass(frozen=True)
class Comparison:
    """One system's score on one metric, three ways."""

    mapper: CorrectedRow
    people: CorrectedRow
    corrected: CorrectedRow
    bounds: Sequence[CorrectedRow] = ()
    """The corrected figure's lowest and highest, while disputes are open."""
    people_bounds: Sequence[CorrectedRow] = ()

    @property
    def name(self) -> str:
        return self.corrected.name

    @property
    def rows(self) -> list[CorrectedRow]:
        return [self.mapper, self.people, *self.people_bounds, self.corrected, *self.bounds]


@dataclass
class Corrected(Results):
    """`rows` holds everything. The rest is the same rows by metric key."""

    titles: dict[str, str] = field(default_factory=dict)
    systems: dict[str, list[Comparison]] = field(default_factory=dict)
    pairs: dict[str, list[CorrectedRow]] = field(default_factory=dict)
    averages: dict[str, CorrectedRow] = field(default_factory=dict)
    few_labels: bool = False
    """Some system has so few labels that the averages should lead."""

    def rank(self, key: str) -> list[Comparison]:
        """Highest first: by the corrected figure, or by the mapper's where there is none."""

        def read(each: Comparison) -> float:
            middle = sum(row.value or 0 for row in each.bounds) / 2 if each.bounds else None
            return next((value for value in (each.corrected.value, middle, each.mapper.value) if value is not None), -1)

        return sorted(self.systems[key], key=read, reverse=True)


def make_row(group: Group, statistic: str, title: str, /, **columns: Any) -> CorrectedRow:
    place: dict[str, Any] = {"system": group.system, "condition": group.condition, "group": group.group, "value": None}
    return CorrectedRow(statistic=statistic, title=title, target="these_items", **(place | columns))


def read_span(figures: Sequence[Correction], level: float = 0.95) -> dict[str, float | None]:
    """A row's value and intervals, from one figure or from the lowest and the highest that it could be."""
    first, last = figures[0], figures[-1]
    ends = {
        "value": first.value[0] if len(figures) == 1 else math.nan,
        "low": first.interval(level=level)[0][0],
        "high": last.interval(level=level)[1][0],
        "new_cases_low": first.interval(new_cases=True, level=level)[0][0],
        "new_cases_high": last.interval(new_cases=True, level=level)[1][0],
    }
    return {name: None if math.isnan(end) else float(end) for name, end in ends.items()}
