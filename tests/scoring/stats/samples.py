"""Seeded random data with gaps, absent labels and NO_ANSWER."""

import numpy as np

from scoring.stats.estimation import estimate
from scoring.stats.scores import AnswerKey, score_label


def draw_ratings(seed, raters=None):
    """Ratings and k. Small and lopsided tables are common, since they are where coefficients become undefined."""
    rng = np.random.default_rng(seed)
    k, n = int(rng.integers(2, 6)), int(rng.choice([1, 2, 5, 20, 60]))
    shape = n, raters or int(rng.integers(2, 6))
    used = rng.choice(k + 1, size=rng.integers(1, k + 2), replace=False)
    ratings = np.where(rng.random(shape) < 0.5, rng.choice(used, (n, 1)), rng.choice(used, shape))
    return np.where(rng.random(shape) < rng.choice([0, 0.3]), -1, ratings), k


def draw_noisy(seed, n=120, k=4, raters=2):
    """True labels, and the labels of raters who mostly give them."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=n)
    return truth, np.where(rng.random((n, raters)) < 0.6, truth[:, None], rng.integers(k, size=(n, raters)))


def accept(gold, k):
    return np.equal.outer(gold, np.arange(k))


def unfold(table):
    """Two raters' labels from their cross table."""
    return np.array([cell for cell, count in np.ndenumerate(table) for _ in range(count)])


def quadratic(k):
    return (np.subtract.outer(np.arange(k), np.arange(k)) / (k - 1)) ** 2


def against_gold(accepted, labels, design=None, ordinal=False):
    return AnswerKey.of(accepted, ordinal=ordinal).observe(labels, design)


def measure_scores(observations, statistics):
    return dict(zip(statistics, estimate(list(statistics.values()), observations), strict=True))


def score_labels(k):
    return {(statistic.key, label): statistic for label in range(k) for statistic in score_label(label)}
