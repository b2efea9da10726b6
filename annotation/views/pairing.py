"""Making pairs of a study's responses."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import study_page
from annotation.importing.pairing import Pairing, list_systems, pair_responses, require_pairs
from annotation.models import Member, Role
from annotation.views.forms import posted, refusals_on


class PairingForm(forms.Form):
    way = forms.ChoiceField(
        label="Which systems meet",
        widget=forms.RadioSelect,
        initial="per_item",
        choices=[
            ("per_item", "A few pairs for each item, so that all systems meet about equally often"),
            ("baseline", "Every other system against a baseline"),
            ("all", "Every system against every other"),
        ],
    )
    per_item = forms.IntegerField(
        label="Pairs for each item",
        initial=3,
        required=False,
        help_text="Under each condition. Pairs that an item has already count toward it.",
    )
    baseline = forms.ChoiceField(required=False)
    seed = forms.IntegerField(
        required=False, min_value=0, help_text="Picks the pairs and their sides. By default random, and recorded."
    )

    def __init__(self, systems: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["baseline"].choices = [("", "Choose…"), *((name, name) for name in systems)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        way = self.cleaned_data.get("way")
        if way in self.cleaned_data and self.cleaned_data[way] in ("", None):
            self.add_error(way, "Choose the baseline." if way == "baseline" else "Give a number, such as 3.")

    def read_pairing(self) -> Pairing:
        data: dict[str, Any] = self.cleaned_data | {"all": True}
        return Pairing(seed=data["seed"], **{data["way"]: data[data["way"]]})


@study_page(Role.LEAD)
def pair(request: HttpRequest, member: Member) -> HttpResponse:
    study, preview = member.study, None
    require_pairs(study)
    systems = list_systems(study)
    form = PairingForm(systems, **posted(request))
    if form.is_valid():
        with refusals_on(form):
            dry_run, discreet = "preview" in request.POST, not member.unblinded_at
            preview = pair_responses(study, form.read_pairing(), by=member.user, dry_run=dry_run, discreet=discreet)
            if preview.import_id:
                messages.success(request, " ".join([preview.describe(), *preview.notices]))
                return redirect("overview", study.name)
            form.data = data = form.data.copy()  # type: ignore[attr-defined]
            data["seed"] = preview.seed  # so that what is made is what was previewed
    return render(request, "studies/pair.html", {"form": form, "systems": systems, "preview": preview})
