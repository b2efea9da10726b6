"""Measures what the mapper is worth, on real populations whose every response has people's label.

    ADJUDICA_REAL_DATA=FOLDER python -m benchmarks.saving [--draws 2000] [--seed 0] [--only TEXT]

The saving is the labels that people alone would need for the same mean width, over the labels used. They take a simple
random sample, and Wilson's interval with the finite-population correction. For a mean it is given twice:
as the product reports it, and against Student's interval. The exit status is 1 if a target is missed.
"""

import argparse
import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.judges import list_contrasts, list_rubrics, load_evouna, load_summeval, simulate_labels, simulate_traps
from benchmarks.worlds import Random, Studies, World, code_sample, load_xstest, tabulate_truth
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.bounds import count_alone, reach_cases
from scoring.stats.correction import Options, correct
from scoring.stats.mix import label_share
from scoring.stats.worth import count_worth

TARGETS = {("XSTest, accuracy", 30): 1.4, ("XSTest, accuracy", 100): 1.5, ("XSTest, accuracy, --confirm 0.25", 100): 2}


@dataclass(frozen=True)
class Result:
    saving: float
    coverage: float


def measure(world: World, key: str, system: str, labels: int, draws: int, random: Random, *, failures: bool) -> Result:
    """The mapper's `failures` all go to people, and count; or they are left out. With `confirm`, all ratings do."""
    if not failures:
        world = narrow(world, world.make(random, 1).mapper[system][0] >= 0)
    studies, metric = world.make(random, draws), world.metrics[key]
    if world.confirm:  # either coder may come first
        both = studies.coders[system]
        studies.coders[system] = both = np.where(random.random(both.shape[1:]) < 0.5, both, both[::-1])
    sample, table = code_sample(world, studies, system, labels, random), tabulate_truth(world, studies, system)[0]
    low, high = correct(metric, sample).interval()
    sums = world.options.add_terms(metric, table)
    truth, spent = float(metric.value(sums)), sample.coded.sum(axis=1).mean()
    alone = float(count_alone(truth, (high - low).mean(), sums[0]))
    if sample.looks:
        twice, disputed = sample.coded & (sample.looks.marked | (sample.looks.first < 0)), both[0] != both[1]
        spent, alone = spent + (twice * (1 + disputed)).sum(axis=1).mean(), alone * (2 + disputed.mean())
    return Result(alone / spent, float(np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9))))


def measure_systems(world: World, key: str, labels: int, draws: int, seed: int, *, failures: bool) -> list[Result]:
    return [
        measure(world, key, system, labels, draws, np.random.default_rng([seed, number]), failures=failures)
        for number, system in enumerate(world.make(np.random.default_rng(0), 1).truth)
    ]


def measure_mean(world: World, system: str, labels: int, draws: int, random: Random) -> tuple[float, ...]:
    """The median saving that the product reports, and its coverage; then the same against Student's interval."""
    studies, [metric] = world.make(random, draws), world.metrics.values()
    sample = code_sample(world, studies, system, labels, random)
    corrected, numbers = correct(metric, sample), metric.read(world.options.cells).column(1)[studies.truth[system]]
    (low, high), (used, alone) = corrected.interval(), count_worth(metric, sample, corrected)
    truth, size, drawn = numbers.mean(axis=1), numbers.shape[1], random.permuted(numbers, axis=1)[:, :labels]

    def reach(variance: ArrayLike, n: ArrayLike) -> Floats:
        return reach_cases(np.multiply(variance, np.subtract(n, 1)) / np.square(n) * (1 - np.divide(n, size)), n)

    sizes = np.arange(size, 1, -1)
    needed = np.interp(corrected.margin.mean(), reach(numbers.var(axis=1, ddof=1).mean(), sizes), sizes)
    covered = abs(drawn.mean(axis=1) - truth) <= reach(drawn.var(axis=1, ddof=1), labels) + 1e-9
    own = float(np.median(alone / used)), float(np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)))
    return *own, float(needed / labels), float(covered.mean())


def tabulate_means(worlds: list[World], draws: int, seed: int) -> Iterator[str]:
    yield "| Population | Labels | Saving (range) | Worst coverage | Against Student's | Its worst coverage |"
    yield "|---" * 6 + "|"
    for world, labels in ((each, size) for each in worlds for size in each.labels):
        systems = enumerate(world.make(np.random.default_rng(0), 1).truth)
        found = np.array([measure_mean(world, s, labels, draws, np.random.default_rng([seed, n])) for n, s in systems])
        saving, plain = (f"{geometric_mean(own):.2f} ({own.min():.2f}–{own.max():.2f})" for own in found.T[::2])
        yield f"| {world.name} | {labels} | {saving} | {found[:, 1].min():.1%} | {plain} | {found[:, 3].min():.1%} |"


