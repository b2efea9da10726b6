"""What agreement means for each kind of field: labels, sets of labels, or numbers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import ChoiceField, Field, MultipleField, NumberField, as_choice
from scoring.figures.rows import Figures, Key, Place, Results, Row, make_estimate
from scoring.stats.agreement import (
    ALWAYS_OR_NEVER,
    COEFFICIENTS,
    ONE_LABEL,
    Ratings,
    measure_agreement,
    measure_numbers,
)
from scoring.stats.arrays import Bools, Floats, number_values
from scoring.stats.bootstrap import Design
from scoring.stats.crosscheck import Check, check_agreement, check_numbers
from scoring.stats.estimation import Estimate

Only = Collection[str] | None
Values = NDArray[Any]
BRIEF = ("agreement", "cohen_kappa", "alpha", "ac1")
ON_SETS = ("agreement", "cohen_kappa", "fleiss_kappa", "alpha")
"""AC1 takes chance from the number of possible answers, and sets are so many that it would be raw agreement again."""


@dataclass(frozen=True)
class CoefficientRequest:
    place: Place
    only: Only = None
    by_label: bool = False
    verify: bool = False


@dataclass(frozen=True)
class LeftOut:
    """Ratings that some coefficients cannot use."""

    name: str
    entries: Bools
    what: str
    by: str


class Scale(ABC):
    """One kind of field's coefficients. Ratings hold the field's own values."""

    headline: ClassVar[tuple[str, ...]]
    brief: ClassVar[tuple[str, ...]]
    bounded: ClassVar[str] = "agreement"
    """The coefficient that gets a worst and a best case while disputes are open."""

    @abstractmethod
    def estimate(self, ratings: Ratings, design: Design, only: Only) -> dict[str, Estimate]: ...

    @abstractmethod
    def check(self, name: str, ratings: Ratings, design: Design) -> Check | None: ...

    @abstractmethod
    def decide(self, others: Ratings) -> dict[str, Values]:
        """For each case, the final values that are furthest from these ratings, or nearest."""

    def measure(self, ratings: Ratings, design: Design, request: CoefficientRequest) -> Results:
        """The coefficients; and unless only some are wanted, any figures for each label."""
        return self._list_rows(self.estimate(ratings, design, request.only), ratings, design, request)

    def _list_rows(
        self, found: dict[str, Estimate], ratings: Ratings, design: Design, request: CoefficientRequest
    ) -> Results:
        results = Results()
        for name, value in found.items():
            check = self.check(name, ratings, design) if request.verify else None
            results.append_checked(make_coefficient(request.place, name, value), check)
        return results

    def has_bounds(self, raters: int) -> bool:
        return True

    def find_left_out(self, ratings: Ratings) -> LeftOut | None:
        return None


@dataclass(frozen=True)
class _Labels(Scale):
    field: ChoiceField

    headline = ("agreement", "cohen_kappa", "weighted_kappa", "fleiss_kappa", "alpha", "alpha_ordinal")
    brief = BRIEF

    def estimate(self, ratings: Ratings, design: Design, only: Only) -> dict[str, Estimate]:
        k, only = len(self.field.codes), COEFFICIENTS if only is None else only
        return measure_agreement(ratings, k, design, distances=find_distances(self.field), only=only).coefficients

    def measure(self, ratings: Ratings, design: Design, request: CoefficientRequest) -> Results:
        field, place = self.field, request.place
        found = measure_agreement(ratings, len(field.codes), design, distances=find_distances(field), only=request.only)
        results = self._list_rows(found.coefficients, ratings, design, request)
        labels = list(zip(field.outcomes, found.prevalence, found.label_kappa, strict=False))
        for code, share, _ in labels:
            if share.n:
                title = f"Labels that are {field.title_of(code)}"
                results.rows.append(make_estimate(place, Key("prevalence", (code,)), title, share))
        for code, _, kappa in labels if request.by_label else ():
            title = f"Kappa, {field.title_of(code)} or not"
            results.rows.append(make_estimate(place, Key("label_kappa", (code,)), title, kappa, unit="coefficient"))
        return results

    def check(self, name: str, ratings: Ratings, design: Design) -> Check | None:
        if not COEFFICIENTS[name].ordinal:
            return check_agreement(name, ratings, len(self.field.codes), design)
        k = max(self.field.ranks) + 1
        ranks = np.where(np.less(self.field.ranks, 0), k, self.field.ranks)
        return check_agreement(name, replace(ratings, labels=ranks[ratings.labels]), k, design)

    def decide(self, others: Ratings) -> dict[str, Values]:
        return _decide_by_votes(others, np.arange(len(self.field.outcomes)))

    def find_left_out(self, ratings: Ratings) -> LeftOut | None:
        off = [index for index, label in enumerate(self.field.labels) if label.off_scale]
        names = ", ".join(self.field.labels[index].title for index in off)
        return LeftOut("off_scale", np.isin(ratings.labels, off), f"off the scale ({names})", "Ordinal coefficients")


@dataclass(frozen=True)
class _Sets(Scale):
    """Each set of labels that was given is one category."""

    field: MultipleField

    headline = ON_SETS
    brief = ("agreement", "cohen_kappa", "alpha")

    def estimate(self, ratings: Ratings, design: Design, only: Only) -> dict[str, Estimate]:
        wanted = [name for name in ON_SETS if only is None or name in only]
        return measure_agreement(*self._number(ratings), design, only=wanted).coefficients

    def measure(self, ratings: Ratings, design: Design, request: CoefficientRequest) -> Results:
        results = super().measure(ratings, design, request)
        results.rows = [row.amend(title=f"{row.title}, whole set") for row in results.rows]
        for index, code in enumerate(self.field.codes if request.only is None else ()):
            binary = self.field.binary(index)
            own = replace(ratings, labels=binary.convert(ratings.labels).astype(np.int64))
            found = _Labels(binary).measure(own, design, replace(request, by_label=False))
            results.warnings += found.warnings
            for row in found.rows:
                if not row.key.about:
                    key, title = Key(row.key.name, about_label(code)), f"{row.title}, {binary.title} or not"
                    reason = ALWAYS_OR_NEVER if row.reason == ONE_LABEL else row.reason
                    results.rows.append(row.amend(key=key, title=title, reason=reason))
                elif row.key.about == (binary.codes[1],):
                    results.rows.append(row.amend(key=Key("prevalence", (code,)), title=f"Ratings with {binary.title}"))
        return results

    def check(self, name: str, ratings: Ratings, design: Design) -> Check | None:
        return check_agreement(name, *self._number(ratings), design)

    def decide(self, others: Ratings) -> dict[str, Values]:
        unused = self.field.no_answer + 1
        return _decide_by_votes(others, np.union1d(others.labels, unused))

    @staticmethod
    def _number(ratings: Ratings) -> tuple[Ratings, int]:
        labels = number_values(ratings.labels)
        return replace(ratings, labels=labels), int(labels.max(initial=1)) + 1


@dataclass(frozen=True)
class _Numbers(Scale):
    field: NumberField

    headline = ("icc", "alpha_interval", "pearson", "spearman", "mae")
    brief = ("icc", "alpha_interval", "mae")
    bounded = "mae"

    def estimate(self, ratings: Ratings, design: Design, only: Only) -> dict[str, Estimate]:
        return measure_numbers(ratings, design, only=only)

    def check(self, name: str, ratings: Ratings, design: Design) -> Check | None:
        return check_numbers(name, ratings, design)

    def decide(self, others: Ratings) -> dict[str, Values]:
        own, width = np.zeros(others.size), self.field.span[1] - self.field.span[0]
        own[others.rows] = others.labels
        return {"worst": np.where(2 * own < width, width, 0.0), "best": own}

    def has_bounds(self, raters: int) -> bool:
        """A rubric's score has none: its disputes are about criteria, whose agreement has them."""
        return raters <= 2 and not self.field.derived

    def find_left_out(self, ratings: Ratings) -> LeftOut | None:
        return LeftOut("no_answer", ratings.labels == self.field.no_answer, "of “no answer”", "Coefficients")


