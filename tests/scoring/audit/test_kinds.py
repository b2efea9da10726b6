"""The audit of pass rates, ratings, several labels and rubrics."""

import html
import re

import numpy as np
import pytest
from django.utils.html import strip_tags
from scipy import stats
from sklearn import metrics

from annotation.access import unblind
from annotation.models import Decision, Response
from annotation.studies import find_study
from tests.annotation.rounds.test_second_looks import code_all
from tests.builders import make_member, make_round, rate
from tests.scoring.audit.kinds import SHARED, SYSTEMS, TAGS, load, make_graded, make_rated, make_tagged
from tests.scoring.reading import Figures


def read_verdict(run, *arguments):
    return " ".join(run("audit", *arguments).split())


def test_a_judge_of_ratings_is_measured_against_the_coders_mean(run, tmp_path):
    final, judge, other = make_rated(run, tmp_path)
    figures = Figures(run, "audit", "rated", "judge", "--against", "other", "--verify")
    assert figures.value("pearson") == pytest.approx(stats.pearsonr(final, judge).statistic)
    assert figures.value("mae", "gamma") == pytest.approx(abs(judge - final)[2::3].mean())
    errors = (judge - final).reshape(-1, 3).mean(axis=0)
    assert [figures.value("mean_error", system) for system in SYSTEMS] == pytest.approx(errors)
    assert figures.value("people_mean", "alpha") == pytest.approx(final[::3].mean())
    audited, scored = figures.row("people_mean", "alpha"), Figures(run, "score", "rated").row("mean", "alpha")
    assert (audited["low"], audited["high"]) == pytest.approx((scored["low"], scored["high"]))
    assert figures.value("system_gap") == pytest.approx(np.ptp(errors))
    assert figures.value("against:difference") == pytest.approx((abs(judge - final) - abs(other - final)).mean())
    assert all(row["verified"] is not False for row in figures.rows)
    verdict = read_verdict(run, "rated", "judge", "--against", "other")
    for words in (
        "Do not report scores",
        "It understates mean quality",
        "it puts beta above gamma",
        "worse than other",
    ):
        assert words in verdict
    assert not re.search("kappa|gold|final label|points", verdict, re.IGNORECASE)
    assert read_verdict(run, "rated", "other").startswith("other agrees closely with people")


@pytest.mark.thorough
def test_open_disputes_bound_a_mean_error_and_withhold_the_order(run, tmp_path):
    final, _, other = make_rated(run, tmp_path, disputes=30)
    figures, settled = Figures(run, "audit", "rated", "other"), (other - final)[30:].sum()
    ends = [(settled + (other[:30] - end).sum()) / 450 for end in (-2, 2)]
    assert figures.value("mean_error:worst") == pytest.approx(max(ends, key=abs))
    assert figures.value("mean_error:best") == 0
    assert figures.value("mae:worst") == pytest.approx(
        (abs(other - final)[30:].sum() + (2 + abs(other[:30])).sum()) / 450
    )
    verdict = read_verdict(run, "rated", "other")
    assert verdict.startswith("It is not yet shown") and "Whether it orders the systems" in verdict


@pytest.mark.thorough
def test_a_sample_gives_a_weighted_effect_on_the_pass_rate(run, tmp_path):
    rng, systems = np.random.default_rng(3), np.arange(900) % 3
    final = rng.random(900) < np.take([0.97, 0.8, 0.6], systems)
    judge = final & (rng.random(900) < np.take([1, 0.55, 0.95], systems))
    load(run, tmp_path, "passed", {"judge": judge}, coders=(), codebook="correctness")
    run("sample", "passed", "first", "--per-system", 47, "--mapper", "judge", "--coders", 1)
    picked = np.zeros(900, bool)
    for response in Response.objects.filter(picks__isnull=False):
        picked[n := int(response.text[7:-1])] = True
        rate(response, "ann", {"correct": str(final[n])})
    strata = 2 * systems + judge
    weights = picked * (np.bincount(strata) / np.bincount(strata, picked))[strata]
    people, mapper = (np.bincount(systems, weights * side) / 300 for side in (final, judge))
    figures = Figures(run, "audit", "passed", "judge")
    assert [figures.value("weighted:mean_error", system) for system in SYSTEMS] == pytest.approx(mapper - people)
    assert figures.value("system_tau") == pytest.approx(stats.kendalltau(people, mapper).statistic)
    verdict = read_verdict(run, "passed", "judge")
    assert (
        "It understates the pass rate: weighted by the design" in verdict and "score passed --labels judge" in verdict
    )
    assert "gold" not in verdict.lower()


