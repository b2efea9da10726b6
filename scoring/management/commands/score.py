from argparse import ArgumentParser
from typing import Any

from annotation.errors import Refusal
from annotation.messages import Message
from scoring.analyses.corrected import correct_systems, list_corrected
from scoring.analyses.measures import score_with_measures
from scoring.analyses.ranking import list_scores
from scoring.analyses.scope import shows_scores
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
        parser.add_argument("--detail", action="store_true", help="with --differences, print every figure and metric")
        parser.add_argument("--corrected", action="store_true", help="correct one mapper's scores from people's sample")
        super().add_arguments(parser)

    def handle(self, *, labels: list[str], corrected: bool, **options: Any) -> None:
        details = {name: options[name] for name in ("by", "by_label", "differences")}
        if corrected and (unfit := next((name for name in (*details, "verify") if options[name]), None)):
            raise Refusal(f"--corrected does not go with --{unfit.replace('_', '-')}. Leave one of them out.")
        scope = self.open_scope(options)
        if not options["json"] and not shows_scores(scope.ledger.study):
            step = scope.suggest_step("mix", "the Label mix page", "mix", "--labels", ",".join(labels))
            return self.say(Message("This study labels prompts, which have no gold to score against. See ", step, "."))
        if corrected:
            boards = correct_systems(scope, labels, every_pair=options["json"])
            return self.show(boards, options, list_corrected(boards), wrap=False)
        results = score_with_measures(scope, labels, every_pair=options["json"], **details)
        systems = not options["differences"] or any(options[name] for name in ("detail", "by", "by_label"))
        self.show(results, options, list_scores(results, systems=systems, differences=options["detail"]))
