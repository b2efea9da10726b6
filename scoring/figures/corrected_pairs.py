"""Rows of win rates and strengths corrected for a mapper's errors, from one sample that all systems share."""

from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np

from annotation.messages import Message, Option
from annotation.text import count_of
from scoring.figures.corrected import (
    FEW_LABELS,
    PEOPLE_ONLY,
    PROVISIONAL,
    TITLES,
    Corrected,
    CorrectedSystem,
    Leaderboard,
    ThreeScores,
    correct_system,
    judge_order,
    make_gap,
    read_mapper,
    read_spans,
    rename_raw,
    set_both_ways,
    warn_of_disputes,
)
from scoring.figures.differences import MOST_FOR_ALL_PAIRS, choose_pairs
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.pairs import Entrants, PairScoring, Standings, file_against, list_entrants
from scoring.figures.rows import Group, Place, Row, list_some
from scoring.stats.arrays import Bools, Ints
from scoring.stats.bounds import FEW_CASES
from scoring.stats.bradley_terry import Fit
from scoring.stats.estimation import adjust_level
from scoring.stats.pairs import STRENGTH, WIN_RATE
from scoring.stats.statistic import Statistic, difference

NEIGHBOURS = (
    f"With over {MOST_FOR_ALL_PAIRS} systems, corrected differences and win rates against an opponent are only for the "
    "leader and for neighbours in the mapper's ranking. Intervals of differences still allow for every two systems."
)
NO_MAPPER_GAP = "The mapper's verdicts do not give both a strength, so it has no gap."
UNSETTLED = "Open disputes decide which systems have a finite strength. Adjudicate them to get strengths."
OTHER_SCALE = (
    "Strengths sum to 0 over the systems in their fit, and those are not the same by the mapper, by people and "
    "corrected. So compare differences between strengths, and not the strengths themselves."
)


class _Source:
    """One way of scoring a sample of pairs: corrected, by people alone, or provisionally."""

    def __init__(
        self, entrants: Entrants, rows: Ints, own: Evidence, obstacle: str | None, suffix: str, seed: int
    ) -> None:
        self.entrants, self.rows, self.own, self.obstacle = entrants, rows, own, obstacle
        self.suffix, self.seed = suffix, seed
        self.fit: Fit | None = None
        self.unsettled = not obstacle and self._hangs_on_disputes()
        if not obstacle:
            games = entrants.scoring.key.tournament
            table = own.sample.people_table if suffix == PEOPLE_ONLY else own.sample.table
            self.fit = games.fit_tables(games.options.anchor(games.strength(0), table)[0])

    def _hangs_on_disputes(self) -> bool:
        """Whether open disputes decide which systems are in the fit. Then no strength has bounds."""
        if not len(disputes := self.own.disputes):
            return False
        games, tied = self.entrants.scoring.key.tournament, self.own.read_sample(1)
        table, options = tied.people_table if self.suffix == PEOPLE_ONLY else tied.table, games.options
        tables = np.vstack([table, table - options.tabulate(tied.filled_cells[:, disputes], tied.weights[:, disputes])])
        most, least = games.fit_tables(options.project(tables)).fitted
        return bool((most != least).any())

    def find_obstacle(self, metric: str) -> str | None:
        return UNSETTLED if metric == STRENGTH and self.unsettled else self.obstacle

    def count(self, pairs: Ints) -> dict[str, Any]:
        """A row's counts, which are of these pairs alone."""
        own = self.own.take(self.rows.searchsorted(pairs))
        cases = len(np.unique(own.cases))
        return {"n": own.labels, "total": len(pairs), "open_disputes": len(own.disputes), "cases": cases}

    def make_rows(self, statistic: Statistic, system: int, pairs: Ints) -> tuple[Row, list[Row]]:
        place, counts = self.entrants.place(system), self.count(pairs)
        corrected = CorrectedSystem(
            [statistic], self.own, place, self.find_obstacle(statistic.key), self.suffix, self.seed
        )
        disputes = counts.pop("open_disputes")
        if statistic.key == WIN_RATE:  # any dispute can move a strength
            corrected.limit_disputes(disputes)
        row, bounds = corrected.make_rows(statistic)
        if statistic.key == STRENGTH and self.fit and not corrected.corrections and not self.unsettled:
            whose = Option(f"{TITLES[self.suffix].capitalize()}: ", "")
            row.reason = Message(whose, self.entrants.explain_unfitted(self.fit, system))
        elif statistic.key == STRENGTH and bounds and self.suffix != PROVISIONAL:
            row.reason = f"A strength rests on every system's pairs, with their {row.reason}"
        return row.amend(**counts), [each.amend(**counts) for each in bounds]


