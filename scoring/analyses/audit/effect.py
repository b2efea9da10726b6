"""What the mapper does to the scores that need no gold: how far it moves them, and how it orders the systems."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from annotation.codebook import MultipleField, NumberField
from annotation.codebook.multiple import LabelGiven
from annotation.labels import Labels
from scoring.analyses.audit.gap import explain_one_system
from scoring.analyses.audit.sample import AuditSample, Reading
from scoring.figures.coefficients import about_label
from scoring.figures.facing import LOSS, WIN
from scoring.figures.rows import POOLED, Group, Key, Row, make_bound, make_estimate
from scoring.stats.arrays import Floats, number_values
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, Observations, adjust_level, estimate
from scoring.stats.pairs import SHARES_OF_A
from scoring.stats.panel import estimate_mean
from scoring.stats.statistic import Statistic, Unit, share
from scoring.stats.system_order import compare_orders

NO_POOLED = "Every win is another system's loss, so the effect on win rates is by system."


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
    keys: tuple[str, str, str] = ("mapper_mean", "people_mean", "mean_error")
    subtract: Callable[[Floats, Floats, Design], Estimate] | None = None
    """The mapper's mean less people's, where that is a statistic of its own."""
    empty: str = ""

    @property
    def error_unit(self) -> Unit:
        return "points" if self.unit == "share" else self.unit


def _score_side(labels: Labels) -> Floats:
    return SHARES_OF_A[labels]


WIN_RATE = Mean(
    "Win rate",
    "win rates",
    (),
    _score_side,
    (LOSS, WIN),
    statistic=Statistic("", "", lambda _, labels: (1, _score_side(labels)), share=True),
)
"""Of verdicts as one system sees them."""


@dataclass(frozen=True)
class Shift:
    """The mapper less people, and bounds on that which hold however the open disputes are decided."""

    error: Estimate
    sure: tuple[float, float] | None


@dataclass(frozen=True)
class Effect:
    """`error` and `sure` are the pooled `Shift`."""

    mean: Mean
    error: Estimate
    sure: tuple[float, float] | None
    tau: Estimate | None
    """None for one label of a multiple field, whose systems its own audit orders."""
    reversed: list[tuple[str, str]]
    """Systems that the mapper is shown to put higher and lower, where people put them the other way."""
    rows: list[Row]
    systems: dict[str, tuple[Shift, Shift]] = field(default_factory=dict)
    """Of pairs, which have no pooled shift: each system's by itself, and adjusted for the number of systems."""


def list_means(sample: AuditSample) -> list[Mean]:
    field, codebook = sample.field, sample.ledger.codebook
    if sample.sides:
        return [WIN_RATE]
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
        for group in sample.group_systems(reading.within)[bool(sample.sides) :]:
            rows += map(reading.file, list_effect_rows(sample.face(group.place.system), mean, reading, group))
    if sample.sides:
        effect = Effect(mean, Estimate(None, reason=NO_POOLED), None, None, [], rows, _measure_systems(sample, mean))
    else:
        pooled = measure_shift(sample, mean, Group(np.flatnonzero(lead.within)))
        effect = Effect(mean, pooled.error, pooled.sure, None, [], rows)
    if isinstance(sample.field, MultipleField):
        return effect
    tau, flipped = _compare_orders(sample, mean)
    title, disputes = lead.entitle(f"{mean.title}: order of systems, tau-b"), int(sample.disputed[lead.within].sum())
    row = make_estimate(POOLED, Key("system_tau", mean.about), title, tau, unit="coefficient", open_disputes=disputes)
    return replace(effect, tau=tau, reversed=flipped, rows=[*rows, row])


def _measure_systems(sample: AuditSample, mean: Mean) -> dict[str, tuple[Shift, Shift]]:
    groups = [each for each in sample.group_systems(sample.lead.within)[1:] if sample.compared[each.rows].any()]
    level = adjust_level(len(groups) if len(groups) > 2 else 1)  # of two systems, one's shift mirrors the other's
    faced = ((group, sample.face(group.place.system)) for group in groups)
    return {g.name: (measure_shift(own, mean, g), measure_shift(own, mean, g, level)) for g, own in faced}


