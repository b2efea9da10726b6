"""How many more responses must be coded, and for how long, for a corrected score of a given margin."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from annotation.errors import Refusal
from annotation.labels import MISSING, Ledger
from annotation.models import Rater, Rating, Standing
from annotation.rounds.sampling import RoundOptions
from annotation.text import count_of
from scoring.analyses.corrected import (
    find_random_round,
    gather_evidence,
    group_whole_systems,
    list_notices,
    list_remedies,
)
from scoring.analyses.scope import Scope
from scoring.display.table import Cell, Table
from scoring.display.terminal import Block, list_warnings
from scoring.figures.corrected import correct_system
from scoring.figures.evidence import Evidence, Remedies
from scoring.figures.rows import Place, list_some
from scoring.figures.scores import NO_GOLD, list_statistics
from scoring.stats.correction import CERTAIN
from scoring.stats.planning import ASSUMED_ERROR, Forecast
from scoring.stats.statistic import Statistic

PACE_RATINGS = 5000
BREAK = 10
"""A rating that took this many times the median held a break, and counts for no more."""


@dataclass(frozen=True, kw_only=True)
class Need:
    """One system's work, or with no system the study's. Margins are proportions, for these items."""

    system: str | None = None
    condition: str | None = None
    name: str
    n: int
    """Responses that people have coded."""
    total: int
    waiting: int = 0
    """Drawn, and not coded yet."""
    to_draw: int = 0
    """Including the responses that the mapper has no label for."""
    ratings: int = 0
    hours: float | None = None
    margin_now: float | None = None
    margin_then: float | None = None
    command: str | None = None
    reason: str | None = None

    @property
    def more(self) -> int:
        return self.waiting + self.to_draw


@dataclass(frozen=True)
class Plan:
    metric: str
    title: str
    points: float
    systems: list[Need]
    whole: Need
    coders: int
    seconds: float | None
    warnings: list[str]

    @property
    def summary(self) -> str:
        aim = f"{self.title} to ±{self.points:g} point{'' if self.points == 1 else 's'} on these items"
        if not self.whole.more:
            return (
                f"{aim}: no more coding is needed." if not all(n.reason for n in self.systems) else f"{aim}: no plan."
            )
        work = f"{count_of(self.whole.more, 'more response')}, which is {count_of(self.whole.ratings, 'rating')}"
        if self.seconds is None:
            return f"{aim}: code {work}. No pace has been observed yet, so there is no estimate of hours."
        return f"{aim}: code {work}, or {self.whole.hours:,.1f} coder hours at {self.seconds:,.0f} seconds a rating."

    def as_dict(self) -> dict[str, Any]:
        shared = {"low": None, "high": None, "target": "these_items", "metric": self.metric}
        shared_numbers = {"margin": self.points / 100, "coders": self.coders, "seconds_each": self.seconds}
        rows = [
            {"statistic": "responses_to_code", "value": None if need.reason else need.more}
            | asdict(need)
            | shared
            | shared_numbers
            for need in (*self.systems, self.whole)
        ]
        return {"rows": rows, "warnings": self.warnings}

    @property
    def commands(self) -> list[str]:
        return [need.command for need in self.systems if need.command]

    @property
    def table(self) -> Table:
        lines = [
            [
                Cell(need.name, notes=[need.reason]),
                Cell(need.n),
                Cell(_write_margin(need.margin_now)),
                Cell(
                    "none" if need.reason else need.more,
                    notes=[f"{need.waiting:,} already drawn" * bool(need.waiting)],
                    style="strong",
                ),
                Cell(_write_margin(need.margin_then)),
                Cell(aside="unknown") if need.hours is None else Cell(f"{need.hours:,.1f}"),
            ]
            for need in (*self.systems, self.whole)
        ]
        columns = ["System", "Coded", "Margin now", "More to code", "Margin then", "Coder hours"]
        return Table("Coding by system", columns, lines)

    def list_blocks(self) -> Iterator[Block]:
        yield from (self.summary, "", self.table)
        yield from ["", "To draw them:", *(f"  {command}" for command in self.commands)] if self.commands else []
        yield from list_warnings(self.warnings)


def _write_margin(margin: float | None) -> str:
    return "" if margin is None else f"±{100 * margin:.1f}" if margin else "exact"


def read_margin(text: str) -> float:
    try:
        points = float(text)
    except ValueError:
        points = 0
    if not 0 < points <= 50:
        raise Refusal(f"A margin is a number of points above 0 and at most 50, such as 5. {text[:40]!r} is not.")
    return points


def plan_coding(ledger: Ledger, mapper: Rater, points: float, metric: str = "accuracy") -> Plan:
    """The work that would bring each system's interval for these items to ± `points`."""
    scope, round, [statistic] = Scope(ledger), find_random_round(ledger), list_statistics(ledger.codebook, metric)
    scope.require_responses()
    evidence, remedies = gather_evidence(scope, mapper), list_remedies(scope, mapper)
    coders, seconds = round.coders if round else RoundOptions.coders, _read_pace(ledger)
    due = np.maximum(ledger.demand.coders - ledger.finals(scope.field).given.counts, 1)
    needs = []
    for group in group_whole_systems(scope):
        own = evidence.take(group.rows)
        need = _plan_system(own, group.place, statistic, points / 100, remedies)
        ratings = need.to_draw * coders + (int(due[group.rows][own.sampled & ~own.coded].sum()) if need.waiting else 0)
        needs.append(replace(need, ratings=ratings, hours=None if seconds is None else ratings * seconds / 3600))
        remedies = replace(remedies, exists=remedies.exists or bool(need.command))
    counts = ("n", "total", "waiting", "to_draw", "ratings")
    sums: dict[str, Any] = {key: sum(getattr(need, key) for need in needs) for key in counts}
    whole = Need(name="All systems", hours=None if seconds is None else sums["ratings"] * seconds / 3600, **sums)
    warnings = list_notices(scope) + _warn(needs, evidence, seconds)
    return Plan(metric, statistic.title, points, needs, whole, coders, seconds, warnings)


