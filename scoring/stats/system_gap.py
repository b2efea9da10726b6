"""Whether a mapper's error rate, or its mean signed error, differs between systems."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from scoring.stats.arrays import Bools, Floats, Ints, divide, number_rows, number_values, pick_examples
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import bound_below, bound_unseen, reach_cases, size_unseen

PERMUTATIONS = 999
CHUNK = 200_000
FEW_TRIALS = 20  # below this Wilson's interval is too short: one error in one trial would rule out a rate of 20%
MAX_CORRELATION = 0.5  # a few shared errors can make two systems look far more alike than they are


@dataclass(frozen=True)
class Gap:
    """Bounds on the largest gap, which hold for all pairs at once, and the pair whose gap is most certain."""

    low: float
    high: float
    worse: int
    better: int


class ErrorRates:
    """Each system's weighted error rate. Systems are numbered from 0, and there are at least two.

    A unit is all that one system said in one case, since those errors go together.
    """

    method = "newcombe"
    bounds, widest = (0.0, 1.0), 1.0
    """Of a rate, and of a gap."""

    def __init__(self, wrong: Bools | Floats, systems: Ints, design: Design) -> None:
        design = design.cover(len(wrong))
        self.seed, cases = design.seed, number_values(np.asarray(design.cases))
        weights = np.ones(len(wrong)) if design.weights is None else design.weights
        weights = weights / np.bincount(systems, weights)[systems]
        units = number_rows([cases, systems])
        self.cases, self.systems = cases[pick_examples(units)], systems[pick_examples(units)]
        self.sizes, self.errors = np.bincount(units, weights), np.bincount(units, weights * wrong)
        self.rates = np.clip(
            np.bincount(self.systems, self.errors) / np.bincount(self.systems, self.sizes), *self.bounds
        )
        self.shared = np.bincount(self.cases)[self.cases] > 1
        self._residuals = self.errors - self.rates[self.systems] * self.sizes
        self._most_trials = 1 / np.bincount(systems, weights**2)

    def bound_gap(self, worst: "ErrorRates | None" = None) -> Gap:
        """Newcombe's (1998) interval for each pair's difference, adjusted for the number of pairs (Bonferroni).

        With `worst`, each true rate lies between this one's and that one's, and the bounds hold wherever it is.
        """
        count, upper = len(self.rates), worst or self
        z = NormalDist().inv_cdf(1 - 0.05 / (count * (count - 1)))
        down, up = self._reach(z)[0][:, None], upper._reach(z)[1][None, :]
        spread = np.sqrt(down**2 + up**2 - 2 * (0 if worst else self._correlate()) * down * up)
        lows = self.rates[:, None] - upper.rates[None, :] - spread
        pairs = ~np.eye(count, dtype=bool)
        worse, better = divmod(int(np.where(pairs, lows, -np.inf).argmax()), count)
        return Gap(max(float(lows[worse, better]), 0.0), min(float(-lows[pairs].min()), self.widest), worse, better)

    def permute(self) -> float:
        """The p-value of equal error rates, from shuffling the systems' names within each case.

        Cases coded for one system alone have nothing to swap with, so they are shuffled among themselves. A unit
        carries its weighted excess over the common rate, whose mean is 0 under any design if the rates are equal.
        """
        counts = np.bincount(self.systems)
        scores = (self.errors - (counts @ self.rates / counts.sum()) * self.sizes) * counts[self.systems]
        blocks = np.where(self.shared, self.cases + 1, 0)
        order, sizes = np.argsort(blocks, kind="stable"), np.bincount(blocks)[blocks]
        rng, totals = np.random.default_rng(self.seed), np.zeros((PERMUTATIONS, len(counts)))
        for size in np.unique(sizes):
            units = order[sizes[order] == size].reshape(-1, size)
            varied = np.ptp(scores[units], axis=1) > 1e-12
            fixed, units = units[~varied].ravel(), units[varied]
            totals += np.bincount(self.systems[fixed], scores[fixed], len(counts))
            if len(units):
                _add_shuffles(totals, scores[units], self.systems[units], rng)
        observed = (np.bincount(self.systems, scores) ** 2 / counts).sum()
        return float((1 + ((totals**2 / counts).sum(axis=1) >= observed - 1e-9).sum()) / (1 + PERMUTATIONS))

    def _reach(self, z: float) -> tuple[Floats, Floats]:
        """How far Wilson's interval runs below and above each rate, at the effective size of its sample.

        A small sample gets Clopper and Pearson's.
        """
        spread, variance = self.rates * (1 - self.rates), np.bincount(self.systems, self._residuals**2)
        by_cases = 1 / np.bincount(self.systems, self.sizes**2)
        n = np.minimum(np.where(variance > 1e-18, divide(spread, variance), by_cases), self._most_trials)
        centre = (n * self.rates + z**2 / 2) / (n + z**2)
        half = z * np.sqrt(n * spread + z**2 / 4) / (n + z**2)
        low, high = centre - half, centre + half
        if (few := n < FEW_TRIALS).any():
            tail = NormalDist().cdf(-z)
            low = np.where(few, bound_below(self.rates, n, tail), low)
            high = np.where(few, 1 - bound_below(1 - self.rates, n, tail), high)
        return self.rates - low, high - self.rates

    def _correlate(self) -> Floats:
        cases = number_values(self.cases[self.shared])
        table = np.zeros((cases.max(initial=-1) + 1, len(self.rates)))
        table[cases, self.systems[self.shared]] = self._residuals[self.shared]
        deviations = np.sqrt(np.bincount(self.systems, self._residuals**2))
        return np.clip(divide(table.T @ table, np.outer(deviations, deviations), 0), -1, MAX_CORRELATION)


class MeanErrors(ErrorRates):
    """Each system's mean signed error, which stands where the rate does. `span` is the length of the scale."""

    method = "mean_gap"
    bounds = (-np.inf, np.inf)

    def __init__(self, errors: Floats, systems: Ints, design: Design, span: float) -> None:
        super().__init__(errors, systems, design)
        cases = number_values(np.asarray(design.cover(len(errors)).cases))
        self.widest = max(2 * span, float(np.ptp(errors)))
        self._far = np.array([size_unseen(errors[systems == n], cases[systems == n], span) for n in np.unique(systems)])

    def _reach(self, z: float) -> tuple[Floats, Floats]:
        """Student's, and no less than the cases that could have been missed would bring."""
        cases, squares = np.bincount(self.systems), np.bincount(self.systems, self._residuals**2)
        unseen = self._far * bound_unseen(1 / np.bincount(self.systems, self.sizes**2))
        reach = np.fmax(reach_cases(squares, cases, level=2 * NormalDist().cdf(z) - 1), unseen)
        reach = np.where(cases > 1, reach, self.widest)
        return reach, reach


def _add_shuffles(totals: Floats, scores: Floats, systems: Ints, rng: np.random.Generator) -> None:
    """Add each system's sum to each row of `totals`, after shuffling within every row of `scores`."""
    step, count = max(CHUNK // scores.size, 1), totals.shape[1]
    slots = (systems.ravel() + count * np.arange(step)[:, None]).ravel()
    for start in range(0, len(totals), step):
        part = totals[start : start + step]
        shuffled = rng.permuted(np.broadcast_to(scores, (len(part), *scores.shape)).copy(), axis=2).ravel()
        part += np.bincount(slots[: shuffled.size], shuffled, part.size).reshape(part.shape)
