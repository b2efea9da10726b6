"""Rows of scores: each statistic of each system, by label too, and how many responses they cover."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotation.codebook import ChoiceField, Field, as_choice
from annotation.text import count_of
from scoring.figures.definitions import Scoring
from scoring.figures.rows import (
    Group,
    Key,
    Place,
    Results,
    Row,
    list_some,
    make_bound,
    make_count,
    make_estimate,
    make_row,
    name_cases,
)
from scoring.figures.weighting import Labelling, Weighting
from scoring.stats import scores
from scoring.stats.arrays import MISSING
from scoring.stats.crosscheck import check_score
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.pairs import NO_VERDICTS
from scoring.stats.scores import AnswerKey, ScoringKey, cross_table
from scoring.stats.statistic import Statistic

CAUSES = {"disputed": "In dispute", "failed": "Mapper failures", "missing": "Not labelled yet"}
NO_GOLD = "None of these responses has a gold label."
NO_LABELS = "None of the answers has a label yet."
SEVERAL_GOLD = "Where gold accepts several labels, a response is counted under the accepted one nearest its label."
WEIGHTED = (
    "Scores from a random sample are design-weighted: each label counts for the {0}s that it was drawn from, "
    "so they estimate the score on all {0}s."
)


def explain_unscored(key: ScoringKey) -> str:
    return NO_GOLD if isinstance(key, AnswerKey) else "None of these responses is coded for it."


def measure_scores(
    scoring: Scoring,
    labelling: Labelling,
    groups: Sequence[Group],
    *,
    verify: bool = False,
    by_label: bool = False,
    coverage: bool = True,
) -> Results:
    """Every statistic, in order, and the coverage of each group."""
    field, statistics, gold = scoring.field, scoring.statistics, scoring.key
    results, given, by_label = Results(statistics=statistics), gold.given, by_label and scoring.against_gold
    for whole in groups:
        place, rows = whole.place, whole.keep(given).rows
        own, key = labelling.take(rows), gold.take(rows)
        weighting, labelled = own.weigh(), own.labels >= 0
        usable = own.drop_lone_failures(labelled & weighting.chosen)
        observed = key.observe(np.where(usable, own.labels, MISSING), weighting.design)
        lack = NO_VERDICTS if scoring.subject == "pair" else NO_LABELS if len(rows) else explain_unscored(gold)
        found = _score(field, statistics, observed, place, lack, verify)
        found.rows[1:1] = _bound_disputes(found.rows[0], statistics[0], key, own, weighting)
        if weighting.progress:
            progress = f"labelling has reached {weighting.progress:.1%} of the answers"
            found.warnings.insert(0, f"{place.name}: {progress}, so each failed generation is given that weight.")
        if by_label and observed.n:
            found.add(_score_labels(as_choice(field), observed, place, verify))
        columns = {}
        if len(rows):
            counts = _count_coverage(scoring, key, own, place, weighting.basis == "sample")
            found.add(counts if coverage else Results(warnings=counts.warnings))
            disputes = None if own.disputed is None else int(own.disputed.sum())
            columns = {"basis": weighting.basis, "complete": bool(labelled.all()), "open_disputes": disputes}
        if (without := len(whole.rows) - len(rows)) and not place.group and not field.derived:
            why = "without gold" if scoring.against_gold else f"not coded for {field.key}"
            found.warnings.append(f"{place.name}: {count_of(without, scoring.subject)} {why} cannot be scored.")
        found.warnings += own.warn_of_basis(weighting.basis) if labelled.any() else []
        results.add(found, field=field.key, total=len(rows), seed=own.design.seed, **columns)
    if by_label and isinstance(gold, AnswerKey) and (gold.sets.sum(axis=1) > 1)[gold.kinds[given]].any():
        results.warnings.append(SEVERAL_GOLD)
    return results


def _score(
    field: Field, statistics: Sequence[Statistic], observed: Observations, place: Place, lack: str, verify: bool
) -> Results:
    results, k, verify = Results(), len(field.labels), verify and isinstance(field, ChoiceField)
    estimates = estimate(statistics, observed) if observed.n else [Estimate(None, reason=lack)] * len(statistics)
    for each, found in zip(statistics, estimates, strict=True):
        row = make_estimate(place, Key(each.key), each.title, found, unit=each.unit)
        results.append_checked(row, check_score(each, observed, k) if verify else None)
    present = set(observed.cells.ravel().tolist())
    absent = list_some(label.title for number, label in enumerate(field.labels) if number not in present)
    if observed.n and absent and any(each.key == "macro_f1" for each in statistics):
        results.warnings.append(f"{place.name}: macro-F1 counts 0 for a label that is never gold or given: {absent}.")
    return results


def _bound_disputes(row: Row, statistic: Statistic, key: ScoringKey, own: Labelling, weighting: Weighting) -> list[Row]:
    """The leading statistic if every open dispute were decided so as to lower it, or to raise it."""
    if own.disputed is None or not (own.disputed & weighting.chosen).any():
        return []
    if isinstance(key, AnswerKey):
        ends = np.array([np.full(len(key.kinds), key.k), key.nearest[key.kinds, 0]])
    else:
        kinds = np.arange(len(key.choices)).repeat(key.choices.shape[1])
        parts = statistic.read(np.column_stack([kinds, key.choices.ravel()])).column(1)
        ends = np.take_along_axis(key.choices, parts.reshape(key.choices.shape).argsort(axis=1), 1)[key.kinds].T
    design, rows = replace(weighting.design, resamples=0), []
    for case, decided in zip(name_cases(statistic.higher_is_better), ends[[0, -1]], strict=True):
        labels = np.where(weighting.chosen, np.where(own.disputed, decided, own.labels), MISSING)
        rows.append(make_bound(row, case, *estimate([statistic], key.observe(labels, design))))
    return rows


def _score_labels(field: ChoiceField, observed: Observations, place: Place, verify: bool) -> Results:
    """Each label's precision, recall and F1, and the confusion matrix as shares of each gold label's responses."""
    k, results = len(field.codes), Results()
    defined = [(label, statistic) for label in range(k) for statistic in scores.score_label(label)]
    for (label, each), found in zip(defined, estimate([each for _, each in defined], observed), strict=True):
        key, title = Key(each.key, (field.codes[label],)), f"{each.title}, {field.title_of(field.codes[label])}"
        check = check_score(each, observed, k, label) if verify else None
        results.append_checked(make_estimate(place, key, title, found, unit=each.unit), check)
    golds, labels = observed.cells[observed.numbers].T
    given = cross_table(golds[observed.weights > 0], labels[observed.weights > 0], k)
    tables = given.astype(int).tolist(), np.maximum(cross_table(golds, labels, k, observed.weights), 0)
    for gold, counts, weights in zip(field.codes, *tables, strict=False):
        n, whole = sum(counts), weights.sum()
        for code, count, weight in zip(field.outcomes, counts, weights, strict=True):
            key = Key("confusion", (gold, code), escaped=True)
            title = f"Gold {field.title_of(gold)}, labelled {field.title_of(code)}"
            if n and observed.design.weighted:
                results.rows.append(make_row(place, key, title, value=float(weight / whole), n=n))
            else:
                results.rows.append(make_count(place, key, title, count, n))
    return results


def _count_coverage(scoring: Scoring, gold: ScoringKey, own: Labelling, place: Place, sampled: bool) -> Results:
    """For one group's scored responses: how many are labelled, and the rest by cause and by any gold."""
    field, subject, total, covered = scoring.field, scoring.subject, len(own.labels), int((own.labels >= 0).sum())
    rows = [make_count(place, Key("coverage", ("labelled",)), f"{subject.capitalize()}s covered", covered, total)]
    if failed := int(own.no_response.sum()):
        title = f"Failed generations ({'forfeits' if subject == 'pair' else 'no answer'})"
        rows.append(make_count(place, Key("coverage", ("no_response",)), title, failed, total))
    if covered == total:
        return Results(rows)
    sizes, parts = np.bincount(gold.kinds), []
    for cause, mask in own.find_gaps().items():
        if not mask.any():
            continue
        rows.append(make_count(place, Key("coverage", (cause,)), CAUSES[cause], int(mask.sum()), total))
        parts.append(f"{CAUSES[cause]}: {int(mask.sum()):,}.")
        if not isinstance(gold, AnswerKey):
            continue
        counts, by_gold = np.bincount(gold.kinds[mask]), []
        for kind in np.flatnonzero(counts)[::-1]:
            codes, count, size = [field.domain[n] for n in np.flatnonzero(gold.sets[kind])], counts[kind], sizes[kind]
            key, name = Key("coverage", (cause, " or ".join(codes))), " or ".join(map(field.title_of, codes))
            rows.append(make_count(place, key, f"{CAUSES[cause]}, gold {name}", int(count), int(size)))
            by_gold.append(f"{name} {count:,} of {size:,}")
        parts[-1] = f"{CAUSES[cause]}: {int(mask.sum()):,} (gold {list_some(by_gold)})."
    if sampled:
        return Results(rows, [WEIGHTED.format(subject)])
    cover = f"{covered:,} of {count_of(total, subject)}"
    warning = f"{place.name} is incomplete: its score covers {cover}, and may not hold for the rest."
    return Results(rows, [] if place.group else [" ".join([warning, *parts])])
