"""Turns what a lead asks for into strata, and the number to draw from each."""

from dataclasses import dataclass, field

import numpy as np

from annotation.codebook import Field
from annotation.errors import Refusal
from annotation.labels import FAILED, MISSING, Column, Labels, Ledger
from annotation.labels.columns import Mask, Positions, group_rows
from annotation.labels.ledger import SparseLabels
from annotation.labels.responses import Responses, Sides
from annotation.matching import fold_name
from annotation.models import Rater
from annotation.names import pick_mapper
from annotation.rounds.allocation import MINIMUM, allocate, fill_minimums
from annotation.rounds.differing import find_differing
from annotation.rounds.mapper_strata import name_pair_strata, stratify, stratify_pairs
from annotation.rounds.weights import cross_columns

UNMAPPED = "no mapper label"
"""Ends the name of a stratum that is drawn in full."""


@dataclass(frozen=True)
class Draw:
    """Without `size`, `per_system` or `quotas`, every eligible response is drawn."""

    size: int | None = None
    per_system: int | None = None
    """Of pairs, enough that each system is in about this many."""
    by: list[str] = field(default_factory=list)
    mapper: str = ""
    where: dict[str, str] = field(default_factory=dict)
    failures_of: list[str] = field(default_factory=list)
    disagreement_of: list[str] = field(default_factory=list)
    seed: int | None = None
    quotas: list[tuple[str, str, int]] = field(default_factory=list)
    """(system, condition, how many), as a plan gives them. Other systems are not drawn from. Pairs name no system."""

    @property
    def targeted(self) -> bool:
        return bool(self.failures_of or self.disagreement_of)


@dataclass(frozen=True)
class PlannedStratum:
    name: str
    rows: Positions
    wanted: int


def find_eligible(ledger: Ledger, draw: Draw) -> Mask:
    eligible = ~ledger.responses.failed
    if draw.quotas:
        system, condition = ledger.responses.blocks
        eligible &= np.any([system.equals(name) & condition.equals(under) for name, under, _ in draw.quotas], axis=0)
    for name, value in draw.where.items():
        eligible = eligible & ledger.responses.find_equal(name, value)
    return eligible & _find_targets(ledger, draw) if draw.targeted else eligible


def _find_targets(ledger: Ledger, draw: Draw) -> Mask:
    if len(set(draw.disagreement_of)) == 1:
        raise Refusal("A disagreement takes at least two mappers. Name another.")

    def read(names: list[str]) -> SparseLabels:
        mappers = dict.fromkeys(pick_mapper(ledger.raters, name) for name in names)
        return ledger.sparse_labels(ledger.codebook.fields, list(mappers))

    targets = np.zeros(len(ledger.responses), bool)
    given = read(draw.failures_of)
    targets[given.rows[given.values == FAILED]] = True
    given = read(draw.disagreement_of)
    order = np.lexsort((given.values, given.fields, given.rows))
    order = order[given.values[order] >= 0]
    rows, fields, values = given.rows[order], given.fields[order], given.values[order]
    _, lowest, alike = np.unique(rows * len(ledger.codebook.fields) + fields, return_index=True, return_inverse=True)
    targets[rows[find_differing(ledger.codebook.fields, fields, values[lowest][alike], values)]] = True
    return targets


def plan_strata(
    ledger: Ledger, draw: Draw, eligible: Mask, taken: Mask, earlier: Column | None = None
) -> list[PlannedStratum]:
    """For a top-up, `taken` is what is drawn already and `earlier` the strata that it was drawn in."""
    responses = ledger.responses
    systems = responses.blocks
    columns = [_named(responses, name) for name in draw.by] + ([earlier] if earlier else [])
    strata: list[PlannedStratum] = []
    quotas: dict[tuple[str, ...], int] = {(system, condition): count for system, condition, count in draw.quotas}
    apart = bool(draw.per_system or quotas)
    if draw.mapper:
        by_mapper, labels = _stratify_by_mapper(ledger, draw.mapper, eligible)
        unmapped = eligible & (labels < 0)
        for names, rows in group_rows(*systems, within=unmapped):
            strata.append(PlannedStratum(_join(*names, UNMAPPED), rows, int((~taken[rows]).sum())))
        eligible = eligible & ~unmapped
    everything = [Column(np.zeros(len(responses), np.int64), [""])]
    groups = list(group_rows(*(systems if apart else everything), within=eligible))
    wanted = draw.per_system or draw.size
    if responses.sides and draw.per_system:
        wanted, sides = None, responses.sides
        quotas = {group: count_pairs(sides.systems[rows[~taken[rows]]], draw) for group, rows in groups}
    if draw.mapper:
        if responses.sides:
            draws = [(rows, wanted or quotas.get(group, 0)) for group, rows in groups]
            by_mapper = [_stratify_pairs(responses.sides, labels, [*systems, *columns], taken, draws)]
        columns = [*([] if apart else systems), *by_mapper, *columns]
    parts = [(group, _split(columns, rows)) for group, rows in groups]
    if wanted and columns:
        unit = f"{ledger.codebook.unit}s{' a system' * bool(draw.per_system)}"
        _require_minimums(wanted, [[rows for _, rows in part] for _, part in parts], taken, unit)
    for group, part in parts:
        sizes, have = [len(rows) for _, rows in part], [int(taken[rows].sum()) for _, rows in part]
        if quotas or (wanted and columns):
            counts = allocate(sizes, have, wanted or quotas[group])
        else:
            counts = [min(wanted or size, size - held) for size, held in zip(sizes, have, strict=True)]
        strata += [
            PlannedStratum(_join(*group, *names), rows, count)
            for (names, rows), count in zip(part, counts, strict=True)
        ]
    return strata


