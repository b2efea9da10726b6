"""axe-core finds nothing, no page scrolls sideways on a phone, and the navigation works by keyboard."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.test import Client
from playwright.sync_api import expect

from adjudica.demo import STUDIES, load_demo
from annotation.access import unblind
from annotation.accounts.credentials import make_link
from annotation.accounts.members import make_operator
from tests.browser.chromium import LAPTOP, wait_out_pause
from tests.builders import make_member, sign_in
from tests.routes import list_routes

pytestmark = pytest.mark.thorough

SMALL_PHONE = {"width": 320, "height": 568}
# Axe takes half a second a page. So every page is checked in one setting, and those that vary by kind in the other.
BY_KIND = ("desk", "room", "summary", "results", "audit")


def find_faults(page):
    options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    violations = Axe().run(page, options=options).response["violations"]
    faults = [(violation["id"], violation["nodes"][0]["html"][:120]) for violation in violations]
    size = page.viewport_size
    page.set_viewport_size(SMALL_PHONE)
    faults += ["scrolls sideways"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
    page.set_viewport_size(size)
    return faults


def check_pages(page, site, lead, routes):
    """The faults of each route that gives a page."""
    coded = lead.study.responses.filter(ratings__rater__kind="coder").first()
    known = {"study": lead.study.name, "name": "audit", "handle": f"{coded.handle:016x}", "kind": "classifier"}
    client, faults = sign_in(Client(), lead), {}
    for route in routes:
        reply = client.get(address := route.fill(known))
        if reply.status_code == 200 and reply["Content-Type"].startswith("text/html"):
            page.goto(site + address)
            if route.name in ("desk", "room"):
                wait_out_pause(page)
            faults[address] = find_faults(page)
    return faults


def test_every_page_on_a_phone(site, visit, open_page, run, tmp_path):
    lead = load_demo().memberships.get()
    make_operator(lead.user.username)
    unblind(lead)
    routes = [route for route in list_routes() if not route.pattern.startswith("api/v1/s")]
    faults = check_pages(visit(lead, viewport=SMALL_PHONE), site, lead, routes)
    run("report", "demo", "--output", report := tmp_path / "report.html")
    invitation = f"{site}/join/{make_link(make_member(lead.study, 'kim').user)}/"
    outside = open_page(viewport=SMALL_PHONE)
    for address in (f"{site}/sign-in/", invitation, f"{site}/nowhere/", report.as_uri()):
        outside.goto(address)
        faults[address] = find_faults(outside)
    assert {address: found for address, found in faults.items() if found} == {} and len(faults) > 40


def test_every_kind_of_study_on_a_laptop_in_the_dark(site, visit):
    leads, faults = list(load_demo(set(STUDIES) - {"demo"}).memberships.all()), {}
    page = visit(leads[0], viewport=LAPTOP, color_scheme="dark")
    for lead in leads:
        unblind(lead)
        faults |= check_pages(page, site, lead, [route for route in list_routes() if route.name in BY_KIND])
    assert {address: found for address, found in faults.items() if found} == {}
    assert len(faults) == len(leads) * len(BY_KIND)


def test_more_opens_and_closes_by_keyboard_and_needs_no_script(site, visit, study):
    page = visit(make_member(study, "lee", "lead"), viewport=SMALL_PHONE)
    more, log = page.get_by_text("More", exact=True), page.get_by_role("link", name="Log")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.get_by_role("link", name="People").focus()
    press("Tab", "Enter", "Tab", "Tab")
    expect(log).to_be_focused()
    expect(log).to_be_in_viewport(ratio=1)
    press("Escape")
    expect(more).to_be_focused()
    expect(log).to_be_hidden()
    press("Space", "Shift+Tab")
    expect(log).to_be_hidden()

    page.route("**/*.js", lambda route: route.abort())
    page.reload()
    more.click()
    log.click()
    expect(page.locator("header [aria-current]")).to_have_text(["Set up", "Log"])
    expect(log).to_be_in_viewport(ratio=1)