def _plan_system(own: Evidence, place: Place, statistic: Statistic, margin: float, remedies: Remedies) -> Need:
    need = Need(system=place.system, condition=place.condition, name=place.name, n=own.labels, total=len(own.final))
    if not own.scored.any():
        return replace(need, reason=NO_GOLD)
    apart = own.set_apart()
    ends = [] if apart.find_shortfall() else correct_system([statistic], apart).get(statistic.key, [])
    now = max((float(end.margin[0]) for end in ends), default=None)
    if now is not None and now <= margin:
        return replace(need, margin_now=now, margin_then=now)
    if 2 * (own.mapper == MISSING).sum() > (~own.no_response).sum():
        return replace(need, reason="The mapper has labelled under half of these responses. Run it first.")
    strata, final = own.cross_strata(), np.where(own.sampled, own.final, MISSING)
    forecast = Forecast(own.options, statistic, own.kinds, own.mapper, final, strata, own.drawn)
    if forecast.undefined or own.complete:
        return replace(need, reason=statistic.empty)
    draws, then = forecast.plan(margin, now)
    unmapped = int(((strata == CERTAIN) & ~own.sampled).sum())
    return replace(
        need,
        waiting=int((own.sampled & ~own.coded).sum()),
        to_draw=draws + unmapped,
        margin_now=now,
        margin_then=then,
        command=remedies.draw(max(draws, 1), place).line if draws or unmapped else None,
    )


def _read_pace(ledger: Ledger) -> float | None:
    """Mean seconds over coders' latest timed ratings."""
    ratings = Rating.objects.filter(rater__in=ledger.coders, standing=Standing.INDEPENDENT, seconds__gt=0)
    times = np.array(list(ratings.order_by("-id").values_list("seconds", flat=True)[:PACE_RATINGS]), float)
    return float(np.minimum(times, BREAK * np.median(times)).mean()) if len(times) else None


def _warn(needs: list[Need], evidence: Evidence, seconds: float | None) -> list[str]:
    warnings = [f"No plan for {need.name}, which the total leaves out. {need.reason}" for need in needs if need.reason]
    if guessed := [need.name for need in needs if need.more and need.n < 30]:
        warnings.append(
            f"With few or no labels, the forecast starts from a mapper that is {1 - ASSUMED_ERROR:.0%} right: "
            f"{list_some(guessed)}. Plan again once 30 a system are coded."
        )
    if disputes := int((evidence.disputed & evidence.sampled).sum()):
        warnings.append(f"{count_of(disputes, 'open dispute')} must also be adjudicated. The hours leave that out.")
    if seconds is None and any(need.more for need in needs):
        warnings.append("No rating has been timed, so hours are unknown. Ratings made on the coding page are timed.")
    return warnings
