"""Any statistic's estimate, and the difference between two groups, with intervals for new cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoring.stats.arrays import Bools, Floats, Ints, number_rows, number_values, pick_examples
from scoring.stats.bootstrap import Design, Resampled, resample
from scoring.stats.bounds import (
    FEW_CASES,
    ROUNDING,
    TAIL,
    Units,
    bound_share,
    bound_unseen,
    count_effective,
    find_design_size,
    reach_cases,
    reach_linearised,
    size_event,
    widen_percentile,
)
from scoring.stats.statistic import Cells, Statistic, Terms

TELLING = 3  # of a column's labels, this many of the commonest and of the rarest are crossed
UNASKED = "No interval was asked for."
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
    method: str | None = None
    """Of the interval."""
    second_looks: bool | None = None


@dataclass(frozen=True, eq=False)
class Influence:
    """A value, and what each case adds to its error."""

    value: float
    n: int
    trials: float
    """The effective number of those responses."""
    totals: Floats
    counted: Floats
    """How many of each case's responses count towards it."""
    jump: float
    extremes: Floats
    """If it is linearised: the least and the most that other labels would make each case's total."""


class Observations:
    """Some responses' cells, given as one array for each of a cell's columns, and their design.

    With `cross`, the last two columns are labels, and `cells` ends with `crossed` pairs of them that could also occur.
    `golds` are the gold labels that new cases could have, where a cell is (gold, label).
    With a number of `labels`, a cell is (kind, label), and `cells` has them all for each kind that occurs.
    """

    def __init__(
        self,
        *columns: ArrayLike,
        design: Design | None = None,
        cross: bool = False,
        golds: ArrayLike = (),
        labels: int = 0,
    ) -> None:
        arrays = [np.asarray(column) for column in columns]
        self.lacking = np.setdiff1d(golds, arrays[0]) if np.size(golds) else np.zeros(0, np.int64)
        self.n, self.design = len(arrays[0]), (design or Design()).cover(len(arrays[0]))
        self.cells: Cells
        """The distinct ones, in order. `numbers` gives each response's."""
        if len(arrays) == 1 and arrays[0].dtype.kind == "i":  # labels, which number themselves
            self.numbers: Ints = arrays[0].astype(np.int64)
            self.cells = np.arange(self.numbers.max(initial=-1) + 1)[:, None]
        elif labels:
            kinds, places = np.unique(arrays[0], return_inverse=True)
            self.numbers = places * labels + arrays[1]
            self.cells = np.column_stack([kinds.repeat(labels), np.tile(np.arange(labels), len(kinds))])
        else:
            self.numbers = number_rows(map(number_values, arrays))
            self.cells = np.column_stack([array[pick_examples(self.numbers)] for array in arrays])
        self.crossed, self._labels = 0, labels
        if cross and self.n:
            telling = np.unique(np.concatenate([_pick_telling(array) for array in arrays[-2:]]))
            pairs = np.full((len(telling) ** 2, len(arrays)), -1, self.cells.dtype)
            pairs[:, -2], pairs[:, -1] = np.tile(telling, len(telling)), telling.repeat(len(telling))
            self.cells, self.crossed = np.vstack([self.cells, pairs]), len(pairs)
        self.weights = np.asarray(self.design.weights) if self.design.weighted else np.ones(self.n)
        self.cases, self._case_numbers = np.unique(np.asarray(self.design.cases), return_inverse=True)
        self._influences: dict[Statistic, Influence] = {}
        self._last_read: dict[object, tuple[Terms, Floats]] = {}

    @classmethod
    def derive(cls, cells: Sequence[NDArray[Any]], firsts: Sequence[NDArray[Any]], design: Design) -> "Observations":
        """For cells that are made from several final labels. `firsts` are the same cells before any second look."""
        if not design.looks:
            return cls(*cells, design=design)
        looks = replace(design.looks, first=np.minimum(design.looks.first, 0))
        rows, late, design = replace(design, looks=looks).extend(np.not_equal(cells, firsts).any(axis=0).astype(int))
        return cls(*(np.where(late, a[rows], b[rows]) for a, b in zip(cells, firsts, strict=True)), design=design)

    def _add_by_case(self, values: Floats | Bools) -> Floats:
        return np.bincount(self._case_numbers, values).astype(float)

    @cached_property
    def tallies(self) -> Floats:
        """For each cell: its responses, their weight, and their squared weights."""
        sums = (self.weights > 0, self.weights, self.weights**2)
        return np.array([np.bincount(self.numbers, each, len(self.cells)) for each in sums])

    def count_trials(self) -> float:
        sizes = self._add_by_case(self.weights)
        return float(count_effective(sizes.sum(), sizes @ sizes))

    def count_error_trials(self) -> float:
        """The effective sample size of the share whose two labels differ: one trial a case, if errors come by case."""
        errors = (self.cells[:, -2] != self.cells[:, -1])[self.numbers]
        share = float(np.average(errors, weights=self.weights))
        influence = self._add_by_case((errors - share) * self.weights) / self.weights.sum()
        size = find_design_size(share, influence @ influence)
        return float(np.fmax(self.count_trials(), np.fmin(size, count_effective(*self.tallies[1:].sum(axis=1)))))

    def add_terms(self, statistic: Statistic) -> tuple[Terms, Floats]:
        """Its terms and their sums. The last are kept, since statistics that share them come together."""
        if statistic.terms not in self._last_read:
            terms = statistic.read(self.cells)
            self._last_read = {statistic.terms: (terms, terms.add_up(self.tallies[1]))}
        return self._last_read[statistic.terms]

    def find_influence(self, statistic: Statistic, *, keep: bool = True) -> Influence:
        """By the delta method. A value does not change with the sums' scale, so the totals add up to 0."""
        if statistic not in self._influences:
            terms, sums = self.add_terms(statistic)
            slopes = terms.transposed.add_up(statistic.differentiate(sums))
            counted = (terms.column(0)[self.numbers] > 0) & (self.weights > 0)
            totals, counts = map(self._add_by_case, (slopes[self.numbers] * self.weights, counted))
            trials = float(count_effective(*self.tallies[1:] @ (terms.column(0) > 0)))
            value, jump = float(statistic.value(sums)), float(find_jump(statistic, sums, self.lacking))
            extremes = self._find_extremes(slopes) if statistic.linearised else np.zeros(0)
            self._influences[statistic] = Influence(value, int(counted.sum()), trials, totals, counts, jump, extremes)
        return self._influences[statistic] if keep else self._influences.pop(statistic)

    def _find_extremes(self, slopes: Floats) -> Floats:
        by_kind, kinds = slopes.reshape(-1, self._labels), self.numbers // self._labels
        return np.array([self._add_by_case(end[kinds] * self.weights) for end in (by_kind.min(1), by_kind.max(1))])


