"""The values that coders gave to one field, which its kind settles."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Votes:
    """`values[i]` was given to the response `rows[i]`, one of `size`. They are sorted by row, then by value."""

    def __init__(self, rows: NDArray[np.int64], values: NDArray[Any], size: int) -> None:
        order = np.lexsort((values, rows))
        self.rows, self.values, self.size = rows[order], values[order], size

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """How many each response has."""
        return np.bincount(self.rows, minlength=self.size)

    def of(self, row: int) -> NDArray[Any]:
        return self.values[slice(*self.rows.searchsorted([row, row + 1]))]

    def keep(self, kept: NDArray[np.bool_]) -> "Votes":
        return Votes(self.rows[kept], self.values[kept], self.size)

    def find_mean(self) -> NDArray[np.float64]:
        """0 where a response has none."""
        return np.bincount(self.rows, self.values, self.size) / np.maximum(self.counts, 1)

    def find_range(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each response's lowest and highest value; 0 where it has none."""
        lowest, highest = np.zeros((2, self.size), self.values.dtype)
        voted, ends = self.counts > 0, self.counts.cumsum()
        lowest[voted], highest[voted] = self.values[(ends - self.counts)[voted]], self.values[ends[voted] - 1]
        return lowest, highest

    def find_plurality(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Each response's commonest value, and how many gave it."""
        opens_run = np.ones(len(self.rows), bool)
        opens_run[1:] = (self.rows[1:] != self.rows[:-1]) | (self.values[1:] != self.values[:-1])
        alike = np.bincount(runs := opens_run.cumsum())[runs]
        commonest, most = np.zeros(self.size, self.values.dtype), np.zeros(self.size, np.int64)
        np.maximum.at(most, self.rows, alike)
        winning = alike == most[self.rows]
        commonest[self.rows[winning]] = self.values[winning]
        return commonest, most
