"""A pause waits for the calls already sent, unless a lead cancels them."""

import threading

import pytest
from django.db import connection

from mapping.endpoints import add_endpoint
from mapping.models import Run
from tests.api.test_study import STUDY, client_of
from tests.builders import make_member, make_responses, make_study, sign_in
from tests.fake_llm import DROP, completion
from tests.mapping.test_pages import NEW, PAGE, confirm, work
from tests.mapping.test_restart import wait_until


@pytest.mark.sampled(1)
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("actions", [["cancel"], ["cancel", "resume"], ["resume"]])
def test_a_pause_need_not_wait_for_an_endpoint_that_hangs(client, llm, actions):
    make_responses(study := make_study(), 3)
    add_endpoint("lab", llm.url)
    lead, released = sign_in(client, make_member(study, "lee", "lead")), threading.Event()
    answer = completion({"urgency": "now"}, usage=(100, 100))
    llm.reply = lambda request: (released.wait(60), DROP)[1] if len(llm.requests) == 2 else answer
    lead.post(NEW, confirm(lead, price_in=0, price_out=1000, timeout=300))
    run, worker = Run.objects.get(), threading.Thread(target=lambda: (work(), connection.close()))
    worker.start()
    try:
        wait_until(lambda: len(llm.requests) == 2)
        for action in ("pause", *actions):
            lead.post(PAGE, {"action": action, "run": run.pk})
        worker.join(10)
        assert not worker.is_alive()
    finally:
        released.set()
        worker.join()
    run.refresh_from_db()
    assert (run.state, run.labelled, run.unmetered) == ("waiting" if "resume" in actions else "paused", 1, 1)
    assert run.spent == pytest.approx(0.1 + 0.5)  # the cancelled call is charged what was set aside
    lead.post(PAGE, {"action": "resume", "run": run.pk})
    work()
    assert Run.objects.values_list("state", "labelled", "failed").get() == ("done", 3, 0)


def test_the_rest_api_pauses_at_once_when_asked(client, study, llm):
    make_responses(study, 1)
    add_endpoint("lab", llm.url)
    lead = sign_in(client, make_member(study, "lee", "lead"))
    lead.post(NEW, confirm(lead))
    url, api = f"{STUDY}runs/{Run.objects.get().pk}/pause/", client_of("lee")
    assert [api.post(url + query).json()["state"] for query in ("", "", "?now=true")] == ["pausing"] * 2 + ["paused"]
