"""Plots of each system's score with its interval for new cases: by itself, or mapper-only beside corrected."""

import math
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import count
from typing import NamedTuple

from scoring.display.table import write_figure, write_interval, write_tick
from scoring.figures.corrected import Leaderboard
from scoring.figures.rows import Row
from scoring.stats.statistic import Statistic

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


class _Mark(NamedTuple):
    kind: str
    row: Row
    low: float | None
    high: float | None


def draw_leaderboard(board: Leaderboard, note: str = "", even: float | None = None) -> str:
    """Standalone SVG of one statistic, highest first. `even` is a value to rule a line at, such as a win rate's half.

    Colours are attributes, which a page's CSS overrides through the classes ink, soft, grid, raw and corrected.
    """
    systems = [
        [
            _Mark(kind, row, row.new_cases_low, row.new_cases_high)
            for kind, row in (("raw", three.mapper), ("corrected", three.corrected))
        ]
        for three in board.ranked
    ]
    return _draw_plot(board.statistic, systems, note, even, both=True)


def draw_ranking(statistic: Statistic, rows: Sequence[Row], note: str = "", even: float | None = None) -> str:
    """As `draw_leaderboard`, for one row a system, in the order given."""
    return _draw_plot(statistic, [[_Mark("corrected", row, row.low, row.high)] for row in rows], note, even, both=False)


def _draw_plot(statistic: Statistic, systems: list[list[_Mark]], note: str, even: float | None, *, both: bool) -> str:
    names = [_wrap_name(marks[0].row.place.name) for marks in systems]
    left = 28 + LETTER * max((_measure(line) for lines in names for line in lines), default=0)
    ends = [end for marks in systems for mark in marks for end in (mark.row.value, mark.low, mark.high, even)]
    axis = _fit_axis([end for end in ends if end is not None], statistic.bounds[1], max(left, 90))
    top, step = TOP if both else 8, STEP if both or any(lines[1:] for lines in names) else 26
    bottom = top + step * len(systems)
    parts = _draw_legend(axis.left) * both + _draw_axis(axis, top, bottom, statistic.unit)
    if even is not None:
        rule = f'd="M{axis.place(even)} {top}V{bottom}" stroke="{COLOURS["soft"]}" stroke-dasharray="3 3"'
        parts.append(f'<path class="even" {rule}/>')
    for index, (marks, lines) in enumerate(zip(systems, names, strict=True)):
        parts.append(_draw_system(marks, lines, axis, top + step * (index + 0.5)))
    caption = f"{statistic.title}, with 95% intervals for new cases"
    parts.append(_write(caption, (axis.left + WIDTH - RIGHT) / 2, bottom + 38, "soft", "middle"))
    height = bottom + 48
    for line in textwrap.wrap(note, 130):
        height += 16
        parts.append(_write(line, WIDTH / 2, height - 10, "soft", "middle"))
    size = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}"'
    title = f"{caption}{': mapper only and corrected' * both}. {note}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="leaderboard-plot" role="img" {size} '
        f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12">'
        f"<title>{escape_xml(title)}</title>{''.join(parts)}</svg>"
    )


def _fit_axis(ends: Sequence[float], highest: float, left: float) -> _Axis:
    low, high = min(ends, default=0), max(ends, default=1)
    step = next(
        step for power in count(-2) for step in (10**power, 2 * 10**power, 5 * 10**power) if high - low <= 7 * step
    )
    start = min(math.floor(low / step + 1e-9) * step, highest - step)
    return _Axis(start, max(math.ceil(high / step - 1e-9) * step, start + step), step, left)


def _draw_axis(axis: _Axis, top: int, bottom: int, unit: str) -> list[str]:
    parts = []
    for index in range(round((axis.high - axis.low) / axis.step) + 1):
        x = axis.place(value := axis.low + index * axis.step)
        parts.append(f'<path class="grid" d="M{x} {top}V{bottom}" stroke="{COLOURS["grid"]}"/>')
        parts.append(_write(write_tick(value, unit), x, bottom + 16, "soft", "middle"))
    return parts


def _draw_legend(left: float) -> list[str]:
    parts = []
    for offset, kind, name in ((0, "raw", "Mapper only"), (140, "corrected", "Corrected")):
        x = round(left + offset, 1)
        parts += [_draw_mark(kind, x + 15, (x, x + 30), 18), _write(name, x + 38, 22, "ink")]
    return parts


def _draw_system(marks: Sequence[_Mark], lines: list[str], axis: _Axis, y: float) -> str:
    top = y + 4 - 7 * (len(lines) - 1)
    parts = [_write(line, axis.left - 18, top + 14 * index, "ink", "end") for index, line in enumerate(lines)]
    for index, mark in enumerate(marks):
        level, value = y + 14 * index - 7 * (len(marks) - 1), mark.row.value
        span = None if mark.low is None or mark.high is None else (axis.place(mark.low), axis.place(mark.high))
        parts.append(_draw_mark(mark.kind, None if value is None else axis.place(value), span, level))
        parts.append(_write(_describe(mark), WIDTH - RIGHT + 14, level + 4, mark.kind))
    return f"<g><title>{escape_xml(marks[0].row.place.name)}</title>{''.join(parts)}</g>"


def _describe(mark: _Mark) -> str:
    row, interval = mark.row, write_interval(mark.low, mark.high, mark.row.unit)
    if interval and row.value is None:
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
