"""One measure's row for one group, and the ranking that the rows imply."""

from dataclasses import replace
from typing import Any

import numpy as np

from annotation.codebook.measures import Measure
from annotation.text import count_of
from scoring.figures import Group, Results, Row
from scoring.figures.sampling import SHORTFALLS, Basis, Sampling
from scoring.process.terms import Terms
from scoring.results import Scope
from scoring.stats import statistic
from scoring.stats.arrays import Floats, Ints, divide
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, Observations, estimate

_UNITS = {"trap_gap": "points", "mean": "number"}


def tabulate_measure(scope: Scope, measure: Measure, terms: Terms, group: Group, sampling: Sampling | None) -> Results:
    counted = group.rows[terms.counted[group.rows]]
    design, basis = _weigh(scope, terms, group, sampling)
    usable = terms.known & sampling.chosen if sampling and basis == "sample" else terms.known
    rows, answered = counted[usable[counted]], ~scope.ledger.responses.failed
    reason = next((reason for needed, reason in terms.needs if not needed[group.rows].any()), None)
    # Failed generations alone would score 0, though nothing is known of the answers.
    if not reason and (not len(rows) or (terms.reached is not None and answered[counted].any() > answered[rows].any())):
        reason = f"No answer here has {terms.lack}. Choose labels that include a source for each field."
    found = Estimate(None, reason=reason) if reason else _estimate(measure, terms, rows, design.take(rows))
    row = group.make_estimate(measure.key, measure.title, found, unit=_UNITS.get(measure.kind, "share"))
    complete = None if reason else len(rows) == len(counted)
    results = Results([replace(row, total=len(counted), complete=complete, basis=basis)])
    if reason or group.group:
        return results
    if complete is False and basis != "sample":
        left_out = f"{len(counted) - len(rows):,} of {count_of(len(counted), 'response')}"
        results.warnings.append(f"{group.name}: {measure.title} leaves out {left_out}, for want of {terms.lack}.")
    if basis in SHORTFALLS:
        results.warnings.append(
            f"An incomplete score is unweighted, and does not stand for the whole, where {SHORTFALLS[basis]}."
        )
    if terms.assumed is not None and (blank := int(terms.assumed[rows].sum())):
        results.warnings.append(
            f"{group.name}: for {measure.title}, a blank {terms.lack} counts as empty in {count_of(blank, 'response')}."
        )
    return results


def _weigh(scope: Scope, terms: Terms, group: Group, sampling: Sampling | None) -> tuple[Design, Basis | None]:
    """Failed generations are all known at once, so while labelling goes on they must not outweigh the answers."""
    if terms.reached is None:
        return scope.design, None
    basis = sampling.take(group.rows).judge(terms.reached[group.rows]) if sampling else None
    if sampling and basis == "sample":
        return replace(scope.design, weights=sampling.design_weights), basis
    failed = scope.ledger.responses.failed
    reached = terms.reached[group.rows[~failed[group.rows]]]
    return replace(scope.design, weights=np.where(failed, reached.mean() if reached.any() else 1.0, 1.0)), basis


def _estimate(measure: Measure, terms: Terms, rows: Ints, design: Design) -> Estimate:
    parts, wholes = terms.parts[rows], terms.wholes[rows]
    if measure.kind == "calibration":
        bins = np.minimum((wholes * 10 + 1e-9).astype(int), 9)
        gaps = np.where(bins == np.arange(10)[:, None], parts - wholes, 0)

        def error(sums: Floats) -> Floats:
            return divide(np.abs(sums[..., 1:]).sum(axis=-1), sums[..., 0])

        return estimate(
            [statistic.Statistic("", "", lambda *gaps: (1, *gaps), error)], Observations(*gaps, design=design)
        )[0]
    share, counts = measure.kind != "mean", measure.kind not in ("mean", "rubric_score")
    ratio = statistic.Statistic("", "", lambda part, whole: (whole, part), share=share, counts=counts)
    return estimate([ratio], Observations(parts, wholes, design=design))[0]


def rank_rows(rows: list[Row], statistic: str, title: str) -> list[Row]:
    """Each system's place among those in its breakdown, highest first. Ties share the better place."""
    ranks = []
    for row in rows:
        rivals = [other.value for other in rows if other.group == row.group and other.value is not None]
        if row.value is not None and len(rivals) > 1:
            place = 1 + sum(value > row.value + 1e-12 for value in rivals)
            blanks: dict[str, Any] = dict.fromkeys(
                ("low", "high", "numerator", "denominator", "target", "reason", "cases")
            )
            ranks.append(replace(row, statistic=statistic, title=title, value=place, unit="count", **blanks))
    return ranks