def count_pairs(systems: Positions, draw: Draw) -> int:
    """How many of these pairs put even the rarest system in about `per_system`. Of one system's pairs, that many."""
    if not len(systems):
        return 0
    counts = np.unique(systems, return_counts=True)[1]
    count = int(counts.max() if "system" in map(fold_name, draw.where) else counts.min())
    return min(-(-(draw.per_system or 0) * len(systems) // count), len(systems))


def _stratify_pairs(
    sides: Sides, verdicts: Labels, others: list[Column], taken: Mask, draws: list[tuple[Positions, int]]
) -> Column:
    """Each of the `draws` is the rows that it chooses among, and how many."""
    strata, within = np.zeros(len(verdicts), np.int64), cross_columns(others).codes
    for rows, wanted in draws:
        strata[rows] = stratify_pairs(sides.systems[rows], verdicts[rows], within[rows], taken[rows]).choose(wanted)
    return Column(*name_pair_strata(strata, sides.systems, sides.names))


def _split(columns: list[Column], rows: Positions) -> list[tuple[tuple[str, ...], Positions]]:
    if not columns:
        return [((), rows)]
    return [(names, rows[inner]) for names, inner in group_rows(*(column.take(rows) for column in columns))]


def find_stratified(ledger: Ledger, mapper: Rater) -> Field:
    codebook = ledger.codebook
    candidates = (codebook.primary, *codebook.rubric_scores, *codebook.non_criteria)
    return next((each for each in candidates if (ledger.labels(mapper, each) != MISSING).any()), codebook.primary)


def read_mapper_strata(ledger: Ledger, mapper: Rater, earlier: Column | None = None) -> tuple[list[Column], Labels]:
    """What a draw for this mapper divides each system by, and the labels that it goes by.

    They are those of the first field that the mapper labels, as a judge of criteria gives no verdict. Where that field
    does not apply, the label is 0, since none is lacking. For pairs they are those of a small top-up of `earlier`.
    """
    codebook, responses = ledger.codebook, ledger.responses
    field = find_stratified(ledger, mapper)
    labels, applies = ledger.labels(mapper, field), responses.applies(field)
    if responses.sides:
        others, draws = [earlier] if earlier else responses.blocks, [(np.flatnonzero(labels >= 0), 0)]
        pairs = _stratify_pairs(responses.sides, labels, others, np.zeros(len(labels), bool), draws)
        return [pairs], np.where(applies, labels, 0)
    if field is codebook.primary and codebook.takes_gold:
        gold, names = responses.read_gold(field), responses.gold.names
        titles = ["gold " + "/".join(map(field.title_of, name.split("/"))) if name else "" for name in names]
        verdicts = Column(*stratify(field, labels, gold.known, gold.accepts(labels)))
        return [Column(responses.gold.codes, titles), verdicts], labels
    numbers, names = stratify(field, labels)
    strata = Column(np.where(applies, numbers, len(names)), [*names, f"without {field.key}"])
    return [strata], np.where(applies, labels, 0)


def _stratify_by_mapper(ledger: Ledger, name: str, eligible: Mask) -> tuple[list[Column], Labels]:
    strata, labels = read_mapper_strata(ledger, pick_mapper(ledger.raters, name))
    if 2 * (missing := int((eligible & (labels == MISSING)).sum())) > eligible.sum():
        raise Refusal(
            f"{name} has not labelled {missing:,} of these {eligible.sum():,} {ledger.codebook.unit}s, "
            "which would all go to people. "
            "Run the mapper first, or narrow the round to what it has labelled."
        )
    return strata, labels


def _require_minimums(wanted: int, groups: list[list[Positions]], taken: Mask, unit: str) -> None:
    needs = [sum(fill_minimums([len(r) for r in strata], [int(taken[r].sum()) for r in strata])) for strata in groups]
    if (needed := max(needs, default=0)) > wanted:
        raise Refusal(
            f"These strata need at least {needed:,} {unit} "
            f"({MINIMUM} from each), and you asked for {wanted:,}. Ask for {needed:,} or more, or use fewer strata."
        )


def read_systems(responses: Responses) -> Column:
    """Of pairs, their match-ups."""
    return responses.sides.matchups if responses.sides else responses.system


def read_by(responses: Responses, name: str) -> Column:
    column = responses.column(name)
    return read_systems(responses) if column is responses.system else column


def _named(responses: Responses, name: str) -> Column:
    column = read_by(responses, name)
    if responses.sides and column is responses.sides.matchups:
        return column
    return Column(column.codes, [f"{name} {value or '(none)'}" for value in column.names])


def _join(*names: str) -> str:
    return " · ".join(dict.fromkeys(part for name in names for part in name.split(" · ") if part)) or "all responses"
