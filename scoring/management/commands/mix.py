from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.raters import FINAL
from annotation.storage.outputs import write_text
from annotation.storage.protection import protecting
from annotation.studies import find_study
from scoring.command import read_seed
from scoring.mix import load_reference, measure_mix
from scoring.mix.plot import plot_mix
from scoring.mix.terminal import render_mix
from scoring.results import Scope


class Command(command.Command):
    help = "Show each label's share by group, and how far each group overlaps with a reference mix."
    example = "adjudica mix caba --labels gpt --field task_category --by benchmark --reference shares.json"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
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
        add("--split", help="only the items of this split")
        add("--json", action="store_true", help="print only rows and warnings, as JSON")
        add("--seed", type=read_seed, default=0, metavar="N", help="of the intervals (default: 0)")
        add("--codebook-version", type=command.positive, metavar="N", help="read the study under an earlier codebook")

    def handle(self, *, study: str, reference: Path | None, plot: Path | None, **options: Any) -> None:
        if plot and plot.suffix.lower() != ".svg":
            raise Refusal(f"The plot is SVG, so {plot.name} would be misnamed. Give a name that ends in .svg.")
        ledger = Ledger(find_study(study), version=options["codebook_version"])
        mix = measure_mix(
            Scope(ledger, split=options["split"], seed=options["seed"]),
            options["labels"],
            reference=load_reference(reference) if reference else None,
            **{name: options[name] for name in ("field", "by", "compare")},
        )
        if plot:
            with protecting(ledger.study, inputs=[reference]):
                write_text(plot, plot_mix(mix))
        self.stdout.write(mix.to_json() if options["json"] else render_mix(mix, shares=options["shares"]))
