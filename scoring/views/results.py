"""The pages of scores and measures."""

from collections.abc import Sequence
from dataclasses import replace

from django.http import HttpRequest, HttpResponse

from annotation.access import figures_page
from annotation.codebook import Field, MultipleField, RubricScore, as_choice
from annotation.codebook.rubric import Untrapped
from annotation.errors import NotFound, suggest
from annotation.labels import Ledger
from annotation.labels.columns import natural_order
from annotation.messages import Message
from annotation.models import Member, Rater, Study
from annotation.names import FINAL
from annotation.text import count_of
from scoring.analyses import agreement, measures, scores
from scoring.analyses.contrasts import tabulate_contrasts
from scoring.analyses.criteria import tabulate_criteria
from scoring.analyses.pairs import tabulate_opponents
from scoring.analyses.scope import Scope, find_breakdown, name_figure, shows_scores
from scoring.analyses.sources import find_audited_mapper, list_readers
from scoring.analyses.units import AllCriteria, choose_compared, pool_criteria, read_units
from scoring.display.table import Cell, Line, Table, mark_basis
from scoring.figures.coefficients import find_lead, list_coefficients
from scoring.figures.definitions import list_scored
from scoring.figures.differences import ABRIDGED
from scoring.figures.rows import POOLED, Figures, Results, Row
from scoring.views.frame import (
    Context,
    awaits_wave,
    choose_scored,
    choose_source,
    limit_groups,
    link_systems,
    read_source,
    render_figures,
    spell_figure,
    title_sources,
)
from scoring.views.pairs import show_standings
from scoring.views.selection import hide_tags, read_contrast, refuse_tags

MAPPERS_BESIDE_FINAL = 2
COLUMNS = 6


@figures_page
def show_results(request: HttpRequest, member: Member) -> HttpResponse:
    return render_scores(request, member.study)


def render_scores(request: HttpRequest, study: Study) -> HttpResponse:
    return render_figures(request, study, "results/page.html", _measure_all, _offer, selecting=shows_scores(study))


def _offer(ledger: Ledger) -> Context:
    """Trap-adjusted accuracy takes two sources, so it is among the measures."""
    scored = [field for field in list_scored(ledger.codebook) if not isinstance(field, Untrapped)]
    fields = {field.key: field for field in (*scored, *ledger.codebook.measurable)}
    return {"scored_fields": scored, "fields": list(fields.values()), "contrasting": True}


def _measure_all(request: HttpRequest, scope: Scope) -> Context:
    ledger, key = scope.ledger, request.GET.get("field")
    field = choose_compared(ledger.codebook, key) if key else None
    scope, scored = choose_scored(scope, key), shows_scores(ledger.study)
    by, field = _choose_breakdown(request, scope), scope.field if isinstance(field, AllCriteria | None) else field
    source = (chosen := choose_source(request, scope))["source"]
    # What people grade is the criteria.
    compared = (isinstance(field, RubricScore) and pool_criteria(ledger.codebook)) or field
    noun, headline = read_units(scope, compared).noun, list_coefficients(compared)
    between = agreement.compare_raters(scope, field=compared.key, weighted=())
    pooled, labelled = between.by_place()[POOLED], source != FINAL or scope.has_final_labels()
    return (chosen if scored else {}) | {
        "scope": scope,
        "field": field,
        "about": "all criteria" if compared is not field else field.key * (len(_offer(ledger)["fields"]) > 1),
        "answer": noun if compared is not field else field.noun,
        "by": scored and by,
        "scored": scored,
        "heading": _name_scores(scope),
        "board": scored and labelled and _build_leaderboard(request, scope, source, by),
        "coders": {
            "count": len(ledger.coders),
            "noun": noun,
            "pooled": find_lead(pooled),
            "table": agreement.tabulate_summary(pooled, headline, noun),
            "prevalence": agreement.tabulate_prevalence(compared, pooled),
            "warnings": between.warnings,
        },
        "checks": _check_mappers(scope, compared, list_readers(ledger, field)),
        "disputes": int((ledger.finals(field).disputed & scope.within).sum()),
    }


