"""What a lead can do with an upload, whose bytes wait in the database. The slow parts are left to `jobs`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.errors import Conflict, NotFound, Refusal
from annotation.importing.options import ImportOptions, NamedFile
from annotation.importing.uploads.choices import Choices, FileChoices, list_settings
from annotation.importing.uploads.survey import name_shape
from annotation.jobs.background import announce_work
from annotation.jobs.batches import BatchWriter
from annotation.models import Chunk, Study, Upload, User
from annotation.storage.bulk import in_batches
from annotation.storage.scratch import scratch_folder
from annotation.studies import changing, discard_draft, locking, select_drafts
from annotation.text import count_of, join_words, storable

State = Upload.State
KEPT_FOR = timedelta(days=7)
REQUEST = "request"
"""Among an upload's options, marks one that came through the API."""
CHUNK_BYTES = 1 << 20
_CHANGES_SHOWN = 12


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def start_upload(
    study: Study, files: Sequence[tuple[str, Readable]], by: User, choices: Choices | None = None
) -> Upload:
    """Stores the named files and asks for their first preview."""
    choices = choices or Choices(files=[FileChoices() for _ in files])
    return _store_upload(study, files, by, State.PREVIEWING, {"choices": choices.model_dump()})


def request_import(
    study: Study, files: Sequence[tuple[str, Readable]], options: ImportOptions, by: User, *, dry_run: bool
) -> Upload:
    """For files that came through the API with their options. They need no preview."""
    # As text, because PostgreSQL would reorder an object's keys, and raters are numbered in the order given.
    request = {REQUEST: json.dumps(asdict(options))}
    return _store_upload(study, files, by, State.PREVIEWING if dry_run else State.IMPORTING, request)


def _store_upload(
    study: Study, files: Sequence[tuple[str, Readable]], by: User, state: str, options: dict[str, Any]
) -> Upload:
    if not files:
        raise Refusal("Choose at least one file.")
    with changing(study):
        # Without names it is not whole: no one can find it, and if this process dies it expires.
        upload = Upload.objects.create(study=study, user=by, state=State.REFUSED)
    try:
        pacer = BatchWriter(study)
        for position, (_, stream) in enumerate(files):
            while data := stream.read(CHUNK_BYTES):
                with pacer.transaction():
                    Chunk.objects.create(upload=upload, file=position, data=data)
        with changing(study):
            _queue(
                upload, names=name_apart([name for name, _ in files]), state=state, options=options | {"revision": 1}
            )
    except Exception:
        delete_upload(upload)
        raise
    return upload


@contextmanager
def unpack_files(upload: Upload) -> Iterator[list[NamedFile]]:
    """Copies on this machine's disk, for as long as they are read."""
    with scratch_folder() as folder:
        for position in range(len(upload.names)):
            with Path(folder, str(position)).open("wb") as file:
                for pk in list(upload.chunks.filter(file=position).order_by("id").values_list("id", flat=True)):
                    file.writelines(Chunk.objects.filter(pk=pk).values_list("data", flat=True))
        yield [(Path(folder, str(position)), name) for position, name in enumerate(upload.names)]


def name_apart(names: Sequence[str]) -> list[str]:
    names = list(map(storable, names))
    return [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]


def list_uploads(study: Study) -> QuerySet[Upload]:
    """Those of the Import page."""
    return study.uploads.exclude(names=[]).exclude(options__has_key=REQUEST).order_by("-id")


def find_upload(study: Study, number: int) -> Upload:
    if upload := list_uploads(study).filter(pk=number).first():
        return upload
    raise NotFound(f"This upload was discarded, or left for over {KEPT_FOR.days} days. Choose the files again.")


def find_request(study: Study, number: int, sender: User) -> Upload:
    """Its messages may tie items to labels, which would unblind another lead."""
    if upload := study.uploads.filter(pk=number, user=sender, options__has_key=REQUEST).first():
        return upload
    raise NotFound(f"You sent no upload {number} to {study.name}, or it ended over {KEPT_FOR.days} days ago.")


def read_request(upload: Upload) -> ImportOptions:
    return ImportOptions(**json.loads(upload.options[REQUEST]))


