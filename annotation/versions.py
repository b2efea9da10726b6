"""A new version of a study's codebook: what it means for the work so far, and fitting slots and practice to it."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
from django.db import connection
from django.db.models import DateTimeField, Exists, F, OuterRef, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.codebook import NO_ANSWER, Codebook, CriterionField, Field, parse_codebook
from annotation.codebook.changes import list_changes
from annotation.codebook.pooling import Pooling
from annotation.errors import Conflict, NotFound, Refusal
from annotation.labels import Finals, Ledger, State
from annotation.labels.columns import Mask, locate
from annotation.labels.ratings import encode_labels, is_current, is_whole
from annotation.messages import Message
from annotation.models import Assignment, CodebookVersion, Pick, Rater, Rating, Release, Round, Study, User
from annotation.models.data import read_attribute
from annotation.rounds.slots import stage_slots
from annotation.storage.bulk import in_batches
from annotation.storage.locks import read_snapshot, try_lock
from annotation.studies import CODEBOOK, changing, excluding_imports, log_event, name_authors_since, require_open
from annotation.text import count_of, join_words

Wanted = str | CodebookVersion
"""The text of a codebook, or an earlier version to restore."""


@dataclass(frozen=True)
class Revision:
    """What saving a codebook would do."""

    codebook: Codebook
    changes: list[Message]
    set_aside: list[str]
    brought_back: list[str]
    notes: list[str]
    can_keep: bool
    """Work goes out of use, though labels are only added: the lead may keep it."""

    def list_consequences(self, option: str) -> list[str]:
        """`option` is how the reader asks to keep the work."""
        lists = {"Goes out of use": self.set_aside, "Comes back into use": self.brought_back}
        lines = [f"{heading}: {item}." for heading, items in lists.items() for item in items]
        offer = f"This only adds labels. If the others mean what they did, {option} keeps the work so far in use."
        return [*lines, *self.notes, *[offer] * self.can_keep]


def find_version(study: Study, number: int) -> CodebookVersion:
    if not (version := study.find_version(number)):
        raise NotFound(f"There is no codebook version {number}. The newest is {len(study.history)}.")
    return version


def check_revision(study: Study, wanted: Wanted, *, keep_labels: bool = False, stamp: str | None = None) -> Revision:
    """Writes nothing. `stamp` is the number of the version that the edit began from."""
    with read_snapshot():
        require_open(study)
        study = Study.objects.get(pk=study.pk)
        draft = _draft_version(study, wanted, keep_labels, stamp)
        draft.pk = 0  # which no rating has
        before, after = Ledger(study), Ledger(study, draft=draft)
        set_aside, changes = _itemise_unused(before, after), list_changes(study.codebook, draft.codebook)
        notes = _list_notes(study, after, bool(set_aside))
    only_adds = {change.kind for change in changes} - {"incidental"} == {"addition"}
    return Revision(
        draft.codebook,
        [change.words for change in changes],
        set_aside,
        _itemise_unused(after, before),
        notes,
        can_keep=bool(set_aside) and only_adds and not draft.keeps_labels,
    )


def revise_codebook(
    study: Study, wanted: Wanted, *, keep_labels: bool = False, stamp: str | None = None, by: User | None = None
) -> CodebookVersion:
    running = "An import is running under the present codebook."
    # Leads queue at the first lock, so that one who finds the second held has not merely met another's save.
    with try_lock(f"codebook {study.pk}", wait=True), excluding_imports(study, running), changing(study, alone=True):
        return store_version(study, wanted, by, keep_labels=keep_labels, stamp=stamp)


def store_version(
    study: Study, wanted: Wanted, by: User | None, *, keep_labels: bool = False, stamp: str | None = None
) -> CodebookVersion:
    """Call only in a transaction, with the study's import lock."""
    study = Study.objects.get(pk=study.pk)
    version, outgoing = _draft_version(study, wanted, keep_labels, stamp), study.version
    version.save()
    _refit_slots(_move_to(study, version), outgoing.number)
    Pick.objects.bulk_update(_trim_practice(study, version.codebook), ["answer"], batch_size=300)
    how = [] if isinstance(wanted, str) else [f"restoring version {wanted.number}"]
    how += ["keeping the earlier labels"] * version.keeps_labels
    log_event(study, by, CODEBOOK, ", ".join([f"version {version.number}", *how]))
    return version


