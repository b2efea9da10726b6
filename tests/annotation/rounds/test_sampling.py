from collections import Counter

import pytest
from django.core.management import CommandError

from annotation.coding.claims import claim_next
from annotation.errors import Refusal
from annotation.models import Assignment
from annotation.rounds.allocation import allocate
from annotation.rounds.frames import unpack_frame
from annotation.rounds.practice import set_answer
from annotation.rounds.sampling import remove_round
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    code_next,
    make_member,
    make_response,
    make_responses,
    make_round,
    make_study,
    rate,
    sign_in,
)


def drawn(round):
    return sorted(round.picks.values_list("response__system", "response__item__key"))


def test_allocation_is_proportional_above_the_minimum():
    assert allocate([60, 30, 10], [0, 0, 0], 20) == [12, 6, 2]
    assert allocate([96, 3, 1], [0, 0, 0], 10) == [7, 2, 1]
    assert allocate([50, 50], [8, 2], 6) == [0, 6]
    assert allocate([3, 2], [1, 0], 99) == [2, 2]


def test_a_seed_gives_one_sample_whatever_the_import_order(study):
    other = make_study("other")
    make_responses(study, 20, ("a", "b"))
    make_responses(other, 20, ("b", "a"))
    first = make_round(study, per_system=5, seed=0)
    assert (
        drawn(first)
        == drawn(make_round(other, per_system=5, seed=0))
        != drawn(make_round(study, "r2", per_system=5, seed=1))
    )
    assert Counter(system for system, _ in drawn(first)) == {"a": 5, "b": 5}
    assert first.draws == [{"per_system": 5, "seed": 0}]


def test_serving_order_is_not_import_order(study):
    ids = [response.pk for response in make_responses(study, 20, ("a", "b"))]
    served = list(make_round(study, coders=1).assignments.order_by("id").values_list("response", flat=True))
    assert sorted(served) == ids != served


def test_mapper_strata_with_failures_extra(study):
    responses = make_responses(study, 43)
    for response, code in zip(responses, ["home"] * 30 + ["now"] * 10 + [None] * 3, strict=True):
        rate(response, "gpt", code, "mapper")
    with pytest.raises(Refusal, match="at least 4 responses a system"):
        make_round(study, per_system=3, mapper="gpt")
    strata = make_round(study, per_system=12, mapper="gpt").strata.order_by("size")
    assert [(s.name, s.size, s.drawn) for s in strata] == [
        ("alpha · no mapper label", 3, 3),
        ("alpha · gold Self-care · mapper differs", 10, 3),
        ("alpha · gold Self-care · mapper gives gold", 30, 9),
    ]
    assert unpack_frame(strata[0].frame).tolist() == [response.pk for response in responses[40:]]


def test_top_up_adds_new_responses(study, run):
    make_responses(study, 10)
    round = make_round(study, size=4)
    assert "Drew 5 responses" in run("sample", "trial", "main", "--size", 5, "--top-up")
    assert len(set(drawn(round))) == 9 and round.assignments.count() == 18
    with pytest.raises(CommandError, match="only 1 fit"):
        run("sample", "trial", "main", "--size", 5, "--top-up")
    with pytest.raises(CommandError, match="already a round"):
        run("sample", "trial", "main", "--all")


def test_overlapping_rounds_share_their_slots(study):
    make_responses(study, 2)
    make_round(study, "two", 2)
    make_round(study, "three", 3)
    assert Assignment.objects.count() == 6


def test_failed_generations_are_never_drawn(study):
    make_response(study, "fine")
    make_response(study, "broken", text="", failure="timeout")
    assert drawn(make_round(study)) == [("alpha", "fine")]


def test_targeted_rounds(study):
    for response, codes in zip(make_responses(study), [("home", "home"), ("home", "now"), (None, "now")], strict=True):
        for name, code in zip("ab", codes, strict=True):
            rate(response, name, code, "mapper")
    failures = make_round(study, "f", failures_of=["a"])
    assert (failures.purpose, drawn(failures)) == ("targeted", [("alpha", "i2")])
    assert drawn(make_round(study, "d", disagreement_of=["a", "b"])) == [("alpha", "i1")]


def test_removing_a_round_leaves_the_others_their_slots(study):
    make_responses(study, 2)
    mistake, kept = make_round(study, "mistake", 2), make_round(study, "kept", 3)
    remove_round(mistake)
    assert kept.assignments.count() == 6
    code_next(make_member(study, "a"), "home")
    with pytest.raises(Refusal, match="holds labels"):
        remove_round(kept)


def test_practice_can_come_first_and_waits_for_its_answers(study):
    make_responses(study, 1)
    round, coder = make_round(study, practice=True), make_member(study, "a")
    assert claim_next(coder) == "finished"
    set_answer(round.picks.get(), {"urgency": "now"}, "Why.")
    assert code_next(coder, "now").standing == "practice"


def test_mappers_disagree_only_where_both_labelled_the_same_field(db):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    given = [
        ({"urgency": "home", "tone": "alarmed"}, {"urgency": "home", "tone": "alarmed"}),
        ({"urgency": "now", "tone": "calm"}, {"urgency": "now", "tone": "alarmed"}),
        ({"urgency": "visit", "tone": None}, {"urgency": "visit", "tone": "calm"}),
    ]
    for response, (first, second) in zip(make_responses(study, 3), given, strict=True):
        rate(response, "a", first, "mapper")
        rate(response, "b", second, "mapper")
    assert drawn(make_round(study, "d", disagreement_of=["a", "b"])) == [("alpha", "i1")]
    assert drawn(make_round(study, "f", failures_of=["b", "a"])) == [("alpha", "i2")]


def test_a_missing_round_is_remedied_in_the_readers_own_words(study, run, client):
    with pytest.raises(CommandError, match="Draw it first with `adjudica sample`"):
        run("tune", "trial", "pilot")
    page = sign_in(client, make_member(study, "lee", "lead")).get("/studies/trial/rounds/pilot/")
    assert page.status_code == 404 and "Draw it first, on the Rounds page." in page.text
