from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.names import pick_mapper
from annotation.rounds.progress import list_warnings
from annotation.studies import find_study
from scoring.analyses.designs import DESIGNS
from scoring.analyses.plan import describe_draw, draw_plan, plan_coding
from scoring.analyses.scope import Scope
from scoring.display.terminal import render
from scoring.figures.rows import write_json


class Command(command.Command):
    help = "Work out what each design would cost for corrected scores of a given margin, and draw the one chosen."
    example = "adjudica plan triage gpt --margin 5\nadjudica plan triage gpt --margin 5 --design confirm --draw"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("mapper", metavar="MAPPER", help="the mapper whose scores are to be corrected")
        add(
            "--margin",
            required=True,
            metavar="SIZE",
            help="half the 95%% interval: in points, or for a mean or a strength on its scale",
        )
        add("--field", metavar="KEY", help="default: the first scored field that the mapper labels")
        add("--metric", metavar="KEY", help="default: the field's first, such as accuracy, pass_rate, mean or win_rate")
        add("--split", metavar="SPLIT", help="plan for this split's figures, and draw only from it")
        add("--design", choices=DESIGNS, help="default: that of the newest random round, or else double")
        add("--round", metavar="ROUND", help="a new round, or one to top up (default: the design's newest)")
        add("--draw", action="store_true", help="draw what the plan asks for, for all systems at once")
        add("--seed", type=int, metavar="N", help="of the draw (default: a random one, which is recorded)")
        add("--json", action="store_true", help="print only JSON")

    def handle(self, **options: Any) -> None:
        if options["seed"] is not None and not options["draw"]:
            raise Refusal("A plan involves no chance, so --seed is for the draw. Add --draw, or leave it out.")
        ledger = Ledger(find_study(options["study"]))
        scope = Scope(ledger, split=options["split"], field=options["field"])
        mapper, figure = pick_mapper(ledger.raters, options["mapper"]), (options["margin"], options["metric"])
        plan = plan_coding(scope, mapper, *figure, design=options["design"], round=options["round"])
        round = draw_plan(plan, seed=options["seed"]) if options["draw"] else None
        if options["json"]:
            self.stdout.write(write_json(plan.as_dict(round)))
            return
        self.stdout.write(render(plan.list_blocks(drawing=options["draw"]), wrap=False))
        if options["draw"]:
            self.say("")
            self.say(describe_draw(plan, round))
        for warning in list_warnings(round) if round else ():
            self.warn(warning)
