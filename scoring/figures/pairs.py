"""Rows of a pairwise study's scores: win rates, strengths, who beats whom, and differences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np

from annotation.codebook import Field
from scoring.figures.definitions import Scoring
from scoring.figures.differences import MOST_FOR_ALL_PAIRS, choose_pairs, make_difference
from scoring.figures.rows import Group, Key, Place, Results, Row, list_some, make_estimate
from scoring.figures.scores import measure_scores
from scoring.figures.weighting import Labelling
from scoring.stats.arrays import MISSING, Bools, Ints
from scoring.stats.bradley_terry import NOTHING, Fit
from scoring.stats.estimation import Estimate, estimate, linearise
from scoring.stats.pairs import NO_VERDICTS, STRENGTH, WIN_RATE, Matchups
from scoring.stats.scores import AnswerKey, accuracy
from scoring.stats.statistic import Statistic, difference

AGAINST = "against"
UNEVEN = "Not every system met every other, so win rates are against different opponents."
NEIGHBOURS = (
    f"With over {MOST_FOR_ALL_PAIRS} systems, differences are only from the leader and from neighbours in the ranking. "
    "Their intervals still allow for every two systems."
)


@dataclass(frozen=True, eq=False)
class PairScoring(Scoring):
    """Its `statistics` only name the figures. A system's own come from `define`."""

    key: Matchups
    names: Sequence[str] = ()
    subject = "pair"

    @classmethod
    def of(cls, field: Field, key: Matchups, names: Sequence[str]) -> "PairScoring":
        def refuse(*_: Ints) -> Sequence[Ints]:
            raise TypeError("A win rate or a strength is one system's: see PairScoring.define.")

        games = key.tournament
        return cls(field, [replace(of(0), terms=refuse) for of in (games.win_rate, games.strength)], key, names)

    def define(self, metric: str) -> Callable[[int], Statistic]:
        return self.key.tournament.win_rate if metric == WIN_RATE else self.key.tournament.strength