def _name_scores(scope: Scope) -> str:
    if scope.ledger.codebook.on_pairs:
        return "Strength and win rate" + f": {scope.field.key}" * (len(scope.ledger.codebook.fields) > 1)
    if isinstance(scope.field, MultipleField):
        return f"Share with each label of {scope.field.key}"
    return "Scores against gold" if scope.against_gold else name_figure(scope, scope.statistics[0])


def _choose_breakdown(request: HttpRequest, scope: Scope) -> str | None:
    by = request.GET.get("by", find_breakdown(scope.ledger))
    if scope.is_tag(by) and not isinstance(scope.field, RubricScore):
        return None
    return None if by in ("", "system", "condition") else by  # scores are always by these


def _limit_breakdown(scope: Scope, by: str | None, system: str | None = None) -> None:
    if scope.is_tag(by):
        limit_groups(len(scope.tags), by)
    else:
        limit_groups(sum(system in (None, group.place.system) for group in scope.group_systems(by)), by)


def _build_leaderboard(request: HttpRequest, scope: Scope, source: str, by: str | None) -> Context:
    ledger, names, audited = scope.ledger, source.split(","), find_audited_mapper(scope.ledger)
    _limit_breakdown(scope, by)
    beside = sorted(list_readers(ledger, scope.field), key=lambda mapper: mapper == audited)[-MAPPERS_BESIDE_FINAL:]
    mappers = [m for m in ledger.mappers if ledger.title(m) in names] or [m for m in ledger.mappers if m in beside]
    contrast = read_contrast(request) if scope.scorable else None
    results = scores.score_systems(scope, names, by=by, check=mappers, contrast=contrast, every_pair=False)
    statistics, link = scope.statistics, link_systems(request, scope, source)
    parts, systems = [own for own in results.by_place().values() if own.place.group], scores.rank_systems(results)
    partial = {figures.lead.basis for figures in systems if figures.lead.complete is False}
    if ledger.codebook.on_pairs:
        shown = show_standings(results, list(map(ledger.title, mappers)), link)
    elif isinstance(scope.field, MultipleField):  # no one label ranks the systems
        systems.sort(key=lambda figures: natural_order(figures.place.name))
        table = scores.tabulate_scores(systems, statistics)
        for line, figures in zip(table.lines, systems, strict=True):
            line[0] = replace(line[0], link=link(str(figures.place.system)))
        shown = {"tables": table.split(2, COLUMNS + 2)}
    else:
        table = scores.tabulate_leaderboard(systems, statistics, list(map(ledger.title, mappers)), link)
        shown = {"tables": [table], "rates": scores.tabulate_rates(systems, statistics)}
    if scope.is_tag(by):
        breakdown = _tabulate_tags(systems, parts).split(1, COLUMNS)
    else:
        breakdown = [scores.tabulate_scores(parts, statistics, by)]
    return shown | {
        "breakdown": parts and breakdown,
        "contrast": contrast and _tabulate_contrast(results),
        "meaning": statistics[0].meaning,
        "warnings": results.warnings,
        "incomplete": bool(partial - {"sample"}),
        "sampled": "sample" in partial,
        "awaits_wave": "sample" in partial and awaits_wave(scope),
        "targeted": "targeted" in partial,
    }


def _tabulate_tags(systems: Sequence[Figures], parts: Sequence[Figures]) -> Table:
    """There are many more tags than systems, so each has a line."""

    def show(row: Row | None) -> Cell:
        return Cell(row, badge=mark_basis(row), notes=[count_of(row.n, "response")]) if row else Cell()

    rows = {figures.place: figures.lead for figures in parts}
    lines: list[Line] = [
        [Cell(tag, style="tag"), *(show(rows.get(each.place._replace(group=tag))) for each in systems)]
        for tag in sorted({str(place.group) for place in rows})
    ]
    return Table("Scores by tag", ["Tag", *(each.place.name for each in systems)], lines, style="dense")


def _tabulate_contrast(results: Results) -> Context:
    return {"title": results.contrast, "tables": tabulate_contrasts(results, results.statistics).split(2, COLUMNS)}


