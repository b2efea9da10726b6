"""From a file of judged answers to the coding desk."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.accounts.credentials import make_link
from annotation.accounts.members import make_operator
from annotation.jobs.background import working_in_background
from annotation.models import Rating, Round, Study
from tests.browser.chromium import LAPTOP, wait_out_pause

pytestmark = pytest.mark.thorough


@pytest.fixture
def propose(site, open_page, tmp_path):
    def propose(kind, header, verdicts, viewport=LAPTOP):
        rows = (
            f"Why {n // 2}?,{('elm', 'oak')[n % 2]},Because of {n}.,Reason {n // 2},{verdicts[n % len(verdicts)]}\n"
            for n in range(300)
        )
        (path := tmp_path / "My answers.csv").write_text(f"question,model,answer,reference,{header}\n{''.join(rows)}")
        page = open_page(f"{site}/join/{make_link(make_operator('lee'))}/", viewport=viewport)
        page.goto(f"{site}/new-study/")
        check(page)
        page.get_by_label("Your file of judged answers").set_input_files(path)
        page.get_by_role("radio", name=kind).check()
        press(page, "button", "Propose a codebook")
        return page

    with working_in_background():
        yield propose


def press(page, role, name):
    control = page.get_by_role(role, name=name)
    expect(control).to_be_enabled(timeout=20_000)
    control.press("Enter")


def check(page):
    assert [each["id"] for each in Axe().run(page).response["violations"]] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("viewport", [LAPTOP, {"width": 375, "height": 667}], ids=["laptop", "phone"])
def test_someone_alone_reaches_the_desk_without_a_choice(propose, viewport):
    page = propose("Right or wrong", "judge_verdict", ["yes", "no", "Yes"], viewport)
    page.get_by_role("heading", name="Ready to create").wait_for()
    expect(page.get_by_text("built in: correctness")).to_be_visible()
    check(page)
    page.get_by_text("Correct the columns").press("Enter")
    check(page)
    assert not Study.objects.exists()
    press(page, "button", "Create the study")
    page.get_by_role("heading", name="Imported").wait_for()
    check(page)
    press(page, "link", "Draw the first round")
    page.get_by_role("heading", name="Draw a round").wait_for()
    check(page)
    press(page, "button", "Draw the round")
    page.get_by_text("The round is drawn").wait_for()
    check(page)
    press(page, "link", "Start coding")
    wait_out_pause(page)
    expect(page.locator("#reading")).to_contain_text(re.compile(r"Reason \d+"))
    round = Round.objects.get()
    assert (round.study.name, round.coders, round.picks.count()) == ("My-answers", 1, 140)
    assert round.draws[0]["mapper"] == "judge@1"


def test_a_wrong_answer_and_wrong_guesses_are_corrected_on_the_page(propose):
    page = propose("A rating", "judge,second", ["red,red", "blue,red", "red,blue"])
    page.get_by_text("Choose “A label against gold”").wait_for()
    check(page)
    page.get_by_label("What is being judged?").select_option("label")
    expect(page.get_by_label("Labels", exact=True)).to_have_value("blue\nred\n", timeout=20_000)
    page.get_by_label("Use second as").select_option(label="One coder’s labels")
    page.get_by_label("Whose labels are in second").fill("ann")
    page.get_by_label("Labels", exact=True).fill("red\ngreen\nblue")
    page.get_by_label("They form a scale").check()
    page.get_by_label("Instructions").fill("Name the colour.\nOnly one.")
    page.get_by_label("Name of the study").fill("no spaces")
    page.get_by_text("green: 0").wait_for()
    press(page, "button", "Create the study")
    page.get_by_text("cannot name a study").wait_for()
    check(page)
    page.get_by_label("Name of the study").fill("colours")
    press(page, "button", "Create the study")
    page.get_by_role("heading", name="Imported").wait_for()
    book = Study.objects.get(name="colours").codebook
    assert (book.primary.domain, book.primary.scale) == (("red", "green", "blue"), "ordinal")
    assert (book.instructions, book.panels) == ("Name the colour.\nOnly one.", ())
    assert Rating.objects.filter(rater__name="ann", rater__kind="coder", values__verdict="blue").count() == 100
