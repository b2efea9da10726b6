"""Plans for studies without gold, followed through to the corrected score."""

import json
import shlex

import numpy as np
import pytest
from django.core.management import CommandError

from annotation.models import Item, Pick
from tests.annotation.rounds.test_kinds import FIVE, TAGS
from tests.builders import api_client, make_member, make_response, make_study, rate, sign_in

pytestmark = pytest.mark.django_db
PAGE = "/studies/trial/results/plan/"
PASSES = 'name = "Kinds"\n[[fields]]\nkey = "x"\nlabels = ["no", "yes"]\n[[rates]]\nkey = "pass_rate"\nlabel=["yes"]\n'
SECOND = PASSES + '[[fields]]\nkey = "y"\nscale = "interval"\nrange = [0, 100]\n'
POINTS = [8, 6, 5, 5, 4, 3, 2, -4, -7]
RUBRIC = 'name = "Kinds"\n[rubric]\n'
CRITERIA = PASSES + '[[measures]]\nkey = "process"\nkind = "rubric_score"\n'
CRITERIA += "".join(f'[[criteria]]\nkey = "criterion_{n}"\nweight = {w}\n' for n, w in enumerate(POINTS, 1))


def pass_or_fail(random):
    right = random.random() < 0.7
    return [{"x": "yes" if each else "no"} for each in (right ^ (random.random() < 0.1), right)]


def rate_to_five(random):
    return [{"x": str(int(each))} for each in (random.normal(3, 1) + random.normal(0, 0.5, 2)).round().clip(1, 5)]


def rate_second(random):
    numbers = (random.normal(50, 20) + random.normal(0, 8, 2)).clip(0, 100)
    return [own | {"y": f"{number:.0f}"} for own, number in zip(pass_or_fail(random), numbers, strict=True)]


def tag(random):
    true = random.random(3) < 0.3
    return [{"x": ";".join(np.array(list("ABC"))[own]) or "[]"} for own in (true ^ (random.random(3) < 0.08), true)]


def grade(random):
    true = (random.random(len(POINTS)) < random.beta(3, 1.5)) == (np.array(POINTS) > 0)
    both = true ^ (random.random(len(POINTS)) < 0.12), true
    return [{f"criterion_{n}": "met" if met else "not met" for n, met in enumerate(own, 1)} for own in both]


def grade_apart(random):
    judge, people = grade(random)
    return judge, people | {"x": "yes"}


def build(codebook, answer, size):
    """The study, and what codes all that has been drawn."""
    study, random, truth = make_study(codebook=codebook), np.random.default_rng(0), {}
    for response in (make_response(study, f"i{number}") for number in range(size)):
        mapped, truth[response] = answer(random)
        rate(response, "judge", mapped, "mapper")
    Item.objects.update(rubric=[{"criterion": f"C{n}", "points": n, "tags": []} for n in POINTS * (codebook == RUBRIC)])

    def code():
        for pick in (pick for pick in Pick.objects.all() if pick.response in truth):
            rate(pick.response, "ann", truth.pop(pick.response), round=pick.round)

    return study, code


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("codebook", "answer", "options", "statistic", "margin"),
    [
        (PASSES, pass_or_fail, "--margin 5", "pass_rate", 0.05),
        (FIVE, rate_to_five, "--margin 0.1", "mean", 0.1),
        (SECOND, rate_second, "--margin 2 --field y", "mean", 2),
        (TAGS, tag, "--margin 5 --metric share:B", "share:B", 0.05),
        (RUBRIC, grade, "--margin 3", "rubric_score", 0.03),
        (CRITERIA, grade_apart, "--margin 3", "process", 0.03),
    ],
    ids=["pass rate", "mean", "second field", "several labels", "rubric", "judge of criteria"],
)
def test_a_plan_after_a_pilot_comes_near_its_margin(run, codebook, answer, options, statistic, margin):
    _, code = build(codebook, answer, 250)
    run("sample", "trial", "pilot", "--per-system", 50, "--mapper", "judge", "--coders", 1, "--seed", 1)
    code()
    command = run("plan", "trial", "judge", *options.split()).split("To draw them:")[1].split("\n")[1]
    planned = json.loads(run(*shlex.split(command)[1:], "--seed", 2, "--json"))["rows"][0]
    assert (planned["metric"], planned["margin"]) == (statistic, margin)
    assert Pick.objects.count() == 50 + planned["to_draw"] < 200
    code()
    rows = json.loads(run("score", "trial", "--corrected", "--labels", "judge", "--json"))["rows"]
    [row] = [row for row in rows if row["statistic"] == statistic]
    assert (row["high"] - row["low"]) / 2 == pytest.approx(margin, rel=0.2)
    assert row["saving"] > 1


def test_a_mean_s_margin_is_on_its_own_scale_everywhere(run, client):
    study, _ = build(SECOND, rate_second, 40)
    lead = make_member(study, "lee", "lead")
    with pytest.raises(CommandError, match="on the scale of 0 to 100, above 0 and at most 50"):
        run("plan", "trial", "judge", "--margin", 60, "--metric", "mean")
    page = sign_in(client, lead).get(PAGE, {"metric": "y@mean"}).text
    assert "Mean of Y to ±5 on the scale of 0 to 100" in page
    assert "gold" not in page.lower()
    assert "Pass rate to ±5 points" in client.get(PAGE, {"field": "unscored"}).text
    found = api_client(lead).get("/api/v1/studies/trial/plan/", {"mapper": "judge", "margin": 5, "field": "y"}).json()
    assert found["rows"] == json.loads(run("plan", "trial", "judge", "--margin", 5, "--field", "y", "--json"))["rows"]
