"""Rows of agreement between raters: as coded, design-weighted, and with targeted labels apart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotation.codebook import ChoiceField
from annotation.messages import Message
from scoring.figures.rows import Group, Key, Place, Results, Row, make_bound, make_estimate, make_row
from scoring.figures.weighting import Sampling
from scoring.stats.agreement import COEFFICIENTS, Ratings, measure_agreement
from scoring.stats.arrays import Bools, Floats
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import check_agreement
from scoring.stats.estimation import Estimate

VARIANTS = {"weighted": "design-weighted", "untargeted": "without targeted labels", "targeted": "targeted labels only"}
BRIEF = ("agreement", "cohen_kappa", "alpha", "ac1")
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


def find_distances(field: ChoiceField) -> Floats | None:
    """Between each two labels of a scale, for quadratic weights."""
    labels = np.arange(len(field.codes))
    return field.distance(labels[:, None], labels[None, :]) ** 2 if field.ordinal else None


def make_coefficient(place: Place, name: str, estimate: Estimate) -> Row:
    unit = "share" if name == "agreement" else "coefficient"
    return make_estimate(place, Key(name), COEFFICIENTS[name].title, estimate, unit=unit)


@dataclass(frozen=True, eq=False)
class RatedField:
    """Some raters' labels of one field, for every response."""

    field: ChoiceField
    ratings: Ratings
    design: Design
    disputes: Disputes | None = None
    verify: bool = False

    def measure(
        self, groups: Sequence[Group], *, by_label: bool = False, only: Collection[str] | None = None
    ) -> Results:
        """Every coefficient and each label's prevalence; with `only`, just raw agreement and those coefficients."""
        results = Results()
        for group in groups:
            own, design = self.ratings.take(group.rows), self.design.cover(self.ratings.size).take(group.rows)
            entries = own.extend(self.disputes.rater, design) if self.disputes else (own, design)
            found, waiting = self._measure_group(*entries, group.place, by_label, only), None
            if self.disputes:
                disputes = Disputes(self.disputes.rater, self.disputes.open[group.rows])
                waiting = int(disputes.open.sum())
                found.rows[1:1] = self._bound(found.rows[0], own, design, disputes) if waiting else []
            results.add(found, field=self.field.key, total=own.size, open_disputes=waiting, seed=design.seed)
        return results

    def _measure_group(
        self, own: Ratings, design: Design, place: Place, by_label: bool, only: Collection[str] | None
    ) -> Results:
        field, k, results = self.field, len(self.field.codes), Results()
        measured = measure_agreement(own, k, design, distances=find_distances(field), only=only)
        for name, value in measured.coefficients.items():
            check = check_agreement(name, own, k, design) if self.verify else None
            results.append_checked(make_coefficient(place, name, value), check)
        labels = list(zip(field.outcomes, measured.prevalence, measured.label_kappa, strict=False))
        for code, share, _ in labels:
            if share.n:
                title = f"Labels that are {field.title_of(code)}"
                results.rows.append(make_estimate(place, Key("prevalence", (code,)), title, share))
        for code, _, kappa in labels if by_label else ():
            title = f"Kappa, {field.title_of(code)} or not"
            results.rows.append(make_estimate(place, Key("label_kappa", (code,)), title, kappa, unit="coefficient"))
        return results

    def _bound(self, raw: Row, own: Ratings, design: Design, disputes: Disputes) -> list[Row]:
        """Raw agreement if each dispute were decided for the label that the other raters gave least, or most."""
        waiting, width, rows = np.flatnonzero(disputes.open), len(self.field.outcomes), []
        others = own.take(waiting)
        votes = np.bincount(others.rows * width + others.labels, minlength=len(waiting) * width).reshape(-1, width)
        places = (
            np.concatenate([own.rows, waiting]),
            np.concatenate([own.raters, np.full(len(waiting), disputes.rater)]),
        )
        for case, decided in (("worst", votes.argmin(axis=1)), ("best", votes.argmax(axis=1))):
            filled = Ratings.gather(*places, np.concatenate([own.labels, decided]), own.size)
            filled, quick = filled.extend(disputes.rater, replace(design, resamples=0))
            bound = measure_agreement(filled, width - 1, quick, only=()).coefficients["agreement"]
            rows += [] if bound.value is None else [make_bound(raw, case, bound)]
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
                    found = weighted.measure([Group(group.rows[own.chosen], group.place)], only=only)
                else:
                    reason = Message("No weighted figure: ", own.explain(basis), ".")
                    found = Results([make_row(group.place, Key("agreement"), "Raw agreement", n=0, reason=reason)])
                add("weighted", group, found, basis)
            random = own.drawn | own.pending
            if apart and (seen & random).any() and (seen & ~random).any():
                for variant, kept in (("untargeted", random), ("targeted", ~random)):
                    found = self.measure([Group(group.rows[kept], group.place)], only=BRIEF)
                    add(variant, group, Results([row for row in found.rows if not row.key.bound], found.warnings))
        return results
