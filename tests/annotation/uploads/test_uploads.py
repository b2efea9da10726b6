import ast
import io
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.utils import timezone

from annotation import importing
from annotation.errors import Refusal
from annotation.models import Chunk, Import, Response, Upload
from annotation.uploads import Choices, change_choices, chunks, discard_upload, jobs, start_import, start_upload
from annotation.uploads.wording import reword
from tests.builders import make_member, make_response, sign_in

ANSWERS = "item,system,response\n1,alpha,Rest.\n2,alpha,Go now.\n"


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


def test_each_file_has_its_own_choices_and_nothing_is_left_behind(lead, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 7)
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
    assert "Item id" in send(lead, ANSWERS).outcome["problems"][0]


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
    assert all("0.csv" in problem and "--" not in problem for problem in upload.outcome["problems"])


def list_strings(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from list_strings(child)


def test_every_message_that_names_an_option_has_words_for_the_page():
    sources = [ast.parse(path.read_text()) for path in Path(importing.__file__).parent.glob("*.py")]
    messages = [text for source in sources for text in list_strings(source) if re.search("--[a-z]|`adjudica", text)]
    assert len(messages) > 15
    assert [text for text in map(reword, messages) if re.search("--[a-z]|`adjudica", text)] == []
