import numpy as np
import pytest

from annotation.errors import Refusal
from scoring.stats.agreement import measure_agreement
from scoring.stats.bootstrap import Design
from scoring.stats.scores import cross_table
from tests.scoring.stats.samples import draw_noisy, quadratic, unfold


def test_no_answer_is_a_nominal_category_only_once_used():
    ratings = unfold([[4, 1], [1, 4]])
    assert measure_agreement(ratings, 2).coefficients["ac1"].value == pytest.approx((0.8 - 0.5) / (1 - 0.5))
    ratings = unfold([[4, 1, 0], [1, 4, 1], [0, 0, 2]])
    assert measure_agreement(ratings, 2).coefficients == measure_agreement(ratings, 3).coefficients


@pytest.mark.parametrize("raters", [2, 4])
def test_no_answer_is_missing_on_the_scale(raters):
    _, ratings = draw_noisy(0, raters=raters)
    given = measure_agreement(ratings, 3, distances=quadratic(3)).coefficients
    blank = measure_agreement(np.where(ratings == 3, -1, ratings), 3, distances=quadratic(3)).coefficients
    for name in {"weighted_kappa", "alpha_ordinal", "ac2"} & set(given):
        assert (given[name].value, given[name].n) == pytest.approx((blank[name].value, blank[name].n))
        assert given[name].n < given["agreement"].n == 120


def test_two_raters_are_compared_only_where_both_labelled():
    _, ratings = draw_noisy(0)
    assert measure_agreement(np.vstack([ratings, [[0, -1]] * 500]), 4) == measure_agreement(ratings, 4)


def test_a_nominal_field_has_no_ordinal_coefficients():
    names = list(measure_agreement([[0, 1], [1, 1]], 2).coefficients)
    assert names == ["agreement", "cohen_kappa", "fleiss_kappa", "alpha", "ac1"]


def test_one_label_leaves_kappa_and_alpha_undefined():
    found = measure_agreement(
        [[1, 1]] * 9, 3, Design(weights=np.arange(1, 10) / 7), distances=quadratic(3)
    ).coefficients
    assert {name for name, figure in found.items() if figure.value is not None} == {"agreement", "ac1", "ac2"}
    assert "one label" in found["cohen_kappa"].reason


def test_perfect_agreement_allows_for_errors_that_were_not_seen():
    found = measure_agreement(unfold([[20, 0], [0, 20]]), 2, Design(np.arange(40) % 10)).coefficients
    raw, kappa = found["agreement"], found["cohen_kappa"]
    assert (raw.numerator, raw.denominator, raw.high) == (40, 40, 1)
    assert raw.low == pytest.approx(0.6915, abs=1e-4)  # Clopper-Pearson for 10 cases of 10
    assert kappa.low < raw.low  # the same 10 cases stand behind both
    assert (kappa.value, kappa.low, kappa.high) == pytest.approx((1, 0.4366, 1), abs=0.002)


def test_cross_table():
    assert cross_table([0, 0, 2, -1], [1, 1, 2, 0], 2).tolist() == [[0, 2, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("ratings", "design", "message"),
    [
        ([[0, 3]], {}, "off the list"),
        ([[0, np.nan]], {}, "off the list"),
        ([0, 1], {}, "dimensions"),
        ([[0, 1]], {"cases": np.arange(2)}, "one entry for each response"),
        ([[0, 1]], {"weights": np.zeros(1)}, "positive"),
        ([[0, 1]], {"seed": -1}, "negative"),
    ],
)
def test_bad_input_is_refused(ratings, design, message):
    with pytest.raises(Refusal, match=message):
        measure_agreement(ratings, 2, Design(**design))


def test_one_paired_case_among_single_labels_has_no_interval():
    alpha = measure_agreement([[0, 1, 1], [0, -1, -1], [1, -1, -1], [-1, 0, -1]], 2).coefficients["alpha"]
    assert (alpha.n, alpha.low, alpha.reason) == (1, None, "No interval: there is only one case.")


def test_the_order_of_two_raters_does_not_move_an_interval():
    ratings = np.random.default_rng(0).integers(-1, 3, (80, 2))
    design = Design(cases=np.arange(80) // 5)
    one, other = (
        measure_agreement(matrix, 3, design, distances=quadratic(3)) for matrix in (ratings, ratings[:, ::-1])
    )
    assert one == other


def test_kappa_allows_for_agreement_on_a_label_that_only_one_rater_has_used():
    kappa = measure_agreement(unfold([[17, 0, 0], [0, 0, 1], [0, 0, 0]]), 3).coefficients["cohen_kappa"]
    assert kappa.value == pytest.approx(0.486, abs=0.001) and kappa.high > 0.8
