"""A study's navigation: its three parts, the pages of each, and which of them the study has a use for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import template
from django.http import HttpRequest
from django.template.context import Context
from django.urls import reverse

from annotation.models import Member, Rater, Role, Study
from scoring.analyses.mix import list_mixed
from scoring.analyses.scope import has_gold, shows_scores
from scoring.analyses.turns import has_long_cases
from scoring.templatetags.results import keep_scope

register = template.Library()


class Uses:
    """What a study has. Each is read only if a page of the current part asks."""

    def __init__(self, study: Study) -> None:
        self.study, self.codebook = study, study.codebook

    @cached_property
    def mappers(self) -> bool:
        return self.study.raters.filter(kind=Rater.Kind.MAPPER).exists()

    @cached_property
    def scores(self) -> bool:
        return shows_scores(self.study)

    @cached_property
    def cases(self) -> bool:
        return not self.codebook.on_pairs and has_long_cases(self.study) and has_gold(self.study)


@dataclass(frozen=True)
class Page:
    route: str
    title: str
    role: str = Role.LEAD
    offered: Callable[[Uses], object] = lambda uses: True
    rare: Callable[[Uses], object] = lambda uses: False
    """Whether it goes under More."""
    keeps: tuple[str, ...] = ()
    """The reader's choices that a link to it takes along."""
    covers: tuple[str, ...] = ()
    """Routes that belong to it, besides those below its address."""


def _always(uses: Uses) -> bool:
    return True


_CHOICES = ("split", "labels", "mapper", "field", "by", "contrast", "where")
PARTS = {
    "Set up": [
        Page("overview", "Overview"),
        Page("import", "Import"),
        Page("codebook", "Codebook"),
        Page("mappers", "Mappers"),
        Page("people", "People"),
        Page("masks", "Masking", rare=_always),
        Page("log", "Log", rare=_always),
        Page("keeping", "Freeze, archive, delete", rare=_always),
    ],
    "Code": [
        Page("rounds", "Rounds"),
        Page("desk", "Coding desk", Role.CODER),
        Page("queue", "Adjudicate", Role.ADJUDICATOR),
        Page("plan", "Plan", offered=lambda uses: uses.scores, rare=_always, keeps=_CHOICES),
        Page("workbooks", "Workbooks", rare=_always),
    ],
    "Results": [
        Page("summary", "Summary", keeps=("split", "mapper")),
        Page("results", "Scores", offered=lambda uses: uses.scores, keeps=_CHOICES, covers=("results", "system")),
        Page("audit", "Mapper audit", offered=lambda uses: uses.mappers, keeps=_CHOICES),
        Page(
            "corrected",
            "Corrected scores",
            offered=lambda uses: uses.scores and uses.mappers,
            rare=_always,
            keeps=_CHOICES,
        ),
        Page("agreement", "Agreement", rare=lambda uses: uses.mappers, keeps=_CHOICES),
        Page(
            "mix",
            "Label mix",
            offered=lambda uses: list_mixed(uses.codebook),
            rare=lambda uses: uses.scores,
            keeps=_CHOICES,
        ),
        Page("cases", "Cases", offered=lambda uses: uses.cases, rare=_always, keeps=_CHOICES),
        Page("process", "Process", offered=lambda uses: uses.codebook.measures, rare=_always, keeps=_CHOICES),
        Page("report", "Report", keeps=_CHOICES),
        Page("export", "Export", keeps=_CHOICES),
        Page("responses", "{Subject}s", rare=_always),
    ],
}
_FULL_HEIGHT = ("desk", "room")
"""These have no height to spare for a second row."""


@register.inclusion_tag("navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    request = context["request"]
    member: Member = request.member
    study, route = member.study, request.resolver_match.url_name
    part, here = _locate(request, member)
    uses, one_row = Uses(study), not member.leads or route in _FULL_HEIGHT

    def link(page: Page, title: str, current: bool) -> dict[str, Any]:
        query = keep_scope(context, *page.keeps) if here.keeps and page.keeps else ""
        title = title.format(Subject=study.codebook.subject.capitalize())
        return {"title": title, "url": reverse(page.route, args=[study.name]) + query, "current": current}

    pages = [page for page in PARTS[part] if member.has_role(page.role)]
    row = [page for page in pages if not page.rare(uses) and page.offered(uses)]
    row += [here] * (here not in row)
    more = [] if one_row else [page for page in pages if page not in row and page.offered(uses)]
    if len(more) == 1:
        row, more = row + more, []
    return {
        "member": member,
        "part": part,
        "one_row": one_row,
        "parts": [link(first, title, title == part) for title, (first, *_) in PARTS.items()] if member.leads else [],
        "row": [link(page, page.title, page is here) for page in row],
        "more": [link(page, page.title, False) for page in more],
    }


def _locate(request: HttpRequest, member: Member) -> tuple[str, Page]:
    """The page that covers the request's route, or else the nearest one above its address."""
    assert request.resolver_match
    route = request.resolver_match.url_name

    def closeness(page: Page) -> tuple[bool, int]:
        url = reverse(page.route, args=[member.study.name])
        return route in page.covers, len(url) * request.path.startswith(url)

    places = [(part, page) for part, pages in PARTS.items() for page in pages if member.has_role(page.role)]
    return max(places, key=lambda place: closeness(place[1]))
