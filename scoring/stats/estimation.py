"""Any statistic's estimate, and the difference between two groups, with intervals for new cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from scoring.stats.arrays import Bools, Floats, Ints, number_rows, number_values, pick_examples
from scoring.stats.bootstrap import Design, resample
from scoring.stats.statistic import Cells, Statistic, Terms

FEW_CASES = 30
ROUNDING = 1e-12
TAIL = (1 - 0.95) / 2
Z = NormalDist().inv_cdf(0.975)
CONSTANT = "No interval: resampling the cases does not change the figure."
ONE_CASE = "No interval: there is only one case."


@dataclass(frozen=True)
class Estimate:
    """`n` responses in `cases` cases stand behind the value. `reason` explains a missing value or interval.

    `numerator` and `denominator` are given only where the value is one count over another, so not under weights.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    reason: str | None = None
    numerator: int | None = None
    denominator: int | None = None
    cases: int = 0


@dataclass(frozen=True, eq=False)
class Influence:
    """A value, and what each case adds to its error."""

    value: float
    n: int
    totals: Floats
    counted: Floats
    """How many of each case's responses count towards it."""


class Observations:
    """Some responses' cells, given as one array for each of a cell's columns, and their design."""

    def __init__(self, *columns: ArrayLike, design: Design | None = None) -> None:
        arrays = [np.asarray(column) for column in columns]
        self.n, self.design = len(arrays[0]), (design or Design()).cover(len(arrays[0]))
        self.cells: Cells
        """The distinct ones, in order. `numbers` gives each response's."""
        if len(arrays) == 1 and arrays[0].dtype.kind == "i":  # labels, which number themselves
            self.numbers: Ints = arrays[0].astype(np.int64)
            self.cells = np.arange(self.numbers.max(initial=-1) + 1)[:, None]
        else:
            self.numbers = number_rows(map(number_values, arrays))
            self.cells = np.column_stack([array[pick_examples(self.numbers)] for array in arrays])
        self.weights = np.asarray(self.design.weights) if self.design.weighted else np.ones(self.n)
        self.cases, self._case_numbers = np.unique(np.asarray(self.design.cases), return_inverse=True)
        self._influences: dict[Statistic, Influence] = {}

    def _add_by_case(self, values: Floats | Bools) -> Floats:
        return np.bincount(self._case_numbers, values).astype(float)

    def count_trials(self) -> float:
        return _count_trials(self._add_by_case(self.weights), np.ones(len(self.cases), np.int64))

    def find_influence(self, statistic: Statistic) -> Influence:
        """By the delta method. A value does not change with the sums' scale, so the totals add up to 0."""
        if statistic not in self._influences:
            terms = statistic.read(self.cells)
            sums = terms.add_up(np.bincount(self.numbers, self.weights, len(self.cells)).astype(float))
            slopes, counted = terms.transposed.add_up(statistic.differentiate(sums)), terms.column(0)[self.numbers] > 0
            by_case = map(self._add_by_case, (slopes[self.numbers] * self.weights, counted))
            self._influences[statistic] = Influence(float(statistic.value(sums)), int(counted.sum()), *by_case)
        return self._influences[statistic]


def estimate(statistics: Sequence[Statistic], observations: Observations) -> list[Estimate]:
    """Each with its 95% interval, from one set of resamples. `n` counts the responses in its denominator."""
    if not observations.n or not statistics:
        return [Estimate(None, reason=statistic.empty) for statistic in statistics]
    owners: dict[object, list[Statistic]] = {}
    for statistic in statistics:
        owners.setdefault(statistic.terms, []).append(statistic)
    blocks = [first.read(observations.cells) for first, *_ in owners.values()]
    sums = resample(observations.numbers, Terms.join(blocks, len(observations.cells)), observations.design)
    counts, weighted = np.bincount(observations.numbers), observations.design.weighted

    found, start = {}, 0
    for block, group in zip(blocks, owners.values(), strict=True):
        span, sizes = slice(start, start + block.shape[1]), sums.cases.column(start)
        blank = Estimate(None, n=int(counts[block.column(0) > 0].sum()), cases=int(sums.copies[sizes > 0].sum()))
        trials, start = _count_trials(sizes, sums.copies), span.stop
        for statistic in group:
            found[statistic] = _estimate_one(statistic, blank, sums.total[span], sums.draws[:, span], trials, weighted)
    return [found[statistic] for statistic in statistics]


def _estimate_one(
    statistic: Statistic, blank: Estimate, total: Floats, draws: Floats, trials: float, weighted: bool
) -> Estimate:
    if statistic.counts and not weighted:
        blank = replace(blank, numerator=round(total[1]), denominator=round(total[0]))
    if not blank.n or math.isnan(value := float(statistic.value(total))):
        return replace(blank, reason=statistic.undefined if blank.n else statistic.empty)
    point = replace(blank, value=value)
    found = add_interval(point, statistic.value(draws), trials if statistic.share else None, weighted=weighted)
    return _widen_to_wilson(found, trials) if statistic.wilson else found


