"""Figures across groups: medians, quartiles, and the difference between two sets of groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotation.errors import Refusal, suggest
from scoring.figures import Group, Row
from scoring.mix.rows import Measure
from scoring.results import Scope
from scoring.stats.arrays import Bools
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate
from scoring.stats.mix import compare_medians, measure_quartiles

_YES, _NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n", ""}
_QUARTILES = {"q1": "first quartile", "median": "median", "q3": "third quartile"}


def read_sets(scope: Scope, groups: Sequence[Group], names: Sequence[str]) -> dict[str, Bools]:
    """Which groups each of two sets holds. One set alone is compared with the rest."""
    if names and not groups:
        raise Refusal("Sets are made of groups. Say what to group by, with --by ATTRIBUTE.")
    if len(names) > 2 or len(set(names)) < len(names):
        raise Refusal("Compare two different sets of groups, or one with the rest.")
    sets = {name: _read_set(scope, groups, name) for name in names}
    if len(names) == 1:
        sets[f"not {names[0]}"] = ~sets[names[0]]
    if empty := [name for name, members in sets.items() if not members.any()]:
        raise Refusal(f"No group is in the set {empty[0]!r}, so there is nothing to compare. Choose another.")
    return sets


def _read_set(scope: Scope, groups: Sequence[Group], name: str) -> Bools:
    attribute, equals, value = name.partition("=")
    column = scope.ledger.responses.column(attribute)
    if equals and value not in column.names:
        raise Refusal(f"No item has {attribute} = {value!r}. {suggest(value, column.present())}")
    if not equals and (odd := [text for text in column.present() if text.casefold() not in _YES | _NO]):
        raise Refusal(f"{attribute!r} is not a yes-or-no attribute. Name a value, as in {attribute}={odd[0][:80]}.")
    inside = np.array([text == value if equals else text.casefold() in _YES for text in column.names])[column.codes]
    for group in groups:
        if inside[group.rows].any() != inside[group.rows].all():
            raise Refusal(
                f"Only some items of {group.group!r} are in {name!r}. "
                "A set holds whole groups, so use an attribute that is the same throughout each."
            )
    return np.array([inside[group.rows[0]] for group in groups])


def summarise_groups(
    measure: Measure, ending: str, figures: Sequence[Row], sets: dict[str, Bools], design: Design
) -> list[Row]:
    """`figures` has the measure for each group. Leaving out a group without one could move a median, so none is."""
    values, rows = np.array([row.value for row in figures], float), []

    def make_row(name: str | None, part: str, words: str, estimate: Estimate) -> Row:
        place = Group(np.empty(0, np.int64), group=name)
        return place.make_estimate(measure.name(f"_{part}{ending}"), f"{measure.title}, {words}", estimate)

    def explain_gaps(members: Bools) -> Estimate | None:
        gaps, count = int(np.isnan(values[members]).sum()), int(members.sum())
        return Estimate(None, n=count, reason=f"No figure for {gaps:,} of the {count:,} groups.") if gaps else None

    for name, members in [(None, np.ones(len(values), bool)), *sets.items()]:
        gap = explain_gaps(members)
        quartiles = [gap] * 3 if gap else measure_quartiles(values[members], design)
        rows += [make_row(name, *part, each) for part, each in zip(_QUARTILES.items(), quartiles, strict=True)]
    if sets:
        (name, first), (other, second) = sets.items()
        difference = explain_gaps(first | second) or compare_medians(values, first, second, design)
        row = make_row(name, "difference", f"median of {name} minus median of {other}", difference)
        rows.append(replace(row, versus=other, unit="points"))
    return rows
