"""Recomputes point values with scikit-learn, SciPy and krippendorff.

This is the only module that imports krippendorff, which is under GPL-3. No library here has Fleiss' kappa, AC1, AC2
or the ICC, and only scikit-learn takes weights: such figures get no check, and are never called confirmed.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from scoring.stats.agreement import Ratings
from scoring.stats.arrays import Floats, Ints
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Observations
from scoring.stats.statistic import Statistic

TOLERANCE = 1e-9
MOST_COINCIDENCES = 10**7  # krippendorff holds responses x values x values at once


@dataclass(frozen=True)
class Check:
    """What a library gives. NaN is undefined."""

    value: float
    library: str = "scikit-learn"

    def confirms(self, ours: float | None) -> bool:
        return not math.isfinite(self.value) if ours is None else abs(ours - self.value) <= TOLERANCE


@contextmanager
def _expect_undefined() -> Iterator[None]:
    """The libraries warn as they return NaN; here that is an answer like any other, to be compared with ours."""
    with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
        warnings.simplefilter("ignore", UserWarning)
        yield


@_expect_undefined()
def check_agreement(name: str, ratings: Ratings, k: int, design: Design | None = None) -> Check | None:
    matrix, paired = ratings.spread()[0], ratings.counts >= 2
    design = (design or Design()).cover(len(matrix)).take(paired)
    matrix = matrix[paired]
    weights = np.asarray(design.weights) if design.weighted else np.ones(len(matrix))
    if name == "agreement":
        return Check(_recompute_agreement(matrix, weights))
    if name in ("cohen_kappa", "weighted_kappa"):
        return Check(_recompute_kappa(matrix, k, weights, name == "weighted_kappa"))
    if name in ("alpha", "alpha_ordinal") and not design.weighted:
        return Check(_recompute_alpha(matrix, k, "nominal" if name == "alpha" else "ordinal"), "krippendorff")
    return None


@_expect_undefined()
def check_numbers(name: str, ratings: Ratings, design: Design | None = None) -> Check | None:
    from scipy import stats
    from sklearn.metrics import mean_absolute_error

    ratings = ratings.keep(np.isfinite(ratings.labels))
    paired = np.flatnonzero(ratings.counts >= 2)
    design, ratings = (design or Design()).cover(ratings.size).take(paired), ratings.take(paired)
    if name == "icc" or not len(paired) or (design.weighted and name != "mae"):
        return None
    matrix = ratings.spread()[0].round(10)
    if name == "alpha_interval":
        return _recompute_interval_alpha(matrix)
    if name == "mae":
        return Check(float(mean_absolute_error(*matrix.T, sample_weight=design.weights)))
    correlate = stats.pearsonr if name == "pearson" else stats.spearmanr
    return Check(float(correlate(*matrix.T)[0]) if np.ptp(matrix, axis=0).all() else math.nan, "SciPy")


def _recompute_interval_alpha(matrix: Floats) -> Check | None:
    import krippendorff

    distinct = len(np.unique(matrix[matrix >= 0]))
    if len(matrix) * distinct**2 > MOST_COINCIDENCES:
        return None
    table = np.where(matrix >= 0, matrix, np.nan).T
    alpha = krippendorff.alpha(table, level_of_measurement="interval") if distinct > 1 else math.nan
    return Check(float(alpha), "krippendorff")


@_expect_undefined()
def check_score(statistic: Statistic, observations: Observations, k: int, label: int | None = None) -> Check | None:
    """`label` is the one whose precision, recall or F1 this is. Any other ratio is read off the confusion matrix."""
    from sklearn import metrics

    if not observations.n:
        return Check(math.nan)
    pair, weighted = observations.cells[observations.numbers].T, {"sample_weight": observations.weights}
    if label is not None:
        score = getattr(metrics, f"{statistic.key}_score")
        return Check(float(score(*pair, labels=[label], average=None, zero_division=np.nan, **weighted)[0]))
    if statistic.key == "macro_f1":
        return Check(float(metrics.f1_score(*pair, labels=range(k), average="macro", zero_division=0, **weighted)))
    if statistic.key == "accuracy":
        return Check(float(metrics.accuracy_score(*pair, **weighted)))
    if not statistic.is_ratio:
        return None
    table = metrics.confusion_matrix(*pair, labels=range(k + 1), **weighted)
    return Check(float(statistic.value(statistic.read(np.argwhere(table)).add_up(table[table != 0]))))


def _recompute_agreement(matrix: Ints, weights: Floats) -> float:
    from sklearn.metrics import accuracy_score

    if not len(matrix):
        return math.nan
    given = matrix >= 0
    m = given.sum(axis=1)
    each = weights / (m * (m - 1))  # a response's pairs of labels share its weight
    pairs = [(given[:, a] & given[:, b], a, b) for a, b in combinations(range(matrix.shape[1]), 2)]
    first = np.concatenate([matrix[both, a] for both, a, _ in pairs])
    second = np.concatenate([matrix[both, b] for both, _, b in pairs])
    return float(accuracy_score(first, second, sample_weight=np.concatenate([each[both] for both, _, _ in pairs])))


def _recompute_kappa(matrix: Ints, k: int, weights: Floats, quadratic: bool) -> float:
    from sklearn.metrics import cohen_kappa_score

    # Without `labels` absent ones would close up the scale; with it, NO_ANSWER is dropped unless it is listed.
    size = k if quadratic else k + 1
    keep = (matrix < size).all(axis=1)
    if not keep.any():
        return math.nan
    scheme = "quadratic" if quadratic else None
    return float(cohen_kappa_score(*matrix[keep].T, labels=range(size), weights=scheme, sample_weight=weights[keep]))


def _recompute_alpha(matrix: Ints, k: int, level: Literal["nominal", "ordinal"]) -> float:
    import krippendorff

    size = k if level == "ordinal" else k + 1
    counts = np.column_stack([(matrix == label).sum(axis=1) for label in range(size)])
    counts = counts[counts.sum(axis=1) >= 2]
    if counts.any(axis=0).sum() < 2:  # the library raises, or divides by zero
        return math.nan
    # Unused labels change neither alpha, and the library needs memory for responses x labels x labels.
    return float(krippendorff.alpha(value_counts=counts[:, counts.any(axis=0)], level_of_measurement=level))
