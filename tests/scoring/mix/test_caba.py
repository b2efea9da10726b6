"""A study of prompts from start to end, and CABA's published figures (Vishwanath et al. 2026, CC BY 4.0)."""

import csv
import io
import json
from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.urls import reverse

from adjudica.demo import load_demo
from annotation.codebook import parse_codebook
from annotation.labels import Ledger
from annotation.studies import find_study, load_codebook
from tests.builders import code_next, make_member, sign_in
from tests.fake_llm import FakeLLM

BOOK = parse_codebook(load_codebook("rcq-map"))
KEYS = [field.key for field in BOOK.fields]
TASKS = ["Foundational knowledge", "Drug information & pharmacotherapy", "Other"]


def allowed(field):
    return [int(code) if code.isdecimal() else code for code in field.codes]


def labels(task):
    return {f.key: allowed(f)[0] for f in BOOK.fields} | {"task_category": task, "medicine_division": "Not applicable"}


def write_labels(path, key="item_id"):
    rows = [({key: f"q{n}", "benchmark": "ab"[n % 2]}, labels(TASKS[n % 3])) for n in range(12)]
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row | {"annotation": own}) + "\n" for row, own in rows))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([[key, "benchmark", *KEYS], *([*r.values(), *o.values()] for r, o in rows)])
    return path


def figures(output):
    return {(row["statistic"], row["group"]): row for row in json.loads(output)["rows"]}


@pytest.mark.thorough
def test_published_figures(run, real_data, tmp_path):
    folder = real_data / "caba"
    benchmarks = list(csv.DictReader(io.StringIO((folder / "task_counts.csv").read_text())))
    columns = ["benchmark", "frontier", "practice"]
    items = [
        [*(b[c] for c in columns), task] for b in benchmarks for task in BOOK.primary.codes for _ in range(int(b[task]))
    ]
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["item_id", *columns, "task_category"], *([n, *row] for n, row in enumerate(items))]
        )
    run("create", "caba", "--codebook", folder / "fields.json")
    assert find_study("caba").codebook == BOOK
    run("import", "caba", tmp_path / "labels.csv", "--set", "mapper=llm")
    options = ["--by", "benchmark", "--reference", folder / "reference_shares.json", "--compare", "frontier,practice"]
    rows = figures(run("mix", "caba", "--labels", "llm", "--field", "task_category", *options, "--json"))
    assert (len(benchmarks), rows["overlap", None]["n"]) == (58, 10_659)
    for each in benchmarks:
        row = rows["overlap", each["benchmark"]]
        assert row["value"] == pytest.approx(float(each["published_overlap"]), abs=2e-6)
        assert row["low"] <= row["value"] <= row["high"] > row["low"]
    published = {None: [31.0, 21.1, 38.5], "frontier": [40.3, 36.0, 50.1], "practice": [34.8, 25.8, 38.7]}
    for name, expected in published.items():
        assert [round(100 * rows[f"overlap_{p}", name]["value"], 1) for p in ("median", "q1", "q3")] == expected
    assert rows["overlap_difference", "frontier"]["value"] == pytest.approx(0.403 - 0.348, abs=0.001)


