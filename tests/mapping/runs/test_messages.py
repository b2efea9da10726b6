"""A refusal or a stop reason names flags in a terminal, and the page's own controls on a page."""

import html

import pytest
from django.core.management import CommandError
from django.db import connection

from mapping.endpoints import add_endpoint
from mapping.models import GenerationRun, Run
from tests.builders import make_member, make_responses, sign_in
from tests.fake_llm import error

PAGE = "/studies/trial/mappers/"


@pytest.fixture
def lead(client, study):
    make_responses(study, 2)
    return sign_in(client, make_member(study, "lee", "lead"))


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("status", "in_terminal", "on_page"),
    [
        (
            401,
            "Check the key, and name its variable with --api-key-env.",
            "Ask the server's operator to check the key.",
        ),
        (404, "Check --model and --base-url.", "Check the model's name and the endpoint's address."),
        (400, "--param and --schema.", "the model's name, the parameters and how the endpoint takes a schema."),
        (429, "Wait, or lower --concurrency.", "Wait, or lower the number of calls at once."),
    ],
)
@pytest.mark.parametrize(("command", "model"), [("map", Run), ("generate", GenerationRun)])
def test_a_stop_reason_is_read_on_either_side(run, lead, llm, command, model, status, in_terminal, on_page):
    llm.reply = lambda request: error(status, "Start me with --timeout <b>")
    with pytest.raises(CommandError, match=in_terminal) as stop:
        run(command, "trial", "gpt", "--model", "m", "--base-url", llm.url)
    assert model.objects.get().reason == str(stop.value)
    page = lead.get(PAGE).text
    assert "Start me with --timeout &lt;b&gt;" in page  # the server's own words stay as they are
    assert on_page in html.unescape(page)
    assert in_terminal not in page


@pytest.mark.parametrize("reason", ["Check --model.", "[1] was given other settings."])
def test_a_reason_stored_as_plain_text_still_shows(lead, map_, reason):
    map_()
    with connection.cursor() as cursor:
        cursor.execute("UPDATE mapping_run SET state = 'stopped', reason = %s", [reason])
    assert Run.objects.get().reason == reason
    assert reason in lead.get(PAGE).text


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"price_in": 1}, "Give both the input price and the output price, or neither."),
        ({"budget": 1}, "Give the input price and the output price."),
        ({"parameters": "api_key=1"}, "Only the server's operator can give a key."),
        ({"name": "gpt@1"}, "Give its own, or map gpt as a new version."),
    ],
)
def test_the_form_names_its_own_fields(lead, llm, map_, typed, words):
    map_()
    add_endpoint("lab", llm.url)
    form = {"name": "gpt", "endpoint": "lab", "model": "other", "concurrency": 1, "timeout": 30}
    assert words in html.unescape(lead.post(f"{PAGE}new/", form | typed).text)