def read_choices(upload: Upload) -> Choices:
    return Choices.model_validate(upload.options["choices"])


def read_revision(upload: Upload) -> int:
    """Rises with each preview that is asked for."""
    return int(upload.options.get("revision", 0))


def was_undone(upload: Upload) -> bool:
    number = upload.outcome.get("import")
    return bool(number) and not upload.study.imports.filter(pk=number).exclude(published_at=None).exists()


def change_choices(upload: Upload, choices: Choices, *, by: User | None = None, stamp: int | None = None) -> None:
    """Asks for a new preview, which replaces any that is under way. `stamp` is the revision that `choices` began as."""
    with locking(upload.study, alone=False):
        _lock_unstarted(upload)
        if len(choices.files) != len(upload.names):
            raise Refusal(f"Give choices for {count_of(len(upload.names), 'file')}, in the order of the upload.")
        old, new = (list_settings(each, upload.names) for each in (read_choices(upload), choices))
        if stamp is not None and new != old:
            _refuse_unseen(upload, old, stamp)
        revision = read_revision(upload) + 1
        # Choices change with each key press, so their authors are kept here and not in the study's log.
        edit = [revision, by.username if by else "Someone"]
        edits = {title: edit for title in old | new if old.get(title) != new.get(title)}
        options = {
            "choices": choices.model_dump(),
            "revision": revision,
            "edits": upload.options.get("edits", {}) | edits,
            "surveys": list_surveys(upload),
        }
        _queue(upload, state=State.PREVIEWING, options=options)


def _refuse_unseen(upload: Upload, settings: dict[str, str], stamp: int) -> None:
    if unseen := {title: who for title, (revision, who) in upload.options.get("edits", {}).items() if revision > stamp}:
        changes = [f"{title}: {settings.get(title, 'cleared')}" for title in sorted(unseen)]
        if len(changes) > _CHANGES_SHOWN:
            changes[_CHANGES_SHOWN:] = [f"And {len(changes) - _CHANGES_SHOWN:,} more."]
        who = join_words(sorted(set(unseen.values())))
        raise Conflict(who, "how this upload is read", changes, str(read_revision(upload)))


def list_surveys(upload: Upload) -> dict[str, list[dict[str, Any]]]:
    """The files' columns, by shape. Another sheet brings others, while an open page still shows the earlier ones."""
    files = upload.outcome.get("files", [])
    return dict(upload.options.get("surveys", {})) | {name_shape(files): files}


def start_import(upload: Upload, revision: int, by: User) -> None:
    """`revision` is that of the preview which the lead saw."""
    with changing(upload.study):
        _lock_unstarted(upload)
        if upload.state != State.READY or revision != read_revision(upload):
            raise Refusal(
                "Only the latest preview can be imported, once it shows no problem. Check it, then try again."
            )
        _queue(upload, state=State.IMPORTING, user=by)


def discard_upload(upload: Upload) -> None:
    with locking(upload.study, alone=False):
        _lock_unstarted(upload)
        Upload.objects.filter(pk=upload.pk).update(names=[], state=State.REFUSED)
    delete_upload(upload)


def delete_upload(upload: Upload) -> None:
    delete_chunks(upload)
    with transaction.atomic():
        for draft in select_drafts().filter(uploads=upload.pk):
            discard_draft(draft)
        Upload.objects.filter(pk=upload.pk).delete()


def delete_chunks(upload: Upload) -> None:
    pacer = BatchWriter()
    for pks in in_batches(list(upload.chunks.values_list("id", flat=True)), 8):
        with pacer.transaction():
            Chunk.objects.filter(id__in=pks).delete()


def _lock_unstarted(upload: Upload) -> None:
    try:
        upload.refresh_from_db(from_queryset=list_uploads(upload.study).select_for_update())
    except Upload.DoesNotExist:
        raise NotFound("This upload was discarded. Choose the files again.") from None
    if upload.state in (State.IMPORTING, State.DONE):
        raise Refusal("The import of these files has already begun. If it was a mistake, undo it once it is done.")


def _queue(upload: Upload, **changes: Any) -> None:
    for name, value in changes.items():
        setattr(upload, name, value)
    upload.progress, upload.updated_at = {}, timezone.now()
    upload.save()
    announce_work()
