"""Columns of text held as small integers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from annotation.errors import NotFound, suggest
from annotation.matching import find_spelling
from annotation.storage.bulk import raw_batches

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
MISSING = -1
FAILED = -2
"""In an array of labels: a mapper tried, and gave none."""


def locate(known: Positions, wanted: Positions) -> Positions:
    """Where each of `wanted` is in `known`, which is sorted; -1 for one that is not there."""
    if not len(known):
        return np.full(len(wanted), -1)
    places = np.minimum(known.searchsorted(wanted), len(known) - 1)
    return np.where(known[places] == wanted, places, -1)


class Index:
    """Finds where an array holds given keys, at a cost that follows what is found."""

    def __init__(self, keys: Positions) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]

    def count(self, wanted: Positions) -> int:
        return int((self._sorted.searchsorted(wanted, "right") - self._sorted.searchsorted(wanted)).sum())

    def find(self, wanted: Positions) -> Positions:
        """In ascending order. `wanted` has no repeats."""
        starts, ends = self._sorted.searchsorted(wanted), self._sorted.searchsorted(wanted, "right")
        sizes = ends - starts
        return np.sort(self._order[np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)])


def natural_order(name: str) -> list[Any]:
    """Sorts `turn 2` before `turn 10`."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [[int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)], name]


@dataclass(frozen=True)
class Column:
    """`names[codes[i]]` is row i's value. An empty name is a missing value."""

    codes: Positions
    names: list[str]

    @classmethod
    def of(cls, values: Iterable[str]) -> "Column":
        seen: dict[str, int] = {}
        return cls(np.fromiter((seen.setdefault(value, len(seen)) for value in values), np.int64), list(seen))

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    def take(self, rows: Positions) -> "Column":
        return Column(self.codes[rows], self.names)

    def require(self, value: str, what: str) -> str:
        """The column's own spelling of a value that a user typed."""
        if (found := find_spelling(value, self.names)) is None:
            raise NotFound(f"No {what} {value!r}. {suggest(value, self.present())}")
        return found

    def equals(self, name: str) -> Mask:
        codes = [code for code, other in enumerate(self.names) if other == name]
        return np.isin(self.codes, codes)

    def find(self, names: Iterable[str]) -> Positions:
        """The rows that have one of these values, without a pass over the others."""
        codes, rows = self._index
        return rows.find(np.array([code for name in set(names) for code in codes.get(name, ())], np.int64))

    @cached_property
    def _index(self) -> tuple[dict[str, list[int]], Index]:
        codes: dict[str, list[int]] = {}
        for code, name in enumerate(self.names):
            codes.setdefault(name, []).append(code)
        return codes, Index(self.codes)

    def present(self) -> list[str]:
        return sorted((self.names[code] for code in np.unique(self.codes)), key=natural_order)


def group_rows(*columns: Column, within: Mask | None = None) -> Iterator[tuple[tuple[str, ...], Positions]]:
    """The rows of each combination of values, in natural order."""
    rows = np.arange(len(columns[0].codes)) if within is None else np.flatnonzero(within)
    combined = np.zeros(len(rows), np.int64)
    for column in columns:
        combined = np.unique(combined * len(column.names) + column.codes[rows], return_inverse=True)[1]
    order = np.argsort(combined, kind="stable")
    groups = np.split(rows[order], np.flatnonzero(np.diff(combined[order])) + 1) if len(rows) else []
    named = [(tuple(column[group[0]] for column in columns), group) for group in groups]
    yield from sorted(named, key=lambda pair: [natural_order(name) for name in pair[0]])


def load_columns(
    query: "QuerySet[Any]", numbers: tuple[str, ...], texts: tuple[str, ...] = ()
) -> tuple[list[Positions], list[Column]]:
    """Reads a query batch by batch, so that only the arrays stay in memory."""
    chunks: list[list[Positions]] = [[np.empty(0, np.int64)] for _ in numbers + texts]
    seen: list[dict[str, int]] = [{} for _ in texts]
    for batch in raw_batches(query.values_list(*numbers, *texts)):
        for index, values in enumerate(zip(*batch, strict=True)):
            if index >= len(numbers):
                known = seen[index - len(numbers)]
                for value in dict.fromkeys(values):
                    known.setdefault(value, len(known))
                values = tuple(map(known.__getitem__, values))
            chunks[index].append(np.array(values, np.int64))
    arrays = [np.concatenate(parts) for parts in chunks]
    columns = [Column(codes, list(names)) for codes, names in zip(arrays[len(numbers) :], seen, strict=True)]
    return arrays[: len(numbers)], columns
