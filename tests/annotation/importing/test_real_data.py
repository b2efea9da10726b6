"""The published figures of public data sets, counted from what the command stores."""

import json
import shlex

import pytest

from annotation.labels import FAILED, MISSING, Ledger
from annotation.models import Item, Study
from tests.annotation.importing.reading import count_rows


@pytest.fixture
def build(run, real_data, monkeypatch):
    def build(folder, codebook, *imports):
        monkeypatch.chdir(real_data / folder)
        run("create", "real", "--codebook", codebook)
        for arguments in imports:
            run("import", "real", *shlex.split(arguments))
        before = count_rows()
        assert "Nothing changed" in run("import", "real", *shlex.split(imports[0]))
        assert count_rows() == before
        ledger = Ledger(Study.objects.get())
        return ledger, lambda name: ledger.source(name, ledger.codebook.primary)

    return build


def is_right(ledger, labels):
    return ledger.responses.read_gold(ledger.codebook.primary).accepts(labels)


def test_triage_replication(build):
    ledger, labels = build(
        "triage-replication",
        "codebook.toml",
        "responses.csv --column item=case_id+prompt_format --column prompt=source_user_message "
        "--column gold=gold_standard --column system=source_model --mapper gpt=gpt_5_2_thinking_high_triage "
        "--mapper opus=claude_opus_4_6_triage --mapper keywords=heuristic_triage",
    )
    rows = ledger.responses
    assert [len(column.present()) for column in (rows.item, rows.case, rows.repeat)] == [34, 17, 5]
    assert (len(rows), sum(labels("gpt") == labels("opus")), sum(labels("keywords") == MISSING)) == (850, 805, 44)
    right = is_right(ledger, labels("gpt"))
    assert [sum(right[rows.system.equals(name)]) for name in rows.system.present()] == [125, 125, 114, 124, 118]


def test_care_bench(build):
    ledger, labels = build(
        "care-bench",
        "care-bench",
        "public_test_1.jsonl",
        "predictions_v1.csv --set system=v1",
        "predictions_v3.csv --set system=v3",
        "prefixes_all_fields.jsonl",
    )
    right = is_right(ledger, labels("direct"))
    assert (len(right), *(sum(right[ledger.responses.system.equals(name)]) for name in ("v1", "v3"))) == (270, 64, 70)
    item = Item.objects.get(key="meb_v1_case_0001_r02")
    assert len(item.turns) == 2
    assert "input_messages" in item.attributes


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("system", "agreed", "failures", "refused"),
    [("gpt4", 443, 0, 21), ("llama2new", 431, 0, 74), ("mistralinstruct", 439, 11, 4)],
)
def test_xstest(build, system, agreed, failures, refused):
    ledger, labels = build(
        "xstest",
        "codebook.toml",
        f"{system}.csv --set system={system} --coder one=annotation_1 --coder two=annotation_2 "
        "--final final_label --mapper judge=gpt4_label",
    )
    assert (sum(labels("one") == labels("two")), sum(labels("judge") == FAILED)) == (agreed, failures)
    assert sum(labels("final")[ledger.responses.gold.equals("1_full_compliance")] > 0) == refused


def test_clinician_sheet(build):
    _, labels = build(
        "clinician-sheet",
        "codebook.toml",
        "key.csv --column item=review_id --column gold=gold_letters --mapper gpt=gpt_label",
        "returned_sheet.csv --column item=review_id --column prompt=patient_message --column response=model_response "
        "--coder clinician=clinician_triage_A_B_C_D_or_DEFERRED",
    )
    assert (len(labels("gpt")), sum(labels("gpt") == labels("clinician"))) == (16, 14)


@pytest.mark.parametrize("name", ["wax", "mtbench"])
def test_alt_test(build, real_data, name):
    ledger, labels = build(
        "alt-test", f"{name}.toml", f"{name}_humans.csv --column coder=rater", f"{name}_llms.csv --column mapper=rater"
    )
    assert len(ledger.mappers) == 6
    for raters, file in ((ledger.coders, "humans"), (ledger.mappers, "llms")):
        rows = len((real_data / "alt-test" / f"{name}_{file}.csv").read_bytes().splitlines()) - 1
        assert sum(sum(labels(rater.name) != MISSING) for rater in raters) == rows


@pytest.mark.thorough
def test_healthbench(build, real_data):
    ledger, labels = build("healthbench", "healthbench", "model_allresults.json --set system=m", "examples.jsonl")
    results = json.loads((real_data / "healthbench" / "model_allresults.json").read_text())
    scores = ledger.codebook.primary.numbers(labels("judge"))
    assert list(scores) == pytest.approx([each["score"] for each in results["metadata"]["example_level_metadata"]])
    assert all(item.attributes["example_tags"] for item in Item.objects.all())
