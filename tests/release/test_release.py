"""A program written against any release keeps working."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.product import ROOT
from tests.release.surface import find_breaks

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))}
FIRST = RELEASES["1"]
PRINT_SETTINGS = """
import json, adjudica.settings
print(json.dumps({name: value for name, value in vars(adjudica.settings).items() if name.isupper()}, default=str))
"""


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "now.json"
    subprocess.run([sys.executable, "-m", "tests.release.surface", path], cwd=ROOT, check=True, timeout=300)
    return json.loads(path.read_text())


@pytest.mark.thorough
@pytest.mark.parametrize("release", RELEASES)
def test_all_that_was_released_is_still_there(release, surface):
    assert find_breaks(RELEASES[release], surface) == []


@pytest.mark.parametrize(
    ("kind", "subject", "fact"),
    [
        ("offers", "adjudica sample", "--per-system VALUE"),
        ("offers", "adjudica import", "several of --column"),
        ("offers", "keys of status demo --json", "rounds.asked"),
        ("offers", "statistics of score demo --labels simulated_mapper --corrected --json", "accuracy_people"),
        ("offers", "columns of export demo --format wide", "final_origin"),
        ("offers", "routes", "/studies/{}/code/"),
        ("offers", "GET /api/v1/studies/{}/rounds/", "?purpose"),
        ("offers", "POST /api/v1/studies/{}/next/ reply 200", "response_html"),
        ("offers", "adjudica:score", "labels in place 2"),
        ("offers", "Celery tasks", "adjudica.job"),
        ("accepts", "adjudica invite --role", "adjudicator"),
    ],
)
def test_a_loss_is_a_break_and_an_addition_is_none(kind, subject, fact):
    less = copy.deepcopy(FIRST)
    less[kind][subject].remove(fact)
    assert find_breaks(FIRST, less) == [f"{subject} {'lost' if kind == 'offers' else 'refuses'} {fact}"]
    assert find_breaks(less, FIRST) == []


def test_a_lost_command_and_a_new_requirement_are_breaks():
    changed = copy.deepcopy(FIRST)
    del changed["offers"]["adjudica tune"]
    changed["requires"]["adjudica score"].append("--labels")
    assert find_breaks(FIRST, changed) == ["adjudica score now requires --labels", "adjudica tune is gone"]
    assert find_breaks(changed, FIRST) == []


def test_each_setting_is_honoured(tmp_path, monkeypatch, run):
    """Reading the settings and listing the endpoints connect to nothing."""
    variables = {
        "ADJUDICA_HOME": str(tmp_path / "home"),
        "ADJUDICA_DATABASE_URL": "postgresql://ana@database.invalid/labels",
        "ADJUDICA_SECRET_KEY": "k" * 50,
        "ADJUDICA_URL": "https://example.invalid/prefix",
        "ADJUDICA_BROKER_URL": "redis://broker.invalid/0",
        "ADJUDICA_LOG": "info",
    }
    tried = {*variables, "OPENAI_API_KEY"}
    assert tried >= {name for release in RELEASES.values() for name in release["offers"]["settings"]}

    printed = subprocess.check_output([sys.executable, "-c", PRINT_SETTINGS], cwd=ROOT, env=os.environ | variables)
    settings = json.loads(printed)
    assert (tmp_path / "home").is_dir()
    assert [settings["DATABASES"]["default"][key] for key in ("HOST", "NAME")] == ["database.invalid", "labels"]
    assert settings["SECRET_KEY"] == "k" * 50
    assert "example.invalid" in settings["ALLOWED_HOSTS"]
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://example.invalid"]
    assert (settings["FORCE_SCRIPT_NAME"], settings["SESSION_COOKIE_SECURE"]) == ("/prefix", True)
    assert variables["ADJUDICA_BROKER_URL"] in settings.values()
    assert settings["LOGGING"]["loggers"]["adjudica"]["level"] == "INFO"

    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert "api.openai.com" not in run("endpoint")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert "api.openai.com" in run("endpoint")
