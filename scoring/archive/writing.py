"""Writes an archive. Rows refer to each other by line number, so no database's own ids are in it."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from importlib.metadata import version
from typing import IO, Any

import numpy as np
from django.db import models

from annotation.errors import Refusal
from annotation.labels.columns import Positions, load_columns
from annotation.models import Study, User
from annotation.progress_bar import Progress, ignore_progress, track
from annotation.rounds.frames import unpack_frame
from annotation.storage.scratch import scratch_file
from annotation.storage.snapshots import read_snapshot
from annotation.studies import log_event
from scoring.archive.tables import FORMAT, MANIFEST, TABLES, Table

# The same for every archive, and on either database.
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=datetime.isoformat).encode
# These differ between a study and its restored copy, or with who was invited.
_NOT_HASHED = ("source", "adjudicator")
# Columns that came after format 1 count only where they are set, so that a published hash outlives an upgrade.
_ADDED = ("keeps_labels",)


class _Reader:
    def __init__(self, study: Study, verb: str, progress: Progress) -> None:
        self._study, self._verb, self._progress = study, verb, progress
        self._ids: dict[type[models.Model], Positions] = {}
        self._tables = {table.model: table for table in TABLES}

    def _list_ids(self, model: type[models.Model]) -> Positions:
        if model not in self._ids:
            self._ids[model] = load_columns(self._tables[model].rows_of(self._study), ("id",))[0][0]
        return self._ids[model]

    def _converter(self, column: "models.Field[Any, Any]") -> Callable[[Any], Any] | None:
        if column.related_model is User:
            return dict(User.objects.values_list("id", "username")).get
        if isinstance(column, models.ForeignKey):
            ids = self._list_ids(column.related_model)
            return lambda pk: int(ids.searchsorted(pk)) + 1
        if column.name == "frame":
            ids = self._list_ids(self._study.responses.model)
            return lambda frame: (np.flatnonzero(np.isin(ids, unpack_frame(frame))) + 1).tolist()
        return None

    def read(self, table: Table) -> Iterator[dict[str, Any]]:
        names = [column.name for column in table.columns]
        converters = {column.name: convert for column in table.columns if (convert := self._converter(column))}
        rows = table.rows_of(self._study).values_list(*names)
        total = None if self._progress is ignore_progress else rows.count()
        for values in track(rows.iterator(2000), f"{self._verb} {table.file}", total, self._progress):
            row = dict(zip(names, values, strict=True))
            yield row | {name: convert(row[name]) for name, convert in converters.items() if row[name] is not None}


def hash_study(study: Study, progress: Progress = ignore_progress) -> str:
    """SHA-256 of all that decides the study's figures. A restored archive has the same."""
    digest = hashlib.sha256()
    with read_snapshot():
        reader = _Reader(study, "Hashing", progress)
        raters = list(study.raters.order_by("pk").values_list("name", "version", "kind"))
        for table in (table for table in TABLES if table.hashed):
            digest.update(table.file.encode())
            for row in reader.read(table):
                row |= {"rater": raters[row["rater"] - 1]} if "rater" in row else {}
                # A codebook's `source` is its text.
                left_out: tuple[str, ...] = _NOT_HASHED if "number" not in row else ()
                left_out += tuple(name for name in _ADDED if not row.get(name))
                digest.update(_encode({name: value for name, value in row.items() if name not in left_out}).encode())
    return digest.hexdigest()


def write_archive(study: Study, file: IO[bytes], progress: Progress = ignore_progress) -> str:
    """Gives the study's hash. The same study gives the same bytes."""
    with read_snapshot(), zipfile.ZipFile(file, "w") as archive:
        if study.imports.filter(published_at=None).exists():
            raise Refusal("An import is unfinished. Wait for it, or import any file again to sweep a dead one away.")
        reader, counts = _Reader(study, "Writing", progress), {}
        for table in TABLES:
            with archive.open(_entry(table.file), "w", force_zip64=True) as entry:
                counts[table.file] = sum(bool(entry.write(f"{_encode(row)}\n".encode())) for row in reader.read(table))
        manifest = {
            "format": FORMAT,
            "adjudica": version("adjudica"),
            "study": study.name,
            "hash": hash_study(study, progress),
        }
        archive.writestr(_entry(MANIFEST), json.dumps(manifest | {"rows": counts}, indent=2))
    return str(manifest["hash"])


def pack_archive(study: Study, by: User) -> tuple[IO[bytes], str]:
    """For a download: a temporary file, which goes when it is closed, and a name for it."""
    with ExitStack() as unsent:
        file = unsent.enter_context(scratch_file())
        log_event(study, by, "exported", f"archive {write_archive(study, file)}")
        file.seek(0)
        unsent.pop_all()
    return file, f"{study.name}.adjudica"


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry
