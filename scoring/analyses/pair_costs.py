"""The planner, for pairs: it plans one sample for each condition, and then says what each system gets of it."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from annotation.rounds.mapper_strata import stratify_pairs
from scoring.analyses.corrected import list_remedies
from scoring.analyses.costs import Costing, Need, Planned, Planner
from scoring.analyses.pilot import PILOT
from scoring.figures.corrected import correct_system
from scoring.figures.evidence import Evidence
from scoring.figures.pairs import Entrants, PairScoring
from scoring.figures.rows import Group, Place, list_some
from scoring.stats.arrays import Bools, Ints
from scoring.stats.bradley_terry import Fit
from scoring.stats.correction import CERTAIN, Correction
from scoring.stats.pair_planning import ASSUMED_PAIR_ERROR, Outlook, SharedForecast, SharedPlan, fill_table
from scoring.stats.pairs import STRENGTH

RARE = 3
"""A system with this many times fewer pairs than most is cheaper to top up by itself."""


class PairPlanner(Planner):
    """What the base class plans for as a system is here all the pairs of a condition."""

    scoring: PairScoring

    def _read_margins(self, groups: Sequence[Group]) -> list[float | None]:
        """The widest of each sample's systems."""
        self._entrants = [Entrants(self.scoring, group.keep(self.evidence.scored)) for group in groups]
        self._fits: dict[Place, Fit] = {}
        self._present = {group.place: self._measure(group) for group in groups}
        return [max(self._present[group.place].values(), default=None) for group in groups]

    def _measure(self, group: Group) -> dict[int, float]:
        own, key = self.finished.take(group.rows).set_apart(), self.statistic.key
        if not own.scored.any() or own.find_shortfall():
            return {}
        found = {}
        for system in np.unique(self.scoring.key.systems[group.rows][own.scored]).tolist():
            if ends := correct_system([self.scoring.define(key)(system)], own).get(key):
                found[system] = float(Correction.stack(ends).margin.max())
        return found

    def _forecast(
        self, place: Place, rows: Ints, own: Evidence, strata: Ints, finished: Bools
    ) -> Sequence[SharedForecast]:
        key, free = self.scoring.key, strata != CERTAIN
        define, labelled = self.scoring.define(self.statistic.key), self.labelled.take(rows)
        outlook = Outlook(key.tournament, define, labelled, free, own.drawn, finished, self.chance[rows])
        sides, within = self.scope.ledger.responses.sides, own.strata[free]
        assert sides
        choices = stratify_pairs(sides.systems[rows[free]], self.stratifying[rows[free]], within, own.drawn[free])
        return outlook.forecast(within, choices, self._present[place])

    def _plan(self, forecasts: list[SharedForecast]) -> Sequence[Planned]:
        return [each.plan(self.margin) for each in forecasts]

    def _divide(self, index: int, sample: Need, planned: Planned | None) -> list[Need]:
        """A system's part of the work is the number of its pairs that the draw is expected to take."""
        entrants, evidence = self._entrants[index], self.evidence
        margins = present = self._present[entrants.group.place]
        taking, waiting = np.zeros(len(self.forced)), evidence.sampled & ~evidence.coded & self.applies
        unmapped = self.forced & ~evidence.sampled & bool(sample.unmapped)
        if isinstance(planned, SharedPlan):
            margins, taking[self.systems[index].rows] = planned.margins, planned.chances
        counted = evidence.sampled & (evidence.final >= 0) & ~evidence.no_response
        needs = []
        for system, rows in entrants.rows.items():
            place = entrants.place(system)
            need = Need.of(place, int(counted[rows].sum()), len(rows))
            if sample.more:
                forced = int(unmapped[rows].sum())
                to_draw = ceil(taking[rows].sum() - 1e-6) + forced
                need = replace(need, waiting=int(waiting[rows].sum()), to_draw=to_draw, unmapped=forced)
            part = need.more / max(sample.more, 1)
            need = replace(need, margin_now=present.get(system), margin_then=margins.get(system))
            need = replace(need, ratings=round(part * sample.ratings), decisions=round(part * sample.decisions))
            reason = None if system in margins else self._explain(entrants, system, sample)
            needs.append(replace(need, hours=self._count_hours(need.ratings), reason=reason))
        return needs

    def _explain(self, entrants: Entrants, system: int, sample: Need) -> str:
        if self.statistic.key != STRENGTH or sample.reason not in (None, self.statistic.empty):
            return sample.reason or self.statistic.empty
        if entrants.group.place not in self._fits:
            games = self.scoring.key.tournament
            table = fill_table(games.options, self.labelled.take(entrants.group.rows))
            self._fits[entrants.group.place] = games.fit_tables(table[0])
        return entrants.explain_unfitted(self._fits[entrants.group.place], system)

    def add_commands(self, costing: Costing) -> Costing:
        if len(costing.samples) != 1:
            return costing
        [sample] = super().add_commands(costing._replace(systems=costing.samples)).systems
        return costing._replace(whole=replace(costing.whole, command=sample.command))

    def _warn_of_unplanned(self, costing: Costing) -> list[str]:
        names: dict[str, list[str]] = {}
        for need in costing.systems:
            names.setdefault(need.reason or "", []).append(need.name)
        return [
            f"No plan for {list_some(own)}. {'For each of them: ' * (len(own) > 1)}{reason}"
            for reason, own in names.items()
            if reason
        ]

    def _warn_of_guesses(self, costing: Costing) -> list[str]:
        warnings = []
        if costing.whole.more and len(self.audited) < PILOT:
            warnings.append(
                "With few or no pairs coded, the forecast starts from a mapper that gives people’s verdict on "
                f"{1 - ASSUMED_PAIR_ERROR:.0%} of pairs. Plan again once {PILOT} or more are coded."
            )
        widest, usual = costing.widest, np.median([need.total for need in costing.systems] or [0])
        if widest and costing.whole.to_draw and RARE * widest.total <= usual:
            warnings.append(
                f"{widest.name} is in only {widest.total:,} pairs, and a draw takes the same share of every system’s. "
                f"It may be cheaper to sample all the pairs thinly, top up with only those of {widest.system}, "
                "and then plan again."
            )
        return warnings

    def suggest_pilot(self, costing: Costing) -> str:
        count = PILOT * max(ceil(len(costing.systems) / 2), 1)  # a pair counts for two systems
        if costing.whole.n + costing.whole.waiting or costing.whole.to_draw <= 2 * count:
            return ""
        verb, remedies = (
            f"For a surer plan, first draw a pilot of {count:,} pairs ",
            list_remedies(self.scope, self.mapper),
        )
        return remedies.advise(verb, count, None) + " Its labels count towards the plan."
