import numpy as np
import pytest

from scoring.stats import scores
from scoring.stats.bootstrap import Design, resample
from scoring.stats.statistic import Terms
from tests.scoring.stats.samples import accept, against_gold, measure_scores


@pytest.mark.parametrize(
    ("cases", "size", "kinds"), [(50, 4, 6), (1600, 6, 12), (20_000, 1, 4)], ids=["kept", "chunked", "collapsed"]
)
def test_resamples_have_the_mean_and_variance_of_drawing_cases(cases, size, kinds):
    rng = np.random.default_rng(0)
    kind, terms = rng.integers(kinds, size=cases * size), rng.random((kinds, 3))
    weights = rng.choice([1, 2.5], cases * size)
    each = (terms[kind] * weights[:, None]).reshape(cases, size, 3).sum(axis=1)
    sums = resample(kind, Terms.join(terms.T, kinds), Design(np.arange(cases * size) // size, weights))
    spread = each.std(axis=0) * cases**0.5
    assert sums.total == pytest.approx(each.sum(axis=0))
    assert (abs(sums.draws.mean(axis=0) - sums.total) < 0.1 * spread).all()
    assert sums.draws.std(axis=0) == pytest.approx(spread, rel=0.06)


@pytest.mark.parametrize("density", [0, 0.01, 0.5])
def test_sparse_terms_multiply_as_dense_ones_do(density):
    rng = np.random.default_rng(0)
    left, right = (rng.random(shape) * (rng.random(shape) < density) for shape in ((30, 80), (80, 200)))
    weights, terms = (Terms.gather(*dense.nonzero(), dense[dense != 0], dense.shape) for dense in (left, right))
    assert terms.add_up(left) == pytest.approx(left @ right)
    assert terms.mix(weights).add_up(np.eye(30)) == pytest.approx(left @ right)
    assert terms.transposed.add_up(right[0]) == pytest.approx(right @ right[0])
    assert terms.column(7) == pytest.approx(right[:, 7])


def test_intervals_cover_the_truth_when_responses_of_a_case_are_alike():
    rng, cases, covered = np.random.default_rng(0), np.arange(480) // 8, 0
    for _ in range(300):
        wrong = rng.random(480) < rng.beta(0.6, 1.4, 60)[cases]
        scored = against_gold(accept([0] * 480, 2), wrong.astype(int), Design(cases))
        found = measure_scores(scored, {"accuracy": scores.accuracy()})["accuracy"]
        covered += found.low <= 0.7 <= found.high
    assert 0.91 <= covered / 300 <= 0.98
