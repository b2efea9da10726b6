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
from scoring.analyses.scope import shows_scores
from scoring.responses import STATES, find_responses, list_history


def _describe_final(ledger: Ledger, field: Field, row: int) -> dict[str, Any]:
    finals = ledger.finals(field)
    label = field.title_of(finals.code(row) or "")
    return {"field": field, "label": label, "state": State(finals.states[row]).words}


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
    rows = [
        (r, f"{r.handle:016x}", _spell_gold(ledger, r), _describe_final(ledger, ledger.codebook.primary, row))
        for row, r in pairs
    ]
    choices = {"systems": ledger.responses.system.present(), "states": STATES, "rounds": ledger.rounds}
    subject = ledger.codebook.subject
    shape = {"subject": subject, "answers": subject != "prompt", "scored": shows_scores(member.study)}
    return render(request, "responses/list.html", {"page": page, "rows": rows, "asked": asked, **choices, **shape})


@revealing_page
def response(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    found = Response.objects.select_related("item").get(pk=find_by_handle(member.study, handle))
    ledger = Ledger(member.study, [found.pk])
    context = {
        "response": found,
        "subject": ledger.codebook.subject,
        "handle": handle,
        "gold": _spell_gold(ledger, found),
        "masked": [found.text[start:end] for start, end in Masker(member.study).find(found.text, found.system)],
        "finals": [_describe_final(ledger, field, 0) for field in ledger.codebook.fields],
        "rounds": [round for round in ledger.rounds if ledger.picked(round)[0]],
        "attributes": sorted((found.item.attributes | found.attributes).items()),
        "history": list_history(ledger, found),
    }
    return render(request, "responses/response.html", context)
