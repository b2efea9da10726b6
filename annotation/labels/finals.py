"""The rule that turns coders' labels and decisions into final labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Field, Rule
from annotation.codebook.votes import Votes
from annotation.labels.columns import MISSING, Mask, Positions
from annotation.labels.demand import Demand
from annotation.labels.ratings import Labels


class State(IntEnum):
    """Where a field of a response stands. From DECISION on it has a final label, and this is its origin."""

    UNCODED = 0
    WAITING = 1
    DISPUTED = 2
    DECISION = 3
    UNANIMOUS = 4
    MAJORITY = 5
    SINGLE_CODER = 6
    NO_RESPONSE = 7
    MEAN = 8

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Finals:
    """One field's final labels. The other arrays, and the rows of `given`, line up with `rows`."""

    field: Field
    rows: Positions
    labels: Labels
    states: NDArray[np.int8]
    given: Votes
    decision_ids: Positions

    @property
    def disputed(self) -> Mask:
        return np.equal(self.states, State.DISPUTED)

    def code(self, place: int) -> str | None:
        return self.field.decode(self.labels[place]) if self.labels[place] >= 0 else None

    def origin(self, place: int) -> str:
        return State(self.states[place]).words if self.labels[place] >= 0 else ""

    def list_votes(self, place: int) -> list[str]:
        """The coders' codes, sorted: what a decision records that it ruled on."""
        return sorted(map(self.field.decode, self.given.of(place)))

    def over_all(self, size: int) -> "Finals":
        """With a place for every response. Where the field does not apply it is not coded, and nothing waits for it."""
        if len(self.rows) == size:
            return self
        return Finals(
            self.field,
            np.arange(size),
            spread(self.labels, self.rows, size),
            spread(self.states, self.rows, size, State.UNCODED),
            Votes(self.rows[self.given.rows], self.given.values, size),
            spread(self.decision_ids, self.rows, size),
        )

    def keep(self, kept: Mask) -> "Finals":
        """Without the votes."""
        none = Votes(np.empty(0, np.int64), self.labels[:0], int(kept.sum()))
        return Finals(self.field, self.rows[kept], self.labels[kept], self.states[kept], none, self.decision_ids[kept])

    def converted(self, field: Field, convert: Callable[[Labels], Labels]) -> "Finals":
        """Of a field that is derived from this one, and is settled when it is."""
        given = Votes(self.given.rows, convert(self.given.values), len(self.rows))
        return replace(self, field=field, labels=convert(self.labels), given=given)

    def reopen(self, rows: Positions) -> "Finals":
        """Fields settle one by one, so together they can break a rule. Then all but the decided ones are disputed."""
        broken = np.isin(self.rows, rows) & (self.states != State.DECISION)
        labels, states = np.where(broken, MISSING, self.labels), np.where(broken, State.DISPUTED.value, self.states)
        return replace(self, labels=labels, states=states)


def spread(values: NDArray[Any], rows: Positions, size: int, elsewhere: int = MISSING) -> NDArray[Any]:
    dense = np.full(size, elsewhere, values.dtype)
    dense[rows] = values
    return dense


def regroup(labels: Labels, positions: list[int]) -> Labels:
    return np.where(labels < 0, labels, np.take(positions, np.maximum(labels, 0))).astype(labels.dtype)


def settle(
    field: Field, rows: Positions, votes: Votes, decisions: tuple[Labels, Positions], demand: Demand, failed: Mask
) -> Finals:
    """The field's kind says what the votes come to; the round says whether that is enough."""
    (values, agreeing), (decided, decision_ids) = field.settle(votes), decisions
    count, asked, failed = votes.counts, demand.coders[rows], failed[rows]
    enough = count >= np.maximum(asked, 1)
    states = np.full(len(rows), State.UNCODED, np.int8)
    # The last to write wins.
    states[asked > 0] = State.WAITING
    states[enough | demand.stranded[rows]] = State.DISPUTED
    states[enough & demand.majority[rows] & (2 * agreeing > count)] = State.MAJORITY
    states[enough & (agreeing == count)] = State.UNANIMOUS
    if field.averages:
        varied = np.not_equal(*votes.find_range()) & (values != field.no_answer)
        states[varied & (states > State.DECISION.value)] = State.MEAN
    states[enough & (count == 1)] = State.SINGLE_CODER
    states[failed] = State.NO_RESPONSE
    states[decided >= 0] = State.DECISION
    labels = np.where(states > State.DECISION.value, values, decided)
    labels[states == State.NO_RESPONSE.value] = field.no_answer
    return Finals(field, rows, labels, states, votes, decision_ids)


def settle_together(
    field: Field, rows: Positions, labels: Labels, given: Votes, parts: Sequence[Finals], failed: Mask
) -> Finals:
    """Of a field that is derived from `parts`. It stands where the least settled of them does."""
    states, decision_ids = np.full(len(rows), State.SINGLE_CODER, np.int8), np.full(len(rows), -1)
    by_majority = np.zeros(len(rows), bool)
    for part in parts:
        places = rows.searchsorted(part.rows)
        states[places] = np.minimum(states[places], part.states)
        decision_ids[places] = np.maximum(decision_ids[places], part.decision_ids)
        by_majority[places] |= part.states == State.MAJORITY.value
    states[by_majority & (states > State.DECISION.value)] = State.MAJORITY
    states[failed], labels[failed] = State.NO_RESPONSE, field.no_answer
    return Finals(field, rows, labels, states, given, decision_ids)


def find_breaches(rule: Rule, fields: list[Field], labels: list[Labels]) -> Mask:
    """Where the fields' labels, taken together, break the rule."""
    combinations, inverse = np.unique(np.column_stack(labels), axis=0, return_inverse=True)
    answers = (
        {f.key: f.decode(value) for f, value in zip(fields, row, strict=True) if value >= 0}
        for row in combinations.tolist()
    )
    return np.array([rule.is_broken_by(answer) for answer in answers], bool)[inverse.reshape(-1)]
