"""One definition is all that a statistic needs to reach every output."""

import csv

import numpy as np
import pytest

from scoring.figures import definitions
from scoring.stats.arrays import divide
from scoring.stats.statistic import Statistic
from tests.builders import make_member, sign_in
from tests.scoring.corrected.studies import CODES, Known
from tests.scoring.reading import Figures

# Not a share, not a ratio of two sums, not between 0 and 1, and with no gradient of its own.
STEPS_OFF = Statistic(
    "steps_off",
    "Steps off gold",
    terms=lambda gold, label: (1, (label - gold) ** 2),
    value=lambda sums: np.sqrt(divide(sums[..., 1], sums[..., 0])),
    meaning="The root mean square of the distance from gold.",
    unit="number",
    bounds=(0, 3),
)


@pytest.fixture
def known(db, monkeypatch):
    monkeypatch.setattr(definitions, "DEFINITIONS", [*definitions.DEFINITIONS, lambda codebook, field: [STEPS_OFF]])
    known = Known()
    known.code(known.draw(per_system=60))
    return known


def steps_off(labels, system):
    steps = [CODES.index(code) - CODES.index(r.item.gold[0]) for r, code in labels.items() if r.system == system]
    return np.sqrt(np.mean(np.square(steps)))


def test_it_gets_intervals_and_differences(known, run):
    figures, truth = Figures(run, "score", "trial", "--labels", "gpt", "--differences"), steps_off(known.mapped, "beta")
    row, gap = figures.row("steps_off", "beta"), figures.row("difference:steps_off:system:beta", "alpha")
    assert row["low"] < row["value"] == pytest.approx(truth)
    assert (gap["value"], gap["unit"]) == (pytest.approx(-truth), "number")
    assert gap["high"] - gap["low"] == pytest.approx(row["high"] - row["low"], rel=0.15)
    assert "Steps off gold" in run("score", "trial", "--labels", "gpt")


def test_it_is_corrected_and_planned_for(known, run):
    figures = Figures(run, "score", "trial", "--labels", "gpt", "--corrected")
    row = figures.row("steps_off", "alpha")
    assert figures.value("steps_off_mapper", "alpha") == 0 < row["low"] < steps_off(known.truth, "alpha") < row["high"]
    assert row["new_cases_low"] < row["low"] and row["new_cases_high"] > 1
    assert figures.row("steps_off:difference", "beta", group="versus alpha")["verdict"] == "undecided"
    assert "±0.05 on the scale of 0 to 3" in run("plan", "trial", "gpt", "--margin", 0.05, "--metric", "steps_off")


@pytest.mark.thorough
def test_it_is_on_the_pages_and_in_the_reports_files(known, run, client, tmp_path):
    figures = Figures(run, "score", "trial", "--labels", "gpt", "--corrected")
    corrected, raw = figures.value("steps_off", "alpha"), figures.value("steps_off_mapper", "beta")
    sign_in(client, make_member(known.study, "lee", "lead"))
    page = client.get("/studies/trial/results/?labels=gpt").text
    assert f"<b>{raw:.3f}</b>" in page and STEPS_OFF.meaning in page
    assert f"<b>{-raw:.3f}</b>" in client.get("/studies/trial/results/system/?labels=gpt&system=alpha").text
    assert f"<b>{corrected:.3f}</b>" in client.get("/studies/trial/results/corrected/?metric=steps_off").text

    run("report", "trial", "--output", tmp_path / "report.html", "--assets", tmp_path)
    assert f"<td>{corrected:.3f} " in (tmp_path / "report.html").read_text()
    with (tmp_path / "rates-gpt.csv").open(encoding="utf-8-sig") as file:
        [line] = [row for row in csv.DictReader(file) if (row["Rate"], row["System"]) == ("Steps off gold", "alpha")]
    assert float(line["Corrected"]) == corrected
    [line] = [row for row in (tmp_path / "rates-gpt.tex").read_text().splitlines() if "Steps off gold & alpha" in row]
    assert f" {corrected:.3f}\\newline (" in line
