"""Current ratings and decisions, read into arrays of label positions."""

import json
from collections.abc import Callable, Collection

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from annotation.codebook import Field
from annotation.labels.columns import Mask, Positions, load_columns
from annotation.labels.responses import Responses
from annotation.models import Decision, Rating, Standing

Labels = NDArray[np.int16]
"""A position in `Field.outcomes` for each response, or one of the two values below."""
MISSING = -1
FAILED = -2
_SET_ASIDE, _IN_PART, _WHOLE = range(3)


def _last_of_each(keys: Positions) -> Positions:
    return len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]


def _pick_current(keys: Positions, ranks: NDArray[np.int8], withdrawn: Mask) -> Positions:
    """Of each key's ratings, oldest first: the last of the highest rank, from its last withdrawal on."""
    live = np.arange(len(keys))
    if withdrawn.any():
        groups, starts = np.unique(keys, return_inverse=True)[1], np.zeros(len(keys), np.int64)
        np.maximum.at(starts, groups[withdrawn], live[withdrawn])
        live = live[live >= starts[groups]]
    live = live[np.argsort(ranks[live], kind="stable")]
    return live[_last_of_each(keys[live])]


class CurrentRatings:
    """Each rater's latest whole rating of each response; or else their latest that counts for some field.

    Failing both, their latest is held as set aside. A withdrawal ends all before it, under any codebook.
    `find_whole` gives the responses for which an answer under a version is whole; `counted` versions count at all.
    """

    def __init__(
        self, query: QuerySet[Rating], responses: Responses, find_whole: Callable[[int], Mask], counted: list[int]
    ) -> None:
        query = query.filter(standing=Standing.INDEPENDENT)
        (ids, response_ids, raters, versions), (values,) = load_columns(
            query, ("id", "response_id", "rater_id", "version_id"), ("values",)
        )
        self._answers = [json.loads(text) for text in values.names]
        withdrawn = np.array([not answer for answer in self._answers], bool)[values.codes]
        rows = responses.rows_of(response_ids)
        ranks = np.full(len(ids), _SET_ASIDE, np.int8)
        for version in counted:
            own = (versions == version) & (rows >= 0) & ~withdrawn
            ranks[own] = np.where(find_whole(version)[rows[own]], _WHOLE, _IN_PART)
        order = np.argsort(ids)
        order = order[rows[order] >= 0]
        latest = order[_pick_current(raters[order] * len(responses) + rows[order], ranks[order], withdrawn[order])]
        self._size = len(responses)
        self._ids, self._rows, self._raters = ids[latest], rows[latest], raters[latest]
        self._versions, self._values = versions[latest], values.codes[latest]
        self._withdrawn, self._ranks = withdrawn[latest], ranks[latest]
        self.rater_ids = set(np.unique(self._raters).tolist())

    def _span(self, rater_id: int) -> slice:
        return slice(*np.searchsorted(self._raters, [rater_id, rater_id + 1]))

    def ids(self, rater_id: int) -> Positions:
        ids = np.full(self._size, -1, np.int64)
        span = self._span(rater_id)
        ids[self._rows[span]] = np.where((self._ranks[span] > _SET_ASIDE) | self._withdrawn[span], self._ids[span], -1)
        return ids

    def whole(self, rater_id: int) -> Mask:
        span, whole = self._span(rater_id), np.zeros(self._size, bool)
        whole[self._rows[span]] = self._ranks[span] == _WHOLE
        return whole

    def labels(self, rater_id: int, field: Field, versions: Collection[int]) -> Labels:
        positions: dict[str | None, int] = {None: FAILED} | {code: index for index, code in enumerate(field.outcomes)}
        lookup = np.array([positions.get(answer.get(field.key, ""), MISSING) for answer in self._answers], np.int16)
        span = self._span(rater_id)
        pooled = np.isin(self._versions[span], list(versions))
        labels = np.full(self._size, MISSING, np.int16)
        labels[self._rows[span][pooled]] = lookup[self._values[span][pooled]]
        return labels

    def count_outside(self, rater_id: int, versions: Collection[int]) -> int:
        span = self._span(rater_id)
        return int(np.count_nonzero(~np.isin(self._versions[span], list(versions)) & ~self._withdrawn[span]))


class CurrentDecisions:
    """The latest decision on each field of each response."""

    def __init__(self, query: QuerySet[Decision], responses: Responses) -> None:
        (self._ids, response_ids, self._versions), (self._fields, self._codes) = load_columns(
            query.order_by("id"), ("id", "response_id", "version_id"), ("field", "code")
        )
        self._size = len(responses)
        self._rows = responses.rows_of(response_ids)

    def read(self, field: Field, versions: Collection[int]) -> tuple[Labels, Positions]:
        """The decided labels, and the decisions' ids."""
        own = np.flatnonzero(
            self._fields.equals(field.key) & np.isin(self._versions, list(versions)) & (self._rows >= 0)
        )
        latest = own[_last_of_each(self._rows[own])]
        lookup = [field.outcomes.index(code) if code in field.outcomes else MISSING for code in self._codes.names]
        labels, ids = np.full(self._size, MISSING, np.int16), np.full(self._size, -1, np.int64)
        labels[self._rows[latest]] = np.array(lookup, np.int16)[self._codes.codes[latest]]
        ids[self._rows[latest]] = self._ids[latest]
        return labels, ids
