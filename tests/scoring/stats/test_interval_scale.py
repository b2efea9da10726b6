"""Agreement on numbers, against published values, libraries and analyses of variance done the long way."""

import numpy as np
import pytest
from pytest import approx

from scoring.stats.agreement import Ratings, measure_numbers
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import check_numbers

QUICK = Design(resamples=0)


def measure(table, design=QUICK):
    return measure_numbers(Ratings.of(np.array(table, float)), design)


def draw_table(seed, raters, gaps=0.25):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    table = rng.normal(3, 1, (size, 1)) + rng.normal(0, 0.5, raters) + rng.normal(0, rng.random(), (size, raters))
    table = table.round(seed % 2).clip(0, 6)
    return np.where(rng.random(table.shape) < gaps, rng.choice([-1, np.inf], table.shape), table)


def test_published_values():
    shrout_and_fleiss = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert measure(shrout_and_fleiss)["icc"].value == approx(0.29, abs=0.005)
    krippendorff = [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, -1, -1, -1],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, -1, 3],
        [-1, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, -1],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, -1],
    ]
    assert measure(np.transpose(krippendorff))["alpha_interval"].value == approx(0.849, abs=0.0005)


@pytest.mark.parametrize("raters", [2, 5])
def test_coefficients_equal_the_libraries(raters):
    checked = set()
    for seed in range(60):
        table = draw_table(seed, raters)
        for name, ours in measure(table).items():
            if check := check_numbers(name, Ratings.of(table)):
                assert check.confirms(ours.value), (seed, name)
                checked.add(name)
    assert checked == ({"alpha_interval", "pearson", "spearman", "mae"} if raters == 2 else {"alpha_interval"})


def solve_for_icc(table):
    """Equates each quadratic form to its expectation, by traces of whole matrices."""
    given = (table >= 0) & np.isfinite(table)
    rows, columns = np.nonzero(given & (given.sum(axis=1) > 1)[:, None])
    y, effects = table[rows, columns], [np.equal.outer(a, a) * 1.0 for a in (rows, columns, np.arange(len(rows)))]
    forms = [effect / effect.sum(axis=0) - 1 / len(y) for effect in effects]
    variances = np.linalg.solve([[np.trace(f @ e) for e in effects] for f in forms], [y @ f @ y for f in forms])
    return variances[0] / variances.sum()


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_icc_is_that_of_the_analysis_of_variance(gaps):
    for table in (table for seed in range(40) if len(table := draw_table(seed, 2 + seed % 4, gaps)) > 9):
        assert measure(table)["icc"].value == approx(solve_for_icc(table))


def test_a_weight_counts_as_that_many_responses():
    table = np.vstack([draw_table(seed, 2, 0) for seed in (1, 3)])
    weights = np.arange(len(table)) % 3 + 1
    weighted, repeated = measure(table, Design(weights=weights * 1.0)), measure(table.repeat(weights, axis=0))
    for name, found in weighted.items():  # the first two allow for the sample's size
        assert found.value == approx(repeated[name].value, abs=0.01 if name in ("icc", "alpha_interval") else 1e-9)


def test_neither_the_raters_order_nor_the_unit_moves_an_interval():
    table, design = draw_table(5, 2, 0), Design(resamples=200)
    plain, other = measure(table, design), measure(table[:, ::-1] * 1e6, design)
    for name, found in plain.items():
        unit = 1e6 if name == "mae" else 1
        assert found.low < found.value < found.high
        assert (other[name].low / unit, other[name].high / unit) == approx((found.low, found.high))


def test_perfect_agreement_still_has_an_interval():
    found = measure([[n % 5, n % 5] for n in range(40)], Design())
    assert all(found[name].low < 0.95 < found[name].high == approx(1) for name in ("icc", "pearson", "spearman"))
    assert (found["mae"].value, found["mae"].high) == (0, approx(0.2, abs=0.01))


@pytest.mark.parametrize(
    ("table", "defined"),
    [
        ([[1, -1], [np.inf, 2]], set()),
        ([[3, 3], [3, 3]], {"mae"}),
        ([[1, 2]], {"alpha_interval", "mae"}),
        ([[0.1, 1], [0.1, 2], [0.1, 4]], {"icc", "alpha_interval", "mae"}),
    ],
)
def test_what_the_data_cannot_give_is_undefined_with_a_reason(table, defined):
    found = measure(table, Design())
    assert {name for name, each in found.items() if each.value is not None} == defined
    assert len(found) == 5 and all(found[name].reason for name in found.keys() - defined)
