"""The page of corrected scores."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import mark_safe

from annotation.access import study_page
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Role
from scoring.analyses import corrected
from scoring.analyses.plan import read_margin
from scoring.analyses.scope import Scope, name_usual_mapper
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.figures.corrected import Corrected
from scoring.figures.differences import ABRIDGED
from scoring.figures.scores import list_statistics
from scoring.views.frame import Context


@study_page(Role.LEAD)
def show_corrected_scores(request: HttpRequest, member: Member) -> HttpResponse:
    ledger, asked = Ledger(member.study), request.GET
    mappers = [ledger.title(mapper) for mapper in ledger.mappers] if len(ledger.responses) else []
    context: Context = {
        "study": member.study,
        "mappers": mappers,
        "mapper": asked.get("mapper") or (name_usual_mapper(ledger) if mappers else ""),
        "statistics": list_statistics(ledger.codebook),
        "metric": (key := asked.get("metric") or "accuracy"),
        "splits": ledger.responses.split_names,
        "split": asked.get("split", ""),
    }
    try:
        if mappers:
            scope = Scope(ledger, split=context["split"] or None)
            results = corrected.correct_systems(scope, [context["mapper"]], key, every_pair=asked.get("pairs") == "all")
            context |= _show_board(results, key)
            context["margin"] = f"{read_margin(asked.get('margin') or '5'):g}"
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "results/corrected.html", context, status=400 if "refusal" in context else 200)


def _show_board(results: Corrected, key: str) -> Context:
    board = results.boards[key]
    return {
        "board": board,
        "table": corrected.tabulate_board(board),
        "plot": mark_safe(draw_leaderboard(board)),  # it escapes every name
        "average": board.average.low is not None and corrected.write_difference(board.average),
        "few_labels": results.few_labels,
        "order": corrected.tabulate_order(board),
        "verdicts": corrected.count_verdicts(board.pairs),
        "abridged": results.abridged and ABRIDGED,
        "targets": corrected.TARGETS,
        "warnings": results.warnings,
    }
