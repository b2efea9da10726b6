"""No one waits for someone else's work. `benchmarks.stress` has the times."""

import http.client
import threading
from contextlib import ExitStack
from queue import Empty, Queue

import pytest
from django.conf import settings
from django.db import connection
from waitress.server import create_server

from adjudica import dispatcher
from annotation.jobs import batches, priority
from annotation.models import Study
from tests.routes import list_routes

SLOW, SAVE, SLOW_SAVE = "/studies/trial/results/", "/api/v1/studies/trial/next/", "/api/v1/studies/slow/next/"


class Server:
    """A slow page stays open until `finish` is released."""

    def __init__(self, stack):
        self.begun, self.finish, self._stack = Queue(), threading.Semaphore(0), stack
        self._server = create_server(self._answer, host="127.0.0.1", port=0, _dispatcher=dispatcher.Dispatcher())
        threading.Thread(target=self._server.run, daemon=True).start()
        stack.callback(self._server.trigger.pull_trigger, self._server.close)
        stack.callback(self._server.task_dispatcher.shutdown)
        stack.callback(self.finish.release, 100)

    def _answer(self, request, start):
        if request["PATH_INFO"] in (SLOW, SLOW_SAVE):
            self.begun.put(request["HTTP_COOKIE"].split("=")[1])
            self.finish.acquire()
        start("200 OK", [("Content-Length", "0")])
        return []

    def ask(self, person, path):
        tab = http.client.HTTPConnection("127.0.0.1", int(self._server.effective_port), timeout=20)
        self._stack.callback(tab.close)
        tab.request("GET", path, headers={"Cookie": f"{settings.SESSION_COOKIE_NAME}={person}"})
        return tab


@pytest.fixture(autouse=True)
def no_coders(monkeypatch):
    monkeypatch.setattr(priority, "_coding_until", 0.0)
    monkeypatch.setattr(priority, "_flooded_until", 0.0)


def test_a_lead_who_reloads_holds_up_no_save_no_health_check_and_no_other_lead():
    with ExitStack() as stack:
        server = Server(stack)
        reloads = [server.ask("lee", SLOW) for _ in range(16)]
        assert [server.begun.get(timeout=20) for _ in range(dispatcher.SLOW_EACH)] == ["lee"] * dispatcher.SLOW_EACH
        assert [server.ask("ada", path).getresponse().status for path in (SAVE, "/healthz")] == [200, 200]
        server.ask("lou", SLOW)
        assert server.begun.get(timeout=20) == "lou" and server.begun.empty()
        server.finish.release(17)
        assert [tab.getresponse().status for tab in reloads] == [200] * 16


def test_a_flood_of_saves_does_not_starve_slow_work(transactional_db, monkeypatch):
    monkeypatch.setattr(priority, "LONGEST_WAIT", 60)
    monkeypatch.setattr(priority, "FLOOD_SECONDS", 60)
    with ExitStack() as stack:
        server, saves = Server(stack), []
        for _ in range(dispatcher.QUICK_THREADS):
            saves.append(server.ask("ada", SLOW_SAVE))
            server.begun.get(timeout=20)
        assert priority.coders_come_first()
        saves += [server.ask("ada", SLOW_SAVE) for _ in range(2)]
        server.ask("lee", SLOW)  # connections are taken in order, so the saves are queued once this begins
        assert server.begun.get(timeout=20) == "lee" and not priority.coders_come_first()
        with priority.giving_way():
            assert Study.objects.count() == 0
        server.finish.release(len(saves) + 1)
        assert {tab.getresponse().status for tab in saves} == {200}


def test_each_quick_route_exists():
    assert {None, *(route.name for route in list_routes())} >= dispatcher.CODING_ROUTES | dispatcher.QUICK_ROUTES


@pytest.mark.parametrize("longest_wait", [60, 0.01])
def test_slow_work_stands_still_during_a_save_but_not_for_ever(transactional_db, monkeypatch, longest_wait):
    monkeypatch.setattr(priority, "LONGEST_WAIT", longest_wait)
    save, counts = object(), Queue()

    def work():
        with priority.giving_way():
            counts.put(Study.objects.count())
        connection.close()

    priority.expect_coders()
    priority.go_ahead(save)
    (worker := threading.Thread(target=work)).start()
    try:
        if longest_wait > 1:
            with pytest.raises(Empty):
                counts.get(timeout=0.2)
            priority.finish(save)
        assert counts.get(timeout=20) == 0
    finally:
        priority.finish(save)
        worker.join()


def test_a_long_write_takes_smaller_steps_while_people_code(db, monkeypatch):
    monkeypatch.setattr(batches, "_BRIEF_SECONDS", 0)
    alone, crowded = [], []
    batches.BatchWriter().write(range(120), alone.append)
    priority.expect_coders()
    batches.BatchWriter().write(range(120), crowded.append)
    assert [len(batch) for batch in crowded] == ([50, 50, 20] if connection.vendor == "sqlite" else [120])
    assert alone == [[row for batch in crowded for row in batch]] == [list(range(120))]
