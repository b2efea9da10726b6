"""A CliniCARE study of release 1 has the same ratings, and its criteria still go by their keys."""

import json
from pathlib import Path

import pytest

from tests.formats.test_kept_formats import read_archive

ARCHIVE = Path(__file__).parent / "1-more" / "demo-verdicts.adjudica"
STUDY, KEY = "demo-verdicts", "kidney.c2"


@pytest.fixture
def stored(run):
    """Each rater's last labels of each response, as release 1 wrote them."""
    run("unarchive", ARCHIVE)
    tables, labels = read_archive(ARCHIVE)[1], {}
    for rating in tables["rating.jsonl"]:
        response = tables["response.jsonl"][rating["response"] - 1]
        item, rater = tables["item.jsonl"][response["item"] - 1], tables["rater.jsonl"][rating["rater"] - 1]
        labels[item["key"], response["system"], rater["name"]] = rating["values"]
    return {(*whose, key): code for whose, values in labels.items() for key, code in values.items()}


def export(run, study, format, path, *options):
    run("export", study, "--format", format, "--output", path, *options)
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_long(rows):
    rated = (row for row in rows if row["kind"] in ("coder", "mapper"))
    return {(row["item"], row["system"], row["rater"], row["field"]): row["label"] for row in rated}


def test_its_ratings_export_and_import_under_their_keys(run, stored, tmp_path):
    assert read_long(export(run, STUDY, "long", tmp_path / "long.jsonl")) == stored
    wide = export(run, STUDY, "wide", tmp_path / "wide.jsonl")
    graded = {(row["item"], row["system"], "judge", KEY): row[f"judge.{KEY}"] for row in wide if row[f"judge.{KEY}"]}
    assert graded and graded == {key: code for key, code in stored.items() if key[2:] == ("judge", KEY) and code}

    (tmp_path / "codebook.toml").write_text(read_archive(ARCHIVE)[1]["codebookversion.jsonl"][-1]["source"])
    run("create", "fresh", "--codebook", tmp_path / "codebook.toml")
    run("import", "fresh", tmp_path / "long.jsonl")
    assert read_long(export(run, "fresh", "long", tmp_path / "again.jsonl")) == stored
    run("import", "fresh", tmp_path / "wide.jsonl", "--mapper", "copy=judge")
    copied = read_long(export(run, "fresh", "long", tmp_path / "copy.jsonl", "--labels", "copy"))
    assert {(*key[:2], "judge", KEY): code for key, code in copied.items() if key[3] == KEY} == graded


def test_agreement_and_the_audit_take_a_criterions_key(run, stored, tmp_path):
    def compare(rows, first, second):
        pairs = [(row[f"{first}.{KEY}"], row[f"{second}.{KEY}"]) for row in rows]
        same = [one == other for one, other in pairs if one and other]
        return KEY, pytest.approx(sum(same) / len(same)), len(same)

    def find(*command):
        rows = json.loads(run(*command, "--field", KEY, "--json"))["rows"]
        row = next(row for row in rows if row["statistic"] == "agreement" and not row["system"] and not row["group"])
        return row["field"], row["value"], row["n"]

    wide = export(run, STUDY, "wide", tmp_path / "wide.jsonl")
    coders = ("sim_coder_1", "sim_coder_2")
    assert find("agreement", STUDY, "--raters", ",".join(coders)) == compare(wide, *coders)
    answered = [row for row in wide if not row["generation_failed"]]
    assert find("audit", STUDY, "judge") == compare(answered, "judge", "final")
