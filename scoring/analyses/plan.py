"""What each design would cost for a corrected score of a given margin, and the draw that carries one out."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from annotation.errors import Refusal
from annotation.labels import MISSING
from annotation.models import Rater, Round, User
from annotation.rounds.design import Draw
from annotation.rounds.sampling import draw_round, top_up_round
from annotation.rounds.waves import list_random_rounds
from annotation.rounds.weights import read_sample
from annotation.studies import require_open
from annotation.text import count_of, hash_json
from scoring.analyses.corrected import gather_evidence, group_whole_systems, list_notices, list_remedies
from scoring.analyses.designs import CodingDesign, list_designs
from scoring.analyses.pilot import PILOT, Pilot
from scoring.analyses.scope import Scope
from scoring.display.table import Badge, Cell, Table
from scoring.display.terminal import Block, list_warnings
from scoring.figures.corrected import correct_system
from scoring.figures.rows import Group, Place, list_some
from scoring.figures.scores import NO_GOLD, list_statistics
from scoring.stats.arrays import Floats
from scoring.stats.correction import CERTAIN, Correction
from scoring.stats.planning import ASSUMED_ERROR, SLACK, Forecast, Labelled, forecast_system, plan_draws
from scoring.stats.statistic import Statistic

SAVING = 0.1
"""A forecast is rough, so a design is advised over two coders only if it saves this share of the work."""
STALE = (
    "Nothing more was drawn: since this plan was made, responses have been drawn or labels have changed it. "
    "Check the plan as it is now, and draw again if it still asks for more."
)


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
    """Including `unmapped`."""
    unmapped: int = 0
    """The mapper has no label for them, so all go to people."""
    ratings: int = 0
    decisions: int = 0
    hours: float | None = None
    margin_now: float | None = None
    margin_then: float | None = None
    command: str | None = None
    reason: str | None = None

    @property
    def more(self) -> int:
        return self.waiting + self.to_draw


class Costing(NamedTuple):
    design: CodingDesign
    systems: list[Need]
    whole: Need
    short: list[str]
    """The systems that it cannot bring to the margin."""

    @property
    def work(self) -> int:
        return self.whole.ratings + self.whole.decisions

    @property
    def caveat(self) -> str | None:
        if self.short:
            return f"Misses the margin for {list_some(self.short)}, even with every response drawn."
        return self.design.caveat


@dataclass(frozen=True)
class Plan:
    scope: Scope
    mapper: str
    statistic: Statistic
    points: float
    costings: list[Costing]
    chosen: Costing
    pilot: Pilot
    warnings: list[str]

    @property
    def summary(self) -> str:
        whole, seconds = self.chosen.whole, self.pilot.seconds
        aim = f"{self.statistic.title} to ±{self.points:g} point{'' if self.points == 1 else 's'} on these items"
        aim += f" of split {self.scope.split}" if self.scope.split else ""
        if not whole.more:
            planned = not all(need.reason for need in self.chosen.systems) and not self.chosen.short
            return f"{aim}: {'no more coding is needed' if planned else 'no plan'}."
        work = f"{count_of(whole.more, 'more response')}, which is {count_of(whole.ratings, 'rating')}"
        if seconds is None:
            return f"{aim}: code {work}. No pace has been observed yet, so there is no estimate of hours."
        return f"{aim}: code {work}, or {whole.hours:,.1f} coder hours at {seconds:,.0f} seconds a rating."

    @property
    def advised(self) -> Costing:
        return self._advise()[0]

    @property
    def advice(self) -> str:
        return self._advise()[1] if any(each.whole.to_draw for each in self.costings) else ""

    def _advise(self) -> tuple[Costing, str]:
        by_key = {each.design.key: each for each in self.costings}
        people, double, confirm = by_key["people"], by_key["double"], by_key["confirm"]
        if not self.pilot.measured:
            return double, (
                "Advised: the mapper and two coders. Whether confirming saves work depends on how often coders "
                f"differ, so plan again once {PILOT} sampled responses are coded twice."
            )
        if not confirm.short and confirm.work < (1 - SAVING) * double.work and confirm.work <= people.work:
            return confirm, (
                f"Advised: confirming. By the pilot it takes {confirm.work:,} ratings and decisions, "
                f"against {double.work:,} with two coders throughout."
            )
        if people.work < (1 - SAVING) * double.work:
            return people, "Advised: people alone. By the pilot, this mapper saves no work on this metric."
        why = "cannot reach this margin" if confirm.short else "would save little or nothing"
        return double, f"Advised: the mapper and two coders. By the pilot, confirming {why}."

    @property
    def draw(self) -> Draw:
        needs = [need for need in self.chosen.systems if need.to_draw]
        return Draw(
            quotas=[(need.system or "", need.condition or "", need.to_draw - need.unmapped) for need in needs],
            mapper=self.mapper if self.chosen.design.uses_mapper else "",
            where={"split": self.scope.split} if self.scope.split else {},
        )

    @property
    def stamp(self) -> str:
        """It changes with what would be drawn, and with any draw."""
        rounds = [(round.pk, len(round.draws)) for round in self.scope.ledger.rounds]
        return hash_json([rounds, asdict(self.draw), asdict(self.chosen.design.options), self.chosen.whole.to_draw])

    @property
    def draw_command(self) -> str | None:
        words = ["adjudica", "plan", self.scope.ledger.study.name, self.mapper, "--margin", f"{self.points:g}"]
        words += ["--metric", self.statistic.key] * (self.statistic.key != "accuracy")
        words += ["--split", self.scope.split] if self.scope.split else []
        words += ["--design", self.chosen.design.key, "--round", self.chosen.design.round, "--draw"]
        return shlex.join(words) if self.chosen.whole.to_draw else None

    def as_dict(self, drawn: Round | None = None) -> dict[str, Any]:
        design = self.chosen.design
        shared = {"low": None, "high": None, "target": "these_items", "metric": self.statistic.key}
        shared |= {"design": design.key, "split": self.scope.split}
        numbers = {"margin": self.points / 100, "coders": design.options.coders, "seconds_each": self.pilot.seconds}
        rows = [
            {"statistic": "responses_to_code", "value": None if need.reason else need.more}
            | asdict(need)
            | shared
            | numbers
            for need in (*self.chosen.systems, self.chosen.whole)
        ]
        designs = [
            {"design": each.design.key, "title": each.design.title, "responses": each.whole.more}
            | {name: getattr(each.whole, name) for name in ("to_draw", "ratings", "decisions", "hours")}
            | {"reaches_margin": not each.short, "advised": each is self.advised, "caveat": each.caveat}
            for each in self.costings
        ]
        found = {"designs": designs, "advice": self.advice, "assumptions": self.pilot.describe()}
        draw = {"round": design.round, "stamp": self.stamp, "drawn": self.chosen.whole.to_draw if drawn else 0}
        return {"rows": rows, "warnings": self.warnings, **found, **draw, "seed": drawn and drawn.draws[-1]["seed"]}

    def tabulate_designs(self, link: Callable[[str], str] | None = None) -> Table:
        """On a page, `link` gives the address that chooses a design."""
        lines = [
            [
                Cell(
                    each.design.key,
                    each.design.title,
                    aside="(chosen)" * (each is self.chosen),
                    link=link(each.design.key) if link and each is not self.chosen else "",
                    notes=[each.caveat],
                    badge=Badge("Advised", "good") if self.advice and each is self.advised else None,
                ),
                Cell(each.whole.ratings, style="strong"),
                Cell(each.whole.decisions),
                _write_hours(each.whole.hours),
                Cell(each.whole.more),
            ]
            for each in self.costings
        ]
        columns = ["Design", "Ratings", "Decisions", "Coder hours", "Responses"]
        return Table("What each design would cost", columns, lines)

    @property
    def table(self) -> Table:
        lines = [
            [
                Cell(need.name, notes=[need.reason]),
                Cell(
                    "none" if need.reason else need.more,
                    notes=[f"{need.waiting:,} already drawn" * bool(need.waiting)],
                    style="strong",
                ),
                Cell(need.n),
                Cell(_write_margin(need.margin_now)),
                Cell(_write_margin(need.margin_then)),
                _write_hours(need.hours),
            ]
            for need in (*self.chosen.systems, self.chosen.whole)
        ]
        columns = ["System", "More to code", "Coded", "Margin now", "Margin then", "Coder hours"]
        return Table("Coding by system", columns, lines)

    def list_blocks(self, *, drawing: bool = False) -> Iterator[Block]:
        yield from (f"Design {self.chosen.design.key}. {self.summary}", "", self.table)
        if self.advice:
            yield from ("", self.tabulate_designs(), "")
            yield from (f"{c.design.key}: {c.design.title}. {c.caveat or ''}" for c in self.costings)
            yield from ("", self.advice, *self.pilot.describe())
        yield from ["", "To draw them:", f"  {self.draw_command}"] if self.draw_command and not drawing else []
        yield from list_warnings(self.warnings)


def _write_margin(margin: float | None) -> str:
    return "" if margin is None else f"±{100 * margin:.1f}" if margin else "exact"


def _write_hours(hours: float | None) -> Cell:
    return Cell(aside="unknown") if hours is None else Cell(f"{hours:,.1f}")


def read_margin(text: str) -> float:
    try:
        points = float(text)
    except ValueError:
        points = 0
    if not 0 < points <= 50:
        raise Refusal(f"A margin is a number of points above 0 and at most 50, such as 5. {text[:40]!r} is not.")
    return points


def draw_plan(plan: Plan, *, seed: int | None = None, stamp: str | None = None, by: User | None = None) -> Round | None:
    """All systems in one draw. With `stamp`, only if the plan is still the one that had it. None if none is needed."""
    ledger, design, draw = plan.scope.ledger, plan.chosen.design, replace(plan.draw, seed=seed)
    require_open(ledger.study)
    if stamp not in (None, plan.stamp):
        raise Refusal(STALE)
    if not draw.quotas:
        return None
    # Of two requests at once, the second finds the name taken or the round topped up.
    if design.exists:
        return top_up_round(ledger.study, design.round, draw, by=by, stamp=str(len(ledger.round(design.round).draws)))
    return draw_round(ledger.study, design.round, draw, design.options, by=by)


def describe_draw(plan: Plan, round: Round | None) -> str:
    if not round:
        return "The plan asks for no further draw, so nothing was drawn."
    drawn = count_of(plan.chosen.whole.to_draw, "response")
    return f"Drew {drawn} into the round {round.name}, with seed {round.draws[-1]['seed']}."


def plan_coding(
    scope: Scope,
    mapper: Rater,
    points: float,
    metric: str = "accuracy",
    *,
    design: str | None = None,
    round: str | None = None,
) -> Plan:
    """The work that would bring each system's interval for these items to ± `points`."""
    ledger, [statistic] = scope.ledger, list_statistics(scope.ledger.codebook, metric)
    scope.require_responses()
    designs, chosen = list_designs(ledger, mapper, design, round)
    planner = _Planner(scope, mapper, statistic, points / 100)
    costings = planner.cost(designs)
    own = planner.add_commands(costings[designs.index(chosen)])
    costings[designs.index(chosen)] = own
    warnings = list_notices(scope) + planner.warn(own)
    return Plan(scope, ledger.title(mapper), statistic, points, costings, own, planner.pilot, warnings)


