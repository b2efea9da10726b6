import re

from annotation.access import unblind
from tests.browser.chromium import PHONE
from tests.builders import make_member
from tests.scoring.audit.studies import label, make_answers
from tests.scoring.corrected.studies import Known


def test_after_back_no_control_disagrees_with_the_figures(visit, site, study):
    label(make_answers(study, 6), "gpt", kind="mapper")
    study.items.update(split="development")
    study.items.filter(key__in=["0", "1"]).update(split="validation")
    page = visit(make_member(study, "lee", "lead"))
    for tab in ("", "scores/", "audit/", "corrected/"):
        page.goto(first := f"{site}/studies/trial/results/{tab}?split=development")
        page.get_by_label("Split").select_option("validation")
        page.get_by_role("button", name="Show", exact=True).click()
        page.wait_for_url("**split=validation**")
        page.go_back()
        page.wait_for_url(first)
        assert page.get_by_label("Split").input_value() == "development"


def test_an_error_does_not_stay_after_a_good_download(visit, site, study):
    make_answers(study, 2)
    unblind(lead := make_member(study, "lee", "lead"))
    page = visit(lead)
    page.goto(f"{site}/studies/trial/export/")
    page.get_by_label("Submission: a zip").check()
    page.get_by_role("button", name="Download").click()
    assert "A submission needs every label" in page.get_by_role("alert").inner_text()
    page.get_by_label("Wide table").check()
    with page.expect_download():
        page.get_by_role("button", name="Download").click()
    assert page.get_by_role("alert").count() == 0


def test_on_a_phone_the_corrected_score_comes_first_and_nothing_scrolls_sideways(visit, site):
    known = Known(60, systems=("alpha", "a-vendor/a-model-with-a-long-name-2025-01-01-instruct"))
    known.code(known.draw(per_system=30))
    page = visit(make_member(known.study, "lee", "lead"), **PHONE)
    page.goto(f"{site}/studies/trial/results/corrected/")
    first = page.locator("main td").first
    assert first.get_attribute("data-label") == "Corrected" and re.match(r"\d+\.\d%\s+new cases", first.inner_text())
    assert first.bounding_box()["y"] + 30 < PHONE["viewport"]["height"]
    assert page.locator("#pairs").is_visible()
    assert page.locator("html, .scroll").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
