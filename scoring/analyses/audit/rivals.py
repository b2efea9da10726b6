"""The mapper set beside the coders, and beside another mapper."""

from dataclasses import dataclass, replace

import numpy as np

from annotation.codebook import MultipleField, NumberField
from annotation.labels import MISSING, Labels
from annotation.models import Rater
from mapping.mappers.examples import find_examples
from scoring.analyses.agreement import find_unmarked, read_panel
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.figures.coefficients import estimate_coefficients
from scoring.figures.rows import POOLED, Group, Key, Results, Row, list_some, make_count, make_estimate, make_row
from scoring.stats.agreement import Ratings
from scoring.stats.arrays import Bools, Ints, number_values
from scoring.stats.bootstrap import Design
from scoring.stats.panel import (
    MIN_RESPONSES,
    AltTest,
    Paired,
    compare_held_out,
    compare_held_out_numbers,
    compare_means,
    compare_paired,
    lead_by_matches,
    lead_by_squared_error,
    run_alt_test,
)

NOT_SHARED = "Nothing has a final label and one from each mapper."
NO_NUMBERS = "No response has a final value and a number from each mapper."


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
    ledger, field, (panel, labels), results = sample.ledger, sample.field, _read_raters(sample), Results()

    def read_mapper(reading: Reading) -> Labels:
        return np.where(reading.within, labels, MISSING)

    for reading in filter(None, (sample.raw, sample.weighted)):
        design = replace(reading.design, looks=None)  # coders' own labels are compared, and no final ones
        if design.weights is not None and find_unmarked(sample.scope, sample.units.coded).any():
            shares = sample.scope.read_checks(sample.units.coded).share[sample.owners]
            design = replace(design, weights=design.weights / shares)
        if isinstance(field, NumberField):
            held_out = compare_held_out_numbers(panel, read_mapper(reading), design, float(np.ptp(field.bounds)))
            titles = "Held-out coder's distance from the others' mean", "Mapper's distance from the others' mean"
        else:
            held_out = compare_held_out(panel, read_mapper(reading), design)
            titles = "Held-out coder matches the others", "Mapper matches the same others"
        results.rows += [
            reading.file(make_estimate(POOLED, Key(f"held_out_{name}"), title, estimate, unit=_unit(sample, name)))
            for name, title, estimate in (
                ("coder", titles[0], held_out.second),
                ("mapper", titles[1], held_out.first),
                ("difference", "Mapper minus held-out coder", held_out.difference),
            )
        ]
    find_leads = lead_by_squared_error if field.averages else lead_by_matches
    test = run_alt_test(panel, read_mapper(sample.raw), sample.scope.design.take(sample.owners), epsilon, find_leads)
    results.add(_list_test_rows(test, epsilon, sample.unit, weighted=sample.weighted is not None))
    return CoderComparison([ledger.title(coder) for coder in ledger.coders], held_out, test, epsilon, results)


def _read_raters(sample: AuditSample) -> tuple[Ratings, Labels]:
    """The coders' labels and the mapper's. Sets are numbered, and no answer has no distance from a number."""
    panel, labels = read_panel(sample.scope, sample.field), sample.labels
    if isinstance(sample.field, MultipleField):
        numbers = number_values(np.concatenate([labels, panel.labels]))
        return replace(panel, labels=numbers[len(labels) :]), np.where(labels < 0, labels, numbers[: len(labels)])
    return panel.keep(np.isfinite(panel.labels)), np.where(np.isfinite(labels), labels, MISSING)


def _list_test_rows(test: AltTest, epsilon: float, unit: str, weighted: bool) -> Results:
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
        notes.append(f"skips those with fewer than {MIN_RESPONSES} shared {unit}s: {numbers}")
    if test.contests and weighted:
        notes.append("takes the sample as drawn, without its design weights")
    return Results(rows, [f"The alternative annotator test {note}." for note in notes])


