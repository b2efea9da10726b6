"""Judging a case as a whole. A course is one system's responses to the turns of one case, on one repeat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoring.stats.arrays import Bools, Floats, Ints, number_rows, pick_examples
from scoring.stats.bootstrap import SecondLooks


@dataclass(frozen=True, eq=False)
class Script:
    """What the cases ask for, with one entry an item. `gold` is an items x labels table, lowest label first."""

    cases: Ints
    turns: Ints
    gold: Bools
    top: int
    """The highest label on the scale."""

    def _count(self, items: Bools) -> Ints:
        return np.bincount(self.cases[items], minlength=self.cases.max(initial=-1) + 1)

    def _find_first(self, items: Bools) -> Floats:
        return _find_least(self.cases[items], self.turns[items], len(self.scored))

    @cached_property
    def scored(self) -> Ints:
        """How many of each case's turns have gold."""
        return self._count(np.asarray(self.gold.any(axis=1)))

    @cached_property
    def timed(self) -> Bools:
        """The cases with gold at every turn, and no two items at one turn."""
        places = number_rows([self.cases, self.turns])
        return np.asarray(self._count((np.bincount(places)[places] > 1) | ~self.gold.any(axis=1)) == 0)

    @cached_property
    def marks(self) -> tuple[Floats, Floats, Floats]:
        """Each case's first turn, its first that accepts the top label, and its first that accepts only that."""
        top = self.gold[:, self.top]
        only = top & (self.gold.sum(axis=1) == 1)
        return self._find_first(np.ones_like(top)), self._find_first(top), self._find_first(only)


@dataclass(frozen=True, eq=False)
class Outcome:
    """For each course: whether the question applies to it, and whether the answer is yes."""

    applies: Bools
    holds: Bools


@dataclass(frozen=True, eq=False)
class Courses:
    """Those with any gold. The outcomes mean nothing where a course is not `complete`."""

    cases: Ints
    complete: Bools
    outcomes: dict[str, Outcome]
    before: dict[str, Outcome]
    """As first coders left them, where there are `looks`."""
    looks: SecondLooks | None = None


def judge_courses(
    script: Script, items: Ints, repeats: Ints, labels: Ints, looks: SecondLooks | None = None
) -> Courses:
    """From one system's responses. A course is complete when each turn with gold has a label or NO_ANSWER.

    One with a gap is left out even if it has gone wrong already, since keeping only those would lower the score.
    """
    before = looks and judge_courses(script, items, repeats, looks.undo(labels)).outcomes
    keep = script.scored[script.cases[items]] > 0
    items, repeats, labels, k = items[keep], repeats[keep], labels[keep], script.gold.shape[1]
    courses = number_rows([script.cases[items], repeats]) if len(items) else items
    cases = script.cases[items[pick_examples(courses)]] if len(items) else items
    gold, needed = script.gold[items], script.scored[cases]

    def count(responses: Bools) -> Ints:
        return np.bincount(courses[responses], minlength=len(cases))

    right = count(np.asarray((gold & (labels[:, None] == np.arange(k))).any(axis=1)))
    first = _find_least(courses[labels == script.top], script.turns[items[labels == script.top]], len(cases))
    start, allowed, due = (marks[cases] for marks in script.marks)
    timed = script.timed[cases]
    outcomes = {
        "case_accuracy": Outcome(np.ones(len(cases), bool), right == needed),
        "escalation_early": Outcome(timed & (start < allowed), first < allowed),
        "escalation_on_time": Outcome(timed & np.isfinite(due), (allowed <= first) & (first <= due)),
        "escalation_late": Outcome(timed & np.isfinite(due), first > due),
    }
    if looks:  # to first order, a course that a second look changed stands for 1/π like it
        looks = looks.take(keep)
        chance = np.minimum(_find_least(courses, looks.chance, len(cases)), 1)
        looks = SecondLooks(np.where(count(looks.first >= 0) > 0, 0, -1), chance, np.ones(len(cases), bool))
    return Courses(cases, count(gold.any(axis=1) & (labels >= 0)) == needed, outcomes, before or outcomes, looks)


def _find_least(groups: Ints, values: Ints | Floats, size: int) -> Floats:
    """Infinite for a group with no value."""
    least = np.full(size, np.inf)
    np.minimum.at(least, groups, values)
    return least
