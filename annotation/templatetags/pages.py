"""Tags and filters that every template has."""

import re

from django import template
from django.template.context import Context
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from annotation.codebook import Codebook
from annotation.jobs.background import lacks_workers
from annotation.rendering import render_markdown

register = template.Library()
register.filter("markdown", render_markdown)
register.simple_tag(lacks_workers)


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def opening(text: str) -> str:
    """The first words, on one line and without Markdown's marks."""
    return Truncator(" ".join(re.sub(r"[*#|`>]+|-{3,}", "", text[:400]).split())).chars(110)


@register.filter
def rules(codebook: Codebook) -> list[str]:
    return [rule.describe(codebook.field) for rule in codebook.rules]


@register.simple_tag(takes_context=True)
def tab(context: Context, name: str, text: str, section: str = "", query: str = "") -> SafeString:
    """A link to a page of the current study, marked when the request is at or below it, or in `section`."""
    request = context["request"]
    study = request.member.study.name
    url = reverse(name, args=[study])
    here = request.path == url or (name != "overview" and request.path.startswith(url))
    here |= bool(section) and request.path.startswith(reverse("overview", args=[study]) + section)
    return format_html('<a href="{}"{}>{}</a>', url + query, SafeString(' aria-current="page"' if here else ""), text)
