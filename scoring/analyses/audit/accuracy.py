"""The mapper against final labels: overall and by label, its failures, and whether its error differs by system."""

from dataclasses import dataclass, replace

import numpy as np

from annotation.labels import FAILED, MISSING
from annotation.labels.columns import group_rows
from annotation.text import count_of
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.analyses.scope import name_gold
from scoring.figures.coefficients import find_distances, make_coefficient
from scoring.figures.rows import (
    POOLED,
    Group,
    Key,
    Results,
    Row,
    list_some,
    make_bound,
    make_count,
    make_estimate,
    make_row,
)
from scoring.stats.agreement import COEFFICIENTS, Ratings, measure_agreement
from scoring.stats.arrays import Bools, Ints, number_values
from scoring.stats.crosscheck import check_agreement
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import observe_pairs, score_label
from scoring.stats.system_gap import ErrorRates, Gap

NOT_COMPARED = "Not checked: none of these responses has both a final label and the mapper's."
ONE_SYSTEM = "It needs two systems with responses that have both a final label and the mapper's."


def measure_accuracy(sample: AuditSample, reading: Reading, group: Group, *, by_label: bool = True) -> Results:
    """Every coefficient, and recall and precision by label, each with its worst and best case under disputes."""
    field, labels, (rows, finals, design) = sample.field, sample.labels[group.rows], sample.extend(reading, group.rows)
    k, pair, found = len(field.codes), Ratings.of(np.column_stack([finals, sample.labels[rows]])), Results()
    measured = measure_agreement(pair, k, design, distances=find_distances(field), only=COEFFICIENTS).coefficients
    for name, value in measured.items():
        check = check_agreement(name, pair, k, design) if sample.scope.verify else None
        found.append_checked(make_coefficient(group.place, name, value), check)
    if not measured["agreement"].n:
        found.rows = [row.amend(reason=NOT_COMPARED, unchecked=True) for row in found.rows]
    elif by_label:
        shares = measure_labels(sample, reading, group)
        found.rows += [
            make_estimate(
                group.place, Key(name, (code,)), f"{name.capitalize()} of {field.title_of(code)}", shares[name, code]
            )
            for code in field.outcomes
            for name in ("recall", "precision")
            if code in field.codes or shares["recall", code].n or shares["precision", code].n
        ]
    if (sample.disputed[group.rows] & (labels >= 0)).any():
        found.rows = _add_bounds(sample, reading, group, found.rows)
    disputes = int(sample.disputed[group.rows].sum())
    found.rows = [reading.file(row).amend(open_disputes=disputes, total=len(group.rows)) for row in found.rows]
    return found


def measure_labels(
    sample: AuditSample, reading: Reading, group: Group, case: str | None = None
) -> dict[tuple[str, str], Estimate]:
    """Precision and recall, by name and code."""
    finals = _settle_disputes(sample, reading, group, case) if case else sample.finals[group.rows]
    places, finals, design = reading.design.take(group.rows).extend(finals)
    observed = observe_pairs(finals, sample.labels[group.rows[places]], design)
    defined = {(each.key, code): each for n, code in enumerate(sample.field.outcomes) for each in score_label(n)[:2]}
    return dict(zip(defined, estimate(list(defined.values()), observed), strict=True))


def _settle_disputes(sample: AuditSample, reading: Reading, group: Group, case: str) -> Ints:
    """Final labels if each dispute went the mapper's way (`best`) or against it (`worst`, `farthest`).

    `worst` takes the other label that the mapper gives most, which raises chance agreement and so lowers kappa most.
    """
    labels, k = sample.labels[group.rows].astype(np.int64), len(sample.field.codes)
    decided = labels
    if case == "farthest":
        decided = np.where(2 * labels < k - 1, k - 1, 0)
    elif case == "worst":
        used = (labels >= 0) & (sample.compared | sample.disputed)[group.rows]
        weights = reading.design.take(group.rows[used]).weights
        first, second = np.argsort(-np.bincount(labels[used], weights, k + 1), kind="stable")[:2]
        decided = np.where(labels == first, second, first)
    return np.where(sample.disputed[group.rows] & (labels >= 0), decided, sample.finals[group.rows])


def measure_case(
    sample: AuditSample, reading: Reading, group: Group, case: str, names: list[str]
) -> dict[str, Estimate]:
    """Raw agreement and those coefficients, once the disputes are settled as in that case."""
    places, finals, design = reading.design.take(group.rows).extend(_settle_disputes(sample, reading, group, case))
    k, pair = len(sample.field.codes), np.column_stack([finals, sample.labels[group.rows[places]]])
    return measure_agreement(pair, k, design, distances=find_distances(sample.field), only=names).coefficients


def _add_bounds(sample: AuditSample, reading: Reading, group: Group, rows: list[Row]) -> list[Row]:
    quick = replace(reading, design=replace(reading.design, resamples=0))
    on_scale = [name for name, each in COEFFICIENTS.items() if each.ordinal]
    best, worst = (measure_case(sample, quick, group, case, list(COEFFICIENTS)) for case in ("best", "worst"))
    if sample.field.ordinal:
        farthest = measure_case(sample, quick, group, "farthest", on_scale)
        worst |= {name: farthest[name] for name in on_scale}
    bounds = {Key(name): (worst[name].value, best[name].value) for name in best} | _bound_labels(sample, reading, group)
    n, extended = best["agreement"].n, []
    for row in rows:
        ends = zip(("worst", "best"), bounds[row.key], strict=True)
        extended += [row, *(make_bound(row, case, Estimate(end, n=n)) for case, end in ends if end is not None)]
    return extended


