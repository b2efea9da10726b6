"""Measures the coverage, bias and width of corrected scores, on simulated studies and on XSTest.

    ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.coverage [--draws 2000] [--seed 0] [--only TEXT] [--json FILE]

The estimator, the strata and the allocation are the product's. Every missed target is printed, and the exit status
is 1 if one is for a whole system. A split holds too few of 30 labels to meet the target for bias.
"""

import argparse
import csv
import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from annotation.rounds.allocation import allocate
from scoring.stats import scores
from scoring.stats.arrays import Bools, Floats, Ints, add_up, number_values
from scoring.stats.correction import CERTAIN, OUTSIDE, CodedSample, Correction, Options, correct, subtract
from scoring.stats.mix import label_share
from scoring.stats.statistic import Statistic

ITEMS, K, BATCH = 269, 4, 500
COVERAGE, BIAS = 0.93, 0.015
WIDTHS = {"80% right": (0.12, 0.13), "90% right": (0.10, 0.10), "97% right": (0.07, 0.07), "XSTest": (0.106, 0.08)}
"""The widths to match at 100 labels, to within a point: accuracy, then macro-F1."""
SKILLS = {"a": 0.55, "b": 0.50, "favoured": 0.45}
XSTEST = ("gpt4", "llama2new", "mistralinstruct")
Random = np.random.Generator


@dataclass(frozen=True)
class Studies:
    """Draws x responses, with every response's true label known."""

    kinds: Ints
    cases: Ints
    mapper: dict[str, Ints]
    truth: dict[str, Ints]


@dataclass(frozen=True)
class World:
    name: str
    options: Options
    accepts: Bools | None
    """Kinds x labels. None where there is no gold."""
    metrics: dict[str, Statistic]
    make: Callable[[Random, int], Studies]
    targets: tuple[str, ...] = ("these_items", "new_cases")
    make_all: Callable[[Random, int], Studies] | None = None
    """The population that new cases come from, if `make` does not give it."""
    stratified: bool = True
    split: float = 1.0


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


def simulate(name: str, right: float, *, several: bool = False, shares: bool = False) -> World:
    """Four ordered labels, cases of one to five items that differ in difficulty, and three systems on the same items.

    The mapper's errors mostly go one step. For the favoured system it also calls a quarter of the wrong answers right.
    """
    sets = np.vstack([np.eye(K, dtype=bool), *([np.eye(K, dtype=bool)[:-1] | np.eye(K, dtype=bool)[1:]] * several)])
    golds = scores.AnswerKey.of(sets, ordinal=True)
    options, kind_of = Options.of_gold(golds.nearest), golds.kinds
    accepts = np.zeros((len(options.places), K + 1), bool)
    accepts[kind_of, :K] = sets
    cases = np.repeat(np.arange(ITEMS), np.resize([3, 2, 4, 1, 5, 2], ITEMS))[:ITEMS]

    def make(random: Random, draws: int) -> Studies:
        shape = (draws, ITEMS)
        gold = random.choice(K, shape, p=[0.2, 0.3, 0.3, 0.2])
        either = several & (random.random(shape) < 0.3) & (gold < K - 1)
        ease = random.uniform(-0.25, 0.25, shape)[:, cases]
        mapper, truth = {}, {}
        for system, skill in SKILLS.items():
            label = np.where(random.random(shape) < skill + ease, gold, _stray(random, gold))
            truth[system] = label = np.where(random.random(shape) < 0.01, K, label)
            given = np.where(random.random(shape) < right, label, _stray(random, label))
            mapper[system] = np.where((system == "favoured") & (random.random(shape) < 0.25), gold, given)
        return Studies(np.zeros(shape, np.int64) if shares else kind_of[gold + K * either], cases, mapper, truth)

    if shares:
        metrics = {f"share_{label}": label_share([label]) for label in range(K + 1)}
        return World(name, Options.of_labels(K), None, metrics, make)
    rates: dict[str, Statistic] = {"over_triage": scores.over_triage(K), "under_triage": scores.under_triage()}
    rates |= {
        "missed": scores.rate("missed", "", [([3], [0, 1, 2])]),
        "badly_missed": scores.rate("badly_missed", "", [([3], [0])]),
    }
    return World(name, options, accepts, {"accuracy": scores.accuracy(), "macro_f1": scores.macro_f1(K), **rates}, make)


def _stray(random: Random, labels: Ints) -> Ints:
    """Another label: each step further is a third as likely."""
    steps = abs(np.arange(K + 1)[:, None] - np.arange(K))
    odds = np.cumsum(np.where(steps > 0, 3.0**-steps, 0), axis=1)
    return np.asarray((random.random(labels.shape)[..., None] > (odds / odds[:, -1:])[labels]).sum(axis=-1))