class _Correcting:
    def __init__(self, raw: Standings, main: _Source, people: _Source, early: _Source | None) -> None:
        self.raw, self.entrants, self.main, self.people, self.early = raw, raw.entrants, main, people, early

    def _gather(self, raw: Row, statistic: Statistic, system: int, pairs: Ints) -> ThreeScores:
        people, main = (source.make_rows(statistic, system, pairs) for source in (self.people, self.main))
        early = self.early.make_rows(statistic, system, pairs)[0] if self.early else None
        raw = raw.amend(reason=raw.reason and Message(Option("Mapper only: ", ""), raw.reason))
        return ThreeScores(rename_raw(raw), *people, *main, early)

    def score(self, metric: str, system: int) -> ThreeScores:
        raw = self.raw.win_rates[system].rows[0] if metric == WIN_RATE else self.raw.measure_strength(system)
        return self._gather(raw, self.entrants.scoring.define(metric)(system), system, self.entrants.rows[system])

    def score_meetings(self, a: int, b: int) -> list[ThreeScores]:
        """Each one's win rate against the other. Nothing, if they never meet."""
        if not (raws := self.raw.measure_meetings(a, b)):
            return []
        games, names = self.entrants.scoring.key.tournament, self.entrants.scoring.names
        found = []
        for raw, (own, other) in zip(raws, ((a, b), (b, a)), strict=True):
            three = self._gather(raw, games.win_rate(own, other), own, self.entrants.find_meetings(a, b))
            people, main, early = (
                [file_against(row, names[other]) for row in rows if row]
                for rows in (
                    [three.people, *three.people_bounds],
                    [three.corrected, *three.bounds],
                    [three.provisional],
                )
            )
            found.append(ThreeScores(three.mapper, people[0], people[1:], main[0], main[1:], next(iter(early), None)))
        return found

    def compare(self, metric: str, scores: dict[int, ThreeScores], level: float) -> list[Row]:
        """The system that the mapper puts higher, less the other, as one statistic on the shared sample."""
        starts = {system: three.mapper.value for system, three in scores.items()}
        ranked = [each for each, three in scores.items() if starts[each] is not None or three.corrected.low is not None]
        if metric == WIN_RATE:
            ranked.sort(key=lambda system: -(starts[system] or 0))
        of, own, rows = self.entrants.scoring.define(metric), self.main.own, []
        for a, b in choose_pairs(ranked, False):
            if not self.raw.fit.linked[a, b]:
                continue
            gap, ends = difference(of(a), of(b)), None
            if not self.main.find_obstacle(metric):
                ends = correct_system([gap], own, level=level).get(metric)
            n = self.main.count(np.union1d(self.entrants.rows[a], self.entrants.rows[b]))["n"]
            row = make_gap(of(a), self.entrants.place(a), self.entrants.place(b), n, level)
            if ends:
                ends = ends[:1] if np.isclose(ends[0].value, ends[-1].value, rtol=0, atol=1e-12) else ends
                row = row.amend(method="score", second_looks=own.two_phase or None, **read_spans([ends])[0])
            else:
                lacking = (scores[each].corrected for each in (a, b) if scores[each].corrected.low is None)
                row.reason = f"There is no corrected figure for {' or '.join(each.place.name for each in lacking)}."
            if (first := starts[a]) is not None and (second := starts[b]) is not None:
                rows.append(judge_order(row, first - second))
            else:  # one that never wins by the mapper has no strength there, but it is still behind
                ahead = self.raw.fit.above[a, b] and not self.raw.fit.above[b, a]
                row.reason = row.reason or NO_MAPPER_GAP
                rows.append(judge_order(row, float(ahead)).amend(mapper_difference=None))
        return rows

    def warn(self, scores: Sequence[ThreeScores]) -> list[str]:
        own, entrants = self.main.own, self.entrants
        warnings: list[str] = []
        if self.main.obstacle:
            where = f" under {entrants.group.name}" * any(entrants.group.place)
            warnings.append(Message(f"No corrected figures{where}. ", self.main.obstacle))
        elif not own.complete and (few := [t.corrected for t in scores if t.corrected.n <= FEW_LABELS]):
            warnings.append(
                f"With people's verdicts on {FEW_LABELS} of its pairs or fewer, a system's corrected score may be "
                f"noisier than its mapper-only one: {list_some(f'{row.place.name} has {row.n}' for row in few)}. "
                "Go by the intervals, or code more."
            )
        if disputes := len(own.disputes):
            warnings.append(warn_of_disputes(count_of(disputes, "open dispute"), "verdict"))
        if small := [t.corrected.place.name for t in scores if (t.corrected.cases or 0) < FEW_CASES and self.main.fit]:
            warnings.append(f"With under {FEW_CASES} cases, intervals for new cases are wide: {list_some(small)}.")
        if any(three.mapper.key.name == STRENGTH for three in scores):
            warnings += entrants.warn_of_fit(self.raw.fit, "mapper-only ")
            if self.main.unsettled:
                warnings.append(UNSETTLED)
            elif self.main.fit:
                warnings += entrants.warn_of_fit(self.main.fit, "corrected ")
            fits = [self.raw.fit, *(each.fit for each in (self.main, self.people) if each.fit and not each.unsettled)]
            warnings += [OTHER_SCALE] * (len({fit.fitted.tobytes() for fit in fits if fit.fitted.any()}) > 1)
        warnings += entrants.warn_of_opponents(self.raw.fit)
        return warnings + [NEIGHBOURS] * (len(entrants.rows) > MOST_FOR_ALL_PAIRS)


