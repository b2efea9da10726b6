"""Our 2,000 resamples against a loop over scikit-learn and krippendorff, on the same simulated labels.

Run it from the repository: python benchmarks/resampling.py [--loop-resamples 2000]
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import krippendorff
import numpy as np
from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score

from scoring.stats.agreement import measure_agreement
from scoring.stats.arrays import Ints
from scoring.stats.bootstrap import RESAMPLES, Design
from scoring.stats.estimation import Estimate, estimate
from scoring.stats.scores import AnswerKey, accuracy, macro_f1

ITEMS, PER_ITEM, LABELS = 2690, 22, 4
TARGET = 100


def simulate(rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Gold, and two raters' labels. An item's responses are next to each other, and make one case."""
    gold = np.repeat(rng.integers(LABELS, size=ITEMS), PER_ITEM)

    def blur(labels: Ints, share: float) -> Ints:
        return np.where(rng.random(len(labels)) < share, rng.integers(LABELS, size=len(labels)), labels)

    meant = blur(gold, 0.4)
    return gold, np.column_stack([blur(meant, 0.1), blur(meant, 0.1)])


def ask_ours(gold: Ints, ratings: Ints) -> dict[str, Estimate]:
    design = Design(cases=np.arange(len(gold)) // PER_ITEM)
    found = estimate([accuracy(), macro_f1(LABELS)], AnswerKey.of(np.eye(LABELS), gold).observe(ratings[:, 0], design))
    distances = (np.subtract.outer(np.arange(LABELS), np.arange(LABELS)) / (LABELS - 1)) ** 2
    agreement = measure_agreement(ratings, LABELS, design, distances=distances)
    return dict(zip(("accuracy", "macro_f1"), found, strict=True)) | agreement.coefficients


def ask_libraries(gold: Ints, ratings: Ints) -> dict[str, float]:
    labels, (first, second) = list(range(LABELS)), ratings.T
    return {
        "accuracy": accuracy_score(gold, first),
        "macro_f1": f1_score(gold, first, labels=labels, average="macro"),
        "cohen_kappa": cohen_kappa_score(first, second, labels=labels),
        "weighted_kappa": cohen_kappa_score(first, second, labels=labels, weights="quadratic"),
        "alpha": krippendorff.alpha(ratings.T, value_domain=labels, level_of_measurement="nominal"),
        "alpha_ordinal": krippendorff.alpha(ratings.T, value_domain=labels, level_of_measurement="ordinal"),
    }


def loop_over_libraries(gold: Ints, ratings: Ints, resamples: int) -> None:
    rng = np.random.default_rng(0)
    for _ in range(resamples):
        rows = (PER_ITEM * rng.integers(ITEMS, size=(ITEMS, 1)) + np.arange(PER_ITEM)).ravel()
        ask_libraries(gold[rows], ratings[rows])


def time_call(call: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs less than the clock."""
    start = time.process_time()
    call()
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loop-resamples", type=int, default=100, help="how many to time the loop on (default: 100)")
    timed = max(parser.parse_args().loop_resamples, 1)
    gold, ratings = simulate(np.random.default_rng(0))
    estimates = ask_ours(gold, ratings)
    for name, value in ask_libraries(gold, ratings).items():
        np.testing.assert_allclose(estimates[name].value or 0, value, atol=1e-9, err_msg=name)

    ours = statistics.median(time_call(lambda: ask_ours(gold, ratings)) for _ in range(5))
    loop = time_call(lambda: loop_over_libraries(gold, ratings, timed)) * RESAMPLES / timed
    note = "" if timed == RESAMPLES else f" (extrapolated from {timed:,} resamples)"
    print(f"{len(gold):,} responses in {ITEMS:,} cases, {RESAMPLES:,} resamples; the values agree.")
    print(f"Adjudica:  {ours:.2f} s (median of 5)\nLibraries: {loop:.1f} s{note}")
    print(f"{loop / ours:.0f} times faster; the target is {TARGET}.")
    return int(loop / ours < TARGET)


if __name__ == "__main__":
    sys.exit(main())
