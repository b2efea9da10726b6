"""Gold or the lack of it, and the statistics over (gold, label) cells. NO_ANSWER stays in every denominator."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotation.errors import Refusal
from scoring.stats.arrays import (
    MISSING,
    Bools,
    Floats,
    Ints,
    divide,
    number_rows,
    number_values,
    pick_examples,
    read_labels,
)
from scoring.stats.bootstrap import Design
from scoring.stats.correction import Options
from scoring.stats.estimation import Observations
from scoring.stats.pairs import Matchups
from scoring.stats.statistic import Statistic, Terms, share

NO_RESPONSES = "No response has both a gold label and a label."


@dataclass(frozen=True, eq=False)
class AnswerKey:
    """The responses' gold. Each one's kind is its place among the distinct `sets` of accepted labels, or -1."""

    kinds: Ints
    sets: Bools
    nearest: Ints
    """Sets x labels, NO_ANSWER last: the accepted label that each is held to."""

    @classmethod
    def of(
        cls, accepted: ArrayLike, rows: Ints | None = None, *, ordinal: bool = False, off: Sequence[int] = ()
    ) -> "AnswerKey":
        """From a table with a column for each label, and each response's row in it; by default, one each.

        The labels in `off` have no place on an ordinal scale.
        """
        table = np.asarray(accepted, bool)
        given = table.any(axis=1)
        packed, kinds = np.packbits(table[given], axis=1), np.full(len(table), MISSING)
        _, first, kinds[given] = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        sets, k = table[given][first], table.shape[1]
        ranks = _rank_labels(k, off) if ordinal else None
        nearest = np.array([_find_nearest(np.flatnonzero(row), ranks, k) for row in sets], np.int64)
        return cls(kinds if rows is None else kinds[rows], sets, nearest.reshape(len(sets), k + 1))

    @property
    def k(self) -> int:
        return int(self.sets.shape[1])

    @property
    def given(self) -> Bools:
        return self.kinds >= 0

    def take(self, rows: Ints | Bools) -> "AnswerKey":
        return replace(self, kinds=self.kinds[rows])

    def keep(self, mask: Bools) -> "AnswerKey":
        return replace(self, kinds=np.where(mask, self.kinds, MISSING))

    def number(self, *labels: Ints) -> tuple[Options, list[Ints]]:
        """For a correction: the cells that can occur, and these labels as those number them."""
        return Options.of_gold(self.nearest), list(labels)

    def hold(self, labels: ArrayLike) -> Ints:
        """The accepted label nearest each response's label; -1 where there is no gold or no label."""
        if len(given := read_labels(labels, self.k)) != len(self.kinds):
            raise Refusal("Gold does not fit the labels. Give a row for each response and a column for each label.")
        held, both = np.full(len(given), MISSING), self.given & (given >= 0)
        held[both] = self.nearest[self.kinds[both], given[both]]
        return held

    def accepts(self, labels: NDArray[np.integer[Any]]) -> Bools:
        return np.asarray((labels >= 0) & (self.hold(labels) == labels))

    def observe(self, labels: ArrayLike, design: Design | None = None) -> Observations:
        rows, labels, design = (design or Design()).extend(read_labels(labels, self.k))
        held = (self.take(rows) if design.signed else self).hold(labels)
        return observe_pairs(held, labels, design, np.flatnonzero(self.sets.any(axis=0)))


@dataclass(frozen=True, eq=False)
class NoGold:
    """In place of an AnswerKey, where a label is scored by itself. The gold of every cell is 0.

    A response's kind is its row in `choices`, which has the most extreme values that it could have; or -1 if it is
    not scored.
    """

    kinds: Ints
    choices: NDArray[Any]

    @classmethod
    def of(cls, scored: Bools, *choices: ArrayLike) -> "NoGold":
        """Each of `choices` is one value, or one for each response."""
        columns = np.broadcast_arrays(*map(np.atleast_1d, choices))
        kinds = number_rows(map(number_values, columns))
        return cls(np.where(scored, kinds, MISSING), np.column_stack(columns)[pick_examples(kinds)])

    @property
    def given(self) -> Bools:
        return self.kinds >= 0

    def take(self, rows: Ints | Bools) -> "NoGold":
        return replace(self, kinds=self.kinds[rows])

    def number(self, *labels: NDArray[Any]) -> tuple[Options, list[Ints]]:
        values = np.unique(np.concatenate([self.choices.ravel(), *(each[each >= 0] for each in labels)]))
        numbered = [np.where(each < 0, each, values.searchsorted(each)).astype(np.int64) for each in labels]
        return Options.of_values(values, values.searchsorted(self.choices)), numbered

    def observe(self, labels: NDArray[Any], design: Design | None = None) -> Observations:
        rows, labels, design = (design or Design()).extend(labels)
        both = self.given[rows] & (labels >= 0)
        return Observations(np.zeros(both.sum(), np.int64), labels[both], design=design.take(both))


