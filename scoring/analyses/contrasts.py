"""A contrast that a user asks for: which responses it pairs, and its table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotation.errors import Refusal
from annotation.labels.columns import group_rows
from annotation.matching import fold_name
from annotation.messages import Option
from annotation.text import count_of
from scoring.analyses.scope import Scope
from scoring.display.table import Cell, Line, Table
from scoring.figures.contrasts import CONTRAST, Pairing
from scoring.figures.definitions import Scoring
from scoring.figures.rows import Group, Place, Results, Row
from scoring.stats.arrays import MISSING, number_rows
from scoring.stats.statistic import Statistic


class Contrast(NamedTuple):
    key: str
    values: str
    """`A,B`, for A less B."""

    @classmethod
    def parse(cls, text: str) -> "Contrast":
        key, _, values = text.partition("=")
        if not key.strip() or "," not in values:
            raise Refusal(f"{text[:80]!r} is not a contrast. Write KEY=A,B, such as condition=natural,forced.")
        return cls(key.strip(), values)


def pair_responses(scope: Scope, contrast: Contrast, scoring: Scoring) -> tuple[Pairing, list[Group]]:
    """The pairing, and a group for each system and then for all of them. Conditions are never pooled.

    A group keeps its responses from outside the scope, which share their strata.
    """
    responses, key = scope.ledger.responses, fold_name(contrast.key)
    if responses.sides:
        instead = Option(": --by ATTRIBUTE scores each value apart, as is done for each condition.", ".")
        raise Refusal("A study of pairs has no contrasts", instead)
    if key == "system" or scope.is_tag(key):
        raise Refusal(f"A contrast is between two conditions or two values of an attribute, and {key!r} is neither.")
    column, parts = responses.column(contrast.key), contrast.values.split(",")
    # A value may itself hold a comma.
    cuts = [(",".join(parts[:n]).strip(), ",".join(parts[n:]).strip()) for n in range(1, len(parts))]
    named = next((cut for cut in cuts if set(cut) <= set(column.names)), cuts[0])
    first, second = (column.require(value, f"response has {contrast.key} =") for value in named)
    if first == second:
        raise Refusal(f"A contrast takes two different values, and both are {first!r}.")
    sides = np.select([column.equals(first), column.equals(second)], [0, 1], MISSING)
    sides[~(scope.within & scoring.key.given)] = MISSING
    apart = [responses.condition] * (key != "condition")
    systems = number_rows(each.codes for each in (responses.system, *apart))
    names = first or "(none)", second or "(none)"
    pairing = Pairing.of(names, sides, systems, responses.item.codes, responses.case.codes)
    if (pairing.sides < 0).all():
        raise Refusal(f"No system has responses to score under both {names[0]!r} and {names[1]!r}.")
    paired = np.isin(systems, systems[pairing.sides >= 0])
    own = group_rows(responses.system, *apart, within=paired)
    groups = [Group(rows, Place(name, "".join(condition) or None)) for (name, *condition), rows in own]
    pooled = (
        [Group(rows, Place(None, "".join(name) or None)) for name, rows in group_rows(*apart, within=paired)]
        if apart
        else [Group(np.flatnonzero(paired))]
    )
    return pairing, groups + pooled


def name_owner(place: Place) -> str:
    return place.name if place.system else place._replace(system="All systems").name


def tabulate_contrasts(results: Results, statistics: Sequence[Statistic]) -> Table:
    """Empty where none was asked for."""
    places = [figures.under(CONTRAST) for figures in results.by_place().values()]
    rows = [[own.find(each.key) for each in statistics] for own in places]

    def show(row: Row | None, cases: int | None) -> Cell:
        return Cell(
            row, notes=[f"on {count_of(row.cases, 'case')}"] if row and row.cases and row.cases != cases else []
        )

    lines: list[Line] = [
        [name_owner(a.place), Cell(a.cases), a, *(show(row, a.cases) for row in rest)] for a, *rest in rows if a
    ]
    titles = [each.title + " (points)" * (each.difference_unit == "points") for each in statistics]
    return Table(f"Contrast: {results.contrast}", ["System", "Cases", *titles], lines, style="dense")