class Entrants:
    """The systems in some pairs, which are compared with one another and with no others."""

    def __init__(self, scoring: PairScoring, group: Group) -> None:
        self.scoring, self.group = scoring, group
        self._sides = scoring.key.take(group.rows).systems
        self.rows = {system: group.rows[places // 2] for system, places in _split(self._sides.ravel())}
        """Each system's pairs."""

    def place(self, system: int) -> Place:
        return self.group.place._replace(system=self.scoring.names[system])

    @cached_property
    def _meetings(self) -> dict[int, Ints]:
        return dict(_split(self._sides.min(axis=1) * len(self.scoring.names) + self._sides.max(axis=1)))

    def find_meetings(self, a: int, b: int) -> Ints:
        """The pairs between two systems."""
        return self.group.rows[self._meetings.get(min(a, b) * len(self.scoring.names) + max(a, b), slice(0))]

    def explain_unfitted(self, fit: Fit, system: int) -> str:
        wins, losses, fitted = fit.wins[system].sum(), fit.wins[:, system].sum(), fit.fitted
        if wins + losses < NOTHING:
            return NO_VERDICTS
        if min(wins, losses) < NOTHING:
            return f"It never {'wins' if wins < NOTHING else 'loses'} or ties, so it has no finite strength."
        if fitted[system] or not fitted.any():
            return "These verdicts give it no finite strength."
        if not fit.linked[system, fitted].any():
            return "Its group never meets the systems that have a strength, so there is no common scale."
        side = "loses to" if fit.above[system, fitted].any() else "beats"
        return f"It never {side} or ties with a system that has a strength, so it has none on their scale."

    def warn_of_fit(self, fit: Fit, whose: str = "") -> list[str]:
        """`whose` names the verdicts, where there are several sources."""
        names, where = self.scoring.names, f"{self.group.name}: " * any(self.group.place)
        causes: dict[str, list[str]] = {}
        for system in (each for each in self.rows if np.isnan(fit.strengths[each])):
            causes.setdefault(self.explain_unfitted(fit, system), []).append(names[system])
        warnings = [
            f"{where}No {whose}strength for {list_some(own)}, left out of the fit. "
            f"{'For each of them: ' * (len(own) > 1)}{cause}"
            for cause, own in causes.items()
        ]
        linked = dict.fromkeys(tuple(np.flatnonzero(fit.linked[system]).tolist()) for system in self.rows)
        if len(groups := [own for own in linked if len(own) > 1]) > 1:
            listed = list_some((f"({list_some(names[each] for each in own)})" for own in groups), 4)
            warnings.append(
                f"{where}{len(groups):,} groups of systems never meet in a pair with a verdict, so no {whose}figure "
                f"compares one group with another: {listed}. Add pairs across the groups."
            )
        return warnings

    def warn_of_opponents(self, fit: Fit) -> list[str]:
        remedy = " Strengths allow for that." * bool(fit.linked[np.ix_(*[list(self.rows)] * 2)].all())
        return [UNEVEN + remedy] * (len(self._meetings) < comb(len(self.rows), 2))


def _split(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Where each distinct value is."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def rank_by_strength(fit: Fit, systems: Sequence[int], rates: Sequence[float | None]) -> list[int]:
    """With those above the fit first, then those below it, and last any that it says nothing of."""

    def rank(entry: tuple[int, float | None]) -> tuple[int, float, float]:
        system, rate = entry
        above, below = (chains[system, fit.fitted].any() for chains in (fit.above, fit.above.T))
        tier = 1 if above and below else 0 if above else 2 if below else 3
        return tier, -round(float(np.nan_to_num(fit.strengths[system])), 9), 1 if rate is None else -rate

    return [system for system, _ in sorted(zip(systems, rates, strict=True), key=rank)]


class Standings:
    """One source's scores of some entrants."""

    def __init__(self, entrants: Entrants, labelling: Labelling) -> None:
        self.entrants, self.labelling = entrants, labelling
        scoring, rows = entrants.scoring, entrants.group.rows
        self._own, self._key = labelling.take(rows), scoring.key.take(rows)
        self._weighting = self._own.weigh()
        self._usable = self._own.drop_lone_failures((self._own.labels >= 0) & self._weighting.chosen)
        self._observed = self._key.observe(np.where(self._usable, self._own.labels, MISSING), self._weighting.design)
        games = scoring.key.tournament
        self.fit = games.fit(self._observed.add_terms(games.strength(0))[1])
        self.win_rates = {system: self._measure_win_rate(system) for system in entrants.rows}
        rates = [own.rows[0].value for own in self.win_rates.values()]
        self.ranked = rank_by_strength(self.fit, list(entrants.rows), rates)

    def _measure_win_rate(self, system: int) -> Results:
        scoring, group = self.entrants.scoring, Group(self.entrants.rows[system], self.entrants.place(system))
        found = measure_scores(replace(scoring, statistics=[scoring.define(WIN_RATE)(system)]), self.labelling, [group])
        own = self.labelling.take(group.rows).weigh()
        found.rows[0] = _count_wins(found.rows[0], own.design.weighted)
        return found

    def measure_strength(self, system: int) -> Row:
        """It rests on every pair, but its counts are of the system's own, as its win rate's are."""
        statistic, rate = self.entrants.scoring.define(STRENGTH)(system), self.win_rates[system].rows[0]
        if np.isnan(self.fit.strengths[system]):
            open_disputes = " Its open disputes may change that." * bool(rate.open_disputes)
            found = Estimate(None, reason=self.entrants.explain_unfitted(self.fit, system) + open_disputes)
        else:
            found = linearise(statistic, self._observed)
        row = make_estimate(rate.place, Key(STRENGTH), statistic.title, found, unit=statistic.unit)
        shared = {name: getattr(rate, name) for name in ("n", "cases", "total", "open_disputes")}
        return row.amend(basis=self._weighting.basis, complete=bool((self._own.labels >= 0).all()), **shared)

    def measure_meetings(self, a: int, b: int) -> list[Row]:
        """Each one's win rate against the other. Nothing, if they never meet."""
        rows = self.entrants.group.rows.searchsorted(self.entrants.find_meetings(a, b))
        if not len(rows):
            return []
        own = self._own.take(rows)
        sampled = self._weighting.basis == "sample"  # or else forfeits count as far as these pairs are labelled
        design = self._weighting.design.take(rows) if sampled else replace(own, sampling=None).weigh().design
        labels = np.where(own.drop_lone_failures(self._usable[rows]), own.labels, MISSING)
        [found] = estimate([self._key.tournament.win_rate(a, b)], self._key.take(rows).observe(labels, design))
        ends = (None if each is None else 1 - each for each in (found.value, found.high, found.low))
        columns = {
            "total": len(rows),
            "basis": self._weighting.basis,
            "complete": bool((own.labels >= 0).all()),
            "open_disputes": None if own.disputed is None else int(own.disputed.sum()),
        }
        mirrored = replace(found, value=next(ends), low=next(ends), high=next(ends))
        return [
            _count_wins(
                file_against(make_estimate(place, Key(WIN_RATE), "Win rate", each, **columns), other), design.weighted
            )
            for place, other, each in (
                (self.entrants.place(a), self.entrants.scoring.names[b], found),
                (self.entrants.place(b), self.entrants.scoring.names[a], mirrored),
            )
        ]

    def compare(self, metric: str, a: int, b: int, count: int) -> Row:
        """One statistic on the shared pairs, since a pair belongs to two systems."""
        of, (first, second) = self.entrants.scoring.define(metric), map(self.entrants.place, (a, b))
        gap = linearise(difference(of(a), of(b)), self._observed, count)
        if gap.value is None:
            gap = replace(gap, reason=f"One of the two has no {of(a).title.lower()}.")
        elif not self.fit.linked[a, b]:
            gap = Estimate(None, n=gap.n, reason="Their groups never meet.")
        basis = "sample" if self._weighting.basis == "sample" else None
        return make_difference(of(a), first, second, "system", gap, count, basis)


def measure_verdicts(field: Field, gold: AnswerKey, labelling: Labelling, **details: bool) -> Results:
    """Their accuracy, pooled over the pairs that have gold. It says how good the verdicts are, so it is no system's."""
    pooled = [Group(np.flatnonzero(gold.given))] * bool(gold.given.any())
    return Results(
        measure_scores(Scoring(field, [accuracy()], gold), labelling, pooled, coverage=False, **details).rows
    )


def _count_wins(row: Row, weighted: bool) -> Row:
    if weighted or row.value is None:
        return row
    halves = round(2 * row.value * row.n)
    return row.amend(numerator=halves / 2 if halves % 2 else halves // 2, denominator=row.n)


def file_against(row: Row, opponent: str) -> Row:
    title = row.title.replace("Win rate", f"Win rate against {opponent}", 1)
    return row.amend(key=replace(row.key, about=(AGAINST, opponent)), title=title, versus=opponent)


def list_entrants(scoring: PairScoring, groups: Sequence[Group], within: Bools | None = None) -> list[Entrants]:
    scored = scoring.key.given if within is None else scoring.key.given & within
    return [Entrants(scoring, own) for group in groups if len((own := group.keep(scored)).rows)]


def measure_pairs(
    scoring: PairScoring,
    labelling: Labelling,
    groups: Sequence[Group],
    *,
    differences: bool = False,
    every_pair: bool = True,
    system: str | None = None,
) -> Results:
    """Each group is the pairs of one fit, such as a condition's. Its systems come in the order of their ranking.

    Without `every_pair`, only the highest systems have win rates against each other. `system` keeps only its own rows.
    """
    results, entered = Results(statistics=scoring.statistics), list_entrants(scoring, groups)
    count = sum(comb(len(each.rows), 2) for each in entered if not each.group.place.group)
    for entrants in entered:
        standings = Standings(entrants, labelling)
        ranked = standings.ranked
        wanted = [each for each in ranked if system in (None, scoring.names[each])]
        for each in wanted:
            own = standings.win_rates[each]
            own.rows.insert(sum(row.key.name == WIN_RATE for row in own.rows), standings.measure_strength(each))
            results.add(own)
        if system is None:
            couples = list(combinations(ranked if every_pair else ranked[:MOST_FOR_ALL_PAIRS], 2))
        else:
            couples = [(own, other) for own in wanted for other in ranked if other != own]
        met = (row for couple in couples for row in standings.measure_meetings(*couple))
        results.rows += [row for row in met if system in (None, row.system)]
        results.warnings += entrants.warn_of_fit(standings.fit) + entrants.warn_of_opponents(standings.fit)
        if differences and not entrants.group.place.group:
            couples = choose_pairs(ranked, False) if system is None else couples
            results.rows += [standings.compare(s.key, a, b, count) for s in scoring.statistics for a, b in couples]
            results.warnings += [NEIGHBOURS] * (system is None and len(ranked) > MOST_FOR_ALL_PAIRS)
    if differences and count > 1:
        results.warnings.append(
            f"Intervals of differences are adjusted for {count:,} comparisons (Bonferroni), so that for one "
            "metric all hold together at 95%."
        )
    results.warnings = list(dict.fromkeys(results.warnings))
    return results.mark(field=scoring.field.key, seed=labelling.design.seed)
