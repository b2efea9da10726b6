"""Practice rounds: every coder gets every response, and then sees its right answer."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from annotation.blinding import Viewer, blind, find_decision_orders, has_text
from annotation.codebook import Codebook, Field
from annotation.errors import Conflict
from annotation.labels import Ledger, State
from annotation.labels.columns import Mask, Positions
from annotation.models import Decision, Member, Pick, Rating, Round, Study, User, Waiver
from annotation.studies import changing, log_event, name_last_actor
from annotation.text import count_of, hash_json, storable


def find_practice_pool(ledger: Ledger) -> Mask:
    """Responses with a final label. While there are none, the lead writes the answers, for any that no round needs."""
    answered = ~ledger.responses.failed
    settled = ledger.finals(ledger.codebook.primary).labels >= 0
    return next((rows for rows in (answered & settled, answered & (ledger.demand.coders == 0)) if rows.any()), answered)


def find_answers(ledger: Ledger, rows: Positions) -> Iterator[tuple[int, str, str]]:
    """For `write_picks`. The right answer is the final label as it is now, and the reason is its decision's."""
    answers: dict[int, dict[str, str]] = {row: {} for row in rows.tolist()}
    decisions = defaultdict(list)
    for field in ledger.codebook.fields:
        finals = ledger.sparse_finals(field)
        for place in np.flatnonzero(np.isin(finals.rows, rows) & (finals.labels >= 0)):
            answers[row := int(finals.rows[place])][field.key] = field.decode(finals.labels[place])
            decisions[row].append(finals.decision_ids[place])
    reasons = dict(Decision.objects.filter(version__study=ledger.study).exclude(reason="").values_list("id", "reason"))
    for row, answer in answers.items():
        reason = "\n".join(dict.fromkeys(reasons[pk] for pk in sorted(decisions[row]) if pk in reasons))
        yield int(ledger.responses.ids[row]), json.dumps(answer), reason


def warn_of_overlap(ledger: Ledger, round: Round, picked: Mask) -> list[str]:
    """Practice shows every coder the answer, so no one is left to give such a response the ratings that it lacks."""
    if round.purpose == Round.Purpose.PRACTICE:
        needed = ledger.demand.coders
    elif shown := [ledger.picked(other) for other in ledger.rounds if other.purpose == Round.Purpose.PRACTICE]:
        needed = np.any(shown, axis=0) * round.coders
    else:
        return []
    finals = ledger.finals(ledger.codebook.primary)
    if not (count := int((picked & (finals.given.counts < needed) & (finals.states != State.DECISION)).sum())):
        return []
    return [
        f"A practice round shares {count_of(count, ledger.codebook.unit)} with a round that still needs "
        "ratings for them. No one who has seen the practice answer can give those, "
        "so an adjudicator will have to decide."
    ]


def list_missed(codebook: Codebook, values: dict[str, str], answer: dict[str, str] | None) -> list[str]:
    """The keys of the fields that were answered wrongly."""
    expected = (answer or {}).items()
    return [key for key, code in expected if not _is_right(codebook.find_field(key), values.get(key), code)]


def _is_right(field: Field | None, given: str | None, expected: str) -> bool:
    if not field or given is None:
        return given == expected
    # A mean can fall between the labels, and no coder can do better than the nearest.
    return not field.differs(given, expected) or given in field.list_nearest(expected)


def _mark(codebook: Codebook, values: dict[str, str], answer: dict[str, str]) -> list[bool]:
    """One mark for the fields together, and one for each of an item's own criteria: few would get all of those."""
    missed = set(list_missed(codebook, values, answer))
    own = answer.keys() & {field.key for field in codebook.criteria} if codebook.rubric else set()
    return [key not in missed for key in own] + ([missed <= own] if answer.keys() - own else [])


class Practice(StrEnum):
    """Where a coder stands in a practice round. UNREADY and FAILED hold them back from real work."""

    UNDER_WAY = "under way"
    UNREADY = "waiting for answers"
    FAILED = "below the mark"
    WAIVED = "let through"
    PASSED = "through"


@dataclass(frozen=True)
class PracticeScore:
    round: Round
    coder_id: int
    right: int
    answered: int
    left: int
    unready: bool
    """Some response that the coder has yet to do has no right answer, or there is nothing to show at all."""
    waived: bool = False

    @property
    def state(self) -> Practice:
        if self.left:
            return Practice.UNDER_WAY
        mark = self.round.pass_mark
        if not mark or not (self.unready or (self.answered and self.right / self.answered < mark)):
            return Practice.PASSED
        return Practice.WAIVED if self.waived else Practice.UNREADY if self.unready else Practice.FAILED


