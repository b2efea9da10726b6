import csv
import io
import re
import zipfile
from xml.etree import ElementTree

import pytest

from adjudica.demo import load_demo
from annotation.access import unblind
from annotation.adjudication.decisions import record_decisions
from scoring.display.files import escape_latex
from scoring.report import ReportOptions, build_report
from tests.builders import code_next, make_member, make_response, make_responses, make_round, rate, sign_in
from tests.fake_llm import FakeLLM
from tests.scoring.audit.studies import label, make_answers, picked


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
        "their blinding is unknown",
        "Open disputes: 5",
        "Adjudica 0.",
    ):
        assert words in html
    assert "Within Adjudica" not in html
    with (tmp_path / "a" / "accuracy-simulated_mapper.csv").open() as file:
        cedar = next(row for row in csv.DictReader(file) if row["System"] == "cedar")
    assert float(cedar["Mapper only"]) == 41 / 48 > float(cedar["Corrected"])
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in (tmp_path / "a").glob("*.svg"))


def test_methods_say_what_happened(study, run):
    responses = make_responses(study, 2)
    make_round(study)
    lead, coder = make_member(study, "lead", "lead"), make_member(study, "coder")
    first = code_next(lead, "home").response
    code_next(coder, "now")
    unblind(lead)
    code_next(lead, "home")
    record_decisions(lead, f"{first.handle:016x}", {"urgency": "now"}, {})
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m-1", "--base-url", llm.url)
    methods = " ".join(build_report(study, ReportOptions()).methods)
    for words in (
        "2 coders gave 2 ratings",
        "1 rating given by a lead after seeing",
        "1 concerned a response that the adjudicator had coded, and 1 came from a lead",
        "m-1 at 127.0.0.1",
        responses[0].calls.get().mapper.hash[:12],
    ):
        assert words in methods
    assert "imported" not in methods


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


@pytest.mark.parametrize(
    ("text", "latex"), [("a_b & 5%", r"a\_b \& 5\%"), (r"\input{x}", r"\textbackslash{}input\{x\}")]
)
def test_latex_is_escaped(text, latex):
    assert escape_latex(text) == latex


def test_the_page_links_to_the_other_results(study, client):
    page = sign_in(client, make_member(study, "lead", "lead")).get("/studies/trial/results/report/").text
    assert all(f'href="/studies/trial/results/{name}/"' in page for name in ("audit", "corrected", "report"))


def test_a_weighted_matrix_gives_shares_and_hides_no_error(study):
    responses = make_answers(study, 150, systems=["alpha"])
    label(responses, "gpt", wrong=responses[:6], kind="mapper")
    sample = picked(make_round(study, per_system=12, mapper="gpt"))
    for coder in ("ann", "bob"):
        label(sample, coder, wrong=responses[:6])
    figures = {f.name: f.svg for section in build_report(study, ReportOptions()).sections for f in section.charts}
    assert figures["confusion-final-alpha"].count(">4%<") == 3
    assert "%" not in figures["confusion-gpt-alpha"]
