"""A pairwise study's tables: the ranking, and who beats whom."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby

from scoring.analyses.corrected import list_corrected, tabulate_sides
from scoring.analyses.scores import tabulate_leaderboard
from scoring.display.charts.matchups import MARKS, Crosstable, count_pairs, cross_systems, find_side, write_briefly
from scoring.display.table import (
    Cell,
    Line,
    Table,
    TableColumn,
    for_new_cases,
    write_estimate,
    write_figure,
    write_interval,
)
from scoring.display.terminal import Block
from scoring.figures.corrected import Corrected, Leaderboard, ThreeScores
from scoring.figures.differences import MOST_FOR_ALL_PAIRS
from scoring.figures.rows import Figures, Row
from scoring.stats.pairs import STRENGTH, WIN_RATE
from scoring.stats.statistic import Statistic

ACROSS = 8
"""The most systems whose win rates against each other fit across a terminal."""
EVEN = {STRENGTH: 0.0, WIN_RATE: 0.5}
"""Each statistic of a system that is neither better nor worse than the rest."""
SHADES = 4
SAME_STRATA = (
    "People only keeps the sample's strata, so after a draw by the mapper's verdict it may equal Corrected. "
    "The labels' worth is against a simple random sample."
)


def write_wins(row: Row) -> str:
    return f"of {row.n:,}" if row.numerator is None else f"{row.numerator:,} of {row.n:,}"


def split_conditions(systems: Sequence[Figures]) -> list[list[Figures]]:
    """Each has a fit of its own."""
    conditions = dict.fromkeys(figures.place.condition for figures in systems)
    return [[figures for figures in systems if figures.place.condition == condition] for condition in conditions]


def _tabulate_strengths(systems: Iterable[Sequence[Row]]) -> Table:
    """For a terminal, which has no room for what `tabulate_ranking` adds."""
    lines: list[Line] = []
    for number, (strength, rate) in enumerate(systems, 1):
        cells = ((write_figure(row) or "none", write_interval(row.low, row.high, row.unit)) for row in (strength, rate))
        lines.append([_number(number, strength), *(text for both in cells for text in both), rate.n])
    return Table("", ["By strength", "Strength", "95% interval", "Win rate", "95% interval", "n"], lines, style="wide")


def _number(rank: int, strength: Row) -> str:
    """A system without a strength has no rank."""
    return f"{rank}. " * (strength.value is not None) + strength.place.name


def tabulate_ranking(
    systems: Sequence[Figures], statistics: Sequence[Statistic], mappers: Sequence[str], link: Callable[[str], str]
) -> Table:
    """The leaderboard of win rates, with each strength before it on an axis around 0."""
    board, strengths = tabulate_leaderboard(systems, statistics, mappers, link), [own[STRENGTH] for own in systems]
    reach = max(math.ceil(max(abs(end or 0) for row in strengths for end in (row.value, row.low, row.high))), 1)
    plot = TableColumn("Strength, plotted from", "plot", axis=(-reach, reach), unit="number")
    name, *others = (replace(each, title="Pairs covered") if each.style == "apart" else each for each in board.columns)
    lines: list[Line] = []
    for row, (system, rate, *rest) in zip(strengths, board.lines, strict=True):
        cells = [Cell(row, style="lead"), Cell(row)]
        if row.value is None:
            cells = [Cell(aside="No strength", notes=[row.reason], style="remark", span=2), Cell()]
        if isinstance(won := rate.content, Row) and won.numerator is not None:
            rate = replace(rate, notes=[f"won {write_wins(won)}"])
        lines.append([system, *cells, rate, *rest])
    return Table("Ranking", [name, "Strength", plot, *others], lines, style="ranking stacked")


def cross_scores(systems: Sequence[Figures], most: int = MOST_FOR_ALL_PAIRS) -> list[Crosstable]:
    """Of systems in the order of their ranking."""
    return cross_systems([own.place for own in systems], (r for own in systems for r in own.list_parts(WIN_RATE)), most)


def cross_corrected(results: Corrected) -> list[Crosstable]:
    """None for a condition that has no corrected figure, or so many systems that only some match-ups have one."""
    ranked = [three.corrected.place for three in rank_boards(results)[WIN_RATE].systems]
    tables = cross_systems(ranked, (for_new_cases(three.corrected) for three in results.matchups), MOST_FOR_ALL_PAIRS)
    figured = {three.corrected.condition for three in results.matchups if three.corrected.low is not None}
    return [table for table in tables if table.condition in figured and not table.left_out]


def tabulate_matchups(table: Crosstable, show: Callable[[Row | None], Cell], *, named: bool = False) -> Table:
    """Each line's win rate against each column's system. Unless they are `named`, columns are headed by its number."""
    names = table.systems if named else [f"{number}. {name}" for number, name in enumerate(table.systems, 1)]
    lines: list[Line] = [
        [name, *(show(table.cells.get((own, other))) for other in table.systems)]
        for name, own in zip(names, table.systems, strict=True)
    ]
    heads = names if named else map(str, range(1, len(names) + 1))
    return Table(table.title, ["Win rate against", *heads], lines, style="matrix")


def shade_matchups(table: Crosstable, link: Callable[[str], str]) -> Table:
    """For a page. Of many systems a cell has only its percentage, and the rest when it is pointed at."""

    def show(row: Row | None) -> Cell:
        if row is None:
            return Cell(aside="–", style="unmet")
        pairs, lead = f"n = {count_pairs(row):,}", 0 if row.value is None else row.value - 0.5
        depth = min(round(2 * abs(lead) * SHADES), SHADES)
        style = f"{'won' if lead > 0 else 'lost'}-{depth}" if depth else "even"
        if not table.roomy:
            hint = f"{row.system} against {row.versus}: {write_estimate(row)}, {pairs}"
            return Cell(write_briefly(row), style=style, hint=hint)
        interval = write_interval(row.low, row.high, row.unit)
        if row.value is None:
            return Cell(aside="Disputed" if interval else "No verdict", notes=[interval, pairs])
        return Cell(row, f"{write_figure(row)} {MARKS[find_side(row)]}".strip(), notes=[interval, pairs], style=style)

    shaded = tabulate_matchups(table, show, named=table.roomy)
    for index, (line, system) in enumerate(zip(shaded.lines, table.systems, strict=True), 1):
        line[0], line[index] = replace(line[0], link=link(system)), Cell(style="itself")
    shaded.style = "crosstable" + " crowded" * (not table.roomy)
    return shaded


def tabulate_opponents(systems: Sequence[Figures], link: Callable[[str], str]) -> Table:
    """One system's win rate against each that it met, under each condition."""
    lines: list[Line] = [
        [
            Cell(row.place._replace(system=row.versus), link=link(str(row.versus))),
            row,
            row,
            f"weighted, {write_wins(row)}" if row.numerator is None and row.n else write_wins(row),
        ]
        for figures in systems
        for row in figures.list_parts(WIN_RATE)
    ]
    return Table("Against each opponent", ["Opponent", "Win rate", TableColumn("Plotted from", "plot"), "Wins"], lines)


