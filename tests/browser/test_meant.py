"""A label is what the coder meant, and nothing that they typed is lost: by keys on a laptop, and by taps on a phone."""

import pytest
from playwright.sync_api import expect

from annotation.accounts.members import retire_member
from annotation.lifecycle import set_frozen
from annotation.models import Member, Pick, Rating, Release, Study
from annotation.versions import revise_codebook
from tests.browser.chromium import PHONE, wait_out_pause
from tests.builders import CODEBOOK, decide, make_member, make_responses, make_round, make_study

FLAGS = "".join(f'[[fields]]\nkey = "f{n}"\nname = "Flag {n}"\nlabels = ["yes", "no"]\n' for n in range(1, 24))
RULE = '[[rules]]\nwhen = { urgency = "now" }\nthen = { f20 = "yes" }\n'
ELEVEN = f'instructions = """{"Read all of it. " * 200}"""\n[[fields]]\nkey = "topic"\nlabels = {list("abcdefghijk")}\n'
TOOLS = {"u": "Undo", "f": "Unsure", "n": "Note", "s": "Skip"}
on_a_phone = pytest.param(True, id="phone", marks=pytest.mark.thorough)
on_both = pytest.mark.parametrize("phone", [pytest.param(False, id="laptop"), on_a_phone])


class Desk:
    """Does by tapping on a phone what the keys do on a laptop."""

    def __init__(self, page, phone):
        self.page, self.phone = page, phone

    def __getitem__(self, name):
        return expect(self.page.locator(f"#{name}"))

    def choice(self, key):
        return self.page.locator(f".active .choice[data-keys='{key}']")

    def label(self, key):
        wait_out_pause(self.page)
        self.choice(key).tap() if self.phone else self.page.keyboard.type(key)

    def use(self, key):
        self.page.locator(".tools").get_by_text(TOOLS[key]).tap() if self.phone else self.page.keyboard.press(key)

    def twice(self, gap, first, second):
        """Timed by the browser's clock, since a busy machine would stretch the gap."""
        now = self.page.evaluate("performance.timeOrigin + performance.now()") / 1000
        session = self.page.context.new_cdp_session(self.page)
        for target, start in zip(self.aim(first, second), (now, now + gap / 1000), strict=True):
            for method, event in target:
                session.send(method, event | {"timestamp": start})
            self.page.wait_for_timeout(gap)

    def aim(self, *keys):
        if not self.phone:
            return [[("Input.dispatchKeyEvent", {"type": t, "key": key}) for t in ("keyDown", "keyUp")] for key in keys]
        boxes = [self.choice(key).bounding_box() for key in keys]
        spots = [[{"x": box["x"] + 20, "y": box["y"] + 20}] for box in boxes]
        kinds = [(("touchStart", spot), ("touchEnd", [])) for spot in spots]
        return [[("Input.dispatchTouchEvent", {"type": t, "touchPoints": at}) for t, at in each] for each in kinds]


@pytest.fixture
def open_desk(visit):
    def open_desk(phone=False, codebook=CODEBOOK, prepare=lambda study: None):
        study = make_study(codebook=codebook)
        make_responses(study, 4, gold=None)
        prepare(study)
        make_round(study, coders=1)
        return Desk(visit(make_member(study, "coder"), **PHONE if phone else {}), phone)

    return open_desk


def stored():
    return [(*list_codes(rating), rating.note, rating.unsure) for rating in Rating.objects.order_by("id")]


def list_codes(rating):
    """In the codebook's order, since PostgreSQL does not keep the order of keys."""
    order = [field.key for field in rating.version.codebook.fields]
    return [rating.values[key] for key in sorted(rating.values, key=order.index)]


def practise(study):
    for response in study.responses.all()[:2]:
        decide(response, "now")
    make_round(study, "warm-up", practice=True, pass_mark=0.5)


@pytest.mark.parametrize(("phone", "gaps", "second"), [(False, (40, 250), "2"), (True, (100, 450), "3")])
def test_a_double_press_or_two_taps_make_one_label(open_desk, phone, gaps, second):
    desk = open_desk(phone)
    for done, gap in enumerate(gaps, 1):
        wait_out_pause(desk.page)
        desk.twice(gap, "2", second)
        desk["count"].to_contain_text(f"{done} done")
    desk["hint"].to_contain_text("ignored")
    assert stored() == [("visit", "", False)] * 2
    assert all(rating.seconds >= 0.5 for rating in Rating.objects.all())


def test_a_press_that_began_in_the_pause_does_not_count_when_it_ends(open_desk):
    desk = open_desk()
    wait_out_pause(page := desk.page)
    desk.choice("3").hover()
    page.mouse.down()
    page.keyboard.down("1")
    page.wait_for_selector(".paused .choices")
    page.keyboard.up("1")
    wait_out_pause(page)
    page.mouse.up()
    desk["hint"].to_contain_text("ignored")
    assert stored() == [("home", "", False)]


