"""The coder's journey, by keyboard alone."""

import pytest
from playwright.sync_api import expect

from annotation.models import Rating, Release
from tests.browser.chromium import PASSWORD, wait_out_pause
from tests.builders import (
    CODEBOOK,
    SCORE,
    SECOND_FIELD,
    decide,
    make_member,
    make_response,
    make_responses,
    make_round,
    make_study,
)

LONG = (
    "<script>alert(1)</script> <think>hm</think>\n\n![x](http://127.0.0.1:9/x.png)\n\n" + "A long paragraph.\n\n" * 200
)


def press(page, *keys):
    """The last key leads to another response, or to none."""
    wait_out_pause(page)
    shown = page.locator("#work:visible[data-assignment]").get_attribute("data-assignment")
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator(f"#work:visible[data-assignment='{shown}']")).to_have_count(0)


def labels():
    return [list(values.values()) for values in Rating.objects.order_by("id").values_list("values", flat=True)]


@pytest.fixture
def coder(site, study):
    make_responses(study, 4)
    make_round(study, coders=1)
    return make_member(study, "coder")


@pytest.mark.smoke
def test_label_undo_flag_note_and_skip(visit, coder):
    page = visit(coder)
    expect(page.locator("#count")).to_contain_text("0 done · up to 4 left")
    requests = []
    page.on("request", lambda request: requests.append(request.method))
    press(page, "1")
    assert requests == ["PUT"]
    press(page, "u")
    expect(page.get_by_role("button", name="Self-care", pressed=True)).to_be_visible()
    press(page, "3")
    page.keyboard.type("fn1 or 2?\n")
    press(page, "2")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    page.keyboard.press("1")
    page.keyboard.press("Escape")
    press(page, "0")
    expect(page.locator("#count")).to_contain_text("3 done · up to 1 left · about")
    press(page, "s", "x", "Enter")
    expect(page.get_by_text("Nothing left to code")).to_be_visible()
    assert labels() == [["home"], ["now"], ["visit"], ["NO_ANSWER"]]
    assert Rating.objects.get(unsure=True).note == "1 or 2?" and Release.objects.get().reason == "x"


def test_one_press_makes_one_label_on_any_keyboard(visit, coder):
    page = visit(coder)
    expect(page.locator("#reading")).to_be_focused()
    wait_out_pause(page)

    def send(**event):
        page.dispatch_event("#reading", "keydown", event)

    send(key="1", code="Digit1", repeat=True)
    send(key="1", code="Digit1", ctrlKey=True)
    send(key="1", code="Digit1", isComposing=True)
    send(key="End", code="Numpad1")
    send(key="é", code="Digit2")
    expect(page.locator("#status")).to_have_text("Saved: Appointment.")
    wait_out_pause(page)
    send(key="3", code="Numpad3")
    expect(page.locator("#status")).to_have_text("Saved: Emergency.")
    assert labels() == [["visit"], ["now"]]


@pytest.mark.smoke
def test_an_answer_survives_the_network_and_the_login(visit, coder):
    page = visit(coder)
    wait_out_pause(page)
    page.context.set_offline(True)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached. Your answer is kept")
    page.keyboard.press("2")
    page.context.set_offline(False)
    expect(page.locator("#status")).to_have_text("Saved: Self-care.")

    wait_out_pause(page)
    page.context.clear_cookies()
    page.keyboard.press("3")
    page.get_by_role("link", name="Sign in again").press("Enter")
    expect(page.get_by_label("Username")).to_be_focused()
    page.keyboard.type("coder")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{PASSWORD}\n")
    expect(page.locator("#status")).to_have_text("Your last answer is now saved.")
    assert labels() == [["home"], ["now"]]


@pytest.mark.parametrize("size", [(1366, 768), (375, 667)])
@pytest.mark.smoke
def test_choices_stay_in_view_and_text_stays_text(visit, study, size):
    make_response(study, text=LONG)
    make_round(study)
    page = visit(make_member(study, "coder"), viewport=dict(zip(("width", "height"), size, strict=True)))
    expect(page.locator("#response")).to_contain_text("<script>alert(1)</script> <think>hm</think>")
    assert page.locator("#response img").count() == 0
    for choice in page.locator(".choice").all():
        expect(choice).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    page.keyboard.press("r")
    assert page.locator("#response").text_content() == LONG


