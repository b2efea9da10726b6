"""Array types, the check on label arrays, and the numbering and summing of distinct values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotation.errors import Refusal

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

MISSING = -1
FAILED = -2
"""A mapper tried, and gave no label."""


def read_labels(labels: ArrayLike, k: int, ndim: int = 1) -> Ints:
    """The labels as integers, with every negative value made MISSING."""
    array = np.asarray(labels)
    if array.ndim != ndim:
        raise Refusal(f"The labels have {array.ndim} dimensions. Give an array with {ndim}.")
    if array.size and (array.dtype.kind not in "iu" or array.max() > k):
        raise Refusal(f"A label is off the list. Use whole numbers below {k}, {k} for no answer and -1 for missing.")
    return np.maximum(array.astype(np.int64, copy=False), MISSING)


def widen(labels: NDArray[Any]) -> NDArray[Any]:
    """A field's values, as 64-bit integers unless they are numbers."""
    return labels if labels.dtype.kind == "f" else labels.astype(np.int64)


def divide(top: ArrayLike, bottom: ArrayLike, empty: float = np.nan) -> Floats:
    """top / bottom, and `empty` wherever bottom is not positive."""
    if isinstance(top, float | int) and isinstance(bottom, float | int):  # a page makes thousands of such calls
        return np.array(top / bottom if bottom > 0 else empty, float)
    quotient, positive = np.empty(np.broadcast(top, bottom).shape), np.greater(bottom, 0)
    if np.count_nonzero(positive) == positive.size:
        return np.divide(top, bottom, out=quotient)
    quotient.fill(empty)
    return np.divide(top, bottom, out=quotient, where=positive)


def number_values(values: NDArray[Any]) -> Ints:
    """Each value's place among the sorted distinct values."""
    if values.size and values.dtype.kind == "i" and values.min() >= 0 and values.max() < 4 * values.size:
        places: Ints = (np.bincount(values) > 0).cumsum(dtype=np.int64) - 1  # spares a sort
        return np.asarray(places[values])
    return np.unique(values, return_inverse=True)[1].astype(np.int64, copy=False)


def number_rows(columns: Iterable[Ints]) -> Ints:
    """Each row's place among the sorted distinct rows, for columns of small non-negative integers."""
    numbers = np.zeros(1, dtype=np.int64)
    for column in columns:
        numbers = number_values(numbers * (column.max(initial=0) + 1) + column)
    return numbers


def pick_examples(numbers: Ints) -> Ints:
    """One position for each of the numbers 0, 1, 2 and so on."""
    positions = np.zeros(numbers.max(initial=-1) + 1, dtype=np.int64)
    positions[numbers] = np.arange(len(numbers))
    return positions


def add_up(places: Ints, values: Floats | Bools, size: int | None = None) -> Floats:
    """For each row of `values`, its entries summed by place."""
    size = int(places.max(initial=0)) + 1 if size is None else size
    shifted = places + size * np.arange(len(values))[:, None]
    return np.bincount(shifted.ravel(), values.ravel(), size * len(values)).reshape(len(values), size).astype(float)


def list_spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For every position in each of these spans: which span it is in, and the position."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]
