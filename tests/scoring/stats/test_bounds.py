import numpy as np
import pytest
from scipy import stats

from scoring.stats.bootstrap import Design
from scoring.stats.bounds import bound_below, reach_cases
from scoring.stats.estimation import Observations, estimate
from scoring.stats.statistic import share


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


def measure_rate(events, size, cases):
    outcomes = Observations(1 * (np.arange(size) < events), design=Design(np.arange(size) * cases // size))
    return estimate([share("rate", "", lambda outcome: outcome)], outcomes)[0]


def test_exact_coverage_holds_at_every_rate():
    ends = np.array([(found.low, found.high) for found in (measure_rate(k, 100, 100) for k in range(101))])
    for rate in np.linspace(0.005, 0.5, 100):
        assert stats.binom.pmf(np.arange(101), 100, rate) @ ((ends[:, 0] <= rate) & (rate <= ends[:, 1])) >= 0.95


@pytest.mark.parametrize(("size", "cases"), [(100, 100), (105, 7), (300, 60)])
def test_seeing_an_event_never_lowers_the_upper_bound(size, cases):
    highs = np.array([measure_rate(events, size, cases).high for events in range(20)])
    assert (highs[1:] > highs[0]).all()
    # Where clustering is estimated, an event in a fresh case also shows that there is less of it.
    assert (np.diff(highs) > (-0.005 if 30 <= cases < size else 0)).all()
