"""A study shows only the raters, tabs and words that fit it."""

import re

import pytest
from django.utils.html import strip_tags

from adjudica.demo import load_demo
from annotation.access import unblind
from annotation.labels import Ledger
from annotation.models import Member
from annotation.studies import find_study
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope

FORMS = ("rounds/", "rounds/audit/", "mappers/", "export/", "people/workbooks/", "adjudicate/")


@pytest.fixture
def open_demo(db, client):
    def open_demo(name):
        client.force_login(lead := load_demo([name]))
        unblind(Member.objects.get(user=lead))
        return lambda page, **query: client.get(f"/studies/{name}/{page}", query).text

    return open_demo


def test_a_judge_of_criteria_is_never_taken_for_a_reader_of_verdicts(open_demo, run):
    show = open_demo("demo-verdicts")
    for page in ("results/corrected/", "results/mix/", "results/audit/"):
        assert 'value="rules" selected' in show(page)
    assert "judge" not in show("results/") + show("results/scores/") + show("results/corrected/")
    page = show("results/corrected/", mapper="judge")
    assert "Mapper rules" in page and "no labels of verdict from judge" in page
    for page in ("results/mix/", "results/audit/"):
        assert 'value="judge" selected' in show(page, field="kidney.c1")
    page = show("results/mix/", labels="judge")
    assert 'value="rules" selected' in page and "no labels of verdict from judge" in page
    status = run("status", "demo-verdicts")
    assert "judge: 93 of 93 labelled" in status and "afresh" not in status

    page = show("results/audit/", mapper="judge", field="verdict")  # as the form sends it when the mapper is changed
    assert "on 6 of the 6 fields that it labels" in page
    assert 'value="verdict"' not in page and "unlabelled" not in page and "not labelled" not in page
    audit = audit_mapper(Scope(Ledger(find_study("demo-verdicts"))), "judge", field="kidney.c1")
    pooled = next(iter(audit.results.by_place().values()))
    assert (pooled["unmapped"].numerator, pooled["unmapped"].denominator) == (0, 47)


@pytest.mark.thorough
def test_a_study_of_prompts_has_no_systems_scores_or_responses(open_demo, run):
    show = open_demo("demo-queries")
    for page in (
        "",
        "results/",
        "results/scores/",
        "results/agreement/",
        "results/audit/",
        "results/mix/",
        "responses/",
        *FORMS,
    ):
        text = strip_tags(show(page))
        assert not re.findall(r".{,30}\b(?:[Rr]esponses?|default|[Ss]cores|All systems)\b.{,30}", text), page
    assert "Do not report label shares from simulated_mapper" in show("results/audit/")
    assert "adjudica mix demo-queries" in run("score", "demo-queries")
    page = show("results/corrected/")
    assert "There are no systems to score" in page and "default" not in page and "<svg" not in page.split("<main")[1]
    for command, *words in (
        ("status",),
        ("agreement",),
        ("agreement", "--field", "risk"),
        ("audit", "simulated_mapper"),
        ("mix", "--labels", "simulated_mapper", "--by", "benchmark"),
        ("sample", "more", "--size", "5"),
    ):
        assert not re.findall(r".*\b(?:[Rr]esponses?|default)\b.*", run(command, "demo-queries", *words))
