import pytest
from django.urls import reverse

from annotation.models import Item
from scoring.figures.rows import Key
from tests.builders import CODEBOOK, SECOND_FIELD, make_member, make_response, make_study, rate
from tests.scoring.reading import Figures


@pytest.fixture
def rivals(study):
    """Gold is `home`. Only alpha answered the fifth item."""
    given = {
        ("alpha", "long"): "home home home now now",
        ("alpha", "short"): "home home now now",
        ("<i>beta", "long"): "home now now now",
        ("gamma", "long"): "home home home now",
    }
    for (system, condition), labels in given.items():
        for number, label in enumerate(labels.split()):
            rate(make_response(study, f"i{number}", system, gold="home", condition=condition), "gpt", label, "mapper")


@pytest.fixture
def show(client, study):
    client.force_login(make_member(study, "lena", "lead").user)
    return lambda page, **query: client.get(reverse(page, args=["trial"]), query)


def test_labels_pairs_and_coders(run, coded):
    rate(coded[0], "cy", "visit", seconds=500)
    for response, label, seconds in zip(coded, ["home", "visit", "visit"], [10, 20, 90], strict=False):
        rate(response, "cy", label, seconds=seconds)
    figures = Figures(run, "agreement", "trial", "--by-label", "--by-pair", "--by-coder", "--verify")
    assert [figures.count(f"pair:{pair}:agreement") for pair in ("ann,bob", "ann,cy")] == [(4, 5), (2, 3)]
    assert figures.value("pair:ann,bob:cohen_kappa") == pytest.approx(0.48 / 0.68)
    assert figures.value("label_kappa:home") == 1
    assert [figures.value(f"coder:cy:{name}") for name in ("labels", "seconds")] == [3, 20]
    assert figures.value("coder:ann:agreement") == pytest.approx((1 + 1 + 0.5 + 1 + 0) / 5)
    assert figures.count("coder:cy:confusion:visit:now") == (2, 6)
    assert figures.value("coder:ann:seconds") is None
    assert "20.0 s" in run("agreement", "trial", "--by-coder")
    assert "pace" not in run("agreement", "trial")


def test_several_fields_share_one_table(run, client):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    response = make_response(study)
    rate(response, "ann", {"urgency": "home", "tone": "calm"})
    rate(response, "bob", {"urgency": "home", "tone": "alarmed"})
    lines = [line.split()[:2] for line in run("agreement", "trial").splitlines()]
    assert ["urgency", "100.0%"] in lines
    assert ["tone", "0.0%"] in lines
    assert "1 in dispute" in run("agreement", "trial", "--raters", "ann,final")
    client.force_login(make_member(study, "lena", "lead").user)
    assert "By field" in client.get(reverse("agreement", args=["trial"])).text


def test_the_confusion_matrix_and_scores_by_label(run, coded):
    score = ("score", "trial", "--labels", "gpt", "--by-label")
    figures = Figures(run, *score, "--verify")
    assert [figures.count(f"confusion:now:{label}", "alpha")[0] for label in ("home", "visit", "now")] == [1, 1, 1]
    assert [figures.value(f"{name}:now", "alpha") for name in ("precision", "recall", "f1")] == [1, 1 / 3, 0.5]
    assert ["now", "1", "1", "1", "0"] in [line.split() for line in run(*score).splitlines()]
    Item.objects.filter(key="i2").update(gold=["visit", "now"])
    figures = Figures(run, *score)
    assert (figures.count("confusion:visit:visit", "alpha"), figures.count("accuracy", "alpha")) == ((2, 2), (4, 5))
    assert "accepts several" in figures.warnings


def test_differences_use_shared_items_and_count_their_pairs(run, rivals):
    score = ("score", "trial", "--labels", "gpt", "--differences")
    figures = Figures(run, *score)
    systems = figures.row("difference:accuracy:system:alpha", "<i>beta", condition="long")
    assert (systems["value"], systems["n"], systems["level"]) == (-0.5, 8, pytest.approx(1 - 0.05 / 3))
    conditions = figures.row("difference:accuracy:condition:short", "alpha", condition="long")
    assert (conditions["value"], conditions["level"], conditions["versus"]) == (0.25, 0.95, "alpha / short")
    alike = figures.row("difference:accuracy:system:gamma", "alpha", condition="long")
    assert (alike["low"], alike["value"], alike["high"]) == (-1, 0, 1)  # four cases do not show that they are equal
    assert "adjusted for 3 pairs" in figures.warnings
    assert "+25.0" in run(*score)


@pytest.mark.thorough
def test_a_systems_page_puts_it_first_in_every_pair(show, rivals):
    assert "results/system/?system=%3Ci%3Ebeta&amp;labels=gpt" in show("results").text
    page = show("system", system="alpha", by="gold").text
    assert "+50.0" in page
    assert "Gold against label: short" in page
    assert "<i>" not in page
    assert "-50.0" in show("system", system="<i>beta").text


def test_pages_break_figures_down(show, coded):
    page = show("agreement", by="half").text
    assert "By half" in page
    assert "Emergency where another gave Appointment" in page
    assert "Scores by half" in show("results", by="half").text
    assert "ann and gpt" in show("agreement", raters=["ann", "bob", "gpt"]).text


@pytest.mark.parametrize(("page", "name"), [("agreement", "raters"), ("agreement", "by"), ("system", "system")])
def test_an_unknown_choice_is_explained(show, coded, page, name):
    response = show(page, **{name: "<nothing>"})
    assert (response.status_code, "&lt;nothing&gt;" in response.text) == (400, True)


@pytest.mark.parametrize("page", ["agreement", "system"])
def test_pages_open_when_empty_and_only_for_leads(show, client, study, page):
    assert "no responses yet" in show(page).text
    rate(make_response(study), "ann", "home")
    assert show(page).status_code == 200
    client.force_login(make_member(study, "ada", "adjudicator").user)
    assert show(page).status_code == 403


def test_colons_in_codes_keep_statistics_apart():
    first, second = (str(Key("confusion", codes, escaped=True)) for codes in (("a:b\\", "c"), ("a", "b:c")))
    assert (first, second) == (r"confusion:a\:b\\:c", r"confusion:a:b\:c")
