"""One system's mapper-only, people-only and corrected figures."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from annotation.text import count_of
from scoring.figures.corrected_evidence import Commands, Evidence, find_obstacle
from scoring.figures.corrected_rows import CorrectedRow, make_row, read_span
from scoring.figures.rows import Group
from scoring.stats.arrays import Ints
from scoring.stats.correction import OUTSIDE, CodedSample, Correction, Options, correct, decide_extreme
from scoring.stats.scores import Gold
from scoring.stats.statistic import Statistic

NO_GOLD = "None of these responses has a gold label."


@dataclass(eq=False)
class Measured:
    """By metric: one figure, or the lowest and highest while disputes are open, or none."""

    group: Group
    evidence: Evidence
    obstacle: str | None
    cases: Ints
    figures: dict[str, list[Correction]] = field(default_factory=dict)

    @cached_property
    def labels(self) -> int:
        return self.evidence.labels

    @cached_property
    def disputes(self) -> int:
        return int((self.evidence.disputed & self.evidence.sampled & self.evidence.scored).sum())

    def make_rows(self, key: str, title: str, metric: Statistic, suffix: str = "", **shared: Any) -> list[CorrectedRow]:
        """The figure's row, then any bounds."""
        own, figures, name = self.evidence, self.figures.get(key), key + suffix
        shared |= {"n": self.labels, "total": int(own.scored.sum()), "open_disputes": self.disputes}
        shared |= {"cases": len(self.cases), "complete": own.complete and not self.disputes}
        if not figures:
            return [make_row(self.group, name, title, reason=self.obstacle or metric.empty, **shared)]
        span = read_span(figures)
        if len(figures) == 1:
            reason = "No interval for new cases: there is only one case." if span["new_cases_low"] is None else None
            return [make_row(self.group, name, title, reason=reason, **span, **shared)]
        reason = f"{count_of(self.disputes, 'open dispute')}: until adjudicated, there are only bounds."
        # Whether more of a rate is better is not known.
        ends = ("worst", "best") if key in ("accuracy", "macro_f1") else ("lowest", "highest")
        return [make_row(self.group, name, title, reason=reason, **span, **shared)] + [
            make_row(self.group, f"{name}:{end}", f"{title}, {end} case", **read_span([figure]), **shared)
            for end, figure in zip(ends, figures, strict=True)
        ]


def measure_system(
    own: Evidence,
    group: Group,
    metrics: dict[str, Statistic],
    commands: Commands,
    *,
    ordinal: bool,
    people: bool = False,
) -> Measured:
    """`own` holds all of one system's responses under one condition."""
    apart = own.set_apart(own.complete | (own.mapper < 0))
    obstacle = find_obstacle(apart, group, commands) if own.scored.any() else NO_GOLD
    if people and obstacle and own.scored.any() and not find_obstacle(own, group, commands):
        apart, obstacle = own, None  # people's own score does not wait for the mapper
    measured = Measured(group, apart, obstacle, np.unique(own.cases[own.scored]))
    if obstacle:
        return measured
    gold = Gold.of(own.gold, ordinal=ordinal)
    options, kinds = Options.of_gold(gold.nearest), np.where(own.scored, gold.kinds, OUTSIDE)
    # A draw outside the split counts towards its stratum's weight, whatever its label turns out to be.
    final = np.where(apart.sampled, np.maximum(own.final, 0), -1)
    disputes = np.flatnonzero(own.disputed & apart.sampled & own.scored)
    coding = CodedSample(options, kinds, own.mapper, final, apart.strata, own.cases)
    for key, metric in metrics.items():
        codings = [] if len(disputes) else [coding]
        for sign in (-1, 1) if len(disputes) else ():
            table = coding.people_table if people else coding.table
            decided = final.copy()
            decided[disputes] = decide_extreme(metric, coding, table, disputes, sign)
            codings.append(CodedSample(options, kinds, own.mapper, decided, apart.strata, own.cases))
        figures = [correct(metric, each, people_only=people) for each in codings]
        if not any(np.isnan(figure.value[0]) for figure in figures):
            measured.figures[key] = figures
    return measured
