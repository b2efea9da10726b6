from argparse import ArgumentParser
from typing import Any

from mapping.command import LocalCommand
from mapping.mappers.classifier import map_classifier


class Command(LocalCommand):
    help = "Train a text classifier on final labels, and label each response without its own case's labels."
    example = "adjudica map-classifier triage baseline"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the folds (default: 0)")

    def handle(self, **options: Any) -> None:
        self.report(map_classifier(self.read_request(options), options["seed"]))
