"""The responses behind one of an audit's counts. Unlike the audit's page, this ties responses to their systems."""

import re
from typing import Any

import numpy as np
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from annotation.access import revealing_page
from annotation.blinding import blind
from annotation.codebook import Field, MultipleField
from annotation.codebook.number import spell_number
from annotation.errors import NotFound
from annotation.labels import FAILED, Labels, Ledger
from annotation.labels.columns import Mask, Positions
from annotation.models import Member, Rater, Rating
from annotation.names import pick_mapper
from mapping.mappers.examples import find_examples
from mapping.mappers.orders import read_reasons
from scoring.analyses.audit import pick_field
from scoring.analyses.audit.criteria import read_texts
from scoring.analyses.audit.grid import Grid
from scoring.analyses.audit.rivals import find_better
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.audit.verdict import name_field
from scoring.analyses.scope import Scope, name_gold
from scoring.analyses.units import list_compared

PAGE = 20


@revealing_page
def show_audit_cell(request: HttpRequest, member: Member) -> HttpResponse:
    ledger, query = Ledger(member.study), request.GET
    field = pick_field(ledger.codebook, query.get("field") or list_compared(ledger.codebook)[0].key)
    scope = Scope(ledger, split=query.get("split") or None)
    sample = AuditSample(scope, pick_mapper(ledger.raters, query.get("mapper", "")), field)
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
        "about": name_field(field),
        "sample": sample,
        "page": page,
        "on_prompts": ledger.codebook.subject == "prompt",
        "responses": _read_responses(sample, mappers, rows[(page.number - 1) * PAGE :][:PAGE]),
    }
    return render(request, "audit/cell.html", context)


def _choose_responses(sample: AuditSample, other: Rater | None, query: QueryDict) -> tuple[str, Mask]:
    ledger, field, show, system = sample.ledger, sample.field, query.get("show"), query.get("system") or None
    within = sample.select(system, targeted=show == "targeted")
    if show == "failures":
        within = sample.answered & (sample.find_system(system) if system else True)
        return f"{sample.title} failed to give a {sample.noun}", within & (sample.labels == FAILED)
    if show == "inconsistent" and sample.sides:
        differ = (sample.orders >= 0).all(axis=1) & (sample.orders[:, 0] != sample.orders[:, 1])
        within = differ & (sample.find_system(system) if system else True)
        return f"{sample.title} changed its verdict when the sides were swapped", within
    if show == "errors" and sample.by_grade:
        return _choose_errors(sample, query.get("tag", ""), query.get("criterion", ""))
    if other:
        sides = [sample.title, ledger.title(other)]
        winner, loser = sides if show == "mapper" else sides[::-1]
        round = ledger.round(query.get("round", "")) if query.get("round") else None
        heading = f"{winner} is closer than {loser}" if field.averages else f"{winner} is right and {loser} is wrong"
        labels = [sample.labels, sample.units.labels(other)]
        split = find_better(sample, *(labels if show == "mapper" else labels[::-1]))
        split &= ~find_examples(ledger, sample.mapper, other)[sample.owners]
        if round:  # even a tuning round, which the audit itself leaves out
            return f"{heading}, in the round {round.name}", split & (ledger.picked(round) & ~ledger.responses.failed)[
                sample.owners
            ]
        return heading, within & split
    final, label, sample = query.get("final", ""), query.get("label", ""), sample.face(system)
    field = sample.field
    if isinstance(field, MultipleField) or not {final, label} <= set((grid := Grid.of(field)).codes):
        raise NotFound(f"That is not a pair of labels of {field.key}. Open a cell of the audit's confusion matrix.")
    cell = (grid.place(sample.finals) == grid.codes.index(final)) & (
        grid.place(sample.labels) == grid.codes.index(label)
    )
    heading = f"People: {field.title_of(final)}. {sample.title}: {field.title_of(label)}"
    heading += ", to the nearest" * field.averages + f", for {system}" * bool(system and sample.sides)
    return heading, within & cell


