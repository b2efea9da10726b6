"""The methods paragraphs on statistics. They describe only what the report's tables hold."""

from collections.abc import Sequence

import numpy as np
from django.utils.text import capfirst

from annotation.codebook import ChoiceField, MultipleField, NumberField, RubricScore
from annotation.codebook.number import spell_number
from annotation.rounds.waves import read_waves
from annotation.text import count_of
from scoring.analyses.scores import HEADLINE
from scoring.analyses.units import CRITERIA
from scoring.figures.contrasts import CONTRAST
from scoring.figures.differences import ABRIDGED, MOST_FOR_ALL_PAIRS
from scoring.figures.pairs import NEIGHBOURS
from scoring.figures.rows import METHODS, Row
from scoring.report.analyses import Analyses
from scoring.report.contrasts import describe_pairing
from scoring.report.counts import Counts
from scoring.report.pairs import describe_pair_scores
from scoring.report.scored import FEWEST_TAGGED, Scored, is_adjusted, read_check
from scoring.report.words import name_span
from scoring.stats.bounds import FEW_CASES
from scoring.stats.panel import FALSE_DISCOVERIES, MIN_RESPONSES
from scoring.stats.system_gap import PERMUTATIONS


def describe_statistics(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[list[str]]:
    return [
        _describe_audit(analyses, counts, shown),
        [*dict.fromkeys(text for each in analyses.scored for text in _describe_scores(each, counts))],
        [*dict.fromkeys(text for each in analyses.scored for text in describe_pairing(each))],
        _describe_estimators(analyses, shown),
        _describe_intervals(analyses, counts, shown),
    ]


def _describe_audit(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    names, noun, sentences = {row.key.name for row in shown}, analyses.noun, []
    checked = [audit for audit in analyses.every_audit if read_check(audit)]
    tuned = f"the {count_of(counts.tuning, noun)} used to tune a mapper"
    for title, left in {audit.sample.title: audit.sample.tuned for audit in checked if counts.tuning}.items():
        sentences.append(
            f"The audit of {analyses.name(title)} {'could not leave out' if left else 'leaves out'} {tuned}."
        )
    numeric = {audit.sample.field.key for audit in checked if audit.sample.field.averages}

    def list_kinds(name: str) -> list[bool]:
        """Whether that figure is shown for labels, and for numbers."""
        return sorted({row.field in numeric for row in shown if row.key.name == name})

    if kinds := list_kinds("system_gap"):
        error = " or ".join("mean signed error" if kind else "error rate" for kind in kinds)
        sentences.append(
            f"Whether a mapper’s {error} differs between systems was tested by {PERMUTATIONS:,} permutations of "
            "the systems’ names within cases."
        )
    if kinds := list_kinds("held_out_coder"):
        others = ("the label on which two or more other coders all agreed", "the mean of the other coders’ numbers")
        sentences.append(
            "In the held-out comparison, each coder in turn and the mapper were set against "
            f"{', or '.join(others[kind] for kind in kinds)}."
        )
    if tested := {row.field == CRITERIA for row in shown if row.key.name == "alt_test_winning_rate"}:
        shared = " or ".join("grades" if graded else f"{noun}s" for graded in sorted(tested))
        sentences.append(
            f"The alternative annotator test (Calderon, Reichart and Dror 2025) used ε = {checked[0].coders.epsilon}, "
            f"coders with at least {MIN_RESPONSES} shared {shared}, and the Benjamini–Yekutieli procedure at "
            f"{FALSE_DISCOVERIES}; it takes no account of cases or design weights."
        )
    if True in list_kinds("alt_test_winning_rate"):
        sentences.append("On numbers, it goes by the squared error from the other coders’ ratings.")
    if "icc" in names:
        sentences.append(
            "ICC(2,1) is the two-way random-effects intraclass correlation for absolute agreement of single ratings "
            "(Shrout and Fleiss 1979). Coefficients on numbers leave out ratings of “no answer”."
        )
    if any(row.field == CRITERIA and CRITERIA not in row.key.under for row in shown):
        sentences.append("Agreement on the criteria takes each grade of each response as a unit, whatever its points.")
    if "weighted_kappa" in names:
        sentences.append("Weighted kappa and AC2 use quadratic weights.")
    return sentences


def _describe_scores(scored: Scored, counts: Counts) -> list[str]:
    scope, gold, field, noun, sentences = scored.scope, scored.scope.gold, scored.field, scored.noun, []
    if scored.ledger.codebook.on_pairs:
        return describe_pair_scores(scored, counts)
    if scored.is_measure:
        return [f"{scored.lead.title}: {scored.lead.meaning}"] * bool(scored.lead.meaning)
    if isinstance(field, RubricScore):
        failed = ", and a failed generation scores 0" * bool(counts.failed_generations)
        sentences = [
            f"A {noun}’s score is the points of its met criteria, negative ones included, over its rubric’s positive "
            f"points, so it can be below 0. {capfirst(scored.phrase())} of a system is the mean of those, kept "
            f"between 0 and 100%. A grade of “no answer” counts as not met{failed}."
        ]
        sentences += [
            f"A tag’s score counts only the criteria that have it, over the {noun}s where those have positive points; "
            "an example’s own tags are on all of its criteria. "
            f"Tags that give a score to fewer than {FEWEST_TAGGED} items are not reported."
        ] * bool(scored.by_tag.rows)
    elif isinstance(field, NumberField):
        whose = "all prompts" if noun == "prompt" else "a system’s responses"
        sentences = [
            f"{capfirst(scored.phrase())} is the mean over {whose}, on the scale from {name_span(field)}; "
            f"no answer counts as {spell_number(field.bounds[0])}."
        ]
    elif isinstance(field, MultipleField):
        sentences = [
            f"A label’s share is of all {noun}s, whether it was given alone or with others. No answer stays in the "
            "denominator, and counts towards no share."
        ]
    if scope.against_gold:
        sentences = [
            f"Accuracy is the share of {noun}s whose label is accepted by gold; no answer counts as wrong. "
            f"Macro-F1 averages over all {len(field.labels)} labels; one that is never gold or given counts 0, "
            "though intervals for new cases allow for it to turn up if it is gold elsewhere in the study."
        ]
        if (gold.sets.sum(axis=1) > 1)[gold.kinds[gold.given & scope.within]].any():
            sentences.append("Where gold accepts several labels, the one nearest the label given is taken.")
        if counts.without_gold:
            which = "Scores against gold" if scope.scorings[1:] else "Scores"
            sentences.append(f"{which} leave out {count_of(counts.without_gold, noun)} without gold.")
    elif outside := int((scope.within & ~scope.scorings[0].key.given).sum()):
        sentences.append(f"Scores{scored.on} leave out the {count_of(outside, noun)} that it does not apply to.")
    if isinstance(field, ChoiceField):
        sentences += [f"{x.title}: {x.meaning}" for x in scored.statistics if x.meaning and x.key not in HEADLINE]
        sentences += [f"A {noun} with no answer stays in a rate’s denominator."] * (not scope.against_gold)
    return sentences


def _describe_estimators(analyses: Analyses, shown: Sequence[Row]) -> list[str]:
    noun, sentences, sample = analyses.noun, [], analyses.scope.read_sample(analyses.scope.field)
    fields = [each for each in analyses.fields if any(map(each.count_corrected, each.corrections))]
    fields += [analyses] * any(mix.corrected for mix in analyses.mixes.values())
    corrected, words = bool(fields), analyses.words
    if corrected and all(each.coded_in_full for each in fields):
        return [f"As people coded every {noun}, a corrected figure is simply the one from their final {words.one}s."]
    if corrected or any(row.basis == "sample" or "weighted" in row.key.under for row in shown):
        sentences.append(
            f"Design-weighted figures weight a sampled {noun} by the inverse of its stratum’s sampling fraction (N/n)."
        )
        systems, used = analyses.ledger.responses.blocks[0].codes, sample.drawn & analyses.scope.within
        drawn = [code for wave in read_waves(analyses.ledger) for code in np.unique(systems[wave.picked & used])]
        if len(set(drawn)) < len(drawn):
            sentences.append(
                "Finished random draws were merged: their strata were crossed, and the weights recomputed."
            )
        if sample.collapsed:
            own = " of the same system" * (noun != "pair")
            sentences.append(f"Strata with fewer than two sampled were collapsed with the nearest{own}.")
        if (sample.targeted & analyses.coded & analyses.scope.within).any():
            sentences.append(f"A {noun} that was coded outside the random sample is a certainty unit, of weight 1.")
    sentences += _describe_correction(analyses, fields) if corrected else []
    if any(row.worth is not None for row in shown):
        sentences.append(
            "The worth of a sample is the size of a simple random sample, coded by people alone, that would give as "
            "narrow an interval for these items. It includes what stratifying gained."
        )
    if any(row.ratings for row in shown):
        sentences.append(
            f"Where ratings are counted, people alone are taken to give every {words.work} all of its coders."
        )
    return sentences


def _describe_correction(analyses: Analyses, fields: Sequence[Scored]) -> list[str]:
    noun, words, sentences = analyses.noun, analyses.words, []
    sums = " or ".join(sorted({"totals" if each.field.averages else "counts" for each in fields}))
    sentences.append(
        f"Corrected figures use a stratified difference estimator: to the mapper’s {sums} over all {noun}s it adds "
        f"the design-weighted differences between {words.final} and the mapper’s in the sample, taking "
        f"final {words.one}s as right."
    )
    if noun == "pair":
        sentences.append(
            "All systems share one sample of pairs. A corrected strength is fitted to the corrected table of wins, "
            "and its interval is by linearisation."
        )
    if any(isinstance(each.field, RubricScore) for each in fields):
        sentences.append(f"Whole {noun}s were sampled, and a rubric’s differences are in each one’s score.")
    if analyses.board and analyses.scope.against_gold:
        sentences.append("Macro-F1 is linearised around those counts, and a figure is kept within its range.")
    elif analyses.scored:
        sentences.append(f"A {'win rate' if noun == 'pair' else 'figure'} is kept within its range.")
    if any(mix.corrected for mix in analyses.mixes.values()):
        sentences.append(
            "For shares, a negative count is set to 0 and the rest are rescaled to add up to 100%. That is done "
            "for each group and for the whole apart, so the groups need not average to the whole."
        )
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
    open_disputes = counts.open_disputes or any(entry.bounds for each in analyses.scored for entry in each.board)
    if (
        all(each.coded_in_full for each in analyses.scored or [analyses])
        and not open_disputes
        and "second_looks" not in used
    ):
        # With nothing left to correct, only a difference's variation between cases remains of a score interval.
        method = "linearised" if noun == "pair" else "paired"
        used = used - {"score"} | {method for row in bounded if row.versus and row.key.under != (CONTRAST,)}
    counted = {each.field.key for each in analyses.fields if each.lead.counts}
    used |= {"means" for each in analyses.scored if each.field.averages}
    used |= {"penalties" for each in analyses.scored if each.lead.scale[0] < each.lead.bounds[0]}
    if noun != "pair" and any(row.versus and row.target == "new_cases" and row.field in counted for row in bounded):
        used.add("rare_differences")
    sentences += [sentence for method, sentence in METHODS.items() if method in used]
    if noun == "pair" and "widened_bootstrap" in used:
        sentences.append("Any preference for the first position or the longer response took a coefficient's interval.")
    if used & {"bootstrap", "widened_bootstrap", "padded_bootstrap"}:
        sentences.append(f"Resampling used the seed {analyses.scope.design.seed}.")
    if any(map(is_adjusted, bounded)):
        families = {row.key.about[0] for row in bounded if row.key.under == ("difference",)}
        which = "pairs of systems, and apart from them for pairs of conditions" if len(families) > 1 else "pairs"
        which = "comparisons of two systems" if noun == "pair" else which
        sentences.append(f"Intervals for differences in a score are adjusted for the number of {which} (Bonferroni).")
    if any(each.compare(source).abridged for each in analyses.scored for source in each.compared):
        sentences.append(ABRIDGED)
    if noun == "pair" and analyses.scored and counts.systems > MOST_FOR_ALL_PAIRS:
        sentences.append(NEIGHBOURS)
    return sentences
