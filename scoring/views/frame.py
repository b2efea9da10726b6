"""What the pages of figures share: the reader's choices, and a refusal shown in place."""

from collections.abc import Callable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.codebook import Field
from annotation.codebook.rubric import EXAMPLE_TAGS
from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.models import Rater, Study
from annotation.names import FINAL
from scoring.analyses.scope import TAG, Scope, find_breakdown, name_figure
from scoring.analyses.sources import list_readers, name_usual_among
from scoring.figures.definitions import list_scored
from scoring.figures.rows import list_some
from scoring.views import selection

Context = dict[str, Any]
MOST_GROUPS = 250


def render_figures(
    request: HttpRequest,
    study: Study,
    template: str,
    measure: Callable[[HttpRequest, Scope], Context],
    offer: Callable[[Ledger], Context] | None = None,
    *,
    selecting: bool = False,
) -> HttpResponse:
    """`offer` gives choices of the page's own, which its form needs after a refusal too.

    With `selecting`, the page takes filters and a contrast.
    """
    ledger = Ledger(study)
    splits = ledger.responses.split_names
    built_in = [name for name in ("system", "condition", "split", "gold") if _varies(ledger, name)]
    if ledger.codebook.on_pairs and "gold" in built_in:  # which side is A says nothing of a system
        built_in.remove("gold")
    attributes = ledger.responses.attribute_names
    if ledger.codebook.rubric:
        attributes = [TAG] * bool(ledger.criteria.tags) + [a for a in attributes if a not in (TAG, EXAMPLE_TAGS)]
    panels = [panel.attribute for panel in ledger.codebook.panels if panel.attribute not in ledger.responses.few_values]
    context: Context = {
        "study": study,
        "responses": len(ledger.responses),
        "mappers": [ledger.title(mapper) for mapper in ledger.mappers],
        "sources": offer_sources(ledger, ledger.mappers, ledger.codebook.primary.noun),
        "splits": splits,
        "fields": ledger.codebook.measurable,
        "breakdowns": list(dict.fromkeys([*built_in, *(name for name in attributes if name not in panels)])),
        **(selection.offer_selection(request, ledger) if selecting else {}),
        **(offer(ledger) if offer else {}),
    }
    try:
        if len(ledger.responses):
            context["scope"] = scope = _open_scope(request, ledger, selecting)
            context |= measure(request, scope)
            context["withheld"] = selection.describe_withheld(scope, context.get("by"))
            if (by := context.get("by")) and by not in context["breakdowns"]:
                context["breakdowns"].append(by)
    except Refusal as refusal:
        return render(request, template, context | {"refusal": refusal}, status=400)
    return render(request, template, context)


def _open_scope(request: HttpRequest, ledger: Ledger, selecting: bool) -> Scope:
    by, blind = request.GET.get("by", ""), not request.member.unblinded_at  # type: ignore[attr-defined]
    where, contrast = (selection.read_filters(request), selection.read_contrast(request)) if selecting else ([], None)
    if blind:
        selection.guard_names(ledger, [by, *dict(where), contrast.key if contrast else ""])
    scope = Scope(ledger, split=request.GET.get("split") or None, where=where)
    if blind:
        selection.guard_selection(scope, request.GET.get("by", find_breakdown(ledger) or "") if where else by, contrast)
    return scope


def choose_scored(scope: Scope, key: str | None) -> Scope:
    """A field that another tab chose may have no scores. Then, as by default, it is the first that has some."""
    fields = {field.key: field for field in list_scored(scope.ledger.codebook)}
    return scope.about(fields[key]) if key in fields and not scope.chosen else scope.list_scored()[0]


def list_figures(ledger: Ledger, without: type[Field] | tuple[()] = ()) -> dict[str, str]:
    """One list for all fields, so that no choice is of a metric that its field lacks."""
    scopes = [own for own in Scope(ledger).list_scored() if not isinstance(own.field, without)]
    return {spell_figure(ledger, own.field, s.key): name_figure(own, s) for own in scopes for s in own.statistics}


def spell_figure(ledger: Ledger, field: Field, metric: str) -> str:
    return f"{field.key}@" * (field.key != ledger.codebook.primary.key) + metric


def read_figure(request: HttpRequest, ledger: Ledger) -> tuple[str | None, str | None]:
    """The keys of the field and the statistic. A field that another tab chose may have no scores."""
    asked, scored = request.GET, [field.key for field in list_scored(ledger.codebook)]
    field, marked, metric = asked.get("metric", "").partition("@")
    if not marked or field not in scored:
        field, metric = asked.get("field", ""), asked.get("metric", "")
    return field if field in scored else None, metric or None


def _varies(ledger: Ledger, column: str) -> bool:
    return len(ledger.responses.column(column).present()) > 1


def offer_sources(ledger: Ledger, mappers: Iterable[Rater], noun: str) -> dict[str, str]:
    names = list(map(ledger.title, mappers))
    return title_sources([FINAL, *names, *(f"{FINAL},{name}" for name in names)], noun)


def title_sources(sources: Iterable[str], noun: str = "label") -> dict[str, str]:
    def title(first: str, *rest: str) -> str:
        if first == FINAL:
            return f"Final, then {', then '.join(rest)} (a mixture)" if rest else f"Final {noun}s, by people"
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
    titles, offered = [FINAL, *map(ledger.title, readers)], offer_sources(ledger, readers, coded.noun)
    usual = name_usual_among(ledger, titles, coded) if readers and (field or not scope.has_final_labels()) else FINAL
    asked = read_source(request, ledger, usual, offered)["source"].split(",")
    chosen = _describe_source(",".join(name for name in asked if name in titles) or usual, offered)
    if others := [name for name in asked if name not in titles]:
        chosen["passed_over"] = describe_passed_over(coded, others)
    return chosen


def describe_passed_over(field: Field, mappers: Iterable[str]) -> str:
    return f"There are no labels of {field.key} from {list_some(mappers)}, whose job is other fields."


def _describe_source(source: str, offered: dict[str, str]) -> Context:
    sources = offered if source in offered else offered | title_sources([source])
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


def link_systems(request: HttpRequest, scope: Scope, source: str) -> Callable[[str], str]:
    """Gives the address of a system's own page, with the same choices."""
    field = None if scope.field is scope.ledger.codebook.primary else scope.field.key
    return lambda system: f"{scope.link('system')}{amend_query(request, system=system, labels=source, field=field)}"


def limit_groups(count: int, by: str | None) -> None:
    if by and count > MOST_GROUPS:
        raise Refusal(f"{by[:80]!r} makes {count:,} groups, too many for a page. Choose another under By.")
