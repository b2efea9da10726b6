from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.studies import find_study, load_codebook
from annotation.versions import Wanted, check_revision, find_version, revise_codebook


class Command(command.Command):
    help = "Print a study's codebook, give it a new version, or restore an earlier one."
    example = "adjudica codebook triage > codebook.toml\nadjudica codebook triage --set codebook.toml"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_mutually_exclusive_group().add_argument
        add("--set", dest="file", metavar="NAME_OR_FILE", help="save this as the next version")
        add("--restore", type=command.positive, metavar="N", help="save version N again, as the next version")
        parser.add_argument("--keep-labels", action="store_true", help="if it only adds labels, keep the work so far")
        parser.add_argument("--dry-run", action="store_true", help="only say what that would mean")

    def handle(
        self, *, study: str, file: str | None, restore: int | None, keep_labels: bool, dry_run: bool, **options: Any
    ) -> None:
        found = find_study(study)
        if not file and not restore:
            if keep_labels:
                raise Refusal("--keep-labels goes with a new version. Add --set FILE.")
            self.stdout.write(found.version.source)
            return
        wanted: Wanted = load_codebook(file) if file else find_version(found, restore or 0)
        revision = check_revision(found, wanted, keep_labels=keep_labels)
        for line in (*revision.changes, *revision.list_consequences("--keep-labels")):
            self.say(line)
        if dry_run:
            self.say("Nothing was saved.")
        else:
            self.say(f"Saved version {revise_codebook(found, wanted, keep_labels=keep_labels).number}.")
