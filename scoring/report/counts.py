"""The counts that a report's sentences cite, all of one scope."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Exists, OuterRef

from annotation.labels import FAILED, Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Decision, Rater, Rating, Standing
from annotation.rounds.weights import find_tuning
from scoring.analyses.scope import Scope

HERE = "within Adjudica"
"""Among the origins of labels. The others are imports, by their declared blinding."""


@dataclass(frozen=True)
class Work:
    people: int
    count: int


@dataclass(frozen=True)
class MapperCounts:
    """`asked` is the answers that one of its fields applies to, and `labelled` those where it labelled them all."""

    fields: list[str]
    asked: int
    labelled: int
    failed: int


@dataclass(frozen=True)
class Counts:
    responses: int
    items: int
    cases: int
    systems: int
    conditions: int
    repeats: int
    """The most responses of one system to one item, under one condition."""
    failed_generations: int
    without_gold: int
    rounds: dict[str, int]
    tuning: int
    pending: int
    """Drawn in a wave that is still being coded."""
    ratings: dict[str, Work]
    """By origin."""
    ratings_left_out: dict[str, int]
    final_labels: dict[str, int]
    """Of the scored field, by how they were settled."""
    open_disputes: int
    waiting: int
    decisions: dict[str, Work]
    decisions_on_own_ratings: int
    decisions_unblinded: int
    mappers: dict[str, MapperCounts]
    other_mappers: int


def count_study(scope: Scope, mappers: dict[str, Rater]) -> Counts:
    ledger, responses, within = scope.ledger, scope.ledger.responses, scope.within
    finals, origins = ledger.finals(scope.field), (State.UNANIMOUS, State.MAJORITY, State.SINGLE_CODER, State.DECISION)
    states = Counter(finals.states[within].tolist())
    split = {} if scope.split is None else {"response__item__split": scope.split}
    ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER, **split)
    left_out = ratings.exclude(standing=Standing.INDEPENDENT).values_list("standing").annotate(Count("id"))
    blinding = dict(ratings.values_list("id", "source__blinding").iterator())
    given = ledger.sparse_labels(ledger.codebook.fields, ledger.coders)
    used = np.unique(np.array([given.raters, given.rating_ids])[:, (given.values >= 0) & within[given.rows]], axis=1)

    own = Rating.objects.filter(response=OuterRef("response"), rater__member__user=OuterRef("adjudicator"))
    decisions = Decision.objects.filter(version__study=ledger.study, field=scope.field.key)
    rows = decisions.annotate(own=Exists(own.exclude(standing=Standing.PRACTICE)))
    current = set(finals.decision_ids[within].tolist())
    made = [r for r in rows.values("id", "source__blinding", "adjudicator", "own", "unblinded") if r["id"] in current]
    here = [row for row in made if not row["source__blinding"]]
    sizes = {round.name: int((ledger.picked(round) & within).sum()) for round in ledger.rounds}
    items, cases, systems, conditions = (
        len(np.unique(column.codes[within]))
        for column in (responses.item, responses.case, responses.system, responses.condition)
    )
    cells = np.array([column.codes[within] for column in (responses.item, responses.system, responses.condition)])
    return Counts(
        responses=int(within.sum()),
        items=items,
        cases=cases,
        systems=systems,
        conditions=conditions,
        repeats=int(np.unique(cells, axis=1, return_counts=True)[1].max(initial=0)),
        failed_generations=int((responses.failed & within).sum()),
        without_gold=int((~scope.gold.given & within).sum()),
        rounds={name: size for name, size in sizes.items() if size},
        tuning=int((find_tuning(ledger) & scope.answered).sum()),
        pending=int((scope.read_sample(scope.field).pending & within).sum()),
        ratings=_tally([(blinding[rating], coder) for coder, rating in used.T.tolist()]),
        ratings_left_out=dict(left_out.order_by("standing")),
        final_labels={state.words: states[state] for state in origins if states[state]},
        open_disputes=states[State.DISPUTED],
        waiting=states[State.WAITING],
        decisions=_tally([(row["source__blinding"], row["adjudicator"]) for row in made]),
        decisions_on_own_ratings=sum(row["own"] for row in here),
        decisions_unblinded=sum(row["unblinded"] for row in here),
        mappers={title: count_mapper(ledger, mapper, within) for title, mapper in mappers.items()},
        other_mappers=len({mapper.name for mapper in ledger.mappers} - {mapper.name for mapper in mappers.values()}),
    )


def _tally(work: list[tuple[str | None, int | None]]) -> dict[str, Work]:
    """From each label's origin and maker. An imported decision has no maker on record."""
    counts, people = (
        Counter(origin for origin, _ in work),
        Counter(origin for origin, who in set(work) if who is not None),
    )
    return {origin or HERE: Work(people[origin], counts[origin]) for origin in sorted(counts, key=lambda o: o or "")}


def count_mapper(ledger: Ledger, mapper: Rater, within: Mask) -> MapperCounts:
    fields, size, answered = ledger.codebook.fields, len(within), within & ~ledger.responses.failed
    given = ledger.sparse_labels(fields, [mapper])
    own = [fields[index] for index in np.unique(given.fields)] or [ledger.codebook.primary]
    due = np.bincount(np.concatenate([ledger.responses.select(field.only) for field in own]), minlength=size)
    labelled, failed = (
        np.bincount(given.rows[kept], minlength=size) for kept in (given.values >= 0, given.values == FAILED)
    )
    asked = answered & (due > 0)
    counts = (int((asked & mask).sum()) for mask in (asked, labelled == due, failed > 0))
    return MapperCounts([field.key for field in own], *counts)
