import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.coding.answers import Answer
from annotation.coding.claims import Idle, claim_next
from annotation.errors import Conflict, Refusal
from annotation.labels import Ledger
from annotation.models import Decision
from annotation.versions import revise_codebook
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    api_client,
    code_next,
    decide,
    make_member,
    make_response,
    make_responses,
    make_round,
    make_study,
    rate,
    save_answer,
    sign_in,
)


@pytest.fixture
def judge(study):
    return make_member(study, "judge", "adjudicator")


def handle(response):
    return f"{response.handle:016x}"


def shelved(member, shelf):
    ledger = Ledger(member.study)
    return [ledger.responses.ids[row] for row, _ in Queue(ledger, member).order(shelf, 0, 50)]


def test_worst_disagreement_first(study, judge):
    near, far, agreed = make_responses(study)
    for response, code in ((near, "visit"), (far, "now"), (agreed, "home")):
        rate(response, "a", "home")
        rate(response, "b", code)
    assert (shelved(judge, Shelf.OPEN), shelved(judge, Shelf.SETTLED)) == ([far.pk, near.pk], [agreed.pk])


def test_a_decision_is_flagged_when_its_ratings_change(study, judge):
    response = make_response(study)
    rate(response, "a", "home")
    assert record_decisions(judge, handle(response), {"urgency": "now"}, {"urgency": "Says to call."}) == 1
    assert record_decisions(judge, handle(response), {"urgency": "now"}, {"urgency": "Says to call."}) == 0
    rate(response, "a", "home", note="Only the note is new.")
    assert shelved(judge, Shelf.DECIDED) == [response.pk]
    rate(response, "a", "visit")
    assert shelved(judge, Shelf.CHANGED) == [response.pk]
    record_decisions(judge, handle(response), {"urgency": "now"}, {})
    assert shelved(judge, Shelf.DECIDED) == [response.pk]


def test_no_ruling_on_labels_that_were_not_shown(study, judge):
    response = make_response(study)
    rate(response, "a", "home")
    stamp = open_dispute(judge, handle(response)).stamp
    rate(response, "b", "now")
    with pytest.raises(Refusal, match="changed while you were reading"):
        record_decisions(judge, handle(response), {"urgency": "home"}, {}, stamp=stamp)
    assert not Decision.objects.exists()


def test_labels_stay_hidden_until_the_adjudicator_has_coded(study, judge):
    response = make_response(study)
    make_round(study)
    code_next(make_member(study, "a"), "home")
    key = claim_next(judge).key
    with pytest.raises(Refusal, match="still being coded"):
        open_dispute(judge, handle(response))
    save_answer(judge, key, Answer({"urgency": "now"}))
    assert open_dispute(judge, handle(response)).coded_by_viewer
    assert save_answer(judge, key, Answer({"urgency": "home"}))[1].standing == "informed"
    assert shelved(judge, Shelf.OPEN) == [response.pk]


def test_a_response_whose_labels_were_seen_is_not_assigned(study, judge):
    response = make_response(study)
    rate(response, "a", "home")
    open_dispute(judge, handle(response))
    make_round(study)
    assert claim_next(judge) == Idle.FINISHED


def test_the_queue_alone_ends_the_independence_of_a_revision(study, judge, client):
    make_response(study)
    make_round(study)
    code_next(make_member(study, "a"), "now")
    key = claim_next(judge).key
    save_answer(judge, key, Answer({"urgency": "home"}))
    sign_in(client, judge).get("/studies/trial/adjudicate/?shelf=settled")
    assert save_answer(judge, key, Answer({"urgency": "now"}))[1].standing == "informed"


@pytest.fixture
def dispute(db):
    """A response on whose two fields the coders differ."""
    response = make_response(make_study(codebook=CODEBOOK + SECOND_FIELD), system="hidden-system")
    rate(response, "coder-one", {"urgency": "home", "tone": "calm"})
    rate(response, "coder-two", {"urgency": "now", "tone": "alarmed"})
    return response


