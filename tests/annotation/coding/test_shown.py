"""An answer is stored under the codebook version that its coder was shown."""

import pytest

from annotation.labels import Ledger, State
from annotation.lifecycle import set_frozen
from annotation.models import Assignment, Exposure, Pick, Rating, Round, Study
from annotation.rounds.practice import mark_practice
from annotation.versions import revise_codebook
from tests.annotation.coding.test_api import Coder, expire
from tests.builders import make_response, make_round, make_study

SCALE3 = 'instructions = "Code it."\n[[fields]]\nkey = "urgency"\nscale = "ordinal"\nlabels = ["1", "2", "3"]\n'
SCALE5 = SCALE3.replace('"3"', '"3", "4", "5"')
REWORDED = SCALE3.replace("Code it.", "Code the advice.")


@pytest.fixture
def ann(db):
    study = make_study(codebook=SCALE3)
    make_response(study)
    make_round(study, coders=1)
    return Coder(study, "ann")


def revise(source):
    revise_codebook(Study.objects.get(), source)


def stored():
    return [(rating.version.number, rating.values["urgency"]) for rating in Rating.objects.order_by("id")]


def final():
    study = Study.objects.get()
    position = Ledger(study).finals(study.codebook.primary).labels[0]
    return study.codebook.primary.outcomes[position] if position >= 0 else None


def read(coder, key):
    return coder.client.get(f"/api/v1/assignments/{key}/").json()


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "claimed before the upgrade"])
@pytest.mark.parametrize("lapsed", [False, True], ids=["held", "expired"])
def test_an_answer_to_the_old_scale_is_kept_under_it_and_coded_again(ann, lapsed, recorded):
    key = ann.next()
    if not recorded:
        Assignment.objects.update(shown=None)
    if lapsed:
        expire()
        bob = Coder(ann.member.study, "bob")
        bob.skip(bob.next())
    revise(SCALE5)
    refusal = ann.put(key, "5")
    assert refusal.status_code == 400 and "shown version 1" in refusal.json()["error"]["message"]
    reply = ann.put(key, "3", note="Hard.", next=True).json()
    assert (reply["late"], reply["codebook_version"]) == ("outdated", 1) and "coded again" in reply["notice"]
    assert [reply["next"][name] for name in ("codebook_version", "values", "note")] == [2, {}, "Hard."]
    assert ann.put(key, "3", note="Hard.").json()["late"] == "outdated"
    assert (stored(), final()) == ([(1, "3")], None)
    assert not Ledger(Study.objects.get()).any_field(State.DISPUTED).any()
    assert ann.put(reply["next"]["assignment"], "5").json()["late"] is None
    assert (stored(), final(), ann.next()) == ([(1, "3"), (2, "5")], "5", "finished")


def test_a_slot_claimed_before_the_upgrade_but_after_the_change_counts(ann):
    revise(SCALE5)
    key = ann.next()
    Assignment.objects.update(shown=None)
    assert (ann.put(key, "5").json()["late"], final()) == (None, "5")


def test_a_client_that_names_its_version_is_believed(ann):
    key = ann.next()
    revise(SCALE5)
    assert ann.next() == key
    assert ann.put(key, "3", codebook_version=1).json()["late"] == "outdated"
    assert "no version 7" in ann.put(key, "3", codebook_version=7).json()["error"]["message"]
    assert (ann.next(), final()) == (key, None)
    ann.put(key, "3")
    assert (stored(), final()) == ([(1, "3"), (2, "3")], "3")


@pytest.mark.parametrize("source", [SCALE5, REWORDED], ids=["other labels", "reworded"])
def test_a_late_answer_does_not_displace_one_to_the_present_codebook(ann, source):
    key = ann.next()
    revise(source)
    ann.put(ann.next(), "1")
    for _ in range(2):
        assert ann.put(key, "3", codebook_version=1).json()["late"] == "superseded"
    assert (stored(), final(), read(ann, key)["values"]) == ([(2, "1"), (1, "3")], "1", {"urgency": "1"})


def test_a_reworded_codebook_still_counts(ann):
    key = ann.next()
    revise(REWORDED)
    assert ann.put(key, "3").json()["notice"] == ""
    assert (stored(), final(), ann.next()) == ([(1, "3")], "3", "finished")
    read(ann, key)
    ann.put(key, "2")
    assert (stored(), final()) == ([(1, "3"), (2, "2")], "2")


def test_reading_an_assignment_again_shows_the_present_codebook(ann):
    key = ann.next()
    expire()
    bob = Coder(ann.member.study, "bob")
    bob.skip(bob.next())
    revise(SCALE5)
    assert read(ann, key)["codebook_version"] == 2
    assert (ann.put(key, "5").json()["late"], final()) == (None, "5")
    assert ann.put(key, "4").json()["codebook_version"] == 2


def test_reading_writes_nothing_to_a_frozen_study(ann):
    key = ann.next()
    revise(SCALE5)
    set_frozen(Study.objects.get(), True)
    assert (read(ann, key)["codebook_version"], Assignment.objects.get().shown) == (2, 1)


def test_a_late_answer_takes_no_slot_from_a_colleague(ann):
    key = ann.next()
    expire()
    revise(SCALE5)
    bob = Coder(ann.member.study, "bob")
    taken = bob.next()
    assert ann.put(key, "3").json()["late"] == "outdated"
    bob.put(taken, "4")
    revise(SCALE3)
    assert final() is None


def test_practice_under_the_old_scale_gets_no_feedback_and_is_not_the_first_try(ann):
    practice = make_round(ann.member.study, "warm-up", practice=True, pass_mark=1)
    Pick.objects.filter(round=practice).update(answer={"urgency": "2"})
    key = ann.next()
    revise(SCALE5)
    for _ in range(2):
        reply = ann.put(key, "3", next=True).json()
        assert (reply["feedback"], reply["next"]["practice"], reply["next"]["feedback"]) == (None, True, None)
    assert not Exposure.objects.exists()
    assert ann.put(ann.next(), "2").json()["feedback"]["right"]
    assert ann.put(key, "1").json()["feedback"] is None
    mark = mark_practice(Round.objects.get(pk=practice.pk), ann.member.rater_id)
    assert (mark.right, mark.answered, stored()) == (1, 1, [(1, "3"), (2, "2"), (1, "1")])
