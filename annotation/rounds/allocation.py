"""How many responses each stratum gives. No Django."""

import heapq
from collections.abc import Sequence

MINIMUM = 2
"""A stratum's variance needs two labels."""


def fill_minimums(sizes: Sequence[int], taken: Sequence[int]) -> list[int]:
    return [max(0, min(MINIMUM, size) - have) for size, have in zip(sizes, taken, strict=True)]


def allocate(sizes: Sequence[int], taken: Sequence[int], wanted: int) -> list[int]:
    """Shares out `wanted` more draws: minimums first, then so that totals follow size (Sainte-Laguë)."""
    extra = fill_minimums(sizes, taken)

    def claim(index: int) -> tuple[float, int]:
        return -sizes[index] / (taken[index] + extra[index] + 0.5), index

    claims = sorted(claim(index) for index, size in enumerate(sizes) if taken[index] + extra[index] < size)
    for _ in range(wanted - sum(extra)):
        if not claims:
            break
        _, index = heapq.heappop(claims)
        extra[index] += 1
        if taken[index] + extra[index] < sizes[index]:
            heapq.heappush(claims, claim(index))
    return extra
