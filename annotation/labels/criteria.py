"""Each response's criteria, whether they are the codebook's or its item's, and what their grades add up to."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import MET, ChoiceField, Codebook, Field, RubricScore
from annotation.codebook.rubric import LOWEST_SCORE, Criterion, split_tags
from annotation.labels.columns import FAILED, MISSING, Column, Index, Mask, Positions, locate
from annotation.tables.nested import parse_nested


class Criteria:
    """One entry for each criterion of each response: by field, then by row, as `sparse_mixture` gives their grades.

    `select` gives the rows that a field applies to. `rubrics` are the items', and `items` is each response's place in
    those. `example_tags` lines up with the responses.
    """

    def __init__(
        self,
        codebook: Codebook,
        select: Callable[[dict[str, tuple[str, ...]]], Positions],
        rubrics: list[list[Criterion]],
        items: Positions,
        example_tags: Callable[[], Column],
    ) -> None:
        self._criteria, self._size, self._example_tags = codebook.criteria, len(items), example_tags
        own = [select(field.only) for field in self._criteria]
        self.rows: Positions = np.concatenate([np.empty(0, np.int64), *own])
        self.fields: Positions = np.arange(len(own)).repeat([len(rows) for rows in own])
        """Positions in `codebook.criteria`."""
        self.used: list[ChoiceField] = [field for field, rows in zip(self._criteria, own, strict=True) if len(rows)]
        if codebook.rubric:
            self.distinct = [each for rubric in rubrics for each in rubric]
            self.numbers = np.cumsum([0, *map(len, rubrics)])[items[self.rows]] + self.fields
        else:
            self.distinct = [{"criterion": each.title, "points": each.weight, "tags": []} for each in self._criteria]
            self.numbers = self.fields
        """Each entry's place in `distinct`, which has every item's criteria, or else the codebook's."""
        self.points: NDArray[np.float64] = np.array([each["points"] for each in self.distinct], float)[self.numbers]
        self.critical: Mask = np.array([each.critical for each in self._criteria], bool)[self.fields]
        self._met = np.array([each.encode(MET) for each in self._criteria], np.int64)[self.fields]
        self._places = self.fields * self._size + self.rows

    def name(self, entry: int) -> str:
        """The criterion's text, unmasked."""
        return str(self.distinct[self.numbers[entry]]["criterion"])

    def locate(self, rows: Positions, fields: Positions) -> Positions:
        """The entries of these grades; -1 for what is not a criterion of the response."""
        return locate(self._places, fields * self._size + rows)

    def is_met(self, entries: Positions | slice, values: NDArray[Any]) -> Mask:
        return np.asarray(values == self._met[entries])

    @cached_property
    def tags(self) -> dict[str, Positions]:
        """The entries that have each tag, by its name in order. An example's tag is on all its criteria."""
        column, tagged, examples = self._example_tags(), defaultdict(list), defaultdict(list)
        for number, criterion in enumerate(self.distinct):
            for tag in criterion["tags"]:
                tagged[tag].append(number)
        for code, text in enumerate(column.names):
            listed = cell if isinstance(cell := parse_nested(text), list) else split_tags(text)
            for tag in filter(None, {str(each).strip() for each in listed}):
                examples[tag].append(code)
        sides = (Index(self.numbers), tagged), (Index(column.codes[self.rows]), examples)
        found = {
            tag: np.union1d(*(index.find(np.array(keys[tag], np.int64)) for index, keys in sides))
            for tag in sorted({*tagged, *examples})
        }
        return {tag: entries for tag, entries in found.items() if len(entries)}

    def add_up(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """For each response, the sum over its entries."""
        return np.bincount(self.rows, values, self._size).astype(float)

    def weigh(self, field: Field) -> NDArray[np.float64]:
        """The points of the entries that a composite field reads, and 0 for the others."""
        if not isinstance(field, RubricScore):
            return np.minimum(self.points, 0)
        if not field.tag:
            return self.points
        points, own = np.zeros(len(self.rows)), self.tags.get(field.tag, np.empty(0, np.int64))
        points[own] = self.points[own]
        return points

    def select(self, field: Field) -> Positions:
        """The rows that have a composite field: a score needs positive points."""
        points = self.weigh(field) > 0 if isinstance(field, RubricScore) else self.points != 0
        return np.flatnonzero(self.add_up(points))

    def find_ends(self, field: RubricScore, grades: NDArray[Any]) -> list[NDArray[np.float64]]:
        """The least and the greatest value that each response could have, given the grades that are not missing."""
        points = self.weigh(field)
        earned, possible = points * self.is_met(slice(None), grades), self.add_up(np.maximum(points, 0))
        ends = (np.where(grades < 0, extreme(points, 0), earned) for extreme in (np.minimum, np.maximum))
        return [_score(field, self.add_up(end), possible) for end in ends]

    def combine(
        self, field: Field, rows: Positions, fields: Positions, values: NDArray[Any], answers: Positions
    ) -> NDArray[Any]:
        """A composite field's value in each of some answers, which are numbered from 0, from the grades in them.

        It is missing or failed while a grade that it needs is. A field after the criteria is the scored one.
        """
        size, points, entries = answers.max(initial=-1) + 1, self.weigh(field), self.locate(rows, fields)
        owners, verdicts = np.zeros(size, np.int64), np.full(size, MISSING)
        owners[answers], verdicts[answers[entries < 0]] = rows, values[entries < 0]
        needed = (entries >= 0) & (np.append(points, 0)[entries] != 0)
        answers, entries, values = answers[needed], entries[needed], values[needed]
        earned = np.bincount(answers, points[entries] * self.is_met(entries, values), size).astype(float)
        if isinstance(field, RubricScore):
            combined = _score(field, earned, self.add_up(np.maximum(points, 0))[owners])
        else:
            combined = np.where((earned < 0) & (verdicts >= 0), field.no_answer, verdicts).astype(field.dtype)
        combined[np.bincount(answers, values >= 0, size) < self.add_up(points != 0)[owners]] = MISSING
        combined[np.bincount(answers, values == FAILED, size) > 0] = FAILED
        return combined


def _score(field: RubricScore, earned: NDArray[np.float64], possible: NDArray[np.float64]) -> NDArray[np.float64]:
    scores = np.divide(earned, possible, out=np.zeros(len(earned)), where=possible > 0)
    return np.asarray(scores.clip(0 if field.floored else LOWEST_SCORE, 1) - LOWEST_SCORE)
