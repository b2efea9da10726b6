"""Simulated pairwise studies, for `python -m benchmarks.coverage --set pairs`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from annotation.rounds.allocation import allocate
from annotation.rounds.mapper_strata import stratify_pairs
from benchmarks.worlds import Random
from scoring.stats.arrays import Floats, Ints, number_values
from scoring.stats.bootstrap import Design
from scoring.stats.correction import CodedSample, correct
from scoring.stats.estimation import estimate
from scoring.stats.pairs import Matchups
from scoring.stats.statistic import Statistic, difference
from scoring.stats.worth import count_worth

FAVOURED, TIE = 1, 0.4
Outcome = tuple[str, str, str, Floats, Floats, Floats, Floats]
"""Whose figure, its metric and target, and for each draw its value, its interval's ends and the truth."""


@dataclass(frozen=True)
class PairWorld:
    """A response's quality is its system's lead plus standard normal noise, and is the same in all its pairs.

    People prefer the better one, with noise of their own, and tie where the gap is small. The judge sees that same gap
    through `noise`, and adds `favour` for one system and `first` for the side shown first.
    """

    name: str
    leads: tuple[float, ...]
    items: int
    per_item: int | None = None
    """Without it, all against all; with 0, each against the first system."""
    favour: float = 0
    first: float = 0
    both_orders: bool = False
    noise: float = 0.6
    labels: tuple[int, ...] = (100, 300)
    decisive: float = 1
    """The share of items on which the systems differ at all."""
    targets = ("these_items", "new_cases")

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each one's item and systems. Side A is always the earlier system, so a position bias favours those."""
        random, couples = np.random.default_rng(0), np.array(list(combinations(range(len(self.leads)), 2)))
        couples = couples[couples[:, 0] == 0] if self.per_item == 0 else couples
        each = self.per_item or len(couples)
        systems = np.vstack([random.permutation(couples)[:each] for _ in range(self.items)])
        return np.arange(self.items).repeat(each), systems

    @cached_property
    def key(self) -> Matchups:
        return Matchups.of(self.pairs[1], len(self.leads))

    def play(self, random: Random, draws: int) -> tuple[Ints, Ints]:
        """The judge's verdicts and people's."""
        items, systems = self.pairs
        quality = random.normal(self.leads, size=(draws, self.items, len(self.leads)))
        gaps = quality[:, items, systems[:, 0]] - quality[:, items, systems[:, 1]]
        gaps += random.normal(0, 0.5, gaps.shape)
        if self.decisive < 1:
            gaps *= (random.random((draws, self.items)) < self.decisive)[:, items]
        seen = gaps + self.favour * ((systems == FAVOURED) @ [1, -1])
        given, swapped = (_decide(random.normal(seen + side * self.first, self.noise)) for side in (1, -1))
        return np.where((given == swapped) | (not self.both_orders), given, 1), _decide(gaps)

    def list_figures(self) -> Iterator[tuple[str, Statistic]]:
        """Of a large tournament, only five systems'."""
        games, count = self.key.tournament, len(self.leads)
        shown = sorted({0, FAVOURED, 2, count // 2, count - 1}) if count > 6 else range(count)
        for of in (games.win_rate, games.strength):
            yield from ((str(system), of(system)) for system in shown)
            for other in sorted({0, count - 1} - {FAVOURED}):
                yield f"{FAVOURED} less {other}", difference(of(FAVOURED), of(other))
        yield f"{FAVOURED} against 0", games.win_rate(FAVOURED, 0)

    def tabulate(self, verdicts: Ints) -> Floats:
        options = self.key.tournament.options
        return options.tabulate(options.locate(self.key.kinds, verdicts), np.ones(verdicts.shape))

    def code(self, mapper: Ints, truth: Ints, labels: int, random: Random) -> CodedSample:
        """Drawn as `sample --size LABELS --mapper` draws."""
        strata, final = np.zeros_like(mapper), np.full_like(mapper, -1)
        for draw, verdicts in enumerate(mapper):
            strata[draw] = own = number_values(stratify_pairs(self.pairs[1], verdicts).choose(labels))
            sizes, order = np.bincount(own), np.lexsort((random.random(len(own)), own))
            counts = np.array(allocate(sizes.tolist(), [0] * len(sizes), labels))
            drawn = order[np.arange(len(own)) - (sizes.cumsum() - sizes).repeat(sizes) < counts.repeat(sizes)]
            final[draw, drawn] = truth[draw, drawn]
        return CodedSample(self.key.tournament.options, self.key.kinds, mapper, final, strata, self.pairs[0])

    def try_batch(self, labels: int, draws: int, random: Random, everyone: Floats) -> Iterator[Outcome]:
        """`everyone` is the table of the population that new cases come from."""
        mapper, truth = self.play(random, draws)
        sample, table, figures = self.code(mapper, truth, labels, random), self.tabulate(truth), [*self.list_figures()]
        weighted = [
            estimate([statistic for _, statistic in figures], self.key.observe(final, Design(self.pairs[0], weights)))
            for final, weights in zip(np.where(sample.coded, truth, -1), sample.weights, strict=True)
        ]
        for (whose, statistic), plain in zip(figures, zip(*weighted, strict=True), strict=True):
            these, new = (statistic.value(sample.options.add_terms(statistic, each)) for each in (table, everyone))
            found, alone, key = correct(statistic, sample), correct(statistic, sample, people_only=True), statistic.key
            yield whose, key, "these_items", found.value, *found.interval(), these
            yield whose, key, "new_cases", found.value, *found.interval(new_cases=True), new
            yield f"{whose}, people only", key, "these_items", alone.value, *alone.interval(), these
            yield (
                f"{whose}, people only",
                key,
                "new_cases",
                *np.array([(e.value, e.low, e.high) for e in plain], float).T,
                new,
            )

    def measure_savings(self, labels: int, draws: int, random: Random) -> dict[str, float]:
        """For each metric, the median over systems and draws of what `score --corrected` reports."""
        sample, games, savings = self.code(*self.play(random, draws), labels, random), self.key.tournament, {}
        for of in (games.win_rate, games.strength):
            statistics = map(of, range(len(self.leads)))
            used, alone = np.hstack([count_worth(each, sample, correct(each, sample)) for each in statistics])
            savings[of(0).key] = float(np.nanmedian(alone / used))
        return savings


def _decide(gaps: Floats) -> Ints:
    return np.digitize(-gaps, [-TIE, TIE])


def list_tournaments() -> list[PairWorld]:
    five, spread, many = (0.6, -0.3, 0.2, 0, -0.5), (0, -0.2, 1.2, 0.4, -0.6, -1.8), tuple(np.linspace(1, -1, 20))
    return [
        PairWorld("pairs, fair judge", five, 100),
        PairWorld("pairs, near-perfect judge", five, 100, noise=0.1),
        PairWorld("pairs, judge favours one system", five, 100, favour=1.2),
        PairWorld("pairs, judge favours the first side", five, 100, first=0.8),
        PairWorld("pairs, the same in both orders", five, 100, first=0.8, both_orders=True),
        PairWorld("pairs, against a baseline, both biases", spread, 200, 0, favour=1.2, first=0.5),
        PairWorld("pairs, 20 systems, both biases", many, 600, 3, favour=1.2, first=0.5, labels=(300, 600)),
        PairWorld("pairs, 15 items, all coded", five[:4], 15, 0, labels=(45,)),
        PairWorld("pairs, one of two nearly always wins", (2.5, 0), 100, favour=1.2, labels=(40, 100)),
        PairWorld("pairs, ties on 95% of items", (3, 0, 0, 0), 40, noise=0.2, decisive=0.05, labels=(100, 240)),
    ]
