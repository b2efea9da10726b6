"""The page that says whether a mapper can be trusted."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.access import study_page
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Role
from scoring.audit import audit_mapper, summarise_fields
from scoring.results import Scope
from scoring.results.usual_mapper import name_usual_mapper
from scoring.stats.panel import EPSILON
from scoring.views.audit_tables import arrange_audit, arrange_fields

EPSILONS = {"0.2": "Experts (0.2)", "0.15": "Skilled (0.15)", "0.1": "Crowd (0.1)"}


@study_page(Role.LEAD)
def show_audit(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    context: dict[str, Any] = {
        "study": member.study,
        "mappers": [ledger.title(mapper) for mapper in ledger.mappers],
        "fields": ledger.codebook.fields,
        "splits": ledger.responses.split_names,
        "epsilons": EPSILONS,
    }
    try:
        if ledger.mappers:
            context |= _measure(request, ledger, name_usual_mapper(ledger))
    except Refusal as refusal:
        return render(request, "audit/page.html", context | {"refusal": refusal}, status=400)
    return render(request, "audit/page.html", context)


def _measure(request: HttpRequest, ledger: Ledger, default: str) -> dict[str, Any]:
    asked = {key: request.GET.get(key) or None for key in ("mapper", "field", "against", "split", "system", "epsilon")}
    scope, mapper = Scope(ledger, split=asked["split"]), asked["mapper"] or default
    # Choosing the second mapper as the first leaves it in both lists.
    against = None if asked["against"] == mapper else asked["against"]
    epsilon = _read_epsilon(asked["epsilon"])
    audit = audit_mapper(
        scope, mapper, field=asked["field"], against=against, epsilon=epsilon, labels_for=[asked["system"]]
    )
    summary = arrange_fields(summarise_fields(scope, mapper)) if len(ledger.codebook.fields) > 1 else None
    context = {"audit": audit, "scope": scope, "summary": summary, "epsilon": f"{epsilon:g}"}
    return context | arrange_audit(audit, asked["system"])


def _read_epsilon(text: str | None) -> float:
    try:
        return EPSILON if text is None else float(text)
    except ValueError:
        raise Refusal("Epsilon is not a number. Choose the coders' skill from the list.") from None