def _draft_version(study: Study, wanted: Wanted, keep_labels: bool, stamp: str | None) -> CodebookVersion:
    """The next version, checked and unsaved."""
    source = wanted if isinstance(wanted, str) else wanted.source
    new, old = parse_codebook(source), study.codebook
    if new == old:
        raise Refusal("That is the codebook as it stands, so there is no new version to save.")
    if stamp not in (None, str(study.version.number)):
        raise _describe_conflict(study, stamp)
    if new.subject != old.subject and study.responses.exists():
        kinds = " and ".join(
            f"{subject}s" for subject in ("pair", "prompt", "response") if subject in (old.subject, new.subject)
        )
        raise Refusal(f"A study that holds data cannot change between coding {kinds}. Create another.")
    golds = {code for gold in study.items.values_list("gold", flat=True).distinct() for code in gold}
    if golds and not new.takes_gold:
        raise Refusal(
            "This study has gold labels, so its first field must stay one label out of a list. "
            "Add the other as a further field."
        )
    if lost := sorted(code for code in golds if new.primary.match(code) in (None, NO_ANSWER)):
        raise Refusal(
            f"Gold uses {join_words(lost)}, which the first field would no longer know. "
            "Keep each as a code, or as an alias of the label that replaces it."
        )
    _check_criterion_keys(study, new)
    keeps = keep_labels and _check_keepable(old, new)
    if not isinstance(wanted, str):  # what counted then counts again
        keeps = keeps or Pooling(study.history, wanted).was_kept_from(old)
    return CodebookVersion(study=study, number=study.version.number + 1, source=source, keeps_labels=keeps)


def _check_criterion_keys(study: Study, new: Codebook) -> None:
    """Answers pool by key and codes, so those to a field called criterion_1 would pass for an item's first grade."""
    for version in study.history:
        old = version.codebook
        if bool(old.rubric) != bool(new.rubric):
            rubric, other = (old, new) if old.rubric else (new, old)
            clashes = (f.key for f in other.fields if isinstance(rubric.find_field(f.key), CriterionField))
            if (key := next(clashes, None)) and study.responses.exists():
                remedy = "Give the field another key." if old.rubric else "Create another study for the rubric."
                raise Refusal(
                    f"{key} is a field of its own in one version of this codebook, and a rubric's grade in another, "
                    f"so answers to one would be misread as the other. {remedy}"
                )


def _check_keepable(old: Codebook, new: Codebook) -> bool:
    """Whether there is anything to keep: under the same codes, labels stay in use as it is."""
    changes = list_changes(old, new)
    if alterations := [change.words for change in changes if change.kind == "alteration"]:
        cause = "The work so far can be kept only when labels are just added and earlier answers still mean the same."
        remedy = "Save this version without keeping the work, or leave out the changes listed."
        raise Refusal(Message("\n").join([cause, *alterations, remedy]))
    return any(change.kind == "addition" for change in changes)


def _describe_conflict(study: Study, stamp: str | None) -> Refusal:
    newest = study.version.number
    if not (base := study.find_version(stamp)):
        return NotFound(f"The edit began from a codebook version that does not exist. The newest is {newest}.")
    who = name_authors_since(study, CODEBOOK, base.number)
    changes = [change.words for change in list_changes(base.codebook, study.codebook)]
    return Conflict(who, "the codebook", [*changes, f"It is now at version {newest}."], str(newest))


def _move_to(study: Study, version: CodebookVersion) -> Study:
    revised = copy(study)
    revised.history, revised.version = [*study.history, version], version
    return revised


def _list_notes(study: Study, after: Ledger, sets_aside: bool) -> list[str]:
    notes = []
    if sets_aside:
        notes.append(
            f"What goes out of use stays on record, and restoring version {study.version.number} brings it back."
        )
    elif len(after.current_ids):
        notes.append("No rating, decision or final label goes out of use.")
    if after.version.keeps_labels:
        notes.append(
            "The report will say that earlier labels were kept, and that their raters had fewer to choose from."
        )
    if count := _select_undone(_move_to(study, after.version)).values("response").distinct().count():
        notes.append(f"Coders will be asked again for {count_of(count, after.codebook.unit)}.")
    if count := len(_trim_practice(study, after.codebook)):
        notes.append(
            f"Removed for good: {count_of(count, 'practice answer')}, as far as they name a label that goes. "
            "Restoring a version does not bring those back, so write them again on the round’s page."
        )
    notes += _note_item_data(study, after)
    if study.raters.filter(kind=Rater.Kind.MAPPER, source=None).exists():
        notes.append(_note_mappers(study.codebook, after.codebook))
    return notes


