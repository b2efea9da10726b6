"""One response as an adjudicator sees it, and their ruling on it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from annotation.adjudication.queue import Shelf, cast_votes, sort_into_shelves
from annotation.blinding import BlindedView, blind
from annotation.codebook import Field
from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.models import Decision, Exposure, Member, Rating, Release, Response, Study
from annotation.studies import changing, log_event
from annotation.text import storable


@dataclass(frozen=True)
class FieldCase:
    field: Field
    votes: list[str]
    disputed: bool
    final: str | None
    origin: str
    decision: Decision | None


@dataclass(frozen=True)
class Remark:
    """What one anonymous coder said."""

    values: dict[str, str]
    note: str
    unsure: bool


@dataclass(frozen=True)
class Hearing:
    response_id: int
    handle: str
    shelf: Shelf
    view: BlindedView
    fields: list[FieldCase]
    remarks: list[Remark]
    skips: list[str]
    coded_by_viewer: bool

    @property
    def stamp(self) -> str:
        """Changes when a rating or a decision does, so that no one rules on what they have not seen."""
        state = [(case.votes, case.decision and case.decision.pk) for case in self.fields]
        return hashlib.sha256(f"{self.handle}{state}".encode()).hexdigest()[:16]


def find_by_handle(study: Study, handle: str) -> int:
    if re.fullmatch("[0-7][0-9a-f]{15}", handle):
        for pk in Response.objects.filter(handle=int(handle, 16), item__study=study).values_list("id", flat=True):
            return pk
    raise NotFound("There is no such response in this study.")


def open_hearing(member: Member, handle: str) -> Hearing:
    """From now on, this member's ratings of the response are not independent."""
    pk = find_by_handle(member.study, handle)
    ledger = Ledger(member.study, [pk])
    shelf = next((shelf for shelf, rows in sort_into_shelves(ledger, member).items() if rows[0]), None)
    if not shelf:
        raise Refusal("This response is still being coded, so its labels stay hidden. Come back when it is done.")
    Exposure.objects.get_or_create(response_id=pk, coder_id=member.rater_id)
    ratings = Rating.objects.filter(pk__in=[ledger.rating_ids(coder)[0] for coder in ledger.coders])
    remarks = [Remark(rating.values, rating.note, rating.unsure) for rating in ratings if rating.values]
    skips = Release.objects.filter(response=pk, cause=Release.Cause.SKIPPED).values_list("reason", flat=True)
    view = blind(member.study, [pk])[pk]
    return Hearing(
        response_id=pk,
        handle=handle,
        shelf=shelf,
        view=view,
        fields=[
            _describe_field(ledger, field)
            for field in ledger.codebook.fields
            if field.key in (view.fields or [field.key])
        ],
        # Sorted by content, so that a place in the list does not stand for a person.
        remarks=sorted(remarks, key=lambda remark: (sorted(remark.values.items()), remark.note, remark.unsure)),
        skips=sorted(skips),
        coded_by_viewer=any(rating.rater_id == member.rater_id for rating in ratings),
    )


def _describe_field(ledger: Ledger, field: Field) -> FieldCase:
    finals = ledger.finals(field)
    final = field.outcomes[finals.labels[0]] if finals.labels[0] >= 0 else None
    decision = Decision.objects.filter(pk=finals.decision_ids[0]).first() if finals.decision_ids[0] >= 0 else None
    return FieldCase(field, cast_votes(ledger, field, 0), bool(finals.disputed[0]), final, finals.origin(0), decision)


def record_decisions(
    member: Member, handle: str, values: Mapping[str, str], reasons: Mapping[str, str], *, stamp: str | None = None
) -> int:
    """Rules on the fields in `values`, and says how many rulings are new. `stamp` is that of the hearing shown."""
    study = member.study
    codes = {key: study.codebook.field(key).require(text) for key, text in values.items()}
    if not codes:
        raise Refusal("Choose a label first.")
    with changing(study):
        Response.everything.select_for_update(no_key=True).only("id").get(pk=find_by_handle(study, handle))
        hearing = open_hearing(member, handle)
        _check_together(study, hearing, codes)
        new = []
        for case in hearing.fields:
            key, last = case.field.key, case.decision
            ruling = {"code": codes.get(key), "reason": storable(reasons.get(key, "")).strip(), "seen": case.votes}
            if key in codes and not (last and all(getattr(last, name) == value for name, value in ruling.items())):
                place = {"response_id": hearing.response_id, "version": study.version, "field": key}
                new.append(
                    Decision(adjudicator_id=member.user_id, unblinded=bool(member.unblinded_at), **place, **ruling)
                )
        if new and stamp not in (None, hearing.stamp):
            raise Refusal("A rating or a decision changed while you were reading. Look again, then save.")
        for decision in Decision.objects.bulk_create(new):
            log_event(study, member.user, "decided", f"{decision.field} of response {handle}")
    return len(new)


def _check_together(study: Study, hearing: Hearing, codes: dict[str, str]) -> None:
    finals = {case.field.key: case.final for case in hearing.fields}
    if surplus := [key for key in codes if key not in finals]:
        raise Refusal(f"This response is not coded for {', '.join(surplus)}. Leave that out.")
    before = study.codebook.find_breaches(finals)
    if breaches := [words for words in study.codebook.find_breaches(finals | codes) if words not in before]:
        raise Refusal(f"{' '.join(breaches)} Rule on those fields together.")
