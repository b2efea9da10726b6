"""What any statistic would be had people coded every response: a stratified difference estimator.

docs/methods.md gives the method. Arrays are studies x responses, so that a simulation passes thousands of studies
through the very code that scores one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.rounds.allocation import MINIMUM
from scoring.stats.arrays import Bools, Floats, Ints, add_up, divide, number_rows, number_values, pick_examples
from scoring.stats.bootstrap import SecondLooks
from scoring.stats.bounds import (
    ROUNDING,
    Units,
    bound_share,
    count_effective,
    find_design_size,
    reach_cases,
    reach_linearised,
    size_event,
)
from scoring.stats.estimation import ONE_CASE, Estimate, find_jump, pair_cases, subtract_cases
from scoring.stats.score_interval import Strata
from scoring.stats.statistic import Cells, Statistic, Terms

OUTSIDE = -1
"""The kind of a response that keeps its place in the strata and adds nothing, which makes a split a domain."""
CERTAIN = -1
"""The stratum of a response that stands only for itself."""
TRIED = 16


class Options:
    """The cell that each kind of response would be in under each label, from a value for each label and its contexts.

    A cell is (context, value). The context, such as gold, is the part whose total people's labels do not change.
    A table has a weight for each cell, and a spare one for OUTSIDE. `contexts` has a row for each kind, and any
    response could have any label. Numbers have too many for that: then `rows` gives each kind's row, and `choices`
    only the most extreme labels that it could have. `places[kind]` has the cells of those that it could have.
    """

    refined, kept_terms = 200, math.inf
    """How many disputes `decide_extreme` tries other labels for, and how many statistics' terms are kept."""

    def __init__(
        self,
        contexts: Ints,
        values: Cells,
        *,
        gold: bool = False,
        rows: Ints | None = None,
        choices: Ints | None = None,
    ) -> None:
        self._contexts, self._values = contexts, values
        columns = [array.ravel() for array in np.broadcast_arrays(contexts, values)]
        numbers = number_rows(map(number_values, columns))
        self.cells: Cells = np.column_stack([column[pick_examples(numbers)] for column in columns])
        self.labels = int(np.shape(values)[-1])
        self._numbers = np.vstack([numbers.reshape(-1, self.labels), np.full(self.labels, len(self.cells))])
        self._rows = np.append(np.arange(len(self._numbers) - 1) if rows is None else rows, -1)
        choices = np.tile(np.arange(self.labels), (len(self._rows) - 1, 1)) if choices is None else choices
        self.choices = np.pad(choices, ((0, 1), (0, 0)))
        self.places: Ints = self.locate(np.arange(len(self._rows))[:, None], self.choices)
        self.contexts = number_values(self.cells[:, 0])[None]
        self.golds = np.unique(contexts) if gold else np.zeros(0, np.int64)
        self._terms: dict[object, Terms] = {}

    @classmethod
    def of_gold(cls, nearest: Ints) -> "Options":
        return cls(nearest, np.arange(nearest.shape[1]), gold=True)

    @classmethod
    def of_labels(cls, k: int) -> "Options":
        """Without gold there is one kind, 0."""
        return cls.of_values(np.arange(k + 1), np.arange(k + 1)[None])

    @classmethod
    def of_values(cls, values: Cells, choices: Ints) -> "Options":
        """Without gold, where a label is a position in `values`."""
        return cls(np.zeros((1, 1), np.int64), values, rows=np.zeros(len(choices), np.int64), choices=choices)

    def split(self) -> "Options":
        """For a `contrast`: each kind on the first side, and then each on the second."""
        contexts, rows = self._contexts, self._rows[:-1]
        arrays = np.vstack([2 * contexts, 2 * contexts + 1]), self._values
        return Options(*arrays, rows=np.append(rows, rows + len(contexts)), choices=np.tile(self.choices[:-1], (2, 1)))

    def locate(self, kinds: Ints, labels: Ints) -> Ints:
        return np.asarray(self._numbers[self._rows[kinds], labels])

    def decode(self, labels: Ints) -> Cells:
        """Their values. A negative label stays as it is."""
        return np.where(labels < 0, labels, self._values[np.maximum(labels, 0)])

    def tabulate(self, places: Ints, weights: Floats | Bools) -> Floats:
        return add_up(places, weights, len(self.cells) + 1)[:, :-1]

    def _read(self, statistic: Statistic) -> Terms:
        if statistic.terms not in self._terms:
            if len(self._terms) >= self.kept_terms:
                self._terms.clear()
            self._terms[statistic.terms] = statistic.read(self.cells)
        return self._terms[statistic.terms]

    def add_terms(self, statistic: Statistic, tables: Floats) -> Floats:
        return self._read(statistic).add_up(tables)

    def find_sizes(self, statistic: Statistic) -> Floats:
        """How much a response in each cell counts towards the statistic, with the spare cell's 0."""
        return np.append(self._read(statistic).column(0), 0)

    def find_slopes(self, statistic: Statistic, tables: Floats) -> Floats:
        """The statistic's derivative by each cell's weight, with the spare cell's 0."""
        gradient = statistic.differentiate(self.add_terms(statistic, tables))
        return np.hstack([self._read(statistic).transposed.add_up(gradient), np.zeros((len(tables), 1))])

    def find_extremes(self, slopes: Floats) -> tuple[Floats, Floats]:
        """For each kind, the least and the greatest slope that a label could give it."""
        by_label = slopes[:, self.places.T]  # reducing over a short last axis is slow
        return by_label.min(axis=1), by_label.max(axis=1)

    def find_stray(self, statistic: Statistic, tables: Floats) -> Floats:
        """The statistic's `stray`, as what it would add to the figure."""
        return divide(statistic.stray, self.add_terms(statistic, tables)[:, 0], np.inf)

    def project(self, tables: Floats) -> Floats:
        """With negative cells emptied, and each context scaled back to its total."""
        kept = np.maximum(tables, 0)
        scales = divide(np.maximum(add_up(self.contexts, tables), 0), add_up(self.contexts, kept), 0)
        return np.asarray(kept * scales[:, self.contexts[0]])

    def anchor(self, statistic: Statistic, tables: Floats) -> Floats:
        """The nearest tables at which the statistic has a meaning."""
        return self.project(tables)

    def linearise(self, statistic: Statistic, tables: Floats) -> tuple[Floats, Floats]:
        """The value and its slopes. It is read at the anchor, then extended back."""
        slopes = self.find_slopes(statistic, kept := self.anchor(statistic, tables))
        value = statistic.value(self.add_terms(statistic, kept)) + (slopes[:, :-1] * (tables - kept)).sum(axis=1)
        return np.clip(value, *statistic.bounds), slopes


