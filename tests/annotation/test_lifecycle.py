import csv
import os
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from annotation.coding.claims import claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.models import Member, Study
from annotation.storage.scratch import scratch_folder, sweep_scratch
from tests.builders import code_next, make_member, make_responses, make_round, make_study, sign_in
from tests.fake_llm import FakeLLM


def count_rows():
    models = [model for model in apps.get_models() if model._meta.app_label in ("annotation", "mapping")]
    return {model.__name__: model._base_manager.count() for model in models if model.__name__ != "User"}


def test_the_log_says_who_did_what(study, client, run, tmp_path):
    make_responses(study)
    sign_in(client, make_member(study, "lead", "lead"))
    run("sample", "trial", "main", "--all")
    client.post("/studies/trial/export/", {"unblind": "yes"})
    b"".join(client.post("/studies/trial/export/", {"format": "wide", "file_type": "csv"}).streaming_content)
    assert "Unblinded" in client.get("/studies/trial/setup/log/").text
    rows = csv.DictReader(b"".join(client.post("/studies/trial/setup/log/").streaming_content).decode().splitlines())
    assert [(row["actor"], row["action"]) for row in rows][2:5] == [
        ("", "drew"),
        ("lead", "unblinded"),
        ("lead", "exported"),
    ]


def test_a_frozen_study_can_be_read_but_not_changed(study, run, tmp_path):
    make_responses(study)
    make_round(study, coders=1)
    code_next(make_member(study, "a"), "home")
    run("freeze", "trial")
    (tmp_path / "a.csv").write_text("item,prompt\nnew,Hello\n")
    for command, *more in (
        ["import", tmp_path / "a.csv"],
        ["sample", "more", "--all"],
        ["codebook", "--set", "care-bench"],
        ["map", "gpt", "--model", "m", "--base-url", "http://127.0.0.1:9/v1"],
        ["delete", "--confirm", "trial"],
    ):
        with pytest.raises(CommandError, match="frozen"):
            run(command, "trial", *more)
    with pytest.raises(Refusal, match="frozen"):
        claim_next(Member.objects.get())
    assert "Accuracy" in run("score", "trial")
    run("freeze", "trial", "--undo")
    assert claim_next(Member.objects.get()).key


def test_deleting_removes_every_row_and_every_byte_of_text(transactional_db, run, tmp_path):
    make_responses(make_study("other"))
    before, study = count_rows(), make_study()
    (tmp_path / "a.csv").write_text("item,prompt,response\n1,confidential-words,confidential-words\n")
    import_files(study, [tmp_path / "a.csv"])
    make_round(study)
    code_next(make_member(study, "a"), "home", note="confidential-words")
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    with pytest.raises(CommandError, match="confirm with its name"):
        run("delete", "trial")
    run("delete", "trial", "--confirm", "trial")
    assert count_rows() == before and Study.objects.get().name == "other"
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert not any(b"confidential-words" in path.read_bytes() for path in database.parent.glob(f"{database.name}*"))


def test_what_a_killed_import_left_is_swept_and_a_running_ones_files_are_not(settings):
    with scratch_folder() as live:
        (dead := settings.HOME / "scratch" / "dead").mkdir()
        for folder in (dead, Path(live).parent):
            os.utime(folder, (0, 0))
        sweep_scratch()
        assert (dead.exists(), Path(live).exists()) == (False, True)
