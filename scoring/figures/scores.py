"""Which statistics a codebook is scored on, and their rows: scores against gold, by label, and their coverage."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from annotation.codebook import ChoiceField, Codebook, as_choice
from annotation.errors import NotFound, suggest
from annotation.text import count_of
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
)
from scoring.figures.weighting import Labelling, Weighting
from scoring.stats import scores
from scoring.stats.arrays import MISSING
from scoring.stats.crosscheck import check_score
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.scores import AnswerKey, cross_table
from scoring.stats.statistic import Statistic

CAUSES = {"disputed": "In dispute", "failed": "Mapper failures", "missing": "Not labelled yet"}
NO_GOLD = "None of these responses has a gold label."
NO_LABELS = "None of the answers has a label yet."
SEVERAL_GOLD = "Where gold accepts several labels, a response is counted under the accepted one nearest its label."
WEIGHTED = (
    "Scores from a random sample are design-weighted: each label counts for the responses that it was drawn from, "
    "so they estimate the score on all responses."
)


def _define_usual(codebook: Codebook, field: ChoiceField) -> list[Statistic]:
    k = len(field.codes)
    return [scores.accuracy(), scores.macro_f1(k), *([scores.over_triage(k), scores.under_triage()] * field.ordinal)]


def _define_rates(codebook: Codebook, field: ChoiceField) -> Iterable[Statistic]:
    for rate in codebook.rates:
        sides = [(pair.gold, pair.label) for pair in rate.all_pairs]
        words = [", where gold is ".join(" or ".join(map(field.title_of, codes)) for codes in s[::-1]) for s in sides]
        pairs = [([*map(field.codes.index, gold)], [*map(field.outcomes.index, label)]) for gold, label in sides]
        yield scores.rate(rate.key, rate.title, pairs, rate.definition or f"Labelled {'; or '.join(words)}.")


DEFINITIONS: list[Callable[[Codebook, ChoiceField], Iterable[Statistic]]] = [_define_usual, _define_rates]
"""Each gives statistics over (gold, label). One that is added here is estimated, corrected, compared and shown."""


def list_statistics(codebook: Codebook, only: str | None = None) -> list[Statistic]:
    found = {each.key: each for define in DEFINITIONS for each in define(codebook, as_choice(codebook.primary))}
    if only is not None and only not in found:
        raise NotFound(f"There is no metric {only[:80]!r}. {suggest(only, found)}")
    return list(found.values()) if only is None else [found[only]]


def measure_scores(
    field: ChoiceField,
    statistics: Sequence[Statistic],
    gold: AnswerKey,
    labelling: Labelling,
    groups: Sequence[Group],
    *,
    verify: bool = False,
    by_label: bool = False,
) -> Results:
    """Every statistic, accuracy first, and the coverage of each group."""
    results, given = Results(), gold.given
    for whole in groups:
        place, rows = whole.place, whole.keep(given).rows
        own, key = labelling.take(rows), gold.take(rows)
        weighting, labelled = own.weigh(), own.labels >= 0
        usable = own.drop_lone_failures(labelled & weighting.chosen)
        observed = key.observe(np.where(usable, own.labels, MISSING), weighting.design)
        found = _score(field, statistics, observed, place, NO_LABELS if len(rows) else NO_GOLD, verify)
        found.rows[1:1] = _bound_accuracy(found.rows[0], key, own, weighting)
        if weighting.progress:
            progress = f"labelling has reached {weighting.progress:.1%} of the answers"
            found.warnings.insert(0, f"{place.name}: {progress}, so each failed generation is given that weight.")
        if by_label and observed.n:
            found.add(_score_labels(field, observed, place, verify))
        columns = {}
        if len(rows):
            found.add(_count_coverage(field, key, own, place, weighting.basis == "sample"))
            disputes = None if own.disputed is None else int(own.disputed.sum())
            columns = {"basis": weighting.basis, "complete": bool(labelled.all()), "open_disputes": disputes}
        if (without := len(whole.rows) - len(rows)) and not place.group:
            found.warnings.append(f"{place.name}: {count_of(without, 'response')} without gold cannot be scored.")
        found.warnings += own.warn_of_basis(weighting.basis) if labelled.any() else []
        results.add(found, field=field.key, total=len(rows), seed=own.design.seed, **columns)
    if by_label and (gold.sets.sum(axis=1) > 1)[gold.kinds[given]].any():
        results.warnings.append(SEVERAL_GOLD)
    return results


def _score(
    field: ChoiceField, statistics: Sequence[Statistic], observed: Observations, place: Place, lack: str, verify: bool
) -> Results:
    results, k = Results(), len(field.codes)
    estimates = estimate(statistics, observed) if observed.n else [Estimate(None, reason=lack)] * len(statistics)
    for each, found in zip(statistics, estimates, strict=True):
        row = make_estimate(place, Key(each.key), each.title, found, unit=each.unit)
        results.append_checked(row, check_score(each, observed, k) if verify else None)
    absent = list_some(field.title_of(field.codes[label]) for label in np.setdiff1d(range(k), observed.cells))
    if observed.n and absent and any(each.key == "macro_f1" for each in statistics):
        results.warnings.append(f"{place.name}: macro-F1 counts 0 for a label that is never gold or given: {absent}.")
    return results


def _bound_accuracy(row: Row, gold: AnswerKey, own: Labelling, weighting: Weighting) -> list[Row]:
    """Accuracy if every open dispute were decided against the system, or for it."""
    if own.disputed is None or not (own.disputed & weighting.chosen).any():
        return []
    design, rows = replace(weighting.design, resamples=0), []
    for case, decided in (("worst", gold.k), ("best", gold.nearest[gold.kinds, 0])):
        labels = np.where(weighting.chosen, np.where(own.disputed, decided, own.labels), MISSING)
        rows.append(make_bound(row, case, *estimate([scores.accuracy()], gold.observe(labels, design))))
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


def _count_coverage(field: ChoiceField, gold: AnswerKey, own: Labelling, place: Place, sampled: bool) -> Results:
    """For one group's responses that have gold: how many are labelled, and the rest by cause and by gold."""
    total, covered = len(own.labels), int((own.labels >= 0).sum())
    rows = [make_count(place, Key("coverage", ("labelled",)), "Responses covered", covered, total)]
    if failed := int(own.no_response.sum()):
        rows.append(
            make_count(place, Key("coverage", ("no_response",)), "Failed generations (no answer)", failed, total)
        )
    if covered == total:
        return Results(rows)
    sizes, parts = np.bincount(gold.kinds), []
    for cause, mask in own.find_gaps().items():
        if not mask.any():
            continue
        rows.append(make_count(place, Key("coverage", (cause,)), CAUSES[cause], int(mask.sum()), total))
        counts, by_gold = np.bincount(gold.kinds[mask]), []
        for kind in np.flatnonzero(counts)[::-1]:
            codes, count, size = [field.codes[n] for n in np.flatnonzero(gold.sets[kind])], counts[kind], sizes[kind]
            key, name = Key("coverage", (cause, " or ".join(codes))), " or ".join(map(field.title_of, codes))
            rows.append(make_count(place, key, f"{CAUSES[cause]}, gold {name}", int(count), int(size)))
            by_gold.append(f"{name} {count:,} of {size:,}")
        parts.append(f"{CAUSES[cause]}: {int(mask.sum()):,} (gold {list_some(by_gold)}).")
    if sampled:
        return Results(rows, [WEIGHTED])
    cover = f"{covered:,} of {count_of(total, 'response')}"
    warning = f"{place.name} is incomplete: its score covers {cover}, and may not hold for the rest."
    return Results(rows, [] if place.group else [" ".join([warning, *parts])])
