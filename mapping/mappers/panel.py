"""Panels: the strict majority of several mappers, or the mean of their numbers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby

import numpy as np

from annotation.codebook import CriterionField, Field, Rule
from annotation.codebook.votes import Votes
from annotation.errors import Refusal
from annotation.labels import FAILED, MISSING, Labels, Ledger
from annotation.labels.columns import Mask
from annotation.labels.finals import find_breaches
from annotation.models import Rater
from annotation.names import pick_mapper
from mapping.mappers.local import PendingResults, draft_local, make_result, run_local
from mapping.mappers.results import MapperResult, select_responses
from mapping.mappers.versions import MapperRequest, pin
from mapping.models import Mapper, Run

SPLIT = "The members are split: no label has a majority."
BREACH = "The majorities of several fields together break a rule of the codebook."
TOO_FEW = "Too few members gave a label for a majority."
APART = "The members' numbers are further apart than the tolerance, or only some gave no answer."
NO_MEAN = "A member has given no number, and a mean takes them all."


def map_panel(request: MapperRequest, names: Sequence[str]) -> Run:
    ledger = Ledger(request.study)
    members = _pick_members(ledger, request.name, names)
    if request.round_name:
        ledger.round(request.round_name)
    for member, labelled in zip(members, _find_labelled(ledger, members), strict=True):
        if not labelled.any():
            raise Refusal(f"{ledger.title(member)} has no label under this codebook yet. Run it first.")
    draft = draft_panel(ledger, members)
    return run_local(request, draft, lambda panel: _find_pending(panel, members, request.round_name))


def draft_panel(ledger: Ledger, members: Sequence[Rater]) -> Mapper:
    """A field that most members do not label at all is left out: it would make every response a failure."""
    members = sorted(members, key=pin)
    stored = {mapper.rater_id: mapper for mapper in Mapper.objects.filter(rater__in=members)}
    hashes = [stored[member.pk].hash if member.pk in stored else None for member in members]
    covers = _find_labelled(ledger, members)
    covers[[member.pk in stored and stored[member.pk].is_llm for member in members]] = True
    # A rubric is one thing: a later item may have more criteria than any so far.
    own = np.array([isinstance(field, CriterionField) for field in ledger.codebook.fields])
    covers[:, own] = covers[:, own].any(axis=1, keepdims=True)
    counts = zip(ledger.codebook.fields, covers.sum(axis=0), strict=True)
    fields = [field.key for field, count in counts if 2 * count > len(members)]
    if not fields:
        raise Refusal("No field is labelled by more than half of these mappers. Choose others.")
    parameters = {"members": list(map(pin, members)), "hashes": hashes, "fields": fields}
    return draft_local(ledger.study, Mapper.Kind.PANEL, parameters)


def count_majority(field: Field, votes: Labels) -> Labels:
    """For members x responses, what they settle on as coders would, or FAILED.

    No vote that is still to come could change it, so a label takes more than half of all members, and a mean takes all.
    """
    given = votes >= 0
    values, agreeing = field.settle(Votes(given.nonzero()[1], votes[given], votes.shape[1]))
    wins = agreeing == len(votes) if field.averages else 2 * agreeing > len(votes)
    return np.where(wins, values, FAILED).astype(votes.dtype)


def _pick_members(ledger: Ledger, name: str, names: Sequence[str]) -> list[Rater]:
    members = [pick_mapper(ledger.raters, each) for each in names]
    if len(members) < 2:
        raise Refusal("A panel takes at least two mappers. Name another, or repeat an LLM mapper.")
    if len(set(members)) < len(members):
        raise Refusal("A mapper is named twice, and each member has one vote. Name each once.")
    if any(member.name == name for member in members):
        raise Refusal(f"{name!r} is one of the members. Give the panel a name of its own.")
    return sorted(members, key=pin)


def _find_labelled(ledger: Ledger, members: Sequence[Rater]) -> Mask:
    """Members x fields: whether the member has tried the field at all."""
    given = ledger.sparse_labels(ledger.codebook.fields, members)
    labelled = np.zeros((len(members), len(ledger.codebook.fields)), bool)
    labelled[given.raters, given.fields] = True
    return labelled


class _FieldVotes:
    """For the `rows` that a field applies to: the votes, and the panel's labels before this run and after it."""

    def __init__(self, ledger: Ledger, field: Field, panel: Rater, members: list[Rater]) -> None:
        self.field, self.rows = field, ledger.responses.select(field.only)
        given = ledger.sparse_labels([field], [panel, *members])
        labels = np.full((1 + len(members), len(self.rows)), MISSING, field.dtype)
        labels[given.raters, self.rows.searchsorted(given.rows)] = given.values
        self.before, self.votes = labels[0], labels[1:]
        self.majority = np.where(self.before >= 0, self.before, count_majority(field, self.votes))  # its label stands
        self.after = self.majority.copy()


