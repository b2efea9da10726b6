"""A lead draws a confirm round, and two coders work through it."""

from playwright.sync_api import expect

from annotation.labels import Ledger, State
from tests.browser.test_desk import press
from tests.builders import make_member, make_responses, rate


def test_two_coders_confirm_a_mapper(site, study, visit):
    for response in make_responses(study, 8):
        rate(response, "gpt", "home", "mapper")
    lead = visit(make_member(study, "lee", "lead"))
    lead.goto(f"{site}/studies/trial/rounds/")
    lead.get_by_label("Name").fill("main")
    lead.get_by_label("How many").select_option("all")
    lead.get_by_label("Coders for each").fill("2")
    lead.get_by_label("Stratify to correct").select_option("")
    lead.get_by_text("More options").click()
    lead.get_by_label("Which responses get that many?").select_option("confirm")
    lead.get_by_label("The random share").fill("25%")
    lead.get_by_role("button", name="Draw the round").click()
    expect(lead.get_by_role("alert")).to_contain_text("compares the first coder with a mapper")
    lead.get_by_label("Stratify to correct").select_option("gpt")
    lead.get_by_role("button", name="Draw the round").click()
    expect(lead.locator("main")).to_contain_text("0 of at least 10 ratings")

    ana, marked = visit(make_member(study, "ana")), 0
    for done in range(8):
        expect(ana.locator("#count")).to_contain_text(f"{done} done · up to {8 - done} left")
        pick = study.rounds.get().picks.get(response__assignments__expires_at__isnull=False)
        marked += pick.marked
        press(ana, "3" if not pick.marked and done - marked < 3 else "1")
    ben = visit(make_member(study, "ben"))
    for _ in range(2 + 3):
        press(ben, "1")
    for page in (ana, ben):
        expect(page.get_by_role("heading", name="Nothing left to code")).to_be_visible()
    lead.reload()
    expect(lead.locator("main")).to_contain_text("13 of 13 ratings · 5 settled · 3 disputed")
    assert Ledger(study).any_field(State.SINGLE_CODER).sum() == 3
