from argparse import ArgumentParser
from typing import Any

from scoring.analyses.cases import score_cases
from scoring.command import FiguresCommand, add_labels


class Command(FiguresCommand):
    help = "Score each system by turn and on whole cases, and compare its conditions."
    example = "adjudica cases care --labels final,gpt --split validation"
    verifiable = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_labels(parser)
        super().add_arguments(parser)

    def handle(self, **options: Any) -> None:
        self.show(score_cases(self.open_scope(options), options["labels"], every=options["json"]), options)