def _choose_errors(sample: AuditSample, tag: str, criterion: str) -> tuple[str, Mask]:
    """Those of all the grades, of a tag's, or of one criterion's, as the audit counts them."""
    wrong, heading = sample.compared & (sample.labels != sample.finals), f"{sample.title} and people differ"
    if criterion:
        texts = read_texts(sample)
        if criterion not in map(str, range(len(texts.names))):
            raise NotFound("There is no such criterion. Open one from the audit's list.")
        return f"{heading} on one criterion", wrong & sample.eligible & (texts.codes == int(criterion))
    if tag:
        wrong &= np.isin(np.arange(len(wrong)), sample.ledger.criteria.tags.get(tag, []))
    return heading + f", in {tag}" * bool(tag), wrong & sample.lead.within


def _read_responses(sample: AuditSample, mappers: list[Rater], units: Positions) -> list[dict[str, Any]]:
    ledger, responses, rows = sample.ledger, sample.ledger.responses, sample.owners[units]
    views = blind(ledger.study, responses.ids[rows].tolist())
    answers, found = [_read_answers(sample, mapper, units) for mapper in mappers], []
    for unit, row, *own in zip(units.tolist(), rows.tolist(), *answers, strict=True):
        view = views[int(responses.ids[row])]
        field = ledger.codebook.criteria[ledger.criteria.fields[unit]] if sample.by_grade else sample.field
        text = view.prompt if ledger.codebook.subject == "prompt" else view.response
        texts = view.sides or [text]
        passages = [[split_at_quote(each, answer.get("quote", "")) for each in texts] for answer in own]
        titles = ["Prompt" if ledger.codebook.subject == "prompt" else "Response"]
        if sides := sample.sides:
            titles = [f"A: {sides.system_a[row]}", f"B: {sides.system_b[row]}"]
        found.append(
            {
                **{name: responses.column(name)[row] for name in ("item", "system", "condition", "repeat")},
                "gold": name_gold(ledger.codebook.primary, responses.gold[row]),
                "prompt": view.prompt,
                "panels": view.panels,
                "criterion": ledger.criteria.name(unit) if sample.by_grade else "",
                "texts": list(zip(titles, texts, passages[0], strict=True)),
                "final": _name_label(sample.field, sample.finals[unit]),
                "origin": ledger.finals(field).origin(row),
                "answers": [answer | {"found": any(parts)} for answer, parts in zip(own, passages, strict=True)],
            }
        )
    return found


def _read_answers(sample: AuditSample, mapper: Rater, units: Positions) -> list[dict[str, Any]]:
    """The mapper's label for each unit, with the evidence of the call that made it, or the note imported with it."""
    ledger = sample.ledger
    ids, labels = ledger.rating_ids(mapper)[sample.owners[units]].tolist(), sample.units.labels(mapper)[units]
    reasons = read_reasons(ids)
    ratings = Rating.objects.filter(id__in=ids).values_list("id", "failure", "note")
    stored = {pk: {"failure": failure, "rationale": note} for pk, failure, note in ratings}
    orders = ledger.orders(mapper, sample.field)[units] if sample.sides else np.zeros((len(units), 0))
    return [
        {"mapper": ledger.title(mapper), "label": _name_label(sample.field, label), "failure": None}
        | {"orders": _name_orders(sample.field, own)}
        | stored.get(pk, {})
        | reasons.get(pk, {})
        for pk, label, own in zip(ids, labels, orders, strict=True)
    ]


def _name_orders(field: Field, verdicts: Labels) -> list[str]:
    shown = zip("AB", verdicts, strict=False)
    return [f"With {side} shown first: {_name_label(field, verdict)}" for side, verdict in shown if verdict >= 0]


def _name_label(field: Field, label: float) -> str:
    if label < 0:
        return ""
    code = field.decode(label)
    return field.title_of(spell_number(round(float(code), 3)) if field.averages and label < field.no_answer else code)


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
