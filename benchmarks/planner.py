"""Follows the planner's advice on simulated studies and on XSTest, and measures the margin that results.

ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.planner
"""

import os
from pathlib import Path

import numpy as np

from benchmarks.worlds import Studies, World, code_sample, list_worlds
from scoring.stats.arrays import Floats, Ints
from scoring.stats.correction import CERTAIN, CodedSample, correct
from scoring.stats.planning import Forecast


def check_forecast(
    world: World, system: str, key: str, *, pilot: int, margin: float, draws: int
) -> tuple[Ints, Floats]:
    """For each study, the labels that the plan led to, and the margin that they gave."""
    random, metric, sizes, margins = np.random.default_rng(0), world.metrics[key], [], []
    for seed in range(draws):
        studies = world.make(random, 1)

        def code(labels: int, studies: Studies = studies, seed: int = seed) -> CodedSample:
            """The same random order each time, so that a larger sample tops up a smaller one."""
            return code_sample(world, studies, system, labels, np.random.default_rng(seed))

        first, mapper, kinds = code(pilot), studies.mapper[system][0], studies.kinds[0]
        taken = first.coded[0] & (pilot > 0)
        strata = np.where(mapper < 0, CERTAIN, first.strata[0])
        forecast = Forecast(world.options, metric, kinds, mapper, np.where(taken, first.filled[0], -1), strata, taken)
        more, _ = forecast.plan(margin, correct(metric, first).margin[0] if pilot else None)
        sizes.append(pilot + more)
        margins.append(correct(metric, code(pilot + more)).margin[0])
    return np.array(sizes), np.array(margins)


def main() -> None:
    folder = os.environ.get("ADJUDICA_REAL_DATA")
    worlds = list_worlds(Path(folder) if folder else None)
    print("Accuracy to ±5 points, 200 studies a row: mean labels, mean margin, and its 90th percentile")
    for world in worlds[:3] + worlds[-2:-1] * bool(folder):
        for system in world.make(np.random.default_rng(0), 1).truth:
            results = [check_forecast(world, system, "accuracy", pilot=n, margin=0.05, draws=200) for n in (0, 30, 60)]
            cells = [f"{n.mean():.0f}, ±{100 * m.mean():.1f}, ±{100 * np.quantile(m, 0.9):.1f}" for n, m in results]
            print(f"{world.name}, {system}: no labels yet {cells[0]}; after 30 {cells[1]}; after 60 {cells[2]}")


if __name__ == "__main__":
    main()
