"""Worlds for the scores that judges give: pass rates, ratings, several labels and rubrics."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotation.codebook import Codebook, MultipleField, NumberField, parse_codebook
from benchmarks.worlds import ITEMS, Random, Studies, World, simulate
from scoring.figures.definitions import define_without_gold, list_scored
from scoring.stats import scores
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.correction import Options
from scoring.stats.statistic import contrast

CASES = np.repeat(np.arange(ITEMS), np.resize([3, 2, 4, 1, 5, 2], ITEMS))[:ITEMS]
LEADS = {"a": 0.3, "b": 0.0, "favoured": -0.3}
"""Of each system's quality, in standard deviations."""
CRITERIA, RUBRICS = 11, 40
FIVE_POINTS = '[[fields]]\nkey = "rating"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]'
FLOORED = """
fields = [{ key = "verdict", labels = ["yes", "no"] }]
criteria = [{ key = "any", weight = 1 }]
measures = [{ key = "process_score", kind = "rubric_score" }]
"""
THIRDS = np.arange(3, 16) / 3
"""The means that three coders can give."""
Judged = dict[str, tuple[NDArray[Any], ...]]
"""By system, what the judge gives, what people would, and then any first coder's value: draws x responses."""


def _draw_qualities(random: Random, draws: int) -> Iterator[tuple[str, Floats]]:
    """With a variance of 1, of which a quarter is the case's, and a quarter the item's, for all systems alike."""
    shared = (random.normal(size=(draws, ITEMS))[:, CASES] + random.normal(size=(draws, ITEMS))) / 2
    for system, lead in LEADS.items():
        yield system, lead + shared + random.normal(0, 0.5**0.5, shared.shape)


def _chance(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits)))


def _gather(judged: Judged, cases: Ints, given: dict[str, NDArray[Any]] | None = None) -> Studies:
    mapper, truth = ({system: pair[side].astype(np.int64) for system, pair in judged.items()} for side in (0, 1))
    coders = {system: np.array(own[2:]) for system, own in judged.items() if own[2:]}
    return Studies(0 * next(iter(truth.values())), cases, mapper, truth, coders, given or {})


def _make_numeric(
    name: str, codebook: Codebook, numbers: Floats, judge: Callable[[Random, int], Judged], stray: float = np.inf
) -> World:
    """For the codebook's last scored field. `numbers` are all that a response can have, in order."""
    field = list_scored(codebook)[-1]
    assert isinstance(field, NumberField)

    def make(random: Random, draws: int) -> Studies:
        judged = judge(random, draws)
        places = {system: tuple(numbers.searchsorted(each - 1e-9) for each in own) for system, own in judged.items()}
        return _gather(places, CASES, {system: own[0] - field.span[0] for system, own in judged.items()})

    options = Options.of_values(numbers - field.span[0], np.array([[0, len(numbers) - 1]]))
    metrics = {each.key: replace(each, stray=stray) for each in define_without_gold(codebook, field)}
    return World(name, options, None, metrics, make, drawn_by=field)


def _read_codebook(text: str) -> Codebook:
    return parse_codebook(f'name = "Simulated"\n{text}')


def simulate_pass_rate(name: str) -> World:
    """The judge fails a tenth of right answers and passes a twentieth of wrong ones; a third, for the favoured."""

    def make(random: Random, draws: int) -> Studies:
        judged = {}
        for system, quality in _draw_qualities(random, draws):
            right, lenient = quality > -0.9, 0.33 if system == "favoured" else 0.05
            judged[system] = random.random(right.shape) < np.where(right, 0.9, lenient), right
        return _gather(judged, CASES)

    return World(name, Options.of_labels(2), None, {"pass_rate": scores.pass_rate("pass_rate", "", [1])}, make)


def simulate_ratings(name: str, *, skewed: bool = False) -> World:
    """Three coders' mean on 1 to 5. The judge is noisier, a third of a point harsh, and as lenient to the favoured.

    If `skewed`, about nine in ten responses are all but perfect, and the judge overlooks the flaw in half of the rest.
    """

    def judge(random: Random, draws: int) -> Judged:
        judged = {}
        for system, quality in _draw_qualities(random, draws):
            true = seen = 3.2 + quality
            if skewed:
                true = np.where(quality < -1.3, random.uniform(1, 3, quality.shape), 5.2)
                seen = np.where(random.random(quality.shape) < 0.5, true, 5.2)
            coders = (true + random.normal(0, 0.5, (3, *true.shape))).round().clip(1, 5)
            given = seen + random.normal(0.33 if system == "favoured" else -0.33, 0.6, true.shape)
            judged[system] = given.round().clip(1, 5), coders.mean(axis=0), coders[0]
        return judged

    return _make_numeric(name, _read_codebook(FIVE_POINTS), THIRDS, judge)


