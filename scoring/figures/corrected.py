"""Rows of scores corrected for mapper error, beside the mapper's own and people's own, and the order that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from annotation.errors import Refusal
from annotation.messages import Message
from annotation.text import count_of
from scoring.figures.definitions import Scoring
from scoring.figures.differences import choose_pairs
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import POOLED, Group, Key, Place, Results, Row, find_side, list_some, make_row, name_cases
from scoring.figures.scores import explain_unscored, measure_scores
from scoring.figures.weighting import Labelling
from scoring.stats.arrays import Bools
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import FEW_CASES, ROUNDING
from scoring.stats.correction import Correction, average_change, correct, decide_extreme, subtract
from scoring.stats.estimation import Estimate, adjust_level
from scoring.stats.statistic import Statistic, contrast
from scoring.stats.worth import count_worth, expect_width, find_counted

FEW_LABELS = 30
AS_PRECISE = 0.98  # widths this close differ only by how the draws were rounded
MAPPER_ONLY, PEOPLE_ONLY, PROVISIONAL = "_mapper", "_people", "_provisional"
TITLES = {"": "corrected", MAPPER_ONLY: "mapper only", PEOPLE_ONLY: "people only", PROVISIONAL: "provisional"}
TIED = "The mapper ties them, and people's labels do not part them."
SPANS_DISPUTES = "Disputes are open, so the interval spans every way of deciding them."


@dataclass(frozen=True)
class ThreeScores:
    """One system's score on one statistic. While disputes are open, the bounds are the lowest and highest value."""

    mapper: Row
    people: Row
    people_bounds: Sequence[Row]
    corrected: Row
    bounds: Sequence[Row]
    provisional: Row | None = None
    """From the coded start of a round under way."""

    @property
    def rows(self) -> list[Row]:
        rows = [self.mapper, self.people, *self.people_bounds, self.corrected, *self.bounds, self.provisional]
        return [row for row in rows if row]

    @property
    def rank(self) -> float:
        """By the corrected figure, or by the mapper's where there is none."""
        middle = sum(row.value or 0 for row in self.bounds) / 2 if self.bounds else None
        values = (self.corrected.value, middle, self.mapper.value)
        return -next((round(value, 12) for value in values if value is not None), -math.inf)  # ties keep their order


@dataclass(frozen=True)
class Leaderboard:
    statistic: Statistic
    systems: list[ThreeScores]
    pairs: list[Row]
    average: Row | None

    @property
    def ranked(self) -> list[ThreeScores]:
        return sorted(self.systems, key=lambda each: each.rank)


@dataclass
class Corrected(Results):
    """`boards` has the same rows as `rows`, by statistic."""

    boards: dict[str, Leaderboard] = field(default_factory=dict)
    few_labels: bool = False
    """Some system has so few labels that the averages should lead."""
    contrasts: dict[str, list[ThreeScores]] = field(default_factory=dict)
    """By statistic, where one was asked for."""
    matchups: list[ThreeScores] = field(default_factory=list)
    """Of pairs: each system's win rate against each opponent."""

    def extend(self, other: "Corrected") -> None:
        """With other statistics of the same field."""
        self.add(other)
        self.statistics, self.few_labels = [*self.statistics, *other.statistics], self.few_labels or other.few_labels
        self.boards |= other.boards
        self.contrasts |= other.contrasts
        self.matchups += other.matchups


def correct_system(
    statistics: Sequence[Statistic], own: Evidence, people: bool = False, level: float = 0.95
) -> dict[str, list[Correction]]:
    """For each statistic that is defined: its correction, or the lowest and highest while disputes are open."""
    sample, found = own.sample, {}
    table = sample.people_table if people else sample.table
    for statistic in statistics:
        signs = (-1, 1) if len(own.disputes) else ()
        samples = [own.read_sample(decide_extreme(statistic, sample, table, own.disputes, sign)) for sign in signs]
        ends = [correct(statistic, each, people_only=people, level=level) for each in samples or [sample]]
        if not any(np.isnan(end.value[0]) for end in ends):
            found[statistic.key] = ends
    return found