class CodedSample:
    """One system's responses, their mapper labels, and the final labels of a stratified sample of them.

    `final` is negative outside the sample. A response that is CERTAIN needs a final label and no mapper label.
    Every stratum must have two final labels, or all of its own. With `looks`, the sample is of first coders' labels
    where those matched a mapper, and what second looks changed is a second phase.
    """

    def __init__(
        self,
        options: Options,
        kinds: Ints,
        mapper: Ints,
        final: Ints,
        strata: Ints,
        cases: Ints,
        looks: SecondLooks | None = None,
    ) -> None:
        kinds, mapper, final, strata = np.broadcast_arrays(*map(np.atleast_2d, (kinds, mapper, final, strata)))
        self.options, self.kinds, self.coded = options, kinds % len(options.places), final >= 0
        guess = np.maximum(np.where(strata == CERTAIN, final, mapper), 0)
        self.filled = np.where(self.coded, final, guess)
        self.guess_cells, self.filled_cells = options.locate(self.kinds, guess), options.locate(self.kinds, self.filled)
        self.strata = number_values(strata.ravel() + 1).reshape(strata.shape)
        sizes, counts = add_up(self.strata, np.ones(strata.shape)), add_up(self.strata, self.coded)
        self.weights: Floats = np.where(strata == CERTAIN, 1.0, _pick(divide(sizes, counts, 1), self.strata))
        self.inside = (kinds != OUTSIDE).any(axis=0)
        self.cases, self._case_numbers = np.unique(cases[self.inside], return_inverse=True)

        self.looks, self.first_cells, self.lifts = looks, self.filled_cells, np.zeros(strata.shape)
        if looks:
            matched = self.coded & (looks.first >= 0)
            first = np.where(matched & looks.marked, looks.first, self.filled)
            self.first_cells, self.lifts = options.locate(self.kinds, first), matched * looks.marked / looks.chance
            self.second = _Phase(
                self, np.where(matched, 0, CERTAIN), self.lifts > 0, self.first_cells, self.filled_cells
            )
        self._open = np.where(strata == CERTAIN, CERTAIN, self.strata)

    @cached_property
    def changes(self) -> "_Phase":
        return _Phase(self, self._open, self.coded, self.guess_cells, self.first_cells)

    @cached_property
    def labels(self) -> "_Phase":
        """As changes from the spare cell, which adds nothing."""
        return _Phase(self, self._open, self.coded, np.full_like(self.kinds, len(self.options.cells)), self.first_cells)

    @cached_property
    def table(self) -> Floats:
        """The mapper's table, plus the weighted changes that people made in the sample. Cells may be negative."""
        return self.options.tabulate(self.guess_cells, 1 - self.weights * self.coded) + self.people_table

    @cached_property
    def people_table(self) -> Floats:
        table, lifted = self.options.tabulate(self.first_cells, self.weights * self.coded), self.weights * self.lifts
        if self.looks:
            table += self.options.tabulate(self.filled_cells, lifted) - self.options.tabulate(self.first_cells, lifted)
        return table

    @cached_property
    def filled_table(self) -> Floats:
        return self.options.tabulate(self.filled_cells, np.ones(self.coded.shape))

    def add_by_case(self, values: Floats) -> Floats:
        return add_up(self._case_numbers[None], values[:, self.inside], len(self.cases))


