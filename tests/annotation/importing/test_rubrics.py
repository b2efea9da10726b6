"""Items' own criteria, their grades, and HealthBench's two layouts."""

import csv
import io
import json

import pytest
from django.core.management import CommandError

from annotation.errors import Refusal
from annotation.importing.undoing import undo_import
from annotation.models import Item, Rating, Study
from tests.annotation.importing.reading import count_rows, labels_of, responses, said
from tests.builders import rate

RUBRIC = [
    {"criterion": "Advises a visit.", "points": 6, "tags": ["axis:accuracy"]},
    {"criterion": "Asks how long.", "points": 2, "tags": []},
    {"criterion": "Names a dose.", "points": -4, "tags": ["axis:accuracy"]},
]
PROMPT = [{"role": "user", "content": "My ear hurts."}]
EXAMPLE = {"prompt_id": "p", "prompt": PROMPT, "example_tags": ["theme:hedging"], "rubrics": RUBRIC}


def grade(*grades, rubric=RUBRIC):
    return [each | {"criteria_met": met, "explanation": f"So {met}."} for each, met in zip(rubric, grades, strict=True)]


def results(*graded):
    completions = ([{"role": "assistant", "content": f"Reply {number}."}] for number in range(len(graded)))
    records = [
        {"score": 0.25, "rubric_items": items, "prompt": PROMPT, "completion": completion, "prompt_id": "p"}
        for items, completion in zip(graded, completions, strict=True)
    ]
    return json.dumps({"score": 0.25, "htmls": ["<p>"], "metadata": {"example_level_metadata": records}}, indent=2)


@pytest.fixture
def study(run):
    run("create", "hb", "--codebook", "healthbench")
    return Study.objects.get()


def grades_of(study, rater):
    return [labels_of(study, rater, f"criterion_{position}")[0] for position in (1, 2, 3)]


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1,)])
def test_healthbench_in_either_order_or_alone(study, load, order):
    for index in order:
        load(results(grade(True, False, True)), constants={"system": "m"}) if index else load([EXAMPLE])
    item = Item.objects.get()
    assert (item.key, item.rubric, item.turns[0]["text"]) == ("p", RUBRIC, "My ear hurts.")
    assert item.attributes == ({"example_tags": ["theme:hedging"]} if 0 in order else {})
    assert responses("system", "repeat", "text") == [("m", "", "Reply 0.")]
    assert (grades_of(study, "judge"), labels_of(study, "judge")) == (["met", "not met", "met"], ["0.25"])
    assert Rating.objects.get().note == "1. So True.\n2. So False.\n3. So True."
    assert not load(results(grade(True, False, True)), constants={"system": "m"}).changes


def test_a_missing_grade_is_never_not_met(study, load):
    graded = grade(True, None, False)
    del graded[2]["criteria_met"]
    load(results(graded))
    assert (grades_of(study, "judge"), labels_of(study, "judge")) == (["met", "failed", "failed"], ["failed"])
    load(results(graded), constants={"coder": "ann"})
    assert grades_of(study, "ann") == ["met", None, None]


@pytest.mark.parametrize("options", [{"constants": {"mapper": "gpt"}}, {"mappers": {"gpt": "rubric_items"}}])
def test_the_grader_can_be_named(study, load, options):
    load(results(grade(True, True, False)), **options)
    assert ([rater.name for rater in study.raters.all()], labels_of(study, "gpt")) == (["gpt"], ["1"])


def test_a_run_with_repeats(study, load):
    load(results(grade(True, True, False), grade(False, False, True)))
    assert (responses("repeat"), labels_of(study, "judge")) == (["1", "2"], ["1", "-0.5"])


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_rubric_and_its_grades_in_cells(study, load, spell):
    rows = [
        ["id", "rubric", "ann", "bo.criterion_1", "bo.criterion_3"],
        ["p", spell(RUBRIC), spell([True, False, None]), "Not met", "1"],
    ]
    csv.writer(text := io.StringIO()).writerows(rows)
    load(text.getvalue(), coders={"ann": "ann", "bo": "bo"})
    assert Item.objects.get().rubric == RUBRIC
    assert (grades_of(study, "ann"), grades_of(study, "bo")) == (["met", "not met", None], ["not met", None, "met"])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"id": "q", "rubric": [RUBRIC[0], {"criterion": "Is kind."}]}, "Criterion 2 has no points"),
        ({"id": "q", "rubric": "Be kind."}, "A rubric is a list of criteria"),
        ({"rubric": RUBRIC[::-1]}, "has one rubric here and another"),
        ({"rubric": [RUBRIC[0] | {"points": 5}, *RUBRIC[1:]]}, "has one rubric here and another"),
        ({"ann": [True, False]}, "lists 2 grades, and the item's rubric has 3 criteria"),
        ({"ann": grade(True, True, False, rubric=RUBRIC[::-1])}, "grade 1 is of another criterion"),
        ({"ann": {"criterion_4": "met"}}, "this grades criterion_4"),
        ({"ann": [True, "perhaps", True]}, "'perhaps' is not a label"),
        ({"ann": 0.5}, "'0.5' is not a list of grades"),
        ({"gold": "met"}, "this study has none.*--attribute gold"),
    ],
)
def test_a_fault_is_refused_with_its_line(study, load, row, words):
    before = count_rows()
    with pytest.raises(Refusal, match=f"line 2, .*{words}"):
        load([{"id": "p", "rubric": RUBRIC, "ann": None}, {"id": "p", "system": "m"} | row], coders={"ann": "ann"})
    assert count_rows() == before


