"""The labels behind a correction: the one place that decides whether they can support one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import numpy as np

from annotation.messages import Action, Message, Option
from annotation.rounds.allocation import MINIMUM, fill_minimums
from annotation.text import count_of
from scoring.figures.rows import Place
from scoring.stats.arrays import FAILED, MISSING, Bools, Ints, number_rows, widen
from scoring.stats.bootstrap import Design, SecondLooks
from scoring.stats.correction import CERTAIN, OUTSIDE, CodedSample, Options, find_thin
from scoring.stats.estimation import Estimate, compare, estimate
from scoring.stats.scores import AnswerKey, ScoringKey
from scoring.stats.statistic import Cells, Statistic

BY_WAY_OF = Option("with ", "on ")
DECLARE_RANDOM = Option("import them with --random-sample", "import them again with “A random sample” ticked")


@dataclass(frozen=True)
class Shortfall:
    """What a sample lacks for a valid interval. It is false when that is nothing."""

    no_sample: bool = False
    waiting: int = 0
    failed: int = 0
    """Responses that the mapper failed on, and people have not coded."""
    unmapped: int = 0
    thin: int = 0
    """Strata."""
    too_few: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True, eq=False)
class Evidence:
    """One entry a response. A failed generation has NO_ANSWER from the mapper, a final label, and no stratum."""

    key: ScoringKey
    options: Options
    mapper: Ints
    final: Ints
    """Labels as `options` numbers them."""
    disputed: Bools
    strata: Ints
    """Each within one system and condition, or CERTAIN."""
    drawn: Bools
    """In the random sample, whether coded yet or not."""
    cases: Ints
    no_response: Bools
    scored: Bools
    """The responses that figures are about. The rest stay, because they belong to the same strata."""
    pending: Bools
    """Drawn in a later wave than this sample holds."""
    looks: SecondLooks | None = None
    ratings: Ints | None = None
    """With `looks`: how many each response was asked to have."""
    by_mapper: Ints | None = None
    """The strata that a draw with `--mapper` makes. None where nothing can be drawn."""
    sides: Ints | None = None
    """For a contrast: 0 or 1, where the response is scored."""

    @classmethod
    def gather(
        cls, key: ScoringKey, mapper: Cells, final: Cells, looks: SecondLooks | None = None, **others: Any
    ) -> "Evidence":
        """From the field's own values."""
        options, (mapped, settled, *first) = key.number(*map(widen, [mapper, final, *([looks.first] if looks else [])]))
        return cls(key, options, mapped, settled, looks=looks and replace(looks, first=first[0]), **others)

    @property
    def gold(self) -> AnswerKey | None:
        return self.key if isinstance(self.key, AnswerKey) else None

    def contrast(self, sides: Ints) -> "Evidence":
        """Of the responses on side 0 against those on side 1. The rest are not scored."""
        return replace(self, options=self.options.split(), sides=sides, scored=self.scored & (sides >= 0))

    def estimate_people(self, statistics: Sequence[Statistic], seed: int) -> list[Estimate]:
        """From the sample's final labels, design-weighted, as plain scores or contrasts are."""
        looks = self.looks and replace(self.looks, first=self.options.decode(self.looks.first))
        labels = self.options.decode(np.where(self.scored & self.sampled, self.final, MISSING))
        design = Design(self.cases, self.sample.weights[0], seed, looks=looks)
        if self.sides is None:
            return estimate(statistics, self.key.observe(labels, design))
        first, second = (self.key.observe(np.where(self.sides == side, labels, MISSING), design) for side in (0, 1))
        if not (first.n and second.n):
            return [Estimate(None)] * len(statistics)
        return [compare(each, first, second, clustered=False) for each in statistics]

    def take(self, rows: Ints) -> "Evidence":
        arrays = ("mapper", "final", "disputed", "strata", "drawn", "cases", "no_response", "scored", "pending")
        own = {
            name: each[rows]
            for name in (*arrays, "ratings", "by_mapper", "sides")
            if (each := getattr(self, name)) is not None
        }
        return replace(self, key=self.key.take(rows), looks=self.looks and self.looks.take(rows), **own)

    @cached_property
    def case_count(self) -> int:
        return len(np.unique(self.cases[self.scored]))

    @cached_property
    def coded(self) -> Bools:
        return np.asarray((self.final >= 0) | (self.disputed & ~self.pending))

    @cached_property
    def sampled(self) -> Bools:
        return np.asarray(self.drawn | (self.strata == CERTAIN))

    @cached_property
    def complete(self) -> bool:
        return bool(self.coded[self.scored].all())

    @cached_property
    def labels(self) -> int:
        """How many of people's labels a figure rests on."""
        return int((self.scored & self.sampled & (self.final >= 0) & ~self.no_response).sum())

    @cached_property
    def disputes(self) -> Ints:
        """The rows of those that a figure waits for."""
        return np.flatnonzero(self.disputed & self.sampled & self.scored)

    @property
    def two_phase(self) -> bool:
        """Some of its labels had only a chance of a second look."""
        return bool(self.looks and (self.looks.first[self.sampled & self.scored] >= 0).any())

    @property
    def kinds(self) -> Ints:
        second = 0 if self.sides is None else self.sides * (len(self.options.places) // 2)
        return np.where(self.scored, self.key.kinds + second, OUTSIDE)

    def set_apart(self) -> "Evidence":
        """What the mapper has no label for stands only for itself. So does everything, once all is coded."""
        return replace(self, strata=np.where(self.complete | (self.mapper < 0), CERTAIN, self.strata))

    @cached_property
    def sample(self) -> CodedSample:
        return self.read_sample()

    def read_sample(self, decisions: Ints | int = 0) -> CodedSample:
        """A draw that is not scored counts towards its stratum's weight, whatever its label turns out to be."""
        final = np.where(self.sampled, np.maximum(self.final, 0), MISSING)
        final[self.disputes] = decisions
        looks = self.looks if self.two_phase else None
        return CodedSample(self.options, self.kinds, self.mapper, final, self.strata, self.cases, looks)

    def find_shortfall(self) -> Shortfall:
        if self.complete:
            return Shortfall()
        uncoded, free = self.scored & ~self.coded, self.strata != CERTAIN
        unsampled = uncoded & ~self.drawn & ~free
        return Shortfall(
            no_sample=not (self.drawn & free).any(),
            waiting=int((uncoded & self.sampled & (self.drawn | (self.mapper >= 0))).sum()),
            failed=int((unsampled & (self.mapper == FAILED)).sum()),
            unmapped=int((unsampled & (self.mapper == MISSING)).sum()),
            thin=len(np.unique(self.strata[find_thin(self.strata, self.drawn) & self.scored])),
            too_few=bool((self.scored & free & self.drawn).sum() < min(MINIMUM, (self.scored & free).sum())),
        )

    def cross_strata(self) -> Ints:
        """The strata that drawing with `--mapper` would leave: the present ones, divided by its own."""
        crossed = self.strata if self.by_mapper is None else number_rows([self.strata + 1, self.by_mapper])
        return np.where((self.strata == CERTAIN) | (self.mapper < 0), CERTAIN, crossed)

    def count_needed(self, within: Bools) -> int:
        """The draws that the minimums of those strata ask for."""
        rows = within & ((strata := self.cross_strata()) != CERTAIN)
        sizes, taken = np.bincount(strata[rows]), np.bincount(strata[rows], self.drawn[rows]).astype(int)
        return sum(fill_minimums(sizes.tolist(), taken.tolist()))


@dataclass(frozen=True)
class Remedies:
    """The steps that would mend a system's sample, as commands and as forms that are filled in."""

    study: str = "STUDY"
    mapper: str = "MAPPER"
    round: str = "ROUND"
    exists: bool = True
    """Whether the round is there to be topped up."""
    failures_round: str = "failures"
    conditions: bool = False
    split: str | None = None
    rounds_url: str = ""
    round_url: str = ""
    pairs: bool = False
    """Then all systems share one sample."""

    def draw(self, count: int, place: Place | None = None) -> Action:
        limits = self._list_limits(place)
        amount = "--size" if self.pairs else "--per-system"
        words = [self.round, *["--top-up"] * self.exists, amount, str(count), "--mapper", self.mapper]
        words += [word for limit in limits for word in ("--where", "=".join(limit))]
        form = {"mapper": self.mapper, "number": count} | ({"amount": "size"} if self.pairs else {})
        form |= {"where": limits[0][0], "equals": limits[0][1]} if limits else {}
        label, url = ("the round’s page", self.round_url) if self.exists else ("the Rounds page", self.rounds_url)
        return Action(("sample", self.study, *words), label, url, "" if limits[1:] else urlencode(form))

    def _list_limits(self, place: Place | None) -> list[tuple[str, str]]:
        limits = {"split": self.split}
        if place and (place.system or self.pairs):
            limits |= {"system": None if self.pairs else place.system}
            limits |= {"condition": (place.condition or "") if self.conditions else None}
        return [(key, value) for key, value in limits.items() if value is not None]

    def advise(self, verb: str, count: int, place: Place | None) -> Message:
        action = self.draw(count, place)
        or_run = f", or run {action.line}" if self._list_limits(place)[1:] else ""  # the form takes one limit
        return Message(verb, BY_WAY_OF, action, Option("", or_run), ".")

    def explain(self, own: Evidence, within: Bools, place: Place) -> str | None:
        """Why one system's sample, or a tournament's, gives no valid interval, with the remedy. None if it does."""
        if not (lack := own.find_shortfall()):
            return None
        unit, free = "pair" if self.pairs else "response", within & (own.strata != CERTAIN) & ~own.drawn & ~own.pending

        def count(least: int) -> int:
            """--size refuses more than there is."""
            return max(own.count_needed(within), min(least, max(int(free.sum()), 1)) if self.pairs else least)

        if (own.pending & own.scored & (own.final < 0)).any() and (lack.no_sample or lack.thin or lack.too_few):
            lack = Shortfall(waiting=int((own.pending & own.scored & (own.final < 0)).sum()))
        if lack.no_sample:
            draw = self.advise("Draw one ", count(100), place if self.exists else None)
            if (own.coded & own.scored & ~own.no_response).any():
                draw += f" Labels that were targeted, or are of unknown origin, stand only for their own {unit}s."
                draw += Message(" If they were a random sample drawn elsewhere, ", DECLARE_RANDOM, ".")
            return f"No random sample of these {unit}s has been coded. " + draw
        parts = []
        if lack.waiting:
            parts.append(f"The round is unfinished: coding is still due on {count_of(lack.waiting, unit)}. Finish it.")
        if lack.failed:
            words = ("sample", self.study, self.failures_round, "--all", "--failures-of", self.mapper)
            form = urlencode({"amount": "all", "target": f"failures:{self.mapper}"})
            draw_failures = Action(words, "the Rounds page", self.rounds_url, form)
            parts.append(f"The mapper failed on {count_of(lack.failed, unit)} without a final label.")
            parts.append(Message("Run it again, or send them to people ", BY_WAY_OF, draw_failures, "."))
        if lack.unmapped:
            parts.append(f"The mapper has not labelled {count_of(lack.unmapped, unit)}.")
            parts.append("Run it on the rest, or import those labels.")
        if lack.thin:
            strata = "A stratum has" if lack.thin == 1 else f"{lack.thin:,} strata have"
            parts.append(f"{strata} fewer than {MINIMUM} sampled {unit}s.")
        elif lack.too_few:
            parts.append(f"Fewer than {MINIMUM} of the {unit}s that are scored here were sampled.")
        if lack.thin or lack.too_few:
            parts.append(self.advise("Draw more ", count(1 if lack.thin else 30), place))
        return Message(" ").join(parts)