def _bound_labels(sample: AuditSample, reading: Reading, group: Group) -> dict[Key, tuple[float | None, float | None]]:
    entries, finals, design = sample.extend(reading, group.rows, disputes=True)
    labels, weights, disputed = sample.labels[entries], design.weights, finals == sample.open
    compared = (labels >= 0) & (finals >= 0) & ~disputed

    def count(values: Ints, rows: Bools) -> list[float]:
        return list(np.bincount(values[rows], None if weights is None else weights[rows], len(sample.field.outcomes)))

    def share(part: float, whole: float) -> float | None:
        return float(np.clip(part / whole, 0, 1)) if whole > 1e-9 else None

    waiting, bounds = count(labels, disputed & (labels >= 0)), {}
    counts = count(labels, compared & (labels == finals)), waiting, count(finals, compared), count(labels, compared)
    for code, right, own, final, mapped in zip(sample.field.outcomes, *counts, strict=True):
        bounds[Key("recall", (code,))] = share(right, final + sum(waiting) - own), share(right + own, final + own)
        bounds[Key("precision", (code,))] = share(right, mapped + own), share(right + own, mapped + own)
    return bounds


def count_failures(sample: AuditSample) -> Results:
    """Of all answers, coded or not: those that the mapper failed on, also by gold, and those it has not reached."""
    answered, gold = sample.scope.answered, sample.ledger.responses.gold
    failed, missing = sample.labels == FAILED, sample.labels == MISSING
    results, groups = Results(), sample.group_systems(answered)
    for group in groups:
        results.rows += [
            make_count(group.place, Key(name), title, int(mask[group.rows].sum()), len(group.rows))
            for name, title, mask in (("failures", "Mapper failures", failed), ("unmapped", "Not mapped", missing))
        ]
        if (own := failed[group.rows]).any() and sample.field.key == sample.scope.field.key:
            results.rows += [
                make_count(
                    group.place,
                    Key("failures", (name,)),
                    f"Mapper failures, gold {name_gold(sample.field, name)}",
                    int(own[rows].sum()),
                    len(rows),
                )
                for (name,), rows in group_rows(gold.take(group.rows))
                if name
            ]
    for mask, verb in ((failed, "failed to label"), (missing, "has not labelled")):
        if count := int((mask & answered).sum()):
            systems = list_some(f"{g.place.system} {n:,}" for g in groups[1:] if (n := int(mask[g.rows].sum())))
            results.warnings.append(
                f"{sample.title} {verb} {sample.field.key} for {count_of(count, sample.subject)}, "
                f"which its figures omit{f': {systems}' * (len(groups) > 2)}."
            )
    return results


@dataclass(frozen=True)
class SystemGap:
    """`rates` are error rates by system. `sure` holds however the open disputes are decided."""

    rates: dict[str, float]
    largest: Estimate
    p: float
    sure: Gap
    shared: float
    """The share of system-and-case pairs whose case was also coded for another system."""

    @property
    def highest(self) -> str:
        return max(self.rates, key=self.rates.__getitem__)

    @property
    def lowest(self) -> str:
        return min(reversed(self.rates), key=self.rates.__getitem__)

    @property
    def surest(self) -> tuple[str, str]:
        return list(self.rates)[self.sure.worse], list(self.rates)[self.sure.better]


def measure_gap(sample: AuditSample) -> SystemGap | None:
    reading, system = sample.lead, sample.ledger.responses.system
    compared = reading.within & sample.compared
    if len(codes := np.unique(system.codes[compared])) < 2:
        return None

    def read_rates(within: Bools, disputes_lost: bool = True) -> ErrorRates:
        rows, finals, design = sample.extend(reading, np.flatnonzero(within), disputes=True)
        wrong = np.where(finals == sample.open, disputes_lost, finals != sample.labels[rows])
        return ErrorRates(wrong, number_values(system.codes[rows]), design)

    found = read_rates(compared)
    gap = sure = found.bound_gap()
    waiting = reading.within & sample.disputed & (sample.labels >= 0) & np.isin(system.codes, codes)
    if waiting.any():
        sure = read_rates(compared | waiting, False).bound_gap(read_rates(compared | waiting))
    n, cases = int(compared.sum()), int(found.cases.max()) + 1
    largest = Estimate(float(np.ptp(found.rates)), gap.low, gap.high, n, cases=cases, method="newcombe")
    rates = {system.names[code]: float(rate) for code, rate in zip(codes, found.rates, strict=True)}
    return SystemGap(rates, largest, found.permute(), sure, float(found.shared.mean()))


def list_gap_rows(sample: AuditSample, gap: SystemGap | None) -> list[Row]:
    disputes, largest = (
        int(sample.disputed[sample.lead.within].sum()),
        gap.largest if gap else Estimate(None, reason=ONE_SYSTEM),
    )
    test = {"value": gap.p if gap else None, "n": largest.n, "reason": largest.reason, "unit": "coefficient"}
    rows = [
        make_estimate(POOLED, Key("system_gap"), sample.lead.entitle("Largest gap in error between systems"), largest),
        make_row(POOLED, Key("system_gap", ("p",)), "Equal error in all systems: p", **test),
    ]
    if gap and disputes:
        rows += [
            make_row(
                POOLED,
                Key("system_gap", bound=case),
                f"Largest gap: {end} bound, {case} case",
                value=value,
                n=largest.n,
            )
            for case, end, value in (("worst", "upper", gap.sure.high), ("best", "lower", gap.sure.low))
        ]
    return [row.amend(open_disputes=disputes) for row in rows]
