"""The sums and formulas of agreement on numbers. `agreement.py` lists them with the other coefficients."""

import math

import numpy as np
from numpy.typing import ArrayLike

from scoring.stats.arrays import Floats, Ints, divide, number_values
from scoring.stats.bounds import ROUNDING, TAIL, count_effective
from scoring.stats.estimation import Observations
from scoring.stats.statistic import Terms

PADDING = 2


class Numbers(Observations):
    """An interval allows for PADDING more responses with the worst pair of numbers in use.

    Labels allow for whole unseen cases of the worst pair. With squared gaps, that would swamp what the data show.
    """

    def count_trials(self) -> float:
        """So many that they could all have missed that share of the responses."""
        return float(count_effective(*self.tallies[1:].sum(axis=1))) * -math.log(TAIL) / PADDING

    def count_error_trials(self) -> float:
        return self.count_trials()


class Moments:
    """Named sums over cells that hold a response's raters and then their numbers, both padded on the left with -1.

    Every response has two numbers or more. If two raters gave them all, the sums for correlations are there too.
    """

    def __init__(self, observations: Observations, two: bool) -> None:
        raters, values = np.hsplit(observations.cells.astype(float), 2)
        given, height = values >= 0, len(values)
        # Centred and scaled, so that one threshold tells a constant from rounding whatever the unit.
        low, high = (values[given].min(), values[given].max()) if height else (0, 0)
        y, m = given * (values - (low + high) / 2) / (high - low or 1), given.sum(axis=1)
        within = (given * (y - divide(y.sum(axis=1), m)[:, None]) ** 2).sum(axis=1)
        rows, columns = np.nonzero(given)
        # A crossed cell has no raters, and is put down to the first two.
        who = np.where(raters[given] < 0, columns + 2 - values.shape[1], raters[given]).astype(np.int64)
        shape = (height, int(who.max(initial=1)) + 1)
        blocks: dict[str, Terms | ArrayLike] = {
            "responses": 1,
            "ratings": m,
            "ratings²": m**2,
            "y": y.sum(axis=1),
            "y²": (y**2).sum(axis=1),
            "within": within,
            "gaps²": divide(m * within, m - 1),
            "rater's ratings": Terms.gather(rows, who, 1, shape),
            "rater's y": Terms.gather(rows, who, y[given], shape),
        }
        if two:
            (first, second), weights = y.T, observations.tallies[1]
            blocks |= {"first²": first**2, "second²": second**2, "product": first * second}
            blocks["gap"] = abs(values[:, 0] - values[:, 1])
            blocks |= _rank_terms(number_values(values[:, 0]), number_values(values[:, 1]), weights)
        self._terms = list(blocks.values())
        ends = np.cumsum([0, *(block.shape[1] if isinstance(block, Terms) else 1 for block in self._terms)])
        self._at = {
            name: slice(start, end) if isinstance(block, Terms) else start
            for (name, block), start, end in zip(blocks.items(), ends, ends[1:], strict=False)
        }

    def terms(self, *_: Floats) -> list[Terms | ArrayLike]:
        return self._terms

    def read(self, sums: Floats, *names: str) -> list[Floats]:
        return [sums[..., self._at[name]] for name in names]


def _rank_terms(first: Ints, second: Ints, weights: Floats) -> dict[str, Floats]:
    """Terms whose means are the products of the centred mid-ranks.

    Each also has its cell's first-order effect on all other ranks, so a resample need not rank again: that would take
    a sum for every distinct pair of numbers.
    """
    shares = divide(weights, weights.sum(), 0)

    def add_below(places: Ints, values: Floats) -> Floats:
        """Ties count a half."""
        totals = np.bincount(places, values)
        return np.asarray((totals.cumsum() - totals / 2)[places])

    def multiply(a: Ints, b: Ints) -> Floats:
        u, v = add_below(a, shares) - 0.5, add_below(b, shares) - 0.5
        shift = -add_below(a, shares * v) - add_below(b, shares * u)
        return np.asarray(u * v + shift - shares @ shift)

    pairs = {"ranks": (first, second), "first rank²": (first, first), "second rank²": (second, second)}
    return {name: multiply(*pair) for name, pair in pairs.items()}


def _unless_flat(variance: Floats) -> Floats:
    return np.where(variance > ROUNDING, variance, 0)


def icc(moments: Moments, sums: Floats) -> Floats:
    """The responses' share of the variance, in a model with random responses and raters.

    The components are by Henderson's method I (Searle, Casella and McCulloch 1992, chapter 5), which takes any
    pattern of gaps. Without gaps that is the analysis of variance, and this is Shrout and Fleiss' (1979) ICC(2,1).
    """
    responses, n, sizes, y, squares, within = moments.read(
        sums, "responses", "ratings", "ratings²", "y", "y²", "within"
    )
    counts, totals = moments.read(sums, "rater's ratings", "rater's y")
    present = counts > ROUNDING
    raters_and_error = divide(within, n - responses)
    # Where each rater gave one number this has no estimate, and it cancels out.
    responses_and_error = divide(squares - divide(totals**2, counts * present, 0).sum(-1), n - present.sum(-1), 0)
    across_responses, across_raters = n - divide(sizes, n), n - divide((counts**2).sum(-1), n)
    excess = across_responses * responses_and_error + across_raters * raters_and_error - squares + divide(y**2, n)
    between = responses_and_error - divide(excess, np.round(across_responses + across_raters - n + 1, 9))
    return divide(between, _unless_flat(between + raters_and_error))


def alpha_interval(moments: Moments, sums: Floats) -> Floats:
    """Alpha with the squared difference as the distance (Krippendorff 2011)."""
    n, y, squares, gaps = moments.read(sums, "ratings", "y", "y²", "gaps²")
    return 1 - divide(divide((n - 1) * gaps, n**2), _unless_flat(divide(squares, n) - divide(y, n) ** 2))


def _correlate(covariance: Floats, first: Floats, second: Floats) -> Floats:
    return np.clip(divide(covariance, np.sqrt(_unless_flat(first) * _unless_flat(second))), -1, 1)


def pearson(moments: Moments, sums: Floats) -> Floats:
    means, product, first, second = moments.read(
        divide(sums, sums[..., :1]), "rater's y", "product", "first²", "second²"
    )
    a, b = means[..., 0], means[..., 1]
    return _correlate(product - a * b, first - a**2, second - b**2)


def spearman(moments: Moments, sums: Floats) -> Floats:
    """Pearson's of the mid-ranks, and undefined where that is: the terms alone may miss that a resample is constant."""
    terms = moments.read(divide(sums, sums[..., :1]), "ranks", "first rank²", "second rank²")
    return _correlate(*terms) + 0 * pearson(moments, sums)


def mean_absolute_error(moments: Moments, sums: Floats) -> Floats:
    gaps, responses = moments.read(sums, "gap", "responses")
    return divide(gaps, responses)
