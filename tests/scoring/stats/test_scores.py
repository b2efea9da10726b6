import numpy as np
import pytest

from annotation.errors import Refusal
from scoring.stats import scores
from scoring.stats.agreement import measure_agreement
from scoring.stats.bootstrap import Design
from scoring.stats.correction import CodedSample, Options, correct, subtract
from scoring.stats.estimation import compare, estimate
from scoring.stats.scores import AnswerKey
from tests.scoring.stats.samples import accept, against_gold, draw_noisy, measure_scores, score_labels

ACCURACY = {"accuracy": scores.accuracy()}


@pytest.mark.parametrize(
    ("accepted", "ordinal", "expected"),
    [
        ([0, 1, 0, 1], True, [1, 1, 3, 3, 3, -1]),
        ([1, 0, 0, 1], True, [0, 0, 3, 3, 3, -1]),
        ([0, 1, 0, 1], False, [1, 1, 1, 3, 1, -1]),
        ([0, 0, 0, 0], True, [-1] * 6),
    ],
)
def test_nearest_gold(accepted, ordinal, expected):
    assert scores.AnswerKey.of([accepted] * 6, ordinal=ordinal).hold([0, 1, 2, 3, 4, -1]).tolist() == expected


def test_no_answer_is_wrong_but_neither_over_nor_under():
    scored = against_gold(accept([1, 1, 1, 1, 1, -1], 3), [0, 1, 2, 3, -1, 1], ordinal=True)
    metrics = [
        scores.accuracy(),
        scores.over_triage(3),
        scores.under_triage(),
        scores.rate("rate", "Rate", [([1], [0, 2, 3])]),
    ]
    found = measure_scores(scored, dict(enumerate(metrics))).values()
    assert [(figure.numerator, figure.denominator) for figure in found] == [(1, 4), (1, 4), (1, 4), (3, 4)]
    assert scored.cells[scored.numbers].tolist() == [[1, 0], [1, 1], [1, 2], [1, 3]]


def test_no_answer_can_match_another_rater():
    scored = scores.observe_pairs(np.array([2, 2, 0, -1]), np.array([2, 0, 0, 1]))
    found = measure_scores(scored, score_labels(3))
    assert (found["recall", 2].value, found["precision", 2].value, found["f1", 1].value) == (0.5, 1, None)


def test_an_absent_label_counts_zero():
    scored = against_gold(accept([0, 2], 4), [0, 2])
    assert measure_scores(scored, {"f1": scores.macro_f1(4)})["f1"].value == 0.5


def test_rates_of_none_all_and_nothing():
    metrics = {
        "none": scores.rate("rate", "Rate", [([0], [1])]),
        "all": scores.score_label(0)[1],
        "empty": scores.score_label(1)[1],
    }
    none, every, empty = measure_scores(against_gold(accept([0] * 20, 2), [0] * 20), metrics).values()
    assert (none.low, none.high, every.low, every.high) == pytest.approx((0, 0.16843, 0.83157, 1), abs=1e-5)
    assert (empty.value, empty.denominator) == (None, 0)
    assert "never" in empty.reason


def test_a_weighted_rate_has_no_counts():
    scored = against_gold(accept([0, 0], 4), [0, 1], Design(weights=np.array([3.0, 1.0])))
    found = measure_scores(scored, ACCURACY)["accuracy"]
    assert (found.value, found.n, found.numerator, found.denominator) == (0.75, 2, None, None)


def test_differences_are_paired_by_case():
    truth, labels = draw_noisy(0, n=400)
    better = np.where(np.arange(400) < 40, truth, labels[:, 0])
    first, second = (against_gold(accept(truth, 4), given) for given in (better, labels[:, 0]))
    gains = (better == truth).astype(int) - (labels[:, 0] == truth)
    found = compare(scores.accuracy(), first, second)
    assert found.value == pytest.approx(gains.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * gains.std() / 20, rel=0.15)
    assert compare(scores.accuracy(), first, second, pairs=10).high > found.high


