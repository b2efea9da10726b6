"""Takes back a mistaken import, unless later work rests on it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.coding.claims import release
from annotation.errors import NotFound, Refusal
from annotation.importing.history import describe_changes, list_imports, name_files
from annotation.importing.options import name_panel
from annotation.importing.publishing import lock_imports, restore_fills, sweep_unfinished
from annotation.labels.columns import load_columns
from annotation.models import (
    Assignment,
    Decision,
    Fill,
    Import,
    Item,
    Pick,
    Rater,
    Rating,
    Release,
    Response,
    Round,
    Standing,
    Stratum,
    Study,
    User,
)
from annotation.rounds import drawing
from annotation.rounds.frames import unpack_frame
from annotation.rounds.slots import stage_slots
from annotation.storage.bulk import in_batches
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of, join_words

Rows = QuerySet[Any, Any]
_NOUNS = {"assignment": "coding slot", "call": "mapper call", "release": "skipped or lapsed slot"}


def undo_import(study: Study, number: int, *, by: User | None = None) -> str:
    """Hides all that the import brought in one step, then deletes it in short ones. Gives its files' names."""
    require_open(study)
    with lock_imports(study), drawing.lock_rounds(study, wait=False):
        with changing(study, alone=True):
            record = next((record for record in list_imports(study) if record.pk == number), None)
            if not record:
                raise NotFound(f"{study.name} has no import {number}. It may have been undone already.")
            _refuse_dependents(record)
            restore_fills(record)
            _reopen_slots(record)
            _hand_over_raters(record)
            Import.objects.filter(pk=record.pk).update(published_at=None)
            stage_slots(study)
            log_event(
                study, by, "undid import", "; ".join([f"{number}: {name_files(record)}", *describe_changes(record)])
            )
        sweep_unfinished(study)
    return name_files(record)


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
        linked = (rows.filter(**{link: rater}) for rows, link in _list_links(Rater) if rows.model is not Rating)
        if others.exists() or any(rows.exists() for rows in linked):
            rater.source_id = others.exclude(source=None).order_by("id").values_list("source", flat=True).first()
            rater.save(update_fields=["source"])


def _refuse_dependents(record: Import) -> None:
    if dependents := _list_dependents(record):
        only_imports = all(phrase.startswith("import ") for phrase in dependents)
        remedy = "Undo later imports first" if only_imports else "Import corrected labels over it, or start a new study"
        raise Refusal(
            f"Import {record.pk} cannot be undone, because later work rests on it: {join_words(dependents)}. {remedy}."
        )


def _list_dependents(record: Import) -> list[str]:
    """Phrases that name each thing in the way. With none, the import can be undone."""
    imports, rounds = set(_find_repeaters(record)), set(_find_frames(record))
    counts: Counter[str] = Counter()
    for rows in (*_on_rows(record), *_on_fills(record), *_on_labels(record)):
        if rows.model in (Pick, Stratum, Assignment):
            imports.update(rows.exclude(round__source=None).values_list("round__source", flat=True).distinct())
            rounds.update(rows.filter(round__source=None).values_list("round__name", flat=True).distinct())
            if rows.filter(round__source=record).exists():
                counts["coding slot"] += rows.filter(round__source=record).count()
            continue
        if _is_tagged(rows.model):
            imports.update(rows.exclude(source=None).values_list("source", flat=True).distinct())
            rows = rows.filter(source__isnull=True)
        noun = str(rows.model._meta.verbose_name)
        # One row may be in the way for several reasons.
        counts[_NOUNS.get(noun, noun)] = max(counts[_NOUNS.get(noun, noun)], rows.count())
    return [
        *(f"import {pk}" for pk in sorted(imports - {record.pk})),
        *(f"the round {name}" for name in sorted(rounds)),
        *(count_of(count, noun) for noun, count in sorted(counts.items()) if count),
    ]


