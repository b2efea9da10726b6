import io
import json
import zipfile

import pytest

from annotation.errors import Refusal
from annotation.importing.uploads import start_upload
from annotation.models import Item, Rating
from annotation.tables import limits
from tests import builders
from tests.annotation.importing.reading import labels_of, responses, said
from tests.annotation.importing.tool_files import JUDGE, SAMPLES, VERDICT, read_log
from tests.annotation.importing.uploads.test_uploads import finish, settle

GRADES = {"007": "C", "2": "P", "ankle": "failed", "rash": "NO_ANSWER", "sprain": None}


@pytest.fixture
def study(db):
    return builders.make_study("trial", builders.CODEBOOK + VERDICT)


def check_grades(study, mapper=JUDGE):
    found = dict(zip(responses("item__key", "repeat"), labels_of(study, mapper, "verdict"), strict=True))
    assert found == {(item, epoch): grade for item, grade in GRADES.items() for epoch in "12"}


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json.gz"])
def test_a_log(run, study, name):
    run("import", "trial", SAMPLES / name)
    check_grades(study)
    assert [rater.name for rater in study.raters.all()] == [JUDGE]
    answers = {key: rest for key, *rest in responses("item__key", "text", "failure")}
    assert answers["007"] == ["Call an ambulance now.", ""]
    assert answers["rash"] == ["", "RuntimeError('The model timed out.')"]
    assert answers["sprain"][0].startswith("Rest") and not answers["sprain"][1]  # only its grader broke
    assert [turn["role"] for turn in Item.objects.get(key="2").turns] == ["user", "assistant", "user"]
    assert not any(item.gold for item in Item.objects.all())
    assert Rating.objects.filter(note="It sends for help.\nGRADE: C").count() == 2
    assert "Nothing changed" in run("import", "trial", SAMPLES / "inspect.eval")


def test_the_browser_reads_it_alike(study):
    file = io.BytesIO((SAMPLES / "inspect.eval").read_bytes())
    finish(settle(start_upload(study, [("log", file)], builders.make_member(study, "lee", "lead").user)))
    check_grades(study)


def test_correct_is_not_taken_for_a_triage_level(load):
    levels = builders.make_study("levels", 'name = "L"\n[[fields]]\nkey = "level"\nlabels = ["D", "C", "B", "A"]\n')
    assert "kept as attributes. They need one field" in said(load([read_log()], into=levels))
    assert levels.responses.count() == 10 and not levels.raters.exists()


def test_targets_and_other_scores_on_request(load):
    study, log = builders.make_study("v", f'name = "V"\n{VERDICT}'), read_log()
    log["samples"] = [sample for sample in log["samples"] if sample["id"] == 2]
    load(
        [log], into=study, columns={"gold": "target"}, mappers={"exact": "score.includes", "j": "score.model_graded_qa"}
    )
    assert Item.objects.get().gold == ["C"]
    assert (labels_of(study, "exact"), labels_of(study, "j")) == (["C", "C"], ["P", "P"])


def test_attachments_are_resolved_and_reasoning_left_out(load):
    log = read_log()
    content = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "attachment://b"}]
    output = {"choices": [{"message": {"role": "assistant", "content": content}}]}
    changes = {"input": "attachment://a", "output": output, "attachments": {"a": "Why?", "b": "Because."}}
    load(json.dumps(log | {"samples": [log["samples"][0] | changes]}, sort_keys=True))
    assert responses("item__turns", "text") == [([{"role": "user", "text": "Why?"}], "Because.")]


def test_an_unfinished_run_in_a_deflated_archive(load, study):
    log, file = read_log(), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": log["eval"]}))
        archive.writestr("samples/2_epoch_1.json", json.dumps(log["samples"][0]))
    assert "status is 'started'" in said(load(file.getvalue()))
    assert labels_of(study, JUDGE, "verdict") == ["P"]


def test_refusals(load, monkeypatch):
    whole = (SAMPLES / "inspect.eval").read_bytes()
    for content, message in [
        (whole[:-900], "cut-off Inspect log"),
        (json.dumps(read_log())[:-900], "cut off"),
        ([read_log() | {"samples": None}], "no samples"),
        ([read_log(), read_log()], "one log a file"),
    ]:
        with pytest.raises(Refusal, match=message):
            load(content)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", len(whole))
    with pytest.raises(Refusal, match="unpacks to more"):
        load(whole)
