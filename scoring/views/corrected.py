"""The page of corrected scores."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import mark_safe

from annotation.access import figures_page
from annotation.codebook import Field
from annotation.codebook.rubric import Untrapped
from annotation.labels import Ledger
from annotation.models import Member
from annotation.names import pick_mapper
from annotation.text import split_names
from scoring.analyses import corrected, pairs
from scoring.analyses.scope import Scope, name_figure
from scoring.analyses.sources import find_mappers, list_readers, name_usual_among
from scoring.analyses.summary import choose_statistic, lack_strengths
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.figures.corrected import Corrected, Leaderboard
from scoring.figures.differences import ABRIDGED
from scoring.stats.pairs import WIN_RATE
from scoring.views.frame import (
    Context,
    awaits_wave,
    choose_scored,
    describe_passed_over,
    link_systems,
    list_figures,
    read_figure,
    render_figures,
    spell_figure,
)
from scoring.views.pairs import show_matchups
from scoring.views.selection import read_contrast


@figures_page
def show_corrected_scores(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/corrected.html", _measure, _offer, selecting=True)


def _offer(ledger: Ledger) -> Context:
    mappers = _list_sources(ledger, ledger.codebook.primary)
    if not len(ledger.responses):
        return {}
    return {"mappers": mappers, "figures": list_figures(ledger), "contrasting": not ledger.codebook.on_pairs}


def _list_sources(ledger: Ledger, field: Field) -> list[str]:
    """Trap-adjusted accuracy takes a reader of the scored field and a grader of the criteria, which may be one."""
    if not isinstance(field, Untrapped):
        return [ledger.title(mapper) for mapper in list_readers(ledger, field)]
    jobs = [ledger.codebook.primary], ledger.codebook.criteria
    readers, graders = (find_mappers(ledger, ledger.mappers, job) for job in jobs)
    pairs = [f"{a},{b}" for a in readers for b in graders if a not in graders and b not in readers]
    return [name for name in readers if name in graders] + pairs


def _measure(request: HttpRequest, scope: Scope) -> Context:
    ledger, asked = scope.ledger, request.GET
    key, metric = read_figure(request, ledger)
    scope, contrast = choose_scored(scope, key), read_contrast(request)
    sources, statistic = _list_sources(ledger, scope.field), choose_statistic(scope, metric)
    context: Context = {"scope": scope, "mappers": sources, "figure": spell_figure(ledger, scope.field, statistic.key)}
    if not scope.scorable or not sources:
        return context
    names = [ledger.title(pick_mapper(ledger.raters, name)) for name in split_names(asked.get("mapper", ""))]
    fitting = [each for each in sources if set(names) <= set(each.split(",")) or each in names]
    if not fitting:  # chosen on another tab, for another field
        context["passed_over"] = describe_passed_over(scope.field, names)
    mapper = name_usual_among(ledger, fitting or sources, scope.field)
    details: Context = {"every_pair": asked.get("pairs") == "all", "contrast": contrast}
    paired = ledger.codebook.on_pairs
    results = corrected.correct_systems(scope, mapper.split(","), None if paired else statistic.key, **details)
    boards = pairs.rank_boards(results)
    corrections = any(three.corrected.low is not None for board in boards.values() for three in board.systems)
    if not metric and corrections and lack_strengths([three.corrected for three in boards[statistic.key].systems]):
        statistic, context["figure"] = boards[WIN_RATE].statistic, spell_figure(ledger, scope.field, WIN_RATE)
    context |= {"mapper": mapper, "heading": name_figure(scope, statistic), "awaits_wave": awaits_wave(scope)}
    context["planned"] = mapper.split(",")[0]
    if contrast:
        context["contrast"] = corrected.tabulate_sides(
            f"Contrast: {results.contrast}", results.contrasts[statistic.key]
        )
        context["contrast"].style = "stacked"
    context |= _show_board(results, boards[statistic.key], paired=paired)
    if paired:
        meetings = any(three.corrected.low is not None for three in results.matchups)
        context["matchups"] = show_matchups(pairs.cross_corrected(results), link_systems(request, scope, mapper))
        context["meetings"] = meetings and pairs.tabulate_corrected_meetings(results)
    return context


def _show_board(results: Corrected, board: Leaderboard, *, paired: bool) -> Context:
    table, order = corrected.tabulate_board(board), corrected.tabulate_order(board)
    table.style = order.style = "stacked"
    reasons = {three.corrected.reason for three in board.systems}
    for line, three in zip(table.lines, board.ranked, strict=True):
        for index, row in enumerate((three.corrected, three.mapper, three.people), 1):
            # A system outside the fit has a reason of its own. One that holds for them all is among the cautions.
            if paired and row.value is None and row.low is None and reasons != {row.reason}:
                line[index] = replace(line[index], notes=[row.reason])
    return {
        "board": board,
        "table": table,
        "plot": any(three.corrected.low is not None for three in board.systems)
        # It escapes every name.
        and mark_safe(draw_leaderboard(board, even=pairs.EVEN[board.statistic.key] if paired else None)),
        "order": any(pair.low is not None for pair in board.pairs) and order,
        "verdicts": corrected.count_verdicts(board.pairs, "pair" if paired else "response"),
        "average": board.average and board.average.low is not None and corrected.write_difference(board.average),
        "few_labels": results.few_labels,
        "worth": any(three.corrected.worth is not None for three in board.systems),
        "provisional": any(three.provisional for three in board.systems),
        "abridged": results.abridged and ABRIDGED,
        "unfolded": any(three.corrected.value is None for three in board.systems),  # the cautions say why
        "warnings": results.warnings,
    }
