"""The `adjudica` command. Each subcommand is a Django management command."""

import gc
import io
import os
import sys

from adjudica import __version__
from annotation.errors import Refusal, suggest

# Listed here so that `--help` answers without starting Django.
COMMANDS = {
    "demo": "open a synthetic study in the browser",
    "serve": "run the web server",
    "create": "create a study from a codebook",
    "codebook": "print a study's codebook, or give it a new version",
    "status": "show a study's progress and its next step",
    "import": "load items, responses and labels from files",
    "undo-import": "list a study's imports, or undo one",
    "pair": "make pairs of the responses, for raters to compare",
    "sample": "draw a round of responses for people to code",
    "invite": "add a person to a study and print their sign-in link",
    "workbook": "write or load an Excel workbook for coding offline",
    "token": "print a new API token",
    "operator": "make a person an operator of the server",
    "generate": "answer each item with a model",
    "map": "label every response with an LLM",
    "map-rules": "read the label that each response states",
    "map-classifier": "label every response with a classifier trained on final labels",
    "map-panel": "combine mappers, or repeats of one, by majority",
    "mistakes": "list what a mapper got wrong in tuning rounds, to pick worked examples",
    "compare": "list what a new version of a mapper fixed and broke",
    "tune": "mark a round as used to tune a mapper",
    "endpoint": "list, add or remove the endpoints that leads may use",
    "results": "say whether the mapper can be trusted, the ranking, and what to do next",
    "agreement": "measure agreement between raters",
    "audit": "say whether a mapper can be trusted",
    "score": "score the systems, against gold or by a judge",
    "mix": "show label shares by group, against a reference mix",
    "cases": "score the systems by turn and on whole cases",
    "plan": "cost the coding that a margin needs, and draw it",
    "export": "write submissions or tables",
    "report": "write a report for a paper",
    "archive": "write a whole study to one file",
    "unarchive": "restore a study from such a file",
    "log": "show who did what in a study",
    "freeze": "freeze a study for publication",
    "delete": "delete a study with all its text",
    "worker": "do background work, on a server with several machines",
    "backup": "copy the whole database to one file",
    "restore": "restore the database from such a file",
    "migrate": "bring the database up to date",
}


def usage() -> str:
    lines = [f"  {name:<16}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join(["usage: adjudica COMMAND ...", "", *lines, "", "`adjudica COMMAND --help` shows its options."])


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
