"""Bradley–Terry strengths by maximum likelihood: i beats j with the chance 1 / (1 + exp(s_j - s_i)).

Bradley and Terry (1952). The maximum is finite only among systems that are all linked, both ways, by chains of wins
(Ford 1957). Arrays may be stacks of tournaments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoring.stats.arrays import Bools, Floats, divide

NOTHING = 1e-9  # left by floating-point sums where there is no win
STEPS, LONGEST_STEP = 40, 3


@dataclass(frozen=True, eq=False)
class Fit:
    """`wins[i, j]` counts i's wins over j, and half of their ties."""

    wins: Floats

    @cached_property
    def above(self) -> Bools:
        """Whether a chain of wins leads from one system down to another."""
        return _close(self.wins > NOTHING)

    @cached_property
    def linked(self) -> Bools:
        """Whether a chain of match-ups leads from one system to another."""
        return _close(self.wins + self.wins.swapaxes(-1, -2) > NOTHING)

    @cached_property
    def fitted(self) -> Bools:
        """The largest group with a finite maximum, or of several that with most pairs. So there is only one scale."""
        groups = self.above & self.above.swapaxes(-1, -2)
        played = np.einsum("...gi,...i->...g", groups, (self.wins * groups).sum(axis=-1))
        merit = groups.sum(axis=-1) + divide(played, 2 * played.max(axis=-1, keepdims=True), 0).round(9)
        chosen = np.take_along_axis(groups, merit.argmax(axis=-1)[..., None, None], -2)[..., 0, :]
        return np.asarray(chosen & (chosen.sum(axis=-1, keepdims=True) > 1))

    @cached_property
    def _solution(self) -> tuple[Floats, Floats, Floats]:
        """By Newton's method. A corrected table may have negative cells, and then no maximum: that gives NaN."""
        both = self.fitted[..., :, None] & self.fitted[..., None, :]
        wins, eye = self.wins * both, np.eye(both.shape[-1])
        games, centre = wins + wins.swapaxes(-1, -2), divide(both, self.fitted.sum(axis=-1)[..., None, None], 0)
        strengths = np.zeros(self.fitted.shape)
        for _ in range(STEPS):
            chances = (1 + np.tanh(_subtract_all(strengths) / 2)) / 2
            spread = games * chances * (1 - chances)
            # The information is singular along equal changes to all, which summing to 0 rules out.
            information = eye * (spread.sum(axis=-1) + ~self.fitted + 1e-13)[..., None] - spread + centre
            step = np.linalg.solve(information, (wins - games * chances).sum(axis=-1)[..., None])[..., 0]
            size = (abs(_subtract_all(step)) * (games > 0)).max(axis=(-1, -2))[..., None]
            strengths += step / np.maximum(size / LONGEST_STEP, 1)
            if (size < 1e-9).all():
                break
        strengths = np.where(self.fitted & (size < 1e-6), strengths, np.nan)
        return strengths, chances, (np.linalg.inv(information) - centre) * both

    @property
    def strengths(self) -> Floats:
        """Summing to 0, and NaN outside the fit."""
        return self._solution[0]

    def differentiate(self, system: int) -> Floats:
        """Of one strength, by each cell of `wins`: the inverse information, applied to that win's score."""
        strengths, chances, inverse = self._solution
        met = (self.wins + self.wins.swapaxes(-1, -2) > NOTHING) & ~np.isnan(_subtract_all(strengths))
        return np.asarray(_subtract_all(inverse[..., system, :]) * (1 - chances) * met)


def _subtract_all(values: Floats) -> Floats:
    return np.asarray(values[..., :, None] - values[..., None, :])


def _close(edges: Bools) -> Bools:
    """The transitive closure, by squaring."""
    reach = (edges | np.eye(edges.shape[-1], dtype=bool)).astype(np.float32)
    for _ in range(edges.shape[-1].bit_length()):
        if np.array_equal(further := np.minimum(reach @ reach, 1), reach):
            break
        reach = further
    return np.asarray(reach > 0)
