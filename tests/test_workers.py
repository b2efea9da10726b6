"""Several machines: a web process and two workers that share only PostgreSQL, a broker and a secret key."""

import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from django.conf import settings
from django.core.management import CommandError
from django.db.models import F

from annotation.importing.uploads import start_import
from annotation.jobs.background import WORKER_TIMEOUT, lacks_workers, report_alive, select_live_workers
from annotation.models import Rating, Upload, Worker
from mapping.endpoints import add_endpoint
from mapping.models import Call, Run
from tests.builders import make_member, make_responses, make_study, sign_in
from tests.fake_llm import DROP, FakeLLM
from tests.mapping.test_pages import NEW, PAGE, confirm
from tests.mapping.test_restart import wait_until
from tests.product import POSTGRES, Product

NO_WORKER = "No worker is alive"


@pytest.fixture
def machine(transactional_db, tmp_path):
    """Makes a machine with its own data folder. Its key for the model tells which machine made a call."""
    if not (POSTGRES and (broker := os.environ.get("ADJUDICA_TEST_BROKER_URL"))):
        if POSTGRES and os.environ.get("CI"):
            pytest.fail("CI must set ADJUDICA_TEST_BROKER_URL when it tests on PostgreSQL")
        pytest.skip("workers need ADJUDICA_TEST_DATABASE_URL (PostgreSQL) and ADJUDICA_TEST_BROKER_URL (Redis)")
    # The queue is named after the database, which no other test process uses.
    shared = {"ADJUDICA_BROKER_URL": broker, "ADJUDICA_SECRET_KEY": settings.SECRET_KEY}
    return lambda name: Product(tmp_path, ADJUDICA_HOME=str(tmp_path / name), LAB_KEY=f"key-of-{name}", **shared)


@contextmanager
def start_worker(product):
    with subprocess.Popen(
        product.command("worker"), env=product.environment, stdout=subprocess.PIPE, text=True
    ) as worker:
        try:
            yield worker
        finally:
            worker.kill()


class Browser(httpx2.Client):
    def __init__(self, url, session):
        token = "t" * 32
        cookies = {settings.SESSION_COOKIE_NAME: session, settings.CSRF_COOKIE_NAME: token}
        super().__init__(base_url=url, cookies=cookies, headers={"X-CSRFToken": token}, timeout=60)

    def post(self, url, data=None, **options):
        return super().post(url, data=data, **options)


def name_caller(request):
    return request.headers["authorization"].removeprefix("Bearer key-of-")


@pytest.mark.thorough
def test_workers_do_the_work_and_outlast_each_other(machine, client, tmp_path):
    make_responses(study := make_study(), 10)
    member, killed = make_member(study, "lee", "lead"), threading.Event()
    with ExitStack() as stack:
        llm = stack.enter_context(FakeLLM(lambda _: (killed.wait(60), DROP)[1] if len(llm.requests) == 5 else None))
        add_endpoint("lab", llm.url, "LAB_KEY")
        server = stack.enter_context(machine("web").serve())
        lead = stack.enter_context(Browser(server.url, sign_in(client, member).session.session_key))
        assert NO_WORKER in lead.get(PAGE).text

        workers = {name: stack.enter_context(start_worker(machine(name))) for name in ("one", "two")}
        assert [worker.stdout.readline() for worker in workers.values()] == ["The worker is ready.\n"] * 2
        wait_until(lambda: select_live_workers().count() == 2)
        assert NO_WORKER not in lead.get(PAGE).text

        assert lead.post(NEW, confirm(lead)).status_code == 302
        wait_until(lambda: len(llm.requests) == 5 and Rating.objects.count() == 4)
        workers.pop(first := name_caller(llm.requests[0])).kill()
        killed.set()
        wait_until(lambda: not Run.objects.get().is_under_way)
        ((second, survivor),) = workers.items()
        assert Run.objects.values_list("state", "total", "labelled").get() == ("done", 10, 10)
        for model in (Rating, Call):
            assert sorted(row.response_id for row in model.objects.all()) == sorted(r.pk for r in study.responses.all())
        assert list(map(name_caller, llm.requests)) == [first] * 5 + [second] * 6

        assert not any(tmp_path.glob("*/scratch"))
        lead.post("/studies/trial/import/", files={"files": ("more.csv", b"item,system,response\nx,beta,Go now.\n")})
        wait_until(lambda: Upload.objects.get().state == "ready")
        start_import(Upload.objects.get(), 1, member.user)
        wait_until(lambda: Upload.objects.get().state == "done")
        assert study.responses.get(system="beta").text == "Go now."
        assert [folder.parent.name for folder in tmp_path.glob("*/scratch")] == [second]
        wait_until(lambda: not any(tmp_path.glob("*/scratch/*")))

        survivor.terminate()
        assert survivor.wait(60) == 0
        Worker.objects.update(seen_at=F("seen_at") - WORKER_TIMEOUT)
        assert NO_WORKER in lead.get(PAGE).text


def test_a_silent_worker_counts_as_gone(db, settings):
    assert not lacks_workers()
    settings.BROKER_URL = "memory://"
    assert lacks_workers()
    report_alive()
    assert not lacks_workers()
    Worker.objects.update(seen_at=F("seen_at") - 2 * WORKER_TIMEOUT)
    assert lacks_workers()
    report_alive()
    assert not lacks_workers()


def test_a_worker_needs_a_broker(run):
    with pytest.raises(CommandError, match="ADJUDICA_BROKER_URL"):
        run("worker")
