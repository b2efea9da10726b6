"""A wave is one draw into a random round: its first, or a top-up."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from annotation.labels import Column, Ledger
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.models import Assignment, Pick, Round, Stratum
from annotation.rounds.frames import unpack_frame


@dataclass(frozen=True)
class Wave:
    """Arrays line up with the ledger's responses."""

    picked: Mask
    strata: Column
    """The stratum that each response was in at the time, or 0 where the draw could not have chosen it."""


def list_random_rounds(ledger: Ledger) -> list[Round]:
    return [round for round in ledger.rounds if round.purpose == Round.Purpose.RANDOM and not round.tuning]


def read_waves(ledger: Ledger) -> list[Wave]:
    """In the order in which they were drawn. A round's picks are stored in that order too."""
    responses, rounds = ledger.responses, {round.pk: round for round in list_random_rounds(ledger)}
    picks = Pick.objects.filter(round__in=list(rounds) or [0]).order_by("id")
    (owners, ids), _ = load_columns(picks, ("round_id", "response_id"))
    left, waves = {pk: ids[owners == pk] for pk in rounds}, []
    strata = Stratum.objects.filter(round__in=list(rounds)).order_by("id").iterator()
    for (pk, draw), own in groupby(strata, lambda stratum: (stratum.round_id, stratum.draw)):
        if draw > len(rounds[pk].draws):  # drawn since the ledger was read
            continue
        column, count = Column(np.zeros(len(responses), np.int64), [""]), 0
        for stratum in own:
            column.codes[responses.mask_of(unpack_frame(stratum.frame))] = len(column.names)
            column.names.append(stratum.name)
            count += stratum.drawn
        waves.append(Wave(responses.mask_of(left[pk][:count]), column))
        left[pk] = left[pk][count:]
    return waves


def find_coded_start(ledger: Ledger, strata: Positions, under_way: Mask, coded: Mask) -> Mask:
    """In each stratum, what coders were to get before the first uncoded response. That is a random sample too.

    A response with no slot of its own has no place in the order, and waits for the whole stratum.
    """
    slots = Assignment.objects.filter(round__in=[round.pk for round in list_random_rounds(ledger)] or [0])
    (numbers, ids), _ = load_columns(slots, ("id", "response_id"))
    rows, last = ledger.responses.rows_of(ids), numbers.max(initial=0) + 1
    order, ends = np.full(len(strata), last), np.full(strata.max(initial=0) + 1, last + 1)
    np.minimum.at(order, rows[rows >= 0], numbers[rows >= 0])
    np.minimum.at(ends, strata[under_way & ~coded], order[under_way & ~coded])
    return np.asarray(under_way & (order < ends[strata]))
