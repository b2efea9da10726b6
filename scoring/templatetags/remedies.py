"""Remedies are worded for the terminal. On a page, each leads to where it is done, with its choices filled in."""

import re
import shlex
from itertools import pairwise
from urllib.parse import urlencode

from django import template
from django.template.context import Context
from django.urls import reverse
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

from annotation.errors import NotFound

register = template.Library()

_PAGES = {
    "import": ("import", "the Import page"),
    "sample": ("rounds", "the Rounds page"),
    "mix": ("mix", "the Label mix page"),
    "score": ("corrected", "the Corrected scores page"),
}
_COMMAND = re.compile(rf"`(adjudica ({'|'.join(_PAGES)})\b[^`]{{0,2000}})`")  # shlex is quadratic in a long word
_OPTIONS = {
    "import them with --random-sample": "import them again with “A random sample” ticked",
    "Top up the round, with --by or --where": "Top up the round, stratified by this attribute",
    "Choose two or more with --raters": "Tick two or more",
    "Score from one with --labels NAME": "Choose one under Labels",
    "with --by ATTRIBUTE": "under “By”",
}


@register.simple_tag(takes_context=True)
def remedy(context: Context, message: object) -> SafeString:
    text, study = str(message), context["request"].member.study.name
    if isinstance(message, NotFound):  # it echoes what was asked for
        return conditional_escape(text)
    for option, on_page in _OPTIONS.items():
        text = text.replace(option, on_page)
    prose, *rest = _COMMAND.split(text)
    parts = []
    for command, name, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts += [conditional_escape(re.sub(" with $", " on ", prose)), _link(study, name, command)]
        prose = after
    return SafeString("".join([*parts, conditional_escape(prose)]))


def _link(study: str, name: str, command: str) -> SafeString:
    route, title = _PAGES[name]
    url = reverse(route, args=[study])
    try:
        words = shlex.split(command)
    except ValueError:  # a name held a backtick, which cut the command short
        words = command.split()[:3]
    if words[2:3] != [study] and len(words) != 2:  # not ours, but part of someone's name for something
        return conditional_escape(f"`{command}`")
    if words[4:5] == ["--top-up"] and re.fullmatch(r"[\w.-]+", words[3]):
        url, title = reverse("round", args=[study, words[3]]), "the round’s page"
    if words.count("--where") > 1:  # the form takes one limit
        return format_html('<a href="{}">{}</a>, or run <code>{}</code>', url, title, command)
    query = urlencode(_fill_form(name, dict(pairwise(words))))
    return format_html('<a href="{}" title="Or run: {}">{}</a>', f"{url}?{query}" if query else url, command, title)


def _fill_form(name: str, options: dict[str, str]) -> dict[str, str]:
    """The page's choices that do what the command's options do."""
    where, _, equals = options.get("--where", "").partition("=")
    failures = options.get("--failures-of")
    choices = {
        "mapper": options.get("--labels" if name == "score" else "--mapper"),
        "labels": name == "mix" and options.get("--labels"),
        "field": options.get("--field"),
        "number": options.get("--per-system") or options.get("--size"),
        "where": where,
        "equals": equals,
        "amount": "all" if failures else "--size" in options and "size",
        "target": failures and f"failures:{failures}",
    }
    return {key: value for key, value in choices.items() if value}
