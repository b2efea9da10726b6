"""The mapper set beside the coders, and beside another mapper."""

from dataclasses import dataclass, replace

import numpy as np

from annotation.labels import MISSING
from annotation.models import Rater
from mapping.mappers.examples import find_examples
from scoring.analyses.agreement import find_unmarked, read_panel
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.figures.rows import POOLED, Group, Key, Results, Row, list_some, make_count, make_estimate, make_row
from scoring.stats.agreement import measure_agreement
from scoring.stats.arrays import Ints
from scoring.stats.panel import MIN_RESPONSES, AltTest, Paired, compare_held_out, compare_paired, run_alt_test

NOT_SHARED = "No response has a final label and one from each mapper."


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


def compare_with_coders(sample: AuditSample, epsilon: float) -> CoderComparison:
    """Coders go by number in the rows, so that published figures name no one."""
    ledger, panel = sample.ledger, read_panel(sample.scope, sample.field)

    def read_mapper(reading: Reading) -> Ints:
        return np.where(reading.within, sample.labels, MISSING)

    results = Results()
    for reading in filter(None, (sample.raw, sample.weighted)):
        design = replace(reading.design, looks=None)  # coders' own labels are compared, and no final ones
        if design.weights is not None and find_unmarked(sample.scope, sample.field).any():
            design = replace(design, weights=design.weights / sample.scope.read_checks(sample.field).share)
        held_out = compare_held_out(panel, read_mapper(reading), design)
        results.rows += [
            reading.file(make_estimate(POOLED, Key(f"held_out_{name}"), title, estimate, unit=_unit(name)))
            for name, title, estimate in (
                ("coder", "Held-out coder matches the others", held_out.second),
                ("mapper", "Mapper matches the same others", held_out.first),
                ("difference", "Mapper minus held-out coder", held_out.difference),
            )
        ]
    test = run_alt_test(panel, read_mapper(sample.raw), sample.scope.design, epsilon)
    results.add(_list_test_rows(test, epsilon, weighted=sample.weighted is not None))
    return CoderComparison([ledger.title(coder) for coder in ledger.coders], held_out, test, epsilon, results)


def _list_test_rows(test: AltTest, epsilon: float, weighted: bool) -> Results:
    title = f"Alternative annotator test: winning rate, epsilon {epsilon:g}"
    rows = [
        make_row(POOLED, Key("alt_test_winning_rate"), title, **vars(test.winning_rate)),
        make_estimate(POOLED, Key("alt_test_advantage"), "Alternative annotator test: advantage", test.advantage),
    ]
    for contest in test.contests:
        number, n = str(contest.coder + 1), contest.n
        rows += [
            make_row(
                POOLED, Key("alt_test_advantage", (number,)), f"Advantage, coder {number}", value=contest.advantage, n=n
            ),
            make_row(
                POOLED, Key("alt_test_p", (number,)), f"p, coder {number}", value=contest.p, n=n, unit="coefficient"
            ),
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


def compare_with_mapper(sample: AuditSample, other: Rater) -> MapperComparison:
    title, theirs = sample.ledger.title(other), sample.ledger.labels(other, sample.field)
    both, rows = (sample.labels >= 0) & (theirs >= 0) & ~find_examples(sample.ledger, other), []
    pooled: dict[Reading, Paired] = {}
    for reading in sample.readings:
        groups = sample.group_systems(reading.within & both)
        for group in groups if reading is not sample.targeted else groups[:1]:
            own, finals, design = sample.extend(reading, group.rows[sample.compared[group.rows]])
            paired = compare_paired(sample.labels[own] == finals, theirs[own] == finals, design, NOT_SHARED)
            if len(own):  # each is that mapper's raw agreement, so it takes the same interval
                ratings = (np.column_stack([finals, labels[own]]) for labels in (sample.labels, theirs))
                ours, others = (
                    measure_agreement(pair, len(sample.field.codes), design, only=()).coefficients["agreement"]
                    for pair in ratings
                )
                paired = replace(paired, first=ours, second=others)
            pooled.setdefault(reading, paired)
            rows += _list_pair_rows(sample, title, reading, group, paired)

    lead, ends = sample.lead, []
    shared = lead.within & both & (sample.compared | sample.disputed)
    own, finals, design = sample.extend(lead, np.flatnonzero(shared), disputes=True)
    first, second = sample.labels[own] == finals, theirs[own] == finals
    split = (finals == sample.open) & (sample.labels != theirs)[own]
    # In a dispute where the two differ, the decision may go to either; where they agree, it cannot part them.
    for right, rival in ((first, second | split), (first | split, second)):
        ends.append(compare_paired(right, rival, design, NOT_SHARED).difference)
    if (sample.disputed & shared).any():
        rows += [
            make_row(
                POOLED,
                Key("difference", under=(*lead.prefix, "against"), bound=case),
                f"Difference, {case} case",
                value=end.value,
                n=end.n,
                unit="points",
            )
            for case, end in zip(("worst", "best"), ends, strict=True)
        ]
    low, high = ends[0].low, ends[1].high
    return MapperComparison(title, pooled[lead], None if low is None or high is None else (low, high), rows)


def _unit(name: str) -> str:
    return "points" if name == "difference" else "share"


def _list_pair_rows(sample: AuditSample, other: str, reading: Reading, group: Group, paired: Paired) -> list[Row]:
    disputes = int(sample.disputed[group.rows].sum())
    rows = [
        make_estimate(
            group.place, Key(name, under=("against",)), title, estimate, open_disputes=disputes, unit=_unit(name)
        )
        for name, title, estimate in (
            ("mapper", f"{sample.title} is right, of those both labelled", paired.first),
            ("other", f"{other} is right, of those both labelled", paired.second),
            ("difference", f"{sample.title} minus {other}", paired.difference),
        )
    ]
    if reading is not sample.weighted:
        counts = (("mapper", sample.title, paired.only_first), ("other", other, paired.only_second))
        rows += [
            make_count(
                group.place, Key(f"only_{name}", under=("against",)), f"Only {title} is right", count, paired.first.n
            )
            for name, title, count in counts
        ]
    return list(map(reading.file, rows))
