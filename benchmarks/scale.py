"""Adjudica alone, from an ordinary study to one a hundred times as large. It needs Linux and 4 GB of disk.

python -m benchmarks.scale
python -m benchmarks.scale --shapes [NAME ...]

The second grows a study in other ways: by its coders, criteria, labels or systems.
The first uses SQLite, or databases of its own on the PostgreSQL that ADJUDICA_TEST_DATABASE_URL names.
"""

import argparse
import html
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.growth import Cost, Size, Step, measure_steps
from benchmarks.peers import study
from benchmarks.peers.adjudica import BREAKDOWNS, MAPPER, PAGES, RESULTS, STUDY, Adjudica, AdjudicaCoder
from benchmarks.peers.client import PASSWORD, Client
from benchmarks.peers.measurements import find_percentile, measure_alone
from benchmarks.peers.processes import Figure, Finished
from benchmarks.peers.results import Results
from benchmarks.peers.table import format_figure, format_table, judge_limit
from tests.product import POSTGRES, create_database

CAP, PAGE_CAP, SAVES, TURNS = 300, 15, 1000, 20
UNLINKED = ("setup/masking/found/", "mappers/new/repeats/")  # in this study
STEPS = {
    "import": "Import responses",
    "labels": "Import a mapper's labels",
    "strata": "Sample a stratified round",
    "all": "Sample every response",
    "score": "Score",
    "corrected": "Score, corrected",
    "export": "Export as wide CSV",
    "long": "Export as long CSV",
}
# Time may grow this many times as much as the ratings read and the rows given.
SLACK, MOST_MEGABYTES = 1.2, 1000


class Shape(NamedTuple):
    title: str
    small: Size
    large: Size
    steps: list[Step]


SCORE = Step("score", "score --labels judge --json")
REPORT = Step("report", "report --output FOLDER/report.html")
SHAPES = {
    "coders": Shape(
        "24 fields; 30 coders and 300 items, then 300 and 3,000",
        Size(items=300, fields=24, coders=30),
        Size(items=3000, fields=24, coders=300),
        [Step("overview", "/"), Step("queue", "/adjudicate/"), Step("responses", "/responses/")],
    ),
    "rubric": Shape(
        "10 criteria an item, 4 systems; 125 items, then 500",
        Size(items=125, systems=4, criteria=10, sampled=25),
        Size(items=500, systems=4, criteria=10, sampled=100),
        [SCORE, Step("overview", "/"), Step("export", "export --format long --output FOLDER/long.csv")],
    ),
    "criteria": Shape(
        "200 criteria, then 2,000",
        Size(items=20, systems=4, criteria=10, sampled=5),
        Size(items=200, systems=4, criteria=10, sampled=50),
        [Step("desk", "/code/", user="coder"), Step("map-rules", "map-rules rules")],
    ),
    "labels": Shape(
        "2,000 responses; 6 labels, then 60",
        Size(items=500, systems=4, labels=6, sampled=100),
        Size(items=500, systems=4, labels=60, sampled=100),
        [SCORE, Step("audit", "audit judge --json"), REPORT],
    ),
    "many-labels": Shape(
        "2,000 responses; 6 labels, then 300",
        Size(items=500, systems=4, labels=6, sampled=100),
        Size(items=500, systems=4, labels=300, sampled=100),
        [SCORE],
    ),
    "systems": Shape(
        "20 systems, then 200",
        Size(items=100, systems=20, sampled=30),
        Size(items=100, systems=200, sampled=30),
        [
            Step("corrected", "score --labels judge --corrected --json"),
            Step("differences", "score --labels judge --differences --json"),
            REPORT,
        ],
    ),
    "responses": Shape(
        "59,180 responses, then 591,800",
        Size(items=2690, systems=study.SYSTEMS, imported=False),
        Size(items=26_900, systems=study.SYSTEMS, imported=False),
        [Step("import", "import FOLDER/responses.csv")],
    ),
}


class OnPostgres(Adjudica):
    title, venv, extras = "Adjudica on PostgreSQL", "postgres", "[postgres]"

    def __init__(self, folder: Path, venvs: Path, size: int) -> None:
        super().__init__(folder, venvs, size)
        self._database = create_database()
        self.prepare("migrate")

    @property
    def environment(self) -> dict[str, str]:
        return super().environment | {"ADJUDICA_DATABASE_URL": self._database}


