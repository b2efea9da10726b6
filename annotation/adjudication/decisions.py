"""One response as an adjudicator sees it, and their ruling on it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from annotation.adjudication.queue import Queue, Ruling, Shelf
from annotation.blinding import BlindedView, Viewer
from annotation.codebook import Field
from annotation.errors import Conflict, NotFound, Refusal
from annotation.labels import Finals, Ledger
from annotation.messages import Message
from annotation.models import CodebookVersion, Decision, Exposure, Member, Rater, Rating, Release, Response, Study
from annotation.storage.locks import read_snapshot
from annotation.studies import changing, log_event, name_last_actor
from annotation.text import storable

_STAMP = re.compile(r"(?P<version>[0-9]{1,9})-(?P<votes>\w+)-(?P<decisions>[0-9]{1,9})-\w+")


class Outdated(Refusal):
    """A ruling on a codebook or on ratings that have changed since they were shown."""


@dataclass(frozen=True)
class DisputeField:
    field: Field
    votes: list[str]
    disputed: bool
    final: str | None
    origin: str
    ruling: Ruling | None
    changed: bool
    """Its ratings have changed since it was decided."""


@dataclass(frozen=True)
class Remark:
    """What one anonymous coder said."""

    values: dict[str, str]
    note: str
    unsure: bool


@dataclass(frozen=True)
class Dispute:
    """Any response that an adjudicator has opened, even one that its coders settled.

    Of a pair, every label here is in the order that this adjudicator sees its sides.
    """

    response_id: int
    handle: str
    version: CodebookVersion
    shelf: Shelf
    viewer: Viewer
    view: BlindedView
    fields: list[DisputeField]
    remarks: list[Remark]
    skips: list[str]
    coded_by_viewer: bool
    decision_ids: list[int]
    """Every decision ever made on it, oldest first."""

    @property
    def stamp(self) -> str:
        """Changes with the codebook, a rating or a decision, so that no one rules on what they have not seen."""
        votes = self._hash([case.votes for case in self.fields])
        return f"{self.version.number}-{votes}-{len(self.decision_ids)}-{self._hash(self.decision_ids)}"

    def _hash(self, state: object) -> str:
        return hashlib.sha256(f"{self.handle}{state}".encode()).hexdigest()[:12]


def find_by_handle(study: Study, handle: str) -> int:
    if re.fullmatch("[0-7][0-9a-f]{15}", handle):
        found = Response.objects.filter(handle=int(handle, 16), item__study=study)
        for pk in found.filter(side_a__isnull=not study.codebook.on_pairs).values_list("id", flat=True):
            return pk
    raise NotFound(f"There is no such {study.codebook.unit} in this study.")


def open_dispute(member: Member, handle: str, stamp: str | None = None) -> Dispute:
    """From now on, this member's ratings of the response are not independent. `stamp` is from an earlier reading."""
    study = Study.objects.get(pk=member.study_id)  # the member's own may hold an earlier codebook
    pk = find_by_handle(study, handle)
    with read_snapshot():
        ledger = Ledger(study, [pk])
        decision_ids = list(Decision.objects.filter(response=pk).order_by("id").values_list("id", flat=True))
    queue = Queue(ledger, member)
    shelf = next((shelf for shelf in Shelf if queue.count(shelf)), None)
    if not shelf:
        noun = study.codebook.unit
        _require_version(ledger.version, stamp, f"The {noun} must be coded again before it can be decided.")
        if ledger.demand.confirming.any() and not member.unblinded_at:
            raise Refusal(f"This {noun} is not in dispute. In its round, the labels of such a {noun} stay hidden.")
        raise Refusal(f"This {noun} is still being coded, so its labels stay hidden. Come back when it is done.")
    Exposure.objects.get_or_create(response_id=pk, coder_id=member.rater_id)
    ratings = Rating.objects.filter(pk__in=ledger.current_ids.tolist(), rater__kind=Rater.Kind.CODER)
    viewer = Viewer(study, [pk], member.rater.name)
    remarks = [_show_rating(viewer, rating) for rating in ratings if rating.values]
    skipped = Release.objects.filter(response=pk, cause=Release.Cause.SKIPPED).values_list("reason", "coder__name")
    skips = [viewer.quote(pk, reason, Viewer(study, [pk], name).order(pk)) for reason, name in skipped]
    view = viewer.blind()[pk]
    rulings = {ruling.field.key: ruling for ruling in queue.list_rulings(viewer, {0: view})[0]}
    return Dispute(
        response_id=pk,
        handle=handle,
        version=ledger.version,
        shelf=shelf,
        viewer=viewer,
        view=view,
        fields=[
            _describe_field(viewer, pk, field, ledger.finals(field), rulings, (0, field.key) in queue.changed)
            for field in view.narrow(ledger.codebook).fields
        ],
        # Sorted by content, so that a place in the list does not stand for a person.
        remarks=sorted(remarks, key=lambda remark: (sorted(remark.values.items()), remark.note, remark.unsure)),
        skips=sorted(skips),
        coded_by_viewer=any(rating.rater_id == member.rater_id for rating in ratings),
        decision_ids=decision_ids,
    )


