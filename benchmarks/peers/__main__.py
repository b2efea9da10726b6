"""Measure Adjudica, Label Studio and Potato side by side, on Linux and on loopback.

python -m benchmarks.peers [--beside EARLIER_CHECKOUT]

It needs the `test` extra and Chromium, and installs this checkout, and each peer from PyPI, into its own environment.
"""

import argparse
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.peers.adjudica import Adjudica, Earlier
from benchmarks.peers.label_studio import LabelStudio
from benchmarks.peers.measurements import measure_tool
from benchmarks.peers.potato import Potato
from benchmarks.peers.results import Results
from benchmarks.peers.study import write_responses
from benchmarks.peers.table import format_comparison, format_releases
from benchmarks.peers.tool import Tool

TOOLS: dict[str, type[Tool]] = {"adjudica": Adjudica, "label-studio": LabelStudio, "potato": Potato}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--sizes", type=int, nargs="+", default=[5_918, 59_180], metavar="N", help="responses; at least 200")
    add("--only", choices=TOOLS, action="append", help="measure this tool, and take the others from the results file")
    add("--beside", type=Path, metavar="CHECKOUT", help="an earlier release, which takes its turns too")
    add("--repeats", type=int, default=1, metavar="N", help="of the crowd and the export, which one run times roughly")
    add("--venvs", type=Path, default=Path(".venv-peers"), metavar="FOLDER", help="default %(default)s")
    add("--results", type=Path, default=Path("build/peers.json"), metavar="FILE", help="default %(default)s")
    return parser.parse_args()


def take_turns(tools: list[Tool], responses: Path, results: Results, exports: bool, repeats: int) -> None:
    """Each step for each tool before the next step, because a shared machine's speed drifts within minutes."""
    steps = {tool: measure_tool(tool, responses, exports, repeats) for tool in tools}
    for tool in tools:
        results.begin(tool.title, tool.size)
    while steps:
        for tool in list(steps):
            try:
                results.add(tool.title, tool.size, next(steps[tool]))
            except Exception as error:  # one tool's failure must not lose the others' figures
                if not isinstance(error, StopIteration):
                    results.fail(tool.title, tool.size, error)
                tool.stop()  # it may still be busy with a step that ran out of time
                del steps[tool]


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    results, sizes, venvs = Results(options.results), sorted(options.sizes), options.venvs.resolve()
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
            responses = write_responses(Path(scratch, "responses.csv"), size)
            tools = [TOOLS[name](Path(scratch, name), venvs, size) for name in options.only or TOOLS]
            if options.beside:
                tools.insert(1, Earlier(Path(scratch, "earlier"), venvs, size, options.beside.resolve()))
            for tool in tools:
                running.callback(tool.stop)
            take_turns(tools, responses, results, size == sizes[-1], options.repeats)
    print(format_comparison(results, sizes))
    if options.beside:
        print(f"\n{format_releases(results, sizes)}")
    sys.exit(results.failed)


if __name__ == "__main__":
    main()
