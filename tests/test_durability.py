"""Backups, upgrades, full disks and lost databases."""

import os
import resource
import secrets
import socket
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from annotation.accounts.credentials import make_token
from annotation.models import Rating, Study
from tests.builders import make_member, make_responses, make_round, make_study
from tests.mapping.test_restart import wait_until
from tests.product import POSTGRES, Product, create_database
from tests.relay import relay_to

pytestmark = pytest.mark.django_db(transaction=True)
on_sqlite = pytest.mark.skipif(bool(POSTGRES), reason="applies only to SQLite")
on_postgres = pytest.mark.skipif(not POSTGRES, reason="ADJUDICA_TEST_DATABASE_URL does not name a PostgreSQL server")


class Coder:
    """Gives each answer a note of its own, and remembers those that were acknowledged."""

    def __init__(self, study, name):
        self.headers = {"Authorization": f"Bearer {make_token(make_member(study, name).user)}"}
        self.acknowledged, self.key = [], None

    def code(self, url):
        """Codes the next response or, when none is left, the last one again."""
        with httpx2.Client(base_url=f"{url}/api/v1", headers=self.headers, timeout=60) as client:
            if (reply := client.post("studies/trial/next/")).is_error:
                return reply
            self.key = reply.json()["assignment"] if reply.content else self.key
            note = secrets.token_hex(8)
            reply = client.put(f"assignments/{self.key}/", json={"values": {"urgency": "now"}, "note": note})
        if reply.is_success:
            self.acknowledged.append(note)
        return reply


@pytest.fixture
def coders():
    make_responses(study := make_study(), 20)
    make_round(study, size=20)
    return [Coder(study, name) for name in ("ann", "bob")]


@pytest.fixture
def backup(coders, run, tmp_path):
    run("backup", path := tmp_path / "good.backup")
    return path


@pytest.fixture
def product(tmp_path):
    """Processes that use the test's database."""
    return Product(tmp_path, ADJUDICA_HOME=str(settings.HOME))


@contextmanager
def another_database(folder):
    """Points this process at an empty database."""
    folder.mkdir()
    name = urlsplit(create_database()).path[1:] if POSTGRES else str(folder / "adjudica.sqlite3")
    connection.close()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(connection.settings_dict, "NAME", name)
            patch.setattr(settings, "HOME", folder)
            yield
    finally:
        connection.close()


@contextmanager
def written_by_a_newer_version():
    MigrationRecorder(connection).record_applied("annotation", "9999_later")
    try:
        yield
    finally:
        MigrationRecorder(connection).record_unapplied("annotation", "9999_later")


def list_notes():
    return sorted(Rating.objects.values_list("note", flat=True))


