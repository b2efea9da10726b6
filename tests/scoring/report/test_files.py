import csv
import io
import json
import re
import zipfile
from xml.etree import ElementTree

import pytest

from adjudica.demo import load_demo
from annotation.access import unblind
from scoring.report import ReportOptions, build_report
from tests.builders import make_member, make_response, make_round, rate, sign_in
from tests.scoring.audit.studies import label, make_answers, picked
from tests.scoring.corrected.studies import Known
from tests.scoring.reading import Figures


def test_the_demo_report_is_self_contained_and_private(run, tmp_path):
    study = load_demo().memberships.get().study
    run("report", "demo", "--output", tmp_path / "r.html", "--assets", tmp_path / "a")
    html = (tmp_path / "r.html").read_text()
    everything = html + "".join(path.read_text() for path in (tmp_path / "a").iterdir())
    assert "sim_coder" not in everything and not any(
        text[:40] in everything for text in study.responses.values_list("text", flat=True)
    )
    assert not any(part in html for part in ("src=", "<script", "url("))
    assert set(re.findall(r'href="(.*?)"', html)) == {f"#{name}" for name in re.findall(r'<section id="(.*?)"', html)}
    for words in (
        "synthetic",
        "34 drawn at random for each system",
        "whether they were made blind is not on record",
        "5 responses in dispute",
        "Adjudica 0.",
    ):
        assert words in html
    assert "Within Adjudica" not in html
    with (tmp_path / "a" / "accuracy-simulated_mapper.csv").open() as file:
        cedar = next(row for row in csv.DictReader(file) if row["System"] == "cedar")
    assert float(cedar["Mapper only"]) == 41 / 48 > float(cedar["Corrected"])
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in (tmp_path / "a").glob("*.svg"))


@pytest.mark.thorough
def test_names_and_text_only_when_asked_and_always_as_text(study, client):
    response = make_response(study, system="<b>sys</b>", text="<i>words</i>", gold="home")
    for name, code, kind in (("Named", "home", "coder"), ("Other", "home", "coder"), ("gpt", "now", "mapper")):
        rate(response, name, code, kind)
    lead = make_member(study, "lead", "lead")

    def download(**asked):
        return b"".join(sign_in(client, lead).post("/studies/trial/results/report/", asked).streaming_content)

    assert b"Named" not in download() and b"words" not in download(examples="on")
    unblind(lead)
    html = zipfile.ZipFile(io.BytesIO(download(names="on", examples="on", assets="yes"))).read("report.html")
    assert b"Named" in html and b"&lt;i&gt;words" in html and b"<b>" not in html


def test_the_page_links_to_the_other_results(study, client):
    rate(make_response(study, gold="home"), "gpt", "home", "mapper")
    page = sign_in(client, make_member(study, "lead", "lead")).get("/studies/trial/results/report/").text
    assert all(f'href="/studies/trial/results/{name}/"' in page for name in ("audit", "corrected", "report"))


@pytest.mark.thorough
def test_a_weighted_matrix_gives_shares_and_hides_no_error(study):
    responses = make_answers(study, 150, systems=["alpha"])
    label(responses, "gpt", wrong=responses[:6], kind="mapper")
    sample = picked(make_round(study, per_system=12, mapper="gpt"))
    for coder in ("ann", "bob"):
        label(sample, coder, wrong=responses[:6])
    figures = {f.name: f.svg for section in build_report(study, ReportOptions()).sections for f in section.charts}
    assert figures["confusion-final-alpha"].count(">4%<") == 3
    assert "%" not in figures["confusion-gpt-alpha"]


