"""Who beats whom: each system's win rate against each other, and that table as standalone SVG."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scoring.display.charts.leaderboard import COLOURS
from scoring.display.charts.matrix import LETTER, shorten, wrap_svg, write_share, write_text
from scoring.display.table import NOISE, write_figure
from scoring.figures.rows import Place, Row

ROOMY = 8
"""The most systems whose cells have room for an interval."""
MARKS = {1: "▲", 0: "", -1: "▼"}
LEGEND = "▲ and ▼ mark a 95% interval that is wholly above or below 50%, with no adjustment for their number."


@dataclass(frozen=True)
class Crosstable:
    """The systems of one condition, in the order of their ranking."""

    condition: str | None
    systems: list[str]
    cells: dict[tuple[str, str], Row]
    """By system and opponent, with intervals for new cases. Two that never met have none."""
    left_out: int
    """Systems that have no line."""

    @property
    def roomy(self) -> bool:
        return len(self.systems) <= ROOMY

    @property
    def title(self) -> str:
        return "Who beats whom" + f", under {self.condition}" * bool(self.condition)


def cross_systems(ranked: Sequence[Place], rows: Iterable[Row], most: int) -> list[Crosstable]:
    """One for each condition, of the `most` that rank highest. Each row is a win rate against an opponent."""
    conditions: dict[str | None, dict[tuple[str, str], Row]] = {}
    for row in rows:
        conditions.setdefault(row.condition, {})[str(row.system), str(row.versus)] = row
    tables = []
    for condition, cells in conditions.items():
        everyone = [str(place.system) for place in ranked if place.condition == condition]
        tables.append(Crosstable(condition, everyone[:most], cells, len(everyone[most:])))
    return tables


def find_side(row: Row) -> int:
    """The side of an even match that its whole interval is on, or 0."""
    return 0 if row.low is None or row.high is None else (row.low > 0.5 + NOISE) - (row.high < 0.5 - NOISE)


def draw_matchups(table: Crosstable, note: str = "") -> str:
    """The shade only repeats the number, so nothing is lost in grey print."""
    cell, step = (88, 48) if table.roomy else (38, 24)
    names = [f"{number}. {shorten(name)}" for number, name in enumerate(table.systems, 1)]
    heads = names if table.roomy else [str(number) for number in range(1, len(names) + 1)]
    left, longest = round(14 + LETTER * max(map(len, names))), LETTER * max(map(len, heads))
    slanted = longest > cell
    top = round(50 + 0.6 * longest * slanted + 6)
    width, height = round(max(left + cell * len(names) + 0.8 * longest * slanted + 2, 420)), top + step * len(names) + 6
    soft, centred = f'fill="{COLOURS["soft"]}"', 'text-anchor="middle"'
    parts = [write_text(table.title, 0, 13, 'font-weight="600"')]
    parts.append(write_text("The win rate of each row against each column", 0, 30, soft))
    for index, (system, name, head) in enumerate(zip(table.systems, names, heads, strict=True)):
        x, y = left + cell * index + cell // 2, top + step * index
        parts.append(write_text(head, x, top - 6, f'transform="rotate(-35 {x} {top - 6})"' if slanted else centred))
        parts.append(write_text(name, left - 6, y + step // 2 + 4, 'text-anchor="end"'))
        for column, opponent in enumerate(table.systems):
            row, x = table.cells.get((system, opponent)), left + cell * column
            lead = 0 if row is None or row.value is None else row.value - 0.5
            colour = COLOURS["grid" if index == column else "corrected" if lead > 0 else "raw"]
            shade = f'fill="{colour}" fill-opacity="{0.6 if index == column else 0.8 * abs(lead):.2f}"'
            parts.append(f'<rect x="{x}" y="{y}" width="{cell}" height="{step}" {shade} stroke="{COLOURS["grid"]}"/>')
            for line, text in enumerate(_describe(row, table.roomy) if row else ()):
                style = 'font-size="10"' if line or not table.roomy else 'font-weight="600"'
                parts.append(write_text(text, x + cell // 2, y + 16 + 13 * line, f"{centred} {style}"))
    held = (
        "Cells give the 95% interval for new cases, and the number of pairs."
        if table.roomy
        else "Cells are percentages."
    )
    top_only = f"The {table.left_out:,} systems that rank lowest are left out." * bool(table.left_out)
    note = " ".join(filter(None, [held, LEGEND, "Systems that never met have an empty cell.", top_only, note]))
    for text in textwrap.wrap(note, round(width / 5.6)):
        height += 14
        parts.append(write_text(text, 0, height - 3, f'font-size="10" {soft}'))
    return wrap_svg(f"{table.title}. {note}", width, height, parts)


def write_briefly(row: Row) -> str:
    """A whole percentage, without its sign."""
    return "?" if row.value is None else write_share(row.value, 1).removesuffix("%") + MARKS[find_side(row)]


def _describe(row: Row, roomy: bool) -> list[str]:
    if not roomy:
        return [write_briefly(row)]
    ends = [] if row.low is None or row.high is None else [write_share(end, 1) for end in (row.low, row.high)]
    value = write_figure(row) or ("disputed" if ends else "no figure")
    return [f"{value} {MARKS[find_side(row)]}".strip(), " to ".join(ends), f"n = {count_pairs(row):,}"]


def count_pairs(row: Row) -> int:
    """Behind a win rate. A corrected one, which has two intervals, counts in `n` only those that people coded."""
    return row.n if row.new_cases_low is None else row.total or 0
