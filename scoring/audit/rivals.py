"""The mapper set beside the coders, and beside another mapper."""

from dataclasses import dataclass

import numpy as np

from annotation.labels import MISSING
from annotation.models import Rater
from scoring.audit.evidence import Evidence, Reading
from scoring.figures import Group, Results, Row
from scoring.figures.wording import list_some
from scoring.stats.arrays import Ints
from scoring.stats.panel import MIN_RESPONSES, AltTest, Paired, Panel, compare_held_out, compare_paired, run_alt_test

NOT_SHARED = "No response has a final label and one from each mapper."
POOLED = Group(np.zeros(0, np.int64))


@dataclass(frozen=True)
class CoderComparison:
    """`names` are the coders', in the order that `alt_test` numbers them. `held_out` is weighted where it can be."""

    names: list[str]
    held_out: Paired
    alt_test: AltTest
    epsilon: float
    results: Results


@dataclass(frozen=True)
class MapperComparison:
    """`paired` is weighted where it can be. `sure` bounds its difference however the open disputes are decided."""

    title: str
    paired: Paired
    sure: tuple[float, float] | None
    rows: list[Row]


def compare_with_coders(evidence: Evidence, epsilon: float) -> CoderComparison:
    """Coders go by number in the rows, so that published figures name no one."""
    ledger = evidence.ledger
    rows = np.flatnonzero(evidence.eligible & (evidence.votes.sum(axis=1) >= 2))
    ratings = np.full((len(rows), len(ledger.coders)), MISSING, np.int16)
    for column, coder in enumerate(ledger.coders):
        ratings[:, column] = ledger.labels(coder, evidence.field)[rows]

    places, coders = np.nonzero(ratings >= 0)
    panel = Panel(places, coders, ratings[places, coders].astype(np.int64))

    def convene(reading: Reading) -> tuple[Panel, Ints]:
        return panel, np.where(reading.within[rows], evidence.labels[rows], MISSING)

    results = Results()
    for reading in filter(None, (evidence.raw, evidence.weighted)):
        held_out = compare_held_out(*convene(reading), reading.design.take(rows))
        results.rows += [
            POOLED.make_estimate(reading.name(f"held_out_{name}"), reading.entitle(title), estimate, unit=_unit(name))
            for name, title, estimate in (
                ("coder", "Held-out coder matches the others", held_out.second),
                ("mapper", "Mapper matches the same others", held_out.first),
                ("difference", "Mapper minus held-out coder", held_out.difference),
            )
        ]
    test = run_alt_test(*convene(evidence.raw), evidence.raw.design.take(rows), epsilon)
    results.add(_tabulate_test(test, epsilon, weighted=evidence.weighted is not None))
    return CoderComparison([ledger.title(coder) for coder in ledger.coders], held_out, test, epsilon, results)


def _tabulate_test(test: AltTest, epsilon: float, weighted: bool) -> Results:
    title = f"Alternative annotator test: winning rate, epsilon {epsilon:g}"
    rows = [
        POOLED.make_row("alt_test_winning_rate", title, **vars(test.winning_rate)),
        POOLED.make_estimate("alt_test_advantage", "Alternative annotator test: advantage", test.advantage),
    ]
    for contest in test.contests:
        number, n = contest.coder + 1, contest.n
        rows += [
            POOLED.make_row(f"alt_test_advantage:{number}", f"Advantage, coder {number}", value=contest.advantage, n=n),
            POOLED.make_row(f"alt_test_p:{number}", f"p, coder {number}", value=contest.p, n=n, unit="coefficient"),
        ]
    notes = []
    if test.contests and len(test.contests) < 3:
        notes.append(f"is meant for three coders or more, and could test {len(test.contests)}")
    if test.contests and test.skipped:
        numbers = list_some(f"coder {coder + 1}" for coder in test.skipped)
        notes.append(f"skips those with fewer than {MIN_RESPONSES} shared responses: {numbers}")
    if test.contests and weighted:
        notes.append("takes the sample as drawn, without its design weights")
    return Results(rows, [f"The alternative annotator test {note}." for note in notes])


def compare_with_mapper(evidence: Evidence, other: Rater) -> MapperComparison:
    title, theirs = evidence.ledger.title(other), evidence.ledger.labels(other, evidence.field)
    first, second = evidence.labels == evidence.finals, theirs == evidence.finals
    both, rows = (evidence.labels >= 0) & (theirs >= 0), []
    pooled: dict[str, Paired] = {}
    for reading in evidence.readings:
        groups = evidence.group_systems(reading.within & both)
        for group in groups if reading is not evidence.targeted else groups[:1]:
            own = group.rows[evidence.compared[group.rows]]
            paired = compare_paired(first[own], second[own], reading.design.take(own), NOT_SHARED)
            pooled.setdefault(reading.key, paired)
            rows += _tabulate_pair(evidence, title, reading, group, paired)

    lead, ends = evidence.lead, []
    shared = lead.within & both & (evidence.compared | evidence.disputed)
    split = evidence.disputed & (evidence.labels != theirs)
    # In a dispute where the two differ, the decision may go to either; where they agree, it cannot part them.
    for ours, others in ((first, second | split), (first | split, second)):
        ends.append(compare_paired(ours[shared], others[shared], lead.design.take(shared), NOT_SHARED).difference)
    if (evidence.disputed & shared).any():
        rows += [
            POOLED.make_row(
                lead.name(f"against:difference:{case}"),
                f"Difference, {case} case",
                value=end.value,
                n=end.n,
                unit="points",
            )
            for case, end in zip(("worst", "best"), ends, strict=True)
        ]
    low, high = ends[0].low, ends[1].high
    return MapperComparison(title, pooled[lead.key], None if low is None or high is None else (low, high), rows)


def _unit(name: str) -> str:
    return "points" if name == "difference" else "share"


def _tabulate_pair(evidence: Evidence, other: str, reading: Reading, group: Group, paired: Paired) -> list[Row]:
    disputes = int(evidence.disputed[group.rows].sum())
    rows = [
        group.make_estimate(
            reading.name(f"against:{name}"), reading.entitle(title), estimate, open_disputes=disputes, unit=_unit(name)
        )
        for name, title, estimate in (
            ("mapper", f"{evidence.title} is right, of those both labelled", paired.first),
            ("other", f"{other} is right, of those both labelled", paired.second),
            ("difference", f"{evidence.title} minus {other}", paired.difference),
        )
    ]
    if reading is not evidence.weighted:
        counts = (("mapper", evidence.title, paired.only_first), ("other", other, paired.only_second))
        rows += [
            group.make_count(
                reading.name(f"against:only_{name}"), reading.entitle(f"Only {title} is right"), count, paired.first.n
            )
            for name, title, count in counts
        ]
    return rows
