"""A generation run: starting it, finding the items left, asking a model or the mock, and storing what comes back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.codebook import ChoiceField
from annotation.errors import Refusal
from annotation.importing.prompts import PROMPT_VERSION, name_under
from annotation.jobs.background import announce_work
from annotation.models import Decision, Item, Rating, Response
from annotation.reasoning import REASONING, split_reasoning
from annotation.storage.bulk import in_batches
from annotation.studies import changing, log_event, require_open
from annotation.text import hash_json
from mapping.client.pool import Job, call_all
from mapping.client.replies import CUT_OFF, Completion, explain_finish, scrub, shorten
from mapping.client.requests import Address, Messages, write_body
from mapping.client.truncation import is_prompt_cut
from mapping.endpoints import check_offered, list_endpoints
from mapping.generation.generators import build_jobs, build_messages, freeze_generator, select_items
from mapping.models import PROMPT_CUT, Generation, GenerationRun, Generator
from mapping.runs.budget import RunOptions
from mapping.runs.loop import (
    FirstCalls,
    RunTask,
    ShouldHalt,
    Store,
    execute_queued,
    explain_first_failures,
    select_queued,
)

Reply = tuple[Job[Item], Completion]
MOCK = "mock"
_NO_FINISH = (
    "The reply may be unfinished, as the endpoint gave no finish reason. "
    "Use a server that gives one, or collect the answers elsewhere and import them."
)
_CUT_OFF = (
    "The reply was cut off at the token limit. Raise max_completion_tokens or max_tokens under another system name, "
    "or the server's context size."
)


@dataclass
class PendingItems:
    """`item_ids` has those that failed before last, so that they cannot hold up the others."""

    item_ids: list[int] = field(default_factory=list)
    empty: int = 0
    """Items with nothing to send."""
    labelled: int = 0
    """Failed generations that stay so, since their labels would pass to a new text."""


def select_own(generator: Generator) -> QuerySet[Response]:
    """With those of an unfinished import, which hold their keys already."""
    return Response.everything.filter(study=generator.study_id, system=generator.system, condition=generator.condition)


def _select_failed(responses: QuerySet[Response]) -> tuple[QuerySet[Response], QuerySet[Response]]:
    """Generations that failed: those that may be tried again, and those that have a label or are in a pair that has."""
    failed = responses.filter(generation__isnull=False).exclude(failure="")
    labelled, carriers = Q(), ("response", "response__side_a", "response__side_b")
    for model, carrier in product((Rating, Decision), carriers):
        labelled |= Q(Exists(model.everything.filter(Q((carrier, OuterRef("pk"))))))
    return failed.exclude(labelled), failed.filter(labelled)


def find_items(generator: Generator, split: str = "", *, resuming: GenerationRun | None = None) -> PendingItems:
    """A resumed run skips its own failures."""
    items = select_items(generator.study, split)
    own = select_own(generator).filter(item__in=items)
    failed, labelled = _select_failed(own)
    again = failed.exclude(generation__run=resuming) if resuming else failed
    pending = PendingItems(labelled=labelled.count())
    for some in (items.exclude(id__in=own.values("item")), items.filter(id__in=again.values("item"))):
        for item in some.only("key", "turns", "attributes").iterator(2000):
            if build_messages(generator, item):
                pending.item_ids.append(item.pk)
            else:
                pending.empty += 1
    return pending


def count_flawed(generator: Generator) -> tuple[int, int]:
    """Answers that release 1 stored, and that stay as raters saw them: those with reasoning, and those unfinished."""
    answers = select_own(generator).filter(failure="", generation__isnull=False)
    reasoned = unfinished = 0
    for text, attributes in answers.values_list("text", "attributes").iterator(500):
        reasoned += REASONING not in attributes and split_reasoning(text).answer != text
        unfinished += bool(explain_finish(attributes.get("finish_reason", "")))
    return reasoned, unfinished


class GenerationTask(RunTask[GenerationRun, Reply]):
    _key = ""

    def check(self) -> None:
        """It cannot be paused, so removing its endpoint stops it."""
        require_open(self.run.generator.study)
        if self.run.in_server:
            check_offered(self.run)

    def check_going_on(self) -> None:
        super().check_going_on()
        self.check()

    @cached_property
    def last_failures(self) -> dict[int, str]:
        return dict(select_own(self.run.generator).exclude(failure="").values_list("item_id", "failure"))

    def find_pending(self) -> int:
        self._pending = self.vary_order(find_items(self.run.generator, self.run.split, resuming=self.run).item_ids)
        return len(self._pending)

    def ask(self, store: Store[Reply], should_halt: ShouldHalt) -> None:
        generator = self.run.generator
        jobs = build_jobs(generator, self._pending)
        if generator.is_mock:
            for group in in_batches(jobs, 100):
                if should_halt():
                    return
                store([(job, _answer_mock(generator, job.body["messages"])) for job in group])
        elif self._pending:
            self._call_model(jobs, store, should_halt)

    def _call_model(self, jobs: Iterator[Job[Item]], store: Store[Reply], should_halt: ShouldHalt) -> None:
        run = self.run
        first = FirstCalls(select_own(run.generator).filter(failure="", generation__isnull=False).exists())
        connection = self.connect(proven=first.worked)
        self._key = connection.key

        def settle(replies: list[Reply]) -> None:
            store(replies)
            # A set of harmful prompts may open with many that are turned away, at no cost.
            first.note(worked=run.answered > 0, calls=sum(completion.billed for _, completion in replies))

        call_all(
            connection,
            jobs,
            settle,
            recall=lambda job: self.last_failures.get(job.subject.pk, ""),
            should_halt=lambda: should_halt() or first.all_failed,
        )
        if first.all_failed and run.finished < run.total:
            last = run.generations.exclude(response__failure="").values_list("response__failure", flat=True).last()
            raise explain_first_failures(last, "Run it again to try other items.")

    def store(self, results: list[Reply]) -> None:
        run, generator, key = self.run, self.run.generator, self._key
        ids = [job.subject.pk for job, _ in results]
        with changing(generator.study):
            # Since a call began, an import may have been undone, or may have brought that response or a label for it.
            own = select_own(generator).filter(item__in=ids)
            taken = set(own.select_for_update().values_list("item", flat=True))
            free = set(Item.objects.filter(id__in=ids).values_list("id", flat=True)) - taken
            failed = {response.item_id: response for response in _select_failed(own)[0]}
            for job, completion in results:
                item = job.subject
                if item.pk not in free and item.pk not in failed:
                    run.total -= 1
                    continue
                response = failed.get(item.pk) or Response(
                    study_id=generator.study_id, item=item, system=generator.system, condition=generator.condition
                )
                _fill_response(response, completion, key)
                response.attributes |= _describe_call(generator, job, completion, key)
                response.save()
                evidence = {
                    "run": run,
                    "request": write_body(job.body),
                    "reply": scrub(completion.raw, key),
                    "prompt_tokens": completion.prompt_tokens,
                    "completion_tokens": completion.completion_tokens,
                }
                Generation.objects.update_or_create(response=response, defaults=evidence)
                run.answered += not response.failure
                run.failed += bool(response.failure)
                run.cut_off += completion.failure == CUT_OFF
            run.save(update_fields=["total", "answered", "failed", "cut_off"])

    def finish(self, halted_by: Refusal | None) -> str:
        if halted_by:
            raise halted_by
        return GenerationRun.State.DONE


def _answer_mock(generator: Generator, messages: Messages) -> Completion:
    """States a label drawn from a hash of what a model would be sent, so it scores as chance does.

    Where what is scored is not one label out of a list, it states nothing. For pairs it has a mark, to tell sides by.
    """
    text = "This is a mock response. No model wrote it, and it is not advice."
    digest = hash_json([generator.system, generator.condition, messages])
    if generator.study.codebook.on_pairs:
        text += f"\n\nMark: {digest[:6]}"
    elif isinstance(choice := generator.study.codebook.primary, ChoiceField):
        code = choice.codes[int(digest, 16) % len(choice.codes)]
        text += f"\n\n{choice.stated or 'Label:'} {choice.title_of(code)}"
    return Completion(content=text, finish_reason="stop", model=MOCK)


def _fill_response(response: Response, completion: Completion, key: str) -> None:
    """The text is the answer alone, and only a whole one. All that was sent stays in the generation's reply."""
    parts = split_reasoning(completion.content)
    failure = _find_failure(completion, parts.answer)
    # A placeholder such as `x` or `none` is no secret, and hiding it would reword the response.
    secret = key if len(key) >= 8 else ""
    response.text, response.failure = "" if failure else scrub(parts.answer, secret), shorten(scrub(failure, key))
    for stale in (REASONING, PROMPT_CUT):  # of an attempt that failed
        response.attributes.pop(stale, None)
    # Some servers leave the reasoning in the content as well.
    if reasoning := "\n\n".join(filter(None, dict.fromkeys([completion.reasoning, parts.reasoning]))):
        response.attributes[REASONING] = scrub(reasoning, secret)


