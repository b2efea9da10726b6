"""What limits a study's findings, as a paper would state it."""

from collections.abc import Iterator, Sequence

import numpy as np

from annotation.models import Import
from annotation.names import FINAL
from annotation.text import count_of, join_words
from scoring.figures.corrected import FEW_LABELS
from scoring.figures.rows import Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import HERE, Counts
from scoring.stats.bounds import FEW_CASES


def list_limitations(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    sentences = [*_limit_scores(analyses, counts), *_limit_others(analyses), *_limit_labels(analyses, counts)]
    if few := [row for row in shown if row.low is not None and row.cases and row.cases < FEW_CASES]:
        start = f"Some figures rest on fewer than {FEW_CASES} cases (as few as {min(row.cases or 0 for row in few)})"
        start = f"No figure rests on more than {count_of(counts.cases, 'case')}" if counts.cases < FEW_CASES else start
        rough = any(row.method != "binomial" for row in few)
        sentences.append(f"{start}, so {'some intervals may be too narrow' if rough else 'intervals can be wide'}.")
    return sentences


def _limit_scores(analyses: Analyses, counts: Counts) -> Iterator[str]:
    noun, board = analyses.noun, analyses.board
    if raw := [entry.place.name for entry in board if entry.kind == "mapper"]:
        whose = "The scores" if len(raw) == len(board) else f"The scores of {list_some(raw)}"
        why = "people’s labels do not suffice to correct them" if counts.final_labels else "there are no final labels"
        yield f"{whose} rest on the mapper’s labels alone, because {why}."
        yield "Their intervals do not allow for its errors, which may differ between systems."
    scope = analyses.scope
    accepted = scope.gold.sets[np.unique(scope.gold.kinds[scope.gold.given & scope.within])]
    absent = [f"“{label.title}”" for index, label in enumerate(scope.field.labels) if not accepted[:, index].any()]
    if board and absent:
        yield f"No item has the gold label {' or '.join(absent)}, which holds macro-F1 down: it averages every label."
    rows = [entry.rows["accuracy"] for entry in board if entry.kind != "corrected"]
    if partial := [row for row in rows if row.complete is False and row.basis != "sample"]:
        sizes = list_some(f"{row.place.name} ({row.n:,} of {row.total:,})" for row in partial)
        yield f"Some scores cover only the {noun}s that have a label, and may not hold for the rest: {sizes}."
        if len(analyses.ranked) > 1:
            yield "A difference between two systems is over the items where both have a label."
    elif analyses.mapper and board and not raw and (own := counts.mappers[analyses.mapper]).labelled < own.asked:
        yield f"Scores by the mapper alone leave out the {noun}s that it did not label."
    if disputes := sum(entry.rows["accuracy"].open_disputes or 0 for entry in board if entry.bounds):
        yield f"With {count_of(disputes, 'dispute')} between coders open, some scores are known only within bounds."
    if analyses.mapper in analyses.corrections and analyses.corrections[analyses.mapper].few_labels:
        yield (
            f"Where a system has {FEW_LABELS} coded {noun}s or fewer, as here, its corrected score may be noisier than "
            "the mapper’s own; the average correction over all systems is the steadier figure."
        )


def _limit_others(analyses: Analyses) -> Iterator[str]:
    for source, mix in list(analyses.mixes.items())[:1]:
        if source != FINAL and not mix.corrected:
            yield "The shares rest on the mapper’s labels alone, and their intervals do not allow for its errors."
        elif lacking := [group for groups in (mix.obstacles or {}).values() for group in groups]:
            yield f"People’s labels do not suffice to correct the shares of {list_some(lacking)}."
    for names, results in list(analyses.measures.items())[:1]:
        if names != (FINAL,):
            yield "The further measures are not corrected for any mapper’s errors."
        systems = [row for row in results.rows if row.system and not row.group and not row.key.about]
        if titles := list_some(row.title for row in systems if row.complete is False and row.basis != "sample"):
            yield f"For some systems, these measures leave out {analyses.noun}s that lack what they need: {titles}."


def _limit_labels(analyses: Analyses, counts: Counts) -> Iterator[str]:
    noun = analyses.noun
    if counts.final_labels:
        yield "People’s final labels are taken as right, so no interval allows for their errors."
    doubted = [audit.sample for title, audit in analyses.audits.items() if audit.sample.doubt and analyses.check(title)]
    if tuned := [analyses.name(sample.title) for sample in doubted if sample.tuned]:
        yield f"The audit of {join_words(tuned)} rests on {noun}s that were used for tuning, so it probably flatters."
    for sample in (sample for sample in doubted if not sample.tuned):
        doubt, on = str(sample.doubt), f" (counted on {sample.field.key})" * (len(analyses.ledger.codebook.fields) > 1)
        yield f"In the audit of {analyses.cite(sample.title)}{on}, {doubt[0].lower()}{doubt[1:]}"
    drawn = analyses.scope.read_sample(analyses.scope.field).drawn & analyses.scope.within
    if counts.final_labels and (due := int((drawn & ~analyses.coded).sum())):
        yield (
            f"The random sample was unfinished, with {count_of(due, noun)} still to code. Easy {noun}s may finish "
            "first, so agreement may look better than it is."
        )
    if counts.final_labels and not analyses.between_coders:
        yield "Agreement between coders could not be measured, so the reliability of people’s labels is unknown."
    origins = {*counts.ratings, *counts.decisions}
    which = "People’s labels" if len(origins) == 1 else "Some of people’s labels"
    if Import.Blinding.UNKNOWN in origins:
        yield f"{which} were imported, with no record of whether they were given blind."
    if Import.Blinding.OPEN in origins:
        yield f"{which} were not given blind."
    if HERE in counts.ratings and counts.systems > 1:
        yield "Coders were not shown the system, but a response’s style can give it away."
