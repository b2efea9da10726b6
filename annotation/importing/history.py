"""Past imports: what each brought, and whether a file is one that was imported."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from django.db import DatabaseError

from annotation.errors import Refusal
from annotation.importing.findings import describe_counts
from annotation.importing.options import ImportOptions
from annotation.importing.sources import open_table
from annotation.messages import Message, Option
from annotation.models import Import, Study
from annotation.storage.files import hash_file, read_start
from annotation.tables import fold_name
from annotation.tables.cells import is_own_export

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def list_imports(study: Study) -> list[Import]:
    """Newest first."""
    return list(study.imports.exclude(published_at=None).order_by("-id"))


def name_files(record: Import) -> str:
    return ", ".join(file["name"] for file in record.files)


def describe_changes(record: Import) -> list[str]:
    return list(describe_counts(record.summary.get("counts", {})))


def identify_file(path: Path) -> dict[str, Any]:
    """What an import records of a file. A job folder has no hash."""
    return {"bytes": path.stat().st_size, "sha256": hash_file(path)} if path.is_file() else {}


def _match_file(path: Path) -> Callable[[dict[str, Any]], bool]:
    """Whether an import's record is of this file, which is hashed only if the sizes agree."""
    size, digest = path.stat().st_size, cache(lambda: hash_file(path))
    return lambda file: file.get("bytes") == size and file.get("sha256") == digest()


def recall_import(study: Study, path: Path, name: str) -> Message | None:
    """An import only fills blanks, so an option cannot take back what the same file brought before."""
    is_same = _match_file(path)
    for record in list_imports(study):
        if any(map(is_same, record.files)):
            undo = Option(f"run `adjudica undo-import {study.name} {record.pk}`", "undo that import on the Import page")
            cause = f"{name} was imported before, and what was stored then stays as it is."
            return Message(cause, " If it was read in another way then, first ", undo, ".")
    return None


def find_importer(path: Path, study: Study | None, written_at: float | None) -> str | None:
    """Says which study imported the file. `written_at` is set if the file is an earlier output, unchanged since.

    Any study's file is known by its hash. Those of `study`, or of all if it is None, are also known by name and
    header, because release 1 recorded no hash and a file may have been edited since.
    """
    records = []
    with suppress(DatabaseError):  # a backup may be of an older or a newer database
        records = list(Import.objects.values_list("study__name", "created_at", "files"))
    is_same = _match_file(path)
    names = {path.name.casefold(), path.resolve().name.casefold()}
    for name, imported_at, files in records:
        is_this_study = not study or study.name == name
        if written_at and (written_at > imported_at.timestamp() or not is_this_study):
            continue
        for file in files:
            if is_same(file):
                return f"was imported into {name}"
            if is_this_study and not written_at and _read_name(file) in names and _has_header(path, file):
                return f"has the name and header of a file that was imported into {name}"
    return None


def _read_name(file: dict[str, Any]) -> str:
    """Files of one name were told apart by their folders, or by a number."""
    return re.sub(r" \(\d+\)$", "", re.split(r"[/\\]", file["name"])[-1]).casefold()


def _has_header(path: Path, file: dict[str, Any]) -> bool:
    """The record names the columns that had a role, and the attributes. More may have been added since."""
    origins = [origin for origin in file.get("roles", {}).values() if origin.startswith("column ")]
    used = [ast.literal_eval(name) for origin in origins for name in _QUOTED.findall(origin)]
    known = [*used, *file.get("attributes", [])]
    try:
        table = open_table((path, path.name), ImportOptions(), list(map(fold_name, known)))
        header = set(map(fold_name, table.columns))
    except Refusal:  # a zip of jobs, a workbook whose sheet must be named, or a table that an edit broke
        start = read_start(path, 1 << 16)
        return start.startswith(b"PK") or all(name.encode() in start for name in known)
    if is_own_export(header) and not any(fold_name(name) in ("final", "final_origin", "rater") for name in known):
        return False  # an earlier export, which has most files' columns among its own
    # `output.text` may be a path into the column `output`.
    starts = ([".".join(name.split(".")[: end + 1]) for end in range(name.count(".") + 1)] for name in known)
    return all(header.intersection(map(fold_name, options)) for options in starts)
