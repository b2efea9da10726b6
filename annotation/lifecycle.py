"""The end of a study: exporting its log, freezing it for publication, and deleting it."""

import logging
from itertools import chain
from pathlib import Path

from django.db import connection
from django.utils import timezone

from annotation.errors import Refusal
from annotation.models import Event, Study, User
from annotation.protection import protecting
from annotation.storage.bulk import delete_with_dependants
from annotation.storage.scratch import sweep_scratch
from annotation.studies import changing, excluding_imports, locking, log_event, require_open
from annotation.tables import write_table

logger = logging.getLogger(__name__)
LOG_COLUMNS = ("at", "actor", "action", "detail")


def write_log(study: Study, path: Path, *, by: User | None = None) -> None:
    """The file ends with its own export, which is logged only once it is written."""
    own = Event(study=study, actor=by.username if by else "", action="exported", detail="the log")
    earlier = study.events.order_by("id").values_list(*LOG_COLUMNS).iterator()
    events = chain(earlier, [tuple(getattr(own, column) for column in LOG_COLUMNS)])
    with protecting(study):
        write_table(path, LOG_COLUMNS, ((at.isoformat(timespec="seconds"), *rest) for at, *rest in events))
    own.save()


def set_frozen(study: Study, frozen: bool, *, by: User | None = None) -> None:
    """A frozen study can be read and exported, but nothing that decides its figures can change."""
    with excluding_imports(study), locking(study):
        study.refresh_from_db(fields=["frozen_at"])
        if frozen != bool(study.frozen_at):
            study.frozen_at = timezone.now() if frozen else None
            study.save(update_fields=["frozen_at"])
            log_event(study, by, "froze" if frozen else "unfroze")


def delete_study(study: Study, confirmation: str, *, by: User | None = None) -> None:
    require_open(study)
    if confirmation != study.name:
        raise Refusal(f"To delete the study with all its text and labels, confirm with its name: {study.name}.")
    with excluding_imports(study), changing(study, alone=True):
        events = list(study.events.order_by("id").values_list(*LOG_COLUMNS))
        delete_with_dependants(Study.objects.filter(pk=study.pk))
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the write-ahead log still holds the text
    sweep_scratch()
    for event in events:  # who saw and exported what must outlive the study
        logger.warning("Log of the deleted study %s: %s %r %s %r", study.name, *event)
    logger.warning("The study %s was deleted by %s", study.name, by.username if by else "the command line")
