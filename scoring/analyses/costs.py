"""The coding that each system still needs for a margin, under each design."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from annotation.codebook import Field
from annotation.codebook.rubric import Untrapped
from annotation.labels import FAILED, MISSING
from annotation.messages import Action, Message
from annotation.models import Rater
from annotation.names import name_round, pick_mapper
from annotation.rounds.design import read_mapper_strata
from annotation.rounds.waves import list_random_rounds
from annotation.rounds.weights import read_sample
from annotation.text import count_of
from scoring.analyses.corrected import gather_evidence, group_whole_systems, list_remedies
from scoring.analyses.designs import CodingDesign
from scoring.analyses.margins import Ruler
from scoring.analyses.pilot import PILOT, Pilot
from scoring.analyses.scope import Scope
from scoring.analyses.sources import find_mappers, name_usual_among
from scoring.figures.corrected import correct_system
from scoring.figures.definitions import Scoring
from scoring.figures.evidence import BY_WAY_OF, Evidence
from scoring.figures.rows import Group, Place, list_some
from scoring.figures.scores import explain_unscored
from scoring.stats.arrays import Bools, Ints
from scoring.stats.correction import CERTAIN, Correction
from scoring.stats.pair_planning import SharedForecast, SharedPlan
from scoring.stats.planning import ASSUMED_ERROR, ASSUMED_SPREAD, SLACK, Forecast, Labelled, forecast_system, plan_draws

Planned = tuple[int, float] | SharedPlan
"""Either starts with the further draws, and the margin to expect of them."""


@dataclass(frozen=True, kw_only=True)
class Need:
    """One system's work, or with no system the study's. Margins are for these items, in the figure's own units."""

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

    @classmethod
    def of(cls, place: Place, n: int, total: int) -> "Need":
        return cls(system=place.system, condition=place.condition, name=place.name, n=n, total=total)

    @property
    def more(self) -> int:
        return self.waiting + self.to_draw


class Costing(NamedTuple):
    design: CodingDesign
    systems: list[Need]
    whole: Need
    short: list[Need]
    """The systems that it cannot bring to the margin."""
    ruler: Ruler
    samples: list[Need]
    """What is drawn apart: each system's responses, or the pairs that a condition's systems share."""
    unit: str

    @property
    def widest(self) -> Need | None:
        return max((need for need in self.systems if need.margin_then), key=lambda n: n.margin_then or 0, default=None)

    @property
    def work(self) -> int:
        return self.whole.ratings + self.whole.decisions

    @property
    def futile(self) -> bool:
        """It would draw all that is left of a system, and still miss."""
        return any(need.to_draw for need in self.short)

    @property
    def caveat(self) -> str | None:
        if self.short:
            names, best = [need.name for need in self.short], max(need.margin_then or 0 for need in self.short)
            expected = self.ruler.write(best)
            return f"Misses the margin for {list_some(names)}: with every {self.unit} drawn, expect {expected}."
        return self.design.caveat


class _System(NamedTuple):
    need: Need
    forecasts: Sequence[Forecast | SharedForecast] = ()
    """With the mapper, and without. Empty if there is nothing to plan."""
    differing: float = 0
    due: tuple[float, float] = (0, 0)
    """The ratings and decisions that what is waiting will take."""
    rows: Ints | None = None


def _add_partner(scope: Scope, mapper: Rater) -> list[Rater]:
    """Trap-adjusted accuracy needs labels and grades. The usual mapper gives whichever this one does not."""
    ledger = scope.ledger
    if not isinstance(scope.field, Untrapped):
        return [mapper]
    jobs: list[Sequence[Field]] = [[ledger.codebook.primary], ledger.criteria.used]
    lacking = [job for job in jobs if not find_mappers(ledger, [mapper], job)]
    if len(lacking) != 1 or not (able := find_mappers(ledger, ledger.mappers, lacking[0])):
        return [mapper]
    return [mapper, pick_mapper(ledger.raters, name_usual_among(ledger, able, lacking[0][0]))]


