"""The one place that decides whether labelled responses stand for the rest, and with what weights."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from annotation.messages import Message
from scoring.stats.arrays import FAILED, MISSING, Bools, Floats, Ints
from scoring.stats.bootstrap import Design

Basis = Literal["all", "sample", "unfinished", "thin", "targeted"]
SHORT: tuple[Basis, ...] = ("unfinished", "thin", "targeted")


@dataclass(frozen=True, eq=False)
class Sampling:
    """Why each response was coded. `weights` is N/n where drawn, 1 where it stands only for itself, else 0."""

    weights: Floats
    drawn: Bools
    targeted: Bools
    thin: Bools
    pending: Bools
    how_to_draw: str = "with `adjudica sample`"

    def take(self, rows: Ints) -> "Sampling":
        arrays = ("weights", "drawn", "targeted", "thin", "pending")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def subsample(self, kept: Bools, chance: Floats) -> "Sampling":
        """A second phase, which kept each response with this chance."""
        return replace(self, weights=self.weights * kept / chance, drawn=self.drawn & kept)

    @property
    def chosen(self) -> Bools:
        return self.weights > 0

    def weigh(self, design: Design) -> Design:
        """A design takes no weight of 0: the caller leaves out the responses that were not chosen."""
        return replace(design, weights=np.where(self.chosen, self.weights, 1.0))

    def judge(self, reached: Bools) -> Basis:
        """What a figure rests on, given the responses that labelling has reached. Only `sample` is weighted."""
        if reached.all():
            return "all"
        if not (reached & self.drawn).any():
            return "targeted" if (reached & (self.targeted | ~self.chosen)).any() else "unfinished"
        if (self.chosen & ~reached).any():
            return "unfinished"
        return "thin" if self.thin.any() else "sample"

    def explain(self, basis: Basis) -> str:
        """Why a basis that is SHORT does not stand for the whole."""
        if basis == "unfinished":
            return "some sampled responses still lack the labels for it"
        if basis == "thin":
            return "a stratum has fewer than two sampled responses, as after a filtered draw; top up the round"
        return Message("its labels are targeted or of unknown origin; draw a random round ", self.how_to_draw)


@dataclass(frozen=True, eq=False)
class Weighting:
    basis: Basis | None
    design: Design
    chosen: Bools
    """The responses whose labels may be used."""
    progress: float | None = None
    """The weight of a failed generation, where it is under 1."""


@dataclass(frozen=True, eq=False)
class Labelling:
    """Some responses' labels from one source, and what became of those without."""

    labels: NDArray[Any]
    no_response: Bools
    """The system failed, so the label is NO_ANSWER."""
    design: Design
    disputed: Bools | None = None
    """Given where final labels are among the sources."""
    sampling: Sampling | None = None
    """Given where the labels are people's alone."""

    def take(self, rows: Ints) -> "Labelling":
        disputed = None if self.disputed is None else self.disputed[rows]
        sampling = self.sampling.take(rows) if self.sampling else None
        return Labelling(self.labels[rows], self.no_response[rows], self.design.take(rows), disputed, sampling)

    def find_gaps(self) -> dict[str, Bools]:
        """Each response without a label, under its cause."""
        disputed = (self.labels < 0) & (False if self.disputed is None else self.disputed)
        failed, missing = (~disputed & (self.labels == cause) for cause in (FAILED, MISSING))
        return {"disputed": disputed, "failed": failed, "missing": missing}

    def weigh(self, reached: Bools | None = None) -> Weighting:
        """By default a dispute or a mapper's failure has been reached: more coding would not fill it.

        Failed generations are no answer from the start, so at full weight they would swamp the first few labels.
        Outside a finished sample, each counts for the share of the other responses that labelling has reached.
        """
        reached = ~self.find_gaps()["missing"] if reached is None else reached
        basis = self.sampling.judge(reached) if self.sampling else None
        if self.sampling and basis == "sample":
            return Weighting(basis, self.sampling.weigh(self.design), self.sampling.chosen)
        everyone, answers = np.ones(len(reached), bool), reached[~self.no_response]
        if not self.no_response.any() or answers.all() or not answers.any():
            return Weighting(basis, self.design, everyone)
        weights = np.where(self.no_response, progress := float(answers.mean()), 1.0)
        return Weighting(basis, replace(self.design, weights=weights), everyone, progress)

    def drop_lone_failures(self, usable: Bools) -> Bools:
        """Failed generations alone would score 0, though nothing is known of the answers."""
        return usable if self.no_response.all() or (usable & ~self.no_response).any() else np.zeros_like(usable)

    def warn_of_basis(self, basis: Basis | None) -> list[str]:
        if not self.sampling or not basis or basis not in SHORT:
            return []
        start = "An incomplete score is unweighted, and does not stand for the whole, where "
        return [Message(start, self.sampling.explain(basis), ".")]
