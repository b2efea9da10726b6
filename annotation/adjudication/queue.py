"""Which responses an adjudicator may open, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import numpy as np
from django.db.models import Exists, OuterRef, Q
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.labels import Ledger, State
from annotation.labels.columns import Mask, load_columns
from annotation.models import Assignment, Decision, Exposure, Member, Rater, Rating, Response, Standing
from annotation.rounds.progress import find_disputed


class Shelf(StrEnum):
    OPEN = "open"
    CHANGED = "changed"
    DECIDED = "decided"
    SETTLED = "settled"


@dataclass(frozen=True)
class Entry:
    response_id: int
    handle: str
    row: int


@dataclass(frozen=True)
class Ruling:
    """A decision as adjudicators see it."""

    field: Field
    decision: Decision

    @property
    def label(self) -> str:
        return self.field.title_of(self.decision.code)

    @property
    def by(self) -> str | None:
        return self.decision.adjudicator.username if self.decision.adjudicator else None

    @property
    def at(self) -> datetime | None:
        """An imported one has no time: systems are often imported one by one, so it would tell them apart."""
        return self.decision.created_at if self.decision.adjudicator else None


def list_rulings(ledger: Ledger, rows: Sequence[int]) -> dict[int, list[Ruling]]:
    """The decisions that stand on each row, in the codebook's order."""
    places = [
        (row, field, pk)
        for field in ledger.codebook.fields
        for row, pk in zip(rows, ledger.finals(field).decision_ids[list(rows)].tolist(), strict=True)
        if pk >= 0
    ]
    decisions = Decision.everything.select_related("adjudicator").in_bulk([pk for _, _, pk in places])
    rulings: dict[int, list[Ruling]] = {row: [] for row in rows}
    for row, field, pk in places:
        if pk in decisions:  # its import may just have been undone
            rulings[row].append(Ruling(field, decisions[pk]))
    return rulings


def cast_votes(ledger: Ledger, field: Field, row: int) -> list[str]:
    """The coders' codes, sorted: what a decision records that it ruled on."""
    votes = ledger.finals(field).votes[row]
    return sorted(code for code, count in zip(field.outcomes, votes.tolist(), strict=True) for _ in range(count))


def find_changed(ledger: Ledger) -> set[tuple[int, str]]:
    """The row and field key of each decision whose ratings have changed since."""
    changed = set()
    later = Rating.objects.filter(
        Q(source=None) | Q(source__gt=OuterRef("source")),
        response=OuterRef("response"),
        rater__kind=Rater.Kind.CODER,
        standing=Standing.INDEPENDENT,
        created_at__gt=OuterRef("created_at"),
    )
    decisions = Decision.objects.filter(version__study=ledger.study)
    if len(ledger.responses) == 1:
        decisions = decisions.filter(response=ledger.responses.ids[0])
    suspects = dict(decisions.filter(Exists(later)).values_list("id", "seen"))
    for field in ledger.codebook.fields:
        ids = ledger.finals(field).decision_ids
        for row in np.flatnonzero(np.isin(ids, list(suspects))).tolist():
            if suspects[ids[row]] != cast_votes(ledger, field, row):
                changed.add((row, field.key))
    return changed


def sort_into_shelves(ledger: Ledger, member: Member) -> dict[Shelf, Mask]:
    """A response that is still being coded is on no shelf; nor is one that the adjudicator is coding."""
    states = np.array([ledger.finals(field).states for field in ledger.codebook.fields])
    held = Assignment.objects.filter(expires_at__isnull=False, coder=member.rater_id)
    allowed = ~ledger.responses.mask_of(held.values_list("response_id", flat=True)) & ~ledger.responses.failed
    disputed, decided = find_disputed(ledger), (states == State.DECISION).any(axis=0)
    allowed &= disputed | decided | ~(states == State.WAITING).any(axis=0)
    changed = np.isin(np.arange(len(disputed)), [row for row, _ in find_changed(ledger)]) & ~disputed
    return {
        Shelf.OPEN: allowed & disputed,
        Shelf.CHANGED: allowed & changed,
        Shelf.DECIDED: allowed & decided & ~disputed & ~changed,
        Shelf.SETTLED: allowed & (states > State.DECISION).any(axis=0) & ~decided & ~disputed,
    }


def record_glimpses(ledger: Ledger, member: Member, shelves: dict[Shelf, Mask], listed: list[Entry]) -> None:
    """Knowing that others agreed with one's label, or how far apart two are, is enough to guess theirs.

    Of the listed responses, only those that the coders settled give nothing away.
    """
    own = np.any(list(shelves.values()), axis=0) & (ledger.rating_ids(member.rater) >= 0)
    shown = [entry.response_id for entry in listed if not shelves[Shelf.SETTLED][entry.row]]
    seen = set(member.rater.exposures.values_list("response_id", flat=True))
    new = {*ledger.responses.ids[own].tolist(), *shown} - seen
    Exposure.objects.bulk_create(
        (Exposure(response_id=pk, coder_id=member.rater_id) for pk in new), ignore_conflicts=True
    )


def measure_severity(ledger: Ledger) -> NDArray[np.float64]:
    """For each disputed field, the share of its scale between the labels, plus a little for an even split."""
    severity = np.zeros(len(ledger.responses))
    for field in ledger.codebook.fields:
        finals = ledger.finals(field)
        rows = np.flatnonzero(finals.disputed)
        votes = finals.votes[rows]
        used = votes[:, :-1] > 0
        span = (used.shape[1] - 1 - used[:, ::-1].argmax(1) - used.argmax(1)) / (used.shape[1] - 1)
        distance = np.where(votes[:, -1] > 0, 1, span) if field.ordinal else 1
        split = 1 - votes.max(1) / np.maximum(votes.sum(1), 1)
        severity[rows] += np.where((votes > 0).sum(1) > 1, distance + split / 1000, 0)
    return severity


def list_entries(ledger: Ledger, shelf: Mask, start: int = 0, count: int = 50) -> list[Entry]:
    """Worst disagreement first. Ties go by the random handle, never by import order."""
    (ids, handles), _ = load_columns(Response.objects.filter(study=ledger.study).order_by("id"), ("id", "handle"))
    rows = np.flatnonzero(shelf)
    handles = handles[np.searchsorted(ids, ledger.responses.ids[rows])]
    order = np.lexsort((handles, -measure_severity(ledger)[rows]))[start : start + count]
    return [Entry(int(ledger.responses.ids[rows[i]]), f"{handles[i]:016x}", int(rows[i])) for i in order]


def describe_split(ledger: Ledger, row: int) -> str:
    """How bad a dispute is, without giving away any label."""
    disputed = [field for field in ledger.codebook.fields if ledger.finals(field).disputed[row]]
    if len(disputed) > 1:
        return f"{len(disputed)} fields disputed"
    field = (disputed or [ledger.codebook.scored])[0]
    finals = ledger.finals(field)
    used = np.flatnonzero(finals.votes[row])
    if not disputed:
        return finals.origin(row).capitalize()
    if len(used) < 2:
        return (
            "Breaks a rule"
            if finals.votes[row].sum() >= max(ledger.demand.coders[row], 1)
            else "No one left to code it"
        )
    split = " against ".join(map(str, sorted(finals.votes[row][used].tolist(), reverse=True)))
    steps = int(used[-1] - used[0]) if field.ordinal and used[-1] < len(field.codes) else 0
    return f"{split}, {steps} step{'s' * (steps > 1)} apart" if steps else split
