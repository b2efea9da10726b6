import html
import re

import pytest
from django.urls import reverse

from annotation.models import Item
from tests.builders import decide, make_member, make_response, rate


@pytest.fixture
def show(client, study):
    client.force_login(make_member(study, "lena", "lead").user)
    return lambda **query: client.get(reverse("results", args=["trial"]), query)


def test_only_leads_see_results(client, study, coded):
    client.force_login(make_member(study, "ada", "adjudicator").user)
    response = client.get(reverse("results", args=["trial"]))
    assert response.status_code == 403
    assert "alpha" not in response.text


def test_a_decision_shows_in_the_score(show, coded):
    page = show().text
    assert 'lead"><b>75.0%' in page
    assert "60.0% at worst, 80.0% at best" in page
    assert "Adjudicate 1 open dispute" in page
    decide(coded[4], "now")
    page = show().text
    assert 'lead"><b>80.0%' in page
    assert "Incomplete" not in page


def test_the_source_and_split_can_be_chosen(show, coded):
    Item.objects.filter(key__in=["i0", "i3"]).update(split="test")
    assert 'lead"><b>60.0%' in show(labels="gpt").text
    assert 'lead"><b>50.0%' in show(labels="gpt", split="test").text
    assert "Labels from gpt: 1" in show(labels="final,gpt").text


@pytest.mark.parametrize("name", ["labels", "split", "field"])
def test_an_unknown_choice_is_explained(show, coded, name):
    response = show(**{name: "<nothing>"})
    assert response.status_code == 400
    assert "&lt;nothing&gt;" in response.text


def test_each_empty_state_says_what_to_do(show, study):
    assert "no responses yet" in show().text
    response = make_response(study, system="<i>alpha</i>")
    assert "no final labels" in show().text
    rate(response, "gpt", "home", "mapper")
    assert "no gold labels" in show().text
    Item.objects.update(gold=["home"])
    page = show().text
    assert "No mapper has been checked" in page
    assert "&lt;i&gt;alpha" in page
    assert "<i>" not in page


def test_each_mapper_has_one_line_that_leads_to_its_figures_by_system(show, coded, client):
    rate(coded[0], "a&b", "home", "mapper")
    table = show().text.partition('id="mappers"')[2]
    links = [html.unescape(link) for link in re.findall(r'href="([^"]+)"[^>]*>By system', table)]
    assert len(links) == table.count('<th scope="row"') == 2
    for link, name in zip(links, ("gpt", "a&amp;b"), strict=True):
        page = client.get(link).text
        assert f'value="{name}" checked' in page
        assert "By system" in page


def test_the_usual_coefficients_stand_beside_the_scores(show, coded):
    table = html.unescape(show().text.partition('id="mappers"')[2].partition("</thead>")[0])
    for title in ("Cohen's kappa", "Weighted kappa", "Fleiss' kappa", "Krippendorff's alpha", "Ordinal alpha"):
        assert title in table