def _decide_by_votes(others: Ratings, choices: Values) -> dict[str, Values]:
    places = others.rows * len(choices) + choices.searchsorted(others.labels)
    votes = np.bincount(places, minlength=others.size * len(choices)).reshape(-1, len(choices))
    return {"worst": choices[votes.argmin(axis=1)], "best": choices[votes.argmax(axis=1)]}


def find_scale(field: Field) -> Scale:
    if isinstance(field, NumberField):
        return _Numbers(field)
    return _Sets(field) if isinstance(field, MultipleField) else _Labels(as_choice(field))


def list_coefficients(field: Field, *, brief: bool = False) -> tuple[str, ...]:
    """Those that head a table. The first is always measured; some others need two raters, or an ordinal scale."""
    return find_scale(field).brief if brief else find_scale(field).headline


def estimate_coefficients(field: Field, ratings: Ratings, design: Design, only: Only = None) -> dict[str, Estimate]:
    """All that apply, or else the first of `list_coefficients` and those in `only`."""
    return find_scale(field).estimate(ratings, design, only)


def check_coefficient(field: Field, name: str, ratings: Ratings, design: Design) -> Check | None:
    return find_scale(field).check(name, ratings, design)


def find_lead(figures: Figures) -> Row | None:
    """The row that every comparison has, and that says how much was compared."""
    return figures.find("agreement") or figures.find("icc")


def about_label(code: str) -> tuple[str, ...]:
    """For the key of one label's coefficient. `agreement:worst` and `agreement:best` are the whole set's bounds."""
    return (code, "label") if code in ("worst", "best") else (code,)


def find_distances(field: ChoiceField) -> Floats | None:
    """Between each two labels of a scale, for quadratic weights. NaN for a label that is off it."""
    labels, placed = np.arange(len(field.codes)), np.greater_equal(field.ranks[:-1], 0)
    squares = field.distance(labels[:, None], labels[None, :]) ** 2
    return np.where(np.outer(placed, placed), squares, np.nan) if field.ordinal else None


def make_coefficient(place: Place, name: str, estimate: Estimate) -> Row:
    return make_estimate(place, Key(name), COEFFICIENTS[name].title, estimate, unit=COEFFICIENTS[name].unit)
