"""The controls for numbers, several labels and rubrics, at the desk and in the room."""

from playwright.sync_api import expect

from annotation.models import Pick, Rating
from tests.annotation.coding.kinds import ERRORS, PANEL, PERCENT, RUBRIC, STARS, grade, make_rubric_study
from tests.browser.chromium import PHONE, wait_out_pause
from tests.browser.test_desk import labels, press
from tests.browser.test_room import enter, list_decisions
from tests.builders import make_member, make_round, rate


def open_desk(visit, study, **screen):
    make_round(study, coders=1)
    page = visit(make_member(study, "coder"), **screen)
    expect(page.locator("#reading")).to_be_focused()
    wait_out_pause(page)
    return page


def test_a_typed_number_waits_for_enter_and_must_be_in_range(site, visit):
    page = open_desk(visit, make_rubric_study(1, 1, 1, codebook=PERCENT + PANEL)[0])
    expect(page.locator("#panels")).to_contain_text("Source article<i>Source")
    page.keyboard.type("101\n")
    expect(page.locator("#hint")).to_have_text("Type a number from 0 to 100.")
    press(page, "Backspace", "f", "Enter")
    expect(page.locator(".typed")).to_have_value("")
    press(page, "0", "Enter")
    press(page, "u")
    expect(page.locator(".typed")).to_have_value("0")
    press(page, *"62,5", "Enter")
    press(page, "x")
    assert labels() == [["10"], ["0"], ["62.5"], ["NO_ANSWER"]]
    assert Rating.objects.get(unsure=True).values == {"percent": "10"}


def test_toggles_and_none_of_these(site, visit):
    page = open_desk(visit, make_rubric_study(1, 1, codebook=ERRORS)[0])
    page.keyboard.type("22\n")
    expect(page.locator("#hint")).to_contain_text("or “None of these”")
    page.keyboard.type("321")
    page.reload()
    expect(page.locator("[data-toggle][aria-pressed=true]")).to_have_count(3)
    press(page, "2", "Enter")
    press(page, "1", "4")
    assert labels() == [["entity;link"], ["[]"]]


def test_every_kind_in_one_answer_by_keyboard_and_in_the_room(site, visit):
    study, (response,) = make_rubric_study(1, codebook=STARS + PERCENT + ERRORS + RUBRIC)
    page = open_desk(visit, study)
    press(page, "0", *"75", "Enter", "3", "1", "Enter", "2")
    assert Rating.objects.get().values == {"stars": "0", "percent": "75", "errors": "entity;link"} | grade("-")
    rate(response, "b", {"stars": "3", "percent": "NO_ANSWER", "errors": "entity"} | grade("+"))
    page = visit(make_member(study, "judge", "adjudicator"))
    enter(page, site, response)
    expect(page.locator(".choice", has_text="entity")).to_contain_text("2 coders")
    page.keyboard.type("=1.5\n80\n4")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("21\n1\n")
    expect(page.get_by_text("Decision saved.")).to_be_visible()
    assert [code for _, code, _ in list_decisions()] == ["1.5", "80", "entity;grammar", "met"]


def test_a_checklist_by_keyboard(site, visit):
    page = open_desk(visit, make_rubric_study(48, 48)[0])
    item = page.locator("#response").inner_text().strip()[-2]
    expect(page.locator(".active")).to_contain_text(f"Item {item} says <b>1</b>.")
    page.keyboard.type("12u1")
    page.keyboard.press("ArrowRight")
    page.keyboard.type("21" * 22 + "2\n")
    expect(page.locator(".active")).to_contain_text("<b>3</b>")
    expect(page.locator(".active")).to_be_in_viewport(ratio=0.99)
    assert not Rating.objects.exists()
    press(page, "1")
    assert Rating.objects.get().values == grade("+++" + "-+" * 22 + "-")
    expect(page.locator(".active")).to_contain_text(f"Item {1 - int(item)} says <b>1</b>.")
    expect(page.locator("#fields [aria-pressed=true]")).to_have_count(0)
    press(page, "u")
    expect(page.locator(".criterion").last).to_contain_text(f"Item {item} says <b>48</b>. not met")


def test_on_a_phone_a_checklists_buttons_stay_in_one_place(site, visit):
    study, _ = make_rubric_study(3)
    item = study.items.get()
    item.rubric[1]["criterion"] *= 16
    item.save()
    page, places = open_desk(visit, study, **PHONE), []
    for code in ("met", "not met", "met"):
        wait_out_pause(page)
        expect(page.get_by_role("button", name="Read on")).to_be_visible(visible=code == "not met")
        places.append(page.locator(".active .choice").first.bounding_box()["y"])
        page.locator(f".active [data-code='{code}']").tap()
    expect(page.get_by_text("Nothing left to code")).to_be_visible()
    assert Rating.objects.get().values == grade("+-+") and max(places) - min(places) < 8


def test_practice_names_the_criteria_that_were_missed(site, visit):
    study, _ = make_rubric_study(3)
    make_round(study, practice=True)
    Pick.objects.update(answer=grade("+--"))
    page = visit(make_member(study, "coder"))
    wait_out_pause(page)
    page.keyboard.type("121")
    expect(page.locator("#feedback-text")).to_have_text("The right answer is Item 0 says <b>3</b>.: not met.")


def test_the_room_puts_the_disputed_criteria_first_and_folds_the_rest(site, visit):
    study, (response,) = make_rubric_study(5, codebook=RUBRIC + PANEL)
    rate(response, "a", grade("+++++"))
    rate(response, "b", grade("+-+-+"))
    page = visit(make_member(study, "judge", "adjudicator"))
    enter(page, site, response)
    expect(page.locator("#panels")).to_contain_text("<i>Source 0")
    expect(page.locator("[data-field]:visible > summary")).to_have_text(
        [f"Item 0 says <b>{n}</b>. disputed" for n in (2, 4)]
    )
    page.keyboard.type("21")
    page.keyboard.press("ArrowRight")
    page.keyboard.type("2\n")
    expect(page.get_by_text("Decision saved.")).to_be_visible()
    assert [(key[-1], code) for key, code, _ in list_decisions()] == [("1", "not met"), ("2", "not met"), ("4", "met")]
