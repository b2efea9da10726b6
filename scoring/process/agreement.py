"""Agreement over all of a rubric's criteria at once, with one criterion of one response as the unit."""

from collections.abc import Sequence

import numpy as np

from annotation.codebook import MET, NOT_MET
from annotation.models import Rater
from annotation.text import count_of
from scoring.figures import Group, Results
from scoring.figures.rows import join_names
from scoring.figures.wording import COEFFICIENTS
from scoring.results import Scope
from scoring.stats.agreement import measure_agreement

FIELD = "criteria"
SHOWN = ("agreement", "alpha", "ac1")


def pool_agreement(scope: Scope) -> Results:
    """Coder against coder, and each mapper that grades criteria against the final labels."""
    ledger, results = scope.ledger, Results()
    if not (criteria := ledger.codebook.criteria):
        return results
    results.add(_measure(scope, ledger.coders, ("coders",), "Coder against coder"))
    for mapper in ledger.mappers:
        if any((ledger.labels(mapper, field) >= 0).any() for field in criteria):
            title = ledger.title(mapper)
            results.add(_measure(scope, [mapper, None], ("mapper", title), f"{title} against final"))
    if disputes := sum(int((ledger.finals(field).disputed & scope.answered).sum()) for field in criteria):
        results.warnings.append(
            f"{count_of(disputes, 'open dispute')} on criteria. Agreement with final labels leaves them out, "
            "so it may be too high."
        )
    return results


def _measure(scope: Scope, raters: Sequence[Rater | None], prefix: tuple[str, ...], title: str) -> Results:
    ledger, blocks, owners = scope.ledger, [], []
    for field in ledger.codebook.criteria:
        rows = np.flatnonzero(scope.answered & ledger.responses.applies(field))
        block = np.full((len(rows), max(len(raters), 2)), -1, np.int16)
        # A criterion may list its two labels in either order.
        order = np.array([*((MET, NOT_MET).index(code) for code in field.codes), 2])
        for column, rater in enumerate(raters):
            labels = (ledger.labels(rater, field) if rater else ledger.finals(field).labels)[rows]
            block[labels >= 0, column] = order[labels[labels >= 0]]
        paired = (block >= 0).sum(axis=1) > 1
        blocks.append(block[paired])
        owners.append(rows[paired])
    responses = np.concatenate(owners)
    found = measure_agreement(np.concatenate(blocks), 2, scope.design.take(responses), only=SHOWN[1:]).coefficients
    figures = [
        Group(responses).make_estimate(
            join_names(FIELD, *prefix, name),
            f"{title}: {COEFFICIENTS[name][0]}",
            found[name],
            unit="share" if name == "agreement" else "coefficient",
            field=FIELD,
            total=len(np.unique(responses)),
            seed=scope.design.seed,
        )
        for name in SHOWN
    ]
    return Results(figures)
