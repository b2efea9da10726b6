"""Forecasts for one sample of pairs, on which every system's figure rests. The widest interval sets its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from annotation.rounds.mapper_strata import PairStrata
from scoring.stats.arrays import Bools, Floats, Ints, divide, number_rows, number_values, pick_examples
from scoring.stats.correction import Correction, Options
from scoring.stats.pairs import Tournament
from scoring.stats.planning import PRIOR_LABELS, Forecast, Labelled, Rate, count_draws, find_stretches, plan_draws
from scoring.stats.score_interval import Strata
from scoring.stats.statistic import Statistic

ASSUMED_PAIR_ERROR = 0.3
"""How often people's verdict differs from a mapper's, or from each other's, until their labels say otherwise."""
TRIED = 3
"""How many of the widest intervals a size is sought for, before the rest are checked at that size."""
OCTAVES, LEVELS = 12, 2
"""Values are pooled with their neighbours, at this many levels an octave, down to so far below the largest."""
MANY_STRATA = 200
AT_ONCE = 10
"""Intervals found together. More take memory, and no less time."""
MOST_STRETCH = 1.5
"""A small sample can put a strength far out, where its interval is many times wider than it will be."""


class SharedPlan(NamedTuple):
    draws: int
    widest: float
    margins: dict[int, float]
    """By system."""
    chances: Floats
    """Of each pair, that these draws take it."""


@dataclass(frozen=True, eq=False)
class _PairForecast(Forecast):
    moves: Floats = field(kw_only=True)
    """By stratum, a pair's largest move on average: a row for downwards, and one for upwards."""

    def _expect(self, counts: Floats, confirmed: Floats, odds: Floats, stretch: float) -> Correction:
        # Of many systems, the widest is partly so by chance. That lasts only for the present sample's part of the next.
        stretch = np.sqrt(1 + (min(stretch, MOST_STRETCH) ** 2 - 1) * self.finished.sum() / counts.sum())
        unchecked = self.matching * divide(confirmed * odds, confirmed + odds, 0)
        found = _pool_strata(super()._expect(counts, confirmed, odds, stretch))
        return replace(found, room=self.moves @ unchecked[:, None])


class _Layout:
    """One way to stratify the `free` pairs, with each system's forecast under it. Those are made when asked for."""

    def __init__(self, outlook: "Outlook", strata: Ints, *, people: bool = False) -> None:
        self._outlook, self._people, self.numbers = outlook, people, number_values(strata)
        everything = np.ones(len(strata), bool)
        self._counts = count_draws(self.numbers, everything, outlook.taken, outlook.finished, outlook.chance)
        self.sizes, self.sampled = self._counts[0], np.bincount(self.numbers, outlook.taken).astype(float)
        cells = number_rows([self.numbers, outlook.types])
        owners, self._types = self.numbers[pick_examples(cells)], outlook.types[pick_examples(cells)]
        self._mix = np.bincount(cells) / self.sizes[owners]
        self._shares = (outlook.chances[self._types] * self._mix[:, None]).ravel()
        self._owners, self._allocations = owners.repeat(3), dict[int, Floats]()
        self.forecast: Callable[[int], Forecast] = cache(self._forecast)

    def _forecast(self, system: int) -> Forecast:
        statistic, value, influence, changes = self._outlook.linearise(system)
        errors = self._describe(changes)
        population = self._describe(influence) if self._people else errors
        parts = population, errors, *self._counts, np.array([np.inf])
        ends = -changes.min(axis=1), changes.max(axis=1)
        moves = np.array([np.bincount(self._owners[::3], self._mix * end[self._types]) for end in ends], float)
        return _PairForecast(value, statistic.bounds, 0, *parts, _allocations=self._allocations, moves=moves)

    def _describe(self, values: Floats) -> Strata:
        owners, values, shares = _pool_values(self._owners, values[self._types].ravel(), self._shares)
        each = np.arange(len(self.sizes))
        ends = values[owners.searchsorted(each)], values[owners.searchsorted(each, "right") - 1]
        return Strata(1, 0 * each, self.sizes, self.sampled, *ends, owners, values, shares)


