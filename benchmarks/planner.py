"""Follows the planner's advice on simulated studies and on XSTest, and measures the margin that results.

ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.planner
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.worlds import Studies, World, code_sample, load_xstest, simulate
from scoring.stats.arrays import MISSING, Floats, Ints
from scoring.stats.correction import CERTAIN, CodedSample, correct
from scoring.stats.planning import ASSUMED_DISPUTES, Labelled, Rate, forecast_system, plan_draws

MARGIN, DRAWS, AUDIT, SHARE = 0.05, 50, 100, 0.25


def check_forecast(
    world: World, system: str, key: str, *, pilot: int, margin: float, draws: int, audit: int = 0, people: bool = False
) -> tuple[Ints, Floats]:
    """For each study, the labels that the plan led to, and the margin that they gave.

    `audit` is the labels that each other system has. In a confirm world the pilot is a confirm round too.
    """
    random, metric, sizes, margins = np.random.default_rng(0), world.metrics[key], [], []
    world = replace(world, stratified=not people)
    for seed in range(draws):
        studies = world.make(random, 1)

        def code(labels: int, system: str = system, studies: Studies = studies, seed: int = seed) -> CodedSample:
            """The same random order each time, so that a larger sample tops up a smaller one."""
            return code_sample(world, studies, system, labels, np.random.default_rng(seed))

        def read(sample: CodedSample, name: str, known: bool, studies: Studies = studies) -> Labelled:
            final = np.where(sample.coded[0] & known, sample.filled[0], MISSING)
            return Labelled(studies.kinds[0], studies.mapper[name][0], final)

        own = read(first := code(pilot), system, pilot > 0)
        audits = [read(code(audit, name), name, audit > 0) for name in studies.truth if name != system]
        others = Labelled(*np.concatenate(audits, axis=1))
        strata, taken = np.where(own.mapper < 0, CERTAIN, first.strata[0]), own.final >= 0
        chance, others = np.full(len(taken), world.confirm or 1), others.take(others.mapper >= 0)
        forecast = forecast_system(world.options, metric, own, strata, taken, chance=chance, others=others)[people]
        if world.confirm and first.looks:
            coders, twice = studies.coders[system][:, 0], taken & first.looks.marked[0]
            disputes = Rate((coders[0] != coders[1])[twice].sum(), twice.sum()).expect(ASSUMED_DISPUTES)
            wrong = twice & (own.final != own.mapper)
            missed = Rate((coders == own.mapper).mean(axis=0)[wrong].sum(), wrong.sum())
            forecast = replace(forecast, confirm=world.confirm, miss=missed.expect(disputes))
        [(more, _)] = plan_draws([replace(forecast, now=correct(metric, first).margin[0] if pilot else None)], margin)
        sizes.append(pilot + more)
        margins.append(correct(metric, code(pilot + more), people_only=people).margin[0])
    return np.array(sizes), np.array(margins)


def main() -> None:
    worlds = [simulate(f"{right:.0%} right", right, erring=0.03) for right in (0.8, 0.9, 0.97)]
    worlds += load_xstest(Path(folder) / "xstest")[:1] if (folder := os.environ.get("ADJUDICA_REAL_DATA")) else []
    plans = {
        "two coders, no labels": (0, 0, None, False),
        f"two coders, {AUDIT} labels of each other system": (0, AUDIT, None, False),
        "two coders, 30 labels": (30, 0, None, False),
        "two coders, 60 labels": (60, 0, None, False),
        "confirm, 60 labels": (60, 0, SHARE, False),
        "people alone, no labels": (0, 0, None, True),
    }
    print(f"Accuracy to ±{100 * MARGIN:g} points, {DRAWS} studies for each system")
    for title, (pilot, audit, share, people) in plans.items():
        found = [
            check_forecast(world, name, "accuracy", pilot=pilot, margin=MARGIN, draws=DRAWS, audit=audit, people=people)
            for world in (replace(each, confirm=share) for each in worlds)
            for name in world.make(np.random.default_rng(0), 1).truth
        ]
        means, worst = [100 * m.mean() for _, m in found], max(100 * np.quantile(m, 0.9) for _, m in found)
        print(
            f"{title}: {np.mean([n.mean() for n, _ in found]):.0f} labels; mean margin ±{min(means):.1f} to "
            f"±{max(means):.1f} across systems; 90th percentile of the worst ±{worst:.1f}"
        )


if __name__ == "__main__":
    main()
