"""Runs that are started in the browser and go on inside `serve`."""

from contextlib import suppress

from django.db import transaction

from annotation.background import announce_work
from annotation.errors import Refusal
from annotation.models import Study, User
from annotation.studies import changing, log_event
from mapping.calling.endpoints import Address, pick_key
from mapping.endpoints import check_offered
from mapping.mappers.versions import freeze_mapper
from mapping.models import UNDER_WAY, Mapper, Run
from mapping.plans import Plan
from mapping.runs import execute_run, start_run, stop_run


def list_pending() -> list[int]:
    """Never a terminal's run: whoever killed that may have meant to stop paying."""
    return list(Run.objects.filter(in_server=True, state__in=UNDER_WAY).values_list("id", flat=True))


def carry_out(run_id: int) -> None:
    if not (run := Run.objects.filter(pk=run_id, in_server=True, state__in=UNDER_WAY).first()):
        return
    try:
        check_offered(run)
    except Refusal as refusal:
        stop_run(run_id, str(refusal))
        return
    with suppress(Refusal):  # its reason is in the run's row
        execute_run(run_id)


def queue_run(study: Study, name: str, draft: Mapper, plan: Plan, by: User) -> Run:
    with changing(study):
        pick_key(Address(draft.endpoint), plan.terms.key_variable)
        mapper = freeze_mapper(study, name, draft, new_version=True, by=by)
        if mapper.runs.filter(in_server=True, state__in=UNDER_WAY).exists():
            raise Refusal(f"{mapper.title} is already running. Pause it, or wait until it ends.")
        announce_work()
        return start_run(mapper, plan.terms, in_server=True, by=by)


@transaction.atomic
def pause_run(run: Run, by: User) -> None:
    if Run.objects.filter(pk=run.pk, in_server=True, state__in=UNDER_WAY, pause_asked=False).update(pause_asked=True):
        log_event(run.mapper.rater.study, by, "paused a mapper", run.mapper.title)


def resume_run(run: Run, by: User) -> None:
    """Under the terms that it began with, so what it has spent still counts against its budget."""
    study = run.mapper.rater.study
    with changing(study, alone=True):
        check_offered(run)
        if run.mapper.runs.filter(in_server=True, state__in=UNDER_WAY).exclude(pk=run.pk).exists():
            raise Refusal(f"{run.mapper.title} is already running. Pause it, or wait until it ends.")
        halted = Run.objects.filter(pk=run.pk, in_server=True, state__in=[Run.State.PAUSED, Run.State.STOPPED])
        if halted.update(state=Run.State.WAITING, pause_asked=False, reason="", ended_at=None):
            log_event(study, by, "resumed a mapper", run.mapper.title)
            announce_work()
