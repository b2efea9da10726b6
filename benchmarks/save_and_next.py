"""Times save and next here and in another checkout, in turns: `python -m benchmarks.save_and_next OTHER_CHECKOUT`.

Each has its own server and study. ADJUDICA_TEST_DATABASE_URL picks PostgreSQL. CPU time is read as Linux reports it.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.crowding import Checkout
from benchmarks.peers import study
from benchmarks.peers.adjudica import AdjudicaCoder
from tests.product import ROOT

RESPONSES, TURNS, SAVES_A_TURN, MOST_RATIO, CAP = 3000, 20, 50, 1.15, 300


def start_coder(checkout: Checkout) -> AdjudicaCoder:
    checkout.import_responses(study.write_responses(checkout.folder / "responses.csv", checkout.size), CAP)
    checkout.draw_all(CAP)
    checkout.serve()
    (client,) = checkout.sign_in({"coder": "coder"})
    coder = AdjudicaCoder(client)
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
    parser.add_argument("other", type=Path, help="another checkout, such as one unpacked from `git archive`")
    roots = {"here": ROOT, "other": parser.parse_args().other.resolve()}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        checkouts = [Checkout(folder / name, root, RESPONSES) for name, root in roots.items()]
        for checkout in checkouts:
            stack.callback(checkout.stop)
        sides = [(checkout, start_coder(checkout)) for checkout in checkouts]
        for _, coder in sides:
            coder.client.connection.close()  # it has been idle
        turns = [[time_turn(*side) for side in sides] for _ in range(TURNS)]
    ratios = []
    for index, measure in enumerate(("Wait", "Server's CPU time")):
        here, other = (median(turn[side][index] for turn in turns) for side in (0, 1))
        ratios.append(median(ours[index] / theirs[index] for ours, theirs in turns))
        print(f"{measure}: {here:.2f} ms here, {other:.2f} ms there. Ratio {ratios[-1]:.2f}, against {MOST_RATIO}")
    sys.exit(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    main()
