"""The methods paragraphs. Each sentence is built from the study's records, and left out if it did not happen."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from annotation.labels import Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Import, Rater, Round, Standing
from annotation.text import count_of, join_words
from mapping.mappers.prompts import DEFAULT_TEMPLATE
from mapping.mappers.status import describe_local
from mapping.models import Mapper, Schema
from scoring.analyses.agreement import find_unmarked
from scoring.analyses.scope import describe_kept
from scoring.archive import hash_study
from scoring.figures.rows import Place, Row, list_some
from scoring.report.analyses import Analyses, name_mapper
from scoring.report.counts import HERE, Counts, count_mapper
from scoring.report.estimators import describe_statistics

SYNTHETIC = "This study is synthetic: its text is model-written, and its imported labels, people’s too, are simulated."
_IMPORTED = {
    Import.Blinding.UNKNOWN.value: "their blinding is unknown",
    Import.Blinding.BLIND.value: "they were declared blind, which the software could not check",
    Import.Blinding.OPEN.value: "they were declared not to be blind",
}
_SCHEMAS = {
    Schema.STRICT.value: "under a strict schema",
    Schema.JSON.value: "in JSON mode, without a schema",
    Schema.NONE.value: "by the prompt alone, without a schema",
}
_LEFT_OUT = {
    Standing.UNBLINDED.value: "given by a lead after seeing systems, gold or labels",
    Standing.INFORMED.value: "given after seeing other raters’ labels",
    Standing.SURPLUS.value: "beyond the number asked for",
    Standing.PRACTICE.value: "given in practice",
}
_SETTLED = {
    State.UNANIMOUS.words: "by unanimity",
    State.MAJORITY.words: "by majority",
    State.SINGLE_CODER.words: "from a single coder",
    State.DECISION.words: "by decision",
}


def write_methods(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    """`shown` is the rows of the report's tables."""
    ledger, within = analyses.ledger, analyses.scope.within
    paragraphs = [
        _describe_data(analyses, counts),
        _describe_sampling(analyses, counts),
        _describe_coding(analyses, counts) + _describe_finals(analyses, counts),
        *(describe_mapper(ledger, mapper, within) for mapper in analyses.mappers.values()),
        _describe_choice(counts),
        *describe_statistics(analyses, counts, shown),
        [
            f"The analysis used Adjudica {version('adjudica')}.",
            f"The whole study’s archive has the SHA-256 content hash {hash_study(ledger.study)}.",
        ],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def describe_size(analyses: Analyses, counts: Counts) -> str:
    cases = f" in {count_of(counts.cases, 'case')}" * (counts.cases < counts.items)
    if analyses.noun == "prompt":
        return count_of(counts.responses, "prompt") + cases
    under = f" under {counts.conditions:,} conditions" * (counts.conditions > 1)
    systems = count_of(counts.systems, "system")
    return f"{count_of(counts.responses, 'response')} of {systems}{under} to {count_of(counts.items, 'item')}{cases}"


def _describe_data(analyses: Analyses, counts: Counts) -> list[str]:
    ledger, scope, codebook = analyses.ledger, analyses.scope, analyses.ledger.codebook
    sentences = [SYNTHETIC] * ledger.study.synthetic
    size, splits = describe_size(analyses, counts), ledger.responses.split_names
    if scope.split is not None:
        sentences.append(f"The split {scope.split} holds {size}. Counts and figures are for that split alone.")
    else:
        pooled = f" Its {len(splits):,} splits ({list_some(splits)}) are pooled." * (len(splits) > 1)
        sentences.append(f"The study holds {size}.{pooled}")
    if counts.repeats > 1:
        sentences.append(f"A system answered an item up to {counts.repeats:,} times, and every repeat counts.")
    if counts.failed_generations:
        sentences.append(f"Failed generations ({counts.failed_generations:,}) were not rated, and count as no answer.")
        sentences += ["A further measure leaves them out where it needs an answer."] * bool(analyses.measures)
    labels = "; ".join(label.title for label in scope.field.labels)
    others = f", and {count_of(len(codebook.fields) - 1, 'other field')}" * (len(codebook.fields) > 1)
    sentences.append(
        f"The codebook (version {ledger.version.number}) has the {scope.field.scale} field {scope.field.key} "
        f"({labels}){others}."
    )
    changes = []
    for field in codebook.fields:
        if set_aside := ledger.count_set_aside(field):
            changes.append(f"Labels of {field.key} made with other label codes were set aside ({set_aside}).")
        changes += describe_kept(ledger, field)
    return (
        sentences
        + changes
        + ["Those changes to the codebook are counted over all splits."] * bool(changes and scope.split)
    )


def _describe_sampling(analyses: Analyses, counts: Counts) -> list[str]:
    sentences, noun = [], analyses.noun
    for round in (round for round in analyses.ledger.rounds if round.name in counts.rounds):
        size = count_of(counts.rounds[round.name], noun) + " of this split" * (analyses.scope.split is not None)
        if round.purpose == Round.Purpose.PRACTICE:
            mark = f", with a pass mark of {round.pass_mark:.0%}" if round.pass_mark else ""
            sentences.append(f"A practice round of {size} was set{mark}.")
            continue
        draws = [_describe_draw(analyses, draw) for draw in round.draws]
        waves = f"in {len(draws)} waves: " * (len(draws) > 1)
        undrawn = "targeted, not" if round.purpose == Round.Purpose.TARGETED else "not known to be"
        how = waves + "; then ".join(draws) or f"{undrawn} drawn at random"
        sentences.append(f"The round “{round.name}” holds {size} ({how}).")
        sentences += [] if round.source_id else [_describe_demand(analyses, round)]
        sentences += ["It was used to tune a mapper."] * round.tuning
    if counts.pending:
        sentences.append(
            f"Design-weighted and corrected figures leave out {count_of(counts.pending, noun)} of a wave that was "
            "still being coded."
        )
    return sentences


def _describe_demand(analyses: Analyses, round: Round) -> str:
    ratings, share = count_of(round.coders, "independent rating"), f"{100 * (round.share or 0):g}%"
    rule = f", to be settled by {round.rule} or else by adjudication" * (round.coders > 1)
    if round.confirm:
        return (
            f"It used two-phase coding: each {analyses.noun} went to one coder, and to {round.coders - 1} more if that "
            f"coder differed from {analyses.cite(round.mapper)} or if it was in a share of {share} marked at random "
            f"beforehand. Coders were not told which. Several ratings were settled by {round.rule} or else by "
            "adjudication."
        )
    if round.overlap:
        return f"It asked for one rating of each {analyses.noun}, and for {ratings} of a random {share}{rule}."
    return f"It asked for {ratings} of each{rule}."


def _describe_draw(analyses: Analyses, draw: dict[str, Any]) -> str:
    name, responses = analyses.name, analyses.ledger.responses
    mapper = name(draw.get("mapper", ""))
    by_mapper = (
        f"gold label × whether {mapper} matched it"
        if any(responses.gold.present())
        else f"the label that {mapper} gave"
    )
    strata, sampled = [by_mapper] * bool(mapper) + draw.get("by", []), bool({"size", "per_system", "quotas"} & {*draw})
    targets = [f"failures of {name(each)}" for each in draw.get("failures_of", [])]
    targets += [
        f"disagreements of {join_words([*map(name, each)])}" for each in filter(None, [draw.get("disagreement_of")])
    ]
    each = " for each system" + " and condition" * any(responses.condition.names) if analyses.noun != "prompt" else ""
    if draw.get("declared"):
        words = f"declared on import to be a random sample{each}"
    elif targets:
        words = f"targeted at {join_words(targets)}"
    elif "quotas" in draw:
        sizes = list_some(f"{number:,} for {Place(*place).name}" for *place, number in draw["quotas"])
        words = "drawn at random, without replacement" + f": {sizes}" * (analyses.scope.split is None)
    elif sampled:  # the number that was asked for is the whole study's
        number = f"{draw.get('per_system') or draw.get('size'):,} " * (analyses.scope.split is None)
        words = f"{number}drawn at random{each * ('per_system' in draw)}, without replacement"
    else:
        words = "all that were eligible"
    where = join_words([f"{key} is {value}" for key, value in draw.get("where", {}).items()])
    parts = [
        f"where {where}" * bool(where),
        f"stratified by {join_words(strata)}" * bool(strata and (sampled or "declared" in draw)),
    ]
    parts.append(f"plus any that {mapper} had not labelled" * bool(sampled and mapper))
    return ", ".join(filter(None, [words, *parts, f"seed {draw.get('seed')}" * sampled]))


def _describe_coding(analyses: Analyses, counts: Counts) -> list[str]:
    sentences = [] if counts.ratings else ["No coder’s rating is in use."]
    for origin, work in counts.ratings.items():
        rated, coders = count_of(work.count, "rating"), count_of(work.people, "coder")
        if origin != HERE:
            sentences.append(f"Labels were imported for {coders} ({rated}); {_IMPORTED[origin]}.")
            continue
        hidden = "the system, condition, gold label or " * (analyses.noun != "prompt")
        sentences.append(
            f"Within Adjudica, {coders} gave {rated}, in shuffled order and without being shown {hidden}"
            "any other rater’s label."
        )
    if left_out := [f"{count_of(n, 'rating')} {_LEFT_OUT[why]}" for why, n in counts.ratings_left_out.items()]:
        sentences.append(f"Left out of agreement and final labels: {join_words(left_out)}.")
    confirmed = any(round.confirm and round.name in counts.rounds for round in analyses.ledger.rounds)
    scope = analyses.scope
    if confirmed and analyses.between_coders and (find_unmarked(scope, scope.field) & scope.within).any():
        sentences.append(
            "Of two-phase coding, agreement between coders uses only the share that was marked at random, "
            "since the other second ratings were asked for because of what the first coder said."
        )
    return sentences


def _describe_finals(analyses: Analyses, counts: Counts) -> list[str]:
    noun, sentences = analyses.noun, []
    if settled := [f"{count:,} {_SETTLED[way]}" for way, count in counts.final_labels.items()]:
        total = count_of(sum(counts.final_labels.values()), noun)
        sentences.append(f"Final labels of {analyses.scope.field.key} cover {total}: {join_words(settled)}.")
    for origin, work in counts.decisions.items():
        if origin != HERE:
            sentences.append(f"Decisions were imported for {count_of(work.count, noun)}; {_IMPORTED[origin]}.")
            continue
        who = f" by {count_of(work.people, 'adjudicator')}" * bool(work.people)
        own, unblinded = (
            f"{n:,}" if n else "none" for n in (counts.decisions_on_own_ratings, counts.decisions_unblinded)
        )
        sentences.append(
            f"Adjudication within Adjudica ({count_of(work.count, 'decision')}{who}) showed the coders’ labels "
            f"without names, but not {'the system or ' * (noun != 'prompt')}a mapper’s label; {own} concerned a "
            f"{noun} that the adjudicator had coded, and {unblinded} came from a lead who had seen systems, gold or "
            "labels."
        )
    unsettled = {"in dispute": counts.open_disputes, "short of ratings": counts.waiting}
    if parts := [f"{count_of(count, noun)} {why}" for why, count in unsettled.items() if count]:
        sentences.append(f"There was no final label for {join_words(parts)}.")
    return sentences


def describe_mapper(ledger: Ledger, rater: Rater, within: Mask | None = None) -> list[str]:
    counts = count_mapper(ledger, rater, np.ones(len(ledger.responses), bool) if within is None else within)
    name, noun = name_mapper(ledger, ledger.title(rater), quoted=True), ledger.codebook.subject
    fields = join_words(counts.fields) if len(counts.fields) <= 6 else f"{len(counts.fields):,} fields"
    on = f" on {fields}" * (len(ledger.codebook.fields) > 1)
    on += ", each where it applies" * any(ledger.codebook.field(key).only for key in counts.fields)
    failed = f", and failed on {counts.failed:,}" * bool(counts.failed)
    covered = f"It labelled {counts.labelled:,} of {count_of(counts.asked, noun)}{on}{failed}."
    if not (mapper := Mapper.objects.filter(rater=rater).first()):
        return [
            f"The labels of the mapper {name} were imported; its model, prompt and blinding are not on record.",
            covered,
        ]
    if mapper.kind != Mapper.Kind.LLM:
        first, *rest = describe_local(mapper, partial(name_mapper, ledger))
        return [f"The mapper {name} was {first}", *rest, f"The hash of its settings is {mapper.hash[:12]}.", covered]
    answered = mapper.calls.exclude(model="").order_by("model").values_list("model", flat=True).distinct()
    parameters = join_words([f"{key} {value}" for key, value in mapper.parameters.items()]) or "default parameters"
    examples = mapper.examples
    held = "the codebook, what coders see and worked examples" if examples else "the codebook and what coders see"
    sentences = [
        f"The mapper {name} was {mapper.model} at {urlsplit(mapper.endpoint).hostname}, with {parameters} "
        f"(answering as {join_words(list(answered)) or 'no named model'}; "
        f"hash of prompt and settings {mapper.hash[:12]}).",
        f"Its prompt was Adjudica's default, which holds {held}, and nothing else."
        if mapper.template == DEFAULT_TEMPLATE
        else f"Its prompt was the authors' own, into which Adjudica could put only {held}.",
    ]
    if examples:
        rounds = join_words(sorted({f"“{example.round.name}”" for example in examples}))
        sentences.append(
            f"It was shown {count_of(len(examples), 'worked example')} (few-shot) from the tuning in {rounds}, "
            f"blinded like any other {noun} and with the final label; its agreement with people leaves those out."
        )
    return [
        *sentences,
        f"It was asked for JSON {_SCHEMAS[mapper.schema]}, and every reply was checked against the codebook.",
        covered,
    ]


def _describe_choice(counts: Counts) -> list[str]:
    """A reader should know that there were others to choose from."""
    others = counts.other_mappers
    return [f"The study also holds labels from {count_of(others, 'other mapper')}, not reported here."] * bool(others)
