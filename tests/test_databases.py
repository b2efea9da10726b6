"""Where PostgreSQL and SQLite could behave differently."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection, transaction

from annotation.coding.claims import Idle, claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.models import Response, Study
from annotation.storage.locks import try_lock
from tests.builders import make_member, make_responses, make_round, sign_in
from tests.test_durability import on_postgres

pytestmark = pytest.mark.django_db(transaction=True)


def elsewhere(act):
    """On another connection."""

    def run():
        try:
            return act()
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        return pool.submit(run).result()


def drop_lock_connections():
    connection.cursor().execute(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory' "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )


def write_answers(path, item="1", system="alpha"):
    path.write_text(f"item,system,response\n{item},{system},Rest.\n")
    return [path]


def test_a_lock_has_one_holder_and_is_free_at_once_afterwards():
    for _ in range(3):
        with try_lock("work") as first, try_lock("work") as second:
            assert (first, second) == (True, False)


@on_postgres
def test_whoever_lost_a_lock_cannot_write(study):
    with try_lock("work"):
        drop_lock_connections()
        for _ in range(2):
            with pytest.raises(OperationalError):
                Study.objects.update(name="changed")
    assert Study.objects.update(name=study.name) == 1


@on_postgres
def test_an_import_that_lost_its_lock_gives_way_to_the_next(study, tmp_path):
    def overtake(stage, done, total):
        if stage == "Storing":
            drop_lock_connections()
            elsewhere(lambda: import_files(study, write_answers(tmp_path / "b.csv", system="beta")))

    with pytest.raises(OperationalError):
        import_files(study, write_answers(tmp_path / "a.csv"), progress=overtake)
    assert [response.system for response in Response.everything.all()] == ["beta"]


@on_postgres
def test_a_slot_that_is_being_claimed_is_neither_shared_nor_finished(study):
    make_responses(study, 1)
    make_round(study, coders=1, size=1)
    ann, bob = make_member(study, "ann"), make_member(study, "bob")
    with transaction.atomic():
        claim_next(ann)
        assert elsewhere(lambda: claim_next(bob)) == Idle.HELD


@pytest.mark.parametrize("role", ["item", "system"])
def test_the_longest_key_fits_an_index(study, tmp_path, role):
    key = "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=2600))  # which does not compress
    with pytest.raises(Refusal, match="over 2,600 bytes"):
        import_files(study, write_answers(tmp_path / "a.csv", **{role: key[1:] + "é"}))
    import_files(study, write_answers(tmp_path / "a.csv", **{role: key}))
    assert key in study.responses.values_list("item__key", "system").get()


def test_nul_in_a_file_is_stored_as_a_replacement(study, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(r'{"item": "a\u0000", "response": "b\u0000", "c\u0000": ["d\u0000"]}')
    import_files(study, [path])
    assert study.responses.values_list("item__key", "text").get() == ("a\ufffd", "b\ufffd")


def test_nul_in_a_form_breaks_nothing(study, client):
    assert client.post("/sign-in/", {"username": "a\0", "password": "b\0"}).status_code in (200, 400)
    sign_in(client, make_member(study, "lee", "lead"))
    for action in ("invite", "retire"):
        form = dict.fromkeys(("user", "username", "name", "member"), "a\0") | {"action": action, "role": "coder"}
        assert client.post("/studies/trial/people/", form).status_code < 500
    assert study.members.count() == 1
