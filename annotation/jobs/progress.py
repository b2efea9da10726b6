"""Reports of progress, and a command's progress bar, which is drawn only on a terminal and gone when the work ends."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from annotation.text import printable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the rows done, and the rows in all where that is known."""

_STEP = 1000


def ignore_progress(stage: str, done: int, total: int | None) -> None:
    """For work that nobody watches."""


def track(rows: Iterable[Any], stage: str, total: int | None, progress: Progress) -> Iterator[Any]:
    for done, row in enumerate(rows):
        if not done % _STEP:
            progress(stage, done, total)
        yield row


@contextmanager
def show_progress(stderr: Any, stage: str) -> Iterator[Progress]:
    """Until it is told of any rows, the bar only pulses."""
    if not stderr.isatty():
        yield ignore_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    title, count = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[count]}"))
    console = Console(file=stderr._out)  # Django's wrapper would end every write with a new line
    with Bar(
        title, BarColumn(), count, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(stage, total=None, count="")

        def update(stage: str, done: int, total: int | None) -> None:
            counted = f"{done:,}/{total:,}" if total else f"{done:,}"
            # rich takes a total of None for "as before", and stops its clock at a total that is reached.
            bar.tasks[0].total, bar.tasks[0].finished_time = total, None
            bar.update(task, description=printable(stage), completed=done, count=counted)

        yield update
