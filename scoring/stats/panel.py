"""A mapper or a coder set against the other coders: the held-out coder and the alternative annotator test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.errors import Refusal
from scoring.stats.agreement import UNPAIRED, Ratings
from scoring.stats.arrays import Bools, Floats, Ints, divide, number_rows, number_values
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import bound_unseen, count_effective, reach_cases, size_event, size_unseen
from scoring.stats.estimation import ONE_CASE, Estimate, Observations, estimate
from scoring.stats.statistic import Statistic, Terms, share

EPSILON = 0.2
MIN_RESPONSES = 30
FALSE_DISCOVERIES = 0.05
PASS_MARK = 0.5
TOO_FEW = f"It needs {MIN_RESPONSES} ratings by one coder, of what the mapper and another coder also labelled."
NO_CONSENSUS = "It needs the mapper and three coders to label the same thing, where two or more others all agree."
NO_PEER = "It needs a response with a number from the mapper and from two coders."


@dataclass(frozen=True)
class Paired:
    """Each one's share right, or mean; first minus second; and the counts of comparisons that tell them apart."""

    first: Estimate
    second: Estimate
    difference: Estimate
    only_first: int = 0
    only_second: int = 0


def compare_paired(first: Bools, second: Bools, design: Design, empty: str) -> Paired:
    """`first` and `second` say who was right in each comparison. Every resample takes the same cases for both.

    A resample cannot show a kind of disagreement that the sample missed, so the difference's interval reaches at
    least as far each way as the exact bound for an event that was never seen.
    """
    observations = Observations(2 * first.astype(np.int64) + second, design=design)
    statistics = [
        share("first", "", lambda right: right // 2, empty=empty),
        share("second", "", lambda right: right % 2, empty=empty),
        Statistic("difference", "", lambda right: (1, right // 2 - right % 2), bounds=(-1, 1), empty=empty),
    ]
    ours, theirs, gap = estimate(statistics, observations)
    if gap.value is not None and design.resamples:
        unseen = float(bound_unseen(observations.count_trials()))
        low, high = (gap.value if end is None else end for end in (gap.low, gap.high))
        low, high = max(min(low, gap.value - unseen), -1.0), min(max(high, gap.value + unseen), 1.0)
        gap = replace(gap, low=low, high=high, reason=None, method="widened_bootstrap")
    apart = (first != second) & (observations.weights > 0)
    return Paired(ours, theirs, gap, int((apart & first).sum()), int((apart & second).sum()))


def estimate_mean(
    values: Floats, design: Design, bounds: tuple[float, float], span: float, empty: str, level: float = 0.95
) -> Estimate:
    """With Student's interval over cases, widened where few values are not 0.

    It reaches at least as far as the cases that could have been missed would move it. `span` is the scale's length.
    """
    if not len(values):
        return Estimate(None, reason=empty)
    design = design.cover(len(values))
    weights, cases = np.ones(len(values)) if design.weights is None else design.weights, np.asarray(design.cases)
    weights, cases = weights / weights.sum(), number_values(cases)
    mean, sizes = float(weights @ values), np.bincount(cases, weights)
    point = Estimate(float(np.clip(mean, *bounds)), n=int((weights > 0).sum()), cases=len(sizes))
    if len(sizes) < 2:
        return replace(point, reason=ONE_CASE)
    influence = np.bincount(cases, weights * (values - mean)).astype(float)
    usual = float(divide(abs(values).sum(), np.count_nonzero(values), 0))
    event = size_event(influence, usual * (weights @ weights))
    reach = float(reach_cases(influence @ influence, len(sizes), event, level))
    missed = bound_unseen(count_effective(1, sizes @ sizes) * design.checked)
    reach = max(reach, size_unseen(values, cases, span) * float(missed))
    low, high = np.clip([mean - reach, mean + reach], *bounds).tolist()
    return replace(point, low=low, high=high, method="mean_error", second_looks=design.signed or None)


def compare_means(
    first: Floats, second: Floats, design: Design, bounds: tuple[float, float], span: float, empty: str
) -> Paired:
    """Two raters' values of the same responses, or their errors. The counts are of where each has the smaller."""
    ours, theirs = (estimate_mean(values, design, bounds, span, empty) for values in (first, second))
    gaps, width = (first - second).round(9), bounds[1] - bounds[0]
    real = gaps if design.weights is None else gaps[design.weights > 0]
    gap = estimate_mean(gaps, design, (-width, width), span, empty)
    return Paired(ours, theirs, gap, int((real < 0).sum()), int((real > 0).sum()))


def _count_others(panel: Ratings, labels: Ints | None = None) -> Ints:
    """For each entry, how many other coders gave its response this label; by default, any label."""
    if labels is None:
        return panel.counts[panel.rows] - 1
    both = number_rows([np.tile(panel.rows, 2), np.concatenate([panel.labels, labels])]).reshape(2, -1)
    return np.asarray(np.bincount(both[0], minlength=both.size)[both[1]] - (labels == panel.labels))


def _keep_shared(panel: Ratings, mapper: NDArray[Any]) -> Ratings:
    """The entries of responses that the mapper and another coder also labelled."""
    return panel.keep((_count_others(panel) > 0) & (mapper[panel.rows] >= 0))


def compare_with_peers(panel: Ratings, design: Design) -> dict[int, Estimate]:
    """For each coder, the mean share of a response's other coders who gave the same label."""
    shares = divide(_count_others(panel, panel.labels), _count_others(panel))
    mean, found = Statistic("agreement", "", lambda part: (1, part), share=True, empty=UNPAIRED), {}
    for coder in np.unique(panel.raters).tolist():
        own = (panel.raters == coder) & ~np.isnan(shares)
        [found[coder]] = estimate([mean], Observations(shares[own], design=design.take(panel.rows[own])))
    return found


def compare_held_out(panel: Ratings, mapper: Ints, design: Design) -> Paired:
    """The mapper (first) and each coder in turn (second), where two or more others labelled and all agree."""
    panel = _keep_shared(panel, mapper)
    own, mapped = _count_others(panel, panel.labels), _count_others(panel, mapper[panel.rows])
    kinds = np.bincount(panel.rows, 1 / (own + 1)).round()[panel.rows] - (own == 0)
    kept = (_count_others(panel) >= 2) & (kinds == 1)
    return compare_paired(mapped[kept] > 0, own[kept] > 0, design.take(panel.rows[kept]), NO_CONSENSUS)


def _measure_misses(panel: Ratings, mapper: Floats) -> tuple[Floats, Floats]:
    """For each entry, how far the mapper and that coder are from the mean of the response's other coders."""
    others = (np.bincount(panel.rows, panel.labels)[panel.rows] - panel.labels) / _count_others(panel)
    return abs(mapper[panel.rows] - others), abs(panel.labels - others)


def compare_held_out_numbers(panel: Ratings, mapper: Floats, design: Design, span: float) -> Paired:
    """The mean absolute error of the mapper (first) and of each coder in turn (second), against the others' mean."""
    panel = _keep_shared(panel, mapper)
    theirs, own = _measure_misses(panel, mapper)
    furthest = float(np.max([theirs, own], initial=span))  # penalties can take a rubric's score below its scale
    return compare_means(theirs, own, design.take(panel.rows), (0, furthest), span, NO_PEER)


def lead_by_matches(panel: Ratings, mapper: NDArray[Any]) -> Ints:
    """+1 where the coder matches more of the other coders than the mapper does, and -1 where fewer."""
    return np.asarray(np.sign(_count_others(panel, panel.labels) - _count_others(panel, mapper[panel.rows])))


def lead_by_squared_error(panel: Ratings, mapper: NDArray[Any]) -> Ints:
    """Whoever is nearer the other coders' mean has the smaller squared error against them."""
    theirs, own = _measure_misses(panel, mapper)
    return np.asarray(np.sign((theirs - own).round(9)), np.int64)


@dataclass(frozen=True)
class Contest:
    """The mapper against one coder. `advantage` is the share of responses where it did at least as well."""

    coder: int
    n: int
    advantage: float
    p: float
    won: bool


@dataclass(frozen=True)
class AltTest:
    winning_rate: Estimate
    advantage: Estimate
    contests: tuple[Contest, ...]
    skipped: tuple[int, ...]

    @property
    def passed(self) -> bool:
        return (self.winning_rate.value or 0) >= PASS_MARK


def run_alt_test(
    panel: Ratings,
    mapper: NDArray[Any],
    design: Design,
    epsilon: float = EPSILON,
    find_leads: Callable[[Ratings, NDArray[Any]], Ints] = lead_by_matches,
) -> AltTest:
    """Calderon, Reichart and Dror (2025).

    For each coder, d is +1 where they are closer to the other coders than the mapper is, and -1 where further.
    The mapper wins where a one-sided t-test rejects mean(d) >= epsilon, after the Benjamini-Yekutieli correction.
    As published, the tests ignore cases and weights. The advantage's interval does resample cases.
    """
    if not 0 <= epsilon <= 1:
        raise Refusal(f"Epsilon cannot be {epsilon}. Give a number from 0 to 1, such as 0.2 for expert coders.")
    panel = _keep_shared(panel, mapper)
    sizes = np.bincount(panel.raters)
    tested, skipped = np.flatnonzero(sizes >= MIN_RESPONSES), np.flatnonzero((sizes > 0) & (sizes < MIN_RESPONSES))
    if not len(tested):
        return AltTest(Estimate(None, reason=TOO_FEW), Estimate(None, reason=TOO_FEW), (), tuple(skipped.tolist()))
    leads = find_leads(panel, mapper)
    own = [leads[panel.raters == coder] for coder in tested]
    p = np.array([find_p_value(lead, epsilon) for lead in own])
    contests = tuple(
        Contest(int(coder), len(lead), float((lead <= 0).mean()), float(value), bool(won))
        for coder, lead, value, won in zip(tested, own, p, reject_hypotheses(p), strict=True)
    )
    kept = np.isin(panel.raters, tested)
    rows, wins = panel.rows[kept], sum(contest.won for contest in contests)
    n, reason = len(np.unique(rows)), "No interval: it counts the results of tests."
    rate = Estimate(wins / len(tested), n=n, reason=reason, numerator=wins, denominator=len(tested))
    unweighted = replace(design, weights=None).take(rows)
    advantage = _measure_advantage(number_values(panel.raters[kept]), leads[kept] <= 0, unweighted)
    return AltTest(rate, replace(advantage, n=n), contests, tuple(skipped.tolist()))


def _measure_advantage(coders: Ints, level: Bools, design: Design) -> Estimate:
    def average(sums: Floats) -> Floats:
        return np.asarray(divide(sums[..., 2::2], sums[..., 1::2] + sums[..., 2::2]).mean(axis=-1))

    width = 2 * int(coders.max()) + 2
    advantage = Statistic("advantage", "", lambda cell: (1, Terms.one_hot(cell, width)), average, share=True)
    return estimate([advantage], Observations(2 * coders + level, design=design))[0]


def find_p_value(leads: Ints, epsilon: float) -> float:
    if not np.ptp(leads):
        return float(leads[0] >= epsilon)
    return student_cdf((leads.mean() - epsilon) / (leads.std(ddof=1) / math.sqrt(len(leads))), len(leads) - 1)


def student_cdf(t: float, freedom: int) -> float:
    """Student's distribution by its finite series (Abramowitz and Stegun 26.7.3-4), which spares loading SciPy."""
    angle, odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    steps = np.arange(1 + odd, freedom - 2, 2)
    series = (freedom > 1) + float(np.cumprod(steps / (steps + 1) * math.cos(angle) ** 2).sum())
    inside = 2 / math.pi * (angle + math.sin(angle) * math.cos(angle) * series) if odd else math.sin(angle) * series
    return min(max((1 + inside) / 2, 0.0), 1.0)


def reject_hypotheses(p: Floats) -> Bools:
    """The step-up rule of Benjamini and Yekutieli (2001), which allows any dependence between the tests."""
    ranks, ordered = np.arange(1, len(p) + 1), np.sort(p)
    passing = ordered[ordered <= ranks * FALSE_DISCOVERIES / (len(p) * (1 / ranks).sum())]
    return np.asarray(p <= passing.max(initial=-1))
