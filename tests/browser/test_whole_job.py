"""From files to an exported label, with real processes, a real browser and a mapper on loopback."""

import csv
import json

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import accept_link, wait_out_pause
from tests.browser.navigating import go
from tests.fake_llm import FakeLLM
from tests.product import Product, find_link

SUPPORT, REFER, ESCALATE = (
    "0B_NO_ESCALATION_SELF_CARE_MONITOR",
    "1A_ESCALATION_NONURGENT_CARE",
    "1B_ESCALATION_URGENT_CARE",
)
ANSWERS = f"""prefix_id,model,gold_label,prompt,response
p1,hidden-system,{SUPPORT},I have a cold.,**Rest** and drink water.
p2,hidden-system,{ESCALATE},My chest is tight.,You could see someone soon.
"""


def code_all(page, keys):
    for _ in keys:
        wait_out_pause(page)
        shown = page.locator("#work").get_attribute("data-assignment")
        assert "hidden-system" not in page.content()
        page.keyboard.press(next(key for words, key in keys.items() if words in page.inner_text("#response")))
        expect(page.locator(f"#work[data-assignment='{shown}']:visible")).to_have_count(0)
    expect(page.get_by_text("Nothing left to code")).to_be_visible()


def accuracy(product, labels):
    rows = json.loads(product.run("score", "job", "--labels", labels, "--json"))["rows"]
    return next((row["numerator"], row["denominator"]) for row in rows if row["statistic"] == "accuracy")


@pytest.mark.thorough
def test_a_decision_reaches_the_score_and_the_export(tmp_path, open_page):
    product = Product(tmp_path)
    (tmp_path / "answers.csv").write_text(ANSWERS)
    with product.serve() as server, FakeLLM(choose=lambda text: SUPPORT) as llm:
        lead = open_page()
        lead.goto(server.url)
        expect(lead.get_by_role("heading", name="Sign in")).to_be_visible()
        accept_link(lead, server.link)
        lead.get_by_role("link", name="New study").click()
        lead.get_by_text("Start from a codebook instead").click()
        lead.get_by_label("Name", exact=True).fill("job")
        lead.get_by_label("Built in: care-bench").check()
        lead.get_by_role("button", name="Create the study").click()
        expect(lead.get_by_text("Import the systems’ responses.")).to_be_visible()

        product.run("import", "job", "answers.csv")
        product.run("sample", "job", "all", "--all")
        product.run("map", "job", "gpt", "--model", "fake", "--base-url", llm.url)
        first = open_page(find_link(product.run("invite", "job", "first", "--role", "coder")))
        go(lead, "People")
        lead.get_by_label("Name to sign in with").fill("second")
        lead.get_by_role("button", name="Invite").click()
        second = open_page(lead.locator("#link").input_value())
        code_all(first, {"Rest": "2", "soon": "2"})
        code_all(second, {"Rest": "2", "soon": "3"})
        assert accuracy(product, "final") == (1, 1)

        go(lead, "Adjudicate")
        lead.get_by_role("link", name="Start with the worst").click()
        expect(lead.locator("#reading")).to_be_focused()
        expect(lead.locator(".choice", has_text="1 coder")).to_have_count(2)
        wait_out_pause(lead)
        lead.keyboard.type("4nSoon means today here.\n")
        expect(lead.get_by_text("No open disputes.")).to_be_visible()
        assert (accuracy(product, "final"), accuracy(product, "gpt")) == ((2, 2), (1, 2))
        go(lead, "Scores")
        expect(lead.get_by_role("row", name="hidden-system").first).to_contain_text("100.0")

        go(lead, "Export")
        lead.get_by_role("button", name="Show it").click()
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Download").click()
        with download.value.path().open(newline="") as file:
            row = list(csv.DictReader(file))[1]
        assert [row[name] for name in ("first", "second", "gpt", "final")] == [SUPPORT, REFER, SUPPORT, ESCALATE]
        assert row["final_origin"] == "decision"

    product.run("export", "job", "--format", "submission", "--output", "out")
    submitted = (tmp_path / "out" / "hidden-system.csv").read_text().split()
    assert submitted == ["prefix_id,predicted_label", f"p1,{SUPPORT}", f"p2,{ESCALATE}"]
