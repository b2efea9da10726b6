"""The responses behind one of an audit's counts. Unlike the audit's page, this ties responses to their systems."""

import re
from typing import Any

import numpy as np
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from annotation.access import revealing_page
from annotation.blinding import blind
from annotation.codebook import Field, as_choice
from annotation.errors import NotFound
from annotation.labels import FAILED, Ledger
from annotation.labels.columns import Mask, Positions
from annotation.models import Member, Rater, Rating
from annotation.names import pick_mapper
from mapping.models import Call
from scoring.analyses.audit.changes import find_changes
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.scope import Scope, name_gold

PAGE = 20


@revealing_page
def show_audit_cell(request: HttpRequest, member: Member) -> HttpResponse:
    ledger, query = Ledger(member.study), request.GET
    field = as_choice(ledger.codebook.field(query.get("field") or ledger.codebook.primary.key))
    scope = Scope(ledger, split=query.get("split") or None)
    sample = AuditSample(scope.narrow(field), pick_mapper(ledger.raters, query.get("mapper", "")), field)
    other = pick_mapper(ledger.raters, query.get("against", "")) if query.get("show") in ("mapper", "other") else None
    heading, chosen = _choose_responses(sample, other, query)
    rows = np.flatnonzero(chosen)
    page = Paginator(range(len(rows)), PAGE).get_page(query.get("page"))
    mappers = [sample.mapper, other] if other else [sample.mapper]
    context = {
        "study": member.study,
        "heading": heading,
        "scope": scope,
        "mapper": sample.title,
        "field": field,
        "page": page,
        "on_prompts": ledger.codebook.subject == "prompt",
        "responses": _read_responses(sample, mappers, rows[(page.number - 1) * PAGE :][:PAGE]),
    }
    return render(request, "audit/cell.html", context)


def _choose_responses(sample: AuditSample, other: Rater | None, query: QueryDict) -> tuple[str, Mask]:
    ledger, field, show, system = sample.ledger, sample.field, query.get("show"), query.get("system") or None
    within = sample.select(system, targeted=show == "targeted")
    if show == "failures":
        within = sample.scope.answered & (ledger.responses.system.equals(system) if system else True)
        return f"{sample.title} failed to give a label", within & (sample.labels == FAILED)
    if other:
        sides = [sample.title, ledger.title(other)]
        winner, loser = sides if show == "mapper" else sides[::-1]
        round = ledger.round(query.get("round", "")) if query.get("round") else None
        split = find_changes(ledger, field, other, sample.mapper, round).kinds["fixed" if show == "mapper" else "broke"]
        if round:  # even a tuning round, which the audit itself leaves out
            return f"{winner} is right and {loser} is wrong, in the round {round.name}", split
        return f"{winner} is right and {loser} is wrong", within & split
    final, label = query.get("final", ""), query.get("label", "")
    if not {final, label} <= set(field.outcomes):
        raise NotFound(f"That is not a pair of labels of {field.key}. Open a cell of the audit's confusion matrix.")
    cell = (sample.finals == field.outcomes.index(final)) & (sample.labels == field.outcomes.index(label))
    return f"People: {field.title_of(final)}. {sample.title}: {field.title_of(label)}", within & cell


def _read_responses(sample: AuditSample, mappers: list[Rater], rows: Positions) -> list[dict[str, Any]]:
    ledger, responses = sample.ledger, sample.ledger.responses
    views = blind(ledger.study, responses.ids[rows].tolist())
    finals = ledger.finals(sample.field)
    answers, found = [_read_answers(sample, mapper, rows) for mapper in mappers], []
    for row, *own in zip(rows.tolist(), *answers, strict=True):
        view = views[int(responses.ids[row])]
        text = view.prompt if ledger.codebook.subject == "prompt" else view.response
        passages = [split_at_quote(text, answer.get("quote", "")) for answer in own]
        found.append(
            {
                **{name: responses.column(name)[row] for name in ("item", "system", "condition", "repeat")},
                "gold": name_gold(ledger.codebook.primary, responses.gold[row]),
                "prompt": view.prompt,
                "text": text,
                "parts": passages[0],
                "final": _name_label(sample.field, sample.finals[row]),
                "origin": finals.origin(row),
                "answers": [answer | {"found": bool(parts)} for answer, parts in zip(own, passages, strict=True)],
            }
        )
    return found


def _read_answers(sample: AuditSample, mapper: Rater, rows: Positions) -> list[dict[str, Any]]:
    """The mapper's label for each row, with the evidence of the call that made it, or the note imported with it."""
    ledger = sample.ledger
    ids, labels = ledger.rating_ids(mapper)[rows].tolist(), ledger.labels(mapper, sample.field)[rows]
    calls = Call.objects.filter(rating_id__in=ids).values_list("rating_id", "rationale", "quote")
    reasons = {rating: {"rationale": rationale, "quote": quote.strip()} for rating, rationale, quote in calls}
    ratings = Rating.objects.filter(id__in=ids).values_list("id", "failure", "note")
    stored = {pk: {"failure": failure, "rationale": note} for pk, failure, note in ratings}
    return [
        {"mapper": ledger.title(mapper), "label": _name_label(sample.field, label), "failure": None}
        | stored.get(pk, {})
        | reasons.get(pk, {})
        for pk, label in zip(ids, labels, strict=True)
    ]


def _name_label(field: Field, label: int) -> str:
    return field.title_of(field.decode(label)) if label >= 0 else ""


def split_at_quote(text: str, quote: str) -> tuple[str, str, str] | None:
    """The text before, in and after the quote, whatever its spacing. None if there is no such passage."""
    if not (wanted := " ".join(quote.split())):
        return None
    words = list(re.finditer(r"\S+", text))
    if (start := " ".join(word[0] for word in words).find(wanted)) < 0:
        return None

    def locate(offset: int) -> int:
        for word in words:
            if offset <= len(word[0]):
                break
            offset -= len(word[0]) + 1
        return word.start() + offset

    first, last = locate(start), locate(start + len(wanted))
    return text[:first], text[first:last], text[last:]
