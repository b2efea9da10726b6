from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.studies import find_study, require_open
from mapping.batches.leftovers import collect_superseded, forget_batches
from mapping.calling.bodies import parse_parameters
from mapping.calling.endpoints import parse_endpoint, pick_key
from mapping.mappers.versions import choose_version, draft_mapper, freeze_mapper
from mapping.models import Mapper, Run, Schema
from mapping.own_prompts import read_template
from mapping.plans import check_has_text, plan_run
from mapping.progress import ProgressDisplay
from mapping.prompts import DEFAULT_TEMPLATE
from mapping.results import select_batched
from mapping.runs import execute_run, start_run
from mapping.summaries import describe_batched, describe_outcome, describe_plan, describe_problems, describe_requests
from mapping.terms import Terms

_TERMS = ("concurrency", "timeout", "price_in", "price_out", "budget", "batch", "wait")


class Command(command.Command):
    help = "Label every response with an LLM. Run it again to do only what is missing or failed."
    example = """
adjudica map triage gpt --model MODEL --param temperature=0
adjudica map triage local --model MODEL --base-url http://127.0.0.1:8080/v1
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("mapper", metavar="MAPPER", help="a name for these labels")
        add("--model", required=True, help="the model's name at the endpoint")
        add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: OpenAI)")
        add("--api-key-env", metavar="VAR", default="", help="the environment variable that holds the endpoint's key")
        add("--param", metavar="KEY=JSON", action="append", default=[], help="a request parameter; may be repeated")
        add("--schema", choices=Schema.values, default="strict", help="how to ask for JSON (default: strict)")
        add("--template", metavar="FILE", type=Path, help="your own prompt, with $codebook, $material and the like")
        add("--round", default="", help="label only this round's responses")
        add("--price-in", metavar="DOLLARS", type=float, help="for a million prompt tokens")
        add("--price-out", metavar="DOLLARS", type=float, help="for a million completion tokens")
        add("--budget", metavar="DOLLARS", type=float, help="stop before this run costs more; needs both prices")
        add("--concurrency", metavar="N", type=command.positive, default=8, help="calls at once (default: 8)")
        add("--timeout", metavar="SECONDS", type=command.positive, default=300, help="for each attempt (default: 300)")
        add("--batch", action="store_true", help="use the Batch API: half price, within 24 hours")
        add("--no-wait", dest="wait", action="store_false", help="with --batch: submit, collect what is ready, and end")
        add("--forget-batches", action="store_true", help="give up on batches that cannot be collected, and pay again")
        add("--new-version", action="store_true", help="if a setting has changed, label everything afresh")
        add("--dry-run", action="store_true", help="show a prompt and the number of calls, and send nothing")

    def handle(self, *, mapper: str, new_version: bool, template: Path | None, **options: Any) -> None:
        study, address = find_study(options["study"]), parse_endpoint(options["base_url"])
        messages = read_template(template, study.codebook) if template else DEFAULT_TEMPLATE
        parameters = parse_parameters(options["param"])
        draft = draft_mapper(study, options["model"], address, parameters, template=messages, schema=options["schema"])
        terms = Terms(
            round_name=options["round"],
            key_variable=options["api_key_env"],
            **{name: options[name] for name in _TERMS},
        )
        check_has_text(study, terms.round_name)
        if options["dry_run"]:
            self._preview(
                choose_version(study, mapper, draft, new_version=new_version, round_name=terms.round_name), terms
            )
            return
        require_open(study)
        pick_key(address, terms.key_variable)  # a missing key is refused before anything is stored
        if options["forget_batches"]:
            forget_batches(study, mapper)
        if terms.batch:
            for line in collect_superseded(study, mapper, draft):
                self.say(line)
        self._follow(
            start_run(freeze_mapper(study, mapper, draft, new_version=new_version, round_name=terms.round_name), terms)
        )

    def _preview(self, mapper: Mapper, terms: Terms) -> None:
        plan = plan_run(mapper, terms)
        for line in (*describe_plan(mapper, terms.round_name, plan.calls), *describe_requests(plan)):
            self.say(line)
        if batched := describe_batched(mapper):
            self.say(batched)
        self.say("This was a dry run: nothing was sent or stored.")

    def _follow(self, run: Run) -> None:
        def watch(seen: Run) -> None:
            if seen.state == Run.State.RUNNING and not seen.finished:
                adopted = select_batched(seen.mapper).count() if seen.batch else 0
                self.say("\n".join(describe_plan(seen.mapper, seen.round_name, seen.total - adopted)))
                if seen.batch and seen.wait and seen.total:
                    self.say("A batch can take 24 hours. After Ctrl-C it goes on, and this command collects it.")
                self.stdout.flush()  # the host is named before the first call, even into a pipe
            display.show(seen)

        try:
            with ProgressDisplay(self.warn, terminal=self.stderr.isatty()) as display:
                execute_run(run.pk, watch)
        finally:
            run.refresh_from_db()
            if run.total:
                self.say("\n".join(describe_outcome(run)))
            for line in describe_problems(run):
                self.warn(line)
        if batched := describe_batched(run.mapper):
            if run.wait:
                raise Refusal(batched)
            self.say(batched)
