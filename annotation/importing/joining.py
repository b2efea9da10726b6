"""Finds which response a row means, once every file is read, and lists the keys that are on one side only."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from django.db.models import Exists, OuterRef

from annotation.blinding import describe_promptless
from annotation.importing.draft import Arm, DraftResponse, ImportDraft
from annotation.matching import fold_label
from annotation.messages import Message, Option
from annotation.models import Item, Response, Study
from annotation.storage.bulk import raw_batches

_TWINS = (
    "New responses beside one that lacks their system, condition or repeat. "
    "If they are the same response, leave that part of the key out or import both files together"
)


def join_responses(draft: ImportDraft, stored: Iterable[DraftResponse]) -> None:
    """Files each response under its item. One with part of its key missing joins the only response that fits."""
    given = draft.arms
    completed = {arm: arm.complete() for arm in given}
    gaps = {arm: tuple(part is None for part in arm) for arm in given}
    given.clear()
    for response in stored:
        _file(draft, response)
    # Fuller keys first, so that the rows with less find them.
    draft.unplaced.sort(key=lambda response: gaps[response.arm])
    for gap, responses in groupby(draft.unplaced, key=lambda response: gaps[response.arm]):
        known = {tuple(None if hide else part for part, hide in zip(arm, gap, strict=True)) for arm in draft.arms}
        for response in responses:
            matches = _find_matches(draft, response, completed[response.arm]) if response.arm in known else []
            if len(matches) > 1:
                _refuse_ambiguity(draft, response, matches)
            if matches:
                _merge(draft, response, matches[0], sure=len(matches) == 1)
            else:
                response.arm = completed[response.arm]
                _file(draft, response)
    draft.unplaced.clear()
    _notice_twins(draft)
    _notice_lookalikes(draft)


def _file(draft: ImportDraft, response: DraftResponse) -> None:
    draft.arms[response.arm][response.item] = response
    response.item.responses.append(response)


def _find_matches(draft: ImportDraft, response: DraftResponse, completed: Arm) -> list[DraftResponse]:
    arm = response.arm
    if arm.system and (exact := draft.arms.get(completed, {}).get(response.item)):
        return [exact]
    if None not in arm:
        return []
    return [
        other
        for other in response.item.responses
        if all(part in (None, theirs) for part, theirs in zip(arm, other.arm, strict=True))
    ]


def _refuse_ambiguity(draft: ImportDraft, response: DraftResponse, matches: list[DraftResponse]) -> None:
    index = next(n for n in range(len(Arm._fields)) if len({match.arm[n] for match in matches}) > 1)
    item = draft.findings.name_item(response.item.key)
    role, values = Arm._fields[index], sorted({match.arm[index] or "" for match in matches})
    message = Message(
        f"{item} has {len(matches)} responses, and this row does not say which it means. Name its {role} ",
        Option(
            f"with --set {role}=VALUE or --column {role}=COL", "under “Same for every row”, or give a column that role"
        ),
        f". Known: {', '.join(map(repr, values[:10]))}.",
    )
    draft.findings.add_problem(message, response.place, "item")


def _merge(draft: ImportDraft, response: DraftResponse, target: DraftResponse, *, sure: bool) -> None:
    if not sure or response.place is None:
        return
    response.joined = target
    if response.arm.system and response.arm.complete() != target.arm:
        remark = "Rows with no condition or repeat that joined their system's only response"
        draft.findings.add_notice(remark, draft.name_response(target))
    if target.place is None:
        target.place, target.text, target.failure = response.place, response.text, response.failure
        target.attributes = response.attributes
    else:
        draft.fill_answer(target, draft.spool.get(response.text), response.failure, response.place)
        draft.fill_attributes(target, draft.spool.get(response.attributes))


def _notice_twins(draft: ImportDraft) -> None:
    for arm, responses in draft.arms.items():
        vaguer = {
            Arm(system, condition, repeat).complete()
            for system in (arm.system, None)
            for condition in (arm.condition, None)
            for repeat in (arm.repeat, None)
        }
        others = [draft.arms[other] for other in vaguer - {arm} if other in draft.arms]
        for item, response in responses.items() if others else ():
            if not response.pk and any(item in other and other[item].pk for other in others):
                draft.findings.add_notice(_TWINS, draft.name_response(response))


def _notice_lookalikes(draft: ImportDraft) -> None:
    for index, role in enumerate(Arm._fields):
        seen: dict[str, str] = {}
        for name in dict.fromkeys(arm[index] or "" for arm in draft.arms):
            other = seen.setdefault(fold_label(name.rstrip(".")), name)
            if other != name:
                draft.findings.add_notice(f"Spellings of a {role} that look alike, kept apart", f"{other!r}, {name!r}")


def notice_unmatched(study: Study, draft: ImportDraft) -> None:
    notice = draft.findings.add_notice
    if Item.objects.filter(study=study).exists():
        for item in draft.items.values():
            if not item.pk and (item.responses or not item.turns):
                notice("Items that the study did not have, now added", repr(item.key[:80]))
    _notice_textless(study, draft)
    _notice_promptless(study, draft)
    states = list(_list_states(study, draft))
    for index, remark in ((1, "Items left without gold"), (2, "Items with no response")):
        if any(state[index] for state in states):
            for state in states:
                if not state[index]:
                    notice(remark, repr(state[0][:80]))


def _notice_promptless(study: Study, draft: ImportDraft) -> None:
    lacking = [item for item in draft.items.values() if not item.turns and any(r.text for r in item.responses)]
    if any(item.pk for item in lacking):
        empty = {pk for batch in raw_batches(study.items.filter(turns=[]).values_list("id")) for (pk,) in batch}
        lacking = [item for item in lacking if not item.pk or item.pk in empty]
    if count := sum(bool(response.text) for item in lacking for response in item.responses):
        tried = next(filter(None, (adviser.name_prompt() for adviser in draft.findings.advisers)), None)
        draft.findings.add_notice(describe_promptless(count, tried))


def _list_states(study: Study, draft: ImportDraft) -> Iterator[tuple[str, bool, bool]]:
    """Each item's key, and whether it will have gold and a response."""
    answered = Exists(Response.objects.filter(item=OuterRef("pk")))
    query = Item.objects.filter(study=study).annotate(answered=answered).order_by("id")
    for batch in raw_batches(query.values_list("key", "gold", "answered")):
        for key, gold, has_response in batch:
            item = draft.items.get(key)
            yield key, gold != "[]" or bool(item and item.gold), bool(has_response or (item and item.responses))
    yield from ((item.key, bool(item.gold), bool(item.responses)) for item in draft.items.values() if not item.pk)


def _notice_textless(study: Study, draft: ImportDraft) -> None:
    """In a study of labels alone, no response has text, and that is worth no notice."""
    textless = [response for response in draft.responses() if not (response.pk or response.text or response.failure)]
    if textless and (
        any(response.text for response in draft.responses())
        or Response.objects.filter(study=study).exclude(text="").exists()
    ):
        for response in textless:
            title = draft.name_response(response)
            draft.findings.add_notice("New responses with no text, which no one can code yet", title)
