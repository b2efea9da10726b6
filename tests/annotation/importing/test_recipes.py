"""Runs each line of the manual's table of recipes on a small invented file of that tool's shape."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from annotation.chat import join_turns
from annotation.models import Rating, Response

MANUAL = (Path(__file__).parents[3] / "docs" / "importing.md").read_text()
RECIPES = dict(re.findall(r"^\| (.+) \| (?:`(--.*)`|none) \|$", MANUAL.split("## Recipes")[1].split("\n## ")[0], re.M))
HIDDEN = {"role": "system", "content": "Arm B: advise caution."}
ASKED = {"role": "user", "content": "Cough?"}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def from_promptfoo(provider, response):
    prompt = {"raw": json.dumps([HIDDEN, ASKED]), "label": "chat.json"}
    ids = {"id": f"run-{provider}", "testIdx": 0, "promptIdx": ["north", "south"].index(provider)}
    return ids | {"provider": {"id": provider, "label": ""}, "prompt": prompt, "response": response, "success": False}


def from_lm_eval(filter):
    sent = "<|im_start|>system\nArm B.<|im_end|>\n<|im_start|>user\nCough?<|im_end|>\n<|im_start|>assistant\n"
    arguments = {"gen_args_0": {"arg_0": sent, "arg_1": {"until": ["\n\n"]}}}
    return {"doc_id": 0, "doc": {"q": "Cough?"}, "arguments": arguments, "resps": [["Rest."]], "filter": filter}


def from_batch(number, body=None, error=None):
    response = body and {"status_code": 400 if "error" in body else 200, "body": body}
    return {"id": f"batch_req_{number}", "custom_id": f"p{number}", "response": response, "error": error}


# By the recipe's title: its files, then the responses (item, system, prompt, text, failed) and ratings that they give.
TOOLS = {
    "R:": (
        ['"id" "prompt" "response" "predicted_label"\n"1" "p1" "Cough?" "NA" "home"\n"2" "p2" "Pain?" NA NA\n'],
        [("p1", "default", "Cough?", "NA", False)],
        [("direct", "p1", "home")],
    ),
    "pandas: `to_csv`": (
        [pd.DataFrame({"response": ["Rest.", "Go."]}, index=[4, 9]).to_csv()],
        [("4", "default", "", "Rest.", False), ("9", "default", "", "Go.", False)],
        [],
    ),
    "pandas: `to_json`": (
        [pd.DataFrame({"id": ["p1", "p2"], "response": ["Rest.", "Go."]}).to_json()],
        [("p1", "default", "", "Rest.", False), ("p2", "default", "", "Go.", False)],
        [],
    ),
    "Hugging Face": (
        [lines({"messages": [HIDDEN, ASKED, {"role": "assistant", "content": "Rest."}]})],
        [("1", "default", "Cough?", "Rest.", False)],
        [],
    ),
    "A column for each system": (
        ["id,question,MODEL_A,MODEL_B\np1,Cough?,Rest.,Go.\n"],
        [("p1", "MODEL_A", "Cough?", "Rest.", False), ("p1", "MODEL_B", "Cough?", "Go.", False)],
        [],
    ),
    "Qualtrics": (
        [
            "StartDate,ResponseId,Q_Language,Q1,Q2\nStart Date,Response ID,Language,How urgent?,How urgent?\n"
            + ",".join(
                f'"{{""ImportId"":""{name}""}}"' for name in ("startDate", "_recordId", "language", "QID1", "QID2")
            )
            + "\n2026-03-01 09:00:00,R_1,EN,Self-care,Emergency\n2026-03-01 10:00:00,R_2,EN,Appointment,\n"
        ],
        [("Q1", "default", "", "", False), ("Q2", "default", "", "", False)],
        [("R_1", "Q1", "home"), ("R_1", "Q2", "now"), ("R_2", "Q1", "visit")],
    ),
    "Google Forms": (
        ['Timestamp,Email Address,"Answer 1, cough",Answer 2\n2026/03/01 9:00,coder1@example.org,home,now\n'],
        [("Answer 1, cough", "default", "", "", False), ("Answer 2", "default", "", "", False)],
        [("coder1@example.org", "Answer 1, cough", "home"), ("coder1@example.org", "Answer 2", "now")],
    ),
    "MTurk": (
        [
            '"HITId","WorkerId","Input.id","Answer.label","Approve","Reject"\n"H1","W1","p1","home"\n"H1","W2","p1","now"'
        ],
        [("p1", "default", "", "", False)],
        [("W1", "p1", "home"), ("W2", "p1", "now")],
    ),
    "doccano": (
        [lines({"id": 1, "text": "Rest.", "label": ["home"], "Comments": []}, {"id": 2, "text": "Go.", "label": []})],
        [("1", "default", "", "Rest.", False), ("2", "default", "", "Go.", False)],
        [("NAME", "1", "home")],
    ),
    "promptfoo": (
        [
            json.dumps(
                {
                    "evalId": "eval-1",
                    "results": {
                        "prompts": [{"raw": "{{q}}", "id": "a"}],
                        "results": [
                            from_promptfoo("north", {"output": "Rest."}),
                            from_promptfoo("south", {"error": "429"}),
                        ],
                    },
                    "config": {"providers": [{"id": "north"}, {"id": "south"}]},
                }
            )
        ],
        [("0", "north", "Cough?", "Rest.", False), ("0", "south", "Cough?", "", True)],
        [],
    ),
    "lm-eval": (
        [lines(from_lm_eval("strict"), from_lm_eval("flexible"))],
        [("0", "NAME", "Cough?", "Rest.", False)],
        [],
    ),
    "OpenAI batch": (
        [
            lines(
                *({"custom_id": f"p{n}", "method": "POST", "body": {"messages": [HIDDEN, ASKED]}} for n in (1, 2, 3))
            ),
            lines(
                from_batch(2, {"error": {"message": "Too long."}}),
                from_batch(1, {"choices": [{"message": {"role": "assistant", "content": "Rest.", "refusal": None}}]}),
                from_batch(3, error={"code": "batch_expired"}),
            ),
        ],
        [
            ("p1", "NAME", "Cough?", "Rest.", False),
            ("p2", "NAME", "Cough?", "", True),
            ("p3", "NAME", "Cough?", "", True),
        ],
        [],
    ),
    "[Label Studio]": (
        [
            json.dumps(
                [
                    {
                        "id": 7,
                        "data": {"prompt": "Cough?", "response": "Rest."},
                        "annotations": [
                            {"completed_by": 1, "result": [{"from_name": "urgency", "value": {"choices": ["home"]}}]}
                        ],
                    }
                ]
            )
        ],
        [("7", "default", "Cough?", "Rest.", False)],
        [("annotator-1", "7", "home")],
    ),
    "[Inspect AI]": (
        [
            json.dumps(
                {
                    "version": 2,
                    "status": "success",
                    "eval": {"task": "triage", "model": "north", "dataset": {}},
                    "samples": [
                        {
                            "id": "p1",
                            "epoch": 1,
                            "input": [HIDDEN, ASKED],
                            "target": "home",
                            "output": {
                                "choices": [
                                    {"message": {"role": "assistant", "content": "Rest."}, "stop_reason": "stop"}
                                ]
                            },
                        }
                    ],
                }
            )
        ],
        [("p1", "north", "Cough?", "Rest.", False)],
        [],
    ),
}


def test_every_recipe_has_a_file():
    assert [next(tool for tool in TOOLS if title.startswith(tool)) for title in RECIPES] == list(TOOLS)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_recipe_reads_its_tools_file(run, study, write, tool):
    contents, responses, ratings = TOOLS[tool]
    [options] = (options for title, options in RECIPES.items() if title.startswith(tool))
    run("import", study.name, *(str(write(content)) for content in contents), *shlex.split(options))
    stored = Response.objects.values_list("item__key", "system", "item__turns", "text", "failure")
    assert sorted((key, by, join_turns(turns), text, bool(why)) for key, by, turns, text, why in stored) == responses
    assert sorted(Rating.objects.values_list("rater__name", "response__item__key", "values__urgency")) == ratings
