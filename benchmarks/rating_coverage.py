"""How often the intervals of agreement on numbers hold the population's value, for simulated ratings from 1 to 5."""

import argparse
from itertools import product

import numpy as np

from scoring.stats.agreement import Ratings, measure_numbers
from scoring.stats.arrays import Floats
from scoring.stats.bootstrap import Design

CENTRES = {"spread out": 3.0, "mostly 5s": 6.0}
POPULATION = 200_000


def simulate(rng: np.random.Generator, centre: float, cases: int, size: int, raters: int) -> Floats:
    """Half of the quality's variance is the case's. Each rater is harsher than the last."""
    quality = rng.normal(0, 0.9, cases).repeat(size) + rng.normal(centre, 0.9, cases * size)
    ratings = quality[:, None] - 0.3 * np.arange(raters) + rng.normal(0, 0.7, (cases * size, raters))
    return np.asarray(ratings.round().clip(1, 5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    for (name, centre), raters in product(CENTRES.items(), (2, 3)):
        truth = measure_numbers(Ratings.of(simulate(rng, centre, POPULATION, 1, raters)), Design(resamples=0))
        for cases, size in ((30, 1), (100, 1), (30, 5)):
            design, held = Design(np.arange(cases).repeat(size)), {key: list[bool]() for key in truth}
            for _ in range(studies):
                for key, found in measure_numbers(
                    Ratings.of(simulate(rng, centre, cases, size, raters)), design
                ).items():
                    if found.low is not None and found.high is not None:
                        held[key].append(found.low <= (truth[key].value or 0) <= found.high)
            shares = ", ".join(f"{key} {np.mean(own):.1%}" for key, own in held.items())
            print(f"{name}, {raters} raters, {cases} cases of {size}: {shares}")


if __name__ == "__main__":
    main()
