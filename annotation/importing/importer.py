"""An import from start to end: read, compare, write hidden, publish."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings

from annotation.errors import Refusal
from annotation.importing.draft import ImportDraft, Spool
from annotation.importing.findings import Findings, ImportSummary, describe_counts
from annotation.importing.grades import check_grades
from annotation.importing.history import identify_file, recall_import
from annotation.importing.joining import notice_unmatched
from annotation.importing.labels import Roster
from annotation.importing.options import ImportOptions, NamedFile
from annotation.importing.plan import ImportPlan, compare_rows
from annotation.importing.publishing import lock_imports, publish_import, staging
from annotation.importing.revising import Reviser
from annotation.importing.rounds import find_round, plan_rounds, plan_sample
from annotation.importing.rows import read_files
from annotation.importing.sources.job_folders import JobFolders, open_jobs
from annotation.importing.writing import ImportWriter
from annotation.jobs.progress import Progress
from annotation.messages import Message, Option
from annotation.models import Import, Study, User
from annotation.storage.bulk import writing_in_bulk
from annotation.storage.locks import read_snapshot
from annotation.storage.scratch import scratch_file
from annotation.studies import changing, require_open


def import_files(
    study: Study,
    files: Sequence[Path | NamedFile],
    options: ImportOptions | None = None,
    *,
    by: User | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    approve: Callable[[ImportSummary], bool] | None = None,
) -> ImportSummary:
    """Stores everything in the files, or nothing. A file is a path, or a path and the name to show for it.

    `approve` sees what would be stored, while no other import can run, and may decline it.
    """
    options, progress = options or ImportOptions(), progress or (lambda stage, done, total: None)
    named = [file if isinstance(file, tuple) else (file, file.name or str(file)) for file in files]
    if options.blinding not in Import.Blinding.values:
        raise Refusal(f"The blinding cannot be {options.blinding!r}. Choose blind or open.")
    if options.strata and not options.random_sample:
        raise Refusal(
            Option("--strata describes a random sample. ", "Strata describe a random sample. "),
            Option("Add --random-sample, or leave it out.", "Tick “A random sample”, or clear them."),
        )
    require_open(study)
    with (
        nullcontext() if dry_run else lock_imports(study),
        _open_spool() as spool,
        open_jobs(study, named, options) as jobs,
        ThreadPoolExecutor(1) as hasher,
    ):
        # Hashing frees the interpreter, so it goes on while the rows are read.
        hashes = hasher.map(identify_file, [] if dry_run else [path for path, _ in named])
        plan, summary = _make_plan(jobs.study, jobs.files, jobs.options, spool, progress)
        summary.notices[:0] = jobs.notices
        if options.missing or options.verbatim or any(each.attributes for each in options.for_files(len(named))):
            summary.notices += filter(None, (recall_import(study, *file) for file in named))
        if summary.changes and not dry_run and (not approve or approve(summary)):
            summary.import_id = _store(jobs, list(hashes), plan, summary, by, progress).pk
            jobs.refresh(study)
    return summary


@contextmanager
def _open_spool() -> Iterator[Spool]:
    try:
        with scratch_file(buffering=1 << 16) as file:
            yield Spool(file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"The import stopped: {error}. Check that {settings.HOME} has room for the files.") from error


def _make_plan(
    study: Study, files: Sequence[NamedFile], options: ImportOptions, spool: Spool, progress: Progress
) -> tuple[ImportPlan, ImportSummary]:
    findings = Findings(discreet=options.discreet)
    plan = ImportPlan(ImportDraft(spool, findings), find_round(study, options.round) if options.round else None)
    roster = Roster(study, findings)
    summary = ImportSummary(read_files(files, options, study.codebook, plan.draft, roster, progress))
    progress("Comparing with the study", 0, None)
    with read_snapshot():
        compare_rows(study, plan, summary)
        if study.codebook.rubric:
            check_grades([*roster.raters, roster.decisions], findings)
        reviser = Reviser(study, plan, summary)
        for rater in [*roster.raters, roster.decisions]:
            if rater.answers:
                reviser.revise(rater)
        findings.refuse_problems()
        plan_rounds(study, plan)
        if options.random_sample:
            plan_sample(study, plan, [*roster.raters, roster.decisions], options.strata)
        notice_unmatched(study, plan.draft)
    if plan.round and not any(rater.kind == "coder" for rater in roster.raters):
        effect = Option("--round changed nothing", "The choice of round changes nothing")
        findings.add_notice(Message(effect, ", because the files hold no coder's rating."))
    summary.counts["rounds"]["new"] = len(plan.rounds) + bool(plan.sample)
    summary.notices = findings.list_notices()
    return plan, summary


def _store(
    jobs: JobFolders,
    hashes: list[dict[str, Any]],
    plan: ImportPlan,
    summary: ImportSummary,
    by: User | None,
    progress: Progress,
) -> Import:
    study = jobs.study
    record = Import(
        study=study,
        files=[asdict(file) | own for file, own in zip(summary.files, hashes, strict=True)],
        summary={"counts": summary.dump_counts(), "notices": summary.dump_notices()},
        systems=sorted({response.arm[0] for response in plan.draft.responses()}),
        blinding=jobs.options.blinding,
        actor=by.username if by else "",
    )
    with staging(record):
        with writing_in_bulk():
            ImportWriter(record, plan, progress).write()
        with changing(study):
            jobs.publish_criteria(record, by)
            publish_import(record, plan, by, "; ".join(describe_counts(summary.counts)))
    return record
