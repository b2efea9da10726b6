"""What the coding so far says of the work to come: how often coders differ, and how fast they are."""

import numpy as np

from annotation.codebook import Field, NumberField
from annotation.labels import MISSING, Labels, Ledger
from annotation.labels.columns import Mask, Positions, locate
from annotation.models import Rater, Rating, Standing
from annotation.rounds.differing import find_differing
from annotation.text import count_of
from scoring.analyses.scope import Scope
from scoring.stats.arrays import Floats, divide
from scoring.stats.pair_planning import ASSUMED_PAIR_ERROR
from scoring.stats.planning import ASSUMED_DISPUTES, ASSUMED_ERROR, Rate

PILOT = 30
"""The responses that it takes for a rate to count as measured."""
ASSUMED_UNEQUAL = 0.5
"""How often a coder's number is taken to differ from the mapper's."""
PACE_RATINGS = 5000
BREAK = 10
"""A rating that took this many times the median held a break, and counts for no more."""


class Pilot:
    """Measured on the `drawn` responses that the mapper labelled. To differ is to differ in any of its fields."""

    def __init__(self, scope: Scope, mappers: list[Rater], drawn: Mask) -> None:
        """Any further mapper gives the part of the scored field that the first does not."""
        ledger, mapper = scope.ledger, mappers[0]
        fields, size, scored = ledger.codebook.fields, len(drawn), scope.field
        given, mapped = ledger.sparse_labels(fields, ledger.coders), ledger.sparse_labels(fields, [mapper])
        labels = (
            ledger.mixture([*map(ledger.title, mappers)], scored)[0] if mappers[1:] else ledger.labels(mapper, scored)
        )
        kept = (drawn & (labels >= 0))[given.rows] & (given.values >= 0)
        rows, places = given.rows[kept], given.fields[kept]
        expected = np.append(mapped.values, MISSING)[locate(mapped.fields * size + mapped.rows, places * size + rows)]
        apart = find_differing(fields, places, given.values[kept], expected) & (expected != MISSING)
        ids, starts, ratings = np.unique(given.rating_ids[kept], return_index=True, return_inverse=True)
        rated, differs = rows[starts], np.bincount(ratings, apart) > 0
        counts = np.bincount(rated, minlength=size)

        self._seen, self._first_differs = counts > 0, np.zeros(size, bool)
        self._first_differs[self._seen] = differs[np.unique(rated, return_index=True)[1]]
        self.differing = _measure(self._first_differs, self._seen)
        """The first coder differs from the mapper."""
        twice, split = (counts > 1) & ~scope.read_checks(scored).selected, np.zeros(size, bool)
        for finals in (ledger.sparse_finals(fields[place]) for place in np.unique(places)):
            split[finals.rows] |= finals.field.settle(finals.given)[1] < finals.given.counts
        self.disputes = _measure(split, twice)
        # Either coder could have come first.
        self.hidden = _measure(divide(np.bincount(rated, ~differs, size), counts, 0) * split, twice)
        """Coders differ, and the first matches the mapper."""
        own, final = ledger.sparse_labels([scored], ledger.coders), ledger.finals(scored).labels
        left = _square_errors(scored, own.values, final[own.rows]) * np.isin(own.rating_ids, ids[~differs])
        errors = _square_errors(scored, labels, final) * twice
        share = divide(divide(np.bincount(own.rows, left, size), counts, 0)[errors > 0].sum(), errors.sum(), 0)
        self.missed = Rate(min(float(share), 1) * np.count_nonzero(errors), int(np.count_nonzero(errors)))
        """How much of the mapper's squared error is left by a first coder who matches it."""
        self.seconds = _read_pace(ledger)

        applying = np.array([len(ledger.responses.rows_with(field)) / size for field in fields])
        asked = np.bincount(mapped.fields, minlength=len(fields)) / max(len(np.unique(mapped.rows)), 1)
        error, disputes = (ASSUMED_PAIR_ERROR,) * 2 if ledger.codebook.on_pairs else (ASSUMED_ERROR, ASSUMED_DISPUTES)
        chances = [ASSUMED_UNEQUAL if field.averages else error for field in fields]
        self._assumed_differing, self._unit = _expect_any(chances, asked) or error, ledger.codebook.unit
        self._assumed_disputes = _expect_any([disputes * _can_split(field) for field in fields], applying)
        self._by_size, self._one_label = scored.averages, len(fields) == 1 and not scored.averages

    @property
    def measured(self) -> bool:
        return self.disputes.trials >= PILOT

    def expect_differing(self, rows: Positions) -> float:
        """For one system, with all systems' rate as the prior."""
        prior = self.differing.expect(self._assumed_differing)
        return _measure(self._first_differs[rows], self._seen[rows]).expect(prior)

    def expect_disputes(self) -> float:
        return self.disputes.expect(self._assumed_disputes)

    def expect_hidden(self) -> float:
        return self.hidden.expect(min(self._assumed_disputes, 1 - self._assumed_differing) / 2)

    def expect_miss(self) -> float:
        return self.missed.expect(self.expect_disputes() if self._one_label else ASSUMED_DISPUTES)

    def describe(self) -> list[str]:
        return [
            f"The first coder differed from the mapper on {self._write(self.differing)}."
            if self.differing.trials
            else f"No random sample has been coded, so a coder is assumed to differ from the mapper on "
            f"{self._assumed_differing:.0%} of {self._unit}s.",
            self._describe_disputes(),
            self._describe_misses(),
            *([f"A rating took {count_of(round(self.seconds), 'second')} on average."] if self.seconds else []),
        ]

    def _describe_disputes(self) -> str:
        if not self._assumed_disputes and not self.disputes.events:
            return "Coders’ numbers are averaged with no tolerance set, so no decisions are expected."
        if self.disputes.trials:
            return f"Coders differed from each other on {self._write(self.disputes)} coded twice."
        return f"None has been coded twice, so coders are assumed to differ on {self._assumed_disputes:.0%}."

    def _describe_misses(self) -> str:
        if not self.missed.trials:
            return f"A coder is assumed to repeat {self.expect_miss():.0%} of the mapper’s mistakes."
        if self._by_size:
            share = self.missed.events / self.missed.trials
            return f"First coders who matched the mapper left {share:.0%} of its squared error to a second look."
        return f"Where the mapper was wrong, a coder made the same mistake on {self._write(self.missed)}."

    def _write(self, rate: Rate) -> str:
        return f"{rate.events / rate.trials:.0%} of {count_of(rate.trials, self._unit)}"


def _square_errors(field: Field, given: Labels, final: Labels) -> Floats:
    """A wrong label counts 1, and a number by how far it is out."""
    errors = field.distance(given, final) ** 2 if field.averages else given != final
    return np.where((given >= 0) & (final >= 0), errors, 0.0)


def _can_split(field: Field) -> bool:
    return not isinstance(field, NumberField) or field.tolerance is not None


def _expect_any(chances: list[float], counts: Floats) -> float:
    """That it happens in some field, for a response that has each so many times."""
    return float(1 - np.prod(np.subtract(1, chances) ** counts))


def _measure(events: Mask | Floats, trials: Mask) -> Rate:
    return Rate(float(events[trials].sum()), int(trials.sum()))


def _read_pace(ledger: Ledger) -> float | None:
    """Mean seconds over coders' latest timed ratings."""
    ratings = Rating.objects.filter(rater__in=ledger.coders, standing=Standing.INDEPENDENT, seconds__gt=0)
    times = np.array(list(ratings.order_by("-id").values_list("seconds", flat=True)[:PACE_RATINGS]), float)
    return float(np.minimum(times, BREAK * np.median(times)).mean()) if len(times) else None
