"""Every page of a study says where it is, and a study is offered only the pages that it has a use for."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.access import unblind
from tests.builders import CODEBOOK, make_member, make_pair_study, make_response, make_study, rate, sign_in
from tests.routes import list_routes

RATINGS = '[[fields]]\nkey = "clarity"\nscale = "interval"\nrange = [0, 100]'


class Menu:
    def __init__(self, client, address, **query):
        self.header = client.get(address, query).text.partition("</header>")[0]
        row, _, more = self.header.partition('class="pages')[2].partition("</nav>")[0].partition("<details")
        self.row, self.more = (re.findall(r">([^<]+)</a>", part) for part in (row, more))
        self.marked = re.findall(r'aria-current="\w+">([^<]+)', self.header)

    def query(self, title):
        return html.unescape(re.search(rf'href="([^"]+)"[^>]*>{title}<', self.header)[1]).partition("?")[2]


def lead(client, study):
    unblind(member := make_member(study, "lee", "lead"))
    return sign_in(client, member)


@pytest.mark.thorough
def test_every_page_marks_its_part_and_itself(client, study):
    rate(response := make_response(study), "gpt", "home", "mapper")
    lead(client, study)
    places = {}
    for route in (route for route in list_routes() if route.pattern.startswith("studies/")):
        reply = client.get(address := route.fill({"study": "trial", "handle": f"{response.handle:016x}"}))
        if reply.status_code == 200 and "</header>" in reply.text:
            places[route.name] = " > ".join(Menu(client, address).marked)
    at_overview = [name for name, place in places.items() if place == "Set up > Overview"]
    assert at_overview == ["overview"] and len(places) > 25
    assert places.items() >= {
        ("edit-codebook", "Set up > Codebook"),
        ("masked", "Set up > Masking"),
        ("new-mapper", "Set up > Mappers"),
        ("workbooks", "Code > Workbooks"),
        ("plan", "Code > Plan"),
        ("desk", "Code > Coding desk"),
        ("summary", "Results > Summary"),
        ("results", "Results > Scores"),
        ("response", "Results > Responses"),
    }
    assert Menu(client, "/studies/trial/results/system/", system="alpha").marked == ["Results", "Scores"]
    assert Menu(client, "/studies/trial/results/", labels="gpt").marked == ["Results", "Scores"]


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("codebook", "mapped", "row", "more"),
    [
        (CODEBOOK, False, "Scores, Agreement", "Label mix, Responses"),
        (CODEBOOK, True, "Scores, Mapper audit", "Corrected scores, Agreement, Label mix, Responses"),
        (RATINGS, True, "Scores, Mapper audit", "Corrected scores, Agreement, Responses"),
        (f'subject = "prompt"\n{CODEBOOK}', True, "Mapper audit, Label mix", "Agreement, Prompts"),
        (None, True, "Scores, Mapper audit", "Corrected scores, Agreement, Pairs"),
    ],
    ids=["no mapper", "labels", "ratings", "prompts", "pairs"],
)
def test_results_offer_what_the_study_uses(client, codebook, mapped, row, more):
    study = make_study(codebook=codebook) if codebook else make_pair_study()
    if mapped:
        study.raters.create(name="gpt", kind="mapper")
    menu = Menu(lead(client, study), f"/studies/{study.name}/export/")
    assert (", ".join(menu.row), ", ".join(menu.more)) == (f"Summary, {row}, Report, Export", more)


def test_cases_are_offered_once_one_has_several_items(client, study):
    for item in "ab":
        make_response(study, item)
    study.items.update(gold=["home"])
    assert "Cases" not in Menu(lead(client, study), "/studies/trial/export/").more
    study.items.update(case="one")
    assert "Cases" in Menu(client, "/studies/trial/export/").more


def test_choices_go_only_to_pages_that_read_them(client, study):
    rate(make_response(study), "gpt", "home", "mapper")
    study.items.update(split="dev")
    menu = Menu(lead(client, study), "/studies/trial/results/scores/", split="dev", labels="final,gpt")
    assert menu.query("Summary") == menu.query("Results") == "split=dev&mapper=gpt"
    assert menu.query("Agreement") == "split=dev&labels=final%2Cgpt&mapper=gpt"
    assert menu.query("Responses") == menu.query("Code") == ""
    assert Menu(client, "/studies/trial/rounds/", mapper="nobody").query("Results") == ""


@pytest.mark.parametrize(
    ("role", "row"),
    [
        ("coder", ["Coding desk"]),
        ("adjudicator", ["Coding desk", "Adjudicate"]),
        ("lead", ["Rounds", "Coding desk", "Adjudicate"]),
    ],
)
def test_the_desk_has_one_row_of_what_the_role_may_open_and_no_query_for_it(client, study, role, row):
    sign_in(client, make_member(study, "kim", role))
    with CaptureQueriesContext(connection) as queries:
        menu = Menu(client, "/studies/trial/code/")
    assert (menu.row, menu.more) == (row, []) and "second" not in menu.header
    assert ("Results" in menu.header) == ("navigation.css" in menu.header) == (role == "lead")
    assert not [query for query in queries if re.search(r'FROM "annotation_(item|rater)"', query["sql"])]
