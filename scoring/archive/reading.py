"""Restores an archive as a new study, whole or not at all."""

import json
import zipfile
import zlib
from array import array
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, models, transaction

from annotation.accounts.members import ensure_user
from annotation.errors import Refusal
from annotation.models import Assignment, Rater, Release, Response, Round, Study, User, Waiver
from annotation.progress_bar import Progress, ignore_progress
from annotation.rounds.frames import pack_frame
from annotation.storage.bulk import in_batches
from annotation.studies import check_new_study, log_event
from annotation.tables.source import check_packing_ratio
from mapping.models import UNDER_WAY, Run
from scoring.archive.tables import FORMAT, MANIFEST, TABLES, Table
from scoring.archive.writing import hash_study

_LONGEST_LINE = 1 << 28
_DAMAGE = (
    *(
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RecursionError,
        RuntimeError,
        ValidationError,
        IntegrityError,
        DataError,
    ),
    *(LookupError, ValueError, TypeError, AttributeError, OverflowError),
)


@dataclass
class Restored:
    study: Study
    hash: str
    renamed: dict[str, str] = field(default_factory=dict)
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

    def load(self, archive: zipfile.ZipFile, table: Table, total: int, progress: Progress) -> int:
        columns, model = {column.name: column for column in table.columns}, table.model
        own = {"study_id": self.study_id} if table.to_study == "study" else {}
        with archive.open(table.file) as file:
            for lines in in_batches(iter(lambda: file.readline(_LONGEST_LINE), b""), 500):
                # A column that an older archive lacks takes its default.
                rows = [
                    model(
                        **own,
                        **{columns[name].attname: self._convert(columns[name], value) for name, value in row.items()},
                    )
                    for row in map(self._upgrade, map(json.loads, lines))
                ]
                progress(f"Restoring {table.file}", len(self._ids[model]), int(total))
                self._settle(rows)
                self._ids[model].extend(row.pk for row in model._base_manager.bulk_create(rows))
        return len(self._ids[model])

    def _upgrade(self, row: dict[str, Any]) -> dict[str, Any]:
        if row.pop("practice_waived", False):
            self.waived.append(self._ids[Rater][row["rater"] - 1])
        return row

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

    def _settle(self, rows: list[Any]) -> None:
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
