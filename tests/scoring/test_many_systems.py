"""Above 30 systems, only neighbours and the leader are compared unless more is asked for."""

import csv

import pytest

from tests.builders import make_member, sign_in
from tests.scoring.corrected.studies import CODES, Known
from tests.scoring.reading import Figures

EVERY, FEW = 31 * 30 // 2, 30 + 29


@pytest.fixture
def known(db):
    """By the mapper `exact`, system n is right on n of the 32 items."""
    known = Known(32, systems=[f"s{n}" for n in range(31)])
    known.truth = {r: CODES[(n % 32 + (n % 32 >= n // 32)) % 3] for n, r in enumerate(known.truth)}
    known.rate("exact", known.truth, "mapper")
    known.rate("ann", known.truth)
    return known


@pytest.mark.thorough
def test_json_keeps_every_pair_and_the_terminal_does_not(known, run):
    for options, name in ((["--differences"], "difference:accuracy:"), (["--corrected"], "accuracy:difference")):
        rows = Figures(run, "score", "trial", "--labels", "exact", *options).rows
        assert sum(row["statistic"].startswith(name) for row in rows) == EVERY
    text = run("score", "trial", "--labels", "exact", "--differences")
    assert text.count("Accuracy, minus") == FEW
    assert f"adjusted for {EVERY} pairs" in " ".join(text.split())
    assert f"{FEW} pairs: " in run("score", "trial", "--labels", "exact", "--corrected")


@pytest.mark.thorough
def test_pages_offer_the_rest(known, client):
    sign_in(client, make_member(known.study, "lee", "lead"))
    address = "/studies/trial/results/system/?labels=exact&system=s10"
    few, every = (client.get(address + more) for more in ("", "&pairs=all"))
    lines = [{line[0].content: line[2].content for line in page.context["differences"].lines} for page in (few, every)]
    assert (set(lines[0]), len(lines[1])) == ({"s9", "s11", "s30"}, 30)
    assert lines[0]["s30"] == lines[1]["s30"]
    assert ("pairs=all" in few.text, "Compare every pair" in every.text) == (True, False)
    address = "/studies/trial/results/corrected/?mapper=exact"
    assert f"{FEW} pairs: " in client.get(address).text
    assert f"{EVERY} pairs: " in client.get(address + "&pairs=all").text


@pytest.mark.thorough
@pytest.mark.parametrize(("options", "count"), [([], FEW), (["--all-pairs"], EVERY)])
def test_the_report_says_which_it_holds(known, run, tmp_path, options, count):
    run("report", "trial", "--mappers", "exact", "--output", tmp_path / "r.html", "--assets", tmp_path, *options)
    with (tmp_path / "pairs-exact.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == count
    assert ("only with the leader and its neighbours" in (tmp_path / "r.html").read_text()) == (not options)