def _note_item_data(study: Study, after: Ledger) -> Iterator[str]:
    """Panels and criteria are the items' data, which an import files as such only while the codebook names them."""
    old, new = study.codebook, after.codebook
    was, now = ({panel.attribute for panel in each.panels} for each in (old, new))
    if was != now and len(after.current_ids):
        yield "Ratings that stay in use were made without this change to what raters see."
    if not study.items.exists():
        return
    for name in sorted(now - was):
        if not any(read_attribute(own, name) for own in study.items.values_list("attributes", flat=True).iterator()):
            yield f"No item has “{name}” yet, so its panel is empty. Import a file of the items with that column."
    if new.rubric and not old.rubric and not study.items.exclude(rubric=[]).exists():
        yield "No item has criteria yet. Import a file of the items with a column “rubric”."


def _note_mappers(old: Codebook, new: Codebook) -> str:
    if old.shown != new.shown:
        return "A mapper reads the codebook, so running one again takes a new version of it."
    rules = " One that reads stated answers needs a new version if its rules or the aliases changed."
    return "No rater sees this change, so mappers keep their versions." + rules * (old.fields != new.fields)


def _itemise_unused(ledger: Ledger, other: Ledger) -> list[str]:
    """What `ledger` uses and `other` does not. Both are of the same responses."""
    twins = [(field, other.codebook.find_field(field.key)) for field in ledger.codebook.fields]
    raters = [*ledger.coders, *ledger.mappers]
    counts = dict(zip(raters, _count_unused_ratings(ledger, other, twins, raters), strict=True))
    ratings = [count for coder in ledger.coders if (count := counts[coder])]
    lines = [f"{count_of(sum(ratings), 'rating')} by {count_of(len(ratings), 'coder')}"] if ratings else []
    pairs = [(ledger.sparse_finals(field), other.sparse_finals(twin) if twin else None) for field, twin in twins]
    decisions = sum(_count_unused_decisions(*pair) for pair in pairs)
    finals = sum(_count_unused_finals(*pair, ledger.responses.failed) for pair in pairs)
    lines += [count_of(count, noun) for count, noun in ((decisions, "decision"), (finals, "final label")) if count]
    return lines + [
        f"the labels of the mapper {ledger.title(mapper)} on {count_of(counts[mapper], ledger.codebook.unit)}"
        for mapper in ledger.mappers
        if counts[mapper]
    ]


def _count_unused_ratings(
    ledger: Ledger, other: Ledger, twins: list[tuple[Field, Field | None]], raters: list[Rater]
) -> list[int]:
    """For each rater, the ratings with a label that `other` lacks, or takes from another rating."""
    rater_by_rating: dict[int, int] = {}
    for field, twin in twins:
        own, theirs = ledger.sparse_labels([field], raters), other.sparse_labels([twin] if twin else [], raters)
        unused = (own.values >= 0) & ~np.isin(own.rating_ids, theirs.rating_ids[theirs.values >= 0])
        rater_by_rating.update(zip(own.rating_ids[unused].tolist(), own.raters[unused].tolist(), strict=True))
    counts = Counter(rater_by_rating.values())
    return [counts[position] for position in range(len(raters))]


def _count_unused_decisions(own: Finals, theirs: Finals | None) -> int:
    used = theirs.decision_ids[theirs.states == State.DECISION] if theirs else []
    return int(np.isin(own.decision_ids[own.states == State.DECISION], used, invert=True).sum())


def _count_unused_finals(own: Finals, theirs: Finals | None, failed: Mask) -> int:
    settled = (own.labels >= 0) & ~failed[own.rows]
    if not theirs or not len(theirs.rows):
        return int(settled.sum())
    # One code may have another value under another version.
    values, inverse = np.unique(own.labels[settled], return_inverse=True)
    recoded = encode_labels(theirs.field, map(own.field.decode, values))[inverse]
    places = locate(theirs.rows, own.rows[settled])
    same = np.isclose(theirs.labels[places], recoded, rtol=0, atol=1e-6)  # a code rounds a mean
    return int(((places < 0) | (recoded < 0) | ~same).sum())


