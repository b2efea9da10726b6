"""What each design would cost for a corrected score of a given margin, and the draw that carries one out."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from annotation.errors import Refusal
from annotation.models import Rater, Round, User
from annotation.rounds.design import Draw
from annotation.rounds.sampling import draw_round, top_up_round
from annotation.studies import require_open
from annotation.text import count_of, hash_json
from scoring.analyses.corrected import find_labellers, list_notices
from scoring.analyses.costs import Costing, Planner
from scoring.analyses.designs import list_designs
from scoring.analyses.margins import Ruler
from scoring.analyses.pair_costs import PairPlanner
from scoring.analyses.pilot import PILOT, Pilot
from scoring.analyses.scope import Scope, name_figure
from scoring.display.table import Badge, Cell, Table
from scoring.display.terminal import Block, list_warnings
from scoring.figures.definitions import Scoring
from scoring.stats.statistic import Statistic

SAVING = 0.1
"""A forecast is rough, so a design is advised over two coders only if it saves this share of the work."""
STALE = (
    "Nothing more was drawn: since this plan was made, {}s have been drawn or labels have changed it. "
    "Check the plan as it is now, and draw again if it still asks for more."
)


@dataclass(frozen=True)
class Plan:
    scope: Scope
    mapper: str
    statistic: Statistic
    margin: float
    """As it was given."""
    costings: list[Costing]
    chosen: Costing
    pilot: Pilot
    warnings: list[str]
    only_gold: str | None
    """The gold label that the draw keeps to."""
    pilot_advice: str
    shortfall: str
    """Why the chosen design misses the margin."""

    @property
    def unit(self) -> str:
        return self.chosen.unit

    @property
    def sharing(self) -> str:
        """How to read the table, where systems share their sample."""
        if not self.scope.ledger.codebook.on_pairs or not self.chosen.whole.more:
            return ""
        start = "All systems share one sample, so a pair counts for both of its own, and a system’s part is a forecast."
        widest = self.chosen.widest if self.chosen.whole.to_draw else None
        return start + (f" The widest interval sets the size: that of {widest.name}." if widest else "")

    @property
    def summary(self) -> str:
        whole, seconds = self.chosen.whole, self.pilot.seconds
        aim = f"{name_figure(self.scope, self.statistic)} to {self.chosen.ruler.describe(self.margin)} on these items"
        aim += f" of split {self.scope.split}" if self.scope.split else ""
        if self.chosen.futile or (self.chosen.short and not whole.more):
            return f"{aim}: this design cannot reach it."
        if not whole.more:
            planned = not all(need.reason for need in self.chosen.systems)
            return f"{aim}: {'no more coding is needed' if planned else 'no plan'}."
        work = f"{count_of(whole.more, f'more {self.unit}')}, which is {count_of(whole.ratings, 'rating')}"
        if seconds is None:
            return f"{aim}: code {work}. No pace has been observed yet, so there is no estimate of hours."
        return (
            f"{aim}: code {work}, or {whole.hours:,.1f} coder hours at {count_of(round(seconds), 'second')} a rating."
        )

    @property
    def compared(self) -> bool:
        """There is something to draw, and so a design to choose."""
        return any(each.whole.to_draw for each in self.costings if each.design.uses_mapper or each is self.chosen)

    @property
    def advised(self) -> Costing | None:
        return self._advise()[0] if self.compared else None

    @property
    def advice(self) -> str:
        return self._advise()[1] if self.compared else ""

    def _advise(self) -> tuple[Costing | None, str]:
        by_key = {each.design.key: each for each in self.costings}
        people, double, confirm = by_key["people"], by_key["double"], by_key["confirm"]
        usual = f"Advised: the mapper and {count_of(double.design.options.coders, 'coder')}."
        if double.futile:
            return None, f"Even coding every {self.unit} that is left would miss this margin."
        if not self.pilot.measured:
            return double, (
                f"{usual} Whether confirming saves work depends on how often coders differ, "
                f"so plan again once {PILOT} sampled {self.unit}s are coded twice."
            )
        if not confirm.futile and confirm.work < (1 - SAVING) * double.work and confirm.work <= people.work:
            return confirm, (
                f"Advised: confirming. By the pilot it takes {confirm.work:,} ratings and decisions, "
                f"against {double.work:,} with {double.design.options.coders} coders throughout."
            )
        if not people.futile and people.work < (1 - SAVING) * double.work:
            return people, "Advised: people alone. By the pilot, this mapper saves no work on this metric."
        cheapest = min((each for each in (double, confirm, people) if not each.futile), key=lambda each: each.work)
        if cheapest is double:
            why = "cannot reach this margin" if confirm.futile else "would save nothing"
            return double, f"{usual} By the pilot, confirming {why}."
        return double, (
            f"{usual} By the pilot, {'confirming' if cheapest is confirm else 'coding by people alone'} takes slightly "
            f"fewer ratings and decisions ({cheapest.work:,} against {double.work:,}), but a forecast is too rough to "
            f"count on a saving of under {SAVING:.0%}."
        )

    @property
    def draw(self) -> Draw:
        needs = [need for need in self.chosen.samples if need.to_draw]
        return Draw(
            quotas=[(need.system or "", need.condition or "", need.to_draw - need.unmapped) for need in needs],
            mapper=self.mapper if self.chosen.design.uses_mapper else "",
            where={key: value for key, value in (("split", self.scope.split), ("gold", self.only_gold)) if value},
        )

    @property
    def stamp(self) -> str:
        """It changes with what would be drawn, and with any draw."""
        rounds = [(round.pk, len(round.draws)) for round in self.scope.ledger.rounds]
        return hash_json([rounds, asdict(self.draw), asdict(self.chosen.design.options), self.chosen.whole.to_draw])

    @property
    def draw_command(self) -> str | None:
        return self._write_command(self.chosen)

    def _write_command(self, costing: Costing) -> str | None:
        words = ["adjudica", "plan", self.scope.ledger.study.name, self.mapper, "--margin", f"{self.margin:g}"]
        words += ["--field", self.scope.field.key] * (self.scope.field is not self.scope.ledger.codebook.primary)
        words += ["--metric", self.statistic.key] * (self.statistic.key != self.scope.statistics[0].key)
        words += ["--split", self.scope.split] if self.scope.split else []
        words += ["--design", costing.design.key, "--round", costing.design.round, "--draw"]
        return shlex.join(words) if costing.whole.to_draw and not costing.futile else None

    def as_dict(self, drawn: Round | None = None) -> dict[str, Any]:
        design = self.chosen.design
        shared = {"low": None, "high": None, "target": "these_items", "metric": self.statistic.key}
        shared |= {"design": design.key, "split": self.scope.split, "field": self.scope.field.key}
        numbers = {
            "margin": self.margin / self.chosen.ruler.factor,
            "coders": design.options.coders,
            "seconds_each": self.pilot.seconds,
        }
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
        warnings = [*self.warnings, *filter(None, [self.shortfall, self.pilot_advice])]
        found = {"designs": designs, "advice": self.advice, "assumptions": self.pilot.describe()}
        draw = {"round": design.round, "stamp": self.stamp, "drawn": self.chosen.whole.to_draw if drawn else 0}
        return {"rows": rows, "warnings": warnings, **found, **draw, "seed": drawn and drawn.draws[-1]["seed"]}

    @property
    def _hours_column(self) -> list[str]:
        return ["Coder hours"] * (self.pilot.seconds is not None)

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
                    badge=Badge("Advised", "good") if each is self.advised else None,
                ),
                Cell(each.whole.ratings, style="strong"),
                Cell(each.whole.decisions),
                *_write_hours(each.whole.hours),
                Cell(each.whole.more),
            ]
            for each in self.costings
        ]
        columns = ["Design", "Ratings", "Decisions", *self._hours_column, f"{self.unit.capitalize()}s"]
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
                Cell(self.chosen.ruler.write(need.margin_now)),
                Cell(self.chosen.ruler.write(need.margin_then)),
                *_write_hours(need.hours),
            ]
            for need in (*self.chosen.systems, self.chosen.whole)
        ]
        columns = ["System", "More to code", "Coded", "Margin now", "Margin then", *self._hours_column]
        return Table("Coding by system", columns, lines)

    def list_blocks(self, *, drawing: bool = False) -> Iterator[Block]:
        yield from (f"Design {self.chosen.design.key}. {self.summary}", "", self.table)
        yield from [self.sharing] if self.sharing else []
        if self.advice:
            yield from ("", self.tabulate_designs(), "")
            yield from (f"{c.design.key}: {c.design.title}. {c.caveat or ''}" for c in self.costings)
            yield from ("", self.advice, *self.pilot.describe())
        if not drawing:
            yield from (line for text in (self.shortfall, self.pilot_advice) if text for line in ("", text))
            yield from ["", "To draw them:", f"  {self.draw_command}"] if self.draw_command else []
            if self.advised and self.advised is not self.chosen and (command := self._write_command(self.advised)):
                yield from ("", "To draw the advised design:", f"  {command}")
        yield from list_warnings(self.warnings)


def _write_hours(hours: float | None) -> list[Cell]:
    return [] if hours is None else [Cell(f"{hours:,.1f}")]


def draw_plan(plan: Plan, *, seed: int | None = None, stamp: str | None = None, by: User | None = None) -> Round | None:
    """All systems in one draw. With `stamp`, only if the plan is still the one that had it. None if none is needed."""
    ledger, design, draw = plan.scope.ledger, plan.chosen.design, replace(plan.draw, seed=seed)
    require_open(ledger.study)
    if stamp not in (None, plan.stamp):
        raise Refusal(STALE.format(plan.unit))
    if plan.chosen.futile:
        raise Refusal("Nothing was drawn. ", plan.shortfall)
    if not draw.quotas:
        return None
    # Of two requests at once, the second finds the name taken or the round topped up.
    if design.exists:
        return top_up_round(ledger.study, design.round, draw, by=by, stamp=str(len(ledger.round(design.round).draws)))
    return draw_round(ledger.study, design.round, draw, design.options, by=by)


def describe_draw(plan: Plan, round: Round | None) -> str:
    if not round:
        return "The plan asks for no further draw, so nothing was drawn."
    drawn = count_of(plan.chosen.whole.to_draw, plan.unit)
    return f"Drew {drawn} into the round {round.name}, with seed {round.draws[-1]['seed']}."


def choose_figure(scope: Scope, mapper: Rater, metric: str | None) -> tuple[Scope, Scoring]:
    """Unless a field was chosen: the first with the metric, of those that the mapper labels if there is one."""
    scopes = sorted(scope.list_scored(), key=lambda each: not find_labellers(each, [scope.ledger.title(mapper)]))
    having = (each for each in scopes if any(s.key == metric for s in each.statistics))
    scope = next(having, scopes[0])
    return scope, scope.find_scoring(metric)


def plan_coding(
    scope: Scope,
    mapper: Rater,
    margin: str | None = None,
    metric: str | None = None,
    *,
    design: str | None = None,
    round: str | None = None,
) -> Plan:
    """The work that would bring each system's interval for these items to ± `margin`, as a user gave it."""
    ledger, (scope, scoring) = scope.ledger, choose_figure(scope, mapper, metric)
    ruler = Ruler(scoring.statistics[0])
    given = ruler.read(ruler.usual if margin is None else margin)
    scope.require_responses()
    designs, chosen = list_designs(ledger, mapper, design, round)
    planner = (PairPlanner if ledger.codebook.on_pairs else Planner)(scope, mapper, scoring, given / ruler.factor)
    costings = planner.cost(designs)
    own = planner.add_commands(costings[designs.index(chosen)])
    costings[designs.index(chosen)] = own
    warnings = list_notices(scope) + planner.warn(own) + ruler.question(given)
    notes = warnings, planner.only_gold, planner.suggest_pilot(own), planner.explain_shortfall(own)
    return Plan(scope, ledger.title(mapper), ruler.statistic, given, costings, own, planner.pilot, *notes)