def compare_with_mapper(sample: AuditSample, other: Rater) -> MapperComparison:
    title, theirs = sample.ledger.title(other), sample.units.labels(other)
    both, rows = (sample.labels >= 0) & (theirs >= 0) & ~find_examples(sample.ledger, other)[sample.owners], []
    both &= np.isfinite([sample.labels, theirs, sample.finals]).all(axis=0)
    pooled: dict[Reading, Paired] = {}
    for reading in sample.readings:
        groups = sample.group_systems(reading.within & both)
        for group in groups if reading is not sample.targeted else groups[:1]:
            own, finals, design = sample.extend(reading, group.rows[sample.compared[group.rows]])
            paired = _compare(sample, own, theirs, finals, design)
            if len(own):  # each is that mapper's own coefficient, so it takes the same interval
                name = "mae" if sample.field.averages else "agreement"
                ratings = (Ratings.of(np.column_stack([finals, labels[own]])) for labels in (sample.labels, theirs))
                ours, others = (
                    estimate_coefficients(sample.field, pair, design, only=[name])[name] for pair in ratings
                )
                paired = replace(paired, first=ours, second=others)
            pooled.setdefault(reading, paired)
            rows += _list_pair_rows(sample, title, reading, group, paired)

    lead, ends = sample.lead, []
    shared = lead.within & both & (sample.compared | sample.disputed)
    # The decision in a dispute may go to either; where the two agree, it cannot part them.
    for decided in (theirs, sample.labels):
        own, finals, design = sample.extend(lead, np.flatnonzero(shared), sample.settle(decided))
        ends.append(_compare(sample, own, theirs, finals, design).difference)
    if (sample.disputed & shared).any():
        rows += [
            make_row(
                POOLED,
                Key("difference", under=(*lead.prefix, "against"), bound=case),
                f"Difference, {case} case",
                value=end.value,
                n=end.n,
                unit=_unit(sample, "difference"),
            )
            for case, end in zip(("worst", "best"), ends, strict=True)
        ]
    least, most = ends[::-1] if sample.field.averages else ends
    sure = None if least.low is None or most.high is None else (least.low, most.high)
    return MapperComparison(title, pooled[lead], sure, rows)


def _compare(sample: AuditSample, rows: Ints, theirs: Labels, finals: Labels, design: Design) -> Paired:
    """How often each is right, or for a number how far off."""
    ours, theirs = sample.labels[rows], theirs[rows]
    if not isinstance(field := sample.field, NumberField):
        return compare_paired(ours == finals, theirs == finals, design, NOT_SHARED)
    # A first coder whom a second overturned may have given no number.
    ours, theirs = (abs(field.scores(each) - field.scores(finals)) for each in (ours, theirs))
    return compare_means(ours, theirs, design, (0, np.inf), float(np.ptp(field.bounds)), NO_NUMBERS)


def find_better(sample: AuditSample, labels: Labels, others: Labels) -> Bools:
    """Where only the first of two mappers is right, or for a number where it is the closer."""
    finals, given = sample.finals, np.array([labels, others, sample.finals])
    if not isinstance(field := sample.field, NumberField):
        return np.asarray((given >= 0).all(axis=0) & (labels == finals) & (others != finals))
    ours, theirs = (abs(field.numbers(each) - field.numbers(finals)) for each in (labels, others))
    return np.asarray((ours - theirs).round(9) < 0)


def _unit(sample: AuditSample, name: str) -> str:
    return "number" if sample.field.averages else "points" if name == "difference" else "share"


def _list_pair_rows(sample: AuditSample, other: str, reading: Reading, group: Group, paired: Paired) -> list[Row]:
    disputes, numeric = int(sample.disputed[group.rows].sum()), sample.field.averages
    each = "{}: mean absolute error, where both gave a number" if numeric else "{} is right, of those both labelled"
    rows = [
        make_estimate(
            group.place,
            Key(name, under=("against",)),
            title,
            estimate,
            open_disputes=disputes,
            unit=_unit(sample, name),
        )
        for name, title, estimate in (
            ("mapper", each.format(sample.title), paired.first),
            ("other", each.format(other), paired.second),
            ("difference", f"{sample.title} minus {other}", paired.difference),
        )
    ]
    if reading is not sample.weighted:
        counts = (("mapper", sample.title, paired.only_first), ("other", other, paired.only_second))
        only = "{} is the closer" if numeric else "Only {} is right"
        rows += [
            make_count(group.place, Key(f"only_{name}", under=("against",)), only.format(title), count, paired.first.n)
            for name, title, count in counts
        ]
    return list(map(reading.file, rows))
