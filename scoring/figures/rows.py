"""The one row type that commands, pages and data frames share."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from scoring.figures.sampling import Basis
from scoring.figures.wording import list_some
from scoring.stats.arrays import Ints
from scoring.stats.estimation import FEW_CASES, Estimate

if TYPE_CHECKING:
    from scoring.stats.crosscheck import Check

Unit = Literal["share", "coefficient", "points", "count", "seconds", "number"]
Place = tuple[str | None, str | None, str | None]


@dataclass(frozen=True, kw_only=True)
class Row:
    """One figure. Any further breakdown has a colon in its `statistic`, which no rate's key can have."""

    statistic: str
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int
    field: str | None = None
    system: str | None = None
    condition: str | None = None
    group: str | None = None
    numerator: int | None = None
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
    seed: int | None = None
    codebook_version: int | None = None
    verified: bool | None = None

    @property
    def place(self) -> Place:
        return self.system, self.condition, self.group

    def amend(self, columns: dict[str, Any]) -> "Row":
        """As `dataclasses.replace`, which checks every field and was a fifth of a page of scores."""
        row = object.__new__(type(self))
        vars(row).update(vars(self), **columns)
        return row


def join_names(*parts: str) -> str:
    """A statistic's name. Colons in users' text are escaped, so that different parts never give one name."""
    return ":".join(part.replace("\\", "\\\\").replace(":", "\\:") for part in parts)


def split_names(statistic: str) -> list[str]:
    """The parts that `join_names` was given."""
    return [re.sub(r"\\(.)", r"\1", part) for part in re.findall(r"(?:\\.|[^:])+", statistic)]


def name_place(place: Place) -> str:
    return " / ".join(part for part in place if part) or "All responses"


@dataclass(frozen=True, eq=False)
class Group:
    """The positions of some responses, and what their rows are filed under."""

    rows: Ints
    system: str | None = None
    condition: str | None = None
    group: str | None = None

    @property
    def place(self) -> Place:
        return self.system, self.condition, self.group

    @property
    def name(self) -> str:
        return name_place(self.place)

    def make_row(self, statistic: str, title: str, **columns: Any) -> Row:
        return Row(
            statistic=statistic, title=title, system=self.system, condition=self.condition, group=self.group, **columns
        )

    def make_estimate(self, statistic: str, title: str, estimate: Estimate, **columns: Any) -> Row:
        return self.make_row(statistic, title, target="new_cases", **vars(estimate), **columns)

    def make_count(self, statistic: str, title: str, count: int, total: int) -> Row:
        """A share of these very responses, which needs no interval."""
        value, reason = (count / total, None) if total else (None, "There are no responses to count.")
        return self.make_row(statistic, title, value=value, reason=reason, n=total, numerator=count, denominator=total)


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    heading: str = ""

    def add(self, other: "Results", **columns: Any) -> None:
        """Takes in the other's warnings, and its rows with these columns set."""
        self.rows += [row.amend(columns) for row in other.rows]
        self.warnings = list(dict.fromkeys(self.warnings + other.warnings))

    def by_place(self) -> dict[Place, dict[str, Row]]:
        """The rows of one field, by (system, condition, group) and then by statistic."""
        places: dict[Place, dict[str, Row]] = {}
        for row in self.rows:
            places.setdefault(row.place, {})[row.statistic] = row
        return places

    def to_json(self) -> str:
        rows = [asdict(row) for row in self.rows]
        return json.dumps({"rows": rows, "warnings": self.warnings}, indent=2, allow_nan=False)


def mark_verified(rows: Iterable[Row], checks: "dict[str, Check | None]") -> Results:
    results = Results()
    for row in rows:
        if (check := checks.get(row.statistic)) and not check.confirms(row.value):
            results.warnings.append(
                f"{name_place(row.place)}: {row.title} is {row.value} here, but {check.value} by {check.library}."
            )
        results.rows.append(replace(row, verified=check.confirms(row.value)) if check else row)
    return results


def warn_few_cases(rows: Iterable[Row]) -> list[str]:
    few = [row for row in rows if row.value is not None and row.cases and row.cases < FEW_CASES]
    if not few:
        return []
    return [
        f"Some figures rest on fewer than {FEW_CASES} cases (as few as {min(row.cases or 0 for row in few)}), "
        f"so their intervals may be too narrow: {list_some((row.title for row in few), 4)}."
    ]
