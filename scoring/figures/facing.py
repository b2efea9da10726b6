"""Verdicts on pairs as one side sees them. Which side is A is arbitrary, so a system's figures read win, tie, loss."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import ChoiceField, Field, Label, as_choice
from scoring.stats.arrays import Bools
from scoring.stats.bootstrap import Design

WIN, LOSS = 0, 2
_OUTCOMES = tuple(Label(code=code, name=code.capitalize()) for code in ("win", "tie", "loss"))


def face_field(field: Field) -> ChoiceField:
    """The field of verdicts that have been turned. The ledger cannot read it."""
    return ChoiceField(key=field.key, name=field.name, scale=as_choice(field).scale, labels=_OUTCOMES)


def turn_labels(labels: NDArray[Any], turned: Bools) -> NDArray[Any]:
    """`turned` marks the pairs where the side in question is B."""
    return np.where(turned & ((labels == WIN) | (labels == LOSS)), LOSS - labels, labels)


def turn_design(design: Design, turned: Bools) -> Design:
    """Second looks hold the first coder's verdicts."""
    looks = design.looks and replace(design.looks, first=turn_labels(design.looks.first, turned))
    return replace(design, looks=looks)
