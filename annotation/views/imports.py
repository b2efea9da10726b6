"""Choosing files, previewing and importing them, and undoing an import."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from annotation.access import study_page
from annotation.errors import Conflict, NotFound, Refusal
from annotation.importing.findings import KINDS, OUTCOMES
from annotation.importing.history import describe_changes, list_imports, name_files
from annotation.importing.options import ACROSS, ROLE_TITLES, title_roles
from annotation.importing.undoing import undo_import
from annotation.importing.uploads import steps
from annotation.importing.uploads.choices import Choices, ColumnChoice, FileChoices, list_settings, make_table_options
from annotation.importing.uploads.jobs import BUSY
from annotation.importing.uploads.survey import list_headers, name_shape
from annotation.jobs.background import announce_work
from annotation.labels import Ledger
from annotation.messages import Message
from annotation.models import Member, Rater, Role, Round, Study, Upload, User
from annotation.text import split_names, storable
from annotation.views.forms import for_page

_CONSTANTS = ("system", "condition", "repeat", "split", "coder", "mapper")
_SIDES = ("system_a", "system_b")


@study_page(Role.LEAD)
def imports(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if request.method == "POST":
        try:
            if "undo" not in request.POST:
                files = [(file.name or "file", file) for file in request.FILES.getlist("files")]
                return redirect("upload", study.name, steps.start_upload(study, files, member.user).pk)
            names = undo_import(study, _read_number(request, "undo"), by=member.user)
            messages.success(request, f"The import of {names} was undone.")
        except Refusal as refusal:
            messages.error(request, for_page(refusal.message))
        return redirect("import", study.name)
    context = {
        "waiting": steps.list_uploads(study).exclude(state=Upload.State.DONE).select_related("user"),
        "past": [(record, name_files(record), describe_changes(record)) for record in list_imports(study)],
        "days": steps.KEPT_FOR.days,
    }
    return render(request, "imports/list.html", context)


@study_page(Role.LEAD)
def preview(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    study = member.study
    page = UploadPage(request, steps.find_upload(study, upload), member.user)
    if request.method == "POST" and page.save():
        return redirect("import", study.name) if page.discarded else redirect("upload", study.name, upload)
    context = page.describe() | {"needs_round": page.upload.state == Upload.State.DONE and _needs_round(study)}
    return render(request, "imports/preview.html", context)


def _needs_round(study: Study) -> bool:
    """It has a mapper to check, and people have labelled little."""
    if study.rounds.exists() or not study.raters.filter(kind=Rater.Kind.MAPPER).exists():
        return False
    finals = Ledger(study).finals(study.codebook.primary).labels
    return bool(2 * (finals >= 0).sum() < len(finals))


class UploadPage:
    """An upload's form, which is sent again with each change."""

    def __init__(self, request: HttpRequest, upload: Upload, user: User) -> None:
        self.request, self.upload, self.user = request, upload, user
        self.discarded = False
        self._refused: Refusal | None = None
        self._draft: FormDraft | None = None

    def save(self) -> bool:
        """Whether to redirect. Choices that have not been previewed are previewed, whichever button sent them."""
        request, upload, action = self.request, self.upload, self.request.POST.get("action")
        try:
            if action == "discard":
                steps.discard_upload(upload)
                self.discarded = True
                return True
            draft = _read_form(request.POST, upload)
            self._draft = FormDraft(choices := self.read_choices(request.POST, draft.choices), draft.files)
            if action == "import" and choices == steps.read_choices(upload):
                self.start(_read_number(request, "revision"))
            else:
                steps.change_choices(upload, choices, by=self.user, stamp=_read_stamp(request))
        except NotFound:
            raise
        except Refusal as refusal:
            self._refused = refusal
            return False
        self._draft = None
        # The page's script needs the stamp of its own save. After a redirect it might get another lead's.
        return "X-Requested-With" not in request.headers

    def read_choices(self, data: QueryDict, choices: Choices) -> Choices:
        return choices

    def start(self, revision: int) -> None:
        steps.start_import(self.upload, revision, self.user)

    def describe(self) -> dict[str, Any]:
        upload, refused, draft = self.upload, self._refused, self._draft
        if upload.state in BUSY:
            announce_work()  # the first call is missed if the upload's last job was only just ending
        counts, revision = upload.outcome.get("counts", {}), steps.read_revision(upload)
        stamp = _read_stamp(self.request) if draft else revision
        return {
            "upload": upload,
            "refused": refused and refused.message,
            **{key: list(map(Message.load, upload.outcome.get(key, []))) for key in ("problems", "notices")},
            "conflict": isinstance(refused, Conflict),
            "stamp": refused.stamp if isinstance(refused, Conflict) else stamp,
            "editable": draft or upload.state not in (Upload.State.IMPORTING, Upload.State.DONE),
            "undone": steps.was_undone(upload),
            "busy": upload.state in BUSY,
            "revision": revision,
            "counts": [(kind, [counts[kind].get(each, 0) for each in OUTCOMES]) for kind in KINDS if kind in counts],
            "rounds": upload.study.rounds.exclude(purpose=Round.Purpose.PRACTICE).order_by("id"),
            **_describe_form(upload, draft),
        }


