"""Rows of agreement between raters: as coded, design-weighted, and with targeted labels apart."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotation.codebook import Field
from annotation.messages import Message
from annotation.text import count_of
from scoring.figures.coefficients import CoefficientRequest, Scale, find_scale, make_coefficient
from scoring.figures.facing import face_field, turn_design, turn_labels
from scoring.figures.rows import POOLED, Group, Key, Place, Results, Row, make_bound, make_row
from scoring.figures.weighting import Sampling
from scoring.stats.agreement import Ratings
from scoring.stats.arrays import Bools
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate

VARIANTS = {"weighted": "design-weighted", "untargeted": "without targeted labels", "targeted": "targeted labels only"}
STRATIFIED = (
    "The chances of being coded were unequal, so plain agreement describes only what was compared. "
    "The design-weighted figures estimate it for the whole."
)
TARGETED = (
    "Where all the labels compared are targeted or of unknown origin, and cover only a part, "
    "agreement does not stand for the whole study."
)


@dataclass(frozen=True, eq=False)
class Disputes:
    """Which rater's labels are the final ones, and the responses that wait there for a decision."""

    rater: int
    open: Bools


@dataclass(frozen=True, eq=False)
class RatedField:
    """Some raters' values of one field, of any kind, for every response."""

    field: Field
    ratings: Ratings
    design: Design
    disputes: Disputes | None = None
    verify: bool = False
    find_side_b: Callable[[str], Bools] | None = None
    """Of pairs: where a system is side B. Its figures are then of its wins, ties and losses."""

    @cached_property
    def _scale(self) -> Scale:
        return find_scale(self.field)

    def measure(
        self,
        groups: Sequence[Group],
        *,
        by_label: bool = False,
        only: Collection[str] | None = None,
        count: bool = True,
    ) -> Results:
        """Every coefficient, the figures for each label, and a `count` of any ratings that have no place on the scale.

        With `only`, just the leading coefficient and those.
        """
        results = Results()
        for group in groups:
            own, design = self.ratings.take(group.rows), self.design.cover(self.ratings.size).take(group.rows)
            scale = self._scale
            if self.find_side_b and group.place.system is not None:
                turned, scale = self.find_side_b(group.place.system)[group.rows], find_scale(face_field(self.field))
                own, design = (
                    replace(own, labels=turn_labels(own.labels, turned[own.rows])),
                    turn_design(design, turned),
                )
            entries = own.extend(self.disputes.rater, design) if self.disputes else (own, design)
            found, waiting = scale.measure(*entries, CoefficientRequest(group.place, only, by_label, self.verify)), None
            if self.disputes:
                disputes = Disputes(self.disputes.rater, self.disputes.open[group.rows])
                waiting = int(disputes.open.sum())
                found.rows = [each for row in found.rows for each in (row, *self._bound(row, own, design, disputes))]
            found.add(self._count_left_out(own, group.place) if count and only is None else Results())
            results.add(found, field=self.field.key, total=own.size, open_disputes=waiting, seed=design.seed)
        return results

    def _count_left_out(self, own: Ratings, place: Place) -> Results:
        own = own.keep(own.counts[own.rows] > 1)
        if not (left := self._scale.find_left_out(own)) or not (count := int(left.entries.sum())):
            return Results()
        row = make_row(place, Key(left.name), f"Ratings {left.what}", value=count, n=len(own.rows), unit="count")
        warning = f"{left.by} of {self.field.key} leave out {count_of(count, 'rating')} {left.what}."
        return Results([row], [warning] * (place == POOLED))

    def _bound(self, row: Row, own: Ratings, design: Design, disputes: Disputes) -> list[Row]:
        """If each dispute were decided as far from the other raters as can be, or as near."""
        name, waiting, rows = self._scale.bounded, np.flatnonzero(disputes.open), []
        if (
            row.key != Key(name)
            or not len(waiting)
            or not self._scale.has_bounds(len(np.union1d(own.raters, disputes.rater)))
        ):
            return []
        places = (
            np.concatenate([own.rows, waiting]),
            np.concatenate([own.raters, np.full(len(waiting), disputes.rater)]),
        )
        for case, decided in self._scale.decide(own.take(waiting)).items():
            filled = Ratings.gather(*places, np.concatenate([own.labels, decided]), own.size)
            bound = self._scale.estimate(*filled.extend(disputes.rater, replace(design, resamples=0)), [name]).get(name)
            rows += [make_bound(row, case, bound)] if bound and bound.value is not None else []
        return rows

    def measure_by_design(
        self,
        groups: Sequence[Group],
        sampling: Sampling,
        reached: Bools,
        *,
        apart: bool = True,
        only: Collection[str] | None = None,
    ) -> Results:
        """The VARIANTS, for the groups where they can differ from the plain rows. Without `apart`, only `weighted`."""
        weighted, results = replace(self, design=sampling.weigh(self.design)), Results()

        def add(variant: str, group: Group, found: Results, basis: str | None = None) -> None:
            rows = [row.file_under(variant, title=f"{row.title}, {VARIANTS[variant]}") for row in found.rows]
            results.add(Results(rows, found.warnings), field=self.field.key, total=len(group.rows), basis=basis)

        for group in groups:
            own, seen = sampling.take(group.rows), self.ratings.counts[group.rows] >= 2
            if (basis := own.judge(reached[group.rows])) == "all" or not seen.any():
                continue
            if basis == "targeted":
                results.warnings.append(TARGETED)
            elif np.ptp(own.weights[own.chosen | (seen & ~own.pending)]) > 0:
                results.warnings.append(STRATIFIED)
                if basis == "sample":
                    found = weighted.measure([Group(group.rows[own.chosen], group.place)], only=only, count=False)
                else:
                    reason = Message("No weighted figure: ", own.explain(basis), ".")
                    lead = make_coefficient(group.place, self._scale.headline[0], Estimate(None, reason=reason))
                    found = Results([lead.amend(target=None, cases=None)])
                add("weighted", group, found, basis)
            random = own.drawn | own.pending
            if apart and (seen & random).any() and (seen & ~random).any():
                for variant, kept in (("untargeted", random), ("targeted", ~random)):
                    found = self.measure([Group(group.rows[kept], group.place)], only=self._scale.brief)
                    add(variant, group, Results([row for row in found.rows if not row.key.bound], found.warnings))
        return results
