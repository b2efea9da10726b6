"""What the pages of figures share: the reader's choices, and a refusal shown in place."""

from collections.abc import Callable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.codebook import Field
from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.models import Rater, Study
from annotation.names import FINAL
from scoring.analyses.scope import TAG, Scope, list_readers, name_usual_among
from scoring.figures.rows import list_some

Context = dict[str, Any]
MOST_GROUPS = 250


def render_figures(
    request: HttpRequest,
    study: Study,
    template: str,
    measure: Callable[[HttpRequest, Scope], Context],
    offer: Callable[[Ledger], Context] | None = None,
) -> HttpResponse:
    """`offer` gives choices of the page's own, which its form needs after a refusal too."""
    ledger = Ledger(study)
    splits = ledger.responses.split_names
    built_in = [name for name in ("system", "condition", "split", "gold") if _varies(ledger, name)]
    context: Context = {
        "study": study,
        "responses": len(ledger.responses),
        "mappers": [ledger.title(mapper) for mapper in ledger.mappers],
        "sources": offer_sources(ledger, ledger.mappers),
        "splits": splits,
        "fields": ledger.codebook.measurable,
        "breakdowns": list(dict.fromkeys([*built_in, *ledger.responses.attribute_names])),
        **(offer(ledger) if offer else {}),
    }
    try:
        if len(ledger.responses):
            _guard_breakdown(request, ledger)
            context["scope"] = scope = Scope(ledger, split=request.GET.get("split") or None)
            context |= measure(request, scope)
            if (by := context.get("by")) and by not in context["breakdowns"]:
                context["breakdowns"].append(by)
    except Refusal as refusal:
        return render(request, template, context | {"refusal": refusal}, status=400)
    return render(request, template, context)


def _varies(ledger: Ledger, column: str) -> bool:
    return len(ledger.responses.column(column).present()) > 1


def offer_sources(ledger: Ledger, mappers: Iterable[Rater]) -> dict[str, str]:
    names = list(map(ledger.title, mappers))
    return title_sources([FINAL, *names, *(f"{FINAL},{name}" for name in names)])


def title_sources(sources: Iterable[str]) -> dict[str, str]:
    def title(first: str, *rest: str) -> str:
        if first == FINAL:
            return f"Final, then {', then '.join(rest)} (a mixture)" if rest else "Final labels, by people"
        return f"Mapper {', then '.join([first, *rest])}"

    return {source: title(*source.split(",")) for source in sources}


def read_source(request: HttpRequest, ledger: Ledger, usual: str, offered: dict[str, str]) -> Context:
    """The `source` of the labels, its title, and the `sources` to list, which gain one that another tab chose."""
    source = request.GET.get("labels") or usual
    if not set(source.split(",")) <= {FINAL, *map(ledger.title, ledger.mappers)}:
        raise NotFound(f"There are no labels from {source[:80]!r}. Choose a source from the list.")
    return _describe_source(source, offered)


def choose_source(request: HttpRequest, scope: Scope, field: Field | None = None) -> Context:
    """As `read_source`, among those that label the field. By default that is the scored one, from final labels.

    For a field that is named, a mapper comes first: it has labelled everything, and can be corrected.
    """
    ledger, coded = scope.ledger, field or scope.field
    readers = list_readers(ledger, coded)
    titles, offered = [FINAL, *map(ledger.title, readers)], offer_sources(ledger, readers)
    usual = name_usual_among(ledger, titles, coded) if readers and (field or not scope.has_final_labels()) else FINAL
    asked = read_source(request, ledger, usual, offered)["source"].split(",")
    chosen = _describe_source(",".join(name for name in asked if name in titles) or usual, offered)
    if others := [name for name in asked if name not in titles]:
        chosen["passed_over"] = describe_passed_over(coded, others)
    return chosen


def describe_passed_over(field: Field, mappers: Iterable[str]) -> str:
    return f"There are no labels of {field.key} from {list_some(mappers)}, whose job is other fields."


def _describe_source(source: str, offered: dict[str, str]) -> Context:
    sources = offered | title_sources([source])
    return {"source": source, "source_title": sources[source], "sources": sources}


def awaits_wave(scope: Scope) -> bool:
    """Whether a later draw is still being coded, so that weighted figures rest on the earlier ones."""
    unsettled = scope.ledger.finals(scope.field).labels < 0
    return bool((scope.read_sample(scope.field).pending & scope.within & unsettled).any())


def amend_query(request: HttpRequest, **changes: str | None) -> str:
    """This page's query with some choices changed, or with None dropped."""
    query = request.GET.copy()
    for name, value in changes.items():
        query.setlist(name, [] if value is None else [value])
    return f"?{query.urlencode()}"


def limit_groups(count: int, by: str | None) -> None:
    if by and count > MOST_GROUPS:
        raise Refusal(f"{by[:80]!r} makes {count:,} groups, too many for a page. Choose another under By.")


def _guard_breakdown(request: HttpRequest, ledger: Ledger) -> None:
    """Figures for each item, or nearly, would tell a lead who still codes its gold and labels."""
    by, responses = request.GET.get("by"), ledger.responses
    if by in (None, "", "system", "condition", "split", "gold") or request.member.unblinded_at:  # type: ignore[attr-defined]
        return
    values = ledger.criteria.tags if by == TAG and ledger.codebook.rubric else responses.column(by).present()
    if by in ("item", "case") or len(values) > max(2, len(responses.item.present()) // 3):
        page = f"{ledger.codebook.subject.capitalize()}s"
        raise Refusal(f"Figures by {by[:80]} would unblind you. Open the {page} page first if you want them.")
