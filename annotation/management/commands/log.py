from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.lifecycle import write_log
from annotation.studies import find_study


class Command(command.Command):
    help = "Show who did what in a study, and when (UTC)."
    example = "adjudica log triage --output log.csv"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("--output", type=Path, metavar="FILE", help="write it as a table")

    def handle(self, *, study: str, output: Path | None, **options: Any) -> None:
        found = find_study(study)
        if output:
            write_log(found, output)
            self.say(f"Wrote {output}.")
            return
        for event in found.events.order_by("id").iterator():
            who = event.actor or "(command line)"
            self.say(f"{event.at:%Y-%m-%d %H:%M:%S}  {who}  {event.action}  {event.detail}".rstrip())
