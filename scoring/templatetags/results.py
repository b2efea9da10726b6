"""Tags and filters of the results pages and the report."""

from urllib.parse import urlencode

from django import template
from django.template.context import Context

from annotation.codebook.rubric import Untrapped
from annotation.names import FINAL
from scoring.analyses.scope import shows_scores
from scoring.display.html import render_for_page, render_for_report
from scoring.display.table import mark_basis, write_estimate

register = template.Library()
register.filter("table", render_for_page)
register.filter("report_table", render_for_report)
register.filter(mark_basis)
register.filter("estimate", write_estimate)
register.filter(shows_scores)


@register.simple_tag(takes_context=True)
def keep_scope(context: Context, *only: str) -> str:
    """The query that takes the reader's choices, or `only` some, along to another page of results."""
    asked = context["request"].GET
    kept = {name: asked.get(name) for name in ("split", "labels", "mapper", "field", "by", "contrast")}
    where: list[str] = []
    if context.get("refusal"):  # any other choice may be the one that was refused
        kept = {"split": kept["split"] if kept["split"] in (context.get("splits") or ()) else None}
    else:
        kept["labels"] = kept["labels"] or kept["mapper"]
        named = kept["mapper"] or kept["labels"] or ""
        kept["mapper"] = next((name for name in named.split(",") if name != FINAL), None)
        if context.get("figure") and (scope := context.get("scope")):  # its form names the field with the metric
            usual = scope.field is scope.ledger.codebook.primary or isinstance(scope.field, Untrapped)
            kept["field"] = kept["field"] if usual else scope.field.key
        where = list(filter(None, asked.getlist("where")))
    chosen = (kept | {"where": where}).items()
    query = urlencode({name: value for name, value in chosen if value and (name in only or not only)}, doseq=True)
    return query and f"?{query}"
