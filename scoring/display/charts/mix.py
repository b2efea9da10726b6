"""The mix plot: a stacked bar for each group, and beside it the overlap with the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scoring.display.charts.leaderboard import COLOURS, escape_xml
from scoring.display.table import write_interval, write_value
from scoring.figures.rows import Row

WIDTH, LEFT, STEP, AXIS, SPAN, LONGEST = 1100, 250, 22, 730, 200, 34
# Paul Tol's "muted" scheme, which colour-blind readers can tell apart, and a grey for what is left.
PALETTE = ("#332288", "#88ccee", "#44aa99", "#117733", "#999933", "#ddcc77", "#cc6677", "#882255", "#aa4499", "#bbbbbb")


@dataclass(frozen=True)
class Bar:
    name: str
    shares: Sequence[float]
    overlap: Row | None = None
    mapper_overlap: Row | None = None


def draw_mix(title: str, labels: Sequence[str], bars: Sequence[Bar]) -> str:
    """Standalone SVG. A page's CSS overrides its colours through the classes ink, soft, grid, raw and corrected."""
    labels, bars = _merge_rare(labels, bars)
    overlaps = any(bar.overlap for bar in bars)
    length, top = (AXIS - 40 if overlaps else WIDTH - 30) - LEFT, 66 + 20 * -(-len(labels) // 4)
    bottom = top + STEP * len(bars)
    parts = [_write(title, 0, 16, "ink", weight=600), _write("Share", LEFT, top - 10, "soft")]
    for index, label in enumerate(labels):
        x, y = WIDTH // 4 * (index % 4), 32 + 20 * (index // 4)
        parts.append(f'<rect x="{x}" y="{y}" width="12" height="12" fill="{PALETTE[index]}"/>')
        parts.append(_write(_shorten(label), x + 18, y + 10, "ink"))
    parts += _draw_axis(LEFT, length, top, bottom)
    if overlaps:
        key = ": ● corrected, ◆ mapper only" if any(bar.mapper_overlap for bar in bars) else ""
        parts += [
            _write(f"Overlap, with 95% interval{key}", AXIS, top - 10, "soft"),
            *_draw_axis(AXIS, SPAN, top, bottom),
        ]
    for index, bar in enumerate(bars):
        parts += _draw_bar(bar, labels, length, top + STEP * index) + _draw_overlap(bar, top + STEP * index + STEP // 2)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="mix-plot" role="img" viewBox="0 0 {WIDTH} {bottom + 24}" '
        f'width="{WIDTH}" height="{bottom + 24}" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12">'
        f"<title>{escape_xml(title)}</title>{''.join(parts)}</svg>"
    )


def _merge_rare(labels: Sequence[str], bars: Sequence[Bar]) -> tuple[Sequence[str], Sequence[Bar]]:
    """There are only so many colours that a reader can tell apart."""
    if len(labels) <= len(PALETTE):
        return labels, bars
    order = sorted(range(len(labels)), key=lambda index: -sum(bar.shares[index] for bar in bars))
    kept, rest = sorted(order[: len(PALETTE) - 1]), order[len(PALETTE) - 1 :]
    return [*(labels[index] for index in kept), f"{len(rest)} rarer labels"], [
        replace(bar, shares=[*(bar.shares[i] for i in kept), sum(bar.shares[i] for i in rest)]) for bar in bars
    ]


def _draw_axis(left: int, length: int, top: int, bottom: int) -> list[str]:
    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        x = left + share * length
        parts.append(f'<path class="grid" d="M{x:g} {top}V{bottom}" stroke="{COLOURS["grid"]}"/>')
        parts.append(_write(f"{share:.0%}", x, bottom + 16, "soft", "middle"))
    return parts


def _draw_bar(bar: Bar, labels: Sequence[str], length: int, y: int) -> list[str]:
    parts, x = [_write(_shorten(bar.name), LEFT - 10, y + 15, "ink", "end")], float(LEFT)
    for label, share, colour in zip(labels, bar.shares, PALETTE, strict=False):
        if width := length * share / max(sum(bar.shares), 1):  # corrected shares can add up to a little over 1
            hint = escape_xml(f"{bar.name}: {label}, {write_value(share, 'share')}")
            box = f'x="{x:.1f}" y="{y + 3}" width="{width:.1f}" height="{STEP - 6}"'
            parts.append(f'<rect {box} fill="{colour}"><title>{hint}</title></rect>')
            x += width
    return parts


def _draw_overlap(bar: Bar, y: int) -> list[str]:
    parts = []
    if (raw := bar.mapper_overlap) and raw.value is not None:
        diamond = f"M{AXIS + SPAN * raw.value:.1f} {y - 5}l5 5l-5 5l-5 -5z"
        parts.append(f'<path class="raw" d="{diamond}" fill="{COLOURS["raw"]}"/>')
    if not (row := bar.overlap):
        return parts
    if row.value is None:
        return [*parts, _write("no figure", AXIS + SPAN + 14, y + 4, "soft")]
    marks, text = f'<circle cx="{AXIS + SPAN * row.value:.1f}" cy="{y}" r="3"/>', write_value(row.value, "share")
    if row.low is not None and row.high is not None:
        marks += f'<path d="M{AXIS + SPAN * row.low:.1f} {y}H{AXIS + SPAN * row.high:.1f}" stroke-width="2"/>'
        text += f" ({write_interval(row.low, row.high, 'share')})"
    parts.append(f'<g class="corrected" fill="{COLOURS["corrected"]}" stroke="{COLOURS["corrected"]}">{marks}</g>')
    return [*parts, _write(text, AXIS + SPAN + 14, y + 4, "ink")]


def _shorten(name: str) -> str:
    return name if len(name) <= LONGEST else f"{name[: LONGEST // 2]}…{name[1 - LONGEST // 2 :]}"


def _write(text: str, x: float, y: float, kind: str, anchor: str = "start", weight: int = 400) -> str:
    place = f'x="{x:g}" y="{y:g}" text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text class="{kind}" {place} fill="{COLOURS[kind]}">{escape_xml(text)}</text>'
