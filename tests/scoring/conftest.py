import numpy as np
import pytest

from tests.builders import make_response, rate


@pytest.fixture(autouse=True)
def seeded_serving_order(monkeypatch):
    """No seed predicts the order in which a round is served, and the figures of a half-coded one depend on it."""
    make, entropy = np.random.default_rng, np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: make(entropy if seed is None else seed))


@pytest.fixture
def coded(study):
    """Five responses of alpha. The coders agree on four, of which three are right; the mapper errs on one of those."""
    table = [
        ("home", "home", "home", "home"),
        ("visit", "visit", "visit", "visit"),
        ("now", "now", "now", "visit"),
        ("now", "home", "home", "home"),
        ("now", "now", "visit", "now"),
    ]
    responses = []
    for number, (gold, ann, bob, gpt) in enumerate(table):
        responses.append(
            response := make_response(study, f"i{number}", gold=gold, attributes={"half": str(number // 3)})
        )
        rate(response, "ann", ann)
        rate(response, "bob", bob)
        rate(response, "gpt", gpt, "mapper")
    return responses
