"""What a lead can do with an upload. The slow parts are left to `jobs`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from annotation.background import announce_work
from annotation.errors import Conflict, NotFound, Refusal
from annotation.models import Study, Upload, User
from annotation.studies import changing, locking
from annotation.text import count_of, join_words, storable
from annotation.uploads.choices import Choices, FileChoices, list_settings
from annotation.uploads.chunks import Readable, delete_chunks, store_file
from annotation.uploads.survey import name_shape

State = Upload.State
KEPT_FOR = timedelta(days=7)
REQUEST = "request"
"""Among an upload's options, marks one that came through the API."""
_CHANGES_SHOWN = 12


def start_upload(study: Study, files: Sequence[tuple[str, Readable]], by: User) -> Upload:
    """Stores the named files and asks for their first preview."""
    choices = Choices(files=[FileChoices() for _ in files])
    return store_upload(study, files, by, State.PREVIEWING, {"choices": choices.model_dump()})


def store_upload(
    study: Study, files: Sequence[tuple[str, Readable]], by: User, state: str, options: dict[str, Any]
) -> Upload:
    if not files:
        raise Refusal("Choose at least one file.")
    with changing(study):
        # Without names it is not whole: no one can find it, and if this process dies it expires.
        upload = Upload.objects.create(study=study, user=by, state=State.REFUSED)
    try:
        for position, (_, stream) in enumerate(files):
            store_file(upload, position, stream)
        with changing(study):
            _queue(
                upload, names=name_apart([name for name, _ in files]), state=state, options=options | {"revision": 1}
            )
    except Exception:
        delete_upload(upload)
        raise
    return upload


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
    Upload.objects.filter(pk=upload.pk).delete()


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