def enter(client, response, name):
    """Gives the member, the room's address and its page."""
    member, address = make_member(response.study, name, "adjudicator"), f"/studies/trial/adjudicate/{handle(response)}/"
    return member, address, sign_in(client, member).get(address).text


def read_form(page):
    """What a browser would send from the untouched room."""
    found = re.findall(r'name="(stamp|reason:\w+)" value="([^"]*)"', page)
    return dict(found + re.findall(r'name="(label:\w+)" value="(\w+)" checked', page))


def list_decisions():
    return list(Decision.objects.order_by("id").values_list("adjudicator__username", "field", "code", "reason"))


def test_a_reason_without_a_label_is_kept_and_a_partial_decision_says_what_remains(dispute, client):
    _, room, page = enter(client, dispute, "jo")
    page = client.post(room, read_form(page) | {"label:urgency": "now", "reason:tone": "Shouts."}).text
    assert "Choose a label to go with your reason, or clear it, under: Tone" in page
    assert (read_form(page)["reason:tone"], read_form(page)["label:urgency"], list_decisions()) == (
        "Shouts.",
        "now",
        [],
    )
    page = client.post(room, read_form(page) | {"reason:tone": ""}, follow=True).text
    assert "Still to decide for this response: Tone" in page and "Decision saved" not in page
    assert list_decisions() == [("jo", "urgency", "now", "")]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["jo", "kim"])
def test_an_old_reason_is_shown_with_its_author_and_not_saved_again(dispute, client, name):
    jo = make_member(dispute.study, "jo", "adjudicator")
    record_decisions(jo, handle(dispute), {"urgency": "now", "tone": "calm"}, {"urgency": "Call.", "tone": "Level."})
    _, room, page = enter(client, dispute, name)
    assert re.search(r"Emergency</b> <small>decided by jo, [^<]+</small><span[^>]*>Call\.", page)
    client.post(room, read_form(page) | {"label:urgency": "visit"})
    page = client.post(room, read_form(client.get(room).text) | {"label:tone": "calm"}, follow=True).text
    assert "already decided that way" in page
    assert list_decisions()[2:] == [(name, "urgency", "visit", "")]


@pytest.mark.parametrize(("name", "reason"), [("jo", "Call."), ("kim", "")])
def test_saving_confirms_only_the_decision_whose_ratings_changed(dispute, client, name, reason):
    jo = make_member(dispute.study, "jo", "adjudicator")
    record_decisions(jo, handle(dispute), {"urgency": "now", "tone": "calm"}, {"urgency": "Call."})
    rate(dispute, "coder-one", {"urgency": "visit", "tone": "calm"})
    member, room, page = enter(client, dispute, name)
    client.post(room, read_form(page))
    assert (list_decisions()[2:], shelved(member, Shelf.DECIDED)) == ([(name, "urgency", "now", reason)], [dispute.pk])


@pytest.mark.parametrize("through", ["page", "api"])
def test_the_decided_list_shows_each_decision_blind_and_counts_as_seeing_it(dispute, client, through):
    study, jo = dispute.study, make_member(dispute.study, "jo", "adjudicator")
    rate(dispute, "hidden-mapper", "home", kind="mapper")
    decide(dispute, "visit")
    record_decisions(jo, handle(dispute), {"tone": "alarmed"}, {"tone": "<b>Shouts.</b>"})
    kim, at = make_member(study, "kim", "adjudicator"), Decision.objects.get(field="tone").created_at
    if through == "page":
        reply = sign_in(client, kim).get("/studies/trial/adjudicate/?shelf=decided")
        shown = (
            "Appointment</b> <small>imported<",
            f"decided by jo, {at.day} {at:%b %Y, %H:%M} UTC",
            "&lt;b&gt;Shouts.",
        )
        assert all(words in reply.text for words in shown)
    else:
        reply = api_client(kim).get("/api/v1/studies/trial/disputes/?shelf=decided")
        time = at.isoformat().replace("+00:00", "Z")
        assert reply.json()["results"][0]["decisions"] == [
            {
                "key": "urgency",
                "name": "Urgency",
                "code": "visit",
                "reason": "",
                "decided_by": None,
                "decided_at": None,
            },
            {
                "key": "tone",
                "name": "Tone",
                "code": "alarmed",
                "reason": "<b>Shouts.</b>",
                "decided_by": "jo",
                "decided_at": time,
            },
        ]
        fields = api_client(jo).get(f"/api/v1/studies/trial/disputes/{handle(dispute)}/").json()["fields"]
        assert [(field["decided_by"], field["decided_at"]) for field in fields] == [(None, None), ("jo", time)]
    assert not re.search("hidden-|coder-", reply.text)
    make_round(study, coders=3)
    assert claim_next(kim) == Idle.FINISHED


