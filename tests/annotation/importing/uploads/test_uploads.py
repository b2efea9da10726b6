import ast
import io
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.utils import timezone

from annotation import importing, tables
from annotation.errors import Refusal
from annotation.importing.uploads import (
    Choices,
    change_choices,
    discard_upload,
    jobs,
    start_import,
    start_upload,
    steps,
)
from annotation.messages import Message
from annotation.models import Chunk, Import, Response, Upload
from tests.builders import make_member, make_response, sign_in

ANSWERS = "item,system,response\n1,alpha,Rest.\n2,alpha,Go now.\n"
RUSSIAN = "item,response\n1,Насморк\n".encode("cp866")


@pytest.fixture
def lead(study):
    return make_member(study, "lee", "lead")


def settle(upload):
    for pk in jobs.list_pending():
        jobs.carry_out(pk)
    upload.refresh_from_db()
    return upload


def send(lead, *texts, **choices):
    files = [(f"{number}.csv", io.BytesIO(text.encode())) for number, text in enumerate(texts)]
    upload = start_upload(lead.study, files, lead.user)
    if choices:
        change_choices(upload, Choices(**choices))
    return settle(upload)


def finish(upload):
    start_import(upload, upload.options["revision"], upload.user)
    return settle(upload)


def show(upload, key):
    return [Message.load(stored).__html__() for stored in upload.outcome[key]]


def test_each_file_has_its_own_choices_and_nothing_is_left_behind(lead, monkeypatch):
    monkeypatch.setattr(steps, "CHUNK_BYTES", 7)
    first = [{"column": "q", "role": "item"}, {"column": "model", "role": "attribute"}]
    second = [{"column": "out", "role": "response", "path": "text"}]
    files = [{"columns": first, "constants": {"system": "a"}}, {"columns": second, "constants": {"system": "b"}}]
    upload = send(lead, "q,model,response\n1,x,Rést.\n", '{"id": 1, "out": {"text": "Go."}}', files=files)
    assert not Response.objects.exists()
    assert finish(upload).state == "done"
    assert list(Response.objects.order_by("id").values_list("system", "text")) == [("a", "Rést."), ("b", "Go.")]
    assert Response.objects.get(system="a").attributes == {"model": "x"}
    assert not Chunk.objects.exists()
    assert not list((settings.HOME / "scratch").iterdir())


def test_only_the_preview_that_was_seen_is_imported(lead):
    upload = send(lead, ANSWERS)
    with pytest.raises(Refusal, match="latest preview"):
        start_import(upload, 0, lead.user)
    make_response(lead.study, "1", text="Rest.")
    assert (finish(upload).state, upload.outcome["outdated"], Import.objects.count()) == ("ready", True, 0)
    assert finish(upload).state == "done"
    with pytest.raises(Refusal, match="already begun"):
        discard_upload(upload)


def test_a_preview_gives_way_to_newer_choices(lead, monkeypatch):
    def change_midway(*arguments):
        monkeypatch.undo()
        change_choices(Upload.objects.get(), Choices(files=[{"columns": [{"column": "item", "role": "attribute"}]}]))
        return []

    monkeypatch.setattr(jobs, "survey_file", change_midway)
    assert "Item id" in show(send(lead, ANSWERS), "problems")[0]


def test_abandoned_files_go(lead):
    discard_upload(send(lead, ANSWERS))
    upload = send(lead, ANSWERS)
    Upload.objects.update(updated_at=timezone.now() - timedelta(days=8))
    assert jobs.list_pending() == [upload.pk]
    jobs.carry_out(upload.pk)
    assert (Upload.objects.count(), Chunk.objects.count()) == (0, 0)


def test_the_page_ties_no_item_to_a_label_and_shows_no_response(lead, client):
    rows = "item,system,reply,ana\n" + "".join(f"key{n},alpha,Rest at MARKER {n}.,LABEL\n" for n in range(6))
    files = [{"columns": [{"column": "ana", "role": "coder_labels"}]}]
    finish(send(lead, rows.replace("LABEL", "home"), files=files))
    upload = send(lead, rows.replace("LABEL", "now"), files=files)
    page = sign_in(client, lead).get(f"/studies/trial/import/{upload.pk}/").text
    assert "line 2 from home to now" in page
    assert "MARKER" not in page
    assert re.findall(r"key\d", page) == ["key0", "key1", "key2", "key3"]


