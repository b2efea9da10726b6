"""The strata that `sample --mapper` makes of a mapper's labels, for draws, forecasts and benchmarks. No Django.

A response's stratum depends on that response alone, so a top-up finds the same strata whatever was imported since.
A pair's depends on the sample too, so there a top-up is told the earlier strata.
"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotation.codebook import Field, MultipleField, NumberField, as_choice
from annotation.codebook.number import spell_number
from annotation.codebook.pairs import name_pair
from annotation.rounds.allocation import MINIMUM

BANDS = 5
MOST_STRATA = 15
"""Without gold. At two from each, 30 labels a system are always enough."""
BY_SIDE = "mapper says side "
"""In the names of pairs' strata that are not by match-up."""
_BAND = re.compile(r"(.*?)mapper gives (under )?(-?[0-9]+(?:\.[0-9]+)?)(?:$| to | or more| · )")
Numbered = tuple[NDArray[np.int64], list[str]]


def stratify(field: Field, values: NDArray[Any], has_gold: ArrayLike = False, right: ArrayLike = False) -> Numbered:
    """Each response's stratum among those of the same gold, and the strata's names.

    With gold it is whether the mapper's label is `right`; without, what the mapper gave. Where that is nothing, the
    stratum has no meaning.
    """
    given = np.maximum(values, 0)
    if isinstance(field, NumberField):
        numbers, names = _find_bands(field, given)
    elif isinstance(field, MultipleField):
        numbers, names = _join_neighbours(*_find_lone_labels(field, given))
    else:
        titles = list(map(field.title_of, as_choice(field).outcomes))
        numbers, names = _join_neighbours(given.astype(np.int64), titles)
    names = ["mapper differs", "mapper gives gold", *(f"mapper gives {name}" for name in names)]
    return np.where(has_gold, right, 2 + numbers), names


class PairStrata(NamedTuple):
    """The two ways to stratify pairs. A stratum is 3 x its match-up + its verdict, where match-up 0 is any."""

    coarse: NDArray[np.int64]
    """By the verdict alone."""
    fine: NDArray[np.int64]
    """By match-up, and by which of its systems wins, since side A is arbitrary."""
    threshold: int
    """The fewest draws that allow the fine ones."""

    def choose(self, wanted: int) -> NDArray[np.int64]:
        return self.fine if wanted >= self.threshold else self.coarse


def stratify_pairs(
    systems: NDArray[np.int64], verdicts: NDArray[Any], within: ArrayLike = 0, taken: ArrayLike = False
) -> PairStrata:
    """For the pairs that one draw chooses among. `systems` is pairs x 2, and any verdict but A or B is a tie.

    The strata will be crossed with those that the pairs are `within` already, and `taken` is what is drawn. Match-ups
    are allowed where their minimums take at most half the sample, so that allocation stays near proportional.
    """
    low, high = np.sort(systems, axis=1).T
    matchups, verdicts = high * (high - 1) // 2 + low + 1, np.where(np.isin(verdicts, (0, 2)), verdicts, 1)
    fine = 3 * matchups + np.where(systems[:, 0] == low, verdicts, 2 - verdicts)
    _, first, others = np.unique(np.broadcast_to(within, len(fine)), return_index=True, return_inverse=True)
    # A stratum that lies within one match-up stays in its terms: to split it by side would only thin it.
    mixed = np.bincount(others, matchups != matchups[first][others]) > 0
    coarse, taken = np.where(mixed[others], verdicts, fine), np.broadcast_to(taken, len(fine))

    def count_minimums(strata: NDArray[np.int64]) -> tuple[int, int]:
        """In all, and still to draw."""
        crossed = np.unique(strata * len(first) + others, return_inverse=True)[1]
        least = np.minimum(np.bincount(crossed), MINIMUM)
        return int(least.sum()), int(np.maximum(least - np.bincount(crossed, taken), 0).sum())

    least, lacking = count_minimums(fine)
    cheaper = lacking < count_minimums(coarse)[1]
    return PairStrata(coarse, fine, lacking if cheaper else max(lacking, 2 * least - int(taken.sum())))


def name_pair_strata(strata: NDArray[np.int64], systems: NDArray[np.int64], names: Sequence[str]) -> Numbered:
    """Numbered from 0."""
    distinct, first, numbers = np.unique(strata, return_index=True, return_inverse=True)
    titles = []
    for stratum, couple in zip(distinct.tolist(), np.sort(systems[first], axis=1).tolist(), strict=True):
        a, b = (names[system] for system in couple) if stratum >= 3 else ("side A", "side B")
        verdict = (f"{a} wins", "tie", f"{b} wins")[stratum % 3]
        titles.append(f"{name_pair(a, b)} · " * (stratum >= 3) + f"mapper says {verdict}")
    return numbers, titles


def _find_bands(field: NumberField, values: NDArray[Any]) -> Numbered:
    """Of equal width, so a scale of five points or fewer has one for each."""
    cuts = np.linspace(*field.bounds, BANDS + 1)[1:-1].round(9)
    ends = [spell_number(cut) for cut in cuts.tolist()]
    names = [f"under {ends[0]}", *(f"{a} to under {b}" for a, b in pairwise(ends)), f"{ends[-1]} or more"]
    labels = sorted((label.code for label in field.labels), key=lambda code: field.encode(code) or 0)
    bands = cuts.searchsorted(field.scores(np.array([field.encode(code) for code in labels], float)), "right")
    for band, own in groupby(zip(bands.tolist(), labels, strict=True), lambda pair: pair[0]):
        names[band] = _name_run([code for _, code in own])
    return cuts.searchsorted(field.scores(values), "right"), names


def place_band(name: str) -> tuple[str, float]:
    """From a stratum's stored name: what comes before its band, and where that starts. With no band, the whole name."""
    if not (band := _BAND.match(name)):
        return name, 0
    return band[1], -np.inf if band[2] else float(band[3])


def _find_lone_labels(field: MultipleField, values: NDArray[Any]) -> Numbered:
    """None, each label by itself, and several. Every combination would leave most strata all but empty."""
    lone = np.array([0, *(1 << place for place in range(len(field.labels) + 1))])
    names = ["none of the labels", *(f"only {label.title}" for label in field.labels), "no answer", "several labels"]
    return np.where(np.isin(values, lone), lone.searchsorted(values), len(lone)), names


def _join_neighbours(numbers: NDArray[np.int64], names: list[str]) -> Numbered:
    size = -(-len(names) // MOST_STRATA)
    return numbers // size, [" or ".join(names[start : start + size]) for start in range(0, len(names), size)]


def _name_run(codes: Sequence[str]) -> str:
    return codes[0] if len(codes) == 1 else f"{codes[0]} to {codes[-1]}"
