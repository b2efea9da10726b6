"""Which responses an adjudicator may open, and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import numpy as np
from django.db.models import Exists, OuterRef, Q
from numpy.typing import NDArray

from annotation.blinding import BlindedView, Viewer, find_decision_orders
from annotation.codebook import Field
from annotation.labels import Finals, Ledger, State
from annotation.labels.columns import Mask, load_columns, locate
from annotation.models import Assignment, Decision, Exposure, Member, Rater, Rating, Standing
from annotation.models.data import select_subjects


class Shelf(StrEnum):
    OPEN = "open"
    CHANGED = "changed"
    DECIDED = "decided"
    SETTLED = "settled"


@dataclass(frozen=True)
class Ruling:
    """A decision as one adjudicator sees it."""

    field: Field
    decision_id: int
    code: str
    reason: str
    by: str | None
    at: datetime | None
    """An imported one has no time: systems are often imported one by one, so it would tell them apart."""

    @property
    def label(self) -> str:
        return self.field.title_of(self.code)


def _show_decision(viewer: Viewer, field: Field, decision: Decision, order: str | None) -> Ruling:
    pk, user = decision.response_id, decision.adjudicator
    code, reason = viewer.turn(pk, decision.code), viewer.quote(pk, decision.reason, order)
    by, at = (user.username, decision.created_at) if user else (None, None)
    return Ruling(field, decision.pk, code, reason, by, at)


@dataclass(frozen=True)
class Listing:
    """One line of the queue."""

    handle: str
    view: BlindedView
    split: str
    """How bad its dispute is, without giving away any label."""
    rulings: list[Ruling]


class Queue:
    """The ledger's responses as one adjudicator may see them.

    A response that is still being coded is on no shelf; nor is one that the adjudicator is coding.
    """

    def __init__(self, ledger: Ledger, member: Member) -> None:
        self._ledger, self._member = ledger, member
        self._finals = [ledger.sparse_finals(field) for field in ledger.codebook.fields]
        self.changed = self._find_changed()
        """The row and field key of each decision whose ratings have changed since."""
        held = Assignment.objects.filter(expires_at__isnull=False, coder=member.rater_id)
        allowed = ~ledger.responses.mask_of(held.values_list("response_id", flat=True)) & ~ledger.responses.failed
        disputed, decided = ledger.any_field(State.DISPUTED), ledger.any_field(State.DECISION)
        allowed &= disputed | decided | ~ledger.any_field(State.WAITING)
        if not member.unblinded_at:
            # In a confirm round, a label that needed no second coder is the mapper's, and its absence says the same.
            lone = (ledger.demand.coders == 1) & (ledger.finals(ledger.codebook.primary).given.counts == 1)
            allowed &= ~ledger.demand.confirming | ((disputed | decided) & ~lone)
        changed = np.isin(np.arange(len(disputed)), [row for row, _ in self.changed]) & ~disputed
        settled = ledger.any_field(*(state for state in State if state > State.DECISION))
        self.shelves: dict[Shelf, Mask] = {
            Shelf.OPEN: allowed & disputed,
            Shelf.CHANGED: allowed & changed,
            Shelf.DECIDED: allowed & decided & ~disputed & ~changed,
            Shelf.SETTLED: allowed & settled & ~decided & ~disputed,
        }

    def count(self, shelf: Shelf) -> int:
        return int(self.shelves[shelf].sum())

    def show_page(self, shelf: Shelf, start: int, count: int) -> list[Listing]:
        """From now on, the member's ratings of what the page gives away are not independent."""
        handles = dict(self.order(shelf, start, count))
        ids = self._ledger.responses.ids[list(handles)].tolist()
        # Only responses that the coders settled give nothing away.
        self.record_exposures([] if shelf == Shelf.SETTLED else ids)
        views = (viewer := Viewer.of(self._member, ids)).blind()
        rulings = self.list_rulings(viewer, {row: views[pk] for row, pk in zip(handles, ids, strict=True)})
        disputes: dict[int, list[tuple[Finals, int]]] = {row: [] for row in handles}
        for finals, place, row in self._find_among(list(handles), lambda finals: finals.disputed):
            disputes[row].append((finals, place))
        return [
            Listing(handle, views[pk], self._describe_split(row, disputes[row]), rulings[row])
            for pk, (row, handle) in zip(ids, handles.items(), strict=True)
        ]

    def order(self, shelf: Shelf, start: int, count: int) -> list[tuple[int, str]]:
        """Rows and their handles, worst disagreement first. Ties go by the random handle, never by import order."""
        responses = select_subjects(self._ledger.study).order_by("id")
        (ids, handles), _ = load_columns(responses, ("id", "handle"))
        rows = np.flatnonzero(self.shelves[shelf])
        handles = handles[np.searchsorted(ids, self._ledger.responses.ids[rows])]
        order = np.lexsort((handles, -self._measure_severity()[rows]))[start : start + count]
        return [(int(rows[place]), f"{handles[place]:016x}") for place in order]

    def list_rulings(self, viewer: Viewer, views: dict[int, BlindedView]) -> dict[int, list[Ruling]]:
        """The decisions that stand on each of these rows, in the codebook's order."""
        found = self._find_among(list(views), lambda finals: finals.decision_ids >= 0)
        standing = [(row, finals.field, int(finals.decision_ids[place])) for finals, place, row in found]
        decisions = Decision.everything.select_related("adjudicator").in_bulk([pk for _, _, pk in standing])
        rulings: dict[int, list[Ruling]] = {row: [] for row in views}
        narrowed = {row: view.narrow(self._ledger.codebook) for row, view in views.items()}
        orders = find_decision_orders(self._ledger.study, decisions.values())
        for row, field, pk in standing:
            if pk in decisions:  # its import may just have been undone
                own = narrowed[row].find_field(field.key) or field
                rulings[row].append(_show_decision(viewer, own, decisions[pk], orders[pk]))
        return rulings

    def record_exposures(self, shown: list[int]) -> None:
        """Knowing that others agreed with one's label, or how far apart two are, is enough to guess theirs."""
        coder = self._member.rater
        own = np.any(list(self.shelves.values()), axis=0) & (self._ledger.rating_ids(coder) >= 0)
        seen = set(coder.exposures.values_list("response_id", flat=True))
        new = {*self._ledger.responses.ids[own].tolist(), *shown} - seen
        Exposure.objects.bulk_create((Exposure(response_id=pk, coder=coder) for pk in new), ignore_conflicts=True)

    def _find_among(self, rows: list[int], test: Callable[[Finals], Mask]) -> Iterator[tuple[Finals, int, int]]:
        """Each field of these rows that passes the test: its finals, its place in them, and the row."""
        wanted = np.isin(np.arange(len(self._ledger.responses)), rows)
        for finals in self._finals:
            for place in np.flatnonzero(test(finals) & wanted[finals.rows]).tolist():
                yield finals, place, int(finals.rows[place])

    def _find_changed(self) -> set[tuple[int, str]]:
        later = Rating.objects.filter(
            Q(source=None) | Q(source__gt=OuterRef("source")),
            response=OuterRef("response"),
            rater__kind=Rater.Kind.CODER,
            standing=Standing.INDEPENDENT,
            created_at__gt=OuterRef("created_at"),
        )
        decisions = Decision.objects.filter(version__study=self._ledger.study)
        if len(self._ledger.responses) == 1:
            decisions = decisions.filter(response=self._ledger.responses.ids[0])
        seen = dict(decisions.filter(Exists(later)).values_list("id", "seen"))
        suspects = np.array(sorted(seen), np.int64)
        return {
            (int(finals.rows[place]), finals.field.key)
            for finals in self._finals
            for place in np.flatnonzero(locate(suspects, finals.decision_ids) >= 0).tolist()
            if seen[finals.decision_ids[place]] != finals.list_votes(place)
        }

    def _measure_severity(self) -> NDArray[np.float64]:
        """For each disputed field, the distance between its furthest labels, plus a little for an even split."""
        severity = np.zeros(len(self._ledger.responses))
        for finals in self._finals:
            if finals.disputed.any():
                most, counts = finals.given.find_plurality()[1], finals.given.counts
                own = finals.field.distance(*finals.given.find_range()) + (1 - most / np.maximum(counts, 1)) / 1000
                severity[finals.rows] += np.where(finals.disputed & (most < counts), own, 0)
        return severity

    def _describe_split(self, row: int, disputes: list[tuple[Finals, int]]) -> str:
        if not disputes:
            return self._ledger.finals(self._ledger.codebook.primary).origin(row).capitalize()
        if all(finals.field.weight for finals, _ in disputes) and (count := len(disputes)) > 1:
            return f"{count} criteria disputed"
        if len(disputes) > 1:
            return f"{len(disputes)} fields disputed"
        finals, place = disputes[0]
        values, counts = np.unique(finals.given.of(place), return_counts=True)
        if len(values) < 2:
            complete = counts.sum() >= max(self._ledger.demand.coders[row], 1)
            return "Breaks a rule" if complete else "No one left to code it"
        split = " against ".join(map(str, sorted(counts.tolist(), reverse=True)))
        split = f"1 criterion disputed, {split}" if finals.field.weight else split
        return ", ".join(filter(None, [split, finals.field.describe_gap(values[0], values[-1])]))