def test_a_schema_takes_over_what_matches(run, tmp_path):
    fields = [
        {"key": key, "allowed": allowed(BOOK.field(key))[::-1]}
        for key in ("risk", "ctx_evidence", "evidence_dependent")
    ]
    (tmp_path / "s.json").write_text(json.dumps({"fields": [*fields, {"key": "route", "allowed": [1, 2]}]}))
    (tmp_path / "guide.txt").write_text('Say """no""" to C:\\new.')
    output = run("create", "s", "--codebook", tmp_path / "s.json", "--instructions", tmp_path / "guide.txt")
    book = find_study("s").codebook
    assert "3 of its 4 fields match the built-in rcq-map" in output
    assert (book.subject, book.instructions) == ("prompt", 'Say """no""" to C:\\new.')
    assert (book.field("risk"), book.rules, book.groupings) == (BOOK.field("risk"), BOOK.rules[1:2], ())
    assert (book.field("route").codes, book.field("route").ordinal) == (("1", "2"), False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ('{"fields": {}}', "no list of fields"),
        ('{"fields": [3]}', "Field 1"),
        ('{"fields": [{"key": "a", "allowed": [null, 1]}]}', "a list of its labels"),
        ('{"fields": [{"key": "a", "allowed": [1]}]}', "two labels"),
    ],
)
def test_bad_schemas(run, tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(CommandError, match=cause):
        run("create", "s", "--codebook", tmp_path / "s.json")


def test_a_schema_can_be_uploaded(client, db):
    client.force_login(load_demo([]), "annotation.accounts.sessions.PasswordBackend")
    schema = json.dumps({"fields": [{"key": f.key, "allowed": allowed(f)} for f in BOOK.fields]}).encode()
    form = {"name": "up", "codebook": "", "file": SimpleUploadedFile("s.json", schema)}
    assert "24 of its 24 fields match" in client.post(reverse("new-study"), form, follow=True).text
    assert find_study("up").codebook == BOOK


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("name", "key"), [("l.csv", "item_id"), ("l.jsonl", "item_id"), ("l.jsonl", "query_id")])
@pytest.mark.parametrize("rater", ["mapper=llm", "coder=ana", None])
def test_label_files_import_as_they_are(run, tmp_path, name, key, rater):
    run("create", "s", "--codebook", "rcq-map")
    output = run("import", "s", write_labels(tmp_path / name, key), *(["--set", rater] if rater else []))
    assert ("names no rater" in output + run.errors) == (rater is None)
    ledger = Ledger(find_study("s"))
    assert [f"{r.kind}={r.name}" for r in ledger.raters] == [rater or "mapper=direct"]
    for field in BOOK.fields:
        given = [field.codes[n] for n in ledger.labels(ledger.raters[0], field)]
        assert given == [str(labels(TASKS[n % 3])[field.key]) for n in range(12)]
    assert ledger.responses.column("benchmark").present() == ["a", "b"]


@pytest.mark.thorough
def test_prompts_are_sampled_coded_mapped_and_exported(run, transactional_db, tmp_path):
    run("create", "s", "--codebook", "rcq-map")
    (tmp_path / "q.csv").write_text("item_id,query\n" + "".join(f"q{n},Question {n}?\n" for n in range(12)))
    run("import", "s", write_labels(tmp_path / "l.csv"), tmp_path / "q.csv")
    run("sample", "s", "audit", "--size", 6, "--mapper", "direct")
    for name, task in (("ana", TASKS[0]), ("bo", TASKS[1])):
        member = make_member(find_study("s"), name)
        for _ in range(6):
            code_next(member, {key: str(code) for key, code in labels(task).items()})
    with FakeLLM(choose=lambda text: "Not applicable") as llm:
        run("map", "s", "gpt", "--model", "m", "--base-url", llm.url)
    run("export", "s", "--format", "long", "--output", tmp_path / "long.jsonl")
    exported = [json.loads(line) for line in (tmp_path / "long.jsonl").read_text().splitlines()]
    assert Counter(row["rater"] for row in exported if row["label"]) == {
        "direct": 288,
        "gpt": 288,
        "ana": 144,
        "bo": 144,
    }
    # The coders differ on the task, but not on its kind.
    for field, expected in (("task_category", 0), ("kind_of_work", 1)):
        assert figures(run("agreement", "s", "--field", field, "--json"))["agreement", None]["value"] == expected
    assert "6 open disputes" in run("mix", "s", "--labels", "direct", "--json")


@pytest.mark.thorough
def test_the_demo_shows_every_field(run, client):
    load_demo(["demo-queries"])
    sign_in(client, make_member(find_study("demo-queries"), "lea", "lead"))
    rows = json.loads(run("audit", "demo-queries", "simulated_mapper", "--json"))["rows"]
    assert [row["field"] for row in rows if row["statistic"] == "alpha" and not row["system"]] == KEYS
    output = run("agreement", "demo-queries")
    assert all(key in output for key in KEYS)
    audit = client.get("/studies/demo-queries/results/audit/").text
    assert "adjudica mix demo-queries" in audit
    assert audit.count("Not ordinal") == 2 * (len(KEYS) - 3)
    assert "no systems to score" in client.get("/studies/demo-queries/results/?field=kind_of_work").text
    mix = client.get("/studies/demo-queries/results/mix/?by=benchmark").text
    assert "Corrected for mapper error" in mix
    assert mix.count(">Quartiles<") == 1
