"""Agreement between raters, as statistics over each response's labels.

D is the mean over paired responses of the distance between two of a response's labels, and π is the mean over
responses of each category's share of their labels.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoring.stats import interval_scale
from scoring.stats.arrays import (
    MISSING,
    Bools,
    Floats,
    Ints,
    divide,
    list_spans,
    number_values,
    pick_examples,
    read_labels,
    widen,
)
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import ROUNDING
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.statistic import Statistic, Terms, Unit

UNPAIRED = "Nothing has labels from two raters."
UNPAIRED_ON_SCALE = "Nothing has labels on the scale from two raters."
ONE_LABEL = "Only one label was used, so agreement cannot be told from chance."
ALWAYS_OR_NEVER = "The raters gave this label always or never."
UNPAIRED_NUMBERS = "No response has numbers from two raters."
ONE_NUMBER = "The numbers do not vary, so agreement cannot be told from chance."


@dataclass(frozen=True, eq=False)
class Ratings:
    """One entry for each label that a rater gave to one of `size` responses, in the order of the responses."""

    rows: Ints
    raters: Ints
    labels: NDArray[Any]
    """A field's values: floats for numbers, and else integers."""
    size: int

    @classmethod
    def gather(cls, rows: Ints, raters: Ints, labels: NDArray[Any], size: int) -> "Ratings":
        """In any order. A negative label is left out."""
        given = np.flatnonzero(labels >= 0)
        order = given[np.argsort(rows[given], kind="stable")]
        return cls(rows[order], raters[order], widen(labels[order]), size)

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> "Ratings":
        """From responses x raters."""
        rows, raters = np.nonzero(matrix >= 0)
        return cls(rows, raters, widen(matrix[rows, raters]), len(matrix))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.rows, minlength=self.size)

    def keep(self, entries: Bools) -> "Ratings":
        return Ratings(self.rows[entries], self.raters[entries], self.labels[entries], self.size)

    def take(self, rows: Ints) -> "Ratings":
        owners, entries = list_spans(self.rows.searchsorted(rows), self.counts[rows])
        return Ratings(owners, self.raters[entries], self.labels[entries], len(rows))

    def extend(self, final: int, design: Design) -> tuple["Ratings", Design]:
        """As `Design.extend`, for the labels of this rater."""
        if not design.looks:
            return self, design
        labels = np.full(self.size, MISSING, self.labels.dtype)
        labels[self.rows[self.raters == final]] = self.labels[self.raters == final]
        rows, labels, design = design.extend(labels)
        own = self.take(rows)
        return replace(own, labels=np.where(own.raters == final, labels[own.rows], own.labels)), design

    def list_pairs(self) -> tuple[Ints, Ints]:
        """Every two entries of one response."""
        return _pair_entries(self.rows)

    def spread(self) -> tuple[NDArray[Any], bool]:
        """A row for each response, and whether two raters gave it all. If not, a row is its labels, sorted."""
        raters = number_values(self.raters)
        two = bool(raters.max(initial=0) < 2)
        columns = raters if two else np.arange(len(self.rows)) - self.rows.searchsorted(self.rows)
        matrix = np.full((self.size, columns.max(initial=1) + 1), MISSING, self.labels.dtype)
        matrix[self.rows, columns] = self.labels
        return (matrix if two else np.sort(matrix, axis=1)), two


