"""Who gets which slot."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.blinding import has_text
from annotation.errors import NotFound
from annotation.models import Assignment, Exposure, Member, Pick, Rater, Rating, Release, Round, Study
from annotation.rounds.practice import Practice, mark_practice
from annotation.storage.prepared import fetch, fetch_one, update
from annotation.studies import changing
from annotation.wholeness import is_whole

HOLD = timedelta(minutes=30)


class Idle(StrEnum):
    """Why a coder gets nothing."""

    FINISHED = "finished"
    HELD = "held"
    PRACTICE_FAILED = "practice_failed"
    PRACTICE_UNREADY = "practice_unready"


_HELD_BACK = {Practice.FAILED: Idle.PRACTICE_FAILED, Practice.UNREADY: Idle.PRACTICE_UNREADY}


@dataclass(frozen=True)
class Claim:
    """What a key stands for. `slot` is None once it has gone back to the round."""

    key: str
    round: Round
    response_id: int
    slot: Assignment | None
    ended: Release | None = None
    """Set once the key has lost its own slot. `slot` is then a later one of the same coder's."""

    @property
    def practice(self) -> bool:
        return self.round.purpose == Round.Purpose.PRACTICE

    @property
    def held(self) -> bool:
        return bool(self.slot and self.slot.expires_at)

    @property
    def record(self) -> Assignment | Release:
        """The row that has this key."""
        record = self.ended or self.slot
        assert record
        return record


def find_claim(member: Member, key: str, *, lock: bool = False) -> Claim:
    def own(coder: int) -> QuerySet[Assignment]:
        slots = Assignment.objects.select_related("round").filter(coder=coder)
        return slots.select_for_update(of=("self",)) if lock else slots

    if slot := fetch_one(lambda coder, key: own(coder).filter(key=key), lock, coder=member.rater_id, key=key):
        return Claim(key, slot.round, slot.response_id, slot)
    if not (ended := Release.objects.select_related("round").filter(key=key, coder=member.rater_id).last()):
        raise NotFound("There is no such assignment, or it is not yours.")
    # The coder may since have claimed the same response again, under a new key.
    practice = Q(round__purpose=Round.Purpose.PRACTICE)
    alike = Q(round=ended.round) if ended.round.purpose == Round.Purpose.PRACTICE else ~practice
    slot = own(member.rater_id).filter(alike, response=ended.response_id).first()
    return Claim(key, slot.round if slot else ended.round, ended.response_id, slot, ended)


def claim_next(member: Member) -> Assignment | Idle:
    """The slot that the coder holds, else a new one. Practice comes first."""
    with changing(member.study):
        take_turn(member)
        if held := _keep_held(member):
            return held
        rounds = fetch(lambda pk: Round.objects.filter(study=pk).order_by("id"), pk=member.study_id)
        if practice := claim_practice(member, rounds):
            return practice
        rounds = [round for round in rounds if round.purpose != Round.Purpose.PRACTICE]
        # Going on from the coder's last slot keeps this quick however much they have done. Freed slots lie behind it.
        for onward in (True, False):
            for round in rounds:
                if slot := _find_open(member, round, onward=onward):
                    return hold(slot, member, timezone.now() + HOLD)
        # On PostgreSQL, a slot that someone else is claiming at this moment still looks free.
        unanswered = codable_slots(member).filter(Q(expires_at__isnull=False) | Q(coder=None), round__in=rounds)
        return Idle.HELD if unanswered.exists() else Idle.FINISHED


def take_turn(member: Member) -> None:
    """Makes one coder's requests wait for each other. SQLite's one write lock already does."""
    if connection.features.has_select_for_update:
        Rater.everything.select_for_update(no_key=True).get(pk=member.rater_id)


def _held() -> QuerySet[Assignment]:
    return Assignment.objects.filter(expires_at__isnull=False).order_by("expires_at")


def _may_lapse() -> QuerySet[Assignment]:
    return _held().exclude(round__purpose=Round.Purpose.PRACTICE)


