"""How wide a corrected score's interval would be with more of the responses coded.

A forecast is the interval that `correct` would give for a sample that came out just as expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from annotation.rounds.allocation import MINIMUM, allocate, fill_minimums
from scoring.stats.arrays import Bools, Floats, Ints, divide, number_rows, number_values, pick_examples
from scoring.stats.correction import CERTAIN, Correction, Options
from scoring.stats.score_interval import Strata
from scoring.stats.statistic import Statistic

ASSUMED_ERROR = 0.1
"""The share of responses that a mapper is taken to mislabel until people's labels say otherwise."""
ASSUMED_DISPUTES = 0.1
"""The same for two coders differing. A first coder is taken to repeat that share of the mapper's errors."""
PRIOR_LABELS = 5
SLACK = 1.01
"""A draw breaks ties between strata in its own way, which is no reason to draw again."""


class Rate(NamedTuple):
    events: float
    trials: int

    def expect(self, prior: float) -> float:
        return (self.events + prior * PRIOR_LABELS) / (self.trials + PRIOR_LABELS)


class Labelled(NamedTuple):
    """Responses, as for `CodedSample`."""

    kinds: Ints
    mapper: Ints
    final: Ints

    def take(self, rows: Bools | Ints) -> "Labelled":
        return Labelled(*(each[rows] for each in self))


@dataclass(frozen=True, eq=False)
class Forecast:
    """One system's figure under one design."""

    value: float
    bounds: tuple[float, float]
    event: float
    population: Strata
    """What each stratum is expected to hold. Its `sampled` is what is drawn, coded or not."""
    finished: Floats
    """How much of that the present figure rests on."""
    confirmed: Floats
    """How much of it is in confirm rounds."""
    odds: Floats
    """The odds against a second look, summed over those."""
    miss: float = 0
    """The share of the mapper's errors that a first coder repeats."""
    confirm: float | None = None
    """The random share, if further draws go into a confirm round."""
    now: float | None = None
    """The present figure's margin, if there is one."""
    _allocations: dict[int, list[int]] = field(default_factory=dict)

    @property
    def fewest(self) -> int:
        """The draws that the strata's minimums still ask for."""
        return sum(fill_minimums(_whole(self.population.sizes), _whole(self.population.sampled)))

    @property
    def most(self) -> int:
        return int((self.population.sizes - self.population.sampled).sum())

    def expect(self, more: int) -> Correction:
        """After `more` draws. An allocation only ever adds to a smaller one, so it goes on from the nearest."""
        start = max((each for each in self._allocations if each <= more), default=0)
        counts = self._allocations.get(start, _whole(self.population.sampled))
        counts = np.add(counts, allocate(_whole(self.population.sizes), counts, more - start)).tolist()
        self._allocations[more] = counts
        return self._expect(np.array(counts, float))

    def expect_now(self) -> Correction:
        return self._expect(np.maximum(self.finished, np.minimum(self.population.sizes, MINIMUM)), further=False)

    def _expect(self, counts: Floats, *, further: bool = True) -> Correction:
        whole, confirmed, odds = self.population, self.confirmed, self.odds
        if self.confirm and further:
            confirmed, odds = (
                confirmed + counts - whole.sampled,
                odds + (counts - whole.sampled) * (1 / self.confirm - 1),
            )
        strata, looks, variance = replace(whole, sampled=counts), Strata.none(1), 0.0
        if odds.any():
            squares = np.bincount(whole.owners, whole.shares * whole.values**2)
            variance = float(((whole.sizes / counts) ** 2 * odds * self.miss * squares).sum())
            strata = _keep_errors(strata, 1 - self.miss * np.minimum(confirmed / counts, 1))
            marked = max(confirmed.sum() ** 2 / (confirmed.sum() + odds.sum()), 1)
            looks = _keep_errors(_pool(whole, max(confirmed.sum(), marked + 1), marked), np.array([self.miss]))
        value, variances, event = np.array([[self.value], [variance], [self.event]])
        parts = _drop_complete(strata), looks, variances, event, np.zeros((2, 1))
        return Correction(value, self.bounds, *parts)


