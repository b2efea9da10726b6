"""Holds slots for a coder who works offline, makes their workbook, and gives the slots back."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from annotation.blinding import Viewer, has_text
from annotation.coding.claims import HOLD, codable_slots, first_unlocked, hold, lock_coder, release
from annotation.errors import Refusal
from annotation.jobs.batches import BatchWriter
from annotation.models import Assignment, Member, Pick, Release, Round, Study, User
from annotation.rounds.practice import Practice, mark_practice
from annotation.rounds.slots import order_stages
from annotation.storage.bulk import in_batches
from annotation.studies import log_event, require_open
from annotation.tables import safe_file_names
from annotation.text import count_of
from annotation.workbooks.write import write_workbook

OFFLINE_HOLD = timedelta(days=30)
USUAL_SIZE, MAX_SIZE = 100, 2000
BATCH = 20


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes
    count: int


def make_workbook(member: Member, size: int, *, by: User | None = None) -> Download:
    study, coder = member.study, member.user.username
    slots = _hold_slots(member, size)
    views = Viewer.of(member, [slot.response_id for slot in slots]).blind()
    by_key = {slot.key or "": views[slot.response_id] for slot in slots}
    content = write_workbook(study.codebook, study.version.number, coder, by_key)
    log_event(study, by, "downloaded a workbook", f"{coder}: {count_of(len(slots), study.codebook.unit)}")
    stem = f"workbook-{coder}-{timezone.now():%Y-%m-%d}"
    return Download(f"{safe_file_names([stem])[stem]}.xlsx", content, len(slots))


def _hold_slots(member: Member, size: int) -> list[Assignment]:
    """Up to `size` slots, shuffled: first those that the coder holds already, then new ones."""
    require_open(member.study)
    noun = member.study.codebook.unit
    if not 0 < size <= MAX_SIZE:
        raise Refusal(f"A workbook holds from 1 to {MAX_SIZE:,} {noun}s. Ask for a number in that range.")
    _require_ready(member)
    writer, until = BatchWriter(member.study), timezone.now() + OFFLINE_HOLD
    own = _held(member.study).filter(has_text(member.study, "response__"), coder=member.rater_id)
    kept: list[Assignment] = []
    for batch in in_batches(list(own.order_by("id").values_list("id", flat=True)[:size]), BATCH):
        with writer.transaction():
            lock_coder(member)
            kept += [hold(slot, member, until) for slot in own.filter(id__in=batch).select_for_update(of=("self",))]
    _release_all(_held(member.study).filter(expires_at__lt=timezone.now()).exclude(coder=member.rater_id), writer)
    new = _hold_new(member, size - len(kept), writer)
    if not kept and not new:
        raise Refusal(
            f"No {noun} is free for {member.user.username}. Draw a round, or give back a workbook that is out."
        )
    # Keys are random, so their order hides which round a response is from.
    return [slot for slots in (kept, new) for slot in sorted(slots, key=lambda slot: slot.key or "")]


def _hold_new(member: Member, size: int, writer: BatchWriter) -> list[Assignment]:
    # Practice will show the coder these responses' answers.
    practice = Pick.objects.filter(round__study=member.study, round__purpose=Round.Purpose.PRACTICE)
    free = codable_slots(member).filter(coder=None).exclude(response__in=practice.values("response_id"))
    until = timezone.now() + OFFLINE_HOLD
    slots: list[Assignment] = []
    for round in member.study.rounds.exclude(purpose=Round.Purpose.PRACTICE).order_by("id"):
        last = dict.fromkeys(order_stages(round), 0)  # for each stage that may have more
        while last and len(slots) < size:
            with writer.transaction():
                lock_coder(member)
                for _ in range(min(BATCH, size - len(slots))):
                    stage = next(stage for stage in order_stages(round) if stage in last)
                    if slot := first_unlocked(free.filter(round=round, stage=stage, id__gt=last[stage])):
                        slots.append(hold(slot, member, until))
                        last[stage] = slot.pk
                    else:
                        del last[stage]
                    if not last:
                        break
    return slots


def _require_ready(member: Member) -> None:
    name = member.user.username
    if member.retired_at:
        raise Refusal(f"{name} is retired from this study. Bring them back on the People page first.")
    if member.unblinded_at:
        raise Refusal(f"{name} has seen systems, gold or labels, so their labels would not count. Choose someone else.")
    for round in member.study.rounds.filter(purpose=Round.Purpose.PRACTICE, pass_mark__gt=0):
        mark = mark_practice(round, member.rater_id)
        if mark.waived:
            continue
        if mark.state == Practice.UNDER_WAY:
            raise Refusal(f"{name} must first pass the practice round {round.name}. Ask them to sign in and finish it.")
        if mark.state == Practice.UNREADY:
            raise Refusal(f"{name} must first pass the practice round {round.name}. Give its right answers.")
        if mark.state == Practice.FAILED:
            raise Refusal(
                f"{name} got {mark.right} of {mark.answered} right in the practice round {round.name}, "
                f"under its pass mark of {round.pass_mark:.0%}. Waive their practice, or choose someone else."
            )


def _held(study: Study) -> QuerySet[Assignment]:
    rounds = study.rounds.exclude(purpose=Round.Purpose.PRACTICE)
    return Assignment.objects.filter(round__in=rounds, expires_at__isnull=False)


def _out(study: Study) -> QuerySet[Assignment]:
    """Only a workbook holds a slot for longer than the desk does."""
    return _held(study).filter(expires_at__gt=timezone.now() + HOLD)


def list_out(study: Study) -> list[dict[str, Any]]:
    """For each coder with a workbook: their `name`, the `count` still held, and `until` when."""
    rows = _out(study).values_list("coder__member__user__username").annotate(Count("id"), Min("expires_at"))
    return [{"name": name, "count": count, "until": until} for name, count, until in sorted(rows)]


def count_out(member: Member) -> int:
    return _out(member.study).filter(coder=member.rater_id).count()


def give_back(member: Member, *, by: User | None = None) -> int:
    """Frees what the coder's workbooks hold. Their ids live on, so a late upload still finds its responses."""
    require_open(member.study)
    if count := _release_all(_out(member.study).filter(coder=member.rater_id), BatchWriter(member.study)):
        freed = count_of(count, member.study.codebook.unit)
        log_event(member.study, by, "gave back a workbook", f"{member.user.username}: {freed}")
    return count


def _release_all(slots: QuerySet[Assignment], writer: BatchWriter) -> int:
    count = 0
    for batch in in_batches(list(slots.values_list("id", flat=True)), BATCH):
        with writer.transaction():
            for slot in slots.filter(id__in=batch).select_for_update(skip_locked=True, of=("self",)):
                release(slot, Release.Cause.EXPIRED)
                count += 1
    return count