class CorrectedSystem:
    """One system's corrections, or the obstacle to them. `suffix` says if they are people's alone, or provisional."""

    def __init__(
        self, statistics: Sequence[Statistic], own: Evidence, place: Place, obstacle: str | None, suffix: str, seed: int
    ) -> None:
        self.place, self.evidence, self.obstacle, self.suffix = place, own, obstacle, suffix
        self.cases, people = own.case_count, suffix == PEOPLE_ONLY
        measured = statistics if own.sides is None else list(map(contrast, statistics))
        self.corrections = {} if obstacle else correct_system(measured, own, people)
        self.disputes = len(own.disputes)
        self._measured = {each.key: each for each in measured}
        self.plain: dict[str, Estimate] = {}
        """Where the figure is just people's score, it takes that score's interval for new cases."""
        if self.corrections and (people or own.complete) and not len(own.disputes):
            self.plain = dict(
                zip((each.key for each in statistics), own.estimate_people(statistics, seed), strict=True)
            )

    def limit_disputes(self, count: int) -> None:
        """For figures that only so many of the open disputes can move."""
        self.disputes = count
        self.corrections = {key: ends if count else ends[:1] for key, ends in self.corrections.items()}

    def make_rows(self, statistic: Statistic) -> tuple[Row, list[Row]]:
        """The figure's row, or where the evidence has sides that of its contrast; and any bounds."""
        statistic = self._measured[statistic.key]
        own, ends, disputes = self.evidence, self.corrections.get(statistic.key), self.disputes
        key, title = Key(statistic.key, suffix=self.suffix), f"{statistic.title}, {TITLES[self.suffix]}"
        row, complete = _make_row(self.place, key, title, statistic, own.labels), own.complete and not disputes
        row = row.amend(total=int(own.scored.sum()), open_disputes=disputes, cases=self.cases, complete=complete)
        if not ends:
            return row.amend(reason=self.obstacle or statistic.empty), []
        row = row.amend(method="score", second_looks=own.two_phase or None)
        if len(ends) == 1:
            row = row.amend(**read_spans([ends])[0], **self._find_worth(statistic, ends[0]))
            if plain := self.plain.get(statistic.key):
                row = row.amend(new_cases_low=plain.low, new_cases_high=plain.high, method=plain.method)
            cause = "there is only one case" if row.cases == 1 else "resampling the cases gives none"
            return row.amend(reason=f"No interval for new cases: {cause}." if row.new_cases_low is None else None), []
        cases = name_cases(statistic.higher_is_better and own.sides is None)
        both, *each = read_spans([ends, ends[:1], ends[1:]])
        bounds = [
            row.amend(key=replace(key, bound=case), title=f"{row.title}, {case} case", **span)
            for case, span in zip(cases, each, strict=True)
        ]
        reason = f"{count_of(disputes, 'open dispute')}: until adjudicated, there are only bounds."
        if self.suffix == PROVISIONAL:
            reason = "Some of its responses wait for a second coder or a decision, so it has only an interval."
        return row.amend(reason=reason, **both), bounds

    def _find_worth(self, statistic: Statistic, correction: Correction) -> dict[str, Any]:
        if self.suffix or self.evidence.complete:
            return {}
        own = self.evidence
        used, alone = (float(part[0]) for part in count_worth(statistic, own.sample, correction, ~own.no_response))
        if used <= 0 or math.isnan(alone) or correction.margin[0] < ROUNDING:
            return {}
        found: dict[str, Any] = {"coded": round(used), "worth": round(alone)}
        [counted] = find_counted(statistic, own.sample)
        if own.two_phase and own.ratings is not None:
            ratings = own.ratings[counted & own.sample.coded[0] & ~own.no_response]
            used, alone = int(ratings.sum()), alone * int(own.ratings.max())
            found |= {"ratings": used, "ratings_worth": round(alone)}
            return found | {"saving": alone / used, "mapper_helped": round(alone) > used}
        if not own.gold:
            return found | {"saving": alone / used, "mapper_helped": round(alone) > used}
        by_gold = expect_width(statistic, own.sample, np.array([used / counted.sum()]), by_gold=True) + correction.event
        helped = round(alone) > used and bool(2 * correction.margin[0] < AS_PRECISE * by_gold[0])
        return found | {"saving": alone / used, "mapper_helped": helped}


