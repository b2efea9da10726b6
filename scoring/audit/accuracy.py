"""Rows of the mapper against final labels, and of what it left unlabelled."""

from dataclasses import replace

import numpy as np

from annotation.labels import FAILED, MISSING
from annotation.labels.columns import group_rows
from annotation.text import count_of
from scoring.audit.evidence import Evidence, Reading
from scoring.figures import Group, Results, Row
from scoring.figures.agreement import find_distances
from scoring.figures.rows import mark_verified
from scoring.figures.wording import COEFFICIENTS, list_some
from scoring.stats import agreement
from scoring.stats import scores as sc
from scoring.stats.agreement import measure_agreement
from scoring.stats.arrays import Ints
from scoring.stats.crosscheck import check_agreement
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import cross_table

NOT_COMPARED = "Not checked: none of these responses has both a final label and the mapper's."


def tabulate_accuracy(evidence: Evidence, reading: Reading, group: Group, *, by_label: bool = True) -> Results:
    """Every coefficient, and recall and precision by label, each with its worst and best case under disputes."""
    field, design = evidence.field, reading.design.take(group.rows)
    k, pair = len(field.codes), np.column_stack([evidence.finals[group.rows], evidence.labels[group.rows]])
    measured = measure_agreement(pair, k, design, distances=find_distances(field)).coefficients
    rows = [
        group.make_estimate(name, COEFFICIENTS[name][0], value, unit="share" if name == "agreement" else "coefficient")
        for name, value in measured.items()
    ]
    verify = evidence.scope.verify
    found = mark_verified(rows, {name: check_agreement(name, pair, k, design) for name in measured if verify})
    if not measured["agreement"].n:
        found.rows = [replace(row, reason=NOT_COMPARED) for row in found.rows]
    elif by_label:
        shares = measure_labels(evidence, reading, group)
        found.rows += [
            group.make_estimate(f"{name}:{code}", f"{name.capitalize()} of {field.title_of(code)}", shares[name, label])
            for label, code in enumerate(field.outcomes)
            for name in ("recall", "precision")
            if label < k or shares["recall", label].n or shares["precision", label].n
        ]
    if (evidence.disputed[group.rows] & (pair[:, 1] >= 0)).any():
        found.rows = _add_bounds(evidence, reading, group, found.rows)
    disputes, total = int(evidence.disputed[group.rows].sum()), len(group.rows)
    found.rows = [
        replace(
            row,
            statistic=reading.name(row.statistic),
            title=reading.entitle(row.title),
            open_disputes=disputes,
            total=total,
        )
        for row in found.rows
    ]
    return found


def measure_labels(
    evidence: Evidence, reading: Reading, group: Group, case: str | None = None
) -> dict[tuple[str, int], Estimate]:
    finals = settle_disputes(evidence, reading, group, case) if case else evidence.finals[group.rows]
    design = reading.design.take(group.rows)
    scored = sc.observe_pairs(finals, evidence.labels[group.rows], design)
    built = {(s.key, label): s for label in range(len(evidence.field.outcomes)) for s in sc.score_label(label)[:2]}
    return dict(zip(built, estimate(list(built.values()), scored), strict=True))


def settle_disputes(evidence: Evidence, reading: Reading, group: Group, case: str) -> Ints:
    """Final labels if each dispute went the mapper's way (`best`) or against it (`worst`, `farthest`).

    `worst` takes the other label that the mapper gives most, which raises chance agreement and so lowers kappa most.
    """
    labels, k = evidence.labels[group.rows].astype(np.int64), len(evidence.field.codes)
    decided = labels
    if case == "farthest":
        decided = np.where(2 * labels < k - 1, k - 1, 0)
    elif case == "worst":
        used = (labels >= 0) & (evidence.compared | evidence.disputed)[group.rows]
        weights = reading.design.take(group.rows[used]).weights
        first, second = np.argsort(-np.bincount(labels[used], weights, k + 1), kind="stable")[:2]
        decided = np.where(labels == first, second, first)
    return np.where(evidence.disputed[group.rows] & (labels >= 0), decided, evidence.finals[group.rows])


def measure_case(evidence: Evidence, reading: Reading, group: Group, case: str) -> dict[str, Estimate]:
    """The nominal coefficients, with intervals, once the disputes are settled as in that case."""
    pair = np.column_stack([settle_disputes(evidence, reading, group, case), evidence.labels[group.rows]])
    return measure_agreement(pair, len(evidence.field.codes), reading.design.take(group.rows)).coefficients


