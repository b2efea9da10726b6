"""The one row type that commands, pages and data frames share, and ways to find a row by its key."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

from scoring.figures.weighting import Basis
from scoring.stats.arrays import Ints
from scoring.stats.bounds import FEW_CASES, FEW_EVENTS, ROUNDING
from scoring.stats.crosscheck import Check
from scoring.stats.estimation import Estimate
from scoring.stats.statistic import Statistic, Unit
from scoring.stats.system_gap import FEW_TRIALS

METHODS = {
    "binomial": (
        "Intervals for uncorrected shares, or means of shares, are Clopper–Pearson intervals at the effective sample "
        "size, which allows for clustering by case and for any design weights (Korn and Graubard 1998). Where need be, "
        "an end was moved out to allow for the largest share of cases, all going one way, that the sample could have "
        "missed."
    ),
    "means": "For its interval, a mean was taken as a share of its scale.",
    "penalties": "To allow for penalties, that scale was -1 to 1 for a rubric's score.",
    "contrast": (
        "Intervals for uncorrected contrasts are paired t intervals over cases, by linearisation, and are not adjusted "
        "for their number."
    ),
    "few_cases": (
        f"With under {FEW_CASES} cases, a share that is one count over another took the cases as its trials, at their "
        "effective number (Kish 1965)."
    ),
    "widened_bootstrap": (
        "Intervals for uncorrected coefficients are percentile intervals from 2,000 bootstrap resamples of "
        "cases, expanded for the number of cases (Hesterberg 2015). Where errors were few, each side was widened by "
        "the shift that the largest share of them that the sample could have missed would bring. Within the "
        "coefficient's range, no side is shorter than the shift from the largest share of cases that could have been "
        "missed, if they had one and the same pair of labels throughout (the worst pair among the commonest, "
        "rarest and outermost labels in use)."
    ),
    "padded_bootstrap": (
        "Intervals for agreement on numbers are percentile intervals from 2,000 bootstrap resamples of cases, with the "
        "raters held fixed, expanded for the number of cases (Hesterberg 2015). Each side also allows for two more "
        "responses with the worst pair of numbers among the commonest, rarest and outermost in use."
    ),
    "paired": (
        "Intervals for uncorrected differences between systems or conditions are paired t intervals over cases, by "
        "linearisation."
    ),
    "linearised": (
        "Intervals for uncorrected strengths, and for differences between systems, are t intervals over cases, by "
        "linearisation (a sandwich variance). They are widened where few cases differ from the rest, and allow "
        "for a kind of case that was never seen."
    ),
    "score": (
        "Intervals of corrected figures are stratified score intervals with the finite-population correction, taken "
        "as far as the likelihood ratio allows where that is further. For new cases, each side is combined in "
        "quadrature with that of an interval over cases: Clopper–Pearson for a share, and otherwise Student's t."
    ),
    "rare_differences": (
        f"For a difference in a share of responses, where under about {FEW_EVENTS} responses or clusters of them "
        "differ, both sides of the t interval over cases were widened to the longer side of a rare count's score "
        f"interval, but no further than {FEW_EVENTS} would make them."
    ),
    "newcombe": (
        "The interval for the largest gap between systems is Newcombe's (1998), adjusted for all pairs, from each "
        f"system's Wilson interval, or its Clopper–Pearson interval at an effective sample size under {FEW_TRIALS}."
    ),
    "mean_error": (
        "Intervals for a mapper's mean error are t intervals over cases, widened where errors were few, and no shorter "
        "than the shift from the largest share of cases that could have been missed, were they as far out as the "
        "furthest seen (or, where few varied, by the whole scale)."
    ),
    "mean_gap": (
        "The interval for the largest gap between systems in mean signed error combines each system's t interval over "
        "cases, adjusted for all pairs."
    ),
    "order": (
        "The interval for Kendall's tau-b between two orders of the systems is a percentile interval from 2,000 "
        "bootstrap resamples of cases. Noise lowers tau, so its upper end was raised to count as discordant only the "
        "pairs that both sides separated, in opposite directions."
    ),
    "bootstrap": "Intervals for other quantities are percentile intervals from 2,000 bootstrap resamples.",
    "second_looks": (
        "Where the first coder matched the mapper, only a random share was coded again, so each change that a second "
        "coder brought was weighted by the inverse of that share (two-phase sampling), and its variance was added. "
        "Intervals also allow for changes that so few second looks could have missed."
    ),
}
"""What a methods section says of each `Row.method`, of few cases or rare differences, and of `Row.second_looks`."""


@dataclass(frozen=True, order=True)
class Key:
    """Which figure a row holds. As text it is the row's `statistic`: `under:name+suffix:about:bound`."""

    name: str
    about: tuple[str, ...] = ()
    """A breakdown, such as a label's code."""
    under: tuple[str, ...] = ()
    """Whose figure it is, and how responses were chosen, such as `mapper, NAME, weighted`."""
    suffix: str = ""
    bound: str = ""
    """The case of deciding the open disputes that it stands for."""
    escaped: bool = field(default=False, compare=False)
    """Colons in its parts are escaped, since several of them are users' text."""

    def __str__(self) -> str:
        parts = [*self.under, self.name + self.suffix, *self.about, *filter(None, [self.bound])]
        return ":".join(part.replace("\\", "\\\\").replace(":", "\\:") if self.escaped else part for part in parts)


