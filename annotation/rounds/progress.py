"""How far each round has come."""

from dataclasses import dataclass

import numpy as np

from annotation.blinding import has_text
from annotation.labels import Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Pick, Round
from annotation.rounds.practice import warn_of_overlap


@dataclass(frozen=True)
class RoundProgress:
    round: Round
    responses: int
    ratings: int
    settled: int
    disputed: int

    @property
    def asked(self) -> int:
        return self.responses * self.round.coders

    @property
    def waiting(self) -> int:
        return self.responses - self.settled - self.disputed


def find_disputed(ledger: Ledger) -> Mask:
    """Responses with an open dispute on any field."""
    return np.asarray(np.any([ledger.finals(field).disputed for field in ledger.codebook.fields], axis=0))


def list_warnings(round: Round) -> list[str]:
    """What will keep coders from finishing the round."""
    warnings = []
    if unseen := round.picks.exclude(has_text(round.study, "response__")).count():
        warnings.append(f"{unseen:,} of its responses have no text, and are not shown to coders until it is imported.")
    if round.purpose == Round.Purpose.PRACTICE and (unanswered := round.picks.filter(answer={}).count()):
        effect = "coders wait" if round.pass_mark else "are not shown"
        warnings.append(
            f"{unanswered:,} of its responses have no right answer yet, and {effect} until you give one "
            "on the round's page."
        )
    practice = Pick.objects.filter(round__study=round.study, round__purpose=Round.Purpose.PRACTICE)
    real = Pick.objects.filter(round__study=round.study).exclude(round__purpose=Round.Purpose.PRACTICE)
    if shared := set(practice.filter(response__in=real.values("response")).values_list("response", flat=True)):
        ledger = Ledger(round.study, list(shared))
        warnings += warn_of_overlap(ledger, round, ledger.picked(round))
    return warnings


def measure_rounds(ledger: Ledger) -> list[RoundProgress]:
    disputed = find_disputed(ledger)
    finals = ledger.finals(ledger.codebook.scored)
    settled, given = (finals.states >= State.DECISION) & ~disputed, finals.votes.sum(axis=1)
    progress = []
    for round in ledger.rounds:
        picked = ledger.picked(round)
        counts = (picked, np.minimum(given[picked], round.coders), settled[picked], disputed[picked])
        progress.append(RoundProgress(round, *(int(count.sum()) for count in counts)))
    return progress
