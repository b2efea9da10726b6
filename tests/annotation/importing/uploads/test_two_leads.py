"""An upload while someone else changes it, imports it, undoes it or deletes its study."""

import io
import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from openpyxl import Workbook

from annotation.errors import Conflict, NotFound
from annotation.importing.undoing import undo_import
from annotation.importing.uploads import Choices, change_choices, jobs, start_import, start_upload, steps
from annotation.importing.uploads.steps import read_choices
from annotation.lifecycle import delete_study
from annotation.models import Chunk, Study, Upload
from tests.annotation.importing.uploads.test_uploads import ANSWERS, finish, send, settle
from tests.builders import make_member, make_study, sign_in


@pytest.fixture
def lee(study):
    return make_member(study, "lee", "lead")


@pytest.fixture
def kim(study):
    return make_member(study, "kim", "lead")


class Tab:
    """The upload's page, with no script."""

    def __init__(self, member, upload):
        self._client, self._address = sign_in(Client(), member), f"/studies/trial/import/{upload.pk}/"
        self.text = self._client.get(self._address).text

    def save(self, **fields):
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', self.text))
        self.text = self._client.post(self._address, hidden | {"action": "preview"} | fields, follow=True).text
        return self.text


def test_a_save_over_another_leads_choices_is_held_back_until_it_is_made_again(lee, kim):
    upload = send(lee, ANSWERS)
    first, second = Tab(lee, upload), Tab(kim, upload)
    first.save(**{"set-split-0": "dev", "role-0-1": "attribute"})
    draft = {"spellings": "stay = home", "role-0-2": "prompt"}
    page = second.save(**draft, action="import")
    assert "lee changed how this upload is read" in page
    assert "0.csv, column system: Attribute only\n0.csv, every row’s split: dev\n" in page
    assert ">stay = home</textarea>" in page and 'value="prompt" selected' in page and "refresh" not in page
    assert read_choices(settle(upload)).spellings == ""
    assert "changed how" not in second.save(**draft)
    assert read_choices(settle(upload)).spellings == "stay = home"
    page = first.save(blinding="open")
    assert "kim changed" in page and "every row’s split: cleared" in page


def test_a_mere_preview_or_the_same_choice_is_no_conflict(lee, kim):
    upload = send(lee, ANSWERS)
    first, second = Tab(lee, upload), Tab(kim, upload)
    first.save()
    assert "changed how" not in second.save(blinding="open") + first.save(blinding="open")


@pytest.mark.thorough
def test_a_draft_outlasts_another_leads_change_of_sheet(lee, kim):
    book = Workbook()
    for sheet, name in ((book.active, "first"), (book.create_sheet("Other"), "second")):
        sheet.append(["item", name])
        sheet.append([1, "Rest."])
    book.save(stream := io.BytesIO())
    upload = start_upload(lee.study, [("book.xlsx", io.BytesIO(stream.getvalue()))], lee.user)
    change_choices(upload, Choices(files=[{"sheet": "Sheet"}]))
    first, second = Tab(lee, settle(upload)), Tab(kim, upload)
    first.save(**{"sheet-0": "Other"})
    assert settle(upload).outcome["files"][0]["columns"][1]["name"] == "second"
    draft = {"sheet-0": "Sheet", "role-0-1": "response"}
    page = second.save(**draft)
    assert "book.xlsx, sheet: Other" in page and "Use first as" in page and 'value="response" selected' in page
    second.save(**draft)
    assert settle(upload).outcome["files"][0]["columns"][1]["read_as"] == ["Response"]


def test_a_draft_outlasts_another_leads_import(lee, kim):
    tab = Tab(kim, upload := send(lee, ANSWERS))
    finish(upload)
    page = tab.save(spellings="stay = home")
    assert "already begun" in page and ">stay = home</textarea>" in page


def test_of_two_saves_at_once_one_is_held_back(transactional_db):
    lee, ready = make_member(make_study(), "lee", "lead"), threading.Barrier(2)
    send(lee, ANSWERS)

    def save(blinding):
        try:
            upload = Upload.objects.get()
            ready.wait(30)
            change_choices(upload, Choices(files=[{}], blinding=blinding), by=lee.user, stamp=1)
        except Conflict:
            return None
        finally:
            connection.close()
        return blinding

    with ThreadPoolExecutor() as pool:
        saved = list(filter(None, pool.map(save, ["blind", "open"])))
    assert saved == [read_choices(Upload.objects.get()).blinding]


def test_an_undone_imports_page_says_so(lee):
    upload = finish(send(lee, ANSWERS))
    assert "<h2>Imported</h2>" in Tab(lee, upload).text
    undo_import(lee.study, upload.outcome["import"])
    finish(send(lee, ANSWERS))
    page = Tab(lee, upload).text
    assert "This import was undone" in page and "Imported" not in page


def delete_trial():
    delete_study(Study.objects.get(), "trial")


@pytest.mark.parametrize("reads", [1, 2, 3])
def test_deleting_the_study_while_files_are_received_is_a_plain_refusal(transactional_db, monkeypatch, reads):
    lee, left = make_member(make_study(), "lee", "lead"), iter(range(1, 9))
    monkeypatch.setattr(steps, "CHUNK_BYTES", 30)

    class Arriving(io.BytesIO):
        def read(self, size):
            if next(left) == reads:
                delete_trial()
            return super().read(size)

    with pytest.raises(NotFound, match="has been deleted"):
        start_upload(lee.study, [("a.csv", Arriving(ANSWERS.encode()))], lee.user)
    assert (Upload.objects.count(), Chunk.objects.count()) == (0, 0)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("importing", [False, True])
@pytest.mark.parametrize("step", ["unpack_files", "make_options", "import_files"])
def test_deleting_the_study_under_a_job_logs_no_error(transactional_db, monkeypatch, caplog, step, importing):
    lee, original = make_member(make_study(), "lee", "lead"), getattr(jobs, step)
    upload = send(lee, ANSWERS)
    if importing:
        start_import(upload, 1, lee.user)
    else:
        change_choices(upload, read_choices(upload))
    monkeypatch.setattr(jobs, step, lambda *given, **named: delete_trial() or original(*given, **named))
    jobs.carry_out(upload.pk)
    assert (Study.objects.count(), Upload.objects.count()) == (0, 0)
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []
