"""Stores a coder's answer once, on the right response and under the codebook shown, however late or often it comes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper
from django.utils import timezone

from annotation.blinding import Viewer, find_fields
from annotation.coding.claims import HOLD, Claim, coding_as, find_claim, first_unlocked, release, store_holder
from annotation.errors import Frozen, Refusal
from annotation.labels.ratings import is_whole
from annotation.models import Assignment, CodebookVersion, Exposure, Member, Rating, Release, Standing, Study
from annotation.rounds.slots import stage_response
from annotation.storage.bulk import has_row
from annotation.text import hash_json, storable


@dataclass(frozen=True)
class Answer:
    """As its coder sees it: of a pair, A is the side shown first. A `Rating` has the stored sides."""

    values: dict[str, str]
    note: str = ""
    unsure: bool = False
    seconds: float | None = None

    def repeats(self, other: "Answer") -> bool:
        return (self.values, self.note, self.unsure) == (other.values, other.note, other.unsure)

    @property
    def stamp(self) -> str:
        """Names a stored answer, so that a client can say which one it had seen."""
        return hash_json([self.values, self.note, self.unsure])[:16] if self.values else ""


class Late(StrEnum):
    """Why an answer under an earlier codebook version is only kept as history."""

    OUTDATED = "outdated"
    """The labels have changed since, so the response is coded again."""
    SUPERSEDED = "superseded"
    """The coder has an answer under another version, which stands."""


class Saved(NamedTuple):
    claim: Claim
    rating: Rating
    answer: Answer
    """What to tell the coder of the rating."""
    late: Late | None = None
    replaced: Answer | None = None
    """The coder's earlier answer, where this one took its place."""


class OwnRatings:
    """One coder's ratings of the response that a claim is for, newest first."""

    def __init__(self, member: Member, claim: Claim, viewer: Viewer | None = None) -> None:
        rows: list[Any] = []
        ids = [claim.response_id, member.rater_id]
        if has_row("SELECT 1 FROM annotation_rating WHERE response_id = %s AND rater_id = %s", ids):
            own = Rating.objects.filter(response=claim.response_id, rater=member.rater_id).order_by("-id")
            rows = list(own.annotate(whole=ExpressionWrapper(is_whole(member.study), BooleanField())))
        if claim.practice:
            rows = [row for row in rows if row.standing == Standing.PRACTICE and row.round_id in (claim.round.pk, None)]
        else:
            rows = [row for row in rows if row.standing != Standing.PRACTICE]
        self.all: list[Rating] = rows
        self.whole: list[Rating] = [row for row in rows if row.whole and (row.round_id or not claim.practice)]
        self.viewer = viewer or Viewer.of(member, [claim.response_id])

    @property
    def current(self) -> Rating | None:
        """Their answer under the present codebook. One that was superseded as it arrived is not."""
        newest = max((rating.version_id for rating in self.whole), default=None)
        return next((r for r in self.whole if r.standing == Standing.INDEPENDENT or r.version_id == newest), None)

    def under(self, version: CodebookVersion) -> Rating | None:
        return next((rating for rating in self.all if rating.version_id == version.pk), None)

    def show(self, rating: Rating) -> Answer:
        return Answer(self.viewer.turn_values(rating.response_id, rating.values), rating.note, rating.unsure)


