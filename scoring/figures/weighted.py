"""Agreement by how the responses were chosen: design-weighted, and with targeted labels apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotation.codebook import Field
from scoring.figures.agreement import Disputes, Ratings, tabulate_agreement
from scoring.figures.rows import Group, Results, Row
from scoring.figures.sampling import SHORTFALLS, Sampling
from scoring.stats.arrays import MISSING, Bools
from scoring.stats.bootstrap import Design

VARIANTS = {"weighted": "design-weighted", "untargeted": "without targeted labels", "targeted": "targeted labels only"}
BRIEF = ("agreement", "cohen_kappa", "alpha", "ac1")
STRATIFIED = (
    "Responses had unequal chances of being coded, so plain agreement describes only those compared. "
    "The design-weighted figures estimate it for all responses."
)
TARGETED = (
    "Where all the labels compared are targeted or of unknown origin, and cover only some responses, "
    "agreement does not stand for the whole study."
)


def tabulate_by_design(
    field: Field,
    ratings: Ratings,
    groups: Sequence[Group],
    design: Design,
    sampling: Sampling,
    *,
    disputes: Disputes | None = None,
    verify: bool = False,
    apart: bool = True,
    only: Sequence[str] | None = None,
) -> Results:
    """`weighted:`, `untargeted:` and `targeted:` rows, for the groups where they can differ from the plain ones.

    A mapper's failure, any value below MISSING, counts as reached: coding more would not fill it.
    """
    compared = np.asarray((ratings >= 0).sum(axis=1) >= 2)
    reached = np.asarray((ratings != MISSING).sum(axis=1) >= 2)
    reached = reached if disputes is None else reached | disputes.open
    weighted, results = replace(design, weights=sampling.design_weights), Results()

    def measure(variant: str, group: Group, keep: Bools, plan: Design) -> None:
        part = replace(group, rows=group.rows[keep])
        wanted = only if variant == "weighted" else BRIEF
        found = tabulate_agreement(field, ratings, [part], plan, disputes=disputes, verify=verify, only=wanted)
        rows = [row for row in found.rows if variant == "weighted" or row.statistic in BRIEF]
        renamed = Results([_rename(row, variant) for row in rows], found.warnings)
        results.add(renamed, total=len(group.rows), basis="sample" if variant == "weighted" else None)

    for group in groups:
        own, seen = sampling.take(group.rows), compared[group.rows]
        basis = own.judge(reached[group.rows])
        if basis == "all" or not seen.any():
            continue
        if basis == "targeted":
            results.warnings.append(TARGETED)
        elif np.ptp(own.weights[own.chosen | seen]) > 0:
            results.warnings.append(STRATIFIED)
            if basis == "sample":
                measure("weighted", group, own.chosen, weighted)
            else:
                reason = f"No weighted figure: {SHORTFALLS[basis]}."
                row = group.make_row("agreement", "Raw agreement", value=None, n=0, reason=reason, basis=basis)
                results.add(Results([_rename(row, "weighted")]), field=field.key, total=len(group.rows))
        if apart and (seen & own.drawn).any() and (seen & ~own.drawn).any():
            measure("untargeted", group, own.drawn, design)
            measure("targeted", group, ~own.drawn, design)
    return results


def _rename(row: Row, variant: str) -> Row:
    return replace(row, statistic=f"{variant}:{row.statistic}", title=f"{row.title}, {VARIANTS[variant]}")
