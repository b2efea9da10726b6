import itertools
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from drf_spectacular.drainage import GENERATOR_STATS, reset_generator_stats
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from annotation.accounts.credentials import make_token
from annotation.api.reference import build_schema
from annotation.coding.claims import claim_next
from annotation.importing.uploads import jobs
from annotation.models import ApiToken, User
from mapping.background import carry_out
from mapping.endpoints import add_endpoint, list_endpoints
from mapping.models import Mapper, Run
from tests.api.test_guards import ROUTES
from tests.api.test_study import STUDY, client_of, expect, upload
from tests.builders import (
    CODEBOOK,
    code_next,
    make_member,
    make_pair_study,
    make_response,
    make_round,
    make_study,
    rate,
    sign_in,
)
from tests.fake_llm import FakeLLM


def test_the_schema_is_valid_and_has_every_route(client):
    reset_generator_stats()
    build_schema.cache_clear()
    schema = client.get("/api/v1/schema/").json()
    assert not GENERATOR_STATS
    validate_schema(schema)
    routes = {"/" + re.sub(r"<\w+:(\w+)>", r"{\1}", route.pattern) for route in ROUTES}
    assert set(schema["paths"]) == routes - {"/api/v1/", "/api/v1/schema/"}


def test_the_reference_shows_every_operation_and_needs_no_other_server(client, study):
    page = sign_in(client, make_member(study, "ana")).get("/api/v1/").text
    operations = [each["operationId"] for methods in build_schema()["paths"].values() for each in methods.values()]
    assert sorted(re.findall(r'<details [^>]*id="(\w+)"', page)) == sorted(operations)
    assert page.count(">curl ") == len(operations) + 1
    assert not re.search(r'(src|href)="(?![/#])|(src|href)="//| style=|<style', page)


def prepare_study(llm):
    """A study with something at every route. Gives the names that lead there."""
    study = make_study()
    member, lead = make_member(study, "lee", "lead"), client_of("lee")
    User.objects.update(may_create_studies=True)
    expect(201, upload(lead))
    add_endpoint("lab", llm.url)
    run = expect(202, lead.post(STUDY + "runs/", {"mapper": "gpt", "endpoint": "lab", "model": "m"}))["run"]["id"]
    carry_out(run)
    make_round(study, per_system=5, seed=1)
    ana, ben, spare = (make_member(study, name) for name in ("ana", "ben", "spare"))
    for code in ("visit", "home", "home", "home", "home", "home"):
        code_next(ben, code)
        code_next(ana, "home")
    make_round(study, "pilot", size=1, seed=1, tuning=True)
    for response in study.responses.all():
        rate(response, "old", "home", "mapper")
    make_token(member.user)
    make_member(arena := make_pair_study(), "lee", "lead")
    for system in ("alpha", "beta", "gamma"):
        make_response(arena, system=system)
    # Nothing rests on this import, so it can be undone.
    file = SimpleUploadedFile("items.csv", b"item,prompt\nlate,My knee hurts.\n")
    sent = expect(202, lead.post(STUDY + "imports/", {"files": file, "background": True}, format="multipart"))["id"]
    jobs.carry_out(sent)
    imported = expect(200, lead.get(f"{STUDY}uploads/{sent}/"))["result"]["id"]
    handle = expect(200, lead.get(STUDY + "disputes/"))["results"][0]["handle"]
    path = {"study": "trial", "name": "main", "handle": handle, "key": claim_next(member).key}
    token = ApiToken.objects.latest("id").pk
    ids = {"runs": run, "imports": imported, "uploads": sent, "members": spare.pk, "tokens": token}
    return member, path, ids


