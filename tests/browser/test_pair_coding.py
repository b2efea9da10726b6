"""A pair at the desk and in the room."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from adjudica.resources import FIXTURES
from annotation.models import Decision, Rating
from tests.annotation.coding.pairs import BAD, CLARITY, GOOD, make_seen_pair
from tests.browser.chromium import PHONE, wait_out_pause
from tests.browser.test_desk import press
from tests.builders import code_next, make_member, make_pair_study, make_round, make_study

WIDE = f"{BAD}\n\n```\n{'code ' * 80}\n```\n\n|{' Heading |' * 12}\n|{'---|' * 12}\n|{' Longishword |' * 12}"


def find_sides(page):
    wait_out_pause(page)
    assert page.locator("#reading").evaluate("box => box.scrollWidth <= box.clientWidth")
    return [side.bounding_box() for side in page.locator(".sides > section").all()]


def find_faults(page):
    violations = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [violation["id"] for violation in violations if violation["impact"] in ("serious", "critical")]


def test_arrows_give_a_verdict_that_can_be_revised_and_then_adjudicated(site, visit):
    study = make_pair_study()
    pair = make_seen_pair(study, texts=(GOOD, WIDE), ana=True, ben=False, judge=True)
    make_round(study)
    code_next(make_member(study, "ben"), "B", note="B has code.")
    page = visit(make_member(study, "ana"))
    left, right = find_sides(page)
    assert (left["y"], left["width"]) == (right["y"], right["width"]) and left["width"] > 550
    expect(page.locator(".sides .prose").last).to_have_text("A good answer.")
    expect(page.get_by_text("B is below")).to_be_hidden()
    assert find_faults(page) == []
    press(page, "Shift+ArrowRight", "ArrowLeft")
    page.keyboard.press("u")
    wait_out_pause(page)
    expect(page.locator(".choice[aria-pressed=true]")).to_contain_text("A is better")
    page.keyboard.press("r")
    expect(page.locator(".sides .prose").last).to_have_text(GOOD)
    press(page, "ArrowRight")
    given = Rating.objects.filter(rater__name="ana").order_by("id")
    assert [rating.orders for rating in given] == [{"BA": {"preference": code}} for code in "BA"]

    page = visit(make_member(study, "judge", "adjudicator"))
    page.goto(f"{site}/studies/arena/adjudicate/{pair.handle:016x}/")
    left, right = find_sides(page)
    assert (left["y"], left["width"]) == (right["y"], right["width"]) and find_faults(page) == []
    expect(page.locator(".remark")).to_contain_text("who chose A is better[Its writer saw the sides the other way")
    for key in ("r", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".sides .raw:visible").last).to_have_text(GOOD)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Decision saved.")).to_be_visible()
    assert Decision.objects.get().code == "A"


def test_on_a_phone_sides_are_stacked_and_with_several_fields_arrows_give_no_verdict(site, visit):
    study = make_study("arena", (FIXTURES / "codebooks" / "preference.toml").read_text() + CLARITY)
    make_seen_pair(study, texts=(GOOD, WIDE), ana=True)
    make_round(study)
    page = visit(make_member(study, "ana"), **PHONE)
    upper, lower = find_sides(page)
    assert upper["x"] == lower["x"] and upper["y"] + upper["height"] < lower["y"]
    expect(page.get_by_text("B is below")).to_be_visible()
    press(page, "ArrowRight", "3", "2")
    assert Rating.objects.get().values == {"preference": "tie", "clarity": "A"}
