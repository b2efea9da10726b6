import numpy as np
import pytest
from scipy import stats

from annotation.errors import Refusal
from scoring.stats.agreement import Ratings
from scoring.stats.bootstrap import Design
from scoring.stats.panel import (
    compare_held_out,
    compare_paired,
    find_p_value,
    reject_hypotheses,
    run_alt_test,
    student_cdf,
)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 5, 29, 30, 449, 100_000])
def test_students_distribution_matches_scipy(freedom):
    for t in (-40, -4.2, -1, 0, 0.3, 2.5):
        assert student_cdf(t, freedom) == pytest.approx(stats.t.cdf(t, freedom), abs=1e-10)


def test_the_correction_matches_scipy():
    rng = np.random.default_rng(0)
    for size in range(1, 40):
        p = rng.random(size) ** 5
        assert (reject_hypotheses(p) == (stats.false_discovery_control(p, method="by") <= 0.05)).all()


def test_a_constant_lead_is_decided_by_epsilon():
    assert find_p_value(np.zeros(30, int), 0.2) == 0
    assert find_p_value(np.zeros(30, int), 0) == find_p_value(np.ones(30, int), 0.2) == 1


def test_both_comparisons_match_a_loop_over_their_definitions():
    rng = np.random.default_rng(1)
    ratings, mapper = rng.integers(-1, 3, (200, 5)), rng.integers(-1, 4, 200)
    ratings[20:, 4] = -1
    leads, hits = {coder: [] for coder in range(5)}, []
    for row, mapped in zip(ratings, mapper, strict=True):
        for coder, own in enumerate(row):
            others = [label for index, label in enumerate(row) if index != coder and label >= 0]
            if own >= 0 and mapped >= 0 and others:
                leads[coder].append(np.sign(others.count(own) - others.count(mapped)))
                if len(others) > 1 and len(set(others)) == 1:
                    hits.append((mapped == others[0], own == others[0]))
    panel, design = Ratings.of(ratings), Design().cover(200)
    test, held = run_alt_test(panel, mapper, design), compare_held_out(panel, mapper, design)
    assert test.skipped == (4,)
    expected = [stats.ttest_1samp(leads[coder], 0.2, alternative="less").pvalue for coder in range(4)]
    assert [contest.p for contest in test.contests] == pytest.approx(expected)
    assert test.advantage.value == pytest.approx(np.mean([np.mean(np.array(leads[c]) <= 0) for c in range(4)]))
    assert [held.first.value, held.second.value] == pytest.approx(np.mean(hits, axis=0))
    assert held.first.n == len(hits)


def test_raters_who_never_differed_are_not_shown_to_be_equal():
    right = np.ones(30, bool)
    difference = compare_paired(right, right, Design(), "").difference
    assert (difference.low, difference.value, difference.high) == pytest.approx((-0.1157, 0, 0.1157), abs=1e-4)


@pytest.mark.parametrize("epsilon", [-0.1, 2, float("nan")])
def test_epsilon_is_a_share(epsilon):
    with pytest.raises(Refusal, match="from 0 to 1"):
        run_alt_test(Ratings.of(np.zeros((1, 2), int)), np.zeros(1, int), Design(), epsilon)