# Random text names nothing, so half of the requests start from one that works, and take one generated value.
WORKING = {
    "add_study": {"codebook": "care-bench"},
    "add_codebook_version": {"source": CODEBOOK.replace("next step", "main step"), "dry_run": True},
    "invite_member": {"username": "new", "role": "coder"},
    "import_files": {"files": [b"item,system,response\ni1,gamma,Rest.\n"], "dry_run": True},
    "make_pairs": {"per_item": 1},
    "draw_round": {"size": 2},
    "top_up_round": {"size": 1},
    "answer_assignment": {"values": {"urgency": "now"}},
    "skip_assignment": {"reason": "Not my field."},
    "decide_dispute": {"values": {"urgency": "now"}},
    "start_run": {"mapper": "next", "endpoint": "lab", "model": "m"},
    "list_mapper_mistakes": {"mapper": "gpt", "unblind": True},
    "compare_mappers": {"old": "old", "new": "gpt", "unblind": True},
    "score_corrected": {"mapper": "gpt"},
    "audit": {"mapper": "gpt"},
    "plan_coding": {"mapper": "gpt", "margin": 20},
    "draw_plan": {"mapper": "gpt", "margin": 20},
    "download_export": {"format": "wide"},
}
NAMED = ("add_study", "draw_round")


def make_working(operation, name, known):
    path = {parameter.name: known[parameter.name] for parameter in operation.path_parameters}
    values = ({"name": "first"} if name in NAMED else {}) | WORKING.get(name, {})
    return operation.Case(path_parameters=path, **{"body" if operation.body else "query": values})


def make_plausible(case, name, known, number):
    case.path_parameters.update({parameter: known[parameter] for parameter in case.path_parameters})
    part = "query" if case.method == "GET" else "body"
    if isinstance(generated := getattr(case, part), dict):
        kept = list(generated.items())[number % (len(generated) + 1) :][:1]
        named = {"name": f"new{number}"} if name in NAMED else {}
        setattr(case, part, named | WORKING.get(name, {}) | dict(kept))


@pytest.mark.thorough
def test_generated_requests_find_no_server_error_and_no_departure_from_the_schema(site, monkeypatch, tmp_path):
    import requests
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    wanted = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    with FakeLLM() as llm, requests.Session() as session:
        session.trust_env = False  # no proxy: requests go to this test's server alone
        member, path, ids = prepare_study(llm)
        # A request can only name an endpoint, there is no other, and nothing here carries out a queued run.
        assert [endpoint.url for endpoint in list_endpoints()] == [llm.url]
        schema = schemathesis.openapi.from_dict(session.get(f"{site}/api/v1/schema/").json())
        operations = [result.ok() for result in schema.get_all_operations()]
        # A generated draw may take every response, and leave none for a top-up.
        operations.sort(key=lambda operation: operation.definition.raw["operationId"].startswith("draw_"))
        headers = {"Authorization": f"Bearer {make_token(member.user)}"}

        def call(case):
            reply = case.call(base_url=site, session=session, headers=headers, allow_redirects=False)
            case.validate_response(reply, checks=wanted)
            return reply

        def try_operation(operation):
            name, numbers = operation.definition.raw["operationId"], itertools.count()
            known = path | {"id": next((pk for kind, pk in ids.items() if kind in operation.path), 0)}
            known |= {"study": "arena"} if name == "make_pairs" else {}
            examples = 20 if operation.body else 8 if len(operation.query) > 2 else 4

            @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)))
            def send(case):
                number, as_generated = divmod(next(numbers), 2)
                if not as_generated:
                    make_plausible(case, name, known, number)
                elif "study" in case.path_parameters and number % 4 != 1:
                    case.path_parameters["study"] = known["study"]
                call(case)

            reply = call(make_working(operation, name, known))
            assert reply.status_code < 300, (name, reply.text)  # or the generated ones might try nothing but refusals
            send()

        expect(200, client_of("lee").get(STUDY + "responses/?unblind=true"))
        for operation in operations:
            try_operation(operation)
    assert set(Mapper.objects.values_list("endpoint", flat=True)) == {llm.url}
    assert Run.objects.filter(state=Run.State.DONE).count() == 1
