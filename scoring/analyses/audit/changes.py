"""The responses that a new mapper fixed and broke. Unlike an audit, this reads tuning rounds: it is how one tunes."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotation.codebook import Field
from annotation.errors import Refusal
from annotation.labels import FAILED, Labels, Ledger
from annotation.labels.columns import Mask
from annotation.models import Rater, Round
from annotation.text import count_of


@dataclass(frozen=True)
class Changes:
    ledger: Ledger
    field: Field
    old: Labels
    new: Labels
    within: Mask
    """Has a final label, and is in the round if one was given."""

    @property
    def finals(self) -> Labels:
        return self.ledger.finals(self.field).labels

    @property
    def compared(self) -> Mask:
        return self.within & (self.old >= 0) & (self.new >= 0)

    @property
    def kinds(self) -> dict[str, Mask]:
        """A failure is no label, so it is listed apart: a prompt that fails more must not look better."""
        was, now = self.old == self.finals, self.new == self.finals
        return {
            "fixed": self.compared & ~was & now,
            "broke": self.compared & was & ~now,
            "newly_failed": self.within & (self.old >= 0) & (self.new == FAILED),
            "no_longer_failed": self.within & (self.old == FAILED) & (self.new >= 0),
        }


def find_changes(ledger: Ledger, field: Field, old: Rater, new: Rater, round: Round | None = None) -> Changes:
    if old == new:
        raise Refusal(f"{ledger.title(new)} cannot be compared with itself. Name two versions, as in NAME@1 NAME@2.")
    within = (ledger.finals(field).labels >= 0) & ~ledger.responses.failed & (ledger.picked(round) if round else True)
    return Changes(ledger, field, ledger.labels(old, field), ledger.labels(new, field), within)


def list_changes(changes: Changes) -> list[dict[str, Any]]:
    responses = changes.ledger.responses
    sides = {"final": changes.finals, "old": changes.old, "new": changes.new}
    return [
        {"change": kind, "field": changes.field.key}
        | {name: responses.column(name)[row] or None for name in ("item", "system", "condition", "repeat")}
        | {name: changes.field.decode(labels[row]) if labels[row] >= 0 else None for name, labels in sides.items()}
        for kind, chosen in changes.kinds.items()
        for row in np.flatnonzero(chosen).tolist()
    ]


def remind_of_tuning(changes: Changes, round: Round | None) -> list[str]:
    ledger, unmarked, warnings = changes.ledger, changes.compared.copy(), []
    for each in ledger.rounds:
        unmarked &= ~(ledger.picked(each) & each.tuning)
    loose = unmarked.copy()
    for each in [round] if round else ledger.rounds:
        if (unmarked & ledger.picked(each)).any():
            loose &= ~ledger.picked(each)
            command = shlex.join(["adjudica", "tune", ledger.study.name, each.name])
            warnings.append(
                f"If the round {each.name} shapes the prompt, or your choice of version, it will flatter the mapper. "
                f"Mark it as used for tuning with `{command}`."
            )
    if count := int(loose.sum()):
        warnings.append(
            f"No round holds {count_of(count, 'response')} compared here, so no audit can leave them out. "
            "Tune on a round drawn with `adjudica sample --tuning`, and give it as --round."
        )
    return warnings
