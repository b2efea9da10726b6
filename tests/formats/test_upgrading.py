"""Each kept database, upgraded as the manual says. The suite's own database decides which are tried."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.formats import snapshot
from tests.formats.databases import DUMP, SQLITE, read_tables, unpack_database
from tests.formats.test_kept_formats import FOLDERS, check_whole, name_kept, read_expected
from tests.formats.unfinished import PASSWORD, Visitor, finish, resuming_vendor
from tests.product import POSTGRES, Product, create_database

DATABASES = [folder for folder in FOLDERS if (folder / (DUMP if POSTGRES else SQLITE)).exists()]
MOVED = {"annotation_member": {"practice_waived"}}
pytestmark = pytest.mark.thorough


class Installation(Product):
    def __init__(self, folder, kept=None):
        folder.mkdir(exist_ok=True)
        self.home, self.url = folder / "home", create_database() if POSTGRES else ""
        super().__init__(folder, ADJUDICA_DATABASE_URL=self.url)
        if kept:
            unpack_database(kept, self.home, self.url)

    def read_tables(self):
        return read_tables(self.home, self.url)

    @contextmanager
    def commands(self):
        """A `run` that starts one process for them all."""
        with snapshot.start_process(self.home, self.url) as process:
            yield lambda *arguments: process.submit(snapshot.run, *arguments).result()


def check_rows(before, after, but=()):
    for table in before.keys() - set(but):
        for key, row in before[table].items():
            kept = {column: row[column] for column in row.keys() - MOVED.get(table, set())}
            assert {column: after[table][key][column] for column in kept} == kept, table


def upgrade(product):
    before, first = product.read_tables(), product.attempt("status")
    if POSTGRES and first.returncode:
        assert "Back it up, then run `adjudica migrate`" in first.stderr
        assert product.read_tables() == before
        product.run("migrate")
    after = product.read_tables()
    check_rows(before, after)
    grown = {table for table in before if len(after[table]) > len(before[table])}
    assert grown <= {"django_migrations", "django_content_type", "auth_permission"}
    if grown:
        assert first.returncode if POSTGRES else len(list(product.home.glob("before-upgrade-*.sqlite3"))) == 1


def check_access(server, expected):
    study, coder = next(iter(expected["studies"])), Visitor(server, expected["token"])
    assert coder.send("POST", f"/api/v1/studies/{study}/next/")["practice"]
    if "link" in expected:
        assert "Sign out" in Visitor(server).submit(f"/join/{expected['link']}/", password=PASSWORD)
        assert "invited" in Visitor(server, expected["lead_token"]).get(f"/api/v1/studies/{study}/members/")
        Visitor(server).sign_in("coder")


def check_nothing_is_left(commands, product, run, llm):
    """Mappers of every kind and setting. Their files are in the working folder."""
    before = product.read_tables()["annotation_rating"]
    for line in commands:
        run(*line.split())
    assert (product.read_tables()["annotation_rating"], llm.requests) == (before, [])


@pytest.mark.parametrize("folder", DATABASES, ids=name_kept)
def test_it_opens_whole_and_work_goes_on(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    product, expected = Installation(tmp_path, folder), read_expected(folder)
    upgrade(product)
    with product.commands() as run, ExitStack() as stack:
        for study in expected["studies"]:
            check_whole(folder / f"{study}.adjudica", run, tmp_path)
        left = expected.get("unfinished")
        llm = left and stack.enter_context(resuming_vendor(left))
        if "finished" in expected:
            check_nothing_is_left(expected["finished"], product, run, llm)
        server = stack.enter_context(product.serve())
        check_access(server, expected)
        if left:
            finish(folder, left, server, run, llm, tmp_path)


def test_a_backup_from_before_the_upgrade_is_restored_and_upgraded(tmp_path):
    old = Installation(tmp_path / "old", next(each for each in reversed(DATABASES) if name_kept(each).startswith("1")))
    before = old.read_tables()
    old.run("backup", tmp_path / "backup")
    assert old.read_tables() == before

    new = Installation(tmp_path / "new")
    new.run("restore", tmp_path / "backup")
    check_rows(before, new.read_tables(), but=("django_session", "annotation_signinlink"))
    assert "rescaled" in new.run("status")
