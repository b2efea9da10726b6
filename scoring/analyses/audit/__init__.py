"""Whether a mapper can be trusted: its figures against people, and a verdict drawn from them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotation.codebook import ChoiceField, as_choice
from annotation.errors import Refusal
from annotation.models import Rater
from annotation.names import pick_mapper
from annotation.text import count_of
from scoring.analyses.audit.accuracy import SystemGap, count_failures, list_gap_rows, measure_accuracy, measure_gap
from scoring.analyses.audit.rivals import CoderComparison, MapperComparison, compare_with_coders, compare_with_mapper
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.audit.verdict import Verdict, reach_verdict
from scoring.analyses.scope import Scope, find_mappers
from scoring.figures.rows import POOLED, Figures, Group, Results
from scoring.stats.arrays import Floats
from scoring.stats.panel import EPSILON
from scoring.stats.scores import cross_table


@dataclass(frozen=True)
class Audit:
    """`results` holds every figure as rows; the other parts hold what a page or report says about them."""

    verdict: Verdict
    results: Results
    sample: AuditSample
    gap: SystemGap | None
    coders: CoderComparison
    rival: MapperComparison | None

    def confusion(self, system: str | None = None, *, targeted: bool = False) -> Floats:
        """Counts of final labels (rows) against the mapper's (columns), in the order of `Field.outcomes`."""
        sample = self.sample
        rows = sample.select(system, targeted=targeted)
        return cross_table(sample.finals[rows], sample.labels[rows], len(sample.field.codes))


def audit_mapper(
    scope: Scope,
    mapper: str,
    *,
    field: str | None = None,
    against: str | None = None,
    epsilon: float = EPSILON,
    labels_for: Collection[str | None] | None = None,
) -> Audit:
    """The audit of one field, by default the scored one.

    `labels_for` saves time by keeping recall and precision to those systems, where None stands for all pooled.
    """
    ledger = scope.ledger
    rater = pick_mapper(ledger.raters, mapper)
    chosen = _choose_field(scope, rater) if field is None else as_choice(ledger.codebook.field(field))
    sample = AuditSample(scope, rater, chosen)
    other = None if against is None else pick_mapper(ledger.raters, against)
    if other == sample.mapper:
        raise Refusal(f"{sample.title} cannot be compared with itself. Name another mapper, or another version.")

    found = Results(warnings=_list_cautions(sample))
    for reading in sample.readings:
        for group in sample.group_systems(reading.within):
            by_label = labels_for is None or group.place.system in labels_for
            found.add(measure_accuracy(sample, reading, group, by_label=by_label))
    gap, coders = measure_gap(sample), compare_with_coders(sample, epsilon)
    rival = compare_with_mapper(sample, other) if other else None
    found.add(count_failures(sample))
    found.rows += list_gap_rows(sample, gap)
    found.add(coders.results)
    found.rows += rival.rows if rival else []

    results = found.mark(field=chosen.key, source=sample.title, seed=scope.design.seed)
    results = scope.finish(results, f"Audit of {sample.title} against people, on {chosen.key}", [chosen])
    return Audit(reach_verdict(sample, gap, coders, rival), results, sample, gap, coders, rival)


def audit_fields(scope: Scope, mapper: str, field: str | None, **options: Any) -> Results:
    """The rows of one field's audit, or of every field's."""
    results = Results()
    for key in [field] if field else [each.key for each in scope.ledger.codebook.fields]:
        results.add(audit_mapper(scope, mapper, field=key, **options).results)
    return results


def _choose_field(scope: Scope, mapper: Rater) -> ChoiceField:
    """The scored field. For a judge of the criteria alone, the one where most of its grades have a final label."""
    ledger, criteria = scope.ledger, scope.ledger.codebook.criteria
    if find_mappers(ledger, [mapper], [scope.field]):
        return scope.field
    given, compared = ledger.sparse_labels(criteria, [mapper]), {}
    for index in np.unique(given.fields[given.values >= 0]).tolist():
        finals, span = ledger.sparse_finals(criteria[index]), slice(*given.fields.searchsorted([index, index + 1]))
        graded = given.rows[span][given.values[span] >= 0]
        compared[index] = int((np.isin(graded, finals.rows[finals.labels >= 0]) & scope.answered[graded]).sum())
    return criteria[max(compared, key=compared.__getitem__)] if compared else scope.field


def summarise_fields(scope: Scope, mapper: str) -> dict[str, Figures]:
    """For each field, the pooled coefficients: design-weighted where the sample calls for it."""
    rater, fields = pick_mapper(scope.ledger.raters, mapper), {}
    for field in scope.ledger.codebook.fields:
        lead = (sample := AuditSample(scope, rater, as_choice(field))).lead
        found = measure_accuracy(sample, lead, Group(np.flatnonzero(lead.within)), by_label=False)
        fields[field.key] = found.by_place()[POOLED].under(*lead.prefix)
    return fields


def _list_cautions(sample: AuditSample) -> list[str]:
    cautions = [*filter(None, [sample.doubt]), *sample.notices]
    if disputes := int((sample.disputed & sample.eligible).sum()):
        cautions.append(
            f"Final labels of {sample.field.key} omit {count_of(disputes, 'open dispute')}. Those are the harder "
            "responses, so the mapper may look better than it is: see the worst and best case."
        )
    if sample.targeted:
        count = count_of(int(sample.targeted.within.sum()), "response")
        cautions.append(
            f"Reported apart, as targeted or of unknown origin: {count}. "
            "In design-weighted figures each stands only for itself."
        )
    return cautions
