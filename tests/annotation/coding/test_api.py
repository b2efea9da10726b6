import json
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone
from rest_framework.test import APIClient

from annotation.accounts.members import retire_member
from annotation.coding.claims import Idle, claim_next
from annotation.labels import Ledger, State
from annotation.lifecycle import set_frozen
from annotation.models import Assignment, Drawing, Import, Member, Rating, Release, Round
from tests.builders import api_client, code_next, decide, make_member, make_responses, make_round, make_study

NEXT = "/api/v1/studies/trial/next/"


class Coder:
    def __init__(self, study, name):
        self.member = make_member(study, name)
        self.client = api_client(self.member)

    def next(self):
        reply = self.client.post(NEXT)
        return reply.json()["assignment"] if reply.status_code == 200 else reply["Adjudica-Idle"]

    def put(self, key, code="home", **more):
        return self.client.put(f"/api/v1/assignments/{key}/", {"values": {"urgency": code}, "note": "", **more})

    def skip(self, key, reason="Not my field"):
        return self.client.post(f"/api/v1/assignments/{key}/skip/", {"reason": reason})


@pytest.fixture
def pair(study):
    make_responses(study, 1)
    make_round(study, coders=1)
    return Coder(study, "a"), Coder(study, "b")


def expire():
    Assignment.objects.exclude(expires_at=None).update(expires_at=timezone.now() - timedelta(seconds=1))


def state(study):
    return State(Ledger(study).finals(study.codebook.primary).states[0])


def test_the_same_assignment_until_answered_and_stored_once(pair):
    a, b = pair
    key = a.next()
    assert (a.next(), b.next()) == (key, "held")
    assert [a.put(key).status_code, a.put(key).status_code, Rating.objects.count()] == [200, 200, 1]
    assert a.next() == b.next() == "finished"
    assert a.put(key, "Emergency").json()["values"] == {"urgency": "now"}
    assert Rating.objects.count() == 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"values": {"urgency": "hom"}}, "Did you mean 'home'"),
        ({"values": {"urgensy": "home"}}, "Did you mean 'urgency'"),
        ({"values": {}}, "Choose a label for urgency"),
        ({"values": ["home"]}, "values"),
        ([], "Expected a dictionary"),
    ],
)
def test_a_bad_answer_is_refused(pair, body, words):
    reply = pair[0].client.put(f"/api/v1/assignments/{pair[0].next()}/", body)
    assert reply.status_code == 400 and words in reply.json()["error"]["message"]
    assert not Rating.objects.exists()


def test_only_the_holder_may_answer(pair):
    a, b = pair
    key = a.next()
    assert b.put(key).status_code == 404
    assert APIClient().post(NEXT).status_code == 401
    assert api_client(make_member(make_study("other"), "c", "lead")).post(NEXT).status_code == 404
    retire_member(a.member)
    assert a.put(key).status_code == 404
    assert b.put(b.next()).status_code == 200


def test_late_work_is_kept_as_surplus(pair, study):
    a, b = pair
    late = a.next()
    expire()
    taken = b.next()
    assert a.put(late, "now").json()["standing"] == "surplus"
    assert b.put(taken).json()["standing"] == "independent"
    assert Ledger(study).finals(study.codebook.primary).list_votes(0) == ["home"]


def test_late_work_counts_while_a_slot_is_free(pair):
    a, b = pair
    late = a.next()
    expire()
    b.skip(b.next())
    assert a.put(late).json()["standing"] == "independent"
    assert Assignment.objects.get().coder == a.member.rater


def test_a_response_that_everyone_skips_goes_to_adjudication(pair, study):
    a, b = pair
    assert a.skip(a.next(), " ").status_code == 400
    a.skip(a.next())
    assert (a.next(), state(study)) == ("finished", State.WAITING)
    b.skip(b.next())
    assert state(study) == State.DISPUTED


def test_skipping_withdraws_a_label(pair, study):
    a, b = pair
    a.put(key := a.next())
    a.skip(key)
    assert state(study) == State.WAITING
    b.put(b.next(), "now")
    assert state(study) == State.SINGLE_CODER


def test_a_team_that_is_too_small_makes_no_dispute(study):
    make_responses(study, 1)
    make_round(study, coders=2)
    code_next(make_member(study, "a"), "home")
    assert state(study) == State.WAITING


def test_exactly_the_sample_is_served_once_across_rounds(study):
    make_responses(study, 12)
    rounds = [make_round(study, "one", 2, size=5, seed=1), make_round(study, "two", 3, size=8, seed=2)]
    coder = Coder(study, "a")
    while (key := coder.next()) != "finished":
        coder.put(key)
    picked = {pk for round in rounds for pk in round.picks.values_list("response", flat=True)}
    assert sorted(Rating.objects.values_list("response", flat=True)) == sorted(picked)


