"""Rules between fields, fields that apply to some items only, and traces."""

import openpyxl
import pytest
from django.core.management import CommandError

from annotation.adjudication.decisions import record_decisions
from annotation.blinding import blind
from annotation.codebook import parse_codebook
from annotation.errors import Refusal
from annotation.labels import Ledger, State
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    code_next,
    decide,
    make_member,
    make_response,
    make_round,
    make_study,
    rate,
)
from tests.fake_llm import FakeLLM

RULED = CODEBOOK + SECOND_FIELD + '[[rules]]\nwhen = { urgency = "now" }\nthen = { tone = "alarmed" }\n'
RUBRIC = 'trace = "calls"\n' + CODEBOOK + '[[criteria]]\nkey = "dose"\nweight = -2\nonly = { topic = ["drug"] }\n'


def states(study):
    ledger = Ledger(study)
    return [[State(state) for state in ledger.finals(field).states] for field in ledger.codebook.fields]


@pytest.mark.parametrize(
    ("source", "broken"),
    [
        (RULED, {("now", "calm")}),
        (RULED + "exactly = true", {("now", "calm"), ("home", "alarmed")}),
        (RULED.replace("when", "unless"), {("home", "calm")}),
    ],
)
def test_what_a_rule_forbids(source, broken):
    pairs = [(urgency, tone) for urgency in ("home", "now", "NO_ANSWER") for tone in ("calm", "alarmed", None)]
    assert {(u, t) for u, t in pairs if parse_codebook(source).find_breaches({"urgency": u, "tone": t})} == broken


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (RULED.replace('tone = "alarmed"', 'tone = "alarm"'), "Did you mean 'alarmed'"),
        (
            CODEBOOK + '[[groupings]]\nkey = "g"\nfield = "urgency"\ngroups = { a = "home", b = "now" }',
            "put 'visit' in",
        ),
        (RUBRIC.replace("-2", "0"), "weight other than 0"),
    ],
)
def test_faulty_links_are_named(source, words):
    with pytest.raises(Refusal, match=words):
        parse_codebook(source)


def test_people_read_a_rule_by_names_and_mappers_by_keys():
    codebook = parse_codebook(RULED.replace('key = "tone"', 'key = "tone"\nname = "Manner"'))
    [rule] = codebook.rules
    assert rule.explain(codebook.field) == "Manner must be “alarmed” when Urgency is “Emergency”."
    assert rule.describe(codebook.field) == "tone must be “alarmed” when urgency is “Emergency”."


def test_rules_bind_coders_adjudicators_and_final_labels(db):
    study = make_study(codebook=RULED)
    response = make_response(study)
    make_round(study, coders=1)
    lead, handle = make_member(study, "lead", "lead"), f"{response.handle:016x}"
    with pytest.raises(Refusal, match=r"(?i)tone must be “alarmed” when urgency is “Emergency”"):
        code_next(lead, {"urgency": "now", "tone": "calm"})
    code_next(lead, {"urgency": "home", "tone": "calm"})
    with pytest.raises(Refusal, match="Rule on those fields together"):
        record_decisions(lead, handle, {"urgency": "now"}, {})
    decide(response, "now")
    assert states(study) == [[State.DECISION], [State.DISPUTED]]
    record_decisions(lead, handle, {"tone": "alarmed"}, {})
    assert states(study) == [[State.DECISION], [State.DECISION]]


def test_a_criterion_is_asked_only_where_it_applies(db):
    study = make_study(codebook=RUBRIC)
    other = make_response(study, "other")
    make_round(study, coders=1)
    coder = make_member(study, "a")
    with pytest.raises(Refusal, match="not coded for dose"):
        code_next(coder, {"urgency": "home", "dose": "met"})
    code_next(coder, "home")
    rate(other, "b", {"dose": "met"})
    make_response(study, "drug", attributes={"topic": "drug"})
    make_round(study, "next", coders=1)
    with pytest.raises(Refusal, match="Choose a label for dose"):
        code_next(coder, "home")
    assert states(study)[1] == [State.UNCODED, State.WAITING]


def test_a_trace_loses_every_model_and_harness_name(db):
    study = make_study(codebook=RUBRIC)
    calls = "ls /root/.claude/x; model=claude-opus-4-6; acme_runner; Codex; grep Nova labs.csv"
    response = make_response(study, system="acme-runner/claude-opus-4-6", attributes={"calls": calls, "x": "hidden"})
    view = blind(study, [response.pk])[response.pk]
    assert view.trace == "ls /root/.[masked]/x; model=[masked]; [masked]; [masked]; grep Nova labs.csv"


def test_rules_bind_imports(db, run, tmp_path):
    study = make_study(codebook=RULED)
    (path := tmp_path / "l.csv").write_text("item,urgency,tone\n1,now,calm\n2,home,calm\n")
    with pytest.raises(CommandError, match=r"line 2.*break a rule"):
        run("import", "trial", path, "--set", "coder=a")
    run("import", "trial", path, "--set", "mapper=m")
    assert [rating.values["tone"] for rating in study.raters.get().ratings.order_by("id")] == [None, "calm"]
    assert "Nothing changed" in run("import", "trial", path, "--set", "mapper=m")
    path.write_text("item,rater,kind,field,label\n1,,decision,urgency,now\n1,,decision,tone,calm\n")
    with pytest.raises(CommandError, match=r"line 3.*break a rule"):
        run("import", "trial", path)


def test_a_mapper_gets_the_rules_and_fails_by_breaking_one(db, run):
    response = make_response(make_study(codebook=RULED))
    with FakeLLM(choose=lambda text: {"urgency": "now", "tone": "calm"}) as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    assert "Rule: tone must be" in response.calls.get().request
    assert "break a rule" in response.ratings.get().failure


@pytest.mark.thorough
def test_mappers_and_workbooks_ask_only_what_applies(db, run, tmp_path):
    study = make_study(codebook=RUBRIC)
    drug, other = (
        make_response(study, "a", attributes={"topic": "drug", "calls": "grep dose"}),
        make_response(study, "b"),
    )
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    assert [set(response.ratings.get().values) for response in (drug, other)] == [{"urgency", "dose"}, {"urgency"}]
    assert "grep dose" in drug.calls.get().request and "dose" not in other.calls.get().request

    make_round(study, coders=1)
    make_member(study, "coder")
    run("workbook", "trial", "--for", "coder", "--output", path := tmp_path / "w.xlsx")
    book = openpyxl.load_workbook(path)
    for _, _, _, criterion, grade, urgency, *_ in book["Coding"].iter_rows(min_row=2):
        grade.value, urgency.value = ("met", None) if criterion.value == "Dose" else (None, "home")
    book.save(path)
    run("workbook", "trial", "--load", path)
    assert states(study) == [[State.SINGLE_CODER] * 2, [State.SINGLE_CODER, State.UNCODED]]