@on_both
def test_a_double_press_does_not_answer_the_next_field(open_desk, phone):
    desk = open_desk(phone, CODEBOOK + FLAGS)
    wait_out_pause(desk.page)
    desk.twice(150, "2", "2")
    desk["hint"].to_contain_text("ignored" if phone else "counted once")
    expect(desk.page.locator(".choice[aria-pressed=true]")).to_have_count(1)


def test_someone_who_knows_24_fields_by_heart_loses_no_key(open_desk):
    desk = open_desk(codebook=CODEBOOK + FLAGS)
    desk.label("1" * 12 + "2" * 12)
    desk["hint"].to_contain_text("Check the labels")
    desk.page.keyboard.press("Enter")
    desk["count"].to_contain_text("1 done")
    desk.label("12" * 12)
    desk["count"].to_contain_text("2 done")
    assert [row[:-2] for row in stored()] == [
        ("home", *["yes"] * 11, *["no"] * 12),
        ("home", "no", *["yes", "no"] * 11),
    ]


def test_half_a_key_typed_in_the_pause_spoils_the_other_half(open_desk):
    desk = open_desk(codebook=ELEVEN)
    wait_out_pause(desk.page)
    desk.page.evaluate("""async () => {
        const { pause } = await import("/static/keys.js");
        const send = (key, after) => {
            const event = new KeyboardEvent("keydown", { key, bubbles: true });
            Object.defineProperty(event, "timeStamp", { value: began + after });
            document.body.dispatchEvent(event);
        };
        const began = performance.now();
        pause.start();
        send("0", 400), send("1", 600), send("0", 1200), send("3", 1300);
    }""")
    desk["status"].to_have_text("Saved: c.")


@on_both
def test_a_note_and_flag_added_after_undo_are_stored(open_desk, phone):
    desk = open_desk(phone)
    desk.label("1")
    desk["count"].to_contain_text("1 done")
    desk.use("u")
    desk["revisit"].to_be_visible()
    desk.use("f")
    desk.use("n")
    desk.page.keyboard.type("Is it 1 or 2?\n")
    desk["unsaved"].to_be_hidden()
    assert stored()[-1] == ("home", "Is it 1 or 2?", True)
    desk.use("n")
    desk.page.keyboard.type(" Half a th")
    desk["unsaved"].to_be_visible()
    desk.page.reload()
    desk["revisit"].to_be_visible()
    desk["note"].to_have_value("Is it 1 or 2? Half a th")
    desk.use("u")
    desk["unsaved"].to_be_hidden()
    assert stored()[-1] == ("home", "Is it 1 or 2? Half a th", True)


def test_a_reason_to_skip_outlives_a_reload(open_desk):
    desk = open_desk()
    wait_out_pause(desk.page)
    desk.page.keyboard.type("nDutch?\nsNot Eng")
    desk.page.reload()
    wait_out_pause(desk.page)
    desk.page.keyboard.press("s")
    desk.page.keyboard.press("End")
    desk.page.keyboard.type("lish\n")
    desk["status"].to_have_text("Skipped.")
    assert Release.objects.get().reason == "Not English\nDutch?"


@on_both
def test_a_second_tab_says_that_it_replaces_the_first_and_keeps_its_note(open_desk, phone):
    first = open_desk(phone)
    wait_out_pause(first.page)
    second = Desk(first.page.context.new_page(), phone)
    second.page.goto(first.page.url)
    wait_out_pause(second.page)
    first.use("f")
    first.use("n")
    first.page.keyboard.type("Borderline.\n")
    first.label("1")
    first["count"].to_contain_text("1 done")
    second.label("3")
    second["notice"].to_contain_text("This answer replaces that one")
    assert stored() == [("home", "Borderline.", True), ("now", "Borderline.", True)]


@on_both
def test_a_broken_rule_is_shown_at_once_and_undo_takes_back_the_last_answer(open_desk, phone):
    desk = open_desk(phone, CODEBOOK + FLAGS + RULE)
    wait_out_pause(page := desk.page)
    page.keyboard.type("3" + "12" * 10)
    desk["rule"].to_have_text("Flag 20 must be “yes” when Urgency is “Emergency”.")
    marked = page.locator(".broken .opener")
    expect(marked).to_have_text(["Urgency Emergency", "Flag 20 no"])
    for part in (*marked.all(), page.locator("#rule")):
        expect(part).to_be_in_viewport(ratio=0.99)
    page.keyboard.type("121")
    desk["keep"].to_be_hidden()
    desk.use("u")
    expect(page.locator(".active .opener")).to_have_text("Flag 23")
    expect(page.locator(".choice[aria-pressed=true]")).to_have_count(23)
    assert not stored()


