"""No output replaces what cannot be made again, and none is left half written."""

import hashlib
import io
import os
import re
import resource
import shutil
import sqlite3
import stat
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.db import connection
from openpyxl import load_workbook

from annotation.errors import Refusal
from annotation.importing.uploads import jobs, start_import, start_upload
from annotation.models import Assignment, Event, Import
from annotation.storage.outputs import all_or_none, write_text
from annotation.tables import write_table
from tests import builders as b
from tests.product import POSTGRES, Product

ALPHA = "item,gold,prompt,response,topic\n1,home,Cough?,Rest.,lungs\n2,now,Chest pain?,Go now.,heart\n"
# Each takes the path last, and wants this extension.
WRITERS = {
    "export trial --format wide --output": ".csv",
    "export trial --format long --output": ".jsonl",
    "log trial --output": ".csv",
    "report trial --output": ".html",
    "archive trial --output": ".adjudica",
    "backup": ".backup",
    "mix trial --plot": ".svg",
    "generate trial mocked --mock --output": ".jsonl",
    "workbook trial --for ana --output": ".xlsx",
}
SUBMIT = ("export", "trial", "--format", "submission", "--output")
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def trial(run, tmp_path, monkeypatch):
    """Two systems with final labels. `alpha.csv`, in the current folder, brought the first."""
    monkeypatch.chdir(tmp_path)
    study = b.make_study()
    Path("alpha.csv").write_text(ALPHA)
    run("import", "trial", "alpha.csv", "--set", "system=alpha")
    b.make_response(study, "1", "aardvark")
    for response in study.responses.all():
        b.decide(response, "home")
    b.make_member(study, "ana")
    return study


def list_names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def read_folder():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(run):
    def refused(words, *arguments):
        before = read_folder(), Event.objects.count()
        with pytest.raises(CommandError, match=words):
            run(*arguments)
        assert (read_folder(), Event.objects.count()) == before

    return refused


@pytest.fixture
def spared(refused):
    """Aims each command at the file, through a link with the extension that it wants."""

    def spared(file, words, but=()):
        for command, extension in WRITERS.items():
            if command.split()[0] not in but:
                (link := Path(f"link{extension}")).symlink_to(file)
                refused(f"{link} .*({words}|exists).*(Choose another name|Name a file)", *command.split(), link)
                link.unlink()

    return spared


def forget_hashes():
    """As release 1 recorded its imports."""
    for record in Import.objects.all():
        record.files = [{key: file[key] for key in ("name", "roles", "attributes", "rows")} for file in record.files]
        record.save()


def test_a_submission_spares_the_imported_file_and_writes_none_of_its_others(refused):
    refused(r"alpha\.csv was imported into trial", *SUBMIT, ".")
    assert list_names() == ["alpha.csv"]


@pytest.mark.thorough
def test_an_imported_file_is_known_under_any_name(spared):
    spared(Path("alpha.csv").rename("moved"), "was imported into trial")


@pytest.mark.thorough
@pytest.mark.parametrize("release_1", [False, True])
def test_an_imported_file_is_known_by_name_and_header_once_edited(spared, refused, run, release_1):
    if release_1:
        forget_hashes()
    Path("alpha.csv").write_text(ALPHA.replace("\n", ",checked\n").replace("Rest", "Sleep").replace(",", ";"))
    spared("alpha.csv", "name and header of a file that was imported")
    Path("alpha.csv").write_text(ALPHA.replace("Rest", '"Rest'))  # which cannot be imported
    refused("name and header", *SUBMIT, ".")
    Path("alpha.csv").write_text("something,else\n1,2\n")
    run(*SUBMIT, ".")
    assert Path("alpha.csv").read_text().startswith("prefix_id")


def test_release_1_files_with_nested_columns_or_one_name_are_known(run, refused):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "x.jsonl").write_text(f'{{"id": 1, "model": "{folder}", "it\'s": {{"text": "Go."}}}}\n')
    run("import", "trial", "a/x.jsonl", "b/x.jsonl", "--column", "response=it's.text")
    forget_hashes()
    refused("name and header", "log", "trial", "--output", "b/x.jsonl")


def test_the_browser_and_the_api_record_the_hash(trial, refused):
    lead, texts = b.make_member(trial, "lee", "lead"), [f"item,system,response\n1,{n},Go.\n".encode() for n in "xy"]
    upload = start_upload(trial, [("x.csv", io.BytesIO(texts[0]))], lead.user)
    jobs.carry_out(upload.pk)
    start_import(upload, 1, lead.user)
    jobs.carry_out(upload.pk)
    sent = {"files": SimpleUploadedFile("y.csv", texts[1])}
    b.api_client(lead).post("/api/v1/studies/trial/imports/", sent, format="multipart")
    recorded = [record.files[0]["sha256"] for record in Import.objects.order_by("id")]
    assert recorded == [hashlib.sha256(text).hexdigest() for text in (ALPHA.encode(), *texts)]
    for text in texts:
        Path("renamed.csv").write_bytes(text)
        refused("was imported", "log", "trial", "--output", "renamed.csv")