def measure_shift(sample: AuditSample, mean: Mean, group: Group, level: float = 0.95) -> Shift:
    """Under the reading that the verdict rests on."""
    low = high = error = _subtract(sample, mean, sample.lead, group, sample.finals, level)
    if (sample.disputed & (sample.labels >= 0))[group.rows].any():
        low, high = _subtract_ends(sample, mean, sample.lead, group, level)
    return Shift(error, None if low.low is None or high.high is None else (low.low, high.high))


def _read(sample: AuditSample, reading: Reading, group: Group, finals: Labels) -> tuple[Labels, Labels, Design]:
    """The mapper's labels and people's, where there are both."""
    rows, finals, design = sample.extend(reading, group.keep((sample.labels >= 0) & (finals >= 0)).rows, finals)
    return sample.labels[rows], finals, design


def _subtract(
    sample: AuditSample, mean: Mean, reading: Reading, group: Group, finals: Labels, level: float = 0.95
) -> Estimate:
    labels, finals, design = _read(sample, reading, group, finals)
    if mean.subtract and len(labels):
        return mean.subtract(mean.read(labels), mean.read(finals), design)
    gaps, width = (mean.read(labels) - mean.read(finals)).round(9), mean.bounds[1] - mean.bounds[0]
    return estimate_mean(gaps, design, (-width, width), mean.span, mean.empty or sample.unchecked, level)


def _subtract_ends(
    sample: AuditSample, mean: Mean, reading: Reading, group: Group, level: float = 0.95
) -> list[Estimate]:
    """With the least error that the open disputes allow, and the most."""
    return [_subtract(sample, mean, reading, group, sample.settle(end), level) for end in mean.ends[::-1]]


def list_effect_rows(sample: AuditSample, mean: Mean, reading: Reading, group: Group) -> list[Row]:
    *sides, design = _read(sample, reading, group, sample.finals)
    # Each side by itself is a score, and takes a score's interval.
    score = mean.statistic or share("", "", lambda _, labels: mean.read(labels))
    score = replace(score, empty=mean.empty or sample.unchecked)
    found = [estimate([score], Observations(np.zeros(len(own), np.int64), own, design=design))[0] for own in sides]
    found.append(_subtract(sample, mean, reading, group, sample.finals))
    disputes = int(sample.disputed[group.rows].sum())
    columns = {"open_disputes": disputes, "total": len(group.rows), "unchecked": not found[0].n}
    titles, units = ("mapper", "people", "mapper minus people"), (mean.unit, mean.unit, mean.error_unit)
    rows = [
        make_estimate(group.place, Key(name, mean.about), f"{mean.title}: {title}", figure, unit=unit, **columns)
        for name, title, figure, unit in zip(mean.keys, titles, found, units, strict=True)
    ]
    if (sample.disputed & (sample.labels >= 0))[group.rows].any():
        ends = _subtract_ends(sample, mean, reading, group)
        low, high = (end.value or 0.0 for end in ends)
        cases = {"worst": max(low, high, key=abs), "best": min(max(low, 0.0), high)}
        rows += [make_bound(rows[2], case, Estimate(value, n=ends[0].n)) for case, value in cases.items()]
    return rows


def _compare_orders(sample: AuditSample, mean: Mean) -> tuple[Estimate, list[tuple[str, str]]]:
    rows, finals, design = sample.extend(sample.lead, np.flatnonzero(sample.lead.within & sample.compared))
    values, codes = [mean.read(sample.labels[rows]), mean.read(finals)], sample.system.codes[rows]
    if sides := sample.sides:  # an entry for each side, which resamples keep together because they share a case
        values, codes = [np.concatenate([own, 1 - own]) for own in values], sides.systems[rows].T.ravel()
        design = design.take(np.tile(np.arange(len(rows)), 2))
    if len(names := [(sides or sample.system).names[code] for code in np.unique(codes)]) < 2:
        return Estimate(None, reason=explain_one_system(sample)), []
    order = compare_orders(values[0], values[1], number_values(codes), design)
    tau = replace(order.tau, n=order.tau.n // 2) if sides else order.tau
    return tau, [(names[higher], names[lower]) for higher, lower in order.reversed]
