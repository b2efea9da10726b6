"""Figures: the rows and warnings that the commands print with `--json`."""

import json

from rest_framework import serializers
from rest_framework.response import Response

from annotation.api.inputs import Names, Number, flag, text, whole
from annotation.api.operations import Call, operation
from annotation.api.shapes import shape
from annotation.labels import Ledger
from annotation.models import Role
from annotation.raters import FINAL
from scoring.audit import audit_mapper
from scoring.figures import Results
from scoring.figures.corrected_rows import CorrectedRow
from scoring.figures.rows import Row
from scoring.process import score_with_measures
from scoring.results import Scope, compare_raters
from scoring.results.corrected import correct_scores
from scoring.stats.panel import EPSILON

Figures = shape("Figures", rows=[Row], warnings=list[str])
CorrectedFigures = shape("CorrectedFigures", rows=[CorrectedRow], warnings=list[str])
_SCOPE = {
    "split": text("Only the items of this split.", None),
    "seed": whole("Of the intervals.", 0, low=0),
    "codebook_version": whole("Read the study under an earlier codebook."),
}
_BY = text("Also give figures for each value of this. Any but `system`, `condition` and `split` unblinds.", None)
_FIELD = text("One field. By default, all.", None)
_MAPPER = serializers.CharField(max_length=200, help_text="`NAME` for its newest version, or `NAME@2`.")
_DETAILS = {
    "by_label": flag("Add each label's kappa."),
    "by_pair": flag("Add each pair of raters."),
    "by_coder": flag("Add each coder's volume, pace and confusions."),
}


def _send(results: Results) -> Response:
    return Response(json.loads(results.to_json()))


def _open_scope(call: Call) -> Scope:
    # By item, or by an attribute as fine, a group's figure is one response's label.
    if call.query.get("by") not in (None, "system", "condition", "split"):
        call.reveal()
    ledger = Ledger(call.study, version=call.query["codebook_version"])
    return Scope(ledger, split=call.query["split"], seed=call.query["seed"])


@operation(
    Role.LEAD,
    query={
        "raters": Names(default=None, help_text="Coders, mappers or `final`, with commas. By default, all coders."),
        "by": _BY,
        "field": _FIELD,
        **_DETAILS,
        **_SCOPE,
    },
    reply=Figures,
    may_reveal=True,
)
def measure_agreement(call: Call) -> Response:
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
        **_SCOPE,
    },
    reply=Figures,
    may_reveal=True,
)
def score_systems(call: Call) -> Response:
    """Score each system against gold."""
    details = {name: call.query[name] for name in ("by", "by_label", "differences")}
    return _send(score_with_measures(_open_scope(call), call.query["labels"] or [FINAL], **details))


@operation(Role.LEAD, query={"mapper": _MAPPER, **_SCOPE}, reply=CorrectedFigures)
def score_corrected(call: Call) -> Response:
    """Correct one mapper's scores from people's sample."""
    return _send(correct_scores(_open_scope(call), call.query["mapper"]))


@operation(
    Role.LEAD,
    query={
        "mapper": _MAPPER,
        "epsilon": Number(default=EPSILON, help_text="The alternative annotator test's allowance."),
        "against": text("Compare with this mapper on the same responses.", None),
        "field": _FIELD,
        **_SCOPE,
    },
    reply=Figures,
)
def audit(call: Call) -> Response:
    """Say whether a mapper can be trusted."""
    scope, asked, results = _open_scope(call), call.query, Results()
    for field in [asked["field"]] if asked["field"] else [field.key for field in scope.ledger.codebook.fields]:
        found = audit_mapper(scope, asked["mapper"], field=field, against=asked["against"], epsilon=asked["epsilon"])
        results.add(found.results)
    return _send(results)
