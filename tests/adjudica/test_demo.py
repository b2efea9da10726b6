import json
import re
from collections import defaultdict
from random import Random
from statistics import mean

import pytest
from django.urls import reverse

from adjudica.demo import HEADLINE, describe_point, load_demo, notices, quiz, support
from adjudica.demo.simulation import CODERS, JUDGE, TRUTH
from adjudica.demo.triage import MAPPER
from annotation.accounts.credentials import make_link
from annotation.coding.desk import measure_progress
from annotation.labels import Ledger, State
from annotation.models import Decision, Rating
from annotation.studies import find_study
from annotation.views.accounts import DEMO_LINKS


def score_rubric(row):
    points = [each["points"] for each in row["rubric"]]
    met = [each for each, grade in zip(points, row[TRUTH].values(), strict=True) if grade == "met"]
    return {row["system"]: sum(met) / sum(each for each in points if each > 0)}


def score_pair(row):
    win = {"A": 1, "tie": 0.5, "B": 0}[row[TRUTH]["preference"]]
    return {row["system_a"]: win, row["system_b"]: 1 - win}


KINDS = {
    "demo-pass": (quiz.PASS, "pass_rate", lambda row: {row["system"]: row[TRUTH]["correct"] == "True"}),
    "demo-ratings": (notices.RATINGS, "mean", lambda row: {row["system"]: int(row[TRUTH]["quality"])}),
    "demo-rubric": (support.RUBRIC, "rubric_score", score_rubric),
    "demo-pairs": (notices.PAIRS, "win_rate", score_pair),
}


def read_corrected(run, name, statistic):
    rows = json.loads(run("score", name, "--labels", JUDGE, "--corrected", "--json"))["rows"]
    return {row["system"]: row for row in rows if row["statistic"] == statistic}


@pytest.mark.thorough
@pytest.mark.parametrize("name", KINDS)
def test_the_judge_picks_the_wrong_winner_and_the_correction_finds_the_truth(run, name):
    simulation, statistic, score = KINDS[name]
    scores = defaultdict(list)
    for row in simulation.simulate(Random(1)):
        for system, value in score(row).items():
            scores[system].append(value)
    truth = {system: mean(values) for system, values in scores.items()}
    member = load_demo([name]).memberships.get()
    corrected, judged = (read_corrected(run, name, statistic + suffix) for suffix in ("", "_mapper"))
    assert max(judged, key=lambda system: judged[system]["value"]) == min(truth, key=truth.get)
    assert sorted(corrected, key=lambda system: corrected[system]["value"]) == sorted(truth, key=truth.get)
    assert all(abs(row["value"] - truth[system]) < row["high"] - row["low"] for system, row in corrected.items())
    assert measure_progress(member)["left"] == 10
    assert Ledger(member.study).any_field(State.DISPUTED).sum() == 2

    round = member.study.rounds.get(name="second-look")
    for rating in Rating.objects.filter(round=round, rater__name=CODERS[0]):
        for field, code in rating.values.items():
            Decision.objects.create(response=rating.response, version=rating.version, field=field, code=code)
    for system, row in read_corrected(run, name, statistic).items():
        assert row["n"] > corrected[system]["n"] and corrected[system]["low"] < row["value"] < corrected[system]["high"]


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["demo-verdicts", "demo-queries"])
def test_the_benchmarks_leave_something_to_code(db, name):
    assert measure_progress(load_demo([name]).memberships.get())["left"] >= 5


def test_an_answer_is_truly_right_only_if_it_gives_the_reference():
    for row in quiz.simulate(Random(1)):
        given = re.search(rf"(?<![\d:]){re.escape(row['reference'])}(\*\*|\.$)", row["response"])
        assert str(bool(given)) == row[TRUTH]["correct"], row


def test_a_true_rating_counts_the_details_that_match_the_notice():
    for row in notices.simulate_ratings(Random(1)):
        details = re.search(r"moved it to (.+) at (.+), in (.+)\. Everyone should bring (.+?)\.", row["prompt"])
        assert 1 + sum(f" {each}." in row["response"] for each in details.groups()) == int(row[TRUTH]["quality"]), row


@pytest.mark.thorough
def test_the_point_is_the_studys_own_figures(run):
    load_demo([HEADLINE])
    rows = read_corrected(run, HEADLINE, "pass_rate")
    point = describe_point(find_study(HEADLINE))
    assert re.search("ranking: +cedar .*, alder .*, birch", point)
    assert ", ".join(f"{system} {rows[system]['value']:.1%}" for system in ("alder", "birch", "cedar")) in point
    assert f"450 labels did the work of {(worth := sum(row['worth'] for row in rows.values()))}." in point
    assert worth > 1.5 * 450


def test_a_study_without_its_judge_has_no_point(run):
    run("create", "bare", "--codebook", "correctness")
    assert describe_point(find_study("bare")) == ""


def test_only_the_demos_own_link_needs_no_password(client, db, monkeypatch):
    lead = load_demo([])
    lead.set_password("known to someone else")
    lead.save()
    link = reverse("join", args=[secret := make_link(lead)])
    assert "This field is required" in client.post(link, {"password": ""}).text

    monkeypatch.setitem(DEMO_LINKS, secret, reverse("account"))
    assert "Open the demo" in client.get(link).text and client.get(reverse("account")).status_code == 302
    assert "too short" in client.post(link, {"password": "short"}).text
    assert client.post(link, {"password": ""}).url == reverse("account")
    assert client.get(reverse("account")).status_code == 200
    lead.refresh_from_db()
    assert lead.has_usable_password() and not any(map(lead.check_password, ["", "known to someone else"]))
    assert client.post(link, {"password": ""}).status_code == 404


@pytest.mark.thorough
def test_the_demo_leaves_work_and_its_mapper_flatters_one_system(run):
    member = load_demo().memberships.get()
    assert measure_progress(member)["left"] == 12
    assert Ledger(member.study).any_field(State.DISPUTED).sum() == 5

    def rank(labels):
        rows = json.loads(run("score", "demo", "--labels", labels, "--json"))["rows"]
        return [
            row["system"]
            for row in sorted((r for r in rows if r["statistic"] == "accuracy"), key=lambda r: -r["value"])
        ]

    assert rank(MAPPER)[0] == rank("final")[-1] == "cedar"
    audit = run("audit", "demo", MAPPER)
    assert audit.splitlines()[2] == f"Do not report scores from {MAPPER} without correcting them."
    before = Rating.objects.count()
    load_demo()
    assert Rating.objects.count() == before
