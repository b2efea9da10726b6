"""Resampling of cases. Every statistic is a function of sums, so a resample is one matrix product."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.errors import Refusal
from scoring.stats.arrays import Bools, Floats, Ints, number_rows, number_values, pick_examples
from scoring.stats.statistic import Terms

RESAMPLES = 2000
CHUNK = 16_000  # draws held at once; this many stay in the processor's cache
KEPT_CASES = 1500  # draws for up to this many cases are kept, since a page's tables mostly share them
BLOCK = 250  # kept draws go through a product this many at a time
ONE_THREAD = 2**18  # OpenBLAS spreads a larger product over threads, which stall when the machine is busy
BINOMIAL_COST = 12  # one multinomial cell takes about as long as drawing this many cases one by one


@dataclass(frozen=True, eq=False)
class SecondLooks:
    """Final labels of which only a random share was checked by a second coder, because the first matched a mapper."""

    first: NDArray[Any]
    """The first coder's label, where a second look was left to chance; else negative."""
    chance: Floats
    marked: Bools
    """The chance fell on it."""

    def take(self, rows: Bools | Ints) -> "SecondLooks":
        return SecondLooks(self.first[rows], self.chance[rows], self.marked[rows])

    def keep(self, mask: Bools) -> "SecondLooks":
        """For labels that are final only there."""
        return replace(self, first=np.where(mask, self.first, -1))

    def undo(self, final: NDArray[Any]) -> NDArray[Any]:
        """The labels as they stood before the second looks that were left to chance."""
        return np.where((self.first >= 0) & (final >= 0), self.first, final)


@dataclass(frozen=True, eq=False)
class Design:
    """How responses are weighted and resampled, with one entry a response in each array."""

    cases: NDArray[np.integer[Any]] | None = None
    """The unit that is resampled. Without it, each response is its own case."""
    weights: Floats | None = None
    """Design weights, N/n. Only their proportions matter."""
    seed: int = 0
    resamples: int = RESAMPLES
    """0 gives values without intervals."""
    looks: SecondLooks | None = None
    """For a figure from final labels. `extend` applies them."""
    checked: float = 1
    """Once `extend` has applied second looks: the least chance of one."""

    def __post_init__(self) -> None:
        if self.weights is not None and not np.all(
            np.isfinite(self.weights) & (np.greater(self.weights, 0) | self.signed)
        ):
            raise Refusal("A design weight is not a positive number. Leave out responses that were not sampled.")
        if self.seed < 0 or self.resamples < 0:
            raise Refusal("The seed or the number of resamples is negative. Use 0 or more.")

    @property
    def signed(self) -> bool:
        """A negative weight may mark an entry that `extend` added, which is no response."""
        return self.checked < 1

    @cached_property
    def weighted(self) -> bool:
        """Whether some responses count for more than others."""
        return self.weights is not None and len(self.weights) > 0 and bool(np.ptp(self.weights) > 0)

    def take(self, rows: Bools | Ints) -> "Design":
        cases, weights = (None if a is None else np.asarray(a)[rows] for a in (self.cases, self.weights))
        return replace(self, cases=cases, weights=weights, looks=self.looks and self.looks.take(rows))

    def extend(self, final: NDArray[Any]) -> tuple[Ints, NDArray[Any], "Design"]:
        """Entries in place of responses: each one's response, its final label, and their design.

        A label that a second look overturned stands for 1/π like it, most of them unchecked. So it takes that many
        times its weight, and an entry with the first coder's label gives back all but its own.
        """
        rows, design = np.arange(len(final)), replace(self.cover(len(final)), looks=None)
        if not self.looks or (self.looks.first < 0).all():
            return rows, final, design
        overturned = np.flatnonzero(self.looks.marked & (self.looks.first >= 0) & (final >= 0))
        overturned = overturned[final[overturned] != self.looks.first[overturned]]
        design, lift = design.take(rows := np.concatenate([rows, overturned])), 1 / self.looks.chance[overturned]
        weights = np.ones(len(rows)) if design.weights is None else design.weights.astype(float)
        weights[overturned] *= lift
        weights[len(final) :] *= 1 - lift
        labels = np.concatenate([final, self.looks.first[overturned]])
        return rows, labels, replace(design, weights=weights, checked=float(self.looks.chance.min()))

    def cover(self, n: int) -> "Design":
        """This design for n responses, with the cases spelt out so that they keep their numbers in a subset."""
        if any(array is not None and np.shape(array) != (n,) for array in (self.cases, self.weights)):
            raise Refusal(f"Cases or weights do not fit the {n} responses. Give one entry for each response.")
        return replace(self, cases=np.arange(n)) if self.cases is None else self


