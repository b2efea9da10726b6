"""A study of pairs on the pages of scores, in the report, through the API and in a notebook."""

import csv
import re
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest
from pytest import approx

import adjudica
from annotation.models import Response
from scoring.report import write_assets
from tests.builders import api_client, make_member, make_pair, make_pair_study, rate
from tests.product import ROOT
from tests.scoring.pages.arena import SYSTEMS, Arena
from tests.scoring.report.test_prose import Read

pytestmark = pytest.mark.filterwarnings("ignore::adjudica.AdjudicaWarning")
NEVER = "never wins or ties, so it has no finite strength"


def pick(rows, statistic, column="value"):
    return {row["system"]: row[column] for row in rows if row["statistic"] == statistic}


def test_the_pages_rank_by_strength_and_show_who_beats_whom(db, client):
    arena = Arena(losers=SYSTEMS[-1:], gold=True).judge().code(size=90, mapper="judge")
    read, (wins, pairs) = arena.open(client), arena.count_wins(arena.mapped, "birch")
    text, right = read(labels="judge"), sum(arena.mapped[pair] == code for pair, code in arena.truth.items())
    assert f"won {wins:g} of {pairs}" in text and f"<b>elm No strength It {NEVER}" in text
    assert f"right on {right / 240:.1%}" in text and "Contrast" not in text and "response" not in text
    against = arena.count_wins(arena.mapped, "alder", "birch")[0] / 40
    assert re.search(rf"Win rate against .*? alder .*?{against:.1%}( ▲)? [\d.]+% to [\d.]+% n = 40", text)
    assert re.search(r"<b>elm( 0.0% ▼ 0.0% to [\d.]+% n = 40){3}", text)

    text = read("system/", system="alder", labels="judge")
    assert re.search(rf"birch {against:.1%} [\d.]+% to [\d.]+% {40 * against:g} of 40", text)
    assert "Differences from the other systems" in text and "Gold against" not in text

    text = read("corrected/")
    assert read.html.count("leaderboard-plot") == 1 and "Who beats whom, corrected" in text and "6 match-ups" in text
    assert (
        "Strength, corrected" in text
        and "3 comparisons" in text
        and f"No figure It {NEVER}" in text
        and "n = 40" in text
    )
    assert "6 comparisons" in read("corrected/", metric="win_rate")
    assert "Strength, corrected" in (text := read("")) and "of those with a figure" in text and "1. alder" in text
    assert "has no contrasts" in read(status=400, contrast="topic=x,y")


@pytest.mark.thorough
def test_many_systems_have_a_compact_table_of_the_highest(db, client):
    systems = [f"s{number:02}" for number in range(33)]
    read = Arena(systems, 2, list(pairwise(systems))).judge().open(client)
    assert "the 30 systems that rank highest" in read()
    assert re.search(r'title="s\d+ against s\d+: [\d.]+% \([\d.]+% to [\d.]+%\), n = 2"', read.html)


@pytest.mark.thorough
def test_a_study_that_lacks_pairs_labels_or_links_says_so(db, client):
    arena = Arena(("a", "b", "c", "d", "e"), 12, [("a", "b"), ("b", "c"), ("d", "e")])
    read = arena.open(client)
    assert "A pair has one when its coders agree" in read() and "no mapper to correct" in read("corrected/")
    arena.judge(orders=())
    assert "Its group never meets the systems that have a strength" in read()
    assert "No corrected figures" in read("corrected/") and "Their groups never meet" in read("system/")
    report = Read(arena.study)
    assert "Left out of the fit of strengths: e, d (in each case, its group never meets" in report.methods
    assert "no record of which side it was shown first" in report.methods and "Only 3 of the 10 possible" in report.text
    assert [chart.name for chart in report.report.sections[0].charts] == [
        *("ranking-strength", "ranking-win_rate", "who-beats-whom")
    ]
    arena.study.responses.filter(side_a__isnull=False).delete()
    assert all("There are no pairs yet" in read(page) for page in ("", "corrected/", "system/"))


