import json

import pytest

from annotation.errors import Refusal
from annotation.models import Item
from tests import builders
from tests.annotation.importing.reading import count_rows, labels_of, responses, said

TWO_SYSTEMS = "item,system,response\n1,a,Rest.\n1,b,Go.\n"
PROMPTED = "item,system,condition,response\n1,a,prompted,Rest.\n"


def test_ids_stay_distinct_text(load):
    load("id,prompt\n007,a\n7,b\n1e5,c\n12_3,d\n1_23,e\n")
    load("x,y\na+b,c\na,b+c\n", columns={"item": "x+y"})
    assert Item.objects.count() == 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_a_spreadsheet_saves_it(load, study, encoding):
    text = "My results;;\r\n\r\nPrefix ID;RESPONSE;Ana\r\n1;38.5 °C, naïve; self-CARE \r\n;;\r\n"
    load(text.encode(encoding), coders={"ana": "ana"})
    assert responses("item__key", "system", "text") == [("1", "default", "38.5 °C, naïve")]
    assert labels_of(study, "ana") == ["home"]


def test_odd_text_is_kept_whole_or_reported(load):
    texts = ["é" * 140_000, "a\u2028b\x85c", "nul\0 half\ud83d"]
    summary = load([{"item": index, "response": text} for index, text in enumerate(texts)])
    assert responses("text") == [*texts[:2], "nul\ufffd half\ufffd"]
    assert "line 3: a NUL" in said(summary)


def test_the_earlier_name_wins_and_the_rest_are_attributes(load):
    summary = load("id,item_id,topic\n9,1,skin\n", "item,response,tokens\n1,Rest.,5\n")
    assert summary.files[0].roles == {"item": "column 'item_id'"}
    assert responses("item__attributes", "attributes") == [({"id": "9", "topic": "skin"}, {"tokens": "5"})]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("together", [True, False])
def test_gold_joins_by_key(load, order, together):
    files = ["item,gold\n2,now/visit\n9,home\n1,home\n", "item,response\n1,A\n2,B\n3,C\n"][::order]
    summary = load(*files) if together else [load(file) for file in files][-1]
    assert dict(responses("text", "item__gold")) == {"A": ["home"], "B": ["visit", "now"], "C": []}
    assert "without gold (1): '3'" in said(summary)
    assert "no response (1): '9'" in said(summary)


def test_the_same_file_changes_nothing_and_a_changed_text_is_refused(load):
    load(TWO_SYSTEMS)
    before = count_rows()
    assert load(TWO_SYSTEMS).import_id is None
    with pytest.raises(Refusal, match=r"line 3, column 'response'.*never replaced"):
        load(TWO_SYSTEMS.replace("Go.", "Run.") + "2,a,New.\n")
    assert count_rows() == before


def test_rows_without_a_system(load, study):
    load("item,ana\n1,now\n", PROMPTED.replace("response", "response,ana").replace(".", ".,"), coders={"ana": "ana"})
    assert responses("system", "condition") == [("a", "prompted")]
    assert labels_of(study, "ana") == ["now"]
    load("item,system,condition,response\n1,a,plain,Go.\n")
    with pytest.raises(Refusal, match=r"2 responses.*--set condition="):
        load("item,system,ana\n1,a,now\n", coders={"ana": "ana"})
    load("item,response\n1,Wait.\n", constants={"system": "b"})
    with pytest.raises(Refusal, match=r"3 responses.*--set system="):
        load("item,ana\n1,now\n", coders={"ana": "ana"})


def test_no_twin_is_made_in_silence(load):
    load(PROMPTED, "item,system,m\n1,a,x\n2,a,y\n")
    assert responses("item__key", "condition") == [("1", "prompted"), ("2", "")]
    assert "beside one that lacks" in said(load(PROMPTED.replace("1,", "2,")))


@pytest.mark.parametrize(
    "spelled", ["It hurts.\n1", "Patient turn 1: It hurts.\n\nPatient turn 2: 1", "1. It hurts.\n2. 1"]
)
@pytest.mark.parametrize("order", [1, -1])
def test_turns_win_over_a_text_that_spells_them(load, spelled, order):
    cell = json.dumps(["It hurts.", "1"]).replace('"', '""')
    for file in [f'item,input_patient_turns\n1,"{cell}"\n', [{"item": 1, "prompt": spelled}]][::order]:
        load(file)
    assert [turn["text"] for turn in Item.objects.get().turns] == ["It hurts.", "1"]


@pytest.mark.parametrize("other", ["15 mg", "5 mg twice", "-5 mg", "Patient is a baby\n5 mg"])
def test_another_prompt_is_refused(load, other):
    load("item,prompt\n1,5 mg\n")
    with pytest.raises(Refusal, match="another prompt"):
        load([{"item": 1, "prompt": other}])