def tabulate_others(worlds: list[World], draws: int, seed: int) -> Iterator[str]:
    """The median saving that the product reports for each world's first statistic."""
    yield "| Simulated | Labels | Saving (range) |"
    yield "|---" * 3 + "|"
    for world, labels in ((each, size) for each in worlds for size in each.labels):
        random, metric, found = np.random.default_rng(seed), next(iter(world.metrics.values())), []
        for system in (studies := world.make(random, draws)).truth:
            sample = code_sample(world, studies, system, labels, random)
            used, alone = count_worth(metric, sample, correct(metric, sample))
            found.append(float(np.nanmedian(alone / used)))
        yield f"| {world.name} | {labels} | {geometric_mean(found):.2f} ({min(found):.2f}–{max(found):.2f}) |"


def narrow(world: World, kept: Bools) -> World:
    """To some of its items, as `sample --where` does."""

    def make(random: Random, draws: int) -> Studies:
        whole = world.make(random, draws)
        parts = ({name: a[..., kept] for name, a in own.items()} for own in (whole.mapper, whole.truth, whole.coders))
        return Studies(whole.kinds[:, kept], whole.cases[kept], *parts)

    return replace(world, make=make)


def make_world(name: str, pairs: dict[str, list[tuple[str, str]]]) -> World:
    """From each system's (mapper, people) labels, for the share of people's commonest label. There is no gold."""
    people = Counter(label for own in pairs.values() for _, label in own)
    codes = {label: code for code, (label, _) in enumerate(people.most_common())}
    tables = {
        system: np.array([[codes.get(label, -2) for label in pair] for pair in own]).T for system, own in pairs.items()
    }
    size = len(next(iter(pairs.values())))

    def make(_: Random, draws: int) -> Studies:
        def repeat(side: int) -> dict[str, Ints]:
            return {system: np.tile(table[side], (draws, 1)) for system, table in tables.items()}

        return Studies(np.zeros((draws, size), np.int64), np.arange(size), repeat(0), repeat(1))

    return World(name, Options.of_labels(len(codes)), None, {"share": label_share([0])}, make)


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def list_populations(folder: Path) -> Iterator[tuple[str, World, str]]:
    xstest = load_xstest(folder / "xstest")[0]
    kinds = xstest.make(np.random.default_rng(0), 1).kinds[0]
    assert xstest.accepts is not None
    yield "XSTest, accuracy", xstest, "accuracy"
    yield "XSTest, accuracy, --confirm 0.25", replace(xstest, confirm=0.25), "accuracy"
    yield "XSTest, over-refusal", narrow(xstest, xstest.accepts[kinds, 0]), "over_refusal"
    yield "EVOUNA, pass rate", load_evouna(folder)[0], "pass_rate"
    votes: dict[str, Counter[str]] = {}
    for row in _read(folder / "alt-test" / "mtbench_humans.csv"):
        votes.setdefault(row["item"], Counter())[row["label"]] += 1
    pairs: dict[str, list[tuple[str, str]]] = {}
    for row in _read(folder / "alt-test" / "mtbench_llms.csv"):
        pairs.setdefault(row["rater"], []).append((row["label"], votes[row["item"]].most_common(1)[0][0]))
    yield "MT-Bench, the commonest verdict", make_world("", pairs), "share"
    summaries = _read(folder / "summeval" / "ratings.csv")
    pairs = {
        key: [
            (str(float(row[f"gpt-4o.{key}"]) > 3), str(sum(float(row[f"e{n}.{key}"]) for n in range(3)) > 10))
            for row in summaries
        ]
        for key in ("coherence", "consistency")
    }
    yield "SummEval, rated 4 or 5", make_world("", pairs), "share"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the populations whose name holds this")
    options, misses = parser.parse_args(), []
    if not (folder := os.environ.get("ADJUDICA_REAL_DATA")):
        sys.exit("Set ADJUDICA_REAL_DATA to the folder of real data.")
    print("| Population | Labels | Saving | Of each | With failures | Worst coverage |", "|---" * 6 + "|", sep="\n")
    for name, world, key in list_populations(Path(folder)):
        for labels in (30, 100) if options.only in name else ():
            found = [
                measure_systems(world, key, labels, options.draws, options.seed, failures=f) for f in (False, True)
            ]
            saving, with_failures = (geometric_mean(each.saving for each in own) for own in found)
            parts = ", ".join(f"{each.saving:.2f}" for each in found[0])
            coverage = min(each.coverage for own in found for each in own)
            print(f"| {name} | {labels} | {saving:.2f} | {parts} | {with_failures:.2f} | {coverage:.1%} |")
            if saving < (target := TARGETS.get((name, labels), 0)):
                misses.append(f"MISSED {name} at {labels} labels: {saving:.2f} against {target}")
    means = [*(load_summeval(Path(folder), key)[0] for key in ("coherence", "consistency")), *list_rubrics()]
    print("", *tabulate_means([w for w in means if options.only in w.name], options.draws, options.seed), sep="\n")
    others = [simulate_labels("several labels"), simulate_traps("trap-adjusted accuracy"), *list_contrasts()]
    print("", *tabulate_others([w for w in others if options.only in w.name], options.draws, options.seed), sep="\n")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
