"""One whole study, from an empty server to its downloads, through the API alone."""

import csv
import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from annotation.accounts.credentials import make_token
from annotation.accounts.members import ensure_user
from annotation.models import Exposure, User
from mapping.background import carry_out
from mapping.endpoints import add_endpoint
from tests.annotation.importing.test_rubrics import RUBRIC, grade, results
from tests.builders import CODEBOOK
from tests.fake_llm import FakeLLM

STUDY = "/api/v1/studies/trial/"
CODES = ("home", "visit", "now")


def client_of(name):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {make_token(ensure_user(name))}")
    return client


def expect(status, reply):
    assert reply.status_code == status, reply.content
    return b"".join(reply.streaming_content) if reply.streaming else reply.content and reply.json()


def upload(client, **options):
    """Alpha always advises what gold does, and beta always `home`."""
    rows = [
        f"i{n},{system},{CODES[n % 3]},Question {n},Go {CODES[n % 3] if system == 'alpha' else 'home'} {n}"
        for n in range(6)
        for system in ("alpha", "beta")
    ]
    file = SimpleUploadedFile("answers.csv", "\n".join(["item,system,gold,prompt,reply", *rows]).encode())
    return client.post(STUDY + "imports/", {"files": file, "column": "response=reply", **options}, format="multipart")


def read_advice(text):
    return next(code for code in CODES if f"Go {code}" in text)


@pytest.fixture
def llm(transactional_db):
    with FakeLLM(choose=read_advice) as llm:
        add_endpoint("lab", llm.url)
        yield llm