def test_a_decision_waits_until_a_changed_codebook_has_been_shown(dispute, client):
    _, room, page = enter(client, dispute, "jo")
    lee = make_member(dispute.study, "lee", "lead")
    revised = revise_codebook(dispute.study, CODEBOOK.replace("No visit.", "Rest only."), by=lee.user)
    page = client.post(
        room, read_form(page) | {"label:urgency": "home", "reason:urgency": "Rest.", "reason:tone": "Level."}
    ).text
    assert "lee changed the codebook while you were reading" in page and "Rest only." in page
    assert "Your reason for Tone was: Level." in page and list_decisions() == []
    client.post(room, read_form(page))
    assert (list_decisions(), Decision.objects.get().version) == ([("jo", "urgency", "home", "Rest.")], revised)


def test_a_decision_is_not_stored_under_labels_that_were_not_shown(dispute, client):
    make_round(dispute.study)
    jo, room, page = enter(client, dispute, "jo")
    assert jo.study.version.number == 1  # as read by a request that began before the change
    revise_codebook(dispute.study, CODEBOOK.replace('"visit"', '"soon"') + SECOND_FIELD.replace("calm", "flat"))
    with pytest.raises(Refusal, match="changed the codebook"):
        record_decisions(jo, handle(dispute), {"urgency": "now"}, {}, stamp=read_form(page)["stamp"])
    page = client.post(room, read_form(page) | {"label:urgency": "now", "reason:urgency": "Call."}).text
    assert "must be coded again" in page and "Your reason for Urgency was: Call." in page
    assert list_decisions() == []


def test_the_second_of_two_adjudicators_is_held_back_and_told(dispute, client):
    _, room, page = enter(client, dispute, "kim")
    jo = make_member(dispute.study, "jo", "adjudicator")
    record_decisions(jo, handle(dispute), {"urgency": "now", "tone": "calm"}, {"urgency": "Call."})
    # Another refusal first must not use up the warning.
    page = client.post(room, read_form(page) | {"reason:urgency": "Rest."}).text
    page = client.post(room, read_form(page) | {"label:urgency": "home"}).text
    assert "jo changed this decision since you opened it" in page and "Urgency is now Emergency. Call." in page
    assert len(list_decisions()) == 2
    client.post(room, read_form(page))
    assert list_decisions()[2:] == [("kim", "urgency", "home", "Rest.")]


@pytest.mark.thorough
def test_of_adjudicators_who_save_at_once_one_is_stored(transactional_db):
    study, codes = make_study(), ["home", "visit", "now", "NO_ANSWER"]
    judges = {code: make_member(study, f"for-{code}", "adjudicator") for code in codes}
    together = threading.Barrier(len(codes), timeout=20)

    def save(response, code):
        try:
            stamp = open_dispute(judges[code], handle(response)).stamp
            together.wait()
            return record_decisions(judges[code], handle(response), {"urgency": code}, {}, stamp=stamp)
        except Conflict as conflict:
            return str(conflict).split()[0]
        finally:
            connection.close()

    for response in make_responses(study, 5):
        rate(response, "a", "home")
        with ThreadPoolExecutor(len(codes)) as pool:
            outcomes = list(pool.map(save, [response] * len(codes), codes))
        winner = response.decisions.get().code
        assert outcomes == [1 if code == winner else f"for-{winner}" for code in codes]
