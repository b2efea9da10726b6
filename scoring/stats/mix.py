"""Label shares, their overlap with a reference mix, and quantiles across groups. docs/benchmarks.md defines them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import Z
from scoring.stats.estimation import Estimate, add_interval
from scoring.stats.statistic import Statistic, share

FEWEST_GROUPS = 5
_NORMAL = NormalDist()

Estimator = Callable[[Sequence[Statistic]], list[Estimate]]
"""One group's estimates, plain or corrected."""


def label_share(labels: Sequence[int] | Ints) -> Statistic:
    """The share of responses that have one of the labels, which is the last column of a cell."""
    return share("share", "Share", lambda *cell: np.isin(cell[-1], labels))


def measure_overlap(shares: Sequence[Estimate], estimator: Estimator, reference: Floats) -> Estimate:
    """Σ min(share, reference share), where the reference is taken as exact.

    It moves with the joint share of the labels that fall short of the reference, so it takes that share's interval.
    Noise in a share near its reference can only lower the sum, so the upper end is raised by the expected loss.
    The lower end also allows for labels that may fall short though they were not seen to.
    """

    def joint(chosen: Bools) -> Estimate:
        return estimator([label_share(np.flatnonzero(chosen))])[0]

    values = np.array([each.value for each in shares], float)
    value, short = min(float(np.minimum(values, reference).sum()), 1.0), joint(values < reference)
    overlap = Estimate(value, n=short.n, cases=short.cases, reason=short.reason)
    if short.value is None or short.low is None or short.high is None:
        return overlap
    loss = sum(_expect_loss(each, float(target)) for each, target in zip(shares, reference, strict=True))
    low, high = value + short.low - short.value, value + short.high - short.value + loss
    doubtful = np.array([each.low for each in shares], float) < reference
    if (doubtful != (values < reference)).any() and (least := joint(doubtful).low) is not None:
        low = min(low, least + float(reference[~doubtful].sum()))
    return replace(overlap, low=max(low, 0.0), high=min(high, 1.0))


def _expect_loss(share: Estimate, reference: float) -> float:
    """min(s, r) - E min(S, r), for S normal about s, at the s in the share's interval that is nearest r."""
    if not share.value or not reference or share.low is None or share.high is None:
        return 0.0
    spread = (share.high - share.low) / (2 * Z)
    gap = max(share.low - reference, reference - share.high, 0) / spread
    return spread * (_NORMAL.pdf(gap) - gap * _NORMAL.cdf(-gap))


def measure_quartiles(values: Floats, design: Design) -> list[Estimate]:
    """The first quartile, median and third quartile of one value a group, by linear interpolation."""
    points, values = (0.25, 0.5, 0.75), np.sort(values)
    draws = np.quantile(values[_draw_groups(len(values), design)], points, axis=1)
    return [
        _add_group_interval(float(value), own, len(values), len(values))
        for value, own in zip(np.quantile(values, points), draws, strict=True)
    ]


def compare_medians(values: Floats, first: Bools, second: Bools, design: Design) -> Estimate:
    """The first set's median minus the second's. A group that is in both is drawn for both or for neither."""
    used = np.flatnonzero(first | second)
    used = used[np.lexsort((first[used], second[used], values[used]))]
    drawn = used[_draw_groups(len(used), design)]
    drawn = drawn[first[drawn].any(axis=1) & second[drawn].any(axis=1)]
    a, b = (np.nanmedian(np.where(own[drawn], values[drawn], np.nan), axis=1) for own in (first, second))
    value = float(np.median(values[first]) - np.median(values[second]))
    return _add_group_interval(value, a - b, len(used), int(min(first.sum(), second.sum())))


def _draw_groups(count: int, design: Design) -> Ints:
    return np.random.default_rng(design.seed).integers(count, size=(design.resamples, count))


def _add_group_interval(value: float, draws: Floats, count: int, smallest: int) -> Estimate:
    if smallest < FEWEST_GROUPS:
        return Estimate(value, n=count, reason=f"No interval: it takes at least {FEWEST_GROUPS} groups.")
    return add_interval(Estimate(value, n=count), draws)
