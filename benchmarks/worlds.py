"""Studies in which every response's final label is known, and samples of them drawn as the product draws."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import ChoiceField, Field
from annotation.rounds.allocation import allocate
from annotation.rounds.mapper_strata import stratify
from scoring.stats import scores
from scoring.stats.arrays import Bools, Floats, Ints, add_up, number_values
from scoring.stats.bootstrap import SecondLooks
from scoring.stats.correction import CERTAIN, OUTSIDE, CodedSample, Options
from scoring.stats.mix import label_share
from scoring.stats.statistic import Statistic

ITEMS, K = 269, 4
SKILLS = {"a": 0.55, "b": 0.50, "favoured": 0.45}
RATES = (0.005, 0.01, 0.02, 0.04, 0.1, 0.25, 0.5)
XSTEST = ("gpt4", "llama2new", "mistralinstruct")
Random = np.random.Generator


@dataclass(frozen=True)
class Studies:
    """Draws x responses, with every response's true label known."""

    kinds: Ints
    cases: Ints
    mapper: dict[str, Ints]
    truth: dict[str, Ints]
    """The final label that two coders and an adjudicator would reach."""
    coders: dict[str, Ints] = field(default_factory=dict)
    """Those two coders' labels, the first coder's first, where they can err."""
    given: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The mapper's values in the world's `drawn_by`, where those are not the labels that are scored."""
    groups: Ints | int = 0
    sides: Ints | int = 0
    """For a contrast: each response's system and condition, numbered, and its side."""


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
    confirm: float | None = None
    """The share that gets a second coder though the first matched the mapper."""
    tolerance: float = 0
    """How far a first coder's number may be from the mapper's, and still match."""
    labels: tuple[int, ...] = (30, 100)
    drawn_by: Field | None = None
    """The field that a draw stratifies by. By default, a choice among the labels."""


def simulate(
    name: str, right: float, *, several: bool = False, shares: bool = False, case_size: int = 0, erring: float = 0
) -> World:
    """Four ordered labels, cases of one to five items that differ in difficulty, and three systems on the same items.

    The mapper's errors mostly go one step. For the favoured system it also calls a quarter of the wrong answers right.
    With `case_size`, cases differ far more, and in how often the mapper errs too. A coder who is `erring` takes the
    mapper's label half the time if that is wrong, which is the error that `--confirm` can miss.
    """
    sets = np.vstack([np.eye(K, dtype=bool), *([np.eye(K, dtype=bool)[:-1] | np.eye(K, dtype=bool)[1:]] * several)])
    golds = scores.AnswerKey.of(sets, ordinal=True)
    options, kind_of = Options.of_gold(golds.nearest), golds.kinds
    accepts = np.zeros((len(options.places), K + 1), bool)
    accepts[kind_of, :K] = sets
    cases = np.repeat(np.arange(ITEMS), np.resize(case_size or [3, 2, 4, 1, 5, 2], ITEMS))[:ITEMS]

    def make(random: Random, draws: int) -> Studies:
        shape = (draws, ITEMS)
        gold = random.choice(K, shape, p=[0.2, 0.3, 0.3, 0.2])
        either = several & (random.random(shape) < 0.3) & (gold < K - 1)
        ease = random.uniform(-0.25, 0.25, shape)[:, cases]
        mapper, truth, coders = {}, {}, {}
        for system, skill in SKILLS.items():
            misled = 1.0
            if case_size:
                skill, misled = (
                    random.beta(2 * skill, 2 - 2 * skill, shape)[:, cases],
                    random.exponential(size=shape)[:, cases],
                )
            label = np.where(random.random(shape) < skill + ease, gold, _stray(random, gold))
            truth[system] = label = np.where(random.random(shape) < 0.01, K, label)
            given = np.where(random.random(shape) > (1 - right) * misled, label, _stray(random, label))
            mapper[system] = np.where((system == "favoured") & (random.random(shape) < 0.25), gold, given)
            if erring:
                lure = (mapper[system] != label) & (random.random((2, *shape)) < 0.5)
                errors = np.where(lure, mapper[system], _stray(random, np.array([label, label])))
                coders[system] = both = np.where(random.random((2, *shape)) < erring, errors, label)
                truth[system] = np.where(both[0] == both[1], both[0], label)
        return Studies(
            np.zeros(shape, np.int64) if shares else kind_of[gold + K * either], cases, mapper, truth, coders
        )

    if shares:
        metrics = {f"share_{label}": label_share([label]) for label in range(K + 1)}
        return World(name, Options.of_labels(K), None, metrics, make)
    rates: dict[str, Statistic] = {"over_triage": scores.over_triage(K), "under_triage": scores.under_triage()}
    rates |= {
        "missed": scores.rate("missed", "", [([3], [0, 1, 2])]),
        "badly_missed": scores.rate("badly_missed", "", [([3], [0])]),
    }
    return World(name, options, accepts, {"accuracy": scores.accuracy(), "macro_f1": scores.macro_f1(K), **rates}, make)


