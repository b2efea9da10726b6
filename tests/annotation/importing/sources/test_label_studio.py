import json

import pytest

from annotation.errors import Refusal
from annotation.models import Rating
from tests import builders
from tests.annotation.importing.reading import count_rows, labels_of, responses, said
from tests.annotation.importing.tool_files import SAMPLES, read_tasks
from tests.annotation.importing.uploads.test_uploads import finish, send


def rename_controls(**names):
    tasks = read_tasks()
    for work in (work for task in tasks for work in task["annotations"] + task["predictions"]):
        work["result"] = [r | {"from_name": names[r["from_name"]]} for r in work["result"] if r["from_name"] in names]
    return tasks


def test_a_snapshot(run):
    study = builders.make_study("two", builders.CODEBOOK + builders.SECOND_FIELD)
    assert "annotator-2 is 'coder2@example.org'" in run("import", "two", SAMPLES / "label-studio-snapshot.json")
    assert responses("item__key", "text")[2] == ("7", "Rest, and drink.\nNo visit is needed.")
    assert labels_of(study, "annotator-1") == ["now", "visit", "home", None]
    assert labels_of(study, "annotator-2") == ["now", "home", None, None]
    assert labels_of(study, "annotator-1", "tone") == ["alarmed", None, None, None]
    assert labels_of(study, "v1") == ["now", "home", None, None]
    assert labels_of(study, "v2") == [None, "visit", None, None]
    assert labels_of(study, "final")[1] == "home"
    assert dict(study.raters.values_list("name", "kind"))["v1"] == "mapper"
    again = run("import", "two", SAMPLES / "label-studio.json")
    assert "Nothing changed" in again and "only the predictions' ids" in again


def test_the_browser_reads_it_alike(study):
    finish(send(builders.make_member(study, "lee", "lead"), json.dumps(read_tasks())))
    assert labels_of(study, "annotator-1") == ["now", "visit", "home", None]


def test_a_coder_can_be_named_and_keeps_the_note(load, study):
    load(read_tasks(), coders={"ana": "annotator-1"}, attributes=["v2.urgency"])
    assert {rater.name for rater in study.raters.all()} == {"ana", "annotator-2", "v1"}
    assert list(Rating.objects.exclude(note="").values_list("rater__name", "note")) == [("ana", "Clear advice.")]


def test_a_lone_control_answers_the_scored_field(load, study):
    assert "'level' is read as 'urgency'" in said(load(rename_controls(urgency="level")))
    assert labels_of(study, "annotator-2") == ["now", "home", None, None]


def test_one_task_without_an_id_in_its_data(load):
    load([read_tasks()[0] | {"data": {"text": "Go."}}], columns={"response": "text"})
    assert responses("item__key", "text") == [("1", "Go.")]


def test_controls_that_fit_no_field_are_refused(load):
    with pytest.raises(Refusal, match=r"none of its controls \('level', 'mood'\)"):
        load(rename_controls(urgency="level", tone="mood"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"completed_by": None}, "does not say who made it"),
        ({"result": "x"}, r"'annotations\.0\.result' is not as Label Studio writes it"),
        (
            {"result": [{"from_name": "urgency", "type": "choices", "value": {"choices": ["now", "home"]}}]},
            "not a label",
        ),
    ],
)
def test_a_faulty_annotation_is_refused(load, change, message):
    tasks, before = read_tasks(), count_rows()
    tasks[2]["annotations"][0] |= change
    with pytest.raises(Refusal, match=f"line 3.*{message}"):
        load(tasks)
    assert count_rows() == before


def test_a_file_that_went_through_a_data_frame(load, study):
    task = read_tasks()[0]
    task["annotations"][0]["completed_by"] = 1.0
    task["annotations"][0]["result"][0]["type"] = "Choices"
    load([task | {"id": 5.0, "data": {"response": "Go."}}])
    assert (responses("item__key"), labels_of(study, "annotator-1")) == (["5"], ["now"])
