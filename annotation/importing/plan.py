"""What an import will write, found by comparing its draft with the study. A blank is filled; nothing else changes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q

from annotation.codebook import Codebook
from annotation.importing.doubts import offer_panel
from annotation.importing.draft import (
    Arm,
    Clash,
    DraftItem,
    DraftPair,
    DraftRater,
    DraftResponse,
    ImportDraft,
    RoundDemand,
    encode_json,
    merge_answer,
    merge_attributes,
    merge_plain,
    merge_rubric,
    merge_turns,
    same_text,
)
from annotation.importing.findings import ImportSummary
from annotation.importing.grades import check_stored_grades, mark_rubric
from annotation.importing.joining import join_responses
from annotation.importing.options import SIDES, name_panel
from annotation.importing.pair_joining import join_pairs
from annotation.matching import fold_name
from annotation.messages import Message, Option
from annotation.models import Assignment, Decision, Item, Rating, Response, Round, Study
from annotation.models.data import read_attribute, select_subjects
from annotation.reasoning import split_reasoning
from annotation.storage.bulk import in_batches, raw_batches

_BATCH = 900
_ITEM_COLUMNS = ("case", "split", "gold", "turns", "rubric", "attributes")
_NO_RUBRIC = "Items with no rubric, which have no grades or score until a column `rubric` gives one"
_ONLY_REASONING = Message(
    " They differ only in the reasoning before them. Undo the earlier import, or make the same choice of ",
    Option("--reasoning-apart.", "“Keep reasoning from raters”."),
)
_FILL_THE_SIDE = Message(
    " Check its system's name and fill it in, or remove the row. If the system gave no answer, ",
    Option("give --empty-is-no-answer.", "tick “A blank response is no answer”."),
)
_WHICH_FAILED = (
    "a generation failed, but the row does not say on which side, and that decides who wins. "
    "Say so in columns generation_failed_a and generation_failed_b."
)


class PlannedFill(NamedTuple):
    item_id: int | None
    response_id: int | None
    column: str
    value: int
    """In the spool."""


class DeclaredSample(NamedTuple):
    name: str
    responses: set[DraftResponse]
    strata: Sequence[str]


@dataclass
class ImportPlan:
    draft: ImportDraft
    round: Round | None
    fills: list[PlannedFill] = field(default_factory=list)
    raters: list[DraftRater] = field(default_factory=list)
    """Each with only the answers to append."""
    rounds: dict[RoundDemand, list[DraftResponse]] = field(default_factory=dict)
    """The rounds to recreate, with their picks."""
    slots: dict[int, list[DraftRater]] = field(default_factory=lambda: defaultdict(list))
    """By response id, the coders whose new rating counts toward `round`."""
    sample: DeclaredSample | None = None


def compare_rows(study: Study, plan: ImportPlan, summary: ImportSummary) -> None:
    draft = plan.draft
    stored = {}
    for batch in raw_batches(Item.objects.filter(study=study).values_list("id", "key")):
        for pk, key in batch:
            if item := draft.items.get(key):
                item.pk = pk
                stored[pk] = item
    join_responses(draft, _load_responses(study, stored))
    if study.codebook.on_pairs:
        pairs = select_subjects(study).values_list("id", "side_a", "side_b")
        join_pairs(draft, (row for batch in raw_batches(pairs) for row in batch) if stored else ())
    draft.arms.clear()
    summary.counts["items"]["new"] = len(draft.items) - len(stored)
    for ids in in_batches(stored, _BATCH):
        query = Item.everything.filter(id__in=ids).values_list("id", *_ITEM_COLUMNS)
        for pk, *columns in (row for batch in raw_batches(query) for row in batch):
            summary.counts["items"][_compare_item(plan, stored[pk], study.codebook, *columns)] += 1
    for ids in in_batches((fill.item_id for fill in plan.fills if fill.item_id and fill.column == "rubric"), _BATCH):
        check_stored_grades(late := {pk: stored[pk] for pk in ids}, draft.findings)
        if study.codebook.non_criteria:
            _refuse_late_rubrics(plan, late)
    for item in draft.items.values():
        if not item.pk:
            _note_parts(draft, item, study.codebook, draft.spool.get(item.rubric), None)
    summary.counts["responses"]["new"] = sum(not response.pk for response in draft.responses())
    for responses in in_batches((response for response in draft.responses() if response.pk), _BATCH):
        _compare_responses(plan, responses, summary)
    for some in in_batches(draft.pairs.values(), _BATCH // 2):
        _check_sides(draft, some)
        _compare_pairs(plan, some, summary)


def _refuse_late_rubrics(plan: ImportPlan, items: dict[int, DraftItem]) -> None:
    """A coder who has answered the other fields is not asked again, so the round could never be finished."""
    done = Assignment.objects.filter(coder__isnull=False, expires_at=None, response__item__rubric=[])
    for pk in sorted(set(done.filter(response__item__in=items).values_list("response__item", flat=True))):
        plan.draft.findings.add_problem(
            f"{plan.draft.findings.name_item(items[pk].key)} was coded in a round while it had no rubric, and "
            "coders are not asked twice. Leave its rubric out, or give the item a new id.",
            items[pk].place,
            "rubric",
        )


def _load_responses(study: Study, items: dict[int, DraftItem]) -> Iterator[DraftResponse]:
    arms: dict[Arm, Arm] = {}
    query = Response.objects.filter(study=study, side_a=None).values_list("id", "item_id", *Arm._fields)
    for batch in raw_batches(query) if items else ():
        for pk, item_id, *parts in batch:
            if item := items.get(item_id):
                arm = Arm(*parts)
                yield DraftResponse(item, arms.setdefault(arm, arm), None, pk)


def _compare_item(plan: ImportPlan, item: DraftItem, codebook: Codebook, *stored: str) -> str:
    draft, (case, split, gold, turns, rubric, attributes) = plan.draft, stored
    codes = json.loads(gold)
    # The codebook may have been reordered since.
    gold = item.gold if set(codes) == set(json.loads(item.gold or "[]")) else encode_json(codes) if codes else ""
    changes = {"attributes": (attributes, draft.merge_attributes(attributes, draft.spool.get(item.attributes)))}
    for column, old in (("case", case), ("split", split), ("gold", gold)):
        try:
            changes[column] = (old, merge_plain(old, getattr(item, column)))
        except Clash:
            _refuse_item(plan, item, column, f"the {column} {old[:80]}, not {getattr(item, column)[:80]}")
    try:
        changes["turns"] = (turns, merge_turns(turns, draft.spool.get(item.turns)))
    except Clash:
        _refuse_item(plan, item, "prompt", "another prompt")
    try:
        changes["rubric"] = (rubric, merge_rubric(rubric, draft.spool.get(item.rubric)))
        _note_parts(draft, item, codebook, changes["rubric"][1], changes["attributes"][1])
    except Clash:
        _refuse_item(plan, item, "rubric", "another rubric")
    if codebook.panels and item.attributes:
        differing = set(map(fold_name, merge_attributes(attributes, draft.spool.get(item.attributes))[1]))
        for name in (panel.attribute for panel in codebook.panels if fold_name(panel.attribute) in differing):
            _refuse_item(plan, item, name_panel(name), f"another {name}")
    return _stage(plan, item.pk, None, changes)


def _note_parts(draft: ImportDraft, item: DraftItem, codebook: Codebook, rubric: str, attributes: str | None) -> None:
    """Of the rubric and the attributes that the item will have, which for a new one are the draft's."""
    if codebook.rubric:
        item.marks = mark_rubric(json.loads(rubric or "[]"))
        if not item.marks:
            draft.findings.add_notice(_NO_RUBRIC, repr(item.key[:80]))
    if codebook.panels:
        own = json.loads(attributes or draft.spool.get(item.attributes) or "{}")
        for panel in (panel for panel in codebook.panels if not read_attribute(own, panel.attribute)):
            cause = f"Items with no {panel.attribute!r}, so raters will not see “{panel.title}”; "
            remark = Message(cause, "if a column of another name has it, ", offer_panel(panel, "COL"))
            draft.findings.add_notice(remark, repr(item.key[:80]))