def test_an_export_that_equals_an_imported_file_can_be_run_again(run, refused):
    Path("gamma.csv").write_bytes(b"prefix_id,predicted_label\r\n1,now\r\n2,now\r\n")
    b.make_study("other")
    run("import", "other", "gamma.csv", "--set", "system=gamma")
    export = ("export", "other", "--format", "submission", "--labels", "direct", "--output")
    run(*export, "out")
    assert Path("out/gamma.csv").read_bytes() == Path("gamma.csv").read_bytes()
    assert "Wrote 2 rows" in run(*export, "out")
    refused("was imported into other", *export, ".")
    refused("was imported into other", "log", "trial", "--output", "gamma.csv")


def test_an_export_that_was_then_imported_is_spared_only_by_the_study_that_imported_it(run, refused):
    export = ("--format", "long", "--output", "long.csv")
    run("export", "trial", *export)
    b.make_study("other")
    run("import", "other", "long.csv")
    refused("was imported into other", "export", "other", *export)
    assert "Wrote 3 rows" in run("export", "trial", *export)


def test_release_1s_own_export_is_not_taken_for_the_file_that_it_is_named_after(run):
    Path("few.csv").write_text("item,system,response\n1,few,Go.\n")
    run("import", "trial", "few.csv")
    forget_hashes()
    run(*(export := ("export", "trial", "--format", "wide", "--output", "out/few.csv")))
    shutil.rmtree(settings.HOME / "receipts")
    assert "Wrote 4 rows" in run(*export)


@pytest.mark.thorough
def test_the_data_folders_own_files_are_spared_by_any_route(spared, refused, run):
    home = settings.HOME
    (kept := home / "before-upgrade-20250101-000000-000000.sqlite3").touch()
    (home / "locks").mkdir(exist_ok=True)
    Path("door").symlink_to(home)
    words = "one of the data folder's own files"
    for name in ("adjudica.sqlite3", "adjudica.sqlite3-wal", "adjudica.sqlite3-shm", "secret-key", kept.name):
        refused(words, "archive", "trial", "--output", home / name)
        refused(words, "backup", f"door/locks/../{name}")
    for folder in ("locks", "scratch", "adjudica.sqlite3-journal"):
        refused(words, *SUBMIT, home / folder)
    spared(home / "secret-key", words)
    Path("hard.csv").hardlink_to(home / "secret-key")
    refused(words, "log", "trial", "--output", "hard.csv")
    assert str(kept) in run("delete", "trial", "--confirm", "trial")
    kept.unlink()


def test_an_ordinary_export_may_go_in_the_data_folder(run):
    for _ in range(2):
        run("export", "trial", "--format", "wide", "--output", path := settings.HOME / "wide.csv")
    assert path.read_text().startswith("item,case")
    path.unlink()


def test_backups_and_databases_are_spared(spared, refused, run):
    run("backup", "good")
    spared("good", "is a backup or a database", but=["backup"])
    Path("elsewhere").mkdir()
    with closing(sqlite3.connect("recipes.db")) as other:
        other.execute("CREATE TABLE recipes (name text)")
    refused("another program's database", "backup", "recipes.db")
    shutil.copy("good", "elsewhere/adjudica.sqlite3")
    Path("elsewhere/has-database").touch()
    refused("data folder's own files", "backup", "elsewhere/adjudica.sqlite3")


@pytest.mark.thorough
def test_an_archive_gives_way_only_to_its_own_studys(spared, run):
    b.make_study("other")
    run("archive", "other", "--output", "theirs")
    spared("theirs", "is an archive of the study other")
    run("archive", "trial", "--output", "ours")
    spared("ours", "is an archive of the study trial", but=["archive"])


