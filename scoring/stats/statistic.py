"""A statistic: what each response adds to some sums, and a function of those sums.

A response's *cell* is all that a statistic reads of it: a short row of numbers, such as (gold, label).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoring.stats.arrays import Floats, Ints, divide, list_spans, number_values, pick_examples

Cells = NDArray[Any]
Unit = Literal["share", "coefficient", "points", "count", "seconds", "number"]

SPARSE_COST = 25  # a sparse product spends as long on one entry as a dense one does on this many
NARROW = 32  # up to this many columns, a dense product is the quicker whatever they hold


@dataclass(frozen=True, eq=False)
class Terms:
    """A sparse matrix with a row for each cell and a column for each sum. Entries are in the order of their columns."""

    rows: Ints
    columns: Ints
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def gather(cls, rows: Ints, columns: Ints, values: ArrayLike, shape: tuple[int, int]) -> "Terms":
        """Entries at one place are added."""
        places = number_values(columns.astype(np.int64) * shape[0] + rows)
        sums = np.bincount(places, np.full(len(rows), values, float)).astype(float, copy=False)
        first = pick_examples(places)[kept := sums != 0]
        return cls(rows[first], columns[first], sums[kept], shape)

    @classmethod
    def one_hot(cls, columns: Ints, width: int, values: ArrayLike = 1) -> "Terms":
        """Each row's value in its own column, or nowhere if that is not one of the `width`."""
        given = np.full(len(columns), values, float)
        (rows,) = ((columns >= 0) & (columns < width) & (given != 0)).nonzero()
        rows = rows[columns[rows].argsort(kind="stable")]
        return cls(rows, columns[rows], given[rows], (len(columns), width))

    @classmethod
    def join(cls, blocks: Sequence["Terms | ArrayLike"], height: int) -> "Terms":
        """Side by side. An array or a number makes one column."""
        parts = [block if isinstance(block, Terms) else cls._make_column(block, height) for block in blocks]
        starts = [0, *accumulate(part.shape[1] for part in parts)]
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.columns + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.values for part in parts]),
            (height, int(starts[-1])),
        )

    @classmethod
    def _make_column(cls, values: ArrayLike, height: int) -> "Terms":
        column = np.full(height, values, float)
        (rows,) = column.nonzero()
        return cls(rows, np.zeros(len(rows), np.int64), column[rows], (height, 1))

    @cached_property
    def transposed(self) -> "Terms":
        order = np.argsort(self.rows, kind="stable")
        return Terms(self.columns[order], self.rows[order], self.values[order], self.shape[::-1])

    def take_dense(self, rows: slice, columns: slice) -> Floats:
        top, bottom, _ = rows.indices(self.shape[0])
        kept = (
            (self.rows >= top) & (self.rows < bottom) & (self.columns >= columns.start) & (self.columns < columns.stop)
        )
        dense = np.zeros((bottom - top, columns.stop - columns.start))
        dense[self.rows[kept] - top, self.columns[kept] - columns.start] = self.values[kept]
        return dense

    def column(self, index: int) -> Floats:
        span = slice(self.columns.searchsorted(index), self.columns.searchsorted(index + 1))
        return np.bincount(self.rows[span], self.values[span], self.shape[0]).astype(float)

    def add_up(self, weights: Floats) -> Floats:
        """The sums, for a weight on each row or for a stack of such weights."""
        full, matrix, layers = self._parts
        if len(full) == self.shape[1]:
            return weights @ matrix
        stack = np.ascontiguousarray(weights.reshape(-1, self.shape[0]).T, float)
        sums = np.zeros((self.shape[1], stack.shape[1]))
        sums[full] = matrix.T @ stack
        for layer in layers:
            sums[self.columns[layer]] += stack[self.rows[layer]] * self.values[layer, None]
        return sums.T.reshape(*weights.shape[:-1], self.shape[1])

    def mix(self, weights: "Terms") -> "Terms":
        """The matrix product `weights @ self`."""
        by_row = self.transposed
        starts = np.searchsorted(by_row.columns, np.arange(self.shape[0] + 1))
        owners, entries = list_spans(starts[weights.columns], np.diff(starts)[weights.columns])
        values = weights.values[owners] * by_row.values[entries]
        return Terms.gather(weights.rows[owners], by_row.rows[entries], values, (weights.shape[0], self.shape[1]))

    @property
    def dense_size(self) -> int:
        return self._parts[1].size

    @cached_property
    def _parts(self) -> tuple[Ints, Floats, list[Ints]]:
        """The fuller columns, as a dense matrix; and the other entries, in layers that hold no column twice."""
        lengths = np.bincount(self.columns, minlength=self.shape[1])
        full = (SPARSE_COST * lengths >= self.shape[0]) | (self.shape[1] <= NARROW)
        dense, matrix = full[self.columns], np.zeros((self.shape[0], int(full.sum())))
        matrix[self.rows[dense], (full.cumsum() - 1)[self.columns[dense]]] = self.values[dense]
        starts = (lengths.cumsum() - lengths)[~full]
        layers = [starts[lengths[~full] > depth] + depth for depth in range(lengths[~full].max(initial=0))]
        return np.flatnonzero(full), matrix, layers


def divide_sums(sums: Floats) -> Floats:
    """Part over whole."""
    return divide(sums[..., 1], sums[..., 0])


