from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db.models import Count

from annotation import command
from annotation.errors import Refusal
from annotation.importing.prompts import MESSAGES
from annotation.studies import find_study, log_event
from annotation.text import count_of
from mapping.client.requests import UNENCRYPTED, parse_address, parse_parameters, pick_key
from mapping.command import DRY_RUN, RunCommand, describe_cut_prompts
from mapping.generation.generators import (
    build_jobs,
    check_draft,
    choose_sends,
    list_conditions,
    match_generator,
    read_system_prompt,
)
from mapping.generation.raw_file import check_output, write_raw_file
from mapping.generation.runs import GenerationTask, PendingItems, count_flawed, find_items, select_own, start_generation
from mapping.models import PROMPT_CUT, GenerationRun, Generator
from mapping.runs.budget import RunOptions


class Command(RunCommand):
    help = "Answer each item with a model. Run it again to do only what is missing or failed."
    example = """
adjudica generate care alpha --model MODEL --condition prompted --output raw.jsonl
adjudica generate care trial --mock
"""

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("system", metavar="SYSTEM", help="a name for these responses")
        maker = parser.add_mutually_exclusive_group(required=True)
        maker.add_argument("--model", help="the model's name at the endpoint")
        maker.add_argument("--mock", action="store_true", help="make mock responses, with no network")
        self.add_endpoint(parser)
        add("--condition", metavar="NAME", default="", help="such as a protocol, whose imported messages are sent")
        sends = parser.add_mutually_exclusive_group()
        sends.add_argument("--system-prompt", metavar="FILE", type=Path, help="send this, then each item's turns")
        sends.add_argument("--turns-only", action="store_true", help="send the turns, and not imported messages")
        add("--split", default="", help="only the items of this split")
        add("--param", metavar="KEY=JSON", action="append", default=[], help="a request parameter; may be repeated")
        self.add_pace(parser)
        add("--output", metavar="RAW.jsonl", type=Path, help="also write a raw-generation file")
        add("--background", action="store_true", help="hand the run to a server or worker, and end")
        add("--dry-run", action="store_true", help="show one item's messages and the number of calls; send nothing")

    def handle(self, *, split: str, output: Path | None, background: bool, **given: Any) -> None:
        if output and background:
            raise Refusal("A server writes no file. Leave out --output, and give it when the run has ended.")
        if output:
            check_output(find_study(given["study"]), output, given["system_prompt"])
        options = RunOptions(
            key_variable=given["api_key_env"], concurrency=given["concurrency"], timeout=given["timeout"]
        )
        draft = _draft_generator(given)
        generator = match_generator(draft)
        pending = find_items(generator, split)
        if not pending.item_ids and not select_own(generator).exists():
            raise Refusal(
                f"No item here has a prompt to send. Add some with `adjudica import {draft.study.name} FILE`."
            )
        if given["dry_run"]:
            self.say("\n".join([*_describe_plan(generator, pending), *_describe_first(generator, pending)]))
            self.say(DRY_RUN)
            return
        if pending.item_ids and not (background or draft.is_mock):
            pick_key(draft.address, options.key_variable)  # a missing key is refused before anything is stored
        run = start_generation(draft, options, split, in_server=background)
        self.announce(_describe_plan(generator, pending))
        if background:
            self.say("A running server or worker will take it up. The study's Mappers page shows its progress.")
            return
        self.follow(GenerationTask(run), self._sum_up)
        if output:
            self.say(f"Wrote {count_of(write_raw_file(run.generator, split, output), 'generation')} to {output}.")
            log_event(run.generator.study, None, "exported", f"the raw generations of {run.generator.title}")

    def _sum_up(self, run: GenerationRun) -> None:
        left = run.total - run.finished
        self.say(f"{run.generator.title}: {run.answered:,} answered, {run.failed:,} failed, {left:,} pending.")
        if run.answered and (study := run.generator.study).codebook.on_pairs:
            self.say(f"Only pairs are judged. Make them with `adjudica pair {study.name}`.")
        for line in _describe_problems(run):
            self.warn(line)


def _draft_generator(given: dict[str, Any]) -> Generator:
    mock, model = given["mock"], (given["model"] or "").strip()
    if mock and (given["base_url"] or given["api_key_env"] or given["param"]):
        raise Refusal("--mock calls no model. Leave out --base-url, --api-key-env and --param.")
    if not (mock or model):
        raise Refusal("The model's name is empty. Give --model the name that the endpoint knows it by.")
    draft = Generator(
        study=find_study(given["study"]),
        system=given["system"].strip(),
        condition=given["condition"].strip(),
        model=model,
        endpoint="" if mock else parse_address(given["base_url"]).url,
        parameters=parse_parameters(given["param"]),
        system_prompt=read_system_prompt(given["system_prompt"]) if given["system_prompt"] else "",
    )
    check_draft(draft)
    draft.sends = choose_sends(draft, turns_only=given["turns_only"])
    return draft


def _describe_plan(generator: Generator, pending: PendingItems) -> Iterator[str]:
    address, count = generator.address, len(pending.item_ids)
    if pending.empty:
        lack = "no messages for this condition" if generator.sends == Generator.Sends.MESSAGES else "no prompt"
        yield f"Left out for having {lack}: {count_of(pending.empty, 'item')}."
    if pending.labelled:
        why = "being in a pair with a verdict" if generator.study.codebook.on_pairs else "having a label"
        yield f"Not tried again, for {why}: {count_of(pending.labelled, 'failed generation')}."
    if generator.pk and not generator.is_mock:
        yield from _describe_flawed(generator)
    if not count:
        yield f"{generator.title} has nothing left to answer."
    elif generator.is_mock:
        yield f"{generator.title}: {count_of(count, 'mock response')}. Nothing is sent."
    else:
        calls = f"{count_of(count, 'call')} to the model {generator.model}"
        yield f"{generator.title}: {calls}, with {generator.get_sends_display()}. The text goes to {address.host}."
        if address.is_exposed:
            yield UNENCRYPTED
        if generator.sends == Generator.Sends.TURNS and generator.condition and "" in list_conditions(generator.study):
            yield (
                f"The items' {MESSAGES} name no condition, and are not sent. If they are this condition's, "
                f"import their file again with --set condition={generator.condition}."
            )


def _describe_flawed(generator: Generator) -> Iterator[str]:
    flaws = ("opening with reasoning that raters can read", "unfinished")
    for flaw, count in zip(flaws, count_flawed(generator), strict=True):
        if count:
            yield (
                f"Stored by an earlier release, {flaw}: {count_of(count, 'response')}. "
                "Stored text is never changed. To replace it, generate under another system name."
            )


def _describe_first(generator: Generator, pending: PendingItems) -> Iterator[str]:
    for job in build_jobs(generator, pending.item_ids[:1]):
        yield f"The messages for {job.subject.key}:"
        yield from (f"--- {message['role']} ---\n{message['content']}" for message in job.body["messages"])


def _describe_problems(run: GenerationRun) -> Iterator[str]:
    if cut := run.count_cut_prompts():
        yield describe_cut_prompts(cut, "generate") + f" Their responses have the attribute {PROMPT_CUT}."
    if run.failed:
        cost = "forfeits its pairs" if run.generator.study.codebook.on_pairs else "counts as wrong"
        yield f"A failed generation is no answer, and {cost}. Run the command again to retry. The causes:"
        causes = run.generations.exclude(response__failure="").values_list("response__failure").annotate(n=Count("id"))
        yield from (f"  {count:,}: {cause}" for cause, count in causes.order_by("-n", "response__failure")[:5])
