"""Scores for a terminal: one ranked table, and then as much detail as was asked for."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from scoring.analyses.contrasts import tabulate_contrasts
from scoring.analyses.pairs import list_standings
from scoring.analyses.scope import TAG
from scoring.analyses.scores import is_clear, list_headlines, note_unmarked, rank_systems
from scoring.display.table import Line, Table, TableColumn, mark_basis, write_figure, write_interval
from scoring.display.terminal import Block, list_places, list_results
from scoring.figures.contrasts import CONTRAST
from scoring.figures.rows import Figures, Place, Results, Row, list_some
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic

Gap = tuple[Row, Place]
"""A difference in the leading statistic, and whom it subtracts."""


def list_scores(results: Results, *, systems: bool, differences: bool) -> Iterator[Block]:
    """`systems` adds each one's own figures, and `differences` those in every metric."""
    ranked, headlines = rank_systems(results), list_headlines(results.statistics)
    paired = results.subject == "pair"
    gaps = [
        (row, row.place._replace(**{row.key.about[0]: row.key.about[1] or None}))
        for figures in ranked
        for row in figures.under("difference").list_parts(STRENGTH if paired else headlines[0].key)
    ]
    blocks: list[Block] = []
    if several := sum(figures.lead.value is not None for figures in ranked) > 1:
        blocks += list_standings(ranked) if paired else ["", _tabulate_ranking(ranked, gaps, headlines)]
        blocks += _list_bases(ranked)
        blocks += ["", _tabulate_gaps(gaps)] if gaps and not differences else []
    if systems or not several:
        shown = differences or not several
        apart = [(CONTRAST,), *[("difference",)] * (not shown)]
        rows = [row for row in results.rows if row.key.under[:1] not in apart]
        tagged = [figures.lead for figures in results.by_place().values() if _is_by_tag(figures.lead)]
        blocks += list_places(results, [row for row in rows if not (tagged and row.group)])
        blocks += ["", _tabulate_tags(tagged)] if tagged else []
    for table in tabulate_contrasts(results, results.statistics).split(2, 2) if results.contrast else ():
        blocks += ["", f"Contrast: {results.contrast}", table]
    if several and not differences and (gaps or not systems):
        blocks += ["", "--detail adds every figure and difference of each system."]
    return list_results(results, blocks)


def _is_by_tag(row: Row) -> bool:
    return bool(row.group) and row.by == TAG and row.field == row.key.name


def _tabulate_tags(leads: Sequence[Row]) -> Table:
    """One table, since a rubric has dozens of tags."""
    lines: list[Line] = [
        [
            f"{row.group}: {row.place._replace(group=None).name}",
            write_figure(row) or "undefined",
            write_interval(row.low, row.high, row.unit),
            f"{row.n:,}" if row.complete else f"{row.n:,} of {row.total:,}",
        ]
        for row in leads
    ]
    return Table("", ["By tag", "Score", "95% interval", "n"], lines, style="wide")


def _tabulate_ranking(ranked: Sequence[Figures], gaps: Sequence[Gap], headlines: Sequence[Statistic]) -> Table:
    numbers = {figures.place: number for number, figures in enumerate(ranked, 1)}
    beaten: dict[Place, list[int]] = {place: [] for place in numbers}
    for row, other in gaps:
        if is_clear(row):
            better, worse = (row.place, other) if (row.value or 0) > 0 else (other, row.place)
            beaten[better].append(numbers[worse])
    lines: list[Line] = [
        [
            f"{numbers[figures.place]}. {figures.place.name}",
            write_figure(row := figures.lead) or "undefined",
            write_interval(row.low, row.high, row.unit),
            *(write_figure(figures[each.key]) for each in headlines[1:]),
            row.n,
            *[_write_runs(beaten[figures.place]) or "none"] * bool(gaps),
        ]
        for figures in ranked
    ]
    above = [TableColumn("Clearly above", "")] * bool(gaps)
    first, *others = (each.title for each in headlines)
    by = "Ranked by accuracy" if headlines[0].key == "accuracy" else "Highest first"
    return Table("", [by, first, "95% interval", *others, "n", *above], lines, style="wide")


def _write_runs(numbers: list[int]) -> str:
    """Such as `2, 4-9`."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _list_bases(ranked: Sequence[Figures]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for figures in ranked:
        if badge := mark_basis(figures.lead):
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
    return Table(
        "",
        [
            "Paired difference",
            "Points" if gaps[0][0].unit == "points" else "Value",
            "95% interval",
            TableColumn("Reading", ""),
        ],
        lines,
    )
