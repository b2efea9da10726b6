"""Keeps this version's database and archives for later versions to open: `python -m tests.formats.snapshot NAME`.

Run it once for each release that changes either format. Never change or remove a folder that it has written.
"""

import gzip
import io
import json
import os
import re
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import django

FIGURES = {
    "demo": {
        "agreement": "agreement",
        "final": "score",
        "corrected": "score --labels simulated_mapper --corrected",
        "gpt": "score --labels gpt",
    },
    "demo-verdicts": {"rules": "score --labels rules,judge"},
    "demo-queries": {"agreement": "agreement --field risk", "mix": "mix --labels simulated_mapper"},
    "rescaled": {"now": "score", "before": "score --codebook-version 1"},
}
PASSWORD = "a long test password"


def read_figures(run, study):
    """Values and counts only: a later version may improve an interval."""
    figures = {}
    for name, line in FIGURES[study].items():
        command, *options = line.split()
        for row in json.loads(run(command, study, *options, "--json"))["rows"]:
            if command == "mix" or not (":" in row["statistic"] or row["group"]):
                figures[f"{name}/{row['statistic']}/{row['system']}"] = [row["value"], row["n"]]
    return figures


def write_archive(run, study, path):
    """Gives the study's hash."""
    return re.search(r"\b[0-9a-f]{64}\b", run("archive", study, "--output", path))[0]


def unpack_database(folder, home):
    home.mkdir(exist_ok=True)
    (home / "adjudica.sqlite3").write_bytes(gzip.decompress((folder / "adjudica.sqlite3.gz").read_bytes()))


def run(*arguments):
    django.core.management.call_command(*map(str, arguments), stdout=(output := io.StringIO()), stderr=io.StringIO())
    return output.getvalue()


def fill_demo(lead):
    """Puts something in every table that the demo leaves empty."""
    from annotation.adjudication.decisions import record_decisions
    from annotation.coding.answers import skip_assignment
    from annotation.coding.claims import claim_next
    from annotation.masking.lists import set_terms
    from annotation.versions import revise_codebook
    from tests.builders import code_next, make_member, make_round

    study, coder = lead.study, make_member(lead.study, "coder")
    coder.user.set_password(PASSWORD)
    coder.user.save()
    rated = code_next(coder, "Ask", note="naïve ✓", unsure=True).response
    skip_assignment(coder, claim_next(coder).key, "Not my field")
    record_decisions(lead, f"{rated.handle:016x}", {"action": "Refer"}, {"action": "It says to book."})
    make_round(study, "warm-up", size=2, practice=True, seed=1)
    code_next(coder, "Ask")
    exam = make_round(study, "exam", size=2, practice=True, pass_mark=1, seed=2)
    exam.waivers.create(coder=make_member(study, "waived").rater)
    set_terms(study, ["CarePath"], by=lead.user)
    revise_codebook(study, study.version.source.replace('name = "', 'name = "Our ', 1), by=lead.user)


def build_rescaled(lead):
    """A label was added after coding began, and only one response has been coded again."""
    from annotation.versions import revise_codebook
    from tests.builders import CODEBOOK, make_member, make_responses, make_study, rate

    study = make_study("rescaled")
    make_member(study, lead.username, "lead")
    for response in make_responses(study):
        rate(response, "ana", "home")
    revise_codebook(study, CODEBOOK.replace('  { code = "now"', '  { code = "today" },\n  { code = "now"'), by=lead)
    rate(type(study).objects.get(pk=study.pk).responses.earliest("id"), "ana", "today")


def build_studies():
    """Gives the secrets that must go on working."""
    from adjudica.demo import STUDIES, load_demo
    from annotation.accounts.credentials import make_link
    from tests.builders import make_member
    from tests.fake_llm import FakeLLM

    lead = load_demo(STUDIES)
    fill_demo(member := lead.memberships.get(study__name="demo"))
    build_rescaled(lead)
    with FakeLLM() as llm:
        run("generate", "demo", "elm", "--model", "fake", "--base-url", llm.url)
        for study in ("demo", "demo-verdicts"):
            run("map", study, "gpt", "--model", "fake", "--base-url", llm.url)
    run("freeze", "demo-queries")
    invited = make_member(member.study, "invited").user
    link = make_link(invited, by=lead)
    invited.links.update(expires_at=datetime(2200, 1, 1, tzinfo=UTC))
    return {"token": run("token", "coder").strip(), "lead_token": run("token", lead.username).strip(), "link": link}


def main(folder, home):
    os.environ.update(ADJUDICA_HOME=home, DJANGO_SETTINGS_MODULE="adjudica.settings")
    os.environ.pop("ADJUDICA_DATABASE_URL", None)
    django.setup()
    run("status")
    secrets = build_studies()
    folder.mkdir()
    run("backup", Path(home, "backup"))
    (folder / "adjudica.sqlite3.gz").write_bytes(gzip.compress(Path(home, "backup").read_bytes(), mtime=0))
    studies = {
        study: {"hash": write_archive(run, study, folder / f"{study}.adjudica"), "figures": read_figures(run, study)}
        for study in FIGURES
    }
    text = json.dumps(secrets | {"studies": studies}, indent=1)
    (folder / "expected.json").write_text(re.sub(r"\[\s+(\S+)\s+(\S+)\s+]", r"[\1 \2]", text) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(__file__).with_name(sys.argv[1]), scratch)