class _Tally:
    """The sums that coefficients are made of, for the labels below `width`. Any other label counts as missing.

    A response has m labels, r[c] of them in category c, and is paired when m ≥ 2. The sums are of: 1 if paired;
    1 - D if paired; 1 if rated; m if paired; Σ r[c] r[d] / (m - 1) over c < d; and then the blocks in `_at`.
    Without `distances`, all categories are equally far apart.
    """

    def __init__(self, cells: Ints, width: int, two: bool, distances: Floats | None, by_label: bool = False) -> None:
        cells = np.where(cells < width, cells, MISSING)
        if two:
            cells[(cells < 0).any(axis=1)] = MISSING
        self.width, self.two, self.distances = width, two, distances
        height, (owners, raters) = len(cells), np.nonzero(cells >= 0)
        given = Terms.gather(cells[owners, raters], owners, 1, (width, height))
        rows, labels, r = given.columns, given.rows, given.values
        m = np.bincount(owners, minlength=height).astype(float)

        low, high = _pair_entries(rows)
        clashes = divide(r[low] * r[high], m[rows[low]] - 1)
        apart = 1 if distances is None else distances[labels[low], labels[high]]
        distance = divide(2 * np.bincount(rows[low], clashes * apart, height), m, 0)
        spread = partial(Terms.gather, rows, labels, shape=(height, width))
        blocks = (
            {"first": Terms.one_hot(cells[:, 0], width), "second": Terms.one_hot(cells[:, 1], width)}
            if two
            else {"shares": spread(r / m[rows]), "values": spread(r * (m[rows] > 1))}
        )
        if by_label:
            blocks["splits"] = spread(divide(r * (m[rows] - r), (m * (m - 1))[rows], 0))
        if distances is not None:  # the coincidence matrix, where it is not 0
            pairs = number_values(labels[low] * width + labels[high])
            self.lower, self.upper = (labels[side][pick_examples(pairs)] for side in (low, high))
            blocks["clashes"] = Terms.gather(rows[low], pairs, clashes, (height, len(self.lower)))
        totals = [m > 1, (m > 1) - distance, m > 0, m * (m > 1), np.bincount(rows[low], clashes, height)]
        self._terms: list[Terms | ArrayLike] = [*totals, *blocks.values()]
        ends = np.cumsum([len(totals), *(block.shape[1] for block in blocks.values())])
        self._at = {name: slice(start, end) for name, start, end in zip(blocks, ends, ends[1:], strict=False)}

    def terms(self, *_: Ints) -> list[Terms | ArrayLike]:
        return self._terms

    def read(self, name: str, sums: Floats, label: int | slice = slice(None)) -> Floats:
        if name not in self._at:
            values = self.read("first", sums, label) + self.read("second", sums, label)
            return values if name == "values" else values / 2
        return sums[..., self._at[name]][..., label]

    def spread(self, sums: Floats) -> Floats:
        """Σ π (1 - π)."""
        shares = self.read("shares", sums)
        return 1 - divide(_dot(shares, shares), sums[..., 2] ** 2)


def _pair_entries(rows: Ints) -> tuple[Ints, Ints]:
    """Every two positions that hold the same row, in a sorted array."""
    gaps = range(1, np.bincount(rows).max(initial=1))
    lows = [np.flatnonzero(rows[:-gap] == rows[gap:]) for gap in gaps]
    highs = [low + gap for low, gap in zip(lows, gaps, strict=True)]
    return np.concatenate([rows[:0], *lows]), np.concatenate([rows[:0], *highs])


def _dot(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("...c,...c->...", left, right))


def _beyond_chance(observed: Floats, expected: Floats) -> Floats:
    """Rounding in the weights must not make a lone category look like two."""
    return 1 - divide(observed, np.where(expected > ROUNDING, expected, 0))


def _disagreement(sums: Floats) -> Floats:
    return divide(sums[..., 0] - sums[..., 1], sums[..., 0])


def _raw_agreement(tally: _Tally, sums: Floats) -> Floats:
    """1 - D: the share of a response's pairs of labels that match, averaged over responses (Fleiss 1971)."""
    return np.clip(divide(sums[..., 1], sums[..., 0]), 0, 1)


def _cohen_kappa(tally: _Tally, sums: Floats) -> Floats:
    """1 - D / Σ a[c] b[d] distance[c, d], where a and b are the two raters' label shares (Cohen 1960, 1968)."""
    first, second, pairs = tally.read("first", sums), tally.read("second", sums), sums[..., 0] ** 2
    apart = pairs - _dot(first, second) if tally.distances is None else _dot(first @ tally.distances, second)
    return _beyond_chance(_disagreement(sums), divide(apart, pairs))