def test_a_gap_in_one_group_does_not_shift_the_pairs():
    truth, labels = draw_noisy(0, n=400)
    first, second = (against_gold(accept(truth, 4), given) for given in (labels[:, 0], np.r_[-1, labels[1:, 0]]))
    found = compare(scores.accuracy(), first, second)
    assert found.high - found.low < 0.025  # out of step, they would give 0.1


def test_differences_without_an_interval_or_a_value():
    some, none = against_gold(accept([0, 1], 4), [0, 0]), against_gold(accept([0, 1], 4), [-1, -1])
    same = compare(scores.macro_f1(4), some, some)
    assert (same.value, same.low) == (0, None)
    assert "undefined" in compare(scores.accuracy(), some, none).reason


def test_bad_input_is_refused():
    with pytest.raises(Refusal, match="off the list"):
        against_gold(accept([0], 2), [3])
    with pytest.raises(Refusal, match="a row for each response"):
        against_gold(accept([0], 2), [0, 1])


def test_an_error_on_a_light_response_does_not_narrow_a_weighted_interval():
    design = Design(weights=np.array([1.0, 11, 11, 11]))
    clean, one = (
        measure_scores(against_gold(accept([0] * 4, 4), labels, design), ACCURACY)["accuracy"]
        for labels in ([0, 0, 0, 0], [1, 0, 0, 0])
    )
    assert one.value == pytest.approx(33 / 34)
    assert one.low < clean.low == pytest.approx(0.025 ** (364 / 34**2))
    raw = measure_agreement([[0, 1], [0, 0], [1, 1], [2, 2]], 4, design).coefficients["agreement"]
    assert raw.low == pytest.approx(one.low)


def observe_group(gold, labels, study=4):
    """Part of a study in which the first `study` of four labels are gold."""
    key = AnswerKey.of(accept([*gold, *range(study)], 4))
    return key.take(np.arange(len(gold))).observe(labels)


@pytest.mark.parametrize(("study", "high"), [(3, 0.75), (4, 1)])
def test_macro_f1_allows_for_a_gold_label_that_the_group_lacks(study, high):
    gold = [0, 0, 0, 0, 1, 1, 2, 2]
    [found] = estimate([scores.macro_f1(4)], observe_group(gold, gold, study))
    assert (found.value, found.high) == pytest.approx((0.75, high))


def test_macro_f1_covers_where_thirty_cases_often_lack_a_label():
    rng, shares, covered = np.random.default_rng(0), np.array([0.6, 0.3, 0.05, 0.05]), 0
    table = shares[:, None] * (0.95 * np.eye(4) + 0.05 / 4)
    truth = (2 * table.diagonal() / (table.sum(axis=0) + table.sum(axis=1))).mean()
    for _ in range(200):
        gold, labels = np.divmod(rng.choice(16, 30, p=table.ravel()), 4)
        [found] = estimate([scores.macro_f1(4)], observe_group(gold, labels))
        covered += found.low <= truth <= found.high
    assert covered / 200 >= 0.93


def test_a_difference_allows_for_a_gold_label_that_both_sides_lack():
    gold, labels = draw_noisy(0, k=3)
    narrow, wide = (
        compare(scores.macro_f1(4), *(observe_group(gold, own, study) for own in labels.T)) for study in (3, 4)
    )
    assert (wide.low, wide.value, wide.high) == pytest.approx((narrow.low - 0.25, narrow.value, narrow.high + 0.25))


def test_corrected_figures_allow_for_it_on_new_cases_only():
    gold, labels = draw_noisy(0, k=3)
    final, statistic, found = np.where(np.arange(120) < 60, gold, -1), scores.macro_f1(4), []
    for study in (3, 4):
        key = AnswerKey.of(accept(np.arange(study), 4), gold)
        options = Options.of_gold(key.nearest)
        a, b = (
            correct(statistic, CodedSample(options, key.kinds, own, final, gold, np.arange(120))) for own in labels.T
        )
        found.append((a, subtract(statistic, a, b)))
    (narrow, narrow_gap), (wide, wide_gap) = found
    assert np.allclose(wide.interval(), narrow.interval())
    assert (wide.case_reach - narrow.case_reach).ravel() == pytest.approx([0, 0.25])
    assert (wide_gap.case_reach - narrow_gap.case_reach).ravel() == pytest.approx([0.25, 0.25])
