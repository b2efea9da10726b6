import json
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from annotation.models import Decision
from scoring.exports import tables
from tests import builders


def test_an_export_does_not_see_what_is_saved_meanwhile(transactional_db, run, tmp_path, monkeypatch):
    first, second, _ = builders.make_responses(builders.make_study())
    builders.rate(first, "ana", "now")
    builders.decide(first, "now")
    export = ("export", "trial", "--format", "long", "--output", path := tmp_path / "long.jsonl")
    run(*export)
    before, write_table = path.read_bytes(), tables.write_table

    def save():
        builders.rate(second, "ana", "home")
        Decision.objects.update(reason="Seen again.")  # reasons are read last of all
        connection.close()

    def write_after_a_save(*arguments):
        with ThreadPoolExecutor() as pool:
            pool.submit(save).result(timeout=30)
        return write_table(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(tables, "write_table", write_after_a_save)
        run(*export)
    assert path.read_bytes() == before
    run(*export)
    assert [json.loads(line)["note"] for line in path.read_text().splitlines()] == [None, "Seen again.", None]
