"""Moving between the results pages keeps to one mapper, and a remedy opens its form filled in."""

import html
import re
from dataclasses import replace

import pytest
from django.utils.html import conditional_escape, strip_tags

from annotation.access import unblind
from annotation.labels import Ledger
from annotation.models import Member
from annotation.versions import revise_codebook
from scoring.analyses.corrected import list_remedies
from scoring.analyses.scope import Scope
from scoring.figures.rows import Place
from tests.builders import CODEBOOK, make_member, make_round, rate
from tests.scoring.audit.studies import label, make_answers, picked

RESULTS = "/studies/trial/results/"


@pytest.fixture
def lead(client, study):
    responses = make_answers(study, 12)
    for name in ("first", "audited", "third", "fourth"):
        label(responses, name, kind="mapper")
    sample = picked(make_round(study, per_system=6, mapper="audited"))
    for coder in ("ann", "bob"):
        label(sample, coder)
    client.force_login(make_member(study, "lee", "lead").user)
    return client


def follow(lead, page, text):
    return lead.get(html.unescape(re.search(rf'href="([^"]+)"[^>]*>{text}<', page)[1])).text


def test_pages_open_on_the_mapper_that_was_audited(lead):
    for page in ("audit/", "corrected/", "mix/"):
        assert 'value="audited" selected' in lead.get(RESULTS + page).text
    assert "audited agrees with final labels" in lead.get(RESULTS + "scores/").text


@pytest.mark.thorough
def test_tabs_and_remedies_keep_the_chosen_mapper(lead):
    page = lead.get(RESULTS, {"labels": "third"}).text
    for link in ("Mapper audit", "the Corrected scores page", "Label mix", "Corrected scores", "Scores"):
        page = follow(lead, page, link)
        assert 'value="third" selected' in page


def test_a_top_up_opens_the_form_that_draws_it(lead, study):
    ledger = Ledger(study)
    remedies = list_remedies(Scope(ledger), next(mapper for mapper in ledger.mappers if mapper.name == "third"))
    advice = remedies.advise("Draw more ", 7, Place("beta"))
    command = "adjudica sample trial main --top-up --per-system 7 --mapper third --where system=beta"
    assert advice == f"Draw more with `{command}`."
    text = conditional_escape(advice)
    assert text.startswith("Draw more on <a")
    page = follow(lead, text, "the round’s page")
    for part in ('"card" open', 'value="7"', 'value="third" selected', 'value="system" selected', 'value="beta"'):
        assert part in page
    two_limits = replace(remedies, split="test").advise("Draw more ", 7, Place("x`<i>"))
    assert "</a>, or run adjudica sample" in conditional_escape(two_limits)
    assert "<i>" not in conditional_escape(two_limits)


def test_a_size_fills_the_form_too(client, study):
    label(make_answers(study, 4), "gpt", kind="mapper")
    client.force_login(make_member(study, "lee", "lead").user)
    assert "number=200&amp;amount=size" in client.get(RESULTS + "mix/").text


def test_what_only_looks_like_a_remedy_stays_text(lead):
    page = lead.get(RESULTS, {"labels": "`adjudica import trial` --labels NAME"}).text
    assert "no labels from &#x27;`adjudica import trial` --labels NAME&#x27;" in page


@pytest.mark.thorough
def test_every_tab_names_the_split_and_carries_it_on(lead, study):
    for number, split in enumerate(("dev", "a&b")):
        study.items.filter(key__in=[str(key) for key in range(number, 12, 2)]).update(split=split)
    assert (
        "<b>All 2 splits pooled</b> · Final labels, by people · Codebook version 1"
        in lead.get(RESULTS + "scores/").text
    )
    page = lead.get(RESULTS, {"split": "a&b", "labels": "final,third", "by": "gold"}).text
    assert "<b>Split a&amp;b</b>, by gold · Final, then third (a mixture)" in page
    for link in ("Agreement", "Mapper audit", "Corrected scores", "Label mix", "Scores"):
        page = follow(lead, page, link)
        assert "<b>Split a&amp;b</b>" in page and 'value="a&amp;b" selected' in page
    assert "by gold · Final, then third" in page
    for link in ("Report", "Export", "Corrected scores", "alpha", "By system"):
        assert "split=a%26b" in re.search(rf'href="([^"]+)"[^>]*>{link}<', page)[1]
    refused = lead.get(RESULTS, {"split": "dev", "labels": "nobody"}).text
    assert "<b>Split dev</b>" in follow(lead, refused, "Agreement")


@pytest.mark.thorough
def test_a_terminal_heading_names_the_scope(lead, study, run):
    study.items.update(split="dev")
    study.items.filter(key="1").update(split="test")
    assert "Study trial, all 2 splits pooled, by gold, codebook version 1." in run("score", "trial", "--by", "gold")
    assert run("audit", "trial", "third", "--split", "dev").startswith("Study trial, split dev, codebook version 1.")


@pytest.mark.thorough
def test_pages_name_their_own_controls_and_no_flags(lead, study):
    unblind(Member.objects.get(study=study, user__username="lee"))
    export = {"format": "submission", "file_type": "csv"}
    lacking = lead.post("/studies/trial/export/", export).text
    assert "fall back on a mapper under “Labels for a submission”" in lacking
    for response in study.responses.all():
        rate(response, "mute", "NO_ANSWER", "mapper")
    mute = lead.post("/studies/trial/export/", export | {"labels": "mute"}).text
    assert 'role="alert"' in mute and "No answer" in mute
    revise_codebook(study, CODEBOOK.replace('{ code = "now"', '{ code = "soon" }, { code = "now"'))
    pages = [lead.get(RESULTS + tab).text for tab in ("", "scores/", "corrected/", "agreement/", "audit/")]
    assert all("The Codebook page can restore a version" in page for page in pages)
    for page in (lacking, mute, *pages):
        assert not re.findall(r"--[a-z-]+", strip_tags(page))