class Place(NamedTuple):
    """Which responses a row is about."""

    system: str | None = None
    condition: str | None = None
    group: str | None = None

    @property
    def name(self) -> str:
        return " / ".join(filter(None, self)) or "All responses"


POOLED = Place()
Verdict = Literal["confirmed", "reversed", "separated", "undecided"]
"""On the mapper's order of a pair, for these items. A pair that it ties can only be separated, or undecided."""


def find_side(low: float | None, high: float | None) -> int:
    """The side of 0 that a whole interval is on, or 0."""
    return 0 if low is None or high is None else (low > ROUNDING) - (high < -ROUNDING)


@dataclass(kw_only=True)
class Row:
    """One figure. Its fields are the columns of `--json`, with `statistic` for `key`."""

    key: Key
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int
    field: str | None = None
    system: str | None = None
    condition: str | None = None
    group: str | None = None
    numerator: float | None = None
    """A whole number, but for a tie's half of a win."""
    denominator: int | None = None
    target: str | None = None
    reason: str | None = None
    title: str
    unit: Unit = "share"
    cases: int | None = None
    total: int | None = None
    """How many responses were there to be labelled."""
    complete: bool | None = None
    basis: Basis | None = None
    """On figures from people's labels: `sample` is design-weighted, and only it and `all` stand for the whole."""
    versus: str | None = None
    level: float | None = None
    """Of an interval that is adjusted for several comparisons."""
    open_disputes: int | None = None
    source: str | None = None
    mixture: bool | None = None
    split: str | None = None
    scope: str | None = None
    """Which responses, in words, such as "split test"."""
    by: str | None = None
    """What `group` is a value of."""
    method: str | None = None
    """Of its interval, or of that for new cases where it has two."""
    second_looks: bool | None = None
    """It allows for final labels that were checked only on a random share."""
    seed: int | None = None
    codebook_version: int | None = None
    verified: bool | None = None
    # Only corrected scores have these. While disputes are open they have no value, and intervals span every outcome.
    new_cases_low: float | None = None
    new_cases_high: float | None = None
    versus_system: str | None = None
    versus_condition: str | None = None
    mapper_difference: float | None = None
    verdict: Verdict | None = None
    new_cases_verdict: Literal["higher", "lower", "undecided"] | None = None
    coded: int | None = None
    """People's labels among the responses that count towards it."""
    worth: int | None = None
    """The labels that people alone would need for as narrow an interval."""
    ratings: int | None = None
    ratings_worth: int | None = None
    """The same two in ratings, for a confirm round, against people who give every label all its coders."""
    saving: float | None = None
    """The worth over the cost."""
    mapper_helped: bool | None = None
    """Not if the saving is 1 or less, nor if a sample stratified by gold alone would have been as precise."""
    unchecked: bool = False
    """It has no value because no labels were there to compare. This is not a column."""
    bounds: tuple[float, float] | None = None
    """The lowest and highest value that open disputes allow a corrected figure. Nor is this a column."""

    @property
    def place(self) -> Place:
        return Place(self.system, self.condition, self.group)

    @property
    def side(self) -> int:
        return find_side(self.low, self.high)

    def count_work(self) -> tuple[int, int, str]:
        """What people did, what they would have had to do alone, and the unit."""
        if self.ratings and self.ratings_worth is not None:
            return self.ratings, self.ratings_worth, "rating"
        averaged = self.unit == "number" and self.key.name != "strength"
        return self.coded or 0, self.worth or 0, "value" if averaged else "label"

    def amend(self, **columns: Any) -> "Row":
        """As `dataclasses.replace`, which checks every field and was a fifth of a page of scores."""
        row = object.__new__(Row)
        vars(row).update(vars(self), **columns)
        return row

    def file_under(self, *prefix: str, title: str) -> "Row":
        return self.amend(key=replace(self.key, under=(*prefix, *self.key.under)), title=title)

    def as_dict(self) -> dict[str, Any]:
        columns, own = CORRECTED_COLUMNS if self.target == "these_items" else COLUMNS, vars(self)
        return (
            {"statistic": str(self.key)}
            | {name: own[name] for name in columns}
            | {"reason": self.reason and str(self.reason)}
        )