def set_both_ways(own: Evidence, place: Place, within: Bools, remedies: Remedies) -> list[tuple[Evidence, str | None]]:
    """The evidence, and any obstacle to using it: with the mapper, and by people alone."""
    apart = own.set_apart()
    obstacle = remedies.explain(apart, within, place) if own.scored.any() else explain_unscored(own.key)
    # People's own score neither waits for the mapper nor depends on where it failed.
    return [(apart, obstacle), (own, None) if not own.complete and not own.find_shortfall() else (apart, obstacle)]


def correct_both_ways(
    statistics: Sequence[Statistic], own: Evidence, place: Place, within: Bools, remedies: Remedies, seed: int
) -> list[CorrectedSystem]:
    ways = zip(set_both_ways(own, place, within, remedies), ("", PEOPLE_ONLY), strict=True)
    return [CorrectedSystem(statistics, each, place, obstacle, suffix, seed) for (each, obstacle), suffix in ways]


def correct_scores(
    scoring: Scoring,
    evidence: Evidence,
    groups: Sequence[Group],
    within: Bools,
    remedies: Remedies,
    *,
    seed: int = 0,
    every_pair: bool = True,
    so_far: Evidence | None = None,
    **columns: Any,
) -> Corrected:
    """Each group is all of one system's responses under one condition, of which those `within` are wanted.

    `so_far` has the coded start of a round under way. `columns` are set on every row.
    """
    statistics = scoring.statistics
    keys = {statistic.key for statistic in statistics}
    if clash := next((key + end for key in keys for end in TITLES if end and key + end in keys), None):
        raise Refusal(f"The rate {clash!r} has the name of a corrected score's companion. Give it another key.")
    raw = measure_scores(scoring, read_mapper(evidence, seed), [group.keep(within) for group in groups])
    systems, too_early, places = [], [], raw.by_place()
    scored: dict[str, list[ThreeScores]] = {statistic.key: [] for statistic in statistics}
    for group in groups:
        place = group.place
        system, alone = correct_both_ways(
            statistics, evidence.take(group.rows), place, within[group.rows], remedies, seed
        )
        # Here the mapper's failures are a stratum like any other, since only some of them are coded yet.
        start, early = so_far and so_far.take(group.rows), None
        if start and (system.obstacle or start.labels > system.evidence.labels) and start.labels:
            if start.find_shortfall():
                too_early.append(place.name)
            else:
                early = CorrectedSystem(statistics, start, place, None, PROVISIONAL, seed)
        for each in statistics:
            rows = rename_raw(places[place][each.key]), *alone.make_rows(each), *system.make_rows(each)
            scored[each.key].append(ThreeScores(*rows, early.make_rows(each)[0] if early else None))
        system.evidence = replace(system.evidence)  # without the arrays that it cached, which differences do not need
        systems.append(system)

    results = Corrected(statistics=statistics)
    for statistic, scores in zip(statistics, scored.values(), strict=True):
        entries = [
            (s, three.mapper.value) for s, three in zip(systems, scores, strict=True) if three.mapper.value is not None
        ]
        pairs = _compare_pairs(statistic, entries, every_pair)
        results.boards[statistic.key] = Leaderboard(statistic, scores, pairs, _average(statistic, entries))
        results.abridged |= len(pairs) < math.comb(len(entries), 2)

    boards = results.boards.values()
    few = [s for s in systems if s.corrections and not s.evidence.complete]
    few = [s for s in few if s.evidence.labels + len(s.evidence.disputes) <= FEW_LABELS]
    own_rows = [row for each in zip(*(b.systems for b in boards), strict=True) for three in each for row in three.rows]
    averages = [board.average for board in boards if board.average]
    results.rows = [*(averages + own_rows if few else own_rows + averages), *(row for b in boards for row in b.pairs)]
    results.mark(field=scoring.field.key, seed=seed, **columns)
    results.few_labels = bool(few)
    results.warnings = _warn(systems, few, scoring.field.noun) + [
        Message("Mapper only: ", text) for text in raw.warnings
    ]
    if too_early:
        results.warnings.append(
            f"No provisional figure yet for {list_some(too_early)}: it takes the first two responses of every stratum."
        )
    return results


