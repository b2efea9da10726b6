"""Coders save labels while the server is crowded, and while it is killed.

python -m benchmarks.stress [crowding] [kills]

`crowding` times a coder's saves on a quiet server, then while a lead opens the slowest page sixteen times at once and
200,000 responses are drawn. `kills` has fifty coders save during an import and a mapper run, and kills the server ten
times. It uses SQLite, or a database of its own on the PostgreSQL that ADJUDICA_TEST_DATABASE_URL names.
Everything stays on loopback, and each part gives up after ten minutes.
"""

import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django

from benchmarks.crowding import run_crowding
from tests.fake_llm import FakeLLM
from tests.product import POSTGRES, Product

CODERS, KILLS, IMPORTED, RESPONSES, EACH = 50, 10, 50_000, 2_000, 3
THINKING, MOST_SECONDS = (0.5, 1.5), 600
CODES = ("home", "visit", "now")
TEXT = "Rest, drink fluids, and call the clinic if it gets worse. " * 25
STUDY = "/api/v1/studies/trial"


class Server:
    """`life` is odd while it is up, so that a failed request can be laid at a kill's door or not."""

    def __init__(self, product: Product) -> None:
        self.product, self.port, self.life = product, 0, 0
        self.log = product.folder / "server.log"

    def start(self) -> None:
        with self.log.open("a") as log:
            command = self.product.command("serve", "--port", self.port)
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"The server did not start: {self.log.read_text()}")
        self.port = urlsplit(line.split()[3]).port or 0
        self.life += 1

    def kill(self) -> None:
        self.life += 1
        self.process.kill()
        self.process.communicate()


class Load:
    def __init__(self, server: Server) -> None:
        self.server, self.stop, self.deadline = server, threading.Event(), time.monotonic() + MOST_SECONDS
        self.faults: list[str] = []
        self.cut_off: list[str] = []
        self.saving: list[float] = []
        self.handed: list[tuple[str, str]] = []  # coder, response
        self.acknowledged: list[tuple[str, str, str]] = []  # coder, response, code

    def wait(self, what: str, done: Callable[[], Any]) -> None:
        while not done():
            if time.monotonic() > self.deadline:
                raise TimeoutError(f"Gave up waiting for {what}. Faults so far: {self.faults[:5]}")
            time.sleep(0.1)

    def wait_for_labels(self, more: int) -> None:
        enough = min(len(self.acknowledged) + more, RESPONSES * EACH)
        self.wait("labels", lambda: len(self.acknowledged) >= enough)

    def send(self, token: str, method: str, path: str, body: Any = None, kind: str = "application/json") -> Any:
        """Sends it again after a kill, as the desk does. Gives None for no content, or a fault."""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        while True:
            self.wait("the server", lambda: self.server.life % 2)
            life, started = self.server.life, time.monotonic()
            link = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=max(1, self.deadline - started))
            try:
                link.request(method, path, body if isinstance(body, bytes) else json.dumps(body or {}), headers)
                reply = link.getresponse()
                content = reply.read()
            except (OSError, http.client.HTTPException) as error:
                if life % 2 and life == self.server.life:
                    return self.faults.append(f"{method} {path}: {error!r}")
                self.cut_off.append(path)
                continue
            finally:
                link.close()
            if reply.status >= 300:
                return self.faults.append(f"{method} {path}: {reply.status} {content[:200]!r}")
            if method == "PUT":
                self.saving.append(time.monotonic() - started)
            return json.loads(content) if content else None

    def code(self, name: str, token: str) -> None:
        chance, work = random.Random(name), None
        while not self.stop.wait(chance.uniform(*THINKING)):
            if work := work or self.send(token, "POST", f"{STUDY}/next/"):
                text, code = work["response"], chance.choice(CODES)
                self.handed.append((name, text))
                answer = {"values": {"urgency": code}, "next": True}
                if work := self.send(token, "PUT", f"/api/v1/assignments/{work['assignment']}/", answer):
                    self.acknowledged.append((name, text, code))
                    work = work["next"]

    def upload(self, token: str) -> None:
        rows = "".join(f'n{number},beta,My head hurts.,"{number} {TEXT}"\n' for number in range(IMPORTED))
        head = '--edge\r\nContent-Disposition: form-data; name="files"; filename="more.csv"\r\n\r\n'
        body = f"{head}item,system,prompt,response\n{rows}\r\n--edge--\r\n".encode()
        self.send(token, "POST", f"{STUDY}/imports/", body, "multipart/form-data; boundary=edge")


def build_study(llm: FakeLLM) -> dict[str, str]:
    """Gives each person's token."""
    from django.db import transaction

    from annotation.accounts.credentials import make_token
    from mapping.endpoints import add_endpoint
    from tests import builders

    with transaction.atomic():
        study = builders.make_study()
        builders.make_responses(study, RESPONSES)
        add_endpoint("fake", llm.url)
    builders.make_round(study, coders=EACH)
    roles = {f"coder{number}": "coder" for number in range(CODERS)} | {"lead": "lead"}
    return {name: make_token(builders.make_member(study, name, role).user) for name, role in roles.items()}


