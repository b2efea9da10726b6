"""A draw is written in many transactions, and appears in one."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.coding.claims import Idle, claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.importing.undoing import undo_import
from annotation.jobs import batches
from annotation.labels import Ledger
from annotation.models import Assignment, Drawing, Pick, Round
from annotation.rounds import drawing, sampling
from annotation.rounds.design import Draw
from scoring.archive import hash_study
from tests.builders import code_next, make_member, make_responses, make_round, sign_in


@pytest.fixture
def half_way(monkeypatch):
    """Calls a function once a draw's rows are all written, and before they are shown."""
    write_slots = sampling.write_slots

    def arrange(then):
        def write_and_call(*arguments, **options):
            write_slots(*arguments, **options)
            monkeypatch.setattr(sampling, "write_slots", write_slots)
            then()

        monkeypatch.setattr(sampling, "write_slots", write_and_call)

    return arrange


def draw(study, top_up):
    return sampling.top_up_round(study, "main", Draw(size=3)) if top_up else make_round(study, "more", 1)


@pytest.mark.parametrize("top_up", [False, True])
def test_no_one_meets_an_unfinished_draw(study, half_way, top_up):
    make_responses(study, 4)
    make_round(study, size=1, coders=1)
    code_next(coder := make_member(study, "a"), "home")
    before = hash_study(study)

    def look():
        ledger = Ledger(study)
        assert [int(ledger.picked(round).sum()) for round in ledger.rounds] == [1]
        assert (claim_next(coder), hash_study(study), Assignment.everything.count()) == (Idle.FINISHED, before, 4)

    half_way(look)
    draw(study, top_up)
    assert claim_next(coder).key and Assignment.objects.count() == 4


@pytest.mark.sampled(1)
@pytest.mark.parametrize("top_up", [False, True])
def test_a_killed_draw_shows_nowhere_and_can_be_made_again(study, half_way, monkeypatch, run, tmp_path, top_up):
    make_responses(study, 4)
    make_round(study, size=1, coders=1)
    before = hash_study(study)
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(drawing, "_sweep", lambda study: None)
        half_way(lambda: 1 / 0)
        draw(study, top_up)
    assert Pick.everything.count() > Pick.objects.count() == 1
    run("archive", "trial", "--output", tmp_path / "a")
    assert before in run("unarchive", tmp_path / "a", "--as", "copy")
    draw(study, top_up)
    assert Assignment.everything.filter(round__study=study).count() == 4 and not Drawing.objects.exists()


def test_no_transaction_of_a_draw_or_a_removal_grows_with_it(transactional_db, study, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 10)
    make_responses(study, 50)
    with CaptureQueriesContext(connection) as drawn:
        round = make_round(study)
    assert (round.picks.count(), round.assignments.count()) == (50, 100)
    with CaptureQueriesContext(connection) as removed:
        sampling.remove_round(round)
    assert all(sum(query["sql"] == "COMMIT" for query in queries) >= 15 for queries in (drawn, removed))
    assert not any(model.everything.exists() for model in (Round, Pick, Assignment))


def test_an_import_cannot_be_undone_during_a_draw(transactional_db, study, half_way, tmp_path):
    make_responses(study, 2)
    (tmp_path / "a.csv").write_text("item,system,response\nnew,beta,Rest.\n")
    number = import_files(study, [tmp_path / "a.csv"]).import_id

    def undo():
        with pytest.raises(Refusal, match="A round is being drawn"):
            undo_import(study, number)

    half_way(undo)
    assert make_round(study).strata.get().size == study.responses.count() == 3


def test_a_new_rounds_name_differs_by_more_than_case(study):
    make_responses(study, 2)
    make_round(study, "pilot")
    with pytest.raises(Refusal, match="already a round named 'pilot'"):
        make_round(study, "Pilot")


@pytest.mark.thorough
def test_counting_a_draw_writes_nothing(study, client):
    make_responses(study, 5)
    make_round(study, size=1, coders=1)
    form = {"name": "more", "use": "coding", "amount": "all", "coders": 2, "rule": "majority", "preview": "yes"}
    sign_in(client, make_member(study, "lead", "lead"))
    with CaptureQueriesContext(connection) as queries:
        page = client.post("/studies/trial/rounds/", form).text
    assert "draw 5 responses and ask for 9 more ratings" in page
    assert not [query for query in queries if query["sql"].startswith(("INSERT", "UPDATE"))]


def test_two_leads_do_not_both_top_up_unseen(study, client):
    make_responses(study, 9)
    round, (ana, ben) = make_round(study, size=1), (make_member(study, name, "lead") for name in ("ana", "ben"))
    address, form = "/studies/trial/rounds/main/", {"amount": "size", "number": 3}
    form["stamp"] = sign_in(client, ana).get(address).context["form"]["stamp"].value()
    client.post(address, form)
    held = sign_in(client, ben).post(address, form)
    assert "ana changed the round main" in held.text and "now has 4 responses" in held.text
    assert round.picks.count() == 4
    client.post(address, held.context["form"].data)
    assert round.picks.count() == 7
