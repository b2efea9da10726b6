"""`background=true` gives, when polled, just what the call that waits gives."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import Workbook

from annotation.access import unblind
from annotation.api.imports import NewImport
from annotation.importing.uploads import jobs
from annotation.lifecycle import set_frozen
from annotation.models import Chunk, Rating, Response, Upload
from scoring.archive import hash_study
from tests.api.test_study import STUDY, expect
from tests.builders import api_client, make_member, make_pair_study, make_study, sign_in

TABLE = b"item,system,response,ana\n1,alpha,Rest.,home\n"


@pytest.fixture
def member(study):
    return make_member(study, "lee", "lead")


def post(member, *contents, **options):
    files = [SimpleUploadedFile("answers.csv", content) for content in contents]
    address = f"/api/v1/studies/{member.study.name}/imports/"
    return api_client(member).post(address, {"files": files, **options}, format="multipart")


def follow(member, *contents, **options):
    reply = post(member, *contents, background=True, **options)
    started = expect(202, reply)
    assert started == {"id": started["id"], "state": "running", "progress": None, "result": None, "error": None}
    assert expect(200, api_client(member).get(reply["Location"])) == started
    for pk in jobs.list_pending():
        jobs.carry_out(pk)
    assert (jobs.list_pending(), Chunk.objects.count()) == ([], 0)
    return expect(200, api_client(member).get(reply["Location"]))


def test_an_encoding_can_be_named(member):
    content = "item,response\n1,Насморк\n".encode("cp866")
    assert "--encoding NAME" in follow(member, content)["error"]["message"]
    assert "read as CP866" in expect(200, post(member, content, encoding="cp866", dry_run=True))["notices"][0]
    assert follow(member, content, encoding="cp866")["state"] == "done"
    assert Response.objects.get().text == "Насморк"


@pytest.mark.thorough
def test_every_option_does_what_it_does_in_the_foreground(member, tmp_path):
    book = Workbook()
    book.active.append(["item", "response"])
    book.active.append(["wrong", "sheet"])
    sheet = book.create_sheet("Second")
    sheet.append(["n", "reply", "model", "topic", "zoe", "al", "gpt", "agreed"])
    for n in range(4):
        sheet.append(
            [n, "<think>Hm.</think>Rest.", "m", "ab"[n % 2], *(["stay", "now", "home", "home"] if n < 2 else [])]
        )
    sheet.append([4, None, "m", "a", "NA", "-"])
    book.save(tmp_path / "book")
    options = {
        "column": ["item=n", "response=reply"],
        "set": "system=alpha",
        "coder": ["zoe_long_name=zoe", "al=al"],
        "mapper": "gpt=gpt",
        "label": "stay=home",
        "attribute": "model",
        "final": "agreed",
        "sheet": "Second",
        "blinding": "blind",
        "random_sample": True,
        "strata": "topic",
        "empty_is_no_answer": True,
        "missing": ["NA", "-"],
        "reasoning_apart": True,
        "verbatim": True,
    }
    elsewhere = {"files", "background", "dry_run", "round", "encoding", "records", "across", "swapped"}
    assert set(NewImport().fields) - set(options) == elsewhere
    twin, content = make_member(make_study("twin"), "lee", "lead"), (tmp_path / "book").read_bytes()
    preview = follow(member, content, dry_run=True, **options)
    assert preview["result"] == expect(200, post(twin, content, dry_run=True, **options))
    assert (preview["state"], Rating.objects.count()) == ("done", 0)

    waited, result = expect(201, post(twin, content, **options)), follow(member, content, **options)["result"]
    record = member.study.imports.get()
    assert result == waited | {"id": record.pk}
    assert (record.actor, record.blinding, record.files) == ("lee", "blind", twin.study.imports.get().files)
    assert describe(member.study) == describe(twin.study)
    del options["random_sample"], options["strata"]
    assert follow(member, content, **options)["result"]["id"] is None


def test_swapped_verdicts_are_kept(db):
    member = make_member(make_pair_study(), "lee", "lead")
    follow(member, b"item,system_a,system_b,v,w\n1,x,y,A,B\n", mapper="gpt=v", swapped="gpt=w")
    assert Rating.objects.get().orders == {"AB": {"preference": "A"}, "BA": {"preference": "B"}}


def describe(study):
    return [
        list(study.raters.order_by("id").values_list("name", "kind")),
        list(study.responses.order_by("id").values_list("item__key", "system", "text", "failure", "attributes")),
        list(Rating.objects.filter(rater__study=study).order_by("id").values_list("rater__name", "values")),
        list(study.rounds.order_by("id").values_list("purpose", "strata__size")),
    ]


@pytest.mark.parametrize(
    ("contents", "options"),
    [
        ([TABLE], {"coder": "ana=ana", "round": "missing"}),
        ([TABLE], {"strata": "topic"}),
        ([TABLE.replace(b"home", b"soon"), b""], {"coder": "ana=ana"}),
        ([b'{"item": 1, "gold": "\\u0000\\ud83d"}'], {}),
    ],
)
def test_a_refusal_is_the_same(member, contents, options):
    polled = follow(member, *contents, **options)
    assert (polled["state"], polled["result"]) == ("refused", None)
    assert polled["error"] == post(member, *contents, **options).json()["error"]


def test_what_is_wrong_at_once_is_refused_at_once(member):
    expect(400, post(member, TABLE, background=True, column="item"))
    set_frozen(member.study, True)
    assert "frozen" in expect(400, post(member, TABLE, background=True))["error"]["message"]
    assert not Upload.objects.exists()


def test_a_study_that_is_frozen_meanwhile_stays_as_it_is(member):
    address = post(member, TABLE, background=True)["Location"]
    set_frozen(member.study, True)
    before = hash_study(member.study)
    jobs.carry_out(Upload.objects.get().pk)
    assert "frozen" in api_client(member).get(address).json()["error"]["message"]
    assert hash_study(member.study) == before


def test_only_the_sender_sees_messages_that_could_unblind(member, client):
    follow(member, TABLE, coder="ana=ana")
    assert "alpha" not in str(follow(member, TABLE.replace(b"home", b"now"), coder="ana=ana")["result"]["notices"])
    unblind(member)
    polled = follow(member, TABLE, coder="ana=ana")
    assert "alpha" in str(polled["result"]["notices"])
    other = make_member(member.study, "kim", "lead")
    expect(404, api_client(other).get(f"{STUDY}uploads/{polled['id']}/"))
    assert sign_in(client, other).get(f"/studies/trial/import/{polled['id']}/").status_code == 404


def test_progress_and_undoing_show(member, monkeypatch):
    seen, save = [], jobs._Job._save

    def save_and_poll(job, **changes):
        save(job, **changes)
        seen.append(api_client(member).get(f"{STUDY}uploads/{Upload.objects.get().pk}/").json()["progress"])

    monkeypatch.setattr(jobs, "_SECONDS_A_REPORT", 0)
    monkeypatch.setattr(jobs._Job, "_save", save_and_poll)
    polled = follow(member, TABLE)
    assert seen[0] == {"stage": "Comparing with the study", "done": 0, "total": None}
    expect(204, api_client(member).delete(f"{STUDY}imports/{polled['result']['id']}/"))
    assert api_client(member).get(f"{STUDY}uploads/{polled['id']}/").json()["state"] == "undone"


def test_records_can_be_picked_and_a_wide_table_read(member):
    content = b'{"run": {"notes": [{"id": 0}], "rows": [{"id": 1, "north": "Rest.", "south": "Go."}]}}'
    assert "--records run.rows" in follow(member, content.replace(b'[{"id": 0}]', b'[{"a": 0}]'))["error"]["message"]
    assert follow(member, content, records="run.rows", across=["system=north", "system=south"])["state"] == "done"
    assert sorted(Response.objects.values_list("system", "text")) == [("north", "Rest."), ("south", "Go.")]