@pytest.mark.parametrize("text", ["", "%PDF-1.4", "a,a\n1,2\n", "item,gold\n1,soon\n2,later\n"])
def test_a_bad_file_is_explained(lead, client, text):
    upload = send(lead, text)
    page = sign_in(client, lead).get(f"/studies/trial/import/{upload.pk}/").text
    assert "Not ready to import" in page
    assert all("0.csv" in problem and "--" not in problem for problem in show(upload, "problems"))


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    ("text", "choices", "words"),
    [
        ("a,b\n1,2\n", {}, "set row_number to “Item id”"),
        ("item,coder,label\n1,ana,home\n", {}, "set a column to “Each row’s coder”"),
        ("item,response\n1,a\n1,b\n", {}, "give a column that role"),
        ("item,prompt\n1,a\n1,b\n", {}, "tick every column"),
        ('{"item": 1, "response": {"text": "a"}}', {}, "set response to “Response”, with the path text"),
        ('{"item": 1, "prompt": {"text": "a"}}', {}, "set prompt to “Prompt”, with the path text"),
        ("item,response\n1,\n2,a\n", {}, "ticking “A blank response is no answer” counts them as wrong (1)"),
        ("item,reply,ana\n1,a,home\n", {}, "set reply to “Response”"),
        ("item,response\n1,NA\n", {}, "type NA under “Words for nothing”"),
        ("item,response\n1,<think>a</think>b\n", {}, "ticking “Keep reasoning from raters”"),
        ('{"a": [{"x": 1}], "b": [{"id": 1}, {"id": 2}], "c": [{"id": 1}]}', {}, "type b under “List of records”"),
        ("item,llm,response\n1,x,a\n1,y,b\n", {}, "set llm to “System”"),
        ("item,ana\n1,soon\n", {"files": [{"columns": [{"column": "ana", "role": "final"}]}]}, "add a line under"),
        (ANSWERS, {"files": [{}], "spellings": "a = b"}, "A label spelling names"),
        (ANSWERS, {"files": [{}], "strata": ["age"]}, "Tick “A random sample”"),
        (ANSWERS, {"files": [{}], "random_sample": True}, "Untick it"),
        ("version https://git-lfs", {}, "Download the file itself"),
    ],
)
def test_remedies_name_the_controls_of_the_page(lead, client, text, choices, words):
    page = sign_in(client, lead).get(f"/studies/trial/import/{send(lead, text, **choices).pk}/").text
    assert words in page
    assert not re.search("--[a-z]", page)


def test_users_text_is_not_reworded_and_what_release_1_stored_shows(lead, client):
    upload = send(lead, "item,gold\n1,<b>--label names\n")
    address = f"/studies/trial/import/{upload.pk}/"
    assert "&lt;b&gt;--label names" in sign_in(client, lead).get(address).text
    Upload.objects.update(outcome=upload.outcome | {"problems": ["Old <words>."], "notices": ["An old note."]})
    assert re.findall('class="notice \\w+">(.*)</p>', client.get(address).text) == [
        "Old &lt;words&gt;.",
        "An old note.",
    ]


def test_an_import_keeps_both_wordings_of_its_notices(lead):
    finish(send(lead, "item,response\n1,\n2,a\n"))
    notice = Message.load(Import.objects.get().summary["notices"][0])
    assert "--empty-is-no-answer counts" in notice
    assert "ticking" in notice.__html__()


def test_the_form_names_an_encoding(lead, client):
    upload = settle(start_upload(lead.study, [("a.csv", io.BytesIO(RUSSIAN))], lead.user))
    address = f"/studies/trial/import/{upload.pk}/"
    page = sign_in(client, lead).get(address).text
    assert "type its encoding under “Text encoding”" in page
    client.post(address, {"shape": re.search('name="shape" value="(.*?)"', page)[1], "encoding-0": "cp866"})
    assert 'value="cp866"' in client.get(address).text
    finish(settle(upload))
    assert Response.objects.get().text == "Насморк"


def list_loose_strings(node):
    """Those that are not the terminal's half of an Option."""
    if isinstance(node, ast.Constant):
        yield str(node.value)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Option":
        yield from list_loose_strings(node.args[1])
    else:
        for child in ast.iter_child_nodes(node):
            yield from list_loose_strings(child)


@pytest.mark.thorough
def test_every_message_that_names_an_option_has_words_for_the_page():
    paths = [path for package in (importing, tables) for path in Path(package.__file__).parent.rglob("*.py")]
    texts = [text for path in paths for text in list_loose_strings(ast.parse(path.read_text()))]
    assert len(texts) > 500
    assert [text for text in texts if re.search("--[a-z]|`(adjudica|pip|git) ", text)] == []
