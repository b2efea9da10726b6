"""Intervals in closed form, which hold for rare events too. Each takes numbers or arrays."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scoring.stats.arrays import Floats, Ints, divide

FEW_CASES = 30
FEW_EVENTS = 15  # about where a count's normal interval begins to hold
ROUNDING = 1e-12
TAIL = (1 - 0.95) / 2
Z = NormalDist().inv_cdf(1 - TAIL)
NODES, WEIGHTS = np.polynomial.laguerre.laggauss(40)
LOG_GAMMA = np.frompyfunc(math.lgamma, 1, 1)


def bound_unseen(trials: ArrayLike) -> Floats:
    """The largest chance of an event that so many independent trials could all have missed."""
    return np.asarray(1 - TAIL ** divide(1, trials, np.inf))


def size_unseen(values: Floats, cases: Ints, span: float) -> float:
    """How far out to suppose that a missed case is: the whole `span`, unless many cases show how they vary."""
    usual = np.quantile(values, 0.5, method="lower")
    if len(np.unique(cases[abs(values - usual) > 1e-9])) < FEW_EVENTS:
        return span
    return float(abs(divide(np.bincount(cases, values - values.mean()), np.bincount(cases), 0)).max())


def bound_below(share: ArrayLike, trials: ArrayLike, tail: float = TAIL) -> Floats:
    """The exact lower bound of Clopper and Pearson (1934). Neither count need be whole."""
    events = np.multiply(share, trials)  # with under 0.001 of them, the bound rounds to 0
    logit = _invert_beta(np.maximum(events, 1e-3), np.asarray(trials, float) - events + 1, tail)
    return np.asarray((1 + np.tanh(logit / 2)) / 2)


def _invert_beta(a: Floats, b: Floats | float, tail: float) -> Floats:
    """The logit of a low quantile of Beta(a, b). SciPy has it, but would add a quarter to a server's memory.

    On the logit scale the density is log-concave, so Gauss-Laguerre quadrature gives the tail, and Newton's method on
    its logarithm converges.
    """
    a, whole = a[..., None], (a + b)[..., None]
    b, scale = whole - a, np.asarray(LOG_GAMMA(whole) - LOG_GAMMA(a) - LOG_GAMMA(whole - a), float) - math.log(tail)
    logit = np.log(a / b) - Z * np.sqrt(1 / a + 1 / whole + 1 / (b + 1))
    with np.errstate(invalid="ignore"):  # NaN stands for undefined
        for _ in range(50):
            soft = np.logaddexp(0, logit)
            slope = a - whole * np.exp(logit - soft)
            fall = NODES * (1 - a / slope) + whole * (soft - np.logaddexp(0, logit - NODES / slope))
            ratio = (np.exp(fall) @ WEIGHTS)[..., None] / slope
            logit = logit - (step := ratio * (a * logit - whole * soft + scale + np.log(ratio)))
            if not (abs(step) > 1e-4 * ratio).any():
                break
    return np.asarray(logit[..., 0])


class Units(NamedTuple):
    """What a share rests on. An effective number allows for unequal weights or sizes."""

    cases: ArrayLike
    effective_cases: ArrayLike
    effective_responses: ArrayLike


def bound_share(share: ArrayLike, design_size: ArrayLike, units: Units, *, counts: bool) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval at the effective sample size (Korn and Graubard 1998).

    `design_size` is from `find_design_size`. A share that `counts` responses has no more trials than those; and with
    few cases, where clustering cannot be estimated, it has one a case. The interval also allows for a kind of case that
    was never seen, so that its upper end is always higher with events than with none.
    """
    cases, effective_cases, responses = map(np.asarray, units)
    trials = np.multiply(design_size, np.minimum(_widen(np.maximum(responses, cases)) / _widen(cases), 1) ** 2)
    trials = np.where(trials > 0, np.minimum(trials, 1e9), effective_cases)  # more is rounding, and would overflow
    if counts:
        trials = np.where(cases < FEW_CASES, effective_cases, np.minimum(trials, responses))
    share, kept = np.minimum(np.maximum(share, np.zeros(trials.shape)), 1), 1 - bound_unseen(effective_cases)
    sides = np.array([share, 1 - share])
    below, above = np.minimum(bound_below(sides, trials), sides * kept)
    return below, 1 - above


