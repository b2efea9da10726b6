"""Design weights: why each response was coded, and so how many responses its label stands for.

All random rounds are merged: their strata are crossed, and the weights recomputed. Within a crossed stratum every
response had the same chance, so what was drawn there is a simple random sample of it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.labels import Column, Ledger, State
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.models import Decision, Rater, Rating, Round, Standing, Stratum
from annotation.rounds.allocation import MINIMUM
from annotation.rounds.frames import unpack_frame
from annotation.text import count_of


@dataclass(frozen=True)
class Sample:
    """Arrays line up with the ledger's responses."""

    strata: Column
    """Crossed strata, each within one system and condition. They say nothing of a response that is `certain`."""
    drawn: Mask
    """In the merged random sample, whether coded yet or not."""
    targeted: Mask
    """Coded for a reason other than chance, or for an unknown one."""
    certain: Mask
    """A certainty unit, outside the strata and standing only for itself: targeted, or a failed generation."""
    weights: NDArray[np.float64]
    """Design weights: N/n where drawn, 1 where certain, else 0."""
    thin: Mask
    """In a stratum that is neither fully drawn nor has two draws, so that no valid interval covers it."""
    notices: list[str]


def read_sample(ledger: Ledger, field: Field) -> Sample:
    responses = ledger.responses
    targeted, notices = find_targeted(ledger, field)
    drawn = find_drawn(ledger)
    # Once a system is wholly coded, it no longer matters why.
    systems = cross_columns([responses.system, responses.condition]).codes
    complete = ~np.isin(systems, systems[~(targeted | drawn | responses.failed)])
    strata = cross_columns([responses.system, responses.condition, *read_strata(ledger)])
    late = _find_late(ledger, targeted & ~complete & np.isin(strata.codes, strata.codes[drawn]))
    if unused := int((late & ~drawn).sum()):
        notices.append(
            f"Weighted figures leave out {count_of(unused, 'response')} coded outside any round "
            "after the random sample was drawn, because how they were picked is unknown."
        )
    targeted = ((targeted & ~complete & ~late) | find_tuning(ledger)) & ~responses.failed
    certain = targeted | responses.failed
    drawn = (drawn | complete) & ~certain
    sizes, counts = (np.bincount(strata.codes[rows], minlength=len(strata.names)) for rows in (~certain, drawn))
    weights = np.where(drawn, (sizes / np.maximum(counts, 1))[strata.codes], certain)
    thin = (counts < np.minimum(sizes, MINIMUM))[strata.codes] & ~certain
    return Sample(strata, drawn, targeted, certain, weights, thin, notices)


def _random_rounds(ledger: Ledger) -> list[Round]:
    return [round for round in ledger.rounds if round.purpose == Round.Purpose.RANDOM and not round.tuning]


def find_drawn(ledger: Ledger) -> Mask:
    drawn = np.zeros(len(ledger.responses), bool)
    for round in _random_rounds(ledger):
        drawn |= ledger.picked(round)
    return drawn


def find_tuning(ledger: Ledger) -> Mask:
    """A mapper was fitted to these, so they say nothing of how it does on the rest."""
    tuning = np.zeros(len(ledger.responses), bool)
    for round in ledger.rounds:
        tuning |= ledger.picked(round) & round.tuning
    return tuning


def read_strata(ledger: Ledger) -> list[Column]:
    """For each random draw, the stratum that each response was in at the time."""
    columns: dict[tuple[int, int], Column] = {}
    for stratum in Stratum.objects.filter(round__in=_random_rounds(ledger)).order_by("id").iterator():
        if (key := (stratum.round_id, stratum.draw)) not in columns:
            columns[key] = Column(np.zeros(len(ledger.responses), np.int64), [""])
        column, rows = columns[key], ledger.responses.rows_of(unpack_frame(stratum.frame))
        column.codes[rows[rows >= 0]] = len(column.names)
        column.names.append(stratum.name)
    return list(columns.values())


def cross_columns(columns: list[Column]) -> Column:
    codes, first = np.zeros(len(columns[0].codes), np.int64), np.zeros(0, np.int64)
    for column in columns:
        _, first, codes = np.unique(codes * len(column.names) + column.codes, return_index=True, return_inverse=True)
    parts = ([part for column in columns for part in column[row].split(" · ")] for row in first.tolist())
    return Column(codes, [" · ".join(dict.fromkeys(p for p in own if p and p != "all responses")) for own in parts])


def find_targeted(ledger: Ledger, field: Field) -> tuple[Mask, list[str]]:
    """A targeted round counts only once it is finished: its easy part alone would be a biased pick."""
    states, notices = ledger.finals(field).states, []
    targeted = _find_unexplained(ledger) & (states >= State.DISPUTED)
    for round in ledger.rounds:
        if round.purpose == Round.Purpose.TARGETED or round.tuning:
            picked = ledger.picked(round)
            if round.tuning or (states[picked] >= State.DECISION).all():
                targeted |= picked
            else:
                notices.append(f"The targeted round {round.name} is unfinished, so weighted figures leave it out.")
    return targeted, notices


def _find_unexplained(ledger: Ledger) -> Mask:
    """Responses with imported labels of unknown origin. An import that keeps within the rounds is taken as theirs."""
    responses, in_rounds = ledger.responses, ledger.demand.coders > 0
    ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER, round=None)
    decisions = Decision.objects.filter(version__study=ledger.study)
    unexplained = (ledger.finals(ledger.codebook.primary).states >= State.DISPUTED) & ~in_rounds
    for query in (ratings.filter(standing=Standing.INDEPENDENT), decisions):
        (sources, ids), _ = load_columns(query.exclude(source=None), ("source_id", "response_id"))
        for rows in _split_by(sources, responses.rows_of(ids)):
            unexplained[rows] |= not in_rounds[rows].all()
    return unexplained


def _find_late(ledger: Ledger, targeted: Mask) -> Mask:
    """Labels of unknown origin that came after the first draw, and so may have skipped what was drawn.

    With weight 1 the errors that they found would count twice: themselves, and through their like in the sample.
    """
    late = targeted.copy()
    for round in ledger.rounds:
        if round.purpose == Round.Purpose.TARGETED or round.tuning:
            late &= ~ledger.picked(round)
    if late.any():
        start = min(round.created_at for round in _random_rounds(ledger))
        ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER)
        for query in (ratings, Decision.objects.filter(version__study=ledger.study)):
            (ids,), _ = load_columns(query.filter(created_at__lt=start), ("response_id",))
            late &= ~ledger.responses.mask_of(ids)
    return late


def _split_by(keys: Positions, rows: Positions) -> list[Positions]:
    return [rows[(keys == key) & (rows >= 0)] for key in np.unique(keys)]
