import pytest
from playwright.sync_api import expect

from annotation.models import Member
from tests.browser.chromium import PHONE
from tests.builders import make_member, make_study


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["laptop", "phone"])
def test_retiring_is_in_reach_and_confirmed_and_no_reload_undoes_it(site, visit, screen):
    page = visit(make_member(make_study(), "lee", "lead"), **screen)
    page.goto(f"{site}/studies/trial/people/")
    page.get_by_label("Name to sign in with").fill("adaeze-okonkwo")
    with page.expect_navigation():
        page.get_by_role("button", name="Invite").click()
    inviting, page = page, page.context.new_page()
    page.goto(inviting.url)
    box = (retire := page.get_by_role("button", name="Retire")).bounding_box()
    assert box["x"] + box["width"] <= inviting.viewport_size["width"]
    retired = Member.objects.exclude(retired_at=None)
    retire.click()  # Playwright declines the question
    assert not retired.exists()
    page.once("dialog", lambda question: question.accept())
    retire.click()
    expect(page.get_by_text("adaeze-okonkwo is retired.")).to_be_visible()
    inviting.reload()
    expect(inviting.get_by_role("button", name="Bring back")).to_be_visible()
    assert retired.count() == 1
