"""From a new study to a corrected ranking, in the browser alone, for each kind of judge that needs no gold."""

import json

import pytest
from playwright.sync_api import expect

from annotation.accounts.credentials import make_link
from annotation.accounts.members import ensure_user
from annotation.jobs.background import working_in_background
from tests.browser.chromium import PHONE, wait_out_pause
from tests.browser.test_importing import choose, finish, list_serious

RUBRIC = [{"criterion": "Names the city.", "points": 3}, {"criterion": "Invents a fact.", "points": -1}]
KINDS = {
    "pass rate": ("Built in: correctness", (False, True), ("2", "1"), ("0.0%", "100.0%")),
    "rating": ("My own: a rating", (1, 5), ("2", "4"), ("2.000", "4.000")),
    "rubric": ("Built in: healthbench", ([False, True], [True, False]), ("21", "12"), ("0.0%", "100.0%")),
}
"""The codebook; then for a bad and a good response: the judge's answer, the coder's keys, and the corrected score."""


def write_answers(path, kind, verdicts):
    """The judge likes all that `flattered` says, which is bad, and only half of what `modest` says, which is good."""
    rows = [
        {"item": n, "system": system, "prompt": f"Capital {n}?", "reference": "Oslo", "response": text}
        | {"verdict": verdicts[system == "flattered" or n % 2]}
        | ({"rubric": RUBRIC} if kind == "rubric" else {})
        for system, text in (("flattered", "Surely Bergen."), ("modest", "Perhaps Oslo."))
        for n in range(10)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def go(page, tab):
    page.get_by_role("navigation").get_by_role("link", name=tab, exact=True).click()


def start(site, open_page, codebook, path):
    """A study of this file, whose `verdict` is the judge's."""
    user = ensure_user("lee")
    user.is_operator = True
    user.save()
    page = open_page(f"{site}/join/{make_link(user)}/")
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Name").fill("job")
    page.get_by_label(codebook).check()
    page.get_by_role("button", name="Create the study").click()
    go(page, "Import")
    with working_in_background():
        page.get_by_label("Files").set_input_files(path)
        page.get_by_role("button", name="Upload and preview").click()
        choose(page, "verdict", "One mapper’s labels", "judge")
        expect(page.locator(".roles .badge", has_text="judge")).to_be_visible()
        finish(page)
    go(page, "Results")
    expect(page.locator("#scores tbody th")).to_have_text(["flattered", "modest"])
    return page


def code_twelve(page, number, unit, choose_keys):
    go(page, "Rounds")
    for label, value in (("Name", "audit"), ("Number", number), (f"Coders for each {unit}", "1")):
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Stratify to correct").select_option("judge")
    page.get_by_role("button", name="Draw the round").click()
    go(page, "Code")
    for _ in range(12):
        wait_out_pause(page)
        shown = page.locator("#work").get_attribute("data-assignment")
        assert "flattered" not in page.content() and "modest" not in page.content()
        page.keyboard.type(choose_keys())
        expect(page.locator(f"#work[data-assignment='{shown}']:visible")).to_have_count(0)
    expect(page.get_by_text("Nothing left to code")).to_be_visible()
    go(page, "Overview")
    page.get_by_role("link", name="Corrected scores").click()


@pytest.mark.thorough
def test_people_overturn_a_judge_of_pairs(site, open_page, tmp_path):
    rows = [
        {"item": n, "prompt": f"Capital {n}?", "verdict": "AB"[n < 4]}
        | {"system_a": "flattered", "response_a": "Bergen.", "system_b": "modest", "response_b": "Oslo."}
        for n in range(20)
    ]
    (path := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page = start(site, open_page, "Built in: preference", path)
    code_twelve(page, "12", "pair", lambda: "31"["Oslo" in page.inner_text(".sides .prose >> nth=0")])
    expect(page.locator("#board tbody th")).to_contain_text(["modest", "flattered"])
    expect(page.locator("#board td.lead")).to_contain_text(["100.0%", "0.0%"])
    assert list_serious(page) == []
    page.get_by_role("link", name="Report", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    assert "The mapper put flattered ahead of modest" in download.value.path().read_text()


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_people_overturn_the_judges_ranking(kind, site, open_page, tmp_path):
    codebook, verdicts, keys, (low, high) = KINDS[kind]
    page = start(site, open_page, codebook, write_answers(tmp_path / "answers.jsonl", kind, verdicts))
    code_twelve(page, "6", "response", lambda: keys["Oslo" in page.inner_text("#response")])
    expect(page.locator("#board tbody th")).to_have_text(["modest", "flattered"])
    expect(page.locator("#board td.lead")).to_contain_text([high, low])
    expect(page.locator("#plot svg")).to_be_visible()
    assert "gold" not in page.inner_text("main").lower() and list_serious(page) == []
    page.set_viewport_size(PHONE["viewport"])
    assert page.locator("html, .scroll").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
