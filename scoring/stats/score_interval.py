"""The stratified score interval for a total that is estimated from samples drawn without replacement.

An end lies where the estimate would be z standard errors away, with the error taken from the likeliest population that
has that total: each stratum's sample, tilted towards the most extreme value that the stratum could hold. So a stratum
in which no error was seen still allows for some. On one stratum of 0s and 1s this is Wilson's (1927) interval, but for
a term that allows for the variance having been estimated. Wilson's is too short between one to three events and none
(Brown, Cai and DasGupta 2001), so an end also goes as far as the likelihood ratio allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoring.stats.arrays import Floats, Ints, divide, number_rows, pick_examples

OCTAVES, HALVINGS = 28, 14  # the range in which the tilt is sought, and the steps that narrow it
NEWTON_STEPS = 5
MANY_VALUES, BINS = 256, 2048  # a stratum


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata, none wholly coded, of `count` figures; and the distinct values that were sampled in each."""

    count: int
    figures: Ints
    """Which figure each stratum is part of."""
    sizes: Floats
    sampled: Floats
    lowest: Floats
    highest: Floats
    """What was seen, or an uncoded response could have."""
    owners: Ints
    """Which stratum each value is in."""
    values: Floats
    shares: Floats
    """Of its stratum's sample."""

    @classmethod
    def none(cls, count: int) -> "Strata":
        """Of figures that are exact."""
        places, values = np.zeros(0, np.int64), np.zeros(0)
        return cls(count, places, values, values, values, values, places, values, values)

    @classmethod
    def join(cls, parts: Sequence["Strata"], *, apart: bool = False) -> "Strata":
        """The strata of sums of the parts' figures; or, `apart`, of one part's figures after another's."""
        figures, owners, count, start = [], [], 0, 0
        for part in parts:
            figures.append(part.figures + count * apart)
            owners.append(part.owners + start)
            count, start = count * apart + part.count, start + len(part.sizes)
        names = ("sizes", "sampled", "lowest", "highest", "values", "shares")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(count, np.concatenate(figures), owners=np.concatenate(owners), **arrays)

    def scale(self, factor: float) -> "Strata":
        ends = (self.lowest, self.highest) if factor > 0 else (self.highest, self.lowest)
        return replace(self, values=factor * self.values, lowest=factor * ends[0], highest=factor * ends[1])

    def limit(self, beyond: Floats, rare: float = 0) -> "Strata":
        """With no stratum's ends more than this far past its figure's values, leaving out those that are `rare`."""
        if not np.isfinite(beyond).any():
            return self
        seen, (least, most) = self.shares > rare, np.full((2, self.count), [[np.inf], [-np.inf]])
        np.minimum.at(least, self.figures[self.owners[seen]], self.values[seen])
        np.maximum.at(most, self.figures[self.owners[seen]], self.values[seen])
        lowest, highest = (least - beyond)[self.figures], (most + beyond)[self.figures]
        return replace(self, lowest=np.maximum(self.lowest, lowest), highest=np.minimum(self.highest, highest))

    def reach(self, z: float) -> Floats:
        """How far each figure's interval runs: a row for downwards, and one for upwards."""
        if not len(self.sizes):
            return np.zeros((2, self.count))
        own = self._bin() if len(self.values) > MANY_VALUES * len(self.sizes) else self
        return _Tilt(Strata.join([own.scale(-1), own], apart=True)).reach(z).reshape(2, self.count)

    def _bin(self) -> "Strata":
        """With values that all but coincide replaced by their mean. A large tournament has thousands of them."""
        steps = divide(self.values, (self.highest - self.lowest)[self.owners] / BINS, 0).round().astype(np.int64)
        bins = number_rows([self.owners, steps - steps.min()])
        shares = np.bincount(bins, self.shares).astype(float)
        values = divide(np.bincount(bins, self.shares * self.values), shares, 0)
        return replace(self, owners=self.owners[pick_examples(bins)], values=values, shares=shares)


class _Tilt:
    def __init__(self, strata: Strata) -> None:
        size, n = strata.sizes, strata.sampled
        self.strata, self.gaps = strata, np.maximum(strata.highest[strata.owners] - strata.values, 0)
        self.effective = n * (size - 1) / (size - n)  # the sample's size, with the finite-population correction
        self.mean = self._add(strata.shares * self.gaps)
        spread = self._add(strata.shares * (self.gaps - self.mean[strata.owners]) ** 2)
        self.allowance = divide(spread, n - 1, 0)
        self.start = self._vary(spread)

    def _add(self, values: Floats) -> Floats:
        return np.bincount(self.strata.owners, values, len(self.strata.sizes))  # type: ignore[return-value]

    def _total(self, values: Floats) -> Floats:
        return np.bincount(self.strata.figures, self.strata.sizes * values, self.strata.count)  # type: ignore[return-value]

    def _vary(self, variances: Floats | float) -> Floats:
        return self._total(self.strata.sizes * (variances + self.allowance) / self.effective)

    def tilt(self, strength: Floats) -> Floats:
        """Each total's rise, variance and deviance, by empirical likelihood with this Lagrange multiplier."""
        strata = self.strata
        slope = strength[strata.figures] * strata.sizes / self.effective
        steps, level = slope[strata.owners] * self.gaps + 1e-100, np.maximum(1 - slope * self.mean, 0)
        for _ in range(NEWTON_STEPS):  # on 1 / Σ p, which is concave, so that they rise to the root
            bottoms = level[strata.owners] + steps
            chances = strata.shares / bottoms
            whole = self._add(chances)
            level = level + np.maximum(whole - 1, 0) * (whole / self._add(chances / bottoms))
        bottoms = level[strata.owners] + steps
        chances, losses = strata.shares / bottoms, self._add(strata.shares * np.log(bottoms))
        whole = np.maximum(self._add(chances), 1)  # what falls short of 1 lies on the highest value, at a gap of 0
        mean, square = (self._add(chances * self.gaps**power) / whole for power in (1, 2))
        deviance = self._total(2 * losses * self.effective / strata.sizes)
        return np.array([self._total(self.mean - mean), self._vary(np.maximum(square - mean**2, 0)), deviance])

    def reach(self, z: float) -> Floats:
        most = self._total(self.mean)
        inside, outside = np.array([0 * most, self.start, 0 * most]), np.array([most, self._vary(0), most + np.inf])
        # At the end, strength x rise is about z².
        weakest, octave, step = divide(z**2 / 8, most, 1), np.zeros(len(most)), float(OCTAVES)
        for _ in range(HALVINGS):
            step /= 2
            rise, variance, deviance = found = self.tilt(weakest * 2 ** (octave + step))
            # Where a stratum's values are all alike, both are 0 for a weak tilt, and rounding must not end the search.
            holds = (rise <= z * np.sqrt(variance) + 1e-9 * most) | (deviance <= z**2)
            inside, outside = np.where(holds, found, inside), np.where(holds, outside, found)
            octave += step * holds
        # Between the two, the variance is linear in the rise.
        half = z**2 * divide(outside[1] - inside[1], outside[0] - inside[0], 0) / 2
        root = half + np.sqrt(np.maximum(half**2 + z**2 * inside[1] - 2 * half * inside[0], 0))
        return np.asarray(np.clip(root, np.maximum(inside[0], 0), np.maximum(outside[0], 0)))
