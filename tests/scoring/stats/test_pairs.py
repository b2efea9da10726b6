from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from scoring.stats.bootstrap import Design
from scoring.stats.bounds import Units, bound_share, find_design_size
from scoring.stats.bradley_terry import Fit
from scoring.stats.correction import CERTAIN, CodedSample, correct
from scoring.stats.estimation import estimate, linearise
from scoring.stats.pairs import SHARES_OF_A, Matchups
from scoring.stats.statistic import difference


def play(seed, count, size):
    random = np.random.default_rng(seed)
    first = random.integers(count, size=size)
    systems = np.column_stack([first, (first + random.integers(1, count, size)) % count])
    leads = random.normal(size=count)[systems] @ [1, -1] + random.logistic(size=size)
    return Matchups.of(systems, count), np.digitize(-leads, [-0.4, 0.4])


def fit_by_regression(systems, verdicts, count, weights):
    rows = np.eye(count)[systems[:, 0]] - np.eye(count)[systems[:, 1]]
    shares = SHARES_OF_A[verdicts]
    model = LogisticRegression(C=1e12, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    model.fit(np.vstack([rows, rows])[:, 1:], np.repeat([1, 0], len(rows)), np.append(shares, 1 - shares) * weights)
    strengths = np.append(0, model.coef_[0])
    return strengths - strengths.mean()


@pytest.mark.parametrize(("seed", "count"), list(enumerate([2, 3, 5, 8, 13, 30])))
def test_strengths_are_those_of_a_logistic_regression(seed, count):
    key, verdicts = play(seed, count, 60 * count)
    weights = np.random.default_rng(seed).integers(1, 4, len(verdicts)).astype(float)
    found = estimate(
        [key.tournament.strength(each) for each in range(count)], key.observe(verdicts, Design(None, weights))
    )
    expected = fit_by_regression(key.systems, verdicts, count, np.tile(weights, 2))
    assert [each.value for each in found] == pytest.approx(expected, abs=1e-6)
    assert all(each.low < each.value < each.high for each in found)


def test_gradients_are_those_of_small_steps():
    key, verdicts = play(1, 4, 200)
    games, seen = key.tournament, key.observe(verdicts)
    for statistic in (games.strength(2), *(difference(of(0), of(3)) for of in (games.strength, games.win_rate))):
        sums = seen.add_terms(statistic)[1]
        steps = 1e-4 * np.eye(len(sums))
        slopes = (statistic.value(sums + steps) - statistic.value(sums - steps)) / 2e-4
        assert statistic.differentiate(sums) == pytest.approx(slopes, abs=1e-7)


def test_only_the_largest_group_with_wins_both_ways_is_fitted():
    wins = np.zeros((8, 8))
    for winner, loser in [(0, 1), (1, 2), (2, 0), (0, 1), (3, 0), (1, 4), (5, 6), (6, 5)]:
        wins[winner, loser] += 1
    strengths = Fit(wins).strengths
    assert np.isfinite(strengths).tolist() == [True] * 3 + [False] * 5
    assert np.nansum(strengths) == pytest.approx(0, abs=1e-9)
    assert np.isnan(Fit(np.triu(np.ones((3, 3)), 1)).strengths).all()


def test_a_long_lopsided_chain_converges():
    wins = 999 * np.eye(40, k=1) + np.eye(40, k=-1)
    assert -np.diff(Fit(wins).strengths) == pytest.approx(np.full(39, np.log(999)))


def test_a_failed_generation_forfeits_and_no_answer_is_a_tie():
    failed = [[False, True], [True, False], [True, False], [True, True], [False, False]]
    key = Matchups.of(np.array([[0, 1]] * 5), 2, failed)
    assert estimate([key.tournament.win_rate(0)], key.observe(np.full(5, 3)))[0].value == pytest.approx(2 / 5)


def test_ties_alone_still_give_an_interval():
    key = Matchups.of(np.array([[0, 1]] * 10), 2)
    [found] = estimate([key.tournament.strength(0)], key.observe(np.ones(10, int)))
    assert found.low < found.value == 0 < found.high


def test_a_sweep_s_difference_allows_for_as_many_losses_as_its_win_rate():
    key = Matchups.of(np.array([[0, 1]] * 40), 2)
    rates = [key.tournament.win_rate(system) for system in (0, 1)]
    rate, gap = estimate([rates[0], difference(*rates)], key.observe(np.zeros(40, int)))
    assert (gap.low, gap.high) == pytest.approx((2 * rate.low - 1, 1), abs=0.01)


@pytest.mark.parametrize("count", [3, 6])
def test_among_ties_a_strength_allows_for_whole_cases_that_were_missed(count):
    couples = np.array(list(combinations(range(count), 2)))
    key, cases = Matchups.of(np.tile(couples, (40, 1)), count), np.arange(40).repeat(len(couples))
    swept = np.where((cases < 3) & (key.systems[:, 0] == 0), 0, 1)
    tied, ahead = (
        linearise(key.tournament.strength(0), key.observe(verdicts, Design(cases)))
        for verdicts in (np.ones_like(swept), swept)
    )
    assert ahead.value < tied.high < 1.5 * ahead.value


def test_a_win_rate_whose_variance_is_only_rounding_keeps_its_interval():
    low, high = bound_share(0.5, find_design_size(0.5, np.logspace(-23, -14, 10)), Units(40, 40, 120), counts=False)
    assert low == pytest.approx(0.5 * 0.025 ** (1 / 40)) and high == pytest.approx(1 - low)


def test_with_every_pair_coded_a_correction_is_people_s_own_figure():
    key, verdicts = play(2, 4, 300)
    games, cases = key.tournament, np.arange(300) // 3
    sample = CodedSample(games.options, key.kinds, 2 - verdicts, verdicts, np.full(300, CERTAIN), cases)
    for statistic in (games.strength(1), difference(games.win_rate(0), games.win_rate(1))):
        plain, found = linearise(statistic, key.observe(verdicts, Design(cases))), correct(statistic, sample)
        assert np.ravel(found.interval(new_cases=True)) == pytest.approx([plain.low, plain.high])
        assert np.ravel(found.interval()) == pytest.approx([plain.value] * 2)


def test_a_correction_solves_for_the_corrected_wins_though_match_ups_are_sparse():
    key, truth = play(3, 20, 4000)
    favoured = key.systems == 0
    mapper = np.where(favoured.any(axis=1) & (np.arange(4000) % 3 == 0), 2 * favoured[:, 1], truth)
    drawn = np.arange(4000) % 5 == 0
    sample = CodedSample(key.tournament.options, key.kinds, mapper, np.where(drawn, truth, -1), 0, np.arange(4000))
    assert (sample.table < 0).any()
    strength = key.tournament.strength(0)
    exact = strength.value(sample.options.add_terms(strength, sample.table))
    assert correct(strength, sample).value == pytest.approx(exact)