def _keep_held(member: Member) -> Assignment | None:
    """Renews the coder's own claim, and frees those of others that have run out."""
    now = timezone.now()
    own = fetch_one(lambda coder: _held().filter(coder=coder).select_for_update(of=("self",)), coder=member.rater_id)
    if own and own.expires_at:
        return hold(own, member, max(own.expires_at, now + HOLD))
    oldest = fetch_one(lambda: _may_lapse().values_list("expires_at", flat=True))
    if not oldest or oldest >= now:
        return None
    for slot in _may_lapse().filter(expires_at__lt=now).select_for_update(skip_locked=True, of=("self",)):
        release(slot, Release.Cause.EXPIRED)
    return None


def claim_practice(member: Member, rounds: list[Round]) -> Assignment | Idle | None:
    """None once the coder is through every practice round."""
    for round in rounds:
        if round.purpose != Round.Purpose.PRACTICE:
            continue
        done = Assignment.objects.filter(round=round, coder=member.rater_id).values("response_id")
        picks = Pick.objects.filter(has_text(member.study, "response__"), round=round).exclude(response__in=done)
        picks = picks.exclude(answer={})
        if pick := picks.order_by("id").first():
            slot = Assignment(round=round, response_id=pick.response_id, slot=member.rater_id)
            return hold(slot, member, timezone.now() + HOLD)
        round.study = member.study
        if round.pass_mark and (idle := _HELD_BACK.get(mark_practice(round, member.rater_id).state)):
            return idle
    return None


def codable_slots(member: Member) -> QuerySet[Assignment]:
    """Slots on responses that this coder has not rated, skipped, taken, or seen the labels of."""
    return _filter_codable(member.study, member.rater_id)


def _filter_codable(study: Study, coder: int) -> QuerySet[Assignment]:
    response = OuterRef("response_id")
    rated = Rating.everything.filter(is_whole(study), response=response, rater=coder)
    return Assignment.objects.filter(
        ~Exists(Assignment.objects.filter(response=response, coder=coder)),
        ~Exists(rated),
        ~Exists(Release.objects.filter(response=response, coder=coder, cause=Release.Cause.SKIPPED)),
        ~Exists(Exposure.objects.filter(response=response, coder=coder)),
        has_text(study, "response__"),
    )


def _find_open(member: Member, round: Round, *, onward: bool) -> Assignment | None:
    def in_order(coder: int, round: int) -> QuerySet[Assignment]:
        slots = _filter_codable(member.study, coder).filter(round=round, coder=None)
        last = Assignment.objects.filter(round=round, coder=coder).order_by("-id").values("id")[:1]
        slots = slots.filter(id__gt=Coalesce(Subquery(last), 0)) if onward else slots
        # Told only to order by id, PostgreSQL sorts every free slot or walks the whole table, and not the index.
        return slots.select_for_update(skip_locked=True, of=("self",)).order_by("coder_id", "id")

    slot = fetch_one(in_order, (onward, member.study.shape), coder=member.rater_id, round=round.pk)
    if slot:
        slot.round = round
    return slot


def first_unlocked(slots: QuerySet[Assignment]) -> Assignment | None:
    return slots.select_for_update(skip_locked=True, of=("self",)).order_by("id").first()


def hold(slot: Assignment, member: Member, until: datetime) -> Assignment:
    slot.coder_id, slot.key, slot.expires_at = member.rater_id, slot.key or secrets.token_hex(12), until
    slot.shown = member.study.version.number
    store_holder(slot)
    return slot


def release(slot: Assignment, cause: str, reason: str = "") -> None:
    assert slot.coder_id
    Release.objects.create(
        round_id=slot.round_id,
        response_id=slot.response_id,
        coder_id=slot.coder_id,
        key=slot.key or "",
        shown=slot.shown,
        cause=cause,
        reason=reason,
    )
    slot.coder = slot.key = slot.expires_at = slot.shown = None
    store_holder(slot)


def store_holder(slot: Assignment) -> None:
    if slot.pk:
        update(slot, "coder", "key", "expires_at", "shown")
    else:  # a practice slot is made when it is claimed
        slot.save()
