"""The page that makes a report."""

import io
from pathlib import Path
from typing import Any

from django import forms
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render

from annotation.access import figures_page
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Rater
from annotation.names import list_raters, title_rater
from annotation.storage.outputs import write_text
from annotation.storage.scratch import scratch_folder
from annotation.studies import log_event
from annotation.views.forms import posted, refusals_on
from scoring.analyses.contrasts import Contrast
from scoring.analyses.scope import TAG, Scope, shows_scores
from scoring.exports import zip_files
from scoring.report import Report, ReportOptions, build_report, preview_report, render_report, write_assets
from scoring.views import selection


class ReportForm(forms.Form):
    mapper = forms.ChoiceField(required=False)
    split = forms.ChoiceField(required=False)
    where = forms.MultipleChoiceField(label="Only", required=False, help_text="Hold Ctrl to choose several.")
    contrast = forms.ChoiceField(required=False, help_text="Paired, for each system and pooled.")
    names = forms.BooleanField(label="Show coders’ names", required=False)
    examples = forms.BooleanField(label="Quote some of the mapper’s errors, with their prompts", required=False)
    all_pairs = forms.BooleanField(label="Compare every pair of systems, even above 30", required=False)

    def __init__(self, request: HttpRequest, member: Member) -> None:
        super().__init__(initial=request.GET.dict() | {"where": request.GET.getlist("where")}, **posted(request))
        study, raters = member.study, list_raters(member.study)
        mappers = [title_rater(raters, rater) for rater in raters if rater.kind == Rater.Kind.MAPPER]
        splits = study.items.exclude(split="").order_by("split").values_list("split", flat=True).distinct()
        usual = "The one that was audited, else the first"
        for name, blank, values in (("mapper", usual, mappers), ("split", "All splits, pooled", splits)):
            self.fields[name].choices = [("", blank), *((value, value) for value in values)]  # type: ignore[attr-defined]
            if not values:
                self.fields[name].widget = forms.HiddenInput()
        offered: dict[str, Any] = selection.offer_selection(request, Ledger(study))
        # A report has a table of all the tags.
        filters = [group for group in offered["filters"] if not (group[0] == TAG and study.codebook.rubric)]
        filters = [("", "No filter"), *filters] * bool(filters)
        contrasts = [("", "No contrast"), *offered["contrasts"]] * (shows_scores(study) and bool(offered["contrasts"]))
        for name, choices in (("where", filters), ("contrast", contrasts)):
            self.fields[name].choices = choices  # type: ignore[attr-defined]
            if not choices:
                del self.fields[name]
        if study.codebook.on_pairs:
            self.fields["all_pairs"].widget = forms.HiddenInput()
        if not member.unblinded_at:
            self.fields["examples"].disabled, page = True, "Pairs" if study.codebook.on_pairs else "Responses"
            self.fields["examples"].help_text = f"This would unblind you. Open the {page} page first if you want it."


@figures_page
def report(request: HttpRequest, member: Member) -> HttpResponseBase:
    form = ReportForm(request, member)
    if form.is_valid() and "preview" not in request.POST:
        with refusals_on(form):
            flags = {name: form.cleaned_data[name] for name in ("names", "examples", "all_pairs")}
            built = build_report(member.study, _read_options(member, form, **flags))
            reply = _send(built, with_assets="assets" in request.POST)
            log_event(member.study, member.user, "exported", "report")
            return reply
    return render(request, "results/report.html", {"form": form, "study": member.study} | _preview(member, form))


def _read_options(member: Member, form: ReportForm, **flags: Any) -> ReportOptions:
    asked = {name: form[name].value() or None for name in form.fields}
    where = [(name, value) for name, _, value in (each.partition("=") for each in asked.get("where") or ()) if name]
    if not member.unblinded_at and (where or asked.get("contrast")):
        ledger, contrast = Ledger(member.study), Contrast.parse(text) if (text := asked.get("contrast")) else None
        selection.guard_names(ledger, [*dict(where), contrast.key if contrast else ""])
        selection.guard_selection(Scope(ledger, split=asked["split"], where=where), "", contrast)
    mappers = asked["mapper"] and [asked["mapper"]]
    return ReportOptions(mappers, asked["split"], where=where, contrast=asked.get("contrast"), **flags)


def _preview(member: Member, form: ReportForm) -> dict[str, Any]:
    try:
        return {"preview": preview_report(member.study, _read_options(member, form, names=True))}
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
