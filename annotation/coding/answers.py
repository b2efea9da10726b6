"""Stores a coder's answer once, on the right response, however late or often it arrives."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from annotation.blinding import find_fields
from annotation.coding.claims import HOLD, first_unlocked, release, store_holder, take_turn
from annotation.errors import NotFound, Refusal
from annotation.models import Assignment, Exposure, Member, Rating, Release, Round, Standing
from annotation.storage.prepared import fetch_one
from annotation.studies import changing
from annotation.text import storable
from annotation.wholeness import is_whole


@dataclass(frozen=True)
class Answer:
    values: dict[str, str]
    note: str = ""
    unsure: bool = False
    seconds: float | None = None


@dataclass(frozen=True)
class Claim:
    """What a key stands for. `slot` is None once it has gone back to the round."""

    key: str
    round: Round
    response_id: int
    slot: Assignment | None

    @property
    def practice(self) -> bool:
        return self.round.purpose == Round.Purpose.PRACTICE


def find_claim(member: Member, key: str, *, lock: bool = False) -> Claim:
    def own(coder: int) -> QuerySet[Assignment]:
        slots = Assignment.objects.select_related("round").filter(coder=coder)
        return slots.select_for_update(of=("self",)) if lock else slots

    if slot := fetch_one(lambda coder, key: own(coder).filter(key=key), lock, coder=member.rater_id, key=key):
        return Claim(key, slot.round, slot.response_id, slot)
    if not (ended := Release.objects.select_related("round").filter(key=key, coder=member.rater_id).first()):
        raise NotFound("There is no such assignment, or it is not yours.")
    # The coder may since have claimed the same response again, under a new key.
    slot = (
        own(member.rater_id).filter(response=ended.response_id).exclude(round__purpose=Round.Purpose.PRACTICE).first()
    )
    return Claim(key, slot.round if slot else ended.round, ended.response_id, slot)


def find_last_rating(member: Member, claim: Claim) -> Rating | None:
    def latest(response: int, coder: int, round: int) -> QuerySet[Rating]:
        ratings = Rating.objects.filter(is_whole(member.study), response=response, rater=coder).order_by("-id")
        return ratings.filter(round=round) if claim.practice else ratings.exclude(standing=Standing.PRACTICE)

    shape = (claim.practice, member.study.shape)
    return fetch_one(latest, shape, response=claim.response_id, coder=member.rater_id, round=claim.round.pk)


def save_answer(member: Member, key: str, answer: Answer) -> tuple[Claim, Rating]:
    with changing(member.study):
        codebook, note = member.study.codebook, storable(answer.note)
        take_turn(member)
        claim = find_claim(member, key, lock=True)
        values = codebook.check_values(answer.values, find_fields(codebook, [claim.response_id]).get(claim.response_id))
        slot, last = claim.slot, find_last_rating(member, claim)
        seconds = _time_taken(slot) if answer.seconds is None else answer.seconds
        repeated = last and (last.values, last.note, last.unsure) == (values, note, answer.unsure)
        if last and repeated and not (slot and slot.expires_at):
            return claim, last
        standing = _settle_slot(member, claim)
        rating = Rating.everything.create(
            response_id=claim.response_id,
            rater_id=member.rater_id,
            version=member.study.version,
            round=claim.round,
            standing=standing,
            values=values,
            note=note,
            unsure=answer.unsure,
            seconds=seconds,
        )
    return claim, rating


def _settle_slot(member: Member, claim: Claim) -> str:
    """Marks the slot done, or frees it where this rating cannot count. Gives the rating's standing."""
    slot = claim.slot
    if claim.practice:
        standing = Standing.PRACTICE
        Exposure.objects.get_or_create(response_id=claim.response_id, coder_id=member.rater_id)
    elif (standing := _judge_independence(member, claim)) != Standing.INDEPENDENT:
        if slot and slot.expires_at:
            release(slot, Release.Cause.UNCOUNTED)
        return standing
    slot = slot or first_unlocked(Assignment.objects.filter(response=claim.response_id, coder=None))
    if not slot:
        return Standing.SURPLUS
    slot.coder_id, slot.key, slot.expires_at = member.rater_id, slot.key or claim.key, None
    store_holder(slot)
    return standing


def _judge_independence(member: Member, claim: Claim) -> Standing:
    if member.unblinded_at:
        return Standing.UNBLINDED
    exposed = fetch_one(lambda **own: Exposure.objects.filter(**own), response=claim.response_id, coder=member.rater_id)
    return Standing.INFORMED if exposed else Standing.INDEPENDENT


def _time_taken(slot: Assignment | None) -> float | None:
    if not slot or not slot.expires_at:
        return None
    taken = timezone.now() - (slot.expires_at - HOLD)
    return taken.total_seconds() if taken.total_seconds() > 0 and taken < HOLD else None


def skip_assignment(member: Member, key: str, reason: str) -> None:
    """Frees the slot for someone else, and withdraws the coder's label if they had given one."""
    with changing(member.study):
        take_turn(member)
        claim = find_claim(member, key, lock=True)
        if claim.practice:
            raise Refusal("Practice cannot be skipped. Choose the nearest label, and the answer will be shown.")
        if not (reason := storable(reason).strip()):
            raise Refusal("Say why you are skipping this response.")
        if not (slot := claim.slot):
            Release.objects.filter(key=key, cause=Release.Cause.EXPIRED).update(
                cause=Release.Cause.SKIPPED, reason=reason
            )
            return
        if not slot.expires_at:
            if _judge_independence(member, claim) != Standing.INDEPENDENT:
                raise Refusal("You have since seen other labels, so your independent label stays.")
            version = member.study.version
            Rating.objects.create(
                response_id=slot.response_id, rater_id=member.rater_id, version=version, round=claim.round, values={}
            )
        release(slot, Release.Cause.SKIPPED, reason)
