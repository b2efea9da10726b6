"""The `adjudica` command. Each subcommand is a Django management command."""

import atexit
import gc
import io
import os
import sys
import textwrap

from adjudica import __version__
from annotation.errors import Refusal, suggest

# Listed here so that `--help` answers without starting Django. It explains a command that has a summary, and only
# names the others.
GROUPS = {
    "Set up": {
        "create": "start a study from a file of judged answers, or from a codebook",
        "import": "load items, responses and labels from files",
        "map": "label every response with an LLM",
        "status": "show a study's progress and its next step",
        **dict.fromkeys(["codebook", "undo-import", "pair", "generate", "map-rules", "map-classifier", "map-panel"]),
        **dict.fromkeys(["mistakes", "compare", "tune", "log", "freeze", "archive", "unarchive", "delete"]),
    },
    "Code": {
        "sample": "draw a round of responses for people to code",
        "invite": "add a person to a study and print their sign-in link",
        **dict.fromkeys(["plan", "workbook"]),
    },
    "Results": {
        "results": "say if the mapper can be trusted, the ranking, and what to do next",
        "score": "score the systems, by people or by a mapper, or corrected",
        "report": "write a report for a paper",
        "export": "write submissions or tables",
        **dict.fromkeys(["audit", "agreement", "mix", "cases"]),
    },
    "Run a server": {
        "demo": "open synthetic studies in the browser",
        "serve": "run the web server, where people code",
        **dict.fromkeys(["token", "operator", "endpoint", "worker", "backup", "restore", "migrate"]),
    },
}
COMMANDS = [name for group in GROUPS.values() for name in group]
_OPENING = """usage: adjudica COMMAND ...    (`adjudica COMMAND --help` explains each)

A first study: create, sample, invite, serve, results, report. Or try: demo."""


def usage() -> str:
    lines = [_OPENING]
    for title, group in GROUPS.items():
        lines += ["", title, *(f"  {name:<9}{summary}" for name, summary in group.items() if summary)]
        others = ", ".join(name for name, summary in group.items() if not summary)
        lines += textwrap.wrap(
            others, 79, initial_indent="  also:    ", subsequent_indent=" " * 11, break_on_hyphens=False
        )
    return "\n".join(lines)


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow locale must not crash on users' text
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments in (["--help"], ["-h"], ["help"]):
        print(usage())
    elif arguments == ["--version"]:
        print(__version__)
    elif not arguments:
        _stop(usage(), 2)
    else:
        try:
            _run(arguments)
        except Refusal as refusal:
            _stop(str(refusal), 1)


def _run(arguments: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "adjudica.settings"
    gc.set_threshold(50_000)  # by default it looks for cycles every 700 objects, which slows imports and long reads
    atexit.register(gc.freeze)  # or Python would search all its objects for cycles on the way out
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its threads spin on a busy machine
    import django
    from django.core.management import execute_from_command_line, get_commands
    from django.db import DatabaseError

    django.setup()
    if arguments[0] not in {*get_commands(), "help"}:
        _stop(f"There is no command {arguments[0]!r}. {suggest(arguments[0], COMMANDS, limit=len(COMMANDS))}", 2)
    try:
        execute_from_command_line(["adjudica", *arguments])
    except DatabaseError as error:  # from one of Django's own commands, such as `migrate`
        raise Refusal(f"The database could not do this: {error}") from error


def _stop(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
