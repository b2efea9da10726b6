import json

import pytest
from django.core.management import CommandError

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Assignment
from annotation.rounds.design import Draw
from annotation.rounds.sampling import mark_tuning, top_up_round
from annotation.rounds.weights import read_sample
from tests.builders import decide, make_response, make_responses, make_round, rate


def sample(study, **options):
    return read_sample(Ledger(study), study.codebook.primary, **options)


def list_waiting(study):
    """In the order in which coders get them."""
    slots = Assignment.objects.filter(round__study=study).exclude(response__ratings__rater__kind="coder")
    return list(dict.fromkeys(slot.response for slot in slots.order_by("id")))


def code(responses, second="home"):
    for response in responses:
        rate(response, "a", "home")
        rate(response, "b", second)


def mask(study, responses):
    return Ledger(study).responses.mask_of(response.pk for response in responses)


@pytest.fixture
def labels_file(tmp_path):
    def write(items):
        (tmp_path / "labels.csv").write_text("item,label\n" + "".join(f"i{item},home\n" for item in items))
        return ["import", "trial", tmp_path / "labels.csv", "--set", "coder=a"]

    return write


def test_two_rounds_merge_into_one_design(study):
    make_responses(study, 20)
    make_round(study, "one", size=5, seed=1)
    make_round(study, "two", size=5, seed=2)
    found = sample(study)
    assert set(found.weights[found.drawn]) == {20 / found.drawn.sum()} and not found.thin.any()


