"""A whole study in one versioned file, and its hash. docs/publishing.md describes the format.

Rows refer to each other by line number, so no database's own ids are in it.
A change to one of the models in TABLES must keep earlier archives readable.
"""

import hashlib
import json
import zipfile
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, models, transaction

from annotation.accounts.members import ensure_user
from annotation.errors import Refusal
from annotation.jobs.progress import Progress, ignore_progress, track
from annotation.labels.columns import Positions, load_columns
from annotation.models import Assignment, Rater, Release, Response, Round, Study, User, Waiver
from annotation.rounds.frames import pack_frame, unpack_frame
from annotation.storage.bulk import note_growth
from annotation.storage.locks import read_snapshot
from annotation.storage.scratch import scratch_file
from annotation.studies import check_new_study, log_event
from annotation.tables.source import check_packing_ratio
from mapping.models import UNDER_WAY, Run

FORMAT = 2
MANIFEST = "manifest.json"
# The same for every archive, and on either database.
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=datetime.isoformat).encode
# These differ between a study and its restored copy, or with who was invited.
_NOT_HASHED = ("source", "adjudicator")
# Columns that came after format 1 count only where they are set, so that a published hash outlives an upgrade.
_ADDED = (
    *("keeps_labels", "overlap", "confirm", "marked", "chance", "mapped", "mapped_under", "rubric"),
    *("side_a", "side_b", "pair_gold", "orders"),
)
_LONGEST_LINE, _BATCH = 1 << 28, 500
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(ValidationError, IntegrityError, DataError),
    *(LookupError, ValueError, TypeError, AttributeError, OverflowError),
)


@dataclass(frozen=True)
class ArchivedTable:
    """A model whose rows an archive holds, in a JSON Lines file."""

    label: str
    to_study: str
    hashed: bool = False
    """It decides figures. Claims, the log and the like do not, so opening a page leaves the hash alone."""

    @property
    def model(self) -> type[models.Model]:
        return apps.get_model(self.label)

    @property
    def file(self) -> str:
        return f"{self.label.partition('.')[2].lower()}.jsonl"

    @property
    def columns(self) -> "list[models.Field[Any, Any]]":
        fields = self.model._meta.concrete_fields
        return [field for field in fields if not field.primary_key and field.name not in ("study", "drawing")]

    def rows_of(self, study: Study) -> "models.QuerySet[Any]":
        # Through the study's rounds, so that a hidden one's rows stay out too.
        own = {"round__in": study.rounds.all()} if self.to_study == "round__study" else {self.to_study: study.pk}
        return self.model._default_manager.filter(**own).order_by("pk")


# Each comes after those that it refers to. Secrets, the server's own rows and work under way stay behind.
TABLES = (
    ArchivedTable("annotation.Study", "pk"),
    ArchivedTable("annotation.CodebookVersion", "study", hashed=True),
    ArchivedTable("annotation.MaskList", "study", hashed=True),
    ArchivedTable("annotation.Import", "study"),
    ArchivedTable("annotation.Item", "study", hashed=True),
    ArchivedTable("annotation.Response", "study", hashed=True),
    ArchivedTable("annotation.Fill", "source__study"),
    ArchivedTable("annotation.Rater", "study"),
    ArchivedTable("annotation.Member", "study"),
    ArchivedTable("annotation.Round", "study", hashed=True),
    ArchivedTable("annotation.Stratum", "round__study", hashed=True),
    ArchivedTable("annotation.Pick", "round__study", hashed=True),
    ArchivedTable("annotation.Assignment", "round__study"),
    ArchivedTable("annotation.Release", "round__study"),
    ArchivedTable("annotation.Waiver", "round__study"),
    ArchivedTable("annotation.Rating", "rater__study", hashed=True),
    ArchivedTable("annotation.Decision", "version__study", hashed=True),
    ArchivedTable("annotation.Exposure", "coder__study"),
    ArchivedTable("annotation.Event", "study"),
    ArchivedTable("mapping.Mapper", "rater__study", hashed=True),
    ArchivedTable("mapping.Example", "mapper__rater__study", hashed=True),
    ArchivedTable("mapping.Run", "mapper__rater__study"),
    ArchivedTable("mapping.Call", "mapper__rater__study"),
    ArchivedTable("mapping.Generator", "study"),
    ArchivedTable("mapping.GenerationRun", "generator__study"),
    ArchivedTable("mapping.Generation", "run__generator__study"),
)


class _RowReader:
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

    def read(self, table: ArchivedTable) -> Iterator[dict[str, Any]]:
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
        reader = _RowReader(study, "Hashing", progress)
        raters = list(study.raters.order_by("pk").values_list("name", "version", "kind"))
        for table in (table for table in TABLES if table.hashed):
            if table.label != "mapping.Example":  # came later, so it counts only through its rows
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
        reader, counts = _RowReader(study, "Writing", progress), {}
        for table in TABLES:
            with archive.open(_entry(table.file), "w", force_zip64=True) as entry:
                counts[table.file] = sum(bool(entry.write(f"{_encode(row)}\n".encode())) for row in reader.read(table))
        digest = hash_study(study, progress)
        manifest = {"format": FORMAT, "adjudica": version("adjudica"), "study": study.name, "hash": digest}
        archive.writestr(_entry(MANIFEST), json.dumps(manifest | {"rows": counts}, indent=2))
    return digest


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


@dataclass
class Restored:
    study: Study
    hash: str
    renamed: dict[str, str]
    """The account that stands in for each person whose name is taken here."""


