import numpy as np
import pytest
from scipy import stats

from scoring.stats.bounds import bound_below, reach_cases


@pytest.mark.parametrize("trials", [1, 1.4, 2, 7, 30.5, 100, 5000, 1_000_000])
@pytest.mark.parametrize("tail", [0.025, 0.0001])
def test_the_exact_bound_is_scipys(trials, tail):
    shares = np.array([0.0005, 0.005, 0.04, 0.3, 0.5, 0.9, 0.999, 1])
    expected = stats.beta.ppf(tail, shares * trials, trials - shares * trials + 1)
    assert bound_below(shares, trials, tail) == pytest.approx(expected, abs=1e-6)
    assert bound_below(0.0, trials, tail) == 0


@pytest.mark.parametrize("level", [0.95, 1 - 0.05 / 3, 1 - 0.05 / 4950])
def test_students_t_is_scipys(level):
    cases = np.array([2, 3, 5, 17, 30, 500, 100_000])
    expected = stats.t.ppf((1 + level) / 2, cases - 1) * np.sqrt(cases / (cases - 1))
    assert reach_cases(1.0, cases, level=level) == pytest.approx(expected, rel=1e-5)
    assert np.isnan(reach_cases(1.0, 1))
