from argparse import ArgumentParser
from typing import Any

from annotation.command import comma_list
from scoring.analyses.agreement import compare_raters, list_agreement
from scoring.analyses.units import pool_criteria
from scoring.command import FiguresCommand


class Command(FiguresCommand):
    help = "Measure agreement between coders, mappers and final labels."
    example = "adjudica agreement triage\nadjudica agreement triage --raters gpt,final --by system"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--raters", type=comma_list, metavar="A,B,...", help="coders, mappers or `final` (default: all coders)"
        )
        parser.add_argument("--by", metavar="system|tag|ATTRIBUTE", help="also give the figures for each value of this")
        parser.add_argument("--field", metavar="KEY", help="one field or grouping, or `criteria` (default: all fields)")
        parser.add_argument("--by-label", action="store_true", help="add each label's kappa")
        parser.add_argument("--by-pair", action="store_true", help="add each pair of raters")
        parser.add_argument("--by-coder", action="store_true", help="add each coder's volume, pace and confusions")
        super().add_arguments(parser)

    def handle(self, **options: Any) -> None:
        details = {name: options[name] for name in ("by_label", "by_pair", "by_coder")}
        scope = self.open_scope(options)
        results = compare_raters(scope, options["raters"], by=options["by"], field=options["field"], **details)
        pooled = pool_criteria(scope.ledger.codebook)
        self.show(results, options, list_agreement(results, brief=not any(details.values()), pooled=pooled))
