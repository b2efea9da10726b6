"""Choosing files, previewing and importing them, and undoing an import."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation import uploads
from annotation.access import study_page
from annotation.background import announce_work
from annotation.errors import Conflict, NotFound, Refusal
from annotation.importing.summary import OUTCOMES
from annotation.importing.undoing import describe_changes, list_imports, name_files, undo_import
from annotation.models import Member, Role, Round, Upload
from annotation.uploads.jobs import BUSY
from annotation.uploads.steps import KEPT_FOR, list_uploads, read_choices, read_revision, was_undone
from annotation.views.imports_form import describe_form, read_form

_KINDS = ("items", "responses", "raters", "ratings", "decisions", "rounds")


@study_page(Role.LEAD)
def imports(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if request.method == "POST":
        try:
            if "undo" not in request.POST:
                files = [(file.name or "file", file) for file in request.FILES.getlist("files")]
                return redirect("upload", study.name, uploads.start_upload(study, files, member.user).pk)
            names = undo_import(study, _read_number(request, "undo"), by=member.user)
            messages.success(request, f"The import of {names} was undone.")
        except Refusal as refusal:
            messages.error(request, str(refusal))
        return redirect("import", study.name)
    context = {
        "waiting": list_uploads(study).exclude(state=Upload.State.DONE).select_related("user"),
        "past": [(record, name_files(record), describe_changes(record)) for record in list_imports(study)],
        "days": KEPT_FOR.days,
    }
    return render(request, "imports/list.html", context)


@study_page(Role.LEAD)
def preview(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    study = member.study
    found = uploads.find_upload(study, upload)
    refused, draft = None, None
    if request.method == "POST":
        try:
            if request.POST.get("action") == "discard":
                uploads.discard_upload(found)
                return redirect("import", study.name)
            draft = read_form(request.POST, found)
            _apply_form(request, member, found, draft.choices)
        except NotFound:
            raise
        except Refusal as refusal:
            refused = refusal
        else:
            # The page's script needs the stamp of its own save. After a redirect it might get another lead's.
            if "X-Requested-With" not in request.headers:
                return redirect("upload", study.name, upload)
            draft = None
    if found.state in BUSY:
        announce_work()  # the first call is missed if the upload's last job was only just ending
    counts, revision = found.outcome.get("counts", {}), read_revision(found)
    context = {
        "upload": found,
        "refused": refused,
        "conflict": isinstance(refused, Conflict),
        "stamp": refused.stamp if isinstance(refused, Conflict) else _read_stamp(request) if draft else revision,
        "editable": draft or found.state not in (Upload.State.IMPORTING, Upload.State.DONE),
        "undone": was_undone(found),
        "busy": found.state in BUSY,
        "revision": revision,
        "counts": [(kind, [counts[kind].get(outcome, 0) for outcome in OUTCOMES]) for kind in _KINDS if kind in counts],
        "rounds": study.rounds.exclude(purpose=Round.Purpose.PRACTICE).order_by("id"),
        **describe_form(found, draft),
    }
    return render(request, "imports/preview.html", context)


def _apply_form(request: HttpRequest, member: Member, upload: Upload, choices: uploads.Choices) -> None:
    """Choices that have not been previewed are previewed, whichever button sent them."""
    if request.POST.get("action") == "import" and choices == read_choices(upload):
        uploads.start_import(upload, _read_number(request, "revision"), member.user)
    else:
        uploads.change_choices(upload, choices, by=member.user, stamp=_read_stamp(request))


def _read_stamp(request: HttpRequest) -> int | None:
    return _read_number(request, "stamp") or None


def _read_number(request: HttpRequest, name: str) -> int:
    text = request.POST.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else 0