class _Phase:
    """Moves from one cell to another: those that a sample of each stratum made, and those that the rest might."""

    def __init__(self, sample: CodedSample, strata: Ints, seen: Bools, before: Ints, after: Ints) -> None:
        studies, columns = np.nonzero(strata != CERTAIN)
        numbers = number_rows([studies, strata[studies, columns]])
        sizes, counts = np.bincount(numbers), np.bincount(numbers, seen[studies, columns])
        kept = (counts < sizes)[numbers]
        studies, columns, numbers = studies[kept], columns[kept], number_values(numbers[kept])
        self._options, self._figures = sample.options, studies[pick_examples(numbers)]
        self._sizes, self._counts = sizes[counts < sizes].astype(float), counts[counts < sizes]

        def list_distinct(chosen: Bools, other: Ints) -> tuple[Ints, ...]:
            parts = [each[chosen] for each in (numbers, before[studies, columns], other[studies, columns])]
            alike = number_rows(parts)
            return *(part[pick_examples(alike)] for part in parts), np.bincount(alike)

        self._made = list_distinct(seen[studies, columns], after)
        self._possible = list_distinct(~seen[studies, columns], sample.kinds)

    def read(self, slopes: Floats) -> Strata:
        """What the moves do to a statistic with these slopes."""
        figures, (owners, before, after, copies), places = self._figures, self._made, self._possible[0]
        values, ends = slopes[figures[owners], after] - slopes[figures[owners], before], []
        # A stratum that no second look reached counts as one draw that changed nothing.
        bare = np.flatnonzero(self._counts == 0)
        owners, values, copies = np.append(owners, bare), np.append(values, 0.0 * bare), np.append(copies, bare >= 0)
        counts, (falls, rises) = np.maximum(self._counts, 1), self._find_largest_moves(slopes)
        for extreme, blank, moves in ((np.minimum, np.inf, falls), (np.maximum, -np.inf, rises)):
            extreme.at(end := np.full(len(figures), blank), np.append(places, owners), np.append(moves, values))
            ends.append(end)
        sizes = np.maximum(self._sizes, counts + 1)
        return Strata(len(slopes), figures, sizes, counts, ends[0], ends[1], owners, values, copies / counts[owners])

    def find_room(self, slopes: Floats) -> Floats:
        """How far the statistic would fall, and rise, if all the rest made their largest move."""
        places, _, _, copies = self._possible
        moves = self._find_largest_moves(slopes)
        return np.array([np.bincount(self._figures[places], copies * abs(each), len(slopes)) for each in moves], float)

    def _find_largest_moves(self, slopes: Floats) -> list[Floats]:
        """Downwards and upwards, for each distinct response outside the sample."""
        places, start, kinds, _ = self._possible
        figures = self._figures[places]
        return [ends[figures, kinds] - slopes[figures, start] for ends in self._options.find_extremes(slopes)]


