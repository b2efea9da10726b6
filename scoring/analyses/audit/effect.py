"""What the mapper does to the scores that need no gold: how far it moves them, and how it orders the systems."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from annotation.codebook import MultipleField, NumberField
from annotation.codebook.multiple import LabelGiven
from annotation.labels import Labels
from scoring.analyses.audit.gap import explain_one_system
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.figures.coefficients import about_label
from scoring.figures.rows import POOLED, Group, Key, Row, make_bound, make_estimate
from scoring.stats.arrays import Floats, number_values
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.panel import Paired, compare_means
from scoring.stats.statistic import Statistic, Unit, share
from scoring.stats.system_order import compare_orders


@dataclass(frozen=True)
class Mean:
    """A score that is the mean of what each response's label is worth."""

    title: str
    name: str
    """In a sentence."""
    about: tuple[str, ...]
    """What its rows are filed under. The first of a field's has nothing, unless the field is multiple."""
    read: Callable[[Labels], Floats]
    ends: tuple[Labels | float, Labels | float]
    """Labels that are worth the least and the most."""
    bounds: tuple[float, float] = (0.0, 1.0)
    span: float = 1.0
    unit: Unit = "share"
    statistic: Statistic | None = None
    """The score itself, where it is no share of responses."""

    @property
    def error_unit(self) -> Unit:
        return "points" if self.unit == "share" else self.unit


@dataclass(frozen=True)
class Effect:
    """`error` is the mapper less people, pooled, and `sure` bounds it however the open disputes are decided."""

    mean: Mean
    error: Estimate
    sure: tuple[float, float] | None
    tau: Estimate | None
    """None for one label of a multiple field, whose systems its own audit orders."""
    reversed: list[tuple[str, str]]
    """Systems that the mapper is shown to put higher and lower, where people put them the other way."""
    rows: list[Row]


def list_means(sample: AuditSample) -> list[Mean]:
    field, codebook = sample.field, sample.ledger.codebook
    if isinstance(field, NumberField):
        names = (field.title, f"the {field.title}") if field.derived else (f"Mean {field.key}", f"mean {field.key}")
        span, score = float(np.ptp(field.bounds)), sample.scope.about(field).statistics[0]
        return [Mean(*names, (), field.scores, sample.ends, field.span, span, sample.error_unit, score)]
    if isinstance(field, MultipleField):
        return [
            Mean(*_name_share(label.title), about_label(label.code), partial(_has_bit, 1 << bit), (0, 1 << bit))
            for bit, label in enumerate(field.labels)
        ]
    if isinstance(field, LabelGiven):
        return [Mean(*_name_share(field.title), (), partial(_is_among, [1]), (0, 1))]
    means: list[Mean] = []
    for rate in (each for each in codebook.rates if not each.all_pairs):
        rated = codebook.find_rated(rate)
        places, grouping = list(range(len(rated.outcomes))), codebook.grouping(rated.key)
        if grouping and grouping.field == field.key:
            places = grouping.positions(field)
        elif rated.key != field.key:
            continue
        counted = [label for label, place in enumerate(places) if rated.outcomes[place] in rate.label]
        ends = next((label for label in range(len(places)) if label not in counted), 0), counted[0]
        name = "the pass rate" if rate.title.lower() == "pass rate" else f"the rate “{rate.title}”"
        means.append(Mean(rate.title, name, (rate.key,) * bool(means), partial(_is_among, counted), ends))
    return means


def _name_share(label: str) -> tuple[str, str]:
    return f"Share with {label}", f"the share with {label}"


def _has_bit(bit: int, labels: Labels) -> Floats:
    return np.asarray(labels.astype(np.int64) & bit > 0, float)


def _is_among(counted: list[int], labels: Labels) -> Floats:
    return np.isin(labels, counted).astype(float)


