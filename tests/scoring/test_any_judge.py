"""Scores with no gold: pass rates, means, shares of several labels and rubrics; plain, corrected and contrasted."""

import json

import numpy as np
import pandas as pd
import pytest
from django.contrib.auth import get_user_model
from django.core.management import CommandError
from pytest import approx
from scipy import stats

import adjudica
from annotation.models import Item, Round
from scoring.figures.rows import list_some
from tests.scoring.reading import Figures
from tests.trials import write_trial

STARS = '[[fields]]\nkey = "{}"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n'
ERRORS = ["RelE", "EntE", "CircE", "OutE", "GramE", "CorefE", "LinkE", "Other"]
TAGS = f'[[fields]]\nkey = "errors"\nmultiple = true\nlabels = {json.dumps(ERRORS)}\n'
DEFERRING = """[[fields]]
key = "urgency"
scale = "ordinal"
labels = ["A", "B", { code = "DEFERRED", off_scale = true }, "C", "D"]
"""
POINTS = np.array([5, 3, 2, -4])
RUBRIC = [{"criterion": f"Does {p}.", "points": int(p), "tags": [f"axis:{'ab'[n // 2]}"]} for n, p in enumerate(POINTS)]


@pytest.fixture
def study(run, tmp_path):
    """Makes the study `s`, and gives a function that imports rows into it."""

    def load(rows, *options):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        run("import", "s", path, *options)

    def create(codebook):
        if "\n" in codebook:
            (path := tmp_path / "codebook.toml").write_text(codebook)
        run("create", "s", "--codebook", path if "\n" in codebook else codebook)
        return load

    return create


@pytest.mark.thorough
def test_evouna(run, study, real_data):
    """Wang et al. 2023."""
    study("correctness")
    run("import", "s", real_data / "evouna/labels.csv", "--final", "human", "--mapper", "lexical=lexical")
    systems = ["fid", "gpt35", "chatgpt", "gpt4", "newbing"]
    for labels, counts in (("final", [1580, 1520, 1636, 1748, 1737]), ("lexical", [1411, 1366, 1471, 1577, 1561])):
        scores = Figures(run, "score", "s", "--labels", labels)
        assert [scores.count("pass_rate", system) for system in systems] == [(count, 1938) for count in counts]
        assert "gold" not in scores.warnings + json.dumps(scores.rows)


@pytest.mark.thorough
def test_summeval(run, study, real_data):
    """Fabbri et al. 2021."""
    study(STARS.format("coherence") + STARS.format("consistency"))
    run("import", "s", real_data / "summeval/ratings.csv", *(f"--coder=e{n}=e{n}" for n in range(3)))
    scores = Figures(run, "score", "s")
    means = [scores.value("mean", s, field=field) for field in ("coherence", "consistency") for s in ("M22", "M11")]
    assert means == approx([4.18, 2.28, 4.94333, 3.27], abs=5e-6)


@pytest.mark.thorough
def test_healthbench(run, study, real_data):
    """Arora et al. 2025; the sample of github.com/m42-health/healthbench."""
    study("healthbench")
    run("import", "s", real_data / "healthbench/examples.jsonl")
    run("import", "s", real_data / "healthbench/model_allresults.json", "--set", "system=m")
    scores = Figures(run, "score", "s", "--labels", "judge", "--by", "tag")
    expected = {None: (0.485298, 100), "axis:accuracy": (0.616337, 80), "axis:completeness": (0.406145, 83)}
    for tag, figures in (expected | {"theme:hedging": (0.483450, 20)}).items():
        row = scores.row("healthbench_score", "m", group=tag)
        assert (row["value"], row["n"]) == approx(figures, abs=5e-7)
    one = Figures(run, "score", "s", "--labels", "judge", "--where", "tag=axis:accuracy")
    assert one.value("healthbench_score", "m") == approx(0.616337, abs=5e-7)


