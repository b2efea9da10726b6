import json
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from annotation import command
from annotation.labels import Ledger
from annotation.models import Round, Study
from annotation.studies import find_study
from scoring.status import Status, describe_status, measure_status


class Command(command.Command):
    help = "Show a study's progress and what to do next, or list the studies."
    example = "adjudica status triage"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", nargs="?", metavar="STUDY", help="without one, list the studies")
        parser.add_argument("--json", action="store_true", help="print it as JSON")

    def handle(self, *, study: str | None, **options: Any) -> None:
        if study is None:
            names = list(Study.objects.order_by("name").values_list("name", flat=True))
            none = f"There is no study in {settings.HOME}. Make one with `adjudica create`."
            self.say(json.dumps({"studies": names}) if options["json"] else "\n".join(names) or none)
        elif options["json"]:
            self.say(json.dumps(describe_status(measure_status(Ledger(find_study(study)))), indent=2))
        else:
            ledger = Ledger(find_study(study))
            self._report(measure_status(ledger), ledger.codebook.subject, ledger.codebook.primary.noun)

    def _report(self, status: Status, subject: str, noun: str) -> None:
        answers = f", systems {status.systems:,}, responses {status.responses:,}" * (subject != "prompt")
        pairs = f", pairs {status.pairs:,}" * (subject == "pair")
        self.say(f"Items {status.items:,}{answers}{pairs}.")
        self.say(f"Final {noun}s {status.final:,}, open disputes {status.disputes:,}.")
        for each in status.rounds:
            coded = f"{each.ratings:,} of {each.asked:,} ratings, {each.disputed:,} disputed, {each.waiting:,} waiting"
            counts = f"{each.responses:,} {subject}s" if each.round.purpose == Round.Purpose.PRACTICE else coded
            tuning = ", used for tuning" if each.round.tuning else ""
            self.say(f"Round {each.round.name} ({each.round.purpose}{tuning}): {counts}.")
        for mapper in status.mappers:
            self.say(
                f"Mapper {mapper.name}: {mapper.labelled:,} of {mapper.total:,} labelled, {mapper.failed:,} failed."
            )
        self.say("\nNext:")
        for step in status.steps:
            self.say(str(step))
