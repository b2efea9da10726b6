"""The tables and charts that only a study of pairs has: its ranking drawn, and who beats whom."""

from scoring.analyses.pairs import EVEN, cross_corrected, cross_scores, list_meetings, tabulate_matchups
from scoring.analyses.scores import rank_systems
from scoring.display.charts.leaderboard import draw_ranking
from scoring.display.charts.matchups import draw_matchups
from scoring.display.table import Cell, Line, for_new_cases
from scoring.figures.differences import MOST_FOR_ALL_PAIRS
from scoring.report.scored import Scored, has_figure
from scoring.report.sections import NEW_CASES, Chart, Outline
from scoring.stats.pairs import WIN_RATE

MOST_SHOWN = 45
"""With more match-ups than this, their table is only a file."""


def add_ranking(outline: Outline) -> None:
    """A correction has plots of its own, with the mapper's figures beside it."""
    scored = outline.scored
    assert scored.kind
    labels, tables = scored.name_kind(scored.kind), cross_scores(rank_systems(scored.scores[scored.source]))
    if scored.kind == "corrected" and (corrected := cross_corrected(scored.corrections[scored.source])):
        tables = corrected
    elif scored.kind == "corrected":  # of many systems, too few match-ups are corrected to fill a table
        labels = scored.name_kind("mapper")
    else:
        for each in scored.headlines:
            if any(map(has_figure, rows := [entry.rows[each.key] for entry in scored.ranked])):
                svg = draw_ranking(each, rows, outline.note(labels), EVEN[each.key])
                outline.results.charts.append(Chart(outline.name(f"ranking-{each.key}"), svg))
    for table in tables:
        stem = "who-beats-whom" + f"-{table.condition}" * bool(table.condition)
        outline.results.charts.append(Chart(outline.name(stem), draw_matchups(table, outline.note(labels))))
        if table.roomy:
            grid = tabulate_matchups(table, Cell, named=True)
            caption = f"{table.title}: each row’s win rate against each column, {NEW_CASES}"
            outline.add(outline.extra, stem, caption, labels, [each.title for each in grid.columns], grid.lines)


def add_matchups(outline: Outline) -> None:
    scored = outline.scored
    assert scored.kind
    labels, (columns, lines) = scored.name_kind(scored.kind), _list_matchups(scored)
    section = outline.begin(f"Each match-up{scored.on}", len(lines) <= MOST_SHOWN)
    caption = f"Each system’s win rate against each opponent that ranks below it, {NEW_CASES}"
    if len({entry.place.system for entry in scored.board}) > MOST_FOR_ALL_PAIRS:
        start = f". With over {MOST_FOR_ALL_PAIRS} systems, it holds only the match-ups of"
        if scored.kind == "corrected":
            caption += f"{start} the leader and of neighbours in the mapper’s ranking"
        elif not scored.brief.all_pairs:
            caption += f"{start} the highest {MOST_FOR_ALL_PAIRS} with each other"
    outline.add(section, "match-ups", caption, labels, ["System", "Opponent", "Pairs", *columns], lines)


def _list_matchups(scored: Scored) -> tuple[list[str], list[Line]]:
    lines: list[Line] = []
    if scored.kind == "corrected":
        for three in list_meetings(scored.corrections[scored.source]):
            row, sides = three.corrected, map(for_new_cases, (three.mapper, three.people, three.corrected))
            lines.append([row.place, row.versus, row.total, row.n, *sides])
        return ["Coded", "Mapper only", "People only", "Corrected"], lines
    systems = rank_systems(scored.scores[scored.source])
    ranks = {own.place: rank for rank, own in enumerate(systems)}
    for own in systems:
        below = (r for r in own.list_parts(WIN_RATE) if ranks[own.place._replace(system=r.versus)] > ranks[own.place])
        lines += [[own.place, row.versus, row.n, row] for row in below]
    return ["Win rate"], lines