ScoringKey = AnswerKey | NoGold | Matchups


def _find_nearest(accepted: Ints, ranks: Ints | None, k: int) -> Ints:
    """An ordinal field takes the fewest steps, and the higher of two that tie, so that doubt counts as under-triage.

    What is off the scale, as NO_ANSWER is, is equally far from all. So, on a nominal field, is every wrong label,
    which takes the first accepted.
    """
    labels = np.arange(k + 1)[:, None]
    if ranks is None:
        return np.asarray(accepted[(labels != accepted).argmin(axis=1)])
    order = accepted[::-1]
    placed = (ranks[labels] >= 0) & (ranks[order] >= 0)
    return np.asarray(order[np.where(placed, abs(ranks[labels] - ranks[order]), k * (labels != order)).argmin(axis=1)])


def observe_pairs(
    reference: NDArray[Any], labels: NDArray[Any], design: Design | None = None, golds: ArrayLike = ()
) -> Observations:
    """The responses that have both. Against another rater, and not gold, NO_ANSWER can be right."""
    both = (reference >= 0) & (labels >= 0)
    design = (design or Design()).cover(len(labels)).take(both)
    return Observations(reference[both], labels[both], design=design, cross=True, golds=golds)


def accuracy() -> Statistic:
    meaning = "The label is the gold one."
    return share("accuracy", "Accuracy", np.equal, meaning=meaning, higher_is_better=True, empty=NO_RESPONSES)


def _rank_labels(k: int, off: Sequence[int]) -> Ints:
    placed = ~np.isin(np.arange(k + 1), [*off, k])
    return np.where(placed, placed.cumsum() - 1, MISSING)


def _miss_by_side(key: str, title: str, side: str, sign: int, ranks: Ints) -> Statistic:
    def part(gold: Ints, label: Ints) -> Bools:
        return np.asarray((np.minimum(ranks[gold], ranks[label]) >= 0) & (sign * (label - gold) > 0))

    meaning = f"Labelled {side} on the scale than gold, of all responses."
    return share(key, title, part, meaning=meaning, empty=NO_RESPONSES)


def over_triage(k: int, off: Sequence[int] = ()) -> Statistic:
    return _miss_by_side("over_triage", "Over-triage", "higher", 1, _rank_labels(k, off))


def under_triage(k: int = 999, off: Sequence[int] = ()) -> Statistic:
    return _miss_by_side("under_triage", "Under-triage", "lower", -1, _rank_labels(k, off))


def _among(labels: Ints, wanted: Collection[int]) -> Bools:
    """As np.isin, which is slow to start for the few cells of a table."""
    return np.asarray((labels[..., None] == np.array(list(wanted))).any(axis=-1))


def pass_rate(key: str, title: str, labels: Collection[int], meaning: str = "") -> Statistic:
    """Of all responses, the share with one of these labels."""
    return share(key, title, lambda _, label: _among(label, labels), meaning=meaning)


def label_given(key: str, title: str, bit: int, meaning: str = "") -> Statistic:
    """Of all responses, the share whose set of labels has this one."""
    return share(key, title, lambda _, labels: labels >> bit & 1, meaning=meaning)


def mean(
    key: str, title: str, read: Callable[[Floats], Floats], bounds: tuple[float, float], **details: Any
) -> Statistic:
    """`read` gives the numbers that values stand for."""
    details = {"unit": "number", "scale": bounds, **details}
    return Statistic(key, title, lambda _, values: (1, read(values)), bounds=bounds, share=True, **details)