class _Ranked(Leaderboard):
    @property
    def ranked(self) -> list[ThreeScores]:
        return self.systems


def rank_boards(results: Corrected) -> dict[str, Leaderboard]:
    """All in one order: within each condition, by corrected strength, or as the mapper ranks them if there is none.

    A system without one comes first if it wins every pair, and otherwise last.
    """
    if not {WIN_RATE, STRENGTH} <= set(results.boards):
        return results.boards
    rates, strengths = (results.boards[key].systems for key in (WIN_RATE, STRENGTH))
    conditions = list(dict.fromkeys(three.corrected.condition for three in rates))
    fitted = {three.corrected.condition for three in strengths if three.corrected.low is not None}

    def rank(index: int) -> tuple[int, int, float]:
        rate, strength = rates[index], strengths[index]
        start = conditions.index(condition := rate.corrected.condition)
        if condition in fitted and strength.corrected.low is not None:
            return start, 1, strength.rank
        return (start, 0, 0) if rate.corrected.low is None else (start, 0 if rate.rank == -1 else 2, rate.rank)

    order = sorted(range(len(rates)), key=rank)
    return {
        key: _Ranked(board.statistic, [board.systems[index] for index in order], board.pairs, None)
        for key, board in results.boards.items()
    }


def list_meetings(results: Corrected) -> list[ThreeScores]:
    """Each match-up once, from the side of the system that ranks higher."""
    ranks = {three.corrected.place: n for n, three in enumerate(rank_boards(results)[WIN_RATE].systems)}

    def rank(three: ThreeScores) -> tuple[int, int]:
        place = three.corrected.place
        return ranks[place], ranks[place._replace(system=three.corrected.versus)]

    return sorted((three for three in results.matchups if rank(three)[0] < rank(three)[1]), key=rank)


def tabulate_corrected_meetings(results: Corrected) -> Table:
    table = tabulate_sides("Win rates in each match-up", meetings := list_meetings(results))
    for line, three in zip(table.lines, meetings, strict=True):
        line[0] = Cell(f"{three.corrected.system} against {three.corrected.versus}", notes=[three.corrected.condition])
    table.columns[0], table.style = replace(table.columns[0], title="Win rate of"), "stacked"
    return table


def list_corrected_standings(results: Corrected) -> Iterator[Block]:
    """For a terminal: any ranking by strength, and then every system in its order."""
    if results.subject != "pair" or STRENGTH not in results.boards:
        return list_corrected(results)
    ranked = copy(results)
    ranked.boards, blocks = rank_boards(results), list[Block]()
    strengths, rates = (ranked.boards[key].systems for key in (STRENGTH, WIN_RATE))
    for _, own in groupby(zip(strengths, rates, strict=True), lambda both: both[0].corrected.condition):
        rows = [[for_new_cases(three.corrected) for three in both] for both in own]
        if any(strength.value is not None for strength, _ in rows):
            blocks += ["", "Corrected, with intervals for new cases", _tabulate_strengths(rows)]
    stratified = any(three.corrected.worth is not None for three in rates)
    return list_corrected(ranked, blocks + ["", *textwrap.wrap(SAME_STRATA, 80)] * stratified)


def list_standings(systems: Sequence[Figures]) -> Iterator[Block]:
    """For a terminal."""
    for own in split_conditions(systems):
        yield from ("", _tabulate_strengths((each[STRENGTH], each[WIN_RATE]) for each in own))
        for table in cross_scores(own, ACROSS):
            yield from ("", tabulate_matchups(table, lambda row: Cell(write_figure(row) or "-")))
        yield from [f"Of the first {ACROSS} systems. --detail or --json gives the rest."] * (len(own) > ACROSS)
