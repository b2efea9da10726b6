"""The Agreement page."""

from django.http import HttpRequest, HttpResponse

from annotation.access import figures_page
from annotation.codebook import Field, MultipleField, NumberField, RubricScore
from annotation.models import Member
from annotation.names import FINAL
from scoring.analyses import agreement
from scoring.analyses.agreement import compare_raters, list_variants, tabulate_coefficients
from scoring.analyses.coders import tabulate_coders
from scoring.analyses.scope import Scope
from scoring.analyses.sources import pick_sources
from scoring.analyses.units import AllCriteria, choose_compared, list_compared, pool_criteria, read_units
from scoring.display.table import Table
from scoring.figures.coefficients import find_lead
from scoring.figures.rows import POOLED, Results, list_some
from scoring.views.frame import Context, limit_groups, render_figures


@figures_page
def show_agreement(request: HttpRequest, member: Member) -> HttpResponse:
    return render_figures(request, member.study, "results/agreement.html", _measure_agreement)


def _measure_agreement(request: HttpRequest, scope: Scope) -> Context:
    ledger, codebook, by = scope.ledger, scope.ledger.codebook, request.GET.get("by") or None
    field = choose_compared(codebook, request.GET.get("field") or codebook.primary.key)
    coders, mappers = ([ledger.title(rater) for rater in kind] for kind in (ledger.coders, ledger.mappers))
    names, warnings = request.GET.getlist("raters") or coders, Results()
    # What people grade is the criteria, so they come with their score.
    shown = [pooled, field] if isinstance(field, RubricScore) and (pooled := pool_criteria(codebook)) else [field]
    sections = [_describe_field(scope, names, each, by, warnings, leading=each is shown[0]) for each in shown]
    return {
        "field": field,
        "by": by,
        "source_title": f"Between {list_some(names)}" if names else "",
        "raters": [(name, name in names) for name in (*coders, *mappers, FINAL)],
        "by_field": _tabulate_fields(scope, names) if len(list_compared(codebook)) > len(shown) else [],
        "sections": sections,
    }


def _describe_field(
    scope: Scope, names: list[str], field: Field, by: str | None, said: Results, *, leading: bool
) -> Context:
    ledger, units = scope.ledger, read_units(scope, field)
    limit_groups(len(units.group(by)), by)
    results = compare_raters(scope, names, by=by, field=field.key, by_label=True, by_pair=True, by_coder=True)
    pooled, *parts = results.by_place().values()
    groups = [line for figures in parts for line in list_variants(figures.place.name, figures)]
    given = "ratings" if isinstance(field, NumberField | MultipleField) else "labels"
    given = "grades" if isinstance(field, AllCriteria) else "scores" if isinstance(field, RubricScore) else given
    overall = list_variants(f"All {given} compared", pooled, named=False)
    warnings = [warning for warning in results.warnings if warning not in said.warnings]
    said.warnings += warnings
    return {
        "title": "all criteria" if isinstance(field, AllCriteria) else field.key,
        "suffix": "" if leading else "-score",
        "about": "" if leading else ", on the score",
        "given": given,
        "noun": units.noun,
        "sets": isinstance(field, MultipleField),
        "compared": find_lead(pooled),
        "overall": tabulate_coefficients("Agreement", given.capitalize(), overall, explained=True),
        "groups": tabulate_coefficients("Agreement by group", by or "", groups),
        "pairs": agreement.tabulate_pairs(pooled, list(pick_sources(ledger, names))),
        "labels": agreement.tabulate_labels(field, pooled),
        "coders": tabulate_coders(field, pooled, list(map(ledger.title, ledger.coders)), ledger.codebook.subject),
        "warnings": warnings,
    }


def _tabulate_fields(scope: Scope, names: list[str]) -> list[Table]:
    """One table for labels, and one for numbers."""
    fields = {key: places[POOLED] for key, places in compare_raters(scope, names).by_field().items()}
    kinds = (
        [line for key, own in fields.items() if own.find(lead) for line in list_variants(key, own, ["weighted"])]
        for lead in ("agreement", "icc")
    )
    captions = ("Agreement by field", "Agreement by field, on numbers")
    return [tabulate_coefficients(caption, "Field", own) for caption, own in zip(captions, kinds, strict=True) if own]
