"""Figures: the rows and warnings that the commands print with `--json`."""

from typing import get_type_hints

from rest_framework import serializers
from rest_framework.response import Response

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Names, Number, flag, shape, text, whole
from annotation.labels import Ledger
from annotation.models import Role
from annotation.names import FINAL
from scoring.analyses.agreement import compare_raters
from scoring.analyses.audit import audit_fields
from scoring.analyses.contrasts import Contrast
from scoring.analyses.corrected import correct_study
from scoring.analyses.measures import score_study
from scoring.analyses.scope import Scope
from scoring.figures.rows import COLUMNS, CORRECTED_COLUMNS, Results, Row
from scoring.stats.panel import EPSILON

_HINTS = get_type_hints(Row)
_Row = shape("Row", statistic=str, **{name: _HINTS[name] for name in COLUMNS})
_CorrectedRow = shape("CorrectedRow", statistic=str, **{name: _HINTS[name] for name in CORRECTED_COLUMNS})
_Figures = shape("Figures", rows=[_Row], warnings=list[str])
_CorrectedFigures = shape("CorrectedFigures", rows=[_CorrectedRow], warnings=list[str])
_SCOPE = {
    "split": text("Only the items of this split.", None),
    "seed": whole("Of the intervals.", 0, low=0),
    "codebook_version": whole("Read the study under an earlier codebook."),
}
_BY = text(
    "Also give figures for each value of this, or each `tag`. Any but `system`, `condition` and `split` unblinds.", None
)
_FIELD = text("One field. By default, all.", None)
SELECTION = {
    "where": serializers.ListField(
        child=serializers.RegexField("=", max_length=2000, error_messages={"invalid": "Write KEY=VALUE."}),
        default=list,
        max_length=20,
        help_text="`KEY=VALUE`: only these responses. It may be repeated, and unblinds as `by` does.",
    ),
    "contrast": text("`KEY=A,B`: add A less B, paired, for each system and pooled. It unblinds as `by` does.", None),
}
_SELECTION = {"field": text("One of the fields that have scores. By default, all.", None), **SELECTION}
_MAPPER = serializers.CharField(max_length=200, help_text="`NAME` for its newest version, or `NAME@2`.")
_DETAILS = {
    "by_label": flag("Add each label's kappa."),
    "by_pair": flag("Add each pair of raters."),
    "by_coder": flag("Add each coder's volume, pace and confusions."),
}


def _send(results: Results) -> Response:
    return Response(results.as_dict())


def read_limits(call: ApiCall) -> list[tuple[str, str]]:
    # By item, or by an attribute as fine, a group's figure is one response's label.
    limits = [(name, value) for name, _, value in (each.partition("=") for each in call.query.get("where", ()))]
    contrast = _read_contrast(call)
    if {call.query.get("by"), contrast and contrast.key, *dict(limits)} - {None, "system", "condition", "split"}:
        call.reveal()
    return limits


def _open_scope(call: ApiCall, field: str | None = None) -> Scope:
    limits, ledger = read_limits(call), Ledger(call.study, version=call.query["codebook_version"])
    return Scope(ledger, split=call.query["split"], seed=call.query["seed"], where=limits, field=field)


def _read_contrast(call: ApiCall) -> Contrast | None:
    return Contrast.parse(asked) if (asked := call.query.get("contrast")) else None


@operation(
    Role.LEAD,
    query={
        "raters": Names(default=None, help_text="Coders, mappers or `final`, with commas. By default, all coders."),
        "by": _BY,
        "field": _FIELD,
        **_DETAILS,
        **_SCOPE,
    },
    reply=_Figures,
    may_reveal=True,
)
def measure_agreement(call: ApiCall) -> Response:
    """Measure agreement between coders, mappers and final labels."""
    details = {name: call.query[name] for name in ("by", "field", *_DETAILS)}
    return _send(compare_raters(_open_scope(call), call.query["raters"], **details))


@operation(
    Role.LEAD,
    query={
        "labels": Names(default=None, help_text="`final` (the default) or raters, in order of precedence."),
        "by": _BY,
        "by_label": flag("Add confusion matrices, precision, recall and F1."),
        "differences": flag("Add paired differences between systems and between conditions."),
        **_SELECTION,
        **_SCOPE,
    },
    reply=_Figures,
    may_reveal=True,
)
def score_systems(call: ApiCall) -> Response:
    """Score each system. Of pairs: `win_rate`, `strength` and `win_rate:against:OPPONENT`."""
    details = {name: call.query[name] for name in ("by", "by_label", "differences")}
    scope, names = _open_scope(call, call.query["field"]), call.query["labels"] or [FINAL]
    return _send(Results.join(score_study(scope, names, contrast=_read_contrast(call), **details)))


@operation(
    Role.LEAD,
    query={
        "mapper": Names(help_text="`NAME` for its newest version, or `NAME@2`; then any other that grades criteria."),
        **_SELECTION,
        **_SCOPE,
    },
    reply=_CorrectedFigures,
    may_reveal=True,
)
def score_corrected(call: ApiCall) -> Response:
    """Correct one mapper's scores from people's sample."""
    scope = _open_scope(call, call.query["field"])
    return _send(Results.join(correct_study(scope, call.query["mapper"], contrast=_read_contrast(call))))


@operation(
    Role.LEAD,
    query={
        "mapper": _MAPPER,
        "epsilon": Number(default=EPSILON, help_text="The alternative annotator test's allowance."),
        "against": text("Compare with this mapper on the same responses.", None),
        "field": _FIELD,
        **_SCOPE,
    },
    reply=_Figures,
)
def audit(call: ApiCall) -> Response:
    """Say whether a mapper can be trusted."""
    asked = {name: call.query[name] for name in ("mapper", "field", "against", "epsilon")}
    return _send(audit_fields(_open_scope(call), **asked))
