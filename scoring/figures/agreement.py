"""Rows of agreement between raters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Field
from scoring.figures.rows import Group, Results, Row, mark_verified
from scoring.figures.wording import COEFFICIENTS
from scoring.stats.agreement import measure_agreement
from scoring.stats.arrays import Bools, Floats
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import check_agreement

Ratings = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Disputes:
    """Which column of the ratings holds final labels, and the responses that wait there for a decision."""

    column: int
    open: Bools


def tabulate_agreement(
    field: Field,
    ratings: Ratings,
    groups: Sequence[Group] | None = None,
    design: Design | None = None,
    *,
    disputes: Disputes | None = None,
    verify: bool = False,
    by_label: bool = False,
    only: Sequence[str] | None = None,
) -> Results:
    """Every coefficient and each label's prevalence, for each group of a responses x raters matrix.

    With `only`, just raw agreement and those coefficients.
    """
    design = (design or Design()).cover(len(ratings))
    results = Results()
    for group in [Group(np.arange(len(ratings)))] if groups is None else groups:
        matrix, part = ratings[group.rows], design.take(group.rows)
        found, waiting = _measure_group(field, matrix, group, part, verify, by_label, only), None
        if disputes:
            own = Disputes(disputes.column, disputes.open[group.rows])
            waiting = int(own.open.sum())
            found.rows[1:1] = _bound_agreement(field, matrix, group, part, own) if waiting else []
        results.add(found, field=field.key, total=len(matrix), open_disputes=waiting, seed=design.seed)
    return results


def _measure_group(
    field: Field,
    matrix: Ratings,
    group: Group,
    design: Design,
    verify: bool,
    by_label: bool,
    only: Sequence[str] | None,
) -> Results:
    k = len(field.codes)
    measured = measure_agreement(matrix, k, design, distances=find_distances(field), only=only)
    rows = [
        group.make_estimate(name, COEFFICIENTS[name][0], value, unit="share" if name == "agreement" else "coefficient")
        for name, value in measured.coefficients.items()
    ]
    rows += [
        group.make_estimate(f"prevalence:{code}", f"Labels that are {field.title_of(code)}", share)
        for code, share in zip(field.outcomes, measured.prevalence, strict=False)
        if share.value or (share.n and code in field.codes)
    ]
    rows += [
        group.make_estimate(f"label_kappa:{code}", f"Kappa, {field.title_of(code)} or not", kappa, unit="coefficient")
        for code, share, kappa in zip(field.outcomes, measured.prevalence, measured.label_kappa, strict=False)
        if by_label and (share.value or code in field.codes)
    ]
    return mark_verified(
        rows, {name: check_agreement(name, matrix, k, design) for name in measured.coefficients if verify}
    )


def _bound_agreement(field: Field, matrix: Ratings, group: Group, design: Design, disputes: Disputes) -> list[Row]:
    """Raw agreement if each dispute were decided for the label that the other raters gave least, or most."""
    others = np.delete(matrix[disputes.open], disputes.column, axis=1)
    votes = np.column_stack([(others == label).sum(axis=1) for label in range(len(field.outcomes))])
    rows = []
    for case, decided in (("worst", votes.argmin(axis=1)), ("best", votes.argmax(axis=1))):
        filled = matrix.copy()
        filled[disputes.open, disputes.column] = decided
        raw = measure_agreement(filled, len(field.codes), replace(design, resamples=0), only=()).coefficients[
            "agreement"
        ]
        if raw.value is not None:
            counts = {"n": raw.n, "numerator": raw.numerator, "denominator": raw.denominator}
            rows.append(group.make_row(f"agreement:{case}", f"Raw agreement, {case} case", value=raw.value, **counts))
    return rows


def find_distances(field: Field) -> Floats | None:
    steps = np.arange(len(field.codes))
    return (np.subtract.outer(steps, steps) / steps[-1]) ** 2 if field.ordinal else None
