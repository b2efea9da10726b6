"""Submissions and tables, each from one snapshot of the study."""

import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from annotation.errors import Refusal
from annotation.jobs.progress import Progress, ignore_progress
from annotation.labels import Ledger
from annotation.models import Study, User
from annotation.protection import protecting
from annotation.storage.locks import read_snapshot
from annotation.storage.scratch import scratch_file, scratch_folder
from annotation.studies import log_event
from annotation.tables import safe_file_names
from scoring.exports.selection import ExportOptions, Selection, Written
from scoring.exports.submission import write_submissions
from scoring.exports.tables import write_long, write_wide

__all__ = ["FILE_TYPES", "FORMATS", "ExportOptions", "export_study", "pack_export", "zip_files"]

FORMATS = {"submission": write_submissions, "wide": write_wide, "long": write_long}
FILE_TYPES = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "tsv": "TSV", "parquet": "Parquet"}


def export_study(
    study: Study,
    format: str,
    path: Path,
    options: ExportOptions,
    *,
    by: User | None = None,
    progress: Progress = ignore_progress,
) -> Written:
    if format == "submission" and study.codebook.on_pairs:
        raise Refusal("A submission has one label for each response, and pairs have none. Export a wide or long table.")
    if format == "submission" and options.attributes:
        raise Refusal("A submission has fixed columns. Leave out the attributes, or export a wide or long table.")
    with protecting(study), read_snapshot():
        written = FORMATS[format](Selection(Ledger(study, version=options.codebook_version), options, progress), path)
    log_event(study, by, "exported", f"{format}, {written.rows:,} rows")
    return written


def pack_export(study: Study, format: str, file_type: str, options: ExportOptions, by: User) -> tuple[IO[bytes], str]:
    """For a download: one temporary file, which goes when it is closed, and a name for it."""
    stem = "-".join(filter(None, [study.name, options.round, options.split, format]))
    name = f"{safe_file_names([stem])[stem]}.{'zip' if format == 'submission' else file_type}"
    with scratch_folder() as folder, ExitStack() as unsent:
        written = export_study(study, format, Path(folder, name), options, by=by)
        packed = unsent.enter_context(scratch_file())
        if format == "submission":
            zip_files(written.paths, packed)
        else:
            with written.paths[0].open("rb") as file:
                shutil.copyfileobj(file, packed)
        packed.seek(0)
        unsent.pop_all()
    return packed, name


def zip_files(paths: list[Path], target: IO[bytes]) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for path in paths:
            # A bare ZipInfo has a fixed date, so the same export gives the same bytes.
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED)