def mark_coders(round: Round, coder_ids: list[int]) -> Iterator[PracticeScore]:
    """Only a first try counts, because the answer is shown after it."""
    answers = dict(round.picks.filter(has_text(round.study, "response__")).values_list("response", "answer"))
    ratings = Rating.objects.filter(round=round, rater__in=coder_ids).order_by("-id")
    first: dict[int, dict[int, dict[str, str]]] = defaultdict(dict)
    for coder, pk, values in ratings.values_list("rater", "response", "values"):
        if pk in answers:
            first[coder][pk] = values
    waived = set(round.waivers.values_list("coder", flat=True)) if round.pass_mark else set()
    ready, codebook = sum(map(bool, answers.values())), round.study.codebook
    for coder in coder_ids:
        tried = [_mark(codebook, values, answer) for pk, values in first[coder].items() if (answer := answers[pk])]
        marks = [mark for own in tried for mark in own]
        left, untried = ready - len(tried), len(answers) - len(first[coder])
        yield PracticeScore(round, coder, sum(marks), len(marks), left, not answers or untried > left, coder in waived)


def mark_practice(round: Round, coder_id: int) -> PracticeScore:
    return next(mark_coders(round, [coder_id]))


def list_marks(member: Member) -> list[PracticeScore]:
    rounds = member.study.rounds.filter(purpose=Round.Purpose.PRACTICE).order_by("id")
    return [mark_practice(round, member.rater_id) for round in rounds]


def waive_practice(member: Member, round: Round, *, by: User | None = None) -> None:
    with changing(member.study):
        if Waiver.objects.get_or_create(round=round, coder_id=member.rater_id)[1]:
            log_event(member.study, by, "waived practice", f"{member.user.username} in {round.name}")


@dataclass(frozen=True)
class Solution:
    """A practice response's right answer, as `view_as_author` shows it. A field left out accepts any label."""

    answer: dict[str, str]
    reason: str

    @property
    def stamp(self) -> str:
        return hash_json([self.answer, self.reason])[:16]

    def describe(self, codebook: Codebook) -> str:
        labels = [f"{f.title}: {f.title_of(self.answer[f.key])}." for f in codebook.fields if f.key in self.answer]
        return " ".join([*(labels or ["No label."]), *([f"Reason: {self.reason}"] if self.reason else [])])


def view_as_author(study: Study, response_ids: list[int]) -> Viewer:
    """Where leads write answers, a pair has one order for them all. It is a coin's, so that coders may be told it."""
    return Viewer(study, response_ids, "")


def find_reason_order(study: Study, pick: Pick) -> str | None:
    """The order of sides that a pair's reason was written for, unless its parts differ in that.

    What it still has of a decision's reason is that adjudicator's, and the rest is a lead's.
    """
    if not study.codebook.on_pairs or not pick.reason:
        return None
    decisions = Decision.objects.filter(response=pick.response_id).exclude(reason="")
    orders, found, rest = find_decision_orders(study, decisions), set(), pick.reason.replace("\r\n", "\n")
    reasons = [(decision.reason.replace("\r\n", "\n"), orders[decision.pk]) for decision in decisions]
    for reason in sorted({reason for reason, _ in reasons}, key=lambda reason: (-len(reason), reason)):
        if reason in rest:
            rest = rest.replace(reason, "")
            found |= {order for text, order in reasons if text == reason}
    if rest.strip():
        found.add(view_as_author(study, [pick.response_id]).order(pick.response_id))
    return found.pop() if len(found) == 1 else None


def warn_of_reason(pick: Pick) -> str:
    """For a lead who is about to edit it."""
    study, pk = pick.round.study, pick.response_id
    if pick.reason and (warning := view_as_author(study, [pk]).warn(pk, find_reason_order(study, pick))):
        return f"{warning} If you edit it, write all of it for the order shown here."
    return ""


def read_solution(pick: Pick) -> Solution:
    author = view_as_author(pick.round.study, [pick.response_id])
    return Solution(author.turn_values(pick.response_id, pick.answer or {}), pick.reason)


def set_answer(
    pick: Pick, answer: dict[str, str], reason: str, *, by: User | None = None, stamp: str | None = None
) -> bool:
    """Says whether anything changed. `stamp` is that of the solution shown, which is not saved again if unedited."""
    study, place = pick.round.study, f"{pick.round.name}, response {pick.response.handle:016x}"
    with changing(study, alone=True):
        codebook = blind(study, [pick.response_id])[pick.response_id].narrow(study.codebook)
        given = {key: text for key, text in answer.items() if text}
        study.codebook.refuse_surplus(given, [field.key for field in codebook.fields])
        codes = {key: codebook.field(key).for_decisions.require(text) for key, text in given.items()}
        new = Solution(codes, storable(reason).replace("\r\n", "\n").strip())
        pick.refresh_from_db(fields=["answer", "reason"])
        if new.stamp in (stamp, (old := read_solution(pick)).stamp):
            return False
        if stamp not in (None, old.stamp):
            who = name_last_actor(study, "changed a practice answer", place)
            raise Conflict(who, "this answer", [old.describe(codebook)], old.stamp)
        pick.answer = view_as_author(study, [pick.response_id]).turn_values(pick.response_id, new.answer)
        pick.reason = new.reason
        pick.save(update_fields=["answer", "reason"])
        log_event(study, by, "changed a practice answer", place)
    return True