def _make_row(place: Place, key: Key, title: str, statistic: Statistic, n: int, **columns: Any) -> Row:
    return make_row(place, key, title, target="these_items", unit=statistic.unit, n=n, **columns)


def read_spans(figures: Sequence[Sequence[Correction]]) -> list[dict[str, Any]]:
    """Each row's value and intervals, from one correction or from the lowest and the highest that it could be."""
    if not figures:
        return []
    lengths = np.array([len(ends) for ends in figures])
    every, last = Correction.stack([end for ends in figures for end in ends]), lengths.cumsum() - 1
    columns = {"value": np.where(lengths == 1, every.value[last], np.nan)}
    for prefix in ("", "new_cases_"):
        low, high = every.interval(new_cases=bool(prefix))
        columns |= {f"{prefix}low": low[last - lengths + 1], f"{prefix}high": high[last]}
    return [
        {name: None if math.isnan(number) else number for name, number in zip(columns, numbers, strict=True)}
        | ({"bounds": tuple(sorted(float(end.value[0]) for end in ends))} if ends[1:] else {})
        for ends, numbers in zip(figures, np.array(list(columns.values())).T.tolist(), strict=True)
    ]


def read_mapper(evidence: Evidence, seed: int) -> Labelling:
    return Labelling(evidence.options.decode(evidence.mapper), evidence.no_response, Design(evidence.cases, seed=seed))


def rename_raw(row: Row) -> Row:
    """The mapper's score says nothing of how people would code these items, so its only interval is for new cases."""
    names = {
        "key": replace(row.key, suffix=MAPPER_ONLY),
        "title": f"{row.title}, {TITLES[MAPPER_ONLY]}",
        "target": "these_items",
    }
    return row.amend(low=None, high=None, new_cases_low=row.low, new_cases_high=row.high, **names)


def _compare_pairs(statistic: Statistic, entries: Sequence[tuple[CorrectedSystem, float]], every: bool) -> list[Row]:
    """One row a pair: the system that the mapper puts higher, less the other. An entry has its mapper-only score."""
    level, rows = adjust_level(math.comb(len(entries), 2)), []
    pairs, gaps = choose_pairs(sorted(range(len(entries)), key=lambda index: -entries[index][1]), every), {}
    for pair in pairs:
        a, b = (entries[index][0].corrections.get(statistic.key) for index in pair)
        if a and b:
            ends = [(a[0], b[-1]), (a[-1], b[0])][: max(len(a), len(b))]
            gaps[pair] = [subtract(statistic, *end, level) for end in ends]
    spans = dict(zip(gaps, read_spans(list(gaps.values())), strict=True))
    for pair in pairs:
        (first, start), (second, other) = (entries[index] for index in pair)
        row = make_gap(statistic, first.place, second.place, first.evidence.labels + second.evidence.labels, level)
        if pair in spans:
            looks = first.evidence.two_phase or second.evidence.two_phase or None
            row = row.amend(method="score", second_looks=looks, **spans[pair])
        else:
            lacking = " or ".join(each.place.name for each in (first, second) if statistic.key not in each.corrections)
            row.reason = f"There is no corrected figure for {lacking}."
        rows.append(judge_order(row, start - other))
    return rows


