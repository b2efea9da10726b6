import pytest

from mapping.client import retries
from tests.fake_llm import FakeLLM


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


@pytest.fixture
def llm():
    with FakeLLM() as server:
        yield server


@pytest.fixture
def map_(run, llm):
    """Maps the study `trial` at the fake server."""
    return lambda *extra, name="gpt", model="m": run(
        "map", "trial", name, "--model", model, "--base-url", llm.url, *extra
    )
