"""Means, label sets, panels and rubrics, out of a study and into a fresh one."""

import json

import pytest

from annotation.labels import Ledger
from annotation.models import Study
from annotation.tables import read_table
from scoring.exports import FILE_TYPES

FIELDS = """
name = "Summaries"
panels = [{ attribute = "source" }, { attribute = "note" }]
fields = [
  { key = "tilt", scale = "interval", range = [-3, 3] },
  { key = "errors", multiple = true, labels = ["Entity", "Out"] },
]
"""
RUBRIC = [
    {"criterion": "=Advises a visit.", "points": 6, "tags": ["axis:accuracy"]},
    {"criterion": "Names a dose.", "points": -1.5, "tags": []},
]
PANELS = {"source": "-The news,\nat length.", "note": "Aged 70."}
STUDIES = {
    "fields": [
        {"id": "1", **PANELS, "a": {"tilt": -2, "errors": []}, "b": {"tilt": -1.5, "errors": []}, "m": {"tilt": 9}},
        {"id": "2", "a": {"tilt": 0, "errors": "Out;Entity"}, "b": {"tilt": 1}, "m": 2, "ruling": {"tilt": 0.33}},
    ],
    "rubric": [
        {"id": "1", "rubric": RUBRIC, "example_tags": ["theme:a"], "a": [0, 1], "b": [0, 1], "m": [1, None]},
        {"id": "2", "rubric": RUBRIC[:1], "a": [1], "b": [0], "m": [1], "ruling": [1]},
    ],
}
RATERS = ("--coder", "a=a", "--coder", "b=b", "--mapper", "m=m")


@pytest.fixture
def build(run, tmp_path):
    def build(kind):
        (tmp_path / "fields.toml").write_text(FIELDS)
        for name in ("first", "second"):
            run("create", name, "--codebook", tmp_path / "fields.toml" if kind == "fields" else "healthbench")
        rows = [row | {"system": "s", "prompt": "Well?", "response": "Rest."} for row in STUDIES[kind]]
        (tmp_path / "in.json").write_text(json.dumps(rows))
        run("import", "first", tmp_path / "in.json", *RATERS, "--final", "ruling")

    return build


@pytest.fixture
def export(run, tmp_path):
    def export(format, name, *more):
        run("export", "first", "--format", format, "--output", tmp_path / name, *more)
        return tmp_path / name

    return export


def describe(name, sources=("a", "b", "m", "final")):
    ledger = Ledger(study := Study.objects.get(name=name))
    fields = [*ledger.codebook.fields[:3], *ledger.codebook.rubric_scores]
    # A wide table has an empty cell for a failure.
    labels = {(source, f.key): ledger.source(source, f).clip(min=-1).tolist() for source in sources for f in fields}
    return labels, list(study.items.order_by("key").values_list("rubric", "attributes"))


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("file_type", FILE_TYPES)
@pytest.mark.parametrize("format", ["wide", "long"])
@pytest.mark.parametrize("kind", STUDIES)
def test_a_table_imports_again(run, build, export, kind, format, file_type):
    if file_type == "parquet":
        pytest.importorskip("pyarrow")
    build(kind)
    path = export(format, f"out.{file_type}")
    run("import", "second", path, *((*RATERS, "--final", "final") if format == "wide" else ()))
    assert describe("second") == describe("first")
    assert format == "wide" or "Nothing changed" in run("import", "first", path)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("kind", STUDIES)
def test_an_archive_restores_them(run, build, tmp_path, kind):
    build(kind)
    run("archive", "first", "--output", tmp_path / "first.adjudica")
    run("unarchive", tmp_path / "first.adjudica", "--as", "copy")
    assert describe("copy") == describe("first")


def test_a_raters_note_never_fills_a_panel_of_that_name(run, build, tmp_path):
    build("fields")
    (path := tmp_path / "long.csv").write_text("item,rater,kind,field,label,note\n1,a,coder,tilt,2,I chose 2.\n")
    run("import", "second", path)
    assert describe("second", ["a"])[1] == [([], {})]


def test_means_are_numbers_and_none_is_not_blank(build, export):
    build("fields")
    rows = read_rows(export("wide", "wide.jsonl"))
    assert [(row["a"], row["final"], row["final_origin"]) for row in rows] == [
        (-2, -1.75, "mean"),
        (0, 0.33, "decision"),
    ]
    assert [(row["a.errors"], row["b.errors"]) for row in rows] == [("[]", "[]"), ("Entity;Out", None)]
    assert (export("submission", "out") / "s.csv").read_text().split()[1:] == ["1,-1.75", "2,0.33"]
    assert "news" not in export("wide", "bare.csv", "--no-text").read_text()


@pytest.mark.thorough
def test_a_rubric_has_its_score_and_only_the_criteria_in_use(build, export):
    build("rubric")
    rows = read_rows(export("wide", "wide.jsonl"))
    assert [(row["a"], row["m"], row["final"]) for row in rows] == [(-0.25, None, -0.25), (1, 1, 1)]
    assert [name for name in rows[0] if name.startswith("a.")] == ["a.criterion_1", "a.criterion_2"]
    columns = ("rater", "criterion", "points", "label", "healthbench_score")
    lines = [tuple(row[name] for name in columns) for row in read_rows(export("long", "long.jsonl", "--finals"))]
    assert ("final", "Names a dose.", -1.5, "met", -0.25) in lines and (
        "b",
        "=Advises a visit.",
        6,
        "not met",
        0,
    ) in lines
    assert [cells for _, cells in read_table(export("submission", "out") / "s.csv").rows()] == [
        ["1", "-0.25"],
        ["2", "1"],
    ]


@pytest.mark.thorough
def test_without_texts_a_rubric_keeps_its_points(run, build, export, tmp_path):
    build("rubric")
    path = export("long", "bare.csv", "--no-text")
    assert "visit" not in path.read_text() and "Nothing changed" in run("import", "first", path)
    run("import", "second", path)
    assert describe("second")[0] == describe("first")[0]
    run("import", "second", tmp_path / "in.json")
    assert describe("second") == describe("first")