def measure_size(tool: Adjudica, smallest: bool) -> Iterator[dict[str, Figure]]:
    responses = study.write_responses(tool.folder / "responses.csv", tool.size)
    yield from _record("import", tool.import_responses(responses, CAP), needed=True)
    responses.unlink()
    yield from _record("labels", tool.import_mapper(CAP), needed=True)
    yield from _record("strata", tool.draw_audit(CAP), needed=True)
    tool.code_audit()
    yield from _record("score", tool.run("score", STUDY, "--labels", MAPPER, cap=CAP))
    yield from _record("corrected", tool.run("score", STUDY, "--labels", MAPPER, "--corrected", cap=CAP))
    yield from _record("export", tool.export_table(CAP))
    yield from _record("long", tool.export_table(CAP, "long"))
    if smallest:
        yield {"help": find_percentile([tool.run("--help").seconds for _ in range(3)], 0.5), "serve": tool.serve()}
        yield from time_pages(*tool.sign_in({"lead": "lead"}))
        tool.stop()
        # The next round is never finished, which leaves no corrected scores to profile.
        shutil.copytree(tool.folder / "home", tool.folder / "pages")
    yield from _record("all", tool.draw_all(CAP), needed=True)


def time_saves(tools: list[Adjudica], results: Results) -> None:
    """A fresh server for each size, and the sizes in turns, because a shared machine's speed drifts."""
    for tool in tools:
        tool.serve()
    coders = [AdjudicaCoder(*tool.sign_in({"coder": "coder"})) for tool in tools]
    saves = min([SAVES, *(tool.size // 4 for tool in tools)])
    for turn in zip(*(measure_alone(coder, saves, TURNS) for coder in coders), strict=True):
        for tool, figures in zip(tools, turn, strict=True):
            results.add(tool.title, tool.size, figures)


def _record(step: str, finished: Finished, needed: bool = False) -> Iterator[dict[str, Figure]]:
    yield {step: finished.seconds, f"{step} memory": finished.peak_megabytes}
    if needed and finished.seconds.capped:
        raise TimeoutError(f"{STEPS[step]} did not finish, and later steps need it")


def time_pages(lead: Client) -> Iterator[dict[str, Figure]]:
    """Follows the study's links, and opens one page of each kind twice."""
    lead.limit_wait(PAGE_CAP)
    waiting, seen = [PAGES + page for page in (*RESULTS, *BREAKDOWNS, *UNLINKED)], set()
    for link in waiting:
        path = link if link.endswith(BREAKDOWNS) else link.partition("?")[0]
        kind = re.sub(r"^(responses|adjudicate|rounds)/[^/]+/", r"\1/ONE/", path.removeprefix(PAGES)) or "overview"
        if kind not in seen:
            seen.add(kind)
            first, page = _time_page(lead, link)
            yield {f"page {kind}": first, f"again {kind}": first if first.capped else _time_page(lead, link)[0]}
            waiting += map(html.unescape, re.findall(f'href="({PAGES}[^"#]*)', page))


def _time_page(lead: Client, link: str) -> tuple[Figure, str]:
    start = time.perf_counter()
    try:
        page = lead.read(link)
    except TimeoutError:
        return Figure(PAGE_CAP, capped=True), ""
    return Figure(time.perf_counter() - start), page


def list_growth(runs: dict[int, dict[str, Figure]]) -> Iterator[list[str]]:
    def show(name: str, unit: str) -> list[str]:
        return [format_figure(run.get(name), unit) for run in runs.values()]

    def compare(name: str, small: int, large: int, most: float) -> list[str]:
        before, after = runs[small].get(name), runs[large].get(name)
        known = before and after and not before.capped and small != large
        ratio = Figure(after.value / before.value, after.capped) if known and before and after else None
        return [format_figure(ratio, "times"), f"{most:.3g} times", judge_limit(ratio, most)]

    sizes = list(runs)
    yield ["Save and next, median", *show("alone", "ms"), *compare("alone", sizes[0], sizes[-1], 1.25)]
    # Between the two largest sizes, where a process's start hides the least.
    small, large = sizes[-2:][0], sizes[-1]
    for step, title in STEPS.items():
        yield [title, *show(step, "s"), *compare(step, small, large, large / small)]
        peak = runs[large].get(f"{step} memory")
        yield [f"{title}: peak memory", *show(f"{step} memory", "MB"), "", "500 MB", judge_limit(peak, 500)]


def list_waits(run: dict[str, Figure]) -> Iterator[list[str]]:
    for name, title, most in (("help", "`adjudica --help`", 0.5), ("serve", "`adjudica serve`", 2)):
        yield [title, format_figure(run.get(name), "s"), "", f"{most} s", judge_limit(run.get(name), most)]
    for kind in (name.removeprefix("page ") for name in run if name.startswith("page ")):
        first, again = run[f"page {kind}"], run[f"again {kind}"]
        yield [kind, format_figure(first, "s"), format_figure(again, "s"), "1 s", judge_limit(max(first, again), 1)]


def compare_costs(small: Cost, large: Cost) -> list[str]:
    known = not small.seconds.capped
    start_up = min(small.start_up, large.start_up)
    times = [Figure(cost.seconds.value + start_up, cost.seconds.capped) for cost in (small, large)]
    growth = Figure(times[1].value / times[0].value, large.seconds.capped) if known else None
    net = Figure(large.seconds.value / small.seconds.value, large.seconds.capped) if known else None
    # A step that ran out of time gave no rows to count.
    work = large.work / small.work
    verdicts = {judge_limit(growth, SLACK * work), judge_limit(large.megabytes, MOST_MEGABYTES)}
    return [
        *(format_figure(each, "s") for each in times),
        *(format_figure(each, "times") for each in (growth, net)),
        "" if large.seconds.capped else format_figure(Figure(work), "times"),
        format_figure(large.megabytes, "MB"),
        "" if large.seconds.capped else format_figure(Figure(large.kilobytes), "kB"),
        "unknown" if large.seconds.capped else "met" if verdicts == {"met"} else "**missed**",
    ]


def print_shapes(names: list[str], limit: float) -> None:
    """A name is a shape's, or SHAPE:STEP."""
    grew = ("Time grew", "Without start-up", "Ratings and rows grew")
    print(format_table(("Shape", "Step", "Small", "Large", *grew, "Peak memory", "Output", "Verdict"), []))
    for name in names:
        key, _, only = name.partition(":")
        shape = SHAPES[key]
        steps = [step for step in shape.steps if only in ("", step.title)]
        costs = [measure_steps(size, steps, limit) for size in (shape.small, shape.large)]
        for step, small, large in zip(steps, *costs, strict=True):
            print(f"| {' | '.join([shape.title, step.title, *compare_costs(small, large)])} |", flush=True)
    print(
        f"\nTimes are CPU time, with a command's start-up. Time may grow {SLACK} times as much as the ratings and rows."
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    add = parser.add_argument
    add("--sizes", type=int, nargs="+", default=[5_918, 59_180, 591_800], metavar="N", help="responses; at least 880")
    add("--venvs", type=Path, default=Path(".venv-peers"), metavar="FOLDER", help="default %(default)s")
    add("--keep", type=Path, metavar="FOLDER", help="leave each size's data folder here, for profiling")
    add("--results", type=Path, default=Path("build/scale.json"), metavar="FILE", help="default %(default)s")
    names = [*SHAPES, *(f"{key}:{step.title}" for key, shape in SHAPES.items() for step in shape.steps)]
    add("--shapes", nargs="*", metavar="NAME", help=f"all, or some of: {', '.join(SHAPES)}; or SHAPE:STEP")
    add("--limit", type=float, default=CAP, metavar="SECONDS", help="of CPU, for a shape's step; default %(default)s")
    options = parser.parse_args()
    if unknown := set(options.shapes or ()) - set(names):
        parser.error(f"There is no shape {min(unknown)}. Choose from: {', '.join(names)}.")
    if options.keep and POSTGRES:
        parser.error("--keep needs SQLite, since a PostgreSQL database is dropped at the end.")
    if options.keep and any((options.keep / str(size)).exists() for size in options.sizes):
        parser.error(f"{options.keep} holds an earlier run. Remove it, or name another folder.")
    return options


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    if options.shapes is not None:
        print_shapes(options.shapes or list(SHAPES), options.limit)
        return
    results, sizes, kind = Results(options.results), sorted(options.sizes), OnPostgres if POSTGRES else Adjudica
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        ready = []
        for size in sizes:
            tool = kind(Path(options.keep or scratch, str(size)).resolve(), options.venvs.resolve(), size)
            running.callback(tool.stop)
            results.begin(tool.title, size)
            try:
                for figures in measure_size(tool, smallest=size == sizes[0]):
                    results.add(tool.title, size, figures)
                ready.append(tool)
            except (RuntimeError, TimeoutError) as error:
                results.fail(tool.title, size, error)
        time_saves(ready, results)
        for tool in ready[1:] if options.keep else ():
            tool.sign_in({"lead": "lead"})
    runs = {size: results.read(kind.title, size) for size in sizes}
    head = ("Measure", *(f"{size:,}" for size in sizes), "Growth", "Target", "Verdict")
    print(format_table(head, list(list_growth(runs))))
    print("\nGrowth is from the smallest size for save and next, and from the second largest for the rest.\n")
    print(format_table((f"At {sizes[0]:,}", "First", "Again", "Target", "Verdict"), list(list_waits(runs[sizes[0]]))))
    if options.keep:
        print(f"\nServe one with: ADJUDICA_HOME={options.keep.resolve() / str(sizes[-1]) / 'home'} adjudica serve")
        print(f"The study as its pages were timed is in {options.keep.resolve() / str(sizes[0]) / 'pages'}")
        print(f"Sign in as lead, with the password: {PASSWORD}")
    sys.exit(results.failed)


if __name__ == "__main__":
    main()
