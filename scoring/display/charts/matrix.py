"""A confusion matrix as standalone SVG."""

import textwrap
from collections.abc import Sequence

from scoring.display.charts.leaderboard import COLOURS, escape_xml

CELL, ROW, LETTER, LONGEST = 38, 26, 6.8, 24


def draw_matrix(
    title: str,
    sides: tuple[str, str],
    rows: Sequence[str],
    columns: Sequence[str],
    counts: Sequence[Sequence[float]],
    *,
    shares: bool = False,
    note: str = "",
) -> str:
    """`sides` names the rows and the columns. A cell's shade is its share of its row; with `shares`, so is its text."""
    rows, columns = list(map(shorten, rows)), list(map(shorten, columns))
    left = round(30 + LETTER * max(map(len, rows)))
    top = round(50 + 0.6 * LETTER * max(map(len, columns)))
    width = round(max(left + CELL * len(columns) + 0.8 * LETTER * len(columns[-1]), 1.1 * LETTER * len(title)))
    height, middle = top + ROW * len(rows) + 4, top + ROW * len(rows) // 2
    parts = [
        write_text(title, 0, 13, 'font-weight="600"'),
        write_text(sides[1], left, 32, f'fill="{COLOURS["soft"]}"'),
        write_text(
            sides[0], 11, middle, f'fill="{COLOURS["soft"]}" text-anchor="middle" transform="rotate(-90 11 {middle})"'
        ),
    ]
    for index, name in enumerate(columns):
        x = left + CELL * index + CELL // 2 - 6
        parts.append(write_text(name, x, top - 6, f'transform="rotate(-35 {x} {top - 6})"'))
    for row, (name, cells) in enumerate(zip(rows, counts, strict=True)):
        y = top + ROW * row
        parts.append(write_text(name, left - 6, y + 17, 'text-anchor="end"'))
        for column, count in enumerate(cells):
            x, colour = left + CELL * column, COLOURS["corrected" if row == column else "raw"]
            shade = 0.06 + 0.44 * count / sum(cells) if count else 0
            text = write_share(count, sum(cells)) if shares else f"{count:,}"
            box = f'x="{x}" y="{y}" width="{CELL}" height="{ROW}"'
            parts.append(f'<rect {box} fill="{colour}" fill-opacity="{shade:.2f}" stroke="{COLOURS["grid"]}"/>')
            parts.append(write_text(text, x + CELL // 2, y + 17, 'text-anchor="middle"'))
    for line in textwrap.wrap(note, round(width / 5.6)):
        height += 14
        parts.append(write_text(line, 0, height - 3, f'font-size="10" fill="{COLOURS["soft"]}"'))
    return wrap_svg(f"{title}. {note}", width, height, parts)


def shorten(name: str) -> str:
    return name if len(name) <= LONGEST else f"{name[: LONGEST - 1]}…"


def wrap_svg(title: str, width: int, height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" '
        f'fill="{COLOURS["ink"]}">'
        f"<title>{escape_xml(title)}</title>{''.join(parts)}</svg>"
    )


def write_share(part: float, whole: float) -> str:
    """Rounding never hides an error."""
    if not whole:
        return "\N{EN DASH}"
    share = part / whole
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def write_text(text: str, x: int, y: int, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape_xml(text)}</text>'
