"""Win rates and strengths, as statistics over (kind of pair, verdict) cells. A tie or no answer is half a win."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoring.stats.arrays import MISSING, Bools, Floats, Ints, number_rows, pick_examples
from scoring.stats.bootstrap import Design
from scoring.stats.bradley_terry import Fit
from scoring.stats.correction import Options
from scoring.stats.estimation import Observations
from scoring.stats.statistic import Statistic, Terms

WIN_RATE, STRENGTH = "win_rate", "strength"
SHARES_OF_A = np.array([1, 0.5, 0, 0.5])
"""By verdict: A, tie, B and no answer."""
NO_VERDICTS = "None of its pairs has a verdict yet."


class Tournament:
    """The kinds of pair that occur: by their two systems, which are numbered below `count`, and by any forfeit."""

    def __init__(self, count: int, systems: Ints, failed: Bools) -> None:
        self.count, self.systems = count, systems
        forfeits = (1 + failed[:, 1:].astype(int) - failed[:, :1]) / 2
        self._shares = np.where(failed.any(axis=1, keepdims=True), forfeits, SHARES_OF_A)
        # Only the cells of the table of wins that can be filled are summed.
        self._duels, places = np.unique(np.array([systems, systems[:, ::-1]]) @ [count, 1], return_inverse=True)
        self._places = places.reshape(2, -1)
        self._fit: Callable[[bytes, tuple[int, ...]], Fit] = lru_cache(maxsize=6)(self._make_fit)

    def win_rate(self, system: int, opponent: int | None = None) -> Statistic:
        """Over all the system's pairs, or over those with one opponent."""

        def terms(kinds: Ints, verdicts: Ints) -> tuple[Bools, Floats]:
            (a, b), shares = self.systems[kinds].T, self._shares[kinds, verdicts]
            own = ((a == system) | (b == system)) & (True if opponent is None else (a == opponent) | (b == opponent))
            return own, own * np.where(a == system, shares, 1 - shares)

        meaning = "Its wins, with a tie as half, of all its pairs. It depends on which opponents it met."
        return Statistic(
            WIN_RATE, "Win rate", terms, meaning=meaning, share=True, higher_is_better=True, empty=NO_VERDICTS
        )

    def strength(self, system: int) -> Statistic:
        def gradient(sums: Floats) -> Floats:
            slopes = self.fit(sums).differentiate(system).reshape(*sums.shape[:-1], -1)
            return np.concatenate([0 * sums[..., :1], slopes[..., self._duels]], axis=-1)

        return Statistic(
            STRENGTH,
            "Strength",
            self.count_wins,
            lambda sums: self.fit(sums).strengths[..., system],
            gradient,
            "Bradley–Terry log strength, summing to 0. A lead of 1 means odds of 2.7 to 1 of winning.",
            "number",
            (-np.inf, np.inf),
            linearised=True,
            higher_is_better=True,
            empty=NO_VERDICTS,
            undefined="These verdicts give it no finite strength.",
        )

    def count_wins(self, kinds: Ints, verdicts: Ints) -> tuple[int, Terms]:
        """The terms that all strengths share."""
        shares, rows = self._shares[kinds, verdicts], np.tile(np.arange(len(kinds)), 2)
        places, shape = self._places[:, kinds].ravel(), (len(kinds), len(self._duels))
        return 1, Terms.gather(rows, places, np.append(shares, 1 - shares), shape)

    def fit(self, sums: Floats) -> Fit:
        """From the sums of `count_wins`. It is kept, since every system's strength asks for the same."""
        return self._fit(np.ascontiguousarray(sums, float).tobytes(), sums.shape)

    def fit_tables(self, tables: Floats) -> Fit:
        """From weights on the cells of `options`."""
        return self.fit(self.options.add_terms(self.strength(0), tables))

    def _make_fit(self, sums: bytes, shape: tuple[int, ...]) -> Fit:
        wins = np.zeros((*shape[:-1], self.count**2))
        wins[..., self._duels] = np.frombuffer(sums).reshape(shape)[..., 1:]
        return Fit(wins.reshape(*shape[:-1], self.count, self.count))

    @cached_property
    def options(self) -> "PairOptions":
        return PairOptions(self)


class PairOptions(Options):
    refined = 0  # a strength all but follows its slopes, and each try would take a fit
    kept_terms = 8

    def __init__(self, tournament: Tournament) -> None:
        kinds = len(tournament.systems)
        super().__init__(np.arange(kinds)[:, None], np.arange(4), choices=np.tile(np.arange(3), (kinds, 1)))
        self._tournament = tournament
        self._anchored: deque[tuple[Floats, Floats]] = deque(maxlen=3)  # corrected, people's and provisional, in turns

    def anchor(self, statistic: Statistic, tables: Floats) -> Floats:
        """A strength needs only that every group of systems both wins and loses, whatever single cells hold.

        Most match-ups have a sampled pair or none, so emptying their negative cells would undo the correction. It is
        done only as far as leaves each group a quarter of the wins and losses that it would then have.
        """
        if statistic.terms != self._tournament.count_wins:
            return tables
        if (anchors := next((found for own, found in self._anchored if own is tables), None)) is None:
            kept = self.project(tables)
            anchors, left = kept.copy(), np.flatnonzero((tables < 0).any(axis=1))
            fitted = self._find_finite(kept)
            for part in (1, 0.5, 0.25):
                if len(left):
                    change = part * (tables - kept)[left]
                    holds = (self._find_finite(kept[left] + change * 4 / 3) == fitted[left]).all(axis=1)
                    anchors[left[holds]] += change[holds]
                    left = left[~holds]
            self._anchored.append((tables, anchors))
        return anchors

    def _find_finite(self, tables: Floats) -> Bools:
        return np.isfinite(self._tournament.fit_tables(tables).strengths)


@dataclass(frozen=True, eq=False)
class Matchups:
    """In place of an AnswerKey, for pairs. Each one's kind is its row in the tournament, or -1 if it is not scored."""

    kinds: Ints
    tournament: Tournament

    @classmethod
    def of(cls, systems: Ints, count: int, failed: ArrayLike = False, scored: ArrayLike = True) -> "Matchups":
        """`systems` and `failed` are pairs x 2, with side A first."""
        failed = np.broadcast_to(np.asarray(failed, bool), systems.shape)
        kinds = number_rows([*systems.T, *failed.T]) if len(systems) else np.zeros(0, np.int64)
        examples = pick_examples(kinds)
        return cls(np.where(scored, kinds, MISSING), Tournament(count, systems[examples], failed[examples]))

    @property
    def given(self) -> Bools:
        return self.kinds >= 0

    @property
    def systems(self) -> Ints:
        """Pairs x 2. It has no meaning for one that is not scored."""
        return self.tournament.systems[self.kinds]

    @property
    def choices(self) -> Ints:
        """As NoGold's: the verdicts that each kind could have."""
        return np.tile(np.arange(3), (len(self.tournament.systems), 1))

    def take(self, rows: Ints | Bools) -> "Matchups":
        return replace(self, kinds=self.kinds[rows])

    def number(self, *labels: Ints) -> tuple[Options, list[Ints]]:
        return self.tournament.options, list(labels)

    def observe(self, labels: NDArray[Any], design: Design | None = None) -> Observations:
        rows, labels, design = (design or Design()).extend(labels)
        both = self.given[rows] & (labels >= 0)
        return Observations(self.kinds[rows][both], labels[both].astype(np.int64), design=design.take(both), labels=4)
