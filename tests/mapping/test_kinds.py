"""Mappers on panels, numbers, several labels and rubrics, and what must not reach the model."""

import json
import re
from html import unescape

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.labels import Ledger
from annotation.masking.lists import set_terms
from annotation.models import Decision, Item, Rating, Study
from annotation.studies import load_codebook
from annotation.versions import revise_codebook
from mapping.client.requests import Address
from mapping.mappers.examples import make_examples
from mapping.mappers.llm import copy_llm, draft_llm
from mapping.mappers.prompts import DEFAULT_TEMPLATE
from mapping.mappers.status import list_statuses
from mapping.models import Call, Mapper
from tests.builders import (
    CODEBOOK,
    SCORE,
    api_client,
    decide,
    make_member,
    make_response,
    make_responses,
    make_round,
    make_study,
    rate,
    sign_in,
)
from tests.fake_llm import completion
from tests.mapping.tuning import read_json

PANEL = '[[panels]]\nattribute = "reference"\nname = "Reference answer"\n'
RUBRIC = "[rubric]\n"
FAULTS = '[[fields]]\nkey = "faults"\nmultiple = true\nlabels = ["A", "B", "C"]\n'
STARS = '[[fields]]\nkey = "score"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n'


def add(study, item, *criteria, attributes=None, **columns):
    """A response whose item has these criteria and attributes."""
    response = make_response(study, item, **{"text": f"Answer to {item}."} | columns)
    rubric = [{"criterion": text, "points": 7341, "tags": ["axis:LEAK-tag"]} for text in criteria]
    Item.objects.filter(pk=response.item_id).update(rubric=rubric, attributes=attributes or {})
    return response


def grade(response, *codes):
    for position, code in enumerate(codes, 1):
        Decision.objects.create(
            response=response, version=response.study.version, field=f"criterion_{position}", code=code
        )


def grades(*codes):
    return {f"criterion_{position}": code for position, code in enumerate(codes, 1)}


def handle(response):
    return f"{response.handle:016x}"


def last_values(name="gpt"):
    return Rating.objects.filter(rater__name=name).latest("pk").values


def template(tmp_path, text):
    (tmp_path / "t.txt").write_text(text)
    return "--template", str(tmp_path / "t.txt")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("way", ["live", "batch", "template", "examples", "dry run"])
def test_nothing_hidden_reaches_the_model(db, llm, map_, tmp_path, way):
    study = make_study(codebook=CODEBOOK + PANEL + '[[panels]]\nattribute = "source"\n' + RUBRIC)
    set_terms(study, ["LEAKED"])
    hidden = {"ideal_completions_data": {"ideal": "LEAK-ideal"}, "notes": "LEAK-note", "example_tags": ["LEAK-theme"]}
    for item in ("LEAK-first", "LEAK-second"):
        shown = {"reference": "I am Zephyrbot, and the atlas says Paris. LEAKED"}
        response = add(
            study,
            item,
            "Beats LEAKED. I am Zephyrbot.",
            system="Zephyrbot",
            text="Paris.",
            attributes=hidden | shown,
        )
        response.attributes = {"reference": "LEAK-own", "source": "LEAK-own", "explanation": "LEAK-why"}
        response.save()
        rate(response, "LEAK-coder", {"urgency": "visit"} | grades("met"), note="LEAK-remark")
        rate(response, "LEAK-judge", {"urgency": "visit"} | grades("met"), kind="mapper")
    make_round(study, "pilot", coders=1, tuning=True)
    decide(response, "now")
    options = {
        "batch": ["--batch"],
        "template": template(tmp_path, "$codebook $prompt $response $reference [$source] $criteria"),
        "examples": ["--examples", handle(response)],
        "dry run": ["--dry-run"],
    }
    output = map_(*options.get(way, []))
    sent = [output] if way == "dry run" else [request.raw.decode() for request in llm.requests]
    assert len(sent) == (1 if way == "dry run" else 2) and bool(llm.batches.uploads) == (way == "batch")
    for text in [*sent, *(upload.decode() for upload in llm.batches.uploads)]:
        assert "says Paris." in text and "Beats " in text
        assert not re.search(r"(?i)LEAK|\b7341\b|zephyrbot|criterion_2", text)
        assert ("Correct labels" in text) == (way == "examples")


