"""Whether the mapper's error differs between a study's systems."""

from dataclasses import dataclass

import numpy as np

from scoring.audit.evidence import Evidence
from scoring.figures import Group, Row
from scoring.stats.arrays import Bools, number_values
from scoring.stats.estimation import Estimate
from scoring.stats.system_gap import ErrorRates, Gap

ONE_SYSTEM = "It needs two systems with responses that have both a final label and the mapper's."


@dataclass(frozen=True)
class SystemGap:
    """`rates` are error rates by system. `sure` holds however the open disputes are decided."""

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


def measure_gap(evidence: Evidence) -> SystemGap | None:
    reading, system = evidence.lead, evidence.ledger.responses.system
    compared, wrong = reading.within & evidence.compared, evidence.labels != evidence.finals
    if len(codes := np.unique(system.codes[compared])) < 2:
        return None

    def read_rates(errors: Bools, rows: Bools) -> ErrorRates:
        return ErrorRates(errors[rows], number_values(system.codes[rows]), reading.design.take(rows))

    found = read_rates(wrong, compared)
    gap = sure = found.bound_gap()
    waiting = reading.within & evidence.disputed & (evidence.labels >= 0) & np.isin(system.codes, codes)
    if waiting.any():
        sure = read_rates(wrong & ~waiting, compared | waiting).bound_gap(read_rates(wrong, compared | waiting))
    n, cases = int(compared.sum()), int(found.cases.max()) + 1
    largest = Estimate(float(np.ptp(found.rates)), gap.low, gap.high, n, cases=cases)
    rates = {system.names[code]: float(rate) for code, rate in zip(codes, found.rates, strict=True)}
    return SystemGap(rates, largest, found.permute(), sure, float(found.shared.mean()))


def tabulate_gap(evidence: Evidence, gap: SystemGap | None) -> list[Row]:
    pooled, disputes = Group(np.flatnonzero(evidence.lead.within)), int(evidence.disputed[evidence.lead.within].sum())
    title, largest = "Largest gap in error between systems", gap.largest if gap else Estimate(None, reason=ONE_SYSTEM)
    test = {"value": gap.p if gap else None, "n": largest.n, "reason": largest.reason, "unit": "coefficient"}
    rows = [
        pooled.make_estimate("system_gap", evidence.lead.entitle(title), largest, open_disputes=disputes),
        pooled.make_row("system_gap:p", "Equal error in all systems: p", open_disputes=disputes, **test),
    ]
    if gap and disputes:
        rows += [
            pooled.make_row(
                f"system_gap:{case}",
                f"Largest gap: {end}, {case} case",
                value=value,
                n=largest.n,
                open_disputes=disputes,
            )
            for case, end, value in (("worst", "upper bound", gap.sure.high), ("best", "lower bound", gap.sure.low))
        ]
    return rows
