"""Mappers' runs that are started in the browser or over REST, and go on inside `serve` or a worker."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q

from annotation.errors import Refusal
from annotation.jobs.background import announce_work
from annotation.models import Study, User
from annotation.studies import changing, log_event
from mapping.client.requests import pick_key
from mapping.endpoints import check_offered
from mapping.mappers.llm import LlmTask, copy_llm, draft_llm
from mapping.mappers.prompts import find_default, parse_template
from mapping.mappers.repeats import RepeatPlan, check_key, freeze_repeats
from mapping.mappers.results import start_run
from mapping.mappers.versions import MapperRequest, freeze_mapper, pin
from mapping.models import UNDER_WAY, Endpoint, Mapper, Run
from mapping.runs.budget import RunOptions
from mapping.runs.loop import execute_queued, select_queued


def list_pending() -> list[int]:
    return list(select_queued(Run).values_list("id", flat=True))


def carry_out(run_id: int) -> None:
    execute_queued(Run, run_id, LlmTask)


def draft_at(endpoint: Endpoint, study: Study, model: str, parameters: dict[str, Any], template: str) -> Mapper:
    """A lead gives no address, key or schema: those come with the operator's endpoint."""
    messages = parse_template(template, study.codebook) if template else find_default(study.codebook)
    return draft_llm(study, model, endpoint.address, parameters, messages, endpoint.schema)


def queue_run(request: MapperRequest, draft: Mapper, options: RunOptions) -> Run:
    """Changed settings make a new version, as the lead has seen the plan."""
    with changing(request.study):
        pick_key(draft.address, options.key_variable)
        mapper = freeze_mapper(replace(request, new_version=True), draft)
        _check_idle(mapper)
        announce_work()
        return start_run(mapper, options, in_server=True, by=request.by)


def check_servable(repeats: RepeatPlan) -> None:
    """A lead may spend only on the operator's endpoints, whatever a terminal ran the original on."""
    check_offered(Run(mapper=repeats.original, key_variable=repeats.plans[0].options.key_variable))
    check_key(repeats)


@transaction.atomic
def queue_repeats(request: MapperRequest, repeats: RepeatPlan) -> Mapper:
    """Gives the panel, which is combined once the calls end."""
    check_servable(repeats)
    panel, members = freeze_repeats(request, repeats)
    for member, plan in zip(members, repeats.plans, strict=True):
        if plan.calls:
            queue_run(replace(request, name=pin(member.rater)), copy_llm(member), plan.options)
    return panel


@transaction.atomic
def pause_run(run: Run, by: User, *, now: bool = False) -> None:
    """It waits for the calls already sent, unless `now`. Their worker then drops them, and counts them as spent."""
    if select_queued(Run).filter(pk=run.pk, pause_asked=False).update(pause_asked=True):
        log_event(run.mapper.study, by, "paused a mapper", run.mapper.title)
    if now and run.in_server and run.end(Run.State.PAUSED):
        log_event(run.mapper.study, by, "cancelled a mapper's open calls", run.mapper.title)


def resume_run(run: Run, by: User) -> None:
    """With the options that it began with, so what it has spent still counts against its budget."""
    with changing(study := run.mapper.study, alone=True):
        check_offered(run)
        _check_idle(run.mapper, but=run)
        pausing = Q(state__in=UNDER_WAY, pause_asked=True)
        ended = Q(state__in=[Run.State.PAUSED, Run.State.STOPPED])
        halted = Run.objects.filter(pausing | ended, pk=run.pk, in_server=True)
        if halted.update(state=Run.State.WAITING, pause_asked=False, reason="", ended_at=None):
            log_event(study, by, "resumed a mapper", run.mapper.title)
            announce_work()


def _check_idle(mapper: Mapper, but: Run | None = None) -> None:
    if select_queued(Run).filter(mapper=mapper).exclude(pk=but.pk if but else 0).exists():
        raise Refusal(f"{mapper.title} is already running. Pause it, or wait until it ends.")
