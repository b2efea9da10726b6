"""A data frame of pairs: the systems on each side, their failures, and verdicts in both orders."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from adjudica._notebook import frames
from annotation.codebook import Codebook, Field
from annotation.codebook.pairs import TIE, VERDICTS
from annotation.errors import Refusal
from scoring.figures.pairs import PairScoring
from scoring.figures.rows import Group, Place
from scoring.stats.arrays import FAILED, MISSING, Bools, Ints
from scoring.stats.pairs import Matchups

SIDES = ("a", "b")


def check_arguments(book: Codebook, system: str | None, contrast: object, swapped: str | None) -> None:
    if not book.on_pairs and swapped:
        raise Refusal('Only pairs have a `swapped` order. Leave it out, or give `codebook="preference"`.')
    if book.on_pairs and system:
        raise Refusal("A pair has two systems, in the columns 'system_a' and 'system_b'. Leave `system` out.")
    if book.on_pairs and contrast:
        raise Refusal("Pairs have no contrasts. Score each side of it apart, with `where`.")


def read_names(frame: pd.DataFrame) -> list[list[str]]:
    """The systems on side A, and those on side B."""
    sides = [frames.read_texts(frame, f"system_{side}") for side in SIDES]
    for index, a, b in zip(frame.index, *sides, strict=True):
        if a == b or not (a and b):
            fault = f"has {a[:80]!r} on both sides" if a and b else "lacks a system"
            raise Refusal(f"The row {index!r} {fault}. A pair is of two different systems: mend it, or drop it.")
    return sides


def _number_systems(frame: pd.DataFrame) -> tuple[list[str], Ints]:
    sides = read_names(frame)
    numbers = {name: number for number, name in enumerate(sorted({*sides[0], *sides[1]}))}
    return list(numbers), np.array([[numbers[name] for name in side] for side in sides], np.int64).T


def read_failures(frame: pd.DataFrame) -> Bools:
    """Pairs x 2."""
    if "generation_failed" in frame and frames.read_flags(frame, "generation_failed").any():
        raise Refusal(
            "The side that failed forfeits a pair, and 'generation_failed' does not say which that is. "
            "Put 'generation_failed_a' and 'generation_failed_b' in its place."
        )
    columns = (f"generation_failed_{side}" for side in SIDES)
    return np.column_stack([frames.read_flags(frame, c) if c in frame else np.zeros(len(frame), bool) for c in columns])


def read_scoring(frame: pd.DataFrame, field: Field) -> PairScoring:
    names, systems = _number_systems(frame)
    return PairScoring.of(field, Matchups.of(systems, len(names), read_failures(frame)), names)


def group_systems(frame: pd.DataFrame) -> list[Group]:
    """Each system's pairs, on either side."""
    names, systems = _number_systems(frame)
    return [Group(np.flatnonzero((systems == number).any(axis=1)), Place(name)) for number, name in enumerate(names)]


def join_verdicts(given: NDArray[Any], swapped: NDArray[Any]) -> NDArray[Any]:
    """As `join_orders`, on values. An empty cell is an order that was not judged."""
    cases = [(given == FAILED) | (swapped == FAILED), given == MISSING, (swapped == MISSING) | (given == swapped)]
    return np.select(cases, [FAILED, swapped, given], VERDICTS.index(TIE))
