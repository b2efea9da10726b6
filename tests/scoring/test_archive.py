import json
import zipfile

import pytest
from django.apps import apps
from django.core.management import CommandError

from adjudica.demo import load_demo
from annotation.accounts.credentials import make_token
from annotation.coding.claims import claim_next
from annotation.models import ApiToken, Study
from scoring.archive import TABLES, hash_study
from tests.builders import code_next, make_member, make_responses, make_round, make_study
from tests.fake_llm import FakeLLM

LEFT_OUT = {
    *("annotation.User", "annotation.SignInLink", "annotation.ApiToken", "annotation.Worker", "mapping.Endpoint"),
    *("annotation.Upload", "annotation.Chunk", "annotation.Drawing", "mapping.Batch", "mapping.BatchRequest"),
}


@pytest.fixture
def archive(study, run, tmp_path):
    make_responses(make_study("earlier"))
    make_responses(study)
    make_round(study)
    coder = make_member(study, "ada")
    code_next(coder, "home", note="naïve")
    claim_next(coder)
    coder.user.set_password("a password")
    coder.user.save()
    make_token(coder.user)
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    run("archive", "trial", "--output", tmp_path / "trial.adjudica")
    return tmp_path / "trial.adjudica"


def read(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def test_every_model_is_archived_or_left_out_on_purpose():
    ours = {
        model._meta.label
        for model in apps.get_models()
        if model._meta.app_label in ("annotation", "mapping", "scoring")
    }
    assert ours == {table.label for table in TABLES} | LEFT_OUT


@pytest.mark.thorough
def test_a_restored_study_gives_identical_figures_and_the_hash_that_its_report_cites(run, tmp_path):
    load_demo()
    run("archive", "demo", "--output", tmp_path / "a")
    run("unarchive", tmp_path / "a", "--as", "copy")
    for command, *more in (["agreement"], ["score", "--labels", "simulated_mapper", "--corrected"]):
        assert (
            json.loads(run(command, "copy", *more, "--json"))["rows"]
            == json.loads(run(command, "demo", *more, "--json"))["rows"]
        )
    run("report", "copy", "--mappers", "keywords", "--output", tmp_path / "r.html")
    assert json.loads(read(tmp_path / "a")["manifest.json"])["hash"] in (tmp_path / "r.html").read_text()


def test_everything_comes_back_but_secrets(archive, study, run, tmp_path):
    before, user = read(archive), study.members.get().user
    assert not any(
        secret.encode() in b"".join(before.values()) for secret in (user.password, ApiToken.objects.get().digest)
    )
    study.delete()
    run("unarchive", archive, "--same-people")
    run("archive", "trial", "--output", tmp_path / "again")
    changed = {name for name, data in read(tmp_path / "again").items() if data != before[name]}
    assert changed == {"event.jsonl", "manifest.json"}


@pytest.mark.thorough
def test_a_namesake_gets_no_access_and_the_original_keeps_its_claims(archive, study, run):
    run("unarchive", archive, "--as", "copy")
    copy = Study.objects.get(name="copy")
    assert copy.members.get().user.username == "ada-2" and hash_study(copy) == hash_study(study)
    assert claim_next(copy.members.get()).key != claim_next(study.members.get()).key
    assert make_member(copy, "ada").rater.ratings.count() == 1


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("rating.jsonl", b'"home"', b'"now"', "do not match its hash"),
        ("call.jsonl", b'"run":1', b'"run":9', "not a whole study archive"),
        ("item.jsonl", b"{", b"[", "not a whole study archive"),
        ("manifest.json", b'"format": ', b'"format": 99', "Upgrade Adjudica"),
    ],
)
def test_a_damaged_or_newer_archive_restores_nothing(archive, run, name, old, new, words):
    files = read(archive)
    with zipfile.ZipFile(archive, "w") as file:
        for each, data in files.items():
            file.writestr(each, data.replace(old, new) if each == name else data)
    with pytest.raises(CommandError, match=words):
        run("unarchive", archive, "--as", "copy")
    assert Study.objects.count() == 2
