"""Reads of many fields and raters at once, which hold only the labels that exist."""

import pytest

from annotation.labels import FAILED, MISSING, Ledger, State
from annotation.models import Decision
from tests.builders import CODEBOOK, make_response, make_study, rate

RUBRIC = CODEBOOK + "".join(
    f'[[criteria]]\nkey = "{key}"\nonly = {only}\n'
    for key, only in (("a", '{ task = "x" }'), ("b", '{ task = ["x", "y"] }'), ("c", '{ task = "y", ward = "1" }'))
)


@pytest.fixture
def ledger(db):
    study = make_study(codebook=RUBRIC)
    x = make_response(study, "i0", gold="home/now", attributes={"task": "x"})
    y = make_response(study, "i1", gold="visit", attributes={"task": "y", "ward": 1})
    make_response(study, "i2", attributes={"task": "y"}, failure="timeout")
    rate(x, "judge", {"urgency": "now", "a": "met", "b": None, "c": "met"}, "mapper")
    rate(y, "judge", {"urgency": "home", "b": "not met"}, "mapper")
    rate(x, "ana", {"urgency": "home", "a": "not met", "b": "met"})
    rate(x, "ben", {"urgency": "home", "a": "not met", "b": "not met"})
    Decision.objects.create(response=y, version=study.version, field="a", code="met")
    return Ledger(study)


def list_entries(*arrays):
    return list(zip(*(array.tolist() for array in arrays), strict=True))


def test_labels_are_those_given_for_fields_that_apply(ledger):
    judge, ana, _ = ledger.raters
    found = ledger.sparse_labels(ledger.codebook.criteria, [ana, judge])
    assert list_entries(found.fields, found.raters, found.rows, found.values) == [
        *[(0, 1, 0, 0), (0, 0, 0, 1)],
        *[(1, 1, 0, FAILED), (1, 1, 1, 1), (1, 0, 0, 0)],
    ]
    assert found.rating_ids[:2].tolist() == [ledger.rating_ids(judge)[0], ledger.rating_ids(ana)[0]]
    assert not len(ledger.sparse_labels([], [ana]).rows) and not len(
        ledger.sparse_labels(ledger.codebook.fields, []).rows
    )


def test_a_mixture_has_a_place_wherever_a_field_applies(ledger):
    found = ledger.sparse_mixture(["final", "judge"], ledger.codebook.criteria)
    assert list_entries(found.fields, found.rows, found.sources, found.values) == [
        (0, 0, 0, 1),
        *[(1, 0, -1, FAILED), (1, 1, 1, 1), (1, 2, 0, 2)],
        (2, 1, -1, MISSING),
    ]


def test_a_decision_does_not_stand_where_its_field_does_not_apply(ledger):
    field = ledger.codebook.field("a")
    assert ledger.sparse_finals(field).rows.tolist() == [0]
    assert ledger.finals(field).decision_ids.tolist() == [-1, -1, -1]
    assert ledger.finals(field).given.counts.tolist() == [2, 0, 0]
    assert ledger.any_field(State.DISPUTED, State.DECISION).tolist() == [True, False, False]


def test_fields_that_apply_are_listed_in_the_codebooks_order(ledger):
    attributes = {"task": "y", "ward": "1"}
    assert ledger.codebook.list_applying(attributes.get) == ("urgency", "b", "c")
    assert ledger.codebook.narrow(("urgency", "c")).find_field("b") is None


def test_gold_accepts_its_own_labels_only(ledger):
    field = ledger.codebook.primary
    gold = ledger.responses.read_gold(field)
    assert gold.known.tolist() == [True, True, False]
    assert gold.accepts(ledger.source("judge", field)).tolist() == [True, False, False]