def forecast_system(
    options: Options,
    statistic: Statistic,
    own: Labelled,
    strata: Ints,
    taken: Bools,
    *,
    finished: Bools | None = None,
    chance: Floats | None = None,
    others: Labelled | None = None,
) -> tuple[Forecast, Forecast]:
    """With the mapper, and for people alone with a simple random sample. The value is NaN if it is undefined.

    `chance` is that of a second look. `others` are other systems' coded responses, which serve only as a prior.
    """
    width, free = options.labels, strata != CERTAIN
    kinds = own.kinds % len(options.places)
    places, types = np.unique(kinds[free] * width + own.mapper[free], return_inverse=True)
    chances = _expect_labels(options, places, own.take(free), others or own.take(np.zeros(0, np.int64)))

    known = ~free & ((own.final >= 0) | (own.mapper >= 0))
    certain = options.places[kinds[known], np.where(own.final >= 0, own.final, own.mapper)[known]]
    cells, expected = options.places[places // width], chances * np.bincount(types, minlength=len(places))[:, None]
    table = options.tabulate(certain[None], np.ones((1, len(certain))))
    table += options.tabulate(cells.reshape(1, -1), expected.reshape(1, -1))
    value, slopes = options.linearise(statistic, table)
    event = divide(statistic.share * statistic.counts, options.add_terms(statistic, table)[0, 0], 0)
    influence, chance = slopes[0, cells], np.ones(len(free)) if chance is None else chance

    def forecast(numbers: Ints, values: Floats, chance: Floats) -> Forecast:
        drawn, done = taken[free], (taken if finished is None else finished)[free]
        ended, confirmed, odds = (
            np.bincount(numbers, each).astype(float) for each in (done, drawn * (chance < 1), drawn / chance - drawn)
        )
        population = _describe_strata(numbers, types, drawn, chances, values)
        return Forecast(float(value[0]), statistic.bounds, float(event), population, ended, confirmed, odds)

    changes = influence - influence[np.arange(len(places)), places % width, None]
    return forecast(number_values(strata[free]), changes, chance[free]), forecast(
        0 * types, influence, np.ones(len(types))
    )


def plan_draws(forecasts: Sequence[Forecast], margin: float) -> list[tuple[int, float]]:
    """For each: the fewest further draws for the margin, or else all that are left, and the margin to expect of them.

    They share their bounds. It is one bisection over them all, because an interval costs little more for many figures.
    """
    if not forecasts:
        return []

    def expect(draws: Ints) -> Floats:
        return Correction.stack(
            [each.expect(more) for each, more in zip(forecasts, draws.tolist(), strict=True)]
        ).margin

    # An interval that is wider than was forecast for the present sample is likely to stay so.
    expected = Correction.stack([each.expect_now() for each in forecasts]).margin
    stretch = np.maximum(divide([each.now or 0 for each in forecasts], expected, 1), 1)
    low, high = np.array([[each.fewest, each.most] for each in forecasts]).T
    under_way = np.array([(each.population.sampled > each.finished).any() for each in forecasts])
    high = np.where(under_way & (expect(low) * stretch <= margin * SLACK), low, high)
    while (low < high).any():
        middle = np.minimum((low + high) // 2, 2 * low + 128)
        enough = expect(middle) * stretch <= margin
        low, high = np.where(enough, low, np.minimum(middle + 1, high)), np.where(enough, middle, high)
    return list(zip(low.tolist(), (expect(low) * stretch).tolist(), strict=True))


def _whole(counts: Floats) -> list[int]:
    return [int(count) for count in counts.tolist()]


def _expect_labels(options: Options, places: Ints, own: Labelled, others: Labelled) -> Floats:
    """The chance of each final label for each type of response, which is a kind and a mapper label.

    A type's own labels are joined by one more that is spread as the other systems' are, and theirs by one that is
    spread by an error rate, so unseen errors stay possible.
    """
    width, error, tables = options.labels, ASSUMED_ERROR, []
    for labelled in (others, own):
        kinds, mapper, final = labelled.take(labelled.final >= 0)
        error = Rate((final != mapper).sum(), len(final)).expect(error)
        alike = np.isin(types := kinds % len(options.places) * width + mapper, places)
        cells = places.searchsorted(types[alike]) * width + final[alike]
        tables.append(np.bincount(cells, minlength=len(places) * width).reshape(-1, width))
    same = np.arange(width) == (places % width)[:, None]
    wrong = ~same & (np.arange(width) < width - 1)
    chances = (1 - error) * same + error * divide(wrong, wrong.sum(axis=1, keepdims=True), 0)
    for counts in tables:
        chances = (counts + chances) / (counts + chances).sum(axis=1, keepdims=True)
    return np.asarray(chances)


def _describe_strata(numbers: Ints, types: Ints, drawn: Bools, chances: Floats, values: Floats) -> Strata:
    """From each response's stratum and type, and each type's chance and value under each label."""
    sizes, pairs = np.bincount(numbers).astype(float), number_rows([numbers, types])
    strata, kinds = numbers[pick_examples(pairs)], types[pick_examples(pairs)]
    shares = (chances[kinds] * (np.bincount(pairs) / sizes[strata])[:, None]).ravel()
    owners, values = strata.repeat(chances.shape[1]), values[kinds].ravel()
    alike = number_rows([owners, number_values(values)])
    owners, values = owners[pick_examples(alike)], values[pick_examples(alike)]
    each = np.arange(len(sizes))  # within a stratum, the values are in order
    lowest, highest = values[owners.searchsorted(each)], values[owners.searchsorted(each, "right") - 1]
    sampled = np.bincount(numbers, drawn).astype(float)
    return Strata(
        1, 0 * each, sizes, sampled, lowest, highest, owners, values, np.bincount(alike, shares).astype(float)
    )


def _keep_errors(strata: Strata, kept: Floats) -> Strata:
    """With only this share of each stratum's changes. The rest become no change, which each stratum has once."""
    shares = strata.shares * kept[strata.owners]
    return replace(strata, shares=shares + (strata.values == 0) * (1 - kept)[strata.owners])


def _pool(strata: Strata, size: float, sampled: float) -> Strata:
    """One stratum that is like them all together."""
    values, alike = np.unique(strata.values, return_inverse=True)
    shares = np.bincount(alike, strata.shares * strata.sizes[strata.owners]) / strata.sizes.sum()
    sizes, counts = np.array([[size], [sampled]], float)
    owners = np.zeros(len(values), np.int64)
    return Strata(1, owners[:1], sizes, counts, values[:1], values[-1:], owners, values, shares)


def _drop_complete(strata: Strata) -> Strata:
    kept = strata.sampled < strata.sizes
    own = kept[strata.owners] & (strata.shares > 0)
    parts = (each[kept] for each in (strata.sizes, strata.sampled, strata.lowest, strata.highest))
    figures, (sizes, sampled, lowest, highest) = strata.figures[kept], parts
    owners = (kept.cumsum() - 1)[strata.owners[own]]
    return Strata(1, figures, sizes, sampled, lowest, highest, owners, strata.values[own], strata.shares[own])
