"""Times one command or page on a synthetic study of a given size. The shapes are listed in `benchmarks.scale`."""

import gc
import io
import itertools
import json
import multiprocessing
import os
import random
import resource
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.peers.processes import Figure
from benchmarks.peers.study import write_responses, write_rows

T = TypeVar("T")
STUDY, WARM_UP, MAPPER, RATINGS_EACH = "measured", "warm-up", "judge", 2


@dataclass(frozen=True)
class Size:
    """A mapper labels every response, and two of the coders label each response of a random round."""

    items: int
    systems: int = 1
    fields: int = 1
    labels: int = 4
    criteria: int = 0
    """Of each item, and of no other."""
    coders: int = RATINGS_EACH
    sampled: int | None = None
    """Of each system. By default, all."""
    imported: bool = True
    """Otherwise the study is empty, and `responses.csv` waits to be imported."""

    def count_ratings(self) -> int:
        """One for each response, field and rater."""
        if not self.imported:
            return self.items * self.systems
        answers = self.items + RATINGS_EACH * (self.sampled or self.items)
        return answers * self.systems * (self.fields + self.criteria)


class Step(NamedTuple):
    title: str
    request: str
    """A command without its study, or an address under the study's, which starts with a slash."""
    user: str = "lead"


class Cost(NamedTuple):
    seconds: Figure
    start_up: float
    """Of a command: the interpreter, Django and the imports. `seconds` leaves it out."""
    megabytes: Figure
    work: int
    """The ratings read and the rows given."""
    kilobytes: float


class _OutOfTime(BaseException):
    """Not an Exception, which the product would catch."""


def measure_steps(size: Size, steps: list[Step], limit: float) -> Iterator[Cost]:
    """Each in a process of its own, so that the peak memory is that step's."""
    with tempfile.TemporaryDirectory() as folder:
        _run_apart(_build_studies, folder, size)
        for step in steps:
            costs = [_run_apart(_measure, folder, size, step, limit)]
            # One run of a short command is mostly noise. One that writes cannot be run again.
            if costs[0].seconds.value < 2 and step.request.split()[0] in ("score", "audit", "report", "export"):
                costs += [_run_apart(_measure, folder, size, step, limit) for _ in range(4)]
            yield min(costs, key=lambda cost: cost.seconds.value)._replace(start_up=min(c.start_up for c in costs))


def _run_apart(work: Callable[..., T], folder: str, *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_django, (folder,)) as pool:
        return pool.submit(work, *arguments).result()


def _start_django(folder: str) -> None:
    import django

    os.environ.update(ADJUDICA_HOME=str(Path(folder, "home")), DJANGO_SETTINGS_MODULE="adjudica.settings")
    os.environ.pop("ADJUDICA_DATABASE_URL", None)
    gc.set_threshold(50_000)  # as the `adjudica` command does
    django.setup()
    os.chdir(folder)


def _call(command: str, *arguments: object) -> str:
    from django.core.management import call_command

    call_command(command, *map(str, arguments), stdout=(printed := io.StringIO()), stderr=io.StringIO())
    return printed.getvalue()


def _build_studies(size: Size) -> None:
    tiny = replace(size, items=12, systems=min(size.systems, 2), labels=4, coders=2, sampled=size.sampled and 8)
    for name, each in ((WARM_UP, tiny), (STUDY, size)):
        folder = Path(name)
        folder.mkdir()
        if each.imported:
            _build_study(name, each, folder)
        else:
            _call("create", name, "--codebook", "care-bench")
            write_responses(folder / "responses.csv", each.count_ratings())


