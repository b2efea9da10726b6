"""What a killed command was writing does not stay for good."""

import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from annotation.models import Study
from annotation.storage.scratch import sweep_scratch
from tests.builders import make_response, make_study
from tests.product import ROOT, Product
from tests.test_durability import another_database, on_sqlite

pytestmark = [pytest.mark.django_db(transaction=True), on_sqlite]
SECRET = "confidential-words"
# The real command, which waits at the last moment: when it first renames a file into place.
PAUSING = """
import runpy, sys
def pause(event, arguments):
    if event == "os.rename" and ".partial" in str(arguments[0]):
        print("paused", flush=True)
        sys.stdin.read()
sys.addaudithook(pause)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def home(run, tmp_path):
    """A data folder of its own, restored from `good.backup` beside it."""
    make_response(make_study(), text=SECRET)
    run("backup", tmp_path / "good.backup")
    with another_database(tmp_path / "home"):
        run("restore", tmp_path / "good.backup")
        yield tmp_path / "home"


@contextmanager
def killed_afterwards(home, *arguments):
    product = Product(home.parent)
    command = [sys.executable, "-c", PAUSING, *product.command(*arguments)[1:]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=product.environment, cwd=ROOT, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            yield
        finally:
            process.kill()
            process.wait()
    assert process.returncode == -signal.SIGKILL


def list_copies(home):
    """Files with the study's text, apart from the database and the backup."""
    files = (path for path in home.parent.rglob("*") if path.is_file())
    others = (path for path in files if not path.name.startswith(("adjudica.sqlite3", "good.backup")))
    return [path for path in others if SECRET.encode() in path.read_bytes()]


@pytest.mark.thorough
def test_delete_sweeps_up_after_a_killed_restore_at_once(home, run):
    with killed_afterwards(home, "restore", home.parent / "good.backup", "--replace"):
        sweep_scratch()
    assert len(list_copies(home)) == 2  # the backup's, and the one that was to be kept
    run("delete", "trial", "--confirm", "trial")
    assert list_copies(home) == []


@pytest.mark.thorough
@pytest.mark.parametrize("folder", ["home", "elsewhere"])
def test_the_next_backup_sweeps_up_after_a_killed_one_wherever_it_wrote(home, run, folder):
    with killed_afterwards(home, "backup", home.parent / folder / "nightly"):
        run("backup", home.parent / folder / "good.backup")
    assert len(list_copies(home)) == 1
    run("backup", home.parent / "good.backup")
    assert (list_copies(home), list(home.parent.rglob("*.partial"))) == ([], [])


@pytest.mark.thorough
def test_the_next_command_sweeps_up_after_a_killed_upgrade(home, run):
    connection.cursor().execute("DROP TABLE django_session")
    MigrationRecorder(connection).record_unapplied("sessions", "0001_initial")
    with killed_afterwards(home, "status"):
        assert len(list_copies(home)) == 1
    run("status")
    assert list_copies(home) == list(home.glob("before-upgrade-*")) != []


@pytest.mark.thorough
def test_serve_sweeps_up_after_a_killed_export(home):
    (table := home.parent / "wide.csv").write_text("earlier")
    with killed_afterwards(home, "export", "trial", "--format", "wide", "--output", table):
        assert len(list_copies(home)) == 1
    with Product(home.parent).serve() as server:
        assert httpx2.get(f"{server.url}/healthz", timeout=60).status_code == 200
    assert (list_copies(home), table.read_text()) == ([], "earlier")


def test_what_release_1_left_is_swept_and_a_users_own_folders_are_not(home, run):
    whole = (home.parent / "good.backup").read_bytes()
    left = [Path(tempfile.mkdtemp(dir=home), name) for name in ("backup", "nightly", "before-upgrade-1.sqlite3")]
    left += [Path(f"{left[1]}-journal"), home / "uploads/7/0", home.parent / ".0123456789abcdef.partial"]
    own = [home / "tmp_backups/monday", home / "uploads/2025/notes.csv"]
    own += [Path(folder := tempfile.mkdtemp(dir=home), "backup"), Path(folder, "notes")]
    for path in left + own:
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
        path.write_bytes(whole)
    run("backup", home.parent / "good.backup")
    assert sorted(list_copies(home)) == sorted(own)


def test_a_leftover_can_be_restored_from(home, run):
    copy = Path(tempfile.mkdtemp(dir=home), "backup")
    copy.write_bytes((home.parent / "good.backup").read_bytes())
    Study.objects.update(name="later")
    run("restore", copy, "--replace")
    assert Study.objects.get().name == "trial"
