"""The list of a study's responses, and the page of one."""

from typing import Any

import numpy as np
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.access import revealing_page
from annotation.adjudication.decisions import find_by_handle
from annotation.codebook import Field
from annotation.labels import Ledger, State
from annotation.masking.lists import Masker
from annotation.models import Member, Response
from annotation.models.data import read_attribute
from scoring.analyses.scope import has_gold
from scoring.responses import STATES, find_responses, list_history, tabulate_grades, write_answer

MOST_COLUMNS = 4


def _describe_final(ledger: Ledger, field: Field, row: int) -> dict[str, Any]:
    finals = ledger.finals(field)
    return {"field": field, "label": write_answer(field, finals.labels[row]), "state": State(finals.states[row]).words}


def _spell_gold(ledger: Ledger, response: Response) -> str:
    return " or ".join(map(ledger.codebook.primary.title_of, response.item.gold))


@revealing_page
def responses(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    asked = {name: request.GET.get(name, "").strip() for name in ("text", "system", "state", "round")}
    asked["state"] *= asked["state"] in STATES
    found = np.flatnonzero(find_responses(ledger, **asked))
    page = Paginator(range(len(found)), 50).get_page(request.GET.get("page"))
    shown = found[list(page)].tolist()
    stored = Response.objects.select_related("item").defer("attributes").in_bulk(ledger.responses.ids[shown].tolist())
    pairs = [(row, stored[ledger.responses.ids[row]]) for row in shown]
    primary, subject = ledger.codebook.primary, ledger.codebook.subject
    fields = [primary, *(f for f in ledger.codebook.measurable if f.averages and f.key != primary.key)][:MOST_COLUMNS]
    rows = [
        (r, f"{r.handle:016x}", _spell_gold(ledger, r), [_describe_final(ledger, field, row) for field in fields])
        for row, r in pairs
    ]
    states = STATES | {"final": f"Has a final {primary.noun}"}
    choices = {"systems": ledger.responses.system.present(), "states": states, "rounds": ledger.rounds}
    shape = {"subject": subject, "answers": subject != "prompt", "has_gold": has_gold(member.study), "fields": fields}
    return render(request, "responses/list.html", {"page": page, "rows": rows, "asked": asked, **choices, **shape})


@revealing_page
def response(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    found = Response.objects.select_related("item").get(pk=find_by_handle(member.study, handle))
    ledger = Ledger(member.study, [found.pk])
    codebook, grades = ledger.codebook, tabulate_grades(ledger)
    fields = [each for each in (*codebook.non_criteria, *codebook.rubric_scores) if ledger.responses.applies(each)[0]]
    panels = [(panel.title, read_attribute(found.item.attributes, panel.attribute)) for panel in codebook.panels]
    context = {
        "response": found,
        "panels": [(name, text) for name, text in panels if text],
        "grades": grades,
        "has_gold": has_gold(member.study),
        "decidable": not found.failure and ledger.any_field(*(s for s in State if s >= State.DISPUTED))[0],
        "subject": codebook.subject,
        "handle": handle,
        "gold": _spell_gold(ledger, found),
        "masked": [found.text[start:end] for start, end in Masker(member.study).find(found.text, found.system)],
        "finals": [_describe_final(ledger, field, 0) for field in fields],
        "rounds": [round for round in ledger.rounds if ledger.picked(round)[0]],
        "attributes": sorted((found.item.attributes | found.attributes).items()),
        "history": list_history(ledger, found),
    }
    return render(request, "responses/response.html", context)
