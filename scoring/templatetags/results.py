"""Tags and filters of the results pages and the report."""

from urllib.parse import urlencode

from django import template
from django.template.context import Context

from annotation.names import FINAL
from scoring.analyses.turns import has_long_cases
from scoring.display.html import render_for_page, render_for_report
from scoring.display.table import mark_basis

register = template.Library()
register.filter("table", render_for_page)
register.filter("report_table", render_for_report)
register.filter(mark_basis)
register.filter(has_long_cases)


@register.simple_tag(takes_context=True)
def same_mapper(context: Context, parameter: str) -> str:
    """The query that keeps another tab to the mapper that the reader chose."""
    asked = context["request"].GET
    name = asked.get("mapper") or asked.get("labels") or FINAL
    return "" if name == FINAL or "," in name or context.get("refusal") else f"?{urlencode({parameter: name})}"
