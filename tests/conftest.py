import gc
import io
import os
import threading
from pathlib import Path

import pytest
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.test import TransactionTestCase
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from waitress import create_server
from waitress.wasyncore import close_all

from tests import builders
from tests.product import POSTGRES, name_database
from tests.selection import could_differ_on_postgres, list_thorough

gc.set_threshold(50_000)  # as the command does
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules are loaded, so the tests that ran before would change a
# seeded test's examples. It has no setting for this.
providers.is_local_module_file = lambda path: False


def empty_tables(case):
    """Django's own way takes longer than most tests: it truncates, and refills permissions, which we do not use."""
    tables = connection.introspection.django_table_names(only_existing=True)
    with transaction.atomic(), connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {table}")


TransactionTestCase._fixture_teardown = empty_tables


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in list_thorough(items):
        item.add_marker("thorough")
    for item in filter(could_differ_on_postgres, items):
        item.add_marker("database")
    yield  # -m selects, and pytest-django sorts
    items.sort(key=lambda item: item.path.name != "test_accessibility.py")  # last, it would keep one core waiting


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # the modules and the tests stay to the end, so later collections need not walk them


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Each process has a database of its own already, and a suffix would hide it from that process's children."""


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """Child processes find SQLite through the data folder, and PostgreSQL through this."""
    if POSTGRES:
        os.environ["ADJUDICA_DATABASE_URL"] = name_database(connection.settings_dict["NAME"])


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("ADJUDICA_REAL_DATA")):
        pytest.skip("ADJUDICA_REAL_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture
def run(db):
    """Runs a command in this process. Gives its output, with what it wrote to standard error in `run.errors`."""

    def run(*arguments):
        output, errors = io.StringIO(), io.StringIO()
        try:
            call_command(*map(str, arguments), stdout=output, stderr=errors)
        finally:
            run.errors = errors.getvalue()
        return output.getvalue()

    return run


@pytest.fixture
def study(db):
    return builders.make_study()


@pytest.fixture
def site(transactional_db):
    """The address of a real server, in this process, on the test's database."""
    sockets = {}
    server = create_server(get_wsgi_application(), sockets, host="127.0.0.1", port=0, threads=8)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{server.effective_port}"
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: close_all(sockets))
    thread.join()
