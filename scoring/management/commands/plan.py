from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.names import pick_mapper
from annotation.rounds.progress import list_warnings
from annotation.studies import find_study
from scoring.analyses.designs import DESIGNS
from scoring.analyses.plan import describe_draw, draw_plan, plan_coding, read_margin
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
        add("--margin", required=True, metavar="POINTS", help="half the 95%% interval: 5 is ±5 points")
        add("--metric", default="accuracy", metavar="KEY", help="accuracy (default), macro_f1 or a rate")
        add("--split", metavar="SPLIT", help="plan for this split's figures, and draw only from it")
        add("--design", choices=DESIGNS, help="default: that of the newest random round, or else double")
        add("--round", metavar="ROUND", help="a new round, or one to top up (default: the design's newest)")
        add("--draw", action="store_true", help="draw what the plan asks for, for all systems at once")
        add("--seed", type=int, metavar="N", help="of the draw (default: a random one, which is recorded)")
        add("--json", action="store_true", help="print only JSON")

    def handle(self, **options: Any) -> None:
        if options["seed"] is not None and not options["draw"]:
            raise Refusal("A plan involves no chance, so --seed is for the draw. Add --draw, or leave it out.")
        points, ledger = read_margin(options["margin"]), Ledger(find_study(options["study"]))
        scope, mapper = Scope(ledger, split=options["split"]), pick_mapper(ledger.raters, options["mapper"])
        plan = plan_coding(scope, mapper, points, options["metric"], design=options["design"], round=options["round"])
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