def store_answer(
    member: Member,
    key: str,
    answer: Answer,
    *,
    shown: int | None = None,
    stamp: str | None = None,
    offline: bool = False,
) -> Saved:
    """Call it inside `coding_as`.

    `shown` is the number of the codebook version that the coder read; by default, the last one sent for this key.
    An answer whose `stamp` is not the stored answer's was given without seeing it, so keeps its note and flag.
    An `offline` answer is not timed, and its caller has settled which of two answers is the newer.
    """
    claim = find_claim(member, key, lock=True)
    own = OwnRatings(member, claim)
    version = find_shown(member, claim, own.all) if shown is None else _require_version(member.study, shown)
    answer = replace(answer, values=_check_values(member, claim, version, answer), note=storable(answer.note))
    current = own.current if own.current and own.current.values else None
    superseded = bool(current and current.version_id > version.pk and not offline)
    late = Late.SUPERSEDED if current else Late.OUTDATED
    if (twin := own.under(version)) and answer.repeats(own.show(twin)) and (superseded or twin not in own.whole):
        return Saved(claim, twin, answer, late)
    earlier = own.show(current) if current else None
    if current and earlier and not superseded:
        if stamp not in (None, earlier.stamp):
            answer = _keep_remarks(earlier, answer)
        if answer.repeats(earlier) and not claim.held:
            return Saved(claim, current, answer)
    values, order = own.viewer.turn_values(claim.response_id, answer.values), own.viewer.order(claim.response_id)
    rating = Rating.everything.create(
        response_id=claim.response_id,
        rater_id=member.rater_id,
        version=version,
        round=claim.round,
        standing=Standing.PRACTICE if claim.practice else judge_independence(member, claim),
        values=values,
        orders={order: values} if order else None,
        note=answer.note,
        unsure=answer.unsure,
        seconds=_time_taken(claim.slot) if answer.seconds is None and not offline else answer.seconds,
    )
    if superseded or not _answers_present_codebook(member, rating):
        _set_aside(claim, rating, late)
        saved = Saved(claim, rating, answer, late)
    else:
        _settle_slot(member, claim, rating)
        saved = Saved(claim, rating, answer, replaced=earlier)
    if claim.staged:
        stage_response(member.study, claim.response_id)
    return saved


def _require_version(study: Study, number: int) -> CodebookVersion:
    if version := study.find_version(number):
        return version
    raise Refusal(f"The codebook has no version {number}. Send the `codebook_version` that came with the assignment.")


def find_shown(member: Member, claim: Claim, ratings: list[Rating]) -> CodebookVersion:
    """The codebook that the coder read, for a client that does not say. `ratings` are their own, newest first.

    Release 1 kept no record. There a doubt goes to the earlier version, since at worst the response is coded again.
    """
    study, record = member.study, claim.record
    if record.shown:
        return _require_version(study, record.shown)
    since = [claim.round.created_at, member.joined_at]
    if not claim.ended and claim.slot and (until := claim.slot.expires_at):
        since += [until - HOLD] if until - HOLD <= timezone.now() else []  # a workbook's hold is longer
    elif ratings:
        return next(version for version in study.history if version.pk == ratings[0].version_id)
    return next((v for v in reversed(study.history) if v.created_at <= max(since)), study.history[0])


def show_again(member: Member, key: str) -> Claim:
    """The claim, whose next answer is then to the present codebook."""
    claim, number = find_claim(member, key), member.study.version.number
    if claim.record.shown != number and len(member.study.history) > 1:
        with suppress(Frozen), coding_as(member):
            claim = find_claim(member, key, lock=True)
            claim.record.shown = number
            claim.record.save(update_fields=["shown"])
    return claim


def _check_values(member: Member, claim: Claim, version: CodebookVersion, answer: Answer) -> dict[str, str]:
    codebook = version.codebook
    try:
        return codebook.check_values(answer.values, find_fields(codebook, [claim.response_id]).get(claim.response_id))
    except Refusal as refusal:
        if version == member.study.version:
            raise
        raise Refusal(
            refusal.message,
            f" You were shown version {version.number} of the codebook. "
            f"To answer under version {member.study.version.number}, get the assignment again.",
        ) from None


def _keep_remarks(earlier: Answer, answer: Answer) -> Answer:
    """By line, so that sending the same answer again adds nothing."""
    kept = set(earlier.note.splitlines())
    added = [line for line in answer.note.splitlines() if line not in kept]
    note = "\n".join([earlier.note, *added]) if earlier.note else answer.note
    return replace(answer, note=note, unsure=earlier.unsure or answer.unsure)