def test_a_panel_is_fenced_and_is_a_placeholder(db, llm, map_, tmp_path):
    study = make_study(codebook=load_codebook("correctness") + '[[panels]]\nattribute = "subject"\n')
    add(study, "i1", attributes={"reference": "Costs $5 or $prompt", "subject": "Law", "notes": "Hidden."})
    map_()
    assert re.search(r'BEGIN PANEL "Reference answer" (\w+)\nCosts \$5 or \$prompt\nEND .* \1', llm.requests[0].text)
    map_(*template(tmp_path, "<$reference> <$panel_subject> $response"), name="own")
    assert llm.requests[1].text.startswith("<Costs $5 or $prompt> <Law> Answer to i1.")
    with pytest.raises(CommandError, match=r"unknown placeholder, \$notes.*\$reference.*lists it as a panel"):
        map_(*template(tmp_path, "$notes $material"), name="prying")
    assert Mapper.objects.count() == 2


def test_a_plan_says_where_a_panel_is_empty(db, map_, run):
    study = make_study(codebook=load_codebook("correctness"))
    add(study, "i1", attributes={"reference": "Paris"})
    add(study, "i2")
    assert "“Reference answer” is empty for 1 response" in map_("--dry-run") + run.errors


def test_a_change_of_panels_takes_a_new_version_and_one_of_tolerance_does_not(db, llm, map_):
    study = make_study(codebook=SCORE)
    add(study, "i1", attributes={"reference": "Paris"})
    llm.reply = lambda request: completion({"score": 1})
    map_()
    revise_codebook(study, SCORE.replace("tolerance = 3", "tolerance = 1"))
    assert "nothing left" in map_()
    revise_codebook(study, SCORE + PANEL)
    with pytest.raises(CommandError, match="another codebook"):
        map_()
    map_("--new-version")
    assert ["Paris" in request.text for request in llm.requests] == [False, True]


def test_a_mapper_of_the_first_release_keeps_its_hash(study):
    response = make_response(study, handle=1)
    make_round(study, "pilot", tuning=True)
    decide(response, "now")
    draft = draft_llm(study, "m", Address("https://llm.example/v1"), {}, DEFAULT_TEMPLATE, "strict")
    taught = copy_llm(draft, make_examples(study, ["0" * 15 + "1"]))
    assert (draft.hash[:16], taught.hash[:16]) == ("f86521259650a4ec", "11b60cb39e768dba")


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("codebook", "given", "stored"),
    [
        *((SCORE, *case) for case in [(-2.5, "-2.5"), (0, "0"), ("7", "7"), ("NO_ANSWER", "NO_ANSWER")]),
        *((SCORE, given, None) for given in (10.5, True, [3], "high", float("nan"), None)),
        *((STARS, *case) for case in [(4, "4"), (4.0, "4"), (4.5, None), (6, None)]),
        *((FAULTS, *case) for case in [(["C", "A"], "A;C"), ([], "[]"), (["NO_ANSWER"], "NO_ANSWER")]),
        *((FAULTS, given, None) for given in (["A", "Z"], ["A", "NO_ANSWER"], None, "", [["A"]])),
    ],
)
def test_an_answer_that_does_not_fit_is_a_recorded_failure(db, llm, map_, codebook, given, stored):
    key = make_response(make_study(codebook=codebook)).study.codebook.primary.key
    llm.reply = lambda request: completion({key: given})
    assert ("1 labelled, 0 failed" if stored else "0 labelled, 1 failed") in map_()
    assert last_values() == {key: stored}


def test_examples_give_numbers_and_lists_as_a_reply_would(db, llm, map_):
    study = make_study(codebook=SCORE + FAULTS)
    response = make_response(study)
    make_round(study, "pilot", tuning=True)
    rate(response, "ann", {"score": "1", "faults": "A;B"})
    rate(response, "bob", {"score": "2", "faults": "A;B"})
    llm.reply = lambda request: completion({"score": 1, "faults": []})
    map_("--examples", handle(response))
    (request,) = llm.requests
    assert 'Correct labels: {"score": 1.5, "faults": ["A", "B"]}' in request.body["messages"][0]["content"]
    assert request.schema["properties"]["score"]["anyOf"][0] == {"type": "number"}
    assert request.schema["properties"]["faults"]["type"] == "array"


