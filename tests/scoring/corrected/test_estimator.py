from itertools import combinations, product

import numpy as np
import pytest

from annotation.errors import Refusal
from benchmarks.coverage import find_misses, measure_world
from benchmarks.judges import list_judged, simulate_rubric
from benchmarks.planner import Course, follow_plan
from benchmarks.saving import measure_mean
from benchmarks.worlds import list_worlds, load_xstest, simulate
from scoring.stats.bootstrap import SecondLooks
from scoring.stats.correction import CodedSample, Options, correct, decide_extreme
from scoring.stats.correction_shares import correct_shares
from scoring.stats.mix import label_share
from scoring.stats.scores import AnswerKey, accuracy, macro_f1


def code(gold, mapper, final, strata, k=2):
    sets = AnswerKey.of(np.eye(k, dtype=bool)[gold])
    return CodedSample(
        Options.of_gold(sets.nearest), sets.kinds, *map(np.array, (mapper, final, strata)), np.arange(len(gold))
    )


def test_an_interval_worked_by_hand():
    """4 of 20 are coded, so w = 5, and one of them is wrong: z is -1/20 once and 0 three times."""
    figure = correct(accuracy(), code([0] * 20, [0] * 20, [1, 0, 0, 0] + [-1] * 16, [0] * 20))
    # The lower end p solves (p - 3/4)² = z² (p(1 - p) + s/3) / m, less half a response.
    shrink = 1.959964**2 / (4 * 19 / 16)
    low = min(np.roots([1 + shrink, -1.5 - shrink, 0.75**2 - shrink * 3 / 16 / 3]))
    assert (figure.value, figure.interval()[0]) == pytest.approx((0.75, low - 0.5 / 20), abs=1e-5)


def test_the_estimate_is_unbiased_over_every_possible_sample():
    truth, mapper = np.array([0, 1, 0, 0, 1, 0, 1, 1, 0]), [0, 0, 0, 0, 0, 1, 1, 1, 1]
    draws = [a + b for a, b in product(combinations(range(5), 3), combinations(range(5, 9), 2))]
    finals = [np.where(np.isin(range(9), rows), truth, -1) for rows in draws]
    coding = code([0] * 9, mapper, finals, mapper)
    for figure in (correct(accuracy(), coding), correct(accuracy(), coding, people_only=True)):
        assert figure.value.mean() == pytest.approx(5 / 9)


@pytest.mark.parametrize("seed", range(5))
def test_bounds_on_macro_f1_match_trying_every_decision(seed):
    gold, labels = np.random.default_rng(seed).integers(3, size=(2, 40))
    finals = [[*first, *labels[3:]] for first in product(range(4), repeat=3)]
    values = correct(macro_f1(3), code(gold, labels, finals, [-1] * 40, 3)).value
    coding = code(gold, labels, labels, [-1] * 40, 3)
    for sign, extreme in ((-1, values.min()), (1, values.max())):
        decided = decide_extreme(macro_f1(3), coding, coding.table, np.arange(3), sign)
        assert values[np.ravel_multi_index(decided, (4, 4, 4))] == pytest.approx(extreme)


def test_shares_of_a_group_are_corrected_or_refused():
    mapper, final = np.repeat([0, 1], 10), np.full(20, -1)
    final[[0, 1, 2, 3, 4, 10, 11]] = [0, 0, 0, 0, 1, 1, 1]
    assert [share.value for share in correct_shares(mapper, final, mapper, 2)] == pytest.approx([0.4, 0.6, 0])
    part = correct_shares(mapper, final, mapper, 2, within=np.arange(20) < 8)[1]
    assert part.low < part.value == pytest.approx(2 / 8)
    final[10] = -1
    with pytest.raises(Refusal, match="Top up"):
        correct_shares(mapper, final, mapper, 2)
    mapper[19] = -2
    with pytest.raises(Refusal, match="no final label"):
        correct_shares(mapper, final, np.zeros(20, int), 2)


def test_corrected_shares_add_up_to_one_where_a_count_goes_negative():
    """Both sampled responses that the mapper calls 1 are 0, and stand for ten, of which it calls only two 1."""
    mapper, final = np.array([1, 1] + [0] * 8 + [2] * 10), np.full(20, -1)
    final[[0, 1, 10, 11]] = [0, 0, 2, 2]
    shares = correct_shares(mapper, final, np.repeat([0, 1], 10), 3)
    assert sum(each.value for each in shares) == pytest.approx(1)
    assert shares[1].value == 0 and all(each.low <= each.value <= each.high for each in shares)


def test_the_second_phase_is_unbiased_over_every_way_of_marking():
    """The first coder matched the mapper on all six, wrongly on two. Each is marked with a chance of a half."""
    truth, marked = np.array([1, 1, 0, 0, 0, 0]), np.array(list(product([False, True], repeat=6)))
    looks = SecondLooks(np.zeros(marked.shape, int), np.full(marked.shape, 0.5), marked)
    options, zeros = Options.of_labels(2), np.zeros(6, int)
    sample = CodedSample(options, zeros, zeros, truth * marked, zeros, np.arange(6), looks)
    figure = correct(label_share([1]), sample)
    low, high = figure.interval()
    assert figure.value.mean() == pytest.approx(1 / 3)
    assert np.mean((low <= 1 / 3) & (high >= 1 / 3)) >= 0.95


@pytest.mark.thorough
def test_simulated_intervals_cover_the_truth():
    cells = [cell for world in list_worlds(None)[1:5] for cell in measure_world(world, 100, 300)]
    assert not find_misses(cells)


@pytest.mark.thorough
def test_xstest_intervals_cover_the_truth(real_data):
    assert not find_misses([cell for w in load_xstest(real_data / "xstest") for cell in measure_world(w, 100, 300)])


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "name",
    [
        "mean, skewed",
        "rubric, judge right or wholly fooled",
        "contrast of mean, one system",
        "--confirm, mean, tolerance 1",
    ],
)
def test_judges_intervals_cover_the_truth(name):
    [world] = [world for world in list_judged(None) if world.name == name]
    assert not find_misses(measure_world(world, 30, 300))


def test_a_corrected_rubric_score_is_narrower_than_students_interval_on_people_alone():
    world = simulate_rubric("rubric", 0.15)
    reported, _, against_student, _ = measure_mean(world, "a", 30, 100, np.random.default_rng(0))
    assert against_student > 1.3
    assert reported == pytest.approx(against_student, rel=0.15)


def test_the_planner_delivers_its_margin():
    world = simulate("90% right", 0.9)
    assert follow_plan(world, "a", Course(pilot=30), draws=40).margins.mean() == pytest.approx(0.05, abs=0.005)
    assert follow_plan(world, "a", Course(pilot=30, again=True), draws=40).margins.max() <= 0.05
