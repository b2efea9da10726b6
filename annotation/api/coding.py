"""The coder API, which the coding desk uses too."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.access import ShutOut, find_member, signed_in_user
from annotation.api.disputes import ANSWER_FORMS, AnswerText, Panel, Turn, describe_sides
from annotation.api.errors import ERROR_REPLIES
from annotation.api.operations import Handler
from annotation.api.shapes import Number, Shape, shape
from annotation.coding.answers import Answer, show_again, skip_assignment, store_answer
from annotation.coding.claims import NO_ASSIGNMENT, Idle, claim_next, coding_as, find_holder, hold_next
from annotation.coding.desk import describe_claim, describe_failure, describe_saved, describe_slot, measure_progress
from annotation.errors import Frozen, NotFound
from annotation.models import Assignment as Slot
from annotation.models import Member

_Feedback = shape("Feedback", right=bool, missed=list[str], answer=dict[str, str] | None, reason=str)
Assignment = shape(
    "Assignment",
    assignment=str,
    prompt=str,
    turns=[Turn],
    response=str,
    response_html=str,
    **describe_sides(),
    **describe_sides(suffix="_html"),
    panels=[Panel],
    fields=list[str],
    criteria=[shape("Criterion", field=str, text=str)],
    trace=str,
    practice=bool,
    codebook_version=int,
    values=dict[str, str | None],
    note=str,
    unsure=bool,
    stamp=str,
    feedback=_Feedback(allow_null=True),
)
_ONWARD = {
    "next": Assignment(required=False, allow_null=True),
    "idle": serializers.CharField(required=False, help_text="Why `next` is null."),
    "mark": shape("Mark", right=int, answered=int, pass_mark=float)(required=False, allow_null=True),
    "progress": shape("Progress", done=int, left=int, seconds_each=float | None)(required=False),
}
Stored = shape(
    "Stored",
    assignment=str,
    values=dict[str, str | None],
    note=str,
    unsure=bool,
    stamp=str,
    standing=str,
    codebook_version=int,
    late=serializers.CharField(allow_null=True, help_text="`outdated` or `superseded`: kept, but it does not count."),
    replaced=dict[str, str | None] | None,
    notice=str,
    feedback=_Feedback(allow_null=True),
    **_ONWARD,
)
Skipped = shape("Skipped", assignment=str, **_ONWARD)


def documented(
    name: str, summary: str, reply: Shape, body: Shape | None = None, *, may_idle: bool = False
) -> Callable[[Handler], Handler]:
    replies = {200: OpenApiResponse(reply, "Done.")} | (
        {204: OpenApiResponse(None, "None is free.")} if may_idle else {}
    )
    errors = {status: error for status, error in ERROR_REPLIES.items() if status != 409}
    return extend_schema(operation_id=name, summary=summary, tags=["coding"], request=body, responses=replies | errors)


class OnwardSerializer(serializers.Serializer[Any]):
    next = serializers.BooleanField(default=False, help_text="Also claim and return the next assignment.")
    progress = serializers.BooleanField(default=False, help_text="Also count what is done and left.")


class AnswerSerializer(OnwardSerializer):
    values = serializers.DictField(child=AnswerText(), help_text=ANSWER_FORMS)
    note = serializers.CharField(default="", allow_blank=True, allow_null=True, max_length=20_000)
    unsure = serializers.BooleanField(default=False)
    seconds = Number(default=None, allow_null=True, min_value=0, max_value=10**7)
    codebook_version = serializers.IntegerField(
        default=None, allow_null=True, help_text="The version that was read. By default, the last one sent to you."
    )
    stamp = serializers.CharField(
        default=None,
        allow_blank=True,
        allow_null=True,
        help_text="The assignment's. If another answer has been stored since, its note and flag are kept.",
    )


class SkipSerializer(OnwardSerializer):
    reason = serializers.CharField(max_length=2000)
    note = serializers.CharField(
        default="", allow_blank=True, allow_null=True, max_length=20_000, help_text="Stored after the reason."
    )


def _validate(serializer: type[OnwardSerializer], request: Request) -> dict[str, Any]:
    return dict(_make_once(serializer).run_validation({} if request.data is None else request.data))


@cache
def _make_once(serializer: type[OnwardSerializer]) -> OnwardSerializer:
    """Each instance copies all its fields, and validating leaves nothing in it."""
    return serializer()


def _find_holder(request: Request, key: str) -> Member:
    if not (member := find_holder(user := signed_in_user(request), key)):
        raise NotFound(NO_ASSIGNMENT)
    if member.retired_at:
        raise ShutOut(f"You have been retired from {member.study.name}. Its lead can bring you back.")
    if member.pending and user.has_usable_password():  # see `open_memberships`
        raise ShutOut(f"You have yet to join {member.study.name}. Open the link that its lead sent you.")
    return member


def _go_onward(member: Member, data: dict[str, Any], reply: dict[str, Any], slot: Slot | Idle | None) -> Response:
    """After the commit, so that other coders wait for neither the rendering nor the counting."""
    if slot:
        reply |= {"next": None, "idle": slot} if isinstance(slot, Idle) else {"next": describe_slot(member, slot)}
    if slot == Idle.PRACTICE_FAILED:
        reply["mark"] = describe_failure(member)
    return Response(reply | {"progress": measure_progress(member)} if data["progress"] else reply)


class CoderView(APIView):
    def handle_exception(self, exc: Exception) -> Response:
        """`Adjudica-Closed` marks a refusal that is no fault of the answer, which is worth keeping for later."""
        reply = super().handle_exception(exc)
        if isinstance(exc, Frozen | ShutOut):
            reply["Adjudica-Closed"] = "frozen" if isinstance(exc, Frozen) else "access"
        return reply


class NextView(CoderView):
    @documented("claim_next", "Get your next assignment.", Assignment, may_idle=True)
    def post(self, request: Request, study: str) -> Response:
        """The caller's assignment, the same one until it is answered. On 204, `Adjudica-Idle` says why not."""
        member = find_member(signed_in_user(request), study)
        slot = claim_next(member)
        if isinstance(slot, Idle):
            mark = {"Adjudica-Mark": json.dumps(describe_failure(member))} if slot == Idle.PRACTICE_FAILED else {}
            return Response(status=204, headers={"Adjudica-Idle": slot.value, **mark})
        return Response(describe_slot(member, slot))


