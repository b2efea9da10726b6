"""Rows of a contrast between two conditions, or two values of an attribute: for each system, and pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotation.messages import Message
from annotation.text import count_of
from scoring.figures.corrected import Corrected, ThreeScores, correct_both_ways, read_mapper, rename_raw
from scoring.figures.definitions import Scoring
from scoring.figures.differences import NOTHING_SHARED, PARTIAL, Side, observe_shared
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import Group, Key, Results, Row, list_some, make_estimate
from scoring.figures.weighting import Labelling
from scoring.stats.arrays import MISSING, Bools, Ints, number_rows
from scoring.stats.estimation import Estimate, compare
from scoring.stats.statistic import Statistic

CONTRAST = "contrast"


@dataclass(frozen=True, eq=False)
class Pairing:
    """Arrays line up with all the responses."""

    first: str
    second: str
    sides: Ints
    """0 for the first, 1 for the second, and MISSING for a response that is in neither, or has no partner."""
    units: Ints
    """Partners share one."""
    paired_by: str
    """`item`, `case`, or nothing where the two sides share neither."""
    unpaired: int
    """How many were left out for want of a partner."""

    @classmethod
    def of(cls, names: tuple[str, str], sides: Ints, systems: Ints, items: Ints, cases: Ints) -> "Pairing":
        """Within each system: by item if any is on both sides, or failing that by case."""
        for paired_by, codes in (("item", items), ("case", cases), ("", 0 * cases)):  # noqa: B007
            units = number_rows([systems, codes])
            if (paired := np.isin(units, np.intersect1d(units[sides == 0], units[sides == 1]))).any():
                break
        return cls(*names, np.where(paired, sides, MISSING), units, paired_by, int(((sides >= 0) & ~paired).sum()))

    def name(self, statistic: Statistic) -> str:
        return f"{statistic.title}, {self.first} less {self.second}"


def describe_pairing(pairing: Pairing) -> Results:
    warnings = []
    if not pairing.paired_by:
        warnings.append(f"{pairing.first} and {pairing.second} share no case, so their contrast is not paired.")
    if pairing.unpaired:
        warnings.append(
            f"The contrast leaves out {count_of(pairing.unpaired, 'response')} whose system has none on the other side"
            + f" for the same {pairing.paired_by}" * bool(pairing.paired_by)
            + "."
        )
    return Results(warnings=warnings, contrast=f"{pairing.first} less {pairing.second}")


def measure_contrasts(scoring: Scoring, labelling: Labelling, pairing: Pairing, groups: Sequence[Group]) -> Results:
    """`contrast:STATISTIC`, with Student's t over cases."""
    results, given = Results(), scoring.key.given
    for group in groups:
        a, b = (Side(group.keep(given & (pairing.sides == n)), scoring.key, labelling, pairing.units) for n in (0, 1))
        first, second, weighted = observe_shared(a, b)
        for each in scoring.statistics:
            gap = Estimate(None, reason=NOTHING_SHARED)
            if first.n and second.n:
                gap = compare(each, first, second, clustered=False)
            row = make_estimate(group.place, Key(each.key, under=(CONTRAST,)), pairing.name(each), gap)
            details = {"unit": each.difference_unit, "basis": "sample" if weighted else None}
            results.rows.append(row.amend(versus=pairing.second, method=row.method and CONTRAST, **details))
        if first.n and second.n and not (a.stands and b.stands):
            results.warnings = [PARTIAL]
    return results.mark(field=scoring.field.key, seed=labelling.design.seed)


def correct_contrasts(
    scoring: Scoring,
    evidence: Evidence,
    pairing: Pairing,
    groups: Sequence[Group],
    within: Bools,
    remedies: Remedies,
    seed: int,
) -> Corrected:
    """The two sides may share strata, so a contrast is one statistic on their joint sample."""
    raw = measure_contrasts(scoring, read_mapper(evidence, seed), pairing, groups).by_place()
    statistics = [replace(each, title=pairing.name(each)) for each in scoring.statistics]
    results, both = Corrected(contrasts={each.key: [] for each in statistics}), evidence.contrast(pairing.sides)
    blocked: dict[str, list[str]] = {}

    def file(row: Row) -> Row:
        return row.amend(key=replace(row.key, under=(CONTRAST,)), versus=pairing.second)

    for group in groups:
        place = group.place
        system, people = correct_both_ways(statistics, both.take(group.rows), place, within[group.rows], remedies, seed)
        if system.obstacle and place.system:
            blocked.setdefault(system.obstacle, []).append(place.name)
        for each in statistics:
            (alone, their_bounds), (row, bounds) = people.make_rows(each), system.make_rows(each)
            mapper = rename_raw(raw[place].under(CONTRAST)[each.key])
            three = ThreeScores(mapper, file(alone), [*map(file, their_bounds)], file(row), [*map(file, bounds)])
            results.contrasts[each.key].append(three)
            results.rows += three.rows
    results.warnings = [Message(f"No corrected contrast for {list_some(own)}. ", why) for why, own in blocked.items()]
    return results.mark(field=scoring.field.key, seed=seed)
