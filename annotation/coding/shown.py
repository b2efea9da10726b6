"""Which version of the codebook a coder was shown, for a client that does not say."""

from contextlib import suppress

from django.utils import timezone

from annotation.coding.claims import HOLD, Claim, find_claim, take_turn
from annotation.errors import Frozen, Refusal
from annotation.models import CodebookVersion, Member, Rating, Study
from annotation.studies import changing


def find_version(study: Study, number: int) -> CodebookVersion:
    if version := next((version for version in study.history if version.number == number), None):
        return version
    raise Refusal(f"The codebook has no version {number}. Send the `codebook_version` that came with the assignment.")


def find_shown(member: Member, claim: Claim, ratings: list[Rating]) -> CodebookVersion:
    """`ratings` are the coder's own of this response, newest first.

    Release 1 kept no record. There a doubt goes to the earlier version, since at worst the response is coded again.
    """
    study, record = member.study, claim.record
    if record.shown:
        return find_version(study, record.shown)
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
        with suppress(Frozen), changing(member.study):
            take_turn(member)
            claim = find_claim(member, key, lock=True)
            claim.record.shown = number
            claim.record.save(update_fields=["shown"])
    return claim