def _show_rating(viewer: Viewer, rating: Rating) -> Remark:
    pk, order = rating.response_id, None if rating.source_id else next(iter(rating.orders or ()), None)
    return Remark(viewer.turn_values(pk, rating.values), viewer.quote(pk, rating.note, order), rating.unsure)


def _describe_field(
    viewer: Viewer, pk: int, field: Field, finals: Finals, rulings: dict[str, Ruling], changed: bool
) -> DisputeField:
    votes, final = viewer.turn_votes(pk, finals.list_votes(0)), viewer.turn(pk, finals.code(0))
    disputed = bool(finals.disputed[0])
    return DisputeField(field, votes, disputed, final, finals.origin(0), rulings.get(field.key), changed)


def record_decisions(
    member: Member, handle: str, values: Mapping[str, str], reasons: Mapping[str, str], *, stamp: str | None = None
) -> int:
    """Rules on the fields in `values`, and says how many rulings are new. They and `stamp` follow the dispute shown."""
    study = member.study
    if not values:
        raise Refusal("Choose a label first.")
    with changing(study):
        Response.everything.select_for_update(no_key=True).only("id").get(pk=find_by_handle(study, handle))
        dispute = open_dispute(member, handle, stamp)
        _require_version(dispute.version, stamp, "Read the labels and the guide again, then save.")
        codes = {key: dispute.version.codebook.field(key).for_decisions.require(text) for key, text in values.items()}
        new = [
            decision
            for case in dispute.fields
            if (key := case.field.key) in codes
            and (decision := _draft_decision(member, dispute, case, codes[key], reasons.get(key, "")))
        ]
        if new and stamp is not None:
            _require_seen(dispute, stamp)
        _check_together(dispute, codes)
        for decision in Decision.objects.bulk_create(new):
            log_event(study, member.user, "decided", f"{decision.field} of {study.codebook.unit} {handle}")
    return len(new)


def _draft_decision(member: Member, dispute: Dispute, case: DisputeField, code: str, reason: str) -> Decision | None:
    """None where it would only put this member's name to the decision that stands."""
    reason = storable(reason).strip()
    if (last := case.ruling) and last.code == code:
        if reason in ("", last.reason) and not case.changed:
            return None
        if last.by == member.user.username:  # confirming one's own keeps its reason
            reason = reason or last.reason
    return Decision(
        response_id=dispute.response_id,
        version=dispute.version,
        field=case.field.key,
        code=dispute.viewer.turn(dispute.response_id, code),
        reason=reason,
        seen=dispute.viewer.turn_votes(dispute.response_id, case.votes),
        adjudicator_id=member.user_id,
        unblinded=bool(member.unblinded_at),
    )


def _require_version(version: CodebookVersion, stamp: str | None, remedy: str) -> None:
    if stamp and (shown := _STAMP.fullmatch(stamp)) and int(shown["version"]) != version.number:
        who = name_last_actor(version.study, "changed the codebook")
        raise Outdated(f"{who} changed the codebook while you were reading, so your decision is not saved. {remedy}")


def _require_seen(dispute: Dispute, stamp: str) -> None:
    if stamp == dispute.stamp:
        return
    shown = _STAMP.fullmatch(stamp)
    unseen = dispute.decision_ids[int(shown["decisions"]) :] if shown else []
    if shown and (newer := [c.ruling for c in dispute.fields if c.ruling and c.ruling.decision_id in unseen]):
        who = " and ".join(dict.fromkeys(ruling.by or "An import" for ruling in newer))
        changes = [f"{ruling.field.title} is now {ruling.label}. {ruling.reason}".strip() for ruling in newer]
        if shown["votes"] not in dispute.stamp:
            changes.append("The coders’ labels have changed too.")
        raise Conflict(who, "this decision", changes, dispute.stamp)
    raise Outdated(
        "A rating or a decision changed while you were reading, so yours is not saved. Look again, then save."
    )


def _check_together(dispute: Dispute, codes: dict[str, str]) -> None:
    codebook, finals = dispute.version.codebook, {case.field.key: case.final for case in dispute.fields}
    codebook.refuse_surplus(codes, finals)
    before = codebook.find_breaches(finals)
    if breaches := [words for words in codebook.find_breaches(finals | codes) if words not in before]:
        raise Refusal(Message(" ").join(breaches), " Rule on those fields together.")
