"""What a new version of a mapper fixed and broke, as `compare --json` prints it."""

from typing import Any

from rest_framework import serializers

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import shape, text
from annotation.labels import Ledger
from annotation.models import Role
from scoring.analyses.audit.changes import TITLES, compare_named, report_changes

_Change = shape(
    "Change",
    **dict.fromkeys(("change", "field", "handle", "item", "system", "final"), str),
    **dict.fromkeys(("condition", "repeat", "old", "new"), str | None),
    criterion=serializers.CharField(required=False, help_text="Its text. A rubric's score is compared by criterion."),
)
_COUNTS = dict.fromkeys(("compared", *TITLES, "still_wrong"), int)


@operation(
    Role.LEAD,
    query={
        "old": serializers.CharField(max_length=200, help_text="A mapper, such as `gpt@1`."),
        "new": serializers.CharField(max_length=200, help_text="Another, such as `gpt@2`."),
        "round": text("Only this round's responses."),
        "field": text("By default, the scored one."),
    },
    reply=shape("Changes", rows=[_Change], **_COUNTS, examples=[_Change], warnings=list[str]),
    revealing=True,
)
def compare_mappers(call: ApiCall) -> Any:
    """List the responses that a new version of a mapper fixed and broke, against final labels.

    The worked examples of either are set apart in `examples`, and are in no count.
    """
    asked = (call.query[name] for name in ("old", "new", "round", "field"))
    return report_changes(compare_named(Ledger(call.study), *asked))
