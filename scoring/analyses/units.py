"""What raters are compared on: each response, or for a rubric, each grade of each response."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from annotation.codebook import MET, NO_ANSWER, NOT_MET, ChoiceField, Codebook, CriterionField, Field, Label
from annotation.errors import Refusal, suggest
from annotation.labels import MISSING, Labels
from annotation.labels.finals import spread
from annotation.labels.ledger import SparseLabels
from annotation.models import Rater
from scoring.analyses.scope import Scope
from scoring.figures.rows import Group, Place
from scoring.stats.arrays import Bools, Ints, list_spans
from scoring.stats.bootstrap import Design, SecondLooks

CRITERIA = "criteria"
GRADE = "grade"


class AllCriteria(ChoiceField):
    """Every criterion as one field. The ledger cannot read it, but its `Units` do."""


def pool_criteria(codebook: Codebook) -> AllCriteria | None:
    if not codebook.criteria:
        return None
    taken = any(field.key == CRITERIA for field in (*codebook.measurable, *codebook.composites))
    key, labels = f"all {CRITERIA}" if taken else CRITERIA, (Label(code=MET), Label(code=NOT_MET))
    return AllCriteria.model_construct(key=key, name="All criteria", labels=labels)


def list_compared(codebook: Codebook) -> list[Field]:
    """The fields on which raters are compared. An item's own criteria count only together."""
    coded = [field for field in codebook.fields if not isinstance(field, CriterionField)]
    return [*coded, *filter(None, [pool_criteria(codebook)]), *codebook.rubric_scores]


def choose_compared(codebook: Codebook, key: str) -> Field:
    """One of those, or a grouping."""
    fields = {field.key: field for field in (*list_compared(codebook), *codebook.measurable)}
    if key not in fields:
        raise Refusal(f"The codebook has no field {key!r}. {suggest(key, fields)}")
    return fields[key]


class Units:
    """The responses, for one field. Arrays have an entry for each unit, and `owners` gives its response."""

    def __init__(self, scope: Scope, field: Field) -> None:
        self.scope, self.ledger, self.field = scope, scope.ledger, field
        self.coded = field
        """The field that says what was sampled and what was marked for a second look."""
        self.noun: str = scope.ledger.codebook.subject
        self.owners: Ints = np.arange(len(scope.within))

    @property
    def answered(self) -> Bools:
        return self.scope.answered[self.owners]

    @property
    def design(self) -> Design:
        return self.scope.design.take(self.owners)

    @property
    def final_design(self) -> Design:
        return self.scope.read_final_design(self.field)

    def read(self, raters: Sequence[Rater]) -> SparseLabels:
        """Its rows are units."""
        return self.ledger.sparse_labels([self.field], raters)

    def labels(self, rater: Rater) -> Labels:
        given = self.read([rater])
        return spread(given.values, given.rows, len(self.owners))

    @cached_property
    def finals(self) -> Labels:
        return self.ledger.finals(self.field).labels

    @cached_property
    def disputed(self) -> Bools:
        return self.ledger.finals(self.field).disputed

    def expand(self, groups: Sequence[Group]) -> list[Group]:
        """From groups of responses."""
        return list(groups)

    def group(self, by: str | None = None) -> list[Group]:
        """The answered units: pooled, then for each value of `by`. Tags belong to criteria."""
        return self.expand(self.scope.group_answers(None if self.scope.is_tag(by) else by))


class _Grades(Units):
    """In the order of `ledger.criteria`."""

    def __init__(self, scope: Scope, field: Field) -> None:
        super().__init__(scope, field)
        codebook = self.ledger.codebook
        self.coded, self.noun, self.owners = codebook.primary, GRADE, self.ledger.criteria.rows
        self._criteria, self._fields = codebook.criteria, self.ledger.criteria.fields
        # A criterion may list its two labels in either order.
        self._order = np.array([[(MET, NOT_MET, NO_ANSWER).index(code) for code in c.outcomes] for c in self._criteria])

    def _convert(self, fields: Ints, values: Labels) -> Labels:
        return np.where(values < 0, values, self._order[fields, np.maximum(values, 0)])

    def read(self, raters: Sequence[Rater]) -> SparseLabels:
        given = self.ledger.sparse_labels(self._criteria, raters)
        units = self.ledger.criteria.locate(given.rows, given.fields)
        return replace(given, rows=units, values=self._convert(given.fields, given.values))

    @cached_property
    def finals(self) -> Labels:
        labels = [self.ledger.sparse_finals(each).labels for each in self.ledger.criteria.used]
        return self._convert(self._fields, np.concatenate([self.owners[:0], *labels]))

    @cached_property
    def disputed(self) -> Bools:
        disputed = [self.ledger.sparse_finals(each).disputed for each in self.ledger.criteria.used]
        return np.concatenate([np.zeros(0, bool), *disputed])

    @cached_property
    def final_design(self) -> Design:
        if not self.ledger.demand.confirming.any():
            return self.design
        size = len(self.owners)
        first, chance, marked = np.full(size, MISSING), np.ones(size), np.zeros(size, bool)
        for index in np.unique(self._fields).tolist():
            if looks := self.scope.read_looks(self._criteria[index]):
                own = looks.take(self.owners[units := self._fields == index])
                first[units], chance[units], marked[units] = own.first, own.chance, own.marked
        return replace(self.design, looks=SecondLooks(self._convert(self._fields, first), chance, marked))

    def expand(self, groups: Sequence[Group]) -> list[Group]:
        order, counts = (
            np.argsort(self.owners, kind="stable"),
            np.bincount(self.owners, minlength=len(self.scope.within)),
        )
        starts = counts.cumsum() - counts
        return [Group(np.sort(order[list_spans(starts[g.rows], counts[g.rows])[1]]), g.place) for g in groups]

    def group(self, by: str | None = None) -> list[Group]:
        tags, answered = self.scope.tags if self.scope.is_tag(by) else {}, self.answered
        tagged = (Group(entries, Place(group=tag)).keep(answered) for tag, entries in tags.items())
        return super().group(by) + [group for group in tagged if len(group.rows)]


def read_units(scope: Scope, field: Field) -> Units:
    return (_Grades if isinstance(field, AllCriteria) else Units)(scope, field)
