import numpy as np
import pytest
from scipy.stats import ttest_rel

from scoring.figures.differences import measure_differences
from scoring.figures.rows import Group, Place
from scoring.figures.weighting import Labelling, Sampling
from scoring.stats import scores
from scoring.stats.bootstrap import Design, SecondLooks
from scoring.stats.estimation import compare, estimate
from tests.scoring.stats.samples import against_gold


def simulate(rng, n=240, cases=None):
    gold = rng.integers(3, size=n)
    labels = [np.where(rng.random(n) < skill, gold, rng.integers(4, size=n)) for skill in (0.7, 0.6)]
    return [against_gold(np.eye(3, dtype=bool)[gold], own, Design(cases=cases)) for own in labels]


@pytest.mark.parametrize("pairs", [1, 55])
def test_accuracy_gives_the_paired_t_interval(pairs):
    first, second = simulate(np.random.default_rng(0))
    ours = compare(scores.accuracy(), first, second, pairs)
    theirs = ttest_rel(*(1.0 * np.equal(*side.cells[side.numbers].T) for side in (first, second)))
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval(1 - 0.05 / pairs)))


def test_clustered_intervals_match_resampling():
    first, second = simulate(np.random.default_rng(1), cases=np.arange(240) // 3)
    metrics = {"accuracy": scores.accuracy(), "macro": scores.macro_f1(3), "recall": scores.score_label(0)[1]}
    counts = np.random.default_rng(0).multinomial(80, np.full(80, 1 / 80), 2000).repeat(3, axis=1)
    for statistic in metrics.values():
        ours = compare(statistic, first, second)
        a, b = (statistic.read(side.cells[side.numbers]).add_up for side in (first, second))
        low, high = np.quantile(statistic.value(a(counts)) - statistic.value(b(counts)), [0.025, 0.975])
        assert ours.value == pytest.approx(statistic.value(a(np.ones(240))) - statistic.value(b(np.ones(240))))
        assert ours.high - ours.low == pytest.approx(high - low, rel=0.1)


def test_two_samples_need_not_draw_the_same_items():
    """Each system has 6 items, and a sample of 4 with weights 2, 2, 1, 1."""
    weights = np.array([2, 2, 0, 0, 1, 1, 0, 0, 2, 2, 1, 1], float)
    labels = np.array([0, 0, -1, -1, 1, 1, -1, -1, 0, 1, 1, 1])
    none, items = np.zeros(12, bool), np.arange(12) % 6
    labelling = Labelling(labels, none, Design(cases=items), sampling=Sampling(weights, weights > 0, none, none, none))
    groups = [Group(np.arange(6), Place("a")), Group(np.arange(6, 12), Place("b"))]
    gold = scores.AnswerKey.of(np.tile([True, False], (12, 1)))
    [row] = measure_differences([scores.accuracy()], gold, labelling, items, groups).rows
    assert (row.value, row.basis) == (pytest.approx(4 / 6 - 2 / 6), "sample")


@pytest.mark.parametrize("weights", [None, np.tile([40.0, 50.0], 50)])
@pytest.mark.parametrize(
    "statistic", [scores.mean("mean", "Mean", np.asarray, (0, 4)), scores.pass_rate("r", "R", [1])]
)
def test_intervals_allow_for_what_the_second_looks_could_have_missed(statistic, weights):
    """25 looks that changed nothing leave room for 13.7% of labels to be wrong, however many each stands for."""
    labels = np.arange(100) % 2
    looks = SecondLooks(labels, np.full(100, 0.25), np.arange(100) < 25)
    side = scores.NoGold.of(np.ones(100, bool), 0).observe(labels, Design(weights=weights, looks=looks))
    missed = (1 - 0.025 ** (1 / 25)) * statistic.bounds[1]
    [own], gap = estimate([statistic], side), compare(statistic, side, side)
    assert own.high - own.value == pytest.approx(missed)
    assert (gap.low, gap.high) == pytest.approx((-missed, missed))
