"""Whether the mapper's ordering of each pair of systems holds, and its average effect on them all."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from annotation.text import count_of
from scoring.figures.corrected_rows import CorrectedRow, Verdict, make_row, read_span
from scoring.figures.corrected_system import Measured
from scoring.figures.rows import Group
from scoring.stats.correction import average_change, subtract
from scoring.stats.estimation import ROUNDING, adjust_level
from scoring.stats.statistic import Statistic

Entry = tuple[Measured, float]
"""A system, with its mapper-only score."""


def compare_pairs(entries: Sequence[Entry], metric: Statistic, **shared: Any) -> list[CorrectedRow]:
    """One row a pair: the system that the mapper puts higher, less the other."""
    key, title = metric.key, metric.title
    level = adjust_level(len(entries) * (len(entries) - 1) // 2)
    rows = []
    for (first, a), (second, b) in combinations(sorted(entries, key=lambda entry: -entry[1]), 2):
        columns = _subtract_systems(first, second, metric, level)
        if a - b <= ROUNDING:
            columns["reason"] = columns["reason"] or "The mapper ties them, so it has no ordering to confirm."
        rows.append(
            make_row(
                first.group,
                f"{key}:difference",
                f"{title}, corrected difference",
                group=f"versus {second.group.name}",
                versus=second.group.name,
                level=level,
                versus_system=second.group.system,
                versus_condition=second.group.condition,
                mapper_difference=a - b,
                verdict=judge_order(a - b, columns.get("low"), columns.get("high")),
                **columns,
                **shared,
            )
        )
    return rows


def judge_order(gap: float, low: float | None, high: float | None) -> Verdict:
    if gap <= ROUNDING or low is None or high is None:
        return "undecided"
    return "confirmed" if low > ROUNDING else "reversed" if high < -ROUNDING else "undecided"


def _subtract_systems(first: Measured, second: Measured, metric: Statistic, level: float) -> dict[str, Any]:
    key, n = metric.key, first.labels + second.labels
    if lacking := [each.group.name for each in (first, second) if key not in each.figures]:
        return {"n": n, "reason": f"There is no corrected figure for {' or '.join(lacking)}."}
    a, b = first.figures[key], second.figures[key]
    if len(a) == len(b) == 1:
        return {"n": n, "reason": None, **read_span([subtract(metric, a[0], b[0])], level)}
    span = read_span([subtract(metric, a[0], b[-1]), subtract(metric, a[-1], b[0])], level)
    return {"n": n, "reason": "Disputes are open, so the interval spans every way of deciding them.", **span}


def average_correction(entries: Sequence[Entry], metric: Statistic, **shared: Any) -> CorrectedRow:
    """Corrected less mapper-only, averaged over the systems that have both."""
    key, title = metric.key, metric.title
    usable = [(measured, raw) for measured, raw in entries if key in measured.figures]
    title = f"{title}, average correction over {count_of(len(usable), 'system')}"
    columns: dict[str, Any] = {"reason": "No system has both a mapper-only and a corrected figure."}
    if usable:
        disputed = any(len(measured.figures[key]) > 1 for measured, _ in usable)
        starts = [raw for _, raw in usable]
        ends = [[measured.figures[key][end] for measured, _ in usable] for end in ((0, -1) if disputed else (0,))]
        columns = dict(read_span([average_change(metric, figures, starts) for figures in ends]))
        columns["reason"] = "Disputes are open, so the interval spans every way of deciding them." if disputed else None
    n = sum(measured.labels for measured, _ in usable)
    return make_row(Group(np.arange(0)), f"{key}:average_correction", title, n=n, **columns, **shared)