def find_jump(statistic: Statistic, sums: Floats, golds: Ints) -> Floats:
    """How far the value would rise if these gold labels turned up, however rarely, and were labelled rightly.

    Macro-F1 counts 0 for a label that the sums lack, which neither resampling nor a gradient can change.
    """
    if statistic.is_ratio or not len(golds):
        return np.zeros(sums.shape[:-1])
    traces = statistic.read(np.column_stack([golds, golds])).add_up(np.full(len(golds), ROUNDING))
    return np.fmax(statistic.value(sums + traces) - statistic.value(sums), 0).round(9)


def _pick_telling(labels: Ints) -> Ints:
    """The labels in use whose errors could move a figure most: the commonest, the rarest and the ends of a scale."""
    used, counts = np.unique(labels[labels >= 0], return_counts=True)
    ranked = used[np.argsort(counts, kind="stable")]
    return np.concatenate([ranked[:TELLING], ranked[-TELLING:], used[:1], used[-2:]])


def estimate(statistics: Sequence[Statistic], observations: Observations) -> list[Estimate]:
    """Each with its 95% interval, from one set of resamples. `n` counts the responses in its denominator."""
    if not observations.n or not statistics:
        return [Estimate(None, reason=statistic.empty) for statistic in statistics]
    found = {each: linearise(each, observations) for each in statistics if each.linearised}
    owners: dict[object, list[Statistic]] = {}
    for statistic in (each for each in statistics if each not in found):
        owners.setdefault(statistic.terms, []).append(statistic)
    if not owners:
        return [found[statistic] for statistic in statistics]
    blocks, design = [first.read(observations.cells) for first, *_ in owners.values()], observations.design
    drawing = replace(design, resamples=0) if all(each.share or each.linearised for each in statistics) else design
    sums = resample(observations.numbers, Terms.join(blocks, len(observations.cells)), drawing)

    start = 0
    for block, group in zip(blocks, owners.values(), strict=True):
        own, start = _Sums(observations, block, sums, start), start + block.shape[1]
        found |= {statistic: own.estimate(statistic) for statistic in group}
    return [found[statistic] for statistic in statistics]


