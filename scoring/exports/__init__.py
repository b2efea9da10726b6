"""Submissions and tables, each from one snapshot of the study."""

from pathlib import Path

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Study, User
from annotation.progress_bar import Progress, ignore_progress
from annotation.storage.protection import protecting
from annotation.storage.snapshots import read_snapshot
from annotation.studies import log_event
from scoring.exports.long import write_long
from scoring.exports.selection import ExportOptions, Selection, Written
from scoring.exports.submission import write_submissions
from scoring.exports.wide import write_wide

__all__ = ["FORMATS", "ExportOptions", "Written", "export_study"]

FORMATS = {"submission": write_submissions, "wide": write_wide, "long": write_long}


def export_study(
    study: Study,
    format: str,
    path: Path,
    options: ExportOptions,
    *,
    by: User | None = None,
    progress: Progress = ignore_progress,
) -> Written:
    if format == "submission" and options.attributes:
        raise Refusal("A submission has fixed columns. Leave out the attributes, or export a wide or long table.")
    with protecting(study), read_snapshot():
        written = FORMATS[format](Selection(Ledger(study, version=options.codebook_version), options, progress), path)
    log_event(study, by, "exported", f"{format}, {written.rows:,} rows")
    return written
