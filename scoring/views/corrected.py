"""The page of corrected scores."""

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import mark_safe

from annotation.access import study_page
from annotation.labels import Ledger
from annotation.models import Member, Role
from annotation.names import pick_mapper
from scoring.analyses import corrected
from scoring.analyses.scope import Scope, list_readers, name_usual_among
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.figures.corrected import Corrected
from scoring.figures.definitions import list_statistics
from scoring.figures.differences import ABRIDGED
from scoring.views.frame import Context, awaits_wave, describe_passed_over, render_figures


@study_page(Role.LEAD)
def show_corrected_scores(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/corrected.html", _measure, _offer)


def _offer(ledger: Ledger) -> Context:
    return {
        "mappers": [ledger.title(mapper) for mapper in list_readers(ledger, ledger.codebook.primary)],
        "statistics": list_statistics(ledger.codebook),
    }


def _measure(request: HttpRequest, scope: Scope) -> Context:
    ledger, asked = scope.ledger, request.GET
    readers = [ledger.title(mapper) for mapper in list_readers(ledger, scope.field)]
    if not (has_gold := scope.gold.given[scope.within].any()) or not readers:
        return {"has_gold": has_gold}
    usual = name_usual_among(ledger, readers)
    mapper, key = ledger.title(pick_mapper(ledger.raters, asked.get("mapper") or usual)), asked.get("metric")
    context: Context = {"metric": key or "accuracy"}
    if mapper not in readers:  # chosen on another tab, for another field
        context["passed_over"], mapper = describe_passed_over(scope.field, [mapper]), usual
    results = corrected.correct_systems(scope, [mapper], context["metric"], every_pair=asked.get("pairs") == "all")
    return context | {"mapper": mapper, "awaits_wave": awaits_wave(scope)} | _show_board(results, context["metric"])


def _show_board(results: Corrected, key: str) -> Context:
    board = results.boards[key]
    table, order = corrected.tabulate_board(board), corrected.tabulate_order(board)
    table.style = order.style = "stacked"
    return {
        "board": board,
        "table": table,
        "plot": any(three.corrected.low is not None for three in board.systems)
        and mark_safe(draw_leaderboard(board)),  # it escapes every name
        "average": board.average.low is not None and corrected.write_difference(board.average),
        "few_labels": results.few_labels,
        "worth": any(three.corrected.worth is not None for three in board.systems),
        "provisional": any(three.provisional for three in board.systems),
        "order": any(pair.low is not None for pair in board.pairs) and order,
        "verdicts": corrected.count_verdicts(board.pairs),
        "abridged": results.abridged and ABRIDGED,
        "unfolded": any(three.corrected.value is None for three in board.systems),  # the cautions say why
        "warnings": results.warnings,
    }
