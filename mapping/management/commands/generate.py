from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.studies import find_study, log_event
from annotation.text import count_of
from mapping.calling.bodies import parse_parameters
from mapping.calling.endpoints import Address, parse_endpoint, pick_key
from mapping.generation.background import queue_generation
from mapping.generation.generators import check_draft, choose_sends, match_generator, read_system_prompt
from mapping.generation.models import GenerationRun, Generator
from mapping.generation.raw_file import check_output, write_raw_file
from mapping.generation.results import find_pending, select_own
from mapping.generation.runs import execute_generation, start_generation
from mapping.generation.summaries import describe_first, describe_outcome, describe_plan, describe_problems
from mapping.progress import ProgressDisplay
from mapping.terms import Terms


class Command(command.Command):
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
        add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: OpenAI)")
        add("--api-key-env", metavar="VAR", default="", help="the environment variable that holds the endpoint's key")
        add("--condition", metavar="NAME", default="", help="such as a protocol, whose imported messages are sent")
        sends = parser.add_mutually_exclusive_group()
        sends.add_argument("--system-prompt", metavar="FILE", type=Path, help="send this, then each item's turns")
        sends.add_argument("--turns-only", action="store_true", help="send the turns, and not imported messages")
        add("--split", default="", help="only the items of this split")
        add("--param", metavar="KEY=JSON", action="append", default=[], help="a request parameter; may be repeated")
        add("--concurrency", metavar="N", type=command.positive, default=8, help="calls at once (default: 8)")
        add("--timeout", metavar="SECONDS", type=command.positive, default=300, help="for each attempt (default: 300)")
        add("--output", metavar="RAW.jsonl", type=Path, help="also write a raw-generation file")
        add("--background", action="store_true", help="hand the run to a server or worker, and end")
        add("--dry-run", action="store_true", help="show one item's messages and the number of calls; send nothing")

    def handle(self, *, split: str, output: Path | None, background: bool, **options: Any) -> None:
        if output and background:
            raise Refusal("A server writes no file. Leave out --output, and give it when the run has ended.")
        if output:
            check_output(find_study(options["study"]), output, options["system_prompt"])
        terms = Terms(
            key_variable=options["api_key_env"], concurrency=options["concurrency"], timeout=options["timeout"]
        )
        draft = _draft_generator(options)
        generator = match_generator(draft)
        pending = find_pending(generator, split)
        if not pending.item_ids and not select_own(generator).exists():
            raise Refusal(
                f"No item here has a prompt to send. Add some with `adjudica import {draft.study.name} FILE`."
            )
        if options["dry_run"]:
            self.say("\n".join([*describe_plan(generator, pending), *describe_first(generator, pending)]))
            self.say("This was a dry run: nothing was sent or stored.")
            return
        if pending.item_ids and not (background or draft.is_mock):
            pick_key(Address(draft.endpoint), terms.key_variable)  # a missing key is refused before anything is stored
        run = (queue_generation if background else start_generation)(draft, terms, split)
        self.say("\n".join(describe_plan(generator, pending)))
        self.stdout.flush()  # the host is named before the first call, even into a pipe
        if background:
            self.say("A running server or worker will take it up. The study's Mappers page shows its progress.")
            return
        self._follow(run)
        if output:
            self.say(f"Wrote {count_of(write_raw_file(run.generator, split, output), 'generation')} to {output}.")
            log_event(run.generator.study, None, "exported", f"the raw generations of {run.generator.title}")

    def _follow(self, run: GenerationRun) -> None:
        try:
            with ProgressDisplay(self.warn, terminal=self.stderr.isatty(), noun="system") as display:
                execute_generation(run.pk, display.show)
        finally:
            ended = GenerationRun.objects.filter(pk=run.pk).first()
            if ended and ended.total:
                self.say(describe_outcome(ended))
                for line in describe_problems(ended):
                    self.warn(line)
        if not ended or ended.state != GenerationRun.State.DONE:
            raise Refusal("The run was stopped or replaced. Run the command again to do the rest.")


def _draft_generator(options: dict[str, Any]) -> Generator:
    mock, model = options["mock"], (options["model"] or "").strip()
    if mock and (options["base_url"] or options["api_key_env"] or options["param"]):
        raise Refusal("--mock calls no model. Leave out --base-url, --api-key-env and --param.")
    if not (mock or model):
        raise Refusal("The model's name is empty. Give --model the name that the endpoint knows it by.")
    draft = Generator(
        study=find_study(options["study"]),
        system=options["system"].strip(),
        condition=options["condition"].strip(),
        model=model,
        endpoint="" if mock else parse_endpoint(options["base_url"]).url,
        parameters=parse_parameters(options["param"]),
        system_prompt=read_system_prompt(options["system_prompt"]) if options["system_prompt"] else "",
    )
    check_draft(draft)
    draft.sends = choose_sends(draft, turns_only=options["turns_only"])
    return draft
