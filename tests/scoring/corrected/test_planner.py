import json
import shlex

import numpy as np
import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotation.coding.answers import Answer
from annotation.coding.claims import claim_next
from annotation.models import Assignment, Response, Round
from tests.builders import api_client, decide, make_member, save_answer, sign_in
from tests.scoring.corrected.studies import CODES, Known
from tests.scoring.corrected.test_command import correct

pytestmark = pytest.mark.django_db


def plan(run, *options):
    output = json.loads(run("plan", "trial", "gpt", "--json", *options))
    return {row["system"]: row for row in output["rows"]}, " ".join(output["warnings"])


def test_before_any_coding_it_states_its_assumption_and_that_no_pace_is_known(run):
    Known(failures=[("beta", 0)])
    rows, warnings = plan(run, "--margin", 6)
    assert rows[None]["value"] == rows["alpha"]["value"] + rows["beta"]["value"] == rows[None]["ratings"] / 2
    assert rows[None]["hours"] is None
    assert "90% right" in warnings
    assert "No pace has been observed" in run("plan", "trial", "gpt", "--margin", 6)
    for system in ("alpha", "beta"):
        run(*shlex.split(rows[system]["command"])[1:])
    assert Round.objects.get().picks.count() == rows[None]["value"]
    again, _ = plan(run, "--margin", 6)
    assert (again[None]["waiting"], again[None]["to_draw"]) == (rows[None]["value"], 0)


def test_following_the_plan_reaches_the_margin(run):
    known = Known(300, systems=["alpha"])
    known.code(round := known.draw(per_system=60), seconds=36)
    row = plan(run, "--margin", 6)[0]["alpha"]
    assert row["margin_now"] > 0.06 >= row["margin_then"]
    assert row["hours"] == pytest.approx(row["value"] / 100)
    run(*shlex.split(row["command"])[1:])
    known.code(round)
    result = correct(run).row("accuracy", "alpha")
    assert (result["high"] - result["low"]) / 2 == pytest.approx(0.06, abs=0.005)
    assert plan(run, "--margin", 7)[0][None]["value"] == 0


def test_a_tiny_margin_asks_for_everything_and_no_gold_for_nothing(run):
    Known(30, gold=lambda number: ["home"])
    assert plan(run, "--margin", 0.01)[0]["alpha"]["value"] == 30
    row = plan(run, "--margin", 5, "--metric", "missed")[0]["alpha"]
    assert row["value"] is None
    assert "gold labels" in row["reason"]


@pytest.mark.parametrize("options", [["0"], ["nan"], ["five"], ["51"], ["5", "--metric", "speed"]])
def test_refusals(run, coded, options):
    with pytest.raises(CommandError, match=r"A margin is|no metric"):
        run("plan", "trial", "gpt", "--margin", *options)


def read(run, *options, margin=6):
    output = json.loads(run("plan", "trial", "gpt", "--json", "--margin", margin, *options))
    return output | {"designs": {each["design"]: each for each in output["designs"]}}


def read_margins(run, *options, statistic="accuracy"):
    rows = json.loads(run("score", "trial", "--corrected", "--labels", "gpt", "--json", *options))["rows"]
    return {row["system"]: (row["high"] - row["low"]) / 2 for row in rows if row["statistic"] == statistic}


def code_waiting(known):
    for round in Round.objects.all():
        done = set(Response.objects.filter(ratings__rater__kind="coder").values_list("id", flat=True))
        for name in ("ann", "bo")[: round.coders]:
            known.rate(name, {r: known.truth[r] for r in known.picks(round) if r.pk not in done}, round=round)


def make_pilot(slips, size=100):
    """The mapper errs on every tenth response. On `slips` of them one of the coders errs, or repeats its error."""
    known, random = Known(900, systems=["beta"]), np.random.default_rng(0)
    for response in list(known.truth)[::10]:
        known.truth[response] = CODES[(CODES.index(known.truth[response]) + 1) % 3]
    picks = known.picks(round := known.draw(coders=2, per_system=size))
    slipped = {r: known.mapped[r] for r in picks if known.mapped[r] != known.truth[r] and slips > 0.1}
    slipped |= {r: "NO_ANSWER" for r in picks if r not in slipped and random.random() < slips}
    known.rate("ann", {r: known.truth[r] for r in picks}, round=round, seconds=36)
    known.rate("bo", {r: slipped.get(r, known.truth[r]) for r in picks}, round=round, seconds=36)
    for response in slipped:
        decide(response, known.truth[response])
    return known, len(slipped)


@pytest.mark.thorough
def test_without_a_pilot_it_costs_each_design_and_does_not_advise_confirming(run):
    Known(600)
    found = read(run)
    people, double, overlap, confirm = found["designs"].values()
    assert people["responses"] > double["responses"] == overlap["responses"] < confirm["responses"]
    assert overlap["ratings"] == pytest.approx(1.25 * double["responses"], abs=1)
    assert confirm["ratings"] == pytest.approx((1 + 0.1 + 0.9 * 0.25) * confirm["responses"], abs=1)
    assert double["advised"] and not confirm["advised"]
    assert "in no interval" in overlap["caveat"] and all("assumed" in line for line in found["assumptions"])
    assert not Round.objects.exists()


