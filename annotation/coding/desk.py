"""What a coder is sent. Everything about the response comes from the blinded view."""

from statistics import median
from typing import Any

from django.db.models import Q

from annotation.blinding import Viewer
from annotation.coding.answers import Answer, Late, OwnRatings, Saved
from annotation.coding.claims import OFFERED, Claim, codable_slots
from annotation.models import Assignment, Member, Pick, Rating, Response, Round, Standing, Study
from annotation.rendering import render_markdown
from annotation.rounds.practice import Practice, find_reason_order, list_marks, list_missed

COUNTED_SLOTS = 20_000
_RECENT = 50
_UNCOUNTED: dict[str, str] = {
    Late.OUTDATED: (
        "The codebook’s labels changed while you had that {0} open. Your answer is kept under the version "
        "that you saw, where it no longer counts, and the {0} will be coded again."
    ),
    Late.SUPERSEDED: (
        "That answer was given under an earlier codebook. It is kept, but your other answer to that {0} stands."
    ),
    Standing.SURPLUS: "Your last label is kept as an extra: someone else had taken that {0} over in the meantime.",
    Standing.INFORMED: "Your last label is kept but does not count: you had seen how others coded that {0}.",
}


def describe_claim(member: Member, claim: Claim) -> dict[str, Any]:
    viewer = Viewer.of(member, [claim.response_id])
    view = viewer.blind()[claim.response_id]
    # A held slot has no answer yet, unless a change of codebook has put one out of use. Its note is then offered again.
    own = None if claim.held and not _has_recoded(member.study) else OwnRatings(member, claim, viewer)
    codebook = member.study.codebook
    last = own.show(own.current) if own and own.current and not claim.held else None
    remarks = last or (own.all[0] if own and own.all else None)
    return {
        "assignment": claim.key,
        "prompt": view.prompt,
        "turns": view.turns,
        "response": view.response,
        "response_html": render_markdown(view.response),
        **view.named_sides,
        **{f"{name}_html": render_markdown(text) for name, text in view.named_sides.items()},
        "panels": [vars(panel) for panel in view.panels],
        "fields": view.fields or [field.key for field in codebook.fields],
        "criteria": [{"field": f.key, "text": text} for f, text in zip(codebook.criteria, view.criteria, strict=False)],
        "trace": view.trace,
        "practice": claim.practice,
        "codebook_version": member.study.version.number,
        "values": last.values if last else {},
        "note": remarks.note if remarks else "",
        "unsure": remarks.unsure if remarks else False,
        "stamp": last.stamp if last else "",
        "feedback": _give_feedback(member, claim, last) if last else None,
    }


def _has_recoded(study: Study) -> bool:
    return len(study.history) > 1 and len(study.pooling.whole_versions) < len(study.history)


def describe_slot(member: Member, slot: Assignment) -> dict[str, Any]:
    return describe_claim(member, Claim(slot.key or "", slot.round, slot.response_id, slot))


def describe_saved(member: Member, saved: Saved, stamp: str | None) -> dict[str, Any]:
    """`stamp` names the earlier answer that the client had seen, if it said."""
    claim, rating, answer, late, replaced = saved
    noun = member.study.codebook.unit
    notices = [_UNCOUNTED.get(late or rating.standing, "").format(noun)]
    if replaced and stamp not in (None, replaced.stamp):
        notices.append(
            f"You had already answered that {noun}, perhaps in another tab. This answer replaces that one"
            + (", and keeps its note and flag." if replaced.note or replaced.unsure else ".")
        )
    return {
        "assignment": claim.key,
        "values": answer.values,
        "note": answer.note,
        "unsure": answer.unsure,
        "stamp": answer.stamp,
        "standing": rating.standing,
        "codebook_version": next(v.number for v in member.study.history if v.pk == rating.version_id),
        "late": late,
        "replaced": replaced.values if replaced else None,
        "notice": " ".join(filter(None, notices)),
        "feedback": None if late else _give_feedback(member, claim, answer),
    }


def describe_failure(member: Member) -> dict[str, Any] | None:
    """The coder's score in the practice round that holds them back."""
    mark = next((mark for mark in list_marks(member) if mark.state == Practice.FAILED), None)
    return {"right": mark.right, "answered": mark.answered, "pass_mark": mark.round.pass_mark} if mark else None


def _give_feedback(member: Member, claim: Claim, answer: Answer) -> dict[str, Any] | None:
    if not claim.practice:
        return None
    study, pk = member.study, claim.response_id
    pick, viewer = Pick.objects.get(round=claim.round, response=pk), Viewer.of(member, [pk])
    right = pick.answer and viewer.turn_values(pk, pick.answer)
    missed = list_missed(study.codebook, answer.values, right)
    reason = viewer.quote(pk, pick.reason, find_reason_order(study, pick))
    return {"right": not missed, "missed": missed, "answer": right, "reason": reason}


def measure_progress(member: Member) -> dict[str, Any]:
    """`left` is the most that this coder can still be given; others may take some of it."""
    study, coder = member.study, member.rater_id
    own = Assignment.objects.filter(round__study=study, coder=coder)
    free = _count_free(member)
    practice = Pick.objects.filter(round__study=study, round__purpose=Round.Purpose.PRACTICE).count()
    practice -= own.filter(round__purpose=Round.Purpose.PRACTICE).count()
    recent = Rating.objects.filter(rater=coder, source=None).order_by("-id").values_list("seconds", flat=True)[:30]
    times = [seconds for seconds in recent if seconds]
    return {
        "done": own.filter(expires_at=None).count(),
        "left": free + practice + own.filter(expires_at__isnull=False).count(),
        "seconds_each": median(times) if times else None,
    }


def _count_free(member: Member) -> int:
    """Checking every slot of a vast round would stall the save that asked, so that gets an upper bound.

    Slots in reserve count while any work is left, or the number would tell how often others matched the mapper.
    """
    rounds = Round.objects.filter(study=member.study).exclude(purpose=Round.Purpose.PRACTICE)
    slots = Assignment.objects.filter(round__in=rounds)
    if not slots.filter(coder=None)[COUNTED_SLOTS:].exists():
        codable = codable_slots(member).filter(round__in=rounds)
        if rounds.exclude(confirm=None).exists():
            held = Q(expires_at__isnull=False)
            if not slots.filter(held, coder=member.rater_id).exists() and not codable.filter(OFFERED | held).exists():
                return 0
        return codable.filter(coder=None).values("response").distinct().count()
    rated = Response.everything.filter(study=member.study)
    rated = rated.filter(side_a__isnull=False) if member.study.codebook.on_pairs else rated
    drawn = min(Pick.objects.filter(round__in=rounds).count(), rated.count())
    return drawn - slots.filter(coder=member.rater_id).count()


def list_recent(member: Member) -> list[str]:
    """The keys of the coder's latest answers, oldest first, for going back."""
    ratings = Rating.objects.filter(rater=member.rater_id, source=None).order_by("-id")[:_RECENT]
    responses = list(dict.fromkeys(ratings.values_list("response_id", flat=True)))
    slots = Assignment.objects.filter(response__in=responses, coder=member.rater_id, expires_at=None)
    keys = dict(slots.values_list("response_id", "key"))
    return [key for pk in reversed(responses) if (key := keys.get(pk))]
