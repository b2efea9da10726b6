"""What a mapper has done and has left to do, and storing its results."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.blinding import ratable_responses
from annotation.models import Rating, Response, Study
from annotation.rounds.names import pick_round
from annotation.studies import changing
from mapping.models import BatchRequest, Call, Mapper, Run

_COUNTS = ("labelled", "failed", "prompt_tokens", "completion_tokens", "unmetered", "cut_prompts", "spent")


@dataclass
class Result:
    """Labels or a failure for one response, from a mapper of any kind. `call` is the unsaved evidence."""

    call: Call
    values: dict[str, str] | None = None
    failure: str = ""
    prompt_cut: bool = False


def select_responses(study: Study, round_name: str = "") -> QuerySet[Response]:
    """Those that a mapper can read, in the whole study or in one round."""
    if not round_name:
        return ratable_responses(study)
    return ratable_responses(study).filter(picks__round=pick_round(study.rounds.all(), round_name))


def select_batched(mapper: Mapper) -> QuerySet[BatchRequest]:
    """Requests that the vendor has, or may have, and that must not be paid for again."""
    return BatchRequest.objects.filter(batch__run__mapper_id=mapper.pk or 0).exclude(batch__input_file_id="")


def list_pending(study: Study, mapper: Mapper, round_name: str = "", *, resuming: Run | None = None) -> Sequence[int]:
    """Ids of responses with no label and in no batch, in an order that says nothing about them.

    Those that failed before go last, so that they cannot hold up the others. A resumed run skips its own failures.
    """
    calls = Call.objects.filter(mapper_id=mapper.pk or 0, response=OuterRef("pk"))
    pending = select_responses(study, round_name).filter(~Exists(calls.filter(succeeded=True)))
    if (batched := select_batched(mapper)).exists():
        pending = pending.exclude(pk__in=batched.values("response"))
    if resuming and resuming.failed:
        pending = pending.exclude(pk__in=resuming.calls.filter(succeeded=False).values("response"))
    tried = Rating.everything.filter(rater_id=mapper.rater.pk or 0, response=OuterRef("pk"))
    return array("q", pending.order_by(Exists(tried), "handle").values_list("id", flat=True).iterator(10_000))


def count_textless(study: Study, round_name: str = "") -> int:
    responses = study.responses.filter(picks__round__name=round_name) if round_name else study.responses
    return responses.count() - select_responses(study, round_name).count()


def store_results(run: Run, results: list[Result]) -> None:
    """Ratings, their evidence and the run's progress go in together."""
    with changing(run.mapper.rater.study):
        # Undoing an import may have removed a response since its call began.
        present = set(
            Response.everything.filter(id__in=[r.call.response_id for r in results]).values_list("id", flat=True)
        )
        results = [result for result in results if result.call.response_id in present]
        ratings = Rating.everything.bulk_create(_build_rating(run.mapper, result) for result in results)
        for result, rating in zip(results, ratings, strict=True):
            call = result.call
            call.mapper, call.run, call.rating, call.succeeded = run.mapper, run, rating, result.values is not None
            _count_result(run, result)
        Call.objects.bulk_create(result.call for result in results)
        run.updated_at = timezone.now()
        run.save(update_fields=[*_COUNTS, "updated_at"])


def _build_rating(mapper: Mapper, result: Result) -> Rating:
    version = mapper.codebook_version
    return Rating(
        response_id=result.call.response_id,
        rater_id=mapper.rater_id,
        version_id=version.pk,
        values=dict.fromkeys(field.key for field in version.codebook.fields)
        if result.values is None
        else result.values,
        failure=result.failure,
    )


def _count_result(run: Run, result: Result) -> None:
    call = result.call
    run.labelled += call.succeeded
    run.failed += not call.succeeded
    run.prompt_tokens += call.prompt_tokens or 0
    run.completion_tokens += call.completion_tokens or 0
    run.unmetered += call.prompt_tokens is None or call.completion_tokens is None
    run.cut_prompts += result.prompt_cut
