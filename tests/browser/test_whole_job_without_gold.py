"""From a new study to a corrected ranking, in the browser alone, for each kind of judge that needs no gold."""

import json

import pytest
from playwright.sync_api import expect

from annotation.accounts.credentials import make_link
from annotation.accounts.members import ensure_user
from annotation.jobs.background import working_in_background
from tests.browser.chromium import PHONE, wait_out_pause
from tests.browser.navigating import go
from tests.browser.test_importing import list_serious

RUBRIC = [{"criterion": "Names the city.", "points": 3}, {"criterion": "Invents a fact.", "points": -1}]
KINDS = {
    "pass rate": ("Right or wrong", (False, True), ("2", "1"), ("0.0%", "100.0%")),
    "rating": ("A rating", (1, 5), ("2", "4"), ("2.000", "4.000")),
    "rubric": ("A rubric", ([False, True], [True, False]), ("21", "12"), ("0.0%", "100.0%")),
}
"""What is judged; then for a bad and a good response: the judge's answer, the coder's keys, and the corrected score."""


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


def start(site, open_page, answer, path):
    """A study of this file, whose `verdict` is the judge's."""
    user = ensure_user("lee")
    user.is_operator = True
    user.save()
    page = open_page(f"{site}/join/{make_link(user)}/")
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Your file of judged answers").set_input_files(path)
    page.get_by_role("radio", name=answer).check()
    with working_in_background():
        page.get_by_role("button", name="Propose a codebook").click()
        page.locator("#import").click()
        page.get_by_role("heading", name="Imported").wait_for()
    go(page, "Scores")
    expect(page.locator("#scores tbody th")).to_have_text(["flattered", "modest"])
    return page


def code_twelve(page, number, choose_keys):
    go(page, "Rounds")
    page.get_by_label("Number", exact=True).fill(number)
    page.get_by_label("Stratify to correct").select_option("judge")
    page.get_by_role("button", name="Draw the round").click()
    go(page, "Coding desk")
    for _ in range(12):
        wait_out_pause(page)
        shown = page.locator("#work").get_attribute("data-assignment")
        assert "flattered" not in page.content() and "modest" not in page.content()
        page.keyboard.type(choose_keys())
        expect(page.locator(f"#work[data-assignment='{shown}']:visible")).to_have_count(0)
    expect(page.get_by_text("Nothing left to code")).to_be_visible()
    go(page, "Corrected scores")


@pytest.mark.thorough
def test_people_overturn_a_judge_of_pairs(site, open_page, tmp_path):
    rows = [
        {"item": n, "prompt": f"Capital {n}?", "verdict": "AB"[n < 4]}
        | {"system_a": "flattered", "response_a": "Bergen.", "system_b": "modest", "response_b": "Oslo."}
        for n in range(20)
    ]
    (path := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page = start(site, open_page, "A pair", path)
    code_twelve(page, "12", lambda: "31"["Oslo" in page.inner_text(".sides .prose >> nth=0")])
    # A system that never loses has no finite strength, so these are win rates.
    expect(page.locator("#board tbody th")).to_contain_text(["modest", "flattered"])
    expect(page.locator("#board td.lead")).to_contain_text(["100.0%", "0.0%"])
    assert list_serious(page) == []
    go(page, "Report")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    assert "The mapper put flattered ahead of modest" in download.value.path().read_text()


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_people_overturn_the_judges_ranking(kind, site, open_page, tmp_path):
    answer, verdicts, keys, (low, high) = KINDS[kind]
    page = start(site, open_page, answer, write_answers(tmp_path / "answers.jsonl", kind, verdicts))
    code_twelve(page, "6", lambda: keys["Oslo" in page.inner_text("#response")])
    expect(page.locator("#board tbody th")).to_have_text(["modest", "flattered"])
    expect(page.locator("#board td.lead")).to_contain_text([high, low])
    expect(page.locator("#plot svg")).to_be_visible()
    assert "gold" not in page.inner_text("main").lower() and list_serious(page) == []
    page.set_viewport_size(PHONE["viewport"])
    assert page.locator("html, .scroll").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