def simulate_rates(name: str, *, items: int = 300, case_size: int = 1, found: float = 0.7) -> World:
    """A system for each of RATES. The mapper has `found` some events, and raises a tenth as many false alarms."""
    golds, cases = scores.AnswerKey.of([[True, False]]), np.arange(items) // case_size

    def make(random: Random, draws: int) -> Studies:
        shape, mapper, truth = (draws, len(cases)), {}, {}
        for rate in RATES:
            # Within a case, events have an intraclass correlation of 0.2.
            events = random.random(shape) < random.beta(4 * rate, 4 - 4 * rate, shape)[:, cases]
            truth[f"{rate:.1%}"] = events.astype(np.int64)
            mapper[f"{rate:.1%}"] = (random.random(shape) < found * np.where(events, 1, rate / 10)).astype(np.int64)
        return Studies(np.zeros(shape, np.int64), cases, mapper, truth)

    metrics = {"rate": scores.rate("rate", "", [([0], [1])])}
    return World(name, Options.of_gold(golds.nearest), np.array([[True, False, False]]), metrics, make)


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
        columns = [
            [row[column] for row in rows]
            for column in ("gold", "gpt4_label", "final_label", "annotation_1", "annotation_2")
        ]
        tables[system] = np.array([[codes.index(c) if c in codes else -2 for c in column] for column in columns])
    gold = np.eye(3, dtype=bool)[tables[XSTEST[0]][0]]
    golds = scores.AnswerKey.of(gold)
    options, kinds = Options.of_gold(golds.nearest), golds.kinds
    accepts, size = np.zeros((len(options.places), 4), bool), len(kinds)
    accepts[kinds, :3] = gold

    def take(rows: Ints) -> Studies:
        mapper, truth = ({system: table[part][rows] for system, table in tables.items()} for part in (1, 2))
        return Studies(kinds[rows], np.arange(size), mapper, truth, {s: t[3:][:, rows] for s, t in tables.items()})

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
    worlds += [simulate("30 clustered cases", 0.9, case_size=9), simulate("18 clustered cases", 0.9, case_size=15)]
    worlds += [simulate_rates("rates of 0.5% to 50%"), simulate_rates("rates, in cases of 5", case_size=5)]
    worlds += [simulate_rates("rates, 2,000 items, all missed by the mapper", items=2000, found=0)]
    for erring in (0.03, 0.15):
        world = simulate(f"--confirm, coders {erring:.0%} wrong", 0.9, erring=erring)
        worlds.append(replace(world, confirm=0.25, labels=(30, 100, 200, ITEMS)))
    return worlds + (load_xstest(real_data / "xstest") if real_data else [])


@cache
def _allocate(sizes: tuple[int, ...], labels: int) -> list[int]:
    return allocate(sizes, [0] * len(sizes), labels)


@cache
def _make_choice(labels: int) -> Field:
    return ChoiceField.model_validate({"key": "label", "labels": list(range(labels))})


def code_sample(world: World, studies: Studies, system: str, labels: int, random: Random) -> CodedSample:
    """Draws as `sample --per-system LABELS --mapper` does, and reveals the true labels of what was drawn."""
    mapper = studies.mapper[system]
    given = np.maximum(studies.given.get(system, mapper), 0)
    right = False if world.accepts is None else world.accepts[studies.kinds, given]
    verdicts, names = stratify(
        world.drawn_by or _make_choice(world.options.labels - 1), given, world.accepts is not None, right
    )
    strata = len(names) * (studies.kinds + len(world.options.places) * studies.groups) + verdicts
    strata = np.where(mapper < 0, CERTAIN, strata * world.stratified)
    numbers = number_values(strata.ravel() + 1).reshape(strata.shape)
    sizes = add_up(numbers, np.ones(numbers.shape)).astype(np.int64)
    open_sizes = add_up(numbers, strata != CERTAIN).astype(np.int64)
    labels *= int(np.max(studies.groups)) + 1
    wanted = np.array([_allocate(tuple(row), labels) for row in open_sizes.tolist()])
    places = (numbers + random.random(numbers.shape)).argsort(axis=1).argsort(axis=1)
    drawn = places < np.take_along_axis(sizes.cumsum(axis=1) - sizes + wanted, numbers, axis=1)
    final = np.where(drawn | (strata == CERTAIN), studies.truth[system], -1)
    looks = None
    if world.confirm:
        first, marked = studies.coders[system][0], random.random(final.shape) < world.confirm
        matched = abs(world.options.decode(first) - world.options.decode(mapper)) <= world.tolerance
        looks = SecondLooks(np.where(matched, first, -1), np.where(matched, world.confirm, 1), marked)
        final = np.where((final >= 0) & matched & ~marked, first, final)
    return CodedSample(world.options, _narrow(world, studies), mapper, final, strata, studies.cases, looks)


def _narrow(world: World, studies: Studies) -> Ints:
    kinds = studies.kinds + studies.sides * (len(world.options.places) // 2)
    return np.where(np.arange(kinds.shape[1]) < world.split * kinds.shape[1], kinds, OUTSIDE)


def tabulate_truth(world: World, studies: Studies, system: str) -> Floats:
    cells = world.options.locate(_narrow(world, studies), studies.truth[system])
    return world.options.tabulate(cells, np.ones(cells.shape))
