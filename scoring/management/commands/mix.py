from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.names import FINAL
from annotation.protection import protecting
from annotation.storage.outputs import write_text
from scoring.analyses.mix import measure_mix
from scoring.analyses.mix_reference import load_reference
from scoring.analyses.mix_tables import list_mix, plot_mix
from scoring.command import FiguresCommand


class Command(FiguresCommand):
    help = "Show each label's share by group, and how far each group overlaps with a reference mix."
    example = "adjudica mix caba --labels gpt --field task_category --by benchmark --reference shares.json"
    verifiable = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--labels",
            type=command.comma_list,
            default=[FINAL],
            metavar="SOURCE,...",
            help="in order of precedence (default: final); one mapper is corrected by a finished random round",
        )
        add("--field", metavar="KEY", help="a field or grouping (default: the first field)")
        add("--by", metavar="ATTRIBUTE", help="what makes a group, such as benchmark")
        add("--reference", type=Path, metavar="FILE", help='JSON: {"FIELD": {"LABEL": SHARE, ...}}')
        add(
            "--compare",
            type=command.comma_list,
            default=[],
            metavar="SET[,SET]",
            help="two sets of groups, or one and the rest; a set is a yes-or-no ATTRIBUTE, or ATTRIBUTE=VALUE",
        )
        add("--shares", action="store_true", help="with a reference, also print each group's shares")
        add("--plot", type=Path, metavar="FILE.svg", help="also write the plot")
        super().add_arguments(parser)

    def handle(self, *, reference: Path | None, plot: Path | None, **options: Any) -> None:
        if plot and plot.suffix.lower() != ".svg":
            raise Refusal(f"The plot is SVG, so {plot.name} would be misnamed. Give a name that ends in .svg.")
        scope = self.open_scope(options)
        mix = measure_mix(
            scope,
            options["labels"],
            reference=load_reference(reference) if reference else None,
            **{name: options[name] for name in ("field", "by", "compare")},
        )
        if plot:
            with protecting(scope.ledger.study, inputs=[reference]):
                write_text(plot, plot_mix(mix))
        self.show(mix, options, list_mix(mix, shares=options["shares"]), width=100)
