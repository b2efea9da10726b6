"""The planner's page."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import study_page
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Role
from annotation.names import pick_mapper
from annotation.views.forms import posted
from scoring.analyses.plan import Plan, describe_draw, draw_plan, plan_coding, read_margin
from scoring.analyses.scope import Scope, list_readers, name_usual_among
from scoring.figures.definitions import list_statistics
from scoring.views.frame import Context, amend_query


class DrawForm(forms.Form):
    round = forms.CharField(max_length=64, help_text="A new name, or a round of this design to top up.")
    seed = forms.IntegerField(required=False, min_value=0, help_text="Blank for a random one, which is recorded.")


@study_page(Role.LEAD)
def show_plan(request: HttpRequest, member: Member) -> HttpResponse:
    study, form, trouble = member.study, DrawForm(**posted(request)), None
    if form.is_valid():
        try:
            ledger = Ledger(study)
            mapper = _choose_mapper(request, ledger, _list_mappers(ledger))
            plan = _make_plan(request, ledger, mapper, form.cleaned_data["round"])
            stamp = request.POST.get("stamp", "")
            round = draw_plan(plan, seed=form.cleaned_data["seed"], stamp=stamp, by=member.user)
            messages.success(request, describe_draw(plan, round))
            return redirect("round", study.name, round.name) if round else redirect(request.get_full_path())
        except Refusal as refusal:
            trouble = refusal
    ledger = Ledger(study)
    mapper = _choose_mapper(request, ledger, mappers := _list_mappers(ledger))
    context: Context = {
        "study": study,
        "form": form,
        "trouble": trouble,
        "mappers": mappers,
        "mapper": mapper,
        "statistics": list_statistics(ledger.codebook),
        "splits": ledger.responses.split_names,
    }
    try:
        if mappers:
            plan = _make_plan(request, ledger, mapper)
            form.initial["round"] = plan.chosen.design.round
            designs = plan.tabulate_designs(lambda key: amend_query(request, design=key))
            context |= {"plan": plan, "scope": plan.scope, "designs": designs}
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "results/plan.html", context, status=400 if "refusal" in context else 200)


def _list_mappers(ledger: Ledger) -> list[str]:
    return list(map(ledger.title, list_readers(ledger, ledger.codebook.primary))) if len(ledger.responses) else []


def _choose_mapper(request: HttpRequest, ledger: Ledger, offered: list[str]) -> str:
    """Empty if none is offered. One that another tab chose may label only other fields."""
    if not offered:
        return ""
    asked = request.GET.get("mapper")
    if asked and (asked in offered or asked not in map(ledger.title, ledger.mappers)):
        return asked
    return name_usual_among(ledger, offered)


def _make_plan(request: HttpRequest, ledger: Ledger, title: str, round: str | None = None) -> Plan:
    asked = request.GET
    scope, points = Scope(ledger, split=asked.get("split") or None), read_margin(asked.get("margin") or "5")
    if not title:
        raise Refusal("There is no mapper to plan for. Run one, or import a mapper's labels.")
    mapper = pick_mapper(ledger.raters, title)
    design = request.POST.get("design") or asked.get("design") or None
    return plan_coding(scope, mapper, points, asked.get("metric") or "accuracy", design=design, round=round)
