import pytest
from axe_playwright_python.sync_playwright import Axe
from django.test import Client

from adjudica.demo import load_demo
from annotation.access import unblind
from annotation.accounts.members import make_operator
from tests.builders import sign_in
from tests.routes import list_routes


@pytest.mark.thorough
def test_axe_finds_nothing_serious_on_any_page_in_either_theme(site, visit):
    lead = load_demo().memberships.get(study__name="demo")
    make_operator(lead.user.username)
    unblind(lead)
    decided = lead.study.responses.filter(decisions__isnull=False).first()
    known = {"study": "demo", "name": "audit", "handle": f"{decided.handle:016x}"}
    page, axe, client, faults, seen = visit(lead), Axe(), sign_in(Client(), lead), {}, 0
    for address in (route.fill(known) for route in list_routes() if not route.pattern.startswith("api/v1/s")):
        reply = client.get(address)
        if reply.status_code != 200 or not reply["Content-Type"].startswith("text/html"):
            continue
        page.goto(site + address)
        page.wait_for_selector("body:not(.paused) " + ("#work" if address.endswith("/code/") else "main"))
        seen += 1
        for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
            page.emulate_media(color_scheme=theme)
            for violation in axe.run(page, options={"resultTypes": ["violations"], **options}).response["violations"]:
                if violation["impact"] in ("serious", "critical"):
                    faults[address, theme, violation["id"]] = violation["nodes"][0]["html"][:120]
    assert faults == {} and seen > 20
