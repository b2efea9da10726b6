"""Whether the mapper's error differs by system: how often it is wrong, or for a number how far it leans."""

from dataclasses import dataclass

import numpy as np

from annotation.codebook import NumberField
from annotation.labels import Labels
from scoring.analyses.audit.sample import AuditSample
from scoring.figures.rows import POOLED, Key, Row, make_estimate, make_row
from scoring.stats.arrays import Bools, number_values
from scoring.stats.estimation import Estimate
from scoring.stats.system_gap import ErrorRates, Gap, MeanErrors

SHARED = "Not tested for pairs, where an error belongs to two systems. See the effect on each system's win rate."


@dataclass(frozen=True)
class SystemGap:
    """`rates` are error rates by system, or mean signed errors. `sure` holds however the disputes are decided."""

    rates: dict[str, float]
    largest: Estimate
    p: float
    sure: Gap
    shared: float
    """The share of system-and-case pairs whose case was also coded for another system."""

    @property
    def highest(self) -> str:
        return max(self.rates, key=self.rates.__getitem__)

    @property
    def lowest(self) -> str:
        return min(reversed(self.rates), key=self.rates.__getitem__)

    @property
    def surest(self) -> tuple[str, str]:
        return list(self.rates)[self.sure.worse], list(self.rates)[self.sure.better]


def measure_gap(sample: AuditSample) -> SystemGap | None:
    reading, system, field = sample.lead, sample.system, sample.field
    compared = reading.within & sample.compared
    if sample.sides or len(codes := np.unique(system.codes[compared])) < 2:
        return None

    def read_rates(within: Bools, decided: Labels | float = -1) -> ErrorRates:
        rows, finals, design = sample.extend(reading, np.flatnonzero(within), sample.settle(decided))
        labels, systems = sample.labels[rows], number_values(system.codes[rows])
        if not isinstance(field, NumberField):
            return ErrorRates(finals != labels, systems, design)
        return MeanErrors(field.scores(labels) - field.scores(finals), systems, design, float(np.ptp(field.bounds)))

    found = read_rates(compared)
    gap = sure = found.bound_gap()
    waiting = reading.within & sample.disputed & (sample.labels >= 0) & np.isin(system.codes, codes)
    if waiting.any():
        least, most = sample.ends[::-1] if field.averages else (sample.labels, sample.open)
        sure = read_rates(compared | waiting, least).bound_gap(read_rates(compared | waiting, most))
    n, cases = int(compared.sum()), int(found.cases.max()) + 1
    largest = Estimate(float(np.ptp(found.rates)), gap.low, gap.high, n, cases=cases, method=found.method)
    rates = {system.names[code]: float(rate) for code, rate in zip(codes, found.rates, strict=True)}
    return SystemGap(rates, largest, found.permute(), sure, float(found.shared.mean()))


def explain_one_system(sample: AuditSample) -> str:
    unit = sample.ledger.codebook.unit
    return f"It needs two systems with {unit}s that have both a final {sample.noun} and the mapper's."


def list_gap_rows(sample: AuditSample, gap: SystemGap | None) -> list[Row]:
    disputes = int(sample.disputed[sample.lead.within].sum())
    largest = gap.largest if gap else Estimate(None, reason=SHARED if sample.sides else explain_one_system(sample))
    error, unit = "mean signed error" if sample.field.averages else "error", sample.error_unit
    title = sample.lead.entitle(f"Largest gap in {error} between systems")
    test = {"value": gap.p if gap else None, "n": largest.n, "reason": largest.reason, "unit": "coefficient"}
    rows = [
        make_estimate(POOLED, Key("system_gap"), title, largest, unit=unit),
        make_row(POOLED, Key("system_gap", ("p",)), f"Equal {error} in all systems: p", **test),
    ]
    if gap and disputes:
        rows += [
            make_row(
                POOLED,
                Key("system_gap", bound=case),
                f"Largest gap: {end} bound, {case} case",
                value=value,
                n=largest.n,
                unit=unit,
            )
            for case, end, value in (("worst", "upper", gap.sure.high), ("best", "lower", gap.sure.low))
        ]
    return [row.amend(open_disputes=disputes) for row in rows]
