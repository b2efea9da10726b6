"""Each pair of raters, and each coder's volume, pace and confusions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from annotation.codebook import Field
from annotation.models import Rater
from scoring.figures import Group, Results, Row, tabulate_agreement
from scoring.figures.rows import join_names
from scoring.figures.wording import COEFFICIENTS
from scoring.results.scope import Scope
from scoring.results.sources import read_ratings
from scoring.stats.agreement import UNPAIRED
from scoring.stats.arrays import Bools, Floats
from scoring.stats.estimation import Estimate
from scoring.stats.panel import Panel, compare_with_peers

CONFUSIONS = 3


def compare_pairs(scope: Scope, sources: Mapping[str, Rater | None], field: Field) -> Results:
    """`pair:A,B:STATISTIC`, for each two raters who share a response."""
    results = Results()
    for first, second in combinations(sources, 2):
        ratings, disputes = read_ratings(scope, {name: sources[name] for name in (first, second)}, field)
        if not (scope.answered & (ratings >= 0).all(axis=1)).any():
            continue
        found = tabulate_agreement(
            field,
            ratings,
            scope.group_answers(),
            scope.design,
            disputes=disputes,
            verify=scope.verify,
            only=list(COEFFICIENTS),
        )
        rows = [
            replace(row, statistic=f"pair:{first},{second}:{row.statistic}", title=f"{first} and {second}: {row.title}")
            for row in found.rows
        ]
        results.add(Results(rows, found.warnings), source=f"{first},{second}")
    return results


def profile_coders(scope: Scope, sources: Mapping[str, Rater | None], field: Field) -> Results:
    """`coder:NAME:…`, for each coder among the sources. "The others" are all of the study's other coders."""
    ledger, results = scope.ledger, Results()
    pooled, votes = Group(np.flatnonzero(scope.answered)), ledger.finals(field).votes.astype(np.int64)
    matrix = (
        np.array([np.where(scope.answered, ledger.labels(c, field), -1) for c in ledger.coders])
        .reshape(len(ledger.coders), len(votes))
        .T
    )
    rows_of, coders = np.nonzero(matrix >= 0)
    peers = compare_with_peers(Panel(rows_of, coders, matrix[matrix >= 0]), scope.design)
    for name, coder in sources.items():
        if not coder or coder.kind != Rater.Kind.CODER:
            continue
        labels = np.where(scope.answered, ledger.labels(coder, field), -1)
        agreement = peers.get(ledger.coders.index(coder), Estimate(None, reason=UNPAIRED))
        own = np.eye(votes.shape[1])[labels[labels >= 0]]
        table = own.T @ (votes[labels >= 0] - own)
        volume = int((labels >= 0).sum())
        rows = [
            pooled.make_row("labels", "responses coded", value=volume, n=volume, unit="count"),
            _measure_pace(scope, coder, labels >= 0, pooled),
            pooled.make_estimate("agreement", "agreement with the others", agreement),
            *_list_confusions(field, table, pooled),
        ]
        prefix = join_names("coder", name)
        rows = [replace(row, statistic=f"{prefix}:{row.statistic}", title=f"{name}: {row.title}") for row in rows]
        results.add(Results(rows), field=field.key, source=name, total=len(pooled.rows), seed=scope.design.seed)
    return results


def _measure_pace(scope: Scope, coder: Rater, coded: Bools, pooled: Group) -> Row:
    """The median, which a desk left open over lunch does not move."""
    current = set(scope.ledger.rating_ids(coder)[coded].tolist())
    timed = coder.ratings.exclude(seconds=None).values_list("id", "seconds").iterator()
    seconds = [taken or 0.0 for rating, taken in timed if rating in current]
    value, reason = (float(np.median(seconds)), None) if seconds else (None, "None of these ratings was timed.")
    return pooled.make_row("seconds", "median pace", value=value, reason=reason, n=len(seconds), unit="seconds")


def _list_confusions(field: Field, table: Floats, pooled: Group) -> list[Row]:
    """The commonest disagreements, each as a share of all comparisons with another coder's label."""
    clashes = table - np.diag(np.diag(table))
    rows = []
    for cell in np.argsort(-clashes.ravel(), kind="stable")[:CONFUSIONS]:
        if count := int(clashes.flat[cell]):
            own, other = (field.outcomes[label] for label in divmod(int(cell), len(table)))
            title = f"{field.title_of(own)} where another gave {field.title_of(other)}"
            rows.append(pooled.make_count(join_names("confusion", own, other), title, count, int(table.sum())))
    return rows
