"""The work that is in use under one codebook and not under another."""

import numpy as np

from annotation.codebook import Field
from annotation.labels.columns import Mask
from annotation.labels.finals import State
from annotation.labels.ledger import Ledger
from annotation.models import Rater
from annotation.text import count_of


def itemise_unused(ledger: Ledger, other: Ledger) -> list[str]:
    """What `ledger` uses and `other` does not. Both are of the same responses."""
    ratings = [count for coder in ledger.coders if (count := _count_ratings(ledger, other, coder))]
    lines = [f"{count_of(sum(ratings), 'rating')} by {count_of(len(ratings), 'coder')}"] if ratings else []
    for noun, find in (("decision", _find_decisions), ("final label", _find_finals)):
        if count := sum(int(find(ledger, other, field).sum()) for field in ledger.codebook.fields):
            lines.append(count_of(count, noun))
    for mapper in ledger.mappers:
        if count := _count_ratings(ledger, other, mapper):
            lines.append(f"the labels of the mapper {ledger.title(mapper)} on {count_of(count, 'response')}")
    return lines


def _count_ratings(ledger: Ledger, other: Ledger, rater: Rater) -> int:
    """Those with a label that `other` lacks, or takes from another rating."""
    replaced = ledger.rating_ids(rater) != other.rating_ids(rater)
    unused = np.zeros(len(ledger.responses), bool)
    for field in ledger.codebook.fields:
        twin = other.codebook.find_field(field.key)
        unused |= (ledger.labels(rater, field) >= 0) & (replaced | (other.labels(rater, twin) < 0 if twin else True))
    return int(unused.sum())


def _find_decisions(ledger: Ledger, other: Ledger, field: Field) -> Mask:
    finals = ledger.finals(field)
    decided: Mask = np.equal(finals.states, State.DECISION)
    if twin := other.codebook.find_field(field.key):
        theirs = other.finals(twin)
        decided &= (theirs.states != State.DECISION) | (theirs.decision_ids != finals.decision_ids)
    return decided


def _find_finals(ledger: Ledger, other: Ledger, field: Field) -> Mask:
    labels = ledger.finals(field).labels
    settled: Mask = (labels >= 0) & ~ledger.responses.failed
    if twin := other.codebook.find_field(field.key):
        places = np.array([twin.outcomes.index(code) if code in twin.outcomes else -1 for code in field.outcomes])
        theirs = other.finals(twin).labels
        settled &= (theirs < 0) | (theirs != places[labels])
    return settled
