"""The methods as one paragraph, for the body of a paper. It needs no table, so a page can show it at once."""

from importlib.metadata import version

import numpy as np

from annotation.codebook import MultipleField, NumberField, RubricScore
from annotation.labels import State
from annotation.models import Round, Standing
from annotation.names import FINAL
from annotation.rounds.design import UNMAPPED
from annotation.rounds.waves import list_random_rounds
from annotation.text import count_of, join_words
from mapping.models import Mapper
from scoring.analyses.agreement import compare_raters
from scoring.analyses.audit.accuracy import measure_accuracy
from scoring.analyses.audit.sample import AuditSample
from scoring.figures.agreement import TARGETED
from scoring.figures.coefficients import find_lead
from scoring.figures.rows import POOLED, Figures, Group, Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import HERE, Counts, describe_size
from scoring.report.methods import (
    SYNTHETIC,
    describe_failures,
    describe_left_out,
    describe_mapped,
    describe_ratings,
    describe_unblinded_decisions,
    list_strata,
)
from scoring.report.pairs import describe_mapper_orders, describe_unfitted
from scoring.report.reliability import describe_agreement, lead_with_weights
from scoring.report.scored import Kind, Scored, count_compared, has_figure, represents
from scoring.report.words import name_span
from scoring.stats.pairs import STRENGTH

_NAMED = 5
"""The most labels that it lists."""
_COEFFICIENTS = ("agreement", "cohen_kappa", "alpha", "icc", "mae")
_FINALS = {
    State.MEAN.words: "the coders’ mean",
    State.UNANIMOUS.words: "unanimous",
    State.MAJORITY.words: "the majority’s",
    State.SINGLE_CODER.words: "a single coder’s",
}


def write_paragraph(analyses: Analyses, counts: Counts) -> str:
    part = f" ({analyses.scope.coverage})" * analyses.scope.limited
    coded = next((each for each in analyses.fields if each.coded[each.scope.answered].any()), analyses)
    unblinded = {why: count for why, count in counts.ratings_left_out.items() if why == Standing.UNBLINDED}
    sentences = [
        *[SYNTHETIC] * analyses.ledger.study.synthetic,
        f"We evaluated {describe_size(analyses.noun, counts)}{part}.",
        *describe_failures(analyses, counts),
        _describe_question(analyses, coded),
        *_describe_mappers(analyses, counts),
        *_describe_sample(analyses, coded, counts),
        *describe_ratings(analyses, counts),
        *describe_left_out(analyses, unblinded),
        *_describe_finals(analyses),
        *describe_unblinded_decisions(analyses),
        *_describe_agreement(analyses, coded),
        *_describe_figures(analyses, counts),
        f"The analysis used Adjudica {version('adjudica')}.",
    ]
    return " ".join(sentences)


def _describe_question(analyses: Analyses, own: Scored) -> str:
    if isinstance(own.field, RubricScore):
        return "Each criterion of an item’s rubric was to be graded as met or not met."
    field = own.rated[0]
    labels = [f"“{label.title}”" for label in field.labels]
    if isinstance(field, NumberField):
        answers = f"on a scale from {name_span(field)}"
    else:
        listed = f"{len(labels)} labels" if labels[_NAMED:] else f"the labels {join_words(labels)}"
        answers = f"with {'any number of ' * isinstance(field, MultipleField)}{listed}"
    noun = "question" if field.title.endswith("?") else "field"
    return f"The codebook’s {'main ' * analyses.several}{noun} was “{field.title}”, {answers}."


def _describe_mappers(analyses: Analyses, counts: Counts) -> list[str]:
    ledger, sentences = analyses.ledger, []
    for title in analyses.titles:
        llm = Mapper.objects.filter(rater=analyses.mappers[title], kind=Mapper.Kind.LLM).first()
        judge = f"The language model {llm.model}" if llm else "An automatic judge"
        sentences.append(f"{judge} ({analyses.cite(title)}) {describe_mapped(ledger.codebook, counts.mappers[title])}.")
        if analyses.on_pairs:
            sentences += describe_mapper_orders(ledger, analyses.mappers[title], analyses.scope.within)
    return sentences


