"""The base of the commands that print figures."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.names import FINAL
from annotation.studies import find_study
from scoring.analyses.scope import Scope
from scoring.display.terminal import Block, list_results, render
from scoring.figures.rows import Results, write_json


def read_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        type=command.comma_list,
        default=[FINAL],
        metavar="SOURCE,...",
        help="`final` or raters, in order of precedence (default: final)",
    )


class FiguresCommand(command.Command):
    verifiable = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("--split", help="only the items of this split")
        parser.add_argument("--json", action="store_true", help="print only rows and warnings, as JSON")
        if self.verifiable:
            parser.add_argument(
                "--verify", action="store_true", help="recompute with scikit-learn, SciPy and krippendorff"
            )
        parser.add_argument("--seed", type=read_seed, default=0, metavar="N", help="of the intervals (default: 0)")
        parser.add_argument(
            "--codebook-version", type=command.positive, metavar="N", help="read the study under an earlier codebook"
        )

    def open_scope(self, options: dict[str, Any], **scored: Any) -> Scope:
        ledger = Ledger(find_study(options["study"]), version=options["codebook_version"])
        return Scope(
            ledger, split=options["split"], seed=options["seed"], verify=options.get("verify", False), **scored
        )

    def show(
        self, results: Results, options: dict[str, Any], blocks: Iterable[Block] | None = None, **layout: Any
    ) -> None:
        """As JSON if that was asked for, else the blocks; by default, a table of figures for each place."""
        styled, blocks = self.stdout.isatty() and not options["no_color"], blocks or list_results(results)
        self.stdout.write(write_json(results.as_dict()) if options["json"] else render(blocks, styled=styled, **layout))
        if any(row.verified is False for row in results.rows):
            raise Refusal("A figure differs from the library's: see the warnings. Do not publish it; report the fault.")