def _find_failure(completion: Completion, answer: str) -> str:
    if completion.failure:
        return _CUT_OFF if completion.failure == CUT_OFF else completion.failure
    if not answer.strip():
        return "The reply holds only reasoning, and no answer."
    # Free text, unlike a mapper's JSON object, cannot show that it is whole.
    return "" if completion.finish_reason else _NO_FINISH


def _describe_call(generator: Generator, job: Job[Item], completion: Completion, key: str) -> dict[str, str]:
    described = {
        "model_requested": generator.model or MOCK,
        "model_actual": scrub(completion.model, key),
        "provider": generator.address.host or MOCK,
        "finish_reason": scrub(completion.finish_reason, key),
    }
    if is_prompt_cut(job.body, completion):
        described[PROMPT_CUT] = "true"
    version = job.subject.attributes.get(name_under(PROMPT_VERSION, generator.condition))
    return described | ({PROMPT_VERSION: version} if version and generator.sends == Generator.Sends.MESSAGES else {})


def list_pending() -> list[int]:
    return list(select_queued(GenerationRun).values_list("id", flat=True))


def carry_out(run_id: int) -> None:
    execute_queued(GenerationRun, run_id, GenerationTask)


def start_generation(draft: Generator, options: RunOptions, split: str, *, in_server: bool) -> GenerationRun:
    """Records a run for the loop to carry out."""
    variable = options.key_variable
    if in_server and not draft.is_mock:
        variable = _find_variable(draft.address, variable)
    with changing(draft.study):
        generator = freeze_generator(draft)
        log_event(generator.study, None, "started generating", f"{generator.title} at {generator.address.host or MOCK}")
        if in_server:
            announce_work()
        return generator.runs.create(
            split=split,
            key_variable=variable,
            concurrency=options.concurrency,
            timeout=options.timeout,
            in_server=in_server,
        )


def _find_variable(address: Address, named: str) -> str:
    """A server sends its keys only where its operator has said."""
    variables = {e.key_variable for e in list_endpoints() if e.url == address.url and named in ("", e.key_variable)}
    if not variables:
        raise Refusal(
            f"A server calls only its operator's endpoints, and none has this address at {address.host}"
            f"{' and that key variable' if named else ''}. Add it with `adjudica endpoint add`, "
            "or leave out --background."
        )
    if len(variables) > 1 and "" not in variables:
        raise Refusal(f"Several endpoints have this address at {address.host}. Choose one's key with --api-key-env.")
    return min(variables)
