"""Rows for each label of a score: the confusion matrix, precision, recall and F1."""

from annotation.codebook import Field
from scoring.figures.rows import Group, Results, join_names, mark_verified
from scoring.stats import scores as sc
from scoring.stats.crosscheck import check_score
from scoring.stats.estimation import Observations, estimate
from scoring.stats.scores import cross_table

LABEL_METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


def tabulate_labels(field: Field, scored: Observations, group: Group, verify: bool = False) -> Results:
    """`precision:CODE`, `recall:CODE`, `f1:CODE`, and `confusion:GOLD:LABEL` as a share of that gold's responses."""
    k = len(field.codes)
    built = [(label, statistic) for label in range(k) for statistic in sc.score_label(label)]
    rows = [
        group.make_estimate(
            f"{s.key}:{field.codes[label]}", f"{s.title}, {field.title_of(field.codes[label])}", found, unit=s.unit
        )
        for (label, s), found in zip(built, estimate([s for _, s in built], scored), strict=True)
    ]
    results = mark_verified(
        rows, {f"{s.key}:{field.codes[label]}": check_score(s, scored, k, label) for label, s in built if verify}
    )
    golds, labels = scored.cells[scored.numbers].T
    tables = cross_table(golds, labels, k), cross_table(golds, labels, k, scored.weights)
    for gold, counts, weights in zip(field.codes, *tables, strict=False):
        for label, count, weight in zip(field.outcomes, counts, weights, strict=True):
            statistic, n = join_names("confusion", gold, label), int(counts.sum())
            title = f"Gold {field.title_of(gold)}, labelled {field.title_of(label)}"
            if n and scored.design.weighted:
                results.rows.append(group.make_row(statistic, title, value=float(weight / weights.sum()), n=n))
            else:
                results.rows.append(group.make_count(statistic, title, int(count), n))
    return results