@dataclass(frozen=True, eq=False)
class Resampled:
    """Sums: of the data, of each resample, and of each distinct case, of which there are `copies`."""

    total: Floats
    draws: Floats
    cases: Terms
    copies: Ints


def resample(cells: Ints, terms: Terms, design: Design) -> Resampled:
    """Sums row `cells[i]` of the terms, weighted, over the responses i and over resamples of their cases.

    The draws depend on the seed and on what the cases hold, not on their order or their numbers.
    """
    cases = np.arange(len(cells)) if design.cases is None else number_values(np.asarray(design.cases))
    weights = np.asarray(design.weights, dtype=float) if design.weighted else np.ones(len(cells))
    alike = _number_cases(number_rows([cells, number_values(weights)]) if design.weighted else cells, cases)
    examples, copies = pick_examples(alike), np.bincount(alike)
    rows = np.flatnonzero(examples[alike[cases]] == cases)
    sums = terms.mix(Terms.gather(alike[cases[rows]], cells[rows], weights[rows], (len(copies), terms.shape[0])))
    return Resampled(sums.add_up(copies.astype(float)), _draw_sums(sums, copies, design), sums, copies)


def _draw_tags(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


_FIRST_TAGS = _draw_tags(2048)  # seeding a generator for each figure would cost more than using it


def _number_cases(kinds: Ints, cases: Ints) -> Ints:
    """Gives one number to the cases that hold the same kinds of response."""
    # A sum of random 64-bit tags identifies a multiset without building a cases x kinds table.
    tags = _FIRST_TAGS if kinds.max() < len(_FIRST_TAGS) else _draw_tags(kinds.max() + 1)
    hashes = np.zeros(cases.max() + 1, dtype=np.uint64)
    np.add.at(hashes, cases, tags[kinds])
    return number_values(hashes)


def _draw_sums(sums: Terms, copies: Ints, design: Design) -> Floats:
    """A row for each resample, where row i of `sums` stands for copies[i] cases."""
    draws, size, start = np.zeros((design.resamples, sums.shape[1]), order="F"), int(copies.sum()), 0
    chunks: Iterable[NDArray[np.integer[Any]]] = ()
    if BINOMIAL_COST * len(copies) < size:
        rng = np.random.default_rng((design.seed, 0))
        chunks = (rng.multinomial(size, copies / size, rows) for rows in _split(len(draws), len(copies)))
    elif len(draws):
        sums = sums.mix(Terms.one_hot(np.repeat(np.arange(len(copies)), copies), len(copies)))
        chunks = (_recall_counts if size <= KEPT_CASES else _draw_counts)(size, design.seed, len(draws))
    step = ONE_THREAD // max(sums.dense_size, 1) or len(draws)
    for counts in chunks:
        for first in range(0, len(counts), step):
            block = counts[first : first + step]
            draws[start : start + len(block)] = sums.add_up(block.astype(float))
            start += len(block)
    return draws


def _draw_counts(size: int, seed: int, resamples: int) -> Iterator[Ints]:
    """How often each case is drawn in each resample, a few resamples at a time."""
    rng = np.random.default_rng((seed, 0))
    for rows in _split(resamples, size):
        drawn = rng.integers(size, size=(rows, size))
        drawn += size * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size)


@lru_cache(maxsize=8)
def _recall_counts(size: int, seed: int, resamples: int) -> tuple[NDArray[np.uint8], ...]:
    # A case is drawn about once a resample; the chance of 256 times is below 1 / 256!.
    counts = np.vstack([chunk.astype(np.uint8) for chunk in _draw_counts(size, seed, resamples)])
    return tuple(np.array_split(counts, -(-resamples // BLOCK)))


def _split(resamples: int, width: int) -> list[int]:
    step = max(CHUNK // width, 8)
    return [min(step, resamples - start) for start in range(0, resamples, step)]
