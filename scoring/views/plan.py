"""The planner's page."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.access import figures_page
from annotation.codebook.rubric import Untrapped
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Rater
from annotation.names import pick_mapper
from annotation.views.forms import posted
from scoring.analyses.margins import Ruler
from scoring.analyses.plan import Plan, choose_figure, describe_draw, draw_plan, plan_coding
from scoring.analyses.scope import Scope
from scoring.analyses.sources import list_readers, name_usual_among
from scoring.figures.definitions import list_scored
from scoring.views.frame import Context, amend_query, list_figures, read_figure, spell_figure


class DrawForm(forms.Form):
    round = forms.CharField(max_length=64, help_text="A new name, or a round of this design to top up.")
    seed = forms.IntegerField(required=False, min_value=0, help_text="Blank for a random one, which is recorded.")


@figures_page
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
        "figures": list_figures(ledger),
        "splits": ledger.responses.split_names,
    }
    try:
        if mappers:
            scope, scoring = choose_figure(*_read_figure(request, ledger, mapper))
            [statistic] = scoring.statistics
            context |= {"figure": spell_figure(ledger, scope.field, statistic.key), "ruler": Ruler(statistic)}
            plan = _make_plan(request, ledger, mapper)
            form.initial["round"] = plan.chosen.design.round
            designs = plan.tabulate_designs(lambda key: amend_query(request, design=key))
            context |= {"plan": plan, "scope": plan.scope, "designs": designs}
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "results/plan.html", context, status=400 if "refusal" in context else 200)


def _list_mappers(ledger: Ledger) -> list[str]:
    fields = list_scored(ledger.codebook) if len(ledger.responses) else []
    readers = {mapper for field in fields if not isinstance(field, Untrapped) for mapper in list_readers(ledger, field)}
    return [ledger.title(mapper) for mapper in ledger.mappers if mapper in readers]


def _read_figure(request: HttpRequest, ledger: Ledger, title: str) -> tuple[Scope, Rater, str | None]:
    field, metric = read_figure(request, ledger)
    scope = Scope(ledger, split=request.GET.get("split") or None, field=field)
    if not title:
        raise Refusal("There is no mapper to plan for. Run one, or import a mapper's labels.")
    return scope, pick_mapper(ledger.raters, title), metric


def _choose_mapper(request: HttpRequest, ledger: Ledger, offered: list[str]) -> str:
    """Empty if none is offered. One that another tab chose may label only other fields."""
    if not offered:
        return ""
    asked = request.GET.get("mapper")
    if asked and (asked in offered or asked not in map(ledger.title, ledger.mappers)):
        return asked
    return name_usual_among(ledger, offered)


def _make_plan(request: HttpRequest, ledger: Ledger, title: str, round: str | None = None) -> Plan:
    asked, (scope, mapper, metric) = request.GET, _read_figure(request, ledger, title)
    design = request.POST.get("design") or asked.get("design") or None
    return plan_coding(scope, mapper, asked.get("margin") or None, metric, design=design, round=round)
