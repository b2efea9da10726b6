from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.labels import Ledger
from annotation.names import pick_mapper
from annotation.studies import find_study
from scoring.analyses.plan import plan_coding, read_margin
from scoring.display.terminal import render
from scoring.figures.rows import write_json


class Command(command.Command):
    help = "Work out how many more responses to code, and for how long, for corrected scores of a given margin."
    example = "adjudica plan triage gpt --margin 5\nadjudica plan triage gpt --margin 3 --metric macro_f1"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("mapper", metavar="MAPPER", help="the mapper whose scores are to be corrected")
        parser.add_argument("--margin", required=True, metavar="POINTS", help="half the 95%% interval: 5 is ±5 points")
        parser.add_argument(
            "--metric", default="accuracy", metavar="KEY", help="accuracy (default), macro_f1 or a rate"
        )
        parser.add_argument("--json", action="store_true", help="print only rows and warnings, as JSON")

    def handle(self, **options: Any) -> None:
        points, ledger = read_margin(options["margin"]), Ledger(find_study(options["study"]))
        plan = plan_coding(ledger, pick_mapper(ledger.raters, options["mapper"]), points, options["metric"])
        self.stdout.write(write_json(plan.as_dict()) if options["json"] else render(plan.list_blocks(), wrap=False))
