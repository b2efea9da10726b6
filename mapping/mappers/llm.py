"""The LLM mapper: from a blinded view to a request, from the reply to a result, and a run of such calls."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from annotation.blinding import BlindedView, ShownPanel, blind
from annotation.codebook import Codebook
from annotation.codebook.pairs import SWAPPED, turn_values
from annotation.errors import Frozen, Refusal
from annotation.messages import Option
from annotation.models import Study
from annotation.names import split_version
from annotation.storage.bulk import in_batches
from mapping.client.pool import Job, Replies, call_all
from mapping.client.replies import Completion, scrub, shorten
from mapping.client.requests import Address, Body, Messages, build_body, write_body
from mapping.client.truncation import is_prompt_cut
from mapping.mappers.answers import BadAnswer, ask_for_json, find_quote, read_answer
from mapping.mappers.orders import keep_together
from mapping.mappers.prompts import Prompter
from mapping.mappers.results import MapperResult, MapperTask, count_subjects, list_pending
from mapping.mappers.versions import MapperRequest, draft_mapper, is_same, list_named, seal_draft
from mapping.models import ORDERS, Call, Example, Mapper
from mapping.runs.budget import Budget
from mapping.runs.loop import FirstCalls, ShouldHalt, Store, explain_first_failures

MappingJob = Job[tuple[int, BlindedView]]
"""For a call's key, with the view as it is shown."""
_COPIED = ("kind", "model", "endpoint", "parameters", "schema", "template", "codebook_version", "mask_list")


def draft_llm(
    study: Study, model: str, address: Address, parameters: dict[str, Any], template: Messages, schema: str
) -> Mapper:
    if not model.strip() or not model.isprintable():
        raise Refusal(Option("Give --model the name", "Give the name"), " that the endpoint knows the model by.")
    settings = {"model": model.strip(), "parameters": parameters, "template": template, "schema": schema}
    return _seal(draft_mapper(study, Mapper.Kind.LLM, endpoint=address.url, **settings))


def copy_llm(mapper: Mapper, examples: list[Example] | None = None) -> Mapper:
    """A draft with the same settings, codebook version and mask list, and by default the same examples."""
    draft = Mapper(**{name: getattr(mapper, name) for name in _COPIED})
    draft.examples = mapper.examples if examples is None else examples
    return _seal(draft)


def give_examples(request: MapperRequest, draft: Mapper, handles: Iterable[str] | None, *, afresh: bool) -> Mapper:
    """The draft with these responses as its examples; or for None, with those of the version that the request names.

    A version that goes on keeps what it was shown. A new one gets today's masks and final labels, and `afresh` makes
    a change in those a reason for one.
    """
    versions = list_named(request.study, request.name)
    if handles is None:  # not from a last version that never worked, which the name may yet go back from
        source = next((each for each in reversed(versions) if each.is_used), versions[-1] if versions else draft)
        handles = (example.handle for example in source.examples)
    if not (wanted := sorted({handle.lower() for handle in handles})):
        return draft
    pinned = split_version(request.name)[1] is not None
    for earlier in reversed(versions[-2:]) if pinned or not afresh else ():
        if [example.handle for example in earlier.examples] == wanted:
            kept = copy_llm(draft, earlier.examples)
            stands = pinned or (earlier is versions[-1] and earlier.is_used and not request.new_version)
            if stands or is_same(earlier, kept):  # if it stands, a difference is refused
                return kept
    from mapping.mappers.examples import make_examples  # loads NumPy, which `map` otherwise does without

    return copy_llm(draft, make_examples(request.study, wanted))


def _seal(draft: Mapper) -> Mapper:
    """The hash covers a whole specimen request, so that it also changes if Adjudica's own wording does."""
    examples = {"examples": [example.content for example in draft.examples]} if draft.examples else {}
    request = Requester(draft).build(_make_specimen(draft.codebook_version.codebook))
    return seal_draft(draft, endpoint=draft.endpoint, request=request, **examples)


def _make_specimen(codebook: Codebook) -> BlindedView:
    return BlindedView(
        [{"role": "user", "text": "prompt"}],
        "response",
        panels=tuple(ShownPanel(panel.attribute, panel.title, "panel") for panel in codebook.panels),
        criteria=("criterion",) * bool(codebook.rubric),
        sides=("first", "second") * codebook.on_pairs,
    )