def _pick(values: Floats, places: Ints) -> Floats:
    return np.take_along_axis(values, places, axis=1)


def find_thin(strata: Ints, drawn: Bools) -> Bools:
    """The responses of strata that are neither wholly drawn nor have two draws."""
    numbers = number_values(strata + 1)
    thin = np.bincount(numbers, drawn) < np.minimum(np.bincount(numbers), MINIMUM)
    return np.asarray(thin[numbers] & (strata != CERTAIN))


@dataclass(frozen=True, eq=False)
class CaseSpread:
    """How cases differ, by two estimates of which the larger is used.

    The design-weighted one is unbiased, once its sampling `noise` is taken away, but unsteady. The other, from the
    mapper's labels wherever people gave none, is steady, but too small where the mapper's errors blur the cases.
    """

    cases: Ints
    influence: Floats
    """Estimates x studies x cases. It sums to 0."""
    noise: Floats
    counted: NDArray[np.int8]
    """Studies x cases: 1 where it counts towards the statistic."""
    jump: Floats
    """Upwards, from gold labels that these cases lack."""

    @cached_property
    def squares(self) -> Floats:
        return np.asarray((self.influence**2).sum(axis=2) - self.noise)

    def reach_apart(self, other: "CaseSpread", event: Floats, level: float) -> Floats:
        """Of the difference. As in `compare`, a case that counts for neither side is none."""
        gaps = subtract_cases(self.influence, other.influence, *(places := pair_cases(self.cases, other.cases)))
        squares = (np.einsum("esc,esc->es", gaps, gaps) - self.noise - other.noise).max(axis=0)
        cases = np.count_nonzero(subtract_cases(self.counted, -other.counted, *places), axis=1)
        return reach_cases(
            squares, cases * (min(len(self.cases), len(other.cases)) > 1), size_event(gaps[-1], event), level
        )


@dataclass(frozen=True, eq=False)
class Correction:
    """A value for each study, with the parts of its uncertainty. NaN is undefined."""

    value: Floats
    bounds: tuple[float, float]
    strata: Strata
    """What people's labels changed in the sample."""
    looks: Strata
    """What second looks changed, unweighted."""
    look_variance: Floats
    event: Floats
    """What one response adds to a share; 0 for any other statistic."""
    case_reach: Floats
    """From having only these cases: a row for downwards, and one for upwards."""
    spread: CaseSpread | None = None
    """Of one system's figure."""
    level: float = 0.95
    room: Floats | float = np.inf
    """The most that unchecked labels could change it: a row for downwards, and one for upwards."""

    @classmethod
    def stack(cls, parts: Sequence["Correction"]) -> "Correction":
        """As the studies of one, whose intervals are found together. They share their bounds and level."""
        if len(parts) == 1:  # which keeps the interval that it has found
            return parts[0]
        changes: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in ("value", "look_variance", "event", "case_reach")
        }
        changes["room"] = np.hstack([np.broadcast_to(part.room, part.case_reach.shape) for part in parts])
        changes |= {name: Strata.join([getattr(p, name) for p in parts], apart=True) for name in ("strata", "looks")}
        return replace(parts[0], **changes)

    @cached_property
    def reach(self) -> Floats:
        """For these items: a row for downwards, and one for upwards.

        Second looks that changed nothing add no variance. So the interval is never narrower than theirs alone would be
        if the sampled responses were all that there is, which matters once most are coded.
        """
        z = NormalDist().inv_cdf((1 + self.level) / 2)
        floor = np.minimum(self.looks.reach(z), self.room)
        reach = np.maximum(np.sqrt(self.strata.reach(z) ** 2 + z**2 * self.look_variance), floor)
        return np.asarray(reach + self.event / 2 * (reach.sum(axis=0) > ROUNDING))

    @property
    def margin(self) -> Floats:
        """Half the width of the interval for these items."""
        low, high = self.interval()
        return (high - low) / 2

    def interval(self, *, new_cases: bool = False) -> tuple[Floats, Floats]:
        down, up = np.hypot(self.reach, self.case_reach) if new_cases else self.reach
        return np.maximum(self.value - down, self.bounds[0]), np.minimum(self.value + up, self.bounds[1])


