"""The measure behind `python -m benchmarks.scale --shapes`, which has the times."""

import pytest

from benchmarks.growth import Cost, Size, measure_steps
from benchmarks.peers.processes import Figure
from benchmarks.scale import SCORE, compare_costs


@pytest.mark.thorough
def test_a_step_is_charged_for_the_ratings_it_reads_and_the_rows_it_gives():
    size = Size(items=12, systems=2, criteria=2, sampled=5)
    (cost,) = measure_steps(size, [SCORE], limit=60)
    assert size.count_ratings() == (24 + 2 * 10) * 3
    assert cost.work > size.count_ratings() and not cost.seconds.capped


@pytest.mark.parametrize(
    ("seconds", "megabytes", "verdict"),
    [
        (Figure(11.9), 900, "met"),
        (Figure(12.1), 900, "**missed**"),
        (Figure(2), 1100, "**missed**"),
        (Figure(5, capped=True), 900, "unknown"),
    ],
)
def test_time_may_grow_a_fifth_more_than_the_work(seconds, megabytes, verdict):
    small, large = Cost(Figure(1), 0, Figure(100), 50, 1), Cost(seconds, 0, Figure(megabytes), 500, 1)
    assert compare_costs(small, large)[-1] == verdict
