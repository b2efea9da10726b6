"""Adjudica, installed from this checkout as a user would, with SQLite and its default settings."""

import itertools
import json
import os
import random
import re
from pathlib import Path

from benchmarks.peers import study
from benchmarks.peers.client import PASSWORD, Client
from benchmarks.peers.processes import Figure, Finished, Server, install_checkout, run_process
from benchmarks.peers.tool import Coder, Tool

STUDY, MAPPER = "speed", "simulated"
PAGES = f"/studies/{STUDY}/"
RESULTS = ("", "results/", "results/scores/", "results/agreement/", "results/audit/", "results/corrected/")
BREAKDOWNS = ("results/scores/?by=gold", f"results/agreement/?raters={MAPPER}&raters=final&by=system")
# The desk also counts what is left at every fiftieth save. Short runs must meet their share of those.
_HEAD_STARTS = itertools.count(20, 3)


def _require(finished: Finished) -> Finished:
    if finished.seconds.capped:
        raise TimeoutError("The study could not be set up in time")
    return finished


class AdjudicaCoder(Coder):
    def open_first(self) -> None:
        self.saves = next(_HEAD_STARTS)
        self.shown = self.client.call("POST", f"/api/v1/studies/{STUDY}/next/")

    def choose(self) -> dict[str, str]:
        return {"action": study.find_true_label(study.find_number(self.shown["response"]))}

    def save_and_next(self) -> None:
        self.saves += 1
        body = {"values": self.choose(), "unsure": False, "note": "", "seconds": 9, "next": True}
        body |= {name: self.shown[name] for name in ("codebook_version", "stamp") if name in self.shown}
        path = f"/api/v1/assignments/{self.shown['assignment']}/"
        self.shown = self.client.call("PUT", path, body | {"progress": self.saves % 50 == 0})["next"]


class Adjudica(Tool):
    title = "Adjudica"
    coding_page = f"{PAGES}code/"
    response_selector = "#response"
    keys = ("1",)
    checkout, venv, extras = Path(__file__).resolve().parents[2], "adjudica", ""
    results: tuple[str, ...] = RESULTS

    @property
    def program(self) -> str:
        return str(install_checkout(self.venvs / self.venv, self.checkout, self.extras) / "adjudica")

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "ADJUDICA_HOME": str(self.folder / "home")}

    def run(self, *arguments: object, cap: float = 120) -> Finished:
        return run_process([self.program, *map(str, arguments)], self.environment, self.folder, cap)

    def prepare(self, *arguments: object) -> str:
        """Runs a step that is not measured, and so must finish."""
        return _require(self.run(*arguments)).output

    def import_responses(self, responses: Path, cap: float) -> Finished:
        self.prepare("create", STUDY, "--codebook", "care-bench")
        return self.run("import", STUDY, responses, cap=cap)

    def import_mapper(self, cap: float = 120) -> Finished:
        labels = study.write_mapper_labels(self.folder / "mapper.csv", self.size)
        return self.run("import", STUDY, labels, "--mapper", f"{MAPPER}=label", cap=cap)

    def draw_audit(self, cap: float = 120) -> Finished:
        per_system = min(50, self.size // (2 * study.SYSTEMS))  # a tiny study keeps half for save and next
        draw = ("--per-system", per_system, "--mapper", MAPPER, "--coders", study.CODERS_EACH, "--seed", 1)
        return self.run("sample", STUDY, "audit", *draw, cap=cap)

    def code_audit(self) -> None:
        """Three simulated coders rate the stratified round, and all but the last five disputes are decided."""
        drawn, chance = self.folder / "drawn.jsonl", random.Random(3)
        self.prepare("export", STUDY, "--format", "wide", "--round", "audit", "--output", drawn)
        coders, rows, disputed = [f"simulated{n}" for n in range(study.CODERS_EACH)], [], []
        for line in drawn.read_text().splitlines():
            number = study.find_number(json.loads(line)["response"])
            ratings = {coder: study.simulate_label(number, chance, 0.9) for coder in coders}
            rows.append(study.name_response(number) | ratings | {"decided": ""})
            if len(set(ratings.values())) > 1:
                disputed.append((rows[-1], study.find_true_label(number)))
        for row, label in disputed[:-5]:
            row["decided"] = label
        coded = study.write_rows(self.folder / "coded.csv", rows)
        columns = [f"--coder={coder}={coder}" for coder in coders]
        self.prepare("import", STUDY, coded, *columns, "--final", "decided", "--round", "audit")

    def draw_all(self, cap: float = 120) -> Finished:
        return self.run("sample", STUDY, "all", "--all", "--coders", study.CODERS_EACH, "--seed", 1, cap=cap)

    def export_table(self, cap: float, format: str = "wide") -> Finished:
        output = self.folder / "export.csv"
        finished = self.run("export", STUDY, "--format", format, "--output", output, cap=cap)
        if format == "wide" and not finished.seconds.capped:
            study.check_export(output.stat().st_size, self.size)
        output.unlink(missing_ok=True)
        return finished

    def serve(self) -> Figure:
        self.server = Server([self.program, "serve", "--host", "127.0.0.1"], self.environment, self.folder)
        return self.server.wait_until_up("/healthz", 30)

    def sign_in(self, roles: dict[str, str]) -> list[Client]:
        """One process invites them all."""
        script = f"for user, role in {roles!r}.items(): call_command('invite', {STUDY!r}, user, role=role)"
        printed = self.prepare("shell", "-c", f"from django.core.management import call_command\n{script}")
        clients = [Client(self.server.port) for _ in roles]
        for client, link in zip(clients, re.findall(r"/join/\S+", printed), strict=True):
            client.submit_django_form(link, {"password": PASSWORD})
            client.headers["X-CSRFToken"] = client.cookies["adjudica_csrf"]
        for client, role in zip(clients, roles.values(), strict=True):
            if role == "lead":  # or some pages would only ask whether to show themselves
                client.submit(f"{PAGES}responses/", {"unblind": "1"})
        return clients

    def load(self, responses: Path, cap: float) -> Figure:
        return self.import_responses(responses, cap).seconds

    def start(self, coders: int) -> list[Coder]:
        # Without a mapper and a finished sample, the results pages would have next to nothing to compute.
        _require(self.import_mapper())
        _require(self.draw_audit())
        self.code_audit()
        self.serve()
        self.lead, *clients = self.sign_in({"lead": "lead"} | {f"coder{n}": "coder" for n in range(coders)})
        self.open_results()  # now too, since the next round is never finished and so leaves no corrected scores
        _require(self.draw_all())
        for client in clients:
            client.connection.close()  # it has been idle
        return [AdjudicaCoder(client) for client in clients]

    def open_results(self) -> None:
        self.lead.connection.close()  # it has been idle
        for page in self.results:
            self.lead.read(PAGES + page)

    def export(self, cap: float) -> Figure:
        return self.export_table(cap).seconds


class Earlier(Adjudica):
    """Another checkout, such as release 1's, whose Results opened on Scores."""

    title, venv = "Earlier release", "earlier"
    results = tuple(page for page in RESULTS if page != "results/scores/")

    def __init__(self, folder: Path, venvs: Path, size: int, checkout: Path) -> None:
        super().__init__(folder, venvs, size)
        self.checkout = checkout
