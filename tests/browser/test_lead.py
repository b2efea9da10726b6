"""The lead's journey. Uploads and mapper runs have journeys of their own."""

from playwright.sync_api import expect

from annotation.models import Study
from tests.browser.navigating import go
from tests.builders import CODEBOOK, code_next, make_member, make_response


def test_codebook_round_people_masks_and_history(visit, study):
    for number in range(8):
        make_response(study, f"i{number}", text=f"Try CarePath {number}.", attributes={"ward": "ab"[number % 2]})
    page = visit(make_member(study, "lead", "lead"))

    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    go(page, "Codebook")
    page.get_by_role("link", name="Edit the codebook").click()
    page.get_by_label("Code of label 4").first.fill("home")
    click("Review changes")
    expect(page.get_by_role("alert")).to_contain_text("'home' appears twice")
    page.get_by_label("Code of label 4").first.fill("call")
    click("Review changes")
    click("Save as a new version")
    expect(page.get_by_text("Saved version 2.")).to_be_visible()
    codebook = Study.objects.get().codebook
    assert (codebook.primary.codes, codebook.rates) == (("home", "visit", "now", "call"), study.codebook.rates)

    go(page, "Masking")
    page.get_by_label("Your own terms").fill("carepath")
    click("Save terms")
    expect(page.get_by_text("8 names masked, in 8 responses")).to_be_visible()

    go(page, "Rounds")
    page.get_by_label("Name", exact=True).fill("pilot")
    page.get_by_label("Number", exact=True).fill("4")
    page.get_by_text("More options").click()
    page.get_by_label("Stratify by an attribute").select_option("ward")
    click("Draw the round")
    expect(page.get_by_role("row", name="alpha · ward b 2 4")).to_be_visible()
    coded = code_next(make_member(Study.objects.get(), "coder"), "call", note="Phone first.").response

    go(page, "People")
    page.once("dialog", lambda question: question.accept())
    click("Retire")
    expect(page.get_by_text("retired", exact=True)).to_be_visible()
    go(page, "Responses")
    click("Show it")
    page.get_by_role("searchbox").fill(coded.text.upper())
    click("Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=coded.item.key, exact=True).click()
    expect(page.get_by_role("row", name="coder")).to_contain_text("Phone first.")


def test_picking_a_codebook_file_is_enough(visit, site, study, tmp_path):
    (path := tmp_path / "codebook.toml").write_text(CODEBOOK)
    lead = make_member(study, "lee", "lead")
    lead.user.may_create_studies = True
    lead.user.save()
    page = visit(lead)
    page.goto(f"{site}/new-study/")
    page.get_by_text("Start from a codebook instead").click()
    page.get_by_label("Name", exact=True).fill("second")
    page.get_by_label("Codebook file").set_input_files(path)
    page.get_by_role("button", name="Create the study").click()
    expect(page.get_by_role("heading", name="second")).to_be_visible()