def test_a_whole_study(llm, run):
    lead = client_of("lee")
    User.objects.update(may_create_studies=True)
    expect(201, lead.post("/api/v1/studies/", {"name": "trial", "source": CODEBOOK}))
    reworded = {"source": CODEBOOK.replace("next step", "main step")}
    assert expect(200, lead.post(STUDY + "codebook/", reworded | {"dry_run": True}))["version"] is None
    assert expect(201, lead.post(STUDY + "codebook/", reworded))["version"] == 2
    assert expect(200, lead.get(STUDY + "codebook/?version=1"))["source"] == CODEBOOK

    assert expect(200, upload(lead, dry_run="true"))["counts"]["responses"]["new"] == 12
    expect(204, lead.delete(f"{STUDY}imports/{expect(201, upload(lead))['id']}/"))
    assert expect(200, lead.get(STUDY))["status"]["responses"] == 0
    expect(201, upload(lead))
    assert expect(200, upload(lead))["changes"] is False
    assert [row["files"] for row in expect(200, lead.get(STUDY + "imports/"))["results"]] == [["answers.csv"]]

    assert [row["name"] for row in expect(200, lead.get("/api/v1/endpoints/"))["results"]] == ["lab"]
    mapper = {"mapper": "gpt", "endpoint": "lab", "model": "m", "parameters": {"temperature": 0}}
    assert expect(200, lead.post(STUDY + "runs/", mapper | {"dry_run": True}))["plan"]["calls"] == 12
    assert expect(200, lead.get(STUDY + "runs/"))["count"] == 0
    number = expect(202, lead.post(STUDY + "runs/", mapper))["run"]["id"]
    assert expect(200, lead.post(f"{STUDY}runs/{number}/pause/"))["state"] == "pausing"
    carry_out(number)
    assert expect(200, lead.get(f"{STUDY}runs/{number}/"))["state"] == "paused"
    assert expect(200, lead.post(f"{STUDY}runs/{number}/resume/"))["state"] == "running"
    carry_out(number)
    (listed,) = expect(200, lead.get(STUDY + "mappers/"))["results"]
    assert (listed["labelled"], listed["run"]["state"], len(llm.requests)) == (12, "done", 12)
    assert expect(200, lead.post(STUDY + "runs/", mapper))["run"] is None
    assert "other settings" in expect(400, lead.post(STUDY + "runs/", mapper | {"model": "n"}))["error"]["message"]

    drawn = expect(201, lead.post(STUDY + "rounds/", {"name": "main", "per_system": 4, "seed": 1}))
    assert [(stratum["size"], stratum["drawn"]) for stratum in drawn["strata"]] == [(6, 4), (6, 4)]
    assert expect(200, lead.post(STUDY + "rounds/main/top-up/", {"all": True}))["responses"] == 12
    for name, role in (("ana", "coder"), ("ben", "coder"), ("jo", "adjudicator")):
        assert "/join/" in expect(201, lead.post(STUDY + "members/", {"username": name, "role": role}))["link"]
    for name in ("ana", "ben"):
        coder = client_of(name)
        while (reply := coder.post(STUDY + "next/")).status_code == 200:
            task = reply.json()
            code = "visit" if (name, task["response"]) == ("ben", "Go now 2") else read_advice(task["response"])
            expect(200, coder.put(f"/api/v1/assignments/{task['assignment']}/", {"values": {"urgency": code}}))

    judge = client_of("jo")
    (dispute,) = expect(200, judge.get(STUDY + "disputes/"))["results"]
    assert Exposure.objects.get().coder.name == "jo"
    room = f"{STUDY}disputes/{dispute['handle']}/"
    hearing = expect(200, judge.get(room))
    assert hearing["fields"][0]["votes"] == ["now", "visit"]
    expect(400, judge.put(room + "decision/", {"values": {"urgency": "now"}, "stamp": "stale"}))
    ruling = {"values": {"urgency": "now"}, "reasons": {"urgency": "It says so."}, "stamp": hearing["stamp"]}
    for _ in range(2):
        decided = expect(200, judge.put(room + "decision/", ruling))
        assert decided["fields"][0]["decision"] == {"code": "now", "reason": "It says so."}
    assert expect(200, lead.get(STUDY + "rounds/"))["results"][0]["settled"] == 12

    for address, command in {
        "agreement/?raters=ana,gpt&by=system": "agreement trial --raters ana,gpt --by system",
        "corrected/?mapper=gpt": "score trial --labels gpt --corrected",
        "audit/?mapper=gpt&epsilon=0.1": "audit trial gpt --epsilon 0.1",
        "score/": "score trial",
    }.items():
        figures = expect(200, lead.get(f"{STUDY}results/{address}"))
        assert figures == json.loads(run(*command.split(), "--json"))
    accuracy = {row["system"]: row["value"] for row in figures["rows"] if row["statistic"] == "accuracy"}
    assert (accuracy["alpha"], accuracy["beta"]) == (1, pytest.approx(1 / 3))
    assert b"<html" in expect(200, lead.get(STUDY + "report/"))
    assert expect(200, lead.get(STUDY))["blind"]

    table = expect(200, lead.get(STUDY + "export/?format=wide&unblind=true", HTTP_ACCEPT="text/csv"))
    assert [row["final"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))].count("now") == 2
    assert zipfile.ZipFile(io.BytesIO(expect(200, lead.get(STUDY + "archive/")))).testzip() is None
    found = expect(200, lead.get(f"{STUDY}responses/{dispute['handle']}/"))
    assert (found["item"], found["system"], found["final"]) == ("i2", "alpha", {"urgency": "now"})
    ratings = expect(200, lead.get(f"{STUDY}ratings/?handle={dispute['handle']}&kind=coder&round=main"))["results"]
    assert [(r["rater"], r["values"]["urgency"], r["current"]) for r in ratings] == [
        ("ana", "now", True),
        ("ben", "visit", True),
    ]

    ben = expect(200, lead.get(STUDY + "members/?role=coder"))["results"][1]
    expect(204, lead.delete(f"{STUDY}members/{ben['id']}/"))
    expect(404, coder.post(STUDY + "next/"))


def test_a_rubric_and_its_grades_go_in_and_come_out(run):
    run("create", "trial", "--codebook", "healthbench")
    run("invite", "trial", "lee", "--role", "lead")
    lead, file = client_of("lee"), SimpleUploadedFile("allresults.json", results(grade(True, False, True)).encode())
    expect(201, lead.post(STUDY + "imports/", {"files": file, "set": "system=alder"}, format="multipart"))
    row = json.loads(expect(200, lead.get(STUDY + "export/?format=wide&file_type=jsonl&unblind=true")))
    assert (row["system"], row["judge"], row["rubric"]) == ("alder", 0.25, RUBRIC)
