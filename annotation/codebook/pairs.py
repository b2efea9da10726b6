"""Verdicts on a pair of responses, and how they follow the order in which its sides were shown."""

from collections.abc import Mapping
from typing import TypeVar

from annotation.codebook.choice import ChoiceField
from annotation.codebook.fields import Field

A, TIE, B = VERDICTS = ("A", "tie", "B")
AS_GIVEN, SWAPPED = "AB", "BA"
"""The orders of showing a pair's sides, which are the keys of `Rating.orders`."""
Verdict = TypeVar("Verdict", str, str | None)


def check_verdict(field: Field) -> None:
    if not isinstance(field, ChoiceField) or field.codes != VERDICTS or any(x.off_scale for x in field.labels):
        raise ValueError(
            f"the sides of a pair are shuffled, so {field.key!r} must be one verdict out of the label codes "
            f"{A!r}, {TIE!r} and {B!r}, in that order. Their names and aliases are free"
        )


def name_pair(system_a: str, system_b: str) -> str:
    return f"{system_a} vs {system_b}"


def turn(code: Verdict) -> Verdict:
    """The same verdict, with the sides the other way round."""
    return B if code == A else A if code == B else code


def turn_values(values: Mapping[str, Verdict], swapped: bool = True) -> dict[str, Verdict]:
    """From the order shown to the order stored, or back."""
    return {key: turn(code) if swapped else code for key, code in values.items()}


def join_orders(orders: Mapping[str, Mapping[str, str | None]]) -> dict[str, str | None]:
    """One verdict a field, from verdicts that are already turned back.

    Orders that disagree make a tie. A failure in either is a failure, since the other alone carries the position bias.
    """
    given: dict[str, set[str | None]] = {}
    for values in orders.values():
        for key, code in values.items():
            given.setdefault(key, set()).add(code)
    return {key: None if None in codes else TIE if len(codes) > 1 else codes.pop() for key, codes in given.items()}
