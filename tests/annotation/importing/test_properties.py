"""Whatever goes through the import and export commands comes back, or is refused with nothing stored."""

import copy
import gzip
import json
import os
from contextlib import contextmanager

import pytest
from django.core.management import CommandError
from django.db import transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from annotation.errors import Refusal
from annotation.tables import write_table
from annotation.tables.formats import list_extensions
from tests import builders
from tests.annotation.importing.reading import count_rows, labels_of
from tests.annotation.importing.tool_files import SAMPLES, VERDICT, read_log, read_tasks
from tests.annotation.tables.test_properties import PIECES, texts

EFFORT = int(os.environ.get("ADJUDICA_TEST_EFFORT", "1"))
seeded = settings(max_examples=8 * EFFORT, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
filled = texts.filter(str.strip)
keys = filled.map(str.strip)
rows = st.fixed_dictionaries(
    {"item": keys, "case": keys, "system": keys, "condition": keys, "prompt": filled, "response": filled}
    | {"ana": st.sampled_from(["home", "visit", "now"])}
)
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just("\0\ud83d"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def describe(study):
    columns = ("item__key", "item__case", "system", "condition", "item__turns", "text")
    stored = study.responses.order_by("id").values_list(*columns)
    return {row[0]: (*row[1:], label) for row, label in zip(stored, labels_of(study, "ana"), strict=True)}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("extension", list_extensions())
@settings(seeded, max_examples=4 * EFFORT)
@given(rows=st.lists(rows, min_size=1, max_size=4, unique_by=lambda row: row["item"]))
def test_any_text_and_ids_come_back(run, write, tmp_path, extension, rows):
    with rolled_back():
        first, second = builders.make_study("first"), builders.make_study("second")
        run("import", "first", write(rows, "rows.jsonl"), "--coder", "ana=ana")
        files = [tmp_path / f"{layout}{extension}" for layout in ("long", "wide")]
        for file in files:
            run("export", "first", "--format", file.stem, "--output", file)
        run("import", "second", *files)
        assert describe(second) == describe(first)
        assert {key: row[-2] for key, row in describe(second).items()} == {r["item"]: r["response"] for r in rows}


@pytest.fixture
def check(run, write):
    study = builders.make_study("trial", builders.CODEBOOK + VERDICT)

    def check(content):
        with rolled_back():
            before = count_rows()
            try:
                run("import", "trial", write(content, "given"))
            except CommandError as error:
                assert isinstance(error.__context__, Refusal) and "given" in str(error)
                assert count_rows() == before
            else:
                assert study.items.exists()

    return check


@pytest.mark.thorough
@settings(seeded, max_examples=30 * EFFORT)
@given(
    start=st.sampled_from([b"", b"item,response\n"]), rest=st.lists(st.sampled_from(PIECES) | st.binary(), max_size=9)
)
def test_any_bytes_are_imported_or_refused(check, start, rest):
    check(start + b"".join(rest))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("kind", [*list_extensions(), "gzip", "inspect.eval", "label-studio-snapshot.json"])
@seeded
@given(random=st.randoms(use_true_random=True), damage=st.binary(max_size=4), removed=st.sampled_from([1, 4, 10**6]))
def test_a_damaged_file_is_imported_or_refused(check, tmp_path, kind, random, damage, removed):
    if not (path := SAMPLES / kind).exists():
        path = tmp_path / f"valid{kind if kind in list_extensions() else '.csv'}"
        write_table(path, ["item", "response", "gold"], [["1", "é", "now"], ["2", "a,b", "home"]])
    whole = gzip.compress(path.read_bytes(), mtime=0) if kind == "gzip" else path.read_bytes()
    at = random.randrange(len(whole))
    check(whole[:at] + damage + whole[at + removed :])


def list_places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from list_places(value[key])


def shorten_log():
    log = read_log()
    samples = [sample | {"events": sample["events"][:1], "messages": []} for sample in log["samples"][:4:3]]
    return {"status": log["status"], "eval": log["eval"], "samples": samples}


@pytest.mark.thorough
@pytest.mark.parametrize("document", [read_tasks(), shorten_log()], ids=["Label Studio", "Inspect"])
@settings(seeded, max_examples=30 * EFFORT)
@given(random=st.randoms(use_true_random=True), values=st.lists(junk, min_size=1, max_size=3))
def test_another_tools_file_with_odd_values_is_imported_or_refused(check, document, random, values):
    document = copy.deepcopy(document)
    for value in values:
        holder, key = random.choice(list(list_places(document)))
        holder[key] = value
    check(json.dumps(document))
