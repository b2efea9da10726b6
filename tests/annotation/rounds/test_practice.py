import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from annotation.access import unblind
from annotation.coding.claims import Idle, claim_next
from annotation.errors import Conflict
from annotation.rounds.practice import read_solution, set_answer
from tests.builders import api_client, code_next, decide, make_member, make_responses, make_round, rate, sign_in

ANSWERS = "/studies/trial/rounds/warm-up/answers/"


def make_lead(study, name):
    unblind(lead := make_member(study, name, "lead"))
    return lead


def test_coders_wait_for_a_pass_mark_rounds_answers_and_the_lead_is_told(study, run, client):
    make_responses(study, 4)
    make_round(study, size=2)
    run("sample", "trial", "warm-up", "--size", 2, "--practice", "--pass-mark", 0.5)
    assert "2 of its responses have no right answer yet, and coders wait" in run.errors
    first, second = study.rounds.get(name="warm-up").picks.order_by("id")
    coder = make_member(study, "a")
    assert claim_next(coder) == Idle.PRACTICE_UNREADY
    assert "Give 2 practice answers in warm-up: coders wait" in run("status", "trial")
    assert "waiting for answers" in sign_in(client, make_lead(study, "lead")).get("/studies/trial/rounds/warm-up/").text
    set_answer(first, {"urgency": "now"}, "")
    code_next(coder, "now")
    assert claim_next(coder) == Idle.PRACTICE_UNREADY
    set_answer(second, {"urgency": "now"}, "")
    assert [code_next(coder, "now").standing for _ in range(2)] == ["practice", "independent"]


def test_letting_someone_go_on_waives_that_round_only(study, client):
    for response in make_responses(study, 6)[:2]:
        decide(response, "now")
    make_round(study, "warm-up", practice=True, pass_mark=0.8, where={"item": "i0"})
    make_round(study, coders=1)
    code_next(coder := make_member(study, "a"), "home")
    assert claim_next(coder) == Idle.PRACTICE_FAILED
    sign_in(client, make_lead(study, "lead"))
    page = client.post("/studies/trial/rounds/warm-up/", {"action": "waive", "username": "a"}, follow=True)
    assert "let through" in page.text and code_next(coder, "home").standing == "independent"
    make_round(study, "refresher", practice=True, pass_mark=0.8, where={"item": "i1"})
    code_next(coder, "home")
    assert claim_next(coder) == Idle.PRACTICE_FAILED


def test_practice_avoids_what_a_round_needs_and_any_overlap_is_announced(study, run):
    make_responses(study, 6)
    real = make_round(study, size=4)
    run("sample", "trial", "warm-up", "--all", "--practice")
    assert study.rounds.get(name="warm-up").picks.exclude(response__picks__round=real).count() == 2
    assert "shares" not in run.errors
    run("sample", "trial", "rest", "--all")
    assert "A practice round shares 2 responses" in run.errors
    body = {"name": "again", "all": True, "practice": True}
    drawn = api_client(make_lead(study, "lead")).post("/api/v1/studies/trial/rounds/", body).json()
    assert "A practice round shares 6 responses" in drawn["warnings"][-1]


def read_form(page):
    return {field.html_name: field.value() or "" for _, form in page.context["rows"] for field in form}


def test_saving_one_practice_answer_keeps_the_others_and_another_leads(study, client):
    make_responses(study, 3)
    picks = one, two, three = list(make_round(study, "warm-up", practice=True).picks.order_by("id"))
    opened = read_form(sign_in(client, make_lead(study, "ana")).get(ANSWERS))
    client.post(ANSWERS, opened | {f"{one.pk}-label:urgency": "now", f"{two.pk}-reason": "Ana’s."})

    sign_in(client, make_lead(study, "ben"))
    held = client.post(ANSWERS, opened | {f"{two.pk}-reason": "Ben’s.", f"{three.pk}-label:urgency": "home"})

    def stored():
        return [(pick.answer, pick.reason) for pick in picks if not pick.refresh_from_db()]

    assert stored() == [({"urgency": "now"}, ""), ({}, "Ana’s."), ({"urgency": "home"}, "")]
    assert all(words in held.text for words in ("ana changed this answer", "Reason: Ana’s.", "Ben’s.</textarea>"))
    assert client.post(ANSWERS, read_form(held)).status_code == 302
    assert stored() == [({"urgency": "now"}, ""), ({}, "Ben’s."), ({"urgency": "home"}, "")]


def test_of_two_answers_saved_at_once_one_is_held_back(transactional_db, study):
    make_responses(study, 1)
    round, together = make_round(study, "warm-up", practice=True), threading.Barrier(2)

    def save(code):
        pick = round.picks.get()
        together.wait(20)
        try:
            return set_answer(pick, {"urgency": code}, "", stamp=read_solution(pick).stamp) and code
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(save, ("home", "now")))
    assert round.picks.get().answer == {"urgency": winner}


def test_an_untried_practice_round_does_not_claim_the_ratings_behind_its_answers(study, client):
    rate(make_responses(study, 1)[0], "a", "home")
    make_round(study, "prac", practice=True)
    page = sign_in(client, make_member(study, "lee", "lead")).get("/studies/trial/rounds/prac/").text
    assert "No one has coded in it yet" in page
