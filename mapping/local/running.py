"""Freezing and running a mapper that calls no endpoint."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotation.blinding import blind, find_fields
from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.models import Study, User
from annotation.storage.bulk import in_batches
from annotation.storage.locks import try_lock
from annotation.studies import changing, log_event
from mapping.mappers.versions import choose_version
from mapping.models import UNDER_WAY, Call, Mapper, Run
from mapping.results import Result, store_results
from mapping.runs import stop_run
from mapping.stopping import recording_stop

BATCH = 500
_CAUSES = {
    Mapper.Kind.RULES.value: "another codebook or mask list",
    Mapper.Kind.CLASSIFIER.value: "other final labels, or another seed, codebook, mask list or scikit-learn",
    Mapper.Kind.PANEL.value: "other members, or another codebook or mask list",
}

Work = tuple[int, Iterable[Result]]
"""How many results there will be, and the results."""


@dataclass(frozen=True)
class Request:
    """Under which name, and for whom, a mapper is made."""

    study: Study
    name: str
    new_version: bool = False
    round_name: str = ""
    by: User | None = None


def draft_local(study: Study, kind: str, parameters: dict[str, Any]) -> Mapper:
    version, masks = study.version, study.mask_lists.order_by("number").last()
    frozen = {
        "kind": kind,
        "parameters": parameters,
        "codebook": [version.number, version.source],
        "masks": [masks.number, masks.names, masks.terms] if masks else None,
    }
    return Mapper(kind=kind, parameters=parameters, codebook_version=version, mask_list=masks, hash=digest(frozen))


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def choose_local(request: Request, draft: Mapper) -> Mapper:
    """As `choose_version`, whose refusals speak of prompts and of calls to pay for. Writes nothing."""
    versions = Mapper.objects.filter(rater__study=request.study, rater__name=request.name)
    if newest := versions.order_by("rater__version").last():
        if newest.kind != draft.kind:
            raise Refusal(f"{request.name!r} is already another kind of mapper ({newest.kind}). Choose another name.")
        if newest.hash != draft.hash and newest.calls.exists() and not request.new_version:
            raise Refusal(
                f"{newest.title} was made with {_CAUSES[draft.kind]}, and a figure never mixes versions. "
                f"Add --new-version to label afresh as {request.name}@{newest.rater.version + 1}, "
                "or choose another name."
            )
    return choose_version(request.study, request.name, draft, new_version=True)


def freeze_local(request: Request, draft: Mapper) -> Mapper:
    with changing(request.study):
        Study.objects.select_for_update().get(pk=request.study.pk)
        if (mapper := choose_local(request, draft)) is draft:
            draft.rater.save()
            with try_lock(draft.lock_name) as held:  # an unused version is replaced, unless it is about to be used
                if draft.pk and not held:
                    raise Refusal(f"{draft.title} is running with other settings. Wait for it, or choose another name.")
                draft.save()
            log_event(request.study, request.by, "made a mapper", f"{draft.title}: {draft.kind}, {draft.hash[:12]}")
        return mapper


def run_local(request: Request, draft: Mapper, find_work: Callable[[Mapper], Work]) -> Run:
    """Stores results as they come, so that running again after a crash does only the rest."""
    mapper = freeze_local(request, draft)
    with try_lock(mapper.lock_name, wait=True):
        if not Mapper.objects.filter(pk=mapper.pk, hash=draft.hash).exists():
            raise Refusal(f"{mapper.title} was given other settings before this run began. Start it again.")
        for dead in mapper.runs.filter(state__in=UNDER_WAY):
            stop_run(dead.pk, "Its process ended.")
        total, results = find_work(mapper)
        run = Run.objects.create(
            mapper=mapper, mapper_hash=mapper.hash, round_name=request.round_name, state=Run.State.RUNNING, total=total
        )
        log_event(request.study, request.by, "started a mapper", mapper.title)
        with recording_stop(request.study, partial(stop_run, run.pk)):
            for batch in in_batches(results, BATCH):
                _store(run, batch)
        run.state, run.ended_at = Run.State.DONE, timezone.now()
        run.save(update_fields=["state", "ended_at"])
    return run


@transaction.atomic
def _store(run: Run, results: list[Result]) -> None:
    """A failure in one field keeps the other fields' labels, and leaves the response to be tried again."""
    store_results(run, results)
    if partly := [result.call.pk for result in results if result.failure and result.call.pk and result.call.succeeded]:
        Call.objects.filter(pk__in=partly).update(succeeded=False)
        run.labelled, run.failed = run.labelled - len(partly), run.failed + len(partly)
        run.save(update_fields=["labelled", "failed"])


def make_result(response_id: int, values: dict[str, Any], rationale: str, failure: str = "") -> Result:
    call = Call(response_id=response_id, rationale=rationale, prompt_tokens=0, completion_tokens=0)
    return Result(call, values, failure)


def make_checked_result(codebook: Codebook, response_id: int, values: dict[str, str], rationale: str) -> Result:
    """Fields that together break a rule fail, and the others keep their labels."""
    broken = {key for rule in codebook.rules if rule.is_broken_by(values) for key in rule.keys}
    failure = f"The labels break a rule. {' '.join(codebook.find_breaches(values))}" if broken else ""
    return make_result(response_id, values | dict.fromkeys(broken), rationale, failure)


def list_fields(study: Study, response_ids: list[int], keys: Collection[str]) -> dict[int, list[str]]:
    """Those of `keys` that apply to each response."""
    applying = find_fields(study.codebook, response_ids)
    return {pk: [key for key in keys if key in applying.get(pk, keys)] for pk in response_ids}


def read_texts(study: Study, ids: Sequence[int]) -> Iterator[dict[int, str]]:
    """The blinded text that is to be labelled, a batch at a time and in the order given."""
    on_prompts = study.codebook.subject == "prompt"
    for start in range(0, len(ids), BATCH):
        views = blind(study, batch := list(ids[start : start + BATCH]))
        if texts := {pk: views[pk].prompt if on_prompts else views[pk].response for pk in batch if pk in views}:
            yield texts
