"""A codebook's measures: how each system reached its answers, and at what cost."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, assert_never

import numpy as np

from annotation.codebook import Field
from annotation.codebook.measures import Measure
from annotation.labels import Ledger
from annotation.labels.ledger import SparseMixture
from annotation.models import Rater
from annotation.names import FINAL
from annotation.text import count_of
from scoring.analyses import measure_inputs
from scoring.analyses.criteria import agree_on_criteria
from scoring.analyses.measure_inputs import Grades, Inputs
from scoring.analyses.scope import Scope, find_breakdown
from scoring.analyses.scores import score_systems
from scoring.analyses.sources import find_mappers, pick_sources
from scoring.display.table import Cell, Heading, Table, TableColumn
from scoring.figures.rows import Figures, Group, Key, Results, Row, make_estimate
from scoring.figures.weighting import Labelling, Weighting
from scoring.stats.arrays import Floats, divide
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.statistic import Statistic, Unit


def score_study(scope: Scope, names: Sequence[str], *, by: str | None = None, **details: Any) -> list[Results]:
    """Of each scored field that the sources label, with `score_systems`' details. Measures go with the first."""
    ledger, by, sources = scope.ledger, by or find_breakdown(scope.ledger), pick_sources(scope.ledger, names)
    measures, raters = {each.key for each in ledger.codebook.measures}, list(filter(None, sources.values()))
    first, *others = [
        own
        for own in scope.list_scored()
        if own.field.key not in measures or not own.field.derived
        if (FINAL in sources and own.has_final_labels()) or find_mappers(ledger, raters, [own.field])
    ] or [scope]
    if measures and not scope.chosen and first.field is not scope.field:
        first, others = scope, [first, *others]
    return [
        _score_with_measures(first, names, by, details),
        *(score_systems(own, names, by=by, **details) for own in others),
    ]


def _score_with_measures(scope: Scope, names: Sequence[str], by: str | None, details: dict[str, Any]) -> Results:
    ledger = scope.ledger
    if not ledger.codebook.measures or scope.field is not ledger.codebook.primary:
        return score_systems(scope, names, by=by, **details)
    # A source that only grades criteria does not make the scored field a mixture.
    sources = pick_sources(ledger, names)
    scoring = [name for name, rater in sources.items() if not rater or find_mappers(ledger, [rater], [scope.field])]
    measures, results = (
        measure_systems(scope, names, None if scope.is_tag(by) else by),
        score_systems(scope, scoring or names, by=by, **details),
    )
    results.add(measures)
    if 0 < len(scoring) < len(names):
        results.heading.append(f"Measures take each field from the first that has it: {', '.join(names)}.")
    return results


def chain_mappers(ledger: Ledger, mappers: Sequence[Rater]) -> list[list[str]]:
    """Each mapper of the scored field with each grader of the criteria, then each grader alone."""
    readers = find_mappers(ledger, mappers, [ledger.codebook.primary]) or [""]
    graders = find_mappers(ledger, mappers, ledger.codebook.criteria) or [""]
    # Behind a reader that grades too, another grader would never be heard.
    pairs = [(a,) if a in graders else (a, b) for a in readers for b in graders] + [(b,) for b in graders]
    return [list(names) for names in dict.fromkeys(tuple(filter(None, pair)) for pair in pairs) if names]


