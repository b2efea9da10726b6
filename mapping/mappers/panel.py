"""Panels: the strict majority of several mappers."""

from collections.abc import Iterable, Sequence

import numpy as np

from annotation.codebook import Field
from annotation.errors import Refusal
from annotation.labels import FAILED, MISSING, Labels, Ledger
from annotation.labels.columns import Mask
from annotation.labels.finals import find_breaches
from annotation.models import Rater
from annotation.raters import pick_mapper
from mapping.mappers.local import PendingResults, draft_local, make_result, run_local
from mapping.mappers.results import MapperResult, select_responses
from mapping.mappers.versions import MapperRequest, pin
from mapping.models import Mapper, Run

SPLIT = "The members are split: no label has a majority."
BREACH = "The majorities of several fields together break a rule of the codebook."
TOO_FEW = "Too few members gave a label for a majority."


def map_panel(request: MapperRequest, names: Sequence[str]) -> Run:
    ledger = Ledger(request.study)
    members = _pick_members(ledger, request.name, names)
    if request.round_name:
        ledger.round(request.round_name)
    for member in members:
        if not any((ledger.labels(member, field) != MISSING).any() for field in ledger.codebook.fields):
            raise Refusal(f"{ledger.title(member)} has no label under this codebook yet. Run it first.")
    draft = draft_panel(ledger, members)
    return run_local(request, draft, lambda panel: _find_pending(panel, members, request.round_name))


def draft_panel(ledger: Ledger, members: Sequence[Rater]) -> Mapper:
    """A field that most members do not label at all is left out: it would make every response a failure."""
    members = sorted(members, key=pin)
    stored = {mapper.rater_id: mapper for mapper in Mapper.objects.filter(rater__in=members)}
    hashes = [stored[member.pk].hash if member.pk in stored else None for member in members]

    def covers(member: Rater, field: Field) -> bool:
        is_llm = member.pk in stored and stored[member.pk].is_llm
        return is_llm or bool((ledger.labels(member, field) != MISSING).any())

    fields = [f.key for f in ledger.codebook.fields if 2 * sum(covers(m, f) for m in members) > len(members)]
    if not fields:
        raise Refusal("No field is labelled by more than half of these mappers. Choose others.")
    parameters = {"members": list(map(pin, members)), "hashes": hashes, "fields": fields}
    return draft_local(ledger.study, Mapper.Kind.PANEL, parameters)


def count_majority(votes: Labels) -> Labels:
    """For members x responses, the label of more than half of all members, or FAILED. Such a label is the median."""
    middle = np.sort(votes, axis=0)[len(votes) // 2]
    return np.where((middle >= 0) & (2 * (votes == middle).sum(axis=0) > len(votes)), middle, FAILED).astype(np.int16)


def _pick_members(ledger: Ledger, name: str, names: Sequence[str]) -> list[Rater]:
    members = [pick_mapper(ledger.raters, each) for each in names]
    if len(members) < 2:
        raise Refusal("A panel takes at least two mappers. Name another, or repeat an LLM mapper.")
    if len(set(members)) < len(members):
        raise Refusal("A mapper is named twice, and each member has one vote. Name each once.")
    if any(member.name == name for member in members):
        raise Refusal(f"{name!r} is one of the members. Give the panel a name of its own.")
    return sorted(members, key=pin)


def _find_pending(panel: Mapper, members: list[Rater], round_name: str) -> PendingResults:
    """Responses that the panel has not tried, and its failures where the outcome has changed."""
    ledger = Ledger(panel.study)  # read under the lock, so that it holds what an earlier run stored
    responses, fields = ledger.responses, map(ledger.codebook.field, panel.parameters["fields"])
    tallies = {field.key: _Tally(ledger, field, panel.rater, members) for field in fields}
    for rule in (rule for rule in ledger.codebook.rules if set(rule.keys) <= set(tallies)):
        linked = [tallies[key] for key in rule.keys]
        broken = find_breaches(rule, [each.field for each in linked], [each.majority for each in linked])
        for each in linked:
            each.after[broken & (each.before < 0) & (each.after >= 0)] = FAILED
    within = responses.mask_of(select_responses(ledger.study).values_list("id", flat=True).iterator(10_000))
    changed: Mask = np.zeros(len(responses), bool)
    for tally in tallies.values():
        within |= (tally.votes != MISSING).any(axis=0)  # imported labels need no text
        changed |= tally.after != tally.before
    within &= ledger.picked(ledger.round(round_name)) if round_name else True
    done = responses.mask_of(panel.calls.filter(succeeded=True).values_list("response_id", flat=True).iterator(10_000))
    rows, names = np.flatnonzero(within & changed & ~done & ~responses.failed), list(map(pin, members))
    return len(rows), (_read_result(int(responses.ids[row]), int(row), names, tallies.values()) for row in rows)


class _Tally:
    """One field's votes, with the panel's labels before this run and after it. A label that it gave stands."""

    def __init__(self, ledger: Ledger, field: Field, panel: Rater, members: list[Rater]) -> None:
        self.field, self.before = field, ledger.labels(panel, field)
        self.votes: Labels = np.array([ledger.labels(member, field) for member in members])
        self.majority: Labels = np.where(self.before >= 0, self.before, count_majority(self.votes))
        self.majority[~ledger.responses.applies(field)] = MISSING
        self.after = self.majority.copy()


def _read_result(response_id: int, row: int, names: list[str], tallies: Iterable[_Tally]) -> MapperResult:
    values, lines, failure = {}, [], ""
    for tally in (tally for tally in tallies if tally.after[row] != MISSING):
        field, label, given = tally.field, tally.after[row], tally.votes[:, row].tolist()
        values[field.key] = field.outcomes[label] if label >= 0 else None
        words = (field.outcomes[vote] if vote >= 0 else "no label" for vote in given)
        lines.append(f"{field.key}: " + ", ".join(map(" ".join, zip(names, words, strict=True))) + ".")
        if label < 0:
            failure = failure or (BREACH if tally.majority[row] >= 0 else SPLIT if min(given) >= 0 else TOO_FEW)
    return make_result(response_id, values, " ".join(lines), failure)