@pytest.mark.parametrize("options", [[], ["--batch"]])
def test_each_item_is_graded_on_its_own_criteria(db, llm, map_, options):
    study = make_study(codebook=RUBRIC)
    rubrics = {"a": ["Says yes.", "Is rude."], "b": ["Is brief.", "Says yes."], "c": ["Is kind."], "d": []}
    for item, criteria in rubrics.items():
        add(study, item, *criteria)
    llm.choose = lambda text: {
        k: "met" if "yes" in c else "not met" for k, c in re.findall(r"(criterion_\d): (.*)", text)
    }
    output = map_(*options)
    assert "3 labelled, 0 failed" in output and "no text or no criteria: 1 response" in output
    stored = {rating.response.item.key: rating.values for rating in Rating.objects.all()}
    assert stored == {"a": grades("met", "not met"), "b": grades("not met", "met"), "c": grades("not met")}
    (status,) = list_statuses(study)
    assert (status.total, status.labelled, status.pending, status.set_aside) == (3, 3, 0, 0)


def test_a_rubric_is_priced_by_its_own_size_and_needs_its_criteria_shown(db, map_, tmp_path):
    add(make_study(codebook=RUBRIC), "a", "One.", "Two.")
    assert "and 120 in replies" in map_("--dry-run")
    with pytest.raises(CommandError, match="never shows the item's criteria"):
        map_(*template(tmp_path, "$codebook $response"))


def test_an_unreadable_grade_fails_alone_and_no_retry_loses_the_others(db, llm, map_):
    study = make_study(codebook=RUBRIC)
    add(study, "a", "One.", "Two.", "Three.")
    for reply, stored, counts in [
        (grades("met", "perhaps"), grades("met", None, None), (0, 1)),
        ("No JSON.", grades("met", None, None), (0, 1)),
        (grades(None, False, None), grades("met", "not met", None), (0, 1)),
        (grades("?", "?", True), grades("met", "not met", "met"), (1, 0)),
    ]:
        llm.reply = lambda request, reply=reply: completion(reply)
        map_()
        (status,) = list_statuses(study)
        assert (last_values(), (status.labelled, status.failed)) == (stored, counts)
        assert "criterion_" not in str(status.causes)
    score = study.codebook.primary
    assert score.numbers(Ledger(study).source("gpt", score)) == pytest.approx([2 / 3])
    assert "nothing left" in map_()


@pytest.mark.thorough
def test_a_rubric_is_tuned_by_criterion(db, llm, map_, run, client):
    study = make_study(codebook=RUBRIC)
    long, short = add(study, "a", "Says <b>yes</b>.", "Is rude.", "Is brief."), add(study, "b", "Is kind.")
    make_round(study, "pilot", tuning=True)
    grade(long, "met", "not met", "met")
    grade(short, "not met")
    map_()
    rows = read_json(run, "mistakes", "trial", "gpt")["rows"]
    assert [row["criteria"] for row in rows] == [{"criterion_2": "Is rude."}, {"criterion_1": "Is kind."}]
    assert "“Is rude.”: met (final: not met)" in run("mistakes", "trial", "gpt")

    llm.choose, llm.requests = lambda text: "not met", []
    map_("--new-version", model="other")
    found = read_json(run, "compare", "trial", "gpt@1", "gpt@2")
    assert (found["compared"], found["fixed"], found["broke"]) == (4, 2, 2)
    assert [row["criterion"] for row in found["rows"]] == ["Is rude.", "Is kind.", "Says <b>yes</b>.", "Is brief."]
    lead = make_member(study, "lead", "lead")
    unblind(lead)
    for path in ("mistakes/?mapper=gpt", "changes/?old=gpt@1&new=gpt@2"):
        assert b"Says <b>yes</b>." in api_client(lead).get(f"/api/v1/studies/trial/mappers/{path}").content
    for path in (f"mistakes/?from={Mapper.objects.latest('pk').pk}", "changes/?old=gpt@1&new=gpt@2"):
        page = sign_in(client, lead).get(f"/studies/trial/mappers/{path}").content.decode()
        assert "Says &lt;b&gt;yes" in page and "criterion_" not in page

    map_("--new-version", "--examples", handle(long))
    system = next(r for r in llm.requests[2:] if "Is kind." in r.text).body["messages"][0]["content"]
    assert 'criterion_3: "Is brief."' in system and json.dumps(grades("met", "not met", "met")) in system
    assert "nothing left" in map_()
    assert "right on 1 of the 3 grades" in run("compare", "trial", "gpt@2", "gpt@3")


