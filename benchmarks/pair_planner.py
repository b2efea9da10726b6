"""Follows the planner's advice on simulated tournaments, and compares the margins that result with those forecast.

python -m benchmarks.pair_planner [--draws 20] [--only TEXT]
"""

import argparse
from itertools import combinations
from typing import NamedTuple

import numpy as np

from annotation.rounds.allocation import allocate
from annotation.rounds.mapper_strata import PairStrata, stratify_pairs
from scoring.stats.arrays import MISSING, Floats, number_rows
from scoring.stats.correction import CodedSample, Correction, correct
from scoring.stats.pair_planning import Outlook, fill_table
from scoring.stats.pairs import STRENGTH, WIN_RATE, Matchups
from scoring.stats.planning import Labelled

AIMS, PILOT = {WIN_RATE: 0.05, STRENGTH: 0.2}, 15
"""The pilot has this many pairs for each system."""
TOURNAMENTS = {
    "6 systems, all against all": list(combinations(range(6), 2)) * 200,
    "5 systems against a baseline": [(2, other) for other in (0, 1, 3, 4, 5)] * 600,
    "20 systems, all against all": list(combinations(range(20), 2)) * 50,
}


class Outcome(NamedTuple):
    pairs: int
    forecast: Floats
    margins: Floats
    covered: Floats
    """Each has an entry for each system."""


class _Study:
    """The judge gives a fifth of its verdicts at random, and the weakest system a quarter of that system's pairs."""

    def __init__(self, matchups: list[tuple[int, int]], metric: str, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.systems = systems = random.permuted(np.array(matchups), axis=1)
        size, self.count = len(systems), int(systems.max()) + 1
        lead = np.linspace(-1, 1, self.count)[systems] @ [1, -1] + random.logistic(size=size)
        self.truth = np.digitize(-lead, [-0.3, 0.3])
        self.mapper = np.where(random.random(size) < 0.2, random.choice(3, size, p=[0.5, 0.1, 0.4]), self.truth)
        flattered = (systems == 0).any(axis=1) & (random.random(size) < 0.25)
        self.mapper[flattered] = 2 * systems[flattered].argmin(axis=1)
        self.key, self.strata, self.taken = Matchups.of(systems, self.count), np.zeros(size, int), np.zeros(size, bool)
        self.games = self.key.tournament
        self.define = self.games.win_rate if metric == WIN_RATE else self.games.strength

    def stratify(self) -> PairStrata:
        return stratify_pairs(self.systems, self.mapper, self.strata, self.taken)

    def draw(self, count: int) -> None:
        self.strata = number_rows([self.strata, self.stratify().choose(count)])
        held = np.bincount(self.strata, self.taken).astype(int)
        for stratum, more in enumerate(allocate(np.bincount(self.strata).tolist(), held.tolist(), count)):
            self.taken[self.random.choice(np.flatnonzero((self.strata == stratum) & ~self.taken), more, False)] = True

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.key.kinds, self.mapper, np.where(self.taken, self.truth, MISSING))

    def correct(self) -> Correction:
        sample = CodedSample(self.games.options, *self.labelled, self.strata, np.arange(len(self.strata)) % 200)
        return Correction.stack([correct(self.define(system), sample) for system in range(self.count)])

    def follow(self, aim: float, again: bool) -> Outcome:
        forecast, everything = np.full(self.count, np.nan), np.ones(len(self.taken))
        while True:
            now = dict(enumerate(self.correct().margin.tolist())) if self.taken.any() else {}
            if now and max(now.values()) <= aim:
                break
            outlook = Outlook(
                self.games, self.define, self.labelled, everything > 0, self.taken, self.taken, everything
            )
            plan = outlook.forecast(self.strata, self.stratify(), now)[0].plan(aim)
            forecast[list(plan.margins)] = list(plan.margins.values())
            self.draw(plan.draws)
            if not again:
                break
        options, figures = self.games.options, self.correct()
        table, (low, high) = fill_table(options, self.labelled._replace(final=self.truth)), figures.interval()
        truth = np.concatenate([s.value(options.add_terms(s, table)) for s in map(self.define, range(self.count))])
        return Outcome(int(self.taken.sum()), forecast, figures.margin, (low - 1e-9 <= truth) & (truth <= high + 1e-9))


def follow_plan(name: str, metric: str, seed: int, *, pilot: bool = True, again: bool = False) -> Outcome:
    study = _Study(TOURNAMENTS[name], metric, seed)
    if pilot:
        study.draw(PILOT * study.count)
    return study.follow(AIMS[metric], again)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--only", default="", help="only the tournaments whose name holds this")
    options = parser.parse_args()
    courses = {"no labels": {"pilot": False}, "a pilot": {}, "a pilot, and again": {"again": True}}
    for name in (each for each in TOURNAMENTS if options.only in each):
        for metric, aim in AIMS.items():
            print(f"{name}: {metric} to ±{aim:g}, {options.draws} studies")
            for title, course in courses.items():
                outcomes = [follow_plan(name, metric, seed, **course) for seed in range(options.draws)]
                pairs, forecast, margins, covered = map(np.array, zip(*outcomes, strict=True))
                print(
                    f"  Planned after {title}: {pairs.mean():,.0f} pairs; mean margin ±{margins.mean():.3f}, forecast "
                    f"±{np.nanmean(forecast):.3f}; widest ±{margins.max(axis=1).mean():.3f}; "
                    f"within the aim {(margins <= aim).mean():.0%}; coverage {covered.mean():.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