def _check_mappers(scope: Scope, field: Field, readers: Sequence[Rater]) -> Context:
    """A line for each mapper against final labels, over all systems."""
    lines, results = [], Results()
    for title in map(scope.ledger.title, readers):
        results.add(found := agreement.compare_raters(scope, [title, FINAL], field=field.key, weighted=()))
        query: Context = {"raters": [title, FINAL], "by": "system", "field": field.key}
        words = ("--raters", f"{title},{FINAL}", "--by", "system")
        link = Message(scope.suggest_step("agreement", "By system", "agreement", *words, **query))
        name = Cell(title, notes=[link] * (scope.ledger.codebook.subject != "prompt"))
        lines.append((name, found.by_place()[POOLED]))
    caption, headline = f"Mappers against final {field.noun}s", list_coefficients(field)
    table = agreement.tabulate_coefficients(caption, "Mapper", lines, headline, weighted=True)
    return {"table": table, "checked": any(row.n for row in results.rows), "warnings": results.warnings}


@figures_page
def show_system(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/one_system.html", _measure_system, _offer, selecting=True)


def _measure_system(request: HttpRequest, scope: Scope) -> Context:
    scope = choose_scored(scope, request.GET.get("field"))
    by = _choose_breakdown(request, scope)
    systems = list(dict.fromkeys(str(group.place.system) for group in scope.group_systems()))
    if not systems:
        raise NotFound(f"None of these pairs is coded for {scope.field.key}.")
    if (system := request.GET.get("system") or systems[0]) not in systems:
        which = "pair here has" if scope.ledger.codebook.on_pairs else "response here is from"
        raise NotFound(f"No {which} the system {system[:80]!r}. {suggest(system, systems)}")
    _limit_breakdown(scope, by, system)
    chosen, contrast = choose_source(request, scope), read_contrast(request)
    details: Context = {"by_label": True, "differences": True, "every_pair": request.GET.get("pairs") == "all"}
    names, statistics, field = chosen["source"].split(","), scope.statistics, scope.field
    results = scores.score_systems(scope, names, by=by, check=[], system=system, contrast=contrast, **details)
    places = [figures for figures in results.by_place().values() if figures.find(statistics[0].key)]
    wholes = [figures for figures in places if not figures.place.group]
    scored = [figures for figures in wholes if (row := figures.find("accuracy")) and row.n]
    return chosen | {
        **{"scope": scope, "field": field, "systems": systems, "name": system, "by": by},
        "heading": _name_scores(scope),
        "scores": scores.tabulate_scores(places, statistics, by),
        "contrast": contrast and _tabulate_contrast(results),
        "opponents": scope.ledger.codebook.on_pairs
        and tabulate_opponents(wholes, link_systems(request, scope, chosen["source"])),
        "matrices": [(f["accuracy"], scores.tabulate_confusions(as_choice(field), f)) for f in scored],
        "differences": scores.tabulate_differences(wholes, statistics),
        "in_points": statistics[0].difference_unit == "points",
        "abridged": results.abridged and ABRIDGED,
        "warnings": results.warnings,
    }


@figures_page
def show_measures(request: HttpRequest, member: Member) -> HttpResponse:
    if not member.study.codebook.measures:
        raise NotFound("This study's codebook has no measures. Add [[measures]] to it on the Codebook page.")
    return render_figures(request, member.study, "results/process.html", _measure_process, hide_tags, selecting=True)


def _measure_process(request: HttpRequest, scope: Scope) -> Context:
    ledger, by = scope.ledger, _choose_breakdown(request, scope)
    chains = measures.chain_mappers(ledger, ledger.mappers[::-1])
    offered = title_sources(map(",".join, [*chains, [FINAL], *([FINAL, *names] for names in chains)]))
    source = (chosen := read_source(request, ledger, next(iter(offered)), offered))["source"]
    refuse_tags(scope, by)
    _limit_breakdown(scope, by)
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
        "correctable": [
            (spell_figure(ledger, f, f.key), f.title) for f in ledger.codebook.composites if ledger.mappers
        ],
        "criteria": tabulate_criteria(results),
        "warnings": results.warnings,
    }
