"""Nested, wide and unnamed tables, and the advice that gets each of them in."""

import json
import re
import shlex
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from django.core.management import CommandError
from openpyxl import Workbook

from annotation.errors import Refusal
from annotation.models import Rating
from tests.annotation.importing.reading import count_rows, labels_of, responses, said
from tests.builders import CODEBOOK, SECOND_FIELD, make_study

FRAME = pd.DataFrame({"response": ["Rest.", "Go.", "Hm."], "ann": ["home", "now", None], "id": ["p1", "p2", "p3"]})
ROWS = [("p1", "Rest."), ("p2", "Go."), ("p3", "Hm.")]
RESULTS = [
    {"id": f"r{n}", "testIdx": n // 2, "provider": {"id": "ab"[n % 2]}, "response": {"cost": 1, "output": f"Say {n}."}}
    for n in range(4)
]
BATCH = [
    {
        "id": f"batch_req_{n}",
        "custom_id": key,
        "response": {
            "status_code": 200,
            "request_id": f"a long id of request {n}",
            "body": {
                "choices": [{"message": {"role": "assistant", "content": text, "reasoning_content": "Well. " * n}}]
            },
        },
        "error": None,
    }
    for n, (key, text) in enumerate(ROWS)
]


GEMINI = [{"text": "A long thought about it.", "thought": True}, {"text": "Rest."}]
RESPONSES = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "A long thought about it."}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Rest."}]},
]
BLOCKS = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Rest"}, {"type": "text", "text": "now."}]
REFUSED = [
    {"id": "p2", "response": {"choices": [{"message": {"role": "assistant", "content": None, "refusal": "No."}}]}}
]


def wrap(column, value):
    return [{"id": "p1", column: value}]


def ratings():
    return sorted(
        Rating.objects.values_list("rater__name", "response__item__key", "response__system", "values__urgency")
    )


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("content", "stored"),
    [
        (BATCH, ROWS),
        (
            [{"doc_id": 0, "doc": {"q": "Cough?"}, "resps": [["Rest."]], "filtered_resps": ["home"], "filter": "none"}],
            [("0", "Rest.")],
        ),
        (
            json.dumps({"evalId": "e", "results": {"prompts": [{"raw": "{{q}}"}], "results": RESULTS}, "config": {}}),
            [("0", "Say 0."), ("0", "Say 1."), ("1", "Say 2."), ("1", "Say 3.")],
        ),
        (
            json.dumps(
                {"annotations": [{"prompt": "How urgent?"}], "instances": [{"id": k, "output": t} for k, t in ROWS]}
            ),
            ROWS,
        ),
        (wrap("response", {"candidates": [{"content": {"role": "model", "parts": GEMINI}}]}), [("p1", "Rest.")]),
        (wrap("response", {"body": {"output": RESPONSES}}), [("p1", "Rest.")]),
        (wrap("result", {"message": {"role": "assistant", "content": BLOCKS}}), [("p1", "Rest\n\nnow.")]),
        (
            wrap("response", {"choices": [{"message": {"role": "assistant", "content": "Go."}}]}) + REFUSED,
            [("p1", "Go."), ("p2", "No.")],
        ),
        (
            wrap("conversations", [{"from": "human", "value": "Cough?"}, {"from": "gpt", "value": "Rest."}]),
            [("p1", "Rest.")],
        ),
        ([{"doc_id": 0, "doc": {"answer": "A long reference."}, "resps": [["Rest."]]}], [("0", "Rest.")]),
        (",response\n5,Rest.\n7,Go.\n", [("5", "Rest."), ("7", "Go.")]),
        ("kind,response\na,Rest.\na,Go.\n", [("1", "Rest."), ("2", "Go.")]),
        ("WorkerId,HITId,response\nW1,H1,Rest.\nW2,H1,Rest.\n", [("H1", "Rest.")]),
        (
            "set_id,uid,prompt,response\n1,a,Cough?,Rest.\n1,b,Pain?,Go.\n2,c,Cut?,Hm.\n",
            [("a", "Rest."), ("b", "Go."), ("c", "Hm.")],
        ),
    ],
    ids=lambda value: "",
)
def test_following_the_advice_gets_the_file_in(run, study, write, content, stored):
    path, options = str(write(content)), {}
    for _ in range(5):
        try:
            output = run("import", "trial", path, "--dry-run", *options)
        except CommandError as error:
            output = str(error)
        for flag, value in re.findall(r"give (--column|--records) ('[^']+'|\S+?)[.,]?(?=\s|$)", output):
            options |= {f"{flag}={shlex.split(value)[0]}": None} if "COL" not in value else {}
    run("import", "trial", path, *options)
    assert responses("item__key", "text") == stored


