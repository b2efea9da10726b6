"""What every form gets from page.js: its text outlives a failure, and a double click sends it once."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotation.accounts.members import make_operator
from annotation.lifecycle import set_frozen
from annotation.models import Study
from mapping.endpoints import add_endpoint
from mapping.models import Endpoint, Run
from tests.browser.chromium import PASSWORD
from tests.builders import make_member, make_responses, make_round, make_study

URL = "http://127.0.0.1:8080/v1"


@pytest.fixture
def lead(site):
    make_responses(study := make_study())
    member = make_member(study, "lee", "lead")
    member.user = make_operator("lee")
    return member


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def sign_in(page, name):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def read_storage(page):
    return page.evaluate("JSON.stringify(sessionStorage)")


def test_text_outlives_an_expired_login_and_token_but_not_a_save(site, visit, lead):
    page, name = visit(lead), "#id_name"
    page.goto(f"{site}/endpoints/")
    page.fill(name, "lab")
    page.get_by_label("Base URL").fill(URL)
    page.get_by_label("How it takes a schema").select_option("json")
    Session.objects.all().delete()
    press(page, "Add endpoint")
    sign_in(page, "lee")
    expect(page.get_by_text("What you had entered is restored.")).to_be_visible()
    page.context.clear_cookies(name="adjudica_csrf")
    press(page, "Add endpoint")
    page.get_by_role("link", name="Go back to the form").click()
    press(page, "Add endpoint")
    assert list(Endpoint.objects.values_list("name", "url", "schema")) == [("lab", URL, "json")]
    expect(page.locator(name)).to_have_value("")
    assert read_storage(page) == "{}"


def test_the_endpoint_form_keeps_all_but_a_pasted_key(site, visit, lead):
    page, url, key = visit(lead), "http://127.0.0.1:8080/deployments/gpt-4o", "sk-lab-0123456789abcdef"
    page.goto(f"{site}/endpoints/")
    page.fill("#id_name", "no spaces")
    page.get_by_label("Base URL").fill(url)
    page.get_by_label("Key’s variable").fill(key)
    assert url in read_storage(page) and key not in read_storage(page)
    page.get_by_label("Key’s variable").fill("LAB_KEY")
    press(page, "Add endpoint")
    expect(page.get_by_role("alert")).to_contain_text("cannot name")
    page.fill("#id_name", "lab")
    page.reload()
    press(page, "Add endpoint")
    assert list(Endpoint.objects.values_list("name", "url", "key_variable")) == [("lab", url, "LAB_KEY")]


def test_a_mapper_form_outlives_a_failure_on_its_next_step(site, visit, lead):
    add_endpoint("lab", URL)  # no worker runs, so it is never called
    page, address = visit(lead), f"{site}/studies/trial/mappers/"
    page.goto(address)
    with page.expect_navigation():
        page.get_by_role("link", name="New mapper").click()
    page.fill("#id_name", "gpt")
    page.fill("#id_model", "m")
    press(page, "Check the prompt and cost")
    page.route(form := page.url, lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    press(page, "Start 3 calls")
    page.goto(form)
    expect(page.get_by_text("What you had entered is restored.")).to_be_visible()
    for button in ("Check the prompt and cost", "Start 3 calls"):
        press(page, button)
    assert (page.url, Run.objects.get().mapper.model) == (address, "m")
    page.goto(form)
    expect(page.locator("#id_model")).to_have_value("")


@pytest.mark.parametrize("earlier", ["", "old"])
def test_text_typed_before_the_script_arrives_is_kept(site, visit, lead, earlier):
    page, held = visit(lead), []
    page.goto(f"{site}/endpoints/")
    page.fill("#id_name", earlier)
    page.get_by_label("Base URL").fill(URL)
    page.route("**/page*.js", lambda route: held.append(route), times=1)
    page.reload(wait_until="commit")
    page.fill("#id_name", "lab")
    page.get_by_label("How it takes a schema").select_option("json")
    held[0].continue_()
    page.wait_for_load_state()
    page.reload()
    press(page, "Add endpoint")
    assert list(Endpoint.objects.values_list("name", "url", "schema")) == [("lab", URL, "json")]


def test_a_draft_is_its_authors_and_can_be_discarded(site, visit, lead):
    visit(make_member(lead.study, "lou", "lead"))
    page, address = visit(lead), f"{site}/studies/trial/rounds/"
    page.goto(address)
    page.fill("#id_name", "pilot")
    set_frozen(lead.study, True)
    press(page, "Draw the round")
    for name, text in (("lou", "audit"), ("lee", "pilot")):
        press(page, "Sign out")
        sign_in(page, name)
        page.goto(address)
        expect(page.locator("#id_name")).to_have_value(text)
    page.get_by_role("button", name="Discard it").click()
    expect(page.locator("#id_name")).to_have_value("audit")
    assert "pilot" not in read_storage(page) and PASSWORD not in read_storage(page)


def test_a_double_click_sends_once_and_a_download_can_be_repeated(site, visit, lead):
    page, posts = visit(lead), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    page.goto(f"{site}/studies/trial/setup/log/")
    download = page.get_by_role("button", name="Download as CSV")
    with page.expect_download():
        download.evaluate(
            "async button => { button.click(); await new Promise(go => setTimeout(go, 50)); button.click(); }"
        )
    page.wait_for_timeout(1000)
    with page.expect_download():
        download.dblclick()
    assert len(posts) == 2

    page.goto(f"{site}/studies/trial/setup/keeping/")
    page.get_by_role("button", name="Freeze").evaluate("button => button.dataset.confirm = 'Sure?'")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Freeze").click()
    assert len(posts) == 2
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Freeze")
    page.get_by_role("button", name="Unfreeze").dispatch_event("click", {"detail": 2})
    page.wait_for_timeout(100)
    assert len(posts) == 3 and Study.objects.get().frozen_at


def test_a_workbook_that_was_downloaded_leaves_no_draft(site, visit, lead):
    make_round(lead.study)
    page = visit(lead)
    page.goto(f"{site}/studies/trial/people/workbooks/")
    page.get_by_label("For", exact=True).select_option("lee")
    with page.expect_download():
        page.get_by_role("button", name="Download").click()
    page.get_by_role("link", name="Refresh this list").click()
    expect(page.get_by_role("button", name="Give back")).to_be_visible()
    assert read_storage(page) == "{}" and "is restored" not in page.content()
