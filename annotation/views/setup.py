"""The codebook and the mask list."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import revealing_page, study_page
from annotation.masking.lists import list_masked, set_terms
from annotation.models import Member, Role, Study
from annotation.studies import CODEBOOK, MASKS, list_authors
from annotation.text import storable
from annotation.versions import Wanted, check_revision, revise_codebook
from annotation.views.codebook_form import ROW_BUTTONS, SCALES, CodebookDraft
from annotation.views.forms import EditForm, posted, refusals_on


@study_page(Role.LEAD)
def codebook(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    shown = study.find_version(request.GET.get("version")) or study.version
    names = list_authors(study, CODEBOOK)
    context = {
        "versions": [(version, names.get(version.number)) for version in reversed(study.history)],
        "shown": shown,
        "codebook": shown.codebook,
        "restorable": shown.codebook != study.codebook,
    }
    return render(request, "setup/codebook.html", context)


@study_page(Role.LEAD)
def edit_codebook(request: HttpRequest, member: Member) -> HttpResponse:
    """The draft travels with the page, so nothing is stored until the lead has seen what it means."""
    study, data = member.study, request.POST
    form = EditForm(data or {"stamp": study.version.number})
    stamp = form.cleaned_data["stamp"] if form.is_valid() else ""
    action, restore = data.get("action", "form"), study.find_version(data.get("restore"))
    editor = "text" if "text" in (data.get("view"), data.get("editor")) else "form"
    source = restore.source if restore else storable(data.get("source", study.version.source)).replace("\r\n", "\n")
    draft, context = None, {}
    with refusals_on(form):
        if data.get("view") == "form":
            draft = CodebookDraft.read(source, data)
            draft.rearrange(action)
            source = draft.write() if action in ("review", "text") else source
        if action == "save":
            keep = "keep_labels" in data
            version = revise_codebook(study, restore or source, keep_labels=keep, stamp=stamp, by=member.user)
            messages.success(request, f"Saved version {version.number}.")
            return redirect("codebook", study.name)
        if action == "review":
            context = _review(study, restore or source, stamp)
        editor = action if action in ("form", "text") else editor
    held_back = stamp is not None and str(form.data.get("stamp")) != stamp
    if restore and held_back:
        with refusals_on(form):
            context = _review(study, restore, None)
    elif editor == "text":
        draft = None
    elif not context:
        with refusals_on(form):
            draft = draft or CodebookDraft.open(source)
            draft.add_spare_rows()
    context |= {"form": form, "source": source, "editor": editor, "draft": draft, "restore": restore}
    context |= {"held_back": held_back, "row_buttons": ROW_BUTTONS, "scales": SCALES}
    return render(request, "setup/edit_codebook.html", context)


def _review(study: Study, wanted: Wanted, stamp: str | None) -> dict[str, Any]:
    revision = check_revision(study, wanted, stamp=stamp)
    return {"revision": revision, "kept": revision.can_keep and check_revision(study, wanted, keep_labels=True)}


class TermsForm(EditForm):
    terms = forms.CharField(
        label="Your own terms, one a line",
        help_text="Masked wherever they stand, as whole words in any letter case. A change makes a new version of the "
        "list, and running a mapper again then takes a new version of it.",
        required=False,
        widget=forms.Textarea({"rows": 6}),
    )


@study_page(Role.LEAD)
def masks(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    initial = {"terms": "\n".join(study.mask_list.terms), "stamp": study.mask_list.number}
    form = TermsForm(**posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            terms, stamp = form.cleaned_data["terms"].splitlines(), form.cleaned_data["stamp"]
            saved = set_terms(study, terms, stamp=stamp, by=member.user)
            messages.success(request, f"The mask list is at version {saved.number}.")
            return redirect("masks", study.name)
    found = [len(masked.excerpts) for masked in list_masked(study)]
    names = list_authors(study, MASKS)
    context = {
        "form": form,
        "versions": [(version, names.get(version.number)) for version in study.mask_lists.order_by("-number")],
        "responses": len(found),
        "spans": sum(found),
    }
    return render(request, "setup/masks.html", context)


@revealing_page
def masked(request: HttpRequest, member: Member) -> HttpResponse:
    page = Paginator(list(list_masked(member.study)), 50).get_page(request.GET.get("page"))
    return render(request, "setup/masked.html", {"page": page})