def _compute_case(evidence: Evidence, reading: Reading, group: Group, case: str) -> dict[str, float | None]:
    """Every coefficient's value alone, from the cross table: much quicker, where each system needs two cases."""
    k, labels = len(evidence.field.codes), evidence.labels[group.rows]
    values: dict[str, float | None] = {}
    design = replace(reading.design.take(group.rows), resamples=0)
    for ordinal in (False, True)[: 1 + evidence.field.ordinal]:
        finals = settle_disputes(evidence, reading, group, "farthest" if ordinal and case == "worst" else case)
        names = [name for name, each in agreement.COEFFICIENTS.items() if each.ordinal == ordinal]
        found = measure_agreement(
            np.column_stack([finals, labels]), k, design, distances=find_distances(evidence.field), only=names
        )
        values |= {name: found.coefficients[name].value for name in names}
    return values


def _add_bounds(evidence: Evidence, reading: Reading, group: Group, rows: list[Row]) -> list[Row]:
    worst, best = (_compute_case(evidence, reading, group, case) for case in ("worst", "best"))
    n = int(((evidence.compared | evidence.disputed) & (evidence.labels >= 0))[group.rows].sum())
    bounds = {name: (worst[name], best[name], n) for name in best}
    bounds |= _bound_labels(evidence, reading, group)
    extended = []
    for row in rows:
        *values, n = bounds[row.statistic]
        extended.append(row)
        extended += [
            group.make_row(f"{row.statistic}:{case}", f"{row.title}, {case} case", value=value, n=n, unit=row.unit)
            for case, value in zip(("worst", "best"), values, strict=True)
            if value is not None
        ]
    return extended


def _bound_labels(
    evidence: Evidence, reading: Reading, group: Group
) -> dict[str, tuple[float | None, float | None, int]]:
    k, labels = len(evidence.field.codes), evidence.labels[group.rows]
    weights, waiting = reading.design.take(group.rows).weights, evidence.disputed[group.rows] & (labels >= 0)
    table = cross_table(evidence.finals[group.rows], labels, k, weights)
    given = np.bincount(labels[waiting], None if weights is None else weights[waiting], k + 1)
    n, bounds = int((waiting | evidence.compared[group.rows]).sum()), {}
    for label, code in enumerate(evidence.field.outcomes):
        right, own, final, mapped = table[label, label], given[label], table[label].sum(), table[:, label].sum()
        bounds[f"recall:{code}"] = _share(right, final + given.sum() - own), _share(right + own, final + own), n
        bounds[f"precision:{code}"] = _share(right, mapped + own), _share(right + own, mapped + own), n
    return bounds


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 1e-9 else None


def _title_failures(evidence: Evidence, gold: str) -> str:
    field = evidence.field
    titles = (field.title_of(code) if code in field.codes else code for code in gold.split("/"))
    return f"Mapper failures, gold {field.title_of(gold) if gold in field.codes else ' or '.join(titles)}"


def tabulate_failures(evidence: Evidence) -> Results:
    """Of all answers, coded or not: those that the mapper failed on, also by gold, and those it has not reached."""
    answered, gold = evidence.scope.answered, evidence.ledger.responses.gold
    failed, missing = evidence.labels == FAILED, evidence.labels == MISSING
    results, groups = Results(), evidence.group_systems(answered)
    for group in groups:
        results.rows += [
            group.make_count(name, title, int(mask[group.rows].sum()), len(group.rows))
            for name, title, mask in (("failures", "Mapper failures", failed), ("unmapped", "Not mapped", missing))
        ]
        if (own := failed[group.rows]).any() and evidence.field.key == evidence.ledger.codebook.scored.key:
            results.rows += [
                group.make_count(f"failures:{name}", _title_failures(evidence, name), int(own[rows].sum()), len(rows))
                for (name,), rows in group_rows(gold.take(group.rows))
                if name
            ]
    for mask, verb in ((failed, "failed to label"), (missing, "has not labelled")):
        if count := int((mask & answered).sum()):
            systems = list_some(f"{g.system} {n:,}" for g in groups[1:] if (n := int(mask[g.rows].sum())))
            results.warnings.append(
                f"{evidence.title} {verb} {evidence.field.key} for {count_of(count, 'response')}, "
                f"which its figures omit: {systems}."
            )
    return results