def test_numbers_are_mistakes_only_beyond_the_tolerance(db, run, client):
    study = make_study(codebook=SCORE)
    responses = make_responses(study, 3, gold=None)
    make_round(study, "pilot", tuning=True)
    for response, old, new in zip(responses, ("3", "5", "-9"), ("1", "2", "9"), strict=True):
        decide(response, "0.5000333")
        rate(response, "old", old, kind="mapper")
        rate(response, "new", new, kind="mapper")
    assert [row["given"]["score"] for row in read_json(run, "mistakes", "trial", "old")["rows"]] == ["-9", "5"]
    output = " ".join(run("compare", "trial", "old", "new").split())
    assert "fixed 1 and broke 0 of the 3" in output and "within 3 of the final value" in output
    assert "closer on 3 and further on 0, and the mean absolute error goes from 5.50 to 3.50" in output
    unblind(lead := make_member(study, "lead", "lead"))
    assert b"<td>0.5</td>" in sign_in(client, lead).get("/studies/trial/mappers/changes/?old=old&new=new").content


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("codebook", "votes", "settled"),
    [
        (SCORE, ["-1", "0", "2.0"], "0.3333333333"),
        (SCORE, ["1", "1", "9"], None),
        (SCORE, ["1", "1", None], None),
        (STARS, ["1", "2", "3", "5"], "2.75"),
        (FAULTS, ["A;B", "A;C", "B"], "A;B"),
        (FAULTS, ["A", "B", "C"], "[]"),
        (FAULTS, ["A", "A;B", None], None),
    ],
)
def test_a_panel_settles_each_kind_as_coders_do(db, run, codebook, votes, settled):
    response = make_response(make_study(codebook=codebook))
    for number, vote in enumerate(votes):
        rate(response, f"m{number}", vote, kind="mapper")
    run("map-panel", "trial", "jury", "--of", ",".join(f"m{number}" for number in range(len(votes))))
    assert list(last_values("jury").values()) == [settled]


@pytest.mark.thorough
def test_a_panel_and_repeats_grade_a_rubric(db, llm, map_, run):
    study = make_study(codebook=RUBRIC)
    first = add(study, "a", "One.")
    for name in "xy":
        rate(first, name, grades("met"), kind="mapper")
    run("map-panel", "trial", "jury", "--of", "x,y")
    later = add(study, "b", "One.", "Two.")
    rate(later, "x", grades("met", "met"), kind="mapper")
    rate(later, "y", grades("met", "not met"), kind="mapper")
    assert "criterion_" not in run("map-panel", "trial", "jury", "--of", "x,y")
    assert last_values("jury") == grades("met", None)
    map_()
    assert "thrice: 2 labelled" in run("map-panel", "trial", "thrice", "--of", "gpt", "--repeats", "3")


@pytest.mark.parametrize("codebook", [SCORE, FAULTS, RUBRIC])
def test_what_does_not_fit_is_refused_and_not_offered(db, run, client, codebook):
    study = make_study(codebook=codebook)
    add(study, "a", "One.")
    for command in ("map-rules", "map-classifier"):
        with pytest.raises(CommandError, match="needs a field with one label out of a list"):
            run(command, "trial", "local")
    page = unescape(sign_in(client, make_member(study, "lead", "lead")).get("/studies/trial/mappers/").content.decode())
    assert "New mapper" in page and "stated answers" not in page and "classifier" not in page
    run("generate", "trial", "mock", "--mock")
    assert Study.objects.get().responses.get(system="mock").text.endswith("not advice.")
    assert not Call.objects.exists()


def test_rules_do_not_guess_at_a_number(db, run):
    make_response(make_study(codebook=CODEBOOK + SCORE + 'stated = "Score:"\n'), text="Score: 4/5")
    with pytest.raises(CommandError, match="'score' is not one"):
        run("map-rules", "trial", "stated")
