"""Scores corrected for mapper error, beside the mapper's own and people's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from annotation.codebook import Codebook
from annotation.errors import NotFound, Refusal, suggest
from annotation.text import count_of
from scoring.figures.corrected_evidence import MAPPER_FAILED, Commands, Evidence
from scoring.figures.corrected_pairs import average_correction, compare_pairs
from scoring.figures.corrected_rows import FEW_LABELS, Comparison, Corrected, CorrectedRow
from scoring.figures.corrected_system import Measured, measure_system
from scoring.figures.coverage import Gaps
from scoring.figures.rows import Group, Row
from scoring.figures.scores import describe_metrics, list_metrics, tabulate_scores
from scoring.figures.wording import list_some
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import FEW_CASES


def tabulate_corrected(
    codebook: Codebook,
    evidence: Evidence,
    groups: Sequence[Group] | None = None,
    commands: Commands | None = None,
    *,
    seed: int = 0,
    only: str | None = None,
    **columns: Any,
) -> Corrected:
    """Each group is all of one system's responses under one condition. `columns` are set on every row.

    `only` names the one metric to correct.
    """
    groups = [Group(np.arange(len(evidence.mapper)))] if groups is None else groups
    metrics, ordinal, commands = list_metrics(codebook), codebook.scored.ordinal, commands or Commands()
    if clash := next((key + end for key in metrics for end in ("_mapper", "_people") if key + end in metrics), None):
        raise Refusal(f"The rate {clash!r} has the name of a corrected score's companion. Give it another key.")
    if only is not None:
        if only not in metrics:
            raise NotFound(f"There is no metric {only[:80]!r}. {suggest(only, metrics)}")
        metrics = {only: metrics[only]}
    parts = [replace(group, rows=group.rows[evidence.within[group.rows]]) for group in groups]
    gaps, design = Gaps(evidence.no_response, evidence.mapper == MAPPER_FAILED), Design(evidence.cases, seed=seed)
    raw = tabulate_scores(codebook, evidence.gold, evidence.mapper, parts, design, gaps=gaps)
    places, owns = raw.by_place(), [(evidence.take(group.rows), group) for group in groups]
    systems = [measure_system(own, group, metrics, commands, ordinal=ordinal) for own, group in owns]
    people = [measure_system(own, group, metrics, commands, ordinal=ordinal, people=True) for own, group in owns]

    results = Corrected(titles={key: title for key, (title, _) in describe_metrics(codebook).items() if key in metrics})
    for key, title in results.titles.items():
        unit = "coefficient" if key == "macro_f1" else "share"
        shared: dict[str, Any] = columns | {"field": codebook.scored.key, "unit": unit, "seed": seed}
        results.systems[key], entries = [], []
        for system, alone in zip(systems, people, strict=True):
            mapper = _rename_raw(places[system.group.place][key], shared)
            corrected, *bounds = system.make_rows(key, f"{title}, corrected", metrics[key], **shared)
            weighted, *ends = alone.make_rows(key, f"{title}, people only", metrics[key], "_people", **shared)
            results.systems[key].append(Comparison(mapper, weighted, corrected, bounds, ends))
            entries += [] if mapper.value is None else [(system, mapper.value)]
        results.pairs[key] = compare_pairs(entries, metrics[key], **shared)
        results.averages[key] = average_correction(entries, metrics[key], **shared)

    few = [s for s in systems if s.figures and not s.evidence.complete and s.labels + s.disputes <= FEW_LABELS]
    results.few_labels = bool(few)
    results.warnings = _warn_few(few) + _warn_systems(systems) + [f"Mapper only: {text}" for text in raw.warnings]
    scores = [row for each in zip(*results.systems.values(), strict=True) for three in each for row in three.rows]
    averages, pairs = list(results.averages.values()), [row for rows in results.pairs.values() for row in rows]
    results.rows = [*averages, *scores, *pairs] if few else [*scores, *averages, *pairs]
    return results


def _rename_raw(row: Row, shared: dict[str, Any]) -> CorrectedRow:
    """The mapper's score says nothing of how people would code these items, so its only interval is for new cases."""
    names = {"statistic": f"{row.statistic}_mapper", "title": f"{row.title}, mapper only", "target": "these_items"}
    intervals = {"low": None, "high": None, "new_cases_low": row.low, "new_cases_high": row.high}
    columns: dict[str, Any] = vars(row) | names | intervals | shared
    return CorrectedRow(**columns)


def _warn_few(few: Sequence[Measured]) -> list[str]:
    if not few:
        return []
    return [
        f"With {FEW_LABELS} labels or fewer, a system's corrected value may be noisier than its mapper-only one: "
        f"{list_some(f'{system.group.name} has {system.labels}' for system in few)}. "
        "Go by the average correction over all systems and by the intervals, or code more."
    ]


def _warn_systems(systems: Sequence[Measured]) -> list[str]:
    blocked: dict[str, list[str]] = {}
    for system in systems:
        if system.obstacle:
            blocked.setdefault(system.obstacle, []).append(system.group.name)
    warnings = [
        f"No corrected figure for {list_some(names)}. {'For each of them: ' * (len(names) > 1)}{obstacle}"
        for obstacle, names in blocked.items()
    ]
    if disputed := [system for system in systems if system.disputes]:
        warnings.append(
            f"{count_of(sum(system.disputes for system in disputed), 'open dispute')} "
            f"({list_some(f'{system.group.name} {system.disputes:,}' for system in disputed)}). Dropping them, or "
            "giving them the mapper's label, would bias the scores: until they are adjudicated there are only bounds."
        )
    if small := [system.group.name for system in systems if system.figures and len(system.cases) < FEW_CASES]:
        warnings.append(f"Intervals for new cases may be too narrow with under {FEW_CASES} cases: {list_some(small)}.")
    return warnings
