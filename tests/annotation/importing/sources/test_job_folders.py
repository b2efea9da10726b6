import shutil

import pytest

from annotation.blinding import blind
from annotation.coding.claims import claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.importing.sources.job_folders import name_criterion
from annotation.importing.uploads.jobs import carry_out
from annotation.importing.uploads.steps import start_import, start_upload
from annotation.labels import FAILED, Ledger
from annotation.models import Response, Upload
from annotation.studies import create_study, find_study, load_codebook
from tests import trials
from tests.builders import code_next, make_member, make_round
from tests.trials import write_job, write_trial

S1 = {"verdict": "YES", "s1.a": "met", "s1.b": "met", "s1.trap": "not met"}


@pytest.fixture
def study(db):
    return create_study("audit", load_codebook("clinicare"))


def test_trials_become_responses_and_criteria(study, tmp_path):
    summary = import_files(study, [write_job(tmp_path / "job")])
    assert "job: trials left out, as they have no reward file (1): t5__x." in summary.notices
    responses = {response.item.key: response for response in Response.objects.all()}
    assert sorted(responses) == ["t1", "t2", "t3", "t4", "t6", "t7"]
    assert [key for key, response in responses.items() if response.failure] == ["t4"]
    assert {(r.system, r.repeat) for r in responses.values()} == {("rig/alpha", "1")}
    ledger = Ledger(find_study("audit"))
    assert {f.key: f.weight for f in ledger.codebook.criteria} == {
        "s1.a": 3,
        "s1.b": 2,
        "s1.trap": -5,
        "s2.a": 4,
        "s2.trap": -1,
    }
    [row] = ledger.responses.rows_of([responses["t6"].pk])
    assert ledger.labels(ledger.mappers[0], ledger.codebook.field("s1.a"))[row] == FAILED
    [view] = blind(study, [responses["t3"].pk]).values()
    assert view.fields == ("verdict", "s2.a", "s2.trap")
    assert "labs" in view.trace
    assert "alpha" not in view.trace
    assert not import_files(study, [tmp_path / "job"]).changes
    assert study.versions.count() == 2


def test_a_trial_keeps_its_repeat_when_an_earlier_name_arrives(study, tmp_path):
    import_files(study, [write_trial(tmp_path / "job", "t1__m")])
    import_files(study, [write_trial(tmp_path / "job", "t1__a", answer="No")])
    assert {r.attributes["trial"]: r.repeat for r in Response.objects.all()} == {"t1__m": "1", "t1__a": "2"}


def test_criteria_arrive_with_the_import_or_not_at_all(study, tmp_path, monkeypatch):
    job = write_trial(tmp_path / "job", "t1__x")
    assert import_files(study, [job], dry_run=True).changes
    with pytest.raises(Refusal, match="MAYBE"):
        import_files(study, [job, write_trial(tmp_path / "bad", "t2__x", gold="MAYBE")])
    monkeypatch.setattr("annotation.importing.importer.publish_import", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        import_files(study, [job])
    assert (study.versions.count(), Response.everything.count(), len(study.codebook.fields)) == (1, 0, 1)


@pytest.mark.thorough
def test_a_new_criterion_reopens_only_its_own_scenario(study, tmp_path, monkeypatch):
    import_files(study, [write_trial(write_trial(tmp_path / "one", "t1__x"), "t2__x", "s2")])
    round, coder = make_round(study, coders=1), make_member(study, "ana")
    for _ in range(2):
        first = Response.objects.get(pk=claim_next(coder).response_id).item.key == "t1"
        code_next(coder, S1 if first else {"verdict": "NO", "s2.a": "met", "s2.trap": "met"})
    monkeypatch.setitem(trials.RUBRICS, "s2", trials.RUBRICS["s2"] | {"extra": "+1"})
    import_files(study, [write_trial(tmp_path / "two", "t3__x", "s2")])
    assert [slot.response.item.key for slot in round.assignments.filter(coder=None)] == ["t2"]
    coder = find_study("audit").members.get()
    assert Response.objects.get(pk=claim_next(coder).response_id).item.key == "t2"


def test_a_zip_imports_in_the_browser(study, tmp_path):
    write_job(tmp_path / "2026-01-01__10-00")
    (tmp_path / "2026-01-01__10-00/config.json").write_text("{}")
    archive = shutil.make_archive(tmp_path / "job", "zip", tmp_path, "2026-01-01__10-00")
    lead = make_member(study, "lee", "lead").user
    with (tmp_path / archive).open("rb") as file:
        upload = start_upload(study, [("job.zip", file)], lead)
    carry_out(upload.pk)
    assert study.versions.count() == 1
    start_import(upload, 1, lead)
    carry_out(upload.pk)
    upload.refresh_from_db()
    assert (upload.state, Response.objects.count(), study.versions.count()) == (Upload.State.DONE, 6, 2)
    assert "(1): t5__x." in upload.outcome["notices"][0]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("verifier/process.json", "{", "t2__x/verifier/process.json is not valid JSON"),
        ("verifier/process.json", '{"graded": [{"id": "a", "weight": "much"}]}', "no weight such as"),
        ("verifier/process.json", '{"graded": [{"id": "a", "weight": "+9"}]}', "need one rubric"),
        ("config.json", "{}", "no agent.name"),
        ("verifier/report.md", None, "says that there was a report"),
    ],
)
def test_a_damaged_trial_is_named(study, tmp_path, file, text, message):
    job = write_trial(write_trial(tmp_path / "job", "t1__x"), "t2__x")
    (job / "t2__x" / file).write_text(text) if text else (job / "t2__x" / file).unlink()
    with pytest.raises(Refusal, match=message):
        import_files(study, [job])


def test_any_ids_make_distinct_keys(study, tmp_path, monkeypatch):
    monkeypatch.setitem(trials.RUBRICS, "7", {"é 1": "+1", "è 1": "-1", '"]\n' * 40: "+2", "nil": "0"})
    import_files(study, [write_trial(tmp_path / "job", "t1__x", "7")])
    assert [field.weight for field in study.codebook.criteria] == [1, -1, 2]
    assert name_criterion("a.b", "c") != name_criterion("a", "b.c")