def linearise(statistic: Statistic, observations: Observations, pairs: int = 1) -> Estimate:
    """With Student's interval over cases, from the sandwich variance. It holds for that many comparisons at once."""
    own, design = observations.find_influence(statistic, keep=False), observations.design
    point = Estimate(None, n=own.n, cases=int(np.count_nonzero(own.counted)))
    if not own.n or math.isnan(own.value):
        return replace(point, reason=statistic.undefined if own.n else statistic.empty)
    least, most = statistic.bounds
    point = replace(point, value=(value := min(max(own.value, least), most)), second_looks=design.signed or None)
    if point.cases < 2 or not design.resamples:
        return replace(point, reason=ONE_CASE if design.resamples else UNASKED)
    extremes = own.extremes / design.checked  # a second look that was left to chance stands for as many
    down, up = reach_linearised(
        own.totals @ own.totals, point.cases, own.totals, extremes, adjust_level(pairs)
    ).tolist()
    return replace(point, low=max(value - down, least), high=min(value + up, most), method="linearised")


class _Sums:
    """The sums of one block of terms, which begins at column `start` of those that were resampled."""

    def __init__(self, observations: Observations, terms: Terms, resampled: Resampled, start: int) -> None:
        self.observations, self.terms, self.resampled = observations, terms, resampled
        self.span, self.copies = slice(start, start + terms.shape[1]), resampled.copies
        self.total, sizes, counted = resampled.total[self.span], resampled.cases.column(start), terms.column(0) > 0
        responses, weights, squares = observations.tallies @ counted
        self.blank = Estimate(None, n=round(responses), cases=int(self.copies[sizes > 0].sum()))
        cases = count_effective(self.copies @ sizes, self.copies @ sizes**2)
        self.units = Units(self.blank.cases, cases, count_effective(weights, squares))

    def estimate(self, statistic: Statistic) -> Estimate:
        point, design = self.blank, self.observations.design
        if statistic.counts and not design.weighted:
            point = replace(point, numerator=round(self.total[1]), denominator=round(self.total[0]))
        if not point.n or math.isnan(value := float(statistic.value(self.total))):
            return replace(point, reason=statistic.undefined if point.n else statistic.empty)
        point = replace(point, value=value)
        if design.signed:
            point = replace(point, value=float(statistic.confine(value)), second_looks=True)
        if not design.resamples:
            return replace(
                point, value=float(statistic.confine(value)) if statistic.share else point.value, reason=UNASKED
            )
        return self._bound_share(statistic, point) if statistic.share else self._bound_other(statistic, point)

    def _bound_share(self, statistic: Statistic, point: Estimate) -> Estimate:
        value = float(statistic.to_share(point.value or 0.0))
        shown = float(statistic.confine(point.value or 0.0))
        if extreme := min(value, 1 - value) < ROUNDING:
            shown = float(statistic.from_share(value := float(value > 0.5)))
        elif point.cases == 1:
            return replace(point, value=shown, reason=ONE_CASE)
        size = np.nan
        if not extreme and not (statistic.counts and point.cases < FEW_CASES):
            left = statistic.to_share(statistic.value(self._without_each_case))
            left = np.where(np.isnan(left), value, left)
            # The jackknife's variance, scaled so that independent trials give p(1 - p)/n.
            size = float(find_design_size(value, self.copies @ (left - value) ** 2 * (1 - 1 / point.cases) ** 2))
        low, high = bound_share(value, size, self.units, counts=statistic.counts)
        if (design := self.observations.design).signed:  # what the second looks could have missed
            unseen = bound_unseen(point.n * design.checked) * statistic.largest_change / np.ptp(statistic.scale)
            low, high = np.clip([min(low, value - unseen), max(high, value + unseen)], 0, 1)
        low, high = statistic.from_share([low, high])
        return replace(point, value=shown, low=float(low), high=float(high), method="binomial")

    def _bound_other(self, statistic: Statistic, point: Estimate) -> Estimate:
        found, value = add_interval(point, statistic.value(self.resampled.draws[:, self.span])), point.value or 0.0
        if not self.observations.crossed or found.reason not in (None, CONSTANT):
            return found
        moves, reaches = statistic.value(self._with_each_unseen) - value, []
        for sign, end in ((-1, found.low), (1, found.high)):
            unseen, least = np.fmax.reduce(sign * moves, axis=1, initial=0).tolist()
            reach = widen_percentile(0 if end is None else sign * (end - value), point.cases, unseen)
            reaches.append(max(reach, least))
        down, up = reaches[0], reaches[1] + float(find_jump(statistic, self.total, self.observations.lacking))
        if not down + up > 1e-9:
            return found
        low, high = max(value - down, min(statistic.bounds[0], value)), min(value + up, statistic.bounds[1])
        return replace(point, low=float(low), high=float(high), method="widened_bootstrap")

    @cached_property
    def _without_each_case(self) -> Floats:
        return self.total - self.resampled.cases.take_dense(slice(None), self.span)

    @cached_property
    def _with_each_unseen(self) -> Floats:
        """The sums if as large a share of the responses as could have been missed were in each crossed cell.

        One layer is for errors. The other is for whole cases, as a share allows, or else for second looks.
        """
        observations = self.observations
        trials = observations.count_error_trials()
        share = bound_unseen([trials, min(observations.count_trials(), trials * observations.design.checked)])
        share = share[:, None, None]
        terms = self.terms.take_dense(slice(-observations.crossed, None), slice(0, self.terms.shape[1]))
        return np.asarray((1 - share) * self.total + share * observations.weights.sum() * terms)


