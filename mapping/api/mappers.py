"""Mappers and their runs. No request gives an address or a key: those come with the operator's endpoint."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from rest_framework import serializers

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import Number, flag, shape, shape_of, text, whole
from annotation.errors import NotFound, Refusal, suggest
from annotation.labels import Ledger
from annotation.models import Role, Study
from annotation.names import list_raters, pick_mapper
from annotation.studies import require_open
from mapping import background, endpoints
from mapping.client.requests import parse_parameters, pick_key
from mapping.mappers.llm import copy_llm, give_examples
from mapping.mappers.mistakes import Mistake, Mistakes
from mapping.mappers.plans import plan_run
from mapping.mappers.status import MapperStatus, list_statuses, name_state
from mapping.mappers.versions import MapperRequest, choose_version, pin
from mapping.models import Endpoint, Mapper, Run
from mapping.runs.budget import RunOptions


def _dollars(help: str) -> Number:
    return Number(default=None, allow_null=True, min_value=0, max_value=10**9, help_text=help)


_OPTIONS = {
    "concurrency": whole("Calls at once.", 8, high=64),
    "timeout": whole("Seconds to wait for a reply.", 300, high=3600),
    "price_in": _dollars("Dollars for a million prompt tokens."),
    "price_out": _dollars("Dollars for a million completion tokens."),
    "budget": _dollars("Dollars. The run stops here. Needs both prices."),
}
NewRun = shape(
    "NewRun",
    mapper=serializers.CharField(max_length=150, help_text="Keep a mapper's name to continue it."),
    endpoint=serializers.CharField(max_length=64, help_text="A name from the list of endpoints."),
    model=serializers.CharField(max_length=200),
    round=text("Only this round's responses."),
    parameters=serializers.DictField(default=dict, help_text="Sent with each call, such as `temperature`."),
    template=serializers.CharField(default="", allow_blank=True, help_text="Your own prompt."),
    examples=serializers.ListField(
        child=serializers.CharField(max_length=64),
        default=None,
        allow_null=True,
        help_text="Worked examples, by `handle`; naming any unblinds. By default, those that the mapper has.",
    ),
    new_version=flag("Label afresh if the settings have changed."),
    dry_run=flag("Give the plan, and send nothing."),
    **_OPTIONS,
)
RunShape = shape(
    "Run",
    id=int,
    mapper=str,
    round=str,
    state=str,
    reason=str,
    **dict.fromkeys(("total", "labelled", "failed", "prompt_tokens", "completion_tokens"), int),
    spent=float,
    budget=float | None,
    created_at=datetime,
    ended_at=datetime | None,
)
PlanShape = shape(
    "Plan",
    calls=int,
    prompt_tokens=int,
    completion_tokens=int,
    dollars=float | None,
    exceeds_budget=bool,
    examples=int,
    specimen=dict,
    warnings=list[str],
)
MapperShape = shape(
    "Mapper",
    name=str,
    version=int,
    kind=str,
    model=str,
    host=str,
    **dict.fromkeys(("total", "labelled", "failed", "set_aside", "pending"), int),
    examples=int,
    outdated=bool,
    causes=dict[str, int],
    run=RunShape(allow_null=True),
)


def _describe_run(run: Run) -> dict[str, Any]:
    return vars(run) | {"mapper": pin(run.mapper.rater), "round": run.round_name, "state": name_state(run)}


def _describe_mapper(status: MapperStatus) -> dict[str, Any]:
    mapper = status.mapper
    return vars(status) | {
        "name": status.rater.name,
        "version": status.rater.version,
        "kind": mapper.kind if mapper else "imported",
        "model": mapper.model if mapper else "",
        "examples": len(mapper.examples) if mapper else 0,
        "host": status.host,
        "pending": status.pending,
        "causes": dict(status.causes),
        "run": status.run and _describe_run(status.run),
    }


def _find_run(study: Study, id: int) -> Run:
    if run := Run.objects.filter(mapper__rater__study=study, pk=id).first():
        return run
    raise NotFound("This study has no such run. Take the `id` from its list of runs.")


def _find_server_run(study: Study, id: int) -> Run:
    if not (run := _find_run(study, id)).in_server:
        raise Refusal("The server is not carrying out this run. Stop or repeat it where it was started.")
    return run


def _find_endpoint(name: str) -> Endpoint:
    offered = {endpoint.name: endpoint for endpoint in endpoints.list_endpoints()}
    if name not in offered:
        raise Refusal(f"There is no endpoint {name!r}; only the server's operator adds one. {suggest(name, offered)}")
    return offered[name]


def _draft(request: MapperRequest, endpoint: Endpoint, given: dict[str, Any]) -> Mapper:
    if any("=" in name for name in given["parameters"]):
        raise Refusal("A parameter's name holds only letters, digits and _.")
    parameters = parse_parameters(f"{name}={json.dumps(value)}" for name, value in given["parameters"].items())
    draft = background.draft_at(endpoint, request.study, given["model"], parameters, given["template"])
    return give_examples(request, draft, given["examples"], afresh=request.new_version)


@operation(rows=shape("Endpoint", name=str, host=serializers.CharField(source="address.host")))
def list_endpoints(call: ApiCall) -> Any:
    """List the endpoints that a mapper may use.

    For the lead of any study.
    """
    if not (call.user.is_operator or call.user.memberships.filter(role=Role.LEAD, retired_at=None).exists()):
        raise PermissionDenied("Only a study's lead may see the server's endpoints.")
    return call.page(endpoints.list_endpoints())


@operation(Role.LEAD, query={"name": text("Only this mapper's versions.")}, rows=MapperShape)
def list_mappers(call: ApiCall) -> Any:
    """List every version of every mapper, newest first, with its progress."""
    statuses = [each for each in list_statuses(call.study) if call.query["name"] in ("", each.rater.name)]
    return call.page(statuses, lambda page: list(map(_describe_mapper, page)))


@operation(
    Role.LEAD,
    query={
        "mapper": serializers.CharField(max_length=200, help_text="`NAME` for its newest version, or `NAME@2`."),
        "round": text("One tuning round. By default, all of them."),
    },
    rows=shape_of(Mistake),
    revealing=True,
)
def list_mapper_mistakes(call: ApiCall) -> Any:
    """List what a mapper got wrong in tuning rounds, after the worked examples that it has.

    To make examples of some, start a run with their handles as `examples`.
    """
    ledger = Ledger(call.study)
    mistakes = Mistakes(ledger, pick_mapper(ledger.raters, call.query["mapper"]), call.query["round"])
    return call.page(mistakes.rows, mistakes.read)


@operation(Role.LEAD, query={"mapper": text("`NAME` for its newest version, or `NAME@2`.")}, rows=RunShape)
def list_runs(call: ApiCall) -> Any:
    """List the runs, newest first."""
    runs = Run.objects.filter(mapper__rater__study=call.study).select_related("mapper__rater").order_by("-id")
    if name := call.query["mapper"]:
        runs = runs.filter(mapper__rater=pick_mapper(list_raters(call.study), name))
    return call.page(runs, lambda page: list(map(_describe_run, page)))


@operation(
    Role.LEAD,
    body=NewRun,
    reply=shape("Started", plan=PlanShape, run=RunShape(allow_null=True)),
    statuses=(202, 200),
    may_reveal=True,
)
def start_run(call: ApiCall) -> Any:
    """Have a model label what it has not yet labelled.

    The server does the work: poll the run. After a dry run, or with nothing to do, the reply is 200 with no `run`.
    For a lead who is still blind, the plan's `specimen` leaves out the worked examples.
    """
    study, given = call.study, call.body
    require_open(study)
    if given["examples"]:
        call.reveal()
    endpoint = _find_endpoint(given["endpoint"])
    pick_key(endpoint.address, endpoint.key_variable)
    options = RunOptions(given["round"], endpoint.key_variable, **{name: given[name] for name in _OPTIONS})
    request = MapperRequest(study, given["mapper"], given["new_version"], options.round_name, call.user)
    draft = _draft(request, endpoint, given)
    if not request.new_version:
        choose_version(request, copy_llm(draft))  # refuses changed settings
    mapper = choose_version(replace(request, new_version=True), copy_llm(draft))
    plan = plan_run(mapper, options, blind=not call.member.unblinded_at)
    if given["dry_run"] or not plan.calls:
        call.status = 200
        return {"plan": plan, "run": None}
    run = background.queue_run(request, draft, options)
    return {"plan": plan, "run": _describe_run(run)}


@operation(Role.LEAD, reply=RunShape)
def read_run(call: ApiCall, id: int) -> Any:
    """Read a run's progress.

    It is under way while `state` is `running` or `pausing`, and then `done`, `paused` or `stopped`, with a `reason`.
    """
    return _describe_run(_find_run(call.study, id))


@operation(Role.LEAD, query={"now": flag("Cancel its open calls, which may still be billed.")}, reply=RunShape)
def pause_run(call: ApiCall, id: int) -> Any:
    """Pause a run, once its open calls have ended."""
    background.pause_run(_find_server_run(call.study, id), call.user, now=call.query["now"])
    return _describe_run(_find_run(call.study, id))


@operation(Role.LEAD, reply=RunShape)
def resume_run(call: ApiCall, id: int) -> Any:
    """Resume a run that is pausing, paused or stopped."""
    background.resume_run(_find_server_run(call.study, id), call.user)
    return _describe_run(_find_run(call.study, id))