def read_csv(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.thorough
def test_csv_holds_numbers_in_the_headings_unit_and_names_each_target(run, tmp_path):
    load_demo()
    run("report", "demo", "--output", tmp_path / "r.html", "--assets", tmp_path)
    pair = next(
        r for r in read_csv(tmp_path / "pairs-simulated_mapper.csv") if (r["System"], r["Minus"]) == ("cedar", "alder")
    )
    new, these = "Difference for new cases, points", "Difference for these items, points"
    assert list(pair).index(new) < list(pair).index(these)
    assert (float(pair[new]), float(pair["Mapper’s difference, points"])) == pytest.approx((-22.9, 4.2), abs=0.05)
    assert float(pair[f"{new}, low"]) < float(pair[f"{these}, low"]) < -22.9 < float(pair[f"{these}, high"]) < 0
    assert (pair[f"{new}, interval for"], pair[f"{these}, interval for"]) == ("new_cases", "these_items")
    assert (pair["On new cases"], pair["Mapper’s order on these items"]) == ("no difference shown", "reversed")
    for line in (line for path in tmp_path.glob("*.csv") for line in read_csv(path)):
        assert not any(cell.startswith("'") for cell in line.values())
        assert all(
            line[name.removesuffix("low") + "interval for"] for name in line if name.endswith(", low") and line[name]
        )


@pytest.mark.thorough
def test_the_json_has_the_commands_rows_and_the_tables_have_no_others(run, tmp_path):
    load_demo()
    run("report", "demo", "--output", tmp_path / "r.html", "--assets", tmp_path)
    figures = json.loads((tmp_path / "figures.json").read_text())
    commands = {"corrected": ("score", "demo", "--corrected", "--labels"), "audit": ("audit", "demo")}
    for analysis, command in commands.items():
        given = [{"analysis": analysis} | row for row in Figures(run, *command, "simulated_mapper").rows]
        own = [row for row in figures["rows"] if row["analysis"] == analysis]
        assert len(own) > 50 and all(row in given for row in own)
    assert (figures["counts"]["responses"], figures["counts"]["final_labels"]) == (
        144,
        {"unanimous": 82, "decision": 20},
    )
    assert figures["leaderboard"] == dict.fromkeys(("alder", "birch", "cedar"), "corrected")

    def read(name, column):
        return {
            r["System"]: [r[column + part] for part in ("", ", low", ", high")]
            for r in read_csv(tmp_path / f"{name}.csv")
        }

    for column, name in (
        ("Corrected", "leaderboard"),
        ("People only", "scores-final-1"),
        ("Mapper only", "scores-simulated_mapper-1"),
    ):
        assert read("accuracy-simulated_mapper", column) == read(name, "Accuracy")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("split", "part", "words"), [("dev", "split-dev", "split dev"), ("", "all-splits", "all 2 splits pooled")]
)
def test_every_file_says_what_it_covers(db, client, split, part, words):
    known = Known()
    known.code(known.draw(per_system=80))
    client = sign_in(client, make_member(known.study, "lead", "lead"))
    reply = client.post("/studies/trial/results/report/", {"split": split, "assets": "yes"})
    assert f'"trial-report-{part}-gpt.zip"' in reply["Content-Disposition"]
    files = zipfile.ZipFile(io.BytesIO(b"".join(reply.streaming_content)))
    assert f"accuracy-gpt{split and '-split-dev'}.csv" in files.namelist()
    assert [name for name in files.namelist() if words not in files.read(name).decode()] == []
    captions = re.findall("<caption>(.*?)</caption>", files.read("report.html").decode())
    assert len(captions) > 5 and all(words in caption and "Labels: " in caption for caption in captions)


@pytest.mark.thorough
def test_what_is_still_to_do_is_on_the_page_and_in_the_terminal(db, client, run, tmp_path):
    known = Known()
    assert "Draw one with `adjudica sample" in " ".join(run("report", "trial", "--output", tmp_path / "r.html").split())
    assert "Draw one" not in (tmp_path / "r.html").read_text()
    client = sign_in(client, make_member(known.study, "lead", "lead"))
    page = client.get("/studies/trial/results/report/", {"split": "dev"}).text
    assert "Draw one on <a" in page and '<option value="dev" selected' in page and "gpt, split dev" in page
    assert "No response is in the split" in client.get("/studies/trial/results/report/", {"split": "other"}).text
    known.code(known.draw(per_system=40))
    assert "no figure waits" in client.get("/studies/trial/results/report/").text