def simulate_labels(name: str) -> World:
    """Four labels, on about 30%, 15%, 5% and 2% of responses. Each system of the world is one label's share.

    The judge finds three in four, and adds a third as many again. A draw goes by all four at once.
    """
    field = MultipleField.model_validate({"key": "errors", "multiple": True, "labels": list("ABCD")})
    shares = np.array([0.3, 0.15, 0.05, 0.02])

    def make(random: Random, draws: int) -> Studies:
        chances = _chance(np.log(shares / (1 - shares)) - dict(_draw_qualities(random, draws))["b"][..., None])
        true = random.random(chances.shape) < chances
        found = random.random(true.shape) < np.where(true, 0.75, shares / 3)
        judged = {code: (found[..., bit], true[..., bit]) for bit, code in enumerate(field.codes)}
        return _gather(judged, CASES, dict.fromkeys(judged, found @ (1 << np.arange(len(shares)))))

    return World(name, Options.of_labels(2), None, {"share": scores.label_given("share", "", 0)}, make, drawn_by=field)


def _draw_points() -> Ints:
    """Rubrics x criteria: 1 to 10 points as in HealthBench, of which about three in ten are negative."""
    random = np.random.default_rng(0)
    negative = (random.random((RUBRICS, CRITERIA)) < 0.4) & (np.arange(CRITERIA) >= 3)
    return random.integers(1, 11, negative.shape) * np.where(negative, -1, 1)


def simulate_rubric(
    name: str, wrong: float, *, clustered: bool = False, fooled: float = 0, floor: bool = False, erring: float = 0
) -> World:
    """The judge grades about a share `wrong` of the criteria wrongly, mostly in the response's favour.

    If that is `clustered`, the chance differs between responses (gamma, with a shape of a half). In a share of them
    the judge is `fooled`, and gives full marks. With a `floor`, no response is below 0, as in CliniCARE.
    A first coder misses a share `erring` of the criteria, and shares three in ten of the judge's errors.
    """
    points, codebook = _draw_points(), _read_codebook(FLOORED if floor else "[rubric]")
    gains, losses, lowest = points.clip(min=0).sum(axis=1), points.clip(max=0).sum(axis=1), 0 if floor else -np.inf
    possible = [np.arange(loss, gain + 1) / gain for loss, gain in zip(losses, gains, strict=True)]

    def judge(random: Random, draws: int) -> Judged:
        rubrics, judged = random.integers(RUBRICS, size=(draws, ITEMS)), {}
        sizes = abs(points).astype(np.int8)[rubrics]

        def score(good: Bools) -> Floats:
            return np.maximum(((sizes * good).sum(axis=2) + losses[rubrics]) / gains[rubrics], lowest)

        for system, quality in _draw_qualities(random, draws):
            good = random.random(sizes.shape, np.float32) < _chance(0.7 + quality)[..., None]
            chance = wrong * (random.gamma(0.5, 2, (*rubrics.shape, 1)) if clustered else 1)
            lenient = np.float32(2.5 if system == "favoured" else 1.6)
            graded = good ^ (random.random(sizes.shape, np.float32) < chance * np.where(good, np.float32(0.6), lenient))
            judged[system] = score(graded | (random.random((*rubrics.shape, 1)) < fooled)), score(good)
            if erring:
                misses = random.random(sizes.shape, np.float32) < np.where(graded == good, erring, 0.3)
                judged[system] += (score(good ^ misses),)
        return judged

    stray = scores.find_stray(np.arange(RUBRICS).repeat(CRITERIA), points.ravel().astype(float))
    return _make_numeric(name, codebook, np.unique(np.concatenate(possible).clip(min=lowest)), judge, stray)


def simulate_traps(name: str) -> World:
    """Right, and with no trap met. One response in six meets one; the judge misses a third, and sees 3% that are not.

    A draw goes by the verdict alone, so its strata know nothing of the traps.
    """
    world = simulate(name, 0.97)

    def make(random: Random, draws: int) -> Studies:
        verdicts, mapper, truth = world.make(random, draws), {}, {}
        for system, given in verdicts.mapper.items():
            trapped, wrong = random.random(given.shape) < 1 / 6, world.options.labels - 1
            mapper[system] = np.where(random.random(given.shape) < np.where(trapped, 2 / 3, 0.03), wrong, given)
            truth[system] = np.where(trapped, wrong, verdicts.truth[system])
        return replace(verdicts, mapper=mapper, truth=truth, given=verdicts.mapper)

    return replace(world, metrics={"trap_adjusted_accuracy": scores.accuracy()}, make=make)