def test_the_lists_of_records_are_named_when_the_choice_is_open_or_wrong(load):
    document = json.dumps({"run": {"train": [{"id": 1}], "test": [{"id": 2}, {"id": 3}]}})
    for records in (None, "run.tests"):
        with pytest.raises(Refusal, match=r"run\.test \(2, with id\); run\.train \(1, with id\)"):
            load(document, records=records)
    assert load(document, records="run.train").files[0].rows == 1


@pytest.mark.parametrize("as_csv", [False, True])
def test_a_list_in_each_row_becomes_rows(load, as_csv):
    outputs = [{"id": "x", "model": "north", "text": "Rest."}, {"id": "y", "model": "south", "text": "Go."}]
    rows = [{"id": "p1", "prompt": "Cough?", "outputs": outputs}, {"id": "p2", "prompt": "Pain?", "outputs": []}]
    summary = load(
        pd.DataFrame(rows).to_csv(index=False) if as_csv else rows, records="outputs", columns={"response": "text"}
    )
    assert responses("item__key", "system", "text") == [("p1", "north", "Rest."), ("p1", "south", "Go.")]
    assert (summary.counts["items"]["new"], summary.files[0].attributes) == (2, ["outputs.id"])


@pytest.mark.parametrize("indexed", [False, True], ids=["ids in a column", "ids in the index"])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "lists"])
def test_every_orientation_of_a_frame_is_read(load, study, orient, indexed):
    frame = FRAME.set_index("id") if indexed else FRAME
    lists = FRAME.astype(object).where(FRAME.notna(), None).to_dict("list")
    load(json.dumps(lists) if orient == "lists" else frame.to_json(orient=orient), coders={"ann": "ann"})
    assert (responses("item__key", "text"), labels_of(study, "ann")) == (ROWS, ["home", "now", None])


def test_rows_that_are_lists_are_read_with_a_header_or_without(load):
    load(FRAME.to_json(orient="values"), columns={"item": "column_3", "response": "column_1"})
    assert not load(json.dumps([["id", "response"], *ROWS])).counts["items"]["new"]
    assert responses("item__key", "text") == ROWS


def test_an_index_that_only_counts_is_no_attribute(load, study):
    assert "index of row numbers was left out" in said(load(FRAME[["id"]].to_csv(), FRAME[["id"]].to_json()))
    assert list(study.items.values_list("attributes", flat=True)) == [{}] * 3


@pytest.mark.parametrize(
    ("cell", "paths"),
    [
        ("['home', 'now']", ("votes.0", "votes.1")),
        (str(np.array(["home", "now"])), ("votes.0", "votes.-1")),
        (repr([np.str_("home"), np.str_("now")]), ("votes[0]", "votes[1]")),
        ('c("home", "now")', ("votes.0", "votes.1")),
        (
            "{'gpt-4.1': 'home', 'Second Rater': {'v': None, 'all': ('now',)}}",
            ("votes.gpt-4.1", "votes.second_rater.all"),
        ),
        (json.dumps({"a": json.dumps({"b": "home"}), "c": ["now"]}), ("votes.a.b", "votes.c")),
    ],
)
def test_a_path_reaches_into_a_cell_that_spells_a_list_or_record(load, cell, paths):
    load(
        pd.DataFrame({"id": ["p1"], "votes": cell}).to_csv(index=False),
        coders=dict(zip(("w1", "w2"), paths, strict=True)),
    )
    assert ratings() == [("w1", "p1", "default", "home"), ("w2", "p1", "default", "now")]


def test_a_list_of_one_label_is_that_label(load, study):
    load(
        "id,gold,ann,gpt\np1,\"['home', 'visit']\",['home'],['now']\np2,['now'],[],[]\n",
        coders={"ann": "ann"},
        mappers={"gpt": "gpt"},
    )
    assert ratings() == [("ann", "p1", "default", "home"), ("gpt", "p1", "default", "now")]
    assert list(study.items.order_by("id").values_list("gold", flat=True)) == [["home", "visit"], ["now"]]
    with pytest.raises(Refusal, match="a list of 2 values is not a label"):
        load("id,ann\np1,['home' 'now']\n", coders={"ann": "ann"})


