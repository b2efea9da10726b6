"""The adjudicator's queue and room: the blinded view, and coders without their names."""

import json
from typing import Any

from rest_framework import serializers

from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import TextByName, shape, shape_of, text
from annotation.blinding import ShownPanel
from annotation.labels import Ledger
from annotation.models import Role

ANSWER_FORMS = (
    "A code or a number for each field key. Several labels are `A;B` or a list, and none is `[]`. "
    "Of a pair, `A` is the `response_a` that you were sent."
)
_SIDE = "Only of a pair, whose `response` is empty. Sides are shuffled for you, and all your verdicts follow them."


class AnswerText(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        """A list, `true` or `false` is read as it would be in a file's cell."""
        spelled = json.dumps(data, ensure_ascii=False) if isinstance(data, list | bool) else data
        return super().to_internal_value(spelled)


def describe_sides(within: str = "", suffix: str = "") -> dict[str, Any]:
    return {
        name: serializers.CharField(required=False, help_text=_SIDE, source=f"{within}.{name}" if within else None)
        for name in (f"response_a{suffix}", f"response_b{suffix}")
    }


Turn = shape("Turn", role=str, text=str)
Panel = shape_of(ShownPanel)
_NAME = "The field's name, or the criterion's text."
DisputeField = shape(
    "FieldCase",
    key=serializers.CharField(source="field.key"),
    name=serializers.CharField(source="field.title", help_text=_NAME),
    votes=list[str],
    disputed=bool,
    final=str | None,
    origin=str,
    decision=shape("Decision", code=str, reason=str)(source="ruling", allow_null=True),
    decided_by=serializers.CharField(source="ruling.by", allow_null=True),
    decided_at=serializers.DateTimeField(source="ruling.at", allow_null=True),
)
ListedDecision = shape(
    "ListedDecision",
    key=serializers.CharField(source="field.key"),
    name=serializers.CharField(source="field.title", help_text=_NAME),
    code=str,
    reason=str,
    decided_by=serializers.CharField(source="by", allow_null=True, help_text="Null if it was imported."),
    decided_at=serializers.DateTimeField(source="at", allow_null=True, help_text="Null if it was imported."),
)
DisputeDetail = shape(
    "Hearing",
    handle=str,
    shelf=str,
    stamp=str,
    prompt=serializers.CharField(source="view.prompt"),
    turns=Turn(source="view.turns", many=True),
    response=serializers.CharField(source="view.response"),
    **describe_sides("view.named_sides"),
    panels=Panel(source="view.panels", many=True),
    trace=serializers.CharField(source="view.trace"),
    fields=[DisputeField],
    remarks=[shape("Remark", values=dict[str, str], note=str, unsure=bool)],
    skips=list[str],
    coded_by_viewer=bool,
)
Ruling = shape(
    "Ruling",
    values=TextByName(
        child=AnswerText(allow_blank=True, max_length=20_000),
        help_text=f"Of the fields that you rule on. {ANSWER_FORMS}",
    ),
    reasons=TextByName(default=dict, help_text="A reason for each field key."),
    stamp=text("As you read it. The ruling is then refused if the codebook, a rating or a decision has changed.", None),
)


@operation(
    Role.ADJUDICATOR,
    query={"shelf": serializers.ChoiceField([shelf.value for shelf in Shelf], default="open")},
    rows=shape(
        "Dispute", handle=str, prompt=str, response=str, **describe_sides(), split=str, decisions=[ListedDecision]
    ),
)
def list_disputes(call: ApiCall) -> Any:
    """List disputes, worst first.

    `split` says how far apart the coders are. Your later ratings of a listed dispute or decision do not count.
    """
    queue, shelf = Queue(Ledger(call.study), call.member), Shelf(call.query["shelf"])

    def describe(places: list[int]) -> list[dict[str, Any]]:
        return [
            {
                "handle": listing.handle,
                "prompt": listing.view.prompt,
                "response": listing.view.response,
                **listing.view.named_sides,
                "split": listing.split,
                "decisions": listing.rulings,
            }
            for listing in queue.show_page(shelf, min(places, default=0), len(places))
        ]

    return call.page(range(queue.count(shelf)), describe)


@operation(Role.ADJUDICATOR, reply=DisputeDetail)
def read_dispute(call: ApiCall, handle: str) -> Any:
    """Read one response with its coders' anonymous labels and notes.

    Your later ratings of it do not count.
    """
    return open_dispute(call.member, handle)


@operation(Role.ADJUDICATOR, body=Ruling, reply=DisputeDetail)
def decide_dispute(call: ApiCall, handle: str) -> Any:
    """Record a decision.

    Sending it again changes nothing; another supersedes it.
    """
    record_decisions(call.member, handle, call.body["values"], call.body["reasons"], stamp=call.body["stamp"])
    return open_dispute(call.member, handle)