class _System(NamedTuple):
    need: Need
    forecasts: tuple[Forecast, Forecast] | None = None
    """With the mapper, and without. None if there is nothing to plan."""
    differing: float = 0
    due: float = 0
    """The ratings that what is waiting will take."""


class _Planner:
    def __init__(self, scope: Scope, mapper: Rater, statistic: Statistic, margin: float) -> None:
        ledger, self.scope, self.mapper, self.statistic, self.margin = scope.ledger, scope, mapper, statistic, margin
        self.finished, sample = gather_evidence(scope, mapper), read_sample(ledger, scope.field, every_wave=True)
        self.evidence = whole = gather_evidence(scope, mapper, sample=sample)
        self.pilot, self.chance = Pilot(ledger, mapper, sample.drawn), np.ones(len(sample.drawn))
        for round in list_random_rounds(ledger):
            self.chance[ledger.picked(round)] = round.confirm or 1
        self.due = np.maximum(ledger.demand.coders - ledger.finals(scope.field).given.counts, 1)
        self.labelled = Labelled(whole.kinds, whole.mapper, np.where(whole.sampled, whole.final, MISSING))
        self.audited = np.flatnonzero(whole.drawn & whole.scored & (whole.final >= 0) & (whole.mapper >= 0))
        groups = group_whole_systems(scope)
        self.systems = list(map(self._read_system, groups, self._read_margins(groups)))

    def _read_margins(self, groups: Sequence[Group]) -> list[float | None]:
        """Each system's present one. While disputes are open, the wider of its bounds'."""
        ends = []
        for group in groups:
            own = self.finished.take(group.rows).set_apart()
            usable = own.scored.any() and not own.find_shortfall()
            ends.append(correct_system([self.statistic], own).get(self.statistic.key, []) if usable else [])
        margins = iter(Correction.stack([end for own in ends for end in own]).margin.tolist() if any(ends) else [])
        return [max((next(margins) for _ in own), default=None) for own in ends]

    def _read_system(self, group: Group, now: float | None) -> _System:
        rows, place = group.rows[self.scope.within[group.rows]], group.place
        own = self.evidence.take(rows)
        need = Need(system=place.system, condition=place.condition, name=place.name, n=own.labels, total=len(rows))
        if not own.scored.any():
            return _System(replace(need, reason=NO_GOLD))
        if now is not None and (now <= self.margin or own.complete):
            return _System(replace(need, margin_now=now, margin_then=now))
        if 2 * (own.mapper == MISSING).sum() > (~own.no_response).sum():
            return _System(replace(need, reason="The mapper has labelled under half of these responses. Run it first."))
        strata, waiting, differing = own.cross_strata(), own.sampled & ~own.coded, self.pilot.expect_differing(rows)
        if not (strata != CERTAIN).any() and not own.complete:
            return _System(
                replace(need, reason="The mapper has no label for any response that is left. Code them all.")
            )
        if own.complete:
            return _System(replace(need, reason=self.statistic.empty))
        forecasts = forecast_system(
            own.options,
            self.statistic,
            self.labelled.take(rows),
            strata,
            own.drawn,
            finished=(self.finished.drawn[rows] & own.coded) if now is not None else np.zeros(len(rows), bool),
            chance=self.chance[rows],
            others=self.labelled.take(np.setdiff1d(self.audited, rows, assume_unique=True)),
        )
        unmapped = int(((strata == CERTAIN) & ~own.sampled).sum())
        if np.isnan(forecasts[0].value) and not unmapped:
            return _System(replace(need, reason=self.statistic.empty))
        undecided = (self.chance[rows] < 1) & (self.scope.ledger.demand.coders[rows] == 1)
        due: Floats = self.due[rows] + differing * undecided
        need = replace(need, waiting=int(waiting.sum()), unmapped=unmapped, margin_now=now)
        miss = self.pilot.expect_miss()
        return _System(need, (replace(forecasts[0], miss=miss, now=now), forecasts[1]), differing, due[waiting].sum())

    def cost(self, designs: Sequence[CodingDesign]) -> list[Costing]:
        """Designs that differ only in how many code a response draw the same."""
        ways = list(dict.fromkeys((each.uses_mapper, each.options.confirm) for each in designs))
        forecasts = {
            (index, uses_mapper, share): replace(system.forecasts[not uses_mapper], confirm=share)
            for index, system in enumerate(self.systems)
            for uses_mapper, share in ways
            if system.forecasts
        }
        draws = dict(zip(forecasts, plan_draws(list(forecasts.values()), self.margin), strict=True))
        costings = []
        for design in designs:
            needs = [
                self._cost_system(design, system, draws.get((index, design.uses_mapper, design.options.confirm)))
                for index, system in enumerate(self.systems)
            ]
            counts = ("n", "total", "waiting", "to_draw", "unmapped", "ratings", "decisions")
            sums: dict[str, Any] = {key: sum(getattr(need, key) for need in needs) for key in counts}
            whole = Need(name="All systems", hours=self._count_hours(sums["ratings"]), **sums)
            short = [need.name for need in needs if (need.margin_then or 0) > self.margin * SLACK]
            costings.append(Costing(design, needs, whole, short))
        return costings

    def _cost_system(self, design: CodingDesign, system: _System, planned: tuple[int, float] | None) -> Need:
        need = system.need
        if not planned or not system.forecasts:
            return replace(need, hours=self._count_hours(0))
        (draws, then), unmapped = planned, need.unmapped
        if not design.uses_mapper:  # their draw is from those too
            draws, unmapped = draws + unmapped * (draws == system.forecasts[1].most), 0
        (ratings, decisions), (in_full, _) = design.cost(self.pilot, system.differing), design.cost(self.pilot, 1)
        count = round(draws * ratings + unmapped * in_full + system.due)
        return replace(
            need,
            to_draw=draws + unmapped,
            unmapped=unmapped,
            ratings=count,
            decisions=round((draws + unmapped + need.waiting) * decisions),
            hours=self._count_hours(count),
            margin_then=then,
        )

    def _count_hours(self, ratings: int) -> float | None:
        return None if self.pilot.seconds is None else ratings * self.pilot.seconds / 3600

    def add_commands(self, costing: Costing) -> Costing:
        """Where `sample` can do the same, system by system. A second round of its own would draw some again."""
        design, needs = costing.design, []
        if not design.uses_mapper or (not design.exists and list_random_rounds(self.scope.ledger)):
            return costing
        remedies = replace(list_remedies(self.scope, self.mapper), round=design.round, exists=design.exists)
        for need in costing.systems:
            if need.to_draw:
                line = remedies.draw(max(need.to_draw - need.unmapped, 1), Place(need.system, need.condition)).line
                need = replace(need, command=" ".join([line, *design.flags * (not remedies.exists)]))
                remedies = replace(remedies, exists=True)
            needs.append(need)
        return costing._replace(systems=needs)

    def warn(self, costing: Costing) -> list[str]:
        needs, evidence = costing.systems, self.evidence
        warnings = [f"No plan for {n.name}, which the total leaves out. {n.reason}" for n in needs if n.reason]
        warnings += [costing.caveat] if costing.caveat and (costing.short or costing.whole.more) else []
        if guessed := [need.name for need in needs if need.more and need.n < PILOT]:
            start = f"a mapper that is {1 - ASSUMED_ERROR:.0%} right"
            if len(self.audited) >= PILOT and len(guessed) < len(needs):
                start = "the mapper’s errors on the other systems, though each is corrected only from its own sample"
            warnings.append(
                f"With few or no labels for {list_some(guessed)}, the forecast starts from {start}. "
                f"Plan again once {PILOT} a system are coded."
            )
        if disputes := int((evidence.disputed & evidence.sampled & evidence.scored).sum()):
            warnings.append(f"{count_of(disputes, 'open dispute')} must also be adjudicated. The plan leaves that out.")
        if self.pilot.seconds is None and costing.whole.more:
            warnings.append(
                "No rating has been timed, so hours are unknown. Ratings made on the coding page are timed."
            )
        return warnings
