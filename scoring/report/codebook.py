"""What the methods say of the codebook: its fields, what raters were shown, and how ratings settle."""

from collections.abc import Collection

import numpy as np

from annotation.codebook import Field, MultipleField, NumberField
from annotation.codebook.number import spell_number
from annotation.errors import NotFound
from annotation.labels import State
from annotation.text import count_of, join_words
from scoring.analyses.scope import describe_kept
from scoring.report.analyses import Analyses
from scoring.report.words import name_span


def describe_codebook(analyses: Analyses) -> list[str]:
    ledger, scope, codebook = analyses.ledger, analyses.scope, analyses.ledger.codebook
    fields = codebook.non_criteria if codebook.rubric else codebook.fields
    told = [field for field in fields if field.key in analyses.behind]
    parts = [*map(_name_kind, told), *["a rubric for each item"] * bool(codebook.rubric)]
    others = f", and {count_of(len(fields) - len(told), 'other field')}" * (len(fields) > len(told))
    sentences = [f"The codebook (version {ledger.version.number}) has {join_words(parts)}{others}."]
    for field in told:
        if off := [f"“{label.title}”" for label in field.labels if label.off_scale]:
            sides = "is neither over- nor under-triage, and " * (
                field is scope.field and bool(analyses.board) and scope.against_gold
            )
            sentences.append(
                f"{join_words(off)} {'are' if off[1:] else 'is'} off the scale: such a label {sides}is left out of "
                "ordinal coefficients."
            )
    changes = []
    for field in ledger.criteria.used[:1] + codebook.non_criteria if codebook.rubric else fields:
        if set_aside := ledger.count_set_aside(field):
            changes.append(f"Labels of {field.key} made with other label codes were set aside ({set_aside}).")
        changes += describe_kept(ledger, field)
    whole = "the whole study" if scope.where else "all splits"
    changes += [f"Those changes to the codebook are counted over {whole}."] * (bool(changes) and scope.limited)
    return sentences + _describe_rubric(analyses) + _describe_panels(analyses) + changes


def _name_kind(field: Field) -> str:
    labels = "; ".join(label.title for label in field.labels)
    if isinstance(field, NumberField):
        return f"the interval field {field.key} ({labels or f'any number from {name_span(field)}'})"
    if isinstance(field, MultipleField):
        return f"the field {field.key}, which takes any number of its labels ({labels}) or none"
    return f"the {field.scale} field {field.key} ({labels})"


def _describe_rubric(analyses: Analyses) -> list[str]:
    ledger = analyses.ledger
    if not ledger.codebook.rubric or not (own := analyses.scope.within[ledger.criteria.rows]).any():
        return []
    criteria = ledger.criteria
    points = criteria.points[own][np.unique(criteria.numbers[own], return_index=True)[1]]
    sizes, penalties = np.unique(criteria.rows[own], return_counts=True)[1], int((points < 0).sum())
    span = " to ".join(map(str, dict.fromkeys([sizes.min(), sizes.max()])))
    held = f"{len(points):,} criteria ({span} an item)" if len(points) > 1 else "1 criterion"
    return [
        f"The rubrics hold {held}, {_write_some(penalties)} with negative points. Each is graded met or not met. "
        "Within Adjudica, raters see a criterion’s text, but not its points or tags."
    ]


def _write_some(count: int) -> str:
    return f"{count:,}" if count else "none"


def _describe_panels(analyses: Analyses) -> list[str]:
    ledger, items, parts = analyses.ledger, analyses.ledger.responses.item.codes, []
    total = len(np.unique(items[analyses.scope.within]))
    for panel in ledger.codebook.panels:
        try:
            have = len(np.unique(items[analyses.scope.within & ~ledger.responses.column(panel.attribute).equals("")]))
        except NotFound:
            have = 0
        which = f" (on record for {_write_some(have)} of {count_of(total, 'item')})"
        parts.append(f"“{panel.title}”{which * (have < total)}")
    shown = f"Raters within Adjudica, people and LLMs alike, are shown the item’s {join_words(parts)}."
    changed = len({each.codebook.panels for each in ledger.study.versions.all()}) > 1
    return [shown] * bool(parts) + ["Earlier versions of the codebook differed in the panels shown."] * changed


def describe_settling(field: Field, settled: Collection[str]) -> list[str]:
    """Where it is not by a vote on the whole answer. `settled` is how its final labels came about."""
    if isinstance(field, MultipleField):
        return ["A majority is counted label by label."] * (State.MAJORITY.words in settled)
    if not isinstance(field, NumberField) or {*settled} <= {State.SINGLE_CODER.words, State.DECISION.words}:
        return []
    start = "Unless it was decided, a final value is the mean of the coders’ numbers."
    if field.tolerance is None:
        return [start, f"No spread of numbers on {field.key} counted as a dispute."]
    return [start, f"On {field.key}, a spread over {spell_number(field.tolerance)} counts as disagreement."]
