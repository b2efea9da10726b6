"""Measures the coverage, bias and width of corrected scores, on simulated studies and on real ones.

    ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.coverage [--draws 2000] [--seed 0] [--set NAME] [--only TEXT]

The estimator, the strata and the allocation are the product's. Every missed target is printed, and the exit status
is 1 if one is for coverage.
"""

import argparse
import json
import os
import sys
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.judges import list_judged
from benchmarks.tournaments import Outcome, PairWorld, list_tournaments
from benchmarks.worlds import Random, World, code_sample, list_worlds, tabulate_truth
from scoring.stats.arrays import Floats
from scoring.stats.correction import Correction, correct, subtract

BATCH, COVERAGE, BIAS = 500, 0.93, 0.015
SETS = {"gold": list_worlds, "judges": list_judged, "pairs": lambda _: list_tournaments()}


@dataclass(frozen=True)
class Cell:
    world: str
    labels: int
    system: str
    metric: str
    target: str
    coverage: float
    bias: float
    width: float
    undefined: int


def _try_batch(
    world: World, labels: int, draws: int, random: Random, everyone: dict[str, Floats]
) -> Iterator[tuple[str, str, Correction, dict[str, Floats]]]:
    """Each figure of each system and pair, with its true value for each target."""
    studies = world.make(random, draws)
    codings = {system: code_sample(world, studies, system, labels, random) for system in studies.truth}
    tables = {system: tabulate_truth(world, studies, system) for system in codings}
    for key, metric in world.metrics.items():
        figures = {system: correct(metric, coding) for system, coding in codings.items()}
        truths = {
            s: {
                "these_items": metric.value(world.options.add_terms(metric, tables[s])),
                "new_cases": metric.value(world.options.add_terms(metric, everyone[s])),
            }
            for s in codings
        }
        for system, coding in codings.items():
            yield system, key, figures[system], truths[system]
            alone = correct(metric, coding, people_only=True)  # benchmarks.plain_coverage has its other target
            yield f"{system}, people only", key, alone, {"these_items": truths[system]["these_items"]}
        for a, b in combinations(codings, 2):
            gaps = {target: truths[a][target] - truths[b][target] for target in world.targets}
            yield f"{a} less {b}", key, subtract(metric, figures[a], figures[b]), gaps


def _try_world(world: World, labels: int, draws: int, random: Random) -> Iterator[Outcome]:
    population = (world.make_all or world.make)(random, 1 if world.make_all else 2 * max(draws, BATCH))
    everyone = {system: tabulate_truth(world, population, system).sum(axis=0) for system in population.truth}
    for start in range(0, draws, BATCH):
        for system, key, figure, truths in _try_batch(world, labels, min(BATCH, draws - start), random, everyone):
            for target in (each for each in world.targets if each in truths):
                ends = figure.interval(new_cases=target == "new_cases")
                yield system, key, target, figure.value, *ends, truths[target]


def _try_tournament(world: PairWorld, labels: int, draws: int, random: Random) -> Iterator[Outcome]:
    everyone = world.tabulate(world.play(random, 2 * max(draws, BATCH))[1]).sum(axis=0)
    for start in range(0, draws, BATCH):
        yield from world.try_batch(labels, min(BATCH, draws - start), random, everyone)


def measure_world(world: World | PairWorld, labels: int, draws: int, seed: int = 0) -> list[Cell]:
    """Differences are measured at 95%, before the widening for the number of pairs. An undefined figure is counted."""
    random = np.random.default_rng([seed, labels, zlib.crc32(f"{world.name}{world.targets}".encode())])
    found: dict[tuple[str, ...], list[Floats]] = {}
    outcomes = (_try_tournament if isinstance(world, PairWorld) else _try_world)(world, labels, draws, random)
    for *place, value, low, high, truth in outcomes:
        outcome = [(low - 1e-9 <= truth) & (truth <= high + 1e-9), value - truth, high - low]
        found.setdefault(tuple(place), []).append(np.array(outcome))
    cells = []
    for place, parts in found.items():
        outcomes = np.hstack(parts)
        defined = ~np.isnan(outcomes).any(axis=0)
        coverage, bias, width = outcomes[:, defined].mean(axis=1).tolist()
        cells.append(Cell(world.name, labels, *place, coverage, bias, width, int((~defined).sum())))
    return cells


def find_misses(cells: list[Cell]) -> list[str]:
    misses = [f"coverage: {cell}" for cell in cells if cell.coverage < COVERAGE]
    scores = [cell for cell in cells if cell.metric in ("accuracy", "macro_f1") and "people" not in cell.system]
    return misses + [f"bias: {cell}" for cell in scores if abs(cell.bias) >= BIAS]


def summarise(cells: list[Cell]) -> Iterator[str]:
    yield "| Data | Labels | These items | New cases | Differences | People only | Width |"
    yield "|---" * 7 + "|"
    for world, labels in dict.fromkeys((cell.world, cell.labels) for cell in cells):
        own = [cell for cell in cells if (cell.world, cell.labels) == (world, labels)]
        people, pairs = ([cell for cell in own if word in cell.system] for word in ("people", " less "))
        single = [cell for cell in own if cell not in people + pairs]
        groups = [[cell for cell in single if cell.target == target] for target in ("these_items", "new_cases")]
        columns = [f"{min(cell.coverage for cell in group):.1%}" if group else "" for group in (*groups, pairs, people)]
        width = np.mean([cell.width for cell in groups[0] if cell.metric == own[0].metric])
        written = f"{width:.2f}" if own[0].metric == "mean" else f"{100 * width:.1f}"
        yield f"| {world} | {labels} | {' | '.join(columns)} | {written} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the data whose name holds this")
    parser.add_argument("--set", choices=list(SETS), help="only the data of worlds.py, judges.py or tournaments.py")
    parser.add_argument("--json", type=Path, help="write every cell here")
    options, folder = parser.parse_args(), os.environ.get("ADJUDICA_REAL_DATA")
    real_data = Path(folder) if folder else None
    worlds = [world for name, make in SETS.items() if options.set in (None, name) for world in make(real_data)]
    worlds = [world for world in worlds if options.only in world.name]
    cells = [c for w in worlds for labels in w.labels for c in measure_world(w, labels, options.draws, options.seed)]
    if options.json:
        options.json.write_text(json.dumps([asdict(cell) for cell in cells], indent=1))
    misses = find_misses(cells)
    print(
        *summarise(cells),
        f"{len(cells):,} cells of {options.draws:,} draws.",
        *(f"MISSED {m}" for m in misses),
        sep="\n",
    )
    for world, labels in ((w, n) for w in worlds if isinstance(w, PairWorld) for n in w.labels if n < len(w.pairs[0])):
        savings = world.measure_savings(labels, min(options.draws, BATCH), np.random.default_rng(options.seed))
        print(f"Saving, {world.name}, {labels} labels:", ", ".join(f"{k} {v:.2f}" for k, v in savings.items()))
    if not folder:
        print("Real data was left out: ADJUDICA_REAL_DATA is not set.")
    sys.exit(any(cell.coverage < COVERAGE for cell in cells))


if __name__ == "__main__":
    main()