def _find_pending(panel: Mapper, members: list[Rater], round_name: str) -> PendingResults:
    """Responses that the panel has not tried, and its failures where the outcome has changed."""
    ledger = Ledger(panel.study)  # read under the lock, so that it holds what an earlier run stored
    responses, fields = ledger.responses, map(ledger.codebook.field, panel.parameters["fields"])
    votes = {field.key: _FieldVotes(ledger, field, panel.rater, members) for field in fields}
    for rule in ledger.codebook.rules:
        if all(key in votes for key in rule.keys):
            _fail_breaches(rule, [votes[key] for key in rule.keys])
    within = responses.mask_of(select_responses(ledger.study).values_list("id", flat=True).iterator(10_000))
    changed = np.zeros(len(responses), bool)
    for each in votes.values():
        within[each.rows] |= (each.votes != MISSING).any(axis=0)  # imported labels need no text
        changed[each.rows] |= each.after != each.before
    within &= ledger.picked(ledger.round(round_name)) if round_name else True
    done = responses.mask_of(panel.calls.filter(succeeded=True).values_list("response_id", flat=True).iterator(10_000))
    pending, names = within & changed & ~done & ~responses.failed, list(map(pin, members))
    by_row = _group_by_row(list(votes.values()), pending)
    return int(pending.sum()), (_read_result(int(responses.ids[row]), names, own) for row, own in by_row)


def _fail_breaches(rule: Rule, linked: list[_FieldVotes]) -> None:
    rows = reduce(np.intersect1d, (each.rows for each in linked))
    majorities = [each.majority[each.rows.searchsorted(rows)] for each in linked]
    broken = rows[find_breaches(rule, [each.field for each in linked], majorities)]
    for each in linked:
        each.after[np.isin(each.rows, broken) & (each.before < 0)] = FAILED


def _group_by_row(votes: list[_FieldVotes], pending: Mask) -> Iterator[tuple[int, list[tuple[_FieldVotes, int]]]]:
    """Each pending row, with the fields that apply to it and its place among the rows of each."""
    rows = np.concatenate([each.rows for each in votes])
    fields = np.arange(len(votes)).repeat([len(each.rows) for each in votes])
    places = np.concatenate([np.arange(len(each.rows)) for each in votes])
    order = np.argsort(rows, kind="stable")
    for row, entries in groupby(order[pending[rows[order]]], key=lambda entry: int(rows[entry])):
        yield row, [(votes[fields[entry]], places[entry]) for entry in entries]


def _read_result(response_id: int, names: list[str], fields: Iterable[tuple[_FieldVotes, int]]) -> MapperResult:
    values, lines, failure = {}, [], ""
    for each, place in fields:
        field, label, given = each.field, each.after[place], each.votes[:, place].tolist()
        values[field.key] = field.decode(label) if label >= 0 else None
        words = (field.decode(vote) if vote >= 0 else "no label" for vote in given)
        name = field.title if isinstance(field, CriterionField) else field.key
        lines.append(f"{name}: " + ", ".join(map(" ".join, zip(names, words, strict=True))) + ".")
        if label < 0:
            split, lacking = (APART, NO_MEAN) if field.averages else (SPLIT, TOO_FEW)
            failure = failure or (BREACH if each.majority[place] >= 0 else split if min(given) >= 0 else lacking)
    return make_result(response_id, values, " ".join(lines), failure)
