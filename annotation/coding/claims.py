"""Who gets which slot."""

import secrets
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.blinding import has_text
from annotation.errors import NotFound
from annotation.labels.ratings import is_whole
from annotation.models import Assignment, Exposure, Member, Pick, Rating, Release, Round, Study, User
from annotation.rounds.practice import Practice, mark_practice
from annotation.rounds.slots import LOCK_STAGES, order_stages
from annotation.storage.bulk import has_row, read_row, read_values
from annotation.studies import changing

HOLD = timedelta(minutes=30)
_FURTHER_SEARCHED = 200
NO_ASSIGNMENT = "There is no such assignment, or it is not yours."
# What `Round.objects` gives.
_PUBLISHED_ROUNDS = """
    SELECT * FROM annotation_round r WHERE study_id = %s
    AND NOT EXISTS (SELECT 1 FROM annotation_drawing WHERE id = r.drawing)
    AND NOT EXISTS (SELECT 1 FROM annotation_import WHERE id = r.source_id AND published_at IS NULL)
    ORDER BY id
"""
OFFERED = Q(coder=None) & ~Q(stage=Assignment.Stage.RESERVE)
_ROUND = """
    SELECT *, EXISTS (SELECT 1 FROM annotation_round WHERE study_id = r.study_id AND confirm IS NOT NULL) AS staged
    FROM annotation_round r WHERE id = %s
"""
_OWN_OR_EXPIRED = """
    SELECT 1 FROM annotation_assignment a WHERE expires_at IS NOT NULL
    AND (coder_id = %s OR (expires_at < %s AND (SELECT purpose FROM annotation_round WHERE id = a.round_id) <> %s))
    ORDER BY expires_at
"""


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
    staged: bool = True
    """False where the study is known to have no confirm round, which spares a save one query."""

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


@contextmanager
def coding_as(member: Member) -> Iterator[None]:
    """The transaction for a coder's claims and answers."""
    with changing(member.study):
        lock_coder(member)
        yield


def lock_coder(member: Member) -> None:
    """Makes one coder's requests wait for each other, and takes `lock_stages`. SQLite's one write lock already does."""
    if connection.features.has_select_for_update:
        stages = f"(SELECT COUNT(*) FROM ({LOCK_STAGES}) locked)"
        sql = f"SELECT {stages} FROM annotation_rater WHERE id = %s FOR NO KEY UPDATE"
        read_values(sql, [member.study_id, member.rater_id])


def find_holder(user: User, key: str) -> Member | None:
    """The user's membership in which that key was claimed."""
    for table in ("annotation_assignment", "annotation_release"):
        condition = f'user_id = %s AND rater_id IN (SELECT coder_id FROM {table} WHERE "key" = %s)'
        member = read_row(Member, condition, [user.pk, key])
        if member and (study := read_row(Study, "id = %s", [member.study_id])):
            member.study = study
            return member
    return None


def find_claim(member: Member, key: str, *, lock: bool = False) -> Claim:
    slot = read_row(Assignment, 'coder_id = %s AND "key" = %s', [member.rater_id, key], lock=lock)
    if slot and (round := next(iter(Round.everything.raw(_ROUND, [slot.round_id])), None)):
        slot.round = round
        return Claim(key, round, slot.response_id, slot, staged=bool(vars(round)["staged"]))
    if not (ended := Release.objects.select_related("round").filter(key=key, coder=member.rater_id).last()):
        raise NotFound(NO_ASSIGNMENT)
    # The coder may since have claimed the same response again, under a new key.
    practice = Q(round__purpose=Round.Purpose.PRACTICE)
    alike = Q(round=ended.round) if ended.round.purpose == Round.Purpose.PRACTICE else ~practice
    own = Assignment.objects.select_related("round").filter(alike, coder=member.rater_id, response=ended.response_id)
    slot = (own.select_for_update(of=("self",)) if lock else own).first()
    return Claim(key, slot.round if slot else ended.round, ended.response_id, slot, ended)


def claim_next(member: Member) -> Assignment | Idle:
    with coding_as(member):
        return hold_next(member)


