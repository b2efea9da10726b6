from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.studies import find_study, require_open
from annotation.text import count_of
from mapping.batches.task import BatchTask, collect_superseded, forget_batches
from mapping.client.requests import parse_address, parse_parameters, pick_key
from mapping.command import DRY_RUN, RunCommand
from mapping.mappers.llm import LlmTask, draft_llm, give_examples
from mapping.mappers.plans import describe_plan, describe_requests, plan_run
from mapping.mappers.prompts import find_default, read_template
from mapping.mappers.results import check_has_text, select_batched, start_run
from mapping.mappers.versions import MapperRequest, choose_version, freeze_mapper
from mapping.models import Mapper, Run, Schema
from mapping.runs.budget import RunOptions

_RUN_OPTIONS = ("concurrency", "timeout", "price_in", "price_out", "budget", "batch", "wait")


class Command(RunCommand):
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
        self.add_endpoint(parser)
        add("--param", metavar="KEY=JSON", action="append", default=[], help="a request parameter; may be repeated")
        add("--schema", choices=Schema.values, default="strict", help="how to ask for JSON (default: strict)")
        add("--template", metavar="FILE", type=Path, help="your own prompt, with $codebook, $material and the like")
        add(
            "--examples",
            metavar="ID,...",
            type=command.comma_list,
            help="worked examples, by the ids that `adjudica mistakes` lists, or `none` (default: those that it has)",
        )
        add("--round", default="", help="label only this round's responses")
        add("--price-in", metavar="DOLLARS", type=float, help="for a million prompt tokens")
        add("--price-out", metavar="DOLLARS", type=float, help="for a million completion tokens")
        add("--budget", metavar="DOLLARS", type=float, help="stop before this run costs more; needs both prices")
        self.add_pace(parser)
        add("--batch", action="store_true", help="use the Batch API: half price, within 24 hours")
        add("--no-wait", dest="wait", action="store_false", help="with --batch: submit, collect what is ready, and end")
        add("--forget-batches", action="store_true", help="give up on batches that cannot be collected, and pay again")
        add("--new-version", action="store_true", help="if a setting has changed, label everything afresh")
        add("--dry-run", action="store_true", help="show a prompt and the number of calls, and send nothing")

    def handle(self, *, mapper: str, template: Path | None, **given: Any) -> None:
        study, address = find_study(given["study"]), parse_address(given["base_url"])
        messages = read_template(template, study.codebook) if template else find_default(study.codebook)
        draft = draft_llm(study, given["model"], address, parse_parameters(given["param"]), messages, given["schema"])
        options = RunOptions(given["round"], given["api_key_env"], **{name: given[name] for name in _RUN_OPTIONS})
        request = MapperRequest(study, mapper, given["new_version"], options.round_name)
        check_has_text(study, options.round_name)
        handles = [] if given["examples"] == ["none"] else given["examples"]
        draft = give_examples(request, draft, handles, afresh=request.new_version)
        if given["dry_run"]:
            return self._preview(choose_version(request, draft), options)
        require_open(study)
        pick_key(address, options.key_variable)  # a missing key is refused before anything is stored
        if given["forget_batches"]:
            forget_batches(study, mapper)
        if options.batch:
            for line in collect_superseded(study, mapper, draft):
                self.say(line)
        run = start_run(freeze_mapper(request, draft), options)
        task = BatchTask(run) if run.batch else LlmTask(run)
        self.follow(task, self.sum_up_calls, lambda run: self._announce_start(run, len(task.pending)))
        if isinstance(task, BatchTask) and task.in_turns:
            self.say("The vendor's queue cannot hold every call at once, so smaller batches go one after another.")
        if batched := _describe_batched(run.mapper):
            if run.wait:
                raise Refusal(batched)
            self.say(batched)

    def _preview(self, mapper: Mapper, options: RunOptions) -> None:
        plan = plan_run(mapper, options)
        lines = [*describe_plan(mapper, options.round_name, plan.calls), *describe_requests(plan)]
        for line in filter(None, [*lines, _describe_batched(mapper), DRY_RUN]):
            self.say(line)

    def _announce_start(self, run: Run, calls: int) -> None:
        lines = list(describe_plan(run.mapper, run.round_name, calls))
        if run.batch and run.wait and run.total:
            lines.append("A batch can take 24 hours. After Ctrl-C it goes on, and this command collects it.")
        self.announce(lines)


def _describe_batched(mapper: Mapper) -> str:
    if not (count := select_batched(mapper).count()):
        return ""
    return (
        f"{mapper.title} has {count_of(count, 'call')} out in a batch, which can take 24 hours. "
        "To collect the results, run the same command with --batch."
    )
