"""The Markdown table of targets."""

from collections.abc import Iterator, Sequence

from benchmarks.peers.adjudica import Earlier
from benchmarks.peers.processes import Figure
from benchmarks.peers.results import Results

TOOLS = ("Adjudica", "Label Studio", "Potato")
LARGER, MOST_LOST = 59_180, 0.15
MEASURES = {
    "alone": ("Save and next, one coder, median", "ms"),
    "crowd": ("The same, 16 coders, 95th percentile", "ms"),
    "press": ("Key press to next response, median", "ms"),
    "weight": ("First page's weight, as sent", "kB"),
    "import": ("Import", "s"),
    "export": ("CSV export", "s"),
    "memory": ("Server memory after the results pages", "MB"),
}
NOTES = """Not like for like:

- Import: Adjudica's is a whole process, and drawing a round is a further step. Label Studio's is one upload to a
  running server. Potato has none, so its figure is the time to start with the file.
- Export: every response, few of them labelled. Adjudica's is a whole process, and also holds a mapper's labels
  and a coded sample. Label Studio's is one request. Potato's is not measured.
- Memory is resident size at rest, before the export, and not the peak. Adjudica has opened its results pages before
  the coding and after it, when the round is unfinished and gives no corrected scores. Potato has opened its dashboard
  and agreement. Label Studio, restarted after its import, has opened only its project list and table of tasks.
- Label Studio takes two presses, and only the second is timed. Potato's pause after a key is set to 0 from 350 ms,
  and each coder has a small quota, drawn at random. Requests that the browser's cache answers are not counted.
- All three servers stay up, and take each step in turn. One coder's saves are timed in eight turns.
- Each tool runs the server and the storage that its start command gives. The peers can be deployed on others.
- The 16 coders never pause, and share the machine with the server. A failed save is retried with the clock running."""


def format_comparison(results: Results, sizes: list[int]) -> str:
    rows = [row for size in sizes for row in _compare(results, size, largest=size == max(sizes))]
    head = ("Measure", "Responses", *TOOLS, "Against the better peer", "Target", "Verdict")
    return f"{format_table(head, rows)}\n\n{NOTES}"


def format_releases(results: Results, sizes: list[int]) -> str:
    """Both releases met the same peers, whose figures cancel out of the change in a ratio."""
    rows = []
    for size in sizes:
        now, then = (results.read(title, size) for title in (TOOLS[0], Earlier.title))
        for name in (name for name in MEASURES if name in now and name in then):
            (title, unit), change = MEASURES[name], then[name].value / now[name].value - 1
            capped = now[name].capped or then[name].capped
            verdict = "unknown" if capped else "met" if change >= -MOST_LOST else "**missed**"
            figures = (format_figure(each[name], unit) for each in (now, then))
            rows.append([title, f"{size:,}", *figures, f"{change:+.0%}", f"{-MOST_LOST:+.0%}", verdict])
    return format_table(("Measure", "Responses", TOOLS[0], Earlier.title, "Change in ratio", "Target", "Verdict"), rows)


def format_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def format_figure(figure: Figure | None, unit: str = "") -> str:
    if figure is None:
        return "not measured"
    digits = 0 if figure.value >= 100 or not unit else 1 if figure.value >= 10 else 2
    return f"{'at least ' if figure.capped else ''}{figure.value:,.{digits}f} {unit}".strip()


def judge_limit(figure: Figure | None, most: float) -> str:
    if figure is not None and figure.value > most:
        return "**missed**"
    return "unknown" if figure is None or figure.capped else "met"


def _compare(results: Results, size: int, largest: bool) -> Iterator[list[str]]:
    def read(name: str) -> list[Figure | None]:
        return [results.read(tool, size).get(name) for tool in TOOLS]

    def show(title: str, name: str, unit: str = "") -> list[str]:
        return [title, f"{size:,}", *(format_figure(figure, unit) for figure in read(name))]

    def compare(name: str, target: int, peers: int = 2) -> list[str]:
        (title, unit), (own, *others) = MEASURES[name], read(name)
        ratio, verdict = _judge_ratio(own, others[:peers], target)
        return [*show(title, name, unit), ratio, f"{target} times", verdict]

    yield compare("alone", 15 if size >= LARGER else 5)
    yield compare("crowd", 5)
    yield [*show("Saves timed among those coders", "crowd_saves"), "", "", ""]
    yield [*show("Failed tries among them", "failures"), "", "", ""]
    yield compare("press", 5)
    yield compare("weight", 10)
    yield [*show("Requests for each further response", "requests"), "", "1", judge_limit(read("requests")[0], 1)]
    if largest:
        yield compare("import", 3)
        yield compare("export", 20, peers=1)
    yield compare("memory", 2)


def _judge_ratio(own: Figure | None, peers: list[Figure | None], target: int) -> tuple[str, str]:
    """A target is met only if every peer was measured, and missed only if no cap hides the truth."""
    measured = [peer for peer in peers if peer]
    if not own or not measured or own.capped:
        return "", "unknown"
    better = min(measured)
    ratio = Figure(better.value / own.value, better.capped)
    if ratio.value >= target:
        return format_figure(ratio, "times"), "met" if len(measured) == len(peers) else "unknown"
    return format_figure(ratio, "times"), "unknown" if better.capped else "**missed**"
