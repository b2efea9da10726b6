"""The methods as one paragraph, for the body of a paper. It needs no table, so a page can show it at once."""

from importlib.metadata import version

import numpy as np

from annotation.codebook import RubricScore
from annotation.labels import State
from annotation.names import FINAL
from annotation.rounds.waves import list_random_rounds
from annotation.text import count_of, join_words
from mapping.models import Mapper
from scoring.figures.rows import Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.counts import HERE, Counts, count_settled, describe_size, list_coded
from scoring.report.methods import SETTLED, SYNTHETIC, describe_mapped, describe_ratings
from scoring.report.pairs import describe_mapper_orders
from scoring.report.scored import Kind, Scored, represents


def write_paragraph(analyses: Analyses, counts: Counts) -> str:
    part = f" ({analyses.scope.coverage})" * analyses.scope.limited
    sentences = [
        *[SYNTHETIC] * analyses.ledger.study.synthetic,
        f"We evaluated {describe_size(analyses.noun, counts)}{part}.",
        *_describe_mappers(analyses, counts),
        *_describe_sample(analyses, counts),
        *describe_ratings(analyses, counts),
        *_describe_finals(analyses),
        *_describe_figures(analyses, counts),
        f"The analysis used Adjudica {version('adjudica')}.",
    ]
    return " ".join(sentences)


def _describe_mappers(analyses: Analyses, counts: Counts) -> list[str]:
    ledger, sentences = analyses.ledger, []
    for title in analyses.titles:
        llm = Mapper.objects.filter(rater=analyses.mappers[title], kind=Mapper.Kind.LLM).first()
        judge = f"The language model {llm.model}" if llm else "An automatic judge"
        sentences.append(f"{judge} ({analyses.cite(title)}) {describe_mapped(ledger.codebook, counts.mappers[title])}.")
        if analyses.on_pairs:
            sentences += describe_mapper_orders(ledger, analyses.mappers[title], analyses.scope.within)
    return sentences


def _describe_sample(analyses: Analyses, counts: Counts) -> list[str]:
    """Of the first field that people coded."""
    own = next((each for each in analyses.fields if each.coded[each.scope.answered].any()), analyses)
    noun, sample, answered = analyses.noun, own.scope.read_sample(own.field), own.scope.answered
    rounds = [round for round in list_random_rounds(analyses.ledger) if round.name in counts.rounds]
    drawn, sentences = sample.drawn & answered, []
    if own.coded_in_full:
        sentences.append(f"People coded every {noun}{own.on}.")
    elif drawn.any():
        kind = "stratified random" if len(np.unique(sample.strata.codes[drawn])) > 1 else "random"
        sentences.append(f"A {kind} sample of {count_of(int(drawn.sum()), noun)} was drawn for people to code.")
        if any(draw.get("declared") for round in rounds for draw in round.draws):
            sentences.append("That an imported sample was random was declared, and could not be checked.")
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


def _describe_finals(analyses: Analyses) -> list[str]:
    fields = (field for field in analyses.behind.values() if not isinstance(field, RubricScore))
    counts = [count_settled(analyses.scope, list_coded(analyses.ledger, field)) for field in fields]
    imported = {origin != HERE for each in counts for origin in each.decisions}
    decided = " or ".join("by an imported decision" if each else "by adjudication" for each in sorted(imported))
    ways = [
        decided if way == State.DECISION.words else words
        for way, words in SETTLED.items()
        if any(way in each.final_labels for each in counts)
    ]
    sentences = [f"Final {analyses.words.one}s were obtained {' or '.join(ways)}."] * bool(ways)
    if disputes := sum(each.open_disputes for each in counts):
        sentences.append(f"Adjudication was still due for {count_of(disputes, 'dispute')}.")
    return sentences


def _describe_figures(analyses: Analyses, counts: Counts) -> list[str]:
    """One sentence for each way in which the figures to publish were made."""
    ways: dict[str, list[str]] = {}
    sentences, sampled = [], False
    for each in analyses.scored:
        assert each.kind
        rows = [entry.lead for entry in each.ranked]
        ways.setdefault(_describe_way(each, each.kind, each.source, rows), []).append(_name_figures(each))
        sampled |= each.kind == "corrected" and not each.coded_in_full
        if apart := [entry.place.name for entry in each.board[len(each.ranked) :]]:
            origins = dict.fromkeys(each.name_kind(entry.kind) for entry in each.board[len(each.ranked) :])
            sentences.append(f"The scores{each.on} of {list_some(apart)} are instead from {' or '.join(origins)}.")
    for source, mix in list(analyses.mixes.items())[:1]:
        kind: Kind = "people" if source == FINAL else "corrected" if mix.corrected else "mapper"
        way = _describe_way(analyses, kind, source, [mix.find(mix.labels[0], None)])
        ways.setdefault(way, []).append(f"the shares of {mix.field.key}")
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
    return [*(f"We report {join_words(figures)}, {way}." for way, figures in ways.items()), *sentences]


def _name_figures(scored: Scored) -> str:
    if scored.on_pairs:
        return f"win rates (a tie is half a win) and Bradley–Terry strengths{scored.on}"
    return scored.phrase() if scored.ranks else f"the share with each label of {scored.field.key}"


def _describe_way(scored: Scored, kind: Kind, source: str, rows: list[Row]) -> str:
    words = scored.words
    if kind != "mapper" and scored.coded_in_full:
        return f"from {words.final}"
    if kind == "people" and not all(map(represents, rows)):
        return f"from {words.final}, which are not a finished random sample"
    if kind == "people":
        return f"from {words.final}" + ", design-weighted" * any(row.basis == "sample" for row in rows)
    start = f"from the {words.given} of {scored.cite(source)}"
    if kind == "mapper":
        return f"{start}, without correction"
    return (
        f"{start}, corrected with a stratified difference estimator, which adds to the mapper’s totals the "
        f"design-weighted differences between {words.final} and the mapper’s in the sample"
    )
