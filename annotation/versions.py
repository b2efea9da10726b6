"""A new version of a study's codebook, and what it means for the labels already given."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from annotation.codebook import Codebook, parse_codebook
from annotation.errors import Refusal
from annotation.models import Assignment, CodebookVersion, Pick, Rater, Rating, Round, Standing, Study, User
from annotation.storage.locks import try_lock
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of, join_words
from annotation.wholeness import is_whole


@dataclass(frozen=True)
class Revision:
    codebook: Codebook
    recoded: list[str]
    """The keys of fields that are new, or whose label codes differ."""
    consequences: list[str]


def check_revision(study: Study, source: str) -> Revision:
    """Writes nothing."""
    require_open(study)
    new, old = parse_codebook(source), study.codebook
    if new == old:
        raise Refusal("That is the codebook as it stands, so there is no new version to save.")
    if new.subject != old.subject and study.responses.exists():
        raise Refusal("A study that holds data cannot change between coding prompts and responses. Create another.")
    golds = {code for gold in study.items.values_list("gold", flat=True).distinct() for code in gold}
    if lost := sorted(code for code in golds if new.scored.match(code) not in new.scored.codes):
        raise Refusal(
            f"Gold uses {join_words(lost)}, which the first field would no longer know. "
            "Keep each as a code, or as an alias of the label that replaces it."
        )
    recoded = [field.key for field in new.fields if not old.has_codes_of(field)]
    ratings = Rating.objects.filter(rater__study=study)
    consequences = []
    if recoded and all(old.find_gaps(new)) and ratings.exists():
        consequences.append(
            f"Coded responses go back to the coders only where they are coded for {join_words(recoded)}. "
            "Earlier labels of the other fields still count."
        )
    elif recoded and (count := ratings.filter(is_whole(study)).count()):
        consequences.append(
            f"The labels on offer for {join_words(recoded)} change. The {count_of(count, 'rating')} so far "
            f"are kept under version {study.version.number}, but no longer count for that, "
            "and coded responses go back to the coders."
        )
    elif ratings.exists():
        consequences.append("The label codes stay the same, so every rating so far still counts.")
    if study.raters.filter(kind=Rater.Kind.MAPPER, source=None).exists():
        consequences.append("A mapper reads the codebook, so running one again takes a new version of it.")
    return Revision(new, recoded, consequences)


def revise_codebook(study: Study, source: str, *, by: User | None = None) -> CodebookVersion:
    with try_lock(f"import {study.pk}") as held, changing(study, alone=True):
        if not held:
            raise Refusal("An import is running under the present codebook. Try again when it has finished.")
        return store_version(study, source, by)


def store_version(study: Study, source: str, by: User | None) -> CodebookVersion:
    """Call only in a transaction, with the study's import lock."""
    study = Study.objects.get(pk=study.pk)
    revision = check_revision(study, source)
    version = CodebookVersion.objects.create(study=study, number=study.version.number + 1, source=source)
    study.history.append(version)
    study.version = version
    _refit_slots(study)
    _trim_practice(study, revision)
    log_event(study, by, "changed the codebook", f"version {version.number}")
    return version


def _refit_slots(study: Study) -> None:
    """A slot is done exactly when its coder's rating answers the present codebook."""
    slots = Assignment.objects.filter(round__study=study).exclude(round__purpose=Round.Purpose.PRACTICE)
    whole = Rating.objects.filter(is_whole(study), standing=Standing.INDEPENDENT)
    own = {"response": OuterRef("response"), "rater": OuterRef("coder")}
    slots.filter(~Exists(whole.filter(**own)), coder__isnull=False, expires_at=None).update(coder=None, key=None)
    # Going back to earlier codes brings their ratings back.
    seated = slots.filter(response=OuterRef("response"), coder=OuterRef("rater"))
    returned = whole.filter(~Exists(seated), rater__study=study, round__isnull=False).order_by("id")
    latest = {(pk, coder): values for pk, coder, values in returned.values_list("response", "rater", "values")}
    for (response, coder), values in latest.items():
        if values and (slot := slots.filter(response=response, coder=None).first()):
            slot.coder_id = coder
            slot.save()


def _trim_practice(study: Study, revision: Revision) -> None:
    """No one can match a right answer whose label is gone."""
    outcomes = {field.key: field.outcomes for field in revision.codebook.fields}
    for pick in Pick.objects.filter(round__study=study, round__purpose=Round.Purpose.PRACTICE):
        pick.answer = {key: code for key, code in (pick.answer or {}).items() if code in outcomes.get(key, ())}
        pick.save()
