from typing import Any

from annotation.api.operations import ApiCall, operation
from annotation.api.rounds import COUNTS
from annotation.api.shapes import shape
from annotation.api.studies import STUDY, describe_study
from annotation.labels import Ledger
from annotation.models import Role
from scoring.status import MapperProgress, describe_status, measure_status

Status = shape(
    "Status",
    **dict.fromkeys(("items", "responses", "pairs", "systems", "final", "disputes"), int),
    rounds=[shape("RoundProgress", name=str, purpose=str, **COUNTS)],
    mappers=[MapperProgress],
    steps=[shape("Step", text=str, page=str, action=str, command=str)],
)


@operation(Role.LEAD, reply=shape("StudyDetail", **STUDY, blind=bool, status=Status))
def read_study(call: ApiCall) -> Any:
    """Read a study, with its progress and next steps.

    `blind` says whether you still are.
    """
    status = describe_status(measure_status(Ledger(call.study)))
    return describe_study(call.study, call.member.role) | {"blind": not call.member.unblinded_at, "status": status}
