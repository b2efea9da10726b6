"""What the pages of scores show only for a study of pairs."""

from collections.abc import Callable, Sequence

from scoring.analyses.pairs import cross_scores, shade_matchups, split_conditions, tabulate_ranking
from scoring.analyses.scores import rank_systems
from scoring.display.charts.matchups import LEGEND, Crosstable
from scoring.figures.rows import POOLED, Results
from scoring.views.frame import Context


def show_standings(results: Results, mappers: Sequence[str], link: Callable[[str], str]) -> Context:
    systems, pooled = rank_systems(results), results.by_place().get(POOLED)
    return {
        "tables": [tabulate_ranking(own, results.statistics, mappers, link) for own in split_conditions(systems)],
        "matchups": show_matchups(cross_scores(systems), link),
        "accuracy": pooled and pooled.find("accuracy"),
    }


def show_matchups(tables: Sequence[Crosstable], link: Callable[[str], str]) -> Context | None:
    if not tables:
        return None
    return {
        "tables": [(table.condition or "", shade_matchups(table, link)) for table in tables],
        "crowded": not all(table.roomy for table in tables),
        "top": max(len(table.systems) * bool(table.left_out) for table in tables),
        "legend": LEGEND,
    }