class Outlook:
    """What people are expected to say of a tournament's pairs. Further draws are among those that are `free`.

    A type of pair is a kind and a mapper's verdict. `systems` are those that have the figure that `define` gives.
    """

    def __init__(
        self,
        games: Tournament,
        define: Callable[[int], Statistic],
        own: Labelled,
        free: Bools,
        taken: Bools,
        finished: Bools,
        chance: Floats,
    ) -> None:
        self._options, self._define, self.free = games.options, define, free
        self.taken, self.finished, self.chance = taken[free], finished[free], chance[free]
        kinds = own.kinds % len(self._options.places)
        mapper, final = (np.where(each == 3, 1, each) for each in (own.mapper, own.final))  # no answer is a tie
        places, self.types = np.unique(kinds[free] * 3 + mapper[free], return_inverse=True)
        self._cells, self._verdicts = self._options.places[places // 3], places % 3
        known = free & (final >= 0) & (own.kinds >= 0)
        labels = np.bincount(self.types[known[free]] * 3 + final[known], minlength=3 * len(places)).reshape(-1, 3)
        sides = np.append(games.systems, [[0, 0]], axis=0)[places // 3]
        self.chances = _expect_verdicts(sides, self._verdicts, labels.astype(np.int64))

        filled, entered = fill_table(self._options, own), np.unique(games.systems[own.kinds[own.kinds >= 0]]).tolist()
        self.systems = [each for each in entered if self._has_figure(define(each), filled)]
        expected = self.chances * np.bincount(self.types)[:, None]
        self._table = fill_table(self._options, own.take(~free))
        self._table += self._options.tabulate(self._cells.reshape(1, -1), expected.reshape(1, -1))
        if not define(0).is_ratio:  # or the mere chance of a win would bring a system into the fit
            self._table *= np.isin(games.systems[self._options.cells[:, 0]], self.systems).all(axis=1)

    def _has_figure(self, statistic: Statistic, table: Floats) -> bool:
        return not np.isnan(statistic.value(self._options.add_terms(statistic, table))[0])

    def linearise(self, system: int) -> tuple[Statistic, float, Floats, Floats]:
        """Its figure; and for each type and final verdict, what that adds to it, and changes from the mapper's."""
        statistic = self._define(system)
        value = statistic.value(self._options.add_terms(statistic, self._table))[0]
        influence = self._options.find_slopes(statistic, self._table)[0, self._cells]
        changes = influence - influence[np.arange(len(influence)), self._verdicts, None]
        return statistic, float(value), influence, changes

    def forecast(
        self, within: Ints, strata: PairStrata, now: dict[int, float]
    ) -> "tuple[SharedForecast, SharedForecast]":
        """With the mapper, and for people alone. Arrays are of the free pairs, and `now` has present margins."""
        coarse, fine = (_Layout(self, number_rows([within, each])) for each in (strata.coarse, strata.fine))
        alone = _Layout(self, 0 * within, people=True)
        return SharedForecast(self, coarse, fine, strata.threshold, now), SharedForecast(self, alone, alone, 0, {})


@dataclass(frozen=True, eq=False)
class SharedForecast:
    """Every system's figure under one design. The last four fields are as a Forecast's."""

    outlook: Outlook
    coarse: _Layout
    fine: _Layout
    threshold: int
    """From this many draws on, the strata are the fine ones."""
    present: dict[int, float]
    matching: float = 1
    miss: float = 0
    confirm: float | None = None
    now: float | None = None

    @property
    def value(self) -> float:
        return 0 if self.outlook.systems else np.nan

    @property
    def most(self) -> int:
        return int((~self.outlook.taken).sum())

    def plan(self, margin: float) -> SharedPlan:
        """The fewest further draws that bring every system to the margin, or else all that are left."""
        if not self.outlook.systems:
            return SharedPlan(0, 0, {}, np.zeros(len(self.outlook.free)))
        layout, forecasts = self.coarse, self._list_forecasts(self.coarse)
        stretches = find_stretches(forecasts) if self.present else np.ones(len(forecasts))
        draws, margins = _plan_widest(forecasts, stretches, margin, 0)
        if self.threshold <= draws and number_rows([self.fine.numbers, layout.numbers]).max() >= len(layout.sizes):
            layout, forecasts = self.fine, self._list_forecasts(self.fine)
            draws, margins = _plan_widest(forecasts, stretches, margin, self.threshold)
        rates = divide(forecasts[0].allocate(draws) - layout.sampled, layout.sizes - layout.sampled, 0)
        chances = np.zeros(len(self.outlook.free))
        chances[self.outlook.free] = rates[layout.numbers] * ~self.outlook.taken
        return SharedPlan(
            draws, float(margins.max()), dict(zip(self.outlook.systems, margins.tolist(), strict=True)), chances
        )

    def _list_forecasts(self, layout: _Layout) -> list[Forecast]:
        terms: dict[str, Any] = {"matching": self.matching, "miss": self.miss, "confirm": self.confirm}
        return [replace(layout.forecast(each), now=self.present.get(each), **terms) for each in self.outlook.systems]


def fill_table(options: Options, own: Labelled) -> Floats:
    """Of people's verdicts, and elsewhere the mapper's."""
    best = np.where(own.final >= 0, own.final, own.mapper)
    return options.tabulate(options.locate(own.kinds, np.maximum(best, 0))[None], best[None] >= 0)


def _plan_widest(forecasts: Sequence[Forecast], stretches: Floats, margin: float, least: int) -> tuple[int, Floats]:
    draws, tried = max(least, forecasts[0].fewest), np.zeros(len(forecasts), bool)
    present = np.array([each.now or 0 for each in forecasts])
    while True:
        expected = [each.expect(draws, by) for each, by in zip(forecasts, stretches, strict=True)]
        batches = (expected[start : start + AT_ONCE] for start in range(0, len(expected), AT_ONCE))
        margins = np.concatenate([Correction.stack(batch).margin for batch in batches])
        # The present margin is known to be too wide, whatever is forecast for it.
        widths = np.where(tried, 0, margins if draws else np.maximum(margins, present))
        widest = [index for index in np.argsort(-widths)[:TRIED].tolist() if widths[index] > margin]
        tried[widest] = True
        plans = plan_draws([forecasts[index] for index in widest], margin, stretches[widest], draws)
        if (needed := max((count for count, _ in plans), default=0)) <= draws:
            return draws, margins
        draws = needed


def _expect_verdicts(sides: Ints, verdicts: Ints, labels: Ints) -> Floats:
    """Types x final verdicts, from the labels of each type. Most have few, so each leans on its two systems' pairs.

    Those lean on all pairs, and those on one error rate. A judge that flatters one system is then expected to.
    """
    same = np.eye(3)
    error = Rate((labels * (1 - same[verdicts])).sum(), int(labels.sum())).expect(ASSUMED_PAIR_ERROR)

    def update(prior: Floats, counts: Floats | Ints) -> Floats:
        return np.asarray((counts + PRIOR_LABELS * prior) / (counts.sum(axis=-1, keepdims=True) + PRIOR_LABELS))

    by_system = np.zeros((sides.max(initial=0) + 1, 3, 3))  # as if it were side A
    np.add.at(by_system, (sides[:, 0], verdicts), labels)
    pooled = update((1 - error) * same + error / 2 * (1 - same), by_system.sum(axis=0))
    np.add.at(by_system, (sides[:, 1], 2 - verdicts), labels[:, ::-1])
    either = (pooled + pooled[::-1, ::-1]) / 2
    leaning = update(either, by_system) / either
    prior = pooled[verdicts] * leaning[sides[:, 0], verdicts] * leaning[sides[:, 1], 2 - verdicts, ::-1]
    return update(prior / prior.sum(axis=1, keepdims=True), labels)


def _rank_sizes(values: Floats, levels: int, octaves: int) -> Ints:
    """Their sizes on a logarithmic scale, from 0 for the negligible to `levels` x `octaves` for the largest."""
    shares = np.maximum(divide(abs(values), abs(values).max(initial=0), 0), 2.0**-octaves)
    return np.asarray((levels * (np.log2(shares) + octaves)).round(), np.int64)


def _pool_values(owners: Ints, values: Floats, shares: Floats) -> tuple[Ints, Floats, Floats]:
    """In order, and with near values made one: a strength has its own for every kind of pair."""
    levels = _rank_sizes(values, LEVELS, OCTAVES) * np.sign(values).astype(np.int64)
    alike = number_rows([owners, levels + LEVELS * OCTAVES])
    totals = np.bincount(alike, shares).astype(float)
    return owners[pick_examples(alike)], divide(np.bincount(alike, shares * values * (levels != 0)), totals, 0), totals


def _pool_strata(forecast: Correction) -> Correction:
    """Thousands of match-ups as a few strata with the same variance, by their weights and their room to move."""
    strata, looks = forecast.strata, forecast.looks
    if len(strata.sizes) <= MANY_STRATA:
        return forecast
    sizes, means = strata.sizes, np.bincount(strata.owners, strata.shares * strata.values)
    weights, room = (
        sizes * (sizes / strata.sampled - 1) / (sizes - 1),
        np.array([strata.lowest, strata.highest]) - means,
    )
    groups = number_rows([_rank_sizes(weights, 1, 4), *_rank_sizes(room, 1, 6)])
    totals = np.bincount(groups, sizes).astype(float)
    effective = totals**2 / np.bincount(groups, sizes * weights)
    lowest, highest = np.zeros((2, len(totals)))
    np.minimum.at(lowest, groups, room[0])
    np.maximum.at(highest, groups, room[1])
    shares = strata.shares * (sizes / totals[groups])[strata.owners]
    values = _pool_values(groups[strata.owners], strata.values - means[strata.owners], shares)
    sampled = effective * totals / (totals - 1 + effective)
    pooled = Strata(1, np.zeros(len(totals), np.int64), totals, sampled, lowest, highest, *values)
    if len(looks.values):
        owners, changes, shares = _pool_values(looks.owners, looks.values, looks.shares)
        looks = replace(looks, owners=owners, values=changes, shares=shares)
    return replace(forecast, strata=pooled, looks=looks)
