"""Rows of paired differences: between systems under one condition, and between one system's conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from annotation.codebook import Codebook
from annotation.text import count_of
from scoring.figures.coverage import Gaps
from scoring.figures.rows import Group, Results
from scoring.figures.scores import Labels, describe_metrics, list_metrics
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, Observations, adjust_level, compare
from scoring.stats.scores import Gold

NOTHING_SHARED = "No item with gold has a labelled answer on both sides."
PARTIAL = "Some differences rest only on the items labelled on both sides, and may not hold for the rest."


@dataclass(frozen=True, eq=False)
class _Side:
    """A group's responses with gold. `stands` says that the `usable` ones, weighted, speak for them all."""

    group: Group
    items: Ints
    usable: Bools
    weights: Floats | None
    stands: bool


def tabulate_differences(
    codebook: Codebook,
    gold: Bools,
    labels: Labels,
    items: Ints,
    groups: Sequence[Group],
    design: Design,
    gaps: Gaps,
    *,
    system: str | None = None,
) -> Results:
    """`difference:METRIC:system:OTHER` and `difference:METRIC:condition:OTHER`, each this place minus the other.

    `system` keeps only its own pairs, and puts it first. The adjustment still counts every pair.
    """
    field, metrics, words = codebook.scored, list_metrics(codebook), describe_metrics(codebook)
    design, has_gold = design.cover(len(labels)), np.asarray(gold.any(axis=1))
    held_to = Gold.of(gold, ordinal=field.ordinal).hold(labels)
    sides = [_read_side(replace(g, rows=g.rows[has_gold[g.rows]]), labels, items, gaps) for g in groups]

    def score(side: _Side, keep: Bools, weighted: bool) -> Observations:
        rows = side.group.rows[keep]
        own = replace(design.take(rows), weights=side.weights[keep] if weighted and side.weights is not None else None)
        return Observations(held_to[rows], labels[rows], design=own)

    results = Results()
    for kind, same in (("system", "condition"), ("condition", "system")):
        pairs = [(a, b) for a, b in combinations(sides, 2) if getattr(a.group, same) == getattr(b.group, same)]
        for pair in pairs:
            a, b = sorted(pair, key=lambda side: side.group.system != system)
            if system not in (None, a.group.system):
                continue
            # Two samples seldom draw the same items, so each estimates its own score on the items that both answered.
            weighted = a.stands and b.stands and (a.weights is not None or b.weights is not None)
            shared = (
                np.intersect1d(a.items, b.items) if weighted else np.intersect1d(a.items[a.usable], b.items[b.usable])
            )
            first, second = (score(side, side.usable & np.isin(side.items, shared), weighted) for side in (a, b))
            estimates = dict.fromkeys(metrics, Estimate(None, reason=NOTHING_SHARED))
            if first.n and second.n:
                estimates = {key: compare(metrics[key], first, second, len(pairs)) for key in metrics}
                results.warnings += [] if a.stands and b.stands else [PARTIAL]
            other = getattr(b.group, kind) or ""
            results.rows += [
                a.group.make_estimate(
                    f"difference:{key}:{kind}:{other}",
                    f"{words[key][0]}, minus {b.group.name}",
                    gap,
                    unit="points",
                    field=field.key,
                    versus=b.group.name,
                    level=adjust_level(len(pairs)),
                    basis="sample" if weighted else None,
                )
                for key, gap in estimates.items()
            ]
        if pairs:
            results.warnings.append(
                f"Differences between {kind}s are paired, on shared items. Their intervals are adjusted for "
                f"{count_of(len(pairs), 'pair')} (Bonferroni), so that for one metric all hold together at 95%."
            )
    if not results.rows:
        results.warnings.append("There is no pair to compare: that takes two systems, or two conditions of one.")
    return results


def _read_side(group: Group, labels: Labels, items: Ints, gaps: Gaps) -> _Side:
    own, usable = gaps.take(group), labels[group.rows] >= 0
    basis, weights = own.judge(usable), None
    if own.sampling and basis == "sample":
        usable, weights = usable & own.sampling.chosen, own.sampling.design_weights
    if not own.no_response.all() and not (usable & ~own.no_response).any():
        usable = np.zeros_like(usable)  # failed generations alone say nothing of the answers
    return _Side(group, items[group.rows], usable, weights, weights is not None or bool(usable.all()))
