"""How far each round and each coder has come, and how much was coded too fast for the text to have been read."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from django.db.models import Count, Exists, F, Func, IntegerField, OuterRef, QuerySet
from django.db.models.functions import Length

from annotation.blinding import has_text, warn_of_prompts
from annotation.codebook import Codebook, NumberField
from annotation.labels import Ledger, State
from annotation.labels.columns import Mask
from annotation.labels.ratings import is_whole
from annotation.models import Pick, Rater, Rating, Response, Round, Standing, Stratum, Study
from annotation.rounds.mapper_strata import place_band
from annotation.rounds.practice import warn_of_overlap
from annotation.text import count_of

CHARACTERS_A_SECOND = 100  # about 1,000 words a minute, four times the usual speed of reading
HASTE_RULE = (
    "An answer is too fast if it came sooner than the text shown could be read "
    f"at {CHARACTERS_A_SECOND} characters a second (about 1,000 words a minute); "
    "revised, imported and offline answers are not judged."
)


@dataclass(frozen=True)
class RoundProgress:
    round: Round
    responses: int
    ratings: int
    settled: int
    disputed: int
    asked: int
    """In a confirm round it grows, as first coders differ from the mapper."""
    marked: int
    begun: int
    """The responses that have a rating."""
    coder_ids: set[int]
    """While it is being coded, those whom its counts would tell whether they had matched a confirm round's mapper."""

    @property
    def waiting(self) -> int:
        return self.responses - self.settled - self.disputed


def describe_coding(round: Round) -> str:
    """Who codes its responses, to follow "for"."""
    if round.purpose == Round.Purpose.PRACTICE:
        return "every coder"
    if not round.share:
        return f"{count_of(round.coders, 'coder')} each"
    where = f"where the first differs from {round.mapper}{describe_differing(round.study.codebook)} and "
    where *= bool(round.confirm)
    return f"1 coder each, and {round.coders} {where}on a random {100 * round.share:.3g}%"


def describe_differing(codebook: Codebook) -> str:
    """What it takes to differ from a mapper, to follow those words. Empty where that is any other label."""
    tolerant = any(isinstance(field, NumberField) and field.tolerance for field in codebook.fields)
    anywhere = "in any field or criterion" if codebook.non_criteria else "on any criterion"
    ways = [anywhere] * bool(codebook.criteria) + ["a number, by more than its tolerance"] * tolerant
    return f" ({'; '.join(ways)})" if ways else ""


def list_warnings(round: Round) -> list[str]:
    """What will keep coders from finishing the round or coding it well, or its figures from being precise."""
    warnings, codebook = [], round.study.codebook
    noun = codebook.unit
    if unseen := round.picks.exclude(has_text(round.study, "response__")).count():
        lack = "no text or no rubric" if codebook.primary.derived else "no text" + " on a side" * codebook.on_pairs
        warnings.append(f"{unseen:,} of its {noun}s have {lack}, and are not shown to coders until it is imported.")
    warnings += warn_of_prompts(round.study, Response.objects.filter(picks__round=round))
    if round.confirm and round.confirm < 1 and any(field.averages for field in codebook.non_criteria):
        warnings.append(
            "Confirming widens a mean's interval, most of all in a small round: "
            "a rating that gets no second look could be out by the whole scale."
        )
    if round.purpose == Round.Purpose.PRACTICE and (unanswered := round.picks.filter(answer={}).count()):
        effect = "coders wait" if round.pass_mark else "are not shown"
        warnings.append(
            f"{unanswered:,} of its {noun}s have no right answer yet, and {effect} until you give one "
            "on the round's page."
        )
    practice = Pick.objects.filter(round__study=round.study, round__purpose=Round.Purpose.PRACTICE)
    real = Pick.objects.filter(round__study=round.study).exclude(round__purpose=Round.Purpose.PRACTICE)
    if shared := set(practice.filter(response__in=real.values("response")).values_list("response", flat=True)):
        ledger = Ledger(round.study, list(shared))
        warnings += warn_of_overlap(ledger, round, ledger.picked(round))
    return warnings


