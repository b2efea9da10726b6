"""Measures the coverage of uncorrected figures for new cases: scores, means, kappas and differences, weighted or not.

    python -m benchmarks.plain_coverage [--draws 2000] [--seed 0] [--only TEXT]

Each figure is made from people's labels, of all responses or of a sample drawn as `sample --mapper` does. Every cell
under the target is printed, and the exit status is then 1.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.coverage import COVERAGE
from benchmarks.judges import list_judged
from benchmarks.worlds import ITEMS, RATES, K, Random, World, code_sample, list_worlds, simulate_rates, tabulate_truth
from scoring.stats.agreement import Ratings, measure_agreement
from scoring.stats.arrays import Ints
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, Observations, compare, estimate
from scoring.stats.scores import NoGold, observe_pairs

SETTINGS = {
    "90% right": (30, 100, ITEMS),
    "97% right": (30, 100, ITEMS),
    "30 clustered cases": (100, ITEMS),
    "18 clustered cases": (100, ITEMS),
    "rates, in cases of 5": (100, 300),
    "rates, 100 items": (100,),
    "--confirm, coders 15% wrong": (100, ITEMS),
    "mean": (30, 100, ITEMS),
    "mean, skewed": (30, 100, ITEMS),
    "rubric, clustered errors": (30, 100, ITEMS),
    "rubric, floored at 0": (30, 100, ITEMS),
    "--confirm, mean, tolerance 1": (100, ITEMS),
    "--confirm, rubric": (100, ITEMS),
}
KAPPAS = ("cohen_kappa", "weighted_kappa")
DISTANCES = np.subtract.outer(range(K), range(K)) ** 2 / (K - 1) ** 2
COLUMNS = {"macro_f1": "Macro-F1", "cohen_kappa": "Kappa", "weighted_kappa": "Quadratic kappa"}
COLUMNS |= dict.fromkeys(("mean", "rubric_score", "process_score"), "Means")
Figures = dict[tuple[str, str], Estimate]
"""By system or pair, and statistic."""


def _agree(mapper: Ints, final: Ints, design: Design) -> dict[str, Estimate]:
    pair, design = Ratings.of(np.column_stack([final, mapper])).extend(0, design)
    return measure_agreement(pair, K, design, distances=DISTANCES, only=KAPPAS).coefficients


def _list_systems(world: World) -> list[str]:
    return [f"{rate:.1%}" for rate in RATES] if "rate" in world.metrics else ["a", "favoured"]


def measure_study(world: World, labels: int, random: Random) -> Figures:
    studies, found = world.make(random, 1), Figures()
    sides: dict[str, Observations] = {}
    for system in _list_systems(world):
        sample = code_sample(world, studies, system, labels, random)
        looks = sample.looks and replace(sample.looks, first=world.options.decode(sample.looks.first)).take(0)
        design, final = (
            Design(studies.cases, sample.weights[0], looks=looks),
            np.where(sample.coded, sample.filled, -1)[0],
        )
        if world.accepts is None:
            sides[system] = NoGold.of(np.ones(len(final), bool), 0).observe(world.options.decode(final), design)
        else:
            rows, given, extended = design.extend(final)
            golds = world.options.cells[world.options.places[studies.kinds[0, rows], given], 0]
            sides[system] = observe_pairs(golds, given, extended, world.options.golds)
        own = dict(zip(world.metrics, estimate(list(world.metrics.values()), sides[system]), strict=True))
        own |= _agree(studies.mapper[system][0], final, design) if "accuracy" in own else {}
        found |= {(system, key): each for key, each in own.items()}
    first, *others = sides
    for other in others:
        found |= {
            (f"{first} less {other}", k): compare(m, sides[first], sides[other]) for k, m in world.metrics.items()
        }
    return found


def find_truths(world: World, random: Random) -> dict[tuple[str, str], float]:
    population, truths, (first, *others) = world.make(random, 4000), {}, _list_systems(world)
    for system in (first, *others):
        table = tabulate_truth(world, population, system).sum(axis=0)
        truths |= {(system, k): float(m.value(world.options.add_terms(m, table))) for k, m in world.metrics.items()}
        if "accuracy" in world.metrics:
            exact = _agree(population.mapper[system].ravel(), population.truth[system].ravel(), Design(resamples=0))
            truths |= {(system, key): each.value or 0 for key, each in exact.items()}
    return truths | {(f"{first} less {o}", k): truths[first, k] - truths[o, k] for o in others for k in world.metrics}


def measure_world(world: World, labels: int, draws: int, seed: int = 0) -> dict[tuple[str, str], float]:
    """Each cell's coverage, among the studies that gave it an interval."""
    random = np.random.default_rng([seed, labels])
    truths, studies = find_truths(world, random), [measure_study(world, labels, random) for _ in range(draws)]
    coverage = {}
    for cell, truth in truths.items():
        ends = np.array([(study[cell].low, study[cell].high) for study in studies], float)
        low, high = ends[~np.isnan(ends[:, 0])].T
        coverage[cell] = float(np.mean((low <= truth) & (truth <= high)))
    return coverage


def list_settings(only: str = "") -> Iterator[tuple[World, int]]:
    for world in [*list_worlds(None), *list_judged(None), simulate_rates("rates, 100 items", items=100)]:
        yield from ((world, labels) for labels in SETTINGS.get(world.name, ()) if only in world.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the data whose name holds this")
    options, misses, count, titles = (
        parser.parse_args(),
        [],
        0,
        ["Shares", *dict.fromkeys(COLUMNS.values()), "Differences"],
    )
    print(f"| Data | Labels | {' | '.join(titles)} |", "|---" * 8 + "|", sep="\n")
    for world, labels in list_settings(options.only):
        cells, worst = measure_world(world, labels, options.draws, options.seed), dict[str, float]()
        for (system, key), coverage in cells.items():
            title = "Differences" if " less " in system else COLUMNS.get(key, "Shares")
            worst[title] = min(worst.get(title, 1), coverage)
            misses += [f"MISSED {world.name}, {labels} labels, {system}, {key}: {coverage:.1%}"] * (coverage < COVERAGE)
        columns = [f"{worst[title]:.1%}" if title in worst else "" for title in titles]
        print(f"| {world.name} | {labels} | {' | '.join(columns)} |", flush=True)
        count += len(cells)
    print(f"{count:,} cells of {options.draws:,} draws.")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
