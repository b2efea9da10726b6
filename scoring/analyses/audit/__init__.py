"""Whether a mapper can be trusted: its figures against people, and a verdict drawn from them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from annotation.codebook import ChoiceField, as_choice
from annotation.errors import Refusal
from annotation.models import Rater
from annotation.names import pick_mapper
from annotation.text import count_of
from scoring.analyses.audit.accuracy import SystemGap, count_failures, list_gap_rows, measure_accuracy, measure_gap
from scoring.analyses.audit.rivals import CoderComparison, MapperComparison, compare_with_coders, compare_with_mapper
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.audit.verdict import Verdict, combine_verdicts, reach_verdict
from scoring.analyses.scope import Scope, find_fields, find_mappers
from scoring.figures.rows import POOLED, Figures, Group, Results
from scoring.stats.arrays import Floats
from scoring.stats.panel import EPSILON
from scoring.stats.scores import cross_table


class FieldAudit(NamedTuple):
    """A field's pooled coefficients, design-weighted where the sample calls for it, and its verdict's level."""

    figures: Figures
    level: str


@dataclass(frozen=True)
class Audit:
    """`results` holds every figure as rows; the other parts hold what a page or report says about them."""

    scope: Scope
    verdict: Verdict
    results: Results
    sample: AuditSample
    gap: SystemGap | None
    coders: CoderComparison
    rival: MapperComparison | None

    @cached_property
    def fields(self) -> dict[str, FieldAudit]:
        """Each field that the mapper labels."""
        own = FieldAudit(self.results.by_place()[POOLED].under(*self.sample.lead.prefix), self.verdict.level)
        found = {}
        for field in _list_fields(self.scope, self.sample.mapper):
            if field.key == self.sample.field.key:
                found[field.key] = own
                continue
            figures = _measure_pooled(sample := AuditSample(self.scope.narrow(field), self.sample.mapper, field))
            coders = compare_with_coders(sample, self.coders.epsilon)
            found[field.key] = FieldAudit(figures, reach_verdict(sample, figures, measure_gap(sample), coders).level)
        return found

    @property
    def overall(self) -> Verdict:
        """For every field that the mapper labels, where `verdict` is for the audited one."""
        levels = {key: each.level for key, each in self.fields.items()}
        return combine_verdicts(self.sample, levels) if len(levels) > 1 else self.verdict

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
    sample = AuditSample(scope.narrow(chosen), rater, chosen)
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
    verdict = reach_verdict(sample, results.by_place()[POOLED].under(*sample.lead.prefix), gap, coders, rival)
    return Audit(scope, verdict, results, sample, gap, coders, rival)


def audit_fields(scope: Scope, mapper: str, field: str | None, **options: Any) -> Results:
    """The rows of one field's audit, or of every field's."""
    results = Results()
    for key in [field] if field else [each.key for each in scope.ledger.codebook.fields]:
        results.add(audit_mapper(scope, mapper, field=key, **options).results)
    return results


def _list_fields(scope: Scope, mapper: Rater) -> list[ChoiceField]:
    """Those that the mapper labels, and that apply to some response in the scope."""
    select = scope.ledger.responses.select
    return [as_choice(field) for field in find_fields(scope.ledger, mapper) if scope.answered[select(field.only)].any()]


def _choose_field(scope: Scope, mapper: Rater) -> ChoiceField:
    """The scored field. For a mapper of other fields, the one where most of its labels have a final label."""
    ledger = scope.ledger
    if find_mappers(ledger, [mapper], [scope.field]):
        return scope.field

    def count_compared(field: ChoiceField) -> int:
        given, finals = ledger.sparse_labels([field], [mapper]), ledger.sparse_finals(field)
        labelled = given.rows[given.values >= 0]
        return int((np.isin(labelled, finals.rows[finals.labels >= 0]) & scope.answered[labelled]).sum())

    return max(_list_fields(scope, mapper), key=count_compared, default=scope.field)


def _measure_pooled(sample: AuditSample) -> Figures:
    found = measure_accuracy(sample, sample.lead, Group(np.flatnonzero(sample.lead.within)), by_label=False)
    return found.by_place()[POOLED].under(*sample.lead.prefix)


def summarise_fields(scope: Scope, mapper: str) -> dict[str, Figures]:
    """For each field that the mapper labels, the pooled coefficients: design-weighted where the sample calls for it."""
    rater = pick_mapper(scope.ledger.raters, mapper)
    return {f.key: _measure_pooled(AuditSample(scope.narrow(f), rater, f)) for f in _list_fields(scope, rater)}


def _list_cautions(sample: AuditSample) -> list[str]:
    cautions = [*filter(None, [sample.doubt]), *sample.notices]
    subject = sample.ledger.codebook.subject
    if disputes := int((sample.disputed & sample.eligible).sum()):
        cautions.append(
            f"Final labels of {sample.field.key} omit {count_of(disputes, 'open dispute')}. Those are the harder "
            f"{subject}s, so the mapper may look better than it is: see the worst and best case."
        )
    if sample.targeted:
        count = count_of(int(sample.targeted.within.sum()), subject)
        cautions.append(
            f"Reported apart, as targeted or of unknown origin: {count}. "
            "In design-weighted figures each stands only for itself."
        )
    return cautions
