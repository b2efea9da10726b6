"""The page of label shares by group. Its reference stays with the reader's sign-in, not with the study."""

from urllib.parse import quote

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.safestring import mark_safe

from annotation.access import figures_page
from annotation.codebook import ChoiceField, Field
from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import Ledger
from annotation.models import Member, Study
from annotation.text import split_names
from annotation.views.forms import for_page
from scoring.analyses.mix import choose_mixed, list_mixed, measure_mix
from scoring.analyses.mix_reference import Reference, decode_reference
from scoring.analyses.mix_tables import plot_mix, tabulate_across, tabulate_groups
from scoring.analyses.scope import Scope
from scoring.analyses.units import AllCriteria, choose_compared
from scoring.views.frame import Context, choose_source, limit_groups, render_figures
from scoring.views.selection import hide_tags, refuse_tags

_COLUMNS = 6


@figures_page
def show_mix(request: HttpRequest, member: Member) -> HttpResponse:
    if request.method != "POST":
        return render_figures(request, member.study, "results/mix.html", _measure, _offer, selecting=True)
    try:
        if "remove" in request.POST:
            request.session.pop(_name_slot(member.study), None)
        elif upload := request.FILES.get("reference"):
            request.session[_name_slot(member.study)] = vars(decode_reference(upload.open(), str(upload.name)))
        else:
            raise Refusal("Choose the reference file first.")
    except Refusal as refusal:
        messages.error(request, for_page(refusal.message))
    return redirect(request.get_full_path())


def _offer(ledger: Ledger) -> Context:
    return {"fields": list_mixed(ledger.codebook)} | hide_tags(ledger)


def _name_slot(study: Study) -> str:
    return f"mix-reference-{study.pk}"


def _is_unmixed(field: Field) -> bool:
    """Another tab may have chosen it."""
    return field.averages or isinstance(field, AllCriteria)


def _measure(request: HttpRequest, scope: Scope) -> Context:
    ledger, by = scope.ledger, request.GET.get("by") or None
    refuse_tags(scope, by)
    if by not in (None, *(offered := ["system", "condition", "split", "gold", *ledger.responses.attribute_names])):
        raise NotFound(f"There is no attribute {str(by)[:80]!r}. {suggest(str(by), offered)}")
    limit_groups(len(scope.group_answers(by)), by)
    asked = request.GET.get("field")
    key = None if asked and _is_unmixed(choose_compared(ledger.codebook, asked)) else asked
    field = choose_mixed(ledger.codebook, key)
    chosen = choose_source(request, scope, field)
    source, compare = chosen["source"], request.GET.get("compare", "")
    stored = request.session.get(_name_slot(ledger.study))
    reference = Reference(**stored) if stored and isinstance(field, ChoiceField) else None
    context = chosen | {"field": field, "by": by, "compare": compare, "reference": reference}
    try:
        if reference:
            reference.read_shares(ledger.codebook, field)
    except Refusal as refusal:
        context["unfit"], reference = refusal, None
    sets = split_names(compare)
    try:
        mix = measure_mix(scope, source.split(","), field=field.key, by=by, reference=reference, compare=sets)
    except Refusal as refusal:
        return context | {"refusal": refusal}
    plot, across = plot_mix(mix), mix.quantities[:1] if mix.overlap else mix.labels
    return context | {
        "mix": mix,
        "warnings": mix.warnings,
        "plot": mark_safe(plot),
        "plot_file": "data:image/svg+xml;charset=utf-8," + quote(plot),
        "shares": tabulate_groups(mix).split(2, _COLUMNS),
        "across": mix.groups and tabulate_across(mix, across),
    }
