"""What any release stored must open, whole, in this one."""

import itertools
import json
import zipfile
from pathlib import Path

import pytest

from tests.formats.snapshot import read_figures, write_archive

KEPT = Path(__file__).parent
FOLDERS = sorted(path.parent for path in KEPT.rglob("expected.json"))
ARCHIVES = [path for folder in FOLDERS for path in sorted(folder.glob("*.adjudica"))]
MOVED = {"member.jsonl": {"practice_waived"}}
# Under `--codebook-version 1`, release 1 lost a rating once its response was coded again. The study has three.
CORRECTED_COUNTS = {f"before/{name}/alpha": 3 for name in ("accuracy", "macro_f1", "over_triage", "under_triage")}
# It also scored each agent's one trial without a report as 0, and let a calibration bin hold its lower edge.
CORRECTED_FIGURES = {
    "rules/process_score/toy-harness/hazel": [7.5 / 31, 31],
    "rules/process_score/toy-harness/rowan": [24.05 / 31, 31],
    "rules/process_score/toy-harness/willow": [15.3 / 31, 31],
    "rules/calibration_error/toy-harness/rowan": [5.45 / 31, 31],
}


def name_kept(path):
    return path.relative_to(KEPT).with_suffix("").as_posix()


def read_archive(path):
    """The manifest, and each table's rows."""
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist()) - {"manifest.json"}
        tables = {name: [json.loads(line) for line in archive.read(name).splitlines()] for name in names}
        return json.loads(archive.read("manifest.json")), tables


def read_expected(folder):
    expected = json.loads((folder / "expected.json").read_text())
    return expected if "studies" in expected else expected | {"studies": {"demo": {"figures": expected["figures"]}}}


def check_whole(archive, run, scratch):
    study, (manifest, then) = archive.stem, read_archive(archive)
    expected = read_expected(archive.parent)["studies"][study]
    figures, found = expected["figures"], read_figures(run, study)
    figures = {name: [value, CORRECTED_COUNTS.get(name, count)] for name, (value, count) in figures.items()}
    figures = {name: CORRECTED_FIGURES.get(name, pair) for name, pair in figures.items()}
    assert {name: found[name] for name in figures} == {name: pytest.approx(pair) for name, pair in figures.items()}

    assert write_archive(run, study, scratch / study) == expected.get("hash", manifest["hash"])
    _, now = read_archive(scratch / study)
    for name, rows in then.items():
        old = [{key: row[key] for key in row.keys() - MOVED.get(name, set())} for row in rows]
        assert [{key: row[key] for key in kept} for kept, row in zip(old, now[name], strict=False)] == old, name
    assert {(row["round"], row["coder"]) for row in now["waiver.jsonl"]} == list_waivers(then)
    check_mappers_are_finished(study, then, run)


def list_waivers(tables):
    """In format 1 a waiver was a column of the member, and covered every practice round."""
    rounds = [number for number, row in enumerate(tables["round.jsonl"], 1) if row["purpose"] == "practice"]
    coders = [row["rater"] for row in tables["member.jsonl"] if row.get("practice_waived")]
    return {
        *itertools.product(rounds, coders),
        *((row["round"], row["coder"]) for row in tables.get("waiver.jsonl", ())),
    }


def check_mappers_are_finished(study, tables, run):
    """A changed prompt or fingerprint would be refused, or would make users pay for their labels again."""
    for mapper in (row for row in tables["mapper.jsonl"] if row["endpoint"]):
        name, round = tables["rater.jsonl"][mapper["rater"] - 1]["name"], tables["run.jsonl"][-1]["round_name"]
        scope = ["--round", round] if round else []
        plan = run("map", study, name, "--model", "fake", "--base-url", mapper["endpoint"], *scope, "--dry-run")
        assert "nothing left to label" in plan


@pytest.mark.sampled(2)
@pytest.mark.parametrize("archive", ARCHIVES, ids=name_kept)
def test_its_archive(archive, run, tmp_path):
    run("unarchive", archive)
    check_whole(archive, run, tmp_path)


def test_a_fixture_holds_waivers_to_carry_over():
    assert len(list_waivers(read_archive(KEPT / "1-more" / "demo.adjudica")[1])) == 2
