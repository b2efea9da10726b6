import pytest

from annotation.jobs import background
from mapping.endpoints import add_endpoint
from tests.builders import make_member, make_study
from tests.fake_llm import FakeLLM
from tests.mapping.tuning import learn, make_pilot


@pytest.mark.thorough
def test_a_lead_picks_mistakes_and_sees_what_they_fixed(site, visit, run, monkeypatch):
    monkeypatch.setattr(background, "SWEEP_SECONDS", 0.2)
    make_pilot(study := make_study())
    page = visit(make_member(study, "lee", "lead"))
    with FakeLLM(learn) as llm, background.working_in_background():
        add_endpoint("lab", llm.url)
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--param", "temperature=0")
        page.goto(f"{site}/studies/trial/mappers/")
        page.get_by_role("link", name="Learn from its mistakes").click()
        page.locator("[name=unblind]").click()
        page.get_by_label("Item lips-1").check()
        page.get_by_label("Item rash").check()
        page.get_by_role("button", name="Check the prompt and cost").click()
        page.get_by_role("button", name="Change the settings").click()
        page.get_by_text("The 2 worked examples that you picked").wait_for()
        page.get_by_role("button", name="Check the prompt and cost").click()
        page.get_by_text('Correct labels: {"urgency": "visit"}').wait_for()
        assert len(llm.requests) == 6
        page.get_by_role("button", name="Start 6 calls").click()
        page.get_by_role("region", name="gpt@2").get_by_role("link", name="New version").wait_for()
    assert llm.requests[-1].body["temperature"] == 0
    page.get_by_role("link", name="what it fixed and broke").click()
    page.get_by_text("gpt@2 fixed 2 and broke 1 of the 4 responses in the round pilot").wait_for()
    assert page.get_by_role("region", name="Worked examples").get_by_role("link").all_inner_texts() == [
        "lips-1",
        "rash",
    ]
    page.get_by_role("region", name="Broke").get_by_role("link", name="Read them").click()
    page.get_by_text("Dry lips want balm.").wait_for()
