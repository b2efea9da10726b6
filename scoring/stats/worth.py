"""What a mapper was worth: the sample that people would need without it, for as narrow an interval."""

import numpy as np

from annotation.rounds.allocation import MINIMUM
from scoring.stats.arrays import Bools, Floats, add_up, divide
from scoring.stats.bounds import Z, count_alone, shrink_sample
from scoring.stats.correction import CodedSample, Correction
from scoring.stats.score_interval import Strata
from scoring.stats.statistic import Statistic


def find_counted(statistic: Statistic, sample: CodedSample) -> Bools:
    """The responses in its denominator."""
    return np.asarray(sample.options.find_sizes(statistic)[sample.filled_cells] > 0)


def count_worth(
    statistic: Statistic, sample: CodedSample, corrected: Correction, answered: Bools | bool = True
) -> tuple[Floats, Floats]:
    """The labels that a figure rests on, and those that people alone would need for as narrow an interval.

    They would draw a simple random sample of the responses that count. Only those `answered` take work. For a
    share of responses they would take Wilson's interval, and for anything else the score interval of one stratum,
    taken to narrow with the root of the sample's size.
    """
    counted = find_counted(statistic, sample)
    used, population = ((counted & rows).sum(axis=1) for rows in (sample.coded & answered, True))
    width = 2 * corrected.margin
    if statistic.share and statistic.counts:
        return used, count_alone(corrected.value, width, population)
    drawn = np.minimum(used, population - 1.0)
    alone = expect_width(statistic, sample, drawn / population, by_gold=False)
    return used, shrink_sample(drawn * (population - 1) / (population - drawn) * divide(alone, width) ** 2, population)


def expect_width(statistic: Statistic, sample: CodedSample, fraction: Floats, *, by_gold: bool) -> Floats:
    """Of the interval that people would get with no mapper, from this fraction of the responses in each stratum."""
    # The mapper's numbers seldom fall in the same cells as people's, so in the corrected table they would not cancel.
    options, is_mean = sample.options, statistic.share and not statistic.counts
    table = options.project(sample.people_table if is_mean else sample.table)
    slopes, groups = options.find_slopes(statistic, table)[:, :-1], options.contexts[0] * by_gold
    sizes = add_up(groups[None], table)
    counts = np.maximum(sizes * fraction[:, None], MINIMUM)
    figures, strata = np.nonzero(sampled := counts < sizes)
    studies, cells = np.nonzero((table > 0) & sampled[:, groups])
    owners, own = (sampled.cumsum() - 1).reshape(sampled.shape)[studies, groups[cells]], groups == strata[:, None]
    lowest = slopes[figures].min(axis=1, where=own, initial=np.inf)
    highest = slopes[figures].max(axis=1, where=own, initial=-np.inf)
    values = owners, slopes[studies, cells], table[studies, cells] / sizes[sampled][owners]
    expected = Strata(len(table), figures, sizes[sampled], counts[sampled], lowest, highest, *values)
    return np.asarray(expected.limit(options.find_stray(statistic, table)).reach(Z).sum(0))