def test_rows_may_stop_short_only_if_all_do_and_no_role_is_cut(load):
    summary = load("id,response,Approve,Reject\np1,Rest.\np2,Go.\n")
    assert "stop short of 'Approve' and 'Reject'" in said(summary)
    for table in ("id,response,Approve\np1,Rest.,x\np2,Go.\n", "id,model,response\np1,Rest.\np2,Go.\n"):
        with pytest.raises(Refusal, match="the row has 2 cells"):
            load(table)


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_write_table_is_read_with_its_row_names(load, delimiter):
    rows = [["id", "response"], ["1", "p1", "Rest, and drink."], ["2", "p2", "Go."]]
    table = "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)
    with pytest.raises(Refusal, match=r"written as \\\".*write\.csv"):
        load(table.replace("Go.", 'A 2\\"-cut'))
    load(table.replace("Go.", 'Say \\"go\\" now, in C:\\x'))
    assert responses("item__key", "text") == [("p1", "Rest, and drink."), ("p2", 'Say "go" now, in C:\\x')]


def test_a_strict_workbook_is_refused_as_one(load):
    Workbook().save(saved := BytesIO())
    with ZipFile(saved) as ordinary, ZipFile(strict := BytesIO(), "w") as archive:
        for name in ordinary.namelist():
            spaces = b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/spreadsheetml/main"
            archive.writestr(name, ordinary.read(name).replace(*spaces))
    with pytest.raises(Refusal, match=r"Strict Open XML.*Excel Workbook"):
        load(strict.getvalue())


def test_a_column_for_each_system(load):
    table = "id,prompt,gpt-4.1,south,topic\np1,Cough?,Rest.,Go.,lungs\np2,Pain?,Hm.,,legs\n"
    load(table, across={"system": "gpt-4.1, South"}, empty_is_no_answer=True)
    assert responses("item__key", "system", "text", "attributes__topic") == [
        ("p1", "gpt-4.1", "Rest.", "lungs"),
        ("p1", "south", "Go.", "lungs"),
        ("p2", "gpt-4.1", "Hm.", "legs"),
        ("p2", "south", "", "legs"),
    ]
    load(
        [{"id": "p1", "by": {"gpt-4.1": "home", "south": "now"}}],
        across={"system": "by.gpt-4.1,by.south"},
        mappers={"j": "response"},
    )
    assert ratings() == [("j", "p1", "gpt-4.1", "home"), ("j", "p1", "south", "now")]


def test_a_column_for_each_item(load):
    table = 'id,started,"Rest, then?",007\nann,9:00,home,now\nbo,9:30,visit,\n'
    with pytest.raises(Refusal, match="give --column coder=id"):
        load(table, across={"item": "Rest, then?,007"})
    options = {"across": {"item": "Rest, then?,007"}, "columns": {"coder": "id"}, "constants": {"system": "north"}}
    with pytest.raises(Refusal, match="line 3, column 3: 'visti' is not a label"):
        load(table.replace("visit", "visti"), **options)
    assert "left out, as they describe a rater's row and no item: 'started'" in said(load(table, **options))
    assert ratings() == [
        ("ann", "007", "north", "now"),
        ("ann", "Rest, then?", "north", "home"),
        ("bo", "Rest, then?", "north", "visit"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"across": {"repeat": "a"}}, "Choose system or item"),
        ({"across": {"system": "a", "item": "b"}}, "Choose system or item"),
        ({"across": {"system": ""}}, "needs the names of its columns"),
        ({"across": {"system": "a,c"}}, "no column 'c'"),
        ({"across": {"system": "z*"}}, r"no column 'z\*'"),
        ({"across": {"system": "a"}, "constants": {"system": "x"}}, "also given"),
        ({"across": {"system": "a"}}, "has a column 'response'"),
        ({"records": "a"}, "'a' is not a list"),
        ({"records": "rows"}, "no column 'rows'"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(load, options, message):
    with pytest.raises(Refusal, match=message):
        load("id,a,b,response\np1,x,y,z\n", **options)
    assert not any(count_rows())


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("id,judge\np1,now\n", {"mappers": {"gpt": "judge"}}),
        ("id,label\np1,now\n", {"constants": {"mapper": "gpt"}}),
        ("key,who,verdict\np1,gpt,now\n", {"columns": {"item": "key", "mapper": "who", "label": "verdict"}}),
    ],
)
def test_an_option_applies_to_the_file_that_has_its_column(load, labels, options):
    answers = "id,model,response\np1,north,Go.\n"
    with pytest.raises(Refusal, match="has no column"):
        load(answers, answers, **options)
    assert "has nothing under the name given" in said(load(answers, labels, **options))
    assert ratings() == [("gpt", "p1", "north", "now")]