def correct(statistic: Statistic, sample: CodedSample, *, people_only: bool = False, level: float = 0.95) -> Correction:
    """With `people_only`, the design-weighted sample alone. Another `level` is for a `difference`."""
    options, w = sample.options, sample.weights
    value, slopes = options.linearise(statistic, sample.people_table if people_only else sample.table)
    beyond = options.find_stray(statistic, sample.filled_table)
    strata = (sample.labels if people_only else sample.changes).read(slopes).limit(beyond)
    looks, look_variance, room = Strata.none(len(value)), np.zeros(len(value)), np.zeros((2, len(value)))
    if sample.looks:
        room = sample.second.find_room(slopes)
        changes = w * sample.lifts * (_pick(slopes, sample.filled_cells) - _pick(slopes, sample.first_cells))
        looks = sample.second.read(slopes).limit(beyond)
        look_variance = (changes**2 * (1 - sample.looks.chance)).sum(axis=1)

    guesses = 0 if people_only else _pick(slopes, sample.guess_cells)
    changes = (_pick(slopes, sample.filled_cells) - guesses) * sample.coded
    influences, noises = [sample.add_by_case(guesses + w * changes)], [(w * (w - 1) * changes**2).sum(axis=1)]
    table = sample.people_table if people_only else sample.filled_table
    if not people_only:
        influences.append(sample.add_by_case(_pick(options.find_slopes(statistic, table), sample.filled_cells)))
        noises.append(np.zeros(len(value)))
    sizes, sums = (
        sample.add_by_case(options.find_sizes(statistic)[sample.filled_cells]),
        options.add_terms(statistic, table),
    )
    jump = find_jump(statistic, sums, options.golds)
    spread = CaseSpread(sample.cases, np.array(influences), np.array(noises), (sizes > 0).astype(np.int8), jump)
    event = divide(statistic.counts, sums[:, 0], 0)
    if len(sample.cases) < 2:
        case_reach = np.full((2, len(value)), np.nan)
    elif statistic.share:
        units = Units((sizes > 0).sum(axis=1), count_effective(sizes.sum(axis=1), (sizes**2).sum(axis=1)), sums[:, 0])
        shares, width = statistic.to_share([value, statistic.value(sums)]), np.ptp(statistic.scale)
        size = np.fmin.reduce(find_design_size(shares[: len(noises)], spread.squares / width**2))
        low, high = statistic.from_share(bound_share(shares[0], size, units, counts=statistic.counts))
        case_reach = np.array([value - low, high - value])
    elif statistic.linearised:
        extremes = [sample.add_by_case(_pick(end, sample.kinds)) for end in options.find_extremes(slopes)]
        case_reach = reach_linearised(
            spread.squares.max(axis=0), len(sample.cases), influences[-1], np.array(extremes), level
        )
    else:
        reach = reach_cases(spread.squares.max(axis=0), len(sample.cases), event, level)
        case_reach = np.array([reach, reach + jump])
    return Correction(value, statistic.bounds, strata, looks, look_variance, event, case_reach, spread, level, room)