@dataclass(frozen=True, eq=False)
class Statistic:
    """`terms` takes the cells' columns, and gives the columns to be summed.

    The first is a response's size, which is 0 where it does not count. `value` takes the sums, or a stack of them,
    and gives NaN where it is undefined; scaling all the sums must not change it. By default it is the second sum over
    the first. Statistics that share their `terms` function share the work of resampling.
    """

    key: str
    title: str
    terms: Callable[..., Sequence[Terms | ArrayLike]]
    value: Callable[[Floats], Floats] = divide_sums
    gradient: Callable[[Floats], Floats] | None = None
    """Of `value`. Without it, differences are taken."""
    meaning: str = ""
    unit: Unit = "share"
    bounds: tuple[float, float] = (0.0, 1.0)
    share: bool = False
    """It is a share of the responses, or a mean on a bounded scale, and takes a binomial interval."""
    scale: tuple[float, float] = (0.0, 1.0)
    """Of a mean: the interval is that of its share of this."""
    stray: float = np.inf
    """Of a mean: how far past the most extreme in a sample an uncoded response is taken to lie, at most."""
    counts: bool = False
    """It counts responses. Where it is a ratio, its part and whole are reported."""
    linearised: bool = False
    """Its interval is Student's, from its gradient, since resamples would be costly or often leave it undefined."""
    higher_is_better: bool = False
    empty: str = "No response counts towards it."
    undefined: str = "These responses give it no value."

    @property
    def is_ratio(self) -> bool:
        return self.value is divide_sums

    @property
    def difference_bounds(self) -> tuple[float, float]:
        return self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]

    @property
    def difference_unit(self) -> Unit:
        return "points" if self.bounds == (0, 1) and self.unit != "number" else "number"

    @property
    def largest_change(self) -> float:
        """Of a share or a mean: how far a second look that was not taken could move one response."""
        return min(self.scale[1] - self.scale[0], self.stray)

    def to_share(self, values: ArrayLike) -> Floats:
        return np.asarray(np.subtract(values, self.scale[0]) / (self.scale[1] - self.scale[0]))

    def from_share(self, shares: ArrayLike) -> Floats:
        return self.confine(self.scale[0] + np.multiply(shares, self.scale[1] - self.scale[0]))

    def confine(self, values: ArrayLike) -> Floats:
        """Within the bounds. np.clip takes several times as long over one number."""
        return np.asarray(np.minimum(np.maximum(values, self.bounds[0]), self.bounds[1]))

    def read(self, cells: Cells) -> Terms:
        return Terms.join(self.terms(*cells.T), len(cells))

    def differentiate(self, sums: Floats) -> Floats:
        """The gradient, in the shape of the sums; 0 where the value is undefined."""
        if self.gradient:
            return np.nan_to_num(self.gradient(sums))
        if self.is_ratio:
            return np.nan_to_num(divide(np.stack([-self.value(sums), np.ones(sums.shape[:-1])], -1), sums[..., :1]))
        up = 1e-6 * np.abs(sums[..., :1]) * np.ones_like(sums)
        down = np.where((sums >= 0) & (sums < up), 0, up)  # the value may have no meaning where a count is negative
        above, below = (
            self.value(sums[..., None, :] + step[..., None] * np.eye(sums.shape[-1])) for step in (up, -down)
        )
        return np.nan_to_num(divide(above - below, up + down))


def share(
    key: str, title: str, part: Callable[..., ArrayLike], whole: Callable[..., ArrayLike] | None = None, **details: Any
) -> Statistic:
    """Of the responses whose cell meets `whole`, by default all, the share that also meets `part`."""

    def terms(*cell: Cells) -> tuple[ArrayLike, ArrayLike]:
        counted = whole(*cell) if whole else True
        return counted, np.logical_and(counted, part(*cell))

    return Statistic(key, title, terms, **{"share": True, "counts": True, **details})


def difference(first: Statistic, second: Statistic) -> Statistic:
    """One less the other, on the same responses. They are ratios, or else they share their terms."""

    def terms(*cell: Cells) -> tuple[ArrayLike, ...]:
        both: list[Any] = [*first.terms(*cell), *second.terms(*cell)]
        return np.logical_or(both[0], both[2]), *both

    def split(sums: Floats) -> list[Floats]:
        return np.split(sums[..., 1:], 2, -1) if first.is_ratio else [sums, sums]

    def value(sums: Floats) -> Floats:
        a, b = split(sums)
        return np.asarray(first.value(a) - second.value(b))

    def gradient(sums: Floats) -> Floats:
        a, b = (each.differentiate(own) for each, own in zip((first, second), split(sums), strict=True))
        return np.concatenate([0 * sums[..., :1], a, -b], axis=-1) if first.is_ratio else a - b

    details: dict[str, Any] = {"unit": first.difference_unit, "bounds": first.difference_bounds, "linearised": True}
    details |= {"terms": terms} if first.is_ratio else {}
    return replace(first, value=value, gradient=gradient, share=False, counts=False, **details)


def contrast(statistic: Statistic) -> Statistic:
    """Its value on one side less that on the other, over cells whose first column is 2 x the original + the side."""

    def terms(marked: Cells, *rest: Cells) -> tuple[Floats, Terms]:
        contexts, sides = np.divmod(marked.astype(np.int64), 2)
        own = Terms.join(statistic.terms(contexts, *rest), len(marked))
        height, width = own.shape
        both = Terms.gather(own.rows, own.columns + width * sides[own.rows], own.values, (height, 2 * width))
        return own.column(0) / 2, both

    def value(sums: Floats) -> Floats:
        first, second = (np.clip(statistic.value(side), *statistic.bounds) for side in np.split(sums[..., 1:], 2, -1))
        return np.asarray(first - second)

    def gradient(sums: Floats) -> Floats:
        first, second = map(statistic.differentiate, np.split(sums[..., 1:], 2, -1))
        return np.concatenate([0 * sums[..., :1], first, -second], axis=-1)

    details: dict[str, Any] = {"unit": statistic.difference_unit, "bounds": statistic.difference_bounds}
    return replace(statistic, terms=terms, value=value, gradient=gradient, share=False, **details)