def _fleiss_kappa(tally: _Tally, sums: Floats) -> Floats:
    """1 - D / Σ π (1 - π) (Fleiss 1971), as Gwet (2014, chapter 2) extends it to varying numbers of raters."""
    return _beyond_chance(_disagreement(sums), tally.spread(sums))


def _gwet(tally: _Tally, sums: Floats) -> Floats:
    """1 - D / (1 - T Σ π (1 - π) / (q (q - 1))), where T sums the agreement weights (Gwet 2008; 2014, chapter 3)."""
    q = tally.width
    weights = q if tally.distances is None else (1 - tally.distances).sum()
    return _beyond_chance(_disagreement(sums), 1 - divide(weights * tally.spread(sums), q * (q - 1)))


def _alpha(tally: _Tally, sums: Floats) -> Floats:
    """1 - (n - 1) Σ o[c, d] / Σ n[c] n[d] over c < d, for the coincidence matrix o (Krippendorff 2011)."""
    values, n = tally.read("values", sums), sums[..., 3]
    return _beyond_chance(divide(2 * (n - 1) * sums[..., 4], n**2), 1 - divide(_dot(values, values), n**2))


def _alpha_ordinal(tally: _Tally, sums: Floats) -> Floats:
    """Alpha with each term times the squared gap between the two categories' mid-ranks (Krippendorff 2011)."""
    values, n = tally.read("values", sums), sums[..., 3]
    ranks = values.cumsum(axis=-1) - values / 2 - n[..., None] / 2
    observed = _dot(tally.read("clashes", sums), (ranks[..., tally.upper] - ranks[..., tally.lower]) ** 2)
    return _beyond_chance(divide((n - 1) * observed, n**4), divide(_dot(values, ranks**2), n**3))


def _prevalence(tally: _Tally, label: int, sums: Floats) -> Floats:
    return np.minimum(divide(tally.read("shares", sums, label), sums[..., 2]), 1)


def _label_kappa(tally: _Tally, label: int, sums: Floats) -> Floats:
    """One category against all the others: Cohen's for two raters (Fleiss, Levin and Paik 2003), else Fleiss'."""
    observed = divide(tally.read("splits", sums, label), sums[..., 0])
    if tally.two:
        a, b = (divide(tally.read(side, sums, label), sums[..., 0]) for side in ("first", "second"))
        return _beyond_chance(2 * observed, a * (1 - b) + b * (1 - a))
    share, paired = _prevalence(tally, label, sums), divide(tally.read("values", sums, label), sums[..., 3])
    return _beyond_chance(observed, share * (1 - share) * (paired * (1 - paired) > ROUNDING))


@dataclass(frozen=True)
class Coefficient:
    title: str
    meaning: str
    formula: Callable[[Any, Floats], Floats]
    """Of a `_Tally`'s sums, or if it is for an `interval` scale, those of `Moments`."""
    ordinal: bool = False
    two_raters: bool = False
    interval: bool = False
    unit: Unit = "coefficient"
    undefined: str = ONE_LABEL


_for_numbers = partial(Coefficient, interval=True, undefined=ONE_NUMBER)
_correlation = partial(_for_numbers, two_raters=True, undefined="A correlation needs each rater's numbers to vary.")


