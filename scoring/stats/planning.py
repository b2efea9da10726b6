"""How wide a corrected score's interval would be with more of the responses coded."""

from bisect import bisect_left

import numpy as np

from annotation.rounds.allocation import allocate, fill_minimums
from scoring.stats.arrays import Bools, Floats, Ints, divide
from scoring.stats.correction import CERTAIN, Options
from scoring.stats.statistic import Statistic

ASSUMED_ERROR = 0.1
"""The share of responses that a mapper is taken to mislabel until people's labels say otherwise."""
PRIOR_LABELS = 5


class Forecast:
    """For one system, from what is known so far. Arguments are as for `CodedSample`; `taken` is drawn, coded or not."""

    def __init__(
        self, options: Options, statistic: Statistic, kinds: Ints, mapper: Ints, final: Ints, strata: Ints, taken: Bools
    ) -> None:
        width, free = options.labels, strata != CERTAIN
        kinds = kinds % len(options.places)
        places, types = np.unique(kinds[free] * width + mapper[free], return_inverse=True)
        chances = _expect_labels(places % width, types, final[free], width)
        numbers = np.unique(strata[free], return_inverse=True)[1]
        self.sizes, self.taken = np.bincount(numbers), np.bincount(numbers, taken[free]).astype(np.int64)

        known = ~free & ((final >= 0) | (mapper >= 0))
        certain = options.places[kinds[known], np.where(final >= 0, final, mapper)[known]]
        table = options.tabulate(certain[None], np.ones((1, len(certain))))
        expected = chances * np.bincount(types, minlength=len(places))[:, None]
        table += options.tabulate(options.places[places // width].reshape(1, -1), expected.reshape(1, -1))
        value, slopes = options.linearise(statistic, table)
        self.undefined = bool(np.isnan(value[0])) and not (~known & ~free).any()
        moves = options.list_moves(slopes, places)[0]

        def average(values: Floats) -> Floats:
            return divide(np.bincount(numbers, values.sum(axis=1)[types]), self.sizes)

        spread = np.maximum(average(chances * moves**2) - average(chances * moves) ** 2, 0)
        self._variances = spread * divide(self.sizes, self.sizes - 1, 0)
        self._guards = [(average(side**2), average(side**4)) for side in (np.minimum(moves, 0), np.maximum(moves, 0))]

    @property
    def fewest(self) -> int:
        """The draws that the strata's minimums still ask for."""
        return sum(fill_minimums(self.sizes.tolist(), self.taken.tolist()))

    def margin(self, more: int) -> float:
        """Half the width of the interval for these items, after `more` draws."""
        counts = self.taken + np.array(allocate(self.sizes.tolist(), self.taken.tolist(), more), np.int64)
        weights = self.sizes / counts
        variance = (self.sizes * (weights - 1) * self._variances).sum()
        leverage, left = weights * (weights - 1), self.sizes - counts
        guards = [divide((left * leverage**2 * d4).sum(), (left * leverage * d2).sum(), 0) for d2, d4 in self._guards]
        return float(sum(1.96 * np.sqrt(variance + guard) for guard in guards) / 2)

    def plan(self, margin: float, now: float | None) -> tuple[int, float]:
        """The further draws for a margin, and the margin to expect of them. `now` is the present one, if any."""
        if now is not None and now <= margin:
            return 0, now
        # An interval that is wider than was forecast for the present sample is likely to stay so.
        expected = self.margin(0)
        stretch = max(now / expected, 1) if now is not None and expected else 1
        draws = self._solve(margin / stretch)
        return draws, self.margin(draws) * stretch

    def _solve(self, margin: float) -> int:
        """The fewest further draws whose forecast is within the margin."""
        most, low = int((self.sizes - self.taken).sum()), self.fewest
        high = low
        while high < most and self.margin(high) > margin:
            low, high = high + 1, min(2 * high + 16, most)
        return low + bisect_left(range(low, high), True, key=lambda more: self.margin(more) <= margin)


def _expect_labels(given: Ints, types: Ints, final: Ints, width: int) -> Floats:
    """The chance of each final label for each type of response, which is a kind and a mapper label.

    A type's own labels are joined by one more, spread by the system's error rate, so unseen errors stay possible.
    """
    coded = final >= 0
    counts = np.bincount(types[coded] * width + final[coded], minlength=len(given) * width).reshape(-1, width)
    error = ((final != given[types])[coded].sum() + ASSUMED_ERROR * PRIOR_LABELS) / (coded.sum() + PRIOR_LABELS)
    same = np.arange(width) == given[:, None]
    others = ~same & (np.arange(width) < width - 1)
    prior = (1 - error) * same + error * others / others.sum(axis=1, keepdims=True)
    return np.asarray((counts + prior) / (counts.sum(axis=1, keepdims=True) + 1))
