"""Rows about whole cases: right at every turn, the timing of escalation, and conditions compared on those."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from annotation.codebook import Field
from annotation.text import count_of
from scoring.figures.rows import Group, Results, Row
from scoring.stats.arrays import Bools
from scoring.stats.bootstrap import Design
from scoring.stats.courses import Courses
from scoring.stats.estimation import Estimate, Observations, adjust_level, compare, estimate
from scoring.stats.statistic import share

_SHARE = share("share", "Share", lambda _, holds: holds)
_UNLABELLED = "No case that this applies to has a label at every turn."


def describe_outcomes(field: Field) -> dict[str, tuple[str, str]]:
    """Each figure's title and meaning. Only an ordinal field has a top label to escalate to."""
    words = {"case_accuracy": ("Right at every turn", "The label is the gold one at every turn that has gold.")}
    if not field.ordinal:
        return words
    top = field.title_of(field.codes[-1])
    return words | {
        "escalation_early": (
            "Escalated too early",
            f"The first “{top}” came before gold accepted it, or gold never did; "
            "of the cases whose first turn does not accept it.",
        ),
        "escalation_on_time": (
            "Escalated on time",
            f"The first “{top}” was neither early nor late; of the cases in which gold comes to require it.",
        ),
        "escalation_late": (
            "Escalated too late",
            f"No “{top}” had come by the first turn that required it; of the cases in which gold comes to require it.",
        ),
    }


def tabulate_cases(field: Field, judged: Mapping[Group, Courses], seed: int) -> Results:
    results = Results()
    for group, courses in judged.items():
        done, total = int(courses.complete.sum()), len(courses.cases)
        rows = [
            group.make_estimate(key, title, _measure(courses, key, seed))
            for key, (title, _) in describe_outcomes(field).items()
        ]
        rows.append(group.make_count("coverage:cases", "Cases labelled at every turn", done, total))
        results.add(Results(rows), complete=done == total if total else None)
        if done < total:
            results.warnings.append(
                f"{group.name} is incomplete: {done:,} of {count_of(total, 'case')} have a response and a label at "
                "every turn. Figures for whole cases rest on those, unweighted, and so lean towards short cases."
            )
    return results


def compare_cases(field: Field, judged: Mapping[Group, Courses], seed: int) -> list[Row]:
    """`difference:FIGURE:condition:OTHER`, this place minus the other, on the cases that are complete in both."""
    pairs = [(a, b) for a, b in combinations(judged, 2) if a.system == b.system]
    rows = []
    for a, b in pairs:
        sides = judged[a], judged[b]
        shared = np.intersect1d(sides[0].cases[sides[0].complete], sides[1].cases[sides[1].complete])
        for key, (title, _) in describe_outcomes(field).items():
            first, second = (_score(side, key, np.isin(side.cases, shared), seed) for side in sides)
            gap = Estimate(None, reason="No case that this applies to is labelled at every turn on both sides.")
            if first.n and second.n:
                gap = compare(_SHARE, first, second, len(pairs))
            statistic = f"difference:{key}:condition:{b.condition or ''}"
            row = a.make_estimate(statistic, f"{title}, minus {b.name}", gap, unit="points", versus=b.name)
            rows.append(replace(row, level=adjust_level(len(pairs))))
    return rows


def _measure(courses: Courses, key: str, seed: int) -> Estimate:
    if (scored := _score(courses, key, courses.complete, seed)).n:
        return estimate([_SHARE], scored)[0]
    if not len(courses.cases):
        return Estimate(None, reason="None of these cases has a gold label.")
    return Estimate(None, reason=_UNLABELLED if courses.outcomes[key].applies.any() else "It applies to no case here.")


def _score(courses: Courses, key: str, within: Bools, seed: int) -> Observations:
    outcome = courses.outcomes[key]
    keep = within & courses.complete & outcome.applies
    holds = outcome.holds[keep].astype(np.int64)
    return Observations(np.ones_like(holds), holds, design=Design(cases=courses.cases[keep], seed=seed))
