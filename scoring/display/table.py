"""A table that an analysis defines once, and how its figures are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from annotation.text import count_of
from scoring.figures.rows import Place, Row
from scoring.stats.estimation import Estimate

NOISE = 1e-9
"""Left by floating-point sums where the true value is 0."""

Content = Row | Place | str | float | None


class Badge(NamedTuple):
    text: str
    tone: Literal["", "good", "warn", "bad", "clear"] = ""


NOT_CHECKED = Badge("Not checked", "warn")


@dataclass(frozen=True)
class Cell:
    """Every renderer gives the `content`. The rest is what a page has room for."""

    content: Content = None
    text: str | None = None
    """In place of the content."""
    aside: str = ""
    notes: Sequence[str | None] = ()
    badge: Badge | None = None
    link: str = ""
    link_label: str = ""
    """For a screen reader, where the link's text is only a number."""
    style: str = ""
    hint: str = ""
    """Shown when it is pointed at."""
    span: int = 1
    """It hides that many cells, itself included."""


@dataclass(frozen=True)
class TableColumn:
    title: str
    style: str = "number"
    meaning: str = ""
    width: int | None = None
    """In a terminal, so that several tables line up."""
    axis: tuple[float, float] = (0, 1)
    unit: str = "share"
    """With `axis`, the scale of a column whose style is `plot`."""


Heading = TableColumn | str
Line = Sequence[Cell | Content]


class Table:
    """The first column names the lines. A report's files take their names from `name`."""

    def __init__(
        self,
        caption: str,
        columns: Sequence[Heading],
        lines: Sequence[Line],
        *,
        name: str = "",
        style: str = "",
    ) -> None:
        self.caption, self.name, self.style = caption, name, style
        self.columns = [each if isinstance(each, TableColumn) else TableColumn(each) for each in columns]
        self.columns[0] = replace(self.columns[0], style="")
        self.lines = [[each if isinstance(each, Cell) else Cell(each) for each in line] for line in lines]

    def __bool__(self) -> bool:
        return bool(self.lines)

    def split(self, keep: int, most: int) -> list["Table"]:
        """Into tables of about equal width that fit across a page. Each repeats the first `keep` columns."""
        count = len(self.columns) - keep
        width = math.ceil(count / math.ceil(count / most)) if count else 1
        return [
            Table(
                f"{self.caption}, part {number}",
                self.columns[:keep] + self.columns[start : start + width],
                [line[:keep] + line[start : start + width] for line in self.lines],
                style=self.style,
            )
            for number, start in enumerate(range(keep, len(self.columns), width), 1)
        ]


def cover(cells: Sequence[Cell], text: str | None = None, badge: Badge | None = None) -> list[Cell]:
    """On a page, one remark stands in for cells that would each repeat it."""
    return [Cell(cell.content, text or "", badge=badge, style="remark", span=len(cells)) for cell in cells]


def for_new_cases(row: Row) -> Row:
    if row.target != "these_items":
        return row
    return row.amend(low=row.new_cases_low, high=row.new_cases_high, target="new_cases")


def mark_basis(row: Row) -> Badge | None:
    badges = {"sample": Badge("Weighted sample"), "targeted": Badge("Not a random sample", "warn")}
    return badges.get(row.basis or "", Badge("Incomplete", "warn")) if row.complete is False else None


def note_disputes(row: Row, bounds: Sequence[Row] = ()) -> list[str | None]:
    return [count_of(row.open_disputes, "open dispute") if row.open_disputes else None, note_bounds(bounds)]


def note_bounds(bounds: Sequence[Row]) -> str:
    return ", ".join(f"{write_figure(row)} at {row.key.bound}" for row in bounds)


def write_value(value: float, unit: str) -> str:
    """Rounding never makes a figure look perfect, or like nothing at all."""
    if unit == "count":
        return f"{value:z,.0f}"
    if unit == "seconds":
        return f"{_write_number(value, 1)} s"
    if unit == "points":
        return "+" * (value > NOISE) + _write_number(100 * value * (abs(value) > NOISE), 1)
    if unit == "number":
        return _write_number(value, 3, digits=3)
    if 0.9995 <= value < 1 - NOISE:
        return ">99.9%" if unit == "share" else ">0.999"
    if unit != "share":
        return _write_number(value, 3)
    return "<0.1%" if NOISE < value < 0.0005 else f"{value:z.1%}"


def _write_number(value: float, decimals: int, digits: int = 1) -> str:
    """With more decimals where it takes them to show that many significant digits."""
    if abs(value) <= NOISE or not math.isfinite(value):
        return f"{value:z.{decimals}f}"
    if digits > 1 or not round(value, decimals):
        decimals = max(decimals, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]))
    return f"{value:.{decimals}f}"


def write_tick(value: float, unit: str) -> str:
    """On an axis."""
    return f"{round(100 * value, 8):z.10g}%" if unit == "share" else f"{round(value, 10):z,.10g}"


def write_change(value: float, unit: str) -> str:
    """A difference, with its sign. One between shares is in points."""
    return (
        write_value(value, "points")
        if unit in ("share", "points")
        else "+" * (value > NOISE) + write_value(value, unit)
    )


def write_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def write_figure(row: Row | None) -> str:
    return "" if row is None or row.value is None else write_value(row.value, row.unit)


def write_interval(low: float | None, high: float | None, unit: str) -> str:
    return "" if low is None or high is None else f"{write_value(low, unit)} to {write_value(high, unit)}"


def write_estimate(figure: Estimate | Row, unit: str = "share") -> str:
    """The value, with any interval in brackets."""
    if figure.value is None:
        return "undefined"
    interval = write_interval(figure.low, figure.high, unit)
    return write_value(figure.value, unit) + (f" ({interval})" if interval else "")


def write_content(content: Content) -> tuple[str, str]:
    """As plain text, and a figure's interval."""
    if isinstance(content, Place):
        return content.name, ""
    if not isinstance(content, Row):
        return f"{content:,}" if isinstance(content, int | float) else content or "", ""
    interval = write_interval(content.low, content.high, content.unit)
    if interval and content.target == "these_items" and content.low == content.high:
        interval = "exact"
    bounds = " to ".join(dict.fromkeys(write_value(end, content.unit) for end in content.bounds or ()))
    return write_figure(content) or bounds or "undefined", interval