def simulate_contrast(world: World, name: str, pairs: Sequence[tuple[str, str]]) -> World:
    """Each pair of the world's systems stands for one system under two conditions, each with a sample of its own.

    With no pairs, the contrast is between alternate items of the favoured system, which share its strata and sample.
    """
    slots = [system for pair in pairs for system in pair] or ["favoured"]
    groups = np.arange(len(slots)).repeat(ITEMS)

    def make(random: Random, draws: int) -> Studies:
        whole = world.make(random, draws)
        mapper, truth, given = (
            {"contrast": np.hstack([own[system] for system in slots])} if own else {}
            for own in (whole.mapper, whole.truth, whole.given)
        )
        kinds, cases, sides = np.tile(whole.kinds, len(slots)), np.tile(whole.cases, len(slots)), groups % 2
        return Studies(kinds, cases, mapper, truth, {}, given, groups, sides if pairs else np.arange(ITEMS) % 2)

    metrics = {key: contrast(each) for key, each in list(world.metrics.items())[:2]}
    return replace(world, name=f"contrast of {name}", options=world.options.split(), metrics=metrics, make=make)


def list_contrasts() -> Iterator[World]:
    worlds = {"accuracy": simulate("", 0.9), "pass rate": simulate_pass_rate(""), "mean": simulate_ratings("")}
    for name, world in (worlds | {"rubric": simulate_rubric("", 0.15, clustered=True)}).items():
        yield simulate_contrast(world, f"{name}, one system", [("a", "favoured")])
        yield simulate_contrast(world, f"{name}, pooled", list(combinations(LEADS, 2)))
        yield simulate_contrast(world, f"{name}, by attribute", [])


def _read_systems(path: Path) -> dict[str, list[dict[str, str]]]:
    systems: dict[str, list[dict[str, str]]] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: row["item"]):
            systems.setdefault(row["system"], []).append(row)
    return systems


def _resample(world: World, judged: Judged, given: dict[str, Floats]) -> list[World]:
    """The items as they are, and, for new cases, as many drawn from them with replacement."""
    size = len(next(iter(judged.values()))[0])

    def take(rows: Ints) -> Studies:
        drawn = {system: (mapper[rows], truth[rows]) for system, (mapper, truth) in judged.items()}
        return _gather(drawn, np.arange(size), {system: values[rows] for system, values in given.items()})

    same = replace(world, make=lambda _, n: take(np.tile(np.arange(size), (n, 1))), targets=("these_items",))
    fresh = replace(same, targets=("new_cases",), make_all=same.make)
    return [same, replace(fresh, make=lambda random, n: take(random.integers(size, size=(n, size))))]


def load_evouna(folder: Path) -> list[World]:
    judged = {
        system: (np.array([r["lexical"] == "True" for r in rows]), np.array([r["human"] == "True" for r in rows]))
        for system, rows in _read_systems(folder / "evouna" / "labels.csv").items()
    }
    return _resample(simulate_pass_rate("EVOUNA, pass rate"), judged, {})


def load_summeval(folder: Path, aspect: str) -> list[World]:
    """A system has only 100 summaries, so the larger sample is of 50."""
    judged, given = {}, {}
    for system, rows in _read_systems(folder / "summeval" / "ratings.csv").items():
        judge, *experts = (
            np.array([int(r[f"{name}.{aspect}"]) for r in rows]) for name in ("gpt-4o", "e0", "e1", "e2")
        )
        judged[system], given[system] = (3 * judge - 3, np.sum(experts, axis=0) - 3), judge - 1.0
    return _resample(replace(simulate_ratings(f"SummEval, mean {aspect}"), labels=(30, 50)), judged, given)


def list_rubrics() -> list[World]:
    return [
        simulate_rubric("rubric, independent errors", 0.15),
        simulate_rubric("rubric, clustered errors", 0.15, clustered=True),
        simulate_rubric("rubric, rare clustered errors", 0.03, clustered=True),
        simulate_rubric("rubric, judge right or wholly fooled", 0, fooled=0.06),
        simulate_rubric("rubric, floored at 0", 0.15, clustered=True, floor=True),
    ]


def list_confirmed() -> Iterator[World]:
    worlds = [simulate_ratings("mean"), simulate_ratings("mean, skewed", skewed=True)]
    worlds += [replace(simulate_ratings("mean, tolerance 1"), tolerance=1)]
    worlds += [simulate_rubric("rubric", 0.15, clustered=True, erring=0.02)]
    worlds += [simulate_rubric("rubric, rare errors", 0.03, clustered=True, erring=0.02)]
    for world in worlds:
        yield replace(world, name=f"--confirm, {world.name}", confirm=0.25, labels=(30, 100, ITEMS))


def list_judged(real_data: Path | None) -> list[World]:
    worlds = [simulate_pass_rate("pass rate"), simulate_ratings("mean"), simulate_ratings("mean, skewed", skewed=True)]
    worlds += [simulate_labels("several labels"), *list_rubrics(), simulate_traps("trap-adjusted accuracy")]
    worlds += [*list_contrasts(), *list_confirmed()]
    if real_data:
        worlds += (
            load_evouna(real_data) + load_summeval(real_data, "coherence") + load_summeval(real_data, "consistency")
        )
    return worlds