def _answers_present_codebook(member: Member, rating: Rating) -> bool:
    study = member.study
    return rating.version == study.version or Rating.objects.filter(is_whole(study), pk=rating.pk).exists()


def _settle_slot(member: Member, claim: Claim, rating: Rating) -> None:
    """Marks the slot done, or frees it where this rating cannot count."""
    slot = claim.slot
    if claim.practice:
        Exposure.objects.get_or_create(response_id=claim.response_id, coder_id=member.rater_id)
        slot = slot or Assignment(round=claim.round, response_id=claim.response_id, slot=member.rater_id)
    elif rating.standing != Standing.INDEPENDENT:
        if slot and claim.held:
            release(slot, Release.Cause.UNCOUNTED)
        return
    slot = slot or first_unlocked(Assignment.objects.filter(response=claim.response_id, coder=None))
    if not slot:
        return _make_surplus(rating)
    slot.shown = max(rating.version.number, slot.shown or 0) if claim.slot else rating.version.number
    slot.coder_id, slot.key, slot.expires_at = member.rater_id, slot.key or claim.key, None
    store_holder(slot)


def _set_aside(claim: Claim, rating: Rating, late: Late) -> None:
    """A late answer fills no slot. Its key is spent, so that sending it again cannot answer the new codebook."""
    slot = claim.slot
    if claim.practice:  # outside the round, it is not the first try
        rating.round = None
        rating.save(update_fields=["round"])
    elif rating.standing == Standing.INDEPENDENT:
        room = slot or Assignment.objects.filter(response=claim.response_id, coder=None).exists()
        if late == Late.SUPERSEDED or not room:
            _make_surplus(rating)
    if slot and claim.held and slot.key == claim.key and (slot.shown or 0) <= rating.version.number:
        slot.shown = rating.version.number
        release(slot, Release.Cause.EXPIRED)  # any other cause would say that the coder had passed it up
        if claim.practice:  # a practice slot is made when it is claimed
            slot.delete()


def _make_surplus(rating: Rating) -> None:
    rating.standing = Standing.SURPLUS
    rating.save(update_fields=["standing"])


def judge_independence(member: Member, claim: Claim) -> Standing:
    if member.unblinded_at:
        return Standing.UNBLINDED
    exposed = "SELECT 1 FROM annotation_exposure WHERE response_id = %s AND coder_id = %s"
    return Standing.INFORMED if has_row(exposed, [claim.response_id, member.rater_id]) else Standing.INDEPENDENT


def _time_taken(slot: Assignment | None) -> float | None:
    if not slot or not slot.expires_at:
        return None
    taken = timezone.now() - (slot.expires_at - HOLD)
    return taken.total_seconds() if taken.total_seconds() > 0 and taken < HOLD else None


def skip_assignment(member: Member, key: str, reason: str) -> None:
    """Frees the slot for someone else, and withdraws the coder's label if they had given one."""
    with coding_as(member):
        claim = find_claim(member, key, lock=True)
        if claim.practice:
            raise Refusal("Practice cannot be skipped. Choose the nearest label, and the answer will be shown.")
        if not (reason := storable(reason).strip()):
            raise Refusal(f"Say why you are skipping this {member.study.codebook.unit}.")
        if not (slot := claim.slot):
            if claim.ended and claim.ended.cause != Release.Cause.SKIPPED:
                Release.objects.filter(pk=claim.ended.pk).update(cause=Release.Cause.SKIPPED, reason=reason)
            return
        if not slot.expires_at:
            if judge_independence(member, claim) != Standing.INDEPENDENT:
                raise Refusal("You have since seen other labels, so your independent label stays.")
            version = member.study.version
            Rating.objects.create(
                response_id=slot.response_id, rater_id=member.rater_id, version=version, round=claim.round, values={}
            )
        release(slot, Release.Cause.SKIPPED, reason)
        stage_response(member.study, slot.response_id)
