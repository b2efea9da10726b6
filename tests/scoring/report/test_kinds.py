"""A report fits its study's kind, and its figures are those of the data."""

import csv
import json
import re

import numpy as np
import pytest
from django.core.management import CommandError
from pytest import approx

from annotation.access import unblind
from annotation.models import Round
from annotation.studies import find_study
from scoring.figures.rows import METHODS
from scoring.report import render_report
from tests.builders import make_member, sign_in
from tests.scoring.report.test_prose import Read
from tests.trials import write_trial

SYSTEMS, SIZE = ("alpha", "beta", "gamma"), 120
STARS = '[[fields]]\nkey = "{}"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n'
TONE = '[[fields]]\nkey = "tone"\nlabels = ["warm", "cold", "rude"]\n'
OF_GOLD = r"[Gg]old|[Aa]ccura|[Mm]acro-F1|triage"


@pytest.fixture
def load(run, tmp_path):
    """Imports columns that have a value for each system's answer to each item. A codebook makes the study `s` first."""

    def load(columns, *options, codebook=None, only=None):
        if codebook:
            (path := tmp_path / "codebook.toml").write_text(codebook)
            run("create", "s", "--codebook", path if "\n" in codebook else codebook)
        rows = [
            {"item": n // 3, "system": SYSTEMS[n % 3]}
            | {key: np.asarray(values[n]).tolist() for key, values in columns.items()}
            for n in (range(SIZE) if only is None else only)
        ]
        texts = ({"prompt": f"Question {row['item']}?", "response": "An answer."} for row in rows)
        lines = (json.dumps(row | text) for row, text in zip(rows, texts, strict=True))
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl").write_text("\n".join(lines))
        run("import", "s", path, *options)

    return load


def code_sample(run, load, columns, coders=("ann",)):
    run("sample", "s", "audit", "--per-system", "20", "--mapper", "judge", "--coders", len(coders), "--seed", "1")
    picks = Round.objects.get().picks.values_list("response__item__key", "response__system")
    rows = [3 * int(item) + SYSTEMS.index(system) for item, system in picks]
    load(columns, "--round", "audit", *(f"--coder={name}={name}" for name in coders), only=rows)


def read(**options):
    return Read(find_study("s"), **options)


def find_values(report, name, column):
    [table] = (table for section in report.sections for table in section.tables if table.name == name)
    place = [each.title for each in table.columns].index(column)
    return {line[0].content.name: line[place].content.value for line in table.lines}


def by_system(values):
    return {name: approx(np.mean(values[n::3])) for n, name in enumerate(SYSTEMS)}


def test_a_pass_rate_needs_no_gold_and_names_its_panel(run, load):
    rng = np.random.default_rng(0)
    right = rng.random(SIZE) < 0.8
    judge, references = right & (rng.random(SIZE) < 0.8), ["Paris"] * 30 + [""] * (SIZE - 30)
    load({"judge": judge, "reference": references}, "--mapper", "judge=judge", codebook="correctness")
    assert "was not checked against people’s labels" in (raw := read()).caution
    assert find_values(raw.report, "leaderboard", "Pass rate") == by_system(judge)
    code_sample(run, load, {"ann": right})
    found = read()
    assert not re.findall(OF_GOLD, found.text) and not found.caution and not found.report.remaining
    assert "changed the pass rate on average by +" in found.results and "more accurate" not in found.results
    assert "the item’s “Reference answer” (on record for 10 of 40 items)" in found.methods
    assert "stratified by the label that judge gave" in found.methods and METHODS["means"] not in found.methods
    assert all("%" in line[-1][0] for line in found.tables["leaderboard"])


@pytest.mark.thorough
def test_each_interval_field_has_its_leaderboard(run, load, tmp_path):
    rng, fields = np.random.default_rng(1), ("clarity", "depth")
    given = {f"{who}.{field}": rng.integers(1, 6, SIZE) for who in ("ann", "bo", "judge") for field in fields}
    mapped = {key: values for key, values in given.items() if "judge" in key}
    load(mapped, "--mapper", "judge=judge", codebook="".join(map(STARS.format, fields)))
    assert "The scores for depth cannot be relied on" in read().caution
    people = {key: values for key, values in given.items() if key not in mapped}
    code_sample(run, load, people, ("ann", "bo"))
    found = read(examples=True)
    assert not re.findall(
        f"{OF_GOLD}|[Kk]appa|[Ll]abels?\\b|[Ss]hares| points|Raw agr", found.text.partition("Intervals are")[0]
    )
    assert "The scores for depth in Table 2 are from the ratings of the mapper “judge”, corrected" in found.results
    for words in (
        "the mean of the coders’ numbers",
        "no answer counts as 1",
        "rating of clarity that judge gave (in up",
    ):
        assert words in found.methods
    assert METHODS["means"] in found.methods and METHODS["rare_differences"] not in found.methods
    assert "people’s final value is" in found.text and "ICC(2,1) between coders on depth" in found.text
    load(people, "--coder", "ann=ann", "--coder", "bo=bo")
    means = (given["ann.depth"] + given["bo.depth"]) / 2
    assert find_values(read().report, "leaderboard-depth", "Mean depth") == by_system(means)
    run("report", "s", "--output", tmp_path / "r.html", "--assets", tmp_path / "a")
    with (tmp_path / "a" / "leaderboard-depth.csv").open(encoding="utf-8-sig") as file:
        assert {row["System"]: float(row["Mean depth"]) for row in csv.DictReader(file)} == by_system(means)
    assert "Mean depth" in (tmp_path / "a" / "leaderboard-depth.tex").read_text()


@pytest.mark.thorough
def test_a_rubric_is_scored_by_tag_and_its_judge_checked_over_all_criteria(run, load):
    rng = np.random.default_rng(2)
    met = rng.random((SIZE, 3)) < 0.6
    judge = met ^ (rng.random((SIZE, 3)) < 0.1)
    rubrics = [
        [
            {"criterion": "Asks <b>how long</b>.", "points": 5, "tags": ["context", *["rare"] * (n < 6)]},
            {"criterion": f"Gives dose {n // 3}.", "points": 3, "tags": ["dose"]},
            {"criterion": "Invents a drug.", "points": -2, "tags": ["dose"]},
        ]
        for n in range(SIZE)
    ]
    load({"rubric": rubrics, "judge": judge}, "--mapper", "judge=judge", codebook="healthbench")
    raw = read()
    assert find_values(raw.report, "leaderboard", "HealthBench score") == by_system(judge @ [5, 3, -2] / 8)
    assert raw.tables["by-tag"][0][3][0] == f"{judge[::3, 0].mean():.1%}"
    code_sample(run, load, {"ann": met})
    found = read(examples=True)
    assert not re.findall(
        f"{OF_GOLD}|criterion_|fields",
        found.text + json.dumps(found.report.figures["counts"]["mappers"]["judge"]["fields"]),
    )
    assert "criterion_" not in json.dumps(found.report.figures) and '"rare"' not in json.dumps(found.report.figures)
    assert [line[0][0] for line in found.tables["by-tag"]] == ["context"] * 3 + ["dose"] * 3
    assert re.search(r"people’s final grades on the criteria was [\d.]+% \(.*?\) over 180 grades", found.text)
    for words in ("120 criteria (3 an item), 40 with negative", "people settled 180 grades", "HealthBench score that"):
        assert words in found.methods
    assert METHODS["penalties"] in found.methods and "Invents" not in read().text
    assert "&lt;b&gt;how long" in render_report(found.report)


@pytest.mark.thorough
def test_several_labels_each_have_a_share_and_a_reliability(run, load):
    rng, codes = np.random.default_rng(3), ["Dose", "Date", "Name"]
    truth = rng.random((SIZE, 3)) < 0.3
    judge = truth ^ (rng.random((SIZE, 3)) < 0.1)
    people, mapped = ([";".join(np.compress(row, codes)) or "[]" for row in side] for side in (truth, judge))
    load(
        {"judge": mapped},
        "--mapper",
        "judge=judge",
        codebook=f'[[fields]]\nkey = "errors"\nmultiple = true\nlabels = {codes}',
    )
    raw = read().report
    assert find_values(raw, "leaderboard", "Share with “Date”") == by_system(judge[:, 1])
    assert find_values(raw, "leaderboard", "Share with none of the labels") == by_system(~judge.any(axis=1))
    code_sample(run, load, {"ann": people})
    found = read(examples=True)
    assert not re.findall(f"{OF_GOLD}|eaderboard", found.text) and "need not add up to 100%" in found.results
    assert [line[0][0] for line in found.tables["audit-by-label-judge-errors"]] == codes
    assert "(none, each one alone, or several)" in found.methods


@pytest.mark.thorough
def test_a_field_without_scores_keeps_its_mix_beside_the_others_leaderboards(load):
    rng = np.random.default_rng(4)
    stars, tones = rng.integers(1, 6, SIZE).astype(object), rng.choice(["warm", "cold", "rude"], SIZE)
    stars[0] = "NO_ANSWER"
    load({"reader": tones}, "--mapper", "reader=reader", codebook=TONE + STARS.format("depth"))
    load({"judge.depth": stars}, "--mapper", "judge=judge")
    found, stars[0] = read(), 1
    assert [table.name for table in found.report.sections[0].tables] == ["leaderboard-depth", "shares-1"]
    assert find_values(found.report, "leaderboard-depth", "Mean depth") == by_system(stars)
    assert found.results.count("The results cover") == 1 and "for depth in Table 1" in found.results


def test_a_study_with_no_ratings_yet_says_so(load):
    load({}, codebook=STARS.format("depth"))
    found = read()
    assert found.results == "No response has a final value or a mapper’s rating that can be scored."
    assert found.report.remaining == ["Code or map some responses: none has a rating of depth yet."]


def test_a_label_off_the_scale_is_explained(load):
    codebook = '[[fields]]\nkey = "u"\nscale = "ordinal"\nlabels = ["A", "B", { code = "Deferred", off_scale = true }]'
    load({"gold": ["A"] * SIZE, "ann": ["Deferred", "B", "A"] * 40}, "--coder", "ann=ann", codebook=codebook)
    found = read()
    assert find_values(found.report, "leaderboard-rates-1", "Over-triage") == {"alpha": 0, "beta": 1, "gamma": 0}
    assert "“Deferred” is off the scale: such a label is neither over- nor under-triage" in found.methods


@pytest.mark.thorough
def test_clinicare_measures_get_leaderboards_once_they_are_corrected(run, tmp_path):
    run("create", "s", "--codebook", "clinicare")
    for number in range(40):
        job = write_trial(tmp_path / "job", f"t{number}__x", grades={"a": "met"})
    run("import", "s", job)
    run("map-rules", "s", "reader")
    assert "leaderboard-process_score" not in read().tables
    run("sample", "s", "check", "--size", "10", "--coders", "1", "--seed", "1")
    picks = Round.objects.get().picks.values_list("response__item__key", "response__system", "response__repeat")
    rows = [
        {"item": item, "system": system, "repeat": repeat, "coder": "ann", "verdict": "YES"}
        | {"s1.a": "met", "s1.b": "met", "s1.trap": "met" if number < 3 else "not met"}
        for number, (item, system, repeat) in enumerate(picks)
    ]
    (tmp_path / "ann.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("import", "s", tmp_path / "ann.jsonl", "--column", "coder=coder", "--round", "check")
    found = read()
    assert [found.tables[f"leaderboard-{key}"][0][3][0] for key in ("process_score", "trap_adjusted_accuracy")] == [
        "70.0%"
    ] * 2
    assert "the mappers “reader” and “judge”, corrected for their errors" in found.results
    assert "Process score was" not in found.results and METHODS["penalties"] not in found.methods


@pytest.fixture
def conditions(load):
    """With the scores under `long` less those under `short`."""
    scores = np.random.default_rng(5).integers(1, 6, (2, SIZE))
    for name, own in zip(("long", "short"), scores, strict=True):
        columns = {"judge": own, "condition": [name] * SIZE, "topic": ["heart"] * 60 + ["lung"] * 60}
        load(columns, "--mapper", "judge=judge", codebook=STARS.format("depth") if name == "long" else None)
    return scores[0] - scores[1]


@pytest.mark.thorough
def test_a_contrast_and_a_filter(run, load, conditions, tmp_path):
    found = read(contrast="condition=long,short", where=[("topic", "heart")])
    lines = found.report.sections[0].tables[1].lines
    values = {line[0].content: line[2].content.value for line in lines}
    assert values == by_system(conditions[:60]) | {"All systems": approx(conditions[:60].mean())}
    assert (
        "Pooled over systems, by the mapper’s ratings, the contrast in mean depth, “long” less “short”" in found.results
    )
    assert (
        "The selection (topic = heart) holds 120 responses" in found.methods and "It rated 120 of 120" in found.methods
    )
    assert METHODS["contrast"] in found.methods and "paired by item" in found.methods
    load({"ann": [3] * SIZE, "condition": ["long"] * SIZE}, "--coder", "ann=ann", only=range(9))
    caption = read(contrast="condition=long,short").report.sections[0].tables[1].caption
    assert "The mapper’s mean absolute error on depth is" in caption
    assert "topic-heart" in found.report.file_name and METHODS["contrast"] not in read().methods
    for option, message in (("--contrast=topic", "not a contrast"), ("--where=topic=liver", "No response has")):
        with pytest.raises(CommandError, match=message):
            run("report", "s", "--output", tmp_path / "r.html", option)
    assert not (tmp_path / "r.html").exists()


def test_the_page_takes_a_contrast_and_keeps_a_lead_blind(conditions, client):
    lead, url = make_member(find_study("s"), "lead", "lead"), "/studies/s/results/report/"
    assert "long less short" in sign_in(client, lead).get(url).text
    asked = {"contrast": "condition=long,short", "where": "topic=lung"}
    html = b"".join(client.post(url, asked).streaming_content).decode()
    assert "the contrast in mean depth" in html and "topic = lung" in html
    assert "would unblind you" in client.post(f"{url}?where=item=3", {"where": "item=3"}).text
    unblind(lead)
    assert b"item = 3" in b"".join(client.post(f"{url}?where=item=3", {"where": "item=3"}).streaming_content)


@pytest.mark.thorough
def test_the_two_formats(run, real_data):
    """Fraile Navarro, Magrabi and Coiera, arXiv:2603.11413."""
    folder = real_data / "triage-replication"
    run("create", "s", "--codebook", folder / "codebook.toml")
    run("import", "s", folder / "two_formats.csv", "--column", "item=case_id+prompt_format", "--mapper", "judge=label")
    assert (
        "“natural” less “forced”, was +7.6 points (95% CI -0.4 to +15.7)"
        in read(contrast="condition=natural,forced").results
    )