def add_interval(point: Estimate, draws: Floats) -> Estimate:
    """Adds the 95% percentile interval of the resampled values (Efron and Tibshirani 1993, chapter 13).

    Resamples in which the figure is undefined are left out, unless they are the majority. An interval of zero width
    is never given.
    """
    if not len(draws):
        return replace(point, reason=UNASKED)
    defined = np.sort(draws[~np.isnan(draws)])
    if 2 * len(defined) < len(draws):
        return replace(point, reason="No interval: the figure is undefined in most resamples.")
    low, high = _read_quantile(defined, TAIL), _read_quantile(defined, 1 - TAIL)
    if high - low > ROUNDING and point.cases != 1:
        return replace(point, low=low, high=high, method="bootstrap")
    return replace(point, reason=ONE_CASE if point.cases == 1 else CONSTANT)


def _read_quantile(ordered: Floats, share: float) -> float:
    """What np.quantile gives, without the overhead that would dominate a page of many figures."""
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(below + (above - below) * (place % 1))


def adjust_level(pairs: int) -> float:
    """The level at which all the intervals hold together 95% of the time (Bonferroni)."""
    return 1 - 0.05 / max(pairs, 1)


def pair_cases(first: Ints, second: Ints) -> tuple[Ints | slice, Ints | slice]:
    """Where the cases that two sorted lists share are in each."""
    if np.array_equal(first, second):
        return slice(None), slice(None)
    return np.intersect1d(first, second, assume_unique=True, return_indices=True)[1:]


def subtract_cases(
    first: NDArray[Any], second: NDArray[Any], in_first: Ints | slice, in_second: Ints | slice
) -> NDArray[Any]:
    """Along the last axis, for the cases that either has: the first's, and then those of the second alone."""
    if isinstance(in_first, slice):
        return np.asarray(first - second)
    gaps = first.copy()
    gaps[..., in_first] -= second[..., in_second]
    return np.concatenate([gaps, -np.delete(second, in_second, axis=-1)], axis=-1)


def compare(
    statistic: Statistic, first: Observations, second: Observations, pairs: int = 1, *, clustered: bool = True
) -> Estimate:
    """First minus second, paired by case, with an interval that holds for that many pairs at once. `n` counts both.

    Percentiles of 2,000 resamples cannot reach the far tails that a hundred pairs need, so this takes each case's
    influence on the difference, and Student's t. It is widened where few responses differ, or if `clustered` is set,
    few clusters of them.
    """
    a, b = first.find_influence(statistic), second.find_influence(statistic)
    in_a, in_b = pair_cases(first.cases, second.cases)
    count = int(np.count_nonzero(a.counted) + np.count_nonzero(b.counted))
    count -= int(np.count_nonzero(a.counted[in_a] * b.counted[in_b]))
    ends = (a.value, b.value) if statistic.counts else np.clip([a.value, b.value], *statistic.bounds)
    n, value = a.n + b.n, float(ends[0] - ends[1])
    if not (a.n and b.n) or math.isnan(value):
        cause = statistic.undefined if a.n and b.n else statistic.empty
        return Estimate(None, n=n, reason=f"One side is undefined. {cause}", cases=count)
    gaps = subtract_cases(a.totals, b.totals, in_a, in_b)
    event = statistic.counts / min(a.trials, b.trials)
    margin = float(
        reach_cases(gaps @ gaps, count, size_event(gaps, event) if clustered else event, adjust_level(pairs))
    )
    if statistic.share:  # what either side's second looks could have missed
        checks = [own.n * side.design.checked for own, side in ((a, first), (b, second)) if side.design.signed]
        margin = max(margin, float(statistic.largest_change * bound_unseen(checks).max(initial=0)))
    if count < 2 or margin < ROUNDING:
        reason = ONE_CASE if count < 2 else "No interval: the difference is the same in every case."
        return Estimate(value, n=n, reason=reason, cases=count)
    least, most = statistic.difference_bounds
    value, looks = min(max(value, least), most), first.design.signed or second.design.signed or None
    low, high = max(value - margin - b.jump, least), min(value + margin + a.jump, most)
    return Estimate(value, low, high, n, cases=count, method="paired", second_looks=looks)