class AssignmentView(CoderView):
    @documented("read_assignment", "Read an assignment.", Assignment)
    def get(self, request: Request, key: str) -> Response:
        """One of the caller's assignments, with their own answer."""
        member = _find_holder(request, key)
        return Response(describe_claim(member, show_again(member, key)))

    @documented("answer_assignment", "Answer an assignment.", Stored, AnswerSerializer)
    def put(self, request: Request, key: str) -> Response:
        """Stores an answer. Sending it again changes nothing; another answer supersedes it."""
        member, data = _find_holder(request, key), _validate(AnswerSerializer, request)
        answer = Answer(data["values"], data["note"] or "", data["unsure"], data["seconds"])
        with coding_as(member):
            saved = store_answer(member, key, answer, shown=data["codebook_version"], stamp=data["stamp"])
            slot = hold_next(member) if data["next"] else None
        return _go_onward(member, data, describe_saved(member, saved, data["stamp"]), slot)


class SkipView(CoderView):
    @documented("skip_assignment", "Skip an assignment.", Skipped, SkipSerializer)
    def post(self, request: Request, key: str) -> Response:
        """Gives the response back, for someone else to code."""
        member, data = _find_holder(request, key), _validate(SkipSerializer, request)
        skip_assignment(member, key, f"{data['reason']}\n{data['note'] or ''}")
        return _go_onward(member, data, {"assignment": key}, claim_next(member) if data["next"] else None)
