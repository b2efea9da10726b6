"""What limits a study's findings, as a paper would state it."""

from collections.abc import Iterator, Sequence

import numpy as np
from django.utils.text import capfirst

from annotation.codebook.rubric import is_composite
from annotation.models import Import
from annotation.names import FINAL
from annotation.text import count_of, join_words
from scoring.figures.corrected import FEW_LABELS
from scoring.figures.rows import Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import HERE, Counts
from scoring.report.methods import describe_unblinded_decisions
from scoring.report.pairs import limit_orders, limit_pairs
from scoring.report.scored import Scored, read_check
from scoring.report.words import name_field
from scoring.stats.bounds import FEW_CASES

WIDER = 1.1  # the two are made in different ways, so less than this says nothing


def list_limitations(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    sentences = [*dict.fromkeys(text for each in analyses.fields for text in _limit_scores(each, counts))]
    sentences += [*_limit_others(analyses), *_limit_labels(analyses, counts)]
    sentences += limit_orders(analyses) if analyses.on_pairs else []
    if few := [row for row in shown if row.low is not None and row.cases and row.cases < FEW_CASES]:
        start = f"Some figures rest on fewer than {FEW_CASES} cases (as few as {min(row.cases or 0 for row in few)})"
        start = f"No figure rests on more than {count_of(counts.cases, 'case')}" if counts.cases < FEW_CASES else start
        rough = any(row.method != "binomial" for row in few)
        sentences.append(f"{start}, so {'some intervals may be too narrow' if rough else 'intervals can be wide'}.")
    return sentences


def _limit_scores(scored: Scored, counts: Counts) -> Iterator[str]:
    noun, board, scope, words = scored.noun, scored.board, scored.scope, scored.words
    yield from limit_pairs(scored, counts) if scored.on_pairs and board else ()
    if raw := [entry.place.name for entry in board if entry.kind == "mapper"]:
        whose = f"The scores{scored.on}" + f" of {list_some(raw)}" * (len(raw) < len(board))
        why = f"{words.people} do not suffice to correct them"
        why = why if FINAL in scored.sources else f"there are no final {words.one}s"
        yield f"{whose} rest on the mapper’s {words.given} alone, because {why}."
        whose = "Uncorrected" if scored.apart else "Their"
        yield f"{whose} intervals do not allow for its errors, which may differ between systems."
    if board and scope.against_gold and not scored.is_measure:
        accepted = scope.gold.sets[np.unique(scope.gold.kinds[scope.gold.given & scope.within])]
        absent = (f"“{label.title}”" for index, label in enumerate(scope.field.labels) if not accepted[:, index].any())
        if names := " or ".join(absent):
            yield f"No item has the gold label {names}, which holds macro-F1 down: it averages every label."
    rows, one = [entry.lead for entry in board if entry.kind != "corrected"], f"a {words.given[:-1]}"
    one = "every grade" if words.one == "grade" else one
    mapped = [counts.mappers[title] for title in scored.list_names(scored.mapper)] if scored.mapper else []
    if partial := [row for row in rows if row.complete is False and row.basis != "sample"]:
        sizes = list_some(f"{row.place.name} ({row.n:,} of {row.total:,})" for row in partial)
        yield f"Some scores{scored.on} cover only the {noun}s that have {one}, and may not hold for the rest: {sizes}."
        if len(scored.ranked) > 1 and not scored.on_pairs:
            yield f"A difference between two systems is over the items where both have {one}."
    elif board and not raw and any(own.labelled < own.asked for own in mapped):
        yield f"Scores by the mapper alone leave out the {noun}s that it did not label."
    if disputes := sum(entry.lead.open_disputes or 0 for entry in board if entry.bounds):
        disputes = (
            int((scored.ledger.finals(scored.field).disputed & scope.within).sum()) if scored.on_pairs else disputes
        )
        what = f"disputes between coders open on {count_of(disputes, noun)}"
        what = what if is_composite(scored.field) else f"{count_of(disputes, 'dispute')} between coders open"
        yield f"With {what}, some scores{scored.on} are known only within bounds."
    if scored.mapper in scored.corrections and scored.corrections[scored.mapper].few_labels:
        yield (
            f"Where a system has {FEW_LABELS} coded {noun}s or fewer, as here, its corrected score may be noisier than "
            "the mapper’s own; the average correction over all systems is the steadier figure."
        )
    if scored.by_tag.rows and scored.kind == "corrected" and not scored.coded_in_full:
        yield f"A tag’s corrected score may rest on few coded {noun}s, or on none."
    if wider := _list_wider(scored):
        yield (
            f"For {list_some(wider)}, the corrected interval for {scored.phrase()} is wider than the one from people’s "
            "sample alone."
        )


def _list_wider(scored: Scored) -> list[str]:
    """A mean's bound for unseen errors can cost more than the mapper saves."""
    if scored.kind != "corrected" or not scored.field.averages:
        return []

    def measure(row: Row) -> float:
        return (
            np.nan
            if row.new_cases_low is None or row.new_cases_high is None
            else row.new_cases_high - row.new_cases_low
        )

    systems = scored.corrections[scored.source].boards[scored.lead.key].ranked
    return [each.corrected.place.name for each in systems if measure(each.corrected) > WIDER * measure(each.people)]


def _limit_others(analyses: Analyses) -> Iterator[str]:
    for source, mix in list(analyses.mixes.items())[:1]:
        if source != FINAL and not mix.corrected:
            yield "The shares rest on the mapper’s labels alone, and their intervals do not allow for its errors."
        elif lacking := [group for groups in (mix.obstacles or {}).values() for group in groups]:
            yield f"People’s labels do not suffice to correct the shares of {list_some(lacking)}."
    for names, results in list(analyses.measures.items())[:1]:
        if names != (FINAL,):
            fixed = join_words([each.phrase() for each in analyses.fields if each.is_measure])
            but = f", except where a leaderboard gives {fixed}" * bool(fixed)
            yield f"The further measures are not corrected for any mapper’s errors{but}."
        systems = [row for row in results.rows if row.system and not row.group and not row.key.about]
        if titles := list_some(row.title for row in systems if row.complete is False and row.basis != "sample"):
            yield f"For some systems, these measures leave out {analyses.noun}s that lack what they need: {titles}."


def _limit_labels(analyses: Analyses, counts: Counts) -> Iterator[str]:
    noun, words, settled = analyses.noun, analyses.words, any(FINAL in each.sources for each in analyses.fields)
    if settled:
        yield f"{capfirst(words.final)} are taken as right, so no interval allows for their errors."
    doubts = {(x.sample.title, x.sample.doubt): x.sample for x in analyses.every_audit[::-1] if read_check(x)}
    doubted = [sample for sample in reversed(doubts.values()) if sample.doubt]
    if tuned := [analyses.name(sample.title) for sample in doubted if sample.tuned]:
        yield f"The audit of {join_words(tuned)} rests on {noun}s that were used for tuning, so it probably flatters."
    for sample in (sample for sample in doubted if not sample.tuned):
        doubt, on = str(sample.doubt), f" (counted on {name_field(sample.field)})" * analyses.several
        yield f"In the audit of {analyses.cite(sample.title)}{on}, {doubt[0].lower()}{doubt[1:]}"
    drawn = analyses.scope.read_sample(analyses.scope.field).drawn & analyses.scope.within
    drawn &= analyses.ledger.responses.applies(analyses.scope.field)
    if settled and (due := int((drawn & ~analyses.coded).sum())):
        yield (
            f"The random sample was unfinished, with {count_of(due, noun)} still to code. Easy {noun}s may finish "
            "first, so agreement may look better than it is."
        )
    if settled and not analyses.between_coders:
        yield f"Agreement between coders could not be measured, so the reliability of {words.people} is unknown."
    origins = {*counts.ratings, *counts.decisions}
    which = capfirst(words.people) if len(origins) == 1 else f"Some of {words.people}"
    if Import.Blinding.UNKNOWN in origins:
        saw = ", or of what their raters were shown" * bool(analyses.ledger.codebook.panels)
        yield f"{which} were imported, with no record of whether they were given blind{saw}."
    if Import.Blinding.OPEN in origins:
        yield f"{which} were not given blind."
    yield from describe_unblinded_decisions(analyses)
    if HERE in counts.ratings and counts.systems > 1:
        which = "either" if analyses.on_pairs else "the"
        yield f"Coders were not shown {which} system, but a response’s style can give it away."
