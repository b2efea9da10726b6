"""The part of `benchmarks.stress` in which an impatient lead and a large draw crowd a coder."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import study
from benchmarks.peers.adjudica import BREAKDOWNS, PAGES, RESULTS, STUDY, Adjudica, AdjudicaCoder
from benchmarks.peers.client import Client
from benchmarks.peers.measurements import find_percentile
from benchmarks.peers.processes import Figure
from tests.product import ROOT, Product

DRAWN, RELOADS, MOST_RATIO, CAP = 200_000, 16, 3, 600
QUIET_SAVES, MOST_SAVES, THINKING = 300, 10_000, 0.05
CANDIDATES = (*RESULTS, *BREAKDOWNS, "setup/masking/", "responses/", "adjudicate/", "rounds/", "mappers/")


class Checkout(Adjudica):
    """A checkout as it stands, on either database."""

    program = str(Path(sys.executable).with_name("adjudica"))

    def __init__(self, folder: Path, root: Path = ROOT, size: int = DRAWN) -> None:
        super().__init__(folder, folder, size)
        self._product = Product(folder, root, PYTHONPATH=str(root))

    @property
    def environment(self) -> dict[str, str]:
        return self._product.environment

    def build(self) -> None:
        self.import_responses(study.write_responses(self.folder / "responses.csv", DRAWN), CAP)
        self.import_mapper(CAP)
        self.draw_audit(CAP)
        self.code_audit()
        self.prepare("sample", STUDY, "work", "--size", MOST_SAVES, "--coders", 1, "--tuning")

    def read_labels(self, coder: str) -> Counter[tuple[str, str, str]]:
        output = self.folder / "labels.jsonl"
        self.prepare("export", STUDY, "--format", "long", "--round", "work", "--output", output)
        rows = map(json.loads, output.read_text().splitlines())
        return Counter((row["item"], row["system"], row["label"]) for row in rows if row["rater"] == coder)


class Timer:
    """Makes the desk's own requests, and asks /healthz after every tenth."""

    def __init__(self, coder: Client) -> None:
        self._coder = AdjudicaCoder(coder)
        self._coder.open_first()
        self.acknowledged: Counter[tuple[str, str, str]] = Counter()
        self.health: list[float] = []

    def time_saves(self, until: Callable[[int], bool]) -> list[Figure]:
        times, deadline = list[Figure](), time.monotonic() + CAP
        while not until(len(times)) and self._coder.shown and time.monotonic() < deadline:
            time.sleep(THINKING)
            number = study.find_number(self._coder.shown["response"])
            times.append(Figure(_time(self._coder.save_and_next)))
            self.acknowledged[*study.name_response(number).values(), study.find_true_label(number)] += 1
            if len(times) % 10 == 0:
                with Client(self._coder.client.connection.port) as stranger:
                    self.health.append(_time(stranger.read, "/healthz"))
        return times


def _time(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _in_new_tab(lead: Client, method: str, path: str, body: object = None) -> float:
    with Client(lead.connection.port, CAP) as tab:
        tab.cookies, tab.headers = lead.cookies, lead.headers
        return _time(tab.send, method, path, json.dumps(body).encode() if body else None)


def _describe(times: list[Figure]) -> str:
    median, high, most = (1000 * find_percentile(times, share).value for share in (0.5, 0.95, 1))
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms, slowest {most:.0f} ms, of {len(times):,}"


def crowd(tool: Checkout, pages: tuple[str, ...] = CANDIDATES) -> dict[str, bool]:
    tool.serve()
    lead, other, coder = tool.sign_in({"lead": "lead", "other": "lead", "coder": "coder"})
    seconds, page = max((_in_new_tab(lead, "GET", PAGES + page), page) for page in pages)
    print(f"The slowest page is {page}, at {seconds:.1f} s")
    coder.connection.close()  # it has been idle
    timer = Timer(coder)
    quiet = timer.time_saves(lambda count: count == QUIET_SAVES)
    with ThreadPoolExecutor(RELOADS + 1) as pool:
        # Each is waited for, which is worse than reloading: the server drops a request that no one waits for.
        reloads = [pool.submit(_in_new_tab, lead, "GET", PAGES + page) for _ in range(RELOADS)]
        draw = {"name": "all", "all": True, "seed": 1}
        drawing = pool.submit(_in_new_tab, other, "POST", f"/api/v1/studies/{STUDY}/rounds/", draw)
        crowded = timer.time_saves(lambda _: drawing.done() or all(reload.done() for reload in reloads))
    coder.connection.close()
    # The machine's speed drifts, so the quiet time is taken on both sides.
    quiet += timer.time_saves(lambda count: count == QUIET_SAVES)
    ratio = find_percentile(crowded, 0.95).value / find_percentile(quiet, 0.95).value
    print(f"A save, quiet: {_describe(quiet)}\nA save, crowded: {_describe(crowded)}")
    print(f"The draw took {drawing.result():.0f} s, and the last page {max(r.result() for r in reloads):.0f} s")
    other.connection.close()
    drawn = other.call("GET", f"/api/v1/studies/{STUDY}/rounds/all/")["responses"]
    return {
        f"A crowded save takes {ratio:.2f} times a quiet one, against {MOST_RATIO}": ratio <= MOST_RATIO,
        f"/healthz answered {len(timer.health)} times, within {max(timer.health):.2f} s": max(timer.health) < 1,
        "Each acknowledged label is stored once": tool.read_labels("coder") == timer.acknowledged,
        f"The round holds {drawn:,} responses": drawn == DRAWN,
        "The server logged no error": " ERROR " not in tool.server.log.read_text(),
    }


def run_crowding(folder: Path) -> dict[str, bool]:
    tool = Checkout(folder / "crowding")
    try:
        tool.build()
        return crowd(tool)
    finally:
        tool.stop()