@pytest.mark.thorough
@pytest.mark.parametrize(("slips", "advised"), [(0.03, "confirm"), (0.3, "double")])
def test_confirming_is_advised_only_where_the_pilot_shows_that_it_saves(run, slips, advised):
    _, disputes = make_pilot(slips)
    found = read(run, margin=4)
    assert [key for key, each in found["designs"].items() if each["advised"]] == [advised]
    assert f"from each other on {disputes}% of 100 responses" in found["assumptions"][1]
    double = found["designs"]["double"]
    assert double["decisions"] == round(double["responses"] * (disputes + 0.5) / 105)
    assert double["hours"] == pytest.approx(double["ratings"] / 100)


@pytest.mark.thorough
def test_a_design_that_cannot_reach_the_margin_says_so(run):
    make_pilot(0.03)
    designs = read(run, margin=0.5)["designs"]
    assert designs["double"]["reaches_margin"] and designs["double"]["advised"]
    assert not designs["confirm"]["reaches_margin"] and "Misses the margin for beta" in designs["confirm"]["caveat"]
    with pytest.raises(CommandError, match=r"Nothing was drawn\. Misses the margin for beta"):
        read(run, "--design", "confirm", "--draw", margin=0.5)
    assert Round.objects.count() == 1


@pytest.mark.thorough
def test_the_forecast_floor_of_a_confirm_round_is_what_results_and_its_remedy_lifts_it(run):
    known = Known(300, systems=["beta"])
    round = known.draw(coders=2, confirm=0.25, per_system=300)
    expected = read(run, margin=1)["rows"][0]["margin_then"]
    for member in (make_member(known.study, name) for name in ("ann", "bo")):
        while isinstance(slot := claim_next(member), Assignment):
            save_answer(member, slot.key, Answer({"urgency": known.truth[slot.response]}))
    assert read_margins(run)["beta"] == pytest.approx(expected, abs=0.012)
    found = read(run, "--draw", margin=1)
    assert (found["drawn"], len(round.draws)) == (0, 1)
    assert not any(each["reaches_margin"] for each in found["designs"].values())
    run(*shlex.split(found["warnings"][-1].split("`")[1])[1:])
    assert read(run, margin=1)["rows"][0]["margin_then"] == 0


@pytest.mark.thorough
def test_a_rate_is_drawn_only_where_it_counts_once_a_pilot_covers_the_rest(run):
    known = Known(900, systems=["alpha"])
    assert "Only responses" not in plan(run, "--margin", 8, "--metric", "missed")[1]
    known.code(round := known.draw(per_system=60))
    pilot, before = set(known.picks(round)), read_margins(run)["alpha"]
    found = read(run, "--metric", "missed", "--draw", "--seed", 1, margin=8)
    assert [response.item.gold for response in set(known.picks(round)) - pilot] == [["now"]] * found["drawn"]
    assert found["rows"][0]["command"].endswith("--where gold=now")
    code_waiting(known)
    assert read_margins(run, statistic="missed")["alpha"] == pytest.approx(0.08, abs=0.006)
    assert read_margins(run)["alpha"] < before


@pytest.mark.thorough
def test_it_suggests_a_pilot_whose_labels_count_towards_the_plan(run):
    Known(600)
    first = read(run, margin=4)
    run(*shlex.split(first["warnings"][-1].split("`")[1])[1:])
    again = read(run, margin=4)
    assert [(row["waiting"], row["value"]) for row in again["rows"][:2]] == [
        (30, r["value"]) for r in first["rows"][:2]
    ]
    assert "pilot" not in " ".join(again["warnings"])


def test_without_gold_it_points_to_the_label_mix(run, client):
    sign_in(client, make_member(Known(12, gold=lambda number: []).study, "lee", "lead"))
    assert "adjudica mix" in plan(run, "--margin", 5)[1]
    assert 'results/mix/" title="Or run' in client.get(PAGE).text


def test_a_margin_given_as_a_proportion_is_questioned(run):
    Known(12)
    assert "For ±5%, give 5." in plan(run, "--margin", 0.05)[1]


@pytest.mark.thorough
@pytest.mark.parametrize("design", ["people", "double", "single", "overlap", "confirm"])
def test_a_draw_is_what_was_planned_and_is_made_once(run, design):
    known = Known(300, failures=[("beta", 0)])
    known.code(pilot := known.draw(per_system=20))
    found = read(run, "--design", design, "--draw", "--seed", 5)
    round = Round.objects.get(name=found["round"])
    assert (round == pilot, round.draws[-1]["seed"], found["seed"]) == (design == "single", 5, 5)
    assert (round.overlap, round.confirm) == tuple(0.25 if design == key else None for key in ("overlap", "confirm"))
    for row in found["rows"][:2]:
        assert Response.objects.filter(system=row["system"]).exclude(picks=None).count() == row["n"] + row["to_draw"]
    assert "nothing was drawn" in run("plan", "trial", "gpt", "--margin", 6, "--design", design, "--draw")
    assert sum(len(each.draws) for each in Round.objects.all()) == 2