def _build_study(name: str, size: Size, folder: Path) -> None:
    chance, codes = random.Random(1), [f"label{number}" for number in range(size.labels)]
    (folder / "codebook.toml").write_text("\n".join(_write_codebook(size, codes)))
    _call("create", name, "--codebook", folder / "codebook.toml")

    gold = [chance.choice(codes) for _ in range(size.items)]
    truth = {
        (item, f"system{system}"): gold[item] if chance.random() < 0.7 else chance.choice(codes)
        for item, system in itertools.product(range(size.items), range(size.systems))
    }
    others = [[chance.choice(codes) for _ in range(1, size.fields)] for _ in range(size.items)]

    def rate(item: int, system: str, rater: str, kind: str, accuracy: float) -> Iterator[dict[str, str]]:
        right = [(f"field{n}", code, codes) for n, code in enumerate([truth[item, system], *others[item]])]
        right += [(f"criterion{item}_{n}", "met", ["met", "not met"]) for n in range(size.criteria)]
        for field, code, offered in right:
            label = code if chance.random() < accuracy else chance.choice(offered)
            yield {"item": str(item), "system": system, "rater": rater, "kind": kind, "field": field, "label": label}

    items = ({"item": str(n), "prompt": f"Question {n}?", "gold": gold[n], "task": f"t{n}"} for n in range(size.items))
    texts = ({"item": str(n), "system": system, "response": f"Answer: {code}"} for (n, system), code in truth.items())
    mapped = (row for response in truth for row in rate(*response, MAPPER, "mapper", 0.85))
    for rows in (items, texts, mapped):
        _call("import", name, write_rows(folder / "table.csv", rows))

    extent = ["--per-system", size.sampled] if size.sampled else ["--all"]
    _call("sample", name, "audit", *extent, "--coders", RATINGS_EACH, "--seed", 1)
    _call("export", name, "--format", "long", "--round", "audit", "--output", folder / "drawn.jsonl")
    lines = (folder / "drawn.jsonl").read_text().splitlines()
    drawn = dict.fromkeys((int(row["item"]), row["system"]) for row in map(json.loads, lines))
    coded = (
        row
        for response in drawn
        for coder in chance.sample(range(size.coders), RATINGS_EACH)
        for row in rate(*response, f"coder{coder}", "coder", 0.97)
    )
    _call("import", name, write_rows(folder / "table.csv", coded), "--round", "audit")
    _call("sample", name, "more", "--size", 5, "--where", "system=system0", "--coders", 3, "--seed", 1)
    for role in ("lead", "coder"):
        _call("invite", name, role, "--role", role)


def _write_codebook(size: Size, codes: list[str]) -> Iterator[str]:
    yield 'name = "Synthetic"\ninstructions = "Code the answer."'
    for number in range(size.fields):
        yield f'[[fields]]\nkey = "field{number}"\nlabels = {json.dumps(codes)}\nstated = "Answer:"'
    for item, number in itertools.product(range(size.items), range(size.criteria)):
        yield f'[[criteria]]\nkey = "criterion{item}_{number}"\nname = "Makes point {number} about question {item}"'
        yield f'weight = {number + 1}\nonly = {{ task = ["t{item}"] }}'
    if size.criteria:
        yield '[[measures]]\nkey = "rubric"\nkind = "rubric_score"'


def _measure(size: Size, step: Step, limit: float) -> Cost:
    def stop(*_: object) -> None:
        raise _OutOfTime

    on_page = step.request.startswith("/")
    prepare = _prepare_page if on_page else _prepare_command
    prepare(WARM_UP, step)()  # imports the modules and compiles the templates
    loaded = time.process_time()
    prepare(WARM_UP, step)()
    start_up = 0 if on_page else loaded - (time.process_time() - loaded)
    take, times, output = prepare(STUDY, step), [], ""
    signal.signal(signal.SIGPROF, stop)
    try:
        # A server stays up, and so has read the codebook already. A command reads it each time.
        while not times or (on_page and len(times) < 10 and sum(times[1:]) < 1):
            signal.setitimer(signal.ITIMER_PROF, limit)
            start = time.process_time()
            output = take()
            times.append(time.process_time() - start)
        seconds = Figure(min(times))
    except _OutOfTime:
        seconds = Figure(limit, capped=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    peak = Figure(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6, seconds.capped)
    # A coder is sent one response, whatever the study holds.
    ratings = size.fields + size.criteria if step.user == "coder" else size.count_ratings()
    rows = sum(map(output.count, ('"statistic":', "<tr", "<rect")))  # the last is a cell of a confusion matrix
    return Cost(seconds, start_up, peak, ratings + rows, len(output) / 1000)


def _prepare_command(study: str, step: Step) -> Callable[[], str]:
    command, *arguments = step.request.replace("FOLDER", study).split()
    report = Path(study, "report.html")
    return lambda: _call(command, study, *arguments) + (report.read_text() if command == "report" else "")


def _prepare_page(study: str, step: Step) -> Callable[[], str]:
    from django.contrib.auth import get_user_model
    from django.test import Client

    client = Client(HTTP_HOST="localhost")
    client.force_login(get_user_model().objects.get(username=step.user), "annotation.accounts.sessions.PasswordBackend")
    if step.request == "/responses/":
        client.post(f"/studies/{study}/responses/", {"unblind": "1"})

    def read() -> str:
        replies = [client.get(f"/studies/{study}{step.request}")]
        if step.user == "coder":
            replies.append(client.post(f"/api/v1/studies/{study}/next/"))
        if any(reply.status_code != 200 for reply in replies):
            raise RuntimeError(f"{step.title} answered {[reply.status_code for reply in replies]}")
        return "".join(reply.content.decode() for reply in replies)

    return read