@pytest.mark.parametrize("offline", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_an_answer_to_a_codebook_that_has_changed_is_asked_for_again_with_its_note(open_desk, offline):
    desk = open_desk()
    wait_out_pause(page := desk.page)
    page.keyboard.type("nHard.\n")
    revise_codebook(Study.objects.get(), CODEBOOK.replace('"Emergency" },', '"Emergency" }, "ambulance",'))
    if offline:
        page.route("**/assignments/**", lambda route: route.abort())
    desk.label("3")
    if offline:
        desk["trouble"].to_contain_text("cannot be reached")
        page.goto("about:blank")
        page.unroute("**/assignments/**")
        page.go_back()
    expect(desk.choice("4")).to_be_visible()
    desk["notice"].to_contain_text("will be coded again")
    desk["note"].to_have_value("Hard.")
    desk.label("4")
    desk["count"].to_contain_text("1 done")
    assert list(Rating.objects.order_by("id").values_list("version__number", "values", "note")) == [
        (1, {"urgency": "now"}, "Hard."),
        (2, {"urgency": "ambulance"}, "Hard."),
    ]


def test_feedback_outlives_a_reload_and_a_double_enter(open_desk):
    desk = open_desk(prepare=practise)
    desk.label("1")
    desk["feedback"].to_be_visible()
    desk.page.reload()
    desk["feedback"].to_contain_text("The right answer is Emergency.")
    wait_out_pause(desk.page)
    desk.twice(150, "Enter", "3")
    desk["feedback"].to_be_hidden()
    wait_out_pause(desk.page)
    desk.twice(150, "3", "Enter")
    desk["feedback"].to_contain_text("Right.")
    assert [row[0] for row in stored()] == ["home", "now"]


def test_a_coder_is_told_that_practice_is_not_ready(open_desk):
    desk = open_desk(prepare=lambda study: (practise(study), Pick.objects.update(answer={})))
    desk["idle"].to_contain_text("has yet to give its right answers", use_inner_text=True)


@pytest.mark.parametrize(
    ("close", "words"),
    [(retire_member, "You have been retired"), (lambda member: set_frozen(member.study, True), "has been frozen")],
)
def test_an_answer_that_is_shut_out_is_kept_until_it_can_be_stored(open_desk, close, words):
    desk = open_desk()
    wait_out_pause(desk.page)
    desk.page.keyboard.type("nHard.\n")
    close(Member.objects.get())
    desk.label("2")
    desk["trouble"].to_contain_text(words)
    desk["trouble"].to_contain_text("Your answer is not saved. It is kept")
    if "frozen" in words:
        desk.page.reload()
        desk["idle"].to_contain_text("Coding is closed", use_inner_text=True)
        desk["notice"].to_contain_text("You had written: Hard.")
    Member.objects.update(retired_at=None)
    Study.objects.update(frozen_at=None)
    desk.page.reload()
    desk["status"].to_have_text("Your last answer is now saved.")
    assert stored() == [("visit", "Hard.", False)]


def test_the_desk_fits_a_phone(open_desk):
    desk = open_desk(True, ELEVEN)
    wait_out_pause(page := desk.page)
    desk["response"].to_be_in_viewport()
    desk["more"].to_contain_text("more")
    page.locator("#more").tap()
    expect(desk.choice("00")).to_be_in_viewport(ratio=0.99)
    desk["more"].to_be_hidden()
    desk.label("11")
    desk["count"].to_contain_text("1 done")
    buttons = page.locator(".choice, .tools button:visible")
    before = [button.bounding_box() for button in buttons.all()]
    desk.use("u")
    desk["keep"].to_be_visible()
    desk.use("n")
    assert [button.bounding_box() for button in buttons.all()] == before
    assert page.locator("kbd:visible").count() == 0
    assert not {"Enter", "Esc", "digits", "press"} & set(page.inner_text("main").split())


def test_on_a_phone_words_stay_whole_and_a_broken_rule_hides_nothing(open_desk):
    many = f'[[fields]]\nkey = "topic"\nlabels = {list("abcdefghijk")}\n'
    codebook = CODEBOOK.replace("Appointment", "Indeterminate") + FLAGS[: FLAGS.index("[[", 1)] + many
    desk = open_desk(True, codebook + RULE.replace("f20", "f1"))
    wait_out_pause(page := desk.page)
    assert desk.choice("2").locator("b").evaluate("word => word.getClientRects().length") == 1
    before = page.locator("#reading").bounding_box()
    desk.label("3")
    desk.label("2")
    expect(marked := page.locator(".broken .opener")).to_have_count(2)
    for part in (*marked.all(), page.locator("#rule"), desk.choice("01")):
        expect(part).to_be_in_viewport(ratio=0.9)
    assert page.locator("#reading").bounding_box() == pytest.approx(before, abs=1)
