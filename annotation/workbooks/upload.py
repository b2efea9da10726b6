"""Stores a returned workbook's answers."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from annotation.coding.answers import Answer, Claim, find_claim, find_last_rating, save_answer, skip_assignment
from annotation.coding.claims import release, take_turn
from annotation.models import Assignment, Exposure, Member, Rating, Release, Standing, Study, User
from annotation.pacing import Pacer
from annotation.storage.bulk import in_batches
from annotation.studies import log_event, require_open
from annotation.text import count_of
from annotation.wholeness import is_whole
from annotation.workbooks.holds import BATCH, count_out
from annotation.workbooks.read import Returned, read_workbook

_ROUTINE = {"skipped": "skipped", "unchanged": "already stored", "held": "still held for them"}
_WARNINGS = {
    "surplus": "Kept as surplus, and not counted, because others had taken their places by now: {}.",
    "uncounted": "Kept but not counted, because the coder has seen systems, gold or other labels: {}.",
    "outdated": "Kept under the earlier codebook, and free to be coded again, because its labels have changed: {}.",
    "differing": (
        "Not stored, because the coder has a different answer from the desk or another upload: {}. "
        "If this file is the newer, load it again and ask to replace stored answers."
    ),
    "fixed": "Not skipped, because the label that the coder gave can no longer be withdrawn: {}.",
}


@dataclass(frozen=True)
class Summary:
    """Counts only, so that uploading unblinds no one."""

    coder: str
    counts: Counter[str]

    @property
    def headline(self) -> str:
        rest = [f"{self.counts[outcome]:,} {words}" for outcome, words in _ROUTINE.items() if self.counts[outcome]]
        return f"{self.coder}: {', '.join([count_of(self.counts['stored'], 'answer') + ' stored', *rest])}."

    @property
    def warnings(self) -> list[str]:
        counts = self.counts
        return [text.format(count_of(counts[kind], "answer")) for kind, text in _WARNINGS.items() if counts[kind]]


def load_workbook(
    study: Study, path: Path, *, name: str | None = None, replace: bool = False, by: User | None = None
) -> Summary:
    """Checks the whole file, then writes in short transactions. If that is cut short, loading again finishes it."""
    require_open(study)
    returned = read_workbook(study, path, name)
    member, as_downloaded = returned.member, _recall_member(returned)
    counts: Counter[str] = Counter()
    pacer = Pacer(study)
    for batch in in_batches(returned.answers.items(), BATCH):
        with pacer.transaction():
            take_turn(member)
            counts.update(_store(member, as_downloaded, key, answer, replace) for key, answer in batch)
    changed = counts.keys() - {"unchanged", "differing", "fixed"}
    summary = Summary(member.user.username, counts + Counter(held=count_out(member)))
    if changed:
        log_event(study, by, "uploaded a workbook", " ".join([summary.headline, *summary.warnings]))
    return summary


def _recall_member(returned: Returned) -> Member:
    """The coder, in their study as it stood at the download: a rating belongs to the codebook it was made with."""
    member = Member.objects.select_related("study").get(pk=returned.member.pk)
    member.study.version = returned.version
    return member


def _store(member: Member, as_downloaded: Member, key: str, answer: Answer | str, replace: bool) -> str:
    """Gives the outcome. A row was unanswered when downloaded, so a stored answer may well be the newer."""
    claim = find_claim(member, key, lock=True)
    held = claim.slot and claim.slot.expires_at
    ratings = filter(None, (find_last_rating(member, claim), find_last_rating(as_downloaded, claim)))
    last = max(ratings, key=lambda rating: rating.pk, default=None)
    skips = Release.objects.filter(response=claim.response_id, coder=member.rater_id, cause=Release.Cause.SKIPPED)
    stored = Answer(last.values, last.note, last.unsure) if last and last.values else None
    skipped = not stored and skips.exists()
    if stored == answer or (skipped and isinstance(answer, str)):
        if not held or as_downloaded.study.version.pk not in member.study.pooled_versions:
            return "unchanged"
    elif (stored or skipped) and not replace:
        return "differing"
    if isinstance(answer, Answer):
        return _store_labels(member, as_downloaded, claim, answer)
    if stored and not held and not _can_withdraw(member, claim):
        return "fixed"
    skip_assignment(member, key, answer)
    return "skipped"


def _can_withdraw(member: Member, claim: Claim) -> bool:
    exposures = Exposure.objects.filter(response=claim.response_id, coder=member.rater_id)
    return bool(claim.slot) and not member.unblinded_at and not exposures.exists()


def _store_labels(member: Member, as_downloaded: Member, claim: Claim, answer: Answer) -> str:
    was_done = claim.slot and not claim.slot.expires_at
    rating = save_answer(as_downloaded, claim.key, answer)[1]
    if rating.seconds is not None:  # guessed from a hold that was about to end
        Rating.objects.filter(pk=rating.pk).update(seconds=None)
    if rating.standing != Standing.INDEPENDENT:
        return "surplus" if rating.standing == Standing.SURPLUS else "uncounted"
    if Rating.objects.filter(is_whole(member.study), pk=rating.pk).exists():
        return "stored"
    if not was_done:
        for slot in Assignment.objects.filter(key=claim.slot.key if claim.slot else claim.key):
            release(slot, Release.Cause.UNCOUNTED)
    return "outdated"
