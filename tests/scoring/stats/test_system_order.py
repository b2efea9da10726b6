import numpy as np
import pytest
from scipy.stats import kendalltau, ttest_1samp

from scoring.stats.agreement import Ratings
from scoring.stats.bootstrap import Design
from scoring.stats.panel import compare_held_out_numbers, estimate_mean, lead_by_squared_error
from scoring.stats.system_gap import MeanErrors
from scoring.stats.system_order import compare_orders, find_tau


def test_tau_is_scipys_with_ties_on_both_sides():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50, 9)) / 3
    assert find_tau(first, second) == pytest.approx(
        [kendalltau(a, b).statistic for a, b in zip(first, second, strict=True)]
    )


def test_the_orders_are_of_weighted_means():
    rng, systems = np.random.default_rng(1), np.arange(120) % 8
    first, second, weights = rng.random((3, 120)) ** 3
    means = (np.bincount(systems, weights * side) / np.bincount(systems, weights) for side in (first, second))
    tau = compare_orders(first, second, systems, Design(weights=weights)).tau
    assert tau.value == pytest.approx(kendalltau(*means).statistic)
    assert tau.value != compare_orders(first, second, systems, Design()).tau.value


def test_only_a_pair_that_both_sides_separate_is_called_reversed():
    rng, systems = np.random.default_rng(2), np.arange(400) % 4
    noise = rng.normal(size=(2, 400)) / 2
    order = compare_orders(np.take([0, 1, 3, 2], systems) + noise[0], systems + noise[1], systems, Design())
    assert (order.reversed, order.tau.value, order.tau.high) == ([(2, 3)], pytest.approx(2 / 3), pytest.approx(2 / 3))
    close = compare_orders(*noise, systems, Design())
    assert (close.reversed, close.tau.high) == ([], 1)
    assert compare_orders(np.ones(400), noise[1], systems, Design()).tau.value is None


def test_a_mean_error_takes_students_interval_and_never_none():
    errors = np.random.default_rng(3).normal(size=200)
    found = estimate_mean(errors, Design(), (-4, 4), 4, "")
    assert (found.low, found.high) == pytest.approx(ttest_1samp(errors, 0).confidence_interval(), abs=1e-4)
    assert estimate_mean(np.zeros(100), Design(), (-4, 4), 4, "").high == pytest.approx(4 * (1 - 0.025**0.01))


def test_a_judge_that_is_equally_harsh_to_all_has_no_gap():
    rng, systems = np.random.default_rng(4), np.arange(600) % 3
    errors, design = rng.normal(-1, 0.5, 600), Design(cases=np.arange(600) // 3)
    assert MeanErrors(errors, systems, design, 4).bound_gap().low == 0
    favoured = MeanErrors(errors + 0.5 * (systems == 1), systems, design, 4)
    gap = favoured.bound_gap()
    assert (gap.worse, favoured.permute()) == (1, 0.001) and 0.2 < gap.low < 0.5 < gap.high


def test_numbers_are_set_against_the_other_coders():
    rng = np.random.default_rng(5)
    matrix, mapper = rng.integers(5, size=(40, 3)).astype(float), rng.integers(5, size=40).astype(float)
    pairs = [(np.delete(row, j), row[j], own) for row, own in zip(matrix, mapper, strict=True) for j in range(3)]
    leads = [np.sign(((others - own) ** 2).sum() - ((others - coder) ** 2).sum()) for others, coder, own in pairs]
    assert lead_by_squared_error(Ratings.of(matrix), mapper).tolist() == leads
    held = compare_held_out_numbers(Ratings.of(matrix), mapper, Design(), 4)
    assert held.first.value == pytest.approx(np.mean([abs(own - others.mean()) for others, _, own in pairs]))
