import threading

import pytest

from annotation.jobs import background
from annotation.models import Rating
from mapping.endpoints import add_endpoint
from tests.builders import make_member, make_responses, make_study, sign_in
from tests.fake_llm import FakeLLM
from tests.mapping.test_pages import NEW, PAGE, confirm


@pytest.mark.thorough
def test_a_lead_starts_pauses_and_resumes_a_run(site, visit, monkeypatch):
    monkeypatch.setattr(background, "SWEEP_SECONDS", 0.2)
    make_responses(study := make_study(), 12)
    page, released, resumed = visit(make_member(study, "lee", "lead")), threading.Event(), threading.Event()

    def hold_the_fourth(request):
        if len(llm.requests) == 4:
            released.wait(60)
        elif len(llm.requests) > 4 and not resumed.is_set():
            resumed.wait(0.3)

    with FakeLLM(hold_the_fourth) as llm, background.working_in_background():
        add_endpoint("lab", llm.url)
        page.goto(f"{site}/studies/trial/mappers/")
        page.get_by_role("link", name="New mapper").click()
        for label, value in {
            "Name": "gpt",
            "Model": "m",
            "Calls at once": "1",
            "Input price": "2.5",
            "Output price": "10",
        }.items():
            page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")
        start = page.get_by_role("button", name="Start 12 calls")
        start.wait_for()
        assert llm.requests == []
        start.click()
        page.get_by_text("3 of 12 done").wait_for()
        page.get_by_role("button", name="Pause").click()
        page.get_by_text("Waiting for the calls already sent").wait_for()
        released.set()
        resume = page.get_by_role("button", name="Resume")
        resume.wait_for()
        assert Rating.objects.count() == len(llm.requests) < 12
        resumed.set()
        resume.click()
        page.get_by_role("link", name="New version").wait_for()
    assert Rating.objects.count() == len(llm.requests) == 12


@pytest.mark.thorough
def test_a_lead_cancels_the_calls_that_hold_up_a_pause(site, visit, client, monkeypatch):
    monkeypatch.setattr(background, "SWEEP_SECONDS", 0.2)
    make_responses(study := make_study(), 3)
    member, released = make_member(study, "lee", "lead"), threading.Event()
    page, hung = visit(member), threading.Event()

    def hang_on_the_second(request):
        if len(llm.requests) == 2:
            hung.set()
            released.wait(120)

    with FakeLLM(hang_on_the_second) as llm, background.working_in_background():
        try:
            add_endpoint("lab", llm.url)
            sign_in(client, member).post(NEW, confirm(client, timeout=300))
            assert hung.wait(60)
            page.goto(site + PAGE)
            page.get_by_role("button", name="Pause").click()
            page.get_by_text("If the endpoint hangs").wait_for()
            page.get_by_role("button", name="Cancel the open calls").click()
            page.get_by_role("button", name="Resume").click()
            page.get_by_role("link", name="New version").wait_for()
        finally:
            released.set()
    assert (Rating.objects.count(), len(llm.requests)) == (3, 4)