class Planner:
    def __init__(self, scope: Scope, mapper: Rater, scoring: Scoring, margin: float) -> None:
        self.labellers = _add_partner(scope, mapper)
        ledger, self.scope, self.mapper, self.margin = scope.ledger, scope, mapper, margin
        [self.statistic], self.applies = scoring.statistics, ledger.responses.applies(scope.field)
        self.scoring, self.unit = scoring, ledger.codebook.unit
        sample = read_sample(ledger, scope.field, every_wave=True)
        self.finished = gather_evidence(scope, *self.labellers, scoring=scoring)
        whole = gather_evidence(scope, *self.labellers, scoring=scoring, sample=sample)
        self.stratifying = read_mapper_strata(ledger, mapper)[1]
        self.forced: Bools = self.stratifying < 0
        """A draw takes all of these, since the mapper has no label to stratify them by."""
        # A draw also takes responses that the field is not coded for. They lack nothing, and add nothing.
        mapped = np.where(self.applies, whole.mapper, 0)
        self.evidence = whole = replace(whole, mapper=mapped, drawn=sample.drawn)
        self.pilot, self.chance = Pilot(scope, self.labellers, sample.drawn), np.ones(len(sample.drawn))
        for round in list_random_rounds(ledger):
            self.chance[ledger.picked(round)] = round.confirm or 1
        rated = ledger.finals(scope.field).given.counts > 0
        self.chance[rated] = scope.read_checks(scope.field).chance[rated]
        self.due = np.maximum(ledger.demand.coders - ledger.finals(scope.field).given.counts, 1)
        self.labelled = Labelled(whole.kinds, whole.mapper, np.where(whole.sampled, whole.final, MISSING))
        self.audited = np.flatnonzero(whole.drawn & whole.scored & (whole.final >= 0) & (whole.mapper >= 0))
        groups = group_whole_systems(scope)
        self.only_gold = self._find_only_gold(groups)
        self.systems = list(map(self._read_system, groups, self._read_margins(groups)))

    def _find_only_gold(self, groups: Sequence[Group]) -> str | None:
        """The one gold label that a rate counts, if further draws can keep to it and leave every figure standing."""
        evidence, gold = self.evidence, self.scope.ledger.responses.gold
        if not evidence.gold:
            return None
        counts = evidence.options.find_sizes(self.statistic)[evidence.options.places].max(axis=1)[evidence.kinds] > 0
        codes = np.unique(gold.codes[counts])
        if len(codes) != 1 or not (rest := self.scope.within & (gold.codes != codes[0])).any():
            return None
        unmapped = (rest & (evidence.mapper < 0) & ~evidence.sampled).any()
        lacking = unmapped or any(evidence.take(group.rows).count_needed(rest[group.rows]) for group in groups)
        return None if lacking else gold.names[codes[0]]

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
        need = Need.of(place, own.labels, len(rows))
        if not own.scored.any():
            return _System(replace(need, reason=explain_unscored(own.key)))
        if now is not None and (now <= self.margin or own.complete):
            return _System(replace(need, margin_now=now, margin_then=now))
        if 2 * (own.mapper == MISSING).sum() > (~own.no_response).sum():
            reason = f"The mapper has labelled under half of these {self.unit}s. Run it first."
            return _System(replace(need, reason=reason))
        strata, done = np.where(self.forced[rows], CERTAIN, own.cross_strata()), own.coded | ~self.applies[rows]
        waiting, differing = own.sampled & ~done, self.pilot.expect_differing(rows)
        if not (strata != CERTAIN).any() and not own.complete:
            return _System(
                replace(need, reason=f"The mapper has no label for any {self.unit} that is left. Code them all.")
            )
        if own.complete:
            return _System(replace(need, reason=self.statistic.empty))
        finished = self.scope.read_sample(self.scope.field).drawn[rows] & done & (now is not None)
        forecasts = self._forecast(place, rows, own, strata, finished)
        unmapped = int((self.forced[rows] & ~own.sampled).sum())
        if np.isnan(forecasts[0].value) and not unmapped:
            return _System(replace(need, reason=self.statistic.empty))
        coders, miss = self.scope.ledger.demand.coders[rows][waiting], self.pilot.expect_miss()
        # In a confirm round, one who has not begun may yet call for a second.
        seconds = differing * ((self.chance[rows][waiting] < 1) & (coders == 1)).sum()
        due = self.due[rows][waiting].sum() + seconds, (coders > 1).sum() * self.pilot.expect_disputes()
        need = replace(need, waiting=int(waiting.sum()), unmapped=unmapped, margin_now=now)
        corrected, alone = (replace(each, miss=miss, matching=1 - differing) for each in forecasts)
        return _System(need, (replace(corrected, now=now), alone), differing, due, rows)

    def _forecast(
        self, place: Place, rows: Ints, own: Evidence, strata: Ints, finished: Bools
    ) -> Sequence[Forecast | SharedForecast]:
        return forecast_system(
            own.options,
            self.statistic,
            self.labelled.take(rows),
            strata,
            own.drawn,
            finished=finished,
            chance=self.chance[rows],
            others=self.labelled.take(np.setdiff1d(self.audited, rows, assume_unique=True)),
            open_to=self.scope.ledger.responses.gold.equals(self.only_gold)[rows] if self.only_gold else None,
        )

    def _plan(self, forecasts: list[Any]) -> Sequence[Planned]:
        return plan_draws(forecasts, self.margin)

    def _divide(self, index: int, sample: Need, planned: Planned | None) -> list[Need]:
        """Among the systems that share the sample."""
        return [sample]

    def cost(self, designs: Sequence[CodingDesign]) -> list[Costing]:
        """Designs that differ only in how many code a response draw the same."""
        ways = list(dict.fromkeys((each.uses_mapper, each.options.confirm) for each in designs))
        forecasts = {
            (index, uses_mapper, share): replace(system.forecasts[not uses_mapper], confirm=share)
            for index, system in enumerate(self.systems)
            for uses_mapper, share in ways
            if system.forecasts
        }
        draws = dict(zip(forecasts, self._plan(list(forecasts.values())), strict=True))
        costings = []
        for design in designs:
            samples, needs = [], []
            for index, system in enumerate(self.systems):
                planned = draws.get((index, design.uses_mapper, design.options.confirm))
                samples.append(self._cost_system(design, system, planned))
                needs += self._divide(index, samples[-1], planned)
            counts = ("n", "total", "waiting", "to_draw", "unmapped", "ratings", "decisions")
            sums: dict[str, Any] = {key: sum(getattr(need, key) for need in samples) for key in counts}
            whole = Need(name="All systems", hours=self._count_hours(sums["ratings"]), **sums)
            short = [need for need in needs if (need.margin_then or 0) > self.margin * SLACK]
            costings.append(Costing(design, needs, whole, short, Ruler(self.statistic), samples, self.unit))
        return costings

    def _cost_system(self, design: CodingDesign, system: _System, planned: Planned | None) -> Need:
        need = system.need
        if not planned or not system.forecasts:
            return replace(need, hours=self._count_hours(0))
        draws, then, unmapped = planned[0], planned[1], need.unmapped
        if not design.uses_mapper:  # their draw is from those too
            draws, unmapped = draws + unmapped * (draws == system.forecasts[1].most), 0
        (ratings, decisions), (in_full, _) = design.cost(self.pilot, system.differing), design.cost(self.pilot, 1)
        count = round(draws * ratings + unmapped * in_full + system.due[0])
        return replace(
            need,
            to_draw=draws + unmapped,
            unmapped=unmapped,
            ratings=count,
            decisions=round((draws + unmapped) * decisions + system.due[1]),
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
                flags = design.flags * (not remedies.exists)
                flags += ["--where", f"gold={self.only_gold}"] if self.only_gold else []
                need = replace(need, command=f"{line} {shlex.join(flags)}".strip())
                remedies = replace(remedies, exists=True)
            needs.append(need)
        return costing._replace(systems=needs)

    def warn(self, costing: Costing) -> list[str]:
        evidence = self.evidence
        if evidence.gold and not evidence.scored.any():
            mix = Action(("mix", "--help"), "the label mix", self.scope.link("mix"))
            start = "A plan is for scores, which need gold labels or a rate in the codebook. "
            start += "Without either, shares of labels are corrected by "
            return [Message(start, mix, ".")]
        warnings = self._warn_of_unplanned(costing)
        warnings += [costing.caveat] if costing.caveat and not costing.short and costing.whole.more else []
        warnings += self._warn_of_guesses(costing)
        if self.only_gold and costing.whole.to_draw and not costing.futile:
            title = self.scope.field.title_of(self.only_gold) if "/" not in self.only_gold else self.only_gold
            warnings.append(
                f"Only responses whose gold is {title} count towards {self.statistic.title}, so only those are drawn. "
                "Figures about the rest will be no narrower."
            )
        if self.labellers[1:]:
            names = " and ".join(map(self.scope.ledger.title, self.labellers))
            warnings.append(f"{self.statistic.title} needs labels and grades, so the plan is for {names} together.")
        if left := int((evidence.scored & (evidence.mapper == FAILED) & ~self.forced & ~evidence.sampled).sum()):
            warnings.append(
                f"The mapper failed on {self.scope.field.key} for {count_of(left, self.unit)}, which the plan "
                "leaves out. Run it again, or send its failures to people in a round of their own."
            )
        if disputes := int((evidence.disputed & evidence.sampled & evidence.scored).sum()):
            warnings.append(f"{count_of(disputes, 'open dispute')} must also be adjudicated. The plan leaves that out.")
        if self.pilot.seconds is None and costing.whole.more:
            warnings.append(
                "No rating has been timed, so hours are unknown. Ratings made on the coding page are timed."
            )
        return warnings

    def _warn_of_unplanned(self, costing: Costing) -> list[str]:
        return [f"No plan for {n.name}, which the total leaves out. {n.reason}" for n in costing.systems if n.reason]

    def _warn_of_guesses(self, costing: Costing) -> list[str]:
        if not (guessed := [need for need in costing.systems if need.more and need.n < PILOT]):
            return []
        start = f"a mapper that is {1 - ASSUMED_ERROR:.0%} right"
        if self.scope.field.averages:
            start = f"a mapper that is typically out by {ASSUMED_SPREAD:.0%} of the scale"
        if len(self.audited) >= PILOT and len(guessed) < len(costing.systems):
            start = "the mapper’s errors on the other systems, though each is corrected only from its own sample"
        return [
            f"With few or no labels for {list_some([need.name for need in guessed])}, the forecast starts from "
            f"{start}. Plan again once {PILOT} a system are coded."
        ]

    def suggest_pilot(self, costing: Costing) -> str:
        """Where much would be drawn on a guess. What a pilot draws counts towards the plan."""
        bare = [need for need in costing.systems if not need.n + need.waiting and need.to_draw > 2 * PILOT]
        if not bare or (len(bare) > 1 and costing.whole.n + costing.whole.waiting):
            return ""
        place = Place(bare[0].system, bare[0].condition) if len(bare) == 1 else None
        groups = [group.rows for group in group_whole_systems(self.scope) if place in (None, group.place)]
        count = max(PILOT, *(self.evidence.take(rows).count_needed(self.scope.within[rows]) for rows in groups))
        verb = f"For a surer plan, first draw a pilot of {count} {f'for {place.name}' if place else 'a system'} "
        return list_remedies(self.scope, self.mapper).advise(verb, count, place) + " Its labels count towards the plan."

    def explain_shortfall(self, costing: Costing) -> str:
        """Why a design misses the margin, and what to do instead."""
        if not costing.short:
            return ""
        message = Message(
            f"{costing.caveat} Where a second coder looks only by chance, more {self.unit}s cannot make up for it. "
        )
        if not (self.chance < 1).any():
            return message + "Choose another design, or a wider margin."
        words = ("sample", self.scope.ledger.study.name, name_round(self.scope.ledger.rounds, "twice"), "--all")
        everything = Action(words, "the Rounds page", self.scope.link("rounds"), "amount=all")
        remedy = f"Choose a wider margin or a design that reaches it, or have every {self.unit} coded twice "
        return message + Message(remedy, BY_WAY_OF, everything, ". Figures wait for the second coders.")
