from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.importing.pairing import Pairing, pair_responses
from annotation.jobs.progress import show_progress
from annotation.studies import find_study


class Command(command.Command):
    help = "Pair responses of one item, condition and repeat. Pairs that exist are kept, and only the missing are made."
    example = """
adjudica pair arena --baseline gpt-4
adjudica pair arena --per-item 3 --seed 1
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        way = parser.add_mutually_exclusive_group(required=True).add_argument
        way("--baseline", metavar="SYSTEM", help="every other system against this one")
        way("--all", action="store_true", help="every system against every other")
        way(
            "--per-item",
            type=command.positive,
            metavar="N",
            help="bring each item up to N pairs under each condition, so that all systems meet about equally often",
        )
        add = parser.add_argument
        add("--seed", type=int, metavar="N", help="picks the pairs and their sides (default: a random one, recorded)")
        add("--dry-run", action="store_true", help="say what would be made, and store nothing")

    def handle(self, *, study: str, dry_run: bool, **options: Any) -> None:
        pairing = Pairing(options["baseline"] or "", options["all"], options["per_item"], options["seed"])
        with show_progress(self.stderr, "Pairing") as progress:
            paired = pair_responses(find_study(study), pairing, dry_run=dry_run, progress=progress)
        self.say(paired.describe())
        for notice in paired.notices:
            self.warn(notice)
        if paired.import_id:
            self.say(f"To take them back: adjudica undo-import {study} {paired.import_id}")
