"""How a judge of pairs is swayed by the order of the sides, and by their length.

A verdict is 0 for side A, 1 for a tie, 2 for side B and 3 for no answer, whichever side was shown first.
A negative one is missing.
"""

from dataclasses import replace

import numpy as np

from scoring.stats.arrays import Floats, Ints
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import bound_unseen
from scoring.stats.estimation import CONSTANT, Estimate, Observations, estimate
from scoring.stats.statistic import Statistic, share


def _count_sides(given: Ints, swapped: Ints) -> tuple[Ints, Ints]:
    first = (given == 0).astype(int) + (swapped == 2)
    return first + (given == 2) + (swapped == 0), first


SWAP_CONSISTENCY = share(
    "swap_consistency",
    "Same verdict in both orders",
    np.equal,
    lambda given, swapped: (given >= 0) & (swapped >= 0),
    higher_is_better=True,
    empty="No pair has a verdict in both orders.",
)
FIRST_POSITION = Statistic(
    "first_position",
    "Chose the side shown first",
    _count_sides,
    counts=True,
    empty="No verdict in a known order chose a side.",
)
LENGTH_PREFERENCE = Statistic(
    "length_preference",
    "Prefers the longer text: mapper minus people",
    lambda people, mapper: (1, mapper - people),
    unit="points",
    bounds=(-1.0, 1.0),
)
"""Over whether each chose the longer text."""


def estimate_consistency(orders: Ints, design: Design) -> Estimate:
    """`orders` has a row for each pair: its verdict as given, and with the sides swapped."""
    return estimate([SWAP_CONSISTENCY], Observations(*orders.T, design=design))[0]


def estimate_position(orders: Ints, design: Design) -> Estimate:
    """Only a pair whose two verdicts differ moves this from a half, so a binomial interval would be far too wide."""
    if not (orders >= 0).all(axis=1).any():
        return estimate([replace(FIRST_POSITION, share=True)], Observations(*orders.T, design=design))[0]
    return _estimate_crossed(FIRST_POSITION, Observations(*orders.T, design=design, cross=True))


def estimate_length_preference(mapper: Floats, people: Floats, design: Design) -> Estimate:
    """From whether each chose the longer text of each pair."""
    cells = (each.astype(np.int64) for each in (people, mapper))
    return _estimate_crossed(LENGTH_PREFERENCE, Observations(*cells, design=design, cross=True))


def _estimate_crossed(statistic: Statistic, observations: Observations) -> Estimate:
    """Where every verdict is the same there are no others to cross, so the cases missed are put at either bound."""
    [found] = estimate([statistic], observations)
    if found.reason != CONSTANT or found.value is None:
        return found
    unseen = float(bound_unseen(observations.count_trials() * observations.design.checked))
    low, high = (found.value + unseen * (end - found.value) for end in statistic.bounds)
    return replace(found, low=low, high=high, reason=None, method="widened_bootstrap")
