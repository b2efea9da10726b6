"""The methods paragraphs. Each sentence is built from the study's records, and left out if it did not happen."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from django.db.models import Count, Exists, OuterRef

from annotation.labels import FAILED, Ledger, State
from annotation.models import Decision, Import, Rater, Rating, Round, Standing
from annotation.text import count_of, join_words
from mapping.mappers.prompts import DEFAULT_TEMPLATE
from mapping.mappers.status import describe_local
from mapping.models import Mapper, Schema
from scoring.analyses.scope import Scope, describe_kept
from scoring.archive import hash_study
from scoring.display.table import write_estimate, write_interval
from scoring.figures.corrected import Corrected
from scoring.figures.rows import Figures, Row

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
    Standing.INFORMED.value: "given after seeing the response's other labels",
    Standing.SURPLUS.value: "beyond the number asked for",
    Standing.PRACTICE.value: "given in practice",
}


def describe_data(ledger: Ledger) -> list[str]:
    responses, codebook = ledger.responses, ledger.codebook
    items = count_of(len(responses.item.present()), "item")
    cases = count_of(len(responses.case.present()), "case")
    sentences = ["This study is synthetic: its text is model-written and its imported labels are simulated."]
    sentences *= ledger.study.synthetic
    if codebook.subject == "prompt":
        sentences.append(f"The study coded the prompts of {items} in {cases}.")
    else:
        conditions = len(responses.condition.names)
        under = f" under {conditions} conditions" if conditions > 1 else ""
        systems = count_of(len(responses.system.names), "system")
        sentences.append(
            f"The study holds {count_of(len(responses), 'response')} of {systems}{under} to {items} in {cases}."
        )
    if failed := int(responses.failed.sum()):
        sentences.append(f"Failed generations ({failed:,}) were not rated and count as wrong.")
    scored = codebook.primary
    labels = join_words([label.title for label in scored.labels])
    others = f", and {count_of(len(codebook.fields) - 1, 'other field')}" if len(codebook.fields) > 1 else ""
    sentences.append(
        f"The codebook (version {ledger.version.number}) has the {scored.scale} field {scored.key} ({labels}){others}."
    )
    for field in codebook.fields:
        if set_aside := ledger.count_set_aside(field):
            sentences.append(f"Labels of {field.key} made with other label codes were set aside ({set_aside}).")
        sentences += describe_kept(ledger, field)
    return sentences


def describe_sampling(ledger: Ledger) -> list[str]:
    sentences, has_gold = [], bool(any(ledger.responses.gold.present()))
    for round in ledger.rounds:
        size = count_of(int(ledger.picked(round).sum()), "response")
        if round.purpose == Round.Purpose.PRACTICE:
            mark = f", with a pass mark of {round.pass_mark:.0%}" if round.pass_mark else ""
            sentences.append(f"A practice round of {size} was set{mark}.")
            continue
        how = (
            "; then ".join(_describe_draw(draw, has_gold) for draw in round.draws) or "not known to be drawn at random"
        )
        rule = "" if round.coders == 1 else f", settling by {round.rule}"
        asks = "" if round.source_id else f", and asks for {count_of(round.coders, 'rating')} of each{rule}"
        tuning = " It was used to tune a mapper." * round.tuning
        sentences.append(f"The round “{round.name}” holds {size} ({how}){asks}.{tuning}")
    return sentences


def _describe_draw(draw: dict[str, Any], has_gold: bool) -> str:
    mapper = draw.get("mapper")
    by_mapper = f"gold × whether {mapper} gave gold" if has_gold else f"the label that {mapper} gave"
    strata = [*([by_mapper] if mapper else []), *draw.get("by", [])]
    if draw.get("declared"):
        words = "declared on import to be a random sample of each system"
    elif targets := [
        *(f"failures of {name}" for name in draw.get("failures_of", [])),
        *([f"disagreements of {join_words(draw['disagreement_of'])}"] if "disagreement_of" in draw else []),
    ]:
        words = f"targeted at {join_words(targets)}"
    elif "per_system" in draw:
        words = f"{draw['per_system']:,} drawn at random for each system and condition"
    else:
        words = f"{draw['size']:,} drawn at random" if "size" in draw else "all that were eligible"
    sampled = "size" in draw or "per_system" in draw
    where = join_words([f"{name} is {value}" for name, value in draw.get("where", {}).items()])
    parts = [f"where {where}" * bool(where), f"stratified by {join_words(strata)}" * bool(strata)]
    parts.append(f"plus any that {mapper} had not labelled" * bool(sampled and mapper))
    return ", ".join(filter(None, [words, *parts, f"seed {draw.get('seed')}" * sampled]))


def describe_coding(ledger: Ledger) -> list[str]:
    ratings = Rating.objects.filter(rater__study=ledger.study, rater__kind=Rater.Kind.CODER)
    origins = dict(ratings.values_list("id", "source__blinding").iterator())
    counts: Counter[str | None] = Counter()
    people: dict[str | None, set[int]] = {}
    given = ledger.sparse_labels(ledger.codebook.fields, ledger.coders)
    for coder, rating in np.unique(np.array([given.raters, given.rating_ids])[:, given.values >= 0], axis=1).T.tolist():
        counts[origins[rating]] += 1
        people.setdefault(origins[rating], set()).add(coder)
    sentences = [] if counts else [f"No coder's rating is {'in use' if ledger.coders else 'on record'}."]
    for blinding, count in counts.items():
        rated, coders = count_of(count, "rating"), count_of(len(people[blinding]), "coder")
        if blinding:
            sentences.append(f"Labels were imported for {coders} ({rated}); {_IMPORTED[blinding]}.")
        else:
            sentences.append(
                f"Within Adjudica, {coders} gave {rated}, in shuffled order and without being shown the system, "
                "condition, gold label or any other rater's label. "
                "A response's style can still give its system away."
            )
    others = (
        ratings.exclude(standing=Standing.INDEPENDENT)
        .values_list("standing")
        .annotate(Count("id"))
        .order_by("standing")
    )
    if left_out := [f"{count_of(count, 'rating')} {_LEFT_OUT[standing]}" for standing, count in others]:
        sentences.append(f"Left out of agreement and final labels: {join_words(left_out)}.")
    return sentences


def describe_finals(ledger: Ledger) -> list[str]:
    finals = ledger.finals(ledger.codebook.primary)
    states = Counter(finals.states.tolist())
    ways = {
        State.UNANIMOUS: "by unanimity",
        State.MAJORITY: "by majority",
        State.SINGLE_CODER: "from a single coder",
        State.DECISION: "by decision",
    }
    settled = [f"{states[state]:,} {words}" for state, words in ways.items() if states[state]]
    total = count_of(sum(states[state] for state in ways), "response")
    sentences = [f"Final labels cover {total}: {join_words(settled)}." if settled else "There are no final labels."]
    own = Rating.objects.filter(response=OuterRef("response"), rater__member__user=OuterRef("adjudicator"))
    decisions = Decision.objects.filter(version__study=ledger.study, field=ledger.codebook.primary.key)
    rows = decisions.annotate(own=Exists(own.exclude(standing=Standing.PRACTICE)))
    current = set(finals.decision_ids.tolist())
    made = [
        row for row in rows.values("id", "source__blinding", "adjudicator", "own", "unblinded") if row["id"] in current
    ]
    if here := [row for row in made if not row["source__blinding"]]:
        sentences.append(
            f"Within Adjudica, {count_of(len({row['adjudicator'] for row in here}), 'adjudicator')} made "
            f"{count_of(len(here), 'decision')}, shown the coders' labels without names "
            "but not the system or a mapper's label; "
            f"{sum(row['own'] for row in here):,} concerned a response that the adjudicator had coded, and "
            f"{sum(row['unblinded'] for row in here):,} came from a lead who had seen systems, gold or labels."
        )
    for origin, count in sorted(Counter(row["source__blinding"] for row in made if row["source__blinding"]).items()):
        sentences.append(f"Decisions were imported for {count_of(count, 'response')}; {_IMPORTED[origin]}.")
    if states[State.DISPUTED] or states[State.WAITING]:
        sentences.append(
            f"Open disputes: {states[State.DISPUTED]:,}; still waiting for coders: {states[State.WAITING]:,}."
        )
    return sentences


def describe_mapper(ledger: Ledger, rater: Rater) -> list[str]:
    labels = ledger.labels(rater, ledger.codebook.primary)[~ledger.responses.failed]
    title, mapper = ledger.title(rater), Mapper.objects.filter(rater=rater).first()
    covered = (
        f"It labelled {(labels >= 0).sum():,} of {len(labels):,} responses and failed on {(labels == FAILED).sum():,}."
    )
    if aside := ledger.count_set_aside(ledger.codebook.primary, [rater]):
        covered += f" That leaves out {aside} made with other label codes."
    if not mapper:
        return [
            f"The labels of the mapper {title} were imported; its model, prompt and blinding are not on record.",
            covered,
        ]
    if mapper.kind != Mapper.Kind.LLM:
        first, *rest = describe_local(mapper)
        return [f"The mapper {title} was {first}", *rest, f"The hash of its settings is {mapper.hash[:12]}.", covered]
    answered = mapper.calls.exclude(model="").order_by("model").values_list("model", flat=True).distinct()
    parameters = join_words([f"{key} {value}" for key, value in mapper.parameters.items()]) or "default parameters"
    return [
        f"The mapper {title} was {mapper.model} at {urlsplit(mapper.endpoint).hostname}, with {parameters} "
        f"(answering as {join_words(list(answered)) or 'no named model'}; "
        f"hash of prompt and settings {mapper.hash[:12]}).",
        "Its prompt was Adjudica's default, which holds the codebook and what coders see, and nothing else."
        if mapper.template == DEFAULT_TEMPLATE
        else "Its prompt was the authors' own, into which Adjudica could put only the codebook and what coders see.",
        f"It was asked for JSON {_SCHEMAS[mapper.schema]}, and every reply was checked against the codebook.",
        covered,
    ]


def describe_agreement(who: str, figures: Figures) -> list[str]:
    if not (raw := figures["agreement"]).n:
        return []

    def spell(row: Row) -> str:
        return write_estimate(row, row.unit, "95% CI ")

    chance = figures.find("cohen_kappa") or figures["alpha"]
    sentence = (
        f"Raw agreement {who} was {spell(raw)} on {raw.n:,} responses, "
        f"with {chance.title} {spell(chance)} and Gwet's AC1 {spell(figures['ac1'])}"
    )
    if (weighted := figures.under("weighted").find("agreement")) and weighted.value is not None:
        sentence += f"; weighted by the sampling design, raw agreement was {spell(weighted)}"
    if len(bounds := figures.find_bounds(raw)) < 2:
        return [f"{sentence}."]
    return [
        f"{sentence}.",
        f"That leaves out {count_of(bounds[0].n - raw.n, 'open dispute')}; once they are decided, "
        f"raw agreement will be from {write_interval(bounds[0].value, bounds[1].value, 'share')}.",
    ]


def describe_analysis(scope: Scope, corrections: Iterable[Corrected]) -> list[str]:
    sentences = [
        f"Intervals are 95% percentile intervals from {scope.design.resamples:,} resamples of cases "
        f"(seed {scope.design.seed}), "
        "or exact bounds where every resample agrees. Those of design-weighted shares are widened to allow for an "
        "event that the sample missed."
    ]
    if scope.split:
        sentences.insert(
            0, f"Scores and agreement are for the split {scope.split}; the counts above are for the whole study."
        )
    scores = [three.corrected for each in corrections for three in each.boards["accuracy"].systems]
    if any(row.value is not None for row in scores):
        sentences.append(
            "Corrected scores add the design-weighted difference between final and mapper labels to the "
            "mapper's table, taking final labels as right; their intervals are analytic, "
            "with an allowance for errors that the sample missed, so their widths cannot be compared with those of "
            "the resampled people-only scores."
        )
    if any(row.value is not None and row.complete for row in scores):
        sentences.append(
            "A system that people coded in full takes their score as its corrected one, with its interval."
        )
    archive = f"The study's archive has the SHA-256 content hash {hash_study(scope.ledger.study)}."
    return [*sentences, f"The analysis used Adjudica {version('adjudica')}.", archive]