def _describe_sample(analyses: Analyses, own: Scored, counts: Counts) -> list[str]:
    noun, sample, answered = analyses.noun, own.scope.read_sample(own.field), own.scope.answered
    rounds = [round for round in list_random_rounds(analyses.ledger) if round.name in counts.rounds]
    drawn, sentences = sample.drawn & answered, []
    if own.coded_in_full:
        sentences.append(f"People coded every {noun}{own.on}.")
    elif drawn.any():
        size, done = int(drawn.sum()), int((drawn & own.coded).sum())
        strata = join_words(_list_strata(analyses, rounds, counts))
        by = f", stratified by {strata}," * bool(strata)
        start = f"A random sample of {count_of(size, noun)}{by} was drawn for people to code"
        start = f"People were asked to code every {noun}" if drawn[answered].all() else start
        sentences.append(f"{start}{f'; they had finished {done:,}' * (done < size)}.")
        if not drawn[answered].all() and any(r.strata.filter(name__endswith=UNMAPPED).exists() for r in rounds):
            sentences.append(f"Of those eligible, the sample takes in every {noun} that the mapper had not labelled.")
        if any(draw.get("declared") for round in rounds for draw in round.draws):
            sentences.append("For imported labels, random sampling was declared but could not be checked.")
        if pending := int((sample.pending & answered).sum()):
            sentences.append(f"The figures leave out a later wave of {pending:,}, which was still being coded.")
    if not own.coded_in_full and (others := int((sample.targeted & own.coded & answered).sum())):
        also = "also " * bool(drawn.any())
        sentences.append(f"People {also}coded {count_of(others, noun)} chosen in a targeted or unknown way.")
    if any(round.confirm for round in rounds):
        sentences.append(
            "In two-phase coding, a second coder was called where the first differed from the mapper, and for a "
            "random share of the rest."
        )
    return sentences


def _list_strata(analyses: Analyses, rounds: list[Round], counts: Counts) -> list[str]:
    systems = counts.systems > 1 and not analyses.on_pairs
    blocks, strata = ["system"] * systems + ["condition"] * (counts.conditions > 1), []
    for round in rounds:
        for wave, draw in enumerate(round.draws):
            if {"size", "per_system", "quotas", "declared"} & {*draw}:
                strata += blocks * ("size" not in draw or "mapper" in draw)
                strata += list_strata(analyses, round, wave, analyses.cite)
    return [*dict.fromkeys(strata)]


def _describe_finals(analyses: Analyses) -> list[str]:
    averaged = all(field.averages for field, _ in analyses.settled)
    counts = [own for _, own in analyses.settled]
    names = _FINALS | {State.UNANIMOUS.words: _FINALS[State.MEAN.words]} if averaged else _FINALS
    ways = [words for way, words in names.items() if any(way in each.final_labels for each in counts)]
    ways += [f"an {'adjudicator’s' if x == HERE else 'imported'} decision" for each in counts for x in each.decisions]
    sentences = [f"Each final {analyses.words.one} was {' or '.join(dict.fromkeys(ways))}."] * bool(ways)
    if disputes := sum(each.open_disputes for each in counts):
        sentences.append(f"Adjudication was still due for {count_of(disputes, 'dispute')}.")
    return sentences


def _describe_agreement(analyses: Analyses, own: Scored) -> list[str]:
    """The pooled figures of the full report, without the rest of an audit."""
    field, sentences, doubt = own.rated[0], [], ""

    def tell(who: str, figures: Figures) -> list[str]:
        defined = (lead := find_lead(figures)) and lead.value is not None
        return describe_agreement(analyses, f"between {who}", field, figures, _COEFFICIENTS) if defined else []

    if len(analyses.ledger.coders) > 1:
        found = compare_raters(analyses.scope, field=field.key, weighted=_COEFFICIENTS)
        sentences += tell("coders", lead_with_weights(found.by_place()[POOLED]))
        if sentences and TARGETED in found.warnings:
            doubt = f"The {analyses.noun}s on which coders were compared are not a finished random sample."
    if own.mapper:
        title = own.list_names(own.mapper)[0]
        name = analyses.cite(title) if len(analyses.mappers) > 1 else "the mapper"
        sample = AuditSample(analyses.scope, analyses.mappers[title], field)
        everyone = Group(np.flatnonzero(sample.lead.within))
        found = measure_accuracy(sample, sample.lead, everyone, by_label=False, only=_COEFFICIENTS)
        figures = found.by_place()[POOLED].under(*sample.lead.prefix)
        if told := tell(f"{name} and {own.words.final}", figures):
            sentences += told
            doubt = sample.doubt or "Agreement is from an unfinished sample." * bool(sample.waiting) or doubt
        elif not count_compared(figures):
            sentences.append(f"There was no check of {name} against {own.words.final}.")
    return sentences + [doubt] * bool(doubt)


