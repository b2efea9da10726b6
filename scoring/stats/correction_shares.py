"""Label shares corrected for mapper error, where there is no gold. This path is released."""

from dataclasses import dataclass

import numpy as np

from annotation.errors import Refusal
from annotation.rounds.allocation import MINIMUM
from scoring.stats.arrays import Bools, Ints, read_labels
from scoring.stats.correction import CERTAIN, OUTSIDE, CodedSample, Options, correct_mix, find_thin
from scoring.stats.mix import label_share


@dataclass(frozen=True)
class Share:
    """`low` and `high` are for these items. With a single case there is no interval for new ones."""

    value: float
    low: float
    high: float
    new_cases_low: float | None
    new_cases_high: float | None


def correct_shares(
    mapper: Ints, final: Ints, strata: Ints, k: int, *, within: Bools | None = None, cases: Ints | None = None
) -> list[Share]:
    """The share of each of k labels, then of NO_ANSWER, among the responses `within`.

    Pass every response of the strata, not only the group's. `final` is negative outside the random sample, and
    `strata` is -1 for a response that stands only for itself. The shares add up to 1.
    """
    mapper, final = read_labels(mapper, k), read_labels(final, k)
    within = np.ones(len(final), bool) if within is None else within
    strata = np.where((mapper < 0) | (final[within] >= 0).all(), CERTAIN, strata)
    if not within.any():
        raise Refusal("The group has no responses, so it has no shares.")
    if lacking := int((within & (strata == CERTAIN) & (final < 0)).sum()):
        raise Refusal(f"{lacking:,} of the responses lie outside the strata and have no final label. Code them.")
    if (find_thin(strata, final >= 0) & within).any():
        raise Refusal(f"A stratum has fewer than {MINIMUM} final labels. Top up the round.")
    cases = np.arange(len(final)) if cases is None else cases
    sample = CodedSample(Options.of_labels(k), np.where(within, 0, OUTSIDE), mapper, final, strata, cases)
    mix = correct_mix([label_share([label]) for label in range(k + 1)], sample)
    figures = np.array([mix.value, *mix.interval(), *mix.interval(new_cases=True)]).T.tolist()
    return [
        Share(value, low, high, *(None if np.isnan(end) else end for end in wide))
        for value, low, high, *wide in figures
    ]
