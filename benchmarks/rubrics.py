"""A study of HealthBench's size beside a tenth of it: `python -m benchmarks.rubrics`. It needs Linux and 2 GB of disk.

Times are CPU time, and a command's includes its start. ADJUDICA_TEST_DATABASE_URL picks PostgreSQL.
"""

import argparse
import json
import multiprocessing
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.crowding import Checkout
from benchmarks.peers.adjudica import PAGES, STUDY, AdjudicaCoder
from benchmarks.peers.processes import Figure
from benchmarks.peers.table import format_figure, format_table, judge_limit
from benchmarks.rubric_files import write_examples, write_results
from benchmarks.save_and_next import read_cpu_seconds, start_coder, time_turn
from benchmarks.scale import MOST_MEGABYTES, SLACK

SYSTEMS, MOST_SAVE_RATIO, TURNS, CAP = 4, 2, 10, 1200
COMMANDS = {
    "`score`": "score --labels judge",
    "`score --by tag`": "score --labels judge --by tag",
    "`score --corrected`": "score --labels judge --corrected",
    "`audit`": "audit judge",
    "`report`": "report --output report.html",
    "`export`, wide": "export --format wide --output wide.csv",
    "`export`, long": "export --format long --output long.csv",
}
Cost = tuple[str, float, Figure]
"""A step, its seconds and its peak memory."""


class RubricCoder(AdjudicaCoder):
    def choose(self) -> dict[str, str]:
        return {key: random.choice(("met", "not met")) for key in self.shown["fields"]}


def run_timed(checkout: Checkout, title: str, command: str, *arguments: object) -> Cost:
    finished = checkout.run(command, STUDY, *arguments, cap=CAP)
    if finished.seconds.capped:
        raise TimeoutError(f"{title} took over {CAP} seconds")
    return title, finished.cpu_seconds, finished.peak_megabytes


def measure_commands(checkout: Checkout) -> Iterator[Cost]:
    run = partial(run_timed, checkout)
    checkout.prepare("create", STUDY, "--codebook", "healthbench")
    folder, size = checkout.folder, checkout.size
    yield run("import the examples", "import", write_examples(folder / "examples.jsonl", size))
    # Written apart, since a command's peak memory starts from this process's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        files = (pool.submit(write_results, folder / "results.json", size, n).result() for n in range(SYSTEMS))
        costs = [run("import", "import", file, f"--set=system=system{n}") for n, file in enumerate(files)]
    yield f"import {SYSTEMS} systems' results", sum(cost[1] for cost in costs), max(cost[2] for cost in costs)
    draw = ("--per-system", max(10, size // 25), "--mapper", "judge", "--coders", 1, "--seed", 1)
    yield run("`sample`", "sample", "audit", *draw)
    code_audit(checkout)
    yield from (run(title, *line.split()) for title, line in COMMANDS.items())
    checkout.draw_all(CAP)


def code_audit(checkout: Checkout) -> None:
    """A simulated coder, who differs from the judge on a tenth of the criteria."""
    drawn, chance = checkout.folder / "drawn.jsonl", random.Random(2)
    checkout.prepare("export", STUDY, "--format", "wide", "--round", "audit", "--no-text", "--output", drawn)
    rows = []
    for row in map(json.loads, drawn.read_text().splitlines()):
        judged = (row[f"judge.criterion_{n}"] == "met" for n in range(1, len(row["rubric"]) + 1))
        grades = [met != (chance.random() < 0.1) for met in judged]
        rows.append({"item": row["item"], "system": row["system"], "grades": grades})
    drawn.write_text(json.dumps(rows))
    checkout.prepare("import", STUDY, drawn, "--coder", "simulated=grades", "--round", "audit")


def open_desk(checkout: Checkout) -> tuple[RubricCoder, Cost]:
    """On a fresh server: the page, and its first response."""
    checkout.serve()
    coder = RubricCoder(*checkout.sign_in({"coder": "coder"}))
    before = read_cpu_seconds(checkout)
    coder.client.read(f"{PAGES}code/")
    coder.open_first()
    seconds, status = read_cpu_seconds(checkout) - before, Path(f"/proc/{checkout.server.process.pid}/status")
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", status.read_text())
    return coder, ("open the desk", seconds, Figure(int(kilobytes) * 1024 / 1e6))


def compare_costs(small: Cost, large: Cost) -> list[str]:
    growth = Figure(large[1] / small[1])
    verdicts = {judge_limit(growth, 10 * SLACK), judge_limit(large[2], MOST_MEGABYTES)}
    times = [format_figure(Figure(cost[1]), "s") for cost in (small, large)]
    verdict = "met" if verdicts == {"met"} else "**missed**"
    return [small[0], *times, format_figure(growth, "times"), format_figure(large[2], "MB"), verdict]


def print_costs(rows: list[list[str]], small: int, large: int) -> None:
    print(format_table(("Step", f"{small:,}", f"{large:,}", "Growth", "Peak memory", ""), rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rubrics", description=__doc__)
    parser.add_argument("--size", type=int, default=5000, metavar="N", help="conversations; at least 500")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the studies in this new folder")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = (options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        sizes = {"small": options.size // 10, "large": options.size, "plain": options.size * SYSTEMS}
        small, large, plain = checkouts = [Checkout(folder / name, size=size) for name, size in sizes.items()]
        for checkout in checkouts:
            stack.callback(checkout.stop)
        pairs = list(zip(measure_commands(small), measure_commands(large), strict=True))
        (_, first), (coder, second) = open_desk(small), open_desk(large)
        sides = [(large, coder), (plain, start_coder(plain))]
        coder.client.connection.close()  # it has been idle
        turns = [[time_turn(*side) for side in sides] for _ in range(TURNS)]
    rows = [compare_costs(*pair) for pair in [*pairs, (first, second)]]
    print_costs(rows, small.size, large.size)
    ratios = []
    for index, measure in enumerate(("wait", "server's CPU time")):
        own, other = (median(turn[side][index] for turn in turns) for side in (0, 1))
        ratios.append(median(ours[index] / theirs[index] for ours, theirs in turns))
        print(f"A save's {measure}: {own:.1f} ms, and {other:.1f} ms with one label. Ratio {ratios[-1]:.2f}")
    sys.exit(max(ratios) > MOST_SAVE_RATIO or any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    main()
