"""Measures and mixes in the report, and `report_by` on the Scores page."""

import pytest

from annotation.labels import Ledger
from annotation.studies import find_study
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope
from scoring.report import ReportOptions, build_report
from tests.builders import make_member, sign_in
from tests.scoring.measures.test_measures import TABLE
from tests.trials import write_job


@pytest.fixture
def trials(run, tmp_path):
    header, *lines = TABLE.splitlines()
    (tmp_path / "flat.csv").write_text("\n".join([f"{header},system", *(f"{x},rig/alpha" for x in lines[:3])]))
    run("create", "audit", "--codebook", "clinicare")
    run("import", "audit", write_job(tmp_path / "job"), tmp_path / "flat.csv")
    run("map-rules", "audit", "rules")
    return find_study("audit")


def read_tables(study):
    tables = [table for section in build_report(study, ReportOptions()).sections for table in section.tables]
    return {table.name: [[cell.content for cell in line] for line in table.lines] for table in tables}


def test_the_report_has_the_measures_and_no_scores_from_the_judge(trials):
    tables = read_tables(trials)
    name, counted, total, row = tables["measure-process_score-rules-judge"][0]
    assert (name.name, counted, total, row.value) == ("rig/alpha", 4, 5, pytest.approx(1.75 / 4))
    for name in ("scores-rules-1", "measure-process_score-rules-judge"):
        assert any("validated" in line[0].name for line in tables[name])
    assert not {"scores-judge-1", "accuracy-judge", "mapper-failures"} & set(tables)


@pytest.mark.thorough
def test_the_scores_page_opens_on_the_verdicts_mapper_and_on_report_by(trials, client):
    client = sign_in(client, make_member(trials, "lee", "lead"))
    shown = client.get("/studies/audit/results/scores/").context
    assert (shown["source"], shown["by"], bool(shown["board"]["breakdown"])) == ("rules", "reference_tier", True)
    assert not client.get("/studies/audit/results/scores/", {"by": ""}).context["board"]["breakdown"]


def test_the_report_of_a_prompt_study_has_its_mix(run, tmp_path):
    (tmp_path / "labels.csv").write_text("item_id,query,task_category\n1,a,Other\n2,b,Other\n3,c,Procedural guidance\n")
    run("create", "caba", "--codebook", "rcq-map")
    run("import", "caba", tmp_path / "labels.csv", "--set", "mapper=gpt")
    shares = {label: row.value for label, row in read_tables(find_study("caba"))["shares-1"] if row.value}
    assert shares == pytest.approx({"Other": 2 / 3, "Procedural guidance": 1 / 3})


def test_a_judge_is_audited_on_the_criteria_and_not_on_the_verdict(trials):
    for mapper, key in (("judge", "criteria"), ("rules", trials.codebook.primary.key)):
        assert audit_mapper(Scope(Ledger(trials)), mapper).sample.field.key == key
