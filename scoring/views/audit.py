"""The page that says whether a mapper can be trusted."""

from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import format_html

from annotation.access import figures_page
from annotation.codebook import ChoiceField, Field
from annotation.codebook.multiple import LabelGiven
from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import Ledger
from annotation.models import Member
from annotation.names import pick_mapper
from annotation.text import count_of
from scoring.analyses.audit import Audit, audit_mapper, list_audited, pick_field, tables
from scoring.analyses.scope import Scope
from scoring.analyses.sources import name_usual_mapper
from scoring.analyses.units import AllCriteria
from scoring.stats.panel import EPSILON
from scoring.views.frame import amend_query

EPSILONS = {"0.2": "Experts (0.2)", "0.15": "Skilled (0.15)", "0.1": "Crowd (0.1)"}
READINGS = {
    "raw": "The random sample as it was drawn.",
    "design-weighted": "An estimate for the whole. The verdict rests on these.",
    "targeted": "Not picked at random, so they speak only for themselves.",
}


@figures_page
def show_audit(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    context: dict[str, Any] = {
        "study": member.study,
        "mappers": [ledger.title(mapper) for mapper in ledger.mappers],
        "splits": ledger.responses.split_names,
        "epsilons": EPSILONS,
    }
    try:
        if ledger.mappers:
            context |= _measure(request, ledger)
    except Refusal as refusal:
        return render(request, "audit/page.html", context | {"refusal": refusal}, status=400)
    return render(request, "audit/page.html", context)


def _measure(request: HttpRequest, ledger: Ledger) -> dict[str, Any]:
    asked = {key: request.GET.get(key) or None for key in ("mapper", "field", "against", "split", "system", "epsilon")}
    scope = Scope(ledger, split=asked["split"])
    field = pick_field(ledger.codebook, asked["field"]) if asked["field"] else None
    mapper = asked["mapper"] or name_usual_mapper(ledger, _find_readable(ledger, field))
    # The field may have been chosen for another mapper, or on another tab.
    fields = list_audited(scope, pick_mapper(ledger.raters, mapper))
    if isinstance(field, LabelGiven) and field.of in fields:
        fields.insert(fields.index(field.of) + 1, field)
    key = field.key if field and field.key in {each.key for each in fields} else None
    # Choosing the second mapper as the first leaves it in both lists.
    against = None if asked["against"] == mapper else asked["against"]
    epsilon = _read_epsilon(asked["epsilon"])
    audit = audit_mapper(scope, mapper, field=key, against=against, epsilon=epsilon, labels_for=[asked["system"]])
    summaries = list(tables.tabulate_fields(audit, partial(amend_query, request)))
    context = {"audit": audit, "scope": scope, "summaries": summaries, "epsilon": f"{epsilon:g}"}
    context["fields"] = {each.key: tables.title_field(each) for each in fields}
    return context | _tabulate_audit(request, audit, asked["system"])


def _find_readable(ledger: Ledger, field: Field | None) -> Field | None:
    """The ledger reads criteria one at a time."""
    return next(iter(ledger.criteria.used), None) if isinstance(field, AllCriteria) else field


def _tabulate_audit(request: HttpRequest, audit: Audit, system: str | None) -> dict[str, Any]:
    sample, (pooled, *places) = audit.sample, audit.results.by_place().values()
    if system not in (None, *(systems := [figures.place.name for figures in places])):
        raise NotFound(f"There is no system {system!r}. {suggest(str(system), systems)}")

    def link(**query: str | None) -> str:
        query = {"mapper": sample.title, "field": sample.field.key, "split": sample.scope.split} | query
        return f"{sample.scope.link('audit-cell')}?{urlencode({key: value for key, value in query.items() if value})}"

    readings = [reading for reading in sample.readings if (reading.within & sample.compared).any()]
    kinds = (False, True) if audit.grid else ()
    totals = {targeted: int(audit.confusion(system, targeted=targeted).sum()) for targeted in kinds}
    held_out = tables.list_held_out(audit, "mapper", "coder", "difference")
    return {
        **{"mapper": sample.title, "field": sample.field, "noun": sample.noun, "system": system, "systems": systems},
        "readings": [
            (
                _caption(each.title.capitalize(), READINGS[each.title]) if each.prefix or readings[1:] else "",
                tables.tabulate_reading(audit, each),
            )
            for each in readings
        ],
        "matrices": [
            (
                _caption(f"{'Targeted: ' * targeted}{count_of(total, sample.unit)}.", "Choose a count to read them."),
                tables.tabulate_confusions(audit, system, targeted, link),
            )
            for targeted, total in totals.items()
            if total or not targeted
        ],
        "labels": isinstance(sample.field, ChoiceField) and tables.tabulate_labels(audit, system),
        "parts": tables.tabulate_parts(audit, system, link, partial(amend_query, request)),
        "tags": sample.by_grade and tables.tabulate_tags(audit, link),
        "criteria": sample.by_grade and tables.tabulate_criteria(audit, link),
        "effects": [
            (each, tables.tabulate_effect(audit, each), tables.tabulate_order(audit, each))
            for each in audit.effects
            if each.tau
        ],
        "errors": not sample.field.averages
        and tables.tabulate_errors(audit, lambda system: amend_query(request, system=system) + "#confusion"),
        "biases": audit.biases and tables.tabulate_biases(audit, link),
        "system_biases": audit.biases and len(systems) > 2 and tables.tabulate_system_biases(audit),
        "gap": audit.gap and tables.tabulate_gap(audit),
        "gap_bounds": pooled.find_bounds(pooled["system_gap"]),
        "held_out": tables.tabulate_rows("Beside a held-out coder", held_out),
        "alt_test": tables.tabulate_alt_test(audit),
        "contests": tables.tabulate_contests(audit),
        "failures": tables.tabulate_failures(audit, link),
        "rival": audit.rival and tables.tabulate_rival(audit, link),
    }


def _caption(title: str, hint: str) -> str:
    return format_html('{} <span class="muted">{}</span>', title, hint)


def _read_epsilon(text: str | None) -> float:
    try:
        return EPSILON if text is None else float(text)
    except ValueError:
        raise Refusal("Epsilon is not a number. Choose the coders' skill from the list.") from None