def restore_archive(
    path: Path, name: str | None = None, *, same_people: bool = False, progress: Progress = ignore_progress
) -> Restored:
    """With `same_people`, an existing account with a member's name is that member, and gets their access."""
    try:
        with zipfile.ZipFile(path) as archive, transaction.atomic():
            check_packing_ratio(sum(part.file_size for part in archive.infolist()), path.stat().st_size, path.name)
            manifest = _read_manifest(archive, path)
            restorer = _Restorer(check_new_study(name or manifest["study"]), same_people)
            for table in TABLES:
                total = manifest["rows"].get(table.file)
                if total is not None and restorer.load(archive, table, total, progress) != total:
                    raise ValueError(f"{table.file} has the wrong number of rows")
            study = Study.objects.get(pk=restorer.study_id)
            practice = study.rounds.filter(purpose=Round.Purpose.PRACTICE)
            Waiver.objects.bulk_create(Waiver(round=round, coder_id=pk) for pk in restorer.waived for round in practice)
            if hash_study(study, progress) != manifest["hash"] or not study.codebook:
                raise ValueError("its contents do not match its hash")
            log_event(study, None, "restored", f"archive {manifest['hash']}")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise Refusal(f"{path.name} is not a whole study archive ({error}). Nothing was restored.") from error
    return Restored(study, manifest["hash"], restorer.renamed)


def _read_manifest(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    with archive.open(MANIFEST) as file:
        manifest: dict[str, Any] = json.loads(file.read(1 << 20))
    if manifest["format"] > FORMAT:
        raise Refusal(f"{path.name} was written by Adjudica {manifest['adjudica']}. Upgrade Adjudica to open it.")
    return manifest


class _Restorer:
    def __init__(self, name: str, same_people: bool) -> None:
        self._name, self._same_people = name, same_people
        self._ids: dict[Any, array[int]] = {table.model: array("q") for table in TABLES}
        self._users: dict[str, int] = {}
        self.renamed: dict[str, str] = {}
        self.waived: list[int] = []
        """In format 1, a coder's waiver covered every practice round."""

    @property
    def study_id(self) -> int:
        return self._ids[Study][0]

    def load(self, archive: zipfile.ZipFile, table: ArchivedTable, total: int, progress: Progress) -> int:
        columns, model = {column.name: column for column in table.columns}, table.model
        own = {"study_id": self.study_id} if table.to_study == "study" else {}
        with archive.open(table.file) as file:
            for batch in self._split(map(json.loads, iter(lambda: file.readline(_LONGEST_LINE), b""))):
                rows = [model(**own, **self._convert_row(columns, row)) for row in batch]
                progress(f"Restoring {table.file}", len(self._ids[model]), int(total))
                self._detach(rows)
                self._ids[model].extend(row.pk for row in model._base_manager.bulk_create(rows))
        note_growth(model, len(self._ids[model]))
        return len(self._ids[model])

    def _split(self, rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
        """A pair needs its sides' ids, so it begins a new batch if either is not stored yet."""
        batch: list[dict[str, Any]] = []
        for row in rows:
            if len(batch) == _BATCH or max(row.get("side_a") or 0, row.get("side_b") or 0) > len(self._ids[Response]):
                yield batch
                batch = []
            batch.append(row)
        yield batch

    def _convert_row(self, columns: "dict[str, models.Field[Any, Any]]", row: dict[str, Any]) -> dict[str, Any]:
        """A column that an older archive lacks takes its default."""
        if row.pop("practice_waived", False):
            self.waived.append(self._ids[Rater][row["rater"] - 1])
        return {columns[name].attname: self._convert(columns[name], value) for name, value in row.items()}

    def _convert(self, column: "models.Field[Any, Any]", value: Any) -> Any:
        if value is None:
            return None
        if column.related_model is User:
            return self._find_user(value)
        if column.is_relation:
            if value < 1:
                raise ValueError(f"{column.name} refers to no row")
            return self._ids[column.related_model][value - 1]
        if column.name == "frame":
            return pack_frame(np.frombuffer(self._ids[Response], np.int64)[np.array(value, np.int64) - 1])
        return column.to_python(value)

    def _find_user(self, name: str) -> int:
        if name not in self._users:
            names = (name if number == 1 else f"{name[:140]}-{number}" for number in count(1))
            free = next(n for n in names if self._same_people or not User.objects.filter(username__iexact=n).exists())
            self._users[name] = ensure_user(free).pk
            self.renamed |= {name: free} if free != name else {}
        return self._users[name]

    def _detach(self, rows: list[Any]) -> None:
        """A copy beside its original must not share its name or its claims, and no run goes on by itself."""
        keys = [row.key for row in rows if isinstance(row, Assignment | Release) and row.key]
        taken = {key for model in (Assignment, Release) for key in _find_keys(model, keys, self._ids[Study])}
        for row in rows:
            if isinstance(row, Study):
                row.name = self._name
            elif isinstance(row, Assignment | Release) and row.key in taken:
                row.key = None if isinstance(row, Assignment) else ""
            elif getattr(row, "state", None) in UNDER_WAY:
                row.state, row.reason = Run.State.STOPPED, "It was under way when the study was archived."


def _find_keys(model: type[Assignment | Release], keys: list[str], own: "array[int]") -> list[Any]:
    others = model.objects.filter(key__in=keys).exclude(round__study__in=list(own))
    return list(others.values_list("key", flat=True)) if keys else []
