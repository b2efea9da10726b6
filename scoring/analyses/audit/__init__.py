"""Whether a mapper can be trusted: its figures against people, and a verdict drawn from them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from annotation.codebook import Codebook, Field, MultipleField
from annotation.errors import Refusal
from annotation.models import Rater
from annotation.names import pick_mapper
from annotation.text import count_of
from scoring.analyses.audit.accuracy import count_failures, measure_accuracy
from scoring.analyses.audit.bias import Biases, measure_biases
from scoring.analyses.audit.criteria import count_errors, measure_tags
from scoring.analyses.audit.effect import Effect, list_means, measure_effect
from scoring.analyses.audit.findings import reach_verdict
from scoring.analyses.audit.gap import SystemGap, list_gap_rows, measure_gap
from scoring.analyses.audit.grid import Grid
from scoring.analyses.audit.rivals import CoderComparison, MapperComparison, compare_with_coders, compare_with_mapper
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.audit.verdict import Verdict, combine_verdicts, name_field
from scoring.analyses.scope import TAG, Scope
from scoring.analyses.sources import find_fields
from scoring.analyses.units import AllCriteria, choose_compared, list_compared, read_units
from scoring.figures.rows import POOLED, Figures, Group, Results
from scoring.stats.arrays import Floats
from scoring.stats.panel import EPSILON
from scoring.stats.scores import cross_table


class FieldAudit(NamedTuple):
    """A field's pooled coefficients, design-weighted where the sample calls for it, and its verdict's level."""

    figures: Figures
    level: str
    field: Field


@dataclass(frozen=True)
class Audit:
    """`results` holds every figure, pooled and by system; the other parts hold what a page or report says of them."""

    scope: Scope
    verdict: Verdict
    results: Results
    sample: AuditSample
    gap: SystemGap | None
    effects: list[Effect]
    coders: CoderComparison
    rival: MapperComparison | None
    biases: Biases | None
    """Of a judge of pairs."""

    @cached_property
    def fields(self) -> dict[str, FieldAudit]:
        """Each field that the mapper labels. For a judge of criteria, also all of them together, and their score."""
        own = self.results.by_place()[POOLED].under(*self.sample.lead.prefix)
        found = {}
        for field in list_audited(self.scope, self.sample.mapper):
            if field.key == self.sample.field.key:
                found[field.key] = FieldAudit(own, self.verdict.level, field)
                continue
            figures, verdict = judge_field(self.scope, self.sample.mapper, field, self.coders.epsilon)
            found[field.key] = FieldAudit(figures, verdict.level, field)
        return found

    @property
    def overall(self) -> Verdict:
        """For every field that the mapper labels, where `verdict` is for the audited one."""
        levels = [(each.field, each.level) for each in self.fields.values()]
        return combine_verdicts(self.sample, levels) if len(levels) > 1 else self.verdict

    @property
    def about(self) -> str:
        """The audited field, in a sentence."""
        return name_field(self.sample.field)

    @cached_property
    def by_tag(self) -> Results:
        """Of the pooled criteria. A row's `group` is its tag."""
        return self._mark(measure_tags(self.sample) if self.sample.by_grade else Results(), TAG)

    @cached_property
    def by_criterion(self) -> Results:
        """Of the pooled criteria, those on which it errs most. A row's `group` is the criterion's text."""
        return self._mark(count_errors(self.sample) if self.sample.by_grade else Results(), "criterion")

    def _mark(self, results: Results, by: str) -> Results:
        results.mark(field=self.sample.field.key, source=self.sample.title, seed=self.scope.design.seed)
        return self.scope.mark(results, by)

    @cached_property
    def grid(self) -> Grid | None:
        """A multiple field has no confusion matrix, though each of its labels has."""
        return None if isinstance(self.sample.field, MultipleField) else Grid.of(self.sample.field)

    def confusion(self, system: str | None = None, *, targeted: bool = False) -> Floats:
        """Counts of final labels (rows) against the mapper's (columns), in the order of `grid.codes`.

        For one system's pairs, A and B stand for its wins and losses.
        """
        sample, grid = self.sample.face(system), self.grid
        assert grid
        rows = sample.select(system, targeted=targeted)
        return cross_table(grid.place(sample.finals[rows]), grid.place(sample.labels[rows]), len(grid.codes) - 1)


