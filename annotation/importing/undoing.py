"""Takes back a mistaken import."""

from collections import Counter

from django.db.models import Exists, OuterRef

from annotation.coding.claims import release
from annotation.errors import NotFound, Refusal
from annotation.importing.dependents import list_dependents, list_links
from annotation.importing.publishing import restore_fills, sweep_unfinished, take_turn
from annotation.importing.summary import Summary
from annotation.models import Assignment, Import, Rater, Rating, Release, Round, Standing, Study, User
from annotation.rounds import drawing
from annotation.storage.bulk import in_batches
from annotation.studies import changing, log_event, require_open
from annotation.text import join_words


def list_imports(study: Study) -> list[Import]:
    """Newest first."""
    return list(study.imports.exclude(published_at=None).order_by("-id"))


def name_files(record: Import) -> str:
    return ", ".join(file["name"] for file in record.files)


def describe_changes(record: Import) -> list[str]:
    counts = {kind: Counter(count) for kind, count in record.summary.get("counts", {}).items()}
    return list(Summary(counts=counts).describe_counts())


def undo_import(study: Study, number: int, *, by: User | None = None) -> str:
    """Hides all that the import brought in one step, then deletes it in short ones. Gives its files' names."""
    require_open(study)
    with take_turn(study), drawing.take_turn(study, wait=False):
        with changing(study, alone=True):
            record = next((record for record in list_imports(study) if record.pk == number), None)
            if not record:
                raise NotFound(f"{study.name} has no import {number}. It may have been undone already.")
            _refuse_dependents(record)
            restore_fills(record)
            _reopen_slots(record)
            _hand_over_raters(record)
            Import.objects.filter(pk=record.pk).update(published_at=None)
            log_event(
                study, by, "undid import", "; ".join([f"{number}: {name_files(record)}", *describe_changes(record)])
            )
        sweep_unfinished(study)
    return name_files(record)


def _refuse_dependents(record: Import) -> None:
    if dependents := list_dependents(record):
        only_imports = all(phrase.startswith("import ") for phrase in dependents)
        remedy = "Undo later imports first" if only_imports else "Import corrected labels over it, or start a new study"
        raise Refusal(
            f"Import {record.pk} cannot be undone, because later work rests on it: {join_words(dependents)}. {remedy}."
        )


def _reopen_slots(record: Import) -> None:
    """A slot stays done where the import only revised the rating that had filled it."""
    ratings = Rating.everything.filter(response=OuterRef("response"), rater=OuterRef("coder"), round__isnull=False)
    done = Assignment.objects.filter(
        Exists(ratings.filter(source=record)), round__study=record.study_id, expires_at=None
    )
    pks = done.exclude(round__purpose=Round.Purpose.PRACTICE).values_list("id", flat=True)
    for batch in in_batches(list(pks), 900):
        slots = list(Assignment.objects.filter(id__in=batch))
        earlier = Rating.objects.filter(
            response__in=[slot.response_id for slot in slots], round__isnull=False, standing=Standing.INDEPENDENT
        ).exclude(source=record)
        # A withdrawn label has no values.
        stands = {row[:2]: bool(row[2]) for row in earlier.order_by("id").values_list("response", "rater", "values")}
        freed = [slot for slot in slots if not stands.get((slot.response_id, slot.coder_id or 0))]
        Assignment.objects.filter(id__in=[slot.pk for slot in freed if not slot.key]).update(coder=None)
        for slot in freed:
            if slot.key:  # the coder had it open, and may still answer
                release(slot, Release.Cause.EXPIRED)


def _hand_over_raters(record: Import) -> None:
    """A rater whom the import introduced stays if they have since joined the study or given other labels."""
    for rater in Rater.everything.filter(source=record):
        others = Rating.everything.filter(rater=rater).exclude(source=record)
        linked = (rows.filter(**{link: rater}) for rows, link in list_links(Rater) if rows.model is not Rating)
        if others.exists() or any(rows.exists() for rows in linked):
            rater.source_id = others.exclude(source=None).order_by("id").values_list("source", flat=True).first()
            rater.save(update_fields=["source"])