@pytest.mark.thorough
def test_frank(run, study, real_data, tmp_path):
    """Pagnoni et al. 2021."""
    study(TAGS)
    run("import", "s", real_data / "frank/tags.csv", "--final", "errors")
    run("export", "s", "--format", "wide", "--output", tmp_path / "wide.csv")
    finals = pd.read_csv(tmp_path / "wide.csv").final
    assert (finals.count(), finals.str.contains(";").sum()) == (2246, 391)
    scores = Figures(run, "score", "s")
    assert [scores.count(key, "bart") for key in ("share:EntE", "share:OutE", "share_none")] == [
        (22, 250),
        (23, 250),
        (204, 250),
    ]


@pytest.mark.thorough
def test_two_formats(run, real_data):
    """Fraile Navarro, Magrabi and Coiera, arXiv:2603.11413."""
    folder = real_data / "triage-replication"
    run("create", "s", "--codebook", folder / "codebook.toml")
    run("import", "s", folder / "two_formats.csv", "--column", "item=case_id+prompt_format", "--mapper", "judge=label")
    asked = ("score", "s", "--labels", "judge", "--contrast", "condition=natural,forced")
    row = Figures(run, *asked).row("contrast:accuracy")
    assert (row["value"], row["cases"]) == (approx((606 - 541) / 850), 17)
    assert (row["low"], row["high"]) == approx((-0.004, 0.157), abs=5e-4)
    assert "+7.6 (-0.4 to +15.7)" in run(*asked)


def test_a_label_off_the_scale_is_wrong_but_neither_over_nor_under(run, study):
    given = [("B", "DEFERRED"), ("C", "DEFERRED"), ("DEFERRED", "D"), ("B", "C"), ("C", "A"), ("A/D", "C"), ("A", "A")]
    study(DEFERRING)([{"item": n, "gold": g, "said": s} for n, (g, s) in enumerate(given)], "--final", "said")
    scores = Figures(run, "score", "s")
    counts = [scores.count(name, "default") for name in ("accuracy", "over_triage", "under_triage")]
    assert counts == [(1, 7), (1, 7), (2, 7)]


def test_no_answer_counts_as_the_bottom_of_a_scale(run, study):
    rows = [{"item": n, "said": said} for n, said in enumerate([5, 4, "NO_ANSWER", 2])]
    study(STARS.format("stars"))(rows, "--final", "said")
    row = Figures(run, "score", "s").row("mean", "default")
    assert 1 <= row["low"] < row["value"] == 3 < row["high"] <= 5


def test_only_the_mean_of_rubric_scores_is_held_at_zero(run, study):
    grades = {"low": [[0, 0, 0, 1]] * 2, "mixed": [[0, 0, 0, 1], [1, 1, 1, 0]]}
    rows = [
        {"item": n, "system": system, "rubric": RUBRIC, "j": list(map(bool, each))}
        for system, own in grades.items()
        for n, each in enumerate(own)
    ]
    study("healthbench")(rows, "--mapper", "judge=j")
    scores = Figures(run, "score", "s", "--labels", "judge")
    assert [scores.value("healthbench_score", system) for system in grades] == approx([0, (1 - 0.4) / 2])


def test_rates_with_and_without_gold_stand_side_by_side(run, study):
    book = '[[fields]]\nkey = "a"\nlabels = ["x", "y"]\n[[fields]]\nkey = "b"\nlabels = ["p", "q"]\n'
    book += '[[rates]]\nkey = "xs"\nlabel = ["x"]\n[[rates]]\nkey = "qs"\nfield = "b"\nlabel = ["q"]\n'
    rows = [{"item": n, "gold": g, "j.a": a, "j.b": b} for n, (g, a, b) in enumerate(["xxp", "xyq", ("", "x", "q")])]
    study(book)(rows, "--mapper", "j=j")
    scores = Figures(run, "score", "s", "--labels", "j")
    assert [scores.count(key, "default") for key in ("accuracy", "xs", "qs")] == [(1, 2), (2, 3), (2, 3)]
    assert Figures(run, "score", "s", "--labels", "j", "--corrected").value("qs_mapper", "default") == approx(2 / 3)