CORRECTED_COLUMNS = [each.name for each in fields(Row)][1:-2]
COLUMNS = CORRECTED_COLUMNS[: CORRECTED_COLUMNS.index("new_cases_low")]


@dataclass(frozen=True, eq=False)
class Group:
    """The positions of some responses, and what their rows are filed under."""

    rows: Ints
    place: Place = POOLED

    @property
    def name(self) -> str:
        return self.place.name

    def keep(self, mask: Any) -> "Group":
        """Those of its responses that a mask over all responses has."""
        return Group(self.rows[mask[self.rows]], self.place)


def make_row(place: Place, key: Key, title: str, **columns: Any) -> Row:
    return Row(key=key, title=title, system=place.system, condition=place.condition, group=place.group, **columns)


def make_estimate(place: Place, key: Key, title: str, estimate: Estimate, **columns: Any) -> Row:
    return make_row(place, key, title, target="new_cases", **vars(estimate), **columns)


def make_count(place: Place, key: Key, title: str, count: int, total: int) -> Row:
    """A share of these very responses, which needs no interval."""
    value, reason = (count / total, None) if total else (None, "There are no responses to count.")
    return make_row(place, key, title, value=value, reason=reason, n=total, numerator=count, denominator=total)


def name_cases(higher_is_better: bool) -> tuple[str, str]:
    return ("worst", "best") if higher_is_better else ("lowest", "highest")


def make_bound(row: Row, case: str, bound: Estimate) -> Row:
    """What the row's value would be if the open disputes were all decided in one way."""
    counts = {"n": bound.n, "numerator": bound.numerator, "denominator": bound.denominator}
    key, title = replace(row.key, bound=case), f"{row.title}, {case} case"
    return make_row(row.place, key, title, value=bound.value, unit=row.unit, **counts)