def correct_mix(shares: Sequence[Statistic], sample: CodedSample) -> Correction:
    """One study's shares of labels, as the studies of one correction.

    A label's corrected count can be negative. Held at 0 by itself, it would leave the others adding up to over 100%,
    so the values are those of the nearest table without negative cells.
    """
    table = sample.options.project(sample.table)
    values = np.concatenate([each.value(sample.options.add_terms(each, table)) for each in shares])
    return replace(Correction.stack([correct(each, sample) for each in shares]), value=np.minimum(values, 1))


def estimate_corrected(shares: Sequence[Statistic], sample: CodedSample) -> list[Estimate]:
    """As `estimate` gives them: for one study, with intervals for new cases."""
    mix, n, cases = correct_mix(shares, sample), int(sample.inside.sum()), len(sample.cases)
    if cases < 2:
        return [Estimate(value, n=n, reason=ONE_CASE, cases=cases) for value in mix.value.tolist()]
    figures = np.array([mix.value, *mix.interval(new_cases=True)]).T.tolist()
    looks = bool(sample.looks) or None
    return [Estimate(v, low, high, n, cases=cases, method="score", second_looks=looks) for v, low, high in figures]


def subtract(statistic: Statistic, first: Correction, second: Correction, level: float = 0.95) -> Correction:
    """first - second. Their samples are independent, but they are paired on the cases that they share."""
    assert first.spread
    assert second.spread
    event = np.maximum(first.event, second.event)
    strata, looks = (Strata.join([getattr(first, n), getattr(second, n).scale(-1)]) for n in ("strata", "looks"))
    reach = first.spread.reach_apart(second.spread, event, level) + np.array([second.spread.jump, first.spread.jump])
    parts = strata, looks, first.look_variance + second.look_variance, event, reach
    return Correction(first.value - second.value, statistic.difference_bounds, *parts, level=level)


def average_change(statistic: Statistic, corrections: Sequence[Correction], starts: Sequence[float]) -> Correction:
    """The mean of corrected - start over systems, on these items only."""
    first, part = corrections[0], 1 / len(starts)
    value = np.mean([each.value - start for each, start in zip(corrections, starts, strict=True)], axis=0)
    strata, looks = (Strata.join([getattr(c, name) for c in corrections]).scale(part) for name in ("strata", "looks"))
    variance, event = np.sum([c.look_variance for c in corrections], 0), np.max([c.event for c in corrections], 0)
    parts = strata, looks, variance * part**2, event * part, first.case_reach * np.nan
    return Correction(value, statistic.difference_bounds, *parts)


def decide_extreme(statistic: Statistic, sample: CodedSample, table: Floats, rows: Ints, sign: int) -> Ints:
    """Labels for `rows` that make sign x the statistic largest. `table` is the sample's, with their present labels.

    Following the slopes is exact for a ratio. Anything else curves, so its heaviest rows then try other labels.
    """
    options, each, kinds = sample.options, np.arange(len(rows)), sample.kinds[0, rows]
    weights = (sample.weights * np.maximum(sample.lifts, 1))[:, rows]
    places, rest = options.places[kinds], table - options.tabulate(sample.filled_cells[:, rows], weights)
    for _ in range(4):
        # Rounding keeps labels that tie in their order.
        slopes = (sign * options.linearise(statistic, table)[1][0, places]).round(14)
        labels, likeliest = slopes.argmax(axis=1), np.argsort(-slopes, kind="stable")[:, :TRIED]
        table = rest + options.tabulate(places[each, labels][None], weights)
    for index in () if statistic.is_ratio else np.tile(np.argsort(-weights[0], kind="stable")[: options.refined], 2):
        tried = np.union1d(likeliest[index], labels[index])
        placed = options.tabulate(places[index, tried, None], np.full((len(tried), 1), weights[0, index]))
        tables = table - placed[tried == labels[index]] + placed
        best = np.nan_to_num(sign * options.linearise(statistic, tables)[0], nan=-np.inf).round(14).argmax()
        labels[index], table = tried[best], tables[best, None]
    return np.asarray(options.choices[kinds, labels])
