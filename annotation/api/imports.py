"""Importing files, with the options of `adjudica import`."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from django.urls import reverse
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from annotation.api.errors import ERROR_REPLIES
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Names, flag, shape, text
from annotation.importing import history, importer, undoing
from annotation.importing.findings import OUTCOMES, FileSummary, ImportSummary
from annotation.importing.options import ImportOptions, read_flags, split_pairs
from annotation.importing.uploads.steps import find_request, name_apart, request_import, was_undone
from annotation.models import Import, Role, Upload
from annotation.storage.scratch import scratch_folder
from annotation.views.errors import error_body

Counts = dict[str, dict[str, int]]


def _repeated(help: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=2000), default=list, help_text=help)


NewImport = shape(
    "NewImport",
    files=serializers.ListField(child=serializers.FileField(allow_empty_file=True), min_length=1),
    column=_repeated("`ROLE=COL[+COL]`: read a role from a column or a path."),
    set=_repeated("`ROLE=VALUE`: give every row this value."),
    coder=_repeated("`NAME=COL`: a column of one person's labels."),
    mapper=_repeated("`NAME=COL`: a column of one model's labels."),
    swapped=_repeated("`NAME=COL`: that mapper's verdicts on pairs when shown side B first. `A` is still `system_a`."),
    label=_repeated("`SPELLING=CODE`: read this spelling as that label."),
    attribute=_repeated("A column whose name is not to be recognised."),
    across=_repeated("`system=COL,...` or `item=COL,...`: each column is one system's responses or one item's labels."),
    missing=_repeated("A word to read as an empty cell, such as `NA`."),
    records=text("The path of the list that holds the rows, such as `results.results`.", None),
    reasoning_apart=flag("Keep the reasoning that leads a response, such as a `<think>` block, from raters."),
    verbatim=flag("Keep a text that spells chat messages as text."),
    final=text("A column of final labels, recorded as decisions.", None),
    round=text("Count the coders' ratings toward this round.", None),
    sheet=text("The sheet to read from a workbook.", None),
    encoding=text("The text files' encoding, such as `shift-jis`, if it is not Unicode or Windows-1252.", None),
    blinding=serializers.ChoiceField(Import.Blinding.values, default="unknown", help_text="Were the coders blinded?"),
    random_sample=flag("People coded a random sample drawn elsewhere."),
    strata=Names(required=False, help_text="That sample's strata: attributes, with commas between them."),
    empty_is_no_answer=flag("A blank response is a failed generation."),
    dry_run=flag("Say what would change, and store nothing."),
    background=flag("Answer 202 once the files are received, and go on in the background."),
)
Summary = shape("ImportSummary", id=int | None, changes=bool, files=[FileSummary], counts=Counts, notices=list[str])
Background = shape(
    "Upload",
    id=int,
    state=Literal["running", "done", "refused", "undone"],
    progress=shape("UploadProgress", stage=str, done=int, total=int | None)(allow_null=True),
    result=Summary(allow_null=True),
    error=shape("UploadError", code=str, message=str)(allow_null=True),
)


def _read_options(call: ApiCall) -> ImportOptions:
    return read_flags(split_pairs(call.body), "`{}`", discreet=not call.member.unblinded_at)


def _fill_counts(counts: Any) -> Counts:
    return {kind: {outcome: count.get(outcome, 0) for outcome in OUTCOMES} for kind, count in counts.items()}


def _describe_summary(summary: ImportSummary) -> dict[str, Any]:
    return vars(summary) | {"id": summary.import_id, "changes": summary.changes, "counts": _fill_counts(summary.counts)}


@extend_schema(  # the one operation whose replies have two shapes
    responses={
        201: OpenApiResponse(Summary, "Done."),
        200: OpenApiResponse(Summary, "Done."),
        202: OpenApiResponse(Background, "Under way. `Location` is the address to poll."),
        **{status: reply for status, reply in ERROR_REPLIES.items() if status != 409},
    }
)
@operation(Role.LEAD, body=NewImport, upload=True, reply=Summary, statuses=(201, 200))
def import_files(call: ApiCall) -> Any:
    """Import tables of items, responses and labels.

    Everything is stored, or nothing, and the reply comes when that is done. It is 200, with no `id`, after a dry run
    or if nothing was new. With `background` it is 202, with an upload to poll. Repeat a field to give several values.
    """
    options, sent, dry_run = _read_options(call), call.body["files"], call.body["dry_run"]
    if call.body["background"]:
        upload = request_import(call.study, [(file.name, file) for file in sent], options, call.user, dry_run=dry_run)
        address = reverse("api-upload", args=[call.study.name, upload.pk])
        return Response(Background(_describe_upload(upload)).data, status=202, headers={"Location": address})
    with scratch_folder() as folder:
        files = [(Path(folder, str(n)), name) for n, name in enumerate(name_apart([file.name for file in sent]))]
        for (path, _), file in zip(files, sent, strict=True):
            with path.open("wb") as copy:
                copy.writelines(file.chunks())
        summary = importer.import_files(call.study, files, options, by=call.user, dry_run=dry_run)
    call.status = 201 if summary.import_id else 200
    return _describe_summary(summary)


@operation(Role.LEAD, reply=Background)
def read_upload(call: ApiCall, id: int) -> Any:
    """Follow an import that you sent with `background`.

    Once `state` is no longer `running`, `result` or `error` is what the call would have answered, had it waited.
    """
    return _describe_upload(find_request(call.study, id, call.user))


def _describe_upload(upload: Upload) -> dict[str, Any]:
    reply, outcome = {"id": upload.pk, "progress": None, "result": None, "error": None}, upload.outcome
    if upload.state == Upload.State.DONE:
        result = _describe_summary(ImportSummary.from_json(outcome["summary"]))
        return reply | {"state": "undone" if was_undone(upload) else "done", "result": result}
    if upload.state == Upload.State.REFUSED:
        code = "not_found" if outcome["not_found"] else "refused"
        return reply | {"state": "refused"} | error_body(code, outcome["refusal"])
    return reply | {"state": "running", "progress": upload.progress or None}


@operation(Role.LEAD, rows=shape("Import", id=int, files=list[str], actor=str, published_at=datetime, counts=Counts))
def list_imports(call: ApiCall) -> Any:
    """List the imports, newest first."""
    return call.page(history.list_imports(call.study), lambda records: list(map(_describe, records)))


def _describe(record: Import) -> dict[str, Any]:
    counts = _fill_counts(record.summary.get("counts", {}))
    return vars(record) | {"files": [file["name"] for file in record.files], "counts": counts}


@operation(Role.LEAD, statuses=(204,))
def undo_import(call: ApiCall, id: int) -> None:
    """Undo an import, while nothing depends on it."""
    undoing.undo_import(call.study, id, by=call.user)
