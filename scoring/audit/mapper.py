"""One mapper's audit, put together."""

from collections.abc import Collection
from dataclasses import dataclass

from annotation.codebook import Field
from annotation.errors import Refusal
from annotation.labels import MISSING
from annotation.models import Rater
from annotation.raters import pick_mapper
from annotation.text import count_of
from scoring.audit.accuracy import tabulate_accuracy, tabulate_failures
from scoring.audit.evidence import Evidence
from scoring.audit.rivals import CoderComparison, MapperComparison, compare_with_coders, compare_with_mapper
from scoring.audit.systems import SystemGap, measure_gap, tabulate_gap
from scoring.audit.verdict import Verdict, reach_verdict
from scoring.figures import Results, Row
from scoring.results import Scope
from scoring.stats.arrays import Floats
from scoring.stats.panel import EPSILON
from scoring.stats.scores import cross_table


@dataclass(frozen=True)
class Audit:
    """`results` holds every figure as rows; the other parts hold what a page or report says about them."""

    verdict: Verdict
    results: Results
    evidence: Evidence
    gap: SystemGap | None
    coders: CoderComparison
    rival: MapperComparison | None

    def confusion(self, system: str | None = None, *, targeted: bool = False) -> Floats:
        """Counts of final labels (rows) against the mapper's (columns), in the order of `Field.outcomes`."""
        evidence = self.evidence
        rows = evidence.select(system, targeted=targeted)
        return cross_table(evidence.finals[rows], evidence.labels[rows], len(evidence.field.codes))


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
    chosen = _choose_field(scope, rater) if field is None else ledger.codebook.field(field)
    evidence = Evidence(scope, rater, chosen)
    other = None if against is None else pick_mapper(ledger.raters, against)
    if other == evidence.mapper:
        raise Refusal(f"{evidence.title} cannot be compared with itself. Name another mapper, or another version.")

    found = Results(warnings=_list_cautions(evidence))
    for reading in evidence.readings:
        for group in evidence.group_systems(reading.within):
            by_label = labels_for is None or group.system in labels_for
            found.add(tabulate_accuracy(evidence, reading, group, by_label=by_label))
    gap, coders = measure_gap(evidence), compare_with_coders(evidence, epsilon)
    rival = compare_with_mapper(evidence, other) if other else None
    found.add(tabulate_failures(evidence))
    found.rows += tabulate_gap(evidence, gap)
    found.add(coders.results)
    found.rows += rival.rows if rival else []

    results = Results()
    results.add(found, field=chosen.key, source=evidence.title, seed=scope.design.seed)
    results = scope.finish(results, f"Audit of {evidence.title} against people, on {chosen.key}", [chosen])
    return Audit(reach_verdict(evidence, gap, coders, rival), results, evidence, gap, coders, rival)


def _choose_field(scope: Scope, mapper: Rater) -> Field:
    """The scored field. For a judge of the criteria alone, the one where most of its grades have a final label."""
    ledger, codebook = scope.ledger, scope.ledger.codebook
    if (ledger.labels(mapper, codebook.scored) != MISSING).any():
        return codebook.scored
    compared = {
        field.key: int((graded & (ledger.finals(field).labels >= 0) & scope.answered).sum())
        for field in codebook.criteria
        if (graded := ledger.labels(mapper, field) >= 0).any()
    }
    return codebook.field(max(compared, key=compared.__getitem__, default=codebook.scored.key))


def summarise_fields(scope: Scope, mapper: str) -> dict[str, dict[str, Row]]:
    """For each field, the pooled coefficients by their plain names: design-weighted where the sample calls for it."""
    rater, fields = pick_mapper(scope.ledger.raters, mapper), {}
    for field in scope.ledger.codebook.fields:
        evidence = Evidence(scope, rater, field)
        lead = evidence.lead
        rows = tabulate_accuracy(evidence, lead, evidence.group_systems(lead.within)[0], by_label=False).rows
        fields[field.key] = {lead.unname(row.statistic): row for row in rows}
    return fields


def _list_cautions(evidence: Evidence) -> list[str]:
    cautions = [*filter(None, [evidence.doubt]), *evidence.notices]
    if disputes := int((evidence.disputed & evidence.eligible).sum()):
        cautions.append(
            f"Final labels of {evidence.field.key} omit {count_of(disputes, 'open dispute')}. Those are the harder "
            "responses, so the mapper may look better than it is: see the worst and best case."
        )
    if evidence.targeted:
        count = count_of(int(evidence.targeted.within.sum()), "response")
        cautions.append(
            f"Reported apart, as targeted or of unknown origin: {count}. "
            "In design-weighted figures each stands only for itself."
        )
    return cautions