def _describe_figures(analyses: Analyses, counts: Counts) -> list[str]:
    """One sentence for each way in which the figures to publish were made."""
    ways: dict[str, list[str]] = {}
    sentences, sampled = [], False
    for each in analyses.scored:
        assert each.kind
        rows = [entry.lead for entry in each.ranked]
        bounded = [entry.place.name for entry in each.ranked if entry.lead.value is None]
        name = "bounds on " * (len(bounded) == len(rows)) + _name_figures(each)
        ways.setdefault(_describe_way(each, each.kind, each.source, rows), []).append(name)
        if len(bounded) == len(rows):
            sentences.append("The bounds hold however the open disputes are decided.")
        elif bounded:
            sentences.append(f"For {list_some(bounded)}, open disputes allow only bounds{each.on}.")
        elif each.kind == "people" and any(entry.bounds for entry in each.ranked):
            sentences.append(f"The scores{each.on} leave out the open disputes.")
        sentences += describe_unfitted(each) if each.on_pairs else []
        sampled |= each.kind == "corrected" and not each.coded_in_full
        if apart := [entry.place.name for entry in each.board[len(each.ranked) :]]:
            origins = dict.fromkeys(each.name_kind(entry.kind) for entry in each.board[len(each.ranked) :])
            sentences.append(f"The scores{each.on} of {list_some(apart)} are instead from {' or '.join(origins)}.")
    for source, mix in list(analyses.mixes.items())[:1]:
        kind: Kind = "people" if source == FINAL else "corrected" if mix.corrected else "mapper"
        way = _describe_way(analyses, kind, source, [row := mix.find(mix.labels[0], None)])
        bounds = "bounds on " * (row.value is None and has_figure(row))
        ways.setdefault(way, []).append(f"{bounds}the shares of {mix.field.key}")
        sampled |= kind == "corrected" and not analyses.coded_in_full
    if not ways:
        return []
    also = ", and allow for the sampling of what people coded" * sampled
    unit = "case" if counts.cases < counts.items else "prompt" if analyses.noun == "prompt" else "item"
    sentences.append(
        f"Intervals are 95% confidence intervals for new cases, with the {unit} as the sampling unit{also}."
    )
    if counts.systems > 2 and any(each.ranked[2:] for each in analyses.scored):
        sentences.append("Those for differences between systems are Bonferroni-adjusted.")
    return [*(f"We report {join_words(figures)}, {way}." for way, figures in ways.items()), *dict.fromkeys(sentences)]


def _name_figures(scored: Scored) -> str:
    if scored.on_pairs:
        fitted = any(has_figure(entry.rows[STRENGTH]) for entry in scored.ranked)
        return f"win rates (a tie is half a win){' and Bradley–Terry strengths' * fitted}{scored.on}"
    if not scored.ranks:
        return f"the share with each label of {scored.field.key}"
    return "the " * scored.phrase().startswith("mean ") + scored.phrase()


def _describe_way(scored: Scored, kind: Kind, source: str, rows: list[Row]) -> str:
    words = scored.words
    if kind != "mapper" and scored.coded_in_full:
        return f"from {words.final}"
    if kind == "people" and not all(map(represents, rows)):
        return f"from {words.final}, which are not a finished random sample"
    if kind == "people":
        return f"from {words.final}" + ", design-weighted" * any(row.basis == "sample" for row in rows)
    several = len(scored.brief.mappers) > 1
    start = f"from the {words.given} of {scored.cite(source)}" if several else f"from the mapper’s {words.given}"
    if kind == "mapper":
        return f"{start}, without correction"
    return f"{start}, corrected with {words.final} by a stratified difference estimator"
