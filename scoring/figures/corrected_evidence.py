"""The labels behind a correction, and whether they can support one."""

import shlex
from dataclasses import dataclass, fields, replace

import numpy as np

from annotation.rounds.allocation import MINIMUM, fill_minimums
from annotation.text import count_of
from scoring.figures.rows import Group
from scoring.stats.arrays import Bools, Ints, number_rows
from scoring.stats.correction import CERTAIN, find_thin

MAPPER_FAILED = -2


@dataclass(frozen=True, eq=False)
class Evidence:
    """One entry a response. A failed generation has NO_ANSWER from the mapper, a final label, and no stratum."""

    gold: Bools
    mapper: Ints
    """-1 where it has not labelled, -2 where it failed."""
    final: Ints
    disputed: Bools
    strata: Ints
    """Each within one system and condition; -1 for a response that stands only for itself."""
    drawn: Bools
    """In the random sample, whether coded yet or not."""
    cases: Ints
    no_response: Bools
    within: Bools
    """The split that is scored. The rest stay, because they belong to the same strata."""

    def take(self, rows: Ints) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def scored(self) -> Bools:
        return np.asarray(self.within & self.gold.any(axis=1))

    @property
    def coded(self) -> Bools:
        return np.asarray((self.final >= 0) | self.disputed)

    @property
    def sampled(self) -> Bools:
        return np.asarray(self.drawn | (self.strata == CERTAIN))

    @property
    def complete(self) -> bool:
        return bool(self.coded[self.scored].all())

    @property
    def labels(self) -> int:
        """How many of people's labels a figure rests on."""
        return int((self.scored & self.sampled & (self.final >= 0) & ~self.no_response).sum())

    def set_apart(self, certain: Bools | bool) -> "Evidence":
        return replace(self, strata=np.where(certain, CERTAIN, self.strata))

    def cross_strata(self) -> Ints:
        """The strata that drawing with `--mapper` would leave: the present ones, by gold and the mapper's verdict."""
        given = np.maximum(self.mapper, 0)
        accepted = np.pad(self.gold, ((0, 0), (0, 1)))[np.arange(len(given)), given]
        verdicts = np.where(self.gold.any(axis=1), accepted, 2 + given)
        crossed = number_rows([self.strata + 1, *self.gold.T.astype(np.int64), verdicts])
        return np.where((self.strata == CERTAIN) | (self.mapper < 0), CERTAIN, crossed)


@dataclass(frozen=True)
class Commands:
    """Writes the commands that would mend a sample."""

    study: str = "STUDY"
    mapper: str = "MAPPER"
    round: str = "ROUND"
    exists: bool = True
    """Whether the round is there to be topped up."""
    failures_round: str = "failures"
    conditions: bool = False
    split: str | None = None

    def draw(self, count: int, group: Group | None = None) -> str:
        words = [
            self.round,
            *(["--top-up"] if self.exists else []),
            "--per-system",
            str(count),
            "--mapper",
            self.mapper,
        ]
        where = {"split": self.split}
        if group:
            where |= {"system": group.system, "condition": (group.condition or "") if self.conditions else None}
        words += [word for key, value in where.items() if value is not None for word in ("--where", f"{key}={value}")]
        return shlex.join(["adjudica", "sample", self.study, *words])

    def draw_failures(self) -> str:
        return shlex.join(
            ["adjudica", "sample", self.study, self.failures_round, "--all", "--failures-of", self.mapper]
        )


def find_obstacle(own: Evidence, group: Group, commands: Commands) -> str | None:
    """Why one system's sample gives no valid interval, with the remedy. None if it does."""
    scored, sampled = own.scored, own.sampled
    if own.complete:
        return None
    if not (own.drawn & (own.strata != CERTAIN)).any():
        start = f"Draw one with `{commands.draw(max(100, _count_needed(own)), group if commands.exists else None)}`."
        if (own.coded & scored & ~own.no_response).any():
            start += " Labels that were targeted, or are of unknown origin, stand only for their own responses."
            start += " If they were a random sample drawn elsewhere, import them with --random-sample."
        return f"No random sample of these responses has been coded. {start}"
    parts = []
    if waiting := int((scored & ~own.coded & sampled & (own.drawn | (own.mapper >= 0))).sum()):
        parts.append(f"The round is unfinished: coding is still due on {count_of(waiting, 'response')}. Finish it.")
    unmapped = scored & ~own.coded & ~own.drawn & (own.strata == CERTAIN)
    if failed := int((unmapped & (own.mapper == MAPPER_FAILED)).sum()):
        parts.append(
            f"The mapper failed on {count_of(failed, 'response')} without a final label. "
            f"Run it again, or send them to people with `{commands.draw_failures()}`."
        )
    if missing := int((unmapped & (own.mapper == -1)).sum()):
        remedy = "Run it on the rest, or import those labels."
        parts.append(f"The mapper has not labelled {count_of(missing, 'response')}. {remedy}")
    if thin := len(np.unique(own.strata[find_thin(own.strata, own.drawn) & scored])):
        parts.append(
            f"{'A stratum has' if thin == 1 else f'{thin:,} strata have'} fewer than {MINIMUM} sampled responses. "
            f"Draw more with `{commands.draw(max(_count_needed(own), 1), group)}`."
        )
    elif (own.strata != CERTAIN)[scored].any() and (scored & own.drawn).sum() < min(MINIMUM, scored.sum()):
        parts.append(
            f"Fewer than {MINIMUM} of the responses that are scored here were sampled. "
            f"Draw more with `{commands.draw(max(_count_needed(own), 30), group)}`."
        )
    return " ".join(parts) or None


def _count_needed(own: Evidence) -> int:
    strata = own.cross_strata()
    rows = own.within & (strata != CERTAIN)
    sizes, taken = np.bincount(strata[rows]), np.bincount(strata[rows], own.drawn[rows]).astype(int)
    return sum(fill_minimums(sizes.tolist(), taken.tolist()))
