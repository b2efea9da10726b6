"""Previews and imports uploads in the background.

An upload's `outcome` holds `files` (each with its name, rows and columns), and then `notices` and either `problems` and
`more_problems`, or `counts` and `changes`. Problems and notices are for `Message.load`. A finished one
has `import`, the number of its record. One from the API has `summary` and `import`, or `refusal` and
whether it is a `NotFound`. A draft's has `proposal` too.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from annotation.errors import NotFound, Refusal
from annotation.importing.findings import ImportSummary, Problems
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions, NamedFile
from annotation.importing.uploads.choices import make_options
from annotation.importing.uploads.proposals.codebooks import propose_codebook
from annotation.importing.uploads.proposals.columns import PROPOSED, propose_columns, propose_verdicts
from annotation.importing.uploads.steps import (
    KEPT_FOR,
    REQUEST,
    State,
    delete_chunks,
    delete_upload,
    read_choices,
    read_request,
    read_revision,
    unpack_files,
)
from annotation.importing.uploads.survey import survey_file
from annotation.models import Chunk, Upload
from annotation.studies import redraft_codebook
from annotation.text import storable

BUSY = (State.PREVIEWING, State.IMPORTING)
# On the page, a refused upload can still be mended.
_ENDED = Q(state=State.DONE) | Q(state=State.REFUSED, options__has_key=REQUEST)
_SECONDS_A_REPORT = 0.5
logger = logging.getLogger(__name__)


class _Superseded(Exception):
    """The lead has changed the choices, discarded the upload or deleted its study."""


def list_pending() -> list[int]:
    untidy = Q(Exists(Chunk.objects.filter(upload=OuterRef("pk")))) & _ENDED
    due = Q(state__in=BUSY) | untidy | Q(updated_at__lt=timezone.now() - KEPT_FOR)
    return list(Upload.objects.filter(due).values_list("pk", flat=True))


def carry_out(pk: int) -> None:
    found = Upload.objects.filter(pk=pk).select_related("study", "user")
    while (upload := found.first()) and upload.state in BUSY:
        with suppress(_Superseded):
            job = _RequestJob if REQUEST in upload.options else _ProposalJob if upload.study.is_draft else _PageJob
            job(upload).run()
    if upload and upload.updated_at < timezone.now() - KEPT_FOR:
        delete_upload(upload)
    elif upload and found.filter(_ENDED).exists():
        delete_chunks(upload)


class _Job(ABC):
    def __init__(self, upload: Upload) -> None:
        self._upload, self._previewing = upload, upload.state == State.PREVIEWING
        self._reported_at = time.monotonic()

    def run(self) -> None:
        try:
            with unpack_files(self._upload) as files:
                self._read(files)
        except Refusal as refusal:
            self._save(state=State.REFUSED, outcome=self._explain(refusal))
        except _Superseded:
            raise
        except Exception:  # left pending, it would fail again at every sweep
            if not Upload.objects.filter(pk=self._upload.pk).exists():
                raise _Superseded from None  # its rows went while they were being read
            logger.exception("The upload %s broke off", self._upload.pk)
            failure = Refusal("The server could not finish. Its disk may be full; its log has the details. Try again.")
            self._save(state=State.REFUSED, outcome=self._explain(failure))

    @abstractmethod
    def _read(self, files: list[NamedFile]) -> None: ...

    @abstractmethod
    def _explain(self, refusal: Refusal) -> dict[str, Any]: ...

    def _import(
        self, files: list[NamedFile], options: ImportOptions, approve: Callable[[ImportSummary], bool] | None = None
    ) -> ImportSummary:
        study, by = self._upload.study, self._upload.user
        return import_files(
            study, files, options, by=by, dry_run=self._previewing, progress=self._report, approve=approve
        )

    def _report(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() - self._reported_at >= _SECONDS_A_REPORT:
            self._save(progress={"stage": stage, "done": done, "total": total})
            self._reported_at = time.monotonic()

    def _save(self, **changes: Any) -> None:
        upload = self._upload
        same = Upload.objects.filter(pk=upload.pk, state=upload.state, options__revision=read_revision(upload))
        if not same.update(updated_at=timezone.now(), **changes):
            raise _Superseded


class _RequestJob(_Job):
    """Keeps what the call would have answered, had it waited."""

    def _read(self, files: list[NamedFile]) -> None:
        summary = self._import(files, read_request(self._upload))
        self._save(state=State.DONE, outcome={"summary": summary.to_json(), "import": summary.import_id})

    def _explain(self, refusal: Refusal) -> dict[str, Any]:
        return {"refusal": storable(str(refusal)), "not_found": isinstance(refusal, NotFound)}


class _PageJob(_Job):
    def __init__(self, upload: Upload) -> None:
        super().__init__(upload)
        self._choices, self._files = read_choices(upload), upload.outcome.get("files", [])
        self._notes: list[str] = []

    def _propose(self, files: list[NamedFile]) -> None:
        """Only before the lead has chosen anything."""
        upload, codebook = self._upload, self._upload.study.codebook
        if codebook.on_pairs and read_revision(upload) == 1:
            self._choices.files = [propose_verdicts(file, codebook) for file in files]
            self._notes += [PROPOSED] * any(file.columns for file in self._choices.files)
            self._keep_choices()

    def _keep_choices(self) -> None:
        self._upload.options = self._upload.options | {"choices": self._choices.model_dump()}
        self._save(options=self._upload.options)

    def _survey(self, files: list[NamedFile]) -> None:
        codebook = self._upload.study.codebook
        self._files = [
            {"name": file[1], "columns": survey_file(file, choices, codebook)}
            for file, choices in zip(files, self._choices.files, strict=True)
        ]

    def _read(self, files: list[NamedFile]) -> None:
        upload = self._upload
        if self._previewing:
            self._propose(files)
            self._survey(files)
        summary = self._import(files, make_options(self._choices, upload.study.codebook), self._agrees)
        summary.notices[:0] = self._notes
        outcome = {
            "files": [file | {"rows": read.rows} for file, read in zip(self._files, summary.files, strict=True)],
            "counts": _count(summary),
            "changes": summary.changes,
            "notices": summary.dump_notices(),
        }
        if self._previewing:
            self._save(state=State.READY, outcome=outcome)
        elif summary.import_id or not summary.changes:  # the latter also after a crash just past publishing
            self._save(state=State.DONE, outcome=outcome | {"import": summary.import_id})
        else:
            options_now = upload.options | {"revision": read_revision(upload) + 1}
            self._save(state=State.READY, outcome=outcome | {"outdated": True}, options=options_now)

    def _agrees(self, summary: ImportSummary) -> bool:
        """The files and choices are those of the preview, but the study may have changed since."""
        return bool(_count(summary) == self._upload.outcome["counts"])

    def _explain(self, refusal: Refusal) -> dict[str, Any]:
        found = refusal if isinstance(refusal, Problems) else Problems(refusal.message, [refusal.message], 1, [])
        return {
            "files": self._files,
            "problems": [each.dump() for each in found.problems],
            "more_problems": found.total - len(found.problems),
            "notices": [each.dump() for each in found.hints],
        }


class _ProposalJob(_PageJob):
    """Each preview makes the draft's codebook afresh. Columns are guessed only while none has been given a role."""

    _proposal: dict[str, Any] | None = None

    def _propose(self, files: list[NamedFile]) -> None:
        asked, fault = self._choices.study, None
        assert asked
        guessed_at = (self._upload.outcome.get("proposal") or {}).get("guessed")
        if not any(file.columns for file in self._choices.files):
            try:
                guessed = propose_columns(files, self._choices, asked.kind)
            except Refusal as refusal:
                fault = refusal.message
            else:
                self._choices, self._notes, fault = guessed.choices, guessed.notes, guessed.fault
                guessed_at = read_revision(self._upload)
                self._keep_choices()
        proposed = propose_codebook(files, self._choices)
        redraft_codebook(self._upload.study, proposed.source)
        self._proposal, self._notes = proposed.dump() | {"guessed": guessed_at}, self._notes + proposed.notes
        if fault := fault or proposed.fault:
            self._survey(files)
            raise Refusal(fault)

    def _save(self, **changes: Any) -> None:
        if "outcome" in changes:
            changes["outcome"] |= {"proposal": self._proposal}
        super()._save(**changes)


def _count(summary: ImportSummary) -> dict[str, dict[str, int]]:
    return {kind: count for kind, count in summary.dump_counts().items() if count}