def test_chat_messages_and_paths(load):
    messages = [{"role": role, "content": role.upper()} for role in ("system", "user", "assistant")]
    record = {"id": 1, "messages": messages, "output": {"choices": [{"text": "Rest."}]}}
    with pytest.raises(Refusal, match="Did you mean 'text'"):
        load([record], columns={"response": "output.choices.0.txt"})
    load([record], columns={"prompt": "messages", "response": "output.choices.0.text"})
    turns = [{"role": "user", "text": "USER"}, {"role": "assistant", "text": "ASSISTANT"}]
    assert responses("item__turns", "text") == [(turns, "Rest.")]


def test_failed_and_blank_generations(load, study):
    file = "item,model,response,generation_failed,error_message\n1,a,,True,Timeout\n2,a,,False,\n"
    assert "Blank responses" in said(load(file))
    assert responses("failure") == ["Timeout", ""]
    load(file, empty_is_no_answer=True)
    assert labels_of(study, "final") == ["NO_ANSWER", "NO_ANSWER"]
    load("item,model,response\n1,a,Rest.\n")
    assert not load(file).changes
    assert responses("text", "failure") == [("Rest.", ""), ("", "The response was empty.")]


def test_a_study_of_prompts_gets_one_response_an_item(load):
    study = builders.make_study("prompts", 'subject = "prompt"\n' + builders.CODEBOOK)
    load("item,prompt,model\n1,Why?,x\n1,Why?,y\n2,How?,x\n", into=study)
    load("item,label\n2,now\n", into=study, constants={"mapper": "m"})
    assert responses("system", "text") == [("default", "")] * 2
    assert labels_of(study, "m") == [None, "now"]


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("item,response\n", {}, "no rows"),
        ("item,gold,gold\n1,a,b\n", {}, "repeated"),
        ('item,response\n1,ok\n2,"open\n', {}, "line 3"),
        ("item,system,response\n1,a,ok\n2,a\n", {}, "line 3"),
        ('{"item": 1}\n{"item": 2, "resp', {}, "line 2"),
        ("item,response\n1,A\n1,B\n", {}, "line 3.*second text.*line 2"),
        ("item,gold\n1,now\n1,home\n", {}, "line 3, column 'gold'"),
        ("item,response\n,A\n", {}, "id is blank"),
        ("key,response\n1,A\n", {}, "--column item=key"),
        ("item,answer\n1,A\n", {"columns": {"response": "anser"}}, "Did you mean 'answer'"),
        ("item,answer\n1,A\n", {"columns": {"respons": "answer"}}, "Did you mean 'response'"),
        ("item,x\n1,now\n", {"columns": {"label": "x"}}, "whose labels"),
        ("item,generation_failed\n1,FALSCH\n", {}, "true or false"),
        ([{"item": 1, "response": {"text": "A"}}], {}, "response=response.text"),
    ],
)
def test_refusals(load, file, options, message):
    with pytest.raises(Refusal, match=message):
        load(file, **options)
    assert not any(count_rows())


def test_problems_are_reported_together(load):
    many = "item,ana,gold\n" + "".join(f"{number},visitt,\n" for number in range(30)) + "x,now,nov\n"
    with pytest.raises(Refusal) as refusal:
        load(many, "item,ana,ana\n1,,\n", coders={"ana": "ana"})
    for part in ("32 problems", "line 2, column 'ana'", "mean 'visit'", "mean 'now'", "'ana' is repeated", "12 more"):
        assert part in str(refusal.value)


def test_names_that_look_alike_are_pointed_out(load):
    summary = load("item,system,repeat\n1,alpha,a\n2,Alpha.,A\n")
    assert "system that look alike, kept apart (1): 'alpha', 'Alpha.'" in said(summary)
    assert "repeat that look alike" in said(summary)


def test_rows_of_the_wrong_width_are_reported_with_the_other_problems(load):
    with pytest.raises(Refusal) as refusal:
        load('item,gold\n1,now\n2\n3,soon\n4,now,x\n5,"now\n')
    for part in ("line 3: the row has 1 cell", "line 4, column 'gold'", "line 5: the row has 3", "line 6: a quote"):
        assert part in str(refusal.value)


@pytest.mark.parametrize("name", ["reply", "Model Answer", "output_text"])
def test_a_column_that_looks_like_the_missing_responses_is_pointed_out(load, name):
    assert f"{name!r} is kept as an attribute" in said(load(f"id,{name}\n1,Rest.\n"))
    assert "kept as an attribute" not in said(load(f"id,response,{name}\n2,Go.,Rest.\n"))