def measure_effect(sample: AuditSample, mean: Mean, *, with_rows: bool = True) -> Effect:
    rows, lead = list[Row](), sample.lead
    for reading in sample.readings if with_rows else ():
        for group in sample.group_systems(reading.within):
            rows += map(reading.file, _list_rows(sample, mean, reading, group))
    pooled = Group(np.flatnonzero(lead.within))
    low, high = (end.difference for end in _compare_ends(sample, mean, lead, pooled))
    sure = None if low.low is None or high.high is None else (low.low, high.high)
    effect = Effect(mean, _compare(sample, mean, lead, pooled, sample.finals).difference, sure, None, [], rows)
    if isinstance(sample.field, MultipleField):
        return effect
    tau, flipped = _compare_orders(sample, mean)
    title, disputes = lead.entitle(f"{mean.title}: order of systems, tau-b"), int(sample.disputed[lead.within].sum())
    row = make_estimate(POOLED, Key("system_tau", mean.about), title, tau, unit="coefficient", open_disputes=disputes)
    return replace(effect, tau=tau, reversed=flipped, rows=[*rows, row])


def _compare(sample: AuditSample, mean: Mean, reading: Reading, group: Group, finals: Labels) -> Paired:
    rows, finals, design = sample.extend(reading, group.keep((sample.labels >= 0) & (finals >= 0)).rows, finals)
    empty = f"Not checked: none of these {sample.subject}s has both a final {sample.noun} and the mapper's."
    found = compare_means(mean.read(sample.labels[rows]), mean.read(finals), design, mean.bounds, mean.span, empty)
    # Each side by itself is a score, and takes a score's interval.
    score = replace(mean.statistic or share("", "", lambda _, labels: mean.read(labels)), empty=empty)
    [first], [second] = (
        estimate([score], Observations(0 * rows, labels, design=design)) for labels in (sample.labels[rows], finals)
    )
    return replace(found, first=first, second=second)


def _compare_ends(sample: AuditSample, mean: Mean, reading: Reading, group: Group) -> list[Paired]:
    """With the least error that the open disputes allow, and the most."""
    return [_compare(sample, mean, reading, group, sample.settle(end)) for end in mean.ends[::-1]]


def _list_rows(sample: AuditSample, mean: Mean, reading: Reading, group: Group) -> list[Row]:
    found, disputes = _compare(sample, mean, reading, group, sample.finals), int(sample.disputed[group.rows].sum())
    columns = {"open_disputes": disputes, "total": len(group.rows), "unchecked": not found.first.n}
    rows = [
        make_estimate(group.place, Key(name, mean.about), f"{mean.title}: {title}", figure, unit=unit, **columns)
        for name, title, figure, unit in (
            ("mapper_mean", "mapper", found.first, mean.unit),
            ("people_mean", "people", found.second, mean.unit),
            ("mean_error", "mapper minus people", found.difference, mean.error_unit),
        )
    ]
    if (sample.disputed & (sample.labels >= 0))[group.rows].any():
        ends = [end.difference for end in _compare_ends(sample, mean, reading, group)]
        low, high = (end.value or 0.0 for end in ends)
        cases = {"worst": max(low, high, key=abs), "best": min(max(low, 0.0), high)}
        rows += [make_bound(rows[2], case, Estimate(value, n=ends[0].n)) for case, value in cases.items()]
    return rows


def _compare_orders(sample: AuditSample, mean: Mean) -> tuple[Estimate, list[tuple[str, str]]]:
    rows, finals, design = sample.extend(sample.lead, np.flatnonzero(sample.lead.within & sample.compared))
    codes = sample.system.codes[rows]
    if len(names := [sample.system.names[code] for code in np.unique(codes)]) < 2:
        return Estimate(None, reason=explain_one_system(sample)), []
    order = compare_orders(mean.read(sample.labels[rows]), mean.read(finals), number_values(codes), design)
    return order.tau, [(names[higher], names[lower]) for higher, lower in order.reversed]