def _widen(cases: ArrayLike, level: float = 0.95) -> Floats:
    """Student's t, times the root of what makes a sum of squares unbiased. NaN with fewer than two cases."""
    if (cases := np.asarray(cases)).size == 1:
        return np.array(_widen_one(cases.item(), level)).reshape(cases.shape)
    distinct, places = np.unique(cases, return_inverse=True)
    return np.array([_widen_one(count, level) for count in distinct.tolist()])[places].reshape(np.shape(cases))


@lru_cache(maxsize=1024)
def _widen_one(cases: float, level: float) -> float:
    if not cases > 1:
        return math.nan
    # With f degrees of freedom, f / (f + t²) is Beta(f/2, 1/2).
    return math.sqrt(cases) * math.exp(-_invert_beta(np.array(max(cases - 1, 1) / 2), 0.5, 1 - level) / 2)


def find_design_size(share: ArrayLike, squares: ArrayLike) -> Floats:
    """The simple random sample that is as precise, from the sum of the cases' squared influence; NaN if that is 0."""
    return divide(np.multiply(share, np.subtract(1, share)), np.where(np.greater(squares, ROUNDING**2), squares, 0))


def count_effective(total: ArrayLike, squares: ArrayLike) -> Floats:
    """(Σ size)² / Σ size² (Kish 1965): the number of units, when they are equal."""
    return divide(np.square(total), squares, 0)


def reach_cases(squares: ArrayLike, cases: ArrayLike, event: ArrayLike = 0, level: float = 0.95) -> Floats:
    """Half of Student's interval, from the sum of the cases' squared influence. NaN with fewer than two cases.

    Where the variance is that of only a few events of this size, the interval is a rare count's score interval, until
    that is as wide as FEW_EVENTS would make it.
    """
    t, squares = _widen(cases, level), np.maximum(squares, 0)
    half = np.multiply(t, event) / 2
    rare = np.minimum(half + np.sqrt(squares + half**2), np.multiply(event, FEW_EVENTS**0.5))
    return np.asarray(t * np.maximum(np.sqrt(squares), rare))


def size_event(influence: Floats, response: ArrayLike) -> Floats:
    """For a difference of shares: what one `response` adds, or more where the cases' skew shows that events cluster."""
    skew = divide(abs((influence * influence * influence).sum(axis=-1)), (influence**2).sum(axis=-1), 0)
    return np.asarray(np.maximum(response, skew * np.greater(response, 0)))


def reach_linearised(squares: ArrayLike, cases: int, influence: Floats, extremes: Floats, level: float) -> Floats:
    """Downwards and upwards. `extremes` has what each case's influence would be if all its labels went that way.

    Cases that are nearly all alike have next to no variance. So the few that differ are taken for a rare count, and
    each side allows for as many cases at the extreme as could have been missed.
    """
    typical = divide((extremes**2).sum(axis=-1), abs(extremes).sum(axis=-1), 0)
    seen = reach_cases(squares, cases, size_event(influence, ROUNDING), level)
    return np.asarray(np.maximum(seen, -math.log((1 - level) / 2) * typical))


def widen_percentile(reach: float, cases: int, unseen: float) -> float:
    """One side of a percentile interval, expanded for few cases (Hesterberg 2015).

    Resampling cannot show a kind of error that the sample missed. So where there are few errors, the side also takes,
    in quadrature, the shift that as many as could be `unseen` would bring.
    """
    reach = max(reach, 0) * float(_widen(cases)) / Z
    return max(reach, min(math.hypot(reach, unseen), unseen * Z * FEW_EVENTS**0.5 / -math.log(TAIL)))


def count_alone(share: ArrayLike, width: ArrayLike, population: ArrayLike) -> Floats:
    """The simple random sample for which Wilson's interval, with the finite-population correction, is this wide."""
    square = np.minimum(np.square(width), 1 - ROUNDING)
    half = 2 * np.multiply(share, np.subtract(1, share)) - square
    return shrink_sample(divide(Z**2 * (1 - square), np.sqrt(half**2 + square * (1 - square)) - half), population)


def shrink_sample(size: ArrayLike, population: ArrayLike) -> Floats:
    """The sample from this population that is as precise as one of `size` from an infinite one."""
    return divide(np.multiply(size, population), np.add(size, population) - 1)
