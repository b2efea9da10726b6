import html
import re

import pytest

from annotation.access import unblind
from annotation.models import Rating
from mapping.models import Call, Mapper, Run
from scoring.views.audit_cell import split_at_quote
from tests.builders import make_member, make_response, rate
from tests.scoring.audit.studies import label, make_answers

PAGE = "/studies/trial/results/audit/"
CELL = f"{PAGE}responses/"


@pytest.fixture
def lead(client, study):
    unblind(member := make_member(study, "lee", "lead"))
    client.force_login(member.user)
    return client


def test_a_lead_who_is_still_blind_is_asked_first(study, client):
    responses = make_answers(study, 3)
    label(responses, "ann")
    label(responses, "gpt", kind="mapper")
    client.force_login(make_member(study, "lee", "lead").user)
    cell = f"{CELL}?mapper=gpt&final=now&label=now"
    assert "Answer 2." not in client.get(cell).text
    assert "Answer 2." in client.post(cell, {"unblind": "1"}, follow=True).text


@pytest.mark.thorough
def test_every_count_opens_that_many_responses(study, lead):
    responses = make_answers(study, 33)
    label(responses, "ann")
    label(responses, "gpt", responses[:4], "mapper")
    label(responses[1:], "old", responses[2:9], "mapper")
    rate(responses[0], "old", None, "mapper")
    for query in ("mapper=gpt&against=old", "mapper=old&system=alpha"):
        page = lead.get(f"{PAGE}?{query}").text
        links = re.findall(rf'href="({CELL}[^"]+)"[^>]*>(\d+)<', page)
        assert len(links) >= 7
        assert "Answer 1." not in page
        for link, count in links:
            assert lead.get(html.unescape(link)).context["page"].paginator.count == int(count)
    cell = f"{CELL}?mapper=gpt&final=now&label=now"
    assert [len(lead.get(f"{cell}&page={number}").context["responses"]) for number in (1, 2)] == [20, 1]


def test_a_quote_is_highlighted_or_flagged_and_text_stays_text(study, lead):
    for item, quote in (("a", "<b>Go now"), ("b", "Stay home")):
        response = make_response(study, item, text="Well. <b>Go\n now</b>.")
        rate(response, "ann", "now")
        rating = rate(response, "gpt", "home", "mapper")
        mapper, _ = Mapper.objects.get_or_create(rater=rating.rater, codebook_version=study.version)
        evidence = {"succeeded": True, "rationale": "It <i>soothes.", "quote": quote}
        Call.objects.create(
            mapper=mapper, run=Run.objects.create(mapper=mapper), response=response, rating=rating, **evidence
        )
    page = lead.get(f"{CELL}?mapper=gpt&final=now&label=home").text
    assert page.count("Well. <mark>&lt;b&gt;Go\n now</mark>&lt;/b&gt;.") == 1
    assert page.count("This quote is not in the response") == 1
    assert page.count("It &lt;i&gt;soothes.") == page.count("My head hurts.") == Rating.objects.count() // 2


@pytest.mark.parametrize(
    ("quote", "parts"),
    [("b c", (" a", "b \n c", "d e")), ("ab", (" ", "ab", " \n cd e")), ("e", (" ab \n cd ", "e", "")), (" ", None)],
)
def test_a_quote_is_found_whatever_its_spacing(quote, parts):
    assert split_at_quote(" ab \n cd e", quote) == parts


@pytest.mark.thorough
def test_empty_states_and_bad_choices_are_explained(study, lead):
    assert "no mapper to audit yet" in lead.get(PAGE).text
    label(make_answers(study, 2), "gpt", kind="mapper")
    assert "gpt has not been checked" in lead.get(PAGE).text
    for query in ("mapper=x", "field=x", "against=x", "system=x", "split=x", "epsilon=x", "epsilon=nan"):
        assert lead.get(f"{PAGE}?{query}").status_code == 400
    for query in ("", "mapper=gpt", "mapper=gpt&final=now&label=x", "mapper=gpt&show=other"):
        assert lead.get(f"{CELL}?{query}").status_code == 404


@pytest.mark.parametrize("role", ["coder", "adjudicator"])
def test_only_a_lead_may_look(client, study, role):
    client.force_login(make_member(study, "ann", role).user)
    assert [client.get(address).status_code for address in (PAGE, CELL)] == [403, 403]


def test_a_remedy_leads_to_the_page_that_does_it_and_names_stay_text(study, lead):
    label(make_answers(study, 3), "<b>gpt", kind="mapper")
    for page, number in ((PAGE, 3), ("/studies/trial/results/corrected/", 100)):
        text = lead.get(page).text
        assert f'<a href="/studies/trial/rounds/?mapper=%3Cb%3Egpt&amp;number={number}" title="Or run: adjudica' in text
        assert "`" not in text
        assert "<b>gpt" not in text


def test_gold_goes_by_its_name(study, lead):
    rate(make_response(study, gold="home/visit"), "gpt", None, "mapper")
    names = " or ".join(map(study.codebook.primary.title_of, ("home", "visit")))
    assert names.startswith("Self-care")
    assert f"{names}: 1 of 1" in lead.get(PAGE).text
    assert f"Gold: {names}" in lead.get(CELL, {"mapper": "gpt", "show": "failures"}).text