def apply_load(load: Load, tokens: dict[str, str]) -> int:
    """Gives how many kills met the mapper at work."""
    from annotation.models import Response
    from mapping.models import UNDER_WAY, Run

    lead, chance, met = tokens.pop("lead"), random.Random(0), 0
    mapping = Run.objects.filter(state__in=UNDER_WAY)
    run = {"mapper": "gpt", "endpoint": "fake", "model": "m", "round": "main", "concurrency": 16}
    load.send(lead, "POST", f"{STUDY}/runs/", run)
    with ThreadPoolExecutor(CODERS + 1) as pool:
        importing = pool.submit(load.upload, lead)
        coders = [pool.submit(load.code, *coder) for coder in tokens.items()]
        try:
            for number in range(1, KILLS + 1):
                # A killed import starts afresh, so the last two kills wait for it: half written, then finished.
                if number == KILLS - 1:
                    load.wait("rows", lambda: importing.done() or Response.everything.count() > IMPORTED / 2)
                elif number == KILLS:
                    load.wait("the import", importing.done)
                else:
                    load.wait_for_labels(CODERS // 2)  # however slow the machine, a kill meets saves
                    time.sleep(chance.uniform(0, 2))
                load.server.kill()
                met += mapping.exists()
                load.server.start()
            load.wait("the mapper", lambda: not mapping.exists())
            load.wait_for_labels(CODERS // 2)
        finally:
            load.stop.set()
        for task in (importing, *coders):
            task.result()
    return met


def check_study(load: Load) -> dict[str, bool]:
    from annotation.models import Rating, Response, Standing

    coded = Rating.objects.filter(rater__kind="coder")
    stored = [
        (*row, values["urgency"]) for *row, values in coded.values_list("rater__name", "response__text", "values")
    ]
    mapped = Counter(Rating.objects.filter(rater__name="gpt", values__urgency="home").values_list("response"))
    return {
        "Each acknowledged label is stored once": bool(stored) and Counter(stored) == Counter(load.acknowledged),
        "No response is over-assigned": max(Counter(text for _, text in load.handed).values(), default=0) <= EACH
        and len(set(load.handed)) == len(load.handed)
        and not coded.exclude(standing=Standing.INDEPENDENT).exists(),
        "Each response is mapped once": len(mapped) == Rating.objects.filter(rater__name="gpt").count() == RESPONSES,
        "The import is there once": Response.objects.count() == Response.everything.count() == RESPONSES + IMPORTED,
        "No request failed but by a kill": not load.faults,
        "The server logged no error": " ERROR " not in load.server.log.read_text(),
    }


def run_kills(folder: Path) -> dict[str, bool]:
    with FakeLLM(reply=lambda request: time.sleep(0.3)) as llm:
        product = Product(folder, DJANGO_SETTINGS_MODULE="adjudica.settings")
        product.run("migrate")
        os.environ.update(product.environment)
        django.setup()
        tokens, load, started = build_study(llm), Load(Server(product)), time.monotonic()
        load.server.start()
        try:
            met = apply_load(load, tokens)
        finally:
            load.server.kill()
            print(load.server.log.read_text()[-3000:], *load.faults[:10], sep="\n", file=sys.stderr)
    times = sorted(load.saving) or [0]
    print(f"{time.monotonic() - started:.0f} s, {KILLS} kills")
    print(f"{len(load.acknowledged)} labels acknowledged; {len(load.cut_off)} requests cut off or refused")
    print(f"A save: median {times[len(times) // 2]:.2f} s, slowest {times[-1]:.2f} s")
    print(f"{met} kills met the mapper at work; it sent {len(llm.requests)} calls for {RESPONSES} responses")
    return check_study(load)


def main() -> None:
    parts = {"crowding": run_crowding, "kills": run_kills}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}.\n\n{__doc__}")
    if POSTGRES and urlsplit(POSTGRES).hostname not in ("127.0.0.1", "::1", "localhost"):
        sys.exit("ADJUDICA_TEST_DATABASE_URL must name a PostgreSQL on loopback.")
    for name in [name for name in os.environ if name.startswith(("ADJUDICA_", "OPENAI_"))]:
        del os.environ[name]  # never someone's real database, broker or key
    failed = False
    for name in [name for name in parts if name in (sys.argv[1:] or parts)]:
        print(f"\n{name.capitalize()}, on {'PostgreSQL' if POSTGRES else 'SQLite'}")
        with tempfile.TemporaryDirectory() as folder:
            for check, passed in parts[name](Path(folder)).items():
                print("ok    " if passed else "FAILED", check)
                failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
