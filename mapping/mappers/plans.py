"""What an LLM mapper's run would send and cost, in figures and in words. Nothing here calls an endpoint or writes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from annotation.blinding import find_swapped, warn_of_prompts
from annotation.codebook.pairs import SWAPPED
from annotation.text import count_of, join_words
from mapping.client.requests import UNENCRYPTED, Body, count_characters
from mapping.client.truncation import CHARACTERS_A_TOKEN
from mapping.mappers.llm import Requester, copy_llm
from mapping.mappers.results import check_has_text, describe_textless, list_pending, select_batched, select_responses
from mapping.models import ORDERS, Mapper, make_key
from mapping.runs.budget import BATCH_RATE, RunOptions, find_reply_limit, format_dollars, price_tokens

EVIDENCE_TOKENS, TOKENS_A_FIELD = 100, 10
TWO_CALLS = "A pair takes two calls, one in each order. Verdicts that disagree count as a tie."


@dataclass(frozen=True)
class RunPlan:
    mapper: Mapper
    options: RunOptions
    calls: int
    specimen: Body
    prompt_tokens: int
    completion_tokens: int

    @property
    def dollars(self) -> float | None:
        priced, rate = self.options.price_in is not None, BATCH_RATE if self.options.batch else 1
        return rate * price_tokens(self.options, self.prompt_tokens, self.completion_tokens) if priced else None

    @property
    def exceeds_budget(self) -> bool:
        return self.options.budget is not None and (self.dollars or 0) > self.options.budget

    @property
    def examples(self) -> int:
        return len(self.mapper.examples)

    @property
    def warnings(self) -> list[str]:
        study = self.mapper.study
        return warn_of_prompts(study, select_responses(study, self.options.round_name)) if self.calls else []

    @property
    def summary(self) -> str:
        """All that a lead agrees to by confirming."""
        return f"{self.mapper.title} {self.mapper.hash} {self.calls}"


def _measure(body: Body) -> int:
    """The schema is billed as part of the prompt."""
    return count_characters(body) + len(json.dumps(body.get("response_format", {})))


def plan_run(mapper: Mapper, options: RunOptions, *, blind: bool = False) -> RunPlan:
    """Sizes come from an even sample of what is pending. For a `blind` lead, the specimen leaves out the examples."""
    study, requester = mapper.study, Requester(mapper)
    check_has_text(study, options.round_name)
    pending = list_pending(study, mapper, options.round_name)
    sizes, asked = [], 0
    for job in requester.build_jobs(study, pending[:: len(pending) // 1000 + 1]):
        sizes.append(_measure(job.body))
        asked += len(job.subject[1].fields or study.codebook.fields)
    # Not a pending one: that may be the only failure, whose system and gold the mappers page gives.
    first = select_responses(study, options.round_name).order_by("handle").values_list("id", flat=True)[0]
    if find_swapped(study, [first], ""):  # the stored order could tell a blind lead which side is the baseline
        first = make_key(first, SWAPPED)
    reply = EVIDENCE_TOKENS + TOKENS_A_FIELD * asked // max(len(sizes), 1)
    return RunPlan(
        mapper,
        options,
        calls=len(pending),
        specimen=next((Requester(copy_llm(mapper, [])) if blind else requester).build_jobs(study, [first])).body,
        prompt_tokens=sum(sizes) * len(pending) // max(len(sizes), 1) // CHARACTERS_A_TOKEN,
        completion_tokens=len(pending) * min(reply, find_reply_limit(mapper.parameters) or reply),
    )


def describe_examples(mapper: Mapper) -> str:
    if not (rounds := sorted({example.round.name for example in mapper.examples})):
        return ""
    where = f"the tuning round{'s' * (len(rounds) > 1)} {join_words(rounds)}"
    return f"Its prompt holds {count_of(len(mapper.examples), 'worked example')} from {where}, which its audit omits."


def describe_plan(mapper: Mapper, round_name: str, calls: int) -> Iterator[str]:
    study, address = mapper.study, mapper.address
    scope = f" in the round {round_name}" if round_name else ""
    yield from describe_textless(study, round_name)
    if not calls:
        yield f"{mapper.title} has nothing left to {'send' if select_batched(mapper).exists() else 'label'}{scope}."
        return
    work = count_of(calls, "call") + scope
    yield f"{mapper.title}: {work} to the model {mapper.model}. The text goes to {address.host}."
    if mapper.orders == ORDERS:
        yield TWO_CALLS
    if mapper.examples:
        yield describe_examples(mapper)
    yield from warn_of_prompts(study, select_responses(study, round_name))
    if address.is_exposed:
        yield UNENCRYPTED


def describe_requests(plan: RunPlan) -> Iterator[str]:
    """One request in full, and the size of them all."""
    if not plan.calls:
        return
    for message in plan.specimen["messages"]:
        yield f"\n--- {message['role']} ---\n{message['content']}"
    settings = json.dumps({name: value for name, value in plan.specimen.items() if name != "messages"})
    yield f"\n--- settings ---\n{settings}\n"
    yield (
        f"About {plan.prompt_tokens:,} prompt tokens in all, at {CHARACTERS_A_TOKEN} characters a token, "
        f"and {plan.completion_tokens:,} in replies. A model that reasons can use many more."
    )
    if plan.dollars is not None:
        yield f"About {format_dollars(plan.dollars)} at {'half ' if plan.options.batch else ''}your prices."
    if plan.exceeds_budget:
        yield "That is over the budget, so the run would stop early."
