"""The mapper against final labels, overall and by label, and its failures."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from annotation.codebook import ChoiceField, MultipleField, NumberField, as_choice
from annotation.labels import FAILED, MISSING, Labels
from annotation.labels.columns import group_rows
from annotation.text import count_of
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.analyses.scope import name_gold
from scoring.figures.coefficients import about_label, check_coefficient, estimate_coefficients, make_coefficient
from scoring.figures.rows import Group, Key, Results, Row, list_some, make_bound, make_count, make_estimate
from scoring.stats.agreement import COEFFICIENTS, Ratings
from scoring.stats.arrays import Bools, Ints
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import mean_f1, observe_pairs, score_label

Bounds = dict[Key, tuple[float | None, float | None]]
"""Figures' worst and best cases."""


def measure_accuracy(
    sample: AuditSample, reading: Reading, group: Group, *, by_label: bool = True, only: Collection[str] = COEFFICIENTS
) -> Results:
    """The coefficients, and the figures by label, each with its worst and best case under disputes."""
    sample = sample.face(group.place.system)
    field, (rows, finals, design), found = sample.field, sample.extend(reading, group.rows), Results()
    pair = Ratings.of(np.column_stack([finals, sample.labels[rows]]))
    for name, value in estimate_coefficients(field, pair, design, only=only).items():
        check = check_coefficient(field, name, pair, design) if sample.scope.verify else None
        row = make_coefficient(group.place, name, value)
        found.append_checked(row.amend(title=row.title + ", whole set" * isinstance(field, MultipleField)), check)
    if not (compared := sample.compared[group.rows].any()):
        found.rows = [row.amend(reason=sample.unchecked, unchecked=True) for row in found.rows]
    elif isinstance(field, ChoiceField):
        found.rows += _list_f1_rows(sample, reading, group) if sample.by_grade else []
        found.rows += _list_label_rows(sample, reading, group) if by_label else []
    if (sample.disputed & (sample.labels >= 0))[group.rows].any():
        found.rows = _add_bounds(sample, reading, group, found.rows, only)
    disputes = int(sample.disputed[group.rows].sum())
    found.rows = [reading.file(row).amend(open_disputes=disputes, total=len(group.rows)) for row in found.rows]
    for code, part in sample.parts.items() if compared and by_label else ():
        found.add(_measure_part(part, code, reading, group))
    return found


def _list_label_rows(sample: AuditSample, reading: Reading, group: Group) -> list[Row]:
    field, shares = as_choice(sample.field), measure_labels(sample, reading, group)
    return [
        make_estimate(
            group.place, Key(name, (code,)), f"{name.capitalize()} of {field.title_of(code)}", shares[name, code]
        )
        for code in field.outcomes
        for name in ("recall", "precision")
        if code in field.codes or shares["recall", code].n or shares["precision", code].n
    ]


def _list_f1_rows(sample: AuditSample, reading: Reading, group: Group, finals: Labels | None = None) -> list[Row]:
    """The F1 of met and of not met, and their mean, by which HealthBench checks its grader."""
    field, (rows, finals, design) = as_choice(sample.field), sample.extend(reading, group.rows, finals)
    named = {
        (Key("f1", (code,)), f"F1 of {field.title_of(code)}"): score_label(n)[2] for n, code in enumerate(field.codes)
    }
    named[Key("macro_f1"), "Mean F1"] = mean_f1(len(field.codes))
    found = estimate(list(named.values()), observe_pairs(finals, sample.labels[rows], design))
    return [
        make_estimate(group.place, *name, each, unit="coefficient") for name, each in zip(named, found, strict=True)
    ]


def _measure_part(part: AuditSample, code: str, reading: Reading, group: Group) -> Results:
    """One label of a multiple field, given or not, filed under its code."""
    reading = replace(reading, design=replace(reading.design, looks=part.raw.design.looks))
    found = measure_accuracy(part, reading, group, only=["cohen_kappa"])
    rows = []
    for row in found.rows:
        if not row.key.about:
            title = f"{part.field.title} or not: {row.title}"
            rows.append(row.amend(key=replace(row.key, about=about_label(code)), title=title))
        elif row.key.about == ("yes",):
            rows.append(row.amend(key=replace(row.key, about=(code,))))
    return Results(rows, found.warnings)


def measure_labels(
    sample: AuditSample, reading: Reading, group: Group, case: str | None = None
) -> dict[tuple[str, str], Estimate]:
    """Precision and recall, by name and code."""
    rows, finals, design = sample.extend(reading, group.rows, settle_disputes(sample, reading, group, case))
    outcomes = as_choice(sample.field).outcomes
    defined = {(each.key, code): each for n, code in enumerate(outcomes) for each in score_label(n)[:2]}
    observed = observe_pairs(finals, sample.labels[rows], design)
    return dict(zip(defined, estimate(list(defined.values()), observed), strict=True))


