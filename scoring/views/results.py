"""The pages of scores and measures."""

from django.http import HttpRequest, HttpResponse

from annotation.access import study_page
from annotation.codebook import ChoiceField
from annotation.errors import NotFound, suggest
from annotation.messages import Message
from annotation.models import Member, Role
from annotation.names import FINAL
from scoring.analyses import agreement, measures, scores
from scoring.analyses.criteria import tabulate_criteria
from scoring.analyses.scope import Scope, find_audited_mapper, find_breakdown, list_readers, shows_scores
from scoring.display.table import Cell
from scoring.figures.definitions import list_statistics
from scoring.figures.differences import ABRIDGED
from scoring.figures.rows import POOLED, Results
from scoring.views.frame import (
    Context,
    amend_query,
    awaits_wave,
    choose_source,
    limit_groups,
    read_source,
    render_figures,
    title_sources,
)

MAPPERS_BESIDE_FINAL = 2
COLUMNS = 6
# The Agreement page has the rest.
HEADLINE = ("agreement", "cohen_kappa", "weighted_kappa", "fleiss_kappa", "alpha", "alpha_ordinal")


@study_page(Role.LEAD)
def show_results(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/page.html", _measure_all)


def _measure_all(request: HttpRequest, scope: Scope) -> Context:
    ledger, by, field = scope.ledger, _choose_breakdown(request, scope), scope.choose_field(request.GET.get("field"))
    source = (chosen := choose_source(request, scope))["source"]
    limit_groups(len(scope.group_systems(by)), by)
    between = agreement.compare_raters(scope, field=field.key, weighted=())
    pooled, scored = between.by_place()[POOLED], shows_scores(ledger.study)
    labelled = source != FINAL or scope.has_final_labels()
    return (chosen if scored else {}) | {
        "field": field,
        "by": scored and by,
        "scored": scored,
        "board": scored and labelled and _build_leaderboard(request, scope, source, by),
        "coders": {
            "count": len(ledger.coders),
            "pooled": pooled["agreement"],
            "table": agreement.tabulate_summary(pooled, HEADLINE, ledger.codebook.subject),
            "prevalence": agreement.tabulate_prevalence(field, pooled),
            "warnings": between.warnings,
        },
        "checks": _check_mappers(scope, field),
        "disputes": int((ledger.finals(field).disputed & scope.within).sum()),
    }


def _choose_breakdown(request: HttpRequest, scope: Scope) -> str | None:
    by = request.GET.get("by", find_breakdown(scope.ledger))
    return None if by in ("", "system", "condition") else by  # scores are always by these


def _build_leaderboard(request: HttpRequest, scope: Scope, source: str, by: str | None) -> Context:
    ledger, names, audited = scope.ledger, source.split(","), find_audited_mapper(scope.ledger)
    beside = sorted(list_readers(ledger, scope.field), key=lambda mapper: mapper == audited)[-MAPPERS_BESIDE_FINAL:]
    mappers = [m for m in ledger.mappers if ledger.title(m) in names] or [m for m in ledger.mappers if m in beside]
    results, statistics = scores.score_systems(scope, names, by=by, check=mappers), list_statistics(ledger.codebook)
    places, systems = results.by_place().values(), scores.rank_systems(results)
    partial = {figures["accuracy"].basis for figures in systems if figures["accuracy"].complete is False}

    def link(system: str) -> str:
        return f"{scope.link('system')}{amend_query(request, system=system, labels=source, field=None)}"

    return {
        "table": scores.tabulate_leaderboard(systems, statistics, [ledger.title(mapper) for mapper in mappers], link),
        "rates": scores.tabulate_rates(systems, statistics),
        "breakdown": scores.tabulate_scores([figures for figures in places if figures.place.group], statistics, by),
        "warnings": results.warnings,
        "has_gold": any(figures["accuracy"].total for figures in systems),
        "incomplete": bool(partial - {"sample"}),
        "sampled": "sample" in partial,
        "awaits_wave": "sample" in partial and awaits_wave(scope),
        "targeted": "targeted" in partial,
    }


def _check_mappers(scope: Scope, field: ChoiceField) -> Context:
    """A line for each mapper against final labels, over all systems."""
    lines, results = [], Results()
    for title in map(scope.ledger.title, list_readers(scope.ledger, field)):
        results.add(found := agreement.compare_raters(scope, [title, FINAL], field=field.key, weighted=()))
        query: Context = {"raters": [title, FINAL], "by": "system", "field": field.key}
        words = ("--raters", f"{title},{FINAL}", "--by", "system")
        link = Message(scope.suggest_step("agreement", "By system", "agreement", *words, **query))
        name = Cell(title, notes=[link] * (scope.ledger.codebook.subject != "prompt"))
        lines.append((name, found.by_place()[POOLED]))
    table = agreement.tabulate_coefficients("Mappers against final labels", "Mapper", lines, HEADLINE, weighted=True)
    return {"table": table, "checked": any(row.n for row in results.rows), "warnings": results.warnings}


@study_page(Role.LEAD)
def show_system(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/one_system.html", _measure_system)


def _measure_system(request: HttpRequest, scope: Scope) -> Context:
    by = _choose_breakdown(request, scope)
    owners = [str(group.place.system) for group in scope.group_systems(by)]
    systems, system = list(dict.fromkeys(owners)), request.GET.get("system") or owners[0]
    if system not in systems:
        raise NotFound(f"No response here is from the system {system[:80]!r}. {suggest(system, systems)}")
    limit_groups(owners.count(system), by)
    chosen, every_pair = choose_source(request, scope), request.GET.get("pairs") == "all"
    names = chosen["source"].split(",")
    results = scores.score_systems(
        scope, names, by=by, check=[], by_label=True, differences=True, every_pair=every_pair, system=system
    )
    places, statistics = list(results.by_place().values()), list_statistics(scope.ledger.codebook)
    wholes = [figures for figures in places if not figures.place.group]
    return chosen | {
        **{"systems": systems, "name": system, "by": by},
        "scores": scores.tabulate_scores(places, statistics, by),
        "matrices": [(f["accuracy"], scores.tabulate_confusions(scope.field, f)) for f in wholes if f["accuracy"].n],
        "differences": scores.tabulate_differences(wholes, statistics),
        "abridged": results.abridged and ABRIDGED,
        "warnings": results.warnings,
    }


@study_page(Role.LEAD)
def show_measures(request: HttpRequest, member: Member) -> HttpResponse:
    if not member.study.codebook.measures:
        raise NotFound("This study's codebook has no measures. Add [[measures]] to it under Setup.")
    return render_figures(request, member.study, "results/process.html", _measure_process)


def _measure_process(request: HttpRequest, scope: Scope) -> Context:
    ledger, by = scope.ledger, _choose_breakdown(request, scope)
    chains = measures.chain_mappers(ledger, ledger.mappers[::-1])
    offered = title_sources(map(",".join, [*chains, [FINAL], *([FINAL, *names] for names in chains)]))
    source = (chosen := read_source(request, ledger, next(iter(offered)), offered))["source"]
    limit_groups(len(scope.group_systems(by)), by)
    results, shown, undefined = measures.measure_systems(scope, source.split(","), by), [], []
    places = [figures for place, figures in results.by_place().items() if place.system is not None]
    for measure in ledger.codebook.measures:  # a reason that holds everywhere is said once
        reasons = {row.reason if (row := figures[measure.key]).value is None else None for figures in places}
        if len(reasons) == 1 and None not in reasons:
            undefined.append((measure.title, *reasons))
        else:
            shown.append(measure)
    adjusted = next((measure for measure in shown if measure.kind == "trap_adjusted_accuracy"), None)
    return chosen | {
        "by": by,
        "tables": measures.tabulate_measures(places, shown).split(1, COLUMNS),
        "undefined": undefined,
        "ranking": adjusted and measures.tabulate_ranking(places, adjusted),
        "criteria": tabulate_criteria(results),
        "warnings": results.warnings,
    }
