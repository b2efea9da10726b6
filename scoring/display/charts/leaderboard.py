"""The leaderboard plot: each system's mapper-only and corrected score, with intervals for new cases."""

import math
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import count

from scoring.display.table import write_figure, write_interval, write_tick
from scoring.figures.corrected import Leaderboard, ThreeScores
from scoring.figures.rows import Row

WIDTH, TOP, STEP, RIGHT, LETTER, LINE = 980, 44, 40, 205, 7.4, 40
COLOURS = {"ink": "#172424", "soft": "#4f6060", "grid": "#d9e0e0", "raw": "#b4530a", "corrected": "#0f6b6b"}


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    step: float
    left: float

    def place(self, value: float) -> float:
        return round(self.left + (value - self.low) / (self.high - self.low) * (WIDTH - RIGHT - self.left), 1)


def draw_leaderboard(board: Leaderboard, note: str = "") -> str:
    """Standalone SVG of one statistic, highest first.

    Colours are attributes, which a page's CSS overrides through the classes ink, soft, grid, raw and corrected.
    """
    systems, title = board.ranked, board.statistic.title
    names = [_wrap_name(system.corrected.place.name) for system in systems]
    left = 28 + LETTER * max((_measure(line) for lines in names for line in lines), default=0)
    axis, bottom = _fit_axis(board, max(left, 90)), TOP + STEP * len(systems)
    parts = _draw_legend(axis.left) + _draw_axis(axis, bottom, board.statistic.unit)
    for index, (system, lines) in enumerate(zip(systems, names, strict=True)):
        parts.append(_draw_system(system, lines, axis, TOP + STEP * (index + 0.5)))
    caption = f"{title}, with 95% intervals for new cases"
    parts.append(_write(caption, (axis.left + WIDTH - RIGHT) / 2, bottom + 38, "soft", "middle"))
    height = bottom + 48
    for line in textwrap.wrap(note, 130):
        height += 16
        parts.append(_write(line, WIDTH / 2, height - 10, "soft", "middle"))
    size = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="leaderboard-plot" role="img" {size} '
        f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12">'
        f"<title>{escape_xml(caption)}: mapper only and corrected. {escape_xml(note)}</title>{''.join(parts)}</svg>"
    )


def _fit_axis(board: Leaderboard, left: float) -> _Axis:
    rows = [row for system in board.systems for row in (system.mapper, system.corrected)]
    ends = [end for row in rows for end in (row.value, row.new_cases_low, row.new_cases_high) if end is not None]
    low, high = min(ends, default=0), max(ends, default=1)
    step = next(
        step for power in count(-2) for step in (10**power, 2 * 10**power, 5 * 10**power) if high - low <= 7 * step
    )
    start = min(math.floor(low / step + 1e-9) * step, board.statistic.bounds[1] - step)
    return _Axis(start, max(math.ceil(high / step - 1e-9) * step, start + step), step, left)


def _draw_axis(axis: _Axis, bottom: int, unit: str) -> list[str]:
    parts = []
    for index in range(round((axis.high - axis.low) / axis.step) + 1):
        x = axis.place(value := axis.low + index * axis.step)
        parts.append(f'<path class="grid" d="M{x} {TOP}V{bottom}" stroke="{COLOURS["grid"]}"/>')
        parts.append(_write(write_tick(value, unit), x, bottom + 16, "soft", "middle"))
    return parts


def _draw_legend(left: float) -> list[str]:
    parts = []
    for offset, kind, name in ((0, "raw", "Mapper only"), (140, "corrected", "Corrected")):
        x = round(left + offset, 1)
        parts += [_draw_mark(kind, x + 15, (x, x + 30), 18), _write(name, x + 38, 22, "ink")]
    return parts


def _draw_system(system: ThreeScores, lines: list[str], axis: _Axis, y: float) -> str:
    top = y + 4 - 7 * (len(lines) - 1)
    parts = [_write(line, axis.left - 18, top + 14 * index, "ink", "end") for index, line in enumerate(lines)]
    for kind, row, bounds, level in (
        ("raw", system.mapper, (), y - 7),
        ("corrected", system.corrected, system.bounds, y + 7),
    ):
        low, high = row.new_cases_low, row.new_cases_high
        span = None if low is None or high is None else (axis.place(low), axis.place(high))
        parts.append(_draw_mark(kind, None if row.value is None else axis.place(row.value), span, level))
        parts.append(_write(_describe(row, bounds), WIDTH - RIGHT + 14, level + 4, kind))
    return f"<g><title>{escape_xml(system.corrected.place.name)}</title>{''.join(parts)}</g>"


def _describe(row: Row, bounds: Sequence[Row]) -> str:
    interval = write_interval(row.new_cases_low, row.new_cases_high, row.unit)
    if bounds:
        return f"{interval}, disputed"
    return "no figure" if row.value is None else write_figure(row) + (f" ({interval})" if interval else "")


def _draw_mark(kind: str, x: float | None, span: tuple[float, float] | None, y: float) -> str:
    """A diamond for the mapper and a disc for the correction, so that they differ in grey print too."""
    dashes = ' stroke-dasharray="4 3"' if x is None else ""
    line = f'<path d="M{span[0]} {y}H{span[1]}" stroke-width="2"{dashes}/>' if span else ""
    point = f'<path d="M{x} {y - 4}l4 4l-4 4l-4 -4z"/>' if kind == "raw" else f'<circle cx="{x}" cy="{y}" r="4"/>'
    colour = COLOURS[kind]
    return f'<g class="{kind}" fill="{colour}" stroke="{colour}">{line}{"" if x is None else point}</g>'


def _write(text: str, x: float, y: float, kind: str, anchor: str = "start") -> str:
    place = f'x="{x:g}" y="{y:g}" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place} fill="{COLOURS[kind]}">{escape_xml(text)}</text>'


def _wrap_name(name: str) -> list[str]:
    """At most two lines. Long names tend to differ at the end, so it is the middle that is cut."""
    width = max(LINE * len(name) // max(_measure(name), 1), 2)
    if len(lines := textwrap.wrap(name, width)) <= 2:
        return lines
    return [name[:width], name[width:] if len(name) <= 2 * width else "…" + name[1 - width :]]


def _measure(text: str) -> int:
    return math.ceil(sum(1.7 if unicodedata.east_asian_width(c) in "WF" else 1.2 if c.isupper() else 1 for c in text))


def escape_xml(text: str) -> str:
    """XML has no way to write most control characters."""
    return escape("".join(c if c.isprintable() else " " for c in text))
