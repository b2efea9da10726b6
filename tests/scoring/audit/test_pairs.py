import html
import re

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from annotation.access import unblind
from annotation.codebook.pairs import join_orders, turn
from annotation.labels import Ledger
from annotation.models import Response
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope
from scoring.report.reliability import describe_biases
from scoring.stats.bootstrap import Design
from scoring.stats.judge_bias import estimate_length_preference, estimate_position
from tests.builders import api_client, decide, make_member, make_pair, make_pair_study, make_round, rate, sign_in
from tests.scoring.reading import Figures

PAGE = "/studies/arena/results/audit/"
SHORT, LONG = "ééé", "eeee"  # the shorter has more bytes


@pytest.fixture
def arena(db):
    return make_pair_study()


def judge(pair, given, swapped=""):
    orders = {order: {"preference": code} for order, code in (("AB", given), ("BA", swapped)) if code != ""}
    rate(pair, "gpt", join_orders(orders), "mapper", orders=orders)


def audit(study):
    return audit_mapper(Scope(Ledger(study)), "gpt")


@pytest.fixture
def partial(arena):
    """The judge always picks `wordy`, whose texts are longer. People pick it in a quarter of its pairs."""
    for number in range(64):
        rival, flipped = ("beta", "gamma")[number // 32], number // 4 % 2 == 1
        order = slice(None, None, -1 if flipped else 1)
        pair = make_pair(arena, f"i{number}", *("wordy", rival)[order], texts=[LONG, SHORT][order])
        own, theirs = (turn(code) if flipped else code for code in ("A", "B" if number % 4 else "A"))
        judge(pair, own, own)
        rate(pair, "ann", theirs)
    return arena


def test_figures_about_order_need_no_final_labels(arena, run):
    verdicts = [("A", "A"), ("B", "B"), ("A", "B"), ("A", "tie"), ("tie", "tie"), ("NO_ANSWER", "B"), ("B", None)]
    for number, both in enumerate(verdicts):
        pair = make_pair(arena, f"i{number}", "alpha", "beta" if number < 3 else "gamma", gold="A")
        judge(pair, "B", "A")
        judge(pair, *both)
    found = Figures(run, "audit", "arena", "gpt")
    assert found.count("swap_consistency") == found.count("swap_consistency", "alpha") == (3, 6)
    assert found.count("swap_consistency", "beta") == (2, 3)
    assert (found.count("first_position"), found.count("first_position", "gamma")) == ((6, 9), (2, 3))
    assert (found.count("accuracy:as_given"), found.count("accuracy:swapped")) == ((3, 7), (1, 6))
    assert found.value("length_preference") is None
    assert "1 pair in one order only" in found.warnings
    assert "Same verdict in both orders" in run("audit", "arena", "gpt")


@pytest.mark.thorough
def test_one_order_cannot_show_position_bias(arena, run):
    for number in range(40):
        judge(make_pair(arena, f"i{number}"), "A")
    found = Figures(run, "audit", "arena", "gpt")
    assert found.count("first_position") == (40, 40)
    assert found.row("swap_consistency")["reason"] == "No pair has a verdict in both orders."
    assert "confounded with which system is side A" in found.warnings
    assert not audit(arena).verdict.established


@pytest.mark.thorough
def test_a_judge_that_follows_position_is_named_without_any_coding(arena):
    for number in range(40):
        judge(make_pair(arena, f"i{number}"), "A", "B" if number % 2 else "A")
    found = audit(arena)
    assert found.verdict.headline.endswith("It is inconsistent under a swap and shows position bias.")
    assert re.search(r"20 of 40 pairs.*75\.0%.*which shows position bias", " ".join(describe_biases(found, "gpt")))


def test_a_consistent_judge_has_an_interval_for_the_pairs_that_were_missed():
    for verdicts in ([0, 2] * 50, [0] * 100):
        found = estimate_position(np.column_stack([verdicts, verdicts]), Design())
        assert (found.low, found.value, found.high) == pytest.approx((0.482, 0.5, 0.518), abs=0.001)
    found = estimate_length_preference(np.ones(100), np.ones(100), Design())
    assert (found.low, found.high) == pytest.approx((-0.036, 0.036), abs=0.001)


def test_the_effect_on_each_systems_win_rate(partial, run):
    found = Figures(run, "audit", "arena", "gpt")
    rates = [
        [found.value(name, each) for name in ("mapper_mean", "people_mean", "mean_error")] for each in ("wordy", "beta")
    ]
    assert rates == [[1, 0.25, 0.75], [0, 0.75, -0.75]]
    assert not [row for row in found.rows if row["statistic"] == "mean_error" and row["system"] is None]
    assert (found.value("system_tau"), found.row("system_tau")["n"]) == (-1, 64)
    assert found.value("system_gap") is None
    assert (found.count("recall:loss", "wordy"), found.count("recall:win", "beta")) == ((0, 48), (0, 24))
    assert (found.count("mapper_prefers_longer"), found.count("people_prefer_longer")) == ((64, 64), (16, 64))
    assert found.row("length_preference")["low"] < found.value("length_preference") == 0.75
    verdict = audit(partial).verdict
    assert (verdict.level, verdict.flaws) == ("faulty", ["shows length bias"])
    assert any(each.startswith("It overstates the win rate of wordy by +75.0") for each in verdict.established)
    assert any(each.startswith("Position bias is not shown") for each in verdict.not_established)
    reply = api_client(make_member(partial, "lee", "lead")).get("/api/v1/studies/arena/results/audit/?mapper=gpt")
    assert reply.json()["rows"] == found.rows


def test_length_leaves_out_equal_texts_and_bounds_disputes(arena, run):
    table = [
        ([SHORT, LONG], "B", "B"),
        ([LONG, SHORT], "A", "tie"),
        ([LONG, SHORT], "tie", "B"),
        ([SHORT, LONG], "B", "A"),
        ([LONG, LONG], "A", "B"),
        (["", LONG], "B", "A"),
        ([SHORT, LONG], "B", "AB"),
    ]
    for number, (texts, own, people) in enumerate(table):
        judge(pair := make_pair(arena, f"i{number}", texts=texts), own, own)
        for name, code in zip(("ann", "bob"), people if people == "AB" else [people], strict=False):
            rate(pair, name, code)
    found = Figures(run, "audit", "arena", "gpt")
    assert (found.count("mapper_prefers_longer"), found.count("people_prefer_longer")) == ((3, 4), (1, 4))
    assert [found.value(f"length_preference{case}") for case in ("", ":best", ":worst")] == [0.5, 0.4, 0.6]
    assert "leaves out 2 pairs with texts of equal length" in found.warnings


@pytest.mark.thorough
def test_giving_more_ties_than_people_is_no_length_bias(arena):
    for number in range(48):
        pair, code = make_pair(arena, f"i{number}", texts=[LONG, SHORT]), "AB"[number % 2]
        judge(pair, *[code if number % 6 < 2 else "tie"] * 2)
        rate(pair, "ann", code)
    found = audit(arena)
    assert found.biases.length.error.high < 0
    assert not found.verdict.flaws
    assert any("how often it gives a tie" in each for each in found.verdict.not_established)


@pytest.mark.thorough
def test_second_looks_and_weights_follow_the_side_that_a_system_is_on(arena, run):
    for number in range(60):
        judge(make_pair(arena, f"i{number}", "alpha", "beta", [SHORT, LONG]), *["A" if number % 6 else "B"] * 2)
    ann, bob = (make_member(arena, name) for name in ("ann", "bob"))
    round = make_round(arena, size=27, mapper="gpt", confirm=0.5, seed=1)
    for pair in Response.objects.filter(picks__round=round):
        rate(pair, ann.rater.name, pair.ratings.get().values["preference"], round=round)
        if pair.picks.get().marked:
            rate(pair, bob.rater.name, "tie", round=round)
            decide(pair, "tie" if int(pair.item.key[1:]) % 2 else pair.ratings.first().values["preference"])
    found, between = (
        Figures(run, "audit", "arena", "gpt"),
        Figures(run, "agreement", "arena", "--raters", "gpt,final", "--by", "system"),
    )
    for figures, name in ((found, "weighted:cohen_kappa"), (between, "cohen_kappa")):
        assert figures.row(name)["second_looks"]
        assert [figures.value(name, each) for each in ("alpha", "beta")] == pytest.approx([figures.value(name)] * 2)
    assert found.value("weighted:mean_error", "alpha") == pytest.approx(-found.value("weighted:mean_error", "beta"))
    assert found.value("weighted:mapper_prefers_longer") == pytest.approx(1 / 6)
    assert found.value("weighted:people_prefer_longer") == pytest.approx(found.value("weighted:recall:win", "beta") / 6)
    assert found.row("weighted:length_preference")["second_looks"]


@pytest.mark.thorough
def test_a_match_up_that_a_sample_happens_to_cover_is_still_a_sample(arena):
    for number in range(20):
        judge(make_pair(arena, f"i{number}", "alpha", f"rival{number}"), "A", "A")
    for pair in Response.objects.filter(picks__round=make_round(arena, coders=1, size=10)):
        rate(pair, "ann", "A")
    extra = Response.objects.filter(side_a__isnull=False, picks=None).first()
    rate(extra, "ann", "B")
    sample = audit(arena).sample
    assert (sample.raw.within.sum(), sample.targeted.within.sum()) == (10, 1)


def test_agreement_by_system_is_on_its_wins_ties_and_losses(arena, run):
    seen = np.random.default_rng(0).choice(["A", "A", "A", "tie", "B"], (30, 2))
    seen[:15, 1] = seen[:15, 0]
    for number, codes in enumerate(seen.tolist()):
        pair = make_pair(arena, f"i{number}", *(("gamma", "alpha") if number % 2 else ("alpha", "beta")))
        for name, code in zip(("ann", "bob"), codes, strict=True):
            rate(pair, name, turn(code) if number % 2 else code)
    found = Figures(run, "agreement", "arena", "--by", "system")
    assert found.value("cohen_kappa", "alpha") == pytest.approx(cohen_kappa_score(*seen.T))
    assert found.value("cohen_kappa", "alpha") < found.value("cohen_kappa")
    assert found.value("prevalence:win", "alpha") == pytest.approx((seen == "A").mean())
    assert [found.row("agreement", each)["n"] for each in (None, "alpha", "beta", "gamma")] == [30, 30, 15, 15]


@pytest.mark.thorough
def test_every_count_on_the_page_opens_those_pairs(partial, client):
    judge(make_pair(partial, "odd", "beta", "gamma", ["Left text.", "Right text."]), "A", "B")
    judge(make_pair(partial, "lost", "beta", "gamma"), None, None)
    unblind(lead := make_member(partial, "lee", "lead"))
    page = sign_in(client, lead).get(f"{PAGE}?mapper=gpt&system=wordy").text
    assert "Is it swayed by position or length?" in page
    links = re.findall(rf'href="({PAGE}responses/[^"]+)"[^>]*>(\d+)<', page)
    assert [count for link, count in links if "final=loss" in link] == ["48"]
    for link, count in links:
        assert client.get(html.unescape(link)).context["page"].paginator.count == int(count)
    cell = client.get(html.unescape(re.search(r'href="([^"]+show=inconsistent)"', page)[1])).text
    assert re.search(r"(?s)A: beta.*Left text.*B: gamma.*Right text.*With B shown first: B is better", cell)
