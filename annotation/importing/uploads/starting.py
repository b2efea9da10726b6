"""A study that starts from its files. Until a lead confirms what is proposed, it is a draft that no one can open."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.accounts.members import add_member
from annotation.codebook import parse_codebook
from annotation.errors import NotFound, Refusal
from annotation.importing.findings import ImportSummary
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions, NamedFile
from annotation.importing.uploads import steps
from annotation.importing.uploads.choices import Choices, FileChoices, StudyChoices, make_options
from annotation.importing.uploads.proposals.codebooks import ProposedCodebook, propose_codebook
from annotation.importing.uploads.proposals.columns import propose_columns
from annotation.importing.uploads.proposals.flags import choose_by_flags
from annotation.importing.uploads.proposals.kinds import read_starter
from annotation.jobs.progress import Progress
from annotation.models import Role, Study, Upload, User
from annotation.studies import (
    check_new_study,
    confirm_draft,
    create_draft,
    create_study,
    discard_draft,
    discard_study,
    select_drafts,
)


def start_proposal(asked: StudyChoices, files: Sequence[tuple[str, steps.Readable]], by: User) -> Upload:
    """The upload's first preview makes the proposal."""
    check_new_study(asked.name)
    draft = _begin_draft(read_starter(asked.kind))
    try:
        return steps.start_upload(draft, files, by, Choices(files=[FileChoices() for _ in files], study=asked))
    except BaseException:
        discard_draft(draft)
        raise


def _begin_draft(source: str) -> Study:
    """One with an upload expires with it. Any other was left by a process that was killed."""
    for stale in select_drafts().filter(uploads=None, created_at__lt=timezone.now() - steps.KEPT_FOR):
        discard_draft(stale)
    return create_draft(source)


def list_proposals(user: User) -> QuerySet[Upload]:
    return Upload.objects.filter(user=user, study__in=select_drafts()).exclude(names=[]).order_by("-id")


def find_proposal(user: User, number: int) -> Upload:
    """Or the upload that it has become."""
    own = Upload.objects.filter(pk=number, user=user, options__choices__study__has_key="kind").exclude(names=[])
    if upload := own.select_related("study").first():
        return upload
    raise NotFound(f"This proposal was discarded, or left for over {steps.KEPT_FOR.days} days. Choose the files again.")


@transaction.atomic
def confirm_proposal(upload: Upload, revision: int, by: User) -> None:
    """Creates the study and begins its import, or does neither. `revision` is that of the preview which was seen."""
    asked = steps.read_choices(upload).study
    assert asked
    check_new_study(asked.name)
    steps.start_import(upload, revision, by)
    confirm_draft(upload.study, asked.name, by=by)
    add_member(upload.study, by, Role.LEAD, by=by)


def propose_study(
    name: str, kind: str, files: list[NamedFile], given: ImportOptions, source: str | None = None
) -> tuple[ProposedCodebook, ImportOptions]:
    """The same proposal for files on this machine. Nothing is guessed that `given` or a codebook's `source` says."""
    asked, codebook = StudyChoices(name=check_new_study(name), kind=kind), parse_codebook(source) if source else None
    columns = propose_columns(files, choose_by_flags(files, given, asked, codebook), kind, codebook)
    proposed = ProposedCodebook(source, asked) if source else propose_codebook(files, columns.choices)
    if fault := columns.fault or proposed.fault:
        raise Refusal(fault)
    proposed.notes[:0] = columns.notes
    return proposed, replace(make_options(columns.choices, parse_codebook(proposed.source)), discreet=False)


def create_from_files(
    name: str,
    source: str,
    files: list[NamedFile],
    options: ImportOptions,
    *,
    progress: Progress | None = None,
    approve: Callable[[ImportSummary], bool] | None = None,
) -> tuple[Study, ImportSummary] | None:
    """Creates the study with everything in the files, or nothing. `approve` sees what would be stored."""
    study, summary = _begin_draft(source) if approve else create_study(name, source), None

    def confirm(summary: ImportSummary) -> bool:
        if approve and approve(summary):
            confirm_draft(study, name)
        return not study.is_draft

    try:
        summary = import_files(study, files, options, progress=progress, approve=confirm)
    finally:
        if study.is_draft:
            discard_draft(study)
        elif not summary and not study.items.exists():
            discard_study(study)
    return None if study.is_draft else (study, summary)