def _count_trials(sizes: Floats, copies: Ints) -> float:
    """The effective number of cases, (Σ size)² / Σ size² (Kish 1965): their number, when they are equal."""
    squares = copies @ sizes**2
    return float((copies @ sizes) ** 2 / squares) if squares else 0.0


def add_interval(point: Estimate, draws: Floats, trials: float | None = None, *, weighted: bool = False) -> Estimate:
    """Adds the 95% percentile interval of the resampled values (Efron and Tibshirani 1993, chapter 13).

    Resamples in which the figure is undefined are left out, unless they are the majority. An interval of zero width
    is never given: a share of 0 or 1 in `trials` independent trials gets the exact bound of Clopper and Pearson
    (1934), 0.025 ** (1 / trials) from the far end, and anything else gets no interval.

    A `weighted` share reaches at least that part of the way to each end. Its events may all have fallen on light
    responses, and resampling cannot show one that the heavy responses happened to lack.
    """
    if point.value is None:
        return point
    if not len(draws):
        return replace(point, reason="No interval was asked for.")
    defined = np.sort(draws[~np.isnan(draws)])
    if 2 * len(defined) < len(draws):
        return replace(point, reason="No interval: the figure is undefined in most resamples.")
    low, high = _read_quantile(defined, TAIL), _read_quantile(defined, 1 - TAIL)
    if high - low > ROUNDING and point.cases != 1:
        if weighted and trials:
            kept = TAIL ** (1 / trials)
            low, high = min(low, point.value * kept), max(high, 1 - (1 - point.value) * kept)
        return replace(point, low=low, high=high)
    if trials and point.value < ROUNDING:
        return replace(point, value=0.0, low=0.0, high=1 - TAIL ** (1 / trials))
    if trials and point.value > 1 - ROUNDING:
        return replace(point, value=1.0, low=TAIL ** (1 / trials), high=1.0)
    return replace(point, reason=ONE_CASE if point.cases == 1 else CONSTANT)


def _read_quantile(ordered: Floats, share: float) -> float:
    """What np.quantile gives, without the overhead that would dominate a page of many figures."""
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(below + (above - below) * (place % 1))


def _widen_to_wilson(share: Estimate, trials: float) -> Estimate:
    """Wilson's (1927) interval, where it is wider: resampling is too sure of a label seen once or twice."""
    if share.value is None or share.low is None or share.high is None:
        return share
    shrink = Z**2 / trials
    middle = (share.value + shrink / 2) / (1 + shrink)
    half = math.sqrt(max(shrink * share.value * (1 - share.value), 0) + shrink**2 / 4) / (1 + shrink)
    return replace(share, low=max(min(share.low, middle - half), 0), high=min(max(share.high, middle + half), 1))


def adjust_level(pairs: int) -> float:
    """The level at which all the intervals hold together 95% of the time (Bonferroni)."""
    return 1 - 0.05 / max(pairs, 1)


def pair_cases(first: Ints, second: Ints) -> tuple[Ints | slice, Ints | slice]:
    """Where the cases that two sorted lists share are in each."""
    if np.array_equal(first, second):
        return slice(None), slice(None)
    return np.intersect1d(first, second, assume_unique=True, return_indices=True)[1:]


def compare(statistic: Statistic, first: Observations, second: Observations, pairs: int = 1) -> Estimate:
    """First minus second, paired by case, with an interval that holds for that many pairs at once. `n` counts both.

    Percentiles of 2,000 resamples cannot reach the far tails that a hundred pairs need, so this takes each case's
    influence on the difference, and Student's t.
    """
    from scipy.special import stdtrit

    a, b = first.find_influence(statistic), second.find_influence(statistic)
    in_a, in_b = pair_cases(first.cases, second.cases)
    count = int(np.count_nonzero(a.counted) + np.count_nonzero(b.counted))
    count -= int(np.count_nonzero(a.counted[in_a] * b.counted[in_b]))
    n, value = a.n + b.n, a.value - b.value
    if not (a.n and b.n) or math.isnan(value):
        cause = statistic.undefined if a.n and b.n else statistic.empty
        return Estimate(None, n=n, reason=f"One side is undefined. {cause}", cases=count)
    own, other = a.totals.copy(), b.totals.copy()
    own[in_a] -= other[in_b]
    other[in_b] = 0
    spread = math.sqrt((own @ own + other @ other) * count / max(count - 1, 1))
    if count < 2 or spread < ROUNDING:
        reason = ONE_CASE if count < 2 else "No interval: the difference is the same in every case."
        return Estimate(value, n=n, reason=reason, cases=count)
    margin = float(stdtrit(count - 1, (1 + adjust_level(pairs)) / 2)) * spread
    least, most = statistic.difference_bounds
    return Estimate(value, max(value - margin, least), min(value + margin, most), n, cases=count)
