"""Making a mapper of each kind, with a confirmation before any call."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import revealing_page, study_page
from annotation.errors import NotFound
from annotation.labels import Ledger
from annotation.models import Member, Role
from annotation.studies import require_open
from annotation.views.forms import posted, refusals_on
from mapping.background import check_servable, queue_repeats, queue_run
from mapping.client.requests import pick_key
from mapping.mappers.examples import MAX_EXAMPLES
from mapping.mappers.mistakes import Mistakes
from mapping.mappers.plans import TWO_CALLS, describe_examples, plan_run
from mapping.mappers.repeats import plan_repeats
from mapping.mappers.results import count_textless
from mapping.mappers.versions import choose_version
from mapping.models import Mapper
from mapping.views.forms import ClassifierForm, LlmForm, PanelForm, RepeatsForm, RulesForm

MOST_SHOWN = 300
_FORMS: dict[str, type[RulesForm | ClassifierForm | PanelForm]] = {
    "rules": RulesForm,
    "classifier": ClassifierForm,
    "panel": PanelForm,
}


@study_page(Role.LEAD)
def start_mapper(request: HttpRequest, member: Member) -> HttpResponse:
    earlier = _find_earlier(request, member, Mapper.Kind.LLM)
    form = LlmForm(member, earlier, **posted(request))
    if "rest" in request.GET:  # and not the round of its last run
        form.initial["round_name"] = ""
    if form.is_valid() and request.POST.get("action") != "edit":
        with refusals_on(form):
            return _confirm_or_start(request, form)
    return render(request, "mappers/new.html", {"form": form, "earlier": earlier})


def _confirm_or_start(request: HttpRequest, form: LlmForm) -> HttpResponse:
    study, draft, options = form.study, form.read_draft(), form.read_options()
    require_open(study)
    pick_key(draft.address, options.key_variable)
    plan = plan_run(choose_version(form.read_request(), draft), options, blind=not form.member.unblinded_at)
    starting = request.POST.get("action") == "start"
    if starting and plan.calls and request.POST.get("agreed") == plan.summary:
        queue_run(form.read_request(), form.read_draft(), options)
        return redirect("mappers", study.name)
    context = {
        "form": form,
        "plan": plan,
        "address": draft.address,
        "changed": starting,
        "examples": describe_examples(plan.mapper),
        "orders": TWO_CALLS * study.codebook.on_pairs,
        "new_version": plan.mapper is draft and draft.rater.version > 1,
        "textless": count_textless(study, options.round_name),
    }
    return render(request, "mappers/confirm.html", context)


@revealing_page
def pick_examples(request: HttpRequest, member: Member) -> HttpResponse:
    """Its form holds the mapper's settings, and leads to the confirmation that any run has."""
    if not (earlier := _find_earlier(request, member, Mapper.Kind.LLM)):
        raise NotFound("This study has no such LLM mapper. Choose one on the page of mappers.")
    ledger, form = Ledger(member.study), LlmForm(member, earlier)
    rounds = [round.name for round in ledger.rounds if round.tuning]
    form.initial.update(name=earlier.rater.name, picked=True)
    context = {"study": member.study, "mapper": earlier, "form": form, "rounds": rounds, "most": MAX_EXAMPLES}
    if rounds:
        mistakes = Mistakes(ledger, earlier.rater, request.GET.get("round", ""))
        form.initial["round_name"] = request.GET.get("round") or rounds[-1]
        context |= {"mistakes": mistakes, "shown": mistakes.read(mistakes.rows[:MOST_SHOWN])}
    return render(request, "mappers/examples.html", context)


@study_page(Role.LEAD)
def start_local(request: HttpRequest, member: Member, kind: str) -> HttpResponse:
    if kind not in _FORMS:
        raise NotFound("There is no such kind of mapper. Choose one on the page of mappers.")
    if kind != Mapper.Kind.PANEL and member.study.codebook.on_pairs:
        raise NotFound("This kind of mapper cannot judge a pair. Choose “New mapper” on the page of mappers.")
    form = _FORMS[kind](member, _find_earlier(request, member, kind), **posted(request))
    if form.is_valid():
        with refusals_on(form):
            run = form.run()
            messages.success(
                request, f"{run.mapper.title} made {run.labelled:,} new labels and {run.failed:,} failures."
            )
            return redirect("mappers", member.study.name)
    return render(request, "mappers/local.html", {"form": form})


@study_page(Role.LEAD)
def start_repeats(request: HttpRequest, member: Member) -> HttpResponse:
    form = RepeatsForm(member, initial={"original": request.GET.get("of")}, **posted(request))
    action = request.POST.get("action")
    if form.is_valid() and action != "edit":
        with refusals_on(form):
            repeats = plan_repeats(form.read_request(), form.cleaned_data["original"], form.cleaned_data["count"])
            check_servable(repeats)
            if action == "start" and request.POST.get("agreed") == repeats.summary:
                panel = queue_repeats(form.read_request(), repeats)
                messages.success(request, f"Once the repeats have ended, choose “Count the votes” on {panel.title}.")
                return redirect("mappers", member.study.name)
            context = {"form": form, "repeats": repeats, "changed": action == "start"}
            return render(request, "mappers/confirm_repeats.html", context)
    return render(request, "mappers/local.html", {"form": form})


def _find_earlier(request: HttpRequest, member: Member, kind: str) -> Mapper | None:
    mappers = Mapper.objects.filter(rater__study=member.study, kind=kind)
    return next((mapper for mapper in mappers if str(mapper.pk) == request.GET.get("from")), None)