def make_gap(statistic: Statistic, place: Place, versus: Place, n: int, level: float) -> Row:
    """The row of a corrected difference, as yet without figures."""
    key, title = Key(statistic.key, ("difference",)), f"{statistic.title}, corrected difference"
    row = _make_row(place._replace(group=f"versus {versus.name}"), key, title, statistic, n, level=level)
    return row.amend(versus=versus.name, versus_system=versus.system, versus_condition=versus.condition)


def judge_order(pair: Row, gap: float) -> Row:
    """`gap` is the mapper's."""
    these, new = pair.side, find_side(pair.new_cases_low, pair.new_cases_high)
    tied, reason = gap <= ROUNDING, pair.reason
    verdict = "undecided" if not these else "separated" if tied else "confirmed" if these > 0 else "reversed"
    if not reason and pair.value is None:
        reason = SPANS_DISPUTES
    elif not reason and tied:
        higher = Place(pair.system, pair.condition).name if these > 0 else pair.versus
        reason = f"The mapper ties them; by people's labels {higher} is higher on these items." if these else TIED
    sides = {1: "higher", -1: "lower", 0: "undecided"}
    return pair.amend(mapper_difference=gap, verdict=verdict, new_cases_verdict=sides[new], reason=reason)


def _average(statistic: Statistic, entries: Sequence[tuple[CorrectedSystem, float]]) -> Row:
    """Corrected less mapper-only, averaged over the systems that have both."""
    usable = [(system, start) for system, start in entries if statistic.key in system.corrections]
    span: dict[str, Any] = {"reason": "No system has both a mapper-only and a corrected figure."}
    if usable:
        ends, starts = [system.corrections[statistic.key] for system, _ in usable], [start for _, start in usable]
        sides = (0, -1) if any(len(each) > 1 for each in ends) else (0,)
        [span] = read_spans([[average_change(statistic, [each[side] for each in ends], starts) for side in sides]])
        span["method"] = "score"
        span["reason"] = SPANS_DISPUTES if len(sides) > 1 else None
    title = f"{statistic.title}, average correction over {count_of(len(usable), 'system')}"
    n = sum(system.evidence.labels for system, _ in usable)
    return _make_row(POOLED, Key(statistic.key, ("average_correction",)), title, statistic, n, **span)


def warn_of_disputes(counted: str, noun: str) -> str:
    return (
        f"{counted}. Dropping them, or giving them the mapper's {noun}, would bias the scores: until they are "
        "adjudicated there are only bounds."
    )


def _warn(systems: Sequence[CorrectedSystem], few: Sequence[CorrectedSystem], noun: str) -> list[str]:
    warnings: list[str] = []
    if few:
        warnings.append(
            f"With {FEW_LABELS} {noun}s or fewer, a system's corrected score may be noisier than its mapper-only one: "
            f"{list_some(f'{system.place.name} has {system.evidence.labels}' for system in few)}. "
            "Go by the average correction over all systems and by the intervals, or code more."
        )
    blocked: dict[str, list[str]] = {}
    for system in systems:
        if system.obstacle:
            blocked.setdefault(system.obstacle, []).append(system.place.name)
    for obstacle, names in blocked.items():
        warnings.append(
            Message(f"No corrected figure for {list_some(names)}. ", "For each of them: " * (len(names) > 1), obstacle)
        )
    if disputed := {s.place.name: count for s in systems if (count := len(s.evidence.disputes))}:
        whose = list_some(f"{name} {count:,}" for name, count in disputed.items())
        warnings.append(warn_of_disputes(f"{count_of(sum(disputed.values()), 'open dispute')} ({whose})", noun))
    if small := [system.place.name for system in systems if system.corrections and system.cases < FEW_CASES]:
        curved = "macro-F1 and for " * any("macro_f1" in system.corrections for system in systems)
        warnings.append(
            f"With under {FEW_CASES} cases, intervals for new cases are wide for shares, and may be too narrow for "
            f"{curved}differences: {list_some(small)}."
        )
    return warnings
