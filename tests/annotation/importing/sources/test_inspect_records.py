"""How a reply ended, and who graded it. The shapes are those of logs from Inspect 0.3.298."""

import io
import json
import zipfile

import pytest

from annotation.blinding import blind, ratable_responses
from annotation.models import Rating, Response
from tests import builders
from tests.annotation.importing.reading import labels_of, responses, said
from tests.annotation.importing.tool_files import VERDICT

BLOCKED = "Blocked by Acme's content policy."
REPLIES = {"x/a": "It misses.\nGRADE: I", "x/b": "It fits.\nGRADE: C", "x/c": "Right.\nGRADE: C"}
PANEL = "panel:x/a+x/b+x/c"


@pytest.fixture
def study(db):
    return builders.make_study("trial", builders.CODEBOOK + VERDICT)


def make_sample(content="Rest.", stop="stop", completion=None, **more):
    choice = {"message": {"role": "assistant", "content": content}, "stop_reason": stop}
    output = {"choices": [choice], "completion": completion}
    return {"id": 1, "epoch": 1, "input": "What now?", "output": output} | more


def make_log(sample, **spec):
    return {"status": "success", "eval": {"task": "t", "model": "x/m", "dataset": {}} | spec, "samples": [sample]}


def pack(log):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("header.json", json.dumps(log | {"samples": None}))
        archive.writestr("samples/1_epoch_1.json", json.dumps(log["samples"][0]))
    return file.getvalue()


def make_score(explanation=None, grader="a", **metadata):
    grading = [{"role": "user"}, {"role": "assistant", "model": grader}]
    return {"value": "C", "explanation": explanation, "metadata": {"grading": grading} | metadata}


def call(model, reply="", **more):
    return {"event": "model", "model": model, "output": {"completion": reply}} | more


def grade(scorer, replies=REPLIES, opening=(("event", "span_begin"),)):
    return [{"type": "scorer", "name": scorer, **dict(opening)}, *(call(*pair) for pair in replies.items())]


def end_with(reason):
    return [call("x/m", call={"response": {"choices": [{"finish_reason": reason}]}})]


@pytest.mark.sampled(11)
@pytest.mark.parametrize("save", [json.dumps, pack])
@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (make_sample(BLOCKED, "content_filter"), "content filter"),
        (make_sample("Acme allows 8 tokens.", "model_length"), "context was too short"),
        (make_sample("", "content_filter"), "content filter"),
        (make_sample("Half a sen", "unknown", events=end_with("error")), "stopped with an error"),
        (make_sample("Half", "unknown", events=end_with("content_filter: PROHIBITED_CONTENT")), "content filter"),
        (make_sample([{"type": "reasoning", "reasoning": "Hm"}], "max_tokens"), "token limit"),
        (make_sample("Let me look.", "tool_calls", limit={"type": "message"}), "reached a limit"),
        (make_sample(output={"choices": []}, limit={"type": "time"}), "reached a limit"),
        (make_sample(BLOCKED, "content_filter", error={"message": "No grader."}, events=grade("s")), "content filter"),
    ],
)
def test_what_is_no_reply_is_a_failed_generation(load, study, save, sample, cause):
    load(save(make_log(sample | {"scores": {"model_graded_qa": make_score("GRADE: C")}})))
    [(text, failure)] = responses("text", "failure")
    assert (text, cause in failure) == ("", True)
    assert not ratable_responses(study).exists() and not Rating.objects.exists()


@pytest.mark.parametrize(
    ("sample", "mark"),
    [
        (make_sample(), None),
        (make_sample(stop=None), None),
        (make_sample([{"type": "text", "text": "Rest.", "refusal": True}]), None),
        (make_sample("I will submit.", "tool_calls", "Rest.", limit={"type": "token"}), None),
        (make_sample(stop="max_tokens"), "max_tokens"),
        (make_sample(stop="length"), "max_tokens"),
        (make_sample(stop="unknown", events=end_with(None)), "unknown"),
    ],
)
def test_an_answer_is_kept_and_marked_if_it_may_be_incomplete(load, sample, mark):
    told = said(load([make_log(sample)]))
    [(text, failure, attributes)] = responses("text", "failure", "attributes")
    assert (text, failure, attributes.get("stop_reason")) == ("Rest.", "", mark)
    assert ("attribute stop_reason" in told) == bool(mark)


def test_the_placeholder_for_no_content_is_a_blank(load):
    assert "Blank responses" in said(load([make_log(make_sample("(no content)"))]))
    assert responses("text") == [""]


