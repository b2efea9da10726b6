"""The planner for pairs, whose systems share one sample."""

import json
from itertools import combinations

import numpy as np
import pytest
from django.core.management import CommandError
from django.utils.html import strip_tags

from annotation.rounds.mapper_strata import stratify_pairs
from benchmarks.pair_planner import follow_plan
from scoring.stats import pair_planning
from scoring.stats.pairs import STRENGTH, WIN_RATE, Matchups
from scoring.stats.planning import Labelled
from tests.builders import api_client, make_member, sign_in
from tests.scoring.pages.arena import SYSTEMS, Arena


def plan(run, *options):
    return json.loads(run("plan", "arena", "judge", "--json", *options))


def read_margins(run, metric):
    rows = json.loads(run("score", "arena", "--labels", "judge", "--corrected", "--json"))["rows"]
    return {row["system"]: (row["high"] - row["low"]) / 2 for row in rows if row["statistic"] == metric}


def code_the_rest(arena):
    round = arena.study.rounds.get()
    left = set(round.picks.values_list("response_id", flat=True))
    left -= set(round.ratings.values_list("response_id", flat=True))
    for name in ("ann", "bob"):
        arena.rate(name, {pair: code for pair, code in arena.truth.items() if pair.pk in left}, round=round)


@pytest.mark.thorough
@pytest.mark.parametrize(("metric", "given", "margin"), [(WIN_RATE, 5, 0.05), (STRENGTH, 0.2, 0.2)])
def test_a_draw_gives_about_the_margins_that_were_forecast(db, run, metric, given, margin):
    arena = Arena(items=120).judge().code(size=60, mapper="judge")
    options = "--margin", given, "--metric", metric
    *systems, whole = plan(run, *options, "--draw", "--seed", 1)["rows"]
    assert max(row["margin_then"] for row in systems) == pytest.approx(margin, rel=0.02)
    assert arena.study.rounds.get().picks.count() == 60 + whole["to_draw"] < 720
    assert sum(row["to_draw"] for row in systems) == pytest.approx(2 * whole["to_draw"], abs=4)
    assert (sum(row["n"] for row in systems), whole["n"], whole["ratings"]) == (120, 60, 2 * whole["to_draw"])
    assert whole["command"] == f"adjudica sample arena audit --top-up --size {whole['to_draw']} --mapper judge"
    assert {row["system"]: row["margin_now"] for row in systems} == pytest.approx(read_margins(run, metric))
    assert plan(run, *options, "--draw")["drawn"] == 0

    code_the_rest(arena)
    margins = read_margins(run, metric)
    assert max(margins.values()) == pytest.approx(margin, rel=0.2)
    assert "no more coding is needed" in run("plan", "arena", "judge", "--margin", 1.3 * given, "--metric", metric)


@pytest.mark.thorough
def test_a_system_outside_the_fit_has_a_win_rate_to_plan_for_and_no_strength(db, run):
    Arena(losers=SYSTEMS[-1:]).judge()
    found = plan(run, "--margin", 0.4, "--metric", STRENGTH)
    rows = {row["system"]: row for row in found["rows"]}
    assert (rows["<b>elm"]["value"], rows["<b>elm"]["margin_then"]) == (None, None)
    assert "No plan for <b>elm. It never wins or ties, so it has no finite strength." in found["warnings"]
    assert max(rows[name]["margin_then"] for name in SYSTEMS[:-1]) == pytest.approx(0.4, rel=0.02)
    assert all(row["margin_then"] for row in plan(run, "--margin", 10)["rows"][:-1])
    with pytest.raises(CommandError, match="in log strength, above 0 and at most 2, such"):
        plan(run, "--margin", 5, "--metric", STRENGTH)


@pytest.mark.thorough
def test_each_condition_gets_a_sample_and_the_mapper_s_failures_all_go_to_people(db, run):
    arena = Arena(conditions=("long", "short"), items=20).judge()
    arena.rate("judge", dict.fromkeys(list(arena.truth)[:3]), "mapper")
    *systems, whole = plan(run, "--margin", 12, "--draw")["rows"]
    round = arena.study.rounds.get()
    assert (len(systems), whole["unmapped"], round.picks.count()) == (8, 3, whole["to_draw"])
    assert [place for *place, _ in round.draws[0]["quotas"]] == [["", "long"], ["", "short"]]


@pytest.mark.thorough
def test_advice_is_of_pairs_and_can_be_followed(db, run, client):
    arena = Arena(items=12).judge()
    assert "`adjudica sample arena audit --size 72 --mapper judge`" in run(
        "score", "arena", "--labels", "judge", "--corrected"
    )
    lead, page = make_member(arena.study, "lee", "lead"), "/studies/arena/results/plan/"
    text = strip_tags(sign_in(client, lead).get(page, {"margin": 15}).text)
    assert "All systems share one sample" in text
    assert "response" not in text.split("Plan the coding")[1].lower()
    assert "in log strength" in client.get(page, {"metric": STRENGTH}).text
    reply = api_client(lead).post("/api/v1/studies/arena/plan/", {"mapper": "judge", "margin": 15}, format="json")
    assert (reply.status_code, f"Draw {reply.json()['drawn']} pairs" in text) == (201, True)


def test_pooling_many_strata_keeps_the_margins(monkeypatch):
    systems = np.array(list(combinations(range(14), 2)) * 120)
    mapper, key = np.random.default_rng(0).integers(3, size=len(systems)), Matchups.of(systems, 14)
    own, nothing = Labelled(key.kinds, mapper, 0 * mapper - 1), np.zeros(len(mapper), bool)
    outlook = pair_planning.Outlook(
        key.tournament, key.tournament.strength, own, ~nothing, nothing, nothing, 1 + nothing
    )
    forecast = outlook.forecast(0 * mapper, stratify_pairs(systems, mapper), {})[0].fine.forecast(0)
    pooled = forecast.expect(8000)
    monkeypatch.setattr(pair_planning, "MANY_STRATA", 1000)
    assert len(pooled.strata.sizes) < 30 < 270 < len(forecast.expect(8000).strata.sizes)
    assert pooled.margin == pytest.approx(forecast.expect(8000).margin, rel=0.04)


def test_planning_again_reaches_the_margin_for_every_system():
    assert 0.04 < follow_plan("5 systems against a baseline", WIN_RATE, 0, again=True).margins.max() <= 0.05
