"""Mappers and their runs. No request gives an address or a key: those come with the operator's endpoint."""

import json
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from rest_framework import serializers

from annotation.api.inputs import Number, flag, text, whole
from annotation.api.operations import Call, operation
from annotation.api.shapes import shape
from annotation.errors import NotFound, Refusal, suggest
from annotation.models import Role, Study
from annotation.raters import list_raters, pick_mapper
from annotation.studies import require_open
from mapping import background, endpoints
from mapping.calling.bodies import parse_parameters
from mapping.calling.endpoints import pick_key
from mapping.mappers.versions import choose_version, draft_mapper
from mapping.models import Endpoint, Mapper, Run
from mapping.own_prompts import parse_template
from mapping.plans import plan_run
from mapping.prompts import DEFAULT_TEMPLATE
from mapping.standing import Standing, list_standings, name_state
from mapping.terms import Terms


def _dollars(help: str) -> Number:
    return Number(default=None, allow_null=True, min_value=0, max_value=10**9, help_text=help)


_TERMS = {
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
    new_version=flag("Label afresh if the settings have changed."),
    dry_run=flag("Give the plan, and send nothing."),
    **_TERMS,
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
Plan = shape(
    "Plan",
    calls=int,
    prompt_tokens=int,
    completion_tokens=int,
    dollars=float | None,
    exceeds_budget=bool,
    specimen=dict,
)
MapperShape = shape(
    "Mapper",
    name=str,
    version=int,
    kind=str,
    model=str,
    host=str,
    **dict.fromkeys(("total", "labelled", "failed", "set_aside", "pending"), int),
    outdated=bool,
    causes=dict[str, int],
    run=RunShape(allow_null=True),
)


def _describe_run(run: Run) -> dict[str, Any]:
    mapper = f"{run.mapper.rater.name}@{run.mapper.rater.version}"
    return vars(run) | {"mapper": mapper, "round": run.round_name, "state": name_state(run)}


def _describe_mapper(standing: Standing) -> dict[str, Any]:
    mapper = standing.mapper
    return vars(standing) | {
        "name": standing.rater.name,
        "version": standing.rater.version,
        "kind": mapper.kind if mapper else "imported",
        "model": mapper.model if mapper else "",
        "host": standing.host,
        "pending": standing.pending,
        "causes": dict(standing.causes),
        "run": standing.run and _describe_run(standing.run),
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


def _draft(study: Study, endpoint: Endpoint, given: dict[str, Any]) -> Mapper:
    if any("=" in name for name in given["parameters"]):
        raise Refusal("A parameter's name holds only letters, digits and _.")
    parameters = parse_parameters(f"{name}={json.dumps(value)}" for name, value in given["parameters"].items())
    template = parse_template(given["template"], study.codebook) if given["template"] else DEFAULT_TEMPLATE
    return draft_mapper(study, given["model"], endpoint.address, parameters, template=template, schema=endpoint.schema)


@operation(rows=shape("Endpoint", name=str, host=serializers.CharField(source="address.host")))
def list_endpoints(call: Call) -> Any:
    """List the endpoints that a mapper may use.

    For the lead of any study.
    """
    if not (call.user.is_operator or call.user.memberships.filter(role=Role.LEAD, retired_at=None).exists()):
        raise PermissionDenied("Only a study's lead may see the server's endpoints.")
    return call.page(endpoints.list_endpoints())


@operation(Role.LEAD, query={"name": text("Only this mapper's versions.")}, rows=MapperShape)
def list_mappers(call: Call) -> Any:
    """List every version of every mapper, newest first, with its progress."""
    standings = [each for each in list_standings(call.study) if call.query["name"] in ("", each.rater.name)]
    return call.page(standings, lambda page: list(map(_describe_mapper, page)))


@operation(Role.LEAD, query={"mapper": text("`NAME` for its newest version, or `NAME@2`.")}, rows=RunShape)
def list_runs(call: Call) -> Any:
    """List the runs, newest first."""
    runs = Run.objects.filter(mapper__rater__study=call.study).select_related("mapper__rater").order_by("-id")
    if name := call.query["mapper"]:
        runs = runs.filter(mapper__rater=pick_mapper(list_raters(call.study), name))
    return call.page(runs, lambda page: list(map(_describe_run, page)))


@operation(
    Role.LEAD, body=NewRun, reply=shape("Started", plan=Plan, run=RunShape(allow_null=True)), statuses=(202, 200)
)
def start_run(call: Call) -> Any:
    """Have a model label what it has not yet labelled.

    The server does the work: poll the run. After a dry run, or with nothing to do, the reply is 200 with no `run`.
    """
    study, given = call.study, call.body
    require_open(study)
    endpoint, name = _find_endpoint(given["endpoint"]), given["mapper"]
    pick_key(endpoint.address, endpoint.key_variable)
    terms = Terms(given["round"], endpoint.key_variable, **{term: given[term] for term in _TERMS})
    if not given["new_version"]:  # refuses changed settings
        choose_version(study, name, _draft(study, endpoint, given), round_name=terms.round_name)
    plan = plan_run(choose_version(study, name, _draft(study, endpoint, given), new_version=True), terms)
    if given["dry_run"] or not plan.calls:
        call.status = 200
        return {"plan": plan, "run": None}
    run = background.queue_run(study, name, _draft(study, endpoint, given), plan, call.user)
    return {"plan": plan, "run": _describe_run(run)}


@operation(Role.LEAD, reply=RunShape)
def read_run(call: Call, id: int) -> Any:
    """Read a run's progress.

    It is under way while `state` is `running` or `pausing`, and then `done`, `paused` or `stopped`, with a `reason`.
    """
    return _describe_run(_find_run(call.study, id))


@operation(Role.LEAD, reply=RunShape)
def pause_run(call: Call, id: int) -> Any:
    """Pause a run, once its open calls have ended."""
    background.pause_run(_find_server_run(call.study, id), call.user)
    return _describe_run(_find_run(call.study, id))


@operation(Role.LEAD, reply=RunShape)
def resume_run(call: Call, id: int) -> Any:
    """Resume a paused or stopped run."""
    background.resume_run(_find_server_run(call.study, id), call.user)
    return _describe_run(_find_run(call.study, id))
