"""What a mapper of any kind has left to do, starting a run for it, and storing its results."""

from array import array
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.blinding import ratable_responses
from annotation.errors import Refusal
from annotation.messages import Option
from annotation.models import Rating, Response, Study, User
from annotation.names import pick_round
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of
from mapping.models import BatchRequest, Call, Mapper, Run
from mapping.runs.budget import RunOptions
from mapping.runs.loop import RunTask

_COUNTS = ("labelled", "failed", "cut_prompts", *Run.USAGE)


@dataclass
class MapperResult:
    """One response's labels, for the fields that apply to it. `call` is the unsaved evidence.

    With a `failure`, the fields that failed are None, the others keep their labels, and the next run tries it again.
    """

    call: Call
    values: dict[str, Any]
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


def describe_textless(study: Study, round_name: str) -> list[str]:
    count, lack = count_textless(study, round_name), "text" + " or no criteria" * study.codebook.primary.derived
    return [f"Left out for having no {lack}: {count_of(count, study.codebook.subject)}."] if count else []


def check_has_text(study: Study, round_name: str) -> None:
    if not select_responses(study, round_name).exists():
        where = f"The round {round_name}" if round_name else study.name
        needs = "text" + " and its item's criteria" * study.codebook.primary.derived
        raise Refusal(f"{where} has no {study.codebook.subject} with {needs}. Import some first.")


def check_current(mapper: Mapper) -> None:
    if mapper.is_outdated:
        remedy = Option("Use --new-version.", "Start a new version.")
        raise Refusal(f"The codebook or mask list has changed since {mapper.title} was made. ", remedy)


def start_run(mapper: Mapper, options: RunOptions, *, in_server: bool = False, by: User | None = None) -> Run:
    """Records a run for the loop to carry out."""
    scope = f", round {options.round_name}" if options.round_name else ""
    where = f" at {mapper.address.host}{scope}" if mapper.is_llm else ""
    log_event(mapper.study, by, "started a mapper", mapper.title + where)
    return Run.objects.create(mapper=mapper, mapper_hash=mapper.hash, in_server=in_server, **asdict(options))


class MapperTask(RunTask[Run, MapperResult]):
    def check(self) -> None:
        mapper = self.run.mapper
        if mapper.hash != self.run.mapper_hash:
            raise Refusal(f"{mapper.title} was given other settings before this run began. Start it again.")
        require_open(mapper.study)
        check_current(mapper)

    def store(self, results: list[MapperResult]) -> None:
        run, mapper = self.run, self.run.mapper
        with changing(mapper.study):
            # Undoing an import may have removed a response since its call began.
            asked = Response.everything.filter(id__in=[result.call.response_id for result in results])
            present = set(asked.values_list("id", flat=True))
            results = [result for result in results if result.call.response_id in present]
            ratings = Rating.everything.bulk_create(_build_rating(mapper, result) for result in results)
            for result, rating in zip(results, ratings, strict=True):
                call = result.call
                call.mapper, call.run, call.rating, call.succeeded = mapper, run, rating, not result.failure
                _count_result(run, result)
            Call.objects.bulk_create(result.call for result in results)
            run.updated_at = timezone.now()
            run.save(update_fields=[*_COUNTS, "updated_at"])

    def finish(self, halted_by: Refusal | None) -> str:
        if halted_by and self.run.finished < self.run.total:
            require_open(self.run.mapper.study)
            return Run.State.PAUSED
        return Run.State.DONE


def _build_rating(mapper: Mapper, result: MapperResult) -> Rating:
    return Rating(
        response_id=result.call.response_id,
        rater_id=mapper.rater_id,
        version_id=mapper.codebook_version_id,
        values=result.values,
        failure=result.failure,
    )


def _count_result(run: Run, result: MapperResult) -> None:
    call = result.call
    run.labelled += call.succeeded
    run.failed += not call.succeeded
    run.count_tokens(call.prompt_tokens, call.completion_tokens)
    run.cut_prompts += result.prompt_cut
