import pytest
from django.db import connection

from annotation.importing.importer import import_files
from annotation.models import Assignment, Item, Pick, Response
from tests.builders import make_round
from tests.test_durability import on_postgres


def count_expected(model):
    with connection.cursor() as cursor:
        cursor.execute("SELECT reltuples FROM pg_class WHERE relname = %s", [model._meta.db_table])
        return cursor.fetchone()[0]


@on_postgres
@pytest.mark.thorough
def test_the_planner_knows_of_a_large_import_and_draw_at_once(study, tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("item,system,response\n" + "".join(f"{n},alpha,Rest.\n" for n in range(1100)))
    import_files(study, [path])
    make_round(study, coders=2)
    assert [count_expected(model) for model in (Item, Response, Pick, Assignment)] == [1100, 1100, 1100, 2200]
