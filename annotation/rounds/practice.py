"""Practice rounds: every coder gets every response, and then sees its right answer."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from annotation.blinding import has_text
from annotation.labels import Ledger
from annotation.labels.columns import Mask, Positions
from annotation.models import Decision, Member, Pick, Rating, Round, User, Waiver
from annotation.studies import changing, log_event, require_open
from annotation.text import storable


def find_practicable(ledger: Ledger) -> Mask:
    """Responses with a final label. While there are none, any will do, and the lead writes the answers."""
    settled = (ledger.finals(ledger.codebook.scored).labels >= 0) & ~ledger.responses.failed
    return np.asarray(settled if settled.any() else ~ledger.responses.failed)


def write_answers(ledger: Ledger, round: Round, rows: Positions) -> None:
    """The right answer is the final label as it is now, and the reason is its decision's."""
    for row in rows.tolist():
        finals = [(field, ledger.finals(field)) for field in ledger.codebook.fields]
        answer = {field.key: field.outcomes[final.labels[row]] for field, final in finals if final.labels[row] >= 0}
        decisions = Decision.objects.filter(pk__in=[final.decision_ids[row] for _, final in finals]).exclude(reason="")
        reason = "\n".join(dict.fromkeys(decisions.order_by("id").values_list("reason", flat=True)))
        Pick.objects.filter(round=round, response_id=ledger.responses.ids[row]).update(answer=answer, reason=reason)


def is_right(values: dict[str, str], answer: dict[str, str] | None) -> bool:
    return all(values.get(key) == code for key, code in (answer or {}).items())


class Practice(StrEnum):
    """Where a coder stands in a practice round. UNREADY and FAILED hold them back from real work."""

    UNDER_WAY = "under way"
    UNREADY = "waiting for answers"
    FAILED = "below the mark"
    WAIVED = "let through"
    PASSED = "through"


@dataclass(frozen=True)
class Mark:
    round: Round
    coder_id: int
    right: int
    answered: int
    left: int
    unready: bool
    """Some response that the coder has yet to do has no right answer, or there is nothing to show at all."""

    @cached_property
    def waived(self) -> bool:
        return self.round.waivers.filter(coder=self.coder_id).exists()

    @property
    def state(self) -> Practice:
        if self.left:
            return Practice.UNDER_WAY
        mark = self.round.pass_mark
        if not mark or not (self.unready or (self.answered and self.right / self.answered < mark)):
            return Practice.PASSED
        return Practice.WAIVED if self.waived else Practice.UNREADY if self.unready else Practice.FAILED


def mark_practice(round: Round, coder_id: int) -> Mark:
    """Only a first try counts, because the answer is shown after it."""
    ratings = Rating.objects.filter(round=round, rater_id=coder_id).order_by("-id")
    first = dict(ratings.values_list("response_id", "values"))
    answers = dict(round.picks.filter(has_text(round.study, "response__")).values_list("response_id", "answer"))
    marks = [is_right(first[pk], answer) for pk, answer in answers.items() if answer and pk in first]
    untried = [bool(answer) for pk, answer in answers.items() if pk not in first]
    return Mark(round, coder_id, sum(marks), len(marks), sum(untried), unready=not (answers and all(untried)))


def list_marks(member: Member) -> list[Mark]:
    rounds = member.study.rounds.filter(purpose=Round.Purpose.PRACTICE).order_by("id")
    return [mark_practice(round, member.rater_id) for round in rounds]


def waive_practice(member: Member, round: Round, *, by: User | None = None) -> None:
    with changing(member.study):
        if Waiver.objects.get_or_create(round=round, coder_id=member.rater_id)[1]:
            log_event(member.study, by, "waived practice", f"{member.user.username} in {round.name}")


def set_answer(pick: Pick, answer: dict[str, str], reason: str, *, by: User | None = None) -> None:
    """A field left empty accepts any label."""
    study = pick.round.study
    require_open(study)
    pick.answer = {key: study.codebook.field(key).require(text) for key, text in answer.items() if text}
    pick.reason = storable(reason).strip()
    pick.save()
    log_event(study, by, "changed a practice answer", pick.round.name)