@pytest.mark.thorough
def test_people_alone_reach_the_margin(run):
    known = Known(600)
    run("plan", "trial", "gpt", "--margin", 7, "--design", "people", "--draw", "--seed", 1)
    code_waiting(known)
    assert read_margins(run, statistic="accuracy_people")["beta"] == pytest.approx(0.07, abs=0.006)


@pytest.mark.thorough
def test_a_plan_for_a_split_draws_only_there_and_reaches_its_margin(run):
    known = Known(600, systems=["alpha"])
    known.code(known.draw(per_system=60))
    drawn = read(run, "--split", "test", "--design", "double", "--draw", "--seed", 1)
    assert {response.item.split for response in known.picks(Round.objects.get(name=drawn["round"]))} == {"test"}
    code_waiting(known)
    assert read_margins(run, "--split", "test")["alpha"] == pytest.approx(0.06, abs=0.006)


@pytest.mark.thorough
def test_a_system_added_later_needs_only_its_own_sample(run):
    known = Known(300, systems=["alpha"])
    known.code(known.draw(per_system=150))

    def figures():
        rows = json.loads(run("score", "trial", "--corrected", "--labels", "gpt", "--json"))["rows"]
        return [row for row in rows if row["system"] == "alpha" and not row["group"]]

    before = figures()
    added = {Response.objects.create(study=known.study, item=r.item, system="gamma", text="x"): r for r in known.truth}
    known.rate("gpt", {new: known.mapped[old] for new, old in added.items()}, "mapper")
    known.truth |= {new: known.truth[old] for new, old in added.items()}
    assert figures() == before
    found = read(run, "--draw", "--seed", 1, margin=7)
    assert [row["to_draw"] > 0 for row in found["rows"]] == [False, True, True]
    assert "errors on the other systems" in " ".join(found["warnings"]) and figures() == before
    code_waiting(known)
    # The mapper is wrong on half of these. Taking it to be 90% right would have given about ±10.
    assert read_margins(run)["gamma"] == pytest.approx(0.07, abs=0.005) and figures() == before


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seed", 1], "Add --draw"),
        (["--draw", "--seed", -1], "A seed is"),
        (["--draw", "--round", "audit", "--design", "confirm"], "keeps a round’s terms"),
        (["--draw", "--round", "tuned"], "not a random round"),
        (["--draw", "--round", "a/b"], "name"),
        (["--draw", "--split", "nowhere"], "No response is in the split"),
    ],
)
def test_a_refused_draw_leaves_nothing(run, options, message):
    known = Known()
    known.draw(per_system=12)
    known.draw("tuned", per_system=12, tuning=True)
    with pytest.raises(CommandError, match=message):
        read(run, *options)
    assert [len(round.draws) for round in Round.objects.all()] == [1, 1]


PAGE, API = "/studies/trial/results/plan/", "/api/v1/studies/trial/plan/"


@pytest.mark.thorough
def test_the_page_draws_once_and_never_from_a_stale_plan_or_when_frozen(client):
    known = Known()
    sign_in(client, make_member(known.study, "lee", "lead"))

    def open_form(margin):
        plan = client.get(f"{PAGE}?margin={margin}").context["plan"]
        return f"{PAGE}?margin={margin}", {"stamp": plan.stamp, "round": "audit", "design": "double"}

    first, other = open_form(9), open_form(5)
    assert "Nothing more was drawn" in client.post(first[0], {"round": "audit"}).text
    assert client.post(*first).url == "/studies/trial/rounds/audit/"
    for form in (first, other):
        assert "Nothing more was drawn" in client.post(*form).text
    other = open_form(5)
    known.study.frozen_at = timezone.now()
    known.study.save()
    assert "frozen for publication" in client.post(*other).text
    assert len(Round.objects.get().draws) == 1


@pytest.mark.sampled(3)
@pytest.mark.parametrize("query", ["margin=0", "design=cheap", "metric=speed", "mapper=nobody", "split=nowhere"])
def test_the_page_refuses_in_place(client, query):
    sign_in(client, make_member(Known(12).study, "lee", "lead"))
    page = client.get(f"{PAGE}?{query}")
    assert page.status_code == 400 and 'role="alert"' in page.text and 'id="margin"' in page.text


@pytest.mark.thorough
def test_the_api_plans_and_draws_as_the_command_does(run):
    lead, asked = api_client(make_member(Known().study, "lee", "lead")), {"mapper": "gpt", "margin": 8}
    found = lead.get(API, asked).json()
    assert found == json.loads(run("plan", "trial", "gpt", "--margin", 8, "--json"))
    drawn = lead.post(API, asked | {"stamp": found["stamp"]}, format="json")
    assert (drawn.status_code, drawn.json()["drawn"]) == (201, Round.objects.get().picks.count())
    assert lead.post(API, asked | {"stamp": found["stamp"]}, format="json").status_code == 400
    again = lead.post(API, asked, format="json")
    assert (again.status_code, again.json()["drawn"]) == (200, 0)
