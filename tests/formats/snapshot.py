"""Keeps this version's databases and archives for later versions to open: `python -m tests.formats.snapshot NUMBER`.

Run it once for each release that changes either format, with ADJUDICA_TEST_DATABASE_URL naming a PostgreSQL server.
Never change or remove a folder that has been released.
"""

import io
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import django
from django.core.management import call_command

from tests.formats.databases import keep_database
from tests.formats.unfinished import STUDY, leave_unfinished, losing_the_database_at
from tests.product import POSTGRES, Product, create_database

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
    "passes": {"final": "score", "corrected": "score --labels gpt --corrected", "agreement": "agreement"},
    "ratings": {"agreement": "agreement", "corrected": "score --labels judge --corrected", "gpt": "score --labels gpt"},
    "rubric": {"agreement": "agreement", "corrected": "score --labels gpt --corrected"},
    "arena": {"judge": "audit judge", "gpt": "score --labels gpt", "corrected": "score --labels gpt --corrected"},
}
STUDIES = ("passes", "ratings", "rubric", "arena")


def read_figures(run, study):
    """Values and counts only: a later version may improve an interval."""
    figures = {}
    for name, line in FIGURES[study].items():
        command, *options = line.split()
        for row in json.loads(run(command, study, *options, "--json"))["rows"]:
            if command == "mix" or not (":" in row["statistic"].removeprefix("share:") or row["group"]):
                field = f"/{row['field']}" if study == "ratings" else ""
                figures[f"{name}/{row['statistic']}/{row['system']}{field}"] = [row["value"], row["n"]]
    return figures


def write_archive(run, study, path):
    """Gives the study's hash."""
    return re.search(r"\b[0-9a-f]{64}\b", run("archive", study, "--output", path))[0]


def start_process(home, url):
    """One that is set up for this data folder and database, to do whatever it is handed."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up, (home, url))


def _set_up(home, url):
    os.environ.update(ADJUDICA_HOME=str(home), ADJUDICA_DATABASE_URL=url, DJANGO_SETTINGS_MODULE="adjudica.settings")
    django.setup()


def run(*arguments):
    call_command(*map(str, arguments), stdout=(output := io.StringIO()), stderr=io.StringIO())
    return output.getvalue()


def keep(folder, scratch, url):
    from tests.formats.studies import build_studies

    run("migrate")
    expected, product = build_studies(run, scratch), Product(scratch, ADJUDICA_DATABASE_URL=url)
    # Below the ports that systems hand out, so that it is free when a test needs it.
    expected["unfinished"] = leave_unfinished(folder, product, run, "preference", random.randrange(20_000, 30_000))
    with losing_the_database_at('DELETE FROM "annotation_drawing"'):
        run("sample", STUDY, "killed", "--size", 2, "--coders", 3)
    keep_database(folder, run, url)
    expected["studies"] = {
        study: {"hash": write_archive(run, study, folder / f"{study}.adjudica"), "figures": read_figures(run, study)}
        for study in STUDIES
    }
    text = re.sub(r"\[\s+(\S+)\s+(\S+)\s+]", r"[\1 \2]", json.dumps(expected, indent=1))
    (folder / "expected.json").write_text(text + "\n")


def main(folder):
    if not POSTGRES:
        sys.exit("Set ADJUDICA_TEST_DATABASE_URL, since a format is kept on both databases.")
    for place, url in {folder: "", folder / "postgresql": create_database()}.items():
        place.mkdir()
        with tempfile.TemporaryDirectory() as scratch, start_process(Path(scratch, "home"), url) as process:
            process.submit(keep, place, Path(scratch), url).result()


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
