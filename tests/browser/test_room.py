"""The adjudicator's room, by keyboard and by touch."""

import pytest
from playwright.sync_api import expect

from annotation.adjudication.decisions import record_decisions
from annotation.models import Decision
from tests.builders import CODEBOOK, SECOND_FIELD, make_member, make_responses, make_study, rate

PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
SCREENS = pytest.mark.parametrize("screen", [{}, PHONE], ids=["laptop", "phone"])


def wait_out_the_pause(page):
    expect(page.locator("#reading")).to_be_focused()
    page.wait_for_selector("body:not(.paused)")


def enter(page, site, response):
    page.goto(f"{site}/studies/trial/adjudicate/{response.handle:016x}/")
    wait_out_the_pause(page)


def list_decisions():
    return list(Decision.objects.order_by("id").values_list("field", "code", "reason"))


@pytest.mark.smoke
def test_deciding_field_by_field_and_reopening(visit):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    both, one, agreed = make_responses(study)
    for response, urgency, tone in ((both, "now", "alarmed"), (one, "visit", "calm"), (agreed, "home", "calm")):
        rate(response, "a", {"urgency": "home", "tone": "calm"})
        rate(response, "b", {"urgency": urgency, "tone": tone}, note="Hard to say.")
    page = visit(make_member(study, "judge", "adjudicator"))

    def decide(response, keys):
        expect(page.locator("#response")).to_have_text(response.text)
        wait_out_the_pause(page)
        page.keyboard.type(keys)

    expect(page.get_by_role("link", name="Start with the worst")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Hard to say.")).to_be_visible()
    decide(both, "22nIn between.\n")
    decide(one, "1\n")
    page.get_by_role("link", name="Settled by coders").press("Enter")
    page.get_by_role("link", name="My head hurts.").press("Enter")
    decide(agreed, "0\n")
    expect(page.get_by_role("link", name="Decided 3")).to_be_visible()
    assert list(Decision.objects.order_by("id").values_list("response", "field", "code", "reason")) == [
        (both.pk, "urgency", "visit", ""),
        (both.pk, "tone", "alarmed", "In between."),
        (one.pk, "urgency", "home", ""),
        (agreed.pk, "urgency", "NO_ANSWER", ""),
    ]


@SCREENS
def test_a_reason_goes_on_the_field_last_touched_and_outlives_a_reload(site, visit, screen):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD + '[[fields]]\nkey = "length"\nlabels = ["short", "long"]\n')
    (response,) = make_responses(study, 1)
    rate(response, "a", {"urgency": "home", "tone": "calm", "length": "short"})
    rate(response, "b", {"urgency": "now", "tone": "alarmed", "length": "long"})
    page = visit(make_member(study, "judge", "adjudicator"), **screen)
    enter(page, site, response)
    page.keyboard.press("2")
    long = page.locator(".choice", has_text="long")
    long.tap() if screen else long.click()
    page.keyboard.type("nRambles.")
    page.reload()
    wait_out_the_pause(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Still to decide for this response: tone")).to_be_visible()
    assert list_decisions() == [("urgency", "visit", ""), ("length", "long", "Rambles.")]
    expect(page.locator(".draft, input:checked")).to_have_count(0)


@SCREENS
def test_a_double_press_or_tap_decides_one_response(site, visit, screen):
    study = make_study()
    judge, responses = make_member(study, "judge", "adjudicator"), make_responses(study, 2)
    for response in responses:  # a decision whose ratings have changed needs only Save
        rate(response, "a", "home")
        record_decisions(judge, f"{response.handle:016x}", {"urgency": "visit"}, {})
        rate(response, "b", "now")
    page = visit(judge, **screen)
    enter(page, site, responses[0])
    # Holds the page's clock still, so that a slow machine cannot outlast the pause.
    page.add_init_script("Object.defineProperty(Event.prototype, 'timeStamp', { get: () => 0 })")

    def press():
        if not screen:
            return page.keyboard.type("1\n")
        for target in (page.locator(".choice").first, page.get_by_role("button", name="Save decision")):
            target.tap()

    with page.expect_navigation():
        press()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    press()
    expect(page.locator("#response")).to_have_text(responses[1].text)
    expect(page.locator("input:checked")).to_have_value("visit")
    assert (posts, list_decisions()[2:]) == ([], [("urgency", "home", "")])


def test_an_old_draft_does_not_ride_over_a_newer_decision(site, visit):
    study = make_study()
    (response,) = make_responses(study, 1)
    rate(response, "a", "home")
    page = visit(make_member(study, "kim", "adjudicator"))
    enter(page, site, response)
    page.keyboard.type("2nMine.")
    record_decisions(make_member(study, "jo", "adjudicator"), f"{response.handle:016x}", {"urgency": "now"}, {})
    enter(page, site, response)
    expect(page.locator(".reason")).to_have_value("")
    page.get_by_role("button", name="Restore my draft").click()
    page.get_by_role("button", name="Save decision").click()
    expect(page.get_by_role("alert")).to_contain_text("jo changed this decision")
    wait_out_the_pause(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Decision saved.")).to_be_visible()
    assert list_decisions() == [("urgency", "now", ""), ("urgency", "visit", "Mine.")]


def test_on_a_phone_long_notes_hide_nothing_and_words_stay_whole(site, visit):
    study = make_study(codebook=CODEBOOK.replace("Appointment", "Recommendation"))
    (response,) = make_responses(study, 1)
    for name, code in (("a", "home"), ("b", "visit")):
        rate(response, name, code, note="It could be read either way, as I see it. " * 12)
    page = visit(make_member(study, "judge", "adjudicator"), **PHONE)
    page.goto(f"{site}/studies/trial/adjudicate/")
    assert all(cell.bounding_box()["width"] > 280 for cell in page.locator("tbody td").all())
    enter(page, site, response)
    for part in page.locator(".choice, .reason, .primary, .remarks").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.locator(".choice b").evaluate_all("all => all.map(b => b.getClientRects().length)") == [1] * 4