def _select_undone(study: Study) -> QuerySet[Assignment]:
    """Done slots whose coder has no whole answer under `study.version`."""
    answered = _select_answers(study).filter(response=OuterRef("response"), rater=OuterRef("coder"))
    return _select_slots(study).filter(~Exists(answered), coder__isnull=False, expires_at=None)


def _refit_slots(study: Study, outgoing: int) -> None:
    """A slot is done exactly when its coder's rating answers the present codebook. `outgoing` numbers the last one."""
    if not Round.everything.filter(study=study).exists():  # with many criteria, the queries below are slow to build
        return
    claims = {"round__study": study, "shown": None}
    Assignment.objects.filter(expires_at__isnull=False, **claims).update(shown=outgoing)
    Release.objects.filter(**claims).update(shown=outgoing)
    _free(_select_undone(study), outgoing)
    _restore_slots(study, outgoing)
    stage_slots(study)


def _select_slots(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(round__study=study).exclude(round__purpose=Round.Purpose.PRACTICE)


def _select_answers(study: Study) -> QuerySet[Rating]:
    return Rating.objects.filter(is_current(study), is_whole(study))


def _free(slots: QuerySet[Assignment], outgoing: int) -> None:
    """Each key lives on in a release, so that a late answer finds its response and the version that was shown."""
    ended = {
        "ended_shown": Coalesce(F("shown"), outgoing),
        "ended_cause": Value(Release.Cause.EXPIRED.value),  # any other would say that the coder had passed it up
        "ended_reason": Value(""),
        "ended_at": Value(timezone.now(), DateTimeField()),
    }
    rows = slots.exclude(key=None).annotate(**ended).values_list("round_id", "response_id", "coder_id", "key", *ended)
    select, parameters = rows.query.sql_with_params()
    columns = 'round_id, response_id, coder_id, "key", shown, cause, reason, "at"'
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {Release._meta.db_table} ({columns}) {select}", parameters)
    slots.update(coder=None, key=None, expires_at=None, shown=None)


def _restore_slots(study: Study, outgoing: int) -> None:
    """A rating that counts again takes its coder's own held slot, else an open one, else one that another holds."""
    slots, answers = _select_slots(study), _select_answers(study).filter(round__isnull=False)
    own = answers.filter(response=OuterRef("response"), rater=OuterRef("coder"))
    slots.filter(Exists(own), expires_at__isnull=False).update(expires_at=None)
    has_slot = slots.filter(response=OuterRef("response"), coder=OuterRef("rater"))
    returned = answers.filter(~Exists(has_slot), rater__study=study)
    waiting: dict[int, list[int]] = {}
    for response, coder in returned.order_by("-id").values_list("response", "rater"):
        waiting.setdefault(response, []).append(coder)
    if not waiting:
        return
    spare = slots.exclude(coder__isnull=False, expires_at=None).order_by(F("expires_at").asc(nulls_first=True), "id")
    restored, taken = [], []
    for pk, response, holder in spare.values_list("id", "response", "coder"):
        if coders := waiting.get(response):
            restored.append((coders.pop(), pk))
            taken += [pk] if holder else []
    for batch in in_batches(taken, 900):
        _free(Assignment.objects.filter(id__in=batch), outgoing)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Assignment._meta.db_table} SET coder_id = %s WHERE id = %s", restored)


def _trim_practice(study: Study, codebook: Codebook) -> list[Pick]:
    """The practice responses whose right answer names a label that is gone, each without it. Saves nothing."""

    def is_known(key: str, code: str) -> bool:
        return bool((field := codebook.find_field(key)) and field.encode(code) is not None)

    trimmed = []
    for pick in Pick.objects.filter(round__study=study, round__purpose=Round.Purpose.PRACTICE):
        answer = {key: code for key, code in (pick.answer or {}).items() if is_known(key, code)}
        if answer != (pick.answer or {}):
            pick.answer = answer
            trimmed.append(pick)
    return trimmed
