"""Exports, the report and the archive."""

import io
from typing import IO

from django.http import FileResponse
from rest_framework import serializers

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Names, flag, text, whole
from annotation.models import Role
from annotation.studies import log_event
from scoring.api.results import SELECTION, read_limits
from scoring.archive import pack_archive
from scoring.exports import FILE_TYPES, FORMATS, ExportOptions, pack_export
from scoring.report import ReportOptions, build_report, render_report

_EXPORT = {
    "labels": Names(default=None, help_text="`final` or raters, in order of precedence."),
    "round": text("Only the responses that this round drew."),
    "split": text("Only the items of this split."),
    "attributes": Names(default=None, help_text="Add these to a table as columns."),
    "finals": flag("A long table has every final label and its origin, not only decisions."),
    "no_answer_as": text("In a submission, the label to put in place of `NO_ANSWER`."),
    "pseudonyms": flag("Replace coders' names."),
    "text": serializers.BooleanField(default=True, help_text="Include prompts, responses and notes."),
    "codebook_version": whole("Read the study under an earlier codebook."),
}
_REPORT = {
    "all_pairs": flag("Above 30 systems, compare every pair, not just neighbours and the leader."),
    "mappers": Names(default=None, help_text="By default, the one that the audit sample was drawn for."),
    "split": text("Only the items of this split.", None),
    "names": flag("Show coders' names."),
    "examples": flag("Quote some of the mapper's errors. This unblinds."),
    "seed": whole("Of the intervals.", 0, low=0),
}


def _send(file: IO[bytes], name: str) -> FileResponse:
    return FileResponse(file, as_attachment=True, filename=name, content_type="application/octet-stream")


@operation(
    Role.LEAD,
    query={
        "format": serializers.ChoiceField(list(FORMATS)),
        "file_type": serializers.ChoiceField(list(FILE_TYPES), default="csv", help_text="A submission is a zip."),
        **_EXPORT,
    },
    download=True,
    revealing=True,
)
def download_export(call: ApiCall) -> FileResponse:
    """Download a table or a submission."""
    options = ExportOptions(**{name: call.query[name] for name in _EXPORT})
    return _send(*pack_export(call.study, call.query["format"], call.query["file_type"], options, call.user))


@operation(Role.LEAD, query=_REPORT | SELECTION, download=True, may_reveal=True)
def download_report(call: ApiCall) -> FileResponse:
    """Download the report, as one HTML file."""
    if call.query["examples"]:
        call.reveal()
    options = {name: call.query[name] for name in _REPORT}
    options |= {"where": read_limits(call), "contrast": call.query["contrast"] or None}
    report = build_report(call.study, ReportOptions(**options))
    log_event(call.study, call.user, "exported", "report")
    return _send(io.BytesIO(render_report(report).encode()), f"{report.file_name}.html")


@operation(Role.LEAD, download=True, revealing=True)
def download_archive(call: ApiCall) -> FileResponse:
    """Download the whole study, with its text and history but no secret."""
    return _send(*pack_archive(call.study, call.user))
