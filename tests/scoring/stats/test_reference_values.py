"""Published tables, and the coefficients that irrCAC, statsmodels, scikit-learn and krippendorff give for them."""

import numpy as np
import pytest

from scoring.stats.agreement import measure_agreement
from tests.scoring.stats.samples import quadratic, unfold


def read_digits(text):
    return np.array([[-1 if digit == "." else int(digit) - 1 for digit in word] for word in text.split()])


def assert_values(result, expected):
    assert {name: result.coefficients[name].value for name in expected} == pytest.approx(expected, abs=1e-9)


def test_four_raters_with_gaps():
    """Krippendorff (2011), Computing Krippendorff's Alpha-Reliability; Gwet (2014) uses the same ratings."""
    result = measure_agreement(
        read_digits("123321412... 1233224125.3 .3332342251. 12332441251.").T, 5, distances=quadratic(5)
    )
    expected = {"alpha": 0.7434210526, "alpha_ordinal": 0.8153875038, "ac1": 0.7754440681, "ac2": 0.9140007236}
    assert_values(result, expected)
    assert result.coefficients["alpha"].n == 11
    assert "cohen_kappa" not in result.coefficients


def test_six_diagnoses_a_patient():
    """Fleiss (1971), Psychological Bulletin 76:378-382."""
    ratings = read_digits(
        """444444 222555 233335 555555 222444 113333 333355 113334 114444 555555 144444 124444 222333 144444 224445
        333335 111455 111112 224444 133555 555555 244444 224555 114444 144445 222224 111155 224444 133333 555555"""
    )
    result = measure_agreement(ratings, 5)
    assert_values(result, {"fleiss_kappa": 0.4302445201, "ac1": 0.4478845158})
    by_label = [0.2447552448, 0.2447552448, 0.52, 0.4711272727, 0.5661178068]
    assert [kappa.value for kappa in result.label_kappa] == pytest.approx(by_label)
    assert [share.value * 180 for share in result.prevalence] == pytest.approx([26, 26, 30, 55, 43])


TABLES = {
    "Fleiss, Cohen and Everitt 1969": ([[106, 10, 4], [22, 28, 10], [2, 12, 6]], {"cohen_kappa": 0.4285714286}),
    "SAS PROC FREQ, as recorded by statsmodels": (
        [[0, 4, 1], [0, 8, 0], [0, 1, 5]],
        {"cohen_kappa": 0.4841628959, "weighted_kappa": 0.4501607717, "ac1": 0.5559883155, "ac2": 0.7196721311},
    ),
    "Gwet 2008": ([[118, 5], [2, 0]], {"agreement": 0.944, "cohen_kappa": -0.0233918129, "ac1": 0.9407763376}),
    "Feinstein and Cicchetti 1990, balanced": (
        [[40, 9], [6, 45]],
        {"agreement": 0.85, "cohen_kappa": 0.6995192308, "ac1": 0.7007481297},
    ),
    "Feinstein and Cicchetti 1990, lopsided": (
        [[80, 10], [5, 5]],
        {"agreement": 0.85, "cohen_kappa": 0.3181818182, "ac1": 0.808},
    ),
}


@pytest.mark.parametrize("source", TABLES)
def test_two_raters(source):
    table, expected = TABLES[source]
    assert_values(measure_agreement(unfold(table), len(table), distances=quadratic(len(table))), expected)


def test_interval_matches_the_published_variance():
    """Fleiss, Cohen and Everitt (1969) give this kappa a large-sample variance of 0.002885."""
    kappa = measure_agreement(unfold(TABLES["Fleiss, Cohen and Everitt 1969"][0]), 3).coefficients["cohen_kappa"]
    assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * 0.002885**0.5, rel=0.07)
