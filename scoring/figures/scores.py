"""Rows of scores against gold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Codebook, Field
from annotation.text import count_of
from scoring.figures.coverage import Gaps, tabulate_coverage
from scoring.figures.labels import tabulate_labels
from scoring.figures.rows import Group, Results, Row, mark_verified
from scoring.figures.sampling import SHORTFALLS
from scoring.figures.wording import list_some
from scoring.stats import scores as sc
from scoring.stats.arrays import MISSING, Bools
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import check_score
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import Gold
from scoring.stats.statistic import Statistic

Labels = NDArray[np.integer[Any]]

NO_GOLD = "None of these responses has a gold label."
SEVERAL_GOLD = "Where gold accepts several labels, a response is counted under the accepted one nearest its label."
NO_LABELS = "None of the answers has a label yet."


def list_metrics(codebook: Codebook) -> dict[str, Statistic]:
    field, k = codebook.scored, len(codebook.scored.codes)
    found = [sc.accuracy(), sc.macro_f1(k), *([sc.over_triage(k), sc.under_triage()] if field.ordinal else [])]
    for rate in codebook.rates:
        words = [
            ", where gold is ".join(" or ".join(map(field.title_of, codes)) for codes in (p.label, p.gold))
            for p in rate.all_pairs
        ]
        pairs = [([*map(field.codes.index, p.gold)], [*map(field.outcomes.index, p.label)]) for p in rate.all_pairs]
        found.append(sc.rate(rate.key, rate.title, pairs, rate.definition or f"Labelled {'; or '.join(words)}."))
    return {statistic.key: statistic for statistic in found}


def describe_metrics(codebook: Codebook) -> dict[str, tuple[str, str]]:
    return {key: (statistic.title, statistic.meaning) for key, statistic in list_metrics(codebook).items()}


def tabulate_scores(
    codebook: Codebook,
    gold: Bools,
    labels: Labels,
    groups: Sequence[Group] | None = None,
    design: Design | None = None,
    *,
    gaps: Gaps | None = None,
    verify: bool = False,
    by_label: bool = False,
) -> Results:
    """Every metric and the coverage of each group. `gold` is a responses x labels table of the accepted ones."""
    field, design = codebook.scored, (design or Design()).cover(len(labels))
    gaps = gaps or Gaps.none(len(labels))
    labels = np.where(gaps.no_response, len(field.codes), labels)
    has_gold, results = np.asarray(gold.any(axis=1)), Results()
    score = partial(_score_group, field, list_metrics(codebook), describe_metrics(codebook))
    for whole in [Group(np.arange(len(labels)))] if groups is None else groups:
        group = replace(whole, rows=whole.rows[has_gold[whole.rows]])
        rows, own = group.rows, gaps.take(group)
        labelled = labels[rows] >= 0
        found = score(gold[rows], labels[rows], group, design.take(rows), own, verify, by_label)
        if len(rows):
            found.add(tabulate_coverage(field, gold[rows], labelled, own, group))
        if (without := len(whole.rows) - len(rows)) and not group.group:
            found.warnings.append(f"{group.name}: {count_of(without, 'response')} without gold cannot be scored.")
        waiting = None if own.disputed is None or not len(rows) else int(own.disputed.sum())
        if (basis := own.judge(labelled) if len(rows) else None) and basis in SHORTFALLS and labelled.any():
            found.warnings.append(
                f"An incomplete score is unweighted, and does not stand for the whole, where {SHORTFALLS[basis]}."
            )
        found.rows = [row.amend({"basis": basis}) for row in found.rows] if basis else found.rows
        complete = bool(labelled.all()) if len(rows) else None
        results.add(found, field=field.key, total=len(rows), complete=complete, open_disputes=waiting, seed=design.seed)
    if by_label and (gold.sum(axis=1) > 1).any():
        results.warnings.append(SEVERAL_GOLD)
    return results


def _score_group(
    field: Field,
    metrics: dict[str, Statistic],
    words: dict[str, tuple[str, str]],
    gold: Bools,
    labels: Labels,
    group: Group,
    design: Design,
    gaps: Gaps,
    verify: bool,
    by_label: bool,
) -> Results:
    warnings, answered = [], ~gaps.no_response
    disputed = gaps.disputed
    if gaps.sampling and gaps.judge(labels >= 0) == "sample":
        chosen, design = gaps.sampling.chosen, replace(design, weights=gaps.sampling.design_weights)
        labels, disputed = np.where(chosen, labels, MISSING), None if disputed is None else disputed & chosen
    elif (weights := gaps.balance(labels >= 0)) is not None:
        design = replace(design, weights=weights if design.weights is None else weights * design.weights)
        warnings.append(
            f"{group.name}: labelling has reached {weights.min():.1%} of the answers, "
            "so each failed generation is given that weight."
        )
    # Failed generations alone would score 0, though nothing is known of the answers.
    unknown = answered.any() and (labels[answered] < 0).all()
    scored = Gold.of(gold, ordinal=field.ordinal).observe(np.where(unknown, MISSING, labels), design)
    if scored.n:
        estimates = dict(zip(metrics, estimate(list(metrics.values()), scored), strict=True))
        if absent := list_some(
            field.title_of(code) for label, code in enumerate(field.codes) if label not in scored.cells
        ):
            warnings.append(f"{group.name}: macro-F1 counts 0 for a label that is never gold or given: {absent}.")
    else:
        estimates = dict.fromkeys(metrics, Estimate(None, reason=NO_LABELS if len(labels) else NO_GOLD))
    rows = [
        group.make_estimate(key, words[key][0], found, unit="coefficient" if key == "macro_f1" else "share")
        for key, found in estimates.items()
    ]
    rows[1:1] = _bound_accuracy(gold, labels, group, design, disputed)
    results = mark_verified(
        rows, {key: check_score(metrics[key], scored, len(field.codes)) for key in metrics if verify}
    )
    results.warnings += warnings
    if by_label and scored.n:
        results.add(tabulate_labels(field, scored, group, verify))
    return results


def _bound_accuracy(gold: Bools, labels: Labels, group: Group, design: Design, disputed: Bools | None) -> list[Row]:
    """Accuracy if every open dispute were decided against the system, or for it."""
    if disputed is None or not disputed.any():
        return []
    k, rows = gold.shape[1], []
    for case, decided in (("worst", np.full(len(gold), k)), ("best", gold.argmax(axis=1))):
        scored = Gold.of(gold).observe(np.where(disputed, decided, labels), replace(design, resamples=0))
        [bound] = estimate([sc.accuracy()], scored)
        counts = {"n": bound.n, "numerator": bound.numerator, "denominator": bound.denominator}
        rows.append(group.make_row(f"accuracy:{case}", f"Accuracy, {case} case", value=bound.value, **counts))
    return rows
