"""What a mapper of any kind has left to do, starting a run for it, and storing its results."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.blinding import ratable_responses
from annotation.errors import Refusal
from annotation.messages import Option
from annotation.models import Rating, Response, Study, User
from annotation.models.data import select_subjects
from annotation.names import pick_round
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of
from mapping.mappers.orders import join_calls
from mapping.models import ORDERS, BatchRequest, Call, Mapper, Run, make_key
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


def read_sizes(requests: QuerySet[BatchRequest]) -> dict[int, int]:
    """By call key."""
    return {make_key(pk, order): size for pk, order, size in requests.values_list("response", "order", "size")}


def count_subjects(keys: Iterable[int]) -> int:
    """The responses, or pairs, that these calls are for."""
    return len(set(map(abs, keys)))


def list_pending(study: Study, mapper: Mapper, round_name: str = "", *, resuming: Run | None = None) -> Sequence[int]:
    """Keys of the calls that are neither made nor in a batch, in an order that says nothing about them.

    Those that failed before go last, so that they cannot hold up the others. A resumed run skips its own failures.
    """
    calls = Call.objects.filter(mapper_id=mapper.pk or 0, response=OuterRef("pk")).settled()
    pending, batched = select_responses(study, round_name), select_batched(mapper)
    if resuming and resuming.failed:
        pending = pending.exclude(pk__in=resuming.calls.filter(rating__failure__gt="").values("response"))
    tried = Rating.everything.filter(rater_id=mapper.rater.pk or 0, response=OuterRef("pk"))
    pending = pending.order_by(Exists(tried), "handle")

    def select_due(order: str) -> QuerySet[Response]:
        due = pending.filter(~Exists(calls.filter(order=order)))
        return due.exclude(pk__in=batched.filter(order=order).values("response")) if batched.exists() else due

    if mapper.orders != ORDERS:
        return array("q", select_due("").values_list("id", flat=True).iterator(10_000))
    due = {order: set(select_due(order).order_by().values_list("id", flat=True)) for order in ORDERS}
    ids = pending.values_list("id", flat=True).iterator(10_000)
    return array("q", (make_key(pk, order) for pk in ids for order in ORDERS if pk in due[order]))


def count_textless(study: Study, round_name: str = "") -> int:
    responses = select_subjects(study).filter(**{"picks__round__name": round_name} if round_name else {})
    return responses.count() - select_responses(study, round_name).count()


def describe_textless(study: Study, round_name: str) -> list[str]:
    count, lack = count_textless(study, round_name), "text" + " or no criteria" * study.codebook.primary.derived
    lack += " on a side" * study.codebook.on_pairs
    return [f"Left out for having no {lack}: {count_of(count, study.codebook.subject)}."] if count else []


def name_gold_column(study: Study) -> str:
    return "pair_gold" if study.codebook.on_pairs else "item__gold"


def check_has_text(study: Study, round_name: str) -> None:
    if not select_responses(study, round_name).exists():
        where = f"The round {round_name}" if round_name else study.name
        if study.codebook.on_pairs:
            how = Option("`adjudica pair`.", "“Make pairs”, on the Import page.")
            raise Refusal(f"{where} has no pair with text on both sides. Import some, or pair responses with ", how)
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
            for result in results:
                call = result.call
                call.mapper, call.run, call.succeeded = mapper, run, not result.failure
                run.count_tokens(call.prompt_tokens, call.completion_tokens)
                run.cut_prompts += result.prompt_cut
            rated = list(_build_ratings(mapper, results))
            Rating.everything.bulk_create(rating for _, rating in rated)
            for calls, rating in rated:
                run.labelled += not rating.failure
                run.failed += bool(rating.failure)
                for call in calls:
                    call.rating = rating
            Call.objects.bulk_update([call for calls, _ in rated for call in calls if call.pk], ["rating"])
            Call.objects.bulk_create(result.call for result in results)
            run.updated_at = timezone.now()
            run.save(update_fields=[*_COUNTS, "updated_at"])

    def finish(self, halted_by: Refusal | None) -> str:
        if halted_by and self.run.finished < self.run.total:
            require_open(self.run.mapper.study)
            return Run.State.PAUSED
        return Run.State.DONE


def _build_ratings(mapper: Mapper, results: list[MapperResult]) -> Iterator[tuple[list[Call], Rating]]:
    """Each with the calls behind it."""
    rated: Iterable[tuple[list[Call], Rating]]
    if mapper.orders == ORDERS:
        for result in results:
            result.call.values, result.call.failure = result.values, result.failure
        rated = join_calls(mapper, [result.call for result in results])
    else:
        rated = (([result.call], Rating(values=result.values, failure=result.failure)) for result in results)
    for calls, rating in rated:
        rating.response_id, rating.rater_id = calls[0].response_id, mapper.rater_id
        rating.version_id = mapper.codebook_version_id
        yield calls, rating