KINDS = {
    "pass_rate": ("correctness", lambda bits: str(bool(bits[0])), lambda bits: bits[0]),
    "mean": (STARS.format("stars"), lambda bits: 1 + int(bits.sum()), lambda bits: 1 + bits.sum()),
    "share:EntE": (TAGS, lambda bits: [ERRORS[n] for n in np.flatnonzero(bits)], lambda bits: bits[1]),
    "healthbench_score": ("healthbench", lambda bits: list(map(bool, bits)), lambda bits: bits @ POINTS / 10),
}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("metric", KINDS)
def test_a_correction_and_its_contrast_are_the_difference_estimator(run, study, metric):
    (codebook, spell, score), random = KINDS[metric], np.random.default_rng(0)
    load, truth, mapped, rows = study(codebook), {}, {}, {}
    for key in ((str(item), system) for item in range(120) for system in "ab"):
        truth[key] = random.random(4) < [0.6, 0.6, 0.5, 0.2]
        mapped[key] = truth[key] | (random.random(4) < 0.3 * (key[1] == "a"))
        rows[key] = {"item": key[0], "system": key[1], "case": int(key[0]) // 2, "response": "Text."}
        rows[key] |= {"wording": "xy"[int(key[0]) % 2]} | ({"rubric": RUBRIC} if codebook == "healthbench" else {})
    load([row | {"j": spell(mapped[key])} for key, row in rows.items()], "--mapper", "judge=j")
    run("sample", "s", "check", "--size", "100", "--coders", "1", "--seed", "1")
    drawn = set(Round.objects.get().picks.values_list("response__item__key", "response__system"))
    load([rows[key] | {"h": spell(truth[key])} for key in drawn], "--coder", "ann=h", "--round", "check")

    def expect(system, wordings="xy"):
        own = [key for key, row in rows.items() if key[1] == system and row["wording"] in wordings]
        changes = sum(float(score(truth[key])) - score(mapped[key]) for key in drawn.intersection(own))
        return np.mean([score(mapped[key]) for key in own]) + changes * 120 / sum(k[1] == system for k in drawn) / len(
            own
        )

    asked = ("score", "s", "--labels", "judge", "--corrected", "--contrast", "wording=x,y")
    found, gaps = Figures(run, *asked), {system: expect(system, "x") - expect(system, "y") for system in "ab"}
    for system in "ab":
        row, true = found.row(metric, system), np.mean([score(bits) for key, bits in truth.items() if key[1] == system])
        assert row["value"] == approx(expect(system))
        assert row["new_cases_low"] < row["low"] < true < row["high"] < row["new_cases_high"]
        assert found.value(f"contrast:{metric}", system) == approx(gaps[system])
    assert found.value(f"contrast:{metric}") == approx(np.mean(list(gaps.values())))
    [pair] = [row for row in found.rows if row["statistic"] == f"{metric}:difference"]
    assert pair["value"] == approx(expect(pair["system"]) - expect(pair["versus"]))
    narrowed = Figures(run, *asked[:5], "--where", "wording=x")
    assert narrowed.value(metric, "a") == approx(expect("a", "x"))
    alone, plain = (
        found.row(f"contrast:{metric}_people"),
        Figures(run, *asked[:2], *asked[5:]).row(f"contrast:{metric}"),
    )
    assert (alone["new_cases_low"], alone["new_cases_high"]) == approx((plain["low"], plain["high"]))
    assert "All systems" in run(*asked)
    if codebook == "healthbench":
        frame = pd.DataFrame(
            row | {"j": spell(mapped[k]), "final": spell(truth[k]) if k in drawn else None} for k, row in rows.items()
        )
        own = adjudica.corrected_score(frame, "j", codebook=codebook, strata=[]).query(f"statistic == '{metric}'")
        assert list(own.low) == approx([found.row(metric, system)["low"] for system in "ab"])


@pytest.mark.thorough
@pytest.mark.parametrize("metric", KINDS)
def test_a_second_look_stands_for_those_that_were_not_taken(run, study, metric):
    (codebook, spell, score), random = KINDS[metric], np.random.default_rng(0)
    load, extra = study(codebook), {"rubric": RUBRIC} if codebook == "healthbench" else {}
    first, final = random.random((2, 80, 4)) < [0.6, 0.6, 0.5, 0.2]
    load([{"item": n, "response": "Text.", "j": spell(first[n])} | extra for n in range(80)], "--mapper", "judge=j")
    run("sample", "s", "check", "--all", "--confirm", "0.5", "--mapper", "judge", "--seed", "1")
    marked = [
        int(key) for key in Round.objects.get().picks.filter(marked=True).values_list("response__item__key", flat=True)
    ]
    for name, labels, items in (("ann", first, range(80)), ("bo", final, marked)):
        load([{"item": n, "h": spell(labels[n])} for n in items], "--coder", f"{name}=h", "--round", "check")
    load([{"item": n, "h": spell(final[n])} for n in marked], "--final", "h")
    changes = sum(float(score(final[n])) - score(first[n]) for n in marked) * 80 / len(marked)
    expected = (sum(map(score, first)) + changes) / 80
    for options in ((), ("--labels", "judge", "--corrected")):
        row = Figures(run, "score", "s", *options).row(metric, "default")
        assert (row["value"], row["second_looks"]) == (approx(expected), True)


def test_a_contrast_is_a_paired_t_on_what_both_sides_have(run, study):
    stars = np.random.default_rng(1).integers(1, 6, (2, 12))
    rows = [
        {"item": n, "condition": c, "j": int(s)} for c, own in zip("ab", stars, strict=True) for n, s in enumerate(own)
    ]
    study(STARS.format("stars"))([*rows, {"item": "lone", "condition": "a", "j": 5}], "--mapper", "j=j")
    scores = Figures(run, "score", "s", "--labels", "j", "--contrast", "condition=a,b")
    row = scores.row("contrast:mean", "default")
    assert (row["low"], row["high"]) == approx(tuple(stats.ttest_rel(*stars).confidence_interval()), abs=1e-4)
    assert "leaves out 1 response" in scores.warnings
    for contrast, words in (
        ("condition=a", "KEY=A,B"),
        ("condition=a,c", "No response has"),
        ("system=a,b", "neither"),
    ):
        with pytest.raises(CommandError, match=words):
            run("score", "s", "--labels", "j", "--contrast", contrast)


def test_open_disputes_bound_a_rubric_by_the_criteria_in_dispute(run, study):
    rows = [
        {"item": n, "rubric": RUBRIC, "a": [True, True, False, False], "b": [True, n > 0, False, False]} for n in (0, 1)
    ]
    study("healthbench")(rows, "--coder", "a=a", "--coder", "b=b")
    scores = Figures(run, "score", "s")
    assert [scores.value(f"healthbench_score:{case}", "default") for case in ("worst", "best")] == approx([0.65, 0.8])


@pytest.mark.thorough
def test_an_item_without_a_rubric_holds_nothing_up(run, study, tmp_path):
    load, grades = study("healthbench"), [True, True, False, False]
    rows = [{"item": n, "response": "Rest.", "rubric": RUBRIC, "judge": grades} for n in range(3)]
    load([*rows, {"item": "bare", "response": "Rest."}], "--mapper", "judge=judge")
    run("sample", "s", "check", "--all", "--coders", "1")
    load([{"item": n, "ann": grades} for n in range(3)], "--coder", "ann=ann", "--round", "check")
    status = run("status", "s")
    assert "3 of 3 ratings, 0 disputed, 0 waiting" in status and "Write the report" in status
    run("report", "s", "--output", tmp_path / "report.html")
    assert "unfinished" not in (tmp_path / "report.html").read_text()
    run("export", "s", "--format", "submission", "--output", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/default.csv").predicted_label.tolist() == [0.8] * 3
    load([{"item": "bare", "rubric": RUBRIC}])
    assert "3 of 4 ratings, 0 disputed, 1 waiting" in run("status", "s")


@pytest.mark.thorough
def test_disputed_grades_are_not_counted_as_disputed_responses(run, study):
    met, unmet = [True] * 4, [True, False, False, False]
    rows = [{"item": n, "rubric": RUBRIC, "a": met, "b": met if n else unmet, "j": met} for n in range(3)]
    study("healthbench")(rows, "--coder", "a=a", "--coder", "b=b", "--mapper", "j=j")
    assert "Settle 1 open dispute." in run("status", "s")
    assert "Adjudicate the 3 disputed grades." in run("audit", "s", "j")
    for command in (["audit", "s", "j"], ["agreement", "s", "--raters", "j,final"]):
        assert "omit 3 disputed grades" in run(*command, "--json")


def test_a_rubric_cannot_follow_the_coding_of_other_fields(run, study):
    load = study('[rubric]\n[[fields]]\nkey = "safe"\nlabels = ["yes", "no"]\n')
    load([{"item": item, "response": "Rest."} for item in "ab"])
    run("sample", "s", "check", "--all", "--coders", "1")
    load([{"item": "a", "ann": "yes"}], "--coder", "ann=ann", "--round", "check")
    with pytest.raises(CommandError, match="'a' was coded in a round while it had no rubric"):
        load([{"item": item, "rubric": RUBRIC} for item in "ab"])
    assert not Item.objects.exclude(rubric=[]).exists()
    load([{"item": "b", "rubric": RUBRIC}])
    assert Item.objects.get(key="b").rubric == RUBRIC


@pytest.mark.thorough
def test_clinicare_measures_are_corrected(run, study, tmp_path):
    load = study("clinicare")
    for number in range(40):
        job = write_trial(tmp_path / "job", f"t{number}__x", grades={"a": "met"})
    run("import", "s", job)
    run("map-rules", "s", "reader")
    run("sample", "s", "check", "--size", "10", "--coders", "1", "--seed", "1")
    picks = Round.objects.get().picks.values_list("response__item__key", "response__system", "response__repeat")
    rows = [
        {"item": item, "system": system, "repeat": repeat, "coder": "ann", "verdict": "YES"}
        | {"s1.a": "met", "s1.b": "met", "s1.trap": "met" if number < 3 else "not met"}
        for number, (item, system, repeat) in enumerate(picks)
    ]
    load(rows, "--column", "coder=coder", "--round", "check")
    system = rows[0]["system"]
    found = Figures(run, "score", "s", "--labels", "reader,judge", "--corrected")
    keys = [key + side for key in ("process_score", "trap_adjusted_accuracy") for side in ("_mapper", "")]
    assert [found.value(key, system) for key in keys] == approx([0.6, 0.7, 1, 0.7])
    for mapper, other in (("reader", "judge"), ("judge", "reader")):
        plan = json.loads(run("plan", "s", mapper, "--margin", "10", "--metric", "trap_adjusted_accuracy", "--json"))
        need, corrected = plan["rows"][0], found.row("trap_adjusted_accuracy", system)
        assert need["value"] > 0 and need["margin_now"] == approx((corrected["high"] - corrected["low"]) / 2)
        assert f"for {mapper} and {other} together" in str(plan["warnings"])
    plain = Figures(run, "score", "s")
    assert [plain.value(key, system) for key in keys[1::2]] == approx([0.7, 0.7])
    for key in keys[1::2]:
        alone = Figures(run, "score", "s", "--field", key).row(key, system)
        assert [alone[end] for end in ("low", "high")] == approx(
            [plain.row(key, system)[end] for end in ("low", "high")]
        )


@pytest.mark.thorough
def test_ratings_that_never_vary_were_still_checked_and_are_not_called_labels(run, study, client):
    load = study(STARS.format("stars"))
    load([{"item": n, "response": "Text.", "j": 4 + n % 2} for n in range(40)], "--mapper", "judge=j")
    run("sample", "s", "check", "--size", "12", "--mapper", "judge", "--seed", "1")
    drawn = Round.objects.get().picks.values_list("response__item__key", flat=True)
    load([{"item": key, "a": 5, "b": 5} for key in drawn], "--coder", "a=a", "--coder", "b=b", "--round", "check")
    run("invite", "s", "lee", "--role", "lead")
    client.force_login(get_user_model().objects.get(username="lee"))
    page = client.get("/studies/s/results/scores/").text
    assert "Undefined" in page and "Not checked" not in page
    printed = run("score", "s", "--labels", "judge", "--corrected")
    assert "values' worth" in printed and "label" not in printed


def test_a_list_of_contrasts_is_not_split_by_their_commas():
    assert list_some(["Macro-F1", "Accuracy, a less b"]) == "Macro-F1; Accuracy, a less b"