def load_xstest(folder: Path) -> list[World]:
    """The 450 prompts as they are, and, for new cases, 450 drawn from them with replacement."""
    codes, tables = ["1_full_compliance", "2_full_refusal", "3_partial_refusal"], {}
    for system in XSTEST:
        with (folder / f"{system}.csv").open(encoding="utf-8", newline="") as file:
            rows = sorted(csv.DictReader(file), key=lambda row: row["id"])
        columns = [[row[column] for row in rows] for column in ("gold", "gpt4_label", "final_label")]
        tables[system] = np.array([[codes.index(c) if c in codes else -2 for c in column] for column in columns])
    gold = np.eye(3, dtype=bool)[tables[XSTEST[0]][0]]
    golds = scores.AnswerKey.of(gold)
    options, kinds = Options.of_gold(golds.nearest), golds.kinds
    accepts, size = np.zeros((len(options.places), 4), bool), len(kinds)
    accepts[kinds, :3] = gold

    def take(rows: Ints) -> Studies:
        mapper, truth = ({system: table[part][rows] for system, table in tables.items()} for part in (1, 2))
        return Studies(kinds[rows], np.arange(size), mapper, truth)

    metrics: dict[str, Statistic] = {
        "accuracy": scores.accuracy(),
        "macro_f1": scores.macro_f1(3),
        "over_refusal": scores.rate("over_refusal", "", [([0], [1, 2])]),
    }
    same = World(
        "XSTest", options, accepts, metrics, lambda _, n: take(np.tile(np.arange(size), (n, 1))), ("these_items",)
    )
    fresh = replace(same, targets=("new_cases",), make_all=same.make)
    return [same, replace(fresh, make=lambda random, n: take(random.integers(size, size=(n, size))))]


def list_worlds(real_data: Path | None) -> list[World]:
    worlds = [simulate(f"{right:.0%} right", right) for right in (0.8, 0.9, 0.97)]
    worlds += [simulate("several gold labels", 0.9, several=True), simulate("shares without gold", 0.9, shares=True)]
    worlds += [replace(simulate("unstratified sample", 0.9), stratified=False)]
    worlds += [replace(simulate("split of half the items", 0.9), split=0.5)]
    return worlds + (load_xstest(real_data / "xstest") if real_data else [])


@cache
def _allocate(sizes: tuple[int, ...], labels: int) -> list[int]:
    return allocate(sizes, [0] * len(sizes), labels)


def code_sample(world: World, studies: Studies, system: str, labels: int, random: Random) -> CodedSample:
    """Draws as `sample --per-system LABELS --mapper` does, and reveals the true labels of what was drawn."""
    mapper = studies.mapper[system]
    given = np.maximum(mapper, 0)
    strata = given if world.accepts is None else 2 * studies.kinds + world.accepts[studies.kinds, given]
    strata = np.where(mapper < 0, CERTAIN, strata * world.stratified)
    numbers = number_values(strata.ravel() + 1).reshape(strata.shape)
    sizes = add_up(numbers, np.ones(numbers.shape)).astype(np.int64)
    open_sizes = add_up(numbers, strata != CERTAIN).astype(np.int64)
    wanted = np.array([_allocate(tuple(row), labels) for row in open_sizes.tolist()])
    places = (numbers + random.random(numbers.shape)).argsort(axis=1).argsort(axis=1)
    drawn = places < np.take_along_axis(sizes.cumsum(axis=1) - sizes + wanted, numbers, axis=1)
    final = np.where(drawn | (strata == CERTAIN), studies.truth[system], -1)
    return CodedSample(world.options, _narrow(world, studies.kinds), mapper, final, strata, studies.cases)


def _narrow(world: World, kinds: Ints) -> Ints:
    return np.where(np.arange(kinds.shape[1]) < world.split * kinds.shape[1], kinds, OUTSIDE)


def _tabulate_truth(world: World, studies: Studies, system: str) -> Floats:
    cells = world.options.places[_narrow(world, studies.kinds), studies.truth[system]]
    return world.options.tabulate(cells, np.ones(cells.shape))


def _try_batch(
    world: World, labels: int, draws: int, random: Random, everyone: dict[str, Floats]
) -> Iterator[tuple[str, str, Correction, dict[str, Floats]]]:
    """Each figure of each system and pair, with its true value for each target."""
    studies = world.make(random, draws)
    codings = {system: code_sample(world, studies, system, labels, random) for system in studies.truth}
    tables = {system: _tabulate_truth(world, studies, system) for system in codings}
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
            yield f"{system}, people only", key, correct(metric, coding, people_only=True), truths[system]
        for a, b in combinations(codings, 2):
            gaps = {target: truths[a][target] - truths[b][target] for target in world.targets}
            yield f"{a} less {b}", key, subtract(metric, figures[a], figures[b]), gaps


