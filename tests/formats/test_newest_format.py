"""The kept formats leave nothing out. If one of these fails, a stored format has changed: see `snapshot`."""

import pytest
from django.apps import apps
from django.db.migrations.loader import MigrationLoader

from annotation.codebook.parsing import _KEYS, parse_toml
from scoring.archive import FORMAT, TABLES
from tests.formats.databases import read_tables, unpack_database
from tests.formats.test_kept_formats import ARCHIVES, KEPT, read_archive

NEWEST = KEPT / str(FORMAT)
OUR_APPS = ("annotation", "mapping", "scoring")
BLANK = (None, "", 0, [], "[]")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    unpack_database(NEWEST, home := tmp_path_factory.mktemp("home"))
    return read_tables(home)


@pytest.fixture(scope="module")
def added():
    """The columns that came after format 1."""
    first = MigrationLoader(None).project_state([("mapping", "0001_initial")]).models
    return [
        column
        for model in apps.get_models()
        for column in model._meta.concrete_fields
        if model._meta.app_label in OUR_APPS
        and column.name not in getattr(first.get((model._meta.app_label, model._meta.model_name)), "fields", ())
    ]


def list_keys(value):
    if isinstance(value, dict):
        yield from value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from list_keys(inner)


def test_its_database_has_had_every_migration(tables):
    applied = {(row["app"], row["name"]) for row in tables["django_migrations"].values()}
    assert {key for key in MigrationLoader(None).graph.nodes if key[0] in OUR_APPS} <= applied


def test_its_database_uses_every_added_column(tables, added):
    def is_used(column):
        return any(row[column.column] not in BLANK for row in tables[column.model._meta.db_table].values())

    assert len(added) > 30
    assert [str(column) for column in added if not is_used(column)] == []


def test_its_archives_have_its_number_and_every_added_column(added):
    manifests, archives = zip(*map(read_archive, NEWEST.glob("*.adjudica")), strict=True)
    assert {manifest["format"] for manifest in manifests} == {FORMAT}
    files = {table.model: table.file for table in TABLES}
    used = {
        column
        for column in added
        for archive in archives
        if any(row.get(column.name) not in BLANK for row in archive.get(files.get(column.model), ()))
    }
    # An unfinished draw stays behind.
    assert {column.name for column in added if column.model in files and column not in used} == {"id", "drawing"}


def test_some_kept_codebook_has_each_key():
    sources = {row["source"] for path in ARCHIVES for row in read_archive(path)[1]["codebookversion.jsonl"]}
    assert set(_KEYS) - {key for source in sources for key in list_keys(parse_toml(source))} == set()
