"""Which responses got a second look by chance, and which because of what the first coder said."""

from dataclasses import dataclass

import numpy as np
from django.db.models import BigIntegerField
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.labels import MISSING, Labels, Ledger
from annotation.labels.columns import Mask, Positions, load_columns, locate
from annotation.labels.finals import spread
from annotation.models import Decision, Rating, Standing


@dataclass(frozen=True)
class Checks:
    """Arrays line up with the ledger's responses."""

    chance: NDArray[np.float64]
    """Of a second look, given the first label: under 1 only where that matched the mapper in a confirm round."""
    marked: Mask
    """In the random share of a confirm or overlap round."""
    share: NDArray[np.float64]
    """The chance of being marked, where that decides if it is coded again whatever the first coder says; else 1."""
    first: Labels
    """The first coder's label where the chance is under 1, else MISSING."""
    selected: Mask
    """Its number of ratings depended on the first coder or the mapper, so it says nothing of coders' agreement."""


def read_checks(ledger: Ledger, field: Field) -> Checks:
    size, requests = len(ledger.responses), ledger.requests.values()
    marked, certain = np.zeros((2, size), bool)
    share, confirming = np.zeros(size), ledger.demand.confirming
    for request in requests:
        marked |= request.marked
        share += request.chance * (1 - share)  # rounds mark independently
        certain |= (request.coders > 1) & (not request.round.share)
    if not share.any():
        return Checks(np.ones(size), marked, np.ones(size), np.full(size, MISSING, field.dtype), confirming)
    given = ledger.sparse_labels([field], ledger.coders)
    rows, ids, values = (a[share[given.rows] > 0] for a in (given.rows, given.rating_ids, given.values))
    began, sources = _read_history(ledger, ids)
    order = np.lexsort((began, rows))
    opening = np.zeros(len(rows), bool)
    opening[order[np.unique(rows[order], return_index=True)[1]]] = True
    first = spread(values[opening], rows[opening], size)
    differing = np.isin(ids, np.concatenate([request.differing for request in requests]))
    matched = first >= 0
    matched[rows[opening & differing]] = False

    # A look that no round asked for would have come anyway, and so would the others that its import brought.
    decided, decided_by = _read_decisions(ledger, field)
    looked, by = np.concatenate([rows[~opening], decided]), np.concatenate([sources[~opening], decided_by])
    unasked = (matched & ~marked & ~certain)[looked]
    wholesale = np.isin(by, by[unasked & (by > 0)])
    rated_anyway = np.isin(np.arange(size), rows[~opening][wholesale[: (~opening).sum()]])
    matched[looked[unasked | wholesale]] = False

    share[(share == 0) | certain | rated_anyway] = 1
    chance = np.where(matched & confirming, share, 1)
    first[chance == 1] = MISSING
    return Checks(chance, marked, share, first, selected=confirming & ~marked & (share < 1))


def _read_history(ledger: Ledger, ids: Positions) -> tuple[Positions, Positions]:
    """For each rating, its coder's first rating of that response, since a revision keeps its place; and its import."""
    ratings = Rating.objects.filter(
        rater__in=[coder.pk for coder in ledger.coders] or [0], standing=Standing.INDEPENDENT
    )
    history = ratings.annotate(origin=Coalesce("source", 0, output_field=BigIntegerField())).order_by("id")
    (known, raters, responses, sources), _ = load_columns(history, ("id", "rater_id", "response_id", "origin"))
    _, starts, pairs = np.unique(raters * (responses.max(initial=0) + 1) + responses, True, True)
    # Its import may have been undone since the ledger was read.
    places = locate(known, ids)
    return np.append(known[starts][pairs], 0)[places], np.append(sources, 0)[places]


def _read_decisions(ledger: Ledger, field: Field) -> tuple[Positions, Positions]:
    """The rows where a decision stands, and the import of each, or 0."""
    standing = ledger.finals(field).decision_ids
    imported = Decision.objects.filter(version__study=ledger.study).exclude(source=None).order_by("id")
    (known, sources), _ = load_columns(imported, ("id", "source_id"))
    rows = np.flatnonzero(standing >= 0)
    return rows, np.append(sources, 0)[locate(known, standing[rows])]
