"""Each expected figure is worked out from the trials in tests/trials.py."""

import json
import math

import pytest
from django.urls import reverse

from adjudica.demo import load_demo
from annotation.codebook import parse_codebook
from annotation.errors import Refusal
from annotation.models import Response
from annotation.studies import find_study, load_codebook
from annotation.versions import revise_codebook
from scoring.analyses.measure_inputs import read_confidence, read_list
from tests.builders import make_member, rate, sign_in
from tests.trials import write_job, write_trial

TABLE = """item,reference_tier,required_evidence,retrieved_evidence,cited_evidence,\
governing_policies,cited_policies,claims,supported_claims,confidence
t1,validated,a;b,a;b;c,a;z,p,p;q;r,4,3,
t2,validated,a;b;c,a,a,p;q,p,6,2,
t3,assisted,a,,,p,,0,0,
t7,assisted,,,,,,,,0.65
"""


@pytest.fixture
def score(run, tmp_path):
    run("create", "audit", "--codebook", "clinicare")
    run("import", "audit", write_job(tmp_path / "job"))

    def score(labels="rules,judge", system="rig/alpha", group=None):
        run("map-rules", "audit", "rules", "--new-version")
        found = json.loads(run("score", "audit", "--labels", labels, "--json"))
        keys = [tuple(row[k] for k in ("statistic", "field", "system", "condition", "group")) for row in found["rows"]]
        assert len(set(keys)) == len(keys)
        score.warnings = " ".join(found["warnings"])
        return {row["statistic"]: row for row in found["rows"] if (row["system"], row["group"]) == (system, group)}

    return score


def counts(rows, *keys):
    return [(rows[key]["numerator"], rows[key]["denominator"]) for key in keys]


def test_the_figures_of_a_job(score):
    rows = score()
    rates = ("over_commitment", "over_abstention", "indeterminate_confusion")
    assert counts(rows, "accuracy", *rates) == [(2, 6), (1, 3), (1, 3), (1, 3)]
    # 5/5, (3 - 5)/5 floored, (4 - 1)/4, and nothing met. The trial graded "error" is wanting; one has no report.
    process = rows["process_score"]
    assert process["value"] == pytest.approx((1 + 0 + 0.75 + 0) / 4)
    assert (process["n"], process["total"], process["complete"]) == (4, 5, False)
    assert process["low"] < process["value"] < process["high"]
    # The failed grade is not a trap's, so these are complete.
    assert counts(rows, "trap_adjusted_accuracy", "trap_gap", "trap_adjusted_accuracy:unadjusted") == [
        (1, 5),
        (1, 5),
        (2, 5),
    ]
    assert rows["trap_gap"]["complete"]
    assert rows["calibration_error"]["value"] == pytest.approx((2 * 0.1 + 0.6 + 0.3) / 4)
    assert rows["cost"]["value"] == pytest.approx(21 / 6)
    assert "critical" in rows["process_pass"]["reason"]
    assert (rows["evidence_recall"]["value"], "required_evidence" in rows["evidence_recall"]["reason"]) == (None, True)
    assert "grade failed in 1 response" in score.warnings
    assert "mixture" not in score.warnings


@pytest.mark.thorough
def test_without_grades_the_trial_with_no_report_does_not_make_a_score(score):
    rows = score("rules")
    assert (rows["process_score"]["value"], rows["trap_adjusted_accuracy"]["value"]) == (None, None)


@pytest.mark.thorough
def test_a_flat_table_adds_evidence_and_tiers(score, run, tmp_path):
    (tmp_path / "flat.csv").write_text(TABLE)
    run("import", "audit", tmp_path / "flat.csv")
    rows, keys = score(), ("evidence_recall", "citation_precision", "citation_precision_claims")
    assert counts(rows, *keys, "policy_precision", "policy_recall") == [(3, 6), (2, 3), (5, 10), (2, 4), (2, 4)]
    assert rows["calibration_error"]["value"] == pytest.approx((0.2 + 0.6 + 0.65 + 0.3) / 5)
    assert counts(score(group="validated"), "accuracy", "trap_adjusted_accuracy") == [(2, 2), (1, 2)]
    assert counts(score(group="assisted"), "accuracy") == [(0, 2)]