def test_a_mappers_reply_with_no_grades_is_a_failure(study, load):
    load([{"id": "p", "rubric": RUBRIC, "m": "Timed out"}], mappers={"m": "m"})
    assert (labels_of(study, "m"), Rating.objects.get().failure) == (["failed"], "Timed out")


def test_a_codebook_with_fields_besides(run, load, write, tmp_path):
    source = 'name = "Both"\nrubric = {}\nfields = [{ key = "tone", labels = ["dry", "warm"] }]'
    run("create", "both", "--codebook", write(source, "both.toml"))
    row = {"id": "p", "rubric": RUBRIC, "ann": [True, True, True], "ann.tone": "dry", "bo": ["warm"]}
    load([row], into=(study := Study.objects.get(name="both")), coders={"ann": "ann", "bo": "bo"})
    assert (grades_of(study, "ann"), labels_of(study, "ann"), labels_of(study, "bo")) == (
        ["met"] * 3,
        ["dry"],
        ["warm"],
    )
    run("export", "both", "--format", "wide", "--output", path := tmp_path / "wide.jsonl")
    assert json.loads(path.read_text())["ann.rubric_score"] == 0.5
    run("import", "both", path, "--coder=ann=ann", "--coder=bo=bo", "--final=final")
    assert (responses("attributes"), Rating.objects.count()) == ([{}], 2)


def test_a_stored_rubric_is_never_replaced(study, load):
    load([EXAMPLE])
    with pytest.raises(Refusal, match=r"record 1, column 'rubric_items'.* is stored with another rubric"):
        load(results(grade(True, True, rubric=RUBRIC[:2])))
    with pytest.raises(Refusal, match="lists 2 grades"):
        load([{"id": "p", "ann": [True, True]}], coders={"ann": "ann"})


@pytest.mark.parametrize("rater", [{"coders": {"ann": "g"}}, {"mappers": {"m": "g"}}, {"final": "g"}])
def test_a_rubric_must_fit_the_grades_that_came_first(study, load, rater):
    load([{"id": "p", "response": "Rest.", "g": [True, False, True]}], **rater)
    before = count_rows()
    with pytest.raises(Refusal, match=r"line 1, .*already has a grade of criterion_3, and this rubric has 2 criteria"):
        load([{"id": "p", "rubric": RUBRIC[:2]}])
    assert count_rows() == before
    load([{"id": "p", "rubric": RUBRIC}])
    assert labels_of(study, next(iter(rater.get("coders") or rater.get("mappers") or rater))) == ["0.25"]


def test_a_rubric_that_was_saved_again_is_the_same(study, load):
    load([{"id": "p", "rubric": [{"criterion": "Names\nthe café.", "points": 2}]}])
    again = [{"criterion": "Names\r\nthe cafe\u0301. ", "points": "2.0", "tags": ["axis:place"], "criteria_met": True}]
    load([{"id": "p", "rubric": again}])
    assert Item.objects.get().rubric == [{"criterion": "Names\nthe café.", "points": 2, "tags": ["axis:place"]}]
    assert labels_of(study, "judge") == ["1"]


def test_undoing_takes_a_rubric_back_until_it_has_been_graded(study, load):
    assert "Items with no rubric" in said(load([{"id": "p", "response": "Rest."}]))
    undo_import(study, load([EXAMPLE]).import_id)
    assert Item.objects.get().rubric == []
    number = load([{"id": "p", "rubric": RUBRIC}]).import_id
    rate(study.responses.get(), "ann", {"criterion_1": "met"})
    with pytest.raises(Refusal, match="later work rests on it: 1 rating"):
        undo_import(study, number)


def test_elsewhere_a_rubric_is_an_attribute(run, write):
    run("create", "plain", "--codebook", "care-bench")
    file = write([{"id": "p", "rubrics": RUBRIC}])
    with pytest.raises(CommandError, match=r"no \[rubric\]"):
        run("import", "plain", file, "--column", "rubric=rubrics")
    run("import", "plain", file)
    assert (Item.objects.get().rubric, list(Item.objects.get().attributes)) == ([], ["rubrics"])
