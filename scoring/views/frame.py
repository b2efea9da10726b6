"""What the pages of figures share: the reader's choices, and a refusal shown in place."""

from collections.abc import Callable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.models import Study
from annotation.names import FINAL
from scoring.analyses.scope import Scope, name_usual_mapper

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
    return title_sources([FINAL, *mappers, *(f"{FINAL},{name}" for name in mappers)])


def title_sources(sources: Iterable[str]) -> dict[str, str]:
    def title(first: str, *rest: str) -> str:
        if first == FINAL:
            return f"Final, then {', then '.join(rest)} (a mixture)" if rest else "Final labels, by people"
        return f"Mapper {', then '.join([first, *rest])}"

    return {source: title(*source.split(",")) for source in sources}


def choose_source(
    request: HttpRequest, scope: Scope, usual: str | None = None, offered: dict[str, str] | None = None
) -> Context:
    """The `source` of the labels, its title, and the `sources` to list, which gain one that another tab chose."""
    ledger = scope.ledger
    if not (source := request.GET.get("labels") or usual):
        source = FINAL if scope.has_final_labels() or not ledger.mappers else name_usual_mapper(ledger)
    if not set(source.split(",")) <= {FINAL, *map(ledger.title, ledger.mappers)}:
        raise NotFound(f"There are no labels from {source[:80]!r}. Choose a source from the list.")
    sources = (offered or offer_sources(ledger)) | title_sources([source])
    return {"source": source, "source_title": sources[source], "sources": sources}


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