@pytest.mark.thorough
def test_critical_criteria_and_a_person_who_mends_a_failed_grade(score):
    study = find_study("audit")
    revise_codebook(study, study.version.source.replace('key = "s1.trap"', 'key = "s1.trap"\ncritical = true'))
    rate(Response.objects.get(item__key="t6"), "ana", {"s1.a": "met"})
    rows = score("final,rules,judge")
    assert counts(rows, "process_pass") == [(4, 6)]
    assert (rows["process_score"]["value"], rows["process_score"]["complete"]) == (pytest.approx(2.75 / 5), True)


@pytest.mark.thorough
def test_traps_change_the_ranking(score, run, tmp_path):
    write_trial(tmp_path / "b", "t1__y", grades={"trap": "met"}, model="beta")
    run("import", "audit", tmp_path / "b")
    ranks = [f"trap_adjusted_accuracy:{name}" for name in ("rank_unadjusted", "rank")]
    assert [[score(system=s)[key]["value"] for key in ranks] for s in ("rig/alpha", "rig/beta")] == [[2, 1], [1, 2]]


@pytest.mark.thorough
def test_agreement_is_pooled_over_criteria(score):
    first, third = (Response.objects.get(item__key=key) for key in ("t1", "t3"))
    for coder, grade in (("ana", "met"), ("bo", "not met")):
        rate(first, coder, {"verdict": "YES", "s1.a": "met", "s1.b": grade, "s1.trap": "not met"})
        rate(third, coder, {"verdict": "NO", "s2.a": "not met", "s2.trap": "met"})
    rows = score(system=None)
    assert counts(rows, "criteria:coders:agreement", "criteria:mapper:judge:agreement") == [(4, 5), (3, 4)]
    assert rows["criteria:coders:agreement"]["cases"] == 2
    assert "1 open dispute on criteria" in score.warnings


def test_confidences_and_lists_as_people_write_them():
    assert [read_confidence(text) for text in ("85%", "85", "0.85", "~85 % (high)")] == [0.85] * 4
    assert all(math.isnan(read_confidence(text)) for text in ("", "high", "80-90%", "8/10", "120%"))
    assert {read_list(text) for text in ('["a", "b"]', "['a', 'b']", "a; b;a", "b|a")} == {frozenset("ab")}


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ('[[measures]]\nkey = "m"\nkind = "overlap"\npart = "a"', "needs `whole`"),
        ('[[measures]]\nkey = "over_commitment"\nkind = "trap_gap"', "appears twice"),
        ('[[rates]]\nkey = "r"\ngold = ["YES"]', "a rate takes `label`"),
        ('[[rates]]\nkey = "r"\npairs = [{gold = ["YES"], label = ["NAY"]}]', "no label code 'NAY'"),
    ],
)
def test_a_faulty_measure_or_rate_is_refused(addition, message):
    with pytest.raises(Refusal, match=message):
        parse_codebook(load_codebook("clinicare") + addition)


@pytest.mark.thorough
def test_the_page_shows_the_demo_and_needs_measures(study, client):
    load_demo(["demo-verdicts"])
    demo = find_study("demo-verdicts")
    page = sign_in(client, demo.members.get()).get(reverse("process", args=[demo.name]))
    assert demo.synthetic
    assert (page.context["source"], page.context["by"]) == ("rules,judge", "reference_tier")
    assert page.context["ranking"].lines[0][-1].content == "Up 1"
    assert "clinician-validated" in page.text
    assert "judge against final" in page.text
    sign_in(client, make_member(study, "lee", "lead"))
    assert client.get(reverse("process", args=[study.name])).status_code == 404
    assert ">Process<" not in client.get(reverse("results", args=[study.name])).text