def settle_disputes(sample: AuditSample, reading: Reading, group: Group, case: str | None) -> Labels:
    """Final labels if each dispute went the mapper's way (`best`) or against it (`worst`, `farthest`).

    Of labels, `worst` takes the other that the mapper gives most, which raises chance agreement and so lowers kappa
    most. Of numbers it takes the far end of the scale.
    """
    field, labels = sample.field, sample.labels
    if case in (None, "best"):
        return sample.settle(labels) if case else sample.finals
    if isinstance(field, NumberField):
        lowest, highest = sample.ends
        return sample.settle(np.where(2 * labels < lowest + highest, highest, lowest))
    if case == "farthest":
        ranks = as_choice(field).ranks
        lower = 2 * np.take(ranks, labels, mode="clip") < max(ranks)
        return sample.settle(np.where(lower, ranks.index(max(ranks)), ranks.index(0)))
    used = group.rows[((labels >= 0) & (sample.compared | sample.disputed))[group.rows]]
    given, places = np.unique(np.append(labels[used], [0, 1]), return_inverse=True)
    counts = np.bincount(places[:-2], reading.design.take(used).weights, len(given))
    first, second = given[np.argsort(-counts, kind="stable")[:2]]
    return sample.settle(np.where(labels == first, int(second), int(first)))


def measure_case(
    sample: AuditSample, reading: Reading, group: Group, case: str, names: Collection[str]
) -> dict[str, Estimate]:
    """The leading coefficient and those others, once the disputes are settled as in that case."""
    rows, finals, design = sample.extend(reading, group.rows, settle_disputes(sample, reading, group, case))
    pair = Ratings.of(np.column_stack([finals, sample.labels[rows]]))
    return estimate_coefficients(sample.field, pair, design, only=names)


def _add_bounds(
    sample: AuditSample, reading: Reading, group: Group, rows: list[Row], only: Collection[str]
) -> list[Row]:
    quick = replace(reading, design=replace(reading.design, resamples=0))
    best, worst = (measure_case(sample, quick, group, case, only) for case in ("best", "worst"))
    if on_scale := [name for name in worst if COEFFICIENTS[name].ordinal]:
        farthest = measure_case(sample, quick, group, "farthest", on_scale)
        worst |= {name: farthest[name] for name in on_scale}
    bounds: Bounds = {Key(name): (worst[name].value, best[name].value) for name in best}
    # Deciding for a mapper that is always too high would lower a correlation, so those cases do not bound one.
    bounds |= dict.fromkeys([Key("pearson"), Key("spearman")], (None, None))
    bounds |= _bound_labels(sample, reading, group) if isinstance(sample.field, ChoiceField) else {}
    if sample.by_grade:
        settled = (settle_disputes(sample, quick, group, case) for case in ("worst", "best"))
        cases = (_list_f1_rows(sample, quick, group, finals) for finals in settled)
        bounds |= {low.key: (low.value, high.value) for low, high in zip(*cases, strict=True)}
    n, extended = next(iter(best.values())).n, []
    for row in rows:
        ends = zip(("worst", "best"), bounds[row.key], strict=True)
        extended += [row, *(make_bound(row, case, Estimate(end, n=n)) for case, end in ends if end is not None)]
    return extended


def _bound_labels(sample: AuditSample, reading: Reading, group: Group) -> Bounds:
    entries, finals, design = sample.extend(reading, group.rows, sample.settle(sample.open))
    outcomes = as_choice(sample.field).outcomes
    labels, weights, disputed = sample.labels[entries], design.weights, finals == sample.open
    compared = (labels >= 0) & (finals >= 0) & ~disputed

    def count(values: Ints, rows: Bools) -> list[float]:
        return list(np.bincount(values[rows], None if weights is None else weights[rows], len(outcomes)))

    def share(part: float, whole: float) -> float | None:
        return float(np.clip(part / whole, 0, 1)) if whole > 1e-9 else None

    waiting, bounds = count(labels, disputed & (labels >= 0)), {}
    counts = count(labels, compared & (labels == finals)), waiting, count(finals, compared), count(labels, compared)
    for code, right, own, final, mapped in zip(outcomes, *counts, strict=True):
        bounds[Key("recall", (code,))] = share(right, final + sum(waiting) - own), share(right + own, final + own)
        bounds[Key("precision", (code,))] = share(right, mapped + own), share(right + own, mapped + own)
    return bounds


def count_failures(sample: AuditSample) -> Results:
    """Of all answers, coded or not: those that the mapper failed on, also by gold, and those it has not reached."""
    answered, gold = sample.answered, sample.ledger.responses.gold
    failed, missing = sample.labels == FAILED, sample.labels == MISSING
    results, groups = Results(), sample.group_systems(answered)
    for group in groups:
        results.rows += [
            make_count(group.place, Key(name), title, int(mask[group.rows].sum()), len(group.rows))
            for name, title, mask in (("failures", "Mapper failures", failed), ("unmapped", "Not mapped", missing))
        ]
        if sample.sides and group.place.system:  # gold names a side, which says nothing of one system
            continue
        if (own := failed[group.rows]).any() and sample.field.key == sample.ledger.codebook.primary.key:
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
    verbs = [f"{verb} {sample.field.key} for" for verb in ("failed to label", "has not labelled")]
    verbs = ["failed to give", "has not given"] if sample.by_grade else verbs
    for mask, verb in zip((failed, missing), verbs, strict=True):
        if count := int((mask & answered).sum()):
            systems = list_some(f"{g.place.system} {n:,}" for g in groups[1:] if (n := int(mask[g.rows].sum())))
            systems += " (a pair counts under both its systems)" * bool(sample.sides)
            results.warnings.append(
                f"{sample.title} {verb} {count_of(count, sample.unit)}, "
                f"which its figures omit{f': {systems}' * (len(groups) > 2)}."
            )
    return results
