"""Worked examples: responses of a tuning round, shown to an LLM mapper with their final labels."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from annotation.adjudication.decisions import find_by_handle
from annotation.blinding import BlindedView, blind, ratable_responses
from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.labels.columns import Mask
from annotation.messages import Option
from annotation.models import Rater, Study
from annotation.models.data import select_subjects
from mapping.mappers.versions import pin
from mapping.models import Example, Mapper

MAX_EXAMPLES = 50
MARK_A_ROUND = Option("mark a round with `adjudica tune`.", "mark a round as used for tuning, on its page.")
_PICK_AGAIN = Option("Take the ids from `adjudica mistakes`.", "Pick the examples again.")


def make_examples(study: Study, handles: Sequence[str]) -> list[Example]:
    """Unsaved, as raters would see them now, and with today's final labels."""
    if len(handles) > MAX_EXAMPLES:
        raise Refusal(f"A prompt takes up to {MAX_EXAMPLES} worked examples, not {len(handles):,}. Choose fewer.")
    ids = [_find_response(study, handle) for handle in handles]
    if study.codebook.on_pairs and select_subjects(study).filter(id__in=ids).count() < len(ids):
        raise Refusal("A worked example is a pair here, and not one of its responses. ", _PICK_AGAIN)
    ledger, views, readable = Ledger(study, ids), blind(study, ids), ratable_responses(study).in_bulk(ids)
    finals, examples = read_finals(ledger, ledger.responses.mask_of(ids)), []
    for handle, pk, row in zip(handles, ids, ledger.responses.rows_of(ids).tolist(), strict=True):
        cannot = f"The {study.codebook.unit} {handle} cannot be a worked example, as it "
        if not (round := next((each for each in ledger.rounds if each.tuning and ledger.picked(each)[row]), None)):
            raise Refusal(cannot, "is in no tuning round. Choose another, or ", MARK_A_ROUND)
        if pk not in readable:
            raise Refusal(cannot, "has no text to show. Leave it out.")
        if row not in finals:
            raise Refusal(cannot, "has no final label. Code or adjudicate it first, or leave it out of the examples.")
        examples.append(Example(response=readable[pk], round=round, view=_write_view(views[pk]), values=finals[row]))
    return examples


def _write_view(view: BlindedView) -> dict[str, Any]:
    """A mapper's hash covers this, so a view with no panels, criteria or sides has no key for them."""
    extras = {"panels": list(map(asdict, view.panels)), "criteria": list(view.criteria), "sides": list(view.sides)}
    stored = {"turns": view.turns, "response": view.response, "trace": view.trace}
    return stored | {name: parts for name, parts in extras.items() if parts}


def read_finals(ledger: Ledger, within: Mask) -> dict[int, dict[str, str]]:
    """By row, the code of each field that has a final label."""
    found: dict[int, dict[str, str]] = {}
    for field in ledger.codebook.fields:
        finals = ledger.sparse_finals(field)
        kept = (finals.labels >= 0) & within[finals.rows]
        for row, label in zip(finals.rows[kept].tolist(), finals.labels[kept], strict=True):
            found.setdefault(row, {})[field.key] = field.decode(label)
    return found


def _find_response(study: Study, handle: str) -> int:
    try:
        return find_by_handle(study, handle)
    except NotFound:
        raise Refusal(f"This study has no {study.codebook.unit} {handle[:40]!r}. ", _PICK_AGAIN) from None


def find_examples(ledger: Ledger, *raters: Rater | None) -> Mask:
    """The responses whose final labels any of these raters was shown. A panel answers for its members."""
    known, reached = {pin(rater): rater.pk for rater in ledger.mappers}, set[int]()
    fresh = {rater.pk for rater in raters if rater and rater.kind == Rater.Kind.MAPPER}
    while fresh:
        reached |= fresh
        panels = Mapper.objects.filter(rater__in=fresh, kind=Mapper.Kind.PANEL)
        fresh = {known[name] for panel in panels for name in panel.parameters["members"] if name in known} - reached
    return ledger.responses.mask_of(
        Example.objects.filter(mapper__rater__in=reached).values_list("response", flat=True)
    )
