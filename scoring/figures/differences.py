"""Rows of paired differences: between systems under one condition, and between one system's conditions."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from math import comb

import numpy as np

from annotation.text import count_of
from scoring.figures.rows import Group, Key, Place, Results, Row, make_estimate
from scoring.figures.weighting import Labelling
from scoring.stats.arrays import Bools, Ints
from scoring.stats.estimation import Estimate, Observations, adjust_level, compare
from scoring.stats.scores import ScoringKey
from scoring.stats.statistic import Statistic

MOST_FOR_ALL_PAIRS = 30
ABRIDGED = (
    f"With over {MOST_FOR_ALL_PAIRS} systems, each is compared only with the leader and its neighbours in the ranking. "
    "The intervals still allow for every pair."
)
NOTHING_SHARED = "No item that can be scored has a labelled answer on both sides."
PARTIAL = "Some differences rest only on the items labelled on both sides, and may not hold for the rest."


def choose_pairs(ranked: Sequence[int], every: bool) -> list[tuple[int, int]]:
    """Of many, only neighbours and the leader, unless `every` pair is wanted. The higher ranked comes first."""
    if every or len(ranked) <= MOST_FOR_ALL_PAIRS:
        return list(combinations(ranked, 2))
    return [(ranked[0], other) for other in ranked[1:]] + list(pairwise(ranked[1:]))


class Side:
    """A group's scored responses. `stands` says that the `usable` ones, weighted, speak for them all."""

    def __init__(self, group: Group, gold: ScoringKey, labelling: Labelling, items: Ints) -> None:
        self.place, self.items, self._own = group.place, items[group.rows], labelling.take(group.rows)
        self._gold, self._weighting = gold.take(group.rows), self._own.weigh()
        self.usable = self._own.drop_lone_failures((self._own.labels >= 0) & self._weighting.chosen)
        self.sampled = self._weighting.basis == "sample"
        self.stands = self.sampled or bool(self.usable.all())
        self._observed: dict[tuple[bytes, bool], Observations] = {}

    def observe(self, kept: Bools, weighted: bool) -> Observations:
        """Most pairs share the same items, so a side's last observations are kept for the next."""
        if (key := (kept.tobytes(), weighted and self.sampled)) not in self._observed:
            design = (self._weighting.design if key[1] else self._own.design).take(kept)
            self._observed = {key: self._gold.take(np.flatnonzero(kept)).observe(self._own.labels[kept], design)}
        return self._observed[key]

    def rank(self, statistic: Statistic) -> float:
        return -self.observe(self.usable, True).find_influence(statistic).value if self.usable.any() else np.inf


def measure_differences(
    statistics: Sequence[Statistic],
    gold: ScoringKey,
    labelling: Labelling,
    items: Ints,
    groups: Sequence[Group],
    *,
    kinds: Sequence[str] = ("system", "condition"),
    system: str | None = None,
    every_pair: bool = True,
) -> Results:
    """`difference:STATISTIC:KIND:OTHER`, each this place minus the other. The first statistic ranks the places.

    `system` keeps only its own pairs, and puts it first. The adjustment always counts every pair.
    """
    given, results = gold.given, Results()
    sides = [Side(group.keep(given), gold, labelling, items) for group in groups]
    for kind in kinds:
        families: dict[Place, list[int]] = {}
        for index in sorted(range(len(sides)), key=lambda index: 0 if every_pair else sides[index].rank(statistics[0])):
            families.setdefault(sides[index].place._replace(**{kind: None}), []).append(index)
        count = sum(comb(len(family), 2) for family in families.values())
        pairs = sorted(sorted(pair) for family in families.values() for pair in choose_pairs(family, every_pair))
        results.abridged |= len(pairs) < count
        for pair in pairs:
            a, b = sorted((sides[index] for index in pair), key=lambda side: side.place.system != system)
            if system in (None, a.place.system):
                results.add(_compare_sides(statistics, a, b, kind, count))
        if count:
            results.warnings.append(
                f"Differences between {kind}s are paired, on shared items. Their intervals are adjusted for "
                f"{count_of(count, 'pair')} (Bonferroni), so that for one metric all hold together at 95%."
            )
    if not results.rows:
        results.warnings.append("There is no pair to compare: that takes two systems, or two conditions of one.")
    return results


def observe_shared(a: Side, b: Side) -> tuple[Observations, Observations, bool]:
    """Each side on the items that both have, and whether they are design-weighted."""
    # Two samples seldom draw the same items, so each estimates its own score on the items that both answered.
    weighted = a.stands and b.stands and (a.sampled or b.sampled)
    first, second = (
        own.observe(own.usable & np.isin(own.items, other.items if weighted else other.items[other.usable]), weighted)
        for own, other in ((a, b), (b, a))
    )
    return first, second, weighted


def _compare_sides(statistics: Sequence[Statistic], a: Side, b: Side, kind: str, pairs: int) -> Results:
    (first, second, weighted), rows = observe_shared(a, b), []
    for statistic in statistics:
        gap = (
            compare(statistic, first, second, pairs) if first.n and second.n else Estimate(None, reason=NOTHING_SHARED)
        )
        rows.append(make_difference(statistic, a.place, b.place, kind, gap, pairs, "sample" if weighted else None))
    return Results(rows, [PARTIAL] if first.n and second.n and not (a.stands and b.stands) else [])


def make_difference(
    statistic: Statistic, own: Place, other: Place, kind: str, gap: Estimate, pairs: int, basis: str | None = None
) -> Row:
    key = Key(statistic.key, (kind, getattr(other, kind) or ""), under=("difference",))
    title, unit = f"{statistic.title}, minus {other.name}", statistic.difference_unit
    return make_estimate(own, key, title, gap, unit=unit, versus=other.name, level=adjust_level(pairs), basis=basis)
