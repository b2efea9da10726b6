"""The planner: what `plan --json` prints, and `plan --draw`."""

from typing import Any, get_type_hints

from rest_framework import serializers
from rest_framework.response import Response

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Number, shape, text, whole
from annotation.labels import Ledger
from annotation.models import Role
from annotation.names import pick_mapper
from scoring.analyses import plan
from scoring.analyses.costs import Need
from scoring.analyses.designs import DESIGNS
from scoring.analyses.scope import Scope

_TERMS = {
    "mapper": serializers.CharField(max_length=200, help_text="`NAME` for its newest version, or `NAME@2`."),
    "margin": Number(
        help_text="Half the 95% interval, in points: 5 is ±5. For a mean or a strength, in its own units."
    ),
    "metric": text("By default the field's first, such as `accuracy`, `pass_rate`, `mean` or `win_rate`.", None),
    "field": text("By default, the first scored field that the mapper labels.", None),
    "split": text("Plan for this split's figures, and draw only from it.", None),
    "design": serializers.ChoiceField(DESIGNS, default=None, help_text="By default, the newest random round's."),
    "round": text("A new round, or one to top up. By default, the design's newest.", None),
}
_Need = shape(
    "PlanRow",
    **{"statistic": str, "value": int | None, "low": float | None, "high": float | None, "target": str},
    **get_type_hints(Need),
    field=str,
    **{"metric": str, "design": str, "split": str | None, "margin": float, "coders": int, "seconds_each": float | None},
)
_Cost = shape(
    "DesignCost",
    **{"design": str, "title": str, "responses": int, "to_draw": int, "ratings": int, "decisions": int},
    **{"hours": float | None, "reaches_margin": bool, "advised": bool, "caveat": str | None},
)
_Plan = shape(
    "CodingPlan",
    rows=[_Need],
    warnings=list[str],
    designs=[_Cost],
    advice=str,
    assumptions=list[str],
    round=str,
    stamp=str,
    drawn=int,
    seed=int | None,
)


def _make_plan(call: ApiCall, asked: dict[str, Any]) -> plan.Plan:
    ledger, margin = Ledger(call.study), str(asked["margin"])
    scope, mapper = (
        Scope(ledger, split=asked["split"], field=asked["field"]),
        pick_mapper(ledger.raters, asked["mapper"]),
    )
    return plan.plan_coding(scope, mapper, margin, asked["metric"], design=asked["design"], round=asked["round"])


@operation(Role.LEAD, query=_TERMS, reply=_Plan)
def plan_coding(call: ApiCall) -> Response:
    """Work out what each design would cost for corrected scores of a given margin."""
    return Response(_make_plan(call, call.query).as_dict())


@operation(
    Role.LEAD,
    body=shape(
        "PlanDraw",
        **_TERMS,
        seed=whole("Of the draw. By default a random one, which is recorded.", low=0),
        stamp=text("From the plan that you read. The draw is refused if that has changed.", None),
    ),
    reply=_Plan,
    statuses=(201, 200),
)
def draw_plan(call: ApiCall) -> Response:
    """Draw what a plan asks for, for all systems at once.

    It answers 200 if the plan asks for nothing.
    """
    made = _make_plan(call, call.body)
    round = plan.draw_plan(made, seed=call.body["seed"], stamp=call.body["stamp"], by=call.user)
    return Response(made.as_dict(round), status=201 if round else 200)
