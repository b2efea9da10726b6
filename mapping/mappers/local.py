"""What the mappers that call no endpoint share: rules, the classifier and panels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from annotation.blinding import blind
from annotation.codebook import ChoiceField, Codebook, CriterionField
from annotation.errors import Refusal
from annotation.models import Study
from annotation.storage.bulk import in_batches
from mapping.mappers.results import MapperResult, MapperTask, start_run
from mapping.mappers.versions import MapperRequest, draft_mapper, freeze_mapper, seal_draft
from mapping.models import Call, Mapper, Run
from mapping.runs.budget import RunOptions
from mapping.runs.loop import ShouldHalt, Store, execute

GROUP = 500

PendingResults = tuple[int, Iterable[MapperResult]]
"""How many results there will be, and the results, worked out as they are read."""


class LocalTask(MapperTask):
    def __init__(self, run: Run, find: Callable[[Mapper], PendingResults]) -> None:
        super().__init__(run)
        self._find = find

    def find_pending(self) -> int:
        count, self._results = self._find(self.run.mapper)
        return count

    def ask(self, store: Store[MapperResult], should_halt: ShouldHalt) -> None:
        """Nothing can pause it, and a freeze refuses the next group."""
        for results in in_batches(self._results, GROUP):
            store(results)


def list_choices(codebook: Codebook) -> list[ChoiceField]:
    """The fields that rules and the classifier can label: one label out of a list, with one meaning for all items."""
    if codebook.on_pairs:
        return []
    return [f for f in codebook.fields if isinstance(f, ChoiceField) and not isinstance(f, CriterionField)]


def require_choices(codebook: Codebook, who: str) -> list[ChoiceField]:
    if codebook.on_pairs:
        raise Refusal(
            f"{who} takes one text at a time, and cannot judge a pair. Use an LLM mapper, or import verdicts."
        )
    if not (fields := list_choices(codebook)):
        raise Refusal(
            f"{who} needs a field with one label out of a list, and this codebook has none. "
            "Numbers, several labels at once and an item's own criteria take an LLM mapper, or imported labels."
        )
    return fields


def draft_local(study: Study, kind: str, parameters: dict[str, Any]) -> Mapper:
    return seal_draft(draft_mapper(study, kind, parameters=parameters), parameters=parameters)


def run_local(request: MapperRequest, draft: Mapper, find: Callable[[Mapper], PendingResults]) -> Run:
    run = start_run(freeze_mapper(request, draft), RunOptions(request.round_name), by=request.by)
    execute(LocalTask(run, find))
    return run


def make_result(response_id: int, values: dict[str, Any], rationale: str, failure: str = "") -> MapperResult:
    call = Call(response_id=response_id, rationale=rationale, prompt_tokens=0, completion_tokens=0)
    return MapperResult(call, values, failure)


def make_checked_result(codebook: Codebook, response_id: int, values: dict[str, str], rationale: str) -> MapperResult:
    """Fields that together break a rule fail, and the others keep their labels."""
    broken = {key for rule in codebook.rules if rule.is_broken_by(values) for key in rule.keys}
    failure = f"The labels break a rule. {' '.join(codebook.find_breaches(values))}" if broken else ""
    return make_result(response_id, values | dict.fromkeys(broken), rationale, failure)


def read_texts(study: Study, ids: Sequence[int]) -> Iterator[dict[int, str]]:
    """The blinded text that is to be labelled, a batch at a time and in the order given."""
    on_prompts = study.codebook.subject == "prompt"
    for batch in in_batches(ids, GROUP):
        views = blind(study, batch)
        if texts := {pk: views[pk].prompt if on_prompts else views[pk].response for pk in batch if pk in views}:
            yield texts
