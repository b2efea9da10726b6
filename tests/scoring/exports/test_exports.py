import csv
import json

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.importing.importer import import_files
from annotation.labels import Ledger
from scoring.exports import ExportOptions, export_study
from tests.builders import decide, make_member, make_response, make_responses, make_round, make_study, rate, sign_in


@pytest.fixture
def export(run, tmp_path):
    def export(format, name, *more, study="trial"):
        run("export", study, "--format", format, "--output", tmp_path / name, *more)
        return tmp_path / name

    return export


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [json.loads(line) for line in file] if path.suffix == ".jsonl" else list(csv.DictReader(file))


@pytest.fixture
def coded(study):
    """Settled by majority, decided, waiting, and a failed generation."""
    responses = make_responses(study)
    make_round(study, coders=3, rule="majority")
    for response, codes in zip(responses, (["home", "home", "now"], ["home", "visit", "now"], ["visit"]), strict=True):
        for name, code in zip("abc", codes, strict=False):
            rate(response, name, code)
    decide(responses[1], "visit")
    for response, code in zip(responses, ("home", None, "now"), strict=True):
        rate(response, "gpt", code, "mapper", failure="" if code else "Refused")
    make_response(study, "i3", text="", gold="now", failure="timeout")
    return study


def test_wide(coded, export):
    rows = read(export("wide", "w.jsonl"))
    assert list(rows[0])[:8] == ["item", "case", "system", "condition", "repeat", "gold", "prompt", "response"]
    assert [(row["b"], row["gpt"], row["final"], row["final_origin"]) for row in rows] == [
        ("home", "home", "home", "majority"),
        ("visit", None, "visit", "decision"),
        (None, "now", None, None),
        (None, None, "NO_ANSWER", "no response"),
    ]
    assert len(read(export("wide", "w.csv", "--round", "main"))) == 3
    assert export("wide", "1.csv").read_bytes() == export("wide", "2.csv").read_bytes()


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["long.csv", "long.jsonl", "long.xlsx", "long.parquet"])
def test_a_long_export_gives_the_same_figures_in_a_fresh_study(coded, export, run, name):
    make_study("fresh")
    run("import", "fresh", export("long", name))
    for arguments in (["agreement"], ["score"], ["score", "--labels", "gpt"], ["agreement", "--raters", "gpt,final"]):
        old, new = (
            json.loads(run(arguments[0], study, *arguments[1:], "--json"))["rows"] for study in ("trial", "fresh")
        )
        assert [(row["statistic"], row["value"], row["n"]) for row in old] == [
            (r["statistic"], r["value"], r["n"]) for r in new
        ]


def test_pseudonyms_and_no_text(study, export):
    rate(make_response(study, text="SECRET", prompt="SECRET"), "SECRET", "home", note="SECRET")
    for format in ("wide", "long"):
        text = export(format, "x.csv", "--pseudonyms", "--no-text", "--labels", "SECRET").read_text()
        assert "anonymous_1" in text and "SECRET" not in text


def test_a_submission_needs_every_label(coded, export, tmp_path):
    with pytest.raises(CommandError, match=r"lacks 1 response \(alpha i2\)"):
        export("submission", "out")
    with pytest.raises(CommandError, match=r"\(alpha i3\).*--no-answer-as"):
        export("submission", "out", "--labels", "final,gpt")
    assert not (tmp_path / "out").exists()
    folder = export("submission", "out", "--labels", "final,gpt", "--no-answer-as", "Self-care")
    assert [row["predicted_label"] for row in read(folder / "alpha.csv")] == ["home", "visit", "now", "home"]


def test_submission_file_names(study, export):
    keys = [("a", "p", "1"), ("a", "p", "2"), ("b", "p", "1"), ("b__p", "", ""), ("../x", "", ""), ("org/m:8b", "", "")]
    for system, condition, repeat in keys:
        rate(make_response(study, system=system, condition=condition, repeat=repeat), "a", "home")
    names = {path.name for path in export("submission", "out").iterdir()}
    assert len(names) == len(keys) and {"a__p__1.csv", "a__p__2.csv", "b__p.csv"} < names