def test_an_error_that_was_stored_as_an_answer_is_mended_by_importing_again(load, study):
    load([{"item": 1, "prompt": "What now?", "system": "x/m", "repeat": 1, "response": BLOCKED}])
    log = make_log(make_sample(BLOCKED, "content_filter"))
    assert "Responses: 1 filled" in said(load([log]))
    assert not ratable_responses(study).exists()
    assert not load([log]).changes


def test_a_failed_rerun_leaves_an_answer_alone(load):
    load([make_log(make_sample())])
    load([make_log(make_sample(BLOCKED, "content_filter"))])
    assert responses("text", "failure") == [("Rest.", "")]


def test_reasoning_and_system_messages_reach_no_rater(load, study):
    content = [
        {"type": "reasoning", "reasoning": "I was told to be brief."},
        {"type": "reasoning", "reasoning": "c2VjcmV0", "redacted": True, "summary": "attachment://s"},
        {"type": "text", "text": "Rest."},
    ]
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What now?"}]
    load([make_log(make_sample(content, input=turns, attachments={"s": "So, one word."}))])
    response = Response.objects.get()
    assert response.attributes["reasoning"] == "I was told to be brief.\n\nSo, one word."
    [view] = blind(study, [response.pk]).values()
    assert (view.turns, view.response, view.trace) == ([{"role": "user", "text": "What now?"}], "Rest.", "")


def member(model):
    return {"type": "scorer", "name": "model_graded_qa", "params": {"model": model}}


@pytest.mark.sampled(6)
@pytest.mark.parametrize("save", [json.dumps, pack])
@pytest.mark.parametrize(
    ("scorer", "options", "score", "events", "grader"),
    [
        ("model_graded_qa", {"model": [*REPLIES]}, make_score(), [], PANEL),
        ("model_graded_qa", {"model": [{"model": name} for name in REPLIES]}, make_score(), [], PANEL),
        ("model_graded_qa", {}, make_score(panel={"votes": ["I", "C", "C"]}), grade("model_graded_qa"), PANEL),
        ("model_graded_qa", {}, make_score(panel={"votes": ["I", "C", "C"]}), [], "panel"),
        ("multi_scorer", {"scorers": [*map(member, REPLIES)]}, make_score(), [], PANEL),
        ("multi_scorer", {"scorers": [{"name": "includes"}, member("x/a")]}, {"value": "C"}, [], "panel:x/a"),
        ("jury", {}, make_score(), grade("jury"), PANEL),
        ("jury", {}, make_score(), grade("jury", opening={"event": "step", "action": "begin"}), PANEL),
        ("jury", {}, make_score("GRADE: C"), grade("jury", dict.fromkeys(REPLIES, "GRADE: C")), PANEL),
        ("two_steps", {}, make_score("GRADE: C"), grade("two_steps", {"x/h": "It says rest.", "x/a": "GRADE: C"}), "a"),
        ("retried", {}, make_score(), [*grade("retried", {"x/a": "GRADE: C"}), call("x/a", error="429")], "a"),
        ("model_graded_qa", {"model": ["x/a"]}, make_score(grader="a@20240620"), [], "a-20240620"),
    ],
)
def test_a_grade_is_credited_to_whoever_gave_it(load, study, save, scorer, options, score, events, grader):
    sample = make_sample(scores={scorer: score}, events=[call("x/m", "Rest."), *events])
    load(save(make_log(sample, scorers=[{"name": scorer, "options": options}])))
    assert [rater.name for rater in study.raters.all()] == [f"{scorer}:{grader}"]
    assert labels_of(study, f"{scorer}:{grader}", "verdict") == ["C"]


def test_a_panel_beside_a_lone_grader_keeps_its_votes_and_replies(load, study):
    scores = {"model_graded_qa": make_score("Fine."), "model_graded_qa1": make_score(panel={"votes": ["I", "C", None]})}
    events = [*grade("model_graded_qa", {"x/a": "Fine."}), *grade("model_graded_qa1")]
    scorers = [{"name": "model_graded_qa", "options": {"model": model}} for model in ("x/a", [*REPLIES])]
    load([make_log(make_sample(scores=scores, events=events), scorers=scorers)])
    notes = dict(Rating.objects.values_list("rater__name", "note"))
    assert notes.pop(f"model_graded_qa1:{PANEL}").startswith("Votes: I, C, none\n\nx/a: It misses.\nGRADE: I\n\nx/b: ")
    assert notes == {"model_graded_qa:a": "Fine."}


def test_a_large_panel_has_a_name_that_fits(load, study):
    scorers = [{"name": "model_graded_qa", "options": {"model": [f"provider/{'m' * 30}{n}" for n in range(5)]}}]
    load([make_log(make_sample(scores={"model_graded_qa": make_score()}), scorers=scorers)])
    assert study.raters.get().name.startswith("model_graded_qa:panel:5-models-")