def test_an_archive_or_a_backup_replaces_no_other_kind_of_file(trial, refused):
    Path("mine.csv").write_text("a,b\n1,2\n")
    refused("is not an earlier archive", "archive", "trial", "--output", "mine.csv")
    refused("is not an earlier backup", "backup", "mine.csv")
    assert Path("mine.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.thorough
def test_codebooks_and_a_commands_other_inputs_are_spared(spared, refused):
    Path("codebook.txt").write_text(b.CODEBOOK)
    spared("codebook.txt", "is a codebook")
    Path("shares.svg").write_text('{"urgency": {"home": 0.5, "visit": 0.25, "now": 0.25}}')
    refused("this command reads", "mix", "trial", "--reference", "shares.svg", "--plot", "./shares.svg")
    Path("prompt.jsonl").write_text("Be brief.")
    generate = ("generate", "trial", "mocked", "--mock", "--system-prompt", "prompt.jsonl")
    refused("this command reads", *generate, "--output", "prompt.jsonl")


def test_a_filled_in_workbook_is_spared(trial, spared, refused, run):
    b.make_round(trial, coders=1)
    refused("Not a directory", "workbook", "trial", "--for", "ana", "--output", "alpha.csv/ana.xlsx")
    assert not Assignment.objects.exclude(coder=None).exists()
    run("workbook", "trial", "--for", "ana", "--output", "ana.xlsx")
    book = load_workbook("ana.xlsx")
    book["Coding"]["D2"] = "home"
    book.save("ana.xlsx")
    spared("ana.xlsx", "is a coder's workbook")
    header = next(book["Coding"].values)
    write_table(Path("ana.csv"), header, [["x"] * len(header)])
    refused("is a coder's workbook", "log", "trial", "--output", "ana.csv")


@pytest.mark.thorough
def test_a_folder_or_a_pipe_is_refused(spared):
    os.mkfifo("pipe")
    spared("pipe", "a device, a pipe")
    Path("folder").mkdir()
    spared("folder", "is a folder", but=["generate"])


@pytest.mark.thorough
def test_standard_output_is_refused_even_when_it_is_a_file():
    product = Product(".", ADJUDICA_HOME=str(settings.HOME))
    with (printed := Path("printed")).open("w") as file:
        command = product.command("archive", "trial", "--output", "/dev/stdout")
        result = subprocess.run(command, env=product.environment, stdout=file, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, "Name a file" in result.stderr, printed.read_bytes()) == (1, True, b"")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("command", [command for command in WRITERS if "workbook" not in command])
def test_running_again_replaces_the_file_and_modes_are_kept(run, command):
    path, private = Path(f"new/out{WRITERS[command]}"), command.startswith(("archive", "backup"))
    run(*command.split(), path)
    assert stat.S_IMODE(path.stat().st_mode) == (0o600 if private else stat.S_IMODE(Path("alpha.csv").stat().st_mode))
    path.chmod(0o640)
    first = path.stat().st_ino
    (link := Path(f"latest{path.suffix}")).symlink_to(path)
    run(*command.split(), link)
    assert (path.stat().st_ino != first, link.is_symlink(), list_names("new")) == (True, True, [path.name])
    assert stat.S_IMODE(path.stat().st_mode) == (0o600 if private else 0o640)


@pytest.mark.thorough
def test_a_report_is_kept_when_one_of_its_assets_is_refused(run, refused):
    run(*(report := ("report", "trial", "--output", "report.html", "--assets", "paper")))
    Path("report.html").write_text("the earlier report")
    shutil.copy("alpha.csv", max(Path("paper").glob("*.csv")))
    refused("was imported", *report)


def test_files_are_put_back_when_a_later_one_cannot_take_its_place():
    Path("first").write_text("old")
    with pytest.raises(Refusal, match="last cannot be written"), all_or_none() as outputs:
        for name in ("first", "new", "last"):
            write_text(Path(name), "new")
        outputs.whole[Path("last").resolve()][1].unlink()
    assert read_folder() == {"alpha.csv": ALPHA.encode(), "first": b"old"}


@pytest.mark.thorough
def test_on_a_full_disk_the_earlier_report_is_kept_and_named(run):
    run("report", "trial", "--output", "report.html")
    product, before = Product(".", ADJUDICA_HOME=str(settings.HOME)), (read_folder(), Event.objects.count())
    limit = Path("report.html").stat().st_size // 2
    if not POSTGRES:  # the limit must not stop SQLite from making its own files
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    result = subprocess.run(
        product.command("report", "trial", "--output", "report.html"),
        env=product.environment | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"report\.html cannot be written \(File too large\).* Make room.*\n", result.stderr)
    assert (read_folder(), Event.objects.count()) == before


def test_nothing_passes_through_the_systems_temporary_folder(trial, run, monkeypatch):
    b.make_round(trial, coders=1)
    monkeypatch.setattr(tempfile, "tempdir", str(Path("missing").absolute()))
    for name in ("wide.xlsx", "wide.parquet"):
        run("export", "trial", "--format", "wide", "--output", name)
    run("workbook", "trial", "--for", "ana", "--output", "ana.xlsx")
    assert list_names() == ["alpha.csv", "ana.xlsx", "wide.parquet", "wide.xlsx"]
