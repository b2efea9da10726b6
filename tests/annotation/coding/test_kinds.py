"""Numbers, several labels and rubrics through the coder API, practice and adjudication."""

import pytest

from annotation.codebook import parse_codebook
from annotation.labels import Ledger
from annotation.models import Decision, Pick, Rating
from annotation.rounds.practice import mark_practice
from tests import builders as b
from tests.annotation.coding.kinds import ERRORS, PANEL, PERCENT, RUBRIC, STARS, grade, make_rubric_study

API = "/api/v1/studies/trial"


def answer(client, values):
    key = client.post(f"{API}/next/").json()["assignment"]
    return client.put(f"/api/v1/assignments/{key}/", {"values": values}, format="json")


@pytest.mark.parametrize(
    ("codebook", "wrong", "words", "given", "stored"),
    [
        (PERCENT, 100.5, "A number from 0 to 100 is needed", 0, "0"),
        (STARS, "1.5", "Use one of 0, 1, 2, 3", 2.0, "2"),
        (ERRORS, "entity;[]", "write [] for none", ["link", "entity"], "entity;link"),
        (ERRORS, "", "blank", [], "[]"),
    ],
)
def test_the_api_stores_an_answer_only_if_it_fits(db, codebook, wrong, words, given, stored):
    study = b.make_study(codebook=codebook)
    b.make_response(study)
    b.make_round(study)
    client, key = b.api_client(b.make_member(study, "ana")), study.codebook.primary.key
    refusal = answer(client, {key: wrong})
    assert (refusal.status_code, Rating.objects.count()) == (400, 0) and words in refusal.text
    assert answer(client, {key: given}).json()["values"] == {key: stored}


@pytest.mark.parametrize(
    ("labels", "keys"),
    [("[1, 2]", "1 2 0"), ("[0, 1]", "0 1 X"), ("[10, 5]", "10 05 00"), ("[-1, 0, 1]", "1 2 3 0")],
)
def test_a_whole_number_is_its_own_key(labels, keys):
    field = parse_codebook(STARS.replace("[0, 1, 2, 3]", labels)).primary
    assert [button.keys for button in field.buttons] == keys.split()


def test_an_assignment_has_its_own_criteria_and_needs_them_all(db, client):
    study, _ = make_rubric_study(2, codebook=RUBRIC + PANEL)
    b.make_round(study)
    api = b.api_client(ana := b.make_member(study, "ana"))
    shown = api.post(f"{API}/next/").json()
    assert shown["criteria"] == [{"field": f"criterion_{n}", "text": f"Item 0 says <b>{n}</b>."} for n in (1, 2)]
    assert shown["panels"] == [{"attribute": "source", "name": "Source article", "text": "<i>Source 0"}]
    assert [answer(api, grade(marks)).status_code for marks in ("+", "+--")] == [400, 400]
    assert answer(api, {"criterion_1": True, "criterion_2": False}).json()["values"] == grade("+-")
    assert b.sign_in(client, ana).get("/studies/trial/code/").text.count("data-field") == 1


def test_practice_marks_each_criterion(db):
    study, _ = make_rubric_study(4)
    practice = b.make_round(study, practice=True, pass_mark=0.7)
    Pick.objects.update(answer=grade("++--"))
    ana = b.make_member(study, "ana")
    assert answer(b.api_client(ana), grade("+++-")).json()["feedback"]["missed"] == ["criterion_3"]
    mark = mark_practice(practice, ana.rater_id)
    assert (mark.right, mark.answered, mark.left, mark.state) == (3, 4, 0, "through")


@pytest.mark.parametrize(("codebook", "right"), [(STARS, "23"), (STARS.replace("tolerance = 1", ""), "2")])
def test_practice_takes_a_number_within_the_tolerance_or_nearest_to_a_mean(db, codebook, right):
    study = b.make_study(codebook=codebook)
    b.make_response(study)
    b.make_round(study, practice=True)
    Pick.objects.update(answer={"stars": "2.33"})
    replies = {code: answer(b.api_client(b.make_member(study, f"c{code}")), {"stars": code}) for code in "123"}
    assert "".join(code for code, reply in replies.items() if reply.json()["feedback"]["right"]) == right


def test_numbers_are_disputed_beyond_the_tolerance_and_decided_anywhere_in_the_range(db):
    study = b.make_study(codebook=STARS)
    near, far = b.make_responses(study, 2, gold=None)
    for response, name, code in ((near, "a", "1"), (near, "b", "2"), (far, "a", "0"), (far, "b", "3")):
        b.rate(response, name, code)
    client = b.api_client(b.make_member(study, "judge", "adjudicator"))
    (listed,) = client.get(f"{API}/disputes/").json()["results"]
    assert listed["split"] == "1 against 1, 3 apart"
    address = f"{API}/disputes/{listed['handle']}/decision/"
    replies = [client.put(address, {"values": {"stars": n}}, "json") for n in (3.5, 2.5)]
    assert [reply.status_code for reply in replies] == [400, 200]
    assert (Decision.objects.get().code, Ledger(study).finals(study.codebook.primary).code(1)) == ("2.5", "2.5")


@pytest.mark.thorough
def test_the_queue_and_its_api_name_criteria_by_their_text(db, client):
    study, (split, agreed) = make_rubric_study(3, 1)
    for response, name, marks in ((split, "a", "+++"), (split, "b", "+--"), (agreed, "a", "+"), (agreed, "b", "+")):
        b.rate(response, name, grade(marks))
    api = b.api_client(judge := b.make_member(study, "judge", "adjudicator"))

    def list_splits(shelf):
        return [row["split"] for row in api.get(f"{API}/disputes/?shelf={shelf}").json()["results"]]

    assert (list_splits("open"), list_splits("settled")) == (["2 criteria disputed"], ["Unanimous"])
    address = f"{API}/disputes/{split.handle:016x}/decision/"
    assert api.put(address, {"values": {"criterion_4": "met"}}, "json").status_code == 400
    cases = api.put(address, {"values": {"criterion_2": "met"}}, "json").json()["fields"]
    assert [(case["name"], case["disputed"]) for case in cases] == [
        (f"Item 0 says <b>{n}</b>.", n == 3) for n in (1, 2, 3)
    ]
    assert "Item 0 says &lt;b&gt;2" in b.sign_in(client, judge).get("/studies/trial/adjudicate/").text
