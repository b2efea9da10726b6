"""What must hold for every coefficient and every metric."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from scoring.stats import scores
from scoring.stats.agreement import measure_agreement
from scoring.stats.bootstrap import Design
from scoring.stats.statistic import Statistic
from tests.scoring.stats.samples import (
    accept,
    against_gold,
    draw_noisy,
    draw_ratings,
    measure_scores,
    quadratic,
    score_labels,
)


def list_metrics(k):
    return {
        "accuracy": scores.accuracy(),
        "macro_f1": scores.macro_f1(k),
        "over_triage": scores.over_triage(k),
        "under_triage": scores.under_triage(),
        "rate": scores.rate("rate", "Rate", [([0, 1], [0, k])]),
    } | score_labels(k)


def measure_all(ratings, k=4, design=None):
    """Every figure there is, with the first rater standing in for gold in the scores."""
    result = measure_agreement(ratings, k, design, distances=quadratic(k))
    scored = against_gold(accept(ratings[:, 0], k), ratings[:, 1], design, ordinal=True)
    by_label = {(name, i): e for name in ("prevalence", "label_kappa") for i, e in enumerate(getattr(result, name))}
    return result.coefficients | by_label | measure_scores(scored, list_metrics(k))


def read(figures, *parts):
    return {(key, part): getattr(figure, part) for key, figure in figures.items() for part in parts}


WHOLE = "value", "low", "high", "n", "cases"
CASES = np.arange(120) // 3


@pytest.fixture(params=[2, 3])
def ratings(request):
    return draw_noisy(0, raters=request.param)[1]


@pytest.mark.thorough
def test_a_figure_is_a_plain_number_or_has_a_reason():
    for seed in range(100):
        ratings, k = draw_ratings(seed)
        weights = np.random.default_rng(seed).choice([1, 3.3], len(ratings)) if seed % 2 else None
        for figure in measure_all(ratings, k, Design(np.arange(len(ratings)) // 2, weights, resamples=100)).values():
            json.dumps(asdict(figure), allow_nan=False)
            if figure.low is None:
                assert figure.reason and figure.high is None
            else:
                assert figure.low < figure.high <= 1 + 1e-12 and figure.value <= 1 + 1e-12 and figure.reason is None


@pytest.mark.parametrize("empty", [np.zeros((0, 2), int), np.full((3, 2), -1), np.array([[0, -1], [-1, 1]])])
def test_no_data_is_undefined(empty):
    assert {(figure.value, figure.n, bool(figure.reason)) for figure in measure_all(empty).values()} == {
        (None, 0, True)
    }


def test_the_order_of_responses_and_the_numbers_of_cases_do_not_matter(ratings):
    order = np.random.default_rng(0).permutation(120)
    shuffled = measure_all(ratings[order], design=Design(10**9 - 7 * CASES[order]))
    assert read(shuffled, *WHOLE) == pytest.approx(read(measure_all(ratings, design=Design(CASES)), *WHOLE))


def test_unlabelled_responses_and_idle_raters_do_not_matter(ratings):
    assert measure_all(np.pad(ratings, ((5, 2), (0, 1)), constant_values=-3)) == measure_all(ratings)


def test_the_seed_moves_intervals_only(ratings):
    one, again, other = (measure_all(ratings, design=Design(seed=seed)) for seed in (1, 1, 2))
    assert one == again
    assert read(one, "value") == read(other, "value")
    assert read(one, "low") != read(other, "low")


def test_equal_weights_are_no_weights(ratings):
    assert measure_all(ratings, design=Design(weights=np.full(120, 7.3))) == measure_all(ratings)


def test_only_the_proportions_of_weights_matter(ratings):
    small, large = (measure_all(ratings, design=Design(weights=scale * (1.0 + CASES % 3))) for scale in (1, 37))
    assert read(small, *WHOLE) == pytest.approx(read(large, *WHOLE))


def test_a_weight_counts_like_copies(ratings):
    copies = 1 + CASES % 3
    weighted = measure_all(ratings, design=Design(weights=copies.astype(float)))
    for key, figure in measure_all(ratings.repeat(copies, axis=0)).items():
        tolerance = 0.003 if key in ("alpha", "alpha_ordinal") else 1e-12  # alpha depends a little on n
        assert weighted[key].value == pytest.approx(figure.value, abs=tolerance), key


def test_copies_within_a_case_do_not_narrow_an_interval(ratings):
    copied = measure_all(ratings.repeat(10, axis=0), design=Design(np.arange(1200) // 10))
    for key, figure in measure_all(ratings).items():
        if figure.low is not None:
            assert figure.low <= figure.value <= figure.high
            assert copied[key].high - copied[key].low == pytest.approx(figure.high - figure.low, rel=0.2), key


@pytest.mark.parametrize("key", list_metrics(3), ids=str)
def test_gradients_match_finite_differences_on_stacks(key):
    statistic = list_metrics(3)[key]
    terms = statistic.read(np.argwhere(np.ones((3, 4))))
    sums = terms.add_up(np.random.default_rng(0).integers(1, 30, size=(2, 5, 12)).astype(float))
    assert statistic.value(sums)[1, 2] == pytest.approx(statistic.value(sums[1, 2]))
    bare = Statistic("", "", statistic.terms, lambda sums: statistic.value(sums))
    assert statistic.differentiate(sums) == pytest.approx(bare.differentiate(sums), abs=1e-9)
    assert np.isnan(statistic.value(0 * sums)).all() and not statistic.differentiate(0 * sums).any()
