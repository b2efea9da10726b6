"""Stores a returned workbook's answers."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from annotation.coding.answers import Answer, OwnRatings, save_answer, skip_assignment
from annotation.coding.claims import Claim, find_claim, take_turn
from annotation.models import CodebookVersion, Exposure, Member, Release, Standing, Study, User
from annotation.pacing import Pacer
from annotation.storage.bulk import in_batches
from annotation.studies import log_event, require_open
from annotation.text import count_of
from annotation.workbooks.holds import BATCH, count_out
from annotation.workbooks.read import read_workbook

_OUTCOMES: dict[str, str] = {Standing.INDEPENDENT: "stored", Standing.SURPLUS: "surplus"}
_ROUTINE = {"skipped": "skipped", "unchanged": "already stored", "held": "still held for them"}
_WARNINGS = {
    "surplus": "Kept as surplus, and not counted, because others had taken their places by now: {}.",
    "uncounted": "Kept but not counted, because the coder has seen systems, gold or other labels: {}.",
    "outdated": "Kept under the earlier codebook, and free to be coded again, because its labels have changed: {}.",
    "superseded": "Kept but not counted, because the coder has answered under the present codebook: {}.",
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
    member = returned.member
    counts: Counter[str] = Counter()
    pacer = Pacer(study)
    for batch in in_batches(returned.answers.items(), BATCH):
        with pacer.transaction():
            # Read again, since the codebook may change between two batches.
            member = Member.objects.select_related("study", "user").get(pk=member.pk)
            take_turn(member)
            counts.update(_store(member, returned.version, key, answer, replace) for key, answer in batch)
    changed = counts.keys() - {"unchanged", "differing", "fixed"}
    summary = Summary(member.user.username, counts + Counter(held=count_out(member)))
    if changed:
        log_event(study, by, "uploaded a workbook", " ".join([summary.headline, *summary.warnings]))
    return summary


def _store(member: Member, version: CodebookVersion, key: str, answer: Answer | str, replace: bool) -> str:
    """Gives the outcome. A row was unanswered when downloaded, so a stored answer may well be the newer."""
    claim = find_claim(member, key, lock=True)
    own = OwnRatings(member, claim)
    twin = own.under(version)
    if twin and twin not in own.whole and isinstance(answer, Answer) and answer.repeats(twin):
        return "unchanged"
    last = own.current or twin
    skips = Release.objects.filter(response=claim.response_id, coder=member.rater_id, cause=Release.Cause.SKIPPED)
    stored = Answer(last.values, last.note, last.unsure) if last and last.values else None
    skipped = not stored and skips.exists()
    if stored == answer or (skipped and isinstance(answer, str)):
        if not claim.held:
            return "unchanged"
    elif (stored or skipped) and not replace:
        return "differing"
    if isinstance(answer, Answer):
        saved = save_answer(member, key, answer, shown=version.number, offline=True)
        return saved.late or _OUTCOMES.get(saved.rating.standing, "uncounted")
    if stored and not claim.held and not _can_withdraw(member, claim):
        return "fixed"
    skip_assignment(member, key, answer)
    return "skipped"


def _can_withdraw(member: Member, claim: Claim) -> bool:
    exposures = Exposure.objects.filter(response=claim.response_id, coder=member.rater_id)
    return bool(claim.slot) and not member.unblinded_at and not exposures.exists()