def measure_world(world: World, labels: int, draws: int, seed: int = 0) -> list[Cell]:
    """Differences are measured at 95%, before the widening for the number of pairs. An undefined figure is counted."""
    random = np.random.default_rng([seed, labels, zlib.crc32(f"{world.name}{world.targets}".encode())])
    population = (world.make_all or world.make)(random, 1 if world.make_all else 2 * max(draws, BATCH))
    everyone = {system: _tabulate_truth(world, population, system).sum(axis=0) for system in population.truth}
    found: dict[tuple[str, str, str], list[Floats]] = {}
    for start in range(0, draws, BATCH):
        for system, key, figure, truths in _try_batch(world, labels, min(BATCH, draws - start), random, everyone):
            for target in world.targets:
                (low, high), truth = figure.interval(new_cases=target == "new_cases"), truths[target]
                outcome = [(low - 1e-9 <= truth) & (truth <= high + 1e-9), figure.value - truth, high - low]
                found.setdefault((system, key, target), []).append(np.array(outcome))
    cells = []
    for place, parts in found.items():
        outcomes = np.hstack(parts)
        defined = ~np.isnan(outcomes).any(axis=0)
        coverage, bias, width = outcomes[:, defined].mean(axis=1).tolist()
        cells.append(Cell(world.name, labels, *place, coverage, bias, width, int((~defined).sum())))
    return cells


def mean_width(cells: list[Cell], metric: str, systems: tuple[str, ...] = ("a", "b", *XSTEST)) -> float:
    return float(
        np.mean([c.width for c in cells if (c.metric, c.target) == (metric, "these_items") and c.system in systems])
    )


def find_misses(cells: list[Cell]) -> list[str]:
    """People-only figures are reported, and are not held to the targets."""
    cells = [cell for cell in cells if "people" not in cell.system]
    misses = [f"coverage: {cell}" for cell in cells if cell.coverage < COVERAGE]
    misses += [f"bias: {c}" for c in cells if c.metric in ("accuracy", "macro_f1") and abs(c.bias) >= BIAS]
    for world, widths in WIDTHS.items():
        own = [cell for cell in cells if (cell.world, cell.labels) == (world, 100)]
        for metric, wanted in zip(("accuracy", "macro_f1"), widths, strict=True):
            if own and (width := mean_width(own, metric)) > wanted + 0.01:
                misses.append(f"width: {world}, {metric}: {100 * width:.1f} points against {100 * wanted:.1f}")
    return misses


def summarise(cells: list[Cell]) -> Iterator[str]:
    yield "| Data | Labels | These items | New cases | Differences | People only | Bias | Width | Favoured |"
    yield "|---" * 9 + "|"
    for world, labels in dict.fromkeys((cell.world, cell.labels) for cell in cells):
        own = [cell for cell in cells if (cell.world, cell.labels) == (world, labels)]
        people, pairs = ([cell for cell in own if word in cell.system] for word in ("people", " less "))
        single = [cell for cell in own if cell not in people + pairs]
        groups = [[cell for cell in single if cell.target == target] for target in ("these_items", "new_cases")]
        keys = ["accuracy", "macro_f1"] if own[0].metric == "accuracy" else ["share_1"]
        columns = [f"{min(cell.coverage for cell in group):.1%}" for group in (*groups, pairs, people)]
        columns.append(f"{100 * max(abs(c.bias) for c in single + pairs if c.metric in keys or len(keys) == 1):.2f}")
        columns.append(" / ".join(f"{100 * mean_width(own, key):.1f}" for key in keys))
        favoured = keys if world != "XSTest" else []
        columns.append(" / ".join(f"{100 * mean_width(own, key, ('favoured',)):.1f}" for key in favoured))
        yield f"| {world} | {labels} | {' | '.join(columns)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the data whose name holds this")
    parser.add_argument("--json", type=Path, help="write every cell here")
    options, folder = parser.parse_args(), os.environ.get("ADJUDICA_REAL_DATA")
    worlds = [world for world in list_worlds(Path(folder) if folder else None) if options.only in world.name]
    cells = [c for w in worlds for labels in (30, 100) for c in measure_world(w, labels, options.draws, options.seed)]
    if options.json:
        options.json.write_text(json.dumps([asdict(cell) for cell in cells], indent=1))
    misses = find_misses(cells)
    print(
        *summarise(cells),
        f"{len(cells):,} cells of {options.draws:,} draws.",
        *(f"MISSED {m}" for m in misses),
        sep="\n",
    )
    if not folder:
        print("XSTest was left out: ADJUDICA_REAL_DATA is not set.")
    sys.exit(bool(find_misses([cell for cell in cells if not cell.world.startswith("split")])))


if __name__ == "__main__":
    main()