def correct_pairs(
    scoring: PairScoring,
    evidence: Evidence,
    groups: Sequence[Group],
    within: Bools,
    remedies: Remedies,
    *,
    seed: int = 0,
    so_far: Evidence | None = None,
) -> Corrected:
    """As `correct_scores`, where each group is all the pairs of one condition. There is no average correction: what
    one system gains, another loses."""
    results, mapper = Corrected(statistics=scoring.statistics), read_mapper(evidence, seed)
    results.boards = {each.key: Leaderboard(each, [], [], None) for each in scoring.statistics}
    entered = [(group, entrants) for group in groups for entrants in list_entrants(scoring, [group], within)]
    level = adjust_level(sum(comb(len(entrants.rows), 2) for _, entrants in entered))
    for group, entrants in entered:
        ways = set_both_ways(
            evidence.take(group.rows), Place(None, group.place.condition), within[group.rows], remedies
        )
        main, people = (
            _Source(entrants, group.rows, *way, suffix, seed)
            for way, suffix in zip(ways, ("", PEOPLE_ONLY), strict=True)
        )
        start, early = so_far and so_far.take(group.rows), None
        if start and start.labels and (main.obstacle or start.labels > main.own.labels):
            if start.find_shortfall():
                results.warnings.append("No provisional figure yet: it takes the first two pairs of every stratum.")
            else:
                early = _Source(entrants, group.rows, start, None, PROVISIONAL, seed)
        work = _Correcting(raw := Standings(entrants, mapper), main, people, early)
        every: list[ThreeScores] = []
        for metric, board in results.boards.items():
            scores = {system: work.score(metric, system) for system in raw.ranked}
            board.systems.extend(scores.values())
            board.pairs.extend(work.compare(metric, scores, level))
            every += scores.values()
        if WIN_RATE in results.boards:
            couples = choose_pairs(raw.ranked, False)
            results.matchups += [three for couple in couples for three in work.score_meetings(*couple)]
        incomplete = (text for own in raw.win_rates.values() for text in own.warnings)
        results.warnings += work.warn(every) + [Message("Mapper only: ", text) for text in incomplete]
    boards = results.boards.values()
    scored = [*(three for each in zip(*(b.systems for b in boards), strict=True) for three in each), *results.matchups]
    results.rows = [*(row for three in scored for row in three.rows), *(row for b in boards for row in b.pairs)]
    results.warnings = list(dict.fromkeys(results.warnings))
    return results.mark(field=scoring.field.key, seed=seed)