def test_a_top_up_mends_strata_that_crossing_left_thin(study):
    for number in range(40):
        make_response(study, f"i{number}", attributes={"a": str(number % 2), "b": str(number // 10)})
    make_round(study, "one", size=4, by=["a"], seed=1)
    make_round(study, "two", size=8, by=["b"], seed=1)
    assert sample(study).thin.any()
    with pytest.raises(Refusal, match="need at least"):
        top_up_round(study, "two", Draw(size=1))
    top_up_round(study, "two", Draw(size=12))
    found = sample(study)
    assert not found.thin.any() and found.weights.sum() == pytest.approx(40)


def test_a_targeted_round_stands_for_itself_once_finished(study):
    responses = make_responses(study, 10)
    for index, response in enumerate(responses):
        rate(response, "gpt", None if index < 2 else "home", "mapper")
    make_round(study, "failures", 1, failures_of=["gpt"])
    rate(responses[0], "a", "home")
    assert not sample(study).targeted.any() and "unfinished" in sample(study).notices[0]
    rate(responses[1], "a", "home")
    assert sample(study).weights.tolist() == [1, 1] + [0] * 8


def test_imported_labels_are_targeted_unless_declared_or_complete(study, run, labels_file):
    make_responses(study, 10)
    run(*labels_file(range(4)))
    assert (sample(study).targeted.sum(), sample(study).thin.sum()) == (4, 6)
    with pytest.raises(CommandError, match="no attribute 'typo'"):
        run(*labels_file(range(4)), "--random-sample", "--strata", "typo")
    run(*labels_file(range(4)), "--random-sample")
    assert sample(study).weights.tolist() == [2.5] * 4 + [0] * 6
    assert "Nothing changed" in run(*labels_file(range(4)), "--random-sample")
    run(*labels_file(range(10)))
    assert sample(study).drawn.all() and set(sample(study).weights) == {1}


def test_unexplained_labels_after_a_draw_stay_out_even_after_a_top_up(study, run, labels_file):
    make_responses(study, 20)
    round = make_round(study, size=5)
    rest = study.responses.exclude(picks__round=round).values_list("item__key", flat=True)
    run(*labels_file([key[1:] for key in rest[:4]]))
    top_up_round(study, "main", Draw(size=5))
    assert set(sample(study).weights) == {0, 2}


@pytest.mark.thorough
@pytest.mark.parametrize("new_round", [False, True])
def test_a_later_wave_changes_no_figure_until_it_is_settled(study, run, new_round):
    for index, response in enumerate(make_responses(study, 60)):
        rate(response, "gpt", "home" if index % 4 else "visit", "mapper")
    make_round(study, size=14, mapper="gpt", seed=1)
    for index, response in enumerate(list_waiting(study)):
        for coder in "ab":
            rate(response, coder, "home" if index % 3 else "visit")

    def figures():
        commands = (["score"], ["score", "--corrected", "--labels", "gpt"], ["agreement"])
        rows = [row for name, *rest in commands for row in json.loads(run(name, "trial", *rest, "--json"))["rows"]]
        wanted = ("accuracy", "accuracy_people", "macro_f1", "weighted:agreement")
        return [(row["value"], row["low"], row["high"], row["n"]) for row in rows if row["statistic"] in wanted]

    before, first = figures(), sample(study)
    assert before and all(value is not None for value, *_ in before)
    if new_round:
        make_round(study, "second", size=20, seed=2)
    else:
        top_up_round(study, "main", Draw(size=20, mapper="gpt"))
    later = list_waiting(study)
    code(later[:5])
    found = sample(study)
    assert figures() == before and (found.weights == first.weights).all() and not found.targeted.any()
    assert (found.pending == mask(study, later)).all()
    assert [notice[:19] for notice in found.notices] == ["More is being coded"]
    assert "More is being coded" in run("score", "trial")
    assert sample(study, every_wave=True).drawn.sum() == 14 + len(later)

    code(later[5:-1])
    code(later[-1:], second="visit")
    assert figures() == before
    decide(later[-1], "home")
    found = sample(study)
    assert found.drawn.sum() == 14 + len(later) and not found.pending.any() and not found.notices


def test_each_system_moves_on_when_its_own_part_is_settled(study):
    make_responses(study, 20, ("alpha", "beta"))
    make_round(study, per_system=4)
    code(list_waiting(study))
    top_up_round(study, "main", Draw(per_system=6))
    code(response for response in list_waiting(study) if response.system == "beta")
    found, alpha = sample(study), Ledger(study).responses.system.equals("alpha")
    assert (set(found.weights[alpha]), set(found.weights[~alpha])) == ({0, 5}, {0, 2})
    assert (found.pending[alpha].sum(), found.pending[~alpha].sum()) == (6, 0)


def test_a_wave_with_open_disputes_keeps_its_bounds_during_a_top_up(study):
    make_responses(study, 20)
    make_round(study, size=4)
    code(list_waiting(study), second="visit")
    top_up_round(study, "main", Draw(size=6))
    assert (sample(study).drawn.sum(), sample(study).pending.sum()) == (4, 6)


def test_a_finished_round_in_other_strata_waits_for_a_top_up(study):
    for number in range(40):
        make_response(study, f"i{number}", attributes={"a": str(number % 2), "b": str(number // 10)})
    make_round(study, "one", size=4, by=["a"], seed=1)
    make_round(study, "two", size=8, by=["b"], seed=1)
    code(list_waiting(study))
    found = sample(study)
    assert set(found.weights) == {0, 10} and not found.thin.any() and "Top up the round" in found.notices[0]


def test_a_provisional_sample_stops_at_each_stratums_first_uncoded_response_and_not_at_a_dispute(study):
    make_responses(study, 40, ("alpha", "beta"))
    make_round(study, per_system=2)
    code(finished := list_waiting(study))
    top_up_round(study, "main", Draw(per_system=10))
    alpha, beta = ([r for r in list_waiting(study) if r.system == name] for name in ("alpha", "beta"))
    code(alpha[:3] + alpha[4:] + beta[:6] + beta[7:])
    code([beta[6]], second="visit")
    found = sample(study, provisional=True)
    assert (found.drawn == mask(study, finished + alpha[:3] + beta)).all()
    assert (found.pending == mask(study, alpha[3:])).all()
    assert set(found.weights) == {0, 8, 40 / 12}


def test_a_round_of_everything_is_provisional_like_any_other(study):
    make_responses(study, 12)
    make_round(study)
    order = list_waiting(study)
    code(order[1:3] + order[5:])
    assert sample(study, provisional=True).thin.all()
    code(order[:1])
    assert sample(study, provisional=True).weights[mask(study, order[:3])].tolist() == [4, 4, 4]
    assert sample(study, provisional=True).drawn.sum() == 3


@pytest.mark.thorough
def test_a_stratum_that_tuning_left_thin_is_collapsed_within_its_system(study, run):
    for index, response in enumerate(make_responses(study, 40, ("alpha", "beta"))):
        rate(response, "gpt", "home" if index % 8 else "visit", "mapper")
    make_round(study, per_system=10, mapper="gpt", seed=1)
    # The same seed draws the start of the same order: two from each stratum.
    mark_tuning(make_round(study, "pilot", per_system=4, mapper="gpt", seed=1, where={"system": "alpha"}))
    code(list_waiting(study))
    found, alpha = sample(study), Ledger(study).responses.system.equals("alpha")
    assert (set(found.weights[alpha]), set(found.weights[~alpha])) == ({0, 1, 6}, {0, 2.5, 35 / 8})
    assert found.collapsed == 1 and "One stratum was collapsed" in found.notices[0]
    assert sample(study, every_wave=True).thin.sum() == 3
    rows = json.loads(run("score", "trial", "--corrected", "--labels", "gpt", "--json"))["rows"]
    assert None not in [row["value"] for row in rows if row["statistic"] == "accuracy"]


def test_tuning_joins_nothing_that_no_draw_could_reach(study):
    for number in range(20):
        make_response(study, f"i{number}", attributes={"part": "ab"[number % 2]})
    make_round(study, "pilot", size=3, where={"part": "a"}, tuning=True)
    make_round(study, size=4, where={"part": "b"})
    code(list_waiting(study))
    assert sample(study).thin.sum() == 7 and not sample(study).notices


def test_a_top_up_of_one_part_serves_that_part_and_takes_nothing_from_the_whole(study):
    for number in range(40):
        make_response(study, f"i{number}", attributes={"part": "ab"[number < 1]})
    make_round(study, size=4, seed=1)
    top_up_round(study, "main", Draw(size=9, where={"part": "a"}))
    code(list_waiting(study))
    part = Ledger(study).responses.column("part").equals("a")
    assert set(sample(study, within=part).weights[part]) == {0, 3}
    assert set(sample(study).weights) == {0, 10}


def test_a_second_round_with_more_coders_reopens_nothing(study):
    make_responses(study, 20)
    make_round(study, coders=1, size=10)
    for response in list_waiting(study):
        rate(response, "a", "home")
    make_round(study, "second", size=8)
    assert (sample(study).drawn.sum(), sample(study).pending.sum()) == (10, 8)


def test_quotas_give_each_system_its_own_number_in_one_wave(study):
    make_responses(study, 10, ("alpha", "beta", "gamma"))
    make_round(study, per_system=4)
    round = make_round(study, "second", quotas=[("alpha", "", 6), ("gamma", "", 1)])
    assert list(round.strata.filter(drawn__gt=0).values_list("name", "drawn")) == [("alpha", 6), ("gamma", 1)]
    assert sample(study, every_wave=True).drawn.sum() == 19