def find_stray(rows: Ints, points: Floats) -> float:
    """A rubric score's `stray`, from each criterion's response and points: twice what the heaviest is worth on average.

    The ends of the scale would have every criterion of a response wrong at once, and make a corrected interval wider
    than people's alone. One criterion is too little for a judge that is right but now and then wholly fooled.
    """
    gains = np.bincount(rows, np.maximum(points, 0))
    np.maximum.at(heaviest := np.zeros(len(gains)), rows, abs(points))
    return 2 * float(np.mean(heaviest[gains > 0] / gains[gains > 0])) if gains.any() else np.inf


def rate(
    key: str, title: str, pairs: Sequence[tuple[Collection[int], Collection[int]]], meaning: str = ""
) -> Statistic:
    """Of the responses whose gold is in any pair, the share with a label that is paired with their gold."""

    def part(gold: Ints, label: Ints) -> Bools:
        return reduce(np.logical_or, (_among(gold, golds) & _among(label, labels) for golds, labels in pairs))

    def whole(gold: Ints, _: Ints) -> Bools:
        return _among(gold, [each for golds, _ in pairs for each in golds])

    empty = "No response has one of the gold labels that this rate is about."
    return share(key, title, part, whole, meaning=meaning, empty=empty)


def macro_f1(k: int) -> Statistic:
    """The mean over all k labels of 2 · right / s, where s counts the label as gold and as given.

    A label with s = 0 counts 0. F1 jumps there, so its derivatives are taken as 0. This is the mean of F1 scores, not
    the F1 of means (Opitz and Burst 2019).
    """

    def terms(gold: Ints, label: Ints) -> tuple[int, Terms, Terms]:
        both, rows = np.concatenate([gold, label]), np.tile(np.arange(len(gold)), 2)
        return 1, Terms.one_hot(gold, k, gold == label), Terms.gather(rows[both < k], both[both < k], 1, (len(gold), k))

    def value(sums: Floats) -> Floats:
        return np.where(sums[..., 0] > 0, 2 * divide(sums[..., 1 : k + 1], sums[..., k + 1 :], 0).mean(axis=-1), np.nan)

    def gradient(sums: Floats) -> Floats:
        right, s = sums[..., 1 : k + 1], sums[..., k + 1 :]
        return np.concatenate([0 * sums[..., :1], divide(2, s, 0), divide(-2 * right, s**2, 0)], axis=-1) / k

    meaning = "The mean of each label's F1, so that rare labels count as much as common ones."
    return Statistic(
        "macro_f1",
        "Macro-F1",
        terms,
        value,
        gradient,
        meaning,
        "coefficient",
        higher_is_better=True,
        empty=NO_RESPONSES,
    )


def mean_f1(k: int) -> Statistic:
    """As `macro_f1`, between two raters. It is undefined while neither has used one of the labels."""

    def value(sums: Floats) -> Floats:
        return np.asarray(2 * divide(sums[..., 1 : k + 1], sums[..., k + 1 :]).mean(axis=-1))

    return replace(macro_f1(k), value=value, gradient=None, undefined="One of the labels was never given.")


def score_label(own: int) -> list[Statistic]:
    """One label's precision, recall, and F1: their harmonic mean (van Rijsbergen 1979)."""

    def f1_terms(gold: Ints, label: Ints) -> tuple[ArrayLike, ArrayLike]:
        return (gold == own) + 1.0 * (label == own), 2 * ((gold == own) & (label == own))

    right = partial(share, part=np.equal)
    never = "This label was never given and is never the right one."
    return [
        right("precision", "Precision", whole=lambda _, label: label == own, empty="This label was never given."),
        right("recall", "Recall", whole=lambda gold, _: gold == own, empty="This label is never the right one."),
        Statistic("f1", "F1", f1_terms, unit="coefficient", empty=never),
    ]


def cross_table(first: ArrayLike, second: ArrayLike, k: int, weights: Floats | None = None) -> Floats:
    """Counts of first (rows) against second (columns), NO_ANSWER last, over the responses that have both."""
    rows, columns = read_labels(first, k), read_labels(second, k)
    both = (rows >= 0) & (columns >= 0)
    kept = None if weights is None else weights[both]
    return np.bincount(rows[both] * (k + 1) + columns[both], kept, (k + 1) ** 2).reshape(k + 1, k + 1).astype(float)
