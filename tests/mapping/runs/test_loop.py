import signal
import subprocess
import sys
import threading
import time

import pytest
from django.conf import settings
from django.db import connection
from django.utils import timezone

from annotation.errors import Frozen, Refusal
from annotation.models import Rating, Study
from mapping.generation.runs import GenerationTask, start_generation
from mapping.mappers import local
from mapping.mappers.llm import LlmTask
from mapping.mappers.results import start_run
from mapping.models import GenerationRun, Generator, Mapper, Run
from mapping.runs import loop
from mapping.runs.budget import RunOptions
from tests.builders import CODEBOOK, SECOND_FIELD, make_response, make_responses, make_study
from tests.fake_llm import DROP, completion
from tests.product import Product


@pytest.mark.thorough
@pytest.mark.django_db(transaction=True)
def test_a_second_run_waits_and_takes_over_from_a_killed_one(llm, map_, run):
    make_responses(make_study(), 10)
    released = threading.Event()
    llm.reply = lambda request: (released.wait(60), DROP)[1] if len(llm.requests) == 5 else None
    arguments = ["map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--concurrency", "1"]
    first = subprocess.Popen(
        [sys.executable, "-m", "adjudica", *arguments],
        cwd=settings.FIXTURES.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def wait_until(condition):
        while first.poll() is None and not condition():
            time.sleep(0.02)

    def kill_once_the_second_waits():
        wait_until(lambda: Run.objects.count() == 2)
        time.sleep(0.3)
        first.kill()
        connection.close()

    killer = threading.Thread(target=kill_once_the_second_waits)
    try:
        wait_until(lambda: len(llm.requests) == 5 and Rating.objects.count() == 4)
        killer.start()
        output = map_()
        killer.join()
    finally:
        first.kill()
        first.wait()
        released.set()
    assert "Waiting" in run.errors
    assert "6 labelled" in output
    assert list(Run.objects.order_by("id").values_list("state", "labelled")) == [("stopped", 4), ("done", 6)]
    assert (Rating.objects.count(), Rating.objects.values("response").distinct().count()) == (10, 10)
    assert len(llm.requests) == 11


@pytest.mark.thorough
@pytest.mark.django_db(transaction=True)
def test_ctrl_c_keeps_what_was_stored(llm, map_, tmp_path):
    make_responses(make_study(), 10)
    product = Product(tmp_path, ADJUDICA_HOME=str(settings.HOME))
    command = product.command("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--concurrency", 1)
    released = threading.Event()
    llm.reply = lambda request: (released.wait(60), DROP)[1] if len(llm.requests) == 5 else None
    # A shell starts background jobs with Ctrl-C ignored, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=product.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as first:
        signal.signal(signal.SIGINT, previous)
        while first.poll() is None and (len(llm.requests), Rating.objects.count()) != (5, 4):
            time.sleep(0.02)
        first.send_signal(signal.SIGINT)
        output = first.communicate(timeout=60)[0].decode()
    released.set()
    assert "4 labelled, 0 failed, 6 pending" in output
    assert "Traceback" not in output
    assert (first.returncode != 0, Run.objects.get().state) == (True, "stopped")
    assert "6 labelled" in map_()


def test_a_failed_call_stores_a_null_only_for_the_fields_that_apply(llm, map_, db):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD + 'only = { topic = ["pain"] }')
    for topic in ("pain", "rash"):
        make_response(study, topic, attributes={"topic": topic})
    llm.reply = lambda request: completion("?")
    assert "0 labelled, 2 failed" in map_()
    stored = dict(Rating.objects.values_list("response__item__key", "values"))
    assert stored == {"pain": {"urgency": None, "tone": None}, "rash": {"urgency": None}}


def test_freezing_stops_mock_generation_and_says_so(study, monkeypatch):
    make_responses(study, 101)
    monkeypatch.setattr(loop, "POLL_SECONDS", 0)
    draft = Generator(study=study, system="mock", sends=Generator.Sends.TURNS)
    task = GenerationTask(start_generation(draft, RunOptions(), "", in_server=False))
    with pytest.raises(Frozen):
        loop.execute(task, lambda run: run.finished and Study.objects.update(frozen_at=timezone.now()))
    assert GenerationRun.objects.values_list("state", "answered", "total").get() == ("stopped", 100, 101)


def test_a_local_mapper_closes_a_dead_run_and_does_the_rest(run, db, monkeypatch):
    study = make_study(codebook='[[fields]]\nkey = "verdict"\nstated = "Answer"\nlabels = ["0", "1", "2"]')
    make_responses(study, 3)
    monkeypatch.setattr(local, "GROUP", 2)
    store = local.LocalTask.store
    with monkeypatch.context() as patch:
        patch.setattr(local.LocalTask, "store", lambda task, results: store(task, results) if results[1:] else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run("map-rules", "trial", "stated")
    assert Run.objects.values_list("state", "reason").get() == ("stopped", "It was interrupted (ZeroDivisionError).")
    Run.objects.update(state="running")
    assert "3 labelled, 0 failed, 0 pending (1 new" in run("map-rules", "trial", "stated")
    runs = Run.objects.order_by("id").values_list("state", "reason", "labelled")
    assert list(runs) == [("stopped", "Its process ended.", 2), ("done", "", 1)]


def test_a_run_reads_its_mapper_again_once_it_has_the_lock(study, map_):
    make_responses(study, 1)
    map_()
    task = LlmTask(start_run(Mapper.objects.get(), RunOptions()))
    Mapper.objects.update(hash="replaced")
    with pytest.raises(Refusal, match="other settings before this run began"):
        loop.execute(task)