def _list_links(model: type[models.Model]) -> Iterator[tuple[Rows, str]]:
    """Every table that points at the model, with the field that does. Higher apps' tables are found too."""
    for relation in model._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ForeignObjectRel):
            yield relation.related_model._base_manager.all(), relation.field.name


def _is_tagged(model: type[models.Model]) -> bool:
    return any(field.related_model is Import for field in model._meta.fields)


def _on_rows(record: Import) -> Iterator[Rows]:
    for model in (Item, Response, Round):
        for rows, link in _list_links(model):
            rows = rows.filter(**{f"{link}__in": model.everything.filter(source=record)})
            if rows.model in (Pick, Stratum):
                rows = rows.exclude(round__source=record)
            yield rows.exclude(source=record) if _is_tagged(rows.model) else rows


def _find_frames(record: Import) -> Iterator[str]:
    """Rounds that could have drawn its responses, whose weights therefore count them."""
    (ids,), _ = load_columns(Response.everything.filter(source=record), ("id",))
    strata = Stratum.objects.filter(round__study=record.study_id).exclude(round__source=record)
    for name, frame in strata.values_list("round__name", "frame") if len(ids) else ():
        if np.isin(unpack_frame(frame), ids).any():
            yield name


def _find_repeaters(record: Import) -> Iterator[int]:
    """Later imports that found labels already stored. They left no trace of which, and might lose them."""
    own = record.summary.get("counts", {})
    brought = [kind for kind in ("ratings", "decisions") if set(own.get(kind, ())) - {"unchanged"}]
    for pk, summary in record.study.imports.filter(pk__gt=record.pk).values_list("pk", "summary"):
        if any(summary.get("counts", {}).get(kind, {}).get("unchanged") for kind in brought):
            yield pk


def _since(record: Import) -> Q:
    return Q(source__gt=record.pk) | Q(source=None, created_at__gte=record.published_at)


def _on_fills(record: Import) -> Iterator[Rows]:
    for column in list(record.fills.values_list("column", flat=True).distinct()):
        own = record.fills.filter(column=column)
        same = Q(item__in=own.values("item")) | Q(response__in=own.values("response"))
        yield Fill.objects.filter(same, source__gt=record.pk, column=column)
    texts = record.fills.filter(column__in=("text", "failure")).values("response")
    gave_panel = any(role.startswith(name_panel("")) for file in record.files for role in file.get("roles", ()))
    prompts = record.fills.filter(column__in=["turns", "rubric", *["attributes"] * gave_panel]).values("item")
    has_them = Q(id__in=texts) | Q(side_a__in=texts) | Q(side_b__in=texts) | Q(item__in=prompts)
    shown = Response.everything.filter(has_them, study=record.study_id)
    for model in (Rating, Decision):
        yield model.everything.filter(_since(record), response__in=shown)
    yield Pick.objects.filter(response__in=shown, round__in=Round.objects.filter(_since(record)))
    yield Assignment.objects.filter(response__in=shown, expires_at__isnull=False)


def _on_labels(record: Import) -> Iterator[Rows]:
    ratings = Rating.everything.filter(source=record)
    same = Rating.everything.filter(response=OuterRef("response"), rater=OuterRef("rater"))
    # A revision carries over the fields that it does not mention.
    yield Rating.everything.filter(
        _since(record), Exists(same.filter(source=record)), response__in=ratings.values("response")
    )
    coded = ratings.filter(rater__kind=Rater.Kind.CODER).values("response")
    on_labelled = Q(response__in=coded) | Q(response__in=Decision.everything.filter(source=record).values("response"))
    yield Decision.everything.filter(_since(record), on_labelled)
    # A round that has been drawn from again may have taken these picks at any time.
    recent = Round.objects.filter(_since(record) | Q(draws__1__isnull=False), study=record.study_id)
    relying = recent.filter(Q(purpose=Round.Purpose.PRACTICE) | Q(source__isnull=False))
    yield Pick.objects.filter(on_labelled, round__in=relying.exclude(source__lte=record.pk))
