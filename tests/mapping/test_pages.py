import html
import re

import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotation.accounts.members import make_operator
from annotation.errors import Refusal
from annotation.models import Rating, Study
from mapping import background
from mapping.endpoints import add_endpoint, list_endpoints, remove_endpoint
from mapping.mappers.llm import LlmTask
from mapping.mappers.status import list_statuses
from mapping.models import Endpoint, Mapper, Run
from mapping.runs import loop
from tests.builders import make_member, make_response, make_responses, rate, sign_in
from tests.fake_llm import completion, error

PAGE, NEW = "/studies/trial/mappers/", "/studies/trial/mappers/new/"
FORM = {"name": "gpt", "endpoint": "lab", "model": "m", "concurrency": 1, "timeout": 30}
KEY = "sk-lab-0123456789abcdef"


@pytest.fixture
def lead(client, study, llm, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    add_endpoint("lab", llm.url, "LAB_KEY")
    make_responses(study, 2, systems=("alpha", "beta"), gold="now")
    return sign_in(client, make_member(study, "lee", "lead"))


def confirm(lead, **changes):
    page = lead.post(NEW, FORM | changes).text
    return FORM | changes | {"action": "start", "agreed": html.unescape(re.search('"agreed" value="(.*?)"', page)[1])}


def work():
    for pk in background.list_pending():
        background.carry_out(pk)


def test_the_confirmation_sends_and_stores_nothing(lead, llm):
    page = lead.post(NEW, FORM | {"price_in": 1, "price_out": 2}).text
    assert all(words in page for words in ("Start 4 calls", llm.url.split("/")[2], "My head hurts.", "$0.00"))
    assert not any(hidden in page for hidden in ("alpha", "beta", KEY))
    assert (llm.requests, Mapper.objects.count()) == ([], 0)


def test_a_lead_chooses_neither_address_nor_variable(lead, llm, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "other")
    assert lead.post("/endpoints/", {"action": "add", "name": "x", "url": llm.url}).status_code == 403
    assert "valid choice" in lead.post(NEW, FORM | {"endpoint": llm.url}).text
    assert "Leave that parameter out" in lead.post(NEW, FORM | {"parameters": f'api_base="{llm.url}"'}).text
    lead.post(NEW, confirm(lead, url=f"{llm.url}/other", key_variable="OTHER_KEY"))
    work()
    assert {(r.path, r.headers["authorization"]) for r in llm.requests} == {("/v1/chat/completions", f"Bearer {KEY}")}


def test_a_stale_or_repeated_confirmation_starts_nothing(study, lead):
    agreed = confirm(lead)
    make_response(study, "late")
    assert "nothing was started" in lead.post(NEW, agreed).text
    agreed = confirm(lead)
    assert lead.post(NEW, agreed).status_code == 302
    assert "already running" in lead.post(NEW, agreed).text
    assert Run.objects.count() == 1


@pytest.mark.thorough
def test_failures_cost_and_versions_are_shown(study, lead, llm):
    rate(study.responses.first(), "old", "now", kind="mapper")
    filtered = error(400, f"<b>Filtered {KEY}", code="content_filter")
    llm.reply = lambda request: filtered if "Answer 3." in request.text else completion({"urgency": "now"})
    lead.post(NEW, confirm(lead, price_in=1, price_out=1))
    work()
    gpt, old = list_statuses(study)
    assert (gpt.labelled, gpt.failed, old.labelled, old.pending) == (3, 1, 1, 3)
    assert gpt.breakdowns == {"System": [("beta", 1, 2), ("alpha", 0, 2)], "Gold": [("now", 1, 4)]}
    page = lead.get(PAGE).text
    assert all(words in page for words in ("&lt;b&gt;Filtered [key]", "imported", "an allowance"))
    copied = lead.get(f"{NEW}?from={gpt.mapper.pk}").context["form"].initial
    copied = {name: value for name, value in copied.items() if value is not None}
    assert "this is version 2" in lead.post(NEW, copied | {"model": "other"}).text
    llm.reply = None
    lead.post(NEW, confirm(lead, **copied))
    work()
    assert (list_statuses(study)[0].failed, len(llm.requests)) == (0, 5)


@pytest.mark.thorough
def test_a_resumed_run_keeps_its_spending_and_skips_its_failures(lead, llm):
    replies = [completion("?"), error(401, "Bad key.")]
    llm.reply = lambda request: replies.pop(0) if replies else completion({"urgency": "now"})
    lead.post(NEW, confirm(lead, price_in=10_000, price_out=0))
    work()
    assert "operator to check the key" in lead.get(PAGE).text
    lead.post(PAGE, {"action": "resume", "run": Run.objects.get().pk})
    work()
    assert Run.objects.values_list("state", "total", "labelled", "failed", "spent").get() == ("done", 4, 3, 1, 4)


def test_freezing_the_study_stops_its_run(lead, monkeypatch):
    monkeypatch.setattr(loop, "POLL_SECONDS", 0)
    lead.post(NEW, confirm(lead))
    with pytest.raises(Refusal, match="frozen"):
        loop.execute(
            LlmTask(Run.objects.get()), lambda run: run.finished and Study.objects.update(frozen_at=timezone.now())
        )
    assert Rating.objects.count() == 1


def test_a_removed_endpoint_gets_no_more_text(lead, llm):
    lead.post(NEW, confirm(lead))
    remove_endpoint("lab")
    work()
    assert "no longer offers" in lead.post(PAGE, {"action": "resume", "run": Run.objects.get().pk}, follow=True).text
    assert (llm.requests, Run.objects.get().state) == ([], "stopped")


def test_a_killed_terminal_run_is_left_alone(lead, map_):
    map_()
    Run.objects.update(state="running")
    assert background.list_pending() == []
    assert "will not go on by itself" in lead.get(PAGE).text


@pytest.mark.parametrize(
    "pasted",
    [{}, {"key_variable": KEY}, {"key_variable": "AKIA0123456789ABCD"}, {"url": KEY}]
    + [{"url": f"http://127.0.0.1{rest}"} for rest in (f"/{KEY}/v1", f"/v1?key={KEY}")],
)
def test_an_error_in_the_endpoint_form_wipes_only_what_may_be_a_key(client, db, pasted):
    client.force_login(make_operator("root"), "annotation.accounts.sessions.PasswordBackend")
    typed = {"name": "no spaces", "url": "http://127.0.0.1:8080/v1", "key_variable": "LAB_API_KEY"}
    page = client.post("/endpoints/", typed | pasted | {"action": "add", "schema": "json"}).text
    assert [name for name, text in (typed | pasted).items() if f'value="{text}"' not in page] == list(pasted)
    assert "0123456789" not in page and 'value="json" selected' in page


def test_the_operator_manages_endpoints(client, llm, run, monkeypatch):
    client.force_login(make_operator("root"), "annotation.accounts.sessions.PasswordBackend")
    form = {"action": "add", "name": "lab", "url": llm.url, "schema": "json"}
    page = client.post("/endpoints/", form | {"key_variable": KEY}).text
    assert ("not the key" in page, KEY in page) == (True, False)
    assert "not set" in client.post("/endpoints/", form | {"key_variable": "LAB_KEY"}, follow=True).text
    assert f"lab  {llm.url}  key: LAB_KEY  schema: json" in run("endpoint")
    for variable in ("OPENAI_API_KEY", "ADJUDICA_SECRET_KEY", "LAB_KEY"):
        with pytest.raises(CommandError, match="own"):
            run(
                "endpoint",
                "add",
                "x",
                "--base-url",
                llm.url.replace("127.0.0.1", "localhost"),
                "--api-key-env",
                variable,
            )
    run("endpoint", "remove", "lab")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert ([endpoint.name for endpoint in list_endpoints()], Endpoint.objects.count()) == (["OpenAI"], 0)
