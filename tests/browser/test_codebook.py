"""Adding a label in the middle of a study, and going back."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from annotation.models import Study, User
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


@pytest.mark.parametrize("viewport", [LAPTOP, {"width": 375, "height": 667}], ids=["laptop", "phone"])
def test_a_new_study_gets_a_rating_a_panel_and_a_rubric_without_toml(visit, study, site, viewport):
    lead = make_member(study, "lead", "lead")
    User.objects.update(is_operator=True)
    page = visit(lead, viewport=viewport)
    page.goto(site + reverse("new-study"))
    page.get_by_text("Start from a codebook instead").click()
    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("My own: a rating").check()
    page.get_by_role("button", name="Create the study").click()

    expect(page.get_by_label("Label 1 is off the scale").first).to_be_hidden()
    page.get_by_label("Tolerance").first.fill("one")
    page.get_by_text("Add a field").click()
    page.locator("#f1-key").fill("urgency")
    page.locator("#f1-scale").select_option("ordinal")
    expect(page.locator("#f1-tolerance")).to_be_hidden()
    page.locator("[name=f1-l0-code]").fill("low")
    page.locator("[name=f1-l1-code]").fill("high")
    page.get_by_role("button", name="Add more rows").click()
    page.locator("[name=f1-l2-code]").fill("deferred")
    page.locator("[name=f1-l2-off_scale]").check()
    for section in ("Panels", "Pass rates", "Rubric"):
        page.get_by_text(section, exact=True).click()
    page.get_by_label("Column of panel 1").fill("source")
    for label, text in {"Key of": "calm", "Codes that count in": "low", "Field of": "urgency"}.items():
        page.get_by_label(f"{label} rate 1").fill(text)
    page.get_by_label("Each item has its own criteria").check()
    page.get_by_role("button", name="Review changes").first.click()
    expect(page.get_by_role("alert")).to_contain_text("The tolerance of field 1, 'one', is not a number.")
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    page.get_by_label("Tolerance").first.fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Raters now see the panel “Source”")).to_be_visible()
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.get_by_text("Saved version 2.")).to_be_visible()
    codebook = Study.objects.get(name="mine").codebook
    assert (codebook.primary.tolerance, codebook.field("urgency").ranks) == (1, (0, 1, -1, -1))
    assert codebook.rubric and (codebook.panels[0].attribute, codebook.rates[0].field) == ("source", "urgency")
