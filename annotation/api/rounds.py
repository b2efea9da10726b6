"""Drawing rounds and following them."""

from typing import Any

from rest_framework import serializers

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Number, TextByName, flag, shape, text, whole
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Role, Round, Study
from annotation.rounds import sampling
from annotation.rounds.design import Draw
from annotation.rounds.progress import RoundProgress, list_strata, list_warnings, measure_rounds
from annotation.rounds.shares import parse_share


class _Share(Number):
    def to_internal_value(self, data: Any) -> float:
        return parse_share(str(data))


def _names(help: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), default=list, max_length=50, help_text=help)


_DRAW = {
    "size": whole("This many responses, or pairs, in all.", high=10**9),
    "per_system": whole(
        "This many for each system and condition. Of pairs, enough that each is in about this many.", high=10**9
    ),
    "mapper": text("Stratify as correcting this mapper's scores needs."),
    "by": _names("Stratify by these attributes."),
    "where": TextByName(default=dict, help_text="Draw only from responses with these values of these attributes."),
    "failures_of": _names("Target these mappers' failures."),
    "disagreement_of": _names("Target where these mappers differ."),
    "seed": whole("By default a random one, which is recorded.", low=0),
}
_OPTIONS = {
    "coders": whole("Ratings for each response.", 2, high=sampling.MAX_CODERS),
    "rule": serializers.ChoiceField(Round.Rule.values, default="unanimity", help_text="How ratings settle."),
    "practice": flag("For training: drawn from responses that have final labels."),
    "pass_mark": Number(default=None, allow_null=True, help_text="The share of practice that must be right."),
    "tuning": flag("Its labels will be used to improve a mapper."),
    "overlap": _Share(default=None, allow_null=True, help_text="One coder each, and `coders` on this random share."),
    "confirm": _Share(
        default=None,
        allow_null=True,
        help_text="One coder each, and `coders` where the first differs from `mapper` and on this random share.",
    ),
}
_ALL = flag("Every response that fits.")
COUNTS = dict.fromkeys(("responses", "ratings", "asked", "settled", "disputed", "waiting"), int)
_ROUND = {"name": str, "purpose": str, "coders": int, "rule": str, "tuning": bool, "pass_mark": float | None}
_ROUND |= {"overlap": float | None, "confirm": float | None, "mapper": str | None, "marked": int}
RoundDetail = shape(
    "RoundDetail",
    **_ROUND,
    **COUNTS,
    warnings=list[str],
    draws=[dict],
    strata=[shape("Stratum", draw=int, name=str, size=int, drawn=int)],
)


def _describe(progress: RoundProgress) -> dict[str, Any]:
    counts = {name: getattr(progress, name) for name in (*COUNTS, "marked")}
    return vars(progress.round) | counts | {"mapper": progress.round.mapper or None}


def _describe_fully(study: Study, name: str) -> dict[str, Any]:
    ledger = Ledger(study)
    round = ledger.round(name)
    progress = next(progress for progress in measure_rounds(ledger) if progress.round == round)
    return _describe(progress) | {
        "strata": list_strata(round),
        "warnings": list_warnings(round),
    }


def _read_draw(given: dict[str, Any]) -> Draw:
    if sum(bool(given[name]) for name in ("all", "size", "per_system")) != 1:
        raise Refusal("Say how many to draw with one of `all`, `size` and `per_system`.")
    return Draw(**{name: given[name] for name in _DRAW})


@operation(
    Role.LEAD,
    query={"purpose": serializers.ChoiceField(Round.Purpose.values, default=None)},
    rows=shape("Round", **_ROUND, **COUNTS),
)
def list_rounds(call: ApiCall) -> Any:
    """List the rounds, with their progress."""
    rounds = measure_rounds(Ledger(call.study))
    return call.page([_describe(each) for each in rounds if call.query["purpose"] in (None, each.round.purpose)])


@operation(
    Role.LEAD,
    body=shape("NewRound", name=serializers.CharField(max_length=64), all=_ALL, **_DRAW, **_OPTIONS),
    reply=RoundDetail,
    statuses=(201,),
)
def draw_round(call: ApiCall) -> Any:
    """Draw a round.

    Give one of `all`, `size` and `per_system`.
    """
    options = sampling.RoundOptions(**{name: call.body[name] for name in _OPTIONS})
    round = sampling.draw_round(call.study, call.body["name"], _read_draw(call.body), options, by=call.user)
    return _describe_fully(call.study, round.name)


@operation(Role.LEAD, reply=RoundDetail)
def read_round(call: ApiCall, name: str) -> Any:
    """Read a round, with its draws and strata."""
    return _describe_fully(call.study, name)


@operation(Role.LEAD, body=shape("TopUp", all=_ALL, **_DRAW), reply=RoundDetail)
def top_up_round(call: ApiCall, name: str) -> Any:
    """Draw more responses into a round.

    Give one of `all`, `size` and `per_system`.
    """
    sampling.top_up_round(call.study, name, _read_draw(call.body), by=call.user)
    return _describe_fully(call.study, name)