@dataclass(frozen=True)
class Figures:
    """One place's rows by key, or those of them that are filed under a prefix."""

    place: Place
    rows: dict[Key, Row]
    prefix: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Row:
        return self.rows[Key(name, under=self.prefix)]

    @property
    def lead(self) -> Row:
        """Of a system's scores, the one that ranks it."""
        return next(iter(self.rows.values()))

    def find(self, name: str, *about: str) -> Row | None:
        return self.rows.get(Key(name, about, self.prefix))

    def under(self, *prefix: str) -> "Figures":
        return Figures(self.place, self.rows, (*self.prefix, *prefix))

    def list_parts(self, name: str) -> list[Row]:
        """A figure's breakdowns."""
        return [row for key, row in self.rows.items() if (key.name, key.under) == (name, self.prefix) and key.about]

    def find_bounds(self, row: Row | None) -> list[Row]:
        """Its two extreme cases, where disputes are open."""
        keys = (
            [replace(row.key, bound=case) for case in (*name_cases(True), *name_cases(False))]
            if row and row.open_disputes
            else []
        )
        return [self.rows[key] for key in keys if key in self.rows]


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    heading: list[str] = field(default_factory=list)
    """A title, then lines that say what the figures were made from."""
    abridged: bool = False
    """Not every pair of systems was compared."""
    subject: str = "response"
    """What was coded: a response, or a prompt."""
    statistics: Sequence[Statistic] = ()
    """Of scores: the one that ranks the systems, and then the others."""
    contrast: str = ""
    """What less what, where there are rows of one."""

    @classmethod
    def join(cls, parts: "Iterable[Results]") -> "Results":
        joined = Results()
        for part in parts:
            joined.add(part)
        return joined

    def mark(self, **columns: Any) -> Self:
        """Sets these columns on every row."""
        for row in self.rows:
            vars(row).update(columns)
        return self

    def add(self, other: "Results", **columns: Any) -> None:
        """Takes over the other's warnings, and its rows with these columns set."""
        self.rows += other.mark(**columns).rows
        self.warnings += [warning for warning in dict.fromkeys(other.warnings) if warning not in self.warnings]
        self.abridged, self.contrast = self.abridged or other.abridged, self.contrast or other.contrast

    def by_place(self) -> dict[Place, Figures]:
        """The rows of one field."""
        return _index(self.rows)

    def by_field(self) -> dict[str, dict[Place, Figures]]:
        fields: dict[str, list[Row]] = {}
        for row in self.rows:
            fields.setdefault(str(row.field), []).append(row)
        return {key: _index(rows) for key, rows in fields.items()}

    def append_checked(self, row: Row, check: Check | None) -> None:
        if check and not check.confirms(row.value):
            self.warnings.append(
                f"{row.place.name}: {row.title} is {row.value} here, but {check.value} by {check.library}."
            )
        self.rows.append(row.amend(verified=check.confirms(row.value)) if check else row)

    def as_dict(self) -> dict[str, Any]:
        return {"rows": [row.as_dict() for row in self.rows], "warnings": self.warnings}


def _index(rows: Iterable[Row]) -> dict[Place, Figures]:
    places: dict[Place, dict[Key, Row]] = {}
    for row in rows:
        places.setdefault(row.place, {})[row.key] = row
    return {place: Figures(place, own) for place, own in places.items()}


def write_json(content: dict[str, Any]) -> str:
    """As `json.dumps` with an indent of 2, which by itself takes five times as long over many rows."""
    encode = json.JSONEncoder(allow_nan=False, separators=(",\n      ", ": ")).encode
    rows = ",\n".join(f"    {{\n      {encode(row)[1:-1]}\n    }}" for row in content["rows"])
    frame = json.dumps(content | {"rows": []}, indent=2)
    return frame.replace("[]", f"[\n{rows}\n  ]", 1) if rows else frame


def list_some(names: Iterable[str], limit: int = 6) -> str:
    distinct = list(dict.fromkeys(names))
    between = "; " if any(", " in name for name in distinct[:limit]) else ", "
    return between.join(distinct[:limit]) + (f" and {len(distinct) - limit:,} more" if len(distinct) > limit else "")


def warn_few_cases(rows: Iterable[Row]) -> list[str]:
    few = [row for row in rows if row.value is not None and row.cases and row.cases < FEW_CASES]
    if not few:
        return []
    start = f"Some figures rest on fewer than {FEW_CASES} cases (as few as {min(row.cases or 0 for row in few)})"
    if unsure := [row.title for row in few if row.method not in (None, "binomial")]:
        return [f"{start}, so their intervals may be too narrow: {list_some(unsure, 4)}."]
    return [f"{start}, so their intervals are wide."]