def audit_mapper(
    scope: Scope,
    mapper: str,
    *,
    field: str | None = None,
    against: str | None = None,
    epsilon: float = EPSILON,
    labels_for: Collection[str | None] | None = None,
) -> Audit:
    """The audit of one field, by default the first; or for a judge of criteria, of all those together.

    `labels_for` saves time by keeping the figures by label to those systems, where None stands for all pooled.
    """
    ledger = scope.ledger
    rater = pick_mapper(ledger.raters, mapper)
    chosen = _choose_field(scope, rater) if field is None else pick_field(ledger.codebook, field)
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
    effects = [measure_effect(sample, mean) for mean in list_means(sample)]
    rival = compare_with_mapper(sample, other) if other else None
    found.rows += [row for effect in effects for row in effect.rows]
    if biases := measure_biases(sample):
        found.add(biases.results)
    found.add(count_failures(sample))
    found.rows += list_gap_rows(sample, gap)
    found.add(coders.results)
    found.rows += rival.rows if rival else []

    results = found.mark(field=chosen.key, source=sample.title, seed=scope.design.seed)
    title = f"Audit of {sample.title} against people, on {name_field(chosen)}"
    results = scope.finish(results, title, ledger.codebook.criteria[:1] if sample.by_grade else [chosen])
    figures = results.by_place()[POOLED].under(*sample.lead.prefix)
    verdict = reach_verdict(sample, figures, gap, effects, coders, biases, rival)
    return Audit(scope, verdict, results, sample, gap, effects, coders, rival, biases)


def judge_field(scope: Scope, mapper: Rater, field: Field, epsilon: float = EPSILON) -> tuple[Figures, Verdict]:
    """An audit's pooled coefficients and its verdict, without the figures that only its tables show."""
    figures = _measure_pooled(sample := AuditSample(scope, mapper, field))
    effects = [measure_effect(sample, mean, with_rows=False) for mean in list_means(sample)]
    coders, biases = compare_with_coders(sample, epsilon), measure_biases(sample, with_rows=False)
    return figures, reach_verdict(sample, figures, measure_gap(sample), effects, coders, biases)


def audit_fields(scope: Scope, mapper: str, field: str | None, **options: Any) -> Results:
    """The rows of one field's audit, or of every field's."""
    results = Results()
    for key in [field] if field else [each.key for each in list_compared(scope.ledger.codebook)]:
        audit = audit_mapper(scope, mapper, field=key, **options)
        for part in (audit.results, audit.by_tag, audit.by_criterion):
            results.add(part)
    return results


def pick_field(codebook: Codebook, key: str) -> Field:
    """Any on which raters are compared, or one label of a multiple field, as `FIELD:CODE`."""
    multiple = (each for each in codebook.fields if isinstance(each, MultipleField))
    labels = {label.key: label for each in multiple for label in map(each.binary, range(len(each.labels)))}
    return labels.get(key) or choose_compared(codebook, key)


def list_audited(scope: Scope, mapper: Rater) -> list[Field]:
    """Those that the mapper labels, or that follow from its grades, and that apply to some response in the scope."""
    ledger, asked = scope.ledger, find_fields(scope.ledger, mapper)
    keys, grades = {each.key for each in asked}, any(each.weight is not None or each.derived for each in asked)
    fields = [
        each
        for each in list_compared(ledger.codebook)
        if (grades if each.derived or isinstance(each, AllCriteria) else each.key in keys)
        and scope.answered[ledger.responses.rows_with(each)].any()
    ]
    return sorted(fields, key=lambda each: each.weight is not None)


def _choose_field(scope: Scope, mapper: Rater) -> Field:
    """The first field. For a mapper of others, the one where most of its labels have a final label."""
    fields, first = list_audited(scope, mapper), list_compared(scope.ledger.codebook)[0]
    if any(field.key == first.key for field in fields):
        return first

    def count_compared(field: Field) -> int:
        units = read_units(scope, field)
        return int(((units.labels(mapper) >= 0) & (units.finals >= 0) & units.answered).sum())

    return max((field for field in fields if field.weight is None), key=count_compared, default=first)


def _measure_pooled(sample: AuditSample) -> Figures:
    found = measure_accuracy(sample, sample.lead, Group(np.flatnonzero(sample.lead.within)), by_label=False)
    return found.by_place()[POOLED].under(*sample.lead.prefix)


def summarise_fields(scope: Scope, mapper: str) -> dict[str, Figures]:
    """For each field that the mapper labels, the pooled coefficients: design-weighted where the sample calls for it."""
    rater = pick_mapper(scope.ledger.raters, mapper)
    return {field.key: _measure_pooled(AuditSample(scope, rater, field)) for field in list_audited(scope, rater)}


def _list_cautions(sample: AuditSample) -> list[str]:
    cautions = [*filter(None, [sample.doubt]), *sample.notices]
    if omitted := sample.name_disputes():
        cautions.append(
            f"Final {sample.noun}s of {name_field(sample.field)} omit {omitted}. "
            f"Those are the harder {sample.unit}s, so the mapper may look better than it is: "
            "see the worst and best case."
        )
    blank = (sample.labels == sample.field.no_answer) | (sample.finals == sample.field.no_answer)
    if sample.field.averages and (blanks := int((blank & sample.compared & sample.eligible).sum())):
        cautions.append(
            f"The mapper or people found no answer in {count_of(blanks, sample.unit)}. The coefficients of "
            f"{name_field(sample.field)} leave that out, and means count it as the bottom of the scale."
        )
    if sample.targeted:
        count = count_of(int(sample.targeted.within.sum()), sample.unit)
        cautions.append(
            f"Reported apart, as targeted or of unknown origin: {count}. "
            "In design-weighted figures each stands only for itself."
        )
    return cautions