@pytest.mark.thorough
def test_several_labels_are_audited_as_a_set_and_one_by_one(run, tmp_path):
    final, judge = make_tagged(run, tmp_path)
    figures = Figures(run, "audit", "tagged", "judge")
    assert figures.count("agreement") == ((final == judge).all(axis=1).sum(), 240)
    assert figures.value("cohen_kappa") == pytest.approx(
        metrics.cohen_kappa_score(final @ [1, 2, 4], judge @ [1, 2, 4])
    )
    for code, *pair in zip(TAGS, final.T, judge.T, strict=True):
        for name in ("recall", "precision", "cohen_kappa"):
            assert figures.value(f"{name}:{code}") == pytest.approx(getattr(metrics, f"{name}_score")(*pair))
    assert re.search(r"gave these labels: Date at [^,]*\)\.", read_verdict(run, "tagged", "judge"))
    alone = Figures(run, "audit", "tagged", "judge", "--field", "errors:Date")
    assert (
        alone.value("mean_error") == figures.value("mean_error:Date") == pytest.approx((1 * judge - final)[:, 1].mean())
    )


def test_a_judge_of_rubrics_is_audited_by_grade_tag_criterion_and_score(run, tmp_path):
    final, judge = make_graded(run, tmp_path)
    figures = Figures(run, "audit", "graded", "judge")
    assert {row["field"] for row in figures.rows} == {"criteria", "healthbench_score"}
    for tag, columns in ((None, [0, 1, 2]), ("axis:accuracy", [1, 2])):
        pair = final[:, columns].ravel(), judge[:, columns].ravel()
        assert figures.value("cohen_kappa", group=tag) == pytest.approx(metrics.cohen_kappa_score(*pair))
        assert figures.value("f1:met", group=tag) == pytest.approx(metrics.f1_score(*pair))
        assert figures.value("macro_f1", group=tag) == pytest.approx(metrics.f1_score(*pair, average="macro"))
    worst = next(row for row in figures.rows if row["by"] == "criterion")
    assert (worst["group"], worst["numerator"], worst["denominator"]) == (SHARED, (final != judge)[:, 0].sum(), 180)
    errors = (1 * judge - final) @ [5, 3, -4] / 8
    assert figures.value("mean_error", "beta") == pytest.approx(errors[1::3].mean())
    assert figures.value("mae") == pytest.approx(abs(errors).mean())
    assert "criterion_" not in run("audit", "graded", "judge")