def test_a_missing_slash_loses_no_label(pair):
    assert (
        pair[0].client.put(f"/api/v1/assignments/{pair[0].next()}", {"values": {"urgency": "home"}}).status_code == 200
    )


def test_an_import_fills_slots_that_another_round_made(pair, study, run, tmp_path):
    make_round(study, "later", 1)
    (tmp_path / "l.csv").write_text("item,rater,label\ni0,ann,home\n")
    with pytest.raises(CommandError, match="Say whose labels these are"):
        run("import", "trial", tmp_path / "l.csv")
    run("import", "trial", tmp_path / "l.csv", "--column", "coder=rater", "--round", "later")
    assert pair[0].next() == "finished"


@pytest.mark.parametrize(("counted", "left"), [(20_000, 3), (2, 4)])
def test_what_is_left_is_exact_in_a_small_round_and_an_upper_bound_in_a_vast_one(study, monkeypatch, counted, left):
    monkeypatch.setattr("annotation.coding.desk.COUNTED_SLOTS", counted)
    make_responses(study, 5)
    make_round(study, coders=1)
    make_round(study, "again", coders=1, size=3)
    code_next(make_member(study, "bo"), "home")
    ann = Coder(study, "ann")
    progress = ann.put(ann.next(), progress=True).json()["progress"]
    assert (progress["done"], progress["left"]) == (1, left)


def test_an_answer_given_without_seeing_the_stored_one_keeps_its_note_and_flag(pair):
    a, _ = pair
    first = a.put(key := a.next(), note="One", unsure=True, stamp="").json()
    second, again = (a.put(key, "now", note="Two", stamp="").json() for _ in range(2))
    assert (first["notice"], second["replaced"]) == ("", {"urgency": "home"})
    assert "replaces that one, and keeps its note" in second["notice"]
    assert (again["note"], again["unsure"], Rating.objects.count()) == ("One\nTwo", True, 2)
    seen = a.put(key, "visit", stamp=second["stamp"]).json()
    assert (seen["note"], seen["unsure"], seen["notice"]) == ("", False, "")


def test_a_skip_keeps_the_note(pair):
    a, _ = pair
    a.client.post(f"/api/v1/assignments/{a.next()}/skip/", {"reason": "Not English", "note": "Dutch?"})
    assert Release.objects.get().reason == "Not English\nDutch?"


def make_pending(member):
    member.user.set_password("a long test password")  # without one, pending shuts nothing
    member.user.save()
    Member.objects.update(pending=True)


@pytest.mark.parametrize(
    ("close", "status", "words", "header"),
    [
        (retire_member, 404, "You have been retired from trial", "access"),
        (make_pending, 404, "You have yet to join trial", "access"),
        (lambda member: set_frozen(member.study, True), 400, "is frozen", "frozen"),
    ],
)
def test_a_coder_who_is_shut_out_is_told_why(pair, close, status, words, header):
    a, _ = pair
    key = a.next()
    close(a.member)
    for reply in (a.put(key), a.skip(key)):
        assert (reply.status_code, reply["Adjudica-Closed"]) == (status, header)
        assert words in reply.json()["error"]["message"]
    assert not Rating.objects.exists()


def test_a_coder_who_fails_practice_gets_their_score_and_the_mark(study):
    for response in make_responses(study, 2):
        decide(response, "now")
    make_round(study, "warm-up", practice=True, pass_mark=0.8)
    a, mark = Coder(study, "a"), {"right": 1, "answered": 2, "pass_mark": 0.8}
    a.put(key := a.next(), "now")
    assert a.client.get(f"/api/v1/assignments/{key}/").json()["feedback"]["right"]
    assert a.client.post(NEXT).json()["feedback"] is None
    assert a.put(a.next(), next=True).json()["mark"] == mark
    assert json.loads(a.client.post(NEXT)["Adjudica-Mark"]) == mark


@pytest.mark.parametrize("hider", ["draw", "import"])
def test_a_round_that_is_not_yet_published_gives_no_work(study, hider):
    make_responses(study, 1)
    round, coder = make_round(study, practice=True), make_member(study, "a")
    round.picks.update(answer={"urgency": "home"})
    hidden = {"draw": {"drawing": Drawing.objects.create(study=study).pk}}.get(hider)
    Round.everything.update(**hidden or {"source": Import.objects.create(study=study)})
    assert claim_next(coder) == Idle.FINISHED
    Round.everything.update(drawing=None, source=None)
    assert claim_next(coder).round == round