def hold_next(member: Member) -> Assignment | Idle:
    """The slot that the coder holds, else a new one. Practice comes first. Call it inside `coding_as`."""
    if held := _keep_held(member):
        return held
    rounds = list(Round.everything.raw(_PUBLISHED_ROUNDS, [member.study_id]))
    if practice := _hold_practice(member, rounds):
        return practice
    rounds = [round for round in rounds if round.purpose != Round.Purpose.PRACTICE]
    # Going on from the coder's last slot keeps this quick however much they have done. Freed slots lie behind it.
    for onward in (True, False):
        for round in rounds:
            for stage in order_stages(round):
                if slot := _find_open(member, round, stage, onward=onward):
                    return hold(slot, member, timezone.now() + HOLD)
    # On PostgreSQL, a slot that someone else is claiming at this moment still looks free.
    unanswered = codable_slots(member).filter(Q(expires_at__isnull=False) | OFFERED, round__in=rounds)
    return Idle.HELD if unanswered.exists() else Idle.FINISHED


def _keep_held(member: Member) -> Assignment | None:
    """Renews the coder's own claim, and frees those of others that have run out. Practice never runs out."""
    now, practice = timezone.now(), Round.Purpose.PRACTICE.value
    if not has_row(_OWN_OR_EXPIRED, [member.rater_id, connection.ops.adapt_datetimefield_value(now), practice]):
        return None
    held = Assignment.objects.filter(expires_at__isnull=False).order_by("expires_at")
    if (own := held.filter(coder=member.rater_id).select_for_update(of=("self",)).first()) and own.expires_at:
        return hold(own, member, max(own.expires_at, now + HOLD))
    expired = held.filter(expires_at__lt=now).exclude(round__purpose=practice)
    for slot in expired.select_for_update(skip_locked=True, of=("self",)):
        release(slot, Release.Cause.EXPIRED)
    return None


def _hold_practice(member: Member, rounds: list[Round]) -> Assignment | Idle | None:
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


def _find_open(member: Member, round: Round, stage: str | None, *, onward: bool) -> Assignment | None:
    codebooks = tuple((version.pk, version.source, version.keeps_labels) for version in member.study.history)
    search = _write_search(member.study, codebooks, member.rater_id, round.pk, stage, onward)
    for slot in Assignment.everything.raw(*search):
        slot.round = round
        return slot
    return None


@lru_cache(maxsize=1024)
def _write_search(
    study: Study, codebooks: Hashable, coder: int, round: int, stage: str | None, onward: bool
) -> tuple[str, Any]:
    """The SQL for a coder's next open slot in a round. It changes only with the study's `codebooks`."""
    slots = _filter_codable(study, coder).filter(round=round, coder=None, **({"stage": stage} if stage else {}))
    last = Assignment.objects.filter(round=round, coder=coder).order_by("-id").values("id")[:1]
    if onward and stage == Assignment.Stage.FURTHER:
        # These open behind the coder. Many may follow the coder's own ratings, so only the earliest are searched.
        earliest = Assignment.everything.filter(round=round, coder=None, stage=stage).order_by("id")
        slots = _filter_codable(study, coder).filter(id__in=earliest.values("id")[:_FURTHER_SEARCHED])
        slots = slots.filter(coder=None, stage=stage)
    elif onward:
        slots = slots.filter(id__gt=Coalesce(Subquery(last), 0))
    # Told only to order by id, PostgreSQL sorts every free slot or walks the whole table, and not the index.
    order = ("id",) if stage else ("coder_id", "id")
    first = slots.select_for_update(skip_locked=True, of=("self",)).order_by(*order)[:1]
    return first.query.sql_with_params()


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
    if not slot.pk:  # a practice slot is made when it is claimed
        slot.save()
        return
    sql = 'UPDATE annotation_assignment SET coder_id = %s, "key" = %s, expires_at = %s, shown = %s WHERE id = %s'
    expires_at = connection.ops.adapt_datetimefield_value(slot.expires_at)
    with connection.cursor() as cursor:
        cursor.execute(sql, [slot.coder_id, slot.key, expires_at, slot.shown, slot.pk])
