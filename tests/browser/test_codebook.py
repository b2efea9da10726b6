"""Adding a label in the middle of a study, and going back."""

import pytest
from playwright.sync_api import expect

from annotation.models import Study
from tests.browser.chromium import LAPTOP
from tests.builders import make_member, make_responses, rate


@pytest.mark.parametrize("viewport", [LAPTOP, {"width": 375, "height": 667}], ids=["laptop", "phone"])
def test_insert_move_keep_and_restore_without_scripts(visit, study, site, viewport):
    for response in make_responses(study):
        rate(response, "cy", "now")
    page = visit(make_member(study, "lead", "lead"), viewport=viewport, java_script_enabled=False)
    page.goto(f"{site}/studies/trial/setup/codebook/")

    def button(name):
        return page.get_by_role("button", name=name, exact=True).first

    page.get_by_role("link", name="Edit the codebook").click()
    button("Insert above label 1").click()
    expect(page.get_by_label("Code of label 1").first).to_be_focused()
    page.keyboard.type("today")
    button("Move down label 1").click()
    expect(button("Move down label 2")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Code of label 3").first).to_have_value("today")
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    page.get_by_label("Name of label 3").first.press("Enter")

    expect(page.get_by_text("Self-care < Appointment < today < Emergency")).to_be_visible()
    expect(page.get_by_text("3 ratings by 1 coder")).to_be_visible()
    page.get_by_label("Keep the work so far in use").check()
    expect(page.get_by_text("3 ratings by 1 coder")).to_be_hidden()
    button("Save as a new version").click()
    expect(page.get_by_text("kept earlier work")).to_be_visible()

    page.get_by_role("link", name="Version 1").click()
    button("Restore this version").click()
    expect(page.get_by_text("Removed the label “today”")).to_be_visible()
    button("Save as a new version").click()
    expect(page.get_by_text("Saved version 3.")).to_be_visible()
    assert Study.objects.get().version.source == study.version.source
