"""The methods paragraphs. Each sentence is built from the study's records, and left out if it did not happen."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from urllib.parse import urlsplit

import numpy as np

from annotation.codebook import Codebook, Field, MultipleField, NumberField
from annotation.labels import Ledger, State
from annotation.labels.columns import Mask
from annotation.models import Import, Rater, Round, Standing
from annotation.rounds.design import find_stratified
from annotation.rounds.mapper_strata import BANDS, BY_SIDE
from annotation.text import count_of, join_words
from mapping.mappers.prompts import find_default
from mapping.mappers.status import describe_local
from mapping.models import Mapper, Schema
from scoring.analyses.agreement import find_unmarked
from scoring.analyses.units import GRADE, AllCriteria
from scoring.archive import hash_study
from scoring.figures.rows import Place, Row, list_some
from scoring.report.analyses import Analyses
from scoring.report.codebook import describe_codebook, describe_settling
from scoring.report.counts import (
    HERE,
    Counts,
    MapperCounts,
    Settled,
    count_mapper,
    describe_size,
)
from scoring.report.estimators import describe_statistics
from scoring.report.pairs import describe_mapper_orders, describe_pair_data
from scoring.report.scored import name_mapper
from scoring.report.words import Words, name_field

SYNTHETIC = "This study is synthetic: its text is model-written, and its imported labels, people’s too, are simulated."
_IMPORTED = {
    Import.Blinding.UNKNOWN.value: "whether they were made blind is not on record",
    Import.Blinding.BLIND.value: "they were declared blind, which the software could not check",
    Import.Blinding.OPEN.value: "they were declared not to be blind",
}
_SCHEMAS = {
    Schema.STRICT.value: "under a strict schema",
    Schema.JSON.value: "in JSON mode, without a schema",
    Schema.NONE.value: "by the prompt alone, without a schema",
}
_LEFT_OUT = {
    Standing.UNBLINDED.value: "given by a lead after seeing {}",
    Standing.INFORMED.value: "given after seeing other raters’ labels",
    Standing.SURPLUS.value: "beyond the number asked for",
    Standing.PRACTICE.value: "given in practice",
}
_SETTLED = {
    State.MEAN.words: "by averaging ratings that differed",
    State.UNANIMOUS.words: "by unanimity",
    State.MAJORITY.words: "by majority",
    State.SINGLE_CODER.words: "from a single coder",
    State.DECISION.words: "by decision",
}


def write_methods(analyses: Analyses, counts: Counts, shown: Sequence[Row]) -> list[str]:
    """`shown` is the rows of the report's tables."""
    ledger, within = analyses.ledger, analyses.scope.within
    paragraphs = [
        _describe_data(analyses, counts) + describe_codebook(analyses),
        _describe_sampling(analyses, counts),
        _describe_coding(analyses, counts) + _describe_finals(analyses),
        *(describe_mapper(ledger, mapper, within) for mapper in analyses.mappers.values()),
        _describe_choice(analyses, counts),
        *describe_statistics(analyses, counts, shown),
        [
            f"The analysis used Adjudica {version('adjudica')}.",
            f"The whole study’s archive has the SHA-256 content hash {hash_study(ledger.study)}.",
        ],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _describe_data(analyses: Analyses, counts: Counts) -> list[str]:
    ledger, scope = analyses.ledger, analyses.scope
    sentences = [SYNTHETIC] * ledger.study.synthetic
    size, splits = describe_size(analyses.noun, counts), ledger.responses.split_names
    if scope.where:
        sentences.append(f"The selection ({scope.selection}) holds {size}. Counts and figures are for it alone.")
    elif scope.split is not None:
        sentences.append(f"The split {scope.split} holds {size}. Counts and figures are for that split alone.")
    else:
        pooled = f" Its {len(splits):,} splits ({list_some(splits)}) are pooled." * (len(splits) > 1)
        sentences.append(f"The study holds {size}.{pooled}")
    if ledger.codebook.on_pairs:
        return sentences + describe_pair_data(counts) + describe_failures(analyses, counts)
    if counts.repeats > 1:
        sentences.append(f"A system answered an item up to {counts.repeats:,} times, and every repeat counts.")
    sentences += describe_failures(analyses, counts)
    if counts.failed_generations and analyses.measures:
        sentences.append("A further measure leaves them out where it needs an answer.")
    return sentences


def describe_failures(analyses: Analyses, counts: Counts) -> list[str]:
    if not (failed := counts.failed_generations):
        return []
    if analyses.on_pairs:
        return [
            f"Pairs with a failed generation ({failed:,}) were not rated: the side that failed forfeits, and it is a "
            "tie if both did."
        ]
    return [f"Failed generations ({failed:,}) were not rated, and count as no answer."]


def _describe_sampling(analyses: Analyses, counts: Counts) -> list[str]:
    sentences, noun, part = [], analyses.noun, "selection" if analyses.scope.where else "split"
    for round in (round for round in analyses.ledger.rounds if round.name in counts.rounds):
        size = count_of(counts.rounds[round.name], noun) + f" of this {part}" * analyses.scope.limited
        if round.purpose == Round.Purpose.PRACTICE:
            mark = f", with a pass mark of {round.pass_mark:.0%}" if round.pass_mark else ""
            sentences.append(f"A practice round of {size} was set{mark}.")
            continue
        draws = [_describe_draw(analyses, round, wave) for wave in range(len(round.draws))]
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


def _name_hidden(analyses: Analyses) -> str:
    return f"systems{', gold' * analyses.takes_gold} or {analyses.words.given}"


def _name_rule(analyses: Analyses, round: Round) -> str:
    """How several ratings become one. `_describe_finals` says when numbers are in dispute."""
    averaged, voted = {field.averages for field in analyses.ledger.codebook.fields}, f"settled by {round.rule}"
    if averaged == {True}:
        return "averaged unless in dispute"
    return f"{voted}{' (numbers by their mean)' * (True in averaged)} or else by adjudication"


def _name_strata(analyses: Analyses, title: str, name: str) -> str:
    """What a draw for this mapper divided each system by."""
    ledger = analyses.ledger
    if ledger.codebook.on_pairs:
        return f"the verdict of {name}"
    mapper = next((each for each in ledger.mappers if title in (each.name, f"{each.name}@{each.version}")), None)
    field = find_stratified(ledger, mapper) if mapper else ledger.codebook.primary
    if isinstance(field, NumberField):
        what = name_field(field) if field.derived else "the rating" + f" of {field.key}" * (field.key != "rating")
        return f"{what} that {name} gave (in up to {BANDS} bands of equal width)"
    if isinstance(field, MultipleField):
        return f"the labels of {field.key} that {name} gave (none, each one alone, or several)"
    if field is not ledger.codebook.primary:
        return f"the label of {field.key} that {name} gave"
    gold = any(ledger.responses.gold.present())
    return f"gold label crossed with whether {name} matched it" if gold else f"the label that {name} gave"


def list_strata(analyses: Analyses, round: Round, wave: int, name: Callable[[str], str]) -> list[str]:
    """What a draw divided each system and condition by."""
    draw, paired = round.draws[wave], analyses.ledger.codebook.on_pairs
    by = ["match-up" if paired and key == "system" else key for key in draw.get("by", [])]
    if not (mapper := draw.get("mapper")):
        return by
    fine = paired and not round.strata.filter(draw=wave + 1, name__contains=BY_SIDE).exists()
    return [*dict.fromkeys([_name_strata(analyses, mapper, name(mapper)), *["match-up"] * fine, *by])]


def _describe_demand(analyses: Analyses, round: Round) -> str:
    ratings, share = count_of(round.coders, "independent rating"), f"{100 * (round.share or 0):g}%"
    settled = _name_rule(analyses, round)
    rule = f", to be {settled}" * (round.coders > 1)
    if round.confirm:
        return (
            f"It used two-phase coding: each {analyses.noun} went to one coder, and to {round.coders - 1} more if that "
            f"coder differed from {analyses.cite(round.mapper)} or if it was in a share of {share} marked at random "
            f"beforehand. Coders were not told which. Several ratings were {settled}."
        )
    if round.overlap:
        return f"It asked for one rating of each {analyses.noun}, and for {ratings} of a random {share}{rule}."
    return f"It asked for {ratings} of each{rule}."


def _describe_draw(analyses: Analyses, round: Round, wave: int) -> str:
    name, responses, draw = analyses.name, analyses.ledger.responses, round.draws[wave]
    mapper = name(draw.get("mapper", ""))
    strata = list_strata(analyses, round, wave, name)
    sampled = bool({"size", "per_system", "quotas"} & {*draw})
    targets = [f"failures of {name(each)}" for each in draw.get("failures_of", [])]
    targets += [
        f"disagreements of {join_words([*map(name, each)])}" for each in filter(None, [draw.get("disagreement_of")])
    ]
    conditions = any(responses.condition.names)
    each = " for each system" + " and condition" * conditions if analyses.noun != "prompt" else ""
    each = " for each condition" * conditions if responses.sides else each
    if draw.get("declared"):
        words = f"declared on import to be a random sample{each}"
    elif targets:
        words = f"targeted at {join_words(targets)}"
    elif "quotas" in draw:
        quotas = draw["quotas"]
        sizes = list_some(f"{number:,}" + f" for {Place(*place).name}" * any(place) for *place, number in quotas)
        words = "drawn at random, without replacement" + f": {sizes}" * (not analyses.scope.limited)
    elif "per_system" in draw and responses.sides:
        aim = f", enough for each system to be in about {draw['per_system']:,} or more" * (not analyses.scope.limited)
        words = f"drawn at random{each}, without replacement{aim}"
    elif sampled:  # the number that was asked for is the whole study's
        number = f"{draw.get('per_system') or draw.get('size'):,} " * (not analyses.scope.limited)
        words = f"{number}drawn at random{each * ('per_system' in draw)}, without replacement"
    else:
        words = "all that were eligible"
    where = join_words(
        [
            f"{'either system' if responses.sides and key == 'system' else key} is {value}"
            for key, value in draw.get("where", {}).items()
        ]
    )
    parts = [
        f"where {where}" * bool(where),
        f"stratified by {join_words(strata)}" * bool(strata and (sampled or "declared" in draw)),
    ]
    parts.append(f"plus any that {mapper} had not labelled" * bool(sampled and mapper))
    return ", ".join(filter(None, [words, *parts, f"seed {draw.get('seed')}" * sampled]))


def describe_ratings(analyses: Analyses, counts: Counts) -> list[str]:
    """Who gave them, and how blind they were."""
    sentences, paired = [], analyses.ledger.codebook.on_pairs
    for origin, work in counts.ratings.items():
        rated, coders = count_of(work.count, "rating"), count_of(work.people, "coder")
        coders = "one coder" if work.people == 1 else coders
        if origin != HERE:
            sentences.append(f"We imported {rated} by {coders}; {_IMPORTED[origin]}.")
            continue
        gold = ", gold label" * analyses.takes_gold
        hidden = f"the system{'s' * paired}, condition{gold} or " * (analyses.noun != "prompt")
        sentences.append(
            f"Within Adjudica, {coders} gave {rated}, in shuffled order and without being shown {hidden}"
            f"any other rater’s {analyses.words.given[:-1]}."
        )
        sentences += ["A pair’s sides were shuffled for each coder."] * paired
    return sentences


def describe_left_out(analyses: Analyses, ratings: dict[str, int]) -> list[str]:
    """`ratings` are counted by their standing."""
    parts = [f"{count_of(n, 'rating')} {_LEFT_OUT[why].format(_name_hidden(analyses))}" for why, n in ratings.items()]
    return [f"Left out of agreement and final {analyses.words.one}s: {join_words(parts)}."] * bool(parts)


def describe_unblinded_decisions(analyses: Analyses) -> list[str]:
    made = sum(counts.decisions_unblinded for _, counts in analyses.settled)
    return [f"{count_of(made, 'decision')} came from a lead who had seen {_name_hidden(analyses)}."] * bool(made)


def _describe_coding(analyses: Analyses, counts: Counts) -> list[str]:
    sentences = describe_ratings(analyses, counts) or ["No coder’s rating is in use."]
    if analyses.ledger.codebook.on_pairs and set(counts.ratings) - {HERE}:
        sentences.append("For imported labels, which side a coder was shown first is not on record.")
    sentences += describe_left_out(analyses, counts.ratings_left_out)
    confirmed = any(round.confirm and round.name in counts.rounds for round in analyses.ledger.rounds)
    scope = analyses.scope
    if confirmed and analyses.between_coders and (find_unmarked(scope, scope.field) & scope.within).any():
        sentences.append(
            "Of two-phase coding, agreement between coders uses only the share that was marked at random, "
            "since the other second ratings were asked for because of what the first coder said."
        )
    return sentences


def _describe_finals(analyses: Analyses) -> list[str]:
    told = (_describe_settled(analyses, field, counts) for field, counts in analyses.settled)
    return [*dict.fromkeys(text for sentences in told for text in sentences)]


def _describe_settled(analyses: Analyses, field: Field, counts: Settled) -> list[str]:
    noun, word, name, sentences = analyses.noun, Words.of(field).one, name_field(field), []
    unit, of = GRADE if isinstance(field, AllCriteria) else noun, f" of {name}" * (len(analyses.settled) > 1)
    if settled := [f"{count:,} {_SETTLED[way]}" for way, count in counts.final_labels.items()]:
        total = count_of(sum(counts.final_labels.values()), unit)
        start = (
            f"Final {word}s of {name} cover {total}" if unit == noun else f"Over all criteria, people settled {total}"
        )
        sentences.append(f"{start}: {join_words(settled)}.")
        sentences += describe_settling(field, counts.final_labels)
    for origin, work in counts.decisions.items():
        if origin != HERE:
            sentences.append(f"Decisions{of} were imported for {count_of(work.count, unit)}; {_IMPORTED[origin]}.")
            continue
        who = f" by {count_of(work.people, 'adjudicator')}" * bool(work.people)
        own, unblinded = (
            f"{n:,}" if n else "none" for n in (counts.decisions_on_own_ratings, counts.decisions_unblinded)
        )
        given, whose = Words.of(field).given, {"prompt": "", "pair": "the systems or "}.get(noun, "the system or ")
        sentences.append(
            f"Adjudication{of} within Adjudica ({count_of(work.count, 'decision')}{who}) showed the coders’ {given} "
            f"without names, but not {whose}a mapper’s {given[:-1]}; {own} concerned a "
            f"{noun} that the adjudicator had coded, and {unblinded} came from a lead who had seen "
            f"{_name_hidden(analyses)}."
        )
    unsettled = {"in dispute": counts.open_disputes, "short of ratings": counts.waiting}
    if parts := [f"{count_of(count, unit)} {why}" for why, count in unsettled.items() if count]:
        sentences.append(
            f"There was no final {word}{of} for {join_words(parts)}."
            if unit == noun
            else f"Still unsettled were {join_words(parts)}."
        )
    return sentences


def _name_given(codebook: Codebook, counts: MapperCounts) -> str:
    return Words.of(codebook.find_field(counts.fields[0]) or codebook.rubric_scores[0]).given


def describe_mapped(codebook: Codebook, counts: MapperCounts) -> str:
    """What a mapper did, to follow its name."""
    own = [codebook.find_field(key) for key in counts.fields]
    keys = [each.key if each else "every criterion" for each in own]
    fields = join_words(keys) if len(keys) <= 6 else f"{len(keys):,} fields"
    on = f" on {fields}" * (len(codebook.fields) > 1) + ", each where it applies" * any(x and x.only for x in own)
    verb = {"labels": "labelled", "ratings": "rated", "grades": "graded"}[_name_given(codebook, counts)]
    failed = f", and failed on {counts.failed:,}" * bool(counts.failed)
    return f"{verb} {counts.labelled:,} of {count_of(counts.asked, codebook.subject)}{on}{failed}"


def describe_mapper(ledger: Ledger, rater: Rater, within: Mask | None = None) -> list[str]:
    within = np.ones(len(ledger.responses), bool) if within is None else within
    counts, codebook = count_mapper(ledger, rater, within), ledger.codebook
    name, given = name_mapper(ledger, ledger.title(rater), quoted=True), _name_given(codebook, counts)
    orders = describe_mapper_orders(ledger, rater, within) if codebook.on_pairs else []
    covered = " ".join([f"It {describe_mapped(codebook, counts)}.", *orders])
    if not (mapper := Mapper.objects.filter(rater=rater).first()):
        return [
            f"The {given} of the mapper {name} were imported; its model, prompt and blinding are not on record.",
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
        if mapper.template == find_default(codebook)
        else f"Its prompt was the authors' own, into which Adjudica could put only {held}.",
    ]
    if examples:
        rounds = join_words(sorted({f"“{example.round.name}”" for example in examples}))
        sentences.append(
            f"It was shown {count_of(len(examples), 'worked example')} (few-shot) from the tuning in {rounds}, "
            f"blinded like any other {codebook.subject} and with the final label; its agreement with people leaves "
            "those out."
        )
    return [
        *sentences,
        f"It was asked for JSON {_SCHEMAS[mapper.schema]}, and every reply was checked against the codebook.",
        covered,
    ]


def _describe_choice(analyses: Analyses, counts: Counts) -> list[str]:
    """A reader should know that there were others to choose from."""
    others = counts.other_mappers
    return [
        f"The study also holds {analyses.words.given} from {count_of(others, 'other mapper')}, not reported here."
    ] * bool(others)