@pytest.mark.parametrize("format", ["wide", "long"])
def test_attributes_become_columns_and_never_replace_one(study, export, format):
    rate(make_response(study, attributes={"topic": "=heart", "final": "x", "note": "x"}), "ann", "home")
    [row] = read(export(format, "t.jsonl", "--attributes", "topic,system"))
    assert (row["topic"], row["system"]) == ("=heart", "alpha")
    for names, words in (("final,note", "already"), ("topik", "Did you mean 'topic'")):
        with pytest.raises(CommandError, match=words):
            export(format, "t.jsonl", "--attributes", names)
    with pytest.raises(CommandError, match="fixed columns"):
        export("submission", "out", "--attributes", "topic")


def test_the_page_offers_attributes(study, client):
    make_response(study, attributes={"a,b": "heart"})
    unblind(lead := make_member(study, "lea", "lead"))
    choices = {"format": "wide", "file_type": "jsonl", "attributes": ["a,b"]}
    reply = sign_in(client, lead).post("/studies/trial/export/", choices)
    assert json.loads(reply.getvalue())["a,b"] == "heart"


def test_an_attribute_of_plain_numbers_is_written_as_numbers(study, export):
    for item, (delta, code) in enumerate((("-3", "007"), ("0", "1"), ("-4.5", "2"), ("", "3"))):
        make_response(study, str(item), attributes={"delta": delta, "code": code})
    assert [row["delta"] for row in read(export("wide", "t.csv", "--attributes", "delta"))] == ["-3", "0", "-4.5", ""]
    rows = read(export("wide", "t.jsonl", "--attributes", "delta,code"))
    assert [(row["delta"], row["code"]) for row in rows] == [(-3, "007"), (0, "1"), (-4.5, "2"), (None, "3")]


@pytest.mark.parametrize(
    ("label", "flag", "control"),
    [(None, "--labels final,NAME", "Labels for a submission"), ("NO_ANSWER", "--no-answer-as", "In a submission")],
)
def test_a_refused_submission_names_a_flag_or_the_pages_control(study, export, client, label, flag, control):
    response = make_response(study)
    if label:
        rate(response, "ana", label)
    with pytest.raises(CommandError, match=flag):
        export("submission", "out")
    unblind(lead := make_member(study, "lead", "lead"))
    page = sign_in(client, lead).post("/studies/trial/export/", {"format": "submission", "file_type": "csv"}).text
    assert f"under “{control}" in page and flag not in page


def test_a_long_table_says_that_it_lacks_final_labels_and_gives_them_on_request(coded, export, tmp_path):
    written = export_study(coded, "long", tmp_path / "some.csv", ExportOptions())
    assert written.notices == ["The rows of `final` are the decisions: 1 of 3 final labels. --finals gives all."]
    some, every = read(written.paths[0]), read(export("long", "every.csv", "--finals"))
    assert [
        (row["item"], row["kind"], row["label"], row["final_origin"]) for row in every if row["rater"] == "final"
    ] == [
        ("i0", "final", "home", "majority"),
        ("i1", "decision", "visit", "decision"),
        ("i3", "final", "NO_ANSWER", "no response"),
    ]
    assert [{key: row[key] for key in some[0]} for row in every if row["kind"] != "final"] == some


@pytest.mark.parametrize("name", ["long.csv", "long.jsonl"])
def test_importing_every_final_label_makes_no_decisions_of_them(coded, export, run, name):
    fresh, path = make_study("fresh"), export("long", name, "--finals")
    assert "Rows of the kind `final` were left out" in " ".join(import_files(fresh, [path]).notices)
    assert Ledger(fresh).responses.attribute_names == []
    assert read(export("long", f"again-{name}", "--finals", study="fresh")) == read(path)


def test_the_page_and_the_api_give_every_final_label(coded, client):
    coded.items.filter(key__in=["i0", "i2"]).update(split="a/b")
    unblind(lead := make_member(coded, "lea", "lead"))
    assert 'value="a/b" selected' in sign_in(client, lead).get("/studies/trial/export/", {"split": "a/b"}).text
    reply = client.post("/studies/trial/export/", {"format": "finals", "file_type": "jsonl", "split": "a/b"})
    assert reply.filename == "trial-a_b-long.jsonl"
    rows = list(map(json.loads, (content := reply.getvalue()).splitlines()))
    assert [(row["item"], row["final_origin"]) for row in rows if row["rater"] == "final"] == [("i0", "majority")]
    query = {"format": "long", "file_type": "jsonl", "split": "a/b", "finals": "true"}
    assert client.get("/api/v1/studies/trial/export/", query).getvalue() == content
