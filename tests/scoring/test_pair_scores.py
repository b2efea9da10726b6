"""Win rates and strengths through the public commands, plain and corrected."""

import json
from itertools import combinations

import numpy as np
import pytest
from django.core.management import CommandError
from pytest import approx

from annotation.labels import Ledger
from annotation.models import Pick, Response
from annotation.rounds.weights import read_sample
from benchmarks.coverage import measure_world
from benchmarks.tournaments import list_tournaments
from tests.builders import make_pair, make_pair_study, make_response, rate
from tests.scoring.reading import Figures

VERDICTS, SHARES = ["A", "tie", "B"], {"A": 1, "tie": 0.5, "B": 0}
LEADS = {"best": 1.0, "middling": 0.0, "pet": -1.0}


@pytest.fixture
def arena(db):
    return make_pair_study("s")


@pytest.fixture
def load(arena, run, tmp_path):
    def load(rows, *options):
        (path := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
        run("import", "s", path, *options)

    return load


def list_results(**matchups):
    """`x_y="AAB"` is three pairs of x and y, with t for a tie."""
    return [
        {"item": item, "system_a": name[0], "system_b": name[2], "judge": verdict.replace("t", "tie")}
        for name, verdicts in matchups.items()
        for item, verdict in enumerate(verdicts)
    ]


@pytest.fixture
def votes(load):
    """Three systems on 80 items, with a judge that favours `pet`. Gives people's verdict by item and pair."""
    random, rows, votes = np.random.default_rng(0), [], {}
    for item in range(80):
        for couple in combinations(LEADS, 2):
            a, b = random.permutation(couple).tolist()
            gap = LEADS[a] - LEADS[b] + random.normal()
            seen = gap + 2.5 * ((a == "pet") - (b == "pet"))
            judged, votes[str(item), f"{a} vs {b}"] = (VERDICTS[np.digitize(-x, [-0.3, 0.3])] for x in (seen, gap))
            rows.append({"item": item, "system_a": a, "system_b": b, "judge": judged, "half": item % 2})
    load(rows, "--mapper", "judge=judge")
    return votes


def code(votes, coder="ann"):
    for pick in Pick.objects.select_related("response__item", "round"):
        rate(pick.response, coder, votes[pick.response.item.key, pick.response.system], round=pick.round)


def test_mt_bench_has_its_published_win_rates(arena, run, real_data):
    coders = [f"--coder={name}={name}" for name in ("author_0", "author_4", "expert_24")]
    run("import", "s", real_data / "pairs" / "mtbench_first_turns.jsonl", "--mapper", "gpt=gpt-4o", *coders)
    found = Figures(run, "score", "s", "--labels", "gpt")
    expected = {"gpt-4": (8, 10), "claude-v1": (7.5, 10), "gpt-3.5-turbo": (39, 60), "vicuna-13b-v1.2": (5.5, 17)}
    assert {system: found.count("win_rate", system) for system in expected} == expected
    assert sum(found.value("strength", system) for system in expected) == approx(0, abs=1e-9)
    assert found.value("strength", "gpt-4") - found.value("strength", "gpt-3.5-turbo") == approx(np.log(4))
    for system in ("alpaca-13b", "llama-13b"):
        assert found.value("win_rate", system) == 0
        assert "never wins" in found.row("strength", system)["reason"]
    assert Figures(run, "score", "s").value("win_rate", "claude-v1") == approx(0.45)
    corrected = Figures(run, "score", "s", "--labels", "gpt", "--corrected")
    assert [corrected.value(name, "claude-v1") for name in ("win_rate", "win_rate_mapper")] == approx([0.45, 0.75])


def test_llmbar_has_its_published_accuracy_in_each_order(arena, run, real_data):
    run("import", "s", real_data / "pairs" / "llmbar_swaps.csv", "--mapper=one=as_given", "--mapper=two=swapped")
    counts = [Figures(run, "score", "s", "--labels", name).count("accuracy") for name in ("one", "two")]
    assert counts == [(95, 100), (96, 100)]


def test_win_rates_against_an_opponent_mirror_each_other_whichever_is_side_a(load, run):
    load(list_results(x_y="AAtB", z_x="BBBA"), "--mapper", "judge=judge")
    found = Figures(run, "score", "s", "--labels", "judge")
    assert found.count("win_rate", "x") == (5.5, 8)
    assert found.count("win_rate:against:z", "x") == (3, 4)
    own, other, overall = (
        found.row(*each) for each in [("win_rate:against:y", "x"), ("win_rate:against:x", "y"), ("win_rate", "y")]
    )
    assert (1 - own["high"], 1 - own["low"]) == approx((other["low"], other["high"]))
    assert (other["low"], other["high"]) == approx((overall["low"], overall["high"]))
    assert "different opponents" in found.warnings


@pytest.mark.thorough
def test_systems_outside_the_fit_are_ranked_around_it_and_say_why(load, run):
    load(list_results(x_y="AAB", y_z="AtA", a_b="AA", b_x="AA", z_w="AA", p_q="AAAB"), "--mapper", "judge=judge")
    found = Figures(run, "score", "s", "--labels", "judge", "--differences")
    reasons = {row["system"]: row["reason"] for row in found.rows if row["statistic"] == "strength"}
    assert list(reasons) == ["a", "b", "x", "y", "z", "w", "p", "q"]
    assert [bool(reason) for reason in reasons.values()] == [True] * 2 + [False] * 3 + [True] * 3
    assert "never loses or ties" in reasons["a"]
    assert "never loses to or ties with a system that has a strength" in reasons["b"]
    assert "never meets" in reasons["p"]
    assert "2 groups of systems never meet" in found.warnings
    assert found.row("difference:win_rate:system:p", "x")["reason"] == "Their groups never meet."
    assert "Strengths allow" not in found.warnings
    printed = run("score", "s", "--labels", "judge")
    assert "\np  " in printed and "\n3. x " in printed


@pytest.mark.thorough
def test_a_system_that_never_wins_by_the_mapper_is_compared_once_people_give_it_a_strength(load, run):
    rows = list_results(x_y="AB" * 10, x_z="A" * 20)
    rows = [row | {"ann": "AB"[row["item"] > 0] if row["system_b"] == "z" else row["judge"]} for row in rows]
    load(rows, "--mapper=judge=judge", "--coder=ann=ann")
    gap = Figures(run, "score", "s", "--labels", "judge", "--corrected").row(
        "strength:difference", "x", group="versus z"
    )
    assert (gap["value"], gap["verdict"], gap.get("mapper_difference")) == (approx(-np.log(19)), "reversed", None)
    printed = run("score", "s", "--labels", "judge", "--corrected")
    assert printed.index("\n1. z ") < printed.index("\nz (20 pairs") < printed.index("\nx (40 pairs")


def test_while_coding_is_unfinished_a_match_up_weighs_forfeits_as_its_system_does(arena, run):
    for item in range(4):
        make_response(arena, f"i{item}", "beta", "" if item == 0 else "Fine.", failure="timeout" * (item == 0))
        pair = make_pair(arena, f"i{item}")
        rate(make_pair(arena, f"i{item}", "alpha", "gamma"), "ann", "A")
    rate(pair, "ann", "B")
    found = Figures(run, "score", "s")
    assert found.value("win_rate:against:alpha", "beta") == approx(found.value("win_rate", "beta")) == 0.75


@pytest.mark.thorough
@pytest.mark.parametrize(("size", "crossed"), [(20, False), (120, True)])
def test_a_report_says_whether_the_draw_was_by_match_up(votes, run, tmp_path, size, crossed):
    run("sample", "s", "audit", "--size", size, "--mapper", "judge", "--coders", 1, "--seed", 1)
    code(votes)
    run("report", "s", "--output", path := tmp_path / "report.html")
    assert "stratified by the verdict of judge" in path.read_text()
    assert ("the verdict of judge and match-up" in path.read_text()) == crossed


def test_a_failed_generation_loses_its_pair(arena, run):
    make_response(arena, "i1", "beta", "", failure="timeout")
    make_pair(arena, "i1")
    rate(make_pair(arena, "i2"), "judge", "tie", "mapper")
    assert Figures(run, "score", "s", "--labels", "judge").count("win_rate", "alpha") == (1.5, 2)


def test_each_condition_and_each_group_has_a_fit_of_its_own(load, run):
    for condition, verdicts in {"hot": "AAAB", "cold": "ABBt"}.items():
        rows = [row | {"condition": condition, "half": row["item"] // 2} for row in list_results(x_y=verdicts)]
        load(rows, "--mapper", "judge=judge")
    found = Figures(run, "score", "s", "--labels", "judge", "--by", "half")
    assert found.value("strength", "x", condition="hot") == approx(np.log(3) / 2)
    assert found.value("strength", "x", condition="cold") == approx(np.log(1.5 / 2.5) / 2)
    assert found.count("win_rate", "x", condition="cold", group="1") == (0.5, 2)
    with pytest.raises(CommandError, match="no contrasts"):
        run("score", "s", "--labels", "judge", "--contrast", "condition=hot,cold")


@pytest.mark.thorough
def test_a_sample_of_votes_reverses_a_favoured_system(arena, votes, run):
    run("sample", "s", "audit", "--size", 120, "--mapper", "judge", "--coders", 1, "--seed", 1)
    assert "unfinished" in Figures(run, "score", "s", "--labels", "judge", "--corrected").warnings
    code(votes)
    found, ledger = Figures(run, "score", "s", "--labels", "judge", "--corrected"), Ledger(arena)

    # The difference estimator, by hand.
    field, sides = ledger.codebook.primary, ledger.responses.sides
    signs = (sides.systems == sides.names.index("pet")) @ [1, -1]
    judged = 1 - ledger.source("judge", field) / 2
    true = np.array([SHARES[votes[ledger.responses.item[n], ledger.responses.system[n]]] for n in range(240)])
    weights = read_sample(ledger, field).weights
    row = found.row("win_rate", "pet")
    assert row["value"] == approx(0.5 + signs @ (judged - 0.5 + weights * (true - judged)) / 160)
    assert row["new_cases_low"] < row["low"] < 0.5 + signs @ (true - 0.5) / 160 < row["high"]
    assert (row["n"], row["total"]) == (np.count_nonzero(signs * weights), 160)

    plain = Figures(run, "score", "s")
    for metric in ("win_rate", "strength"):
        gap = found.row(f"{metric}:difference", "pet", group="versus best")
        assert gap["verdict"] == "reversed"
        assert gap["value"] == approx(found.value(metric, "pet") - found.value(metric, "best"))
        people, own = found.row(f"{metric}_people", "pet"), plain.row(metric, "pet")
        assert (people["value"], people["new_cases_low"]) == approx((own["value"], own["low"]))
    assert sum(found.value("strength", system) for system in LEADS) == approx(0, abs=1e-9)
    against = [found.value(f"win_rate:against:{other}", "pet") for other in ("best", "middling")]
    assert np.mean(against) == approx(row["value"])
    assert found.value("win_rate:against:pet", "best") == approx(1 - against[0])
    half = Figures(run, "score", "s", "--labels", "judge", "--corrected", "--where", "half=1").row("win_rate", "pet")
    assert half["total"] == 80


@pytest.mark.thorough
def test_an_open_dispute_bounds_only_the_figures_that_it_can_move(votes, run):
    run("sample", "s", "audit", "--size", 120, "--mapper", "judge", "--seed", 1)
    pair = Response.objects.filter(picks__isnull=False, system="best vs pet").first()
    code(votes | {(pair.item.key, pair.system): "A"})
    code(votes | {(pair.item.key, pair.system): "B"}, "bob")
    found = Figures(run, "score", "s", "--labels", "judge", "--corrected")
    assert found.value("win_rate", "middling") > 0
    for metric in ("win_rate", "strength"):
        assert found.value(metric, "pet") is None
        assert found.value(f"{metric}:worst", "pet") < found.value(f"{metric}:best", "pet")
    plain = Figures(run, "score", "s")
    assert plain.value("win_rate:worst", "pet") < plain.value("win_rate", "pet") < plain.value("win_rate:best", "pet")


def test_no_strength_is_given_while_a_dispute_decides_who_has_one(load, run):
    rows = [row | {"ann": row["judge"], "bob": row["judge"]} for row in list_results(x_y="AAB", x_z="AAA")]
    rows[-1]["bob"] = "B"
    load(rows, "--mapper=judge=judge", "--coder=ann=ann", "--coder=bob=bob")
    found = Figures(run, "score", "s", "--labels", "judge", "--corrected")
    assert "Open disputes decide" in found.row("strength", "y")["reason"]
    assert found.value("win_rate", "y") == approx(1 / 3)


@pytest.mark.thorough
def test_corrected_intervals_cover_with_a_judge_that_favours_one_system():
    [world] = [world for world in list_tournaments() if "one system" in world.name]
    assert np.mean([cell.coverage for cell in measure_world(world, 100, 60)]) > 0.93