def _refuse_item(plan: ImportPlan, item: DraftItem, role: str, stored: str) -> None:
    plan.draft.findings.add_problem(
        f"{plan.draft.findings.name_item(item.key)} is stored with {stored}. An import only fills blanks: "
        "correct the file, or give the item a new id.",
        item.place,
        role,
    )


def _compare_responses(plan: ImportPlan, responses: list[DraftResponse], summary: ImportSummary) -> None:
    draft = plan.draft
    filling = {r.pk: r for r in responses if r.text or r.failure or r.attributes}
    summary.counts["responses"]["unchanged"] += len(responses) - len(filling)
    query = Response.everything.filter(id__in=list(filling) or [0]).values_list("id", "text", "failure", "attributes")
    for pk, text, failure, attributes in (row for batch in raw_batches(query) for row in batch):
        response = filling[pk]
        title = draft.name_response(response)
        try:
            new_text, new_failure = merge_answer((text, failure), (draft.spool.get(response.text), response.failure))
        except Clash:
            message = f"the response to {title} is stored with another text, which is never replaced."
            answers = (split_reasoning(each).answer for each in (text, draft.spool.get(response.text)))
            remedy = _ONLY_REASONING if same_text(*answers) else draft.tell_apart
            draft.findings.add_problem(message + remedy, response.place, "response")
            continue
        if response.failure and not new_failure:
            draft.findings.add_notice("Failed generations left out, as the response has a text", title)
        if failure and not new_failure:
            _check_retry(plan, response, had_text=bool(text))
        merged = draft.merge_attributes(attributes, draft.spool.get(response.attributes))
        changes = {"text": (text, new_text), "failure": (failure, new_failure), "attributes": (attributes, merged)}
        summary.counts["responses"][_stage(plan, None, pk, changes)] += 1


