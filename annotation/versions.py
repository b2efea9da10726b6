"""A new version of a study's codebook, and what it means for the labels already given."""

from copy import copy
from dataclasses import dataclass

from annotation import authors
from annotation.codebook import Codebook, parse_codebook
from annotation.codebook.changes import list_changes
from annotation.codebook.pooling import Pooling
from annotation.errors import Conflict, NotFound, Refusal
from annotation.labels import Ledger
from annotation.labels.comparing import itemise_unused
from annotation.models import CodebookVersion, Pick, Rater, Study, User
from annotation.refitting import refit_slots, select_undone, trim_practice
from annotation.storage.locks import try_lock
from annotation.storage.snapshots import read_snapshot
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of, join_words

Wanted = str | CodebookVersion
"""The text of a codebook, or an earlier version to restore."""


@dataclass(frozen=True)
class Revision:
    """What saving a codebook would do."""

    codebook: Codebook
    changes: list[str]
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
    if not 1 <= number <= len(study.history):
        raise NotFound(f"There is no codebook version {number}. The newest is {len(study.history)}.")
    return study.history[number - 1]


def check_revision(study: Study, wanted: Wanted, *, keep_labels: bool = False, stamp: str | None = None) -> Revision:
    """Writes nothing. `stamp` is the number of the version that the edit began from."""
    with read_snapshot():
        require_open(study)
        study = Study.objects.get(pk=study.pk)
        draft = _draft_version(study, wanted, keep_labels, stamp)
        draft.pk = 0  # which no rating has
        before, after = Ledger(study), Ledger(study, draft=draft)
        set_aside, changes = itemise_unused(before, after), list_changes(study.codebook, draft.codebook)
        notes = _list_notes(study, after, bool(set_aside))
    only_adds = {change.kind for change in changes} - {"incidental"} == {"addition"}
    return Revision(
        draft.codebook,
        [change.words for change in changes],
        set_aside,
        itemise_unused(after, before),
        notes,
        can_keep=bool(set_aside) and only_adds and not draft.keeps_labels,
    )


def revise_codebook(
    study: Study, wanted: Wanted, *, keep_labels: bool = False, stamp: str | None = None, by: User | None = None
) -> CodebookVersion:
    # Leads queue at the first lock, so that one who finds the second held has not merely met another's save.
    with try_lock(f"codebook {study.pk}", wait=True), try_lock(f"import {study.pk}") as held:
        if not held:
            raise Refusal("An import is running under the present codebook. Try again when it has finished.")
        with changing(study, alone=True):
            return store_version(study, wanted, by, keep_labels=keep_labels, stamp=stamp)


def store_version(
    study: Study, wanted: Wanted, by: User | None, *, keep_labels: bool = False, stamp: str | None = None
) -> CodebookVersion:
    """Call only in a transaction, with the study's import lock."""
    study = Study.objects.get(pk=study.pk)
    version, outgoing = _draft_version(study, wanted, keep_labels, stamp), study.version
    version.save()
    refit_slots(_move_to(study, version), outgoing.number)
    Pick.objects.bulk_update(trim_practice(study, version.codebook), ["answer"], batch_size=300)
    how = [] if isinstance(wanted, str) else [f"restoring version {wanted.number}"]
    how += ["keeping the earlier labels"] * version.keeps_labels
    log_event(study, by, authors.CODEBOOK, ", ".join([f"version {version.number}", *how]))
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
        raise Refusal("A study that holds data cannot change between coding prompts and responses. Create another.")
    golds = {code for gold in study.items.values_list("gold", flat=True).distinct() for code in gold}
    if lost := sorted(code for code in golds if new.scored.match(code) not in new.scored.codes):
        raise Refusal(
            f"Gold uses {join_words(lost)}, which the first field would no longer know. "
            "Keep each as a code, or as an alias of the label that replaces it."
        )
    keeps = keep_labels and _check_keepable(old, new)
    if not isinstance(wanted, str):  # what counted then counts again
        keeps = keeps or Pooling(study.history, wanted).was_kept_from(old)
    return CodebookVersion(study=study, number=study.version.number + 1, source=source, keeps_labels=keeps)


def _check_keepable(old: Codebook, new: Codebook) -> bool:
    """Whether there is anything to keep: under the same codes, labels stay in use as it is."""
    changes = list_changes(old, new)
    if alterations := [change.words for change in changes if change.kind == "alteration"]:
        cause = "The work so far can be kept only when labels are just added, and this does more."
        remedy = "Add the labels in a version of their own, or save this one without keeping the work."
        raise Refusal("\n".join([cause, *alterations, remedy]))
    return any(change.kind == "addition" for change in changes)


def _describe_conflict(study: Study, stamp: str | None) -> Refusal:
    newest = study.version.number
    if not (base := next((version for version in study.history if str(version.number) == stamp), None)):
        return NotFound(f"The edit began from a codebook version that does not exist. The newest is {newest}.")
    who = authors.name_authors_since(study, authors.CODEBOOK, base.number)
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
    elif any((after.rating_ids(rater) >= 0).any() for rater in after.raters):
        notes.append("No rating, decision or final label goes out of use.")
    if after.version.keeps_labels:
        notes.append(
            "The report will say that earlier labels were kept, and that their raters had fewer to choose from."
        )
    if count := select_undone(_move_to(study, after.version)).values("response").distinct().count():
        notes.append(f"Coders will be asked again for {count_of(count, 'response')}.")
    if count := len(trim_practice(study, after.codebook)):
        notes.append(
            f"Removed for good: {count_of(count, 'practice answer')}, as far as they name a label that goes. "
            "Restoring a version does not bring those back, so write them again on the round’s page."
        )
    if study.raters.filter(kind=Rater.Kind.MAPPER, source=None).exists():
        notes.append("A mapper reads the codebook, so running one again takes a new version of it.")
    return notes
