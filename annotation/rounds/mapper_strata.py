"""The strata that `sample --mapper` makes of a mapper's labels, for draws, forecasts and benchmarks. No Django.

A response's stratum depends on that response alone, so a top-up finds the same strata whatever was imported since.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotation.codebook import Field, MultipleField, NumberField, as_choice
from annotation.codebook.number import spell_number

BANDS = 5
MOST_STRATA = 15
"""Without gold. At two from each, 30 labels a system are always enough."""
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
