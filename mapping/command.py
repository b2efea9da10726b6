"""What the commands that start runs share: their options, and following a run in the terminal."""

import shlex
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from django.db.models import Count
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from annotation import command
from annotation.errors import Refusal
from annotation.models import Rating
from annotation.studies import find_study, require_open
from annotation.text import count_of
from mapping.mappers.results import describe_textless, name_gold_column
from mapping.mappers.versions import MapperRequest, pin
from mapping.models import BaseRun, Mapper, Run
from mapping.runs.budget import format_dollars
from mapping.runs.loop import R, RunTask, execute

DRY_RUN = "This was a dry run: nothing was sent or stored."


class RunCommand(command.Command):
    def add_endpoint(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: OpenAI)")
        add("--api-key-env", metavar="VAR", default="", help="the environment variable that holds the endpoint's key")

    def add_pace(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--concurrency", metavar="N", type=command.positive, default=8, help="calls at once (default: 8)")
        add("--timeout", metavar="SECONDS", type=command.positive, default=300, help="for each attempt (default: 300)")

    def announce(self, lines: Iterable[str]) -> None:
        self.say("\n".join(lines))
        self.stdout.flush()  # the host is named before the first call, even into a pipe

    def follow(
        self, task: RunTask[R, Any], sum_up: Callable[[R], None], on_start: Callable[[R], None] = lambda run: None
    ) -> R:
        """Carries out a run with its progress shown. However it ends, `sum_up` sees what was stored."""
        study, rows = task.run.owner.study, type(task.run)._default_manager.filter(pk=task.run.pk)
        started = False

        def watch(run: R) -> None:
            nonlocal started
            if run.state == Run.State.RUNNING and not (started or run.finished):
                started = True
                on_start(run)
            display.show(run)

        try:
            with _ProgressDisplay(self.warn, terminal=self.stderr.isatty()) as display:
                execute(task, watch)
        finally:
            if (ended := rows.first()) and ended.total:
                sum_up(ended)
        if not ended or ended.state == Run.State.STOPPED:
            require_open(study)
            raise Refusal("The run was stopped or replaced. Run the command again to do the rest.")
        return ended

    def sum_up_calls(self, run: Run) -> None:
        self.say("\n".join(_describe_outcome(run)))
        for line in _describe_problems(run):
            self.warn(line)


class LocalCommand(RunCommand):
    """For a mapper with no endpoint of its own."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("name", metavar="NAME", help="a name for these labels")
        parser.add_argument("--round", default="", help="label only this round's responses")
        parser.add_argument("--new-version", action="store_true", help="if anything has changed, label afresh")

    def read_request(self, options: dict[str, Any]) -> MapperRequest:
        return MapperRequest(find_study(options["study"]), options["name"], options["new_version"], options["round"])

    def report(self, run: Run) -> None:
        self.say("\n".join(_describe_local_run(run)))


class _ProgressDisplay:
    """A bar, or a few plain lines when the output is piped."""

    def __init__(self, write: Callable[[str], None], *, terminal: bool) -> None:
        self._write, self._terminal = write, terminal
        self._waited, self._tenths = False, 0
        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def show(self, run: BaseRun) -> None:
        if run.state == Run.State.WAITING:
            if not self._waited:
                noun = "mapper" if isinstance(run, Run) else "system"
                self._write(f"Another run of this {noun} is under way. Waiting, to do what it leaves.")
            self._waited = True
        elif self._terminal:
            self._bar.update(self._task, total=run.total, completed=run.finished, description=f"{run.failed:,} failed")
            self._bar.start()
        elif (tenths := 10 * run.finished // max(run.total, 1)) > self._tenths:
            self._tenths = tenths
            self._write(f"{run.finished:,} of {run.total:,} done, {run.failed:,} failed")


def _describe_outcome(run: Run) -> Iterator[str]:
    yield f"{run.mapper.title}: {run.labelled:,} labelled, {run.failed:,} failed, {run.total - run.finished:,} pending."
    if (calls := run.count_calls()) > run.unmetered or run.prompt_tokens:
        unknown = f", and unknown for {count_of(run.unmetered, 'call')}" if run.unmetered else ""
        yield f"Tokens: {run.prompt_tokens:,} in, {run.completion_tokens:,} out{unknown}."
    elif calls:
        yield "Tokens: unknown, as the endpoint reported none."
    if run.price_in is not None:
        allowance = ", with an allowance for calls whose tokens are unknown" if run.unmetered else ""
        halved = ", halved for batches" if run.batch else ""
        yield f"Cost: {format_dollars(run.spent)} at your prices{halved}{allowance}."


def describe_cut_prompts(count: int, command_name: str) -> str:
    return (
        f"The endpoint counted far too few tokens in {count_of(count, 'prompt')}, "
        f"so it may have cut them. Raise its context size, and {command_name} again under another name."
    )


def _describe_problems(run: Run) -> Iterator[str]:
    if run.cut_prompts:
        yield describe_cut_prompts(run.cut_prompts, "map")
    if not run.failed:
        return
    failed = Rating.objects.filter(pk__in=run.calls.values("rating")).exclude(failure="")
    yield "Failures are missing labels, and the same command tries them again. The commonest:"
    for reason, count in failed.values_list("failure").annotate(n=Count("id")).order_by("-n")[:5]:
        yield f"  {count:,} × {reason}"
    # Content filters hit the urgent cases most.
    column = f"response__{name_gold_column(run.mapper.study)}"
    golds = Counter("/".join(gold or ()) for gold in failed.values_list(column, flat=True).iterator())
    if any(golds):
        yield "Failures by gold label: " + ", ".join(f"{gold or '(none)'} {n:,}" for gold, n in golds.most_common())


def _describe_local_run(run: Run) -> Iterator[str]:
    from mapping.mappers.status import describe_local, list_statuses  # loads NumPy, which `map` does without

    mapper, study = run.mapper, run.mapper.study
    (status,) = list_statuses(study, only=mapper.rater)
    yield f"The mapper {mapper.title} was {' '.join(describe_local(mapper))}"
    if mapper.kind != Mapper.Kind.PANEL:
        yield from describe_textless(study, run.round_name)
    yield (
        f"{mapper.title}: {status.labelled:,} labelled, {status.failed:,} failed, {status.pending:,} pending "
        f"({run.finished:,} new in this run)."
    )
    yield from (f"  {count:,} × {cause}" for cause, count in status.causes)
    if status.failed:
        line = shlex.join(["adjudica", "sample", study.name, "ties", "--all", "--failures-of", pin(mapper.rater)])
        yield f"Send the failures to people with `{line}`."