def read_sqlite(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return sorted(value for (value,) in database.execute(sql))


def assert_outage(reply):
    assert reply.status_code == 503
    assert "The database cannot be reached, or its disk is full" in reply.text


def test_a_backup_made_while_people_code_has_every_label_acknowledged_before_it(coders, site, run, tmp_path):
    done, file = threading.Event(), tmp_path / "busy.backup"

    def keep_coding(coder):
        while not done.is_set():
            assert coder.code(site).status_code == 200

    with ThreadPoolExecutor() as pool:
        coding = [pool.submit(keep_coding, coder) for coder in coders]
        try:
            wait_until(lambda: all(len(c.acknowledged) > 2 for c in coders) or any(f.done() for f in coding))
            before = {note for coder in coders for note in coder.acknowledged}
            run("backup", file)
        finally:
            done.set()
    assert [future.result() for future in coding] == [None, None]
    assert file.stat().st_mode & 0o077 == 0
    with another_database(tmp_path / "new"):
        run("restore", file)
        assert before <= set(list_notes()) <= {note for coder in coders for note in coder.acknowledged}
        assert coders[0].code(site).status_code == 200
        assert coders[0].acknowledged[-1] in list_notes()


def test_restore_refuses_a_wrong_damaged_or_newer_file(backup, run, tmp_path):
    whole = backup.read_bytes()
    (tmp_path / "table").write_text("item,response\n")
    (tmp_path / "cut").write_bytes(whole[: len(whole) * 9 // 10])
    start = len(whole) - 9000 if POSTGRES else 4096  # SQLite's last pages may be free ones
    (tmp_path / "overwritten").write_bytes(whole[:start] + b"\xff" * 9000 + whole[start + 9000 :])
    with written_by_a_newer_version():
        run("backup", tmp_path / "newer")
    with another_database(tmp_path / "other"):
        connection.cursor().execute("CREATE TABLE recipes (name text)")
        run("backup", tmp_path / "foreign")
    damaged = "[Nn]othing was changed"
    causes = {"missing": damaged, "table": "not a backup", "cut": damaged, "overwritten": damaged}
    with another_database(tmp_path / "new"):
        if not POSTGRES:
            run("restore", backup)
            Study.objects.update(name="later")
        for name, words in (causes | {"newer": "newer version", "foreign": "another program"}).items():
            with pytest.raises(CommandError, match=words):
                run("restore", tmp_path / name, "--replace")
            assert not connection.introspection.table_names() if POSTGRES else Study.objects.get().name == "later"


def test_restore_never_discards_a_database(backup, run):
    Study.objects.update(name="later")
    with pytest.raises(CommandError, match="not empty" if POSTGRES else "--replace"):
        run("restore", backup)
    assert Study.objects.get().name == "later"
    if not POSTGRES:
        kept = run("restore", backup, "--replace").partition("kept in ")[2].rstrip(".\n")
        assert (Study.objects.get().name, read_sqlite(kept, "SELECT name FROM annotation_study")) == (
            "trial",
            ["later"],
        )


@on_sqlite
def test_restore_replaces_an_unreadable_database(backup, run, tmp_path):
    with another_database(home := tmp_path / "new"):
        (home / "adjudica.sqlite3").write_bytes(b"noise" * 2000)
        run("restore", backup, "--replace")
        assert Study.objects.get().name == "trial"
    assert [path.read_bytes() for path in home.glob("damaged-*.sqlite3")] == [b"noise" * 2000]


def test_there_is_no_backup_of_nothing(run, tmp_path):
    with another_database(tmp_path / "new"), pytest.raises(CommandError, match="no database to back up"):
        run("backup", tmp_path / "empty")


def test_an_old_database_is_copied_or_refused_before_it_is_migrated(backup, run, tmp_path):
    with another_database(home := tmp_path / "new"):
        run("restore", backup)
        connection.cursor().execute("DROP TABLE django_session")
        MigrationRecorder(connection).record_unapplied("sessions", "0001_initial")
        if POSTGRES:
            with pytest.raises(CommandError, match="Back it up, then run `adjudica migrate`"):
                run("token", "ann")
            run("migrate")
        run("token", "ann")
        assert "django_session" in connection.introspection.table_names()
    if not POSTGRES:
        (copy,) = home.glob("before-upgrade-*.sqlite3")
        assert read_sqlite(copy, "SELECT name FROM annotation_study") == ["trial"]
        assert "django_session" not in read_sqlite(copy, "SELECT name FROM sqlite_master")


@pytest.mark.thorough
@pytest.mark.parametrize("command", ["status trial", "serve --port 0", "migrate"])
def test_a_newer_database_is_refused(product, command):
    with written_by_a_newer_version():
        result = product.attempt(*command.split())
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "newer version of Adjudica" in result.stderr


@on_sqlite
@pytest.mark.thorough
def test_a_full_disk_loses_no_acknowledged_label(coders, product):
    ann, room = coders[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    connection.close()  # which empties the write-ahead log
    with product.serve() as server:
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (400_000, room[1]))
        assert_outage(next(reply for _ in range(500) if (reply := ann.code(server.url)).is_error))
        assert list_notes() == sorted(ann.acknowledged) != []
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, room)
        assert ann.code(server.url).status_code == 200
        server.kill()
    assert list_notes() == sorted(ann.acknowledged)
    assert read_sqlite(connection.settings_dict["NAME"], "PRAGMA integrity_check") == ["ok"]


@on_postgres
def test_a_commit_that_postgresql_has_no_room_for_is_not_acknowledged(coders, site):
    ann, execute = coders[0], connection.cursor().execute
    execute("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    try:
        execute(
            "CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON annotation_rating INITIALLY DEFERRED "
            "FOR EACH ROW EXECUTE FUNCTION no_room()"
        )
        assert_outage(ann.code(site))
    finally:
        execute("DROP FUNCTION no_room CASCADE")
    assert ann.code(site).status_code == 200
    assert list_notes() == ann.acknowledged


@pytest.mark.thorough
def test_a_backup_without_room_keeps_the_last_one(backup, product):
    whole = backup.read_bytes()
    command = ["prlimit", "--fsize=40000", *product.command("backup", backup)]
    environment = product.environment | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), "room" in result.stderr) == (1, 1, True)
    assert (list(backup.parent.iterdir()), backup.read_bytes()) == ([backup], whole)


@on_sqlite
@pytest.mark.thorough
def test_a_deleted_file_is_noticed_and_a_restored_one_is_used(coders, backup, tmp_path):
    ann, product = coders[0], Product(tmp_path)
    database = Path(product.environment["ADJUDICA_HOME"], "adjudica.sqlite3")
    product.run("restore", backup)
    with product.serve() as server:
        assert {ann.code(server.url).status_code for _ in range(8)} == {200}  # each thread now has the file open
        database.unlink()
        assert_outage(ann.code(server.url))
        assert_outage(httpx2.get(f"{server.url}/healthz"))
        assert "is gone" in product.attempt("status", "trial").stderr
        assert not database.exists()
        product.run("restore", backup)
        ann.acknowledged.clear()
        assert {ann.code(server.url).status_code for _ in range(8)} == {200}
        assert httpx2.get(f"{server.url}/healthz").status_code == 200
        server.kill()
    assert read_sqlite(database, "SELECT note FROM annotation_rating") == sorted(ann.acknowledged)


@on_postgres
@pytest.mark.thorough
def test_the_server_outlasts_a_lost_postgresql(coders, tmp_path):
    ann = coders[0]
    with (
        relay_to(os.environ["ADJUDICA_DATABASE_URL"]) as relay,
        Product(tmp_path, ADJUDICA_DATABASE_URL=relay.url).serve() as server,
    ):
        assert {ann.code(server.url).status_code for _ in range(4)} == {200}
        relay.cut = True
        assert_outage(ann.code(server.url))
        for page in ("healthz", "studies/trial/code/"):
            assert_outage(httpx2.get(f"{server.url}/{page}", cookies={"adjudica_session": "s" * 32}))
        relay.cut = False
        assert {ann.code(server.url).status_code for _ in range(8)} == {200}
        assert httpx2.get(f"{server.url}/healthz").status_code == 200
    assert list_notes() == sorted(ann.acknowledged)


@on_postgres
@pytest.mark.thorough
@pytest.mark.parametrize("command", ["serve --port 0", "migrate", "backup file"])
def test_commands_name_an_unreachable_postgresql_but_not_its_password(tmp_path, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://someone:hunter2@127.0.0.1:{closed.getsockname()[1]}/none"
        result = Product(tmp_path, ADJUDICA_DATABASE_URL=url).attempt(*command.split())
    assert (result.returncode, "Connection refused" in result.stderr) == (1, True)
    assert not any(word in result.stderr for word in ("Traceback", "hunter2"))


@on_postgres
@pytest.mark.thorough
@pytest.mark.parametrize("key", ["", secrets.token_hex(32)], ids=["unset", "set"])
def test_serve_says_that_several_machines_need_one_key(product, key):
    product.environment |= {"ADJUDICA_SECRET_KEY": key, "ADJUDICA_URL": "https://adjudica.example.org"}
    product.run("check", "--deploy", "--fail-level", "WARNING")
    with product.serve(stderr=subprocess.PIPE) as server:
        server.kill()
        assert ("Several machines need one ADJUDICA_SECRET_KEY" in server.stderr.read()) == (not key)
