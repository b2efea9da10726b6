"""The page that makes a report."""

import io
from pathlib import Path
from typing import Any

from django import forms
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render

from annotation.access import study_page
from annotation.errors import Refusal
from annotation.models import Member, Rater, Role, Study
from annotation.names import list_raters, title_rater
from annotation.storage.locks import read_snapshot
from annotation.storage.outputs import write_text
from annotation.storage.scratch import scratch_folder
from annotation.studies import log_event
from annotation.views.forms import posted, refusals_on
from scoring.exports import zip_files
from scoring.report import (
    Report,
    ReportOptions,
    build_report,
    list_remaining,
    prepare_report,
    render_report,
    write_assets,
)


class ReportForm(forms.Form):
    mapper = forms.ChoiceField(required=False)
    split = forms.ChoiceField(required=False)
    names = forms.BooleanField(label="Show coders’ names", required=False)
    examples = forms.BooleanField(label="Quote some of the mapper’s errors, with their prompts", required=False)
    all_pairs = forms.BooleanField(label="Compare every pair of systems, even above 30", required=False)

    def __init__(self, member: Member, **arguments: Any) -> None:
        super().__init__(**arguments)
        study, raters = member.study, list_raters(member.study)
        mappers = [title_rater(raters, rater) for rater in raters if rater.kind == Rater.Kind.MAPPER]
        splits = study.items.exclude(split="").order_by("split").values_list("split", flat=True).distinct()
        usual = "The one that was audited, else the first"
        for name, blank, values in (("mapper", usual, mappers), ("split", "All splits, pooled", splits)):
            self.fields[name].choices = [("", blank), *((value, value) for value in values)]  # type: ignore[attr-defined]
            if not values:
                self.fields[name].widget = forms.HiddenInput()
        if not member.unblinded_at:
            self.fields["examples"].disabled = True
            self.fields["examples"].help_text = "This would unblind you. Open the Responses page first if you want it."


@study_page(Role.LEAD)
def report(request: HttpRequest, member: Member) -> HttpResponseBase:
    form = ReportForm(member, initial=request.GET.dict(), **posted(request))
    if form.is_valid():
        with refusals_on(form):
            data = form.cleaned_data
            mappers = [data["mapper"]] if data["mapper"] else None
            flags = {name: data[name] for name in ("names", "examples", "all_pairs")}
            built = build_report(member.study, ReportOptions(mappers, data["split"] or None, **flags))
            reply = _send(built, with_assets="assets" in request.POST)
            log_event(member.study, member.user, "exported", "report")
            return reply
    context = {"form": form, "study": member.study} | _preview(
        member.study, form["mapper"].value(), form["split"].value()
    )
    return render(request, "results/report.html", context)


def _preview(study: Study, mapper: str | None, split: str | None) -> dict[str, Any]:
    try:
        with read_snapshot():
            options = ReportOptions([mapper] if mapper else None, split or None, names=True)
            analyses = prepare_report(study, options, only="accuracy")
            about = ", ".join([*analyses.mappers, analyses.scope.coverage])
            return {"about": about, "remaining": list_remaining(analyses)}
    except Refusal as refusal:
        return {"refusal": refusal}


def _send(report: Report, *, with_assets: bool) -> FileResponse:
    html = render_report(report)
    if not with_assets:
        return FileResponse(io.BytesIO(html.encode()), as_attachment=True, filename=f"{report.file_name}.html")
    packed = io.BytesIO()
    with scratch_folder() as folder:
        write_text(page := Path(folder, "report.html"), html)
        ending = "" if report.split is None else f"-split-{report.split}"
        zip_files([page, *write_assets(report, Path(folder), ending)], packed)
    packed.seek(0)
    return FileResponse(packed, as_attachment=True, filename=f"{report.file_name}.zip")