def test_a_dispute_is_never_decided_for_a_label_off_the_scale(run, tmp_path):
    columns = {"ann": [*"ABCABCAXA"], "bo": [*"ABCABCAXB"], "judge": [*"ABCABCXAA"]}
    load(run, tmp_path, "deferred", columns, ("ann", "bo"))
    figures = Figures(run, "audit", "deferred", "judge")
    assert (figures.value("weighted_kappa"), figures.row("weighted_kappa")["n"], figures.count("agreement")) == (
        1,
        6,
        (6, 8),
    )
    farthest = metrics.cohen_kappa_score([*"ABCABCC"], [*"ABCABCA"], weights="quadratic")
    assert figures.value("weighted_kappa:worst") == pytest.approx(farthest)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("make", "name", "query"),
    [
        (make_rated, "rated", "against=other"),
        (make_tagged, "tagged", "system=beta"),
        (make_tagged, "tagged", "field=errors:Date"),
        (make_graded, "graded", ""),
        (make_graded, "graded", "field=healthbench_score"),
    ],
)
def test_every_count_opens_that_many_behind_the_guard(run, client, tmp_path, make, name, query):
    make(run, tmp_path)
    client.force_login((member := make_member(find_study(name), "lee", "lead")).user)
    page = client.get(f"/studies/{name}/results/audit/?mapper=judge&{query}").text
    links = [
        (html.unescape(link), int(n))
        for link, n in re.findall(r'href="([^"]+/audit/responses/[^"]+)"[^>]*>(\d+)<', page)
    ]
    assert len(links) >= 3 and "Answer 1" not in page and "<b>how long" not in page
    assert not re.search("gold|criterion_", strip_tags(page), re.IGNORECASE)
    assert "Answer " not in client.get(links[0][0]).text
    unblind(member)
    for link, count in links[:8] + links[-4:]:
        cell = client.get(link)
        assert (cell.context["page"].paginator.count, "Answer " in cell.text) == (count, True)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "field", "usual", "overturned", "statistic", "expected"),
    [
        ("rated", "quality", "1.5", "-1", "mean_error", 4 * 2.5 / 40),
        ("tagged", "errors", "Dose", "Dose;Date", "mean_error:Date", -4 / 40),
        ("tagged", "errors", "Dose", "Date", "precision:Dose", 1 - 4 / 40),
        ("graded", "criterion_1", "met", "not met", "mean_error", 4 / 40),
        ("graded", "criterion_1", "met", "not met", "agreement", 1 - 4 / 40),
    ],
)
def test_a_second_look_stands_for_those_not_taken(run, tmp_path, name, field, usual, overturned, statistic, expected):
    rubric = {"rubric": [[{"criterion": "Is kind.", "points": 1}]] * 40, "judge": [[True]] * 40}
    columns, codebook = (rubric, "healthbench") if name == "graded" else ({"judge": [usual] * 40}, None)
    load(run, tmp_path, name, columns, coders=(), codebook=codebook)
    study = find_study(name)
    response = make_round(study, confirm=0.25, mapper="judge").picks.filter(marked=True).first().response
    code_all(make_member(study, "ann"), lambda pk: {field: usual})
    code_all(make_member(study, "bob"), lambda pk: {field: overturned if pk == response.pk else usual})
    Decision.objects.create(response=response, version=study.version, field=field, code=overturned)
    assert Figures(run, "audit", name, "judge").value(statistic) == pytest.approx(expected)


def test_no_answer_is_the_bottom_of_a_mean_and_no_part_of_a_coefficient(run, tmp_path):
    columns = {"ann": [2, 1, 0, -1, "NO_ANSWER", 1], "judge": [2, 0, "NO_ANSWER", -1, 1, "unsure"]}
    load(run, tmp_path, "rated", columns | {"other": columns["ann"]}, mappers=("judge", "other"))
    figures = Figures(run, "audit", "rated", "judge", "--against", "other")
    assert (figures.row("mae")["n"], figures.value("mae"), figures.value("against:difference")) == pytest.approx(
        (3, 1 / 3, 1 / 3)
    )
    assert (figures.value("mean_error"), figures.count("failures")) == (pytest.approx((-1 - 2 + 3) / 5), (1, 6))
    assert "found no answer in 2 responses" in figures.warnings
    assert "Established - Nothing." in read_verdict(run, "rated", "judge")


@pytest.mark.thorough
def test_the_api_gives_the_commands_rows(run, client, tmp_path):
    make_graded(run, tmp_path)
    client.force_login(make_member(find_study("graded"), "lee", "lead").user)
    address = "/api/v1/studies/graded/results/audit/?mapper=judge"
    assert client.get(address).json()["rows"] == Figures(run, "audit", "graded", "judge").rows
    assert client.get(f"{address}&field=criterion_1").status_code == 400


@pytest.mark.thorough
def test_one_criterion_graded_everywhere_does_not_vouch_for_the_others(run, tmp_path):
    rubric, grades = [{"criterion": text, "points": 1} for text in "ab"], [[n % 2 == 0, True] for n in range(120)]
    load(run, tmp_path, "graded", {"rubric": [rubric] * 120, "judge": grades}, coders=(), codebook="healthbench")
    for response in Response.objects.all():
        code = "not met" if int(response.text[7:-1]) % 2 else "met"
        Decision.objects.create(response=response, version=response.study.version, field="criterion_1", code=code)
    verdict = read_verdict(run, "graded", "judge")
    assert "The coded grades (120 of 240) are targeted" in verdict and "have coded every" not in verdict