def test_many_fields_take_one_key_each(visit):
    many = f'[[fields]]\nkey = "topic"\nlabels = {[f"t{n}" for n in range(1, 13)]}\n'
    study = make_study(codebook=CODEBOOK + SECOND_FIELD + many)
    make_responses(study, 2)
    make_round(study)
    page = visit(make_member(study, "coder"))
    wait_out_pause(page)
    page.keyboard.type("31")
    page.reload()
    press(page, "u", "2", "1", "2")
    press(page, "u")
    press(page, "ArrowRight", "1", "Enter")
    assert [rating.values for rating in Rating.objects.order_by("id")] == [
        {"urgency": "now", "tone": tone, "topic": "t12"} for tone in ("alarmed", "calm")
    ]


def test_practice_shows_the_answer_and_holds_to_the_pass_mark(visit, study):
    decision = decide(make_responses(study, 2)[0], "now")
    decision.reason = "It says to call."
    decision.save()
    make_round(study, "warm-up", practice=True, pass_mark=0.8)
    make_round(study)
    page = visit(make_member(study, "coder"))
    expect(page.locator("#practice")).to_be_visible()
    wait_out_pause(page)
    page.keyboard.press("1")
    expect(page.locator("#feedback")).to_contain_text("The right answer is Emergency. It says to call.")
    press(page, "Enter")
    expect(page.get_by_text("You got 0 of 1 right (0%), and the pass mark is 80%.")).to_be_visible()

    lead = visit(make_member(study, "lead", "lead"))
    lead.get_by_role("link", name="warm-up").click()
    lead.get_by_role("button", name="Let them go on").click()
    expect(lead.locator(".badge", has_text="let through")).to_be_visible()
    page.get_by_role("button", name="Check again").press("Enter")
    press(page, "1")
    assert list(Rating.objects.order_by("id").values_list("standing", flat=True)) == ["practice", "independent"]


def test_a_new_coder_is_shown_the_instructions_until_their_first_label(visit, coder):
    page = visit(coder)
    instructions = page.locator("#reading").get_by_text("Code the next step.")
    expect(instructions).to_be_in_viewport()
    press(page, "1")
    expect(instructions).to_be_hidden()


def test_each_response_gets_only_the_fields_that_apply(site, visit):
    criteria = (
        f'[[criteria]]\nkey = "c{n}"\nname = "Point {n}"\nonly = {{ task = "t{n // 60}" }}\n' for n in range(61)
    )
    study = make_study(codebook=CODEBOOK + "".join(criteria))
    for task in range(3):
        make_response(study, f"i{task}", text=f"Task {task}", attributes={"task": f"t{task}"})
    make_round(study, coders=1)
    page = visit(make_member(study, "coder"))
    assert "Point" not in page.request.get(page.url).text()
    for _ in range(3):
        wait_out_pause(page)
        count = {"Task 0": 61, "Task 1": 2, "Task 2": 1}[page.locator("#response").inner_text()]
        expect(page.locator("[data-field]")).to_have_count(count)
        if count == 2:
            page.keyboard.press("1")
            page.get_by_role("button", name="not met").click()
            expect(page.locator("#work:visible #response", has_text="Task 1")).to_have_count(0)
        else:
            press(page, *("12" * 31)[:count])
    assert sorted(map(len, labels())) == [1, 2, 61]
    page.keyboard.press("u")
    expect(page.locator("[data-field] [aria-pressed=true]")).to_have_count(count)


def test_a_kind_of_field_may_take_typed_answers(site, visit, monkeypatch):
    study = make_study(codebook=SCORE)
    (response,) = make_responses(study, 1)
    make_round(study)
    for name, text in (("ana", "-4"), ("ben", "7.50")):
        page = visit(make_member(study, name))
        wait_out_pause(page)
        page.get_by_placeholder("A number from -10 to 10").fill(text)
        press(page, "Enter")
    assert labels() == [["-4"], ["7.5"]]
    page = visit(make_member(study, "judge", "adjudicator"))
    page.goto(f"{site}/studies/trial/adjudicate/{response.handle:016x}/")
    wait_out_pause(page)
    expect(page.get_by_text("7.5", exact=True)).to_be_visible()
    page.get_by_placeholder("A number from -10 to 10").fill("2")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert response.decisions.get().code == "2"