@pytest.mark.thorough
def test_the_report_counts_each_pair_once_and_publishes_the_corrected_figures(db, tmp_path):
    arena = Arena(losers=SYSTEMS[-1:]).judge()
    make_pair(arena.study, "extra", "alder", "birch")
    Response.objects.filter(item__key="extra", system="birch").update(failure="timeout")
    read = Read(arena.code(size=90, mapper="judge").study, examples=True)
    assert "241 pairs of responses by 4 systems (6 match-ups) to 41 items" in read.results
    assert "final labels of 90 pairs" in read.results and f"<b>elm (it {NEVER})" in read.results
    for words in ("sides were shuffled", "in both orders", "failed forfeits", "Bradley and Terry 1952", "one sample"):
        assert words in read.methods
    assert not re.findall(r"each system, without|Macro-F1|pairs of systems|[Aa]ccuracy|\binf\b|\bnan\b", read.text)
    assert "Response A:" in read.text

    for path in write_assets(read.report, tmp_path):
        assert path.suffix != ".svg" or ElementTree.parse(path)
    api = api_client(make_member(arena.study, "lee", "lead"))
    rows = api.get("/api/v1/studies/arena/results/corrected/", {"mapper": "judge"}).json()["rows"]
    board = list(csv.DictReader((tmp_path / "leaderboard.csv").read_text("utf-8-sig").splitlines()))
    assert {line["System"]: float(line["Win rate"]) for line in board} == approx(pick(rows, "win_rate"))
    strengths = [float(line["Strength"]) for line in board[:-1]]
    assert strengths == sorted(strengths, reverse=True) and sum(strengths) == approx(0, abs=1e-9)
    assert len(read.tables["match-ups"]) == 6 and (tmp_path / "who-beats-whom.tex").exists()


def test_strengths_from_some_systems_pairs_alone_are_not_to_be_relied_on(db):
    study = make_pair_study()
    for number, code in enumerate("AAB"):
        rate(make_pair(study, f"i{number}", "a", "b"), "ann", code)
    make_pair(study, "i0", "c", "d")
    read = Read(study)
    assert "people coded only some of the pairs" in read.caution and "leaves out c, d, for want of a label" in read.text


@pytest.mark.thorough
def test_a_frame_of_pairs_gives_the_stored_studys_figures(transactional_db):
    arena = Arena(items=20, gold=True).judge().code(size=60)
    study = adjudica.open_study("arena")
    wide, columns = study.wide(), ["statistic", "system", "value", "low", "high"]
    assert (len(study.pairs()), len(study.responses())) == (120, 80)
    assert {"system_a", "system_b", "orders"} <= set(study.ratings())

    def keep(rows):
        return rows[rows.statistic.str.match("win_rate|strength|accuracy")].sort_values(columns[:2])[columns]

    for own, stored in (
        (adjudica.score(wide, "judge", codebook="preference"), study.score("judge")),
        (
            adjudica.corrected_score(wide, "judge", codebook="preference", strata=[]),
            study.score("judge", corrected=True),
        ),
    ):
        pd.testing.assert_frame_equal(keep(own).reset_index(drop=True), keep(stored).reset_index(drop=True))
    rows = adjudica.score(wide, "judge", codebook="preference", where={"system": "birch"}).to_dict("records")
    assert pick(rows, "win_rate", "numerator")["birch"] == arena.count_wins(arena.mapped, "birch")[0]
    rows = adjudica.agreement(wide, ["judge", "final"], codebook="preference", by="system")
    assert rows[rows.statistic == "agreement"].n.sum() == 3 * 60


def test_a_frames_orders_and_forfeits():
    frame = pd.DataFrame({"system_a": "x", "system_b": "y", "first": [*"AAAB", "?"], "second": [*"AB", None, *"AA"]})
    frame["generation_failed_b"] = [False, False, False, True, False]
    rows = adjudica.score(frame, "first", swapped="second", codebook="preference").to_dict("records")
    assert pick(rows, "win_rate", "numerator") == {"x": 3.5, "y": 0.5}
    for changed, options, words in (
        (frame.assign(system_b=[*"yyxyy"]), {}, "row 2 has 'x' on both sides"),
        (frame.assign(system_a=None), {}, "row 0 lacks a system"),
        (frame.drop(columns="system_b"), {}, "no column named 'system_b'"),
        (frame.assign(generation_failed=True), {}, "does not say which"),
        (frame, {"contrast": ("first", "A", "B")}, "no contrasts"),
        (frame, {"system": "system_a"}, "Leave `system` out"),
    ):
        with pytest.raises(adjudica.Refusal, match=words):
            adjudica.score(changed, "first", codebook="preference", **options)


@pytest.mark.thorough
def test_the_published_win_rates_need_no_django(real_data):
    script = (
        "import sys, adjudica;"
        "rows = adjudica.score(adjudica.read_table(sys.argv[1]), 'gpt-4o', codebook='preference');"
        "print(*rows[rows.statistic == 'win_rate'].numerator, 'django' in sys.modules)"
    )
    command = [sys.executable, "-c", script, real_data / "pairs" / "mtbench_first_turns.jsonl"]
    assert (
        subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout == "8.0 7.5 39.0 5.5 0.0 0.0 False\n"
    )
