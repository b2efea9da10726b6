"""What the pages of figures share: the reader's choices, and a refusal shown in place."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.models import Study
from annotation.names import FINAL
from scoring.analyses.scope import Scope, find_mappers

Context = dict[str, Any]
MOST_GROUPS = 250


def render_figures(
    request: HttpRequest, study: Study, template: str, measure: Callable[[HttpRequest, Scope], Context]
) -> HttpResponse:
    ledger = Ledger(study)
    splits = ledger.responses.split_names
    built_in = ["system", "condition", *(["split"] if splits else []), "gold"]
    context: Context = {
        "study": study,
        "responses": len(ledger.responses),
        "mappers": [ledger.title(mapper) for mapper in ledger.mappers],
        "sources": offer_sources(ledger),
        "splits": splits,
        "fields": ledger.codebook.measurable,
        "breakdowns": list(dict.fromkeys([*built_in, *ledger.responses.attribute_names])),
    }
    try:
        if len(ledger.responses):
            _guard_breakdown(request, ledger)
            scope = Scope(ledger, split=request.GET.get("split") or None)
            context |= {"scope": scope} | measure(request, scope)
    except Refusal as refusal:
        return render(request, template, context | {"refusal": refusal}, status=400)
    return render(request, template, context)


def offer_sources(ledger: Ledger) -> dict[str, str]:
    mappers = [ledger.title(mapper) for mapper in ledger.mappers]
    return {
        FINAL: "Final labels, by people",
        **{name: f"Mapper {name}" for name in mappers},
        **{f"{FINAL},{name}": f"Final, then {name} (a mixture)" for name in mappers},
    }


def choose_source(request: HttpRequest, scope: Scope) -> tuple[str, str]:
    """The labels to score, and their title."""
    ledger, sources = scope.ledger, offer_sources(scope.ledger)
    readers = find_mappers(ledger, ledger.mappers, [ledger.codebook.primary]) or list(map(ledger.title, ledger.mappers))
    usual = FINAL if scope.has_final_labels() or not readers else readers[0]
    source = request.GET.get("labels") or usual
    if source not in sources:
        raise NotFound(f"There are no labels from {source[:80]!r}. Choose a source from the list.")
    return source, sources[source]


def amend_query(request: HttpRequest, **changes: str | None) -> str:
    """This page's query with some choices changed, or with None dropped."""
    query = request.GET.copy()
    for name, value in changes.items():
        query.setlist(name, [] if value is None else [value])
    return f"?{query.urlencode()}"


def limit_groups(count: int, by: str | None) -> None:
    if by and count > MOST_GROUPS:
        raise Refusal(f"{by[:80]!r} makes {count:,} groups, too many for a page. Use --by in the terminal instead.")


def _guard_breakdown(request: HttpRequest, ledger: Ledger) -> None:
    """Figures for each item, or nearly, would tell a lead who still codes its gold and labels."""
    by, responses = request.GET.get("by"), ledger.responses
    if by in (None, "", "system", "condition", "split", "gold") or request.member.unblinded_at:  # type: ignore[attr-defined]
        return
    if by in ("item", "case") or len(responses.column(by).present()) > max(2, len(responses.item.present()) // 3):
        raise Refusal(f"Figures by {by[:80]} would unblind you. Open the Responses page first if you want them.")
