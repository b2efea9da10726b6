"""A frozen study's hash never changes, whatever was in flight."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError
from django.db import connection

from annotation.adjudication.decisions import record_decisions
from annotation.coding.answers import Answer, skip_assignment
from annotation.coding.claims import claim_next
from annotation.errors import Frozen
from annotation.importing.importer import import_files
from annotation.importing.undoing import undo_import
from annotation.jobs.background import run_job
from annotation.lifecycle import delete_study, set_frozen
from annotation.masking.lists import set_terms
from annotation.models import Drawing, Pick, Rating, Round, Study
from annotation.rounds import sampling
from annotation.rounds.design import Draw
from annotation.rounds.practice import set_answer
from annotation.studies import changing
from annotation.versions import revise_codebook
from mapping.endpoints import add_endpoint
from mapping.models import Run
from scoring.archive import hash_study
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    api_client,
    code_next,
    decide,
    make_member,
    make_responses,
    make_round,
    rate,
    save_answer,
    sign_in,
)
from tests.fake_llm import FakeLLM


def in_another_thread(work):
    def work_and_close():
        try:
            return work()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(work_and_close)
    pool.shutdown(wait=False)
    return future


def freeze():
    """As another process would: no one's own copy of the study is told."""
    set_frozen(study := Study.objects.get(), True)
    return hash_study(study)


def test_no_change_gets_past_a_freeze_that_its_caller_has_not_heard_of(study, tmp_path):
    decided, *_ = make_responses(study, 5)
    decide(decided, "home")
    (tmp_path / "a.csv").write_text("item,prompt\nnew,Hello\n")
    imported = import_files(study, [tmp_path / "a.csv"]).import_id
    round, coder, judge = make_round(study, size=4), make_member(study, "a"), make_member(study, "b", "adjudicator")
    code_next(coder, "home")
    key, unused = claim_next(coder).key, make_round(study, "unused", size=1)
    pick = make_round(study, "warm-up", practice=True, size=1).picks.get()
    before = freeze()
    for change in (
        lambda: save_answer(coder, key, Answer({"urgency": "now"})),
        lambda: skip_assignment(coder, key, "No."),
        lambda: record_decisions(judge, f"{decided.handle:016x}", {"urgency": "now"}, {}),
        lambda: make_round(study, "more"),
        lambda: sampling.top_up_round(study, "main", Draw(size=1)),
        lambda: sampling.mark_tuning(round),
        lambda: sampling.remove_round(unused),
        lambda: set_answer(pick, {"urgency": "now"}, ""),
        lambda: set_terms(study, ["CarePath"]),
        lambda: revise_codebook(study, CODEBOOK + SECOND_FIELD),
        lambda: undo_import(study, imported),
        lambda: delete_study(study, study.name),
    ):
        with pytest.raises(Frozen):
            change()
    assert hash_study(study) == before


def test_freezing_waits_for_a_save_that_has_begun(transactional_db, study):
    (response,) = make_responses(study, 1)
    with changing(study):
        freezing = in_another_thread(freeze)
        with pytest.raises(TimeoutError):
            freezing.result(0.3)
        rate(response, "a", "home")
    assert freezing.result(20) == hash_study(study)


@pytest.mark.parametrize("top_up", [False, True])
def test_a_draw_that_a_freeze_overtakes_leaves_nothing(study, monkeypatch, top_up):
    make_responses(study, 6)
    make_round(study, size=2)
    before, write_slots = hash_study(study), sampling.write_slots

    def freeze_half_way(*arguments):
        write_slots(*arguments)
        assert freeze() == before

    monkeypatch.setattr(sampling, "write_slots", freeze_half_way)
    with pytest.raises(Frozen):
        sampling.top_up_round(study, "main", Draw(size=3)) if top_up else make_round(study, "more")
    assert hash_study(study) == before
    assert (Round.everything.count(), Pick.everything.count(), Drawing.objects.count()) == (1, 2, 0)


def once_at_the_second_call(action):
    """A reply for FakeLLM. What `action` gave is then in `.done`."""
    calls, lock = [], threading.Lock()

    def reply(request):
        with lock:
            calls.append(request)
            if len(calls) == 2:
                reply.done = in_another_thread(action).result(20)

    return reply


@pytest.mark.parametrize("command", [["map", "trial", "gpt"], ["generate", "trial", "elm"]])
def test_calls_in_flight_do_not_land_after_a_freeze(transactional_db, study, run, command):
    make_responses(study, 8)
    with FakeLLM(reply := once_at_the_second_call(freeze)) as llm, pytest.raises(CommandError, match="is frozen"):
        run(*command, "--model", "m", "--base-url", llm.url)
    assert hash_study(study) == reply.done


@pytest.mark.thorough
def test_a_run_that_freezing_stopped_is_charged_and_says_so_in_the_past(transactional_db, study, run, client):
    make_responses(study, 8)
    with FakeLLM(once_at_the_second_call(freeze)) as llm:
        arguments = ("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--price-in", 1, "--price-out", 1)
        with pytest.raises(CommandError):
            run(*arguments)
        stopped = Run.objects.get()
        assert stopped.labelled == 1 and stopped.spent > 1.9 * (stopped.prompt_tokens + stopped.completion_tokens) / 1e6
        run("freeze", "trial", "--undo")
        page = sign_in(client, make_member(study, "lead", "lead")).get("/studies/trial/mappers/").text
        assert "It stopped when the study was frozen." in page and "is frozen" not in page
        run(*arguments)
    assert Rating.objects.count() == 8
    assert list(study.events.filter(action__endswith="mapper").values_list("action", flat=True).order_by("id"))[:2] == [
        "made a mapper",
        "started a mapper",
    ]


def delete():
    delete_study(Study.objects.get(), "trial")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("command", [["map", "trial", "gpt"], ["generate", "trial", "elm"]])
def test_deleting_the_study_ends_a_terminals_run_with_a_message(transactional_db, study, run, command):
    make_responses(study, 8)
    with FakeLLM(once_at_the_second_call(delete)) as llm, pytest.raises(CommandError, match="trial has been deleted"):
        run(*command, "--model", "m", "--base-url", llm.url)


def test_deleting_the_study_ends_the_servers_run_without_a_traceback(transactional_db, study, caplog):
    make_responses(study, 8)
    with FakeLLM(once_at_the_second_call(delete)) as llm:
        add_endpoint("fake", llm.url)
        body = {"mapper": "gpt", "endpoint": "fake", "model": "m"}
        started = api_client(make_member(study, "lead", "lead")).post("/api/v1/studies/trial/runs/", body)
        in_another_thread(lambda: run_job("mapper", started.json()["run"]["id"])).result(20)
    assert not Study.objects.exists() and not [record for record in caplog.records if record.exc_info]
