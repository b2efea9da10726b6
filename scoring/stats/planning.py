"""How wide a corrected score's interval would be with more of the responses coded.

A forecast is the interval that `correct` would give for a sample that came out just as expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from annotation.rounds.allocation import MINIMUM, allocate, fill_minimums
from scoring.stats.arrays import Bools, Floats, Ints, add_up, divide, number_rows, number_values, pick_examples
from scoring.stats.correction import CERTAIN, Correction, Options
from scoring.stats.score_interval import Strata
from scoring.stats.statistic import Statistic

ASSUMED_ERROR = 0.1
"""The share of responses that a mapper is taken to mislabel until people's labels say otherwise."""
ASSUMED_DISPUTES = 0.1
"""The same for two coders differing. A first coder is taken to repeat that share of the mapper's errors."""
ASSUMED_SPREAD = 0.2
"""The standard deviation of people's numbers about a mapper's, as a share of the scale, on the same terms."""
PRIOR_LABELS = 5
STEPS = 100
"""A forecast rounds numbers to this many along their scale."""
RARE = 0.002
"""A sample is not expected to hold a change that has a smaller share of its stratum."""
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
    """One system's figure under one design. Arrays have an entry for each stratum."""

    value: float
    bounds: tuple[float, float]
    event: float
    population: Strata
    """What each stratum is expected to hold. Its `sampled` is what is drawn, coded or not."""
    errors: Strata
    """The changes that people would make to the mapper's labels. For a corrected figure, it is `population` itself."""
    room: Floats
    """The most that can be drawn, with what already is."""
    finished: Floats
    """How much the present figure rests on."""
    confirmed: Floats
    """How much is drawn in confirm rounds."""
    odds: Floats
    """The odds against a second look, summed over those."""
    beyond: Floats
    """As `Strata.limit` takes it."""
    matching: float = 1
    """The share of responses on which a first coder matches the mapper."""
    miss: float = 0
    """The share of the mapper's errors that a first coder repeats."""
    confirm: float | None = None
    """The random share, if further draws go into a confirm round."""
    now: float | None = None
    """The present figure's margin, if there is one."""
    _allocations: dict[int, Floats] = field(default_factory=dict)

    @property
    def fewest(self) -> int:
        """The draws that the strata's minimums still ask for."""
        return sum(fill_minimums(_whole(self.room), _whole(self.population.sampled)))

    @property
    def most(self) -> int:
        return int((self.room - self.population.sampled).sum())

    def allocate(self, more: int) -> Floats:
        """What is drawn after `more` draws. An allocation adds to any smaller one, so it goes on from the nearest."""
        if more not in self._allocations:
            start = max((each for each in self._allocations if each <= more), default=0)
            counts = self._allocations.get(start, self.population.sampled)
            self._allocations[more] = counts + allocate(_whole(self.room), _whole(counts), more - start)
        return self._allocations[more]

    def expect(self, more: int, stretch: float = 1) -> Correction:
        counts = self.allocate(more)
        added = (counts - self.population.sampled) * bool(self.confirm)
        odds = self.odds + added * (1 / (self.confirm or 1) - 1)
        return self._expect(counts, self.confirmed + added, odds, stretch)

    def expect_now(self) -> Correction:
        counts = np.maximum(self.finished, np.minimum(self.population.sizes, MINIMUM))
        # What is still being coded was drawn last, as confirm rounds usually are.
        kept = divide(np.maximum(self.confirmed - (self.population.sampled - self.finished), 0), self.confirmed, 0)
        return self._expect(counts, self.confirmed * kept, self.odds * kept, 1)

    def _expect(self, counts: Floats, confirmed: Floats, odds: Floats, stretch: float) -> Correction:
        strata, errors, looks, variance = replace(self.population, sampled=counts), self.errors, Strata.none(1), 0.0
        if odds.any():
            squares = np.bincount(errors.owners, errors.shares * errors.values**2)
            variance = float(((errors.sizes / counts) ** 2 * odds * self.miss * squares).sum())
            matched = self.matching * confirmed.sum()
            marked = max(matched * confirmed.sum() / (confirmed.sum() + odds.sum()), 1)
            kept = np.minimum(divide([self.miss], self.matching, 1), 1)
            looks = _keep_errors(_pool(errors, max(matched, marked + 1), marked), kept).limit(self.beyond, RARE)
            if errors is self.population:
                strata = _keep_errors(strata, 1 - self.miss * np.minimum(confirmed / counts, 1))
        value, variances, event = np.array([[self.value], [variance], [self.event]])
        parts = _drop_complete(strata).scale(stretch), looks, variances, event, np.zeros((2, 1))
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
    open_to: Bools | None = None,
) -> tuple[Forecast, Forecast]:
    """With the mapper, and for people alone with a simple random sample. The value is NaN if it is undefined.

    `chance` is that of a second look. `others` are other systems' coded responses, which serve only as a prior.
    Further draws are among the strata that they are `open_to`, or all.
    """
    others, is_mean = others or own.take(np.zeros(0, np.int64)), statistic.share and not statistic.counts
    if not len(options.golds):
        options, statistic, (own, others) = _simplify(options, statistic, own, others)
    width, free = options.labels, strata != CERTAIN
    kinds = own.kinds % len(options.places)
    places, types = np.unique(kinds[free] * width + own.mapper[free], return_inverse=True)
    known_labels = [each.take((each.final >= 0) & (each.mapper >= 0)) for each in (others, own.take(free))]
    assumed = _assume_shifts(statistic, known_labels) if is_mean else _assume_errors(width, known_labels)
    chances = _expect_labels(options, places, assumed[places % width], known_labels)

    known = ~free & ((own.final >= 0) | (own.mapper >= 0))
    certain = options.places[kinds[known], np.where(own.final >= 0, own.final, own.mapper)[known]]
    cells, expected = options.places[places // width], chances * np.bincount(types, minlength=len(places))[:, None]
    table = options.tabulate(certain[None], np.ones((1, len(certain))))
    table += options.tabulate(cells.reshape(1, -1), expected.reshape(1, -1))
    value, slopes = options.linearise(statistic, table)
    event = divide(statistic.share * statistic.counts, options.add_terms(statistic, table)[0, 0], 0)
    influence, chance = slopes[0, cells], np.ones(len(free)) if chance is None else chance

    changes = influence - influence[np.arange(len(places)), places % width, None]
    drawn, done, chance = taken[free], (taken if finished is None else finished)[free], chance[free]
    allowed, beyond = (free if open_to is None else open_to)[free], options.find_stray(statistic, table)

    def forecast(numbers: Ints, *, people: bool) -> Forecast:
        errors = _describe_strata(numbers, types, drawn, chances, changes).limit(beyond, RARE)
        population = errors
        if people:
            population = _describe_strata(numbers, types, drawn, chances, influence).limit(beyond, RARE)
        figure = float(value[0]), statistic.bounds, float(event)
        return Forecast(*figure, population, errors, *count_draws(numbers, allowed, drawn, done, chance), beyond)

    return forecast(number_values(strata[free]), people=False), forecast(number_values(1 * allowed), people=True)


def count_draws(
    strata: Ints, allowed: Bools, drawn: Bools, finished: Bools, chance: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """A forecast's `room`, `finished`, `confirmed` and `odds`."""
    parts = allowed | drawn, finished, drawn * (chance < 1), drawn / chance - drawn
    room, ended, confirmed, odds = (np.bincount(strata, each).astype(float) for each in parts)
    return room, ended, confirmed, odds


def find_stretches(forecasts: Sequence[Forecast]) -> Floats:
    """An interval that is wider than was forecast for the present sample is likely to stay so."""
    expected = Correction.stack([each.expect_now() for each in forecasts]).margin
    return np.maximum(divide([each.now or 0 for each in forecasts], expected, 1), 1)


def plan_draws(
    forecasts: Sequence[Forecast], margin: float, stretches: Floats | None = None, least: int = 0
) -> list[tuple[int, float]]:
    """For each: the fewest further draws for the margin, or else all that are left, and the margin to expect of them.

    They share their bounds. It is one bisection over them all, because an interval costs little more for many figures.
    """
    if not forecasts:
        return []
    factors = (find_stretches(forecasts) if stretches is None else stretches).tolist()

    def expect(draws: Ints) -> Floats:
        asked = zip(forecasts, draws.tolist(), factors, strict=True)
        return Correction.stack([each.expect(more, factor) for each, more, factor in asked]).margin

    low, high = np.array([[max(each.fewest, least), each.most] for each in forecasts]).T
    under_way = np.array([(each.population.sampled > each.finished).any() for each in forecasts])
    high = np.where(under_way & (expect(low) <= margin * SLACK), low, high)
    # The present margin is known to be too wide, whatever is forecast for it.
    wide = np.array([(each.now or 0) > margin for each in forecasts])
    low = np.maximum(low, np.minimum(wide & ~under_way, high))
    while (low < high).any():
        middle = np.minimum((low + high) // 2, 2 * low + 128)
        enough = expect(middle) <= margin
        low, high = np.where(enough, low, np.minimum(middle + 1, high)), np.where(enough, middle, high)
    return list(zip(low.tolist(), expect(low).tolist(), strict=True))


def _whole(counts: Floats) -> list[int]:
    return [int(count) for count in counts.tolist()]


def _simplify(options: Options, statistic: Statistic, *parts: Labelled) -> tuple[Options, Statistic, list[Labelled]]:
    """Without gold, all that matters of a label is what it adds: 0 or 1 to a share, and a number to a mean."""
    added = statistic.read(options.cells).column(1)[options.locate(np.array(0), np.arange(options.labels))]
    if statistic.counts:
        simple, labels = Options.of_labels(2), added.astype(np.int64)
    else:
        simple = Options.of_values(np.linspace(*statistic.scale, STEPS + 1), np.arange(STEPS + 1)[None])
        labels = (statistic.to_share(added).clip(0, 1) * STEPS).round().astype(np.int64)

    def convert(given: Ints) -> Ints:
        return np.where(given < 0, given, labels[np.maximum(given, 0)])

    converted = [Labelled(np.minimum(kinds, 0), convert(mapper), convert(final)) for kinds, mapper, final in parts]
    return simple, replace(statistic, terms=lambda _, values: (1, values)), converted


def _assume_errors(width: int, samples: Sequence[Labelled]) -> Floats:
    """Mapper labels x final labels: one error rate, over every other label but NO_ANSWER. Each sample updates it."""
    error, same = ASSUMED_ERROR, np.eye(width, dtype=bool)
    for _, mapper, final in samples:
        error = Rate((final != mapper).sum(), len(final)).expect(error)
    wrong = ~same & (np.arange(width) < width - 1)
    return np.asarray((1 - error) * same + error * divide(wrong, wrong.sum(axis=1, keepdims=True), 0))


def _assume_shifts(statistic: Statistic, samples: Sequence[Labelled]) -> Floats:
    """The same for numbers: one distribution of how far people move them, cut off at the ends of the scale."""
    shifts, starts = np.arange(-STEPS, STEPS + 1), np.arange(STEPS + 1)[:, None]
    spread = ASSUMED_SPREAD * STEPS * np.ptp(statistic.bounds) / np.ptp(statistic.scale)
    bell = np.exp(-((shifts / spread) ** 2) / 2) * (abs(shifts) <= 3 * spread)  # vanishing shares mislead the tilt
    shares = bell / bell.sum()
    for _, mapper, final in samples:
        counts = np.bincount(final - mapper + STEPS, minlength=len(shifts))
        shares = (counts + PRIOR_LABELS * shares) / (len(final) + PRIOR_LABELS)
    return add_up((starts + shifts).clip(0, STEPS), np.tile(shares, (len(starts), 1)))


def _expect_labels(options: Options, places: Ints, chances: Floats, samples: Sequence[Labelled]) -> Floats:
    """The chance of each final label for each type of response, which is a kind and a mapper label.

    A type's own labels are joined by one more that is spread as the other systems' are, and theirs by one that is
    spread by the assumed `chances`, so unseen errors stay possible.
    """
    width = options.labels
    for kinds, mapper, final in samples:
        alike = np.isin(types := kinds % len(options.places) * width + mapper, places)
        cells = places.searchsorted(types[alike]) * width + final[alike]
        chances = chances + np.bincount(cells, minlength=len(places) * width).reshape(-1, width)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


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
