from argparse import ArgumentParser
from typing import Any

from annotation.errors import Refusal
from scoring.analyses.corrected import correct_systems, list_corrected
from scoring.analyses.measures import score_with_measures
from scoring.command import FiguresCommand, add_labels


class Command(FiguresCommand):
    help = "Score each system against gold, beside the reliability of its labels."
    example = "adjudica score triage\nadjudica score triage --labels final,gpt --split validation"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_labels(parser)
        parser.add_argument("--by", metavar="ATTRIBUTE", help="also score each system for each value of this")
        parser.add_argument("--by-label", action="store_true", help="add confusion matrices, precision, recall and F1")
        parser.add_argument(
            "--differences", action="store_true", help="add paired differences between systems and between conditions"
        )
        parser.add_argument("--corrected", action="store_true", help="correct one mapper's scores from people's sample")
        super().add_arguments(parser)

    def handle(self, *, labels: list[str], corrected: bool, **options: Any) -> None:
        details = {name: options[name] for name in ("by", "by_label", "differences")}
        if corrected and (unfit := next((name for name in (*details, "verify") if options[name]), None)):
            raise Refusal(f"--corrected does not go with --{unfit.replace('_', '-')}. Leave one of them out.")
        scope = self.open_scope(options)
        if corrected:
            results = correct_systems(scope, labels, every_pair=options["json"])
            return self.show(results, options, list_corrected(results), wrap=False)
        self.show(score_with_measures(scope, labels, every_pair=options["json"], **details), options)