def measure_systems(scope: Scope, names: Sequence[str], by: str | None = None) -> Results:
    ledger, codebook, sources = scope.ledger, scope.ledger.codebook, pick_sources(scope.ledger, names)
    labelling, found = scope.read_labels(sources, scope.field)[0], Results()
    given, looks = ledger.sparse_mixture(list(sources), codebook.criteria), labelling.design.looks
    grades = before = Grades(ledger, given, scope.gold, labelling.labels)
    if looks:
        first = _undo_looks(scope, codebook.criteria, given, list(sources).index(FINAL))
        before = Grades(ledger, first, scope.gold, looks.undo(labelling.labels))
        labelling = replace(labelling, design=scope.read_final_design(scope.field))
    groups = [(group, labelling.take(group.rows)) for group in scope.group_systems(by)]

    def measure_all(statistic: Statistic, key: Key, find: Callable[[Grades], Inputs]) -> Results:
        results, inputs = Results(), find(grades)
        firsts = find(before).cells if looks else inputs.cells
        for group, own in groups:
            results.add(_measure_group(statistic, key, inputs, firsts, group, own))
        return results

    for measure in codebook.measures:
        statistic = _define(measure)
        found.add(own := measure_all(statistic, Key(measure.key), partial(_find_inputs, ledger, measure)))
        if measure.kind == "trap_adjusted_accuracy":
            statistic = replace(statistic, title="Accuracy on the same responses")
            plain = measure_all(statistic, Key(measure.key, ("unadjusted",)), lambda g: g.find_accuracy(None)).rows
            found.rows += [*plain, *_rank(plain, Key(measure.key, ("rank_unadjusted",)), "Rank by that accuracy")]
            found.rows += _rank(own.rows, Key(measure.key, ("rank",)), f"Rank by {measure.title.lower()}")
    if broken := int((grades.broken & scope.within).sum()):
        found.warnings.append(
            f"A criterion's grade failed in {count_of(broken, 'response')}. Measures that need it are incomplete "
            "until another source grades it."
        )
    if codebook.report_by and not find_breakdown(ledger):
        found.warnings.append(f"No response has a “{codebook.report_by}”, so nothing is reported apart by it.")
    results = found.mark(field=scope.field.key, source=",".join(sources), seed=scope.design.seed)
    results.add(agree_on_criteria(scope))
    return scope.finish(results, f"Measures from the labels of: {', then '.join(sources)}", [], by)


def _undo_looks(scope: Scope, criteria: Sequence[Field], grades: SparseMixture, final: int) -> SparseMixture:
    """The grades as the first coder left them. `final` is the place of final labels among the sources."""
    values = grades.values.astype(np.int64)
    for index, criterion in enumerate(criteria):
        if looks := scope.read_looks(criterion):
            own = np.flatnonzero((grades.fields == index) & (grades.sources == final))
            values[own] = looks.take(grades.rows[own]).undo(values[own])
    return replace(grades, values=values)


def _define(measure: Measure) -> Statistic:
    """Over cells of (part, whole). Calibration's have rightness less confidence in the confidence's bin."""

    def calibration_error(sums: Floats) -> Floats:
        """Σ over bins of |Σ (right - confidence)| / n (Naeini, Cooper and Hauskrecht 2015)."""
        return divide(np.abs(sums[..., 1:]).sum(axis=-1), sums[..., 0])

    if measure.kind == "calibration":
        return Statistic(measure.key, measure.title, lambda *gaps: (1, *gaps), calibration_error)
    ratio = Statistic(measure.key, measure.title, lambda part, whole: (whole, part))
    if measure.kind == "mean":
        return replace(ratio, unit="number", bounds=(-np.inf, np.inf))
    unit: Unit = "points" if measure.kind == "trap_gap" else "share"
    return replace(ratio, unit=unit, share=True, counts=measure.kind != "rubric_score")


def _find_inputs(ledger: Ledger, measure: Measure, grades: Grades) -> Inputs:
    match measure.kind:
        case "rubric_score":
            return grades.find_score()
        case "rubric_pass":
            return grades.find_pass()
        case "trap_adjusted_accuracy" | "trap_gap":
            return grades.find_accuracy(trapped=measure.kind == "trap_gap")
        case "calibration":
            return grades.find_calibration(measure_inputs.find_confidence(ledger, measure))
        case "overlap":
            return measure_inputs.find_overlap(ledger, measure)
        case "ratio":
            return measure_inputs.find_ratio(ledger, measure)
        case "mean":
            return measure_inputs.find_mean(ledger, measure)
        case _:
            assert_never(measure.kind)


