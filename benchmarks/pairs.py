"""100,000 pairs among 100 systems, beside a tenth of them: `python -m benchmarks.pairs`. It needs Linux.

Times are CPU time, and a command's includes its start. ADJUDICA_TEST_DATABASE_URL picks PostgreSQL.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.crowding import Checkout
from benchmarks.peers.adjudica import STUDY
from benchmarks.rubrics import Cost, compare_costs, print_costs, run_timed

SYSTEMS = 100
COMMANDS = {
    "`score`": "score --labels judge",
    "`score --json`, with every match-up": "score --labels judge --json",
    "`score --corrected`": "score --labels judge --corrected",
    "`audit`": "audit judge",
    "`report`": "report --output report.html",
    "`export`, wide": "export --format wide --output wide.csv",
}


def write_pairs(path: Path, size: int) -> Path:
    """Each has an item of its own, as in a public arena. So there are as many cases as pairs, which costs most."""
    chance = random.Random(1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "prompt", "system_a", "response_a", "system_b", "response_b", "given", "swapped"])
        for item in range(size):
            a, b = chance.sample(range(SYSTEMS), 2)
            gaps = (2 * (a - b) / SYSTEMS + chance.gauss(side / 4, 1) for side in (1, -1))
            first, second = ("An answer. " * chance.randint(20, 120) for _ in "ab")
            verdicts = ("A" if gap > 0.2 else "B" if gap < -0.2 else "tie" for gap in gaps)
            writer.writerow([item, f"Question {item}?", f"system{a}", first, f"system{b}", second, *verdicts])
    return path


def measure_commands(checkout: Checkout) -> Iterator[Cost]:
    checkout.prepare("create", STUDY, "--codebook", "preference")
    pairs = write_pairs(checkout.folder / "pairs.csv", checkout.size)
    yield run_timed(checkout, "`import`", "import", pairs, "--mapper=judge=given", "--swapped=judge=swapped")
    draw = ("--size", checkout.size // 20, "--mapper", "judge", "--coders", 1, "--seed", 1)
    yield run_timed(checkout, "`sample`, of a twentieth", "sample", "audit", *draw)
    drawn, chance = checkout.folder / "drawn.jsonl", random.Random(2)
    checkout.prepare("export", STUDY, "--format", "wide", "--round", "audit", "--no-text", "--output", drawn)
    rows = [
        {name: row[name] for name in ("item", "system_a", "system_b")}
        | {"vote": row["judge"] if chance.random() < 0.7 else chance.choice(["A", "tie", "B"])}
        for row in map(json.loads, drawn.read_text().splitlines())
    ]
    drawn.write_text(json.dumps(rows))
    checkout.prepare("import", STUDY, drawn, "--coder", "simulated=vote", "--round", "audit")
    yield from (run_timed(checkout, title, *line.split()) for title, line in COMMANDS.items())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pairs", description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, metavar="N", help="pairs; at least 2,000")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the studies in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, sizes = (options.keep or Path(scratch)).resolve(), (options.size // 10, options.size)
        costs = [measure_commands(Checkout(folder / str(size), size=size)) for size in sizes]
        rows = [compare_costs(*both) for both in zip(*costs, strict=True)]
    print_costs(rows, *sizes)
    sys.exit(any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    main()
