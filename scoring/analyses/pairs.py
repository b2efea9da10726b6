"""A pairwise study's tables: the ranking, and who beats whom."""

from collections.abc import Iterator, Sequence

from scoring.display.table import Cell, Line, Table, TableColumn, write_figure, write_interval
from scoring.display.terminal import Block
from scoring.figures.pairs import AGAINST
from scoring.figures.rows import Figures
from scoring.stats.pairs import STRENGTH, WIN_RATE

ACROSS = 8
"""The most systems whose win rates against each other fit across a terminal."""


def tabulate_strengths(systems: Sequence[Figures]) -> Table:
    lines: list[Line] = []
    for number, figures in enumerate(systems, 1):
        rate, strength = figures[WIN_RATE], figures[STRENGTH]
        cells = ((write_figure(row) or "none", write_interval(row.low, row.high, row.unit)) for row in (strength, rate))
        lines.append([f"{number}. {figures.place.name}", *(text for both in cells for text in both), rate.n])
    return Table(
        "", ["Strongest first", "Strength", "95% interval", "Win rate", "95% interval", "n"], lines, style="wide"
    )


def tabulate_matchups(systems: Sequence[Figures]) -> Table:
    """Each line's win rate against each column's system, which is headed by its number. They share a condition."""
    lines: list[Line] = [
        [
            f"{number}. {own.place.system}",
            *(Cell(write_figure(own.find(WIN_RATE, AGAINST, str(other.place.system))) or "-") for other in systems),
        ]
        for number, own in enumerate(systems, 1)
    ]
    columns = [TableColumn(str(number)) for number in range(1, len(systems) + 1)]
    return Table("Who beats whom", ["Win rate against", *columns], lines, style="matrix")


def list_standings(systems: Sequence[Figures]) -> Iterator[Block]:
    """For a terminal. Each condition has a fit of its own."""
    for condition in dict.fromkeys(figures.place.condition for figures in systems):
        own = [figures for figures in systems if figures.place.condition == condition]
        yield from ("", tabulate_strengths(own), "", tabulate_matchups(own[:ACROSS]))
        yield from [f"Of the first {ACROSS} systems. --detail or --json gives the rest."] * (len(own) > ACROSS)
