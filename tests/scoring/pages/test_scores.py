"""Scores, one system and corrected scores, for the kinds that need no gold."""

import html
import re

import pytest

from adjudica.demo import load_demo
from annotation.models import Item
from tests.builders import make_member, make_response, make_study, rate, sign_in
from tests.scoring.pages.studies import RATINGS, RUBRIC, Judged

pytestmark = pytest.mark.django_db
CONDITIONS = ("full", "terse")
PAGES = ("results/scores/", "results/system/", "results/corrected/")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "kind, heading, alpha, beta, flattered",
    [
        ("pass", "Pass rate", "50.0%", "75.0%", "100.0%"),
        ("rating", "Mean of Clarity", "3.500", "4.250", "5.000"),
        ("rubric", "HealthBench score", "62.5%", "81.2%", "100.0%"),
        ("several", "Share with", "50.0%", "25.0%", "0.0%"),
    ],
)
def test_each_kind_has_its_own_figure_and_is_never_asked_for_gold(client, kind, heading, alpha, beta, flattered):
    read = Judged(kind).code().open(client, blind=True)
    scores, system, corrected = map(read, PAGES)
    covered = "40 of 40 " * (kind == "several")
    assert f"alpha {covered}{alpha}" in scores and f"beta {covered}{beta}" in scores
    assert f"alpha {covered}{flattered}" in read("results/scores/", labels="judge")
    assert f"alpha 40 of 40 {alpha}" in system and ("in points" in system) is (kind != "rating")
    assert re.search(rf"alpha {alpha} .*? exact {flattered}", corrected)
    for page in (scores, system, corrected):
        assert heading in page
    everything = " ".join([scores, system, corrected, read("")])
    assert not re.findall(r".{,30}(?:[Gg]old|[Aa]ccuracy|F1|triage|criterion_).{,30}", everything)


@pytest.mark.thorough
def test_a_mean_is_plotted_on_its_scale_and_its_field_follows_the_reader(client):
    read = Judged("rating").code(per_system=24).open(client)

    def follow(text):
        return client.get(html.unescape(re.search(rf'href="([^"]+)"[^>]*>{text}<', read.html)[1])).text

    page = read("results/scores/", field="depth", labels="judge")
    assert "plotted from 1 3 5" in page and "beta 2.500" in page and 'cx="37.50%"' in read.html
    assert "kappa" not in page and "<h2>Mean of Depth</h2>" in follow("beta")
    assert 'value="depth@mean" selected' in follow("Corrected scores")
    page = read("results/corrected/", metric="depth@mean")
    assert "Mean of Depth, corrected" in page and re.search(r">2\.5</text>", read.html)
    assert 'value="depth" selected' in follow("Scores")
    assert "whether the mapper can be trusted" in read("")


@pytest.mark.thorough
def test_a_rubric_is_scored_by_tag_and_corrected_on_one(client):
    read = Judged("rubric").code().open(client, blind=True)
    assert re.search(
        r"Tag beta alpha axis:context 100.0% .* axis:safety 75.0% .*? 50.0%", read("results/scores/", by="tag")
    )
    assert "alpha axis:safety 40 of 40 50.0%" in read("results/system/", by="tag")
    assert "alpha 50.0%" in read("results/corrected/", where="tag=axis:safety")
    assert "HealthBench score" in read("results/scores/", field="criteria")  # as the Agreement page leaves it


@pytest.mark.parametrize("blind", [True, False])
def test_a_rare_tag_is_withheld_from_a_blind_lead_and_the_rest_are_shown(client, blind):
    read = Judged("rubric").code().open(client, blind=blind)
    Item.objects.filter(key="i7").update(rubric=[*RUBRIC[:2], RUBRIC[0] | {"tags": ["axis:lone"]}])
    for path in ("results/scores/", "results/system/", "results/agreement/"):
        page = read(path, by="tag", raters=["judge", "final"])
        tables = " ".join(re.findall(r"<table.*?</table>", read.html, re.S))
        assert "axis:safety" in tables and ("axis:lone" in tables) != blind
        assert ("1 tag of only an item or two is left out" in page) == blind
    assert ("would unblind you" in read("results/scores/", 400 if blind else 200, where="tag=axis:lone")) == blind


@pytest.mark.thorough
def test_a_filter_and_a_contrast_are_offered_and_kept(client):
    read = Judged("pass", CONDITIONS).code().open(client, blind=True)
    for path in PAGES:
        page = read(path, where="topic=a", contrast="condition=full,terse")
        assert "Topic = a" in page and "Contrast: full less terse" in page and re.search(r"alpha (20 )?\+25.0", page)
        assert 'value="topic=a" selected' in read.html and 'value="condition=full,terse" selected' in read.html
        assert "corrected/?contrast=condition%3Dfull%2Cterse&amp;where=topic%3Da" in read.html
    assert "All systems 20 +25.0" in read("results/scores/", where="topic=a", contrast="condition=full,terse")
    assert "Fact" not in read.html  # a value of one item
    for query, words in (
        ({"where": "topic"}, "cannot be a filter"),
        ({"where": "topic=c"}, "No response has topic = 'c'"),
        ({"contrast": "condition=full"}, "is not a contrast"),
        ({"contrast": "system=alpha,beta"}, "is neither"),
    ):
        assert all(words in read(path, 400, **query) for path in PAGES)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "query",
    [
        {"where": "item=i7"},
        {"where": "Item=i7"},
        {"where": "reference=Fact"},
        {"where": "lone=yes"},
        {"where": "lone=no"},
        {"where": ["topic=a", "edge=yes"]},
        {"where": "topic=a", "contrast": "edge=yes,no"},
        {"where": "edge=yes", "by": "topic"},
        {"contrast": "lone=yes,no"},
        {"contrast": "case=i1,i2"},
    ],
)
def test_nothing_singles_out_an_item_for_a_lead_who_still_codes(client, query):
    judged = Judged("pass").code()
    for number, item in enumerate(Item.objects.order_by("id")):
        item.attributes["edge"] = "yes" if 19 <= number < 24 else "no"
        item.save()
    read = judged.open(client, blind=True)
    assert "5 of 5" in read("results/scores/", where="edge=yes")
    for path in PAGES:
        page = read(path, 400, **query)
        assert "would unblind you" in page and "%" not in page and "Fact <" not in page


@pytest.mark.thorough
def test_clinicares_measures_over_criteria_can_be_corrected(client, run):
    client.force_login(load_demo(["demo-verdicts"]))
    process = client.get("/studies/demo-verdicts/results/process/").text
    for title, mapper in (("Process score", "judge"), ("Trap-adjusted accuracy", "rules,judge")):
        page = client.get(html.unescape(re.search(rf'href="([^"]+)">{title}<', process)[1])).text
        assert f"{title}, corrected" in page and f'value="{mapper}" selected' in page
        for text in ("Scores", "Process", "Agreement", "Mapper audit", "Label mix"):
            address = html.unescape(re.search(rf'href="([^"]+)"[^>]*>{text}<', page)[1])
            assert client.get(address).status_code == 200, address


def test_prompts_that_are_rated_have_a_mean(client):
    study = make_study(codebook=f'subject = "prompt"\n{RATINGS}')
    for item, clarity in (("a", "2"), ("b", "5")):
        rate(make_response(study, item, "default", ""), "ann", {"clarity": clarity, "depth": "1"})
    assert (
        "<b>3.500</b>" in sign_in(client, make_member(study, "lee", "lead")).get("/studies/trial/results/scores/").text
    )
