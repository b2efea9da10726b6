"""The list of a person's studies, and making a new one."""

import re
import unicodedata
from itertools import count
from pathlib import PurePath

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import signed_in_user
from annotation.accounts.credentials import open_memberships
from annotation.accounts.members import add_member
from annotation.codebook.json_schema import read_notes
from annotation.codebook.parsing import decode_codebook
from annotation.errors import Refusal
from annotation.importing.uploads.choices import StudyChoices
from annotation.importing.uploads.proposals.kinds import KINDS
from annotation.importing.uploads.starting import list_proposals, start_proposal
from annotation.models import Member, Role, Study, User
from annotation.studies import built_in_codebooks, create_study, load_codebook
from annotation.views.forms import posted, refusals_on

FIRST_PAGES = {Role.CODER.value: "desk", Role.ADJUDICATOR.value: "queue", Role.LEAD.value: "overview"}
_STARTERS = {
    "(form)": ("labels", "one label out of a list"),
    "(pass)": ("pass", "pass or fail, with a pass rate"),
    "(rating)": ("rating", "a rating, such as 1 to 5"),
    "(multiple)": ("multiple", "several labels at once"),
    "(rubric)": ("rubric", "a rubric of each item’s own criteria"),
    "(pair)": ("pair", "which of two responses is better"),
}
"""By the choice's value: the example that the form opens on, and what it codes."""


def health(request: HttpRequest) -> HttpResponse:
    Study.objects.exists()
    return HttpResponse("ok\n", content_type="text/plain")


def list_studies(user: User) -> list[tuple[Study, str]]:
    """The studies that a person may open, each with their role."""
    if user.is_operator:
        return [(study, Role.LEAD) for study in Study.objects.order_by("name")]
    members = open_memberships(user).select_related("study").order_by("study__name")
    return [(member.study, member.role) for member in members]


def _list_closed(user: User) -> list[Member]:
    """Those that a person was retired from, or has yet to open by its link."""
    closed = user.memberships.exclude(pk__in=open_memberships(user)).select_related("study").order_by("study__name")
    return [] if user.is_operator else list(closed)


@login_required
def home(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    studies = [(study, role, FIRST_PAGES[role]) for study, role in list_studies(user)]
    return render(request, "studies/list.html", {"studies": studies, "closed": _list_closed(user)})


@login_required
def start(request: HttpRequest) -> HttpResponse:
    """Someone with one study goes straight to their work."""
    if len(studies := list_studies(signed_in_user(request))) != 1:
        return redirect("home")
    study, role = studies[0]
    return redirect(FIRST_PAGES[role], study.name)


def _codebook_choices() -> list[tuple[str, str]]:
    return [
        *((choice, f"My own: {words}") for choice, (_, words) in _STARTERS.items()),
        ("", "My own, from a TOML file"),
        *((name, f"Built in: {name}") for name in built_in_codebooks()),
    ]


class StudyForm(forms.Form):
    name = forms.CharField(help_text="Letters, digits, _ . and -, with no spaces.")
    codebook = forms.ChoiceField(choices=_codebook_choices, required=False, widget=forms.RadioSelect)
    file = forms.FileField(label="Codebook file (TOML)", required=False, help_text="A JSON schema of fields works too.")

    def read_codebook(self) -> str:
        choice, upload = self.cleaned_data["codebook"], self.cleaned_data["file"]
        if bool(choice) == bool(upload):
            raise Refusal("To use a file, choose “My own, from a TOML file” and pick the file; otherwise do neither.")
        if upload:
            return decode_codebook(upload.file, upload.name, built_in_codebooks().values())
        if choice in _STARTERS:
            return load_codebook(str(settings.FIXTURES / "starters" / f"{_STARTERS[choice][0]}.toml"))
        return load_codebook(choice)


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesForm(forms.Form):
    prefix = "from"

    answers = forms.Field(
        label="Your file of judged answers",
        help_text="Excel, CSV, JSON, JSON Lines or Parquet; several files if you like. A row has a prompt, a response "
        "and your judge’s verdict, and perhaps people’s labels. The columns can have any names.",
        widget=_SeveralFiles,
    )
    kind = forms.ChoiceField(
        label="What is being judged?",
        choices={name: f"{kind.title}: {kind.example}" for name, kind in KINDS.items()},
        widget=forms.RadioSelect,
    )
    name = forms.CharField(label="Name of the study", help_text="By default, the file’s name.", required=False)


def _name_after(file: str) -> str:
    """A name that no study has."""
    plain = unicodedata.normalize("NFKD", PurePath(file).stem[:200]).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", plain).strip("-_.")[:56] or "study"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not Study.objects.filter(name__iexact=name).exists())


def require_creator(request: HttpRequest) -> User:
    if not (user := signed_in_user(request)).creates_studies:
        raise PermissionDenied("Ask the server's operator to let you create studies.")
    return user


@login_required
def new_study(request: HttpRequest) -> HttpResponse:
    user = require_creator(request)
    first = FilesForm(**posted(request, "propose"))
    if first.is_valid():
        with refusals_on(first):
            files = [(file.name or "file", file) for file in first.cleaned_data["answers"]]
            name = first.cleaned_data["name"] or _name_after(files[0][0])
            upload = start_proposal(StudyChoices(name=name, kind=first.cleaned_data["kind"]), files, user)
            return redirect("proposal", upload.pk)
    form = StudyForm(**({} if first.is_bound else posted(request)), initial={"codebook": next(iter(_STARTERS))})
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            study = create_study(form.cleaned_data["name"], form.read_codebook(), by=user)
            add_member(study, user, Role.LEAD, by=user)
            if notes := read_notes(study.version.source):
                messages.info(request, " ".join(notes))
            if form.cleaned_data["codebook"] not in _STARTERS:
                return redirect("overview", study.name)
            messages.success(request, "The study starts with this example. Change it, or keep it and go on to Import.")
            return redirect("edit-codebook", study.name)
    return render(request, "studies/new.html", {"first": first, "form": form, "waiting": list_proposals(user)})
