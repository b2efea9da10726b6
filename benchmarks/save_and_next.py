"""Times save and next here and in another checkout, in turns: `python -m benchmarks.save_and_next OTHER_CHECKOUT`.

With `--pairs N` in its place, it times a study of N pairs beside one of N responses with one label, both here.
Each has its own server and study. ADJUDICA_TEST_DATABASE_URL picks PostgreSQL. CPU time is read as Linux reports it.
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.crowding import Checkout
from benchmarks.peers import study
from benchmarks.peers.adjudica import STUDY, AdjudicaCoder
from tests.product import ROOT

RESPONSES, TURNS, SAVES_A_TURN, MOST_RATIO, CAP = 3000, 20, 50, 1.15, 600
MOST_PAIR_RATIO = 2


class PairCoder(AdjudicaCoder):
    def choose(self) -> dict[str, str]:
        return {"preference": random.choice(("A", "tie", "B"))}


def start_coder(checkout: Checkout) -> AdjudicaCoder:
    checkout.import_responses(study.write_responses(checkout.folder / "responses.csv", checkout.size), CAP)
    return open_round(checkout, AdjudicaCoder)


def start_pair_coder(checkout: Checkout) -> AdjudicaCoder:
    """Each side is as long as the other study's one response."""
    checkout.prepare("create", STUDY, "--codebook", "preference")
    checkout.run("import", STUDY, study.write_pairs(checkout.folder / "pairs.csv", checkout.size), cap=CAP)
    return open_round(checkout, PairCoder)


def open_round(checkout: Checkout, kind: type[AdjudicaCoder]) -> AdjudicaCoder:
    checkout.draw_all(CAP)
    checkout.serve()
    (client,) = checkout.sign_in({"coder": "coder"})
    coder = kind(client)
    coder.open_first()
    return coder


def read_cpu_seconds(checkout: Checkout) -> float:
    threads = Path(f"/proc/{checkout.server.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def time_turn(checkout: Checkout, coder: AdjudicaCoder) -> tuple[float, float]:
    """The median wait for a save, and the server's mean CPU time, in milliseconds."""
    waits, cpu = [], read_cpu_seconds(checkout)
    for _ in range(SAVES_A_TURN):
        started = time.perf_counter()
        coder.save_and_next()
        waits.append(time.perf_counter() - started)
    return 1000 * median(waits), 1000 * (read_cpu_seconds(checkout) - cpu) / SAVES_A_TURN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument("other", type=Path, nargs="?", help="another checkout, such as one from `git archive`")
    against.add_argument("--pairs", type=int, metavar="N", help=f"over {TURNS * SAVES_A_TURN:,}")
    options = parser.parse_args()
    roots = {"here": ROOT, "other": ROOT if options.pairs else options.other.resolve()}
    starts = (start_pair_coder if options.pairs else start_coder, start_coder)
    names, most = (("a pair", "one label"), MOST_PAIR_RATIO) if options.pairs else (("here", "there"), MOST_RATIO)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        checkouts = [Checkout(folder / name, root, options.pairs or RESPONSES) for name, root in roots.items()]
        for checkout in checkouts:
            stack.callback(checkout.stop)
        sides = [(checkout, start(checkout)) for checkout, start in zip(checkouts, starts, strict=True)]
        for _, coder in sides:
            coder.client.connection.close()  # it has been idle
        turns = [[time_turn(*side) for side in sides] for _ in range(TURNS)]
    ratios = []
    for index, measure in enumerate(("Wait", "Server's CPU time")):
        here, other = (median(turn[side][index] for turn in turns) for side in (0, 1))
        ratios.append(median(ours[index] / theirs[index] for ours, theirs in turns))
        print(f"{measure}: {here:.2f} ms {names[0]}, {other:.2f} ms {names[1]}. Ratio {ratios[-1]:.2f}, against {most}")
    sys.exit(max(ratios) > most)


if __name__ == "__main__":
    main()
