"""Corrects a group's shares for one mapper's errors, or says why that cannot be done."""

import shlex
from functools import partial

import numpy as np

from annotation.codebook import Field
from annotation.rounds.allocation import MINIMUM
from annotation.rounds.weights import read_sample
from annotation.text import count_of
from scoring.results import Scope
from scoring.stats.arrays import Bools, Ints
from scoring.stats.correction import CERTAIN, OUTSIDE, CodedSample, Options, estimate_corrected, find_thin
from scoring.stats.estimation import Observations, estimate
from scoring.stats.mix import Estimator


class Correction:
    def __init__(self, scope: Scope, field: Field, mapper: str) -> None:
        ledger = scope.ledger
        self._scope, self._mapper, self._k = scope, mapper, len(field.codes)
        sample, finals = read_sample(ledger, field), ledger.finals(field)
        self.notices = sample.notices
        self._given, self._final = ledger.source(mapper, field).astype(np.int64), finals.labels.astype(np.int64)
        self._strata = np.where(sample.certain | (self._given < 0), CERTAIN, sample.strata.codes)
        self._drawn, self._disputed = sample.drawn & ledger.responses.applies(field), finals.disputed
        self._sampled = np.where(self._drawn | (self._strata == CERTAIN), self._final, -1)

    def count_unchecked(self, rows: Ints) -> int | None:
        """How many sampled labels stand for the group's other items. None where people coded them all."""
        return None if (self._final[rows] >= 0).all() else int(self._drawn[rows].sum())

    def correct(self, rows: Ints) -> Estimator | str:
        if (self._final[rows] >= 0).all():
            return partial(estimate, observations=Observations(self._final[rows], design=self._scope.design.take(rows)))
        within = np.zeros(len(self._final), bool)
        within[rows] = True
        # The weights of a group's items depend on the whole of their strata.
        related = within | np.isin(self._strata, self._strata[within & (self._strata != CERTAIN)])
        if obstacle := self._find_obstacle(within, related):
            return obstacle
        cases = self._scope.ledger.responses.case.codes
        parts = (array[related] for array in (self._given, self._sampled, self._strata))
        kinds = np.where(within[related], 0, OUTSIDE)
        sample = CodedSample(Options.of_labels(self._k), kinds, next(parts), next(parts), next(parts), cases[related])
        return partial(estimate_corrected, sample=sample)

    def _find_obstacle(self, within: Bools, related: Bools) -> str | None:
        open_, apart = self._final < 0, self._strata == CERTAIN
        if not self._drawn.any():
            draw = ["sample", self._scope.ledger.study.name, "ROUND", "--size", "200", "--mapper", self._mapper]
            return f"People have not coded a random sample. Draw one with `adjudica {shlex.join(draw)}`."
        due = related & open_ & (self._drawn | (apart & (self._given >= 0)))
        if waiting := int((due & ~self._disputed).sum()):
            return f"The round is unfinished: coding is still due on {count_of(waiting, 'item')}. Finish it."
        if disputes := int(due.sum()):
            return f"The sample has {count_of(disputes, 'open dispute')} on this field. Adjudicate first."
        if missing := int((within & apart & open_).sum()):
            return f"Neither the mapper nor people labelled {count_of(missing, 'item')}. Map or code what is missing."
        if (find_thin(self._strata, self._drawn) & within).any():
            return f"A stratum has fewer than {MINIMUM} sampled items. Top up the round."
        if (within & self._drawn & ~apart).sum() < min(MINIMUM, (within & ~apart).sum()):
            return f"Fewer than {MINIMUM} of the group's items were sampled. Top up the round, with --by or --where."
        return None
