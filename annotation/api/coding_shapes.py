"""What the schema says of the coder API's replies."""

from collections.abc import Callable

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers

from annotation.api.disputes import Turn
from annotation.api.errors import ERROR_REPLIES
from annotation.api.operations import Handler
from annotation.api.shapes import Shape, shape

_Feedback = shape("Feedback", right=bool, answer=dict[str, str] | None, reason=str)
Assignment = shape(
    "Assignment",
    assignment=str,
    prompt=str,
    turns=[Turn],
    response=str,
    response_html=str,
    fields=list[str],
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
