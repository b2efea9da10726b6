"""The `curl` lines of docs/scripts.md, as they are printed, against a real server."""

import json
import os
import re
import subprocess
from pathlib import Path

from annotation.accounts.credentials import make_token
from tests.builders import make_member, make_responses, make_study, rate

MANUAL = Path(__file__).parents[2] / "docs" / "scripts.md"


def test_the_curl_examples_work(site, tmp_path):
    study = make_study("triage")
    for response in make_responses(study, 12):
        rate(response, "ana", "home")
    (tmp_path / "answers.csv").write_text("item,reply\nnew,Rest.\n")
    setup, *lines = re.findall(r"^\$ (.+)", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)
    setup = 'curl() { command curl -q -sS --fail-with-body "$@"; }; ' + setup.replace("http://127.0.0.1:8000", site)
    environment = {"PATH": os.environ["PATH"], "TOKEN": make_token(make_member(study, "lea", "lead").user)}

    def send(line):
        done = subprocess.run(
            ["bash", "-c", f"{setup}\n{line}"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, (line, done.stdout, done.stderr)
        return done.stdout

    imported, drawn, scored, _ = map(send, lines)
    assert "answers.csv" in imported
    assert study.responses.count() == 12
    assert json.loads(drawn)["name"] == "audit"
    assert study.rounds.get().picks.count() == 10
    assert '"accuracy"' in scored
    assert (tmp_path / "labels.csv").read_text().count(",ana,coder,urgency,home,") == 12