class Requester:
    def __init__(self, mapper: Mapper) -> None:
        self._model, self._address, version = mapper.model, mapper.address, mapper.codebook_version
        self._orders = mapper.orders
        # Where both give the same prompt, the present one may know another spelling of a label in a reply.
        whole = version.study.codebook if mapper.fits(version.study.codebook) else version.codebook
        examples = [(example.blinded, example.values) for example in mapper.examples]

        # Bounded, as each item may have its own fields. The same keys can mean other criteria, so no text is cached.
        @lru_cache(1024)
        def prepare(keys: tuple[str, ...] | None) -> tuple[Codebook, Prompter, dict[str, Any]]:
            codebook = whole.narrow(keys)
            parameters = ask_for_json(codebook, mapper.schema) | mapper.parameters
            return codebook, Prompter(mapper.template, codebook, examples), parameters

        self._prepare = prepare

    def build(self, view: BlindedView) -> Body:
        _, prompter, parameters = self._prepare(view.fields)
        return build_body(self._address, self._model, prompter.render(view), parameters)

    def build_jobs(self, study: Study, keys: Iterable[int]) -> Iterator[MappingJob]:
        for batch in in_batches(keys, 100):
            views = blind(study, list(set(map(abs, batch))))
            shown = ((key, views[abs(key)].swap(key < 0)) for key in batch if abs(key) in views)
            yield from (Job((key, view), self.build(view)) for key, view in shown)

    def read(self, job: MappingJob, completion: Completion, key: str) -> MapperResult:
        call_key, view = job.subject
        codebook = self._prepare(view.fields)[0]
        call = Call(
            response_id=abs(call_key),
            order=self._orders[call_key < 0],
            request=write_body(job.body),
            reply=scrub(completion.raw, key),
            model=scrub(completion.model, key),
            prompt_tokens=completion.prompt_tokens,
            completion_tokens=completion.completion_tokens,
        )
        cut = is_prompt_cut(job.body, completion)
        try:
            if completion.failure:
                raise BadAnswer(completion.failure)
            answer = read_answer(codebook, completion.content)
        except BadAnswer as failure:
            failed = dict.fromkeys(field.key for field in codebook.fields)
            return MapperResult(call, failed, shorten(scrub(str(failure), key)), cut)
        call.rationale, call.quote = scrub(answer.rationale, key), scrub(answer.quote, key)
        texts = view.sides or [view.prompt if codebook.subject == "prompt" else f"{view.response}\n{view.trace}"]
        call.quote_found = find_quote(answer.quote, *texts)
        return MapperResult(call, turn_values(answer.values, call.order == SWAPPED), answer.failure, cut)


class LlmTask(MapperTask):
    pending: Sequence[int]
    """The keys of the calls to make."""

    @cached_property
    def last_failures(self) -> dict[int, str]:
        return self.run.mapper.calls.read_failures()

    def find_pending(self) -> int:
        run = self.run
        self.pending = self.vary_order(list_pending(run.mapper.study, run.mapper, run.round_name, resuming=run))
        if run.mapper.orders != ORDERS:
            return len(self.pending)
        self.pending = keep_together(self.pending)
        return count_subjects(self.pending)

    def store(self, results: list[MapperResult]) -> None:
        self._keep_grades({result.call.response_id: result for result in results if result.failure})
        super().store(results)

    def _keep_grades(self, failed: dict[int, MapperResult]) -> None:
        """A new rating replaces the last, so a retry that fails must not lose the grades of an earlier try."""
        mapper = self.run.mapper
        if not (failed and (codebook := mapper.codebook_version.codebook).criteria):
            return
        earlier = mapper.calls.filter(response__in=failed).order_by("pk").values_list("response", "rating__values")
        for pk, values in dict(earlier).items():
            result = failed[pk]
            merged = {key: code or values.get(key) for key, code in result.values.items()}
            if not codebook.find_breaches(merged):
                result.values, result.failure = merged, "" if all(merged.values()) else result.failure

    def ask(self, store: Store[MapperResult], should_halt: ShouldHalt) -> None:
        if self.pending:
            self.call_model(self.pending, store, should_halt)

    def call_model(
        self, keys: Iterable[int], store: Store[MapperResult], should_halt: ShouldHalt, *, trial: bool = False
    ) -> None:
        """A `trial` goes one call at a time, and ends at the first label."""
        run, mapper = self.run, self.run.mapper
        requester, budget, first = Requester(mapper), Budget(run), FirstCalls(mapper.has_labelled)
        connection = self.connect(proven=first.worked)

        def settle(replies: Replies[tuple[int, BlindedView]]) -> None:
            results = [requester.read(job, completion, connection.key) for job, completion in replies]
            for job, completion in replies:
                budget.charge(job.subject[0], completion)
            try:
                store(results)
            except Frozen:
                budget.save()
                raise
            first.note(
                worked=not all(result.failure for result in results), calls=sum(reply.billed for _, reply in replies)
            )

        call_all(
            connection,
            requester.build_jobs(mapper.study, keys),
            settle,
            admit=lambda job: budget.reserve(job.subject[0], job.body),
            write_off=lambda job, completion: budget.write_off(job.subject[0], completion),
            recall=lambda job: self.last_failures.get(job.subject[0], ""),
            should_halt=lambda: should_halt() or first.all_failed or (trial and first.worked),
            one_by_one=trial,
        )
        if not should_halt():
            if first.all_failed and run.finished < run.total:
                raise self.explain_failures()
            budget.check()

    def explain_failures(self) -> Refusal:
        last = next(reversed(self.run.calls.read_failures().values()), None)
        others = "pairs" if self.run.mapper.orders == ORDERS else "responses"
        return explain_first_failures(
            last, f"Change the settings in a new version, or run it again to try other {others}."
        )