def _read_stamp(request: HttpRequest) -> int | None:
    return _read_number(request, "stamp") or None


def _read_number(request: HttpRequest, name: str) -> int:
    text = request.POST.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else 0


@dataclass(frozen=True)
class FormDraft:
    """Some choices, and the survey of the files under which a page shows them."""

    choices: Choices
    files: list[dict[str, Any]]


def _describe_form(upload: Upload, draft: FormDraft | None) -> dict[str, Any]:
    choices, files = (
        (draft.choices, draft.files) if draft else (steps.read_choices(upload), upload.outcome.get("files", []))
    )
    groups = []
    for positions in _group_files(files):
        chosen = {choice.column: choice for choice in choices.files[positions[0]].columns}
        columns = [
            column | {"id": f"{positions[0]}-{index}", "choice": chosen.get(column["name"])}
            for index, column in enumerate(files[positions[0]]["columns"])
        ]
        members = [
            {
                "position": position,
                "name": upload.names[position],
                "choices": choices.files[position],
                "constants": [
                    (role, title, choices.files[position].constants.get(role, ""))
                    for role, title in _title_constants(upload).items()
                ],
            }
            for position in positions
        ]
        is_placed = any(
            make_table_options(choices.files[each]) != make_table_options(FileChoices()) for each in positions
        )
        groups.append({"columns": columns, "files": members, "is_placed": is_placed})
    return {
        "groups": groups,
        "choices": choices,
        "roles": title_roles(upload.study.codebook),
        "shape": name_shape(files),
        "codebook": upload.study.codebook,
        "has_settings": bool(list_settings(choices.model_copy(update={"files": []}), [])),
    }


def _title_constants(upload: Upload) -> dict[str, str]:
    sides = {role: ROLE_TITLES[role] for role in _SIDES if upload.study.codebook.on_pairs}
    return sides | {role: role.capitalize() for role in _CONSTANTS}


def _read_form(data: QueryDict, upload: Upload) -> FormDraft:
    def read(name: str) -> str:
        return storable(str(data.get(name, ""))).strip()

    if (survey := steps.list_surveys(upload).get(read("shape"))) is None:
        raise Refusal("The columns have changed since this page was shown. Check the choices and try again.")
    files = [FileChoices() for _ in upload.names]
    for positions in _group_files(survey):
        columns = []
        for index, column in enumerate(survey[positions[0]]["columns"]):
            role, key, rater, path = (
                read(f"{part}-{positions[0]}-{index}") for part in ("role", "key", "rater", "path")
            )
            if role or key:
                columns.append(ColumnChoice(column=column["name"], role=role, in_key=bool(key), rater=rater, path=path))
        for position in positions:
            constants = {role: value for role in _title_constants(upload) if (value := read(f"set-{role}-{position}"))}
            across = {role: names for role in ACROSS if (names := read(f"across-{role}-{positions[0]}"))}
            typed = {name: read(f"{name}-{position}") for name in ("sheet", "encoding", "records")}
            files[position] = FileChoices(columns=columns, constants=constants, across=across, **typed)
    choices = Choices(
        files=files,
        spellings="\n".join(read("spellings").splitlines()),
        round=read("round"),
        blinding=read("blinding") or "unknown",
        empty_is_no_answer=bool(read("empty_is_no_answer")),
        missing=split_names(read("missing")),
        reasoning_apart=bool(read("reasoning_apart")),
        verbatim=bool(read("verbatim")),
        random_sample=bool(read("random_sample")),
        strata=split_names(read("strata")),
    )
    return FormDraft(choices, survey)


def _group_files(files: list[dict[str, Any]]) -> list[list[int]]:
    """Files with the same columns share one table of roles."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for position, header in enumerate(list_headers(files)):
        groups.setdefault(header, []).append(position)
    return list(groups.values())
