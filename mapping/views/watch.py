"""The page of a study's mappers and generation runs: their progress, and what a lead can do about them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from django.contrib import messages
from django.db.models import Max, Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from annotation.access import study_page
from annotation.errors import NotFound
from annotation.models import Member, Role, Round, Study, User
from annotation.rounds.design import Draw
from annotation.rounds.sampling import RoundOptions, draw_round
from annotation.studies import log_event
from mapping.background import pause_run, resume_run
from mapping.mappers.local import list_choices
from mapping.mappers.plans import TWO_CALLS, describe_examples
from mapping.mappers.status import MapperStatus, describe_local, has_repeats, list_statuses, name_state
from mapping.models import UNDER_WAY, GenerationRun, Mapper, Run
from mapping.runs.loop import R

_ACTIONS: dict[str, Callable[[Run, User], None]] = {
    "pause": pause_run,
    "cancel": partial(pause_run, now=True),
    "resume": resume_run,
}


@study_page(Role.LEAD)
def show_mappers(request: HttpRequest, member: Member) -> HttpResponse:
    if act := _ACTIONS.get(request.POST.get("action", "")):
        act(_find_run(_select_runs(member.study), request.POST.get("run", "")), member.user)
        return redirect("mappers", member.study.name)
    cards = [_fill_card(status) for status in list_statuses(member.study)]
    context = {
        "cards": cards,
        "generation_runs": _list_generation_runs(member.study),
        "has_choices": bool(list_choices(member.study.codebook)),
    }
    return render(request, "mappers/list.html", context)


def _list_generation_runs(study: Study) -> list[GenerationRun]:
    """Each generator's latest run, and any other that is under way."""
    runs = GenerationRun.objects.filter(generator__study=study)
    latest = runs.values("generator").annotate(last=Max("id")).values("last")
    return list(runs.filter(Q(id__in=latest) | Q(state__in=UNDER_WAY)).select_related("generator").order_by("id"))


def _fill_card(status: MapperStatus) -> dict[str, Any]:
    card: dict[str, Any] = {"status": status, "state": name_state(status.run) if status.run else ""}
    if (mapper := status.mapper) and status.is_llm:
        card["examples"] = describe_examples(mapper)
        card["orders"] = TWO_CALLS * mapper.study.codebook.on_pairs
    elif mapper:
        repeats = mapper.kind == Mapper.Kind.PANEL and has_repeats(mapper)
        card |= {
            "about": " ".join(describe_local(mapper)),
            "repeats": repeats,
            "round_name": _find_round(mapper, repeats),
        }
    return card


def _find_round(mapper: Mapper, repeats: bool) -> str:
    """What it last ran on. A panel of repeats that is not yet counted takes the round that they ran on."""
    run = mapper.last_run
    if repeats and not run:
        runs = _select_runs(mapper.study).filter(mapper__hash=mapper.parameters["hashes"][0])
        run = runs.order_by("id").last()
    return run.round_name if run else ""


@study_page(Role.LEAD)
def show_progress(request: HttpRequest, member: Member) -> HttpResponse:
    """Reads one row, so that watching costs the same in a study of any size."""
    run = _find_run(_select_runs(member.study), request.GET.get("run", ""))
    return JsonResponse({"state": name_state(run), "html": render_to_string("mappers/progress.html", {"run": run})})


@study_page(Role.LEAD)
def watch_generation(request: HttpRequest, member: Member) -> HttpResponse:
    run = _find_run(GenerationRun.objects.filter(generator__study=member.study), request.GET.get("run", ""))
    if request.method == "POST":
        if run.end(GenerationRun.State.STOPPED, "A lead stopped it."):  # calls already sent are still stored
            log_event(member.study, member.user, "stopped generating", run.generator.title)
        return redirect("mappers", member.study.name)
    return JsonResponse(
        {"state": run.state, "html": render_to_string("mappers/generation_progress.html", {"run": run})}
    )


@study_page(Role.LEAD)
@require_POST
def send_failures(request: HttpRequest, member: Member) -> HttpResponse:
    taken = set(Round.everything.filter(study=member.study).values_list("name", flat=True))
    name = next(name for number in count(1) if (name := f"failures-{number}") not in taken)
    draw_round(member.study, name, Draw(failures_of=[request.POST.get("mapper", "")]), RoundOptions(), by=member.user)
    messages.success(request, "The round is drawn, and coders can start.")
    return redirect("round", member.study.name, name)


def _select_runs(study: Study) -> QuerySet[Run]:
    return Run.objects.filter(mapper__rater__study=study)


def _find_run(runs: QuerySet[R], key: str) -> R:
    if key.isdecimal() and len(key) < 19 and (run := runs.filter(pk=int(key)).first()):
        return run
    raise NotFound("This study has no such run. Reload the page of mappers.")