COEFFICIENTS = {
    "agreement": Coefficient(
        "Raw agreement",
        "How often two raters chose the same label, with no allowance for chance.",
        _raw_agreement,
        unit="share",
    ),
    "cohen_kappa": Coefficient(
        "Cohen's kappa",
        "Agreement beyond chance, for two raters: 1 is perfect, 0 is no better.",
        _cohen_kappa,
        two_raters=True,
    ),
    "weighted_kappa": Coefficient(
        "Weighted kappa",
        "Cohen's kappa, where a near miss costs less than a far one (quadratic).",
        _cohen_kappa,
        ordinal=True,
        two_raters=True,
    ),
    "fleiss_kappa": Coefficient("Fleiss' kappa", "Agreement beyond chance, for any number of raters.", _fleiss_kappa),
    "alpha": Coefficient(
        "Krippendorff's alpha", "Agreement beyond chance, allowing for gaps. 0.8 is a usual bar.", _alpha
    ),
    "alpha_ordinal": Coefficient(
        "Ordinal alpha", "Krippendorff's alpha, where a near miss costs less than a far one.", _alpha_ordinal, True
    ),
    "ac1": Coefficient("Gwet's AC1", "Like kappa, but it does not sink when one label is much the most common.", _gwet),
    "ac2": Coefficient("Gwet's AC2", "AC1, where a near miss costs less than a far one (quadratic).", _gwet, True),
    "icc": _for_numbers(
        "ICC(2,1)",
        "The share of a rating's variance that is due to what was rated: 1 is perfect. A harsher rater lowers it.",
        interval_scale.icc,
        undefined="It needs two responses or more, and numbers that vary.",
    ),
    "alpha_interval": _for_numbers(
        "Interval alpha",
        "Krippendorff's alpha for numbers, where a gap costs its square. 0.8 is a usual bar.",
        interval_scale.alpha_interval,
    ),
    "pearson": _correlation(
        "Pearson's r", "Whether two raters' numbers rise together, even if one is harsher.", interval_scale.pearson
    ),
    "spearman": _correlation(
        "Spearman's rho", "Whether two raters put what they rated in the same order.", interval_scale.spearman
    ),
    "mae": _for_numbers(
        "Mean absolute error",
        "The average gap between two raters' numbers, on the field's scale: 0 is perfect.",
        interval_scale.mean_absolute_error,
        two_raters=True,
        unit="number",
    ),
}


@dataclass(frozen=True)
class Agreement:
    """The coefficients that apply, by name; and for each label, its share and its kappa."""

    coefficients: dict[str, Estimate]
    prevalence: list[Estimate]
    label_kappa: list[Estimate]


def measure_agreement(
    ratings: Ratings | ArrayLike,
    k: int,
    design: Design | None = None,
    *,
    distances: Floats | None = None,
    only: Collection[str] | None = None,
) -> Agreement:
    """Every coefficient for ratings, or a responses x raters matrix. `n` counts the responses with two labels or more.

    NO_ANSWER is one more category for the nominal coefficients, but only if someone gave it. It has no place on a
    scale, so the ordinal coefficients, which need the k labels' `distances`, take it as missing. So they do a label
    that is off the scale, whose distances are NaN.

    Two raters are compared only on the responses that both labelled. With more, a response with one label still
    counts toward prevalence, and so toward chance in Fleiss' kappa, AC1 and AC2, as Gwet (2014) defines them.
    A rater with no labels is ignored. `only` names the coefficients wanted, and leaves out the figures by label.
    """
    ratings = ratings if isinstance(ratings, Ratings) else Ratings.of(read_labels(ratings, k, ndim=2))
    observations, two = _observe(ratings, k, design or Design())
    cells, wanted = observations.cells, {"agreement", *(COEFFICIENTS if only is None else only)}
    nominal = _Tally(cells, k + bool((cells == k).any()), two, None, by_label=only is None)
    tallies = {False: nominal}
    if distances is not None and any(COEFFICIENTS[name].ordinal for name in wanted):
        placed = ~np.isnan(distances.diagonal())
        ranks = np.append(np.where(placed, placed.cumsum() - 1, MISSING), MISSING)  # the last is also MISSING's
        tallies[True] = _Tally(ranks[cells], int(placed.sum()), two, distances[np.ix_(placed, placed)])

    def define(tally: _Tally, formula: Callable[[Floats], Floats], key: str = "", **details: Any) -> Statistic:
        empty = UNPAIRED if tally is nominal else UNPAIRED_ON_SCALE
        bounds = (0.0, 1.0) if details.get("share") else (-1.0, 1.0)
        return Statistic(key, key, tally.terms, formula, empty=empty, bounds=bounds, **details)

    raw = {"share": True, "counts": two}
    named = [
        define(tally, partial(each.formula, tally), name, undefined=ONE_LABEL, **raw if name == "agreement" else {})
        for name, each in COEFFICIENTS.items()
        if name in wanted
        and not each.interval
        and (tally := tallies.get(each.ordinal))
        and (two or not each.two_raters)
    ]
    labels = range(nominal.width if only is None else 0)
    shares = [define(nominal, partial(_prevalence, nominal, label), share=True) for label in labels]
    kappas = [define(nominal, partial(_label_kappa, nominal, label), undefined=ALWAYS_OR_NEVER) for label in labels]
    found = iter(estimate([*named, *shares, *kappas], observations))
    return Agreement({each.key: next(found) for each in named}, [next(found) for _ in shares], list(found))


