"""The methods paragraphs on statistics. They describe only what the report's tables hold."""

from collections.abc import Sequence

import numpy as np

from annotation.rounds.waves import read_waves
from annotation.text import count_of
from scoring.figures.differences import ABRIDGED
from scoring.figures.rows import METHODS, Row
from scoring.report.analyses import Analyses, is_adjusted
from scoring.report.counts import Counts
from scoring.stats.bounds import FEW_CASES
from scoring.stats.panel import FALSE_DISCOVERIES, MIN_RESPONSES
from scoring.stats.system_gap import PERMUTATIONS


def describe_statistics(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[list[str]]:
    return [
        _describe_audit(analyses, counts, shown),
        _describe_scores(analyses, counts),
        _describe_estimators(analyses, shown),
        _describe_intervals(analyses, counts, shown),
    ]


def _describe_audit(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    names, noun, sentences = {row.key.name for row in shown}, analyses.noun, []
    checked = [audit for title, audit in analyses.audits.items() if analyses.check(title)]
    tuned = f"the {count_of(counts.tuning, noun)} used to tune a mapper"
    for audit in checked if counts.tuning else ():
        verb = "could not leave out" if audit.sample.tuned else "leaves out"
        sentences.append(f"The audit of {analyses.name(audit.sample.title)} {verb} {tuned}.")
    if "system_gap" in names:
        sentences.append(
            f"Whether a mapper’s error rate differs between systems was tested by {PERMUTATIONS:,} permutations of "
            "the systems’ names within cases."
        )
    if "held_out_coder" in names:
        sentences.append(
            "In the held-out comparison, each coder in turn and the mapper were set against the label on which two or "
            "more other coders all agreed."
        )
    if "alt_test_winning_rate" in names:
        sentences.append(
            f"The alternative annotator test (Calderon, Reichart and Dror 2025) used ε = {checked[0].coders.epsilon}, "
            f"coders with at least {MIN_RESPONSES} shared {noun}s, and the Benjamini–Yekutieli procedure at "
            f"{FALSE_DISCOVERIES}; it takes no account of cases or design weights."
        )
    if "weighted_kappa" in names:
        sentences.append("Weighted kappa and AC2 use quadratic weights.")
    return sentences


def _describe_scores(analyses: Analyses, counts: Counts) -> list[str]:
    if not analyses.board:
        return []
    scope, gold = analyses.scope, analyses.scope.gold
    sentences = [
        f"Accuracy is the share of {analyses.noun}s whose label is accepted by gold; no answer counts as wrong. "
        f"Macro-F1 averages over all {len(scope.field.codes)} labels; one that is never gold or given counts 0, "
        "though intervals for new cases allow for it to turn up if it is gold elsewhere in the study."
    ]
    if (gold.sets.sum(axis=1) > 1)[gold.kinds[gold.given & scope.within]].any():
        sentences.append("Where gold accepts several labels, the one nearest the label given is taken.")
    if counts.without_gold:
        sentences.append(f"Scores leave out {count_of(counts.without_gold, analyses.noun)} without gold.")
    return sentences + [f"{each.title}: {each.meaning}" for each in analyses.statistics[2:] if each.meaning]


def _describe_estimators(analyses: Analyses, shown: Sequence[Row]) -> list[str]:
    noun, sentences, sample = analyses.noun, [], analyses.scope.read_sample(analyses.scope.field)
    corrected = any(map(analyses.count_corrected, analyses.corrections)) or any(
        m.corrected for m in analyses.mixes.values()
    )
    if corrected and analyses.coded_in_full:
        return [f"As people coded every {noun}, a corrected figure is simply the one from their final labels."]
    if corrected or any(row.basis == "sample" or "weighted" in row.key.under for row in shown):
        sentences.append(
            f"Design-weighted figures weight a sampled {noun} by the inverse of its stratum’s sampling fraction (N/n)."
        )
        systems, used = analyses.ledger.responses.system.codes, sample.drawn & analyses.scope.within
        drawn = [code for wave in read_waves(analyses.ledger) for code in np.unique(systems[wave.picked & used])]
        if len(set(drawn)) < len(drawn):
            sentences.append(
                "Finished random draws were merged: their strata were crossed, and the weights recomputed."
            )
        if sample.collapsed:
            sentences.append("Strata with fewer than two sampled were collapsed with the nearest of the same system.")
        if (sample.targeted & analyses.coded & analyses.scope.within).any():
            sentences.append(f"A {noun} that was coded outside the random sample is a certainty unit, of weight 1.")
    if corrected:
        sentences.append(
            f"Corrected figures use a stratified difference estimator: to the mapper’s counts over all {noun}s it adds "
            "the design-weighted differences between people’s final labels and the mapper’s in the sample, taking "
            "final labels as right."
        )
        if analyses.board:
            sentences.append("Macro-F1 is linearised around those counts, and a figure is kept within its range.")
        if any(mix.corrected for mix in analyses.mixes.values()):
            sentences.append(
                "For shares, a negative count is set to 0 and the rest are rescaled to add up to 100%. That is done "
                "for each group and for the whole apart, so the groups need not average to the whole."
            )
    if any(row.worth is not None for row in shown):
        sentences.append(
            "The worth of a sample is the size of a simple random sample, coded by people alone, that would give as "
            "narrow an interval for these items. It includes what stratifying gained."
        )
    if any(row.ratings for row in shown):
        sentences.append("Where ratings are counted, people alone are taken to give every label all of its coders.")
    return sentences


def _describe_intervals(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    bounded, noun = [row for row in shown if row.low is not None], analyses.noun
    targets, sentences = {row.target for row in bounded}, []
    if "new_cases" in targets:
        item = "prompt" if noun == "prompt" else "item"
        unit = f" (here, each {item})" * (counts.cases == counts.items)
        clusters = f", so that {noun}s of one case are not taken as independent" * (counts.cases < counts.responses)
        sentences.append(
            "Intervals are 95% confidence intervals. Those for new cases treat the cases as a sample from a larger "
            f"population, with the case{unit} as the sampling unit{clusters}."
        )
    if "these_items" in targets:
        exact = any(row.target == "these_items" and row.low == row.high for row in bounded)
        sentences.append(
            f"Those for these items treat these very {noun}s as a finite population, and are about what people would "
            f"have found had they coded them all{'; where that is known, the figure is exact' * exact}."
        )
    used = {row.method for row in bounded} | {"second_looks" for row in shown if row.second_looks}
    if any(row.method == "binomial" and (row.cases or FEW_CASES) < FEW_CASES for row in bounded):
        used.add("few_cases")
    if analyses.coded_in_full and not counts.open_disputes and "second_looks" not in used:
        # With nothing left to correct, only a difference's variation between cases remains of a score interval.
        used = used - {"score"} | {"paired" for row in bounded if row.versus}
    if any(row.versus and row.target == "new_cases" for row in bounded):
        used.add("rare_differences")
    sentences += [sentence for method, sentence in METHODS.items() if method in used]
    if used & {"bootstrap", "widened_bootstrap", "padded_bootstrap"}:
        sentences.append(f"Resampling used the seed {analyses.scope.design.seed}.")
    if any(map(is_adjusted, bounded)):
        families = {row.key.about[0] for row in bounded if row.key.under == ("difference",)}
        which = "pairs of systems, and apart from them for pairs of conditions" if len(families) > 1 else "pairs"
        sentences.append(f"Intervals for differences in a score are adjusted for the number of {which} (Bonferroni).")
    if any(analyses.compare(source).abridged for source in analyses.compared):
        sentences.append(ABRIDGED)
    return sentences
