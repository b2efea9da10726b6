"""The coverage of design-weighted shares, on simulated studies sampled as `sample --mapper` does.

python -m benchmarks.weighted_coverage [--draws 1000]
"""

import argparse
from itertools import product

import numpy as np

from annotation.rounds.allocation import allocate
from scoring.stats.agreement import measure_agreement
from scoring.stats.arrays import Floats, Ints, number_rows
from scoring.stats.bootstrap import Design
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import AnswerKey, accuracy, rate

K, RESPONSES = 4, 1_000
GOLD = np.array([0.4, 0.3, 0.2, 0.1])
STATISTICS = [accuracy(), rate("rate", "", [([3], [0, 1])])]


def spoil(labels: Ints, share: float, rng: np.random.Generator) -> Ints:
    return np.where(rng.random(len(labels)) < share, (labels + rng.integers(1, K, len(labels))) % K, labels)


def draw_sample(strata: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    sizes = np.bincount(strata)
    counts = np.array(allocate(sizes.tolist(), [0] * len(sizes), size))
    rows = np.concatenate([rng.choice(np.flatnonzero(strata == s), n, replace=False) for s, n in enumerate(counts)])
    return rows, (sizes / counts)[strata[rows]]


def measure_study(size: int, skill: float, error: float, rng: np.random.Generator) -> dict[str, Estimate]:
    gold = rng.choice(K, RESPONSES, p=GOLD)
    final = spoil(gold, 1 - skill, rng)
    mapper = spoil(final, error, rng)
    rows, weights = draw_sample(number_rows([gold, (mapper == gold).astype(np.int64)]), size, rng)
    design = Design(weights=weights)
    found = estimate(STATISTICS, AnswerKey.of(np.eye(K), gold[rows]).observe(final[rows], design))
    scores = {statistic.key: each for statistic, each in zip(STATISTICS, found, strict=True)}
    agreement = measure_agreement(np.column_stack([mapper, final])[rows], K, design, only=())
    return scores | agreement.coefficients


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.weighted_coverage", description=__doc__)
    parser.add_argument("--draws", type=int, default=1000, help="studies for each row")
    draws, rng = parser.parse_args().draws, np.random.default_rng(0)
    print("| Labels | System right | Mapper wrong | Accuracy | A rare rate | Raw agreement |")
    print("|---" * 6 + "|")
    for size, skill, error in product((16, 50, 200), (0.7, 0.95), (0.03, 0.15)):
        truths = {"accuracy": skill, "rate": (1 - skill) * 2 / 3, "agreement": 1 - error}
        studies, cells = [measure_study(size, skill, error, rng) for _ in range(draws)], []
        for name, truth in truths.items():
            low, high = np.array([(study[name].low, study[name].high) for study in studies], float).T
            cells.append(f"{np.mean((low <= truth) & (truth <= high)):.1%} ({100 * np.nanmean(high - low):.0f})")
        print(f"| {size} | {skill:.0%} | {error:.0%} | {' | '.join(cells)} |")
    print("\nCoverage of the 95% interval, with its mean width in points.")


if __name__ == "__main__":
    main()
