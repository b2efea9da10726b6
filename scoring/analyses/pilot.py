"""What the coding so far says of the work to come: how often coders differ, and how fast they are."""

import numpy as np

from annotation.labels import MISSING, Ledger
from annotation.labels.columns import Mask, Positions, locate
from annotation.models import Rater, Rating, Standing
from annotation.text import count_of
from scoring.analyses.scope import Scope
from scoring.stats.arrays import Floats, divide
from scoring.stats.planning import ASSUMED_DISPUTES, ASSUMED_ERROR, Rate

PILOT = 30
"""The responses that it takes for a rate to count as measured."""
PACE_RATINGS = 5000
BREAK = 10
"""A rating that took this many times the median held a break, and counts for no more."""


class Pilot:
    """Measured on the `drawn` responses that the mapper labelled. To differ is to differ in any of its fields."""

    def __init__(self, scope: Scope, mapper: Rater, drawn: Mask) -> None:
        ledger = scope.ledger
        fields, size, scored = ledger.codebook.fields, len(drawn), ledger.codebook.primary
        given, mapped = ledger.sparse_labels(fields, ledger.coders), ledger.sparse_labels(fields, [mapper])
        labels, final = ledger.labels(mapper, scored), ledger.finals(scored).labels
        kept = (drawn & (labels >= 0))[given.rows] & (given.values >= 0)
        rows, values, cells = given.rows[kept], given.values[kept], (given.fields * size + given.rows)[kept]
        expected = np.append(mapped.values, MISSING)[locate(mapped.fields * size + mapped.rows, cells)]
        _, starts, ratings = np.unique(given.rating_ids[kept], return_index=True, return_inverse=True)
        rated, differs = rows[starts], np.bincount(ratings, (values != expected) & (expected != MISSING)) > 0
        counts = np.bincount(rated, minlength=size)

        self._seen, self._first_differs = counts > 0, np.zeros(size, bool)
        self._first_differs[self._seen] = differs[np.unique(rated, return_index=True)[1]]
        self.differing = _measure(self._first_differs, self._seen)
        """The first coder differs from the mapper."""
        twice, split = (counts > 1) & ~scope.read_checks(scored).selected, np.zeros(size, bool)
        _, firsts, alike = np.unique(cells, return_index=True, return_inverse=True)
        split[rows[values != values[firsts][alike]]] = True
        self.disputes = _measure(split, twice)
        # Either coder could have come first.
        matching = divide(np.bincount(rated, ~differs, size), counts, 0)
        self.hidden = _measure(matching * split, twice)
        """Coders differ, and the first matches the mapper."""
        self.missed = _measure(matching, twice & (final >= 0) & (final != labels))
        """The first coder matches the mapper, where that is wrong."""
        self.seconds = _read_pace(ledger)

    @property
    def measured(self) -> bool:
        return self.disputes.trials >= PILOT

    def expect_differing(self, rows: Positions) -> float:
        """For one system, with all systems' rate as the prior."""
        return _measure(self._first_differs[rows], self._seen[rows]).expect(self.differing.expect(ASSUMED_ERROR))

    def expect_disputes(self) -> float:
        return self.disputes.expect(ASSUMED_DISPUTES)

    def expect_miss(self) -> float:
        return self.missed.expect(self.expect_disputes())

    def describe(self) -> list[str]:
        return [
            f"The first coder differed from the mapper on {_write(self.differing)}."
            if self.differing.trials
            else f"No random sample has been coded, so a coder is assumed to differ from the mapper on "
            f"{ASSUMED_ERROR:.0%} of responses.",
            f"Coders differed from each other on {_write(self.disputes)} coded twice."
            if self.disputes.trials
            else f"None has been coded twice, so coders are assumed to differ on {ASSUMED_DISPUTES:.0%}.",
            f"Where the mapper was wrong, a coder made the same mistake on {_write(self.missed)}."
            if self.missed.trials
            else f"A coder is assumed to repeat {self.expect_miss():.0%} of the mapper’s mistakes.",
            *([f"A rating took {self.seconds:,.0f} seconds on average."] if self.seconds else []),
        ]


def _measure(events: Mask | Floats, trials: Mask) -> Rate:
    return Rate(float(events[trials].sum()), int(trials.sum()))


def _write(rate: Rate) -> str:
    return f"{rate.events / rate.trials:.0%} of {count_of(rate.trials, 'response')}"


def _read_pace(ledger: Ledger) -> float | None:
    """Mean seconds over coders' latest timed ratings."""
    ratings = Rating.objects.filter(rater__in=ledger.coders, standing=Standing.INDEPENDENT, seconds__gt=0)
    times = np.array(list(ratings.order_by("-id").values_list("seconds", flat=True)[:PACE_RATINGS]), float)
    return float(np.minimum(times, BREAK * np.median(times)).mean()) if len(times) else None
