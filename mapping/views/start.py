"""The form for a mapper, and the confirmation that comes before any call."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import study_page
from annotation.models import Member, Role
from annotation.studies import require_open
from annotation.views.forms import posted
from mapping.background import queue_run
from mapping.calling.endpoints import Address, pick_key
from mapping.mappers.versions import choose_version
from mapping.models import Mapper
from mapping.plans import plan_run
from mapping.results import count_textless
from mapping.views.forms import MapperForm, copy_settings
from mapping.views.wording import reworded_refusals_on


@study_page(Role.LEAD)
def start_mapper(request: HttpRequest, member: Member) -> HttpResponse:
    mappers = {
        str(mapper.pk): mapper for mapper in Mapper.objects.filter(rater__study=member.study, kind=Mapper.Kind.LLM)
    }
    earlier = mappers.get(request.GET.get("from", ""))
    form = MapperForm(member.study, initial=copy_settings(earlier) if earlier else {}, **posted(request))
    if form.is_valid() and request.POST.get("action") != "edit":
        with reworded_refusals_on(form):
            return _confirm_or_start(request, member, form)
    return render(request, "mappers/new.html", {"form": form, "earlier": earlier})


def _confirm_or_start(request: HttpRequest, member: Member, form: MapperForm) -> HttpResponse:
    study, name, draft, terms = member.study, form.cleaned_data["name"], form.read_draft(), form.read_terms()
    require_open(study)
    pick_key(address := Address(draft.endpoint), terms.key_variable)
    plan = plan_run(choose_version(study, name, draft, new_version=True), terms)
    starting = request.POST.get("action") == "start"
    if starting and plan.calls and request.POST.get("agreed") == plan.summary:
        queue_run(study, name, form.read_draft(), plan, member.user)
        return redirect("mappers", study.name)
    context = {
        "form": form,
        "plan": plan,
        "address": address,
        "changed": starting,
        "new_version": plan.mapper is draft and draft.rater.version > 1,
        "textless": count_textless(study, terms.round_name),
    }
    return render(request, "mappers/confirm.html", context)
