"""The pages about a study as a whole: its overview, export and log, and freezing, archiving and deleting it."""

import io
from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from annotation.access import revealing_page, study_page
from annotation.codebook import NO_ANSWER, Field, NumberField
from annotation.codebook.number import spell_number
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.responses import Responses
from annotation.lifecycle import delete_study, set_frozen, write_log
from annotation.models import Member, Rater, Role, Study
from annotation.names import FINAL, list_raters, title_rater
from annotation.storage.scratch import scratch_folder
from annotation.views.forms import for_page, posted, refusals_on
from scoring.analyses.scope import shows_scores
from scoring.archive import pack_archive
from scoring.exports import FILE_TYPES, ExportOptions, pack_export
from scoring.status import measure_status


def _list_stand_ins(field: Field) -> list[tuple[str, str]]:
    if isinstance(field, NumberField) and not field.labels:
        return [(lowest := spell_number(field.bounds[0]), lowest)]
    return [(button.code, button.title) for button in field.buttons if button.code != NO_ANSWER]


class ExportForm(forms.Form):
    format = forms.ChoiceField(
        widget=forms.RadioSelect,
        initial="wide",
        choices=[
            ("wide", "Wide table: a column for each rater, and for every final {noun}"),
            ("long", "Long table: one {noun} a row. Of the final ones, it has only those that an adjudicator decided"),
            ("finals", "Long table with every final {noun}, and its origin, such as unanimous or decision"),
            ("submission", "Submission: a zip with one CSV for each system, for a benchmark’s own scorer"),
        ],
    )
    file_type = forms.ChoiceField(label="File type of a table", choices=FILE_TYPES)
    round = forms.ChoiceField(required=False)
    split = forms.ChoiceField(required=False)
    labels = forms.ChoiceField(label="Labels for a submission", required=False)
    no_answer_as = forms.ChoiceField(label="In a submission, replace “No answer” with", required=False)
    pseudonyms = forms.BooleanField(label="Replace coders’ names with pseudonyms", required=False)
    no_text = forms.BooleanField(label="Leave out prompts, responses and notes", required=False)
    attributes = forms.MultipleChoiceField(
        label="Attributes to add to a table", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, study: Study, **arguments: Any) -> None:
        super().__init__(**arguments)
        raters = list_raters(study)
        mappers = [title_rater(raters, rater) for rater in raters if rater.kind == Rater.Kind.MAPPER]
        splits = study.items.exclude(split="").order_by("split").values_list("split", flat=True).distinct()
        choices = {
            "round": [("", "All"), *((r.name, f"Those drawn in {r.name}") for r in study.rounds.order_by("id"))],
            "split": [("", "All"), *((split, split) for split in splits)],
            "labels": [
                ("", "Final labels"),
                *((f"{FINAL},{name}", f"Final labels, else {name}’s (a mixture)") for name in mappers),
                *((name, f"Only {name}’s") for name in mappers),
            ],
            "attributes": [(name, name) for name in Responses(study).attribute_names],
            "no_answer_as": [("", "Nothing: tell me"), *_list_stand_ins(study.codebook.primary)],
        }
        self.fields["round"].label = f"{study.codebook.subject.capitalize()}s"
        for name, offered in choices.items():
            self.fields[name].choices = offered  # type: ignore[attr-defined]
        formats: Any = self.fields["format"]
        formats.choices = [(key, title.format(noun=study.codebook.primary.noun)) for key, title in formats.choices]
        unfit = ["attributes"] * (not choices["attributes"]) + ["split"] * (not splits)
        if study.codebook.on_pairs or not shows_scores(study):  # a submission is for a scorer of responses
            formats.choices = formats.choices[:-1]
            if not study.codebook.on_pairs:
                self.fields["no_text"].label = "Leave out prompts and notes"
            unfit += ["labels", "no_answer_as"]
        if also := ["panels"] * bool(study.codebook.panels) + ["the criteria’s texts"] * bool(study.codebook.rubric):
            self.fields["no_text"].help_text = f"And {' and '.join(also)}."
        for name in unfit:
            del self.fields[name]

    def read_options(self) -> ExportOptions:
        data = self.cleaned_data
        labels = data["labels"].split(",") if data["format"] == "submission" and data["labels"] else None
        same = {
            name: data[name] for name in ("round", "split", "no_answer_as", "pseudonyms", "attributes") if name in data
        }
        return ExportOptions(labels=labels, text=not data["no_text"], finals=data["format"] == "finals", **same)


@study_page(Role.LEAD)
def show_overview(request: HttpRequest, member: Member) -> HttpResponse:
    status = measure_status(Ledger(member.study))
    return render(request, "studies/overview.html", {"study": member.study, "status": status})


@revealing_page
def export(request: HttpRequest, member: Member) -> HttpResponseBase:
    form = ExportForm(
        member.study, initial={key: request.GET.get(key) for key in ("split", "labels")}, **posted(request)
    )
    if form.is_valid():
        with refusals_on(form):
            options, data = form.read_options(), form.cleaned_data
            format = "long" if options.finals else data["format"]
            file, name = pack_export(member.study, format, data["file_type"], options, member.user)
            return FileResponse(file, as_attachment=True, filename=name)
    return render(request, "studies/export.html", {"form": form})


@study_page(Role.LEAD)
def show_log(request: HttpRequest, member: Member) -> HttpResponseBase:
    study = member.study
    if request.method == "POST":
        with scratch_folder() as folder:
            write_log(study, path := Path(folder, f"{study.name}-log.csv"), by=member.user)
            return FileResponse(io.BytesIO(path.read_bytes()), as_attachment=True, filename=path.name)
    page = Paginator(study.events.order_by("-id"), 100).get_page(request.GET.get("page"))
    return render(request, "setup/log.html", {"page": page})


@study_page(Role.LEAD)
def freeze_or_delete(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    try:
        if action in ("freeze", "unfreeze"):
            set_frozen(study, action == "freeze", by=member.user)
            return redirect("keeping", study.name)
        if action == "delete":
            delete_study(study, request.POST.get("confirmation", ""), by=member.user)
            messages.success(request, f"The study {study.name} is deleted.")
            return redirect("home")
    except Refusal as refusal:
        messages.error(request, for_page(refusal.message))
    return render(request, "setup/keeping.html", {"study": study})


@revealing_page
def download_archive(request: HttpRequest, member: Member) -> HttpResponseBase:
    if request.method != "POST":
        return redirect("keeping", member.study.name)
    file, name = pack_archive(member.study, member.user)
    return FileResponse(file, as_attachment=True, filename=name)
