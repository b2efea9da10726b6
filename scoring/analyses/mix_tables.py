"""A mix as tables and as a plot."""

from collections.abc import Iterator, Sequence

from annotation.codebook import MultipleField
from scoring.analyses.mix import Mix, Quantity
from scoring.display.charts.mix import Bar, draw_mix
from scoring.display.table import Cell, Line, Table, TableColumn, cover, write_interval, write_value
from scoring.display.terminal import Block, list_heading, list_warnings
from scoring.figures.corrected import MAPPER_ONLY
from scoring.figures.rows import Row


def tabulate_groups(mix: Mix) -> Table:
    """A line for each group, and a column for each quantity."""
    lines = []
    if mix.overlap:
        lines.append([Cell("Reference", style="variant"), Cell(), *(Cell(_write_reference(q)) for q in mix.quantities)])
    for group in [None, *mix.rank_groups()]:
        for suffix, variant in mix.variants.items():
            first, cells = (
                mix.find(mix.quantities[0], group, suffix),
                [Cell(mix.find(q, group, suffix)) for q in mix.quantities],
            )
            name = Cell(mix.name_group(group), notes=[variant], style="variant" * bool(suffix))
            size = Cell(first.n, notes=[None if first.complete else f"of {first.total:,}"])
            lines.append([name, size, *(cover(cells, text=first.reason) if first.value is None else cells)])
    columns = ["Group", f"{mix.subject.capitalize()}s", *(q.title for q in mix.quantities)]
    return Table("Share of each label", columns, lines, style="dense")


def tabulate_across(mix: Mix, quantities: Sequence[Quantity]) -> Table:
    lines: list[Line] = [
        [Cell(quantity.title, notes=[variant]), *line]
        for quantity in quantities
        for variant, line in _summarise(mix, quantity)
    ]
    return Table("Across groups", ["Figure", TableColumn("Set", ""), "Median", "Quartiles", "Groups"], lines)


def _summarise(mix: Mix, quantity: Quantity) -> Iterator[tuple[str, tuple[str, Row, str, int]]]:
    """For each variant: the median and quartiles of all groups and of each set, and the difference between the sets."""
    for suffix, variant in mix.variants.items():
        for name in [None, *mix.sets]:
            median, first, third = (mix.find(quantity, name, f"_{part}{suffix}") for part in ("median", "q1", "q3"))
            yield variant, (name or "All groups", median, write_interval(first.value, third.value, "share"), median.n)
        for row in (mix.find(quantity, name, f"_difference{suffix}") for name in mix.sets[:1]):
            yield variant, (f"{row.group} minus {row.versus}, in points", row, "", row.n)


def list_mix(mix: Mix, *, shares: bool = False) -> Iterator[Block]:
    """For a terminal. With a reference, each group has one line, unless `shares` asks for its labels too."""
    detailed = shares or not mix.overlap
    tables = [
        _tabulate(mix, mix.name_group(group), [(each.title, each, group) for each in mix.quantities])
        for group in [None, *(mix.groups if detailed else [])]
    ]
    if mix.overlap and mix.groups:
        tables.append(_tabulate(mix, "Overlap with the reference", [(g, mix.overlap, g) for g in mix.rank_groups()]))
    for each in mix.quantities[: None if detailed else 1] if mix.groups else ():
        lines: list[Line] = [
            [line[0] + f" ({variant.lower()})" * bool(variant), *line[1:]] for variant, line in _summarise(mix, each)
        ]
        tables.append(Table("", [f"{each.title}, across groups", "Median", "Quartiles", "n"], lines))
    notes = ["Across groups, n counts groups and the intervals resample them."] * bool(mix.groups)
    notes += ["--shares adds each group's share of each label."] * bool(mix.groups and not detailed)
    reasons = (row.reason for row in mix.rows if detailed or row.key.name == "overlap")
    notes += dict.fromkeys(reason for reason in reasons if reason and reason not in (mix.obstacles or ()))
    yield from list_heading(mix)
    blocks: list[Block] = [*tables, *notes]
    for block in blocks:
        yield from ("", block)
    yield from list_warnings(mix.warnings)


def _tabulate(mix: Mix, title: str, entries: Sequence[tuple[str, Quantity, str | None]]) -> Table:
    references, lines = any(quantity.reference is not None for _, quantity, _ in entries), list[Line]()
    for name, quantity, group in entries:
        rows = [mix.find(quantity, group, suffix) for suffix in mix.variants]
        lines.append([name, *rows, *[_write_reference(quantity)] * references, max(row.n for row in rows)])
    return Table(
        title, [title, *(t or "Value" for t in mix.variants.values()), *["Reference"] * references, "n"], lines
    )


def _write_reference(quantity: Quantity) -> str:
    return "" if quantity.reference is None else write_value(quantity.reference, "share")


def plot_mix(mix: Mix) -> str:
    bars = [_make_bar(mix, group) for group in [None, *mix.rank_groups()]]
    if isinstance(mix.field, MultipleField):  # its shares overlap, so they cannot be stacked
        bars = [
            Bar(f"{bar.name}: {label.title}", [share * (n == index) for n, share in enumerate(bar.shares)])
            for bar in bars
            for index, label in enumerate(mix.labels)
        ]
    reference = [Bar("Reference", [label.reference or 0 for label in mix.labels])] if mix.overlap else []
    return draw_mix(mix.heading[0], [label.title for label in mix.labels], reference + bars)


def _make_bar(mix: Mix, group: str | None) -> Bar:
    raw = mix.corrected and mix.find(mix.labels[0], group).value is None
    rows = [mix.find(label, group, MAPPER_ONLY if raw else "") for label in mix.labels]
    note = " (mapper only)" if raw else "" if rows[0].complete or rows[0].basis == "sample" else " (incomplete)"
    return Bar(
        mix.name_group(group) + note,
        [row.value or 0 for row in rows],
        mix.find(mix.overlap, group) if mix.overlap else None,
        mix.find(mix.overlap, group, MAPPER_ONLY) if mix.overlap and mix.corrected else None,
    )