def test_labels_are_not_dropped_for_want_of_their_raters_column(load):
    with pytest.raises(Refusal, match="no column 'who'"):
        load("id,who,label\np1,ann,now\n", "id,label\np2,home\n", columns={"coder": "who"})


@pytest.mark.parametrize(
    ("header", "cell", "options", "advice"),
    [
        ("response", "Say {n}.", {}, "--column system=source"),
        ("judge", "{label}", {"mappers": {"judge": "judge"}}, "--column system=source"),
        ("response", "Say {n}.", {"constants": {"system": "north"}}, "--column condition=source"),
        ("prompt", "Ask {n}.", {}, "--column item=id+source"),
    ],
)
def test_rows_that_lack_a_part_of_their_key_are_one_problem(load, header, cell, options, advice):
    cells = (cell.format(n=n, label=("home", "now")[n // 20]) for n in range(40))
    table = f"id,time,source,{header}\n" + "".join(f"p{n % 20},{n},{'ab'[n // 20]},{c}\n" for n, c in enumerate(cells))
    with pytest.raises(Refusal) as refusal:
        load(table, **options)
    assert refusal.value.total == 1
    assert f"20 rows repeat an earlier row's key in this way. 'source' tells those rows apart: give {advice}." in str(
        refusal.value
    )


def test_a_path_that_cannot_enter_a_cell_loses_no_label(load, study):
    load("id,votes\np1,\"['home', <NA>]\"\n", coders={"a": "votes.0", "b": "votes.1"})
    assert ratings() == [("a", "p1", "default", "home")]
    for options in ({"coders": {"a": "votes.0"}}, {"columns": {"gold": "votes.0"}}):
        with pytest.raises(Refusal, match=r"line 3.*'home' is not a list or a record"):
            load("id,votes\np1,['home']\np2,home\n", **options)
    replies = ['```json\n{"label": "now"}\n```', "I cannot rate this.", None]
    load(
        [{"id": f"p{n}", "model": "default", "judge": r} for n, r in enumerate(replies, 1)],
        mappers={"j": "judge.label"},
    )
    assert labels_of(study, "j") == ["now", "failed", None]


def test_a_file_of_nothing_but_errors_is_read(load):
    options = {"columns": {"response": "response.body.text", "error": "error"}}
    load([{"id": "p1", "response": None, "error": {"code": "expired"}}], **options)
    assert responses("failure") == ['{"code": "expired"}']
    with pytest.raises(Refusal, match="no row has a value"):
        load([{"id": "p2", "response": {"output": "Go."}, "error": None}], **options)


@pytest.mark.parametrize(
    ("header", "across"),
    [
        ("north,south,north_label,label_south", "north,south"),
        ("north.text,south.text,North Label,South Label", "*.text"),
    ],
)
def test_a_wide_files_labels_go_to_their_own_system(load, header, across):
    table, options = f"id,{header},judge\np1,Rest.,Go.,home,now,visit\n", {"across": {"system": across}}
    with pytest.raises(Refusal, match="'judge' would give every system in a row the same label"):
        load(table, mappers={"j": "judge"}, **options)
    load(table, mappers={"j": "north_label"}, **options)
    assert ratings() == [("j", "p1", "north", "home"), ("j", "p1", "south", "now")]


def test_a_form_may_ask_several_fields_of_each_item(load):
    study = make_study("two", CODEBOOK + SECOND_FIELD)
    table = "Email Address,Q_Language,Q1,Q1_tone,Q2,Q2_tone\na@example.org,EN,home,calm,now,alarmed\n"
    with pytest.raises(Refusal, match="coder=Email Address"):
        load(table, into=study, across={"item": "Q*"})
    load(table, into=study, across={"item": "Q1,Q2"}, columns={"coder": "EMAILADDRESS"})
    assert (labels_of(study, "a@example.org"), labels_of(study, "a@example.org", "tone")) == (
        ["home", "now"],
        ["calm", "alarmed"],
    )


def test_wide_columns_of_labels_are_pointed_out(load):
    assert "add --mapper NAME=response" in said(load("id,north,south\np1,home,now\n", across={"system": "north,south"}))


def test_a_labelling_tools_options_and_sessions_are_not_advised(load):
    offered = {"_input_hash": 7, "_session_id": "s", "options": [{"id": "home"}, {"id": "now"}]}
    rows = [offered | {"_annotator_id": name, "accept": [label]} for name, label in (("ann", "home"), ("bo", "now"))]
    with pytest.raises(Refusal, match=r"(?s)label=accept\.0.*item=_input_hash"):
        load(rows, columns={"coder": "_annotator_id"})
