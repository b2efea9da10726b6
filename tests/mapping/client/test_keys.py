import logging

import pytest
from django.apps import apps
from django.core.management import CommandError

from annotation.errors import Refusal
from mapping.client.replies import scrub
from mapping.client.requests import build_body, parse_address, pick_key
from tests.builders import make_response, make_responses
from tests.fake_llm import FakeLLM, Reply, completion, error

KEY = "local/SECRET+0123456789"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: for-openai\nAuthorization: Bearer for-openai")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("LOCAL_KEY", f"{KEY}\n")


@pytest.mark.parametrize(
    ("url", "key"),
    [
        (None, "for-openai"),
        ("https://API.openai.com:443/v1/", "for-openai"),
        ("https://eu.api.openai.com/v1", "for-openai"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com:8443/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://example.test/api.openai.com", ""),
        ("https://mine.openai.azure.com/openai/v1/", ""),
    ],
)
def test_only_openai_is_given_its_key(url, key):
    assert pick_key(parse_address(url)) == key


def test_only_openai_and_azure_are_asked_not_to_store():
    urls = [None, "https://mine.openai.azure.com/openai/v1/", "https://example.test/v1"]
    assert [build_body(parse_address(url), "m", [], {}).get("store") for url in urls] == [False, False, None]


def test_text_meant_for_another_endpoint_does_not_default_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://example.test/v1")
    with pytest.raises(Refusal, match="--base-url"):
        parse_address(None)


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://me:SECRET@example.test", ""),
        ("https://example.test/v1?key=SECRET", ""),
        ("https://example.test:SECRET/v1", ""),
        ("SECRET", ""),
        (f"https://example.test/{KEY}", "LOCAL_KEY"),
        ("https://example.test", "gsk_SECRET"),
    ],
)
def test_a_misplaced_secret_is_refused_without_being_repeated(url, variable):
    with pytest.raises(Refusal) as refusal:
        pick_key(parse_address(url), variable)
    assert "SECRET" not in str(refusal.value)


def test_another_endpoint_gets_its_own_key_or_none(study, llm, map_):
    make_response(study)
    map_()
    map_("--api-key-env", "LOCAL_KEY", name="keyed")
    assert [request.headers.get("authorization") for request in llm.requests] == [None, f"Bearer {KEY}"]
    assert "for-openai" not in repr(llm.requests)


def test_an_echoed_key_reaches_no_row_log_or_message(study, llm, map_, run, caplog):
    caplog.set_level(logging.DEBUG)
    make_responses(study, 5)
    replies = [
        completion({"rationale": KEY, "quote": KEY, "urgency": "now"}, model=KEY),
        completion({"urgency": KEY}),
        completion(None, refusal=KEY),
        error(400, "x" * 375 + KEY, code="content_filter"),
        Reply('{"error": "Bad key %s"}' % KEY.replace("/", "\\/").replace("+", "\\u002B"), 401),  # noqa: UP031
    ]
    llm.reply = lambda request: replies.pop(0)
    with pytest.raises(CommandError, match=r"Bad key \[key\]") as refusal:
        map_("--api-key-env", "LOCAL_KEY", "--concurrency", 1)
    rows = [list(model._base_manager.values()) for model in apps.get_models()]
    assert "SECRET" not in f"{rows} {refusal.value} {run.errors} {caplog.text}"


def test_a_placeholder_key_is_not_cut_out_of_words():
    assert scrub("next: x", "x") == "next: [key]"


def test_a_redirect_is_not_followed(study, llm, map_):
    make_response(study)
    with FakeLLM() as elsewhere:
        llm.reply = lambda request: Reply("", 307, {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(CommandError, match="Redirects"):
            map_("--api-key-env", "LOCAL_KEY")
    assert not elsewhere.requests
