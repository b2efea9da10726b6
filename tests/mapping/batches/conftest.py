import pytest

from mapping.batches import task


@pytest.fixture(autouse=True)
def short_polls(monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
