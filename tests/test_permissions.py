"""Every route and method, as every kind of person, against one table of who may do what."""

import io

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.access import unblind
from annotation.accounts.credentials import make_link
from annotation.accounts.members import make_operator, retire_member
from annotation.coding.claims import claim_next
from annotation.importing.importer import import_files
from annotation.importing.uploads import start_upload
from annotation.lifecycle import set_frozen
from annotation.models import Member
from mapping.models import Run
from scoring.archive import hash_study
from tests.builders import code_next, make_member, make_round, make_study, sign_in
from tests.fake_llm import FakeLLM
from tests.routes import METHODS, list_routes, read_reply

PEOPLE = ("nobody", "retired", "other lead", "coder", "adjudicator", "lead", "operator")
ALLOWED = {
    "anyone": PEOPLE,
    "signed in": PEOPLE[1:],
    "coder": PEOPLE[3:],
    "adjudicator": PEOPLE[4:],
    "lead": PEOPLE[5:],
    "operator": PEOPLE[6:],
    "the slot's holder": ("coder",),
}
WHO_MAY = {
    "anyone": "health sign-in sign-out join api-schema",
    "signed in": "home start account api-reference api-studies api-tokens api-token",
    "the slot's holder": "api-assignment api-skip",
    "coder": "desk api-next",
    "adjudicator": "queue room api-disputes api-dispute api-decision",
    "lead": """
        overview people workbooks rounds round practice-answers codebook edit-codebook masks masked import upload
        mappers new-mapper new-repeats new-local-mapper send-failures mapper-progress generation log keeping archive
        responses response results system agreement corrected cases case mix process report audit audit-cell export
        api-study api-members api-member api-imports api-import api-upload api-responses api-response api-ratings
        api-codebook api-rounds api-round
        api-top-up api-mappers api-runs api-run api-pause api-resume api-agreement api-score api-corrected api-audit
        mistakes changes api-mistakes api-changes plan api-plan
        api-export api-report api-archive pair api-pairs summary
    """,
    "operator": "users new-study proposal endpoints",
    "any lead": "api-endpoints",
}
ALLOWED["any lead"] = ("other lead", *ALLOWED["lead"])
BY_METHOD = {("api-studies", "post"): "operator", ("api-codebook", "get"): "coder"}
TABLE = {name: rule for rule, names in WHO_MAY.items() for name in names.split()}
BODY = {"name": "x", "codebook": "care-bench"}


@pytest.fixture
def known(study, run, tmp_path):
    """A study with one of everything, and the values that name those things in addresses."""
    (tmp_path / "a.csv").write_text(
        "item,system,gold,prompt,response\n1,s,home,private,private\n2,s,home,private,private\n"
    )
    import_files(study, [tmp_path / "a.csv"])
    make_round(study, coders=1)
    members = {role: make_member(study, role, role) for role in ("coder", "adjudicator", "lead")}
    retire_member(make_member(study, "retired", "lead"))
    unblind(members["lead"])
    unblind(make_member(make_study("other"), "other lead", "lead"))
    make_member(study, make_operator("operator").username, "lead")
    handle = code_next(members["coder"], "home", note="private").response.handle
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    return {
        "study": "trial",
        "name": "main",
        "kind": "classifier",
        "handle": f"{handle:016x}",
        "key": claim_next(members["coder"]).key,
        "secret": make_link(members["coder"].user),
        "upload": start_upload(study, [("private.csv", io.BytesIO(b"item\n1\n"))], members["lead"].user).pk,
        "id": Run.objects.get().pk,
    }


def try_everything(person, known, body=BODY):
    """Yields each route, method and reply, and whether it wrote. Whatever a request did is undone before the next."""
    client = Client()
    if person != "nobody":
        sign_in(client, Member.objects.get(user__username=person))
    cookies = client.cookies.copy()
    for route in list_routes():
        for method in METHODS:
            as_json = route.pattern.startswith("api/") or method != "post"
            data = (
                {}
                if method == "get"
                else {"data": body, "content_type": "application/json"}
                if as_json
                else {"data": {name: value for name, value in body.items() if isinstance(value, str)}}
            )
            with transaction.atomic(), CaptureQueriesContext(connection) as queries:
                client.cookies.update(cookies)
                reply = getattr(client, method)(route.fill(known), **data)
                reply.whole = read_reply(reply)
                yield (
                    route,
                    method,
                    reply,
                    any(query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) for query in queries),
                )
                transaction.set_rollback(True)


def is_turned_away(reply):
    outsider = reply.status_code == 404 and any(
        words in reply.whole for words in ("not one of its members", "not yours", "retired from")
    )
    return (
        outsider or reply.status_code in (401, 403) or reply.headers.get("Location", "").startswith("/sign-in/?next=")
    )


def test_every_route_is_in_the_table():
    assert sorted(route.name for route in list_routes()) == sorted(TABLE)


@pytest.mark.thorough
@pytest.mark.parametrize("person", PEOPLE)
def test_who_may_do_what(known, person):
    wrong = []
    for route, method, reply, wrote in try_everything(person, known):
        may = person in ALLOWED[BY_METHOD.get((route.name, method), TABLE[route.name])]
        if (
            reply.status_code >= 500
            or (reply.status_code != 405 and may == is_turned_away(reply))
            or (wrote and not may)
        ):
            wrong.append((route.name, method, reply.status_code))
    assert not wrong, str(wrong)


@pytest.mark.thorough
def test_a_lead_reaches_nothing_of_another_study_through_their_own(known):
    replies = try_everything("other lead", known | {"study": "other"})
    assert [
        (route.name, method)
        for route, method, reply, _ in replies
        if "private" in reply.whole.partition("<body")[2] or '"private' in reply.whole
    ] == []


@pytest.mark.thorough
def test_no_request_changes_a_frozen_study(known, study):
    set_frozen(study, True)
    before = hash_study(study)
    body = BODY | {"action": "remove", "label:urgency": "now", "terms": "abc", "all": True, "size": 1}
    changed = [
        (route.name, method)
        for route, method, _, wrote in try_everything("lead", known, body)
        if wrote and hash_study(study) != before
    ]
    assert changed == []