def measure_rounds(ledger: Ledger) -> list[RoundProgress]:
    disputed = ledger.any_field(State.DISPUTED)
    finals = ledger.finals(ledger.codebook.primary)
    settled, given = (finals.states >= State.DECISION) & ~disputed, finals.given.counts
    # With only a rubric to code, an item that has none asks nothing of coders.
    codable = ledger.responses.applies(ledger.codebook.primary) | (not ledger.codebook.primary.derived)
    progress = []
    for round in ledger.rounds:
        request = ledger.requests[round.pk]
        picked = request.picked & codable
        under_way = (picked & ~settled & ~disputed).any()
        progress.append(
            RoundProgress(
                round,
                responses=int(picked.sum()),
                ratings=int(np.minimum(given, request.coders).sum()),
                settled=int(settled[picked].sum()),
                disputed=int(disputed[picked].sum()),
                asked=int(request.coders[codable].sum()),
                marked=int(request.marked[codable].sum()),
                begun=int(np.count_nonzero(given[picked])),
                coder_ids=_find_raters(ledger, picked & ledger.demand.confirming) if under_way else set(),
            )
        )
    return progress


def _find_raters(ledger: Ledger, responses: Mask) -> set[int]:
    if not responses.any():
        return set()
    raters, ids = ledger.list_rated()
    return set(raters[responses[ledger.responses.rows_of(ids)]].tolist())


class _PromptLength(Func):
    """Of the turns' texts. The stored JSON is up to six times as long, since it escapes what is not ASCII."""

    template = "(SELECT COALESCE(SUM(LENGTH(JSON_EXTRACT(value, '$.text'))), 0) FROM JSON_EACH(%(expressions)s))"
    output_field = IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        template = "(SELECT COALESCE(SUM(LENGTH(value ->> 'text')), 0) FROM JSONB_ARRAY_ELEMENTS(%(expressions)s))"
        return self.as_sql(compiler, connection, template=template)


def count_coded(study: Study) -> dict[int, int]:
    """By rater id: the responses whose latest independent rating counts under the present codebook."""
    later = _other_ratings().filter(standing=Standing.INDEPENDENT, id__gt=OuterRef("id"))
    return _count_by_coder(_counted(study).filter(~Exists(later)))


def count_hasty(study: Study) -> dict[int, int]:
    """By rater id: how many of those break `HASTE_RULE`. A coder with none is left out. One query."""
    texts = {"prompt": [], "response": ["text"], "pair": ["side_a__text", "side_b__text"]}[study.codebook.subject]
    timed = _counted(study).filter(source=None, seconds__isnull=False).filter(~Exists(_other_ratings()))
    unread = _PromptLength("response__item__turns") - F("seconds") * float(CHARACTERS_A_SECOND)
    for text in texts:
        unread += Length(f"response__{text}")
    return _count_by_coder(timed.alias(unread=unread).filter(unread__gt=0))


def _counted(study: Study) -> QuerySet[Rating]:
    coders = Rater.everything.filter(study=study, kind=Rater.Kind.CODER)
    ratings = Rating.objects.filter(is_whole(study), rater__in=coders, standing=Standing.INDEPENDENT)
    return ratings.exclude(values={})  # a withdrawal


def _other_ratings() -> QuerySet[Rating]:
    return Rating.objects.filter(response=OuterRef("response"), rater=OuterRef("rater")).exclude(id=OuterRef("id"))


def _count_by_coder(ratings: QuerySet[Rating]) -> dict[int, int]:
    return dict(ratings.values_list("rater").annotate(Count("id")))


def list_strata(round: Round) -> list[Stratum]:
    """To show. They are stored in the order of their names, which puts the band "under 20" after "80 or more"."""
    runs = groupby(round.strata.defer("frame").order_by("id"), lambda each: (each.draw, place_band(each.name)[0]))
    return [stratum for _, run in runs for stratum in sorted(run, key=lambda each: place_band(each.name)[1])]
