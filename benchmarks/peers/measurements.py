"""What is measured of one tool at one size. Every step has a cap in seconds."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers.client import Failed
from benchmarks.peers.processes import Figure
from benchmarks.peers.tool import Coder, Tool, count_saves

CROWD, WARM_UP, TURNS = 16, 3, 8
IMPORT_CAP, EXPORT_CAP, SAVE_CAP = 180, 300, 60
ALONE_SECONDS, CROWD_SECONDS = 20, 30


def measure_tool(tool: Tool, responses: Path, exports: bool, repeats: int = 1) -> Iterator[dict[str, Figure]]:
    """Yields after each step, so that the other tools can take theirs."""
    from benchmarks.peers.browser import measure_page  # Playwright, which the other measurements do without

    loaded = tool.load(responses, IMPORT_CAP)
    yield {"import": loaded}
    if loaded.capped:
        return
    alone, watched, *crowd = tool.start(2 + CROWD)
    yield from measure_alone(alone, count_saves(tool.size), TURNS)
    yield measure_page(tool, watched.client.cookies)
    yield from _repeat(lambda: measure_crowd(crowd, count_saves(tool.size) // 2), repeats)
    tool.open_results()
    yield {"memory": tool.server.measure_megabytes()}
    if exports:
        yield from _repeat(lambda: {"export": taken} if (taken := tool.export(EXPORT_CAP)) else {}, repeats)


def _repeat(measure: Callable[[], dict[str, Figure]], times: int) -> Iterator[dict[str, Figure]]:
    """Each figure's median. It yields nothing between the runs, so that others can take their turns."""
    runs = [measure()]
    for _ in range(times - 1):
        yield {}
        runs.append(measure())
    yield {name: find_percentile([run[name] for run in runs], 0.5) for name in runs[0]}


def measure_alone(coder: Coder, saves: int, turns: int) -> Iterator[dict[str, Figure]]:
    """The median, in milliseconds. It yields nothing before each turn, so that others can take theirs."""
    yield {}
    coder.client.connection.close()  # it has been idle
    coder.open_first()
    _time_saves(coder, WARM_UP, ALONE_SECONDS, [])
    times: list[Figure] = []
    for _ in range(turns):
        yield {}
        times += _time_saves(coder, saves // turns, ALONE_SECONDS, [])
    yield {"alone": find_percentile(times, 0.5)}


def measure_crowd(coders: list[Coder], saves: int) -> dict[str, Figure]:
    """They start together, and never pause to read."""
    for coder in coders:
        coder.client.connection.close()  # it has been idle
        coder.open_first()
    together, failures = threading.Barrier(len(coders)), list[Failed]()

    def code(coder: Coder) -> list[Figure]:
        together.wait()
        return _time_saves(coder, saves, CROWD_SECONDS, failures)

    with ThreadPoolExecutor(len(coders)) as pool:
        times = [taken for own in pool.map(code, coders) for taken in own]
    return {"crowd": find_percentile(times, 0.95), "crowd_saves": Figure(len(times)), "failures": Figure(len(failures))}


def find_percentile(times: list[Figure], share: float) -> Figure:
    return sorted(times)[math.ceil(share * len(times)) - 1]


def _time_saves(coder: Coder, saves: int, seconds: float, failures: list[Failed]) -> list[Figure]:
    """No save starts after `seconds`, but one that has started is waited for."""
    times: list[Figure] = []
    end = time.perf_counter() + seconds
    while len(times) < saves and time.perf_counter() < end:
        times.append(_time_save(coder, failures))
    return times


def _time_save(coder: Coder, failures: list[Failed]) -> Figure:
    """A failed save is tried again, as a person would, with the clock running."""
    start, tries = time.perf_counter(), 0
    while (left := SAVE_CAP - (time.perf_counter() - start)) > 0:
        coder.client.limit_wait(left)
        try:
            coder.save_and_next()
            return Figure((time.perf_counter() - start) * 1000)
        except TimeoutError:
            break
        except Failed as failure:
            failures.append(failure)
            if (tries := tries + 1) == 20:
                raise
    return Figure(SAVE_CAP * 1000, capped=True)
