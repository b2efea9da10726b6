"""The counts that a report's sentences cite, all of one scope."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Exists, OuterRef

from annotation.codebook import CriterionField, Field, RubricScore
from annotation.labels import FAILED, Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Decision, Rater, Rating, Standing
from annotation.rounds.weights import find_tuning
from annotation.text import count_of
from scoring.analyses.scope import Scope
from scoring.analyses.units import CRITERIA, AllCriteria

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
class Settled:
    """Of one field; or of all criteria, where each grade counts."""

    final_labels: dict[str, int]
    """By how they were settled."""
    open_disputes: int
    waiting: int
    decisions: dict[str, Work]
    decisions_on_own_ratings: int
    decisions_unblinded: int


@dataclass(frozen=True)
class Counts(Settled):
    """What was settled is of the primary field. Where pairs are rated, it is they that are counted as responses."""

    responses: int
    items: int
    cases: int
    systems: int
    matchups: int
    """How many couples of systems meet in a pair."""
    conditions: int
    repeats: int
    """The most responses of one system, or pairs of one match-up, to one item under one condition."""
    failed_generations: int
    without_gold: int
    rounds: dict[str, int]
    tuning: int
    pending: int
    """Drawn in a wave that is still being coded."""
    ratings: dict[str, Work]
    """By origin."""
    ratings_left_out: dict[str, int]
    mappers: dict[str, MapperCounts]
    other_mappers: int


def count_settled(scope: Scope, fields: Sequence[Field]) -> Settled:
    states, current = Counter[int](), set[int]()
    for finals in map(scope.ledger.sparse_finals, fields):
        states.update(finals.states[within := scope.within[finals.rows]].tolist())
        current.update(finals.decision_ids[within].tolist())
    own = Rating.objects.filter(response=OuterRef("response"), rater__member__user=OuterRef("adjudicator"))
    decisions = Decision.objects.filter(version__study=scope.ledger.study, field__in=[field.key for field in fields])
    rows = decisions.annotate(own=Exists(own.exclude(standing=Standing.PRACTICE)))
    made = [r for r in rows.values("id", "source__blinding", "adjudicator", "own", "unblinded") if r["id"] in current]
    here = [row for row in made if not row["source__blinding"]]
    origins = (State.MEAN, State.UNANIMOUS, State.MAJORITY, State.SINGLE_CODER, State.DECISION)
    return Settled(
        final_labels={state.words: states[state] for state in origins if states[state]},
        open_disputes=states[State.DISPUTED],
        waiting=states[State.WAITING],
        decisions=_tally([(row["source__blinding"], row["adjudicator"]) for row in made]),
        decisions_on_own_ratings=sum(row["own"] for row in here),
        decisions_unblinded=sum(row["unblinded"] for row in here),
    )


def list_coded(ledger: Ledger, field: Field) -> Sequence[Field]:
    return ledger.criteria.used if isinstance(field, RubricScore | AllCriteria) else [field]


def count_study(scope: Scope, mappers: dict[str, Rater]) -> Counts:
    ledger, responses, within = scope.ledger, scope.ledger.responses, scope.within
    ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER)
    apart, ids = ratings.exclude(standing=Standing.INDEPENDENT), set(responses.ids[within].tolist())
    left_out = Counter(why for why, pk in apart.order_by("standing").values_list("standing", "response") if pk in ids)
    blinding = dict(ratings.values_list("id", "source__blinding").iterator())
    given = ledger.sparse_labels(ledger.codebook.fields, ledger.coders)
    used = np.unique(np.array([given.raters, given.rating_ids])[:, (given.values >= 0) & within[given.rows]], axis=1)
    sizes = {round.name: int((ledger.picked(round) & within).sum()) for round in ledger.rounds}
    owner = sides.matchups if (sides := responses.sides) else responses.system
    items, cases, owners, conditions = (
        len(np.unique(column.codes[within])) for column in (responses.item, responses.case, owner, responses.condition)
    )
    cells = np.array([column.codes[within] for column in (responses.item, owner, responses.condition)])
    return Counts(
        responses=int(within.sum()),
        items=items,
        cases=cases,
        systems=len(np.unique(sides.systems[within])) if sides else owners,
        matchups=owners if sides else 0,
        conditions=conditions,
        repeats=int(np.unique(cells, axis=1, return_counts=True)[1].max(initial=0)),
        failed_generations=int((responses.failed & within).sum()),
        without_gold=int((~scope.gold.given & within).sum()),
        rounds={name: size for name, size in sizes.items() if size},
        tuning=int((find_tuning(ledger) & scope.answered).sum()),
        pending=int((scope.read_sample(scope.field).pending & within).sum()),
        ratings=_tally([(blinding[rating], coder) for coder, rating in used.T.tolist()]),
        ratings_left_out=dict(left_out),
        **vars(count_settled(scope, list_coded(ledger, scope.field))),
        mappers={title: count_mapper(ledger, mapper, within) for title, mapper in mappers.items()},
        other_mappers=len({mapper.name for mapper in ledger.mappers} - {mapper.name for mapper in mappers.values()}),
    )


def describe_size(noun: str, counts: Counts) -> str:
    cases = f" in {count_of(counts.cases, 'case')}" * (counts.cases < counts.items)
    if noun == "prompt":
        return count_of(counts.responses, "prompt") + cases
    under = f" under {counts.conditions:,} conditions" * (counts.conditions > 1)
    systems = count_of(counts.systems, "system")
    if noun == "pair":
        whose = f"{systems} ({count_of(counts.matchups, 'match-up')}){under}"
        return (
            f"{count_of(counts.responses, 'pair')} of responses by {whose} to {count_of(counts.items, 'item')}{cases}"
        )
    return f"{count_of(counts.responses, 'response')} of {systems}{under} to {count_of(counts.items, 'item')}{cases}"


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
    keys = (CRITERIA if field.derived or isinstance(field, CriterionField) else field.key for field in own)
    return MapperCounts([*dict.fromkeys(keys)], *counts)
