"""The adjudicator's queue and room."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import study_page
from annotation.adjudication.decisions import Dispute, DisputeField, Outdated, open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.codebook.multiple import SEPARATOR
from annotation.errors import Conflict, Refusal
from annotation.labels import Ledger
from annotation.messages import Message
from annotation.models import Member, Role

_TITLES = {
    Shelf.OPEN: "Open disputes",
    Shelf.CHANGED: "Ratings changed since the decision",
    Shelf.DECIDED: "Decided",
    Shelf.SETTLED: "Settled by coders",
}
_PAGE = 50


@study_page(Role.ADJUDICATOR)
def queue(request: HttpRequest, member: Member) -> HttpResponse:
    shelves = Queue(Ledger(member.study), member)
    shelf = next((shelf for shelf in Shelf if shelf == request.GET.get("shelf")), Shelf.OPEN)
    page = Paginator(range(shelves.count(shelf)), _PAGE).get_page(request.GET.get("page"))
    context = {
        "tabs": [(name, title, shelves.count(name)) for name, title in _TITLES.items()],
        "shelf": shelf,
        "page": page,
        "listings": shelves.show_page(shelf, (page.number - 1) * _PAGE, _PAGE),
    }
    return render(request, "coding/queue.html", context)


@study_page(Role.ADJUDICATOR)
def room(request: HttpRequest, member: Member, handle: str) -> HttpResponse:
    values = _read_by_field(request, "label:") | _read_by_field(request, "typed:")
    reasons = _read_by_field(request, "reason:")
    shown, error = request.POST.get("stamp", ""), ""
    try:
        dispute = open_dispute(member, handle, shown)
    except Refusal as refusal:
        raise type(refusal)(_quote_reasons(member, refusal, reasons)) from None
    stamp, cases = dispute.stamp, sorted(dispute.fields, key=lambda case: (not case.disputed, not case.changed))
    if request.method == "POST":
        try:
            _require_labels(dispute, values, reasons)
            saved = record_decisions(member, handle, values, reasons, stamp=shown)
        except Refusal as refusal:
            boxes = {case.field.key for case in cases}
            error = _quote_reasons(member, refusal, {key: text for key, text in reasons.items() if key not in boxes})
            stamp = stamp if isinstance(refusal, Conflict | Outdated) else shown  # renewed only once they are told
        else:
            return _go_on(request, member, dispute, "Decision saved." if saved else "It was already decided that way.")
    elif dispute.shelf == Shelf.CHANGED:  # saving confirms these; no other field is sent unless it is touched
        values = {case.field.key: case.final for case in cases if case.changed and case.final}
    first, disputed = cases[0].field, sum(case.disputed for case in cases)
    criteria = [case.field.key for case in dispute.fields if case.field.weight]
    places = {key: f"{place} of {len(criteria)}" for place, key in enumerate(criteria, 1)}
    entries = [_describe_case(case, values, reasons) | {"place": places.get(case.field.key)} for case in cases]
    entries[0]["open"] = True
    # Where something is to be decided, the criteria that are not would bury it.
    folded = [entry for entry in entries if entry["place"] and not entry["open"] and (disputed or cases[0].changed)]
    named = None if first.weight and disputed != 1 else first.key
    context = {
        "dispute": dispute,
        "stamp": stamp,
        "error": error,
        "codebook": dispute.version.codebook,
        "fields": [entry for entry in entries if entry not in folded],
        "folded": folded,
        "arrows": dispute.version.codebook.on_pairs and len(entries) == 1,
        "remarks": [
            (remark, [first.title_of(code) for key, code in remark.values.items() if key == named])
            for remark in dispute.remarks
            if remark.note or remark.unsure
        ],
    }
    return render(request, "coding/room.html", context)


def _read_by_field(request: HttpRequest, prefix: str) -> dict[str, str]:
    """Only a multiple field's boxes share a name."""
    given = {name: SEPARATOR.join(texts).strip() for name, texts in request.POST.lists() if name.startswith(prefix)}
    return {name.removeprefix(prefix): value for name, value in given.items() if value}


def _quote_reasons(member: Member, refusal: Refusal, reasons: dict[str, str]) -> Message:
    """For reasons that have no box to go back into."""
    # The field may have left the codebook since the page was shown.
    titles = {field.key: field.title for version in member.study.history for field in version.codebook.fields}
    quoted = (f"Your reason for {titles.get(key, key)} was: {text}" for key, text in reasons.items())
    return Message("\n").join([refusal.message, *quoted])


def _require_labels(dispute: Dispute, values: dict[str, str], reasons: dict[str, str]) -> None:
    if bare := [case.field.title for case in dispute.fields if case.field.key in reasons.keys() - values.keys()]:
        raise Refusal(f"Not saved yet. Choose a label to go with your reason, or clear it, under: {'; '.join(bare)}")


def _describe_case(case: DisputeField, values: dict[str, str], reasons: dict[str, str]) -> dict[str, Any]:
    field = case.field
    chosen, reason = values.get(field.key, ""), reasons.get(field.key, "")
    buttons = {button.code: button for button in field.buttons}
    several = any(button.toggle for button in buttons.values())
    pressed, *votes = (code.split(SEPARATOR) if several else [code] for code in (chosen, *case.votes))
    return {
        "case": case,
        "final": case.field.title_of(case.final) if case.final else "",
        "field": field.for_decisions,
        "open": bool(case.disputed or chosen or reason),
        "several": several,
        "choices": [(button, sum(code in vote for vote in votes), code in pressed) for code, button in buttons.items()],
        "typed_votes": sorted((code for code in case.votes if code not in buttons), key=float) if field.typed else [],
        "typed": "" if chosen in buttons else chosen,
        "reason": reason,
    }


def _go_on(request: HttpRequest, member: Member, dispute: Dispute, outcome: str) -> HttpResponse:
    """To the rest of this response; else to the next on the same shelf, where that shelf is a list of things to do."""
    study = member.study
    after = Ledger(study, [dispute.response_id])
    disputed = [case.field for case in dispute.fields if after.sparse_finals(case.field).disputed.any()]
    remaining = [field.title for field in disputed if not field.weight]
    if count := len(disputed) - len(remaining):
        remaining.append(f"{count} {'criteria' if count > 1 else 'criterion'}")
    if remaining:
        noun = study.codebook.unit
        messages.warning(request, f"That is saved. Still to decide for this {noun}: {'; '.join(remaining)}")
        return redirect("room", study.name, dispute.handle)
    if dispute.shelf in (Shelf.OPEN, Shelf.CHANGED):
        shelves = Queue(Ledger(study), member)
        shelves.record_exposures([])
        for _, handle in shelves.order(dispute.shelf, 0, 1):
            messages.success(request, f"{outcome} {shelves.count(dispute.shelf):,} to go.")
            return redirect("room", study.name, handle)
    messages.success(request, outcome)
    return redirect("queue", study.name)
