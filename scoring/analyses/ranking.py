"""Scores for a terminal: one ranked table, and then as much detail as was asked for."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from scoring.analyses.scores import is_clear, note_unmarked, rank_systems
from scoring.display.table import Line, Table, TableColumn, mark_basis, write_figure, write_interval
from scoring.display.terminal import Block, list_places, list_results
from scoring.figures.rows import Figures, Place, Results, Row, list_some

Gap = tuple[Row, Place]
"""A difference in accuracy, and whom it subtracts."""


def list_scores(results: Results, *, systems: bool, differences: bool) -> Iterator[Block]:
    """`systems` adds each one's own figures, and `differences` those in every metric."""
    ranked = rank_systems(results)
    gaps = [
        (row, row.place._replace(**{row.key.about[0]: row.key.about[1] or None}))
        for figures in ranked
        for row in figures.under("difference").list_parts("accuracy")
    ]
    blocks: list[Block] = []
    if several := sum(figures["accuracy"].value is not None for figures in ranked) > 1:
        blocks += ["", _tabulate_ranking(ranked, gaps), *_list_bases(ranked)]
        blocks += ["", _tabulate_gaps(gaps)] if gaps and not differences else []
    if systems or not several:
        shown = differences or not several
        blocks += list_places(results, [row for row in results.rows if shown or row.key.under[:1] != ("difference",)])
    if several and not differences and (gaps or not systems):
        blocks += ["", "--detail adds every figure and difference of each system."]
    return list_results(results, blocks)


def _tabulate_ranking(ranked: Sequence[Figures], gaps: Sequence[Gap]) -> Table:
    numbers = {figures.place: number for number, figures in enumerate(ranked, 1)}
    beaten: dict[Place, list[int]] = {place: [] for place in numbers}
    for row, other in gaps:
        if is_clear(row):
            better, worse = (row.place, other) if (row.value or 0) > 0 else (other, row.place)
            beaten[better].append(numbers[worse])
    lines: list[Line] = [
        [
            f"{numbers[figures.place]}. {figures.place.name}",
            write_figure(row := figures["accuracy"]) or "undefined",
            write_interval(row.low, row.high, row.unit),
            write_figure(figures["macro_f1"]),
            row.n,
            *[_write_runs(beaten[figures.place]) or "none"] * bool(gaps),
        ]
        for figures in ranked
    ]
    above = [TableColumn("Clearly above", "")] * bool(gaps)
    return Table("", ["Ranked by accuracy", "Accuracy", "95% interval", "Macro-F1", "n", *above], lines, style="wide")


def _write_runs(numbers: list[int]) -> str:
    """Such as `2, 4-9`."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _list_bases(ranked: Sequence[Figures]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for figures in ranked:
        if badge := mark_basis(figures["accuracy"]):
            names.setdefault(badge.text, []).append(figures.place.name)
    return (f"{basis}: {list_some(own)}." for basis, own in names.items())


def _tabulate_gaps(gaps: Sequence[Gap]) -> Table:
    lines: list[Line] = [
        [
            f"{row.place.name}: {row.title}",
            write_figure(row) or "undefined",
            write_interval(row.low, row.high, row.unit),
            "clear" if is_clear(row) else note_unmarked(row) or row.reason,
        ]
        for row, _ in gaps
    ]
    return Table("", ["Paired difference", "Points", "95% interval", TableColumn("Reading", "")], lines)