def _check_retry(plan: ImportPlan, response: DraftResponse, *, had_text: bool) -> None:
    """Labels given to a failed generation would pass to the text that replaces it."""
    rated = Response.everything.filter(Q(pk=response.pk) | Q(side_a=response.pk) | Q(side_b=response.pk))
    if not any(model.objects.filter(response__in=rated).exists() for model in (Rating, Decision)):
        return
    title = plan.draft.name_response(response)
    if had_text:
        message = f"the failed response to {title} has labels, so its text is never replaced."
        plan.draft.findings.add_problem(message + plan.draft.tell_apart, response.place, "response")
    else:
        remark = "Failed generations that now have a text and keep their earlier labels; check these"
        plan.draft.findings.add_notice(remark, title)


def _check_sides(draft: ImportDraft, pairs: list[DraftPair]) -> None:
    """Both sides have a text, or neither has. Labels alone may still come for a stored pair that awaits one."""
    stored = Response.everything.filter(id__in=[side.pk for pair in pairs for side in pair.sides if side.pk])
    written, failed = (set(stored.exclude(**{name: ""}).values_list("id", flat=True)) for name in ("text", "failure"))
    for pair in pairs:
        if any(side.failure or side.pk in failed for side in pair.sides):
            continue
        has_text = [bool(side.text) or side.pk in written for side in pair.sides]
        if pair.failure:
            draft.findings.add_problem(_WHICH_FAILED, pair.place, "failed")
        elif has_text[0] != has_text[1] and (not pair.pk or any(side.text for side in pair.sides)):
            side = SIDES[has_text.index(False) != pair.turned]
            cause = f"side {side[1].upper()} has no text, here or in the study, and the other side has one."
            draft.findings.add_problem(Message(cause, _FILL_THE_SIDE), pair.place, f"response{side}")


def _compare_pairs(plan: ImportPlan, pairs: list[DraftPair], summary: ImportSummary) -> None:
    draft, stored = plan.draft, {pair.pk: pair for pair in pairs if pair.pk}
    summary.counts["pairs"]["new"] += len(pairs) - len(stored)
    query = Response.everything.filter(id__in=list(stored) or [0]).values_list("id", "pair_gold", "attributes")
    for pk, gold, attributes in (row for batch in raw_batches(query) for row in batch):
        pair, codes = stored[pk], set(json.loads(gold or "[]"))
        changes = {"attributes": (attributes, draft.merge_attributes(attributes, draft.spool.get(pair.attributes)))}
        if not codes:
            changes["pair_gold"] = ("", pair.gold)
        elif pair.gold and codes != set(json.loads(pair.gold)):
            message = "this pair is stored with another gold. An import only fills blanks: correct the file."
            draft.findings.add_problem(message, pair.place, "gold")
        summary.counts["pairs"][_stage(plan, None, pk, changes)] += 1


def _stage(plan: ImportPlan, item_id: int | None, response_id: int | None, changes: dict[str, tuple[str, str]]) -> str:
    changed = {column: new for column, (old, new) in changes.items() if new != old}
    plan.fills += [PlannedFill(item_id, response_id, c, plan.draft.spool.put(new)) for c, new in changed.items()]
    return "filled" if changed else "unchanged"
