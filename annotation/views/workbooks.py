"""The lead's page for workbooks: download one, see what is out, and upload it again."""

from io import BytesIO
from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from annotation.access import study_page
from annotation.models import Member, Role, Study
from annotation.storage.scratch import scratch_folder
from annotation.text import count_of
from annotation.views.forms import posted, refusals_on
from annotation.workbooks.download import MAX_SIZE, OFFLINE_HOLD, USUAL_SIZE, give_back, list_out, make_workbook
from annotation.workbooks.upload import load_workbook

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class DownloadForm(forms.Form):
    size = forms.IntegerField(label="How many", min_value=1, max_value=MAX_SIZE, initial=USUAL_SIZE)

    def __init__(self, study: Study, **arguments: Any) -> None:
        super().__init__(**arguments)
        names = study.members.filter(retired_at=None).order_by("user__username").values_list("user__username")
        choices = [("", "Choose a person"), *((name, name) for (name,) in names)]
        self.fields = {"coder": forms.ChoiceField(label="For", choices=choices), **self.fields}


class UploadForm(forms.Form):
    file = forms.FileField(label="The filled-in workbook", help_text="Excel (.xlsx), or its Coding sheet saved as CSV.")
    replace = forms.BooleanField(
        label="Replace stored answers that differ",
        help_text="Only for a corrected file that is newer than the coder's other work.",
        required=False,
    )


@study_page(Role.LEAD)
def workbooks(request: HttpRequest, member: Member) -> HttpResponseBase:
    study = member.study
    download, upload = DownloadForm(study, **posted(request, "download")), UploadForm(**posted(request, "upload"))
    if download.is_valid():
        with refusals_on(download):
            coder = study.members.get(user__username=download.cleaned_data["coder"])
            book = make_workbook(coder, download.cleaned_data["size"], by=member.user)
            return FileResponse(BytesIO(book.content), as_attachment=True, filename=book.name, content_type=_XLSX)
    elif upload.is_valid():
        with refusals_on(upload):
            _load(request, member, **upload.cleaned_data)
            return redirect("workbooks", study.name)
    elif posted(request, "give-back"):
        coder = get_object_or_404(study.members, user__username=request.POST.get("username", ""))
        count = count_of(give_back(coder, by=member.user), member.study.codebook.subject)
        messages.success(request, f"Gave back {count}.")
        return redirect("workbooks", study.name)
    context = {"download": download, "upload": upload, "out": list_out(study), "days": OFFLINE_HOLD.days}
    return render(request, "studies/workbooks.html", context)


def _load(request: HttpRequest, lead: Member, file: "UploadedFile[bytes]", replace: bool) -> None:
    with scratch_folder() as folder:
        with (path := Path(folder, "upload")).open("wb") as copy:
            copy.writelines(file.chunks())
        summary = load_workbook(lead.study, path, name=file.name, replace=replace, by=lead.user)
    messages.success(request, summary.headline)
    for warning in summary.warnings:
        messages.warning(request, warning)
