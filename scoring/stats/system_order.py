"""Whether two raters put the systems in the same order, by each system's mean."""

from dataclasses import dataclass

import numpy as np

from scoring.stats.arrays import Bools, Floats, Ints, divide, number_values
from scoring.stats.bootstrap import Design, resample
from scoring.stats.bounds import reach_cases
from scoring.stats.estimation import Estimate, add_interval, adjust_level
from scoring.stats.statistic import Terms

TIE = 1e-9  # equal means differ by this little once they have been summed in another order
ALL_TIED = "One side gives every system the same score, so it has no order."


@dataclass(frozen=True)
class Order:
    """`reversed` are the pairs that the first rater surely puts one way (higher, lower) and the second the other."""

    tau: Estimate
    reversed: list[tuple[int, int]]


def find_tau(first: Floats, second: Floats) -> Floats:
    """Kendall's (1945) tau-b along the last axis. A pair with a NaN is left out."""
    sums = np.zeros((3, *first.shape[:-1]))
    for start in range(first.shape[-1] - 1):
        gaps = (side[..., start + 1 :] - side[..., start, None] for side in (first, second))
        a, b = ((gap > TIE).astype(np.int8) - (gap < -TIE) for gap in gaps)
        sums += [(a * b).sum(axis=-1), abs(a).sum(axis=-1), abs(b).sum(axis=-1)]
    return divide(sums[0], np.sqrt(sums[1] * sums[2]))


def compare_orders(first: Floats, second: Floats, systems: Ints, design: Design) -> Order:
    """From both raters' values of the same responses. Systems are numbered from 0, and there are at least two.

    Noise shuffles systems that are close, which lowers tau in a sample and again in its resamples. So the upper end
    counts as discordant only the pairs that are shown to be.
    """
    design, count, n = design.cover(len(first)), int(systems.max()) + 1, len(first)
    terms = Terms.join([Terms.one_hot(systems, count, values) for values in (1, first, second)], n)
    sums, cases = resample(np.arange(n), terms, design), int(number_values(np.asarray(design.cases)).max()) + 1

    def average(totals: Floats) -> tuple[Floats, Floats]:
        sizes, ours, theirs = np.split(totals, 3, axis=-1)
        return divide(ours, sizes), divide(theirs, sizes)

    means, draws = average(sums.total), average(sums.draws)
    n = n if design.weights is None else int((design.weights > 0).sum())
    if np.isnan(tau := float(find_tau(*means))):
        return Order(Estimate(None, n=n, reason=ALL_TIED, cases=cases), [])
    point = Estimate(tau, n=n, cases=cases, second_looks=design.signed or None)
    if not design.resamples or cases < 2:
        return Order(add_interval(point, find_tau(*draws)), [])

    def separate(level: float) -> tuple[Bools, Bools]:
        """For each rater, where it is shown to put one system above another."""
        reach = float(reach_cases(1, cases, level=level))
        a, b = (m[:, None] - m > TIE + reach * _spread_gaps(d - m) for m, d in zip(means, draws, strict=True))
        return a, b

    pairs, (a, b), found = count * (count - 1) // 2, separate(0.95), add_interval(point, find_tau(*draws))
    # Where every resample gives one figure, the pairs that are not shown to be in order could be the other way round.
    low = 2 * int((a & b).sum()) / pairs - 1 if found.low is None else found.low
    high = max(1 - 2 * int((a & b.T).sum()) / pairs, found.high or -1, tau)
    a, b = separate(adjust_level(pairs))
    bounded = Estimate(tau, min(low, tau), high, n, cases=cases, method="order", second_looks=point.second_looks)
    return Order(bounded, [(int(higher), int(lower)) for higher, lower in np.argwhere(a & b.T)])


def _spread_gaps(shifts: Floats) -> Floats:
    """The standard error of each two systems' difference, from how far each resample moves their means.

    It is infinite for a system that resamples often miss, which has too few cases to be placed.
    """
    scarce = np.isnan(shifts).mean(axis=0) > 0.025
    shifts = np.nan_to_num(shifts)
    products = shifts.T @ shifts / len(shifts)
    squares = np.where(scarce, np.inf, products.diagonal())
    return np.asarray(np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0)))