def _measure_group(
    statistic: Statistic, key: Key, inputs: Inputs, firsts: Sequence[Floats], group: Group, own: Labelling
) -> Results:
    rows, counted, answered = group.rows, inputs.counted[group.rows], ~own.no_response
    plain = Weighting(None, replace(own.design, looks=None), np.ones(len(rows), bool))
    weighting = plain if inputs.reached is None else own.weigh(inputs.reached[rows])
    used = counted & inputs.known[rows] & weighting.chosen
    reason = next((reason for needed, reason in inputs.needs if not needed[rows].any()), None)
    # Failed generations alone would score 0, though nothing is known of the answers.
    if not reason and (
        not used.any() or (inputs.reached is not None and answered[counted].any() > answered[used].any())
    ):
        reason = f"No answer here has {inputs.lack}. Choose labels that include a source for each field."
    found = Estimate(None, reason=reason)
    if not reason:
        now, before = ([column[rows[used]] for column in cells] for cells in (inputs.cells, firsts))
        [found] = estimate([statistic], Observations.derive(now, before, weighting.design.take(used)))
    total, name, title = int(counted.sum()), group.name, statistic.title
    cover = {"total": total, "complete": None if reason else found.n == total, "basis": weighting.basis}
    results = Results([make_estimate(group.place, key, title, found, unit=statistic.unit, **cover)])
    if reason or group.place.group:
        return results
    if found.n < total and weighting.basis != "sample":
        left_out = f"{total - found.n:,} of {count_of(total, 'response')}"
        results.warnings.append(f"{name}: {title} leaves out {left_out}, for want of {inputs.lack}.")
    results.warnings += own.warn_of_basis(weighting.basis)
    if inputs.assumed is not None and (blank := int(inputs.assumed[rows[used]].sum())):
        results.warnings.append(
            f"{name}: for {title}, a blank {inputs.lack} counts as empty in {count_of(blank, 'response')}."
        )
    return results


def _rank(rows: list[Row], key: Key, title: str) -> Iterator[Row]:
    """Each system's place among those in its breakdown, highest first. Ties share the better place."""
    rivals: dict[str | None, list[float]] = {}
    for row in rows:
        rivals.setdefault(row.group, []).extend([] if row.value is None else [row.value])
    blanks = dict.fromkeys(("low", "high", "numerator", "denominator", "target", "reason", "cases"))
    for row in rows:
        if row.value is not None and len(rivals[row.group]) > 1:
            place = 1 + sum(value > row.value + 1e-12 for value in rivals[row.group])
            yield row.amend(key=key, title=title, value=place, unit="count", **blanks)


def _show(row: Row) -> Cell:
    kind = "Weighted sample" if row.basis == "sample" else "Incomplete"
    cover = count_of(row.n, "response") if row.complete else f"{kind}: {row.n:,} of {row.total:,}"
    return Cell(row, notes=[None if row.value is None else cover])


def tabulate_measures(places: Sequence[Figures], measures: Sequence[Measure]) -> Table:
    lines = [[Cell(figures.place), *(_show(figures[each.key]) for each in measures)] for figures in places]
    return Table(
        "Measures", ["System", *(TableColumn(each.title, meaning=each.definition) for each in measures)], lines
    )


def tabulate_ranking(places: Sequence[Figures], measure: Measure) -> Table:
    lines = []
    for own in places:
        adjusted, plain = (own.find(measure.key, part) for part in ("rank", "rank_unadjusted"))
        if adjusted and plain and not own.place.group:
            now, before = int(adjusted.value or 0), int(plain.value or 0)
            move = f"{'Up' if before > now else 'Down'} {abs(before - now)}" if now != before else "Same"
            lines.append(
                (now, [own.place, own.find(measure.key, "unadjusted"), before, _show(own[measure.key]), now, move])
            )
    columns: list[Heading] = [
        "System",
        "Accuracy on the same responses",
        "Rank",
        measure.title,
        "Adjusted rank",
        TableColumn("Change", ""),
    ]
    return Table("Ranking", columns, [line for _, line in sorted(lines, key=lambda pair: pair[0])])
