"""Speed is guarded by counting queries: no path may ask more of the database as a study grows."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.access import unblind
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.tables import write_table
from tests.builders import api_client, make_member, make_pair, make_pair_study, make_round, make_study, sign_in

PAGES = ["", "code/", "adjudicate/", "rounds/", "responses/", "mappers/", "people/", "results/", "results/scores/"]
PAGES += ["results/agreement/", "results/audit/", "results/corrected/", "results/mix/", "results/report/"]
PAGES += ["results/plan/"]
PAGES += ["export/", "setup/masking/"]
CODES = ("home", "visit", "now")


def count(work):
    with CaptureQueriesContext(connection) as queries:
        work()
    return sum("SAVEPOINT" not in query["sql"] for query in queries)


def measure(name, items, client, run, folder):
    """The queries of each step of a whole study."""
    study, path = make_study(name), folder / f"{name}.csv"
    rows = [
        [n, system, CODES[n % 3], "Help.", f"Answer {n}.", CODES[n % 3], CODES[n % 2]]
        for n in range(items)
        for system in "ab"
    ]
    write_table(path, ["item", "system", "gold", "prompt", "response", "one", "two"], rows)
    options = ImportOptions(coders={"one": "one", "two": "two"}, mappers={"gpt": "two"})
    counts = {"import": count(lambda: import_files(study, [path], options))}
    counts["sample"] = count(lambda: make_round(study, coders=1))
    coder = api_client(make_member(study, "coder"))
    key = coder.post(f"/api/v1/studies/{name}/next/").json()["assignment"]
    counts["save and next"] = count(
        lambda: coder.put(f"/api/v1/assignments/{key}/", {"values": {"urgency": "now"}, "next": True})
    )
    answer = {"values": {"urgency": "home"}, "progress": True}
    counts["progress"] = count(lambda: coder.put(f"/api/v1/assignments/{key}/", answer))
    unblind(lead := make_member(study, "lead", "lead"))
    sign_in(client, lead)
    for page in PAGES:
        counts[page] = count(lambda page=page: client.get(f"/studies/{name}/{page}").text)
    for format in ("wide", "long"):
        counts[format] = count(
            lambda format=format: run("export", name, "--format", format, "--output", folder / "out.csv")
        )
    return counts


@pytest.mark.thorough
@pytest.mark.django_db
def test_queries_do_not_grow_with_the_study(client, run, tmp_path):
    small, large = (measure(name, items, client, run, tmp_path) for name, items in (("small", 6), ("large", 60)))
    assert {step: (small[step], large[step]) for step in small if large[step] > small[step] + 2} == {}
    locks = 0 if connection.vendor == "sqlite" else 2  # the study's and the coder's
    assert large["save and next"] <= 19 + locks


@pytest.mark.django_db
def test_a_pairs_save_adds_only_the_coders_name_and_two_coins():
    study = make_pair_study()
    for item in range(3):
        make_pair(study, f"i{item}")
    make_round(study, coders=1)
    coder = api_client(make_member(study, "coder"))
    key = coder.post("/api/v1/studies/arena/next/").json()["assignment"]
    answer, replies = {"values": {"preference": "A"}, "next": True}, []
    queries = count(lambda: replies.append(coder.put(f"/api/v1/assignments/{key}/", answer)))
    assert replies[0].json()["next"]["response_a"] and queries <= 19 + 3 + 2 * (connection.vendor != "sqlite")
