"""Follows the planner's advice on simulated studies and on real ones, and measures the margin that results.

ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.planner [--draws 100] [--only TEXT]
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.judges import load_evouna, load_summeval, simulate_rubric
from benchmarks.worlds import World, code_sample, load_xstest, simulate, tabulate_truth
from scoring.stats.arrays import MISSING, Bools, Floats, Ints
from scoring.stats.correction import CERTAIN, CodedSample, Correction, correct
from scoring.stats.planning import (
    ASSUMED_DISPUTES,
    ASSUMED_ERROR,
    Forecast,
    Labelled,
    Rate,
    forecast_system,
    plan_draws,
)

MARGIN, DRAWS = 0.05, 100


@dataclass(frozen=True)
class Course:
    """What is known when the plan is made, and how it is carried out."""

    pilot: int = 0
    audit: int = 0
    """The labels that each other system has."""
    confirm: float | None = None
    """The pilot is then a confirm round too."""
    people: bool = False
    again: bool = False
    """Plan and draw until no more is asked for."""


class Outcomes(NamedTuple):
    """One entry a study."""

    labels: Ints
    margins: Floats
    covered: Bools


COURSES = {
    "no labels": Course(),
    "no labels, but 100 of each other system": Course(audit=100),
    "30 labels": Course(pilot=30),
    "60 labels": Course(pilot=60),
    "60 labels, confirming": Course(pilot=60, confirm=0.25),
    "no labels, for people alone": Course(people=True),
    "30 labels, and again until no more is asked for": Course(pilot=30, again=True),
}


class _Study:
    def __init__(self, world: World, system: str, course: Course, seed: int) -> None:
        self.world, self.system, self.course, self.seed = world, system, course, seed
        self.data, self.metric = world.make(np.random.default_rng([seed, 1]), 1), next(iter(world.metrics.values()))
        self.truth = self.metric.value(world.options.add_terms(self.metric, tabulate_truth(world, self.data, system)))
        self.others = None
        if course.audit:
            audits = [self._read(self._code(course.audit, name), name) for name in self.data.truth if name != system]
            others = Labelled(*np.concatenate(audits, axis=1))
            self.others = others.take(others.mapper >= 0)
        self.labels = 0
        self.add(course.pilot)

    def _code(self, labels: int, system: str) -> CodedSample:
        """The same random order each time, so that a larger sample tops up a smaller one."""
        return code_sample(self.world, self.data, system, labels, np.random.default_rng(self.seed))

    def _read(self, sample: CodedSample, system: str, known: bool = True) -> Labelled:
        final = np.where(sample.coded[0] & known, sample.filled[0], MISSING)
        return Labelled(self.data.kinds[0], self.data.mapper[system][0], final)

    def add(self, labels: int) -> None:
        self.labels += labels
        self.sample = self._code(self.labels, self.system)
        self.figure = correct(self.metric, self.sample, people_only=self.course.people)

    def forecast(self, now: float) -> Forecast:
        own, share = self._read(self.sample, self.system, self.labels > 0), self.course.confirm
        strata, taken = np.where(own.mapper < 0, CERTAIN, self.sample.strata[0]), own.final >= 0
        options, chance = self.world.options, np.full(len(taken), share or 1)
        both = forecast_system(options, self.metric, own, strata, taken, chance=chance, others=self.others)
        forecast = both[self.course.people]
        if self.sample.looks:
            coders, twice = self.data.coders[self.system][:, 0], taken & self.sample.looks.marked[0]
            disputes = Rate((coders[0] != coders[1])[twice].sum(), twice.sum()).expect(ASSUMED_DISPUTES)
            wrong = twice & (own.final != own.mapper)
            missed = Rate((coders == own.mapper).mean(axis=0)[wrong].sum(), wrong.sum())
            matching = 1 - Rate((coders[0] != own.mapper)[taken].sum(), taken.sum()).expect(ASSUMED_ERROR)
            forecast = replace(forecast, confirm=share, matching=matching, miss=missed.expect(disputes))
        return replace(forecast, now=now if self.labels else None)


def follow_plan(world: World, system: str, course: Course, draws: int = DRAWS, margin: float = MARGIN) -> Outcomes:
    """For the world's first metric."""
    world = replace(world, stratified=not course.people, confirm=course.confirm)
    going = studies = [_Study(world, system, course, seed) for seed in range(draws)]
    while going:
        margins = Correction.stack([study.figure for study in going]).margin.tolist()
        wide = {study: now for study, now in zip(going, margins, strict=True) if now > margin or not study.labels}
        plans = plan_draws([study.forecast(now) for study, now in wide.items()], margin)
        for study, (more, _) in zip(wide, plans, strict=True):
            study.add(more)
        going = [study for study, (more, _) in zip(wide, plans, strict=True) if more and course.again]
    figures, truth = Correction.stack([each.figure for each in studies]), np.concatenate([s.truth for s in studies])
    low, high = figures.interval()
    covered = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    return Outcomes(np.array([study.labels for study in studies]), figures.margin, covered)


def list_aims(folder: Path | None) -> Iterator[tuple[str, list[World], float, dict[str, Course]]]:
    worlds = [simulate(f"{right:.0%} right", right, erring=0.03) for right in (0.8, 0.9, 0.97)]
    yield "Accuracy", worlds + (load_xstest(folder / "xstest")[:1] if folder else []), MARGIN, COURSES
    courses = {title: each for title, each in COURSES.items() if each.pilot == 30 or each == Course()}
    yield "A rubric's score", [simulate_rubric("", 0.15, clustered=True)], 0.04, courses
    if folder:
        yield "EVOUNA's pass rate", load_evouna(folder)[:1], 0.04, courses
        yield "SummEval's means", [load_summeval(folder, key)[0] for key in ("coherence", "consistency")], 0.15, courses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--only", default="", help="only the figures whose name holds this")
    options, folder = parser.parse_args(), os.environ.get("ADJUDICA_REAL_DATA")
    for name, worlds, aim, courses in list_aims(Path(folder) if folder else None):
        if options.only not in name:
            continue
        systems = [(world, system) for world in worlds for system in world.make(np.random.default_rng(0), 1).truth]
        print(f"{name} to ±{aim:g}, {options.draws} studies for each of {len(systems)} systems")
        for title, course in courses.items():
            outcomes = [follow_plan(*each, course, options.draws, aim) for each in systems]
            labels, margins, covered = np.array(outcomes).transpose(1, 0, 2)
            means = margins.mean(axis=1)
            print(
                f"Planned after {title}: {labels.mean():.0f} labels; mean margin ±{means.mean():.3f} "
                f"(by system ±{means.min():.3f} to ±{means.max():.3f}); within it {(margins <= aim).mean():.0%}, "
                f"and a tenth over it {(margins <= 1.1 * aim).mean():.0%}; coverage {covered.mean():.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