def measure_numbers(
    ratings: Ratings, design: Design | None = None, *, only: Collection[str] | None = None
) -> dict[str, Estimate]:
    """The coefficients for an interval scale, on the responses with two numbers or more. Infinity is no answer.

    The ICC is given whatever `only` names.
    """
    two, design = len(np.unique(ratings.raters)) <= 2, (design or Design()).cover(ratings.size)
    ratings = ratings.keep(np.isfinite(ratings.labels))
    paired = ratings.counts >= 2
    cells = _lay_out_numbers(ratings.take(np.flatnonzero(paired)))
    observations = interval_scale.Numbers(*cells.T, design=_scale_weights(design, paired).take(paired), cross=True)
    moments = interval_scale.Moments(observations, two)
    statistics = [
        Statistic(
            name,
            name,
            moments.terms,
            partial(each.formula, moments),
            bounds=(0.0, np.inf) if each.unit == "number" else (-1.0, 1.0),
            empty=UNPAIRED_NUMBERS,
            undefined=each.undefined,
        )
        for name, each in COEFFICIENTS.items()
        if each.interval and (name == "icc" or only is None or name in only) and (two or not each.two_raters)
    ]
    found = zip(statistics, estimate(statistics, observations), strict=True)
    return {each.key: replace(own, method=own.method and "padded_bootstrap") for each, own in found}


def _lay_out_numbers(ratings: Ratings) -> Floats:
    """As `Moments` reads them. Raters are numbered by what they gave, so that their order does not move an interval."""
    raters, values = number_values(ratings.raters), ratings.labels.round(10)  # equal means must tie
    marks = [np.bincount(raters, values**power).round(6) for power in (3, 2, 1, 0)]
    raters = np.argsort(np.lexsort(marks)[::-1])[raters]
    order, width = np.lexsort((raters, ratings.rows)), ratings.counts.max(initial=2)
    columns = np.arange(len(order)) + width - ratings.counts.cumsum()[ratings.rows]
    cells = np.full((ratings.size, 2 * width), float(MISSING))
    cells[ratings.rows, columns], cells[ratings.rows, width + columns] = raters[order], values[order]
    return cells


def _scale_weights(design: Design, paired: Bools) -> Design:
    """To a mean of 1 where paired: alpha's n - 1 should reflect the size of the sample, not of the population."""
    if design.weights is None or not paired.any():
        return design
    return replace(design, weights=design.weights * (design.weights[paired] > 0).sum() / design.weights[paired].sum())


def _observe(ratings: Ratings, k: int, design: Design) -> tuple[Observations, bool]:
    """The responses that enter the figures, and whether two raters gave all."""
    paired, (matrix, two) = ratings.counts >= 2, ratings.spread()
    design = _scale_weights(design.cover(ratings.size), paired)
    keep = paired if two else ratings.counts > 0
    columns = matrix[keep].T
    if two:  # the draws follow the order of the columns, which must not move an interval
        forth, back = (np.sort(a * (k + 1) + b).tolist() for a, b in (columns, columns[::-1]))
        columns = columns[::-1] if forth < back else columns
    return Observations(*columns, design=design.take(keep), cross=True), two
