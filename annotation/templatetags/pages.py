"""Tags and filters that every template has."""

import re

from django import template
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
