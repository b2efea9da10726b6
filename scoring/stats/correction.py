"""What any statistic would be had people coded every response: a stratified difference estimator.

docs/correction.md gives the method. Arrays are studies x responses, so that a simulation passes thousands of studies
through the very code that scores one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from annotation.rounds.allocation import MINIMUM
from scoring.stats.arrays import Bools, Floats, Ints, add_up, divide, number_rows, number_values, pick_examples
from scoring.stats.estimation import ONE_CASE, Estimate, pair_cases
from scoring.stats.statistic import Cells, Statistic, Terms

OUTSIDE = -1
"""The kind of a response that keeps its place in the strata and adds nothing, which makes a split a domain."""
CERTAIN = -1
"""The stratum of a response that stands only for itself."""
REFINED, TRIED = 200, 16


class Options:
    """The cell that each kind of response would be in under each label, from two kinds x labels arrays.

    A cell is (context, value). The context, such as gold, is the part whose total people's labels do not change.
    `places[kind, label]` is the cell's number. A table has a weight for each cell, and a spare one for OUTSIDE.
    """

    def __init__(self, contexts: Ints, values: Cells) -> None:
        columns = [array.ravel() for array in np.broadcast_arrays(contexts, values)]
        numbers = number_rows(map(number_values, columns))
        self.cells: Cells = np.column_stack([column[pick_examples(numbers)] for column in columns])
        self.labels = int(np.shape(values)[-1])
        self.places = np.vstack([numbers.reshape(-1, self.labels), np.full(self.labels, len(self.cells))])
        self._contexts = number_values(self.cells[:, 0])[None]
        self._terms: dict[Statistic, Terms] = {}

    @classmethod
    def of_gold(cls, nearest: Ints) -> "Options":
        return cls(nearest, np.arange(nearest.shape[1]))

    @classmethod
    def of_labels(cls, k: int) -> "Options":
        """Without gold there is one kind, 0."""
        return cls.of_gold(np.zeros((1, k + 1), np.int64))

    def tabulate(self, places: Ints, weights: Floats | Bools) -> Floats:
        return add_up(places, weights, len(self.cells) + 1)[:, :-1]

    def add_terms(self, statistic: Statistic, tables: Floats) -> Floats:
        if statistic not in self._terms:
            self._terms[statistic] = statistic.read(self.cells)
        return self._terms[statistic].add_up(tables)

    def find_slopes(self, statistic: Statistic, tables: Floats) -> Floats:
        """The statistic's derivative by each cell's weight, with the spare cell's 0."""
        gradient = statistic.differentiate(self.add_terms(statistic, tables))
        return np.hstack([self._terms[statistic].transposed.add_up(gradient), np.zeros((len(tables), 1))])

    def linearise(self, statistic: Statistic, tables: Floats) -> tuple[Floats, Floats]:
        """The value and its slopes. It is read at the nearest table without negative cells, then extended back."""
        kept = np.maximum(tables, 0)
        scales = divide(np.maximum(add_up(self._contexts, tables), 0), add_up(self._contexts, kept), 0)
        kept *= scales[:, self._contexts[0]]
        slopes = self.find_slopes(statistic, kept)
        value = statistic.value(self.add_terms(statistic, kept)) + (slopes[:, :-1] * (tables - kept)).sum(axis=1)
        return np.clip(value, *statistic.bounds), slopes

    def list_moves(self, slopes: Floats, pairs: Ints) -> Floats:
        """Studies x pairs x labels: the change if a response with this kind x labels + label had each other label."""
        return np.asarray(slopes[:, self.places[pairs // self.labels]] - slopes[:, self.places.ravel()[pairs], None])


class CodedSample:
    """One system's responses, their mapper labels, and the final labels of a stratified sample of them.

    `final` is negative outside the sample. A response that is CERTAIN needs a final label and no mapper label.
    Every stratum must have two final labels, or all of its own.
    """

    def __init__(self, options: Options, kinds: Ints, mapper: Ints, final: Ints, strata: Ints, cases: Ints) -> None:
        kinds, mapper, final, strata = np.broadcast_arrays(*map(np.atleast_2d, (kinds, mapper, final, strata)))
        self.options, self.kinds, self.coded = options, kinds % len(options.places), final >= 0
        guess = np.maximum(np.where(strata == CERTAIN, final, mapper), 0)
        self.filled = np.where(self.coded, final, guess)
        self.guess_cells, self.filled_cells = options.places[self.kinds, guess], options.places[self.kinds, self.filled]
        self.strata = number_values(strata.ravel() + 1).reshape(strata.shape)
        self._sizes = add_up(self.strata, np.ones(strata.shape))
        self._counts = add_up(self.strata, self.coded)
        weights = _pick(divide(self._sizes, self._counts, 1), self.strata)
        self.weights: Floats = np.where(strata == CERTAIN, 1.0, weights)
        self._stratum_weights = divide(add_up(self.strata, self.weights), self._sizes, 1)
        self.inside = (kinds != OUTSIDE).any(axis=0)
        self.cases, self._case_numbers = np.unique(cases[self.inside], return_inverse=True)

    @cached_property
    def table(self) -> Floats:
        """The mapper's table, plus the weighted changes that people made in the sample. Cells may be negative."""
        drawn = self.weights * self.coded
        return self.options.tabulate(self.guess_cells, 1 - drawn) + self.options.tabulate(self.filled_cells, drawn)

    @cached_property
    def people_table(self) -> Floats:
        return self.options.tabulate(self.filled_cells, self.weights * self.coded)

    @cached_property
    def filled_table(self) -> Floats:
        return self.options.tabulate(self.filled_cells, np.ones(self.coded.shape))

    def find_guards(self, slopes: Floats, uncoded: Floats | Bools) -> tuple[Floats, Floats]:
        """The variance that one more error would have added, had the sample met it: downwards, and upwards."""
        pairs, leverage = self.kinds * self.options.labels + self.filled, self.weights * (self.weights - 1)
        sums = [add_up(pairs, uncoded * leverage**power, self.options.places.size) for power in (1, 2)]
        used = np.flatnonzero(sums[0].any(axis=0))
        first, second = (part[:, used, None] for part in sums)
        moves = self.options.list_moves(slopes, used)
        below, above = (
            divide((second * d2**2).sum(axis=(1, 2)), (first * d2).sum(axis=(1, 2)), 0)
            for d2 in (np.minimum(moves, 0) ** 2, np.maximum(moves, 0) ** 2)
        )
        return below, above

    def vary(self, values: Floats) -> Floats:
        """Σ over strata of N(w - 1) x the sample variance."""
        means = divide(add_up(self.strata, values * self.coded), self._counts, 0)
        squares = add_up(self.strata, (values - _pick(means, self.strata)) ** 2 * self.coded)
        variances = divide(squares, self._counts - 1, 0)
        return np.asarray((self._sizes * (self._stratum_weights - 1) * variances).sum(axis=1))

    def add_by_case(self, values: Floats) -> Floats:
        return add_up(self._case_numbers[None], values[:, self.inside], len(self.cases))


def _pick(values: Floats, places: Ints) -> Floats:
    return np.take_along_axis(values, places, axis=1)


def find_thin(strata: Ints, drawn: Bools) -> Bools:
    """The responses of strata that are neither wholly drawn nor have two draws."""
    numbers = number_values(strata + 1)
    thin = np.bincount(numbers, drawn) < np.minimum(np.bincount(numbers), MINIMUM)
    return np.asarray(thin[numbers] & (strata != CERTAIN))


@dataclass(frozen=True, eq=False)
class Correction:
    """A value for each study, with the parts of its uncertainty. NaN is undefined."""

    value: Floats
    bounds: tuple[float, float]
    variance: Floats
    """From coding only a sample."""
    below: Floats
    above: Floats
    """The guards against errors that the sample missed."""
    case_variance: Floats
    """From having only these cases. It includes `floor`."""
    floor: Floats
    cases: Ints
    influence: Floats
    """Studies x cases."""

    @cached_property
    def squares(self) -> Floats:
        return np.asarray((self.influence**2).sum(axis=1))

    @property
    def margin(self) -> Floats:
        """Half the width of the interval for these items."""
        low, high = self.interval()
        return (high - low) / 2

    def interval(self, *, new_cases: bool = False, level: float = 0.95) -> tuple[Floats, Floats]:
        variance = self.variance + self.case_variance if new_cases else self.variance
        low, high = self.value - reach(variance, self.below, level), self.value + reach(variance, self.above, level)
        return np.maximum(low, self.bounds[0]), np.minimum(high, self.bounds[1])


def reach(variance: Floats, guard: Floats, level: float = 0.95) -> Floats:
    """How far an interval extends on one side: as if one more error had been found in that direction."""
    return np.asarray(np.sqrt(guard) + NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance + guard))


def correct(statistic: Statistic, sample: CodedSample, *, people_only: bool = False) -> Correction:
    """With `people_only`, the design-weighted sample alone, whose labels stand in for the uncoded ones in the guard."""
    options, w = sample.options, sample.weights
    value, slopes = options.linearise(statistic, sample.people_table if people_only else sample.table)
    if people_only:
        table, changes = sample.people_table, _pick(slopes, sample.filled_cells) * sample.coded
        influence, uncoded = sample.add_by_case(w * changes), sample.coded * (w - 1)
        # The weighted totals already hold the sampling noise, which the first variance counts.
        between = np.maximum(_vary_cases(influence) - (w * (w - 1) * changes**2).sum(axis=1), 0)
    else:
        table, changes = sample.filled_table, _pick(slopes, sample.filled_cells) - _pick(slopes, sample.guess_cells)
        influence = sample.add_by_case(_pick(options.find_slopes(statistic, table), sample.filled_cells))
        between, uncoded = _vary_cases(influence), (~sample.coded).astype(float)
    # A share that was never seen to happen may still happen on new cases.
    floor = divide(2 * statistic.share, options.add_terms(statistic, table)[:, 0] ** 2, 0)
    variances = sample.vary(changes), *sample.find_guards(slopes, uncoded), between + floor, floor
    return Correction(value, statistic.bounds, *variances, sample.cases, influence)


def estimate_corrected(statistics: Sequence[Statistic], sample: CodedSample) -> list[Estimate]:
    """As `estimate` gives them: for one study, with intervals for new cases."""
    found, n, cases = [], int(sample.inside.sum()), len(sample.cases)
    for each in (correct(statistic, sample) for statistic in statistics):
        low, high = (float(end[0]) if cases > 1 else None for end in each.interval(new_cases=True))
        found.append(Estimate(float(each.value[0]), low, high, n, None if cases > 1 else ONE_CASE, cases=cases))
    return found


def _vary_cases(influence: Floats) -> Floats:
    """K x the sample variance of K cases' influence. NaN with fewer than two."""
    count = influence.shape[1]
    return np.asarray(count * influence.var(axis=1, ddof=1)) if count > 1 else np.full(len(influence), np.nan)


def subtract(statistic: Statistic, first: Correction, second: Correction) -> Correction:
    """first - second. Their samples are independent, but they are paired on the cases that they share."""
    (in_a, in_b), a, b = pair_cases(first.cases, second.cases), first.influence, second.influence
    count = a.shape[1] + b.shape[1] - a[:, in_a].shape[1]
    # Influence sums to 0, so its variance needs only sums of squares and products.
    squares = first.squares + second.squares - 2 * np.einsum("sc,sc->s", a[:, in_a], b[:, in_b])
    floor = first.floor + second.floor
    between = np.maximum(squares, 0) * (count / (count - 1) if min(a.shape[1], b.shape[1]) > 1 else np.nan) + floor
    variances = first.variance + second.variance, first.below + second.above, first.above + second.below, between, floor
    return Correction(first.value - second.value, statistic.difference_bounds, *variances, first.cases[:0], a[:, :0])


def average_change(statistic: Statistic, corrections: Sequence[Correction], starts: Sequence[float]) -> Correction:
    """The mean of corrected - start over systems, on these items only."""
    first, unknown = corrections[0], np.full_like(corrections[0].value, np.nan)
    value = np.mean([each.value - start for each, start in zip(corrections, starts, strict=True)], axis=0)
    variance, below, above = np.sum([(c.variance, c.below, c.above) for c in corrections], axis=0) / len(starts) ** 2
    variances = variance, below, above, unknown, unknown
    return Correction(value, statistic.difference_bounds, *variances, first.cases[:0], first.influence[:, :0])


def decide_extreme(statistic: Statistic, sample: CodedSample, table: Floats, rows: Ints, sign: int) -> Ints:
    """Labels for `rows` that make sign x the statistic largest. `table` is the sample's, with their present labels.

    Following the slopes is exact for a ratio. Anything else curves, so its heaviest rows then try other labels.
    """
    options, weights, each = sample.options, sample.weights[:, rows], np.arange(len(rows))
    places, labels = options.places[sample.kinds[0, rows]], sample.filled[0, rows]
    rest = table - options.tabulate(places[each, labels][None], weights)
    for _ in range(4):
        # Rounding keeps labels that tie in their order.
        slopes = (sign * options.linearise(statistic, table)[1][0, places]).round(14)
        labels, likeliest = slopes.argmax(axis=1), np.argsort(-slopes, kind="stable")[:, :TRIED]
        table = rest + options.tabulate(places[each, labels][None], weights)
    for index in () if statistic.is_ratio else np.tile(np.argsort(-weights[0], kind="stable")[:REFINED], 2):
        tried = np.union1d(likeliest[index], labels[index])
        placed = options.tabulate(places[index, tried, None], np.full((len(tried), 1), weights[0, index]))
        tables = table - placed[tried == labels[index]] + placed
        best = np.nan_to_num(sign * options.linearise(statistic, tables)[0], nan=-np.inf).round(14).argmax()
        labels[index], table = tried[best], tables[best, None]
    return np.asarray(labels)
