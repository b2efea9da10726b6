"""The page that results open on."""

from dataclasses import replace
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import mark_safe

from annotation.access import figures_page
from annotation.codebook.rubric import Untrapped
from annotation.labels import Ledger
from annotation.models import Member
from annotation.names import FINAL, pick_mapper
from scoring.analyses.pairs import EVEN
from scoring.analyses.scope import Scope, shows_scores
from scoring.analyses.sources import list_readers, name_usual_among
from scoring.analyses.summary import Answer, Summary, summarise
from scoring.display.charts.leaderboard import draw_leaderboard, draw_ranking
from scoring.status import list_next_steps
from scoring.views.frame import (
    Context,
    choose_scored,
    describe_passed_over,
    link_systems,
    list_figures,
    read_figure,
    render_figures,
    spell_figure,
)
from scoring.views.results import render_scores

CHOICES_OF_SCORES = {"labels", "by", "field", "where", "contrast"}
MOST_PLOTTED = 12


@figures_page
def show_summary(request: HttpRequest, member: Member) -> HttpResponse:
    if CHOICES_OF_SCORES & set(request.GET):  # this address was released as that of Scores
        assert request.resolver_match
        request.resolver_match.url_name = "results"
        return render_scores(request, member.study)
    return render_figures(request, member.study, "results/summary.html", _measure, _offer)


def _offer(ledger: Ledger) -> Context:
    """Trap-adjusted accuracy takes two mappers, so it is among the corrected scores."""
    if not len(ledger.responses) or not shows_scores(ledger.study):
        return {}
    return {"figures": list_figures(ledger, without=Untrapped)}


def _measure(request: HttpRequest, scope: Scope) -> Context:
    ledger, context = scope.ledger, Context()
    key, metric = read_figure(request, ledger)
    scope = choose_scored(scope, key)
    titles = list(map(ledger.title, list_readers(ledger, scope.field)))
    name = ledger.title(pick_mapper(ledger.raters, asked)) if (asked := request.GET.get("mapper")) else None
    if name and name not in titles:  # chosen on another tab, for another field
        context["passed_over"], name = describe_passed_over(scope.field, [name]), None
    name = name or (name_usual_among(ledger, titles, scope.field) if titles else None)
    mapper = pick_mapper(ledger.raters, name) if name else None
    summary = summarise(scope, mapper, metric, link_systems(request, scope, name or FINAL))
    return context | {
        **{"scope": scope, "mappers": titles, "mapper": name, "summary": summary},
        "figure": spell_figure(ledger, scope.field, summary.statistic.key),
        "plot": mark_safe(_plot(summary, ledger.codebook.on_pairs)),  # it escapes every name
        "steps": list_next_steps(scope, name, corrected=summary.settled),
        "answers": _link_answers(scope, summary, name),
    }


def _link_answers(scope: Scope, summary: Summary, mapper: str | None) -> list[tuple[Answer, str, str]]:
    """Each with the page that has its detail."""

    def link(route: str, **query: str | None) -> str:
        chosen = {name: value for name, value in (query | {"split": scope.split}).items() if value}
        return f"{scope.link(route)}?{urlencode(chosen)}"

    figure, key = spell_figure(scope.ledger, scope.field, summary.statistic.key), scope.field.key
    scores = link("results", labels=mapper, field=key) if summary.table else ""
    corrected = link("corrected", mapper=mapper, metric=figure)
    details = [
        (summary.trust, "The whole audit", link("audit", mapper=mapper, field=key)),
        (
            summary.ranking,
            *(("Every comparison", f"{corrected}#pairs") if summary.corrected else ("All scores", scores)),
        ),
        (summary.change, "Corrected scores in full", corrected if summary.corrected else ""),
    ]
    return [(answer, label, address) for answer, label, address in details if answer]


def _plot(summary: Summary, paired: bool) -> str:
    even, board = EVEN[summary.statistic.key] if paired else None, summary.board
    count = len(summary.rows)
    note = f"The first {MOST_PLOTTED} of {count:,}." * (count > MOST_PLOTTED)
    if board:
        return draw_leaderboard(replace(board, systems=board.ranked[:MOST_PLOTTED]), note, even)
    drawn = any(row.value is not None for row in summary.rows)
    return draw_ranking(summary.statistic, summary.rows[:MOST_PLOTTED], note, even) if drawn else ""
