"""Responses and ratings with nothing hidden."""

from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Q
from rest_framework import serializers

from annotation.adjudication.decisions import find_by_handle
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import shape, text
from annotation.chat import join_turns
from annotation.labels import Ledger, State
from annotation.models import Rater, Rating, Response, Role, Standing, Study
from annotation.names import list_raters, pick_rater
from scoring.responses import STATES, find_responses, list_sides

_KEY = dict.fromkeys(("item", "system", "condition", "repeat"), str)
ResponseShape = shape(
    "Response",
    handle=str,
    **_KEY,
    case=str,
    split=str,
    gold=list[str],
    prompt=str,
    response=str,
    failure=str,
    attributes=dict,
    rubric=[shape("RubricCriterion", field=str, criterion=str, points=float, tags=list[str])],
    final=dict[str, str | None],
    state=dict[str, str],
    sides=[shape("Side", system=str, response=str, failure=str, attributes=dict)],
)
RatingShape = shape(
    "Rating",
    id=int,
    handle=str,
    **_KEY,
    rater=str,
    kind=str,
    round=str | None,
    standing=str,
    current=bool,
    values=dict[str, str | None],
    orders=dict[str, dict[str, str | None]] | None,
    systems=list[str],
    failure=str,
    note=str,
    unsure=bool,
    seconds=float | None,
    codebook_version=int,
    created_at=datetime,
)
_RESPONSE_FILTERS = {
    "system": text("Of pairs, those with it on either side."),
    "round": text("Those that this round drew."),
    "state": serializers.ChoiceField(list(STATES), default=None),
    "text": text("Found in the item's id, the case, the prompt or the response."),
}
_RATING_FILTERS = {
    "rater": text("A coder, or a mapper as `NAME` or `NAME@2`."),
    "kind": serializers.ChoiceField(Rater.Kind.values, default=None),
    "standing": serializers.ChoiceField(Standing.values, default=None),
    "round": text("Those given in this round."),
    "system": text("Of pairs, those with it on either side."),
    "handle": text("Those of one response."),
}


def _identify(response: Response) -> dict[str, str]:
    place = {name: getattr(response, name) for name in ("system", "condition", "repeat")}
    return {"handle": f"{response.handle:016x}", "item": response.item.key, **place}


def _describe_responses(study: Study, ids: list[int]) -> list[dict[str, Any]]:
    ledger = Ledger(study, list(map(int, ids)))  # of this page alone, because every field is settled
    ids = ledger.responses.ids.tolist()
    stored = Response.objects.select_related("item", "side_a", "side_b").in_bulk(ids)
    codebook = ledger.codebook
    shared = [*(codebook.non_criteria if codebook.rubric else codebook.fields), *codebook.rubric_scores]
    finals = {field.key: ledger.finals(field) for field in (*shared, *ledger.criteria.used)}

    def describe(row: int, response: Response) -> dict[str, Any]:
        own = list(zip(codebook.criteria if codebook.rubric else (), response.item.rubric, strict=False))
        keys = [field.key for field in (*shared, *(field for field, _ in own))]
        return {
            **_identify(response),
            **{name: getattr(response.item, name) for name in ("case", "split")},
            "gold": response.pair_gold or [] if codebook.on_pairs else response.item.gold,
            "prompt": join_turns(response.item.turns),
            "response": response.text,
            "failure": response.failure,
            "attributes": response.item.attributes | response.attributes,
            "rubric": [{"field": field.key, **criterion} for field, criterion in own],
            "final": {key: finals[key].code(row) for key in keys},
            "state": {key: State(finals[key].states[row]).name.lower() for key in keys},
            "sides": [vars(side) | {"response": side.text} for side in list_sides(response)],
        }

    return [describe(row, stored[pk]) for row, pk in enumerate(ids) if pk in stored]


def _describe_ratings(study: Study, ratings: list[Rating]) -> list[dict[str, Any]]:
    ledger = Ledger(study, sorted({rating.response_id for rating in ratings}))
    current = set(ledger.current_ids.tolist())
    return [
        {
            **vars(rating),
            **_identify(rating.response),
            "systems": [each.system for each in list_sides(rating.response) or [rating.response]],
            "rater": ledger.title(rating.rater),
            "kind": rating.rater.kind,
            "round": rating.round and rating.round.name,
            "current": rating.pk in current,
            "codebook_version": rating.version.number,
        }
        for rating in ratings
    ]


@operation(Role.LEAD, query=_RESPONSE_FILTERS, rows=ResponseShape, revealing=True)
def list_responses(call: ApiCall) -> Any:
    """List responses, with their systems, gold and final labels.

    Each criterion of the item's `rubric` names the `field` that grades it. A rubric's score is in `final` too.
    In a study of pairs each row is a pair, and its two responses are in `sides`, with A first.
    """
    ledger = Ledger(call.study)
    found = find_responses(ledger, **{name: call.query[name] or "" for name in _RESPONSE_FILTERS})
    return call.page(ledger.responses.ids[found], partial(_describe_responses, call.study))


@operation(Role.LEAD, reply=ResponseShape, revealing=True)
def read_response(call: ApiCall, handle: str) -> Any:
    """Read one response, or one pair."""
    return _describe_responses(call.study, [find_by_handle(call.study, handle)])[0]


@operation(Role.LEAD, query=_RATING_FILTERS, rows=RatingShape, revealing=True)
def list_ratings(call: ApiCall) -> Any:
    """List every rating on record, oldest first.

    `current` marks a rater's latest independent rating of a response. To analyse labels, use the long export.
    For a pair, A is always the first of `systems`, and `orders` has the values given in each order that was shown.
    """
    study, asked = call.study, call.query
    columns = {"kind": "rater__kind", "standing": "standing"}
    where = {column: asked[name] for name, column in columns.items() if asked[name]}
    if asked["rater"]:
        where["rater"] = pick_rater(list_raters(study), asked["rater"])
    if asked["round"]:
        where["round"] = Ledger(study, []).round(asked["round"])
    if asked["handle"]:
        where["response"] = find_by_handle(study, asked["handle"])
    ratings = Rating.objects.filter(rater__study=study, **where).order_by("id")
    if asked["system"]:
        paths = ("response__side_a", "response__side_b") if study.codebook.on_pairs else ("response",)
        ratings = ratings.filter(Q(*((f"{path}__system", asked["system"]) for path in paths), _connector=Q.OR))
    related = ratings.prefetch_related(
        "response__item", "response__side_a", "response__side_b", "rater", "round", "version"
    )
    return call.page(related, partial(_describe_ratings, study))
