"""The list of a study's responses, and the page of one."""

from typing import Any

import numpy as np
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.access import revealing_page
from annotation.adjudication.decisions import find_by_handle
from annotation.codebook import Field
from annotation.labels import Ledger, State
from annotation.masking.lists import Masker
from annotation.models import Member, Response, Study
from annotation.models.data import read_attribute
from scoring.analyses.scope import has_gold
from scoring.responses import (
    STATES,
    describe_forfeit,
    find_responses,
    list_history,
    list_sides,
    tabulate_grades,
    write_answer,
    write_code,
)

MOST_COLUMNS = 4


def _describe_final(ledger: Ledger, field: Field, row: int, response: Response) -> dict[str, Any]:
    finals, sides = ledger.finals(field), list_sides(response)
    label = write_answer(field, finals.labels[row])
    if sides and ledger.responses.failed[row]:
        label = describe_forfeit(sides)
    elif sides and (code := finals.code(row)):
        label = write_code(field, code, sides)
    return {"field": field, "label": label, "state": State(finals.states[row]).words}


def _spell_gold(ledger: Ledger, response: Response) -> str:
    sides = list_sides(response)
    gold = response.pair_gold or [] if sides else response.item.gold
    return " or ".join(write_code(ledger.codebook.primary, code, sides) for code in gold)


def _has_gold(study: Study) -> bool:
    return study.responses.filter(pair_gold__0__isnull=False).exists() if study.codebook.on_pairs else has_gold(study)


def _select_whole() -> QuerySet[Response]:
    return Response.objects.select_related("item", "side_a", "side_b")


@revealing_page
def responses(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    asked = {name: request.GET.get(name, "").strip() for name in ("text", "system", "state", "round")}
    asked["state"] *= asked["state"] in STATES
    found = np.flatnonzero(find_responses(ledger, **asked))
    page = Paginator(range(len(found)), 50).get_page(request.GET.get("page"))
    shown = found[list(page)].tolist()
    stored = _select_whole().defer("attributes").in_bulk(ledger.responses.ids[shown].tolist())
    pairs = [(row, stored[ledger.responses.ids[row]]) for row in shown]
    primary, subject = ledger.codebook.primary, ledger.codebook.subject
    fields = [primary, *(f for f in ledger.codebook.measurable if f.averages and f.key != primary.key)][:MOST_COLUMNS]
    rows = [
        (
            r,
            list_sides(r),
            f"{r.handle:016x}",
            _spell_gold(ledger, r),
            [_describe_final(ledger, field, row, r) for field in fields],
        )
        for row, r in pairs
    ]
    states = STATES | {"final": f"Has a final {primary.noun}"}
    systems = ledger.responses.sides.names if ledger.responses.sides else ledger.responses.system.present()
    choices = {"systems": systems, "states": states, "rounds": ledger.rounds}
    shape: dict[str, Any] = {"subject": subject, "answers": subject != "prompt", "fields": fields}
    shape["has_gold"] = _has_gold(member.study)
    if sides := ledger.responses.sides:
        held = member.study.responses.filter(side_a=None).count()
        shape |= {"on_pairs": True, "unpaired": held - len(np.unique(sides.ids))}
    return render(request, "responses/list.html", {"page": page, "rows": rows, "asked": asked, **choices, **shape})


@revealing_page
def response(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    found = _select_whole().get(pk=find_by_handle(member.study, handle))
    ledger = Ledger(member.study, [found.pk])
    codebook, grades = ledger.codebook, tabulate_grades(ledger)
    fields = [each for each in (*codebook.non_criteria, *codebook.rubric_scores) if ledger.responses.applies(each)[0]]
    panels = [(panel.title, read_attribute(found.item.attributes, panel.attribute)) for panel in codebook.panels]
    sides, masker = list_sides(found), Masker(member.study)
    texts, systems = ([getattr(each, name) for each in sides or [found]] for name in ("text", "system"))
    context = {
        "response": found,
        "panels": [(name, text) for name, text in panels if text],
        "grades": grades,
        "sides": [(letter, side, sorted(side.attributes.items())) for letter, side in zip("AB", sides, strict=False)],
        "has_gold": _has_gold(member.study),
        "decidable": not ledger.responses.failed[0] and ledger.any_field(*(s for s in State if s >= State.DISPUTED))[0],
        "subject": codebook.subject,
        "handle": handle,
        "gold": _spell_gold(ledger, found),
        "masked": [text[start:end] for text in texts for start, end in masker.find(text, *systems)],
        "finals": [_describe_final(ledger, field, 0, found) for field in fields],
        "rounds": [round for round in ledger.rounds if ledger.picked(round)[0]],
        "attributes": sorted((found.item.attributes | found.attributes).items()),
        "history": list_history(ledger, found),
    }
    return render(request, "responses/response.html", context)
