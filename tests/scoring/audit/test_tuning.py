import json

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from scoring.report import ReportOptions, build_report
from tests.builders import make_member, sign_in
from tests.scoring.corrected.studies import Known


@pytest.fixture
def tuned(db):
    """`new` is `gpt` with the pilot's answers learnt by heart, but for one that it broke and one that it failed on."""
    known = Known(systems=("alpha",))
    known.code(pilot := known.draw("pilot", size=40, mapper=""))
    known.pilot = known.picks(pilot)
    known.broken, failed = [r for r in known.pilot if known.truth[r] == known.mapped[r]][:2]
    known.fixed = {r.item.key for r in known.pilot if known.truth[r] != known.mapped[r]}
    known.rate(
        "new",
        known.mapped | {r: known.truth[r] for r in known.pilot} | {known.broken: "NO_ANSWER", failed: None},
        "mapper",
    )
    return known


def test_compare_lists_what_changed_even_in_a_tuning_round(tuned, run, client):
    command = ("compare", "trial", "gpt", "new", "--round", "pilot")
    assert f"new fixed {len(tuned.fixed)} and broke 1 of the 39" in run(*command)
    assert "adjudica tune trial pilot" in run.errors
    audit = json.loads(run("audit", "trial", "new", "--against", "gpt", "--json"))["rows"]
    assert next(r["numerator"] for r in audit if r["statistic"] == "against:only_mapper") == len(tuned.fixed)
    run("tune", "trial", "pilot")
    tuned.code(tuned.draw("fresh", size=20, mapper=""), "bob")
    found = json.loads(run(*command, "--json"))
    assert {row["item"] for row in found["rows"] if row["change"] == "fixed"} == tuned.fixed
    assert (found["broke"], found["newly_failed"], found["warnings"]) == (1, 1, [])
    unblind(lead := make_member(tuned.study, "lee", "lead"))
    query = {"mapper": "new", "against": "gpt", "round": "pilot", "show": "other"}
    assert (
        f"Item {tuned.broken.item.key}<"
        in sign_in(client, lead).get("/studies/trial/results/audit/responses/", query).text
    )
    with pytest.raises(CommandError, match="with itself"):
        run("compare", "trial", "gpt", "gpt@1")


@pytest.mark.thorough
def test_figures_leave_a_tuning_round_out_or_say_that_they_could_not(tuned, run):
    def read(statistic, *command):
        found = json.loads(run(*command, "--json"))
        return next(row for row in found["rows"] if row["statistic"] == statistic), " ".join(found["warnings"])

    def methods():
        return " ".join(build_report(tuned.study, ReportOptions(mappers=["new"])).methods)

    audit, score = (
        ("agreement", "audit", "trial", "new"),
        ("accuracy", "score", "trial", "--corrected", "--labels", "new"),
    )
    assert read(*score)[0]["value"] > tuned.accuracy("alpha") + 0.2
    run("tune", "trial", "pilot")
    assert "could not leave out the 40 responses" in read(*audit)[1]
    assert "could not leave out the 40 responses" in methods()
    row, warnings = read(*score)
    assert (row["value"], "used to tune a mapper: 40 responses" in warnings) == (None, True)

    tuned.code(fresh := tuned.draw("fresh", size=60, mapper="", seed=2), "bob")
    unseen = [tuned.truth[r] == tuned.mapped[r] for r in tuned.picks(fresh) if r not in tuned.pilot]
    assert (read(*audit)[0]["n"], read(*audit)[0]["value"]) == (len(unseen), pytest.approx(sum(unseen) / len(unseen)))
    known = sum(tuned.truth[r] in r.item.gold for r in tuned.pilot)
    assert read(*score)[0]["value"] == pytest.approx((known + 80 * sum(unseen) / len(unseen)) / 120)
    assert "The audit of new leaves out the 40 responses" in methods()


@pytest.mark.thorough
def test_a_mapper_that_has_labelled_only_the_tuning_round_is_told_so(tuned, run):
    run("tune", "trial", "pilot")
    tuned.rate("draft", {r: tuned.truth[r] for r in tuned.pilot}, "mapper")
    assert "nothing else is coded" in run("audit", "trial", "draft", "--json")
    tuned.code(fresh := tuned.draw("fresh", size=20, mapper="", seed=2), "bob")
    others = len(set(tuned.picks(fresh)) - set(tuned.pilot))
    assert f"draft has no label for the {others} other coded responses" in run("audit", "trial", "draft", "--json")


def test_a_lone_system_is_not_printed_beside_the_pooled_figures(tuned, run):
    printed = run("audit", "trial", "gpt")
    assert "Raw agreement" in printed and "\nalpha (" not in printed and "Largest gap" not in printed
